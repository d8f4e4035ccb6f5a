"""Loops over multiclass rows: their labels, their highest scores, and the pairs of the two.

Scores come as the bits of their floats, in signed integers of the same width. One kernel then
serves every format, bfloat16 too, and its maxima vectorise, which those of floats do not.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .codes import NO_CLASS
from .compiler import helper, kernel
from .types import Array, Classes, OutArray, OutClasses, OutInts

BLOCK = 1024
"""The rows whose best class so far stays in the cache while the classes go by."""


@kernel
def check_classes(
    labels: Array, width: int, ignoring: bool, ignored: int, positions: OutClasses
) -> bool:
    """Copy labels that are their own positions. Say whether all were, or were ignored."""
    unknown: Any = False
    for i in range(len(labels)):
        label = np.int64(labels[i])
        skipped = ignoring & (label == ignored)
        positions[i] = NO_CLASS if skipped else label
        unknown |= (not skipped) & ((label < 0) | (label >= width))
    return not unknown


@kernel
def count_pairs(truth: Classes, predicted: Classes, width: int, matrix: OutInts) -> None:
    """Count into a matrix whose first row and column are for NO_CLASS."""
    for i in range(len(truth)):
        matrix[np.uint64((truth[i] - NO_CLASS) * (width + 1) + predicted[i] - NO_CLASS)] += 1


@helper
def _ordered(bits: Any, like: Array) -> Any:
    """An integer in the order of the float, in which both zeros agree and NaN is past infinity."""
    narrow = like.dtype.type
    return narrow(np.iinfo(like.dtype).min - bits if bits < 0 else bits)


@kernel
def rank_long_rows(
    bits: Array, truth: Classes, limits: Array, top: OutClasses, ranks: OutClasses
) -> bool:
    """Find each row's first maximum and, if there is room for ``ranks``, its true class's rank.

    As in scikit-learn, a tie in rank goes to the later class. A skipped row ranks last. Returns
    whether all scores lie within the two ``limits``.
    """
    width, within = len(bits) // len(top), True
    for row in range(len(top)):
        values = bits[row * width : (row + 1) * width]
        lowest = highest = _ordered(values[0], bits)
        for column in range(width):
            value = _ordered(values[column], bits)
            lowest, highest = min(lowest, value), max(highest, value)
        within &= (lowest >= _ordered(limits[0], bits)) & (highest <= _ordered(limits[1], bits))
        first = np.int32(width)
        for column in range(width):
            is_highest = _ordered(values[column], bits) == highest
            first = min(first, np.int32(column if is_highest else width))
        top[row] = first
        if len(ranks):
            own, ahead = _ordered(values[truth[row]], bits), np.int32(0)
            for column in range(width):
                later = np.int32(column) > truth[row]
                ahead = np.int32(ahead + _is_ahead(_ordered(values[column], bits), own, later))
            ranks[row] = width if truth[row] == NO_CLASS else ahead
    return within


@helper
def _is_ahead(value: Any, own: Any, later: Any) -> Any:
    return (value > own) | ((value == own) & later)


@kernel
def rank_side_by_side(
    bits: Array,
    width: int,
    row_step: int,
    class_step: int,
    truth: Classes,
    limits: Array,
    best: OutArray,
    top: OutClasses,
    ranks: OutClasses,
) -> bool:
    """The same, a block of rows at a time: for short rows, or classes that lie in planes."""
    lowest = highest = _ordered(bits[0], bits)
    for start in range(0, len(top), BLOCK):
        tops = top[start : start + BLOCK]
        for column in range(width):
            values = bits[start * row_step + column * class_step :]
            for i in range(len(tops)):
                value = _ordered(values[np.uint64(i * row_step)], bits)
                lowest, highest = min(lowest, value), max(highest, value)
                is_higher = (column == 0) | (value > best[i])
                tops[i], best[i] = column if is_higher else tops[i], value if is_higher else best[i]
        ahead, true = ranks[start : start + BLOCK], truth[start : start + BLOCK]
        for i in range(len(ahead)):
            best[i] = _ordered(bits[(start + i) * row_step + max(true[i], 0) * class_step], bits)
            ahead[i] = width if true[i] == NO_CLASS else 0
        for column in range(width):
            values = bits[start * row_step + column * class_step :]
            for i in range(len(ahead)):
                value = _ordered(values[np.uint64(i * row_step)], bits)
                ahead[i] += _is_ahead(value, best[i], column > true[i])
    return bool((lowest >= _ordered(limits[0], bits)) & (highest <= _ordered(limits[1], bits)))
