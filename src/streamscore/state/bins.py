"""The settled histogram of one class's scores."""

from __future__ import annotations

import dataclasses

import numpy as np

from ..kernels import tables
from ..kernels.areas import sweep
from ..kernels.keys import INFINITY_BITS, OCTAVE, OFFSET_UNIT, scores_of
from ..kernels.types import Array, Floats
from .table import EMPTY, Table

MAX_SHIFT = 63


@dataclasses.dataclass(slots=True)
class Bins:
    """Occupied bins in ascending order. A score's bin is ``key >> shift``. Treat as immutable."""

    table: Table
    shift: int
    _swept: tuple[float, ...] = dataclasses.field(default=(), compare=False)

    def __len__(self) -> int:
        return self.table.keys.size

    @property
    def exact(self) -> bool:
        """Whether every bin holds a single score."""
        return self.shift == 0

    @property
    def negatives(self) -> Floats:
        """The negative weight in each bin."""
        return self.table.flat[0::3]

    @property
    def positives(self) -> Floats:
        """The positive weight in each bin."""
        return self.table.flat[1::3]

    def single_scores(self) -> Array:
        """Which bins are known to hold one score only: their lower edge, such as 0, 0.5 or 1."""
        single: Array = (self.table.flat[2::3] == 0) & (self.shift <= OCTAVE)
        return single

    def edges(self, mirrored: bool) -> Floats:
        """Each bin's lower edge: ``score >= edge`` selects exactly that bin and those above."""
        return scores_of(self.table.keys << self.shift, mirrored)

    def means(self, mirrored: bool) -> Floats:
        """Each bin's mean score, to float32 precision. For bins over an octave, their middle."""
        keys = self.table.keys << self.shift
        if self.shift > OCTAVE:
            keys = np.clip(keys + (1 << self.shift - 1), -INFINITY_BITS, INFINITY_BITS)
        elif self.shift > OFFSET_UNIT:
            offsets = self.table.flat[2::3] / (self.negatives + self.positives)
            keys += (offsets * 2.0**OFFSET_UNIT).astype(np.int64)
        return scores_of(keys, mirrored)

    def swept(self) -> tuple[float, ...]:
        """The totals from which both areas follow. See ``kernels.areas.sweep``."""
        if not self._swept:
            swept = sweep(self.table.flat, self.shift <= OCTAVE)
            if 0 < (total := swept[0] + swept[1]) < 1e-50:  # Products of such weights underflow.
                swept = sweep(self.table.flat / total, self.shift <= OCTAVE)
            self._swept = swept
        return self._swept

    def at_shift(self, shift: int) -> Bins:
        """The same rows in bins that are as coarse or coarser."""
        if shift == self.shift:
            return self
        if not len(self):
            return Bins(EMPTY, shift)
        args = self.table.keys, self.table.flat, self.shift, shift
        return Bins(Table.written_by(tables.coarsen, *args, most=len(self)), shift)

    def merged(self, other: Bins, max_bins: int | None) -> Bins:
        """Both sets of rows, within ``max_bins``."""
        if not len(other) and other.shift <= self.shift:
            return self
        shift = max(self.shift, other.shift)
        return Bins(self.at_shift(shift).table + other.at_shift(shift).table, shift).within(
            max_bins
        )

    def within(self, max_bins: int | None) -> Bins:
        """The same rows in the finest bins of which at most ``max_bins`` are occupied."""
        if max_bins is None or len(self) <= max_bins:
            return self
        more = tables.shift_to_fit(self.table.keys, max_bins, MAX_SHIFT - self.shift)
        return self.at_shift(self.shift + more)


NO_BINS = Bins(EMPTY, 0)
