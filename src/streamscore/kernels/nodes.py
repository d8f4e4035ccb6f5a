"""One class's weight in nodes: adding two lists of them, and compressing one.

A node is the range of ``2**shift`` keys from its ``low`` one, which is a multiple of that. Two
nodes are apart or nested. They are listed by low key, and a node before those inside it.
"""

from __future__ import annotations

import numpy as np

from .compiler import helper, tiered_kernel
from .types import Codes, Floats, Ints, OutCodes, OutFloats, OutInts

_OutNodes = tuple[OutInts, OutCodes, OutFloats]

_WAITING_FIELDS = 3
STACK = _WAITING_FIELDS * 64
"""Room for the upper halves that wait during a descent, which is one for each bit of a key."""
_NO_POOL = -1


@helper
def first_from(keys: Ints, start: int, stop: int, key: int) -> int:
    """The first position in ``[start, stop)`` whose key is at least ``key``, or ``stop``."""
    if start < stop and keys[start] >= key:
        return start
    if start + 1 < stop and keys[start + 1] >= key:  # Neighbours are asked for most often.
        return start + 1
    while start < stop:
        middle = (start + stop) >> 1
        if keys[np.uint64(middle)] < key:
            start = middle + 1
        else:
            stop = middle
    return start


@helper
def put(out: _OutNodes, at: int, low: int, shift: int, weight: float) -> int:
    """Write a node, and return the position of the next."""
    position = np.uint64(at)
    out[0][position], out[1][position], out[2][position] = low, shift, weight
    return at + 1


@tiered_kernel
def add(
    a_lows: Ints,
    a_shifts: Codes,
    a_weights: Floats,
    b_lows: Ints,
    b_shifts: Codes,
    b_weights: Floats,
    lows: OutInts,
    shifts: OutCodes,
    weights: OutFloats,
) -> int:
    """Both lists as one. The first may be sorted rows: no shifts for 0, and no weights for 1."""
    out, i, j, count = (lows, shifts, weights), 0, 0, 0
    while i < len(a_lows):
        low, shift = a_lows[np.uint64(i)], a_shifts[i] if len(a_shifts) else 0
        weight = a_weights[i] if len(a_weights) else 1.0
        i += 1
        while not len(a_shifts) and i < len(a_lows) and a_lows[np.uint64(i)] == low:
            weight += a_weights[i] if len(a_weights) else 1.0
            i += 1
        while j < len(b_lows) and b_lows[np.uint64(j)] <= low:
            at = np.uint64(j)
            if b_lows[at] < low or b_shifts[at] > shift:
                count = put(out, count, b_lows[at], b_shifts[at], b_weights[at])
            elif b_shifts[at] == shift:
                weight += b_weights[at]
            else:
                break
            j += 1
        count = put(out, count, low, shift, weight)
    for rest in range(j, len(b_lows)):
        count = put(out, count, b_lows[rest], b_shifts[rest], b_weights[rest])
    return count


@tiered_kernel
def compress(
    lows: Ints,
    shifts: Codes,
    weights: Floats,
    heavy: Ints,
    above: Floats,
    shift: int,
    most: float,
    top_share: float,
    squeeze: bool,
    weight_from: OutFloats,
    stack: OutInts,
    out_lows: OutInts,
    out_shifts: OutCodes,
    out_weights: OutFloats,
) -> int:
    """Halve each heavy bin again and again, and make one node of each range that is light.

    Light is at most ``most``, and at most ``top_share`` of the weight above unless that is 0. Nodes
    in other bins are dropped. A range that is halved many times with little on one side leaves
    many small nodes. To ``squeeze`` is to pool those in nodes around them, up to ``most`` in each.
    """
    out, count, stop = (out_lows, out_shifts, out_weights), 0, 0
    so_far = weight_from[len(lows)] = 0.0
    for node in range(len(lows) - 1, -1, -1):
        so_far += weights[np.uint64(node)]
        weight_from[np.uint64(node)] = so_far
    for index in range(len(heavy)):
        i = first_from(lows, stop, len(lows), heavy[index] << shift)
        stop = _end_of_bin(lows, i, heavy[index], shift)
        j, span, pool, waiting = stop, shift, _NO_POOL, 0  # Nodes i to j lie in the range at hand.
        while i < j or waiting:
            if i == j:
                waiting -= _WAITING_FIELDS
                i, j, span, pool = stack[waiting], stack[waiting + 1], stack[waiting + 2], _NO_POOL
            while span > shifts[i] and (lows[i] ^ lows[j - 1]) >> (span - 1) == 0:
                span -= 1  # To the smallest range around them.
            low, limit = lows[i] >> span << span, most
            if top_share > 0:
                limit = min(most, top_share * (above[index] + (weight_from[j] - weight_from[stop])))
            has_own_node = (
                count > 0 and out_shifts[count - 1] == span and out_lows[count - 1] == low
            )
            if j == i + 1 or (not has_own_node and _is_light(weight_from, i, j, limit)):
                count, i = put(out, count, low, span, _sum(weights, i, j)), j
            elif shifts[i] == span:  # The range has a node of its own.
                pool, count = _pooled(
                    out, count, pool if squeeze else _NO_POOL, (low, span), weights[i], most
                )
                i += 1
            else:
                middle = first_from(lows, i, j, low + (1 << (span - 1)))
                lower_is_light = _is_light(weight_from, i, middle, most)
                if squeeze and lower_is_light != _is_light(weight_from, middle, j, most):
                    light = _sum(weights, i, middle) if lower_is_light else _sum(weights, middle, j)
                    pool, count = _pooled(out, count, pool, (low, span), light, most)
                    if pool != _NO_POOL:
                        i, j = (middle, j) if lower_is_light else (i, middle)
                        continue
                stack[waiting], stack[waiting + 1], stack[waiting + 2] = middle, j, span
                j, pool, waiting = middle, _NO_POOL, waiting + _WAITING_FIELDS
    return count


@helper
def _pooled(
    out: _OutNodes, count: int, pool: int, around: tuple[int, int], weight: float, most: float
) -> tuple[int, int]:
    """Add weight to the node ``pool``, or to a new one ``around`` it. Return that and the count.

    There is no pool if the last is full and has that very range.
    """
    (low, shift), (_, shifts, weights) = around, out
    if pool != _NO_POOL and weights[pool] + weight <= most:
        weights[pool] += weight
        return pool, count
    if pool != _NO_POOL and shifts[pool] == shift:
        return _NO_POOL, count
    return count, put(out, count, low, shift, weight)


@helper
def _end_of_bin(lows: Ints, start: int, key: int, shift: int) -> int:
    """The position after the last node in a bin."""
    if lows[len(lows) - 1] >> shift <= key:  # The highest bin has no key above it to search for.
        return len(lows)
    return first_from(lows, start, len(lows), (key + 1) << shift)


@helper
def _is_light(weight_from: Floats, start: int, stop: int, limit: float) -> bool:
    return weight_from[np.uint64(start)] - weight_from[np.uint64(stop)] <= limit  # type: ignore[no-any-return]


@helper
def _sum(weights: Floats, start: int, stop: int) -> float:
    """Added up afresh, as a difference of running sums would lose small weights."""
    total = 0.0
    for i in range(start, stop):
        total += weights[np.uint64(i)]
    return total
