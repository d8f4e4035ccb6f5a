"""Folding rows into bins: by sorting while most scores are new, by a table once they repeat."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..kernels import tables, tally
from ..kernels.threads import share_out
from ..kernels.types import Array, Codes, Floats
from .batch import UNWEIGHTED
from .bins import NO_BINS, Bins
from .table import EMPTY, Table, tree_reduce

_FIRST_SORT = 8192
_LARGEST_TABLE = 1 << 18
_ROWS_PER_THREAD = 150_000

_Route = Callable[[Bins, bool, Array, Codes, Floats], Bins]


class Binner:
    """Adds rows to one class's bins. The route taken changes the speed, never the result."""

    __slots__ = ("max_bins", "mirrored", "threaded")

    def __init__(self, mirrored: bool, max_bins: int | None, *, threaded: bool) -> None:
        self.mirrored = mirrored
        self.max_bins = max_bins
        self.threaded = threaded

    def fold(self, bins: Bins, seen: int, scores: Array, truth: Codes, weights: Floats) -> Bins:
        """``bins``, which came from about ``seen`` rows, with these rows added."""
        while len(scores):
            repeating = bins.shift > 0 or seen >= 2 * len(bins) > 0
            if repeating and len(bins) <= _LARGEST_TABLE and len(scores) > 1024 + len(bins) // 3:
                step, route = max(16 * seen, 16 * len(bins)), self._tallied
            else:
                step, route = max(_FIRST_SORT, 32 * seen), self._sorted
                step = min(step, max(_FIRST_SORT, 2 * (self.max_bins or step)))
            bins = self._spread(route, bins, scores[:step], truth[:step], weights[:step])
            scores, truth, weights = scores[step:], truth[step:], weights[step:]
            seen += step
        return bins

    def _spread(
        self, route: _Route, bins: Bins, scores: Array, truth: Codes, weights: Floats
    ) -> Bins:
        def work(part: slice) -> Bins:
            return route(bins, part.start == 0, scores[part], truth[part], weights[part])

        if not self.threaded:
            return route(bins, True, scores, truth, weights)
        parts = share_out(work, len(scores), least=_ROWS_PER_THREAD)
        return tree_reduce(lambda a, b: a.merged(b, self.max_bins), parts)

    def _sorted(self, bins: Bins, keep: bool, scores: Array, truth: Codes, weights: Floats) -> Bins:
        """These rows as bins, with ``bins`` added if ``keep``."""
        keys, kept = np.empty(len(scores), np.int64), np.empty(len(weights))
        negatives, positives = tally.split(scores, truth, weights, self.mirrored, keys, kept)
        rows = negatives + positives
        for part in (slice(negatives), slice(negatives, rows)):
            if len(weights):
                order = keys[part].argsort()
                keys[part], kept[part] = keys[part][order], kept[part][order]
            else:
                keys[part].sort()
        args = keys[:rows], kept, negatives, bins.shift
        table = Table.written_by(tables.collapse, *args, most=rows) if rows else EMPTY
        return (bins if keep else NO_BINS).merged(Bins(table, bins.shift), self.max_bins)

    def _tallied(
        self, bins: Bins, keep: bool, scores: Array, truth: Codes, weights: Floats
    ) -> Bins:
        """The same, counted in a table shaped like ``bins``. What misses it is sorted."""
        strays = np.empty(len(scores), np.uint32)
        seed = bins.table.flat if keep else UNWEIGHTED
        keys, flat, used, stray_count = tally.tally(
            scores, truth, weights, self.mirrored, bins.shift, bins.table.keys, seed, strays
        )
        counted = Bins(Table(keys[:used].copy(), flat[: 3 * used].copy()), bins.shift)
        if not stray_count:
            return NO_BINS.merged(counted, self.max_bins)
        rows = strays[:stray_count]
        stray_weights = weights[rows] if len(weights) else UNWEIGHTED
        return self._sorted(counted, True, scores[rows], truth[rows], stray_weights)
