"""Plots with the score on the x axis."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from .. import BinaryMetrics
from ..formulas import confusion
from ..kernels.types import Floats
from .canvas import GUIDE, Subject, axes, legend, overlay, problems

_NEAREST_TO_CERTAIN = 1e-7
_FORMULAS = {
    "precision": confusion.precision,
    "recall": confusion.recall,
    "f1": confusion.fbeta,
    "specificity": confusion.specificity,
    "false_positive_rate": confusion.false_positive_rate,
    "mcc": confusion.mcc,
}


def score_distribution(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    bins: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """The scores of positives and of negatives. Each side sums to 1, so rare events show.

    With several classes or models, solid lines are the positives and dotted ones the negatives.
    """
    series = problems(subject, classes)
    ax = axes(ax, "Score", "Share of the class's rows")
    edges = _score_axis(ax, [m for _, m in series], bins + 1)

    def shares(m: BinaryMetrics) -> list[Floats]:
        counts = m.threshold_counts()
        scores = np.clip(counts.thresholds[1:], edges[0], edges[-1])
        sides = (np.diff(side) / (side[-1] or np.nan) for side in (counts.fp, counts.tp))
        return [np.histogram(scores, edges, weights=side)[0] for side in sides]

    if len(series) == 1 and series[0][1].rows:
        for side, name in zip(shares(series[0][1]), ("negatives", "positives"), strict=True):
            ax.stairs(np.nan_to_num(side), edges, fill=True, alpha=0.55, label=name)
    else:
        for m, style in overlay(series, "AUC", BinaryMetrics.roc_auc):
            negatives, positives = shares(m)
            drawn = ax.stairs(positives, edges, **style)
            faint = {"color": drawn.get_edgecolor(), "label": None, "linewidth": 0.8}
            ax.stairs(negatives, edges, linestyle=":", **{**style, **faint})
        ax.set_xlabel("Score (solid: positives, dotted: negatives)")
    return legend(ax, "best")


def threshold_metrics(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    metrics: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Metrics against the threshold: precision, recall and F1, or for several series F1 alone."""
    series = problems(subject, classes)
    names = list(metrics or (["precision", "recall", "f1"] if len(series) == 1 else ["f1"]))
    if unknown := set(names) - _FORMULAS.keys():
        raise ValueError(f"cannot plot {sorted(unknown)}; choose from {', '.join(_FORMULAS)}")
    ax = axes(ax, "Threshold", names[0] if len(names) == 1 else "Metric")
    grid = _score_axis(ax, [m for _, m in series], 600)

    def values(m: BinaryMetrics, name: str) -> Any:
        thresholds, *cells = m.threshold_counts()
        steps = len(thresholds) - 1 - thresholds[:0:-1].searchsorted(grid)
        return _FORMULAS[name](confusion.Counts(*(cell[steps] for cell in cells)))

    for name in names:
        if len(series) == 1:
            ax.plot(grid, values(series[0][1], name), label=name)
            continue
        best = lambda m, name=name: float(np.fmax.reduce(values(m, name)))  # noqa: E731
        for m, style in overlay(series, f"best {name}", best):
            ax.plot(grid, values(m, name), **style)
    if len(series) == 1 and (threshold := series[0][1].settings.threshold):
        ax.axvline(threshold[0], **GUIDE)
    ax.set_ylim(-1.02 if "mcc" in names else -0.02, 1.02)
    return legend(ax, "best")


def _score_axis(ax: Axes, models: list[BinaryMetrics], points: int) -> Floats:
    """Scale the x axis to the scores, and return points that are evenly spaced on it."""
    found = []
    for m in models:  # The bulk of each side, so that an outlier cannot squeeze the rest.
        counts = m.threshold_counts()
        for side in (counts.tp, counts.fp):
            if side[-1]:
                steps = side.searchsorted(side[-1] * np.linspace(0.002, 0.998, 21))
                found.append(counts.thresholds[steps])
    scores = np.concatenate([np.empty(0), *found])
    scores = scores[np.isfinite(scores)]
    low, high = (scores.min(), scores.max()) if len(scores) else (0.0, 1.0)
    probabilities = all(m.settings.score_type == "probability" for m in models)
    if probabilities and np.count_nonzero(abs(scores - 0.5) > 0.48) > 0.6 * len(scores):
        ends = np.clip([low, high], _NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
        start, stop = np.log(ends / (1 - ends))
        grid: Floats = 1 / (1 + np.exp(-np.linspace(start - 0.1, stop + 0.1, points)))
        ax.set_xscale("logit")
        locator: Any = ax.xaxis.get_major_locator()
        MaxNLocator.set_params(locator, nbins=7)
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        margin = 0.0 if high > low else 0.5
        grid = np.linspace(low - margin, high + margin, points)
    ax.set_xlim(grid[0], grid[-1])
    return grid
