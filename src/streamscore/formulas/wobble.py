"""How much more periods and groups differ than independent rows would make them.

Rows in bursts do that, and so does whatever else differs from day to day. A finding has to stand
out from it too.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Array, Floats, Ints, Sums
from ..state.routes import starts_of
from .confusion import ratio
from .evidence import levels, variances
from .repeated_looks import as_normal

LEAST_STEPS = 3
FREEDOM_PER_STEP = 0.6
"""Neighbouring steps share a period, so each is worth less than a degree of freedom."""
_CHANCE_DEVIATIONS = 2
"""Figures that vary within this many deviations of what is expected show no correlation."""

_MEDIAN_SQUARE, _QUARTILES_APART = 0.455, 1.349
"""Those of a normal deviate."""
_MOST_LOPSIDED = 3
"""A quartile that lies further from the median than this many times the other is a broken group."""
_FREEDOM_PER_GROUP = 0.37
"""What the quartiles are worth as a measure of spread, beside the variance."""
_LARGEST_STEP = 16
"""A squared step counts as this many usual ones at most, so that outages do not hide each other."""
_LONG_STEP = 4
"""Periods so far apart differ more than neighbours do if a good or bad spell lasts a while."""
_MEMORY_POWER = 4
"""If long steps have r times the variance of short ones, a long mean of an AR(1) series has about
r³ times the variance that short steps suggest. One more power allows for the error in r."""
_MOST_MEMORY = 10
"""That factor for a correlation of 0.6 between periods. Beyond it, a spell is a change: drift and
repeated outages also lengthen the long steps, and would otherwise hide themselves."""
_LEAST_FREEDOM = 5
"""Fewer would ask for so wide a margin that no outage could pass it."""
_LEAST_SERIES, _LEAST_GROUPS = 5, 20
"""The median of so many series is not a broken one's, and so many groups have quartiles."""


def most_by_chance(freedom: Any) -> Any:
    """The highest ratio of variances that independent rows are likely to show."""
    return 1 + _CHANCE_DEVIATIONS * (2 / freedom) ** 0.5


class Wobble(NamedTuple):
    """Variances over those of independent rows, and their degrees of freedom."""

    ratios: Floats
    freedom: Floats

    def is_beyond_chance(self) -> Array:
        """Which could not be those of independent rows."""
        return np.asarray(self.ratios > most_by_chance(self.freedom))

    def allowed_for(self, z: Floats) -> Floats:
        """What is left of so many deviations of independent rows."""
        left = z / np.sqrt(self.ratios)
        return np.where(self.is_beyond_chance(), as_normal(left, self.freedom), left)


def between_groups(z: Floats, evidence: Sums) -> Wobble:
    """From the deviations of groups that differ mostly by chance. Under half may be broken."""
    # The least telling half is left out, as a group of one or two bursts cannot stray far.
    z = z[variances(evidence).argsort()[: len(z) // 2]]
    if len(z) >= _LEAST_GROUPS:
        near, far = np.sort(np.diff(np.quantile(z, [0.25, 0.5, 0.75])))
        spread = ((near + min(far, _MOST_LOPSIDED * near)) / _QUARTILES_APART) ** 2
        wobble = Wobble(np.array([spread]), np.array([_FREEDOM_PER_GROUP * len(z)]))
        if wobble.is_beyond_chance().item():
            return wobble
    return Wobble(np.ones(1), np.full(1, _LEAST_FREEDOM, np.float64))


class Periods(NamedTuple):
    """The periods of many series in turn. No step is taken between different ``parts``."""

    evidence: Sums
    series: Ints
    parts: Ints

    def _steps(self, length: int) -> tuple[Floats, Ints]:
        """Their squares, in variances of independent rows, and the series of each."""
        level, variance = levels(self.evidence), variances(self.evidence)
        firsts = np.flatnonzero(self.parts[length:] == self.parts[:-length])
        lasts = firsts + length
        squares = (level[lasts] - level[firsts]) ** 2 / (variance[lasts] + variance[firsts])
        return squares, self.series[firsts]

    def common_ratio(self) -> float:
        """That of the median series, and at least 1. A small series shows too little of its own."""
        steps, series = self._steps(1)
        counts = np.bincount(series)
        # The median of a mean of few squares lies below 1, by Wilson and Hilferty's formula.
        medians = (1 - ratio(2, 9 * counts)) ** 3
        ratios = (ratio(np.bincount(series, steps), counts) / medians)[counts > 0]
        return max(float(np.median(ratios)), 1.0) if len(ratios) >= _LEAST_SERIES else 1.0

    def _of_steps(self, length: int, chosen: Ints, least: float) -> Wobble:
        steps, series = self._steps(length)
        counts = np.bincount(series, minlength=chosen.max() + 1)
        middles = (starts_of(counts)[:-1] + (counts - 1) // 2)[series]
        usual = np.maximum(steps[np.lexsort((steps, series))][middles] / _MEDIAN_SQUARE, least)
        totals = np.bincount(series, np.minimum(steps, _LARGEST_STEP * usual), len(counts))
        ratios = np.where(counts >= LEAST_STEPS, ratio(totals, counts), least)[chosen]
        freedom = np.maximum(FREEDOM_PER_STEP * counts[chosen], _LEAST_FREEDOM)
        return Wobble(np.maximum(ratios, least), freedom)

    def wobble(self, chosen: Ints, lengths: Ints, least: float) -> Wobble:
        """That of a mean over so many periods, in each of some series."""
        short, long = (self._of_steps(length, chosen, least) for length in (1, _LONG_STEP))
        memory = np.maximum(long.ratios / short.ratios, 1.0)
        factors = np.minimum(memory**_MEMORY_POWER, memory * lengths).clip(max=_MOST_MEMORY)
        lasts = long._replace(ratios=long.ratios / least).is_beyond_chance()
        return short._replace(ratios=short.ratios * np.where(lasts, factors, 1.0))
