"""Finding the heavy bins, and what lies in them: earlier nodes and new rows."""

from __future__ import annotations

import numpy as np

from .codes import NEGATIVES, NO, OFFSETS, POSITIVES, YES
from .compiler import brief_tiered_kernel, helper, kernel
from .keys import OCTAVE, key_of
from .nodes import first_from, put
from .types import Array, Codes, Floats, Ints, OutCodes, OutFloats, OutInts, Sums

BLOCK = 128
"""The rows that are passed over at once if none of them can be in a heavy bin."""
_SPIKE_FACTOR = 8
"""Smooth scores do not jump, so a bin this many times as heavy as its neighbour is a spike."""


@helper
def _is_single(sums: Sums, row: int | np.uint64, shift: int) -> bool:
    return shift <= OCTAVE and sums[row, OFFSETS] == 0


@helper
def _is_spike(keys: Ints, sums: Sums, row: np.uint64) -> bool:
    upper = np.uint64(min(int(np.int64(row)) + 1, len(keys) - 1))
    beside = (sums[upper, NEGATIVES] + sums[upper, POSITIVES]) * (keys[upper] == keys[row] + 1)
    return bool(sums[row, NEGATIVES] + sums[row, POSITIVES] > _SPIKE_FACTOR * beside)


@helper
def _survey(sums: Sums) -> tuple[float, float, float, float]:
    """The negative and the positive weight in all bins, and the most of each in one."""
    negatives = positives = most_negatives = most_positives = 0.0
    for row in range(len(sums)):
        negative, positive = sums[row, NEGATIVES], sums[row, POSITIVES]
        negatives, most_negatives = negatives + negative, max(most_negatives, negative)
        positives, most_positives = positives + positive, max(most_positives, positive)
    return negatives, positives, most_negatives, most_positives


@brief_tiered_kernel
def find(
    keys: Ints,
    sums: Sums,
    shift: int,
    bin_share: float,
    spike_share: float,
    node_share: float,
    top_share: float,
    of_negatives: OutInts,
    of_positives: OutInts,
    above: OutFloats,
) -> tuple[tuple[int, float], tuple[int, float]]:
    """Write the bins that are heavy for each class, in order at the end of its array.

    Those hold over ``bin_share`` of it. For positives, ``spike_share`` is enough in a spike. For
    negatives, ``node_share`` is enough among heavy positives, and so is ``top_share`` of all the
    weight above, which is written too. A bin known to hold one score has nothing to resolve.
    Returns where each class's bins start, and its weight.
    """
    negatives, positives, most_negatives, most_positives = _survey(sums)
    all_light = (
        most_negatives <= bin_share * negatives and most_positives <= spike_share * positives
    )
    first_negative = first_positive = len(keys)
    so_far = 0.0
    for step in range(len(keys)):
        if all_light and most_negatives <= top_share * so_far:
            break
        row = np.uint64(len(keys) - 1 - step)
        negative, positive = sums[row, NEGATIVES], sums[row, POSITIVES]
        limit = bin_share * negatives
        is_heavy = positive > spike_share * positives and (
            positive > bin_share * positives or _is_spike(keys, sums, row)
        )
        if is_heavy and not _is_single(sums, row, shift):
            first_positive -= 1
            of_positives[first_positive], limit = keys[row], node_share * negatives
        if negative > min(limit, top_share * so_far) and not _is_single(sums, row, shift):
            first_negative -= 1
            of_negatives[first_negative], above[first_negative] = keys[row], so_far
        so_far += negative + positive
    return (first_negative, negatives), (first_positive, positives)


@brief_tiered_kernel
def gather(
    heavy: Ints,
    heavy_shift: int,
    side: int,
    keys: Ints,
    sums: Sums,
    shift: int,
    lows: Ints,
    shifts: Codes,
    weights: Floats,
    out_lows: OutInts,
    out_shifts: OutCodes,
    out_weights: OutFloats,
) -> int:
    """What some finer bins and their nodes hold of one class inside the ``heavy`` bins.

    A bin that has nodes gives those. Any other is a node itself.
    """
    out, row, node, count = (out_lows, out_shifts, out_weights), 0, 0, 0
    finer_by = heavy_shift - shift
    for key in heavy:
        row = first_from(keys, row, len(keys), key << finer_by)
        while row < len(keys) and keys[row] >> finer_by == key:
            node = first = first_from(lows, node, len(lows), keys[row] << shift)
            while node < len(lows) and lows[node] >> shift == keys[row]:
                count = put(out, count, lows[node], shifts[node], weights[node])
                node += 1
            if node == first and sums[row, side] > 0:
                span = 0 if _is_single(sums, row, shift) else shift
                count = put(out, count, keys[row] << shift, span, sums[row, side])
            row += 1
    return count


@kernel
def sift(
    scores: Array,
    truth: Codes,
    weights: Floats,
    mirrored: bool,
    shift: int,
    heavy_negatives: Ints,
    heavy_positives: Ints,
    floor: Array,
    marks: OutCodes,
    block: OutInts,
    keys: OutInts,
    kept: OutFloats,
) -> tuple[int, int]:
    """Write the keys and any weights of the rows whose bin is heavy for their class.

    Negatives go to the front and positives to the back. Returns where those end and these start.
    No such negative scores below ``floor[0]``. Bins are looked up by their hash alone, in ``marks``
    that start as zeros, so a few other rows come too.
    """
    for key in heavy_negatives:
        marks[_mark(key, marks)] |= 1 << NO
    for key in heavy_positives:
        marks[_mark(key, marks)] |= 1 << YES
    front, back, lowest, any_positives = 0, len(keys) - 1, floor[0], len(heavy_positives) > 0
    for start in range(0, len(scores), BLOCK):
        values, codes, possible = scores[start : start + BLOCK], truth[start : start + BLOCK], False
        for i in range(len(values)):
            possible |= (codes[i] == NO) & (values[i] >= lowest)
            possible |= (codes[i] == YES) & any_positives
        if not possible:
            continue
        for i in range(len(values)):
            block[i] = _mark(key_of(values[i], mirrored) >> shift, marks)
        found = 0
        for i in range(len(values)):  # A row is kept by moving on, which takes no branch.
            is_marked = (marks[np.uint64(block[i])] >> codes[i]) & 1
            block[np.uint64(found)] = i
            found += is_marked
        for i in range(found):
            row = np.uint64(block[i])
            place = np.uint64(back if codes[row] else front)
            keys[place] = key_of(values[row], mirrored)
            if len(weights):
                kept[place] = weights[np.uint64(start + block[i])]
            front, back = front + 1 - codes[row], back - codes[row]
    return front, back + 1


@helper
def _mark(key: int, marks: Codes) -> np.uint64:
    """Neighbouring bins never share one. The number of marks is a power of two."""
    return np.uint64((key ^ (key >> 15) ^ (key >> 30)) & (len(marks) - 1))
