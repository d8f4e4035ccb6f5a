"""From how far each independent unit moves an estimate, to its standard error and a p-value."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..kernels.types import Floats
from .intervals import critical_value

_NORMAL_FREEDOM = 1e7
"""From here on, Student's t is the normal distribution to more digits than could matter."""
_MOST_TERMS, _SETTLED = 500, 1e-15
"""A continued fraction ends when a term changes it by this share."""
_BISECTIONS = 44
"""Each halves the range, so this many settle the thirteenth digit."""
_NEGLIGIBLE = 1e-9
"""Rounding can leave this share of a class outside the unit that holds all of it."""


class Effects(NamedTuple):
    """Independent units: rows, clusters of rows, or buckets of either."""

    effects: Floats
    """How far each moves the estimate, to first order."""
    weights: Floats
    stands_for: Floats | float = 1.0
    """The number of units for which each stands, if they are a sample."""
    are_rows: bool = False
    """A row's influence allows for the size of its class already."""
    positives: Floats | None = None
    """The part of each weight that is positive, if the estimate rests on either class alone too."""


class Spread(NamedTuple):
    """The sampling error of an estimate."""

    standard_error: float
    freedom: float
    """How well that is known itself, as degrees of freedom."""
    units: float
    effective_units: float
    """Kish's number of them, in the class that has the fewest."""


def spread_of(units: Effects) -> Spread:
    """The sandwich estimate. It is undefined where a single unit holds all rows of a class."""
    effects, weights, stands_for, are_rows, positives = units
    repeats = np.broadcast_to(stands_for, effects.shape)
    count = float(repeats.sum())
    classes = [weights] if positives is None else [positives, np.maximum(weights - positives, 0)]
    shares = [part / total for part in classes if (total := (repeats * part).sum())]
    fewest = min(1 / float((repeats * share**2).sum()) for share in shares)
    if fewest < 1 + _NEGLIGIBLE or not np.isfinite(effects).all():
        return Spread(math.nan, math.nan, count, fewest)
    squares = (effects - weights * ((repeats * effects).sum() / (repeats * weights).sum())) ** 2
    if not are_rows:  # A large unit draws the estimate towards itself (Bell and McCaffrey, 2002).
        squares /= 1 - np.max(shares, axis=0)
    variance, freedom = float((repeats * squares).sum()), fewest - 1
    if variance and (unevenness := (repeats * (squares / variance) ** 2).sum() - 1 / count) > 0:
        # Satterthwaite's rule: where a few units make up the variance, it rests on those few. It
        # gives each two degrees of freedom, and one unit's worth has gone into the estimate itself.
        freedom = min(freedom, 2 / float(unevenness) - 2)
    return Spread(math.sqrt(variance), max(freedom, 1.0), count, fewest)


def two_sided_p(t: float, freedom: float) -> float:
    """The chance that Student's t is at least this far from 0."""
    if math.isnan(t + freedom):
        return math.nan
    if freedom >= _NORMAL_FREEDOM or math.isinf(t * t):
        return math.erfc(abs(t) / math.sqrt(2))
    return _incomplete_beta(
        freedom / (freedom + t * t), t * t / (freedom + t * t), freedom / 2, 0.5
    )


def critical_t(level: float, freedom: float) -> float:
    """Student's quantile for a two-sided interval."""
    too_low = enough = critical_value(level)
    if math.isnan(freedom) or freedom >= _NORMAL_FREEDOM:
        return math.nan if math.isnan(freedom) else enough
    while two_sided_p(enough, freedom) > 1 - level:
        too_low, enough = enough, 2 * enough
    for _ in range(_BISECTIONS):
        middle = (too_low + enough) / 2
        if two_sided_p(middle, freedom) > 1 - level:
            too_low = middle
        else:
            enough = middle
    return enough


def _incomplete_beta(x: float, rest: float, a: float, b: float) -> float:
    """The regularised function, by Lentz's method. ``rest`` is ``1 - x``, with all its digits."""
    if not x or not rest:
        return float(not rest)
    if x > (a + 1) / (a + b + 2):  # The fraction converges quickly only on this side.
        return 1 - _incomplete_beta(rest, x, b, a)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    fraction, above, below = 1.0, 1.0, 0.0
    for term in range(1, _MOST_TERMS):
        m = term // 2
        part = -(a + m) * (a + b + m) if term % 2 else m * (b - m)
        part *= x / ((a + term - 1) * (a + term))
        above, below = 1 + part / above, 1 / (1 + part * below)
        fraction *= above * below
        if abs(above * below - 1) < _SETTLED:
            break
    return math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / (a * fraction)
