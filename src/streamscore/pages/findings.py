"""What a page opens with: what the rows show beyond chance, in sentences."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from ..accumulators.multiclass import MulticlassMetrics
from ..inputs.keys import group_names
from ..monitoring.alerts import AlertStatus
from ..studies import words
from ..studies.calibration import can_be_tested, miscalibration
from ..studies.confusions import Confusion, commonest_confusions
from ..studies.faults import NOT_TESTED, Faults, is_untested, metrics_of_groups, metrics_over_time
from ..studies.mismatches import mismatches
from ..studies.model import Model
from ..studies.setbacks import Setback, setbacks, tested_differences
from ..studies.study import Study
from . import weaknesses
from .names import shortener
from .stories import stories
from .verdicts import verdicts

_MOST_CONFUSIONS = 3
_MOST_MODELS_TOLD = 4
_LEAST_ROWS = 30
"""Among fewer, that nothing was found says nothing."""


class Finding(NamedTuple):
    """A sentence, and in smaller print what supports it."""

    kind: str
    tone: Literal["verdict", "problem", "caution", "note", "calm"]
    sentence: str
    detail: str = ""
    owner: str = ""
    """The model that it is about, if there are several."""

    def __str__(self) -> str:
        return f"{self.owner}: {self.sentence}" if self.owner else self.sentence


def findings(study: Study, faults: Mapping[Model, Faults]) -> list[Finding]:
    """The most pressing first."""
    opening = [*_alerts(study.alerts), *_verdicts(study), *_cautions(study)]
    problems = [
        *_of_each(study, _backwards),
        *_setbacks(study),
        *_of_each(study, lambda model: _stories(faults[model])),
        *_of_each(study, _calibration),
    ]
    problems.sort(key=lambda finding: finding.tone == "note")  # Such as a change for the better.
    notes = list(_of_each(study, _notes))
    has_more = any(finding.tone != "note" for finding in (*opening, *notes))
    found = [*opening, *(problems or _all_clear(study, has_more)), *notes]
    shorten = shortener(_names(study))
    return [
        f._replace(sentence=shorten(f.sentence), detail=shorten(f.detail), owner=shorten(f.owner))
        for f in found
    ]


def _names(study: Study) -> Iterator[str]:
    """The user's own words, as far as a finding may have them."""
    yield from (status.group_name for status in study.alerts if status.group is not None)
    for model in study.models:
        yield from (model.name, *model.class_names)
        yield from group_names(model.groups or ()).values()


def _of_each(study: Study, find: Callable[[Model], Iterator[Finding]]) -> Iterator[Finding]:
    """The findings of the first few models that have any. Further ones name the other models."""
    found = {model: findings for model in study.models if (findings := list(find(model)))}
    told, others = list(found)[:_MOST_MODELS_TOLD], list(found)[_MOST_MODELS_TOLD:]
    for model in told:
        owner = model.name if study.has_several else ""
        yield from (finding._replace(owner=owner) for finding in found[model])
    untold: dict[str, list[Finding]] = {}
    for model in others:
        first = found[model][0]
        untold.setdefault(first.kind, []).append(first._replace(owner=model.name))
    for kind, alike in untold.items():
        names = words.listed([finding.owner for finding in alike])
        yield Finding(kind, alike[0].tone, f"There are findings of this kind for {names} too.")


def _alerts(statuses: list[AlertStatus]) -> Iterator[Finding]:
    firing: dict[str, list[AlertStatus]] = {}
    for status in statuses:
        if status.state == "firing":
            firing.setdefault(status.name, []).append(status)
    for name, (first, *others) in firing.items():
        groups = [status.group_name for status in (first, *others) if status.group is not None]
        where = f" for {words.listed(groups, most=5)}" if groups else ""
        detail = (
            f"{f'For {first.group_name}, the' if others else 'The'} value is "
            f"{words.figure(first.value)} and the limit "
            f"{words.figure(first.limit)}, on {words.counted(first.rows, 'row')}."
        )
        yield Finding("Alert", "problem", f"{name} is firing{where}.", detail)


def _verdicts(study: Study) -> list[Finding]:
    return [Finding("Verdict", "verdict", *v) for c in study.contests for v in verdicts(c)]


def _unpaired(study: Study) -> Iterator[Finding]:
    """What stands in the way of comparing models that were counted apart."""
    models = study.counted_apart
    if len(models) < 2:
        return
    names = words.listed([model.name for model in models], most=4)
    yield Finding(
        "No verdict",
        "caution",
        f"{names} were counted separately, so their rows cannot be paired.",
        "Intervals that overlap do not show that two models are alike. For a verdict, score the "
        "same rows in one Comparison, or pass both score columns to one command.",
    )
    for what, consequence, values in mismatches(models):
        yield Finding("Caution", "caution", f"Their {what} differ, so {consequence}.", values)


def _cautions(study: Study) -> Iterator[Finding]:
    yield from _unpaired(study)
    if any(map(is_untested, study.models)):
        yield Finding("Caution", "caution", NOT_TESTED)


def _backwards(model: Model) -> Iterator[Finding]:
    if found := weaknesses.backwards(model):
        yield Finding("Backwards", "problem", *found)


def _setbacks(study: Study) -> Iterator[Finding]:
    """One for each model and rival, about the group that matters most."""
    by_pair: dict[tuple[Model, Model], list[Setback]] = {}
    for contest in study.contests:
        for setback in setbacks(contest):
            by_pair.setdefault((setback.model, setback.rival), []).append(setback)
    for first, *others in list(by_pair.values())[:_MOST_MODELS_TOLD]:
        names = list(dict.fromkeys(s.group_name for s in others if s.group != first.group))
        detail = f"It is also worse in {words.listed(names)}." if names else ""
        yield Finding("Setback", "problem", str(first), detail)


def _stories(faults: Faults) -> Iterator[Finding]:
    for kind, is_worse, sentence, detail in stories(faults):
        yield Finding(kind, "problem" if is_worse else "note", sentence, detail)


def _calibration(model: Model) -> Iterator[Finding]:
    # Backward scores are off too, but recalibrating is not what they need.
    if (found := miscalibration(model)) and not weaknesses.backwards(model):
        yield Finding("Calibration", "problem", *found)


def _notes(model: Model) -> Iterator[Finding]:
    total = model.total
    if not total.rows:
        yield Finding("No rows", "caution", "No labelled row has been counted yet.")
    elif model.report.get("positives") in (0, total.rows):
        which = "positive" if model.report["positives"] else "negative"
        yield Finding("Caution", "caution", f"Every row is {which}, so some metrics are undefined.")
    elif isinstance(total, MulticlassMetrics) and np.count_nonzero(total.tp() + total.fn()) == 1:
        yield Finding(
            "Caution", "caution", "All rows have one class, so some metrics are undefined."
        )
    elif total.rows < _LEAST_ROWS:
        rows = words.counted(total.rows, "row")
        yield Finding("Caution", "caution", f"With only {rows}, few faults could show.")
    elif model.is_clustered and np.isnan(model.interval(model.metrics[0])).any():
        yield Finding("Caution", "caution", "The clusters are too few to say what is chance.")
    else:
        yield from (Finding("Caution", "caution", *found) for found in weaknesses.cautions(model))
    if isinstance(total, MulticlassMetrics):
        yield from _confusions(total, model.is_weighted)


def _confusions(total: MulticlassMetrics, is_weighted: bool) -> Iterator[Finding]:
    if not (confusions := commonest_confusions(total, _MOST_CONFUSIONS)):
        return
    first, *others = (_pair(confusion, is_weighted) for confusion in confusions)
    share = words.percent(confusions[0].share)
    sentence = f"The commonest mistake is to take {first}, which is {share} of that class."
    detail = f"After that: {words.listed(others)}." if others else ""
    yield Finding("Confusion", "note", sentence, detail)


def _pair(confusion: Confusion, is_weighted: bool) -> str:
    true, predicted = (
        f"class {name}" if name.isdigit() else name
        for name in (confusion.true, confusion.predicted)
    )
    weight = confusion.weight
    amount = f"a weight of {words.count(weight)}" if is_weighted else words.counted(weight, "time")
    return f"{true} for {predicted} ({amount})"


def _has_groups_to_compare(model: Model) -> bool:
    if model.groups is None or not (metrics := metrics_of_groups(model)):
        return False
    table = model.groups.table(metrics)
    return any(np.count_nonzero(~np.isnan(table[metric])) > 1 for metric in metrics)


def _all_clear(study: Study, has_more: bool) -> Iterator[Finding]:
    """It says what was looked for, so that it is not taken for more than it is."""
    checks = {
        "a group that does worse than the rest": _has_groups_to_compare,
        "a change over time": metrics_over_time,
        "probabilities that are off": can_be_tested,
    }
    models = [model for model in study.models if model.total.rows >= _LEAST_ROWS]
    tried = [what for what, applies in checks.items() if any(map(applies, models))]
    if tried and any(map(tested_differences, study.contests)):
        tried.insert(0, "a group that goes against the verdict")
    if tried:
        sentence = f"Nothing {'else ' if has_more else ''}stands out beyond chance."
        detail = f"These rows were searched for {words.listed(tried)}."
        yield Finding("Checks", "calm", sentence, detail)
