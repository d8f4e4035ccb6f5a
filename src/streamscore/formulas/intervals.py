"""Sampling error: where the value for the whole population may lie, given these rows.

Weights say how much a row matters, not how often it occurred. Sample sizes are therefore
effective ones, which stay the same when all weights are rescaled.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..kernels.codes import ROWS, WEIGHT
from ..kernels.intervals import last_plausible, modelled_variance
from ..kernels.types import Floats
from ..state.bins import Bins
from . import areas, curves
from .confusion import ratio

Interval: TypeAlias = tuple[Any, Any]

_PRIOR_ROWS = 4.0
"""How many informative rows the model's variance is worth beside the measured one."""
_MISSING_NEGATIVES = 0.25
"""Times z², so about one at 95%: the top negatives that a sample may lack, set by simulation."""
_UNDERFLOW = 1e-300
"""Squared weights below this have lost their digits."""
_DOUBT_IN_BIAS = 0.15
"""An estimate of the bias is itself off by about this share of it, as simulations show."""
_BAD_ROW = 2.0
"""Where a metric has no upper end, a bad row is taken to lie this many times its value above it."""


class Error(NamedTuple):
    """What is known of a value's sampling error."""

    variance: Any
    down: Any
    up: Any
    """How far one more row of a telling kind would move the value, either way."""
    bias: Any = 0.0
    """How far such a value lies above the population's, on average."""
    unknown: Any = 0.0
    """How much higher the value may be for classes that count as 0 because they are undefined."""


def critical_value(level: float) -> float:
    """The normal quantile of a two-sided interval."""
    if isinstance(level, str) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as in 0.95, not {level!r}")
    from statistics import NormalDist  # It would add a tenth to the package's import time.

    return -NormalDist().inv_cdf((1 - level) / 2)


def effective_rows(sums: Floats) -> Any:
    """Kish's sample size, from summed weights, squared weights and rows on the first axis."""
    weight, squared, rows = sums
    return np.fmin(rows, weight / np.where(squared > _UNDERFLOW, squared, np.nan) * weight)


def bessel_factor(rows: Any) -> Any:
    """What makes up for deviations being taken from the rows' own mean. NaN for a single row."""
    return np.sqrt(rows / np.where(rows > 1, rows - 1, np.nan))


def proportion(hits: Floats, misses: Floats, z: float, method: str) -> Interval:
    """For ``hits / (hits + misses)``, each given as summed weights, squared weights and rows."""
    both = hits + misses
    share = ratio(hits[WEIGHT], both[WEIGHT])
    # The delta method, which allows the two to be weighted differently.
    variance = share * (1 - share) * sum(ratio(1, effective_rows(s)) for s in (hits, misses))
    rows = np.where(
        variance > 0, 1 / np.maximum(variance, ratio(1, both[ROWS])), effective_rows(both)
    )
    return binomial(share, rows, z, method)


def poisson(events: Any, z: float) -> Interval:
    """For a count of independent events: every mean within ``z`` of its own deviations of it."""
    middle = np.sqrt(events + z**2 / 4)
    return (middle - z / 2) ** 2, (middle + z / 2) ** 2


def binomial(share: Any, rows: Any, z: float, method: str = "wilson") -> Interval:
    """For a share of so many independent rows."""
    padded = rows + z**2
    centre = (share * rows + z**2 / 2) / padded
    if method == "wilson":
        half = z * np.sqrt(rows * share * (1 - share) + z**2 / 4) / padded
    else:
        half = z * np.sqrt(centre * (1 - centre) / padded)
    return np.clip(centre - half, 0.0, share), np.clip(centre + half, share, 1.0)


def adjusted_wald(value: Any, error: Error, z: float, value_range: tuple[float, float]) -> Interval:
    """An interval like Agresti and Coull's for any metric, less its bias. It holds the value.

    As many made-up rows as ``z**2`` join the real ones, half of them with each step. So it leans
    the way that the errors do, and does not shrink to a point where no row went wrong.
    """
    (least, most), made_up = value_range, z**2 / 2
    step = (error.down + error.up) / (most - least)
    kept = 1 / (1 + z**2 * step)
    shift = kept * made_up * (error.up - error.down)
    # The made-up rows' spread only stands in where the real ones show less.
    variance = kept * np.hypot(error.variance, kept * made_up * (error.down**2 + error.up**2))
    variance += (_DOUBT_IN_BIAS * error.bias) ** 2
    centre, half = value - error.bias, z * np.sqrt(variance)
    # The steps are only estimates, so the end that the shift draws inwards gets half of it.
    lower = centre + np.minimum(shift, shift / 2) - half
    upper = centre + np.maximum(shift, shift / 2) + half + error.unknown
    # One row has no spread to go by, and leaves the whole range open.
    lower, upper = np.fmax(lower, least), np.fmin(upper, most)
    return np.minimum(lower, value), np.maximum(upper, value)


def steps_in_range(value: Any, rows: Any, value_range: tuple[float, float]) -> tuple[Any, Any]:
    """How far one of so many rows moves a value, if its own lies halfway to an end of the range."""
    least, most = value_range
    above = (most - value) / 2 if math.isfinite(most) else _BAD_ROW * np.maximum(value, 1)
    return ratio((value - least) / 2, rows), ratio(above, rows)


def count(part: Floats, rest: Any, z: float, method: str) -> Interval:
    """For the weight of some rows, among as many rows in all. Both are given as sums."""
    lower, upper = proportion(part, rest, z, method)
    total = part[WEIGHT] + rest[WEIGHT]
    return np.fmin(lower * total, part[WEIGHT]), np.fmax(upper * total, part[WEIGHT])


def _of_each(value: Any) -> Any:
    """A figure of each set of bins, lined up with its bins."""
    return np.asarray(value)[..., None]


def _weighted_sum(weights: Floats, values: Floats) -> Any:
    return np.einsum("...i,...i", weights, values)  # Far quicker than sum() on a short axis.


def delong_variance(bins: Bins, negatives: Any, positives: Any) -> Any:
    """DeLong's variance of ROC-AUC, for the given effective numbers of rows."""
    auc = _of_each(areas.roc_auc(bins))
    negative, positive = (
        ratio(side, side.sum(axis=-1, keepdims=True)) for side in (bins.negatives, bins.positives)
    )
    beaten = negative.cumsum(axis=-1) - negative / 2
    beaten_by = 1 - positive.cumsum(axis=-1) + positive / 2
    of_positives = ratio(_weighted_sum(positive, (beaten - auc) ** 2), positives - 1)
    of_negatives = ratio(_weighted_sum(negative, (beaten_by - auc) ** 2), negatives - 1)
    return np.where(np.minimum(negatives, positives) > 1, of_positives + of_negatives, np.nan)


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
    value, total = areas.average_precision(bins), bins.positives.sum(axis=-1, keepdims=True)
    negative, positive = ratio(bins.negatives, total), ratio(bins.positives, total)
    tp, fp = (side[..., ::-1].cumsum(axis=-1)[..., ::-1] for side in (positive, negative))
    precision, pull = ratio(tp, tp + fp), ratio(positive, tp + fp)
    # A row changes the precision of every positive that scores the same or lower.
    of_positive = precision - _of_each(value) + (pull * (1 - precision)).cumsum(axis=-1)
    of_negative = (pull * precision).cumsum(axis=-1)
    measured = ratio(_weighted_sum(positive, of_positive**2), positives)
    measured += (
        _weighted_sum(negative, of_negative**2) * negative.sum(axis=-1) / np.maximum(negatives, 1)
    )
    spread = value * (1 - value)
    scale = _blend(measured, ratio(spread, positives), (positives - 1) * spread)
    lower, upper = binomial(value, positives / scale, z, "agresti-coull")
    # Where negatives were thinned out and weighted up, the highest of them may all be missing.
    excess = np.fmax(ratio(negative.sum(axis=-1), negatives) - ratio(1, positives), 0)
    missing = _of_each(_MISSING_NEGATIVES * z**2 * excess)
    fall = _weighted_sum(positive, np.nan_to_num(precision - ratio(tp, tp + fp + missing)))
    return np.maximum(value - np.hypot(value - lower, fall), 0.0), upper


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
        ratio(s, s[..., -1:]) * _of_each(n) for s, n in ((tp, positives), (fp, negatives))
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
