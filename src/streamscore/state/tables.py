"""Many sorted tables in shared columns."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ..kernels.codes import SUMS_PER_ROW
from ..kernels.tables import add_each
from ..kernels.threads import share_out
from ..kernels.types import Array, Ints, Sums
from .routes import Routes, starts_of
from .table import EMPTY, Table

_ROWS_PER_THREAD = 50_000


class Tables:
    """Tables laid end to end. Never changed.

    Where all sums of every row are equal, as in the cells of unweighted rows, one column may stand
    for them all.
    """

    __slots__ = ("keys", "starts", "sums")

    def __init__(self, starts: Ints, keys: Ints, sums: Sums) -> None:
        self.starts, self.keys, self.sums = starts, keys, sums

    @classmethod
    def empty(cls, count: int) -> Tables:
        """So many tables with no rows."""
        return cls(np.zeros(count + 1, np.int64), EMPTY.keys, EMPTY.sums)

    @classmethod
    def of(cls, tables: Sequence[Table], lengths: Array | None = None) -> Tables:
        """A copy of the tables' rows, cut as they were or into these lengths."""
        if lengths is None:
            lengths = np.array(list(map(len, tables)), np.int64)
        filled = [table for table in tables if len(table)] or [EMPTY]
        columns = max(table.sums.shape[1] for table in filled)
        sums = np.concatenate([(t if columns == 1 else t.widened()).sums for t in filled])
        return cls(starts_of(lengths), np.concatenate([table.keys for table in filled]), sums)

    @classmethod
    def joined(cls, parts: Sequence[Tables]) -> Tables:
        """The tables of each part in turn."""
        lengths = np.concatenate([part.lengths() for part in parts])
        return cls.of([Table(part.keys, part.sums) for part in parts], lengths)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tables)
            and np.array_equal(self.starts, other.starts)
            and Table(self.keys, self.all_sums()) == Table(other.keys, other.all_sums())
        )

    def lengths(self) -> Ints:
        """The number of rows in each table."""
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Ints:
        """The table that each row is in."""
        return np.arange(len(self)).repeat(self.lengths())

    def all_sums(self) -> Sums:
        """The sums, with a column for each even where one stands for all."""
        return np.broadcast_to(self.sums, (len(self.keys), SUMS_PER_ROW))

    def narrowed(self) -> Tables:
        """The same, with one column of sums if that will do."""
        first, *others = self.sums.T
        if others and all(np.array_equal(first, other) for other in others):
            return Tables(self.starts, self.keys, self.sums[:, :1].copy())
        return self

    def view(self, start: int, stop: int) -> Table:
        """The rows of some neighbouring tables. It keeps all the others in memory."""
        rows = slice(self.starts[start], self.starts[stop])
        return Table(self.keys[rows], self.sums[rows])

    def table(self, index: int) -> Table:
        """A copy of one table."""
        rows = self.view(index, index + 1)
        return Table(rows.keys.copy(), rows.sums.copy()).widened() if len(rows) else EMPTY

    def part(self, start: int, stop: int) -> Tables:
        """A view of some neighbouring tables."""
        rows = self.view(start, stop)
        return Tables(self.starts[start : stop + 1] - self.starts[start], rows.keys, rows.sums)

    def emptied(self, indices: Ints) -> Tables:
        """The same number of tables, with no rows in these."""
        lengths = self.lengths()
        gaps = np.sort(indices[lengths[indices] > 0])
        if not len(gaps):
            return self
        lengths[gaps] = 0
        return Tables.of(list(map(self.view, [0, *(gaps + 1)], [*gaps, len(self)])), lengths)

    def only(self, chosen: Array) -> Tables:
        """The same number of tables, with only the chosen rows."""
        rows = chosen.nonzero()[0]
        starts = starts_of(chosen)[self.starts]
        return Tables(starts, self.keys.take(rows), self.sums.take(rows, axis=0))

    def with_sums(self, sums: Sums) -> Tables:
        """The same keys with other sums."""
        return Tables(self.starts, self.keys, sums)

    def plus(self, other: Tables) -> Tables:
        """Each table added to the one in the same place among as many others."""
        places = np.arange(2 * len(self))
        routes = Routes(places.reshape(2, -1).T.ravel(), np.arange(len(self) + 1) * 2)
        return Tables.joined([self, other]).summed(routes)

    def summed(self, routes: Routes) -> Tables:
        """A table for each target."""
        sources, bounds = routes
        rows_before = starts_of(self.starts[sources + 1] - self.starts[sources])[bounds]
        most, columns = int(rows_before[-1]), self.sums.shape[1]
        if not most:
            return Tables.empty(routes.targets)
        lengths = np.zeros(routes.targets, np.int64)

        def add_targets(rows: slice, keys: Ints, sums: Sums) -> slice:
            """Add up those that start in these rows, from there on. Return the rows written."""
            first, last = rows_before.searchsorted([rows.start, rows.stop]).tolist()
            some, before = bounds[first : last + 1], rows_before[first : last + 1]
            longest = (before[1:] - before[:-1]).max(initial=0)
            edges = np.empty((some[1:] - some[:-1]).max(initial=0) + 2, np.int64)
            scratch = edges, np.empty(longest, np.int64), np.empty((longest, columns))
            out = lengths[first:last], keys[before[0] :], sums[before[0] :]
            written = add_each(self.keys, self.sums, self.starts, sources, some, *scratch, *out)
            return slice(before[0], before[0] + written)

        def add_all(keys: Ints, sums: Sums) -> int:
            work = functools.partial(add_targets, keys=keys, sums=sums)
            return _close_gaps(share_out(work, most, least=_ROWS_PER_THREAD), keys, sums)

        table = Table.written_by(add_all, most=most, columns=columns)
        return Tables(starts_of(lengths), table.keys, table.sums)


def _close_gaps(written: list[slice], keys: Ints, sums: Sums) -> int:
    """Move ranges of rows up to the ones before them, and return where the last then ends."""
    end, columns, flat = 0, sums.shape[1], sums.ravel()
    for rows in written:
        start, end = end, end + rows.stop - rows.start
        if start < rows.start:  # NumPy shifts a flat array without a copy in between.
            keys[start:end] = keys[rows]
            flat[start * columns : end * columns] = flat[rows.start * columns : rows.stop * columns]
    return int(end)
