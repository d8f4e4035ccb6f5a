"""Where each of many series of periods moves to another level.

A series is cut at the split, or around the window, that stands out most, and its parts are then
searched in the same way. That is circular binary segmentation (Olshen et al., 2004).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..formulas.evidence import Chance, summed, upper_tail
from ..kernels.contrasts import EVIDENCE_COLUMNS, EXPOSURE, search_series
from ..kernels.types import Array, Floats, Ints, Sums
from ..metrics.effects import Effects
from .wobble import Wobble, common_wobble, squared_steps

_SIDES_AND_SHAPES = 4
"""Up or down, and a split or a window: each has an equal share of the false findings."""
_SECOND_CUT = 16.0
"""The squared deviations by which a window must beat a split, to be worth its second cut."""


class Series(NamedTuple):
    """*Cells* in order of their owner and then their period. The effects' states are cells."""

    owners: Ints
    periods: Ints
    effects: Effects
    overlap: float

    def evidence(self, parts: Ints, chosen: Array | None = None) -> Sums:
        """Each cell's, beside all cells in the same part. Those not chosen have none."""
        effects = self.effects if chosen is None else self.effects.only(chosen[self.effects.states])
        pooled, places = effects.regrouped(parts)
        lines = Chance.of(pooled.moments).at(places).evidence(effects.moments, self.overlap)
        return summed(effects.states, lines, len(self.owners))


class Cuts(NamedTuple):
    """The first cell of each new level, in order."""

    cells: Ints
    deviations: Floats
    p_values: Floats
    wobble: Floats
    """The variance of its series, over that of independent rows."""

    def only(self, chosen: Array) -> Cuts:
        """Some of them."""
        return Cuts._make(column[chosen] for column in self)

    def plus(self, other: Cuts) -> Cuts:
        """Those of both."""
        both = Cuts._make(map(np.concatenate, zip(self, other, strict=True)))
        return both.only(both.cells.argsort())

    def parts(self, owners: Ints) -> Ints:
        """For each cell, the number of the level that it is in, among those of all series."""
        is_first = np.diff(owners, prepend=-1) != 0
        is_first[self.cells] = True
        return np.asarray(is_first.cumsum() - 1)


NO_CUTS = Cuts(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0))


def find_cuts(series: Series, share: float, chance: float) -> Cuts:
    """The cuts with p-values under ``chance``, where these series get a ``share`` of that."""
    cuts, is_open = NO_CUTS, np.ones(len(series.owners), bool)
    first: _Search | None = None
    while is_open.any():
        parts = cuts.parts(series.owners)
        search = _Search(series.owners, parts, series.evidence(parts, is_open))
        first = first or search
        found = search.cuts(first, share, chance)
        cuts, is_open = cuts.plus(found), np.isin(series.owners, series.owners[found.cells])
    return cuts


class _Search:
    """One look at each part, in the cells that can tell something."""

    def __init__(self, owners: Ints, parts: Ints, evidence: Sums) -> None:
        self._cells = np.flatnonzero(evidence[:, EXPOSURE] > 0)
        evidence, self._owners = evidence[self._cells], owners[self._cells]
        self._starts = np.flatnonzero(np.diff(parts[self._cells], prepend=-1, append=-1))
        self._steps = squared_steps(evidence)

        lengths = np.diff(self._starts)
        self._splits, self._opens, self._closes, tried = np.zeros((4, len(lengths)), np.int64)
        self._split_z, self._window_z = np.zeros((2, len(lengths)))
        running = np.zeros((lengths.max(initial=0) + 1, EVIDENCE_COLUMNS))
        found = self._splits, self._split_z, self._opens, self._closes, self._window_z, tried
        search_series(evidence, self._starts, running, np.empty((2, EVIDENCE_COLUMNS)), *found)
        self.splits_tried, self.windows_tried = int((lengths - 1).sum()), int(tried.sum())
        self.common_wobble = common_wobble(*self._steps_but(self._starts))

    def _steps_but(self, *cuts: Ints) -> tuple[Floats, Ints]:
        """The steps that lead to none of these cells, and their owners."""
        is_used = np.ones(len(self._cells) + 1, bool)
        is_used[np.concatenate(cuts)] = False
        return self._steps[is_used[1:-1]], self._owners[1:][is_used[1:-1]]

    def cuts(self, first: _Search, share: float, chance: float) -> Cuts:
        """Those that pass Bonferroni's correction for all that the ``first`` search tried."""
        if not self.splits_tried:
            return NO_CUTS
        owners = self._owners[self._starts[:-1]]
        looks = _SIDES_AND_SHAPES / share

        def judged(z: Floats, tried: int, *ends: Ints) -> Cuts:
            steps = self._steps_but(self._starts, *ends)
            wobble = Wobble.of(*steps, int(owners[-1]) + 1, first.common_wobble)
            z = wobble.allowed_for(z, owners)
            return Cuts(ends[0], z, looks * max(tried, 1) * upper_tail(z), wobble.ratios[owners])

        splits = judged(self._split_z, first.splits_tried, self._splits)
        windows = judged(self._window_z, first.windows_tried, self._opens, self._closes)
        is_split, is_window = splits.p_values < chance, windows.p_values < chance
        gain = (self._window_z**2 - self._split_z**2) / windows.wobble
        is_window &= ~is_split | (gain > _SECOND_CUT)
        found = splits.only(is_split & ~is_window).plus(windows.only(is_window))
        found = found.plus(windows._replace(cells=self._closes).only(is_window))
        return found._replace(cells=self._cells[found.cells])
