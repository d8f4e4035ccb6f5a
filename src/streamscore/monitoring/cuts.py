"""Where each of many series of periods moves to another level.

A series is cut at the split, or around the window, that stands out most, and its parts are then
searched in the same way. That is circular binary segmentation (Olshen et al., 2004).
"""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from ..formulas.evidence import Chance, at_least_as_heavy, scaled, summed, upper_tail
from ..formulas.intervals import critical_value
from ..formulas.wobble import Periods, Wobble
from ..kernels.contrasts import EVIDENCE_COLUMNS, EXPOSURE, search_series
from ..kernels.types import Array, Floats, Ints, Sums
from ..metrics.effects import Effects

_SIDES_AND_SHAPES = 4
"""Up or down, and a split or a window: each has an equal share of the false findings."""
_SECOND_CUT = 16.0
"""The squared deviations by which a window must beat a split, to be worth its second cut."""


@dataclasses.dataclass(frozen=True, eq=False)
class Series:
    """*Cells* in order of their owner and then their period. The effects' states are cells."""

    owners: Ints
    periods: Ints
    effects: Effects
    overlap: float
    mix: Floats | None
    """That of all rows, for a metric that does not depend on it."""

    @functools.cached_property
    def whole_evidence(self) -> Sums:
        """Each cell's, beside all cells of its owner."""
        return self.evidence(self.owners, np.ones(len(self.owners), bool))

    def evidence(self, parts: Ints, chosen: Array) -> Sums:
        """Each cell's, beside all cells in the same part. Those not chosen have none."""
        effects = self.effects.only(chosen[self.effects.states])
        pooled, places = effects.regrouped(parts)
        moments = at_least_as_heavy(effects.moments, pooled.moments, places)
        lines = Chance.of(pooled.moments).at(places).evidence(moments, self.overlap)
        if self.mix is not None:
            lines = scaled(lines, pooled.factors_for(self.mix)[places])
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
    search = _Search(series.owners, series.owners, series.whole_evidence)
    looks = search.looks(share)
    cuts = NO_CUTS
    while len((found := search.cuts(looks, chance)).cells):
        cuts = cuts.plus(found)
        parts, were_cut = cuts.parts(series.owners), series.owners[found.cells]
        evidence = series.evidence(parts, np.isin(series.owners, were_cut))
        search = _Search(series.owners, parts, evidence)
    return cuts


class _Looks(NamedTuple):
    """What the first search found out for all that follow."""

    at_splits: float
    at_windows: float
    """What Bonferroni's correction multiplies their p-values by."""
    common_wobble: float


class _Search:
    """One look at each part of some series, in the cells that can tell something."""

    def __init__(self, owners: Ints, parts: Ints, evidence: Sums) -> None:
        self._cells = cells = np.flatnonzero(evidence[:, EXPOSURE] > 0)
        self._periods = Periods(evidence[cells], owners[cells], parts[cells])
        self._starts = np.flatnonzero(np.diff(parts[cells], prepend=-1, append=-1))
        self._lengths = lengths = np.diff(self._starts)

        self._splits, self._opens, self._closes, self._tried = np.zeros((4, len(lengths)), np.int64)
        self._split_z, self._window_z = np.zeros((2, len(lengths)))
        running = np.zeros((lengths.max(initial=0) + 1, EVIDENCE_COLUMNS))
        scratch = np.empty((2, EVIDENCE_COLUMNS))
        found = self._splits, self._split_z, self._opens, self._closes, self._window_z, self._tried
        search_series(self._periods.evidence, self._starts, running, scratch, *found)

    def looks(self, share: float) -> _Looks:
        """Where these series get a ``share`` of the false findings."""
        tried = (self._lengths - 1).sum(), self._tried.sum()
        at_splits, at_windows = (max(int(n), 1) * _SIDES_AND_SHAPES / share for n in tried)
        return _Looks(at_splits, at_windows, self._periods.common_ratio())

    def cuts(self, looks: _Looks, chance: float) -> Cuts:
        """In each part those of its best split, of its best window, or none."""
        least_z = critical_value(1 - chance)
        parts = np.flatnonzero(np.maximum(self._split_z, self._window_z) > least_z)
        if not len(parts):
            return NO_CUTS
        split_z, window_z = self._split_z[parts], self._window_z[parts]
        at, opens, closes = self._splits[parts], self._opens[parts], self._closes[parts]

        def judged(z: Floats, count: float, ends: list[Ints], inside: Ints) -> Cuts:
            wobble = self._wobble(parts, ends, inside, looks.common_wobble)
            z = wobble.allowed_for(z)
            return Cuts(ends[0], z, count * upper_tail(z), wobble.ratios)

        splits = judged(split_z, looks.at_splits, [at], at - self._starts[parts])
        windows = judged(window_z, looks.at_windows, [opens, closes], closes - opens)
        is_split, is_window = splits.p_values < chance, windows.p_values < chance
        is_window &= ~is_split | (window_z**2 - split_z**2 > _SECOND_CUT * windows.wobble)
        found = splits.only(is_split & ~is_window).plus(windows.only(is_window))
        found = found.plus(windows._replace(cells=closes).only(is_window))
        return found._replace(cells=self._cells[found.cells])

    def _wobble(self, parts: Ints, ends: list[Ints], inside: Ints, least: float) -> Wobble:
        """That of the shorter side in some parts, if they are cut at these ends."""
        evidence, owners, _ = self._periods
        is_first = np.zeros(len(owners) + 1, bool)
        is_first[np.concatenate([self._starts, *ends])] = True
        chosen = owners[self._starts[parts]]
        used = np.flatnonzero(np.isin(owners, chosen))
        periods = Periods(evidence[used], owners[used], is_first.cumsum()[used])
        shorter = np.maximum(np.minimum(inside, self._lengths[parts] - inside), 1)
        return periods.wobble(chosen, shorter, least)
