"""Sorted tables: ascending keys with three sums each, stored flat as ``sums[3 * row + i]``.

In a sketch the sums are the negative weight, the positive weight, and the weighted offsets of
the rows from their bin's lower edge.
"""

from __future__ import annotations

from .compiler import helper, kernel, tiered_kernel
from .keys import OFFSET_UNIT, offset_mask, offset_of
from .types import Floats, Ints, OutFloats, OutInts


@helper
def _copy_rows(
    keys: Ints,
    sums: Floats,
    start: int,
    count: int,
    out_keys: OutInts,
    out_sums: OutFloats,
    at: int,
) -> None:
    source_keys, target_keys = keys[start:], out_keys[at:]
    for i in range(count):
        target_keys[i] = source_keys[i]
    source, target = sums[3 * start :], out_sums[3 * at :]
    for i in range(3 * count):
        target[i] = source[i]


@tiered_kernel
def merge(
    a_keys: Ints, a_sums: Floats, b_keys: Ints, b_sums: Floats, keys: OutInts, sums: OutFloats
) -> int:
    """Add two tables and return the number of rows written. Pass the longer one first."""
    i = j = n = 0
    lopsided = len(a_keys) > 16 * len(b_keys)
    while i < len(a_keys) and j < len(b_keys):
        if lopsided:
            run = 0
            while i + run + 8 < len(a_keys) and a_keys[i + run + 8] < b_keys[j]:
                run += 8
            while i + run + 1 < len(a_keys) and a_keys[i + run] < b_keys[j]:
                run += 1
            _copy_rows(a_keys, a_sums, i, run, keys, sums, n)
            i += run
            n += run
        # Multiplying by 0 or 1 stands in for branches that no processor could predict.
        from_a = 1 * (a_keys[i] <= b_keys[j])
        from_b = 1 * (b_keys[j] <= a_keys[i])
        keys[n] = min(a_keys[i], b_keys[j])
        for column in range(3):
            sums[3 * n + column] = from_a * a_sums[3 * i + column] + from_b * b_sums[3 * j + column]
        i += from_a
        j += from_b
        n += 1
    _copy_rows(a_keys, a_sums, i, len(a_keys) - i, keys, sums, n)
    n += len(a_keys) - i
    _copy_rows(b_keys, b_sums, j, len(b_keys) - j, keys, sums, n)
    return n + len(b_keys) - j


@helper
def _pour(
    key: int,
    negative: float,
    positive: float,
    offsets: float,
    shift: int,
    keys: OutInts,
    sums: OutFloats,
    last: int,
) -> int:
    """Add weight at ``key`` to row ``last`` if that is its bin, else to the next. Return the row."""
    same = 1 * ((last >= 0) & (keys[max(last, 0)] == key >> shift))
    before, row = 3 * max(last, 0), last + 1 - same
    keys[row] = key >> shift
    offsets += (negative + positive) * offset_of(key, offset_mask(shift))
    sums[3 * row] = same * sums[before] + negative
    sums[3 * row + 1] = same * sums[before + 1] + positive
    sums[3 * row + 2] = same * sums[before + 2] + offsets
    return row


@tiered_kernel
def coarsen(
    fine_keys: Ints, fine_sums: Floats, fine: int, coarse: int, keys: OutInts, sums: OutFloats
) -> int:
    """Regroup bins from shift ``fine`` to shift ``coarse``. Return the number written."""
    last = -1
    keys[0] = sums[0] = sums[1] = sums[2] = 0
    for i in range(len(fine_keys)):
        edge = fine_keys[i] << fine
        # An edge between two steps is itself rounded up, which covers all rows of its bin.
        on_a_step = (edge & offset_mask(coarse)) % (1 << OFFSET_UNIT) == 0
        offsets = fine_sums[3 * i + 2] if on_a_step and offset_mask(coarse) else 0.0
        last = _pour(
            edge, fine_sums[3 * i], fine_sums[3 * i + 1], offsets, coarse, keys, sums, last
        )
    return last + 1


@kernel
def collapse(
    row_keys: Ints, weights: Floats, negatives: int, shift: int, keys: OutInts, sums: OutFloats
) -> int:
    """Bin rows given as the sorted negatives, then the sorted positives. Empty weights are 1."""
    i, j, end, last = 0, negatives, len(row_keys), -1
    keys[0] = sums[0] = sums[1] = sums[2] = 0
    for _ in range(end):
        positive = 1 * ((i == negatives) | ((j < end) & (row_keys[min(j, end - 1)] < row_keys[i])))
        row = j if positive else i
        weight = weights[row] if len(weights) else 1.0
        last = _pour(
            row_keys[row], weight * (1 - positive), weight * positive, 0.0, shift, keys, sums, last
        )
        i += 1 - positive
        j += positive
    return last + 1


@helper
def occupied(keys: Ints, extra_shift: int) -> int:
    """The number of bins left after dropping ``extra_shift`` more bits."""
    count, following = 1, keys[1:]
    for i in range(len(following)):
        count += (following[i] ^ keys[i]) >> extra_shift != 0
    return count


@tiered_kernel
def shift_to_fit(keys: Ints, max_bins: int, most: int) -> int:
    """The fewest bits to drop, up to ``most``, that leave at most ``max_bins`` bins."""
    too_few, enough, trial = 0, most, 1
    while enough - too_few > 1:
        if occupied(keys, trial) <= max_bins:
            enough = trial
        else:
            too_few = trial
        trial = (too_few + enough) // 2
    return enough
