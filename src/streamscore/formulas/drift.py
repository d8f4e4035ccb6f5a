"""Distances between two score distributions. Labels play no part."""

from __future__ import annotations

import math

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
