"""Observed against predicted rates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from ..accumulators.binary import BinaryMetrics
from ..accumulators.multiclass import MulticlassMetrics
from ..formulas.calibration import ReliabilityCurve, Strategy
from ..formulas.intervals import binomial, critical_value
from ..formulas.miscalibration import balanced, pooled
from ..kernels.codes import SQUARED_WEIGHT, WEIGHT
from .chart import NEAREST_TO_CERTAIN, USUAL_LEVEL, Axis, Chart, Line
from .series import Series, Subject, guide, models, overlay, problems

Calibrated: TypeAlias = BinaryMetrics | MulticlassMetrics
Grouping: TypeAlias = Strategy | Literal["auto"]

_LOPSIDED = 0.05
"""With a rate this near to 0 or 1, linear axes put most rows in a corner."""
_FINE_GROUPS = 20_000
_LEAST_ROWS = 20
"""A group with fewer would be mostly noise."""
_MOST_WITH_BARS = 3


def reliability(
    subject: Subject,
    classes: Iterable[Any] | None = None,
    n_bins: int = 10,
    strategy: Grouping = "auto",
    level: float = USUAL_LEVEL,
) -> Chart:
    """Each group with its interval. If one outcome is rare, both axes are logit axes."""
    named: Sequence[tuple[str, Calibrated]] = [
        (name, m) for name, m in models(subject) if isinstance(m, MulticlassMetrics)
    ]
    titles = "Mean probability of the top class", "Share that is right"
    if classes is not None or len(named) < len(models(subject)):
        named = problems(subject, classes)
        titles = "Mean predicted probability", "Share of positives"

    def error(m: Calibrated) -> float:
        kind = "uniform" if strategy == "auto" else strategy
        return float(m.calibration_error(n_bins, strategy=kind))

    overlaid = list(overlay(named, "error", error, higher_is_better=False))
    lopsided = [_is_lopsided(series.rows) for series in overlaid]
    is_logit, lines = 2 * sum(lopsided) > len(lopsided), []
    for series in overlaid:
        curve = _groups(series.rows, n_bins, strategy, is_logit)
        if is_logit and len(named) == 1 and isinstance(series.rows, BinaryMetrics):
            series = series._replace(label=_totals(curve))
        lines.append(_line(series, curve, is_logit, level, has_bars=len(named) <= _MOST_WITH_BARS))
    limits = _logit_limits(lines) if is_logit else _linear_limits(lines)
    x, y = (Axis(title, "logit" if is_logit else "linear", limits) for title in titles)
    return Chart(x, y, [*lines, guide(limits, limits)])


def balanced_groups(m: Calibrated, n_bins: int = 10) -> ReliabilityCurve:
    """Groups that suit any base rate."""
    return balanced(m.reliability_curve(_FINE_GROUPS, strategy="quantile"), n_bins)


def row_weight(m: Calibrated) -> float:
    """The weight that counts as one row: to be safe, that of the most heavily weighted class."""
    sums = m.snapshot(scores=False).cells.one_vs_rest().sum(axis=-2)
    weight, squared = sums[..., WEIGHT], sums[..., SQUARED_WEIGHT]
    return float(max((squared[weight > 0] / weight[weight > 0]).max(), m.weight / m.rows))


def _is_lopsided(m: Calibrated) -> bool:
    observed, predicted, _ = m.reliability_curve(1)
    return any(min(rate, 1 - rate) < _LOPSIDED for rate in (observed[0], predicted[0]))


def _groups(m: Calibrated, n_bins: int, strategy: Grouping, is_logit: bool) -> ReliabilityCurve:
    curve = m.reliability_curve(n_bins, strategy="uniform" if strategy == "auto" else strategy)
    is_crowded = len(curve.weight) < min(n_bins, 3)
    if is_crowded or (is_logit and strategy == "auto"):
        curve = balanced_groups(m, n_bins)
    least = m.weight * min(_LEAST_ROWS / m.rows, 0.1)
    positives = curve.observed * curve.weight

    def can_stand_alone(part: slice) -> bool:
        weight = curve.weight[part].sum()
        has_both_outcomes = 0 < positives[part].sum() < weight  # A logit axis has no 0 and no 1.
        return bool(weight >= least and (has_both_outcomes or not is_logit))

    starts = [0]
    for index in range(1, len(curve.weight)):
        if can_stand_alone(slice(starts[-1], index)) and can_stand_alone(slice(index, None)):
            starts.append(index)
    return pooled(curve, starts)


def _totals(curve: ReliabilityCurve) -> str:
    """The calibration error of rare events is tiny, however wrong the probabilities are."""
    observed, predicted = (rate @ curve.weight for rate in curve[:2])
    return f"{observed:,.0f} positives, {predicted:,.0f} predicted"


def _line(
    series: Series[Any], curve: ReliabilityCurve, is_logit: bool, level: float, has_bars: bool
) -> Line:
    rows = curve.weight / row_weight(series.rows)
    margin = NEAREST_TO_CERTAIN if is_logit else 0.0
    predicted, observed, lower, upper = np.clip(
        [curve.predicted, curve.observed, *binomial(curve.observed, rows, critical_value(level))],
        margin,
        1 - margin,
    )
    return series.line(predicted, observed, dots=True, bars=(lower, upper) if has_bars else None)


def _extent(lines: list[Line]) -> tuple[float, float]:
    rates = np.concatenate([part for line in lines for part in (line.x, line.y)])
    return rates.min(), rates.max()


def _linear_limits(lines: list[Line]) -> tuple[float, float]:
    highest = _extent(lines)[1] if lines else 1.0
    top = 1.1 * highest if 0 < highest <= 0.5 else 1.0
    return -0.02 * top, 1.02 * top


def _logit_limits(lines: list[Line]) -> tuple[float, float]:
    """From half the lowest odds to twice the highest."""
    lowest, highest = _extent(lines)
    return lowest / (2 - lowest), 2 * highest / (1 + highest)
