"""The rows of a rolling window."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..state.batch import UNWEIGHTED, Batch

_BATCHES_PER_CHUNK, _ROWS_PER_CHUNK = 64, 1024
"""This many batches or single rows are joined into one, because many tiny ones are slow to read."""

Row = tuple[int, float]
"""A binary row's code and score."""


class Window(NamedTuple):
    """The last rows at one moment. Taking one copies nothing, as all that it refers to stays."""

    limit: int
    batches: tuple[Batch, ...]
    singles: list[Row]
    single_rows: int
    """How many of those had come by then."""

    def rows(self) -> Iterator[Batch]:
        """Exactly the last rows, from the oldest on, in as few batches as their kinds allow."""
        batches = [*self.batches, *_as_batches(self.singles[: self.single_rows])]
        excess = sum(len(batch.truth) for batch in batches) - self.limit
        first = 0
        while excess > 0:
            rows = len(batches[first].truth)
            batches[first] = batches[first].take(slice(excess, None))
            first, excess = first + (excess >= rows), excess - rows
        return _joined(batches[first:])


class LastRows:
    """The newest rows that count: chunks from the oldest on, later batches, then single rows.

    Each change assigns all that it has worked out at once, so Ctrl-C cannot split it.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._batches: tuple[Batch, ...] = ()
        self._chunks = self._rows = 0
        self._singles: list[Row] = []

    def add(self, batch: Batch) -> None:
        """Take over a batch whose rows all count."""
        batches, chunks, rows = self._batches, self._chunks, self._rows
        arriving = [*_as_batches(self._singles), batch]
        batches, rows = (*batches, *arriving), rows + sum(len(b.truth) for b in arriving)
        if len(batches) > chunks + _BATCHES_PER_CHUNK:
            batches = (*batches[:chunks], *_joined(list(batches[chunks:])))
            chunks = len(batches)
        first = 0
        while rows - len(batches[first].truth) >= self.limit:
            first, rows = first + 1, rows - len(batches[first].truth)
        batches, chunks = batches[first:], max(chunks - first, 0)
        self._batches, self._chunks, self._rows, self._singles = batches, chunks, rows, []

    def add_row(self, row: Row) -> None:
        """Take one binary row."""
        if len(self._singles) >= _ROWS_PER_CHUNK:
            self.add(*_as_batches([row]))
        else:
            self._singles += [row]

    def window(self) -> Window:
        """The rows so far."""
        return Window(self.limit, self._batches, self._singles, len(self._singles))


def _as_batches(rows: list[Row]) -> list[Batch]:
    if not rows:
        return []
    codes, scores = zip(*rows, strict=True)
    truth = np.array(codes, np.uint8)[:, None]
    return [Batch(truth, None, np.array(scores)[:, None], UNWEIGHTED, number_format="float64")]


def _joined(batches: list[Batch]) -> Iterator[Batch]:
    return (Batch.join(list(run)) for _, run in itertools.groupby(batches, Batch.kind))
