"""Rows that wait to be sorted into their slots in bulk."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from ..kernels.threads import share_out
from .batch import Batch
from .routes import starts_of
from .store import Run

_MOST_SCORES = 1 << 23
"""Rows of many classes make a worthwhile run once they have this many scores, or some 35 MB."""
_MOST_BATCHES = 128
"""So many are joined, as each takes about as much memory as fifty rows."""
_ROWS_PER_THREAD = 1 << 18
"""Each thread makes runs of its own, and smaller ones would cost more to merge than they save."""


class Waiting:
    """Copies of the latest batches, with only the rows that count."""

    def __init__(self) -> None:
        self._joined: list[Batch] = []
        self._latest: list[Batch] = []
        self.rows = 0

    def add(self, batch: Batch) -> None:
        """Take a batch over."""
        if len(self._latest) >= _MOST_BATCHES:
            self._joined, self._latest = self._joined + _joined_by_kind(self._latest), []
        if rows := len(batch.truth):
            self._latest += [batch]  # Unlike append, this gives Ctrl-C no opening.
            self.rows += rows

    def has(self, rows: int, width: int) -> bool:
        """Whether so many rows are waiting, or fewer that are this wide."""
        return self.rows >= min(rows, _MOST_SCORES // width)

    def runs(self, runs_of: Callable[[Batch], Iterable[Run]]) -> list[Run]:
        """What ``runs_of`` makes of all rows, which it is given in large batches."""

        batches = self._joined + self._latest
        starts = starts_of(np.array([len(batch.truth) for batch in batches], np.int64))

        def work(rows: slice) -> list[Run]:
            first, last = starts.searchsorted([rows.start, rows.stop])
            return [run for batch in _joined_by_kind(batches[first:last]) for run in runs_of(batch)]

        shares = share_out(work, self.rows, least=_ROWS_PER_THREAD)
        return list(itertools.chain.from_iterable(shares))


def _joined_by_kind(batches: list[Batch]) -> list[Batch]:
    kinds: dict[object, list[Batch]] = {}
    for batch in batches:
        kinds.setdefault(batch.kind(), []).append(batch)
    return [alike[0] if len(alike) == 1 else Batch.join(alike) for alike in kinds.values()]
