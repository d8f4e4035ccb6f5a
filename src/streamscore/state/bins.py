"""The settled histogram of one class's scores. Above the kernels, only it knows keys and shifts."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from ..kernels import bins as kernels
from ..kernels.areas import sweep
from ..kernels.codes import NEGATIVES, OFFSETS, POSITIVES
from ..kernels.keys import (
    INFINITY_BITS,
    OCTAVE,
    OFFSET_UNIT,
    key_of,
    offset_mask,
    offset_of,
    scores_of,
)
from ..kernels.types import Array, Floats
from .settings import SCORE_RANGE, ScoreType
from .table import EMPTY, Table

MAX_SHIFT = 63

_TINY_WEIGHT = 1e-50
"""Below this total, products of weights could underflow, so they are rescaled first."""
SUM_ROUNDING = 1e-6
"""How far a sum of fractional weights may stray, as a share of it."""


class Totals(NamedTuple):
    """What one walk over the bins gives, from which both areas follow."""

    positives: float
    negatives: float
    ordered_pairs: float
    """The pairs of a positive and a negative in the right order. Those in one bin count half."""
    unknown_pairs: float
    """The pairs whose order the bins do not tell."""
    precision: float
    """The precision at each positive, summed."""
    precision_slack: float
    """A cap on how far any order inside the bins could move that sum."""


@dataclasses.dataclass(slots=True)
class Bins:
    """Occupied bins in ascending order. A score's bin is ``key >> shift``. Treat as immutable."""

    score_type: ScoreType
    table: Table = dataclasses.field(default_factory=lambda: EMPTY)
    shift: int = 0
    _totals: Totals | None = dataclasses.field(default=None, compare=False)

    def __len__(self) -> int:
        return self.table.keys.size

    @property
    def mirrored(self) -> bool:
        """Whether the keys are mirrored around 0.5, to be as dense near 1 as near 0."""
        return self.score_type == "probability"

    @property
    def exact(self) -> bool:
        """Whether every bin holds a single score."""
        return self.shift == 0

    @property
    def negatives(self) -> Floats:
        """The negative weight in each bin."""
        return self.table.sums[:, NEGATIVES]

    @property
    def positives(self) -> Floats:
        """The positive weight in each bin."""
        return self.table.sums[:, POSITIVES]

    @property
    def weights(self) -> Floats:
        """The weight of both classes in each bin."""
        return self.negatives + self.positives

    def single_scores(self) -> Array:
        """Which bins are known to hold one score only: their lower edge, such as 0, 0.5 or 1."""
        single: Array = (self.table.sums[:, OFFSETS] == 0) & (self.shift <= OCTAVE)
        return single

    def edges(self) -> Floats:
        """Each bin's lower edge: ``score >= edge`` selects exactly that bin and those above."""
        return scores_of(self.table.keys << self.shift, self.mirrored)

    def means(self) -> Floats:
        """Each bin's mean score, to float32 precision. For bins over an octave, their middle."""
        keys = self.table.keys << self.shift
        if self.shift > OCTAVE:
            keys = np.clip(keys + (1 << self.shift - 1), -INFINITY_BITS, INFINITY_BITS)
        elif self.shift > OFFSET_UNIT:
            offsets = self.table.sums[:, OFFSETS] / self.weights
            keys += (offsets * 2.0**OFFSET_UNIT).astype(np.int64)
        return scores_of(keys, self.mirrored)

    def may_hold_infinity(self) -> bool:
        """Whether the highest bin is the one into which an infinite score falls."""
        return not self.mirrored and self.count_reaching(np.inf) > 0

    def count_reaching(self, score: float) -> int:
        """How many of the highest bins may hold a row with at least this score."""
        key = self._key(score)
        first = int(self.table.keys.searchsorted(key >> self.shift))
        if first < len(self) and int(self.table.keys[first]) << self.shift < key:
            first += bool(self.single_scores()[first])  # Its rows are all on its edge, so below.
        return len(self) - first

    def count_above(self, score: float) -> int:
        """How many of the highest bins hold only rows with at least this score."""
        rounded_up = -(-self._key(score) >> self.shift)
        return len(self) - int(self.table.keys.searchsorted(rounded_up))

    def _key(self, score: float) -> int:
        if self.mirrored:  # Mirrored keys would overflow far outside the range of probabilities.
            score = min(max(score, -1.0), 1.5)
        with np.errstate(over="ignore"):
            return int(key_of(score, self.mirrored))

    def totals(self) -> Totals:
        """The sums behind ROC-AUC and average precision. They are worked out once."""
        if self._totals is None:
            totals = Totals(*sweep(self.table.sums, self.shift <= OCTAVE))
            if 0 < (weight := totals.positives + totals.negatives) < _TINY_WEIGHT:
                totals = Totals(*sweep(self.table.sums / weight, self.shift <= OCTAVE))
            self._totals = totals
        return self._totals

    def holding(self, table: Table) -> Bins:
        """Bins of the same width with other rows."""
        return Bins(self.score_type, table, self.shift)

    def at_shift(self, shift: int) -> Bins:
        """The same rows in bins that are as coarse or coarser."""
        if shift == self.shift:
            return self
        if not len(self):
            return Bins(self.score_type, EMPTY, shift)
        args = self.table.keys, self.table.sums, self.shift, shift
        return Bins(
            self.score_type, Table.written_by(kernels.coarsen, *args, most=len(self)), shift
        )

    def aligned_with(self, other: Bins) -> tuple[Bins, Bins]:
        """Both, in the finest bins that they share. Their tables' keys can then be compared."""
        shift = max(self.shift, other.shift)
        return self.at_shift(shift), other.at_shift(shift)

    def merged(self, other: Bins, max_bins: int | None) -> Bins:
        """Both sets of rows, within ``max_bins``."""
        if not len(other) and other.shift <= self.shift:
            return self
        mine, theirs = self.aligned_with(other)
        return mine.holding(mine.table + theirs.table).within(max_bins)

    def within(self, max_bins: int | None) -> Bins:
        """The same rows in the finest bins of which at most ``max_bins`` are occupied."""
        if max_bins is None or len(self) <= max_bins:
            return self
        more = kernels.shift_to_fit(self.table.keys, max_bins, MAX_SHIFT - self.shift)
        return self.at_shift(self.shift + more)

    def flaw(self, max_bins: int | None) -> str | None:
        """Why no rows could have given these bins, or None. It is for bins that were loaded."""
        if not 0 <= self.shift <= (MAX_SHIFT if max_bins and len(self) else 0):
            return "a shift is out of range"
        if not len(self):
            return None
        if max_bins is not None and len(self) > max_bins:
            return "it has more than max_bins bins"
        lowest, highest = (self._key(end) >> self.shift for end in SCORE_RANGE[self.score_type])
        if self.table.keys[0] < lowest or self.table.keys[-1] > highest:
            return "a score is impossible"
        largest_offset = offset_of(-1, offset_mask(self.shift)) * (1 + SUM_ROUNDING)
        if (self.table.sums[:, OFFSETS] > self.weights * largest_offset).any():
            return "a bin's mean lies outside it"
        return None
