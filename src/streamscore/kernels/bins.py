"""Sorted rows into bins, and bins into coarser ones."""

from __future__ import annotations

import numpy as np

from .codes import NEGATIVES, NO, OFFSETS, POSITIVES, SKIP, YES
from .compiler import helper, kernel, tiered_kernel
from .keys import OFFSET_UNIT, key_of, offset_mask, offset_of
from .types import Array, Codes, Floats, Ints, OutFloats, OutInts, OutSums, Sums

_Sums = tuple[float, float, float]
_OpenBin = tuple[int, int, _Sums]
"""The last bin written, kept in registers: its row in the table, its key and its sums."""
_NO_BIN_YET: _OpenBin = (-1, 0, (0.0, 0.0, 0.0))


@helper
def _append(
    last: _OpenBin, key: int, added: _Sums, shift: int, keys: OutInts, sums: OutSums
) -> _OpenBin:
    """Add sums at ``key`` to the last bin if they belong there, and otherwise to a new one."""
    row, last_key, so_far = last
    same = 1 * ((row >= 0) & (last_key == key >> shift))
    row += 1 - same
    offset = (added[NEGATIVES] + added[POSITIVES]) * offset_of(key, offset_mask(shift))
    negatives = same * so_far[NEGATIVES] + added[NEGATIVES]
    positives = same * so_far[POSITIVES] + added[POSITIVES]
    offsets = same * so_far[OFFSETS] + (added[OFFSETS] + offset)
    out = np.uint64(row)
    keys[out] = key >> shift
    sums[out, NEGATIVES], sums[out, POSITIVES], sums[out, OFFSETS] = negatives, positives, offsets
    return row, key >> shift, (negatives, positives, offsets)


@tiered_kernel
def coarsen(
    fine_keys: Ints, fine_sums: Sums, fine: int, coarse: int, keys: OutInts, sums: OutSums
) -> int:
    """Regroup bins from shift ``fine`` to shift ``coarse``. Return the number written."""
    last, dropped = _NO_BIN_YET, offset_mask(coarse)
    for i in range(len(fine_keys)):
        edge = fine_keys[i] << fine
        # An edge between two steps is itself rounded up, which covers all rows of its bin.
        on_a_step = (edge & dropped) % (1 << OFFSET_UNIT) == 0
        offsets = fine_sums[i, OFFSETS] if on_a_step and dropped else 0.0
        added = fine_sums[i, NEGATIVES], fine_sums[i, POSITIVES], offsets
        last = _append(last, edge, added, coarse, keys, sums)
    return last[0] + 1


@kernel
def keys_by_class(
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


@helper
def binned(
    row_keys: Ints, weights: Floats, negatives: int, shift: int, keys: OutInts, sums: OutSums
) -> int:
    """Bin rows given as the sorted negatives, then the sorted positives. Empty weights are 1."""
    i, j, end, last = 0, negatives, len(row_keys), _NO_BIN_YET
    for _ in range(end):
        negative_key, positive_key = row_keys[np.uint64(i)], row_keys[np.uint64(min(j, end - 1))]
        positive = 1 * ((i == negatives) | ((j < end) & (positive_key < negative_key)))
        weight = weights[j if positive else i] if len(weights) else 1.0
        added = weight * (1 - positive), weight * positive, 0.0
        last = _append(last, positive_key if positive else negative_key, added, shift, keys, sums)
        i += 1 - positive
        j += positive
    return last[0] + 1


bin_sorted = kernel(binned)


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
