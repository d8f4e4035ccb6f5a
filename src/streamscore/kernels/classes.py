"""Loops over multiclass rows: their labels, their highest scores, and the pairs of the two.

Scores come as the bits of their floats, in signed integers of the same width. One kernel then
serves every format, bfloat16 too, and its maxima vectorise, which those of floats do not.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .codes import NO, NO_CLASS, YES
from .compiler import helper, kernel
from .types import Array, Classes, OutArray, OutClasses, OutCodes, OutInts

BLOCK = 1024
"""The rows whose best class so far stays in the cache while the classes go by."""
LANES = 4
"""Neighbouring pixels mostly share a cell. Taking turns, they need not wait for each other."""
_STRETCH = 512
"""A long row is searched for its maximum's position only in the stretch that holds it."""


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
    """Count into a matrix whose first row and column are for NO_CLASS, with LANES counts a cell."""
    for i in range(len(truth)):
        cell = (truth[i] - NO_CLASS) * (width + 1) + predicted[i] - NO_CLASS
        matrix[np.uint64(LANES * cell + (i & (LANES - 1)))] += 1


@kernel
def pick_true_and_top(
    scores: Array, truth: Classes, top: Classes, codes: OutCodes, picked: OutArray
) -> None:
    """From scores that lie class by class, each row's for its true class, then for its top one.

    The first all count as positives, and the second where the two classes are the same.
    """
    rows = len(truth)
    top_codes, top_scores = codes[rows:], picked[rows:]
    for i in range(rows):
        picked[i] = scores[np.uint64(truth[i] * rows + i)]
        top_scores[i] = scores[np.uint64(top[i] * rows + i)]
    for i in range(rows):
        codes[i], top_codes[i] = YES, YES if top[i] == truth[i] else NO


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

    As in scikit-learn, a tie in rank goes to the later class. A skipped row ranks past all. Returns
    whether all scores lie within the two ``limits``.
    """
    width, lowest = len(bits) // len(top), _ordered(bits[0], bits)
    highest_of_all = lowest
    for row in range(len(top)):
        values, true = bits[row * width : (row + 1) * width], truth[row]
        own, ahead = _ordered(values[true], bits), 0
        highest, best_start = _ordered(values[0], bits), 0
        for start in range(0, width, _STRETCH):
            stretch, before = values[start : start + _STRETCH], highest
            for i in range(len(stretch)):
                value = _ordered(stretch[i], bits)
                lowest, highest = min(lowest, value), max(highest, value)
            if len(ranks):
                ahead += _count_ahead(stretch, own, np.int32(true - start))
            best_start = start if highest > before else best_start
        stretch, first = values[best_start : best_start + _STRETCH], np.int32(_STRETCH)
        for i in range(len(stretch)):
            first = min(first, np.int32(i if _ordered(stretch[i], bits) == highest else _STRETCH))
        top[row], highest_of_all = best_start + first, max(highest_of_all, highest)
        if len(ranks):
            ranks[row] = width if true == NO_CLASS else ahead
    return _are_within(lowest, highest_of_all, limits)


@helper
def _are_within(lowest: Any, highest: Any, limits: Array) -> bool:
    return bool(lowest >= _ordered(limits[0], limits) and highest <= _ordered(limits[1], limits))


@helper
def _count_ahead(stretch: Array, own: Any, own_position: np.int32) -> int:
    ahead = np.int32(0)
    for i in range(len(stretch)):
        later = np.int32(i) > own_position
        ahead = np.int32(ahead + _is_ahead(_ordered(stretch[i], stretch), own, later))
    return int(ahead)


@helper
def _is_ahead(value: Any, own: Any, later: Any) -> Any:
    return (value > own) | ((value == own) & later)


@kernel
def rank_side_by_side(
    bits: Array,
    width: int,
    stride: int,
    truth: Classes,
    limits: Array,
    best: OutArray,
    top: OutClasses,
    ranks: OutClasses,
) -> bool:
    """The same for scores that lie class by class, each class ``stride`` after the last."""
    lowest = highest = _ordered(bits[0], bits)
    for start in range(0, len(top), BLOCK):
        tops = top[start : start + BLOCK]
        for column in range(width):
            values = bits[column * stride + start :]
            for i in range(len(tops)):
                value = _ordered(values[i], bits)
                lowest, highest = min(lowest, value), max(highest, value)
                is_higher = (column == 0) | (value > best[i])
                tops[i], best[i] = column if is_higher else tops[i], value if is_higher else best[i]
        if not len(ranks):
            continue
        ahead, true = ranks[start : start + BLOCK], truth[start : start + BLOCK]
        for i in range(len(ahead)):
            best[i] = _ordered(bits[max(true[i], 0) * stride + start + i], bits)
            ahead[i] = width if true[i] == NO_CLASS else 0
        for column in range(width):
            values = bits[column * stride + start :]
            for i in range(len(ahead)):
                ahead[i] += _is_ahead(_ordered(values[i], bits), best[i], column > true[i])
    return _are_within(lowest, highest, limits)
