"""ROC-AUC and average precision, with the range in which the exact value must lie."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..state.bins import Bins
from .confusion import ratio

_ROUNDING = 1e-12
"""Added to both bounds, so that they hold for someone else's float arithmetic too."""
_LARGEST_LOG = 2000.0
"""Above the logarithm of any ratio of two floats. It stands in where that ratio overflowed."""


def roc_auc(bins: Bins) -> Any:
    """The chance that a positive outscores a negative, with a tie as half."""
    totals = bins.totals()
    return np.minimum(ordered_share(totals.ordered_pairs, totals.positives, totals.negatives), 1.0)


def ordered_share(ordered_pairs: Any, positives: Any, negatives: Any) -> Any:
    """ROC-AUC from the pairs that are in the right order."""
    return ratio(ratio(ordered_pairs, positives), negatives)


def roc_auc_bounds(bins: Bins) -> tuple[float, float]:
    """ROC-AUC with the pairs that share a bin all in the wrong order, then all in the right one."""
    value = roc_auc(bins)
    if bins.exact or math.isnan(value):
        return value, value
    return _padded(*bins.ordered_share_range())


def roc_auc_slack(bins: Bins) -> float:
    """A cap on the distance between those bounds, at no cost."""
    if bins.exact or not (totals := bins.totals()).unknown_pairs:
        return 0.0
    return totals.unknown_pairs / totals.positives / totals.negatives


def gini(bins: Bins) -> Any:
    """ROC-AUC on a scale where chance is 0."""
    return 2 * roc_auc(bins) - 1


def gini_bounds(bins: Bins) -> tuple[float, float]:
    """ROC-AUC's bounds on that scale."""
    lower, upper = roc_auc_bounds(bins)
    return 2 * lower - 1, 2 * upper - 1


def average_precision(bins: Bins) -> Any:
    """The mean, over the positives, of the precision at their score."""
    totals = bins.totals()
    return np.minimum(ratio(totals.precision, totals.positives), 1.0)


def average_precision_slack(bins: Bins) -> float:
    """A cap on the distance between the bounds below, at no cost."""
    totals = bins.totals()
    return 0.0 if bins.exact or not totals.positives else totals.precision_slack / totals.positives


def average_precision_bounds(bins: Bins, whole_weights: bool) -> tuple[float, float]:
    """Average precision under the worst and the best order inside each bin.

    At best a bin's positives tie ahead of its negatives. At worst they come after them, one at a
    time: in steps of 1 if all weights are whole, and otherwise in steps as small as can be.
    """
    value = average_precision(bins)
    if bins.exact or math.isnan(value):
        return value, value
    weight, tie, tp_above, most_tp, least_fp, most_fp = bins.overlaps()
    best = weight * ratio(most_tp, most_tp + least_fp)
    # The sum of 1 / (rows ahead + i) over the bin's positives, or an integral just above it.
    ahead = tp_above + most_fp
    if whole_weights:
        harmonic = 1 / (ahead + 1) + np.log1p((weight - 1) / (ahead + 1.5))
    else:
        with np.errstate(over="ignore"):
            harmonic = np.log1p(weight / np.where(ahead > 0, ahead, 1.0))
    worst = np.maximum(weight - most_fp * np.minimum(harmonic, _LARGEST_LOG), 0.0)
    as_tie = weight * ratio(tp_above + weight, ahead + weight)
    worst = np.where(tie, as_tie, worst)
    return _padded(worst.sum() / weight.sum(), best.sum() / weight.sum())


def _padded(lower: float, upper: float) -> tuple[float, float]:
    return max(0.0, float(lower) - _ROUNDING), min(1.0, float(upper) + _ROUNDING)
