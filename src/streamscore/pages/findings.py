"""What a page opens with: what the rows show beyond chance, in sentences."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ..accumulators.multiclass import MulticlassMetrics
from ..accumulators.report import format_value
from ..inputs.keys import Key
from ..monitoring.alerts import AlertStatus
from . import about, words
from .calibration import can_be_tested, miscalibration
from .confusions import Confusion, commonest_confusions
from .study import Model, Study
from .verdicts import verdicts

_MOST_CONFUSIONS = 3


class Finding(NamedTuple):
    """A sentence, and in smaller print what supports it."""

    kind: str
    tone: Literal["verdict", "problem", "caution", "note", "calm"]
    sentence: str
    detail: str = ""


@dataclasses.dataclass
class Findings:
    """All findings of a study."""

    study: Study

    def groups_of(self, model: Model) -> list[Key]:
        """The groups that were found at fault, the most important first."""
        return []

    def times_of(self, model: Model) -> list[tuple[str, Any]]:
        """Each metric that changed, and when."""
        return []

    def sentences(self) -> list[Finding]:
        """The most pressing first."""
        study = self.study
        found = [*_alerts(study.alerts), *_verdicts(study), *_cautions(study)]
        problems = [f for model in study.models for f in self._owned(model, _problems(model))]
        notes = [f for model in study.models for f in self._owned(model, _notes(model))]
        return [*found, *(problems or _all_clear(study)), *notes]

    def _owned(self, model: Model, found: Iterator[Finding]) -> list[Finding]:
        owner = f"{model.name}: " if self.study.has_several else ""
        return [finding._replace(sentence=owner + finding.sentence) for finding in found]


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
            f"{format_value('value', first.value)} and the limit "
            f"{format_value('limit', first.limit)}, on {words.counted(first.rows, 'row')}."
        )
        yield Finding("Alert", "problem", f"{name} is firing{where}.", detail)


def _verdicts(study: Study) -> list[Finding]:
    return [Finding("Verdict", "verdict", *v) for c in study.contests for v in verdicts(c)]


def _cautions(study: Study) -> Iterator[Finding]:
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
    facts = {
        "Their tasks differ.": [_task(model) for model in models],
        "Their rows differ, so a gap may come from the data.": list(map(_rows, models)),
        "Their thresholds differ, so precision, recall and F1 are not like for like.": [
            about.threshold(model) for model in models
        ],
    }
    for sentence, texts in facts.items():
        if len(set(texts)) > 1:
            each = (f"{model.name}: {text}" for model, text in zip(models, texts, strict=True))
            yield Finding("Caution", "caution", sentence, " ".join(each))


def _task(model: Model) -> str:
    settings = model.total.settings
    if settings.task == "binary":
        return f"Binary, with the positive label {settings.positive}."
    classes = sorted(map(str, settings.classes))
    return f"{settings.task.capitalize()}, of {words.listed(classes)}."


def _rows(model: Model) -> str:
    parts = [words.counted(model.total.rows, "row")]
    if "positives" in model.report:
        parts.append(words.counted(model.report["positives"], "positive"))
    if model.is_weighted:
        parts.append(f"a weight of {words.count(model.total.weight)}")
    return f"{words.listed(parts)}."


def _problems(model: Model) -> Iterator[Finding]:
    if found := miscalibration(model):
        yield Finding("Calibration", "problem", *found)


def _notes(model: Model) -> Iterator[Finding]:
    total = model.total
    if not total.rows:
        yield Finding("No rows", "caution", "No labelled row has been counted yet.")
    elif model.report.get("positives") in (0, total.rows):
        which = "positive" if model.report["positives"] else "negative"
        yield Finding("Caution", "caution", f"Every row is {which}, so some metrics are undefined.")
    elif total.settings.task == "binary" and model.is_decided and not total.tp() + total.fp():
        sentence = "No row is predicted positive, so recall is 0."
        yield Finding("Caution", "caution", sentence, about.threshold(model))
    if isinstance(total, MulticlassMetrics):
        yield from _confusions(total)


def _confusions(total: MulticlassMetrics) -> Iterator[Finding]:
    if not (confusions := commonest_confusions(total, _MOST_CONFUSIONS)):
        return
    first, *others = confusions
    sentence = (
        f"The commonest mistake is to take {_pair(first)}, which is "
        f"{words.percent(first.share)} of that class."
    )
    detail = f"Next come {words.listed(list(map(_pair, others)))}." if others else ""
    yield Finding("Confusion", "note", sentence, detail)


def _pair(confusion: Confusion) -> str:
    true, predicted = (
        f"class {name}" if name.isdigit() else name
        for name in (confusion.true, confusion.predicted)
    )
    return f"{true} for {predicted} ({words.counted(confusion.weight, 'time')})"


def _all_clear(study: Study) -> Iterator[Finding]:
    """It says what was looked for, so that it is not taken for more than it is."""
    tried = {
        "These rows do not show the probabilities to be off.": any(
            map(can_be_tested, study.models)
        ),
    }
    if detail := " ".join(sentence for sentence, was_tried in tried.items() if was_tried):
        yield Finding("Checks", "calm", "Nothing stands out beyond chance.", detail)
