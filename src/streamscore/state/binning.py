"""Folding rows into bins: by sorting while most scores are new, by a table once they repeat."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels import tables, tally
from ..kernels.threads import share_out
from ..kernels.types import Array, Codes, Floats
from .batch import UNWEIGHTED
from .bins import MAX_SHIFT, NO_BINS, Bins
from .table import EMPTY, Table, tree_reduce

_SAMPLE = 8192
_LARGEST_TABLE = 1 << 18
_ROWS_PER_THREAD = 150_000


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
    threaded: bool

    def fold(self, bins: Bins, seen: int, rows: Rows) -> Bins:
        """``bins``, which came from about ``seen`` rows, with these rows added."""
        seen = max(seen, len(bins))
        while True:
            left, count = len(rows.scores), len(bins)
            repeating = bins.shift > 0 or seen >= 2 * count > 0
            if repeating and count <= _LARGEST_TABLE and left > 1024 + count // 3:
                step = min(max(16 * seen, 1 << 18), tally.most_rows(bins.shift))
                bins = self._spread(self._tallied, bins, rows.first(step))
            elif not repeating and (leap := self._leap(bins, seen, rows)):
                step, bins = leap
            else:
                limit = self.max_bins or left
                step = (
                    max(_SAMPLE, 2 * limit) if seen else min(max(_SAMPLE // 4, limit // 2), _SAMPLE)
                )
                bins = self._spread(self._sorted, bins, rows.first(step))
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
        route = functools.partial(self._tallied, room=4 * self.max_bins)
        result = self._spread(route, sample.at_shift(guess), rows.first(step))
        return (step, result) if result.shift > guess else None

    def _spread(self, route: Callable[[Bins, bool, Rows], Bins], bins: Bins, rows: Rows) -> Bins:
        if not self.threaded:
            return route(bins, True, rows)

        def work(part: slice) -> Bins:
            return route(bins, part.start == 0, rows.take(part))

        parts = share_out(work, len(rows.scores), least=_ROWS_PER_THREAD)
        return tree_reduce(lambda a, b: a.merged(b, self.max_bins), parts)

    def _sorted(self, bins: Bins, keep: bool, rows: Rows) -> Bins:
        """These rows as bins, with ``bins`` added if ``keep``."""
        keys, weights = np.empty(len(rows.scores), np.int64), np.empty(len(rows.weights))
        negatives, positives = tables.split(*rows, self.mirrored, keys, weights)
        count = negatives + positives
        for part in (slice(negatives), slice(negatives, count)):
            if len(weights):
                order = keys[part].argsort()
                keys[part], weights[part] = keys[part][order], weights[part][order]
            else:
                keys[part].sort()
        args = keys[:count], weights, negatives, bins.shift
        table = Table.written_by(tables.collapse, *args, most=count) if count else EMPTY
        return (bins if keep else NO_BINS).merged(Bins(table, bins.shift), self.max_bins)

    def _tallied(self, bins: Bins, keep: bool, rows: Rows, room: int = 0) -> Bins:
        """The same, counted in a table shaped like ``bins``. What misses it is sorted."""
        known = bins.table
        room = max(room, 2 * len(known) + 256)
        lengths = tally.room_needed(len(rows.scores), len(known), room)
        scratch, strays = np.empty(lengths[0], np.int64), np.empty(lengths[1], np.uint32)
        keys, sums = np.empty(room, np.int64), np.empty(3 * room)
        start = known.keys, known.flat if keep else EMPTY.flat
        used, stray_count = tally.tally(
            *rows, self.mirrored, bins.shift, *start, scratch, strays, keys, sums
        )
        counted = Bins(Table.trimmed(keys, sums, used), bins.shift)
        if stray_count:
            return self._sorted(counted, True, rows.take(strays[:stray_count]))
        return counted.within(self.max_bins)
