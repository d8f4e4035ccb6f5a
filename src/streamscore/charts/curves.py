"""ROC and precision-recall curves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..accumulators.binary import BinaryMetrics
from ..kernels.types import Floats, Ints
from .chart import Axis, Chart
from .series import RARE, Subject, guide, overlay, prevalence, problems

_UNIT = (-0.01, 1.01)
_NEAR_PERFECT_AUC = 0.99
_LOW_AP = 0.15
"""A curve with less area than this lies mostly on the floor of a linear axis."""


def roc(
    subject: Subject, classes: Iterable[Any] | None = None, log_fpr: bool | None = None
) -> Chart:
    """For rare events and near-perfect models, the x axis is logarithmic by default."""
    named = problems(subject, classes)
    if log_fpr is None:
        log_fpr = not any(
            prevalence(m) >= RARE and m.roc_auc() <= _NEAR_PERFECT_AUC for _, m in named
        )
    lines, smallest = [], 0.01
    for series in overlay(named, "AUC", BinaryMetrics.roc_auc):
        if log_fpr:
            curve = series.rows.roc_curve()
            steps = _mostly_early(len(curve.fpr), series.points)
            fpr, tpr, thresholds = (column[steps] for column in curve)
            smallest = min(smallest, fpr[fpr > 0].min())
        else:
            fpr, tpr, thresholds = series.rows.roc_curve(max_points=series.points)
        lines.append(series.line(fpr, tpr, thresholds=thresholds))
    chance = np.geomspace(smallest, 1) if log_fpr else [0.0, 1.0]
    x = Axis("False positive rate", limits=_UNIT)
    return Chart(
        x._replace(scale="log", limits=(smallest, 1)) if log_fpr else x,
        Axis("True positive rate", limits=_UNIT),
        [*lines, guide(chance, chance)],
    )


def _mostly_early(steps: int, most: int) -> Ints:
    """Spacing points evenly along the curve would starve the left of a logarithmic axis."""
    return np.unique(np.append(np.geomspace(1, steps, most).astype(np.int64) - 1, steps - 1))


def precision_recall(subject: Subject, classes: Iterable[Any] | None = None) -> Chart:
    """The steps whose area is the average precision. If it is low, precision is logarithmic."""
    named, lines, areas = problems(subject, classes), [], []
    for series in overlay(named, "AP", BinaryMetrics.average_precision):
        precision, recall, thresholds = _thinned(series.rows, series.points)
        lines.append(series.line(recall, precision, steps=True, thresholds=thresholds))
        areas.append(series.rows.average_precision())
    chances = {chance for _, m in named if (chance := prevalence(m)) > 0}
    if len(chances) == 1:
        (chance,) = chances
        label = f"chance ({chance:.2g})" if len(named) == 1 else ""
        lines.append(guide([0.0, 1.0], [chance, chance], label))
    y = Axis("Precision", limits=_UNIT)
    if areas and np.median(areas) < _LOW_AP:
        y = y._replace(scale="log", limits=(min(chances) / 2, 1.1))
    return Chart(Axis("Recall", limits=_UNIT), y, lines)


def _thinned(m: BinaryMetrics, most: int) -> tuple[Floats, Floats, Floats]:
    """Points spaced by recall, as the jagged start would take most of those spaced by length."""
    precision, recall, thresholds = m.precision_recall_curve()
    precision, thresholds = np.append(precision[:-1], precision[-2]), np.append(thresholds, np.nan)
    if len(recall) <= most:
        return precision, recall, thresholds
    first_to_reach = len(recall) - 1 - recall[::-1].searchsorted(np.linspace(0, 1, most - 1))
    steps = np.unique(np.append(0, first_to_reach.clip(0)))
    return precision[steps], recall[steps], thresholds[steps]
