"""Charts with the score on the x axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np

from ..accumulators.binary import BinaryMetrics
from ..formulas.confusion import Counts
from ..formulas.curves import ThresholdCounts
from ..kernels.types import Floats
from ..metrics.metric import Needs
from ..metrics.table import METRICS, find_metric
from .chart import NEAREST_TO_CERTAIN, Axis, Chart, Line
from .series import Subject, models, overlay, problems, score_name

_SIDES: dict[str, Literal["negatives", "positives"]] = {"fp": "negatives", "tp": "positives"}
_THRESHOLDS_DRAWN = 600
_END_OF_AXIS, _CROWDED_SHARE = 0.02, 0.4
"""If that share of the probabilities lies this near to 0 or 1, they need a logit axis."""
_FARTHEST = 1e300
"""An axis that reached further would have no finite length."""


def score_distribution(
    subject: Subject, classes: Iterable[Any] | None = None, bins: int = 50
) -> Chart:
    """For one problem two histograms, and for several the ranges of each one's scores."""
    named = problems(subject, classes)
    counts = [m.threshold_counts() for _, m in named]
    x, edges = _score_axis(subject, counts, bins + 1)
    if len(named) == 1:
        return Chart(x, Axis("Share of the class's rows"), _histograms(counts[0], edges))
    y = Axis("Class or model", limits=(len(named) - 0.4, -0.6), names=[name for name, _ in named])
    return Chart(x, y, _ranges(counts, edges))


def _histograms(counts: ThresholdCounts, edges: Floats) -> list[Line]:
    lines, scores = [], np.clip(counts.thresholds[1:], edges[0], edges[-1])
    for side, name in _SIDES.items():
        if (flagged := getattr(counts, side))[-1]:
            shares = np.histogram(scores, edges, weights=np.diff(flagged) / flagged[-1])[0]
            heights = np.append(shares, shares[-1])
            lines.append(
                Line(edges, heights, name, colour=name, width=0.8, steps=True, filled=True)
            )
    return lines


def _ranges(counts: list[ThresholdCounts], edges: Floats) -> list[Line]:
    """A thick bar over the middle 50% of each side, and a thin one over the middle 90%."""
    lines, thickness = [], min(6.0, 90 / len(counts))
    for side, name in _SIDES.items():
        heights = np.arange(len(counts), dtype=np.float64).repeat(3) + (
            0.15 if side == "tp" else -0.15
        )
        for shares, label, width in (((0.05, 0.95), "", 1 / 4), ((0.25, 0.75), name, 1)):
            ends = [(*_quantiles(each, side, shares), np.nan) for each in counts]
            scores = np.clip(ends, edges[0], edges[-1]).ravel()
            lines.append(Line(scores, heights, label, colour=name, width=width * thickness))
    return lines


def _quantiles(counts: ThresholdCounts, side: str, shares: Any) -> Floats:
    """The scores that these shares of the positives ("tp") or negatives ("fp") lie below."""
    above = getattr(counts, side)
    steps = above.searchsorted(above[-1] * (1 - np.asarray(shares)))
    return np.where(above[-1] > 0, counts.thresholds[steps], np.nan)


def threshold_metrics(
    subject: Subject, classes: Iterable[Any] | None = None, metrics: Iterable[str] | None = None
) -> Chart:
    """By default precision, recall and F1, or for several series F1 alone."""
    named = problems(subject, classes)
    names = list(metrics or (["precision", "recall", "f1"] if len(named) == 1 else ["f1"]))
    formulas = {name: _formula(name) for name in names}
    counts = {id(m): m.threshold_counts() for _, m in named}
    x, grid = _score_axis(subject, list(counts.values()), _THRESHOLDS_DRAWN)

    def values(m: BinaryMetrics, name: str) -> Any:
        thresholds, *cells = counts[id(m)]
        steps = len(thresholds) - 1 - thresholds[:0:-1].searchsorted(grid)
        return formulas[name](Counts(*(cell[steps] for cell in cells)))

    def best(m: BinaryMetrics, name: str) -> float:
        return float(np.fmax.reduce(values(m, name)))

    lines = []
    for place, name in enumerate(names):
        if len(named) == 1:
            lines.append(Line(grid, values(named[0][1], name), name, place, owner=name))
            continue
        for series in overlay(named, f"best {name}", functools.partial(best, name=name)):
            every = max(_THRESHOLDS_DRAWN // series.points, 1)
            drawn = values(series.rows, name)[::every]
            lines.append(series.line(grid[::every], drawn, dashed=place > 0))
    lowest = -1.02 if any((line.y < 0).any() for line in lines) else -0.02
    return Chart(
        x._replace(title=f"Threshold ({x.title.lower()})"),
        Axis(names[0] if len(names) == 1 else "Metric", limits=(lowest, 1.02)),
        lines,
        marks=(named[0][1].settings.threshold or ()) if len(named) == 1 else (),
    )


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


def _score_axis(
    subject: Subject, counts: list[ThresholdCounts], points: int
) -> tuple[Axis, Floats]:
    """An axis that suits the scores, and points that are evenly spaced on it."""
    settings = [m.settings for _, m in models(subject)]
    names = set(map(score_name, settings))
    title = names.pop() if len(names) == 1 else "Score"
    bulk = np.linspace(0.002, 0.998, 21)  # So that an outlier cannot squeeze the rest.
    scores = np.concatenate([_quantiles(each, side, bulk) for each in counts for side in _SIDES])
    scores = scores[abs(scores) < _FARTHEST]
    low, high = (scores.min(), scores.max()) if len(scores) else (0.0, 1.0)
    are_probabilities = all(each.score_type == "probability" for each in settings)
    near_an_end = np.count_nonzero(np.minimum(scores, 1 - scores) < _END_OF_AXIS)
    if are_probabilities and near_an_end > _CROWDED_SHARE * len(scores):
        ends = np.clip([low, high], NEAREST_TO_CERTAIN, 1 - NEAREST_TO_CERTAIN)
        start, stop = np.log(ends / (1 - ends))
        grid = 1 / (1 + np.exp(-np.linspace(start - 0.1, stop + 0.1, points)))
        return Axis(title, "logit", (grid[0], grid[-1])), grid
    margin = 0.0 if high - low > 1 / _FARTHEST else max(0.5, abs(low) / 100)
    grid = np.linspace(low - margin, high + margin, points)
    return Axis(title, "linear", (grid[0], grid[-1])), grid
