"""Sampling error: where the value for the whole population may lie, given these rows.

Weights say how much a row matters, not how often it occurred. Sample sizes are therefore
effective ones, which stay the same when all weights are rescaled.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..kernels.codes import ROWS, WEIGHT
from ..kernels.types import Floats
from .confusion import ratio

Interval: TypeAlias = tuple[Any, Any]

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
