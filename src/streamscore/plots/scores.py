"""Plots with the score on the x axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from .. import BinaryMetrics
from ..formulas.confusion import Counts
from ..kernels.types import Floats
from ..metrics.metric import Needs
from ..metrics.table import METRICS, find_metric
from .canvas import GUIDE, Subject, axes, legend, name_ticks, overlay, problems

_NEAREST_TO_CERTAIN = 1e-7


def score_distribution(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    bins: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """The scores of positives and of negatives. Each side sums to 1, so rare events show.

    Several classes or models get a line each, with bars over the middle 50% and 90% of each side.
    """
    series = problems(subject, classes)
    ax = axes(ax, "Score", "Share of the class's rows" if len(series) == 1 else "Class or model")
    edges = _score_axis(ax, [m for _, m in series], bins + 1)
    for side, name, colour in (("fp", "negatives", "C0"), ("tp", "positives", "C1")):
        if len(series) > 1:
            spans = np.array(
                [_quantiles(m, side, [0.05, 0.25, 0.5, 0.75, 0.95]) for _, m in series]
            )
            low, lower, middle, upper, high = np.clip(spans, edges[0], edges[-1]).T
            lines = np.arange(len(series)) + (0.15 if side == "tp" else -0.15)
            thickness = min(6.0, 90 / len(series))
            ax.hlines(lines, low, high, colour, linewidth=thickness / 4, alpha=0.7)
            ax.hlines(lines, lower, upper, colour, linewidth=thickness, label=name)
            ax.plot(middle, lines, "|", color="0.15", markersize=1.3 * thickness, clip_on=False)
        elif getattr(counts := series[0][1].threshold_counts(), side)[-1]:
            scores = np.clip(counts.thresholds[1:], edges[0], edges[-1])
            weights = np.histogram(scores, edges, weights=np.diff(getattr(counts, side)))[0]
            ax.stairs(
                weights / weights.sum(), edges, fill=True, color=colour, alpha=0.55, label=name
            )
    if len(series) > 1:
        name_ticks(ax.yaxis, [name for name, _ in series])
        ax.set_ylim(len(series) - 0.4, -0.6)
    return legend(ax, "best")


def _quantiles(m: BinaryMetrics, side: str, shares: Any) -> Floats:
    """The scores that these shares of the positives ("tp") or negatives ("fp") lie below."""
    counts = m.threshold_counts()
    above = getattr(counts, side)
    steps = above.searchsorted(above[-1] * (1 - np.asarray(shares)))
    return np.where(above[-1] > 0, counts.thresholds[steps], np.nan)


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
    formulas = {name: _formula(name) for name in names}
    ax = axes(ax, "Threshold", names[0] if len(names) == 1 else "Metric")
    grid = _score_axis(ax, [m for _, m in series], 600)

    def values(m: BinaryMetrics, name: str) -> Any:
        thresholds, *cells = m.threshold_counts()
        steps = len(thresholds) - 1 - thresholds[:0:-1].searchsorted(grid)
        return formulas[name](Counts(*(cell[steps] for cell in cells)))

    def best(m: BinaryMetrics, name: str) -> float:
        return float(np.fmax.reduce(values(m, name)))

    for name in names:
        if len(series) == 1:
            ax.plot(grid, values(series[0][1], name), label=name)
            continue
        for m, style in overlay(series, f"best {name}", functools.partial(best, name=name)):
            ax.plot(grid, values(m, name), **style)
    if len(series) == 1 and (threshold := series[0][1].settings.threshold):
        ax.axvline(threshold[0], **GUIDE)
    below_zero = any((np.asarray(line.get_ydata()) < 0).any() for line in ax.lines)
    ax.set_ylim(-1.02 if below_zero else -0.02, 1.02)
    return legend(ax, "best")


def _formula(name: str) -> Callable[[Counts], Any]:
    plottable = {
        metric.name: metric.formula
        for metric in METRICS.values()
        if metric.needs is Needs.COUNTS and not (metric.is_count or metric.has_argument)
    }
    metric = find_metric(name)
    if metric is None or metric.name not in plottable:
        raise ValueError(f"cannot plot {name!r}; choose from {', '.join(plottable)}")
    return metric.formula


def _score_axis(ax: Axes, models: list[BinaryMetrics], points: int) -> Floats:
    """Scale the x axis to the scores, and return points that are evenly spaced on it."""
    bulk = np.linspace(0.002, 0.998, 21)  # So that an outlier cannot squeeze the rest.
    scores = np.concatenate([_quantiles(m, side, bulk) for m in models for side in ("tp", "fp")])
    scores = scores[np.isfinite(scores)]
    low, high = (scores.min(), scores.max()) if len(scores) else (0.0, 1.0)
    probabilities = all(m.settings.score_type == "probability" for m in models)
    if probabilities and np.count_nonzero(abs(scores - 0.5) > 0.48) > 0.4 * len(scores):
        ends = np.clip([low, high], _NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
        start, stop = np.log(ends / (1 - ends))
        grid: Floats = 1 / (1 + np.exp(-np.linspace(start - 0.1, stop + 0.1, points)))
        ax.set_xscale("logit")
        locator: Any = ax.xaxis.get_major_locator()
        MaxNLocator.set_params(locator, nbins=5)
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        margin = 0.0 if high > low else 0.5
        grid = np.linspace(low - margin, high + margin, points)
    ax.set_xlim(grid[0], grid[-1])
    return grid
