"""The tables of a page, as text."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..accumulators.multiclass import MulticlassMetrics
from ..accumulators.report import format_value
from ..charts.history import Periods
from ..inputs.keys import Key, group_names
from ..kernels.types import Array, Ints
from ..metrics.reading import class_support
from ..monitoring.alerts import AlertStatus
from ..monitoring.changes import Change
from ..studies import words
from ..studies.confusions import commonest_confusions, confused_with
from ..studies.contest import Contest
from ..studies.model import Model
from ..studies.study import Study
from ..studies.times import as_text

MOST_LINES = 100_000
"""That a table holds."""
LINES_SHOWN = 1000
"""That a browser lays out at once. Sorting and searching cover the rest too."""
_MOST_GROUPS_WITH_ALL_INTERVALS = 10_000
"""Past this, only the headline metric has them, which halves the file."""
_MOST_CONFUSIONS = 50
_ALERT_ORDER = {"firing": 0, "not_enough_data": 1, "ok": 2}


@dataclasses.dataclass
class Table:
    """Each line starts with its name. A cell may have an interval, after a line break."""

    title: str
    header: list[str]
    lines: Sequence[Sequence[str]]
    note: str = ""
    text_columns: Collection[int] = ()
    """Those beside the first that hold words, and not figures."""
    flagged: int = 0
    """How many of the first lines call for attention."""


def _cell(metric: str, value: float, lower: float, upper: float) -> str:
    return f"{format_value(metric, value)}\n{words.interval(lower, upper)}".rstrip()


def _cells(table: Mapping[str, Array], metric: str, order: Ints) -> list[str]:
    """A metric's column, with its intervals if the table has them."""
    values = table[metric][order].tolist()
    if f"{metric}_ci_lower" not in table:
        return [format_value(metric, value) for value in values]
    ends = (table[f"{metric}_ci_{end}"][order].tolist() for end in ("lower", "upper"))
    return [_cell(metric, *figures) for figures in zip(values, *ends, strict=True)]


def _of_columns(title: str, columns: Mapping[str, Sequence[str]], note: str, **more: Any) -> Table:
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), note, **more)


def model_cell(model: Model, metric: str) -> str:
    """Empty if the model does not have the metric."""
    is_known = metric in model.report
    return _cell(metric, model.report[metric], *model.interval(metric)) if is_known else ""


def models(study: Study, titles: Mapping[str, str]) -> Table:
    """A line for each model, and a column for each of these metrics."""
    lines = [[m.name, *(model_cell(m, metric) for metric in titles)] for m in study.models]
    return Table("", ["Model", *titles.values()], lines)


def differences(contest: Contest) -> Table:
    """A line for each pair of models and each metric."""
    lines = []
    for d in contest.most_telling_first:
        value, interval, p_value = d.figures()
        cell = value if interval == "undefined" else f"{value}\n{interval}"
        lines.append([d.title, f"{d.first} less {d.second}", cell, p_value, d.better or ""])
    note = f"Intervals and p-values allow for there being {words.counted(len(lines), 'test')}."
    header = ["Metric", "Models", "Difference", "p", "Better"]
    return Table("Paired tests", header, lines, note, text_columns=[1, 4])


def worst_classes(model: Model) -> Ints:
    """The positions of the classes that count, worst first."""
    order = model.class_values("f1" if model.is_decided else "roc_auc").argsort(kind="stable")
    return order[model.total.settings.averaged[order]]


def classes(study: Study, model: Model) -> Table:
    """A line for each class or label."""
    total: Any = model.total
    order, names = worst_classes(model)[:MOST_LINES], total.names
    support = class_support(total.snapshot(scores=False))[order]
    noun = "Class" if isinstance(total, MulticlassMetrics) else "Label"
    columns = {
        noun: [names[position] for position in order],
        "Weight" if model.is_weighted else "Positives": list(map(words.count, support.tolist())),
    }
    for metric in model.metrics:
        if metric in model.usual_metrics and total.describe(metric).metric.is_reported_per_class:
            lower, upper = total.confidence_interval(metric, study.level, average=None)
            figures = {metric: model.class_values(metric)}
            figures |= {f"{metric}_ci_lower": lower, f"{metric}_ci_upper": upper}
            columns[model.title(metric)] = _cells(figures, metric, order)
    text_columns = []
    if isinstance(total, MulticlassMetrics):
        text_columns, others = [len(columns)], confused_with(total)
        columns["Most often taken for"] = [others[position] for position in order]
    note = f"The lowest {'F1' if model.is_decided else 'ROC-AUC'} comes first."
    return _of_columns(
        study.owned(f"Each {noun.lower()}", model), columns, note, text_columns=text_columns
    )


def confusions(study: Study, model: Model, total: MulticlassMetrics) -> Table:
    """The pairs of classes that account for the most mistakes."""
    lines = [
        [c.true, c.predicted, words.count(c.weight), words.percent(c.share)]
        for c in commonest_confusions(total, _MOST_CONFUSIONS)
    ]
    amount = "Weight" if model.is_weighted else "Rows"
    header = ["True class", "Taken for", amount, "Share of the true class"]
    return Table(study.owned("The commonest confusions", model), header, lines, text_columns=[1])


def groups(study: Study, model: Model, first: Sequence[Key]) -> Table:
    """A line for each group: those in ``first``, then by how surely they fall short."""
    grouped, metrics = model.groups, model.metrics
    assert grouped is not None
    keys = list(grouped)
    with_intervals = metrics
    if len(keys) > _MOST_GROUPS_WITH_ALL_INTERVALS:
        with_intervals = [metric for metric in metrics if metric == model.headline]
    others = [metric for metric in metrics if metric not in with_intervals]
    if model.is_binary:
        others.append("positives")
    table = grouped.table(with_intervals, level=study.level) | grouped.table(others)
    order, names = _worst_groups(model, table, keys, first)[:MOST_LINES], group_names(keys)
    heading = ", ".join(grouped.grouped_by or ["Group"])
    header = [heading, "Rows"]
    columns = [[names[keys[place]] for place in order.tolist()], _cells(table, "rows", order)]
    if model.is_binary:
        header.append("Positives")
        columns.append(_cells(table, "positives", order))
    header += map(model.title, metrics)
    columns += [_cells(table, metric, order) for metric in metrics]
    note = "Those that are worse beyond chance are marked, and come first. " if first else ""
    if model.headline:
        note += (
            f"{'The rest' if first else 'They'} are in the order of how surely they fall short in "
            f"{model.title(model.headline)}, so a small group does not lead by chance."
        )
    if len(keys) > MOST_LINES:
        note += f" It holds the worst {MOST_LINES:,} of {len(keys):,}."
    lines = list(zip(*columns, strict=True))
    return Table(study.owned("Each group", model), header, lines, note, flagged=len(first))


def _worst_groups(
    model: Model, table: Mapping[str, Array], keys: list[Key], first: Sequence[Key]
) -> Ints:
    """By the distance from the overall value, in units of each group's own uncertainty."""
    if (metric := model.headline) is None:
        return np.arange(len(keys))
    values, margins = table[metric], table[f"{metric}_ci_upper"] - table[f"{metric}_ci_lower"]
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = (values - model.report[metric]) / margins
    ranks = {key: rank for rank, key in enumerate(first)}
    return np.lexsort((distances, [ranks.get(key, len(first)) for key in keys]))


def history(study: Study, model: Model, periods: Periods) -> Table:
    """A line for each period that has rows, the latest first."""
    order = periods.table["rows"].nonzero()[0][::-1][:MOST_LINES]
    columns = {
        periods.axis.title: as_text(periods.times[order], periods.axis.zone),
        "Rows": _cells(periods.table, "rows", order),
    }
    if model.is_binary:
        columns["Positives"] = _cells(periods.table, "positives", order)
    for metric in model.metrics:
        columns[model.title(metric)] = _cells(periods.table, metric, order)
    return _of_columns(study.owned("Each period", model), columns, "The latest comes first.")


def changes(study: Study, model: Model, found: list[Change]) -> Table:
    """A line for each change, in the order in which they matter."""
    assert model.history is not None
    zone = model.history.axis.zone
    names = group_names(change.group for change in found if change.group is not None)
    lines = [
        [
            time,
            names.get(change.group, "all rows"),
            model.title(change.metric),
            *(format_value(change.metric, value) for value in (change.before, change.after)),
            words.count(change.rows),
        ]
        for change, time in zip(
            found, as_text(np.array([c.time for c in found]), zone), strict=True
        )
    ]
    return Table(
        study.owned("Changes", model),
        [f"From ({zone})", "Group", "Metric", "Before", "After", "Rows after"],
        lines,
        "Those for the worse come first, and are marked.",
        text_columns=[1, 2],
        flagged=sum(change.is_worse for change in found),
    )


def _alert_cell(status: AlertStatus) -> str:
    value, lower, upper = map(words.figure, (status.value, *status.interval))
    return value if np.isnan(status.interval).any() else f"{value}\n{lower} to {upper}"


def alerts(statuses: list[AlertStatus]) -> Table:
    """A line for each alert and group, those that fire first."""
    lines = [
        [
            status.name,
            "all rows" if status.group is None else status.group_name,
            status.state.replace("_", " "),
            _alert_cell(status),
            words.figure(status.limit),
            words.count(status.rows),
        ]
        for status in sorted(statuses, key=lambda status: _ALERT_ORDER[status.state])
    ]
    header = ["Alert", "Group", "State", "Value", "Limit", "Rows"]
    firing = sum(status.state == "firing" for status in statuses)
    return Table("", header, lines, text_columns=[1, 2], flagged=firing)
