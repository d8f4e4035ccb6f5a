"""Which tables and charts a page has, and in what order."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..accumulators.multiclass import MulticlassMetrics
from ..accumulators.report import interval_name
from ..charts import curves, matrix
from ..charts.chart import Axis, Chart, Matrix
from ..charts.differences import differences
from ..charts.history import Periods
from ..charts.reliability import reliability
from ..charts.scores import score_distribution, threshold_metrics
from ..charts.series import Subject, all_shortened, shortened
from ..inputs.keys import group_names
from ..state.snapshot import UnreadableError
from ..studies import words
from ..studies.contest import Contest
from ..studies.faults import Faults
from ..studies.model import Model
from ..studies.study import Study
from . import tables, thresholds
from .palette import Palette
from .tables import Table

_MOST_CURVES = 300
_MOST_LABELS, _MOST_DIGITS_ACROSS, _NARROWEST_CELL = 4, 24, 5
"""What a picture of the plain size has room for."""
_MOST_GROUPS_OVER_TIME = 3


class Picture(NamedTuple):
    """A chart or a matrix, under its title."""

    title: str
    content: Chart | Matrix
    note: str = ""
    is_strip: bool = False
    subject: str = ""
    """The model that a line without an owner stands for, if there are several."""

    @property
    def size(self) -> Literal["plain", "tall", "strip", "wide"]:
        """The room that it needs, as the style sheet calls it."""
        content = self.content
        if isinstance(content, Matrix) and _digits_across(content) > _MOST_DIGITS_ACROSS:
            return "wide"
        labels = sum(bool(line.label) for line in getattr(content, "lines", ()))
        if labels > _MOST_LABELS or len(content.y.names) > matrix.MOST_ANNOTATED:
            return "tall"
        return "strip" if self.is_strip else "plain"


def _digits_across(content: Matrix) -> int:
    return len(content.x.names) * max(len(words.count(content.counts.max())), _NARROWEST_CELL)


@dataclasses.dataclass
class Section:
    """Its parts stand in this order."""

    title: str
    control: Sequence[Mapping[str, Any]] = ()
    """The problems of the threshold control."""
    tiles: Mapping[str, str] = dataclasses.field(default_factory=dict)
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()


def scores(study: Study) -> Section:
    """The usual metrics, which stand right below the findings."""
    return _metrics("", study, lambda model: model.metrics)


def _metrics(title: str, study: Study, chosen: Callable[[Model], list[str]]) -> Section:
    titles = {metric: model.title(metric) for model in study.models for metric in chosen(model)}
    if study.has_several:
        return Section(title, tables=[tables.models(study, titles)] if titles else [])
    (model,) = study.models
    return Section(title, tiles={titles[name]: tables.model_cell(model, name) for name in titles})


def _join_counts(study: Study) -> dict[str, str]:
    return {
        study.owned(name.replace("_", " ").capitalize(), model): words.count(count)
        for model in study.models
        if model.join_counts
        for name, count in model.join_counts._asdict().items()
    }


def sections(study: Study, faults: Mapping[Model, Faults]) -> list[Section]:
    """Those below the findings and the scores, as far as there is something to put in them."""
    with_rows = [model for model in study.models if model.total.rows]
    ranked = [model for model in with_rows if model.is_ranked]
    matrices = [_confusion_matrix(study, model) for model in with_rows if model.is_decided]
    narrow = [picture for picture in matrices if picture.size != "wide"]
    every = [
        Section("Alerts", tables=[tables.alerts(study.alerts)] if study.alerts else []),
        Section(
            "Differences",
            pictures=[
                _differences(contest, study.level)
                for contest in study.contests
                if contest.of_leader
            ],
            tables=[tables.differences(contest) for contest in study.contests if contest.of_leader],
        ),
        Section("Label join", tiles=_join_counts(study)),
        Section(
            "Over time",
            pictures=list(_over_time(study, faults)),
            tables=[
                *(
                    tables.changes(study, m, faults[m].changes)
                    for m in with_rows
                    if faults[m].changes
                ),
                *(tables.history(study, m, m.history) for m in with_rows if m.history),
            ],
        ),
        Section(
            "Groups",
            tables=[tables.groups(study, m, faults[m].groups()) for m in with_rows if m.groups],
        ),
        Section(
            "Classes",
            pictures=[picture for picture in matrices if picture.size == "wide"],
            tables=[table for model in with_rows for table in _class_tables(study, model)],
        ),
        Section("Charts", pictures=[*_curves(study, ranked), *narrow]),
        Section("Threshold", control=thresholds.problems(study)),
        _metrics("More metrics", study, lambda model: model.other_metrics),
    ]
    palette = Palette(_short_name(study, model) for model in study.models)
    for section in every:
        section.pictures = [_painted(picture, palette) for picture in section.pictures]
    return [s for s in every if s.control or s.tiles or s.pictures or s.tables]


def _short_name(study: Study, model: Model) -> str:
    """As charts have it. A page's only model needs none."""
    names = all_shortened(each.name for each in study.models)
    return names[study.models.index(model)] if study.has_several else ""


def _painted(picture: Picture, palette: Palette) -> Picture:
    if isinstance(picture.content, Matrix):
        return picture
    return picture._replace(content=palette.painted(picture.content, picture.subject))


def _differences(contest: Contest, level: float) -> Picture:
    """In every metric if there is one rival, and in the first metric if there are more."""
    first, *others = contest.of_leader
    found = [of_rival[0] for of_rival in contest.of_leader] if others else first
    title = f"The gap in {first[0].title}" if others else "The gap in each metric"
    note = (
        f"A bar is a {interval_name(level)}. It has the colour of the better model, and is grey if "
        "chance can explain the gap."
    )
    return Picture(title, differences(found, contest.leader), note, is_strip=True)


def _over_time(study: Study, faults: Mapping[Model, Faults]) -> Iterator[Picture]:
    """A chart for each metric. Models share it if their periods are alike."""
    by_axis: dict[Axis, list[tuple[str, Periods]]] = {}
    changes: dict[tuple[Axis, str], list[Any]] = {}
    titles = {
        metric: model.title(metric)
        for model in study.models
        for metric in model.metrics
        if metric != "accuracy" or metric in model.question.metrics  # It adds little to the rest.
    }
    for model in study.models:
        if model.history:
            by_axis.setdefault(model.history.axis, []).extend(
                _histories(study, model, faults[model])
            )
            drawn = (None, *faults[model].groups()[:_MOST_GROUPS_OVER_TIME])
            for change in (c for c in faults[model].changes if c.group in drawn):
                changes.setdefault((model.history.axis, change.metric), []).append(change.time)
    for axis, named in by_axis.items():
        for metric, title in (titles | {"rows": "Rows"}).items():
            lines = [
                periods.line(metric, name or "all rows", place, owner=name)
                for place, (name, periods) in enumerate(named)
                if metric in periods.table
            ]
            if len(named) == 1 and not study.has_several:
                lines = [dataclasses.replace(line, label="") for line in lines]
            if lines:
                most = max(np.nanmax(line.y) for line in lines) if metric == "rows" else 0
                y = Axis("", limits=(0, 1.1 * most) if most else None)
                yield Picture(title, Chart(axis, y, lines, changes.get((axis, metric), ())))


def _histories(study: Study, model: Model, faults: Faults) -> Iterator[tuple[str, Periods]]:
    """That of all rows, and those of the first groups that a finding names."""
    assert model.monitor is not None
    assert model.history is not None
    yield _short_name(study, model), model.history
    owner = f"{shortened(model.name)}: " if study.has_several else ""
    for key, name in group_names(faults.groups()[:_MOST_GROUPS_OVER_TIME]).items():
        periods = Periods.read(
            model.monitor, model.metrics, model.period, group=key, level=study.level
        )
        yield owner + shortened(name), periods


def _confusion_matrix(study: Study, model: Model) -> Picture:
    note = "Each cell is shaded by its share of the true class."
    if model.total.settings.width > matrix.MOST_CLASSES:
        note += f" These are the {matrix.MOST_CLASSES} most frequent classes."
    return Picture(
        study.owned("Confusion matrix", model), matrix.confusion_matrix(model.total), note
    )


def _class_tables(study: Study, model: Model) -> Iterator[Table]:
    total = model.total
    if not model.is_binary and model.metrics:
        yield tables.classes(study, model)
    has_large_matrix = total.settings.width > matrix.MOST_ANNOTATED
    if isinstance(total, MulticlassMetrics) and has_large_matrix and total.accuracy() < 1:
        yield tables.confusions(study, model, total)


def _curves(study: Study, ranked: list[Model]) -> Iterator[Picture]:
    """Binary models share their charts. The classes of any other model fill charts of their own."""
    binary = {m.name if study.has_several else "": m.total for m in ranked if m.is_binary}
    if binary:
        yield from _ranking(binary, None, study.level)
    if len({total.settings.score_type for total in binary.values()}) == 1:
        yield from _by_score(binary, None)
    for model in (model for model in ranked if not model.is_binary):
        labels = [model.total.settings.classes[at] for at in tables.worst_classes(model)]
        some = labels[:_MOST_CURVES] if len(labels) > _MOST_CURVES else None
        for picture in (*_ranking(model.total, some, study.level), *_by_score(model.total, some)):
            title = study.owned(picture.title, model)
            yield picture._replace(title=title, subject=_short_name(study, model))


def _note(classes: list[Any] | None, text: str = "") -> str:
    return f"{text} These are the worst {len(classes)} classes.".strip() if classes else text


def _ranking(subject: Subject, classes: list[Any] | None, level: float) -> Iterator[Picture]:
    yield Picture("ROC", curves.roc(subject, classes), _note(classes))
    yield Picture("Precision and recall", curves.precision_recall(subject, classes), _note(classes))
    if isinstance(subject, MulticlassMetrics):
        classes = None  # Its one curve is of the top label.
    with contextlib.suppress(UnreadableError):  # Raw scores, or a top label that was never kept.
        note = _note(classes, "True probabilities would lie on the dashed line.")
        yield Picture("Calibration", reliability(subject, classes, level=level), note)


def _by_score(subject: Subject, classes: list[Any] | None) -> Iterator[Picture]:
    spread = score_distribution(subject, classes)
    note = "The bars cover the middle 50% and 90% of the scores." if spread.y.names else ""
    yield Picture("Scores", spread, _note(classes, note))
    yield Picture("Metrics by threshold", threshold_metrics(subject, classes), _note(classes))
