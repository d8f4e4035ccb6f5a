"""ROC, precision-recall and reliability curves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from .. import BinaryMetrics, MulticlassMetrics
from ..kernels.types import Floats
from .canvas import GUIDE, Subject, axes, legend, literal, models, overlay, prevalence, problems

_RARE = 0.02
_POINTS = 1000


def roc(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    log_fpr: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """ROC curves. For rare events and near-perfect models the x axis is logarithmic by default."""
    series = problems(subject, classes)
    ax = axes(ax, "False positive rate", "True positive rate")
    if log_fpr is None:
        log_fpr = all(not (prevalence(m) >= _RARE and m.roc_auc() <= 0.99) for _, m in series)
    smallest = 0.01
    for m, style in overlay(series, "AUC", BinaryMetrics.roc_auc):
        fpr, tpr, _ = m.roc_curve(max_points=_POINTS)
        if log_fpr:  # Spacing by length would starve the left of a logarithmic axis.
            fpr, tpr, _ = m.roc_curve()
            early = np.geomspace(1, len(fpr), _POINTS).astype(int) - 1
            steps = np.unique(np.append(early, len(fpr) - 1))
            fpr, tpr = fpr[steps], tpr[steps]
            smallest = min(smallest, fpr[fpr > 0].min())
        ax.plot(fpr, tpr, **style)
    chance = np.geomspace(smallest, 1) if log_fpr else [0, 1]
    ax.plot(chance, chance, **GUIDE)
    ax.set(xscale="log" if log_fpr else "linear", ylim=(-0.01, 1.01))
    ax.set_xlim((smallest, 1) if log_fpr else (-0.01, 1.01))
    return legend(ax, "best" if log_fpr else "lower right")


def precision_recall(
    subject: Subject, *, classes: Iterable[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Precision-recall curves, in the steps whose area is the average precision."""
    series = problems(subject, classes)
    ax = axes(ax, "Recall", "Precision")
    for m, style in overlay(series, "AP", BinaryMetrics.average_precision):
        precision, recall, _ = m.precision_recall_curve(max_points=_POINTS)
        ax.plot(recall, np.append(precision[:-1], precision[-2]), drawstyle="steps-post", **style)
    if len(series) == 1 and (chance := prevalence(series[0][1])) > 0:
        ax.axhline(chance, label=f"chance ({chance:.2g})", **GUIDE)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    return legend(ax, "best")


def reliability(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    n_bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    ax: Axes | None = None,
) -> Axes:
    """Observed against predicted rates. If all are small, both axes close in on them.

    A multiclass model has one curve, of its top label, unless ``classes`` asks for some of them.
    A group of fewer than 20 rows, which would be mostly noise, is drawn together with the next.
    """
    series: Sequence[tuple[str, BinaryMetrics | MulticlassMetrics]] = [
        (literal(name), m) for name, m in models(subject) if isinstance(m, MulticlassMetrics)
    ]
    if classes is None and len(series) == len(models(subject)):
        ax = axes(ax, "Mean probability of the top class", "Share that is right")
    else:
        series = problems(subject, classes)
        ax = axes(ax, "Mean predicted probability", "Share of positives")

    def error(m: BinaryMetrics | MulticlassMetrics) -> float:
        return float(m.calibration_error(n_bins, strategy=strategy))

    top = 0.0
    for m, style in overlay(series, "error", error, higher_is_better=False):
        observed, predicted, weight = m.reliability_curve(n_bins, strategy=strategy)
        if len(observed) < 3:  # Rare events crowd into the first of evenly spaced groups.
            observed, predicted, weight = m.reliability_curve(n_bins, strategy="quantile")
        observed, predicted, weight = _pooled(observed, predicted, weight, m.rows)
        (line,) = ax.plot(predicted, observed, **style)
        if "color" not in style:
            size = 8 + 70 * np.sqrt(weight / weight.sum())
            ax.scatter(predicted, observed, size, color=line.get_color(), zorder=3)
        top = max(top, observed.max(), predicted.max())
    top = 1.0 if top > 0.5 or not top else 1.1 * top
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    return legend(ax, "best")


def _pooled(observed: Floats, predicted: Floats, weight: Floats, rows: int) -> list[Floats]:
    enough, starts = weight.sum() * min(20 / rows, 0.1), [0]
    for index in range(1, len(weight)):
        if min(weight[starts[-1] : index].sum(), weight[index:].sum()) >= enough:
            starts.append(index)
    total = np.add.reduceat(weight, starts)
    return [*(np.add.reduceat(x * weight, starts) / total for x in (observed, predicted)), total]
