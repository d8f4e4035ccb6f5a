"""Distances between two score distributions. Labels play no part."""

from __future__ import annotations

import math
import sys

import numpy as np

from ..kernels.types import Floats, Ints
from ..state.bins import Bins
from ..state.resolved import comparable

_SMALLEST_SHARE = 1e-4
"""Stands in for an empty group, whose logarithm would make PSI infinite."""


def _distribution(bins: Bins) -> tuple[Ints, Floats]:
    """The bins' keys, and the share of the weight below each of them and then 1."""
    below = np.append(0.0, bins.weights.cumsum())
    return bins.table.keys, below / below[-1]


def ks(a: Bins, b: Bins) -> float:
    if not (len(a) and len(b)):
        return math.nan
    (a_keys, a_below), (b_keys, b_below) = map(_distribution, comparable(a, b))
    keys = np.concatenate([a_keys, b_keys])
    gaps = a_below[a_keys.searchsorted(keys, "right")] - b_below[b_keys.searchsorted(keys, "right")]
    return float(abs(gaps).max())


def psi(current: Bins, reference: Bins, n_bins: int) -> float:
    if not (len(current) and len(reference)):
        return math.nan
    distributions = list(map(_distribution, comparable(current, reference)))
    keys, below = distributions[1]
    quantiles = below[1:].searchsorted(np.arange(1, n_bins) / n_bins - 1e-12)
    # A tie that spans a whole group is a group of its own, or a move off it could go unseen.
    heavy = np.diff(below) > 1 / n_bins
    cuts = np.unique(np.append(keys[quantiles] + 1, keys[heavy]))
    p, q = (
        np.maximum(np.diff(share[at.searchsorted(cuts)], prepend=0, append=1), _SMALLEST_SHARE)
        for at, share in distributions
    )
    return float(((p - q) * np.log(p / q)).sum())


def ks_interval(distance: float, rows: float, z: float) -> tuple[float, float]:
    """By the inequality of Dvoretzky, Kiefer and Wolfowitz. ``rows`` is ``1 / (1/n + 1/m)``."""
    chance = math.erfc(z / math.sqrt(2)) or sys.float_info.min
    half = math.sqrt(math.log(2 / chance) / (2 * rows))
    return max(distance - half, 0.0), min(distance + half, 1.0)


def psi_interval(index: float, rows: float, z: float, n_bins: int) -> tuple[float, float]:
    """``index * rows`` is about chi-squared, so its root is a length with noise on each axis."""
    length, unit = math.sqrt(index), 1 / math.sqrt(rows)
    return max(length - (z + math.sqrt(n_bins - 1)) * unit, 0.0) ** 2, (length + z * unit) ** 2
