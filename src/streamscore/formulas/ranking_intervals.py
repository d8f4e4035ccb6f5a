"""The intervals that one class's ranking metrics have of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..kernels.intervals import last_plausible, modelled_variance
from ..state.bins import Bins
from . import areas, curves
from .confusion import ratio
from .influence import scores
from .influence.scores import Sides, from_the_top, of_each, shares_of
from .intervals import Interval, binomial

_PRIOR_ROWS = 4.0
"""How many informative rows the model's variance is worth beside the measured one."""
_MISSING_NEGATIVES = 0.25
"""Times z², so about one at 95%: the top negatives that a sample may lack, set by simulation."""


def _spread_by_side(bins: Bins, influences: Sides) -> Sides:
    """The variance that each side would give a metric, if it had a single row."""
    shares = shares_of(bins)
    squares = (np.where(s > 0, s * i * i, 0.0) for s, i in zip(shares, influences, strict=True))
    parts = zip(shares, squares, strict=True)
    return Sides(*(share.sum(axis=-1) * square.sum(axis=-1) for share, square in parts))


def delong_variance(bins: Bins, negatives: Any, positives: Any) -> Any:
    """DeLong's variance of ROC-AUC, for the given effective numbers of rows."""
    spread = _spread_by_side(bins, scores.roc_auc(bins))
    variance = ratio(spread.negatives, negatives - 1) + ratio(spread.positives, positives - 1)
    return np.where(np.minimum(negatives, positives) > 1, variance, np.nan)


def roc_auc_delong(bins: Bins, negatives: Any, positives: Any, z: float) -> Interval:
    """DeLong's interval, as in pROC. It collapses when few positives happen to rank well."""
    auc, half = areas.roc_auc(bins), z * np.sqrt(delong_variance(bins, negatives, positives))
    return np.maximum(auc - half, 0.0), np.minimum(auc + half, 1.0)


def roc_auc_score(bins: Bins, negatives: Any, positives: Any, z: float) -> Interval:
    """Every AUC from which the observed one is within ``z`` deviations.

    It takes the way that the variance changes with the AUC from Newcombe's (2006) model, and its
    scale from DeLong's estimate as far as there are rows to trust it.
    """
    auc, pairs = areas.roc_auc(bins), negatives * positives
    scale = _blend(
        measured=delong_variance(bins, negatives, positives),
        modelled=ratio(modelled_variance(auc, negatives, positives), pairs),
        informative_rows=(np.minimum(negatives, positives) - 1) * auc * (1 - auc),
    )
    given = np.array([auc, negatives, positives, ratio(z**2 * scale, pairs)]).reshape(4, -1)
    aucs, each_negatives, each_positives, allowed = given
    lower, upper = np.empty((2, *np.shape(auc), 1))
    for end, found in ((0.0, lower), (1.0, upper)):
        last_plausible(aucs, each_negatives, each_positives, allowed, end, found.ravel())
    return lower[..., 0], upper[..., 0]


def gini(bins: Bins, negatives: Any, positives: Any, z: float, of_auc: Any) -> Interval:
    """An interval of ROC-AUC, on the scale where chance is 0."""
    lower, upper = of_auc(bins, negatives, positives, z)
    return 2 * lower - 1, 2 * upper - 1


def average_precision(bins: Bins, negatives: Any, positives: Any, z: float) -> Interval:
    """A binomial interval over the positives, rescaled by the delta method's variance."""
    value = areas.average_precision(bins)
    by_side = _spread_by_side(bins, scores.average_precision(bins))
    measured = ratio(by_side.positives, positives) + by_side.negatives / np.maximum(negatives, 1)
    spread = value * (1 - value)
    scale = _blend(measured, ratio(spread, positives), (positives - 1) * spread)
    lower, upper = binomial(value, positives / scale, z, "agresti-coull")
    fall = _lost_to_missing_negatives(bins, negatives, positives, _MISSING_NEGATIVES * z**2)
    return np.maximum(value - np.hypot(value - lower, fall), 0.0), upper


def _lost_to_missing_negatives(bins: Bins, negatives: Any, positives: Any, missing: float) -> Any:
    """How much AP would lose to so many negatives at the very top, beyond a positive's weight each.

    Where negatives were thinned out and weighted up, the highest of them may all be missing.
    """
    negative, positive = shares_of(bins)
    excess = ratio(negative.sum(axis=-1), negatives) - ratio(positive.sum(axis=-1), positives)
    tp, flagged = from_the_top(positive), from_the_top(negative + positive)
    lost = ratio(tp, flagged) - ratio(tp, flagged + of_each(missing * np.fmax(excess, 0)))
    return ratio((positive * np.nan_to_num(lost)).sum(axis=-1), positive.sum(axis=-1))


def recall_at_precision(
    bins: Bins, negatives: Any, positives: Any, z: float, min_precision: float
) -> Interval:
    """From the thresholds whose precision is surely enough, and those at which it may be.

    Where the curve is flat, a little noise in the precision moves the recall a long way, which the
    delta method would miss.
    """
    tp, fp = curves.cumulative(bins)
    precision, recall = curves.precision_and_recall(bins)
    found, false = (
        ratio(s, s[..., -1:]) * of_each(n) for s, n in ((tp, positives), (fp, negatives))
    )
    spread = precision * (1 - precision) * (ratio(1, found) + ratio(1, false))
    rows = np.where(spread > 0, ratio(1, spread), found + np.nan_to_num(false))
    least, most = binomial(precision, np.where(rows > 0, rows, np.nan), z)
    value = curves.recall_at_precision(bins, min_precision)
    surely, maybe = (
        np.where(end >= min_precision, recall, 0).max(axis=-1) for end in (least, most)
    )
    lower, upper = binomial(value, positives, z)
    # The recall at any one threshold has noise of its own.
    below, above = np.hypot(value - surely, value - lower), np.hypot(maybe - value, upper - value)
    return np.maximum(value - below, 0.0), np.minimum(value + above, 1.0)


def _blend(measured: Any, modelled: Any, informative_rows: Any) -> Any:
    """The ratio of the two variances, drawn towards 1 when few rows bear on it."""
    trust = informative_rows / (informative_rows + _PRIOR_ROWS)
    known = (modelled > 0) & (informative_rows > 0) & (measured >= 0)
    return np.where(known, trust * ratio(measured, modelled) + 1 - trust, 1.0)
