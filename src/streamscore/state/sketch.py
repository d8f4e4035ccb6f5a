"""The score sketch: settled bins for each class, behind a backlog of rows yet to be binned."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..kernels.threads import share_out
from ..kernels.types import Array, Floats
from . import detail
from .backlog import Backlog
from .binning import Binner, Rows
from .bins import Bins

_BACKLOG_BYTES_PER_CLASS = 4 << 20
_EXACT_BACKLOG_BYTES_PER_CLASS = 32 << 20
_BACKLOG_BYTES = 96 << 20
"""The memory that waiting rows may take, as docs/accuracy.md promises."""
_LEAST_BACKLOG_ROWS = 256
"""With fewer, calling the kernels for each class would outweigh their work."""
_WANTED_BACKLOG_ROWS = 32_768
_WANTED_ROWS_PER_BIN, _LEAST_ROWS_PER_BIN = 16, 4
"""Binning passes over all bins, which costs little beside this many rows, and as much as this."""
_GROWTH = 4
"""A backlog's room grows by this factor, so that its rows are seldom copied."""
_SCORES_PER_THREAD, _ROWS_PER_THREAD = 200_000, 150_000
"""The least work that repays a thread, when it gets whole classes or a part of one."""
_LEAST_SHARED_ROWS = 30_000
"""With fewer for each class, threads would spend their time handing each other the GIL."""
_WORTH_BINNING_AT_ONCE = 300_000
"""A batch this large gains nothing by waiting, which would mean copying it."""


class Sketch:
    """Score histograms for several one-vs-rest problems."""

    __slots__ = ("_backlog", "_binner", "_bins", "_seen")

    def __init__(self, bins: Sequence[Bins], max_bins: int | None) -> None:
        self._bins = list(bins)
        # Several classes are shared out whole, so their rows are not shared out again.
        self._binner = Binner(max_bins, _ROWS_PER_THREAD if len(bins) == 1 else sys.maxsize)
        self._seen = 0  # Only guides the choice of route, so a snapshot need not keep it.
        self._backlog: Backlog | None = None

    def _successor(self, bins: list[Bins], seen: int, backlog: Backlog | None) -> Sketch:
        new: Sketch = Sketch.__new__(Sketch)
        new._bins, new._binner, new._seen, new._backlog = bins, self._binner, seen, backlog
        return new

    def plus(self, truth: Array, scores: Array, weights: Floats) -> Sketch:
        """A sketch with these rows too. It shares this one's backlog, so keep only one of them."""
        large = len(scores) >= max(_WORTH_BINNING_AT_ONCE, _LEAST_ROWS_PER_BIN * len(self._bins[0]))
        if large and len(self._bins) == 1 and self._binner.max_bins is not None:
            rows = Rows(scores.ravel(), truth.ravel(), weights)
            bins = self._folded(self._bins[0], rows)
            return self._successor([bins], self._seen + len(scores), self._backlog)
        backlog, arriving = self._backlog, (len(scores), scores.dtype, len(weights) > 0)
        if backlog is None or not backlog.takes(*arriving):
            backlog = self._make_room(backlog or Backlog.like(truth, scores), *arriving)
        return self._successor(self._bins, self._seen, backlog.plus(truth, scores, weights))

    def _folded(self, bins: Bins, rows: Rows) -> Bins:
        after = self._binner.fold(bins, self._seen, rows)
        return detail.after_rows(bins, rows, after, self._binner)

    def _make_room(
        self, backlog: Backlog, rows: int, dtype: np.dtype[Any], weighted: bool
    ) -> Backlog:
        """The backlog, emptied or grown as needed to take these rows."""
        row_bytes = backlog.row_bytes(dtype, weighted)
        if backlog.rows + rows > self._backlog_limit(row_bytes):
            self._flush()
        needed, limit = backlog.rows + rows, self._backlog_limit(row_bytes)
        # The last step of growth is skipped, as copying would cost the most there.
        capacity = _GROWTH * needed if _GROWTH**2 * needed < limit else max(needed, limit)
        if not backlog.takes(rows, dtype, weighted):
            self._backlog = backlog = backlog.enlarged(capacity, dtype, weighted)
        return backlog

    def _backlog_limit(self, row_bytes: int) -> int:
        """Enough rows to repay a pass over the bins, within a fixed budget of memory."""
        width = len(self._bins)
        bins = sum(map(len, self._bins)) // width
        per_class, least = _BACKLOG_BYTES_PER_CLASS, _LEAST_BACKLOG_ROWS
        if self._binner.max_bins is None:  # The bins grow without end, so the backlog must too.
            per_class = _EXACT_BACKLOG_BYTES_PER_CLASS
            least = max(least, _LEAST_ROWS_PER_BIN * bins)
        affordable = min(_BACKLOG_BYTES, per_class * width) // row_bytes
        wanted = max(_WANTED_BACKLOG_ROWS, _WANTED_ROWS_PER_BIN * bins) if bins else affordable
        return max(min(wanted, affordable), least)

    def _flush(self) -> None:
        backlog = self._backlog
        if backlog is None or not backlog.rows:
            return

        def work(part: slice) -> None:
            for index in range(part.start, part.stop):
                rows = backlog.column(index)
                self._bins[index] = self._folded(self._bins[index], rows)
                backlog.binned[index] = backlog.rows

        least = _SCORES_PER_THREAD // backlog.rows + 1
        share_out(
            work,
            len(self._bins),
            least=least if backlog.rows >= _LEAST_SHARED_ROWS else sys.maxsize,
        )
        self._seen += backlog.rows
        backlog.rows, backlog.binned = 0, {}

    def settled(self) -> tuple[Bins, ...]:
        """Every class's bins, with all rows in them. The backlog's room is freed."""
        self._flush()
        self._backlog = None
        return tuple(self._bins)

    def merged(self, others: Iterator[Bins]) -> Sketch:
        """A sketch with the next of ``others`` added to each class. Keep it or this one."""
        bins = [detail.merged(mine, next(others), self._binner.max_bins) for mine in self._bins]
        return self._successor(bins, self._seen, self._backlog)
