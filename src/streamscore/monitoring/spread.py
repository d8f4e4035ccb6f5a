"""How much a signal varies from one block of time to the next, beside what its formula expects.

Rows that come in bursts, such as one customer's, are correlated. They say less than as many
independent rows, and the blocks then differ by more than their standard errors.
"""

from __future__ import annotations

import functools
import math
from statistics import NormalDist

import numpy as np

from ..formulas.repeated_looks import student
from ..kernels.types import Floats

MOST_BLOCKS = 288
"""These give the spread to about 5%, and are two days' worth for a window of an hour."""
_LEAST_STEPS = 3
_STEPS_IN_A_CHANGE = 2
"""A real change makes one large step between blocks, or two if it falls inside one."""
_FREEDOM_PER_STEP = 0.6
"""Neighbouring steps share a block, so each is worth less than a degree of freedom."""
_LEAST_FREEDOM = 8
"""Fewer would ask for so wide a margin that no outage could pass it."""
_MOST_FREEDOM = 12
"""A window may hold only a few bursts, so its value has long tails however well the spread is
known. With this figure, simulated bursts page less than once in 30 days."""
_CHANCE_DEVIATIONS = 2
_WIDTH_IN_ERRORS = 4


class Spread:
    """One group's latest blocks. Never changed."""

    def __init__(self, blocks: Floats | None = None) -> None:
        self._blocks = np.empty((0, 4)) if blocks is None else blocks[-MOST_BLOCKS:]
        self._ends, self._values, self._errors, self._rows = self._blocks.T
        self._defined = np.isfinite(self._values) & (self._errors > 0)
        self._ratio, self._freedom = self._variance_ratio()

    def plus(self, blocks: Floats) -> Spread:
        """With later blocks, as ``Signal.blocks`` gives them."""
        return Spread(np.vstack([self._blocks, blocks]))

    def _variance_ratio(self) -> tuple[float, float]:
        """The variance between neighbours over that expected, and its degrees of freedom."""
        values, errors = self._values[self._defined], self._errors[self._defined]
        steps = np.sort(np.diff(values) ** 2 / (errors[1:] ** 2 + errors[:-1] ** 2))
        if len(steps) < _LEAST_STEPS:
            return math.nan, 0.0
        usual = steps[: -min(_STEPS_IN_A_CHANGE, len(steps) // _LEAST_STEPS)]
        ratio = usual.mean() / _mean_of_smallest(len(usual) / len(steps))
        return float(ratio), max(_FREEDOM_PER_STEP * len(usual), _LEAST_FREEDOM)

    def widened(self, z: float, has_formula: bool) -> float:
        """The deviations of independent rows that are as rare as ``z`` real ones, or NaN."""
        if math.isnan(self._ratio):
            return z if has_formula else math.nan
        within_chance = self._ratio < 1 + _CHANCE_DEVIATIONS * math.sqrt(2 / self._freedom)
        if has_formula and within_chance:
            return z * math.sqrt(max(self._ratio, 1.0))
        return student(z, min(self._freedom, _MOST_FREEDOM)) * math.sqrt(self._ratio)

    def mean_between(self, start: float, end: float) -> tuple[float, float] | None:
        """The mean of the blocks that end in this time, and its standard error, or None."""
        chosen = (self._ends > start) & (self._ends <= end) & self._defined
        if not chosen.any():
            return None
        shares = np.maximum(self._rows[chosen], 1)
        shares /= shares.sum()
        error = np.linalg.norm(shares * self._errors[chosen])
        return float(shares @ self._values[chosen]), float(error)

    def chance_of_no_value(self, rows: int, before: float, is_share: bool) -> float:
        """How likely so many rows are to leave the signal undefined, going by earlier blocks."""
        earlier = (self._ends <= before) & (self._rows > 0)
        defined = self._defined[earlier]
        if not defined.any():
            return 1.0
        # Each block has about this many of the rows that it takes, such as flagged ones.
        needed = -math.log((np.count_nonzero(~defined) + 1) / (len(defined) + 2))
        if is_share:  # An interval of width 1/n takes n rows or more, less those that one row has.
            widths = _WIDTH_IN_ERRORS * self._errors[earlier][defined]
            by_width = np.maximum(1 / widths - 1.5, 0).sum() / len(defined)
            needed = max(needed, by_width / np.fmax(self._ratio, 1.0))
        return math.exp(-needed * rows / self._rows[earlier].mean())


@functools.cache
def _mean_of_smallest(share: float) -> float:
    """The mean of this share of squared normal deviates, taken from the smallest up."""
    edge = NormalDist().inv_cdf((1 + share) / 2)
    return 1 - 2 * edge * NormalDist().pdf(edge) / share
