"""Adding sorted tables: ascending keys, each with a row of sums."""

from __future__ import annotations

import numpy as np

from .codes import SUMS_PER_ROW
from .compiler import helper, tiered_kernel
from .types import Ints, OutInts, OutSums, Sums

_Table = tuple[Ints, Sums]

_LOPSIDED = 16
"""Once one table is this many times as long, its runs are worth copying without a comparison."""
_STRIDE = 8
"""The keys in a cache line, which the search for a run's end skips at once."""


@tiered_kernel
def add(
    a_keys: Ints, a_sums: Sums, b_keys: Ints, b_sums: Sums, keys: OutInts, sums: OutSums
) -> int:
    """Write the sum of two tables and return its number of rows. Pass the longer one first."""
    a, b = (0, len(a_keys)), (0, len(b_keys))
    return _add((a_keys, a_sums), a, (b_keys, b_sums), b, (keys, sums), 0, SUMS_PER_ROW)


@tiered_kernel
def add_each(
    keys: Ints,
    sums: Sums,
    starts: Ints,
    sources: Ints,
    bounds: Ints,
    edges: OutInts,
    spare_keys: OutInts,
    spare_sums: OutSums,
    lengths: OutInts,
    out_keys: OutInts,
    out_sums: OutSums,
) -> int:
    """Of tables that lie end to end, add up the ``sources`` between each two ``bounds``.

    Neighbours are added in passes, to and fro between the result and the spare table, which has
    room for the rows of any one sum. ``edges`` note where each table of the last pass starts.
    Writes the length of each sum, and returns their total.
    """
    given, out, spare = (keys, sums), (out_keys, out_sums), (spare_keys, spare_sums)
    columns, written = sums.shape[1], 0
    for target in range(len(bounds) - 1):
        first, count = bounds[target], bounds[target + 1] - bounds[target]
        into_out, left = True, count  # Counted back from the last pass, which writes to out.
        while left > 2:
            into_out, left = not into_out, (left + 1) // 2
        to, at = (out, written) if into_out else (spare, 0)
        edges[0] = at
        for i in range(0, count, 2):
            a, b = sources[first + i], sources[first + min(i + 1, count - 1)]
            a_rows = starts[a], starts[a + 1]
            b_rows = starts[b], starts[b + 1 if i + 1 < count else b]
            at = edges[i // 2 + 1] = _add(given, a_rows, given, b_rows, to, at, columns)
        while count > 2:
            into_out, count, earlier = not into_out, (count + 1) // 2, to
            to, at = (out, written) if into_out else (spare, 0)
            for i in range(0, count, 2):
                a_rows, b_rows = (edges[i], edges[i + 1]), (edges[i + 1], edges[min(i + 2, count)])
                edges[i // 2] = at
                at = _add(earlier, a_rows, earlier, b_rows, to, at, columns)
            edges[(count + 1) // 2] = at
        lengths[target], written = at - written, at
    return written


@helper
def _add(
    a: _Table,
    a_rows: tuple[int, int],
    b: _Table,
    b_rows: tuple[int, int],
    out: _Table,
    written: int,
    columns: int,
) -> int:
    """Write the sum of a range of rows from each table, and return the position after it."""
    (a_keys, a_sums), (b_keys, b_sums), (keys, sums) = a, b, out
    (i, a_stop), (j, b_stop) = a_rows, b_rows
    lopsided = a_stop - i > _LOPSIDED * (b_stop - j)
    while i < a_stop and j < b_stop:
        if lopsided:
            below = _end_of_run(a_keys, i, a_stop, b_keys[j])
            written, i = _copy(a, i, below, out, written, columns), below
        a_row, b_row, row = np.uint64(i), np.uint64(j), np.uint64(written)
        from_a, from_b = 1 * (a_keys[a_row] <= b_keys[b_row]), 1 * (b_keys[b_row] <= a_keys[a_row])
        keys[row] = min(a_keys[a_row], b_keys[b_row])
        for column in range(SUMS_PER_ROW):
            if column < columns:
                sums[row, column] = from_a * a_sums[a_row, column] + from_b * b_sums[b_row, column]
        i += from_a
        j += from_b
        written += 1
    return _copy(b, j, b_stop, out, _copy(a, i, a_stop, out, written, columns), columns)


@helper
def _end_of_run(keys: Ints, start: int, stop: int, limit: int) -> int:
    """Where the keys from ``start`` on reach ``limit``, leaving at least one before ``stop``."""
    while start + _STRIDE < stop and keys[start + _STRIDE] < limit:
        start += _STRIDE
    while start + 1 < stop and keys[start] < limit:
        start += 1
    return start


@helper
def _copy(table: _Table, start: int, stop: int, out: _Table, at: int, columns: int) -> int:
    """Copy rows to position ``at``, and return the position after them."""
    (keys, sums), (out_keys, out_sums) = table, out
    for i in range(stop - start):
        source, target = np.uint64(start + i), np.uint64(at + i)
        out_keys[target] = keys[source]
        for column in range(SUMS_PER_ROW):
            if column < columns:
                out_sums[target, column] = sums[source, column]
    return at + stop - start
