"""How models that were counted separately differ in more than their quality."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..accumulators.report import binning_range
from ..formulas.calibration import as_probabilities
from ..state.labels import brief
from .model import Model
from .words import count, listed

_MOST_NAMED = 5
_DIGITS = 9
"""Those of a probability that outlast its way through a logit."""
_OF_SAME_ROWS = ("rows", "positives", "accuracy", "f1", "roc_auc")


class Mismatch(NamedTuple):
    """Something that should be the same for all models, and is not."""

    what: str
    consequence: str
    values: str
    """Each value, with the models that have it."""


def _task(model: Model) -> str:
    settings = model.total.settings
    if settings.task == "binary":
        return f"binary with the positive label {settings.positive}"
    return f"{settings.task} of {brief(sorted(map(str, settings.classes)))}"


def _threshold(model: Model) -> str:
    thresholds = model.total.settings.threshold
    if thresholds is None:
        return "none"
    return str(thresholds[0]) if len(set(thresholds)) == 1 else brief(list(thresholds))


def _threshold_as_chance(model: Model) -> str:
    """A logit of 0 and a probability of 0.5 make the same predictions."""
    settings = model.total.settings
    if settings.threshold is None or settings.score_type == "raw":
        return _threshold(model)
    chances = as_probabilities(np.array(settings.threshold), settings.score_type)
    return str(chances.round(_DIGITS).tolist())


_OF_ROWS: dict[str, Callable[[Model], str]] = {
    "numbers of rows": lambda model: count(model.total.rows),
    "numbers of positives": lambda model: count(model.report.get("positives", 0)),
    "summed weights": lambda model: count(model.total.weight),
}


def mismatches(models: Sequence[Model]) -> Iterator[Mismatch]:
    """In the task, the threshold and the rows. One sign that the rows differ is enough."""
    if tasks := _differing(models, _task):
        yield Mismatch("tasks", "their metrics do not mean the same", tasks)
    if _differing(models, _threshold_as_chance) and (thresholds := _differing(models, _threshold)):
        yield Mismatch("thresholds", "precision, recall and F1 are not like for like", thresholds)
    for what, describe in _OF_ROWS.items():
        if values := _differing(models, describe):
            yield Mismatch(what, "a gap may come from the data", values)
            return


def sign_of_other_rows(model: Model, other: Model) -> str | None:
    """What shows that two states did not count the same rows alike. Their bins may differ."""
    for what, describe in (("task", _task), ("threshold", _threshold)):
        if describe(other) != describe(model):
            return f"its {what} is {describe(other)}, and not {describe(model)}"
    for name in _OF_SAME_ROWS:
        if name in model.report and name in other.report:
            own, theirs = model.report[name], other.report[name]
            binning = binning_range(model.report, name) + binning_range(other.report, name)
            if abs(own - theirs) > binning and not math.isclose(own, theirs):
                return f"it has {theirs:,.12g} for {name}, and not {own:,.12g}"
    return None


def _differing(models: Sequence[Model], describe: Callable[[Model], str]) -> str:
    """Empty if they all agree."""
    owners: dict[str, list[str]] = {}
    for model in models:
        owners.setdefault(describe(model), []).append(model.name)
    if len(owners) < 2:
        return ""
    each = [f"{text} in {listed(names, _MOST_NAMED)}" for text, names in owners.items()]
    return "; ".join(each[:_MOST_NAMED]) + ("; ..." if len(each) > _MOST_NAMED else ".")
