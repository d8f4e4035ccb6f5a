"""The counts at every threshold, and the curves and summaries that follow from them."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Array, Floats, Ints
from ..state.bins import Bins
from ..state.labels import whole_number
from . import areas
from .confusion import Counts, ratio


class RocCurve(NamedTuple):
    """From the highest threshold to the lowest, as in scikit-learn."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats


class PrecisionRecallCurve(NamedTuple):
    """From the lowest threshold up, ending at precision 1 and recall 0, which has no threshold."""

    precision: Floats
    recall: Floats
    thresholds: Floats


class ThresholdCounts(NamedTuple):
    """The counts of ``score >= threshold``, from the highest threshold to the lowest."""

    thresholds: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


class GainCurve(NamedTuple):
    """The share of rows flagged and of positives found, from the highest threshold down."""

    fraction: Floats
    gain: Floats
    thresholds: Floats


def cumulative(bins: Bins) -> tuple[Floats, Floats]:
    """TP and FP when no bin is flagged, then the highest, then the highest two, and so on."""
    tp, fp = np.zeros((2, *bins.positives.shape[:-1], len(bins) + 1))
    bins.positives[..., ::-1].cumsum(axis=-1, out=tp[..., 1:])
    bins.negatives[..., ::-1].cumsum(axis=-1, out=fp[..., 1:])
    return tp, fp


def counts(bins: Bins) -> Counts:
    """All four counts at each of those steps."""
    tp, fp = cumulative(bins)
    # Summed from the other end, as subtracting from the totals would lose small weights.
    fn, tn = (np.append(0.0, side.cumsum())[::-1] for side in (bins.positives, bins.negatives))
    return Counts(tp, fp, fn, tn)


def thresholds(bins: Bins) -> Floats:
    """The threshold of each step. The first flags nothing: infinity, or NaN if a score may be."""
    return np.append(math.nan if bins.may_hold_infinity() else math.inf, bins.edges()[::-1])


def rates(bins: Bins) -> tuple[Floats, Floats]:
    """The false and the true positive rate at each step."""
    tp, fp = cumulative(bins)
    return ratio(fp, fp[..., -1:]), ratio(tp, tp[..., -1:])


def roc_curve(bins: Bins, drop_intermediate: bool, most: int | None) -> RocCurve:
    keep = np.ones(len(bins) + 1, bool)
    if drop_intermediate and len(bins) > 2:
        negatives, positives = bins.negatives[::-1], bins.positives[::-1]
        keep[2:-1] = (negatives[1:-1] != negatives[2:]) | (positives[1:-1] != positives[2:])
    fpr, tpr = rates(bins)
    steps = keep.nonzero()[0] if most is None else _thinned(fpr, tpr, most)
    return RocCurve(fpr[steps], tpr[steps], thresholds(bins)[steps])


def precision_recall_curve(
    bins: Bins, drop_intermediate: bool, most: int | None
) -> PrecisionRecallCurve:
    tp, fp = cumulative(bins)
    precision, recall = ratio(tp, tp + fp), ratio(tp, tp[-1])
    precision[0], recall[0] = 1.0, 0.0
    keep = np.ones(len(tp), bool)
    if drop_intermediate and len(bins) > 2:
        keep[2:-1] = tp[1:-2] != tp[3:]
    steps = (keep.nonzero()[0] if most is None else _thinned(recall, precision, most))[::-1]
    return PrecisionRecallCurve(precision[steps], recall[steps], thresholds(bins)[steps[:-1]])


def gain_curve(bins: Bins, most: int | None) -> GainCurve:
    tp, fp = cumulative(bins)
    fraction, found = ratio(tp + fp, tp[-1] + fp[-1]), ratio(tp, tp[-1])
    steps = np.arange(len(tp)) if most is None else _thinned(fraction, found, most)
    return GainCurve(fraction[steps], found[steps], thresholds(bins)[steps])


def _thinned(x: Floats, y: Floats, most: int) -> Ints:
    """At most ``most`` steps, with both ends, spread evenly along the curve's length."""
    if len(x) <= whole_number("max_points", most, 2, sys.maxsize):
        return np.arange(len(x))
    moves = np.fmax(abs(np.diff(x, prepend=x[0])), 0) + np.fmax(abs(np.diff(y, prepend=y[0])), 0)
    length = moves.cumsum()
    inner = length.searchsorted(np.linspace(0, length[-1], most)[1:-1])
    return np.unique(np.concatenate([[0, len(x) - 1], inner]))


def roc_auc(bins: Bins, max_fpr: float | None = None, standardized: bool = True) -> Any:
    """The whole area, or that up to ``max_fpr``: on McClish's scale, or as it stands."""
    if max_fpr is None:
        return areas.roc_auc(bins)
    _check_share("max_fpr", max_fpr)
    fpr, tpr = rates(bins)
    width = np.diff(np.minimum(fpr, max_fpr))  # Of each segment, as far as it lies below the limit.
    share_below = np.where(width > 0, ratio(width, np.diff(fpr)), 0.0)
    mean_height = tpr[..., :-1] + share_below * np.diff(tpr) / 2
    area = _if_both_classes((width * mean_height).sum(axis=-1), fpr, tpr)
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2 if standardized else area


def _if_both_classes(values: Any, fpr: Floats, tpr: Floats) -> Any:
    return np.where(np.isnan(fpr[..., 0] + tpr[..., 0]), np.nan, values)


def ks_statistic(bins: Bins) -> Any:
    fpr, tpr = rates(bins)
    return abs(tpr - fpr).max(axis=-1)


def equal_error_rate(bins: Bins) -> Any:
    fpr, tpr = rates(bins)
    return interpolated(1.0, fpr + tpr, fpr)


def gain(bins: Bins, fraction: float) -> Any:
    """The share of positives in the top rows. A tie that straddles the cut counts pro rata."""
    _check_share("fraction", fraction)
    tp, fp = cumulative(bins)
    return ratio(interpolated(fraction * (tp + fp)[..., -1:], tp + fp, tp), tp[..., -1])


def lift(bins: Bins, fraction: float) -> Any:
    return gain(bins, fraction) / fraction


def recall_at_fpr(bins: Bins, max_fpr: float) -> Any:
    """The best recall of any threshold whose false positive rate is at most this."""
    _check_limit("max_fpr", max_fpr)
    fpr, tpr = rates(bins)
    return _if_both_classes(_best(tpr, fpr <= max_fpr), fpr, tpr)


def precision_at_recall(bins: Bins, min_recall: float) -> Any:
    """The best precision of any threshold whose recall is at least this."""
    _check_share("min_recall", min_recall)
    precision, recall = precision_and_recall(bins)
    return _best(precision, recall >= min_recall)


def recall_at_precision(bins: Bins, min_precision: float) -> Any:
    """The best recall of any threshold whose precision is at least this, or 0 if none's is."""
    _check_limit("min_precision", min_precision)
    precision, recall = precision_and_recall(bins)
    flags_nothing = np.isnan(precision)
    return _best(recall, (precision >= min_precision) | flags_nothing)


def precision_and_recall(bins: Bins) -> tuple[Floats, Floats]:
    tp, fp = cumulative(bins)
    return ratio(tp, tp + fp), ratio(tp, tp[..., -1:])


def _best(values: Floats, allowed: Array) -> Any:
    """The largest of the allowed steps' values, or NaN if none is defined."""
    return np.fmax.reduce(np.where(allowed, values, np.nan), axis=-1)


def break_even_point(bins: Bins) -> Any:
    tp, fp = cumulative(bins)
    return ratio(interpolated(tp[..., -1:], tp + fp, tp), tp[..., -1])


def interpolated(at: Any, x: Floats, y: Array) -> Any:
    """As ``np.interp``, along the last axis. ``at`` is above the first ``x``, and not the last."""
    after = (x >= at).argmax(axis=-1, keepdims=True)
    (x0, x1), (y0, y1) = (
        [np.take_along_axis(v, i, -1) for i in (after - 1, after)] for v in (x, y)
    )
    return (y0 + (y1 - y0) * ratio(at - x0, x1 - x0))[..., 0]


def _check_limit(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")


def _check_share(name: str, value: float) -> None:
    if not 0 < value <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, not {value!r}")
