"""What a reader must know before drawing conclusions from the figures."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..comparing.comparison import MOST_MODELS
from ..pages.words import listed
from ..state.labels import brief
from .results import Evaluation, Result

_MOST_NAMED = 5


def _threshold(result: Result) -> str:
    thresholds = result.total.settings.threshold
    if thresholds is None:
        return "none"
    return str(thresholds[0]) if len(set(thresholds)) == 1 else brief(list(thresholds))


def _classes(result: Result) -> str:
    settings = result.total.settings
    if settings.task == "binary":
        return f"binary with the positive label {settings.positive}"
    return f"{settings.task} of {brief(sorted(map(str, settings.classes)))}"


_SHOULD_AGREE: dict[str, Callable[[Result], str]] = {
    "tasks": _classes,
    "thresholds": _threshold,
    "numbers of rows": lambda result: f"{result.total.rows:,}",
}


def cautions(evaluations: Sequence[Evaluation]) -> Iterator[str]:
    """A sentence for each."""
    for evaluation in evaluations:
        owner = f" of {evaluation.name}" if len(evaluations) > 1 else ""
        if evaluation.first.is_clustered:
            columns = ", ".join(evaluation.cluster_columns)
            yield f"The intervals{owner} allow for clusters of rows{columns and f' by {columns}'}."
            if evaluation.first.has_groups or evaluation.first.history:
                yield "Groups and periods are not tested, as those tests cannot allow for clusters."
        if len(evaluation.results) > 1 and evaluation.comparison is None:
            yield f"There is no verdict, as only up to {MOST_MODELS} models can be paired."
    if len(evaluations) == 1:
        return
    yield "Separate states cannot be paired. For a verdict, score the models in one eval."
    for what, describe in _SHOULD_AGREE.items():
        states: dict[str, list[str]] = {}
        for evaluation in evaluations:
            states.setdefault(describe(evaluation.first), []).append(evaluation.name)
        if len(states) > 1:
            each = [f"{text} in {listed(names, _MOST_NAMED)}" for text, names in states.items()]
            more = "; ..." if len(each) > _MOST_NAMED else "."
            yield f"Their {what} differ: {'; '.join(each[:_MOST_NAMED])}{more}"
