"""The settled histogram of one class's scores, which the order of the rows has no effect on."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ..kernels import bins as kernels
from ..kernels.areas import sweep, sweep_each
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
from ..kernels.types import Array, Floats, Sums
from .settings import SCORE_RANGE, ScoreType
from .table import EMPTY, Table

MAX_SHIFT = 63

_TINY_WEIGHT = 1e-50
"""Below this total, products of weights could underflow, so they are rescaled first."""
SUM_ROUNDING = 1e-6
"""How far a sum of fractional weights may stray, as a share of it."""


FourCounts = tuple[float, float, float, float]
"""TP, FP, FN and TN."""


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
    precision_doubt: float
    """An estimate of how far it could, which is close where that is little."""
    most_mixed_negatives: float
    """The most negatives in any one bin whose order among its positives is unknown."""

    @classmethod
    def of(cls, sums: Sums, has_offsets: bool) -> Totals:
        """The totals of some bins' sums."""
        totals = cls(*sweep(sums, has_offsets))
        if 0 < (weight := totals.positives + totals.negatives) < _TINY_WEIGHT:
            with np.errstate(over="ignore"):  # Of the offsets, all that matters is which are 0.
                return cls(*sweep(sums / weight, has_offsets))
        return totals

    @classmethod
    def of_each(cls, sums: Sums) -> Totals:
        """The totals of many exact sets of bins, as arrays."""
        sets, length, columns = sums.shape
        fields: Any = np.empty((len(cls._fields), sets))
        sweep_each(sums.reshape(-1, columns), length, fields)
        totals = cls(*fields)
        weight: Any = totals.positives + totals.negatives
        if (tiny := (weight > 0) & (weight < _TINY_WEIGHT)).any():
            fields[:, tiny] = cls.of_each(sums[tiny] / weight[tiny, None, None])
        return totals


class Overlaps(NamedTuple):
    """For each bin or node of positives, the rows that may rank with or above them."""

    weight: Floats
    tie: Array
    """Whether they are known to have one score."""
    least_tp_above: Floats
    """The other positives that are surely above them all."""
    most_tp: Floats
    """With ``least_fp`` and ``most_fp``, the limits on the rows at or above any one of them."""
    least_fp: Floats
    most_fp: Floats


@dataclasses.dataclass(slots=True, eq=False)
class Bins:
    """Occupied bins in ascending order. A score's bin is ``key >> shift``. Treat as immutable.

    For reading, many exact sets of bins can share one of these, along a first axis of its table.
    The shorter ones are then padded at their low end with bins of no weight.
    """

    score_type: ScoreType
    table: Table = dataclasses.field(default_factory=lambda: EMPTY)
    shift: int = 0
    _totals: Totals | None = None

    def __len__(self) -> int:
        return int(self.table.keys.shape[-1])

    def __eq__(self, other: object) -> bool:
        # Any detail is left out, as it depends on the order in which the rows came.
        return (
            isinstance(other, Bins)
            and (self.score_type, self.shift) == (other.score_type, other.shift)
            and self.table == other.table
        )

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
        return self.table.sums[..., NEGATIVES]

    @property
    def positives(self) -> Floats:
        """The positive weight in each bin."""
        return self.table.sums[..., POSITIVES]

    @property
    def weights(self) -> Floats:
        """The weight of both classes in each bin."""
        return self.negatives + self.positives

    @property
    def largest_offset(self) -> int:
        """The offset of a row at the very top of its bin."""
        return offset_of(-1, offset_mask(self.shift))

    def single_scores(self) -> Array:
        """Which bins are known to hold one score only: their lower edge, such as 0, 0.5 or 1."""
        single: Array = (self.table.sums[:, OFFSETS] == 0) & (self.shift <= OCTAVE)
        return single

    def heaviest(self) -> float:
        """The most weight in one place that may hold several scores."""
        return float(self.weights.max(where=~self.single_scores(), initial=0))

    def edges(self) -> Floats:
        """Each bin's lower edge: ``score >= edge`` selects exactly that bin and those above."""
        return scores_of(self.table.keys << self.shift, self.mirrored)

    def cuts(self) -> Floats:
        """For each bin but the first, the least score that is nearer to it than to the last."""
        edges = self.edges()[1:]
        tops = scores_of((self.table.keys[:-1] + 1 << self.shift) - 1, self.mirrored)
        with np.errstate(invalid="ignore"):  # Between the two infinities.
            halfway = tops / 2 + edges / 2
        return np.where(halfway > tops, halfway, edges)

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
        return not self.mirrored and self._first_reaching(np.inf) < len(self)

    def flagged_range(self, lowest: float, highest: float) -> tuple[FourCounts, FourCounts]:
        """The counts if a threshold between these flags as few rows as it may, and as many."""
        surely = int(self.table.keys.searchsorted(-(-self.key(highest) >> self.shift)))
        return self._split_at(surely), self._split_at(self._first_reaching(lowest))

    def split(self, lowest: float, highest: float) -> tuple[FourCounts, FourCounts, FourCounts]:
        """The likely counts and that range. A bin that is split likely goes the way of its mean."""
        least, most = self.flagged_range(lowest, highest)
        if least == most:
            return most, least, most
        by_means = self._split_at(int(np.count_nonzero(self.means() < lowest)))
        tp, fp, fn, tn = np.clip(by_means, np.minimum(least, most), np.maximum(least, most))
        return (tp, fp, fn, tn), least, most

    def _split_at(self, first: int) -> FourCounts:
        positives, negatives = self.positives, self.negatives
        tp, fp = positives[first:].sum(), negatives[first:].sum()
        return tp, fp, positives[:first].sum(), negatives[:first].sum()

    def _first_reaching(self, score: float) -> int:
        """The lowest bin that may hold a row with at least this score."""
        key = self.key(score)
        first = int(self.table.keys.searchsorted(key >> self.shift))
        if first < len(self) and int(self.table.keys[first]) << self.shift < key:
            first += bool(self.single_scores()[first])  # Its rows are all on its edge, so below.
        return first

    def key(self, score: float) -> int:
        """The key of a score."""
        if self.mirrored:  # Mirrored keys would overflow far outside the range of probabilities.
            score = min(max(score, -1.0), 1.5)
        with np.errstate(over="ignore"):
            return int(key_of(score, self.mirrored))

    def totals(self) -> Totals:
        """The sums behind ROC-AUC and average precision. They are worked out once."""
        if self._totals is None:
            sums, has_offsets = self.table.sums, self.shift <= OCTAVE
            self._totals = Totals.of(sums, has_offsets) if sums.ndim == 2 else Totals.of_each(sums)
        return self._totals

    def ordered_share_range(self) -> tuple[float, float]:
        """The least and the most that the share of pairs in the right order can be."""
        totals = self.totals()
        share, unknown = (
            pairs / totals.positives / totals.negatives
            for pairs in (totals.ordered_pairs, totals.unknown_pairs)
        )
        return share - unknown / 2, share + unknown / 2

    def overlaps(self) -> Overlaps:
        """What is known of the rows that rank with or above the positives."""
        positives, negatives = self.positives[::-1], self.negatives[::-1]
        used = positives.nonzero()[0]
        tp, fp = np.append(0.0, positives.cumsum()), np.append(0.0, negatives.cumsum())
        weight, tie = positives[used], self.single_scores()[::-1][used]
        return Overlaps(weight, tie, tp[used], tp[used] + weight, fp[used + tie], fp[used + 1])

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

    def could_reach(self, low_key: int, high_key: int) -> bool:
        """Whether scores of this type go as low as the one key, and as high as the other."""
        lowest, highest = map(self.key, SCORE_RANGE[self.score_type])
        return bool(lowest <= low_key and high_key <= highest)

    def flaw(self, max_bins: int | None) -> str | None:
        """Why no rows could have given these coarse bins, which were loaded, or None."""
        if max_bins is None or not (len(self) and 0 < self.shift <= MAX_SHIFT):
            return "a shift is out of range"
        if len(self) > max_bins:
            return "it has more than max_bins bins"
        first, last = (int(key) << self.shift for key in self.table.keys[[0, -1]])
        if not self.could_reach(first + (1 << self.shift) - 1, last):
            return "a score is impossible"
        largest_offset = self.largest_offset * (1 + SUM_ROUNDING)
        if (self.table.sums[:, OFFSETS] > self.weights * largest_offset).any():
            return "a bin's mean lies outside it"
        return None
