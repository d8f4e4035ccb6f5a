"""From the effects that rows have on a metric to how surely some of them differ from others."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..kernels.contrasts import (
    COUNT,
    CUBES,
    EXPOSURE,
    FIRST,
    HIGH_FOURTH,
    HIGH_THIRD,
    LOW_FOURTH,
    LOW_THIRD,
    SECOND,
    SQUARES,
    SURPLUS,
    TOTAL,
    TOTAL_SQUARE,
    VARIANCE,
    WEIGHTS,
    contrast_each,
)
from ..kernels.types import Array, Floats, Ints, Sums
from .confusion import ratio

_ROUNDING = 1e-12
"""A variance below this share of the effects' mean square comes of rounding."""
_LEAST_VARIANCE = 1e-20
"""So does one below this, as a row's effect is on the scale of the metric."""
_USUAL_DEVIATIONS = 1.96
"""Chance is taken to account for so many deviations of a gap, when gaps are ranked."""


def summed(places: Ints, sums: Sums, count: int) -> Sums:
    """The sums at each of so many places."""
    columns = [np.bincount(places, column, count) for column in sums.T]
    return np.stack(columns, axis=-1, dtype=np.float64)


class Chance(NamedTuple):
    """How the effect of one row varies, in each of some kinds of rows."""

    mean: Floats
    variance: Floats
    fall: Floats
    """The step in which a sum of such rows goes far down: 0 for a normal tail."""
    rise: Floats

    @classmethod
    def of(cls, moments: Sums) -> Chance:
        """From the moments of all rows of each kind."""
        sums = moments.T
        mean = np.nan_to_num(ratio(sums[TOTAL], sums[WEIGHTS]))
        mean_square = ratio(sums[TOTAL_SQUARE], sums[WEIGHTS])
        spread = mean_square - mean**2
        varies = spread > _ROUNDING * mean_square + _LEAST_VARIANCE
        bessel = ratio(1.0, np.maximum(1 - ratio(sums[SQUARES], sums[WEIGHTS] ** 2), _ROUNDING))
        # Heavy rows count for more in a sum's variance, and they may be the ones that vary most.
        of_heavy_rows = ratio(sums[SECOND] - 2 * mean * sums[FIRST], sums[SQUARES]) + mean**2
        variance = np.where(varies, np.maximum(spread * bessel, of_heavy_rows), 0.0)
        lowest = -np.nan_to_num(ratio(sums[LOW_FOURTH], sums[LOW_THIRD]))
        highest = np.nan_to_num(ratio(sums[HIGH_FOURTH], sums[HIGH_THIRD]))
        return cls(mean, variance, _step(mean - lowest, spread), _step(highest - mean, spread))

    def at(self, kinds: Ints) -> Chance:
        """That of some kinds."""
        return Chance._make(column[kinds] for column in self)

    def evidence(self, moments: Sums, overlap: float) -> Sums:
        """That of some rows of each kind. ``overlap`` multiplies the variance of their sum."""
        sums = moments.T
        surplus = np.where(self.variance > 0, sums[TOTAL] - self.mean * sums[WEIGHTS], 0.0)
        exposure, variance = self.variance * sums[WEIGHTS], self.variance * sums[SQUARES] * overlap
        tail = self.variance * sums[CUBES] * overlap**2
        return np.column_stack([surplus, exposure, variance, tail * self.fall, tail * self.rise])


def _step(reach: Floats, variance: Floats) -> Floats:
    """The skew of rows that have this variance, and all of it from going so far from their mean."""
    return np.where(reach**2 > variance, np.maximum(reach - ratio(variance, reach), 0.0), 0.0)


def at_least_as_heavy(moments: Sums, pooled: Sums, places: Ints) -> Sums:
    """The moments, with no less room for chance than as many of the pooled rows would have.

    Where weights go by the label, it is luck too that a day has only light rows.
    """
    heavy = moments.copy()
    for power in (SQUARES, CUBES):
        usual = (pooled[:, power] / pooled[:, COUNT])[places] * moments[:, COUNT]
        heavy[:, power] = np.maximum(moments[:, power], usual)
    return heavy


def scaled(evidence: Sums, factors: Floats) -> Sums:
    """The evidence of the same rows, with their weights multiplied by a factor for each."""
    squares = factors * factors
    cubes = squares * factors
    return np.asarray(evidence * np.column_stack([factors, factors, squares, cubes, cubes]))


def levels(evidence: Sums) -> Floats:
    """On the scale of log-odds, where a change is alike in large and small shares."""
    return np.asarray(ratio(evidence[:, SURPLUS], evidence[:, EXPOSURE]))


def variances(evidence: Sums) -> Floats:
    """Those of the ``levels``."""
    return np.asarray(ratio(evidence[:, VARIANCE], evidence[:, EXPOSURE] ** 2))


def deviations(ones: Sums, others: Sums) -> Floats:
    """How far each of the ones lies above its other, as a normal deviate that is as rare."""
    found = np.empty(len(ones))
    contrast_each(np.ascontiguousarray(ones), np.ascontiguousarray(others), found)
    return found


def upper_tail(z: Array) -> Floats:
    """The chance that a normal deviate exceeds each of these."""
    return np.array([math.erfc(each / math.sqrt(2)) / 2 for each in z.tolist()], np.float64)


def beyond_chance(gap: Any, z: Any) -> Any:
    """The part of a gap of ``z`` deviations that is unlikely to be luck."""
    return abs(gap) * np.maximum(1 - _USUAL_DEVIATIONS / abs(z), 0.0)
