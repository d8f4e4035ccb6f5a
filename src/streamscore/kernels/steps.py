"""Both classes' nodes laid out as steps: bins of uneven widths, which do not nest."""

from __future__ import annotations

import numpy as np

from .codes import NEGATIVES, OFFSETS, POSITIVES
from .compiler import helper, kernel
from .keys import INFINITY_BITS
from .types import Codes, Floats, Ints, OutInts, OutSums, Sums

_PAST_ALL_KEYS = 2**63 - 1


@helper
def highest_key(low: int, shift: int) -> int:
    """The last key of a node, or that of infinity."""
    return min(low | ~(-1 << np.int64(shift)), INFINITY_BITS)  # type: ignore[return-value]


@kernel
def lay_out(
    a_lows: Ints, a_shifts: Codes, b_lows: Ints, b_shifts: Codes, edges: OutInts, names: OutInts
) -> int:
    """Write the key at which each step starts, then one past them all. Return how many steps.

    A step starts at each node's low key. A single score is a step of its own, so another starts
    just past it. No threshold can part those two, so both get that score's key as their name.
    """
    i = j = count = 0
    while i < len(a_lows) or j < len(b_lows):
        a_low = a_lows[np.uint64(i)] if i < len(a_lows) else _PAST_ALL_KEYS
        b_low = b_lows[np.uint64(j)] if j < len(b_lows) else _PAST_ALL_KEYS
        low, single = min(a_low, b_low), False
        while i < len(a_lows) and a_lows[np.uint64(i)] == low:
            i, single = i + 1, single | (a_shifts[np.uint64(i)] == 0)
        while j < len(b_lows) and b_lows[np.uint64(j)] == low:
            j, single = j + 1, single | (b_shifts[np.uint64(j)] == 0)
        if count and edges[count - 1] == low:  # It is the key just past a single score.
            count -= 1
        edges[count] = names[count] = low
        edges[count + 1], names[count + 1] = low + 1, low
        count += 1 + single
    edges[count] = _PAST_ALL_KEYS
    return count


@kernel
def spread(
    lows: Ints,
    shifts: Codes,
    weights: Floats,
    edges: Ints,
    side: int,
    first: OutInts,
    last: OutInts,
    sums: OutSums,
) -> None:
    """Share each node's weight out evenly over the steps it spans, and note the first and last.

    A whole weight is shared in whole numbers.
    """
    start = 0
    for node in range(len(lows)):
        low, high, weight = lows[node], highest_key(lows[node], shifts[node]), weights[node]
        while edges[np.uint64(start)] < low:
            start += 1
        step, given = start, 0.0
        while edges[np.uint64(step + 1)] <= high:
            due = weight * (float(edges[step + 1] - low) / (float(high - low) + 1))
            due = np.floor(due + 0.5) if weight == np.floor(weight) else due
            sums[step, side] += due - given
            step, given = step + 1, due
        sums[np.uint64(step), side] += weight - given
        first[node], last[node] = start, step


@kernel
def occupied(edges: Ints, names: Ints, shared: Sums, keys: OutInts, sums: OutSums) -> int:
    """The steps that got some weight, by name. As in bins, an offset of 0 marks a single score."""
    count = 0
    for step in range(len(shared)):
        negatives, positives, row = (
            shared[step, NEGATIVES],
            shared[step, POSITIVES],
            np.uint64(count),
        )
        keys[row], sums[row, NEGATIVES], sums[row, POSITIVES] = names[step], negatives, positives
        sums[row, OFFSETS] = edges[step + 1] - 1 != edges[step]
        count += negatives + positives > 0
    return count
