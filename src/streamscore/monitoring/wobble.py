"""How much each of many series varies from one period to the next, beside what chance allows.

Rows in bursts, and whatever else differs from day to day, make neighbouring periods differ more
than independent rows would. A change has to stand out from that too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..formulas.confusion import ratio
from ..formulas.evidence import levels, variances
from ..formulas.repeated_looks import as_normal
from ..kernels.types import Array, Floats, Ints, Sums
from ..state.routes import starts_of
from .spread import CHANCE_DEVIATIONS, FREEDOM_PER_STEP, LEAST_STEPS

_MEDIAN_SQUARE = 0.455
"""That of a normal deviate."""
_LARGEST_STEP = 16
"""A squared step counts as this many usual ones at most, so that outages do not hide each other."""
_LEAST_FREEDOM = 5
"""Fewer would ask for so wide a margin that no outage could pass it."""
_LEAST_SERIES = 5
"""The median of so many series' wobble is not that of a broken one."""


class Wobble(NamedTuple):
    """For each series: its variance over that of independent rows, and its degrees of freedom."""

    ratios: Floats
    freedom: Floats

    @classmethod
    def of(cls, steps: Floats, owners: Ints, count: int, least: float) -> Wobble:
        """From squared steps, and the series that each is in."""
        counts = np.bincount(owners, minlength=count)
        middles = (starts_of(counts)[:-1] + (counts - 1) // 2)[owners]
        usual = np.maximum(steps[np.lexsort((steps, owners))][middles] / _MEDIAN_SQUARE, least)
        totals = np.bincount(owners, np.minimum(steps, _LARGEST_STEP * usual), count)
        ratios = np.where(counts >= LEAST_STEPS, ratio(totals, counts), least)
        freedom = np.maximum(FREEDOM_PER_STEP * counts, _LEAST_FREEDOM)
        return cls(np.maximum(ratios, least), freedom)

    def allowed_for(self, z: Floats, series: Ints) -> Floats:
        """What is left of so many deviations of independent rows, in each of some series."""
        ratios, freedom = self.ratios[series], self.freedom[series]
        left = z / np.sqrt(ratios)
        is_within_chance = ratios < 1 + CHANCE_DEVIATIONS * np.sqrt(2 / freedom)
        return np.where(is_within_chance, left, as_normal(left, freedom))


def squared_steps(evidence: Sums) -> Floats:
    """From each period to the next, in variances of independent rows."""
    spread = variances(evidence)
    return np.asarray(np.diff(levels(evidence)) ** 2 / (spread[1:] + spread[:-1]))


def common_wobble(steps: Array, owners: Ints) -> float:
    """That of the median series, and at least 1. A small series shows too little of its own."""
    counts = np.bincount(owners)
    ratios = ratio(np.bincount(owners, steps), counts)[counts >= LEAST_STEPS]
    return max(float(np.median(ratios)), 1.0) if len(ratios) >= _LEAST_SERIES else 1.0
