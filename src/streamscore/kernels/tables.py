"""Adding two sorted tables: ascending keys, each with a row of sums."""

from __future__ import annotations

import numpy as np

from .codes import SUMS_PER_ROW
from .compiler import helper, tiered_kernel
from .types import Ints, OutInts, OutSums, Sums

_LOPSIDED = 16
"""Once one table is this many times as long, its runs are worth copying without a comparison."""
_STRIDE = 8
"""The keys in a cache line, which the search for a run's end skips at once."""


@tiered_kernel
def add(
    a_keys: Ints, a_sums: Sums, b_keys: Ints, b_sums: Sums, keys: OutInts, sums: OutSums
) -> int:
    """Write the sum of two tables and return its number of rows. Pass the longer one first."""
    i = j = written = 0
    lopsided = len(a_keys) > _LOPSIDED * len(b_keys)
    while i < len(a_keys) and j < len(b_keys):
        if lopsided:
            run = _run_below(a_keys, i, b_keys[j])
            written = _copy(a_keys, a_sums, i, run, keys, sums, written)
            i += run
        a, b, out = np.uint64(i), np.uint64(j), np.uint64(written)
        from_a, from_b = 1 * (a_keys[a] <= b_keys[b]), 1 * (b_keys[b] <= a_keys[a])
        keys[out] = min(a_keys[a], b_keys[b])
        for column in range(SUMS_PER_ROW):
            sums[out, column] = from_a * a_sums[a, column] + from_b * b_sums[b, column]
        i += from_a
        j += from_b
        written += 1
    written = _copy(a_keys, a_sums, i, len(a_keys) - i, keys, sums, written)
    return _copy(b_keys, b_sums, j, len(b_keys) - j, keys, sums, written)


@helper
def _run_below(keys: Ints, start: int, limit: int) -> int:
    """How many keys from ``start`` on lie below ``limit``, leaving at least one."""
    stop = start
    while stop + _STRIDE < len(keys) and keys[stop + _STRIDE] < limit:
        stop += _STRIDE
    while stop + 1 < len(keys) and keys[stop] < limit:
        stop += 1
    return stop - start


@helper
def _copy(
    keys: Ints, sums: Sums, start: int, count: int, out_keys: OutInts, out_sums: OutSums, at: int
) -> int:
    """Copy rows to position ``at``, and return the position after them."""
    for i in range(count):
        source, target = np.uint64(start + i), np.uint64(at + i)
        out_keys[target] = keys[source]
        for column in range(SUMS_PER_ROW):
            out_sums[target, column] = sums[source, column]
    return at + count
