"""The score sketch: settled bins for each class, behind a backlog of rows yet to be binned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels.threads import share_out
from ..kernels.types import Array, Floats
from .backlog import Backlog
from .binning import Binner, Rows
from .bins import Bins

_BACKLOG_BYTES_PER_CLASS = 4 << 20
_BACKLOG_BYTES = 96 << 20
_SCORES_PER_THREAD = 200_000
_ROWS_PER_THREAD = 150_000
_WORTH_BINNING_AT_ONCE = 300_000


class Sketch:
    """Score histograms for ``width`` one-vs-rest problems."""

    __slots__ = ("_binner", "_bins", "_seen", "backlog")

    def __init__(self, bins: Sequence[Bins], max_bins: int | None) -> None:
        self._bins = list(bins)
        # Several classes are shared out whole, so their rows are not shared out again.
        self._binner = Binner(max_bins, _ROWS_PER_THREAD if len(bins) == 1 else 2**62)
        self._seen = 0  # Only guides the choice of route, so it need not survive a save.
        self.backlog: Backlog | None = None

    def _successor(self, bins: list[Bins], seen: int, backlog: Backlog | None) -> Sketch:
        new = Sketch.__new__(Sketch)
        new._bins, new._binner, new._seen, new.backlog = bins, self._binner, seen, backlog
        return new

    def plus(self, truth: Array, scores: Array, weights: Floats) -> Sketch:
        """A sketch with these rows too. It shares this one's backlog, so keep only one of them."""
        bins, *others = self._bins[:2]
        capped = self._binner.max_bins is not None
        if capped and not others and len(scores) >= max(_WORTH_BINNING_AT_ONCE, 4 * len(bins)):
            bins = self._binner.fold(bins, self._seen, Rows(scores.ravel(), truth.ravel(), weights))
            return self._successor([bins], self._seen + len(scores), self.backlog)
        backlog, arriving = self.backlog, (len(scores), scores.dtype, len(weights) > 0)
        if backlog is None or not backlog.takes(*arriving):
            backlog = self._make_room(backlog or Backlog.like(truth, scores), *arriving)
        return self._successor(self._bins, self._seen, backlog.plus(truth, scores, weights))

    def _make_room(
        self, backlog: Backlog, rows: int, dtype: np.dtype[Any], weighted: bool
    ) -> Backlog:
        """The backlog, emptied or grown as needed to take these rows."""
        row_bytes = backlog.row_bytes(dtype, weighted)
        if backlog.rows + rows > self._backlog_limit(row_bytes):
            self._flush()
        # Room grows fourfold, and skips the last step, where copying would cost the most.
        needed, limit = backlog.rows + rows, self._backlog_limit(row_bytes)
        capacity = 4 * needed if 16 * needed < limit else max(needed, limit)
        if not backlog.takes(rows, dtype, weighted):
            self.backlog = backlog = backlog.enlarged(capacity, dtype, weighted)
        return backlog

    def _backlog_limit(self, row_bytes: int) -> int:
        """Enough rows to repay a pass over the bins, within a fixed budget of memory."""
        width, capped = len(self._bins), self._binner.max_bins is not None
        bins = sum(map(len, self._bins)) // width
        per_class = _BACKLOG_BYTES_PER_CLASS * (1 if capped else 8)
        affordable = min(_BACKLOG_BYTES, per_class * width) // row_bytes
        wanted = max(32_768, 16 * bins) if bins else affordable
        return max(min(wanted, affordable), 256, 0 if capped else 4 * bins)

    def _flush(self) -> None:
        backlog = self.backlog
        if backlog is None or not backlog.rows:
            return

        def work(part: slice) -> None:
            for index in range(part.start, part.stop):
                rows = backlog.column(index)
                self._bins[index] = self._binner.fold(self._bins[index], self._seen, rows)
                backlog.binned[index] = backlog.rows

        share_out(work, len(self._bins), least=_SCORES_PER_THREAD // backlog.rows + 1)
        self._seen += backlog.rows
        backlog.rows, backlog.binned = 0, {}

    def settled(self) -> tuple[Bins, ...]:
        """Every class's bins, with all rows in them."""
        self._flush()
        self.backlog = None
        return tuple(self._bins)

    def copy(self) -> Sketch:
        """An independent sketch of the same rows. The bins are shared, as they never change."""
        return self._successor(list(self.settled()), self._seen, None)

    def merged(self, other: Sketch) -> Sketch:
        """A sketch with the rows of ``other`` too. As with ``plus``, keep it or this one."""
        pairs = zip(self._bins, other.settled(), strict=True)
        bins = [mine.merged(theirs, self._binner.max_bins) for mine, theirs in pairs]
        return self._successor(bins, self._seen + other._seen, self.backlog)

    def column(self, index: int) -> Sketch:
        """An independent sketch of one class."""
        return Sketch([self.settled()[index]], self._binner.max_bins)
