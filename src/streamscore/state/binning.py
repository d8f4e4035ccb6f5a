"""Folding rows into bins: by sorting while most scores are new, by a tally once they repeat."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels import bins as kernels
from ..kernels import tally
from ..kernels.threads import share_out
from ..kernels.types import Array, Codes, Floats, Ints
from .batch import UNWEIGHTED
from .bins import MAX_SHIFT, Bins
from .table import Table

_SAMPLE = 8192
"""The rows that are sorted first, to see how the scores are spread."""
_LARGEST_TALLY = 1 << 18
"""Past this many bins a tally no longer fits the cache, and sorting is as quick."""
_TALLY_SET_UP = 1024
"""Laying out a tally costs about as much as sorting this many rows, and a third of the bins."""
_LEAST_TALLY_STEP = 1 << 18
_TALLY_GROWTH = 16
"""A tally takes this many times the rows seen so far, or its least step. More would miss it."""
_FORESIGHT = 32
"""The rows per allowed bin that are counted at a foreseen shift, before it is checked."""
_OVERSHOOT = 1.1
"""Foresight aims this far past ``max_bins``, so that the count most likely has to be coarsened."""
_MOSTLY_DISTINCT = 0.9
"""If this share of a sample's bins would remain, it says too little about how they fill up."""


class Rows(NamedTuple):
    """One class's scores and truth, and the weights if there are any."""

    scores: Array
    truth: Codes
    weights: Floats

    def first(self, count: int) -> Rows:
        """At most ``count`` rows."""
        return self if count >= len(self.scores) else self.take(slice(count))

    def take(self, part: slice | Array) -> Rows:
        """Some of the rows."""
        weights = self.weights[part] if len(self.weights) else UNWEIGHTED
        return Rows(self.scores[part], self.truth[part], weights)


class Binner(NamedTuple):
    """Adds rows to one class's bins. The route taken changes the speed, never the result."""

    max_bins: int | None
    rows_per_thread: int

    def fold(self, bins: Bins, seen: int, rows: Rows) -> Bins:
        """``bins``, which came from about ``seen`` rows, with these rows added."""
        seen = max(seen, len(bins))
        if self.max_bins is None and not seen and _mostly_distinct(rows.scores[:_SAMPLE]):
            return self._sorted(bins, rows)  # In one go, as merging in a sample costs a full copy.
        while True:
            taken, bins = self._fold_some(bins, seen, rows)
            if taken >= len(rows.scores):
                return bins
            rows, seen = rows.take(slice(taken, None)), seen + taken

    def _fold_some(self, bins: Bins, seen: int, rows: Rows) -> tuple[int, Bins]:
        """Add the first rows by the route that suits the bins so far, and say how many."""
        repeating = not bins.exact or seen >= 2 * len(bins) > 0
        worth_a_tally = len(rows.scores) > _TALLY_SET_UP + len(bins) // 3
        if repeating and worth_a_tally and len(bins) <= _LARGEST_TALLY:
            step = min(max(_TALLY_GROWTH * seen, _LEAST_TALLY_STEP), tally.most_rows(bins.shift))
            return step, self._tallied(bins, rows.first(step))
        if not repeating and (foreseen := self._at_foreseen_shift(bins, seen, rows)):
            return foreseen
        limit = self.max_bins or len(rows.scores)
        step = max(_SAMPLE, 2 * limit) if seen else min(max(_SAMPLE // 4, limit // 2), _SAMPLE)
        return step, self._sorted(bins, rows.first(step))

    def _at_foreseen_shift(self, sample: Bins, seen: int, rows: Rows) -> tuple[int, Bins] | None:
        """Skip the sorting: foresee the shift from a sample, and count just short of it.

        Among smooth scores, doubling the rows and halving the bins' width doubles the bins that are
        occupied. If the count then has to be coarsened, that proves the guess was not too coarse.
        """
        if self.max_bins is None or len(sample) < _SAMPLE // 8:
            return None
        step = min(len(rows.scores), _FORESIGHT * self.max_bins)
        doublings = ((seen + step) // seen).bit_length() - 1
        enough = int(_OVERSHOOT * self.max_bins) >> doublings
        if step < self.max_bins or not 2 <= enough < _MOSTLY_DISTINCT * len(sample):
            return None
        guess = kernels.shift_to_fit(sample.table.keys, enough, MAX_SHIFT) - 1 - doublings
        if guess < 1 or step > tally.most_rows(guess):
            return None
        result = self._tallied(sample.at_shift(guess), rows.first(step), room=4 * self.max_bins)
        return (step, result) if result.shift > guess else None

    def _sorted(self, bins: Bins, rows: Rows) -> Bins:
        """``bins`` with these rows added by sorting them."""
        keys, weights = np.empty(len(rows.scores), np.int64), np.empty(len(rows.weights))
        negatives, positives = kernels.keys_by_class(*rows, bins.mirrored, keys, weights)
        count = negatives + positives
        if not count:
            return bins
        sides = [slice(0, negatives), slice(negatives, count)]

        def sort(which: slice) -> None:
            for side in sides[which]:
                sort_in_place(keys[side], weights[side])

        # Sorting costs about four times as much per row as the work that the figure is for.
        side_by_side = min(negatives, positives) >= self.rows_per_thread // 4
        share_out(sort, len(sides), least=1 if side_by_side else len(sides))
        args = keys[:count], weights, negatives, bins.shift
        table = Table.written_by(kernels.bin_sorted, *args, most=count)
        return bins.merged(bins.holding(table), self.max_bins)

    def _tallied(self, bins: Bins, rows: Rows, room: int = 0) -> Bins:
        """The same, counted in a tally shaped like ``bins``. The rows that miss it are sorted."""
        counter = tally.Tally(bins.table.keys, bins.shift, room)
        strays = counter.count(*rows, bins.mirrored, self.rows_per_thread)
        counted = bins.holding(Table.written_by(counter.drain, bins.table.sums, most=counter.room))
        if len(strays):
            return self._sorted(counted, rows.take(strays))
        return counted.within(self.max_bins)


def sort_in_place(keys: Ints, weights: Floats) -> None:
    """Sort keys, and their weights with them if there are any."""
    if len(weights):
        order = keys.argsort()
        keys[:], weights[:] = keys[order], weights[order]
    else:
        keys.sort()


def _mostly_distinct(scores: Array) -> bool:
    return 2 * len(np.unique(scores)) > len(scores)
