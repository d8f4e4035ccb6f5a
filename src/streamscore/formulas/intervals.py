"""Sampling error: where the value for the whole population may lie, given these rows.

Weights say how much a row matters, not how often it occurred. Sample sizes are therefore
effective ones, which stay the same when all weights are rescaled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from ..kernels.codes import ROWS, WEIGHT
from ..kernels.types import Floats
from ..state.bins import Bins
from . import areas

Interval: TypeAlias = tuple[float, float]
UNDEFINED: Interval = (math.nan, math.nan)

_PRIOR_ROWS = 4.0
"""How many informative rows the model's variance is worth beside the measured one."""
_BISECTIONS = 50
"""Each halves the range, so this many reach the last digit of a float."""
_UNDERFLOW = 1e-300
"""Squared weights below this have lost their digits."""


def critical_value(level: float) -> float:
    """The normal quantile of a two-sided interval."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as in 0.95, not {level!r}")
    from statistics import NormalDist  # It would add a tenth to the package's import time.

    return -NormalDist().inv_cdf((1 - level) / 2)


def effective_rows(sums: Floats) -> float:
    """Kish's sample size, from summed weights, squared weights and rows."""
    weight, squared, rows = map(float, sums)
    return min(rows, weight / squared * weight) if squared > _UNDERFLOW else rows


def proportion(hits: Floats, misses: Floats, z: float, method: str) -> Interval:
    """For ``hits / (hits + misses)``, each given as summed weights, squared weights and rows."""
    if not hits[WEIGHT] + misses[WEIGHT]:
        return UNDEFINED
    share = float(hits[WEIGHT] / (hits[WEIGHT] + misses[WEIGHT]))
    if 0 < share < 1:  # The delta method, which allows the two to be weighted differently.
        variance = share * (1 - share) * (1 / effective_rows(hits) + 1 / effective_rows(misses))
        rows = min(1 / variance, float(hits[ROWS] + misses[ROWS]))
    else:
        rows = effective_rows(hits + misses)
    return _binomial(share, rows, z, method)


def _binomial(share: float, rows: float, z: float, method: str) -> Interval:
    padded = rows + z**2
    centre = (share * rows + z**2 / 2) / padded
    if method == "wilson":
        half = z * math.sqrt(rows * share * (1 - share) + z**2 / 4) / padded
    else:
        half = z * math.sqrt(centre * (1 - centre) / padded)
    return min(share, max(0.0, centre - half)), max(share, min(1.0, centre + half))


def delong_variance(bins: Bins, negatives: float, positives: float) -> float:
    """DeLong's variance of ROC-AUC, for the given effective numbers of rows."""
    if min(negatives, positives) <= 1:
        return math.nan
    auc = areas.roc_auc(bins)
    negative, positive = (
        bins.negatives / bins.negatives.sum(),
        bins.positives / bins.positives.sum(),
    )
    beaten = negative.cumsum() - negative / 2
    beaten_by = 1 - positive.cumsum() + positive / 2
    return float(
        (positive * (beaten - auc) ** 2).sum() / (positives - 1)
        + (negative * (beaten_by - auc) ** 2).sum() / (negatives - 1)
    )


def roc_auc_delong(bins: Bins, negatives: float, positives: float, z: float) -> Interval:
    """DeLong's interval, as in pROC. It collapses when few positives happen to rank well."""
    auc = areas.roc_auc(bins)
    if math.isnan(auc):
        return UNDEFINED
    half = z * math.sqrt(delong_variance(bins, negatives, positives))
    return UNDEFINED if math.isnan(half) else (max(0.0, auc - half), min(1.0, auc + half))


def roc_auc_score(bins: Bins, negatives: float, positives: float, z: float) -> Interval:
    """Every AUC from which the observed one is within ``z`` deviations.

    It takes the way that the variance changes with the AUC from Newcombe's (2006) model, and its
    scale from DeLong's estimate as far as there are rows to trust it.
    """
    auc = areas.roc_auc(bins)
    if math.isnan(auc):
        return UNDEFINED
    measured = delong_variance(bins, negatives, positives)

    def model(a: float) -> float:
        overlap = ((negatives + positives) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
        return a * (1 - a) * (1 + overlap) / (negatives * positives)

    scale = _blend(measured, model(auc), (min(negatives, positives) - 1) * auc * (1 - auc))

    def plausible(a: float) -> bool:
        # Near 1 the AUC has a long lower tail, which the binomial deviance allows for.
        return min((a - auc) ** 2, a * (1 - a) * _deviance(auc, a)) <= z**2 * scale * model(a)

    return _last_plausible(plausible, auc, 0.0), _last_plausible(plausible, auc, 1.0)


def average_precision(bins: Bins, negatives: float, positives: float, z: float) -> Interval:
    """A binomial interval over the positives, rescaled by the delta method's variance."""
    value = areas.average_precision(bins)
    if math.isnan(value):
        return UNDEFINED
    total = bins.positives.sum()
    negative, positive = bins.negatives[::-1] / total, bins.positives[::-1] / total
    tp = positive.cumsum()
    flagged = tp + negative.cumsum()
    precision, pull = tp / flagged, positive / flagged
    # A row changes the precision of every positive that scores the same or lower.
    of_positive = precision - value + (pull * (1 - precision))[::-1].cumsum()[::-1]
    of_negative = (pull * precision)[::-1].cumsum()[::-1]
    measured = (positive * of_positive**2).sum() / positives
    if negatives:
        measured += (negative * of_negative**2).sum() * negative.sum() / negatives
    spread = value * (1 - value)
    scale = _blend(float(measured), spread / positives, (positives - 1) * spread)
    return _binomial(value, positives / scale, z, "agresti-coull")


def _deviance(observed: float, expected: float) -> float:
    sides = (observed, expected), (1 - observed, 1 - expected)
    return 2 * sum(p * math.log(p / q) for p, q in sides if p and q)


def _blend(measured: float, modelled: float, informative_rows: float) -> float:
    """The ratio of the two variances, drawn towards 1 when few rows bear on it."""
    if not (modelled > 0 and informative_rows > 0 and measured >= 0):
        return 1.0
    trust = informative_rows / (informative_rows + _PRIOR_ROWS)
    return trust * measured / modelled + 1 - trust


def _last_plausible(plausible: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if plausible(middle) else (inside, middle)
    return inside
