"""How strict a test must be when it is repeated on a sliding window, or rests on few figures."""

from __future__ import annotations

import math

import numpy as np

from ..kernels.types import Floats

_LEAST_DEVIATIONS, _MOST_DEVIATIONS = 2.5, 10.0
"""The first is for windows so long that chance has few tries, and the second is past any need."""
_BISECTIONS = 20


def _density(z: float) -> float:
    return math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def crossings_per_window(z: float, spacing: float) -> float:
    """How often a moving mean passes ``z`` deviations by chance, as its window moves on by one.

    ``spacing`` is the time between looks, in windows. Looking all the time, the rate is
    ``z * density(z)``. The factor for looking less often is Siegmund and Yakir's (2007).
    """
    half_gap, seen = z * math.sqrt(2 * min(spacing, 1.0)) / 2, 1.0
    if half_gap:
        below = math.erfc(-half_gap / math.sqrt(2)) / 2
        seen = (below - 0.5) / half_gap / (half_gap * below + _density(half_gap))
    return z * _density(z) * seen


def deviations_for(crossings: float, spacing: float) -> float:
    """The ``z`` that chance passes so often for each window's length of time."""
    too_few, enough = _LEAST_DEVIATIONS, _MOST_DEVIATIONS
    for _ in range(_BISECTIONS):
        middle = (too_few + enough) / 2
        if crossings_per_window(middle, spacing) > crossings:
            too_few = middle
        else:
            enough = middle
    return enough


def student(z: float, freedom: float) -> float:
    """About the quantile of Student's t that is as rare as ``z``, from 5 degrees of freedom up."""
    return math.sqrt(freedom * math.expm1(z**2 * (freedom - 1.5) / (freedom - 1) ** 2))


def as_normal(t: Floats, freedom: Floats) -> Floats:
    """The reverse of ``student``: the normal deviates that are as rare as these."""
    return np.asarray(np.sqrt(np.log1p(t**2 / freedom) / (freedom - 1.5)) * (freedom - 1))
