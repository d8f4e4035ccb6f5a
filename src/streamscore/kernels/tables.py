"""Sorted tables: ascending keys with three sums each, stored flat as ``sums[3 * row + i]``.

In a sketch the sums are the negative weight, the positive weight, and the weighted offsets of
the rows from their bin's lower edge.
"""

from __future__ import annotations

import numpy as np

from .compiler import helper, kernel, tiered_kernel
from .keys import OFFSET_UNIT, key_of, offset_mask, offset_of
from .types import NO, SKIP, YES, Array, Codes, Floats, Ints, OutFloats, OutInts

_Bin = tuple[int, int, float, float, float]
"""The bin being filled: its row in the table, its key and its three sums."""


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
    for i in range(count):
        source, target = start + i, at + i
        out_keys[np.uint64(target)] = keys[np.uint64(source)]
        for c in range(3):
            out_sums[np.uint64(3 * target + c)] = sums[np.uint64(3 * source + c)]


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
        a, b = a_keys[np.uint64(i)], b_keys[np.uint64(j)]
        from_a, from_b = 1 * (a <= b), 1 * (b <= a)
        keys[np.uint64(n)] = min(a, b)
        for c in range(3):
            a_sum, b_sum = a_sums[np.uint64(3 * i + c)], b_sums[np.uint64(3 * j + c)]
            sums[np.uint64(3 * n + c)] = from_a * a_sum + from_b * b_sum
        i += from_a
        j += from_b
        n += 1
    _copy_rows(a_keys, a_sums, i, len(a_keys) - i, keys, sums, n)
    n += len(a_keys) - i
    _copy_rows(b_keys, b_sums, j, len(b_keys) - j, keys, sums, n)
    return n + len(b_keys) - j


@helper
def _pour(
    last: _Bin,
    key: int,
    poured: tuple[float, float, float],
    shift: int,
    keys: OutInts,
    sums: OutFloats,
) -> _Bin:
    """Add sums at ``key`` to the last bin written if they belong there, else to a new one."""
    row, current, negatives, positives, offsets = last
    same = 1 * ((row >= 0) & (current == key >> shift))
    row += 1 - same
    negatives = same * negatives + poured[0]
    positives = same * positives + poured[1]
    offsets = same * offsets + (
        poured[2] + (poured[0] + poured[1]) * offset_of(key, offset_mask(shift))
    )
    keys[np.uint64(row)] = key >> shift
    sums[np.uint64(3 * row)] = negatives
    sums[np.uint64(3 * row + 1)] = positives
    sums[np.uint64(3 * row + 2)] = offsets
    return row, key >> shift, negatives, positives, offsets


@tiered_kernel
def coarsen(
    fine_keys: Ints, fine_sums: Floats, fine: int, coarse: int, keys: OutInts, sums: OutFloats
) -> int:
    """Regroup bins from shift ``fine`` to shift ``coarse``. Return the number written."""
    last, dropped = (-1, 0, 0.0, 0.0, 0.0), offset_mask(coarse)
    for i in range(len(fine_keys)):
        edge = fine_keys[i] << fine
        # An edge between two steps is itself rounded up, which covers all rows of its bin.
        on_a_step = (edge & dropped) % (1 << OFFSET_UNIT) == 0
        offsets = fine_sums[3 * i + 2] if on_a_step and dropped else 0.0
        last = _pour(
            last, edge, (fine_sums[3 * i], fine_sums[3 * i + 1], offsets), coarse, keys, sums
        )
    return last[0] + 1


@kernel
def split(
    scores: Array, truth: Codes, weights: Floats, mirrored: bool, keys: OutInts, kept: OutFloats
) -> tuple[int, int]:
    """Write the keys of the negatives, then those of the positives. Return how many of each.

    Weights, if there are any, go to ``kept`` in the same order.
    """
    negatives = positives = 0
    for i in range(len(truth)):
        negatives += truth[i] == NO
        positives += truth[i] == YES
    next_negative, next_positive = 0, negatives
    for i in range(len(truth)):
        if truth[i] != SKIP:
            row = np.uint64(next_positive if truth[i] else next_negative)
            keys[row] = key_of(scores[i], mirrored)
            if len(weights):
                kept[row] = weights[i]
            next_positive += truth[i]
            next_negative += 1 - truth[i]
    return negatives, positives


@kernel
def collapse(
    row_keys: Ints, weights: Floats, negatives: int, shift: int, keys: OutInts, sums: OutFloats
) -> int:
    """Bin rows given as the sorted negatives, then the sorted positives. Empty weights are 1."""
    i, j, end, last = 0, negatives, len(row_keys), (-1, 0, 0.0, 0.0, 0.0)
    for _ in range(end):
        negative_key, positive_key = row_keys[np.uint64(i)], row_keys[np.uint64(min(j, end - 1))]
        positive = 1 * ((i == negatives) | ((j < end) & (positive_key < negative_key)))
        weight = weights[j if positive else i] if len(weights) else 1.0
        poured = weight * (1 - positive), weight * positive, 0.0
        last = _pour(last, positive_key if positive else negative_key, poured, shift, keys, sums)
        i += 1 - positive
        j += positive
    return last[0] + 1


@helper
def occupied(keys: Ints, extra_shift: int) -> int:
    """The number of bins left after dropping ``extra_shift`` more bits."""
    count = 1
    for i in range(len(keys) - 1):
        count += (keys[np.uint64(i + 1)] ^ keys[i]) >> extra_shift != 0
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
