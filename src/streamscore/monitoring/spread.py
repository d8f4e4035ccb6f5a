"""How much a signal varies from one block of time to the next, beside what its formula expects.

Rows that come in bursts, such as one customer's, are correlated. They say less than as many
independent rows, and the blocks then differ by more than their standard errors.
"""

from __future__ import annotations

import functools
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..formulas.repeated_looks import student
from ..formulas.wobble import FREEDOM_PER_STEP, LEAST_STEPS, most_by_chance
from ..kernels.types import Array, Floats, Ints

MOST_BLOCKS = 288
"""These give the spread to about 5%, and are two days' worth for a window of an hour."""
_STEPS_IN_A_CHANGE = 2
"""A real change makes one large step between blocks, or two if it falls inside one."""
_LEAST_FREEDOM = 8
"""Fewer would ask for so wide a margin that no outage could pass it."""
_MOST_FREEDOM = 12
"""A window may hold only a few bursts, so its value has long tails however well the spread is
known. This figure was found by simulating bursts of 20 rows."""
_WIDTH_IN_ERRORS = 4
"""That of a 95% interval. For a share of n rows it is over 1 / (n + _ROWS_IN_NO_DATA)."""
_ROWS_IN_NO_DATA = 1.5
_SPIKE_FACTOR, _SPIKE_ERRORS = 2, 3
"""A block's count is a spike past this many times the median, and so many errors more."""


class Blocks(NamedTuple):
    """One group's signal in each of some blocks of time, from the oldest on."""

    ends: Ints
    """In microseconds since the epoch."""
    values: Floats
    errors: Floats
    rows: Ints

    def take(self, chosen: Array | slice) -> Blocks:
        """Some of them."""
        return Blocks._make(column[chosen] for column in self)

    def between(self, start: float, end: float) -> Blocks:
        """Those that end after the one time, and no later than the other."""
        return self.take((self.ends > start) & (self.ends <= end))

    def defined(self) -> Blocks:
        """Those that have a value."""
        return self.take(np.isfinite(self.values) & (self.errors > 0))


NO_BLOCKS = Blocks(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0, np.int64))


class Spread:
    """One group's latest blocks. Never changed."""

    def __init__(self, blocks: Blocks = NO_BLOCKS) -> None:
        self.blocks = blocks.take(slice(-MOST_BLOCKS, None))
        self._ratio, self._freedom = _variance_ratio(self.blocks.defined())

    def plus(self, later: Blocks) -> Spread:
        """With later blocks, which replace any that they cover again."""
        if not len(later.ends):
            return self
        earlier = self.blocks.take(self.blocks.ends < later.ends[0])
        return Spread(Blocks._make(map(np.concatenate, zip(earlier, later, strict=True))))

    def widened(self, z: float, has_formula: bool) -> float:
        """The deviations of independent rows that are as rare as ``z`` real ones, or NaN."""
        if math.isnan(self._ratio):
            return z if has_formula else math.nan
        within_chance = self._ratio < most_by_chance(self._freedom)
        if has_formula and within_chance:
            return z * math.sqrt(max(self._ratio, 1.0))
        return student(z, min(self._freedom, _MOST_FREEDOM)) * math.sqrt(self._ratio)

    def mean_between(self, start: int, end: int) -> tuple[float, float] | None:
        """The mean of the blocks that end in this time, and its standard error, or None."""
        _, values, errors, rows = self.blocks.between(start, end).defined()
        if not len(values):
            return None
        shares = np.maximum(rows, 1) / np.maximum(rows, 1).sum()
        return float(shares @ values), float(np.linalg.norm(shares * errors))

    def is_mostly_filled(self, start: int, end: int, block: int) -> bool:
        """Whether over half of the blocks in this time have rows, as far as blocks are kept."""
        filled = int(np.count_nonzero(self.blocks.between(start, end).rows))
        return 2 * filled > min((end - start) // block, MOST_BLOCKS // 2)

    def usual_count(self, start: int, end: int) -> float:
        """The mean of the counts in this time, in which a spike such as a backfill has no say."""
        _, values, errors, _ = self.blocks.between(start, end)
        if not values.any():
            return math.nan
        most = _SPIKE_FACTOR * np.median(values) + _SPIKE_ERRORS * np.median(errors)
        return float(values[values <= most].mean())

    def chance_of_no_value(self, rows: int, before: int, is_share: bool) -> float:
        """How likely so many rows are to leave the signal undefined, going by earlier blocks.

        A value takes some telling row, as precision takes a flagged one. Where those come at
        random, the chance of none is ``exp(-expected)``.
        """
        earlier = self.blocks.take((self.blocks.ends <= before) & (self.blocks.rows > 0))
        blocks, errors = len(earlier.ends), earlier.defined().errors
        if not len(errors):
            return 1.0
        telling_per_block = -math.log((blocks - len(errors) + 1) / (blocks + 2))
        if is_share:  # Its intervals say how many there were at least.
            at_least = np.maximum(1 / (_WIDTH_IN_ERRORS * errors) - _ROWS_IN_NO_DATA, 0).sum()
            independent = at_least / blocks / np.fmax(self._ratio, 1.0)
            telling_per_block = max(telling_per_block, independent)
        return math.exp(-telling_per_block * rows / earlier.rows.mean())


def _variance_ratio(blocks: Blocks) -> tuple[float, float]:
    """The variance between neighbours over that expected, and its degrees of freedom."""
    expected = blocks.errors[1:] ** 2 + blocks.errors[:-1] ** 2
    steps = np.sort(np.diff(blocks.values) ** 2 / expected)
    if len(steps) < LEAST_STEPS:
        return math.nan, 0.0
    usual = steps[: -min(_STEPS_IN_A_CHANGE, len(steps) // LEAST_STEPS)]
    ratio = usual.mean() / _mean_of_smallest(len(usual) / len(steps))
    return float(ratio), max(FREEDOM_PER_STEP * len(usual), _LEAST_FREEDOM)


@functools.cache
def _mean_of_smallest(share: float) -> float:
    """The mean of this share of squared normal deviates, taken from the smallest up."""
    edge = NormalDist().inv_cdf((1 + share) / 2)
    return 1 - 2 * edge * NormalDist().pdf(edge) / share
