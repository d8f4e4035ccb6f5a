"""The confusion cells of a multiclass task."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.classes import LANES, count_pairs
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Floats, Ints, Sums
from .batch import Batch
from .counting import Entries, as_repeats, counted
from .pair_sums import PairSums
from .settings import Settings
from .table import Table
from .tables import Tables

_MOST_WAITING_ROWS = 65_536
"""Enough to repay sorting them into the table of pairs."""
_BATCH_OVERHEAD = 32
"""What keeping a batch costs in memory, in rows."""
_LEAST_DENSE_ROWS, _ROWS_PER_DENSE_CELL = 8192, 8
"""A batch this large, and that much larger than the whole matrix, is counted straight into one."""


class PairCells:
    """Multiclass: only the (true, predicted) pairs that occur, so 50,000 classes stay small.

    A pair's key is ``true * K + predicted``. Key ``K * K + i`` counts the rows whose true class
    is among the ``top_k[i]`` highest scores. Rows wait until they are ``settled``, which has to
    come before any read. Never changed.
    """

    __slots__ = ("_pairs", "_table", "_waiting", "_waiting_rows", "settings")

    def __init__(self, settings: Settings, table: Table) -> None:
        self.settings = settings
        self._table = table
        self._waiting: list[tuple[Ints, Floats]] = []
        self._waiting_rows = 0
        self._pairs: PairSums | None = None

    @staticmethod
    def size(settings: Settings) -> int:
        """The number of possible keys."""
        return settings.width**2 + len(settings.top_k)

    @staticmethod
    def of_each(settings: Settings, tables: Tables) -> PairSums:
        """The cells of many states, for reading."""
        return PairSums(
            settings, Table(tables.keys, tables.all_sums()), tables.owners(), (len(tables),)
        )

    @staticmethod
    def entries(settings: Settings, batch: Batch) -> Iterator[Entries]:
        """The cells that the rows of a batch count in, of which none is skipped."""
        assert batch.predicted is not None
        yield Entries(batch.truth * np.int64(settings.width) + batch.predicted, slice(None))
        if batch.ranks is None:
            return
        for index, k in enumerate(settings.top_k):
            hits = np.flatnonzero(batch.ranks < k)
            yield Entries(np.full(len(hits), settings.width**2 + index), hits)

    def plus(self, batch: Batch) -> PairCells:
        """These cells with a batch counted, whose predictions have been made."""
        dense = (
            len(batch.truth) >= _LEAST_DENSE_ROWS + _ROWS_PER_DENSE_CELL * self.settings.width**2
        )
        if dense and not len(batch.weights):
            return self._plus_table(_counted_densely(self.settings, batch))
        batch = batch.without_skipped()
        arriving = [
            (entries.keys, entries.weights(batch.weights).copy())
            for entries in self.entries(self.settings, batch)
        ]
        if batch.repeats:
            table = counted(arriving, self.size(self.settings))
            return self._plus_table(Table(table.keys, as_repeats(table.sums)))
        new = PairCells(self.settings, self._table)
        new._waiting = self._waiting + arriving
        new._waiting_rows = self._waiting_rows + sum(len(k) + _BATCH_OVERHEAD for k, _ in arriving)
        full = new._waiting_rows > max(_MOST_WAITING_ROWS, len(self._table))
        return new.settled() if full else new

    def _plus_table(self, table: Table) -> PairCells:
        return PairCells(self.settings, self.settled().table() + table.widened())

    def merged(self, other: Any) -> PairCells:
        """The counts of both."""
        return self._plus_table(other.table())

    def settled(self) -> PairCells:
        """The same cells with no rows waiting."""
        if not self._waiting:
            return self
        arrived = counted(self._waiting, self.size(self.settings))
        return PairCells(self.settings, self._table + arrived.widened())

    def table(self) -> Table:
        """The occupied cells."""
        return self._table

    def pairs(self) -> PairSums:
        """The pairs that occur, with their sums."""
        if self._pairs is None:
            self._pairs = PairSums(
                self.settings, self._table, np.zeros(len(self._table), np.int64), ()
            )
        return self._pairs

    def top_k_hits(self, k: int) -> Floats:
        """See ``PairSums``."""
        return self.pairs().top_k_hits(k)

    def one_vs_rest(self) -> Floats:
        """See ``PairSums``."""
        return self.pairs().one_vs_rest()

    def whole_rows(self) -> Sums:
        """See ``PairSums``."""
        return self.pairs().whole_rows()


def _counted_densely(settings: Settings, batch: Batch) -> Table:
    assert batch.predicted is not None
    truth, predicted = (
        side.astype(np.int32, copy=False) for side in (batch.truth, batch.predicted)
    )
    width = settings.width

    def count(rows: slice) -> Ints:
        matrix = np.zeros((width + 1, width + 1, LANES), np.int64)
        count_pairs(truth[rows], predicted[rows], width, matrix.ravel())
        return np.asarray(np.einsum("tpl->tp", matrix[1:, 1:]).ravel())

    counts = np.sum(share_out(count, len(truth), least=LIGHT_WORK // 2), axis=0)
    if batch.ranks is not None:
        counts = np.append(counts, [np.count_nonzero(batch.ranks < k) for k in settings.top_k])
    keys = counts.nonzero()[0]
    return Table(keys, counts[keys, None].astype(float))
