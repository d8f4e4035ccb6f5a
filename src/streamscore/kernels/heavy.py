"""Finding the heavy bins, and what lies in them: earlier nodes and new rows."""

from __future__ import annotations

import numpy as np

from .codes import NEGATIVES, NO, OFFSETS, POSITIVES, YES
from .compiler import helper, kernel, tiered_kernel
from .keys import OCTAVE, key_of
from .nodes import first_from, put
from .types import Array, Codes, Floats, Ints, OutCodes, OutFloats, OutInts, Sums

BLOCK = 128
"""The rows that are passed over at once if none of them can be in a heavy bin."""


@tiered_kernel
def survey(sums: Sums) -> tuple[tuple[float, float], tuple[float, float]]:
    """For each class, its weight in all bins and in the fullest."""
    negatives = positives = most_negatives = most_positives = 0.0
    for row in range(len(sums)):
        negative, positive = sums[row, NEGATIVES], sums[row, POSITIVES]
        negatives, positives = negatives + negative, positives + positive
        most_negatives, most_positives = (
            max(most_negatives, negative),
            max(most_positives, positive),
        )
    return (negatives, most_negatives), (positives, most_positives)


@helper
def _is_single(sums: Sums, row: int | np.uint64, shift: int) -> bool:
    return shift <= OCTAVE and sums[row, OFFSETS] == 0


@tiered_kernel
def find(
    keys: Ints,
    sums: Sums,
    shift: int,
    side: int,
    fullest: float,
    most: float,
    top_share: float,
    heavy: OutInts,
    above: OutFloats,
) -> int:
    """The bins with over ``most`` of one class's weight, or over ``top_share`` of all above them.

    A share of 0 sets no limit. Writes them in order at the end of ``heavy``, each with that weight
    above, and returns where they start. A bin known to hold a single score has nothing to resolve.
    """
    start, so_far = len(keys), 0.0
    for step in range(len(keys)):
        row = np.uint64(len(keys) - 1 - step)
        if fullest <= most and (top_share == 0 or fullest <= top_share * so_far):
            break
        weight = sums[row, side]
        too_much = (weight > most) | ((top_share > 0) & (weight > top_share * so_far))
        if too_much and not _is_single(sums, row, shift):
            start -= 1
            heavy[start], above[start] = keys[row], so_far
        so_far += sums[row, NEGATIVES] + sums[row, POSITIVES]
    return start


@tiered_kernel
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
    block_keys: OutInts,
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
        block, codes, found = scores[start : start + BLOCK], truth[start : start + BLOCK], False
        for i in range(len(block)):
            found |= (codes[i] == NO) & (block[i] >= lowest) | (codes[i] == YES) & any_positives
        if not found:
            continue
        for i in range(len(block)):
            block_keys[i] = key_of(block[i], mirrored)
        for i in range(len(block)):  # A row is kept by moving on, which takes no branch.
            key = keys[np.uint64(front)] = keys[np.uint64(back)] = block_keys[i]
            if len(weights):
                kept[np.uint64(front)] = kept[np.uint64(back)] = weights[np.uint64(start + i)]
            marked = marks[_mark(key >> shift, marks)] & 1 << codes[i]
            front += marked >> NO & 1
            back -= marked >> YES & 1
    return front, back + 1


@helper
def _mark(key: int, marks: Codes) -> np.uint64:
    """Neighbouring bins never share one. The number of marks is a power of two."""
    return np.uint64((key ^ key >> 15 ^ key >> 30) & len(marks) - 1)
