"""Folding rows into bins: by sorting while most scores are new, by a table once they repeat."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels import tables, tally
from ..kernels.threads import share_out
from ..kernels.types import Array, Codes, Floats
from .batch import UNWEIGHTED
from .bins import MAX_SHIFT, Bins
from .table import Table

_SAMPLE = 8192
_LARGEST_TABLE = 1 << 18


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

    mirrored: bool
    max_bins: int | None
    rows_per_thread: int

    def fold(self, bins: Bins, seen: int, rows: Rows) -> Bins:
        """``bins``, which came from about ``seen`` rows, with these rows added."""
        seen = max(seen, len(bins))
        if self.max_bins is None and not seen and _mostly_distinct(rows.scores[:_SAMPLE]):
            return self._sorted(bins, rows)  # In one go, as merging in a sample costs a full copy.
        while True:
            left, count = len(rows.scores), len(bins)
            repeating = bins.shift > 0 or seen >= 2 * count > 0
            if repeating and count <= _LARGEST_TABLE and left > 1024 + count // 3:
                step = min(max(16 * seen, 1 << 18), tally.most_rows(bins.shift))
                bins = self._tallied(bins, rows.first(step))
            elif not repeating and (leap := self._leap(bins, seen, rows)):
                step, bins = leap
            else:
                limit = self.max_bins or left
                step = (
                    max(_SAMPLE, 2 * limit) if seen else min(max(_SAMPLE // 4, limit // 2), _SAMPLE)
                )
                bins = self._sorted(bins, rows.first(step))
            if step >= left:
                return bins
            rows, seen = rows.take(slice(step, None)), seen + step

    def _leap(self, sample: Bins, seen: int, rows: Rows) -> tuple[int, Bins] | None:
        """Skip the sorting: foresee the shift from a sample, and count just short of it.

        Among smooth scores, doubling the rows and halving the bins' width doubles the bins that are
        occupied. If the count then has to be coarsened, that proves the guess was not too coarse.
        """
        if self.max_bins is None or len(sample) < _SAMPLE // 8:
            return None
        step = min(len(rows.scores), 32 * self.max_bins)
        doublings = ((seen + step) // seen).bit_length() - 1
        enough = int(1.1 * self.max_bins) >> doublings
        if step < self.max_bins or not 2 <= enough < 0.9 * len(sample):
            return None
        guess = tables.shift_to_fit(sample.table.keys, enough, MAX_SHIFT) - 1 - doublings
        if guess < 1 or step > tally.most_rows(guess):
            return None
        result = self._tallied(sample.at_shift(guess), rows.first(step), 4 * self.max_bins)
        return (step, result) if result.shift > guess else None

    def _sorted(self, bins: Bins, rows: Rows) -> Bins:
        """``bins`` with these rows added."""
        keys, weights = np.empty(len(rows.scores), np.int64), np.empty(len(rows.weights))
        negatives, positives = tables.split(*rows, self.mirrored, keys, weights)
        sides = [slice(0, negatives), slice(negatives, negatives + positives)]

        def sort(which: slice) -> None:
            for side in sides[which]:
                if len(weights):
                    order = keys[side].argsort()
                    keys[side], weights[side] = keys[side][order], weights[side][order]
                else:
                    keys[side].sort()

        share_out(sort, 2, least=1 if min(negatives, positives) >= self.rows_per_thread // 4 else 2)
        if not (count := negatives + positives):
            return bins
        args = keys[:count], weights, negatives, bins.shift
        table = Table.written_by(tables.collapse, *args, most=count)
        return bins.merged(Bins(table, bins.shift), self.max_bins)

    def _tallied(self, bins: Bins, rows: Rows, room: int = 0) -> Bins:
        """The same, counted in a table shaped like ``bins``. What misses it is sorted."""
        room = max(room, 2 * len(bins) + 256)
        known = bins.table.keys, bins.table.flat
        out = np.empty(room, np.int64), np.empty(3 * room)
        used, strays = tally.tally(
            rows, self.mirrored, bins.shift, known, out, self.rows_per_thread
        )
        counted = Bins(Table.trimmed(*out, used), bins.shift)
        if len(strays):
            return self._sorted(counted, rows.take(strays))
        return counted.within(self.max_bins)


def _mostly_distinct(scores: Array) -> bool:
    return 2 * len(np.unique(scores)) > len(scores)
