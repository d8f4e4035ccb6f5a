"""Loops over incoming rows: encode labels, check scores, count the confusion cells."""

from __future__ import annotations

import numpy as np

from .codes import (
    CELLS,
    MOMENTS,
    NO,
    PREDICTIONS,
    ROWS,
    SKIP,
    SQUARED_WEIGHT,
    SUMS_PER_ROW,
    TRUE_NEGATIVE,
    TRUE_POSITIVE,
    UNDECIDED,
    UNKNOWN,
    WEIGHT,
    YES,
)
from .compiler import helper, kernel
from .types import Array, Codes, Floats, Ints, OutArray, OutCodes, OutFloats, OutInts, OutSums

MAX_WEIGHT = 1e100
"""Its square, summed over any number of rows, is still finite."""

_COUNTER_BITS = 10
"""Six counters of this width fit in one integer."""
_ROWS_PER_COUNT = 960
"""The most rows that those counters can take, in whole vectors."""
_STRIP = 64
"""A strip of this many rows stays in the cache across its columns."""


@helper
def encode(labels: Array, positive: int, negative: int, ignored: int, truth: OutCodes) -> bool:
    """Write each label's code and say whether all were known. Pass ``positive`` for "none"."""
    seen = 0
    for i in range(len(labels)):
        label = labels[i]
        other = NO if label == negative else SKIP if label == ignored else UNKNOWN
        truth[i] = YES if label == positive else other
        seen |= (label != positive) & (other == UNKNOWN)
    return not seen


@helper
def within(values: Array, low: float, high: float) -> bool:
    """Whether every value is in ``[low, high]``. NaN is not."""
    outside = 0
    for i in range(len(values)):
        outside |= 1 - ((values[i] >= low) & (values[i] <= high))
    return not outside


@helper
def _cell(truth: int, value: float, threshold: float) -> int:
    prediction = UNDECIDED if np.isnan(threshold) else 1 * (value >= threshold)
    return PREDICTIONS * truth + prediction


encode_labels, all_within = kernel(encode), kernel(within)


@kernel
def count_one_label(truth: Codes, values: Array, threshold: float, sums: OutSums) -> None:
    """As ``count_cells``, for one label and no weights, but vectorised."""
    for start in range(0, len(truth), _ROWS_PER_COUNT):
        counters = 0  # Skipped rows fall off the top.
        for i in range(min(_ROWS_PER_COUNT, len(truth) - start)):
            row = np.uint64(start + i)
            counters += 1 << _COUNTER_BITS * min(_cell(truth[row], values[row], threshold), CELLS)
        for cell in range(CELLS):
            for column in range(SUMS_PER_ROW):
                sums[cell, column] += (counters >> _COUNTER_BITS * cell) % (1 << _COUNTER_BITS)


@kernel
def count_cells(
    truth: Codes, values: Array, thresholds: Floats, weights: Floats, sums: OutSums
) -> None:
    """Add rows of one entry per label to the cells, predicting ``value >= threshold``.

    Each cell sums weights, squared weights and rows. With several labels, two more cells follow:
    the rows with a mistake and the rows without.
    """
    width = len(thresholds)
    for row in range(len(truth) // width):
        weight = weights[row] if len(weights) else 1.0
        counted = mistakes = 0
        for label in range(width):
            entry = np.uint64(row * width + label)
            cell = _cell(truth[entry], values[entry], thresholds[label])
            if cell < CELLS:
                _add_row(sums, CELLS * label + cell, weight)
                counted = 1
                mistakes |= (cell != TRUE_NEGATIVE) & (cell != TRUE_POSITIVE)
        if width > 1 and counted:
            _add_row(sums, CELLS * width + (mistakes == 0), weight)


@kernel
def find_cells(truth: Codes, values: Array, thresholds: Floats, cells: OutCodes) -> None:
    """Each entry's cell among those of its label, or CELLS if it is skipped."""
    width = len(thresholds)
    for label in range(width):
        threshold = thresholds[label]
        for row in range(len(truth) // width):
            entry = np.uint64(row * width + label)
            cells[entry] = min(_cell(truth[entry], values[entry], threshold), CELLS)


@kernel
def size_up_rows(
    truth: Codes,
    values: Array,
    thresholds: Floats,
    unions: OutInts,
    sizes: OutInts,
    hits: OutFloats,
) -> None:
    """Each row's true positives, and its two sizes, of which the second follow all of the first.

    They are how many of its labels are true or predicted, and those two numbers apart.
    """
    width = len(thresholds)
    for row in range(len(hits)):
        true = predicted = both = 0
        for label in range(width):
            entry = np.uint64(row * width + label)
            is_true, is_flagged = truth[entry] == YES, values[entry] >= thresholds[label]
            true += is_true
            predicted += is_flagged & (truth[entry] != SKIP)
            both += is_flagged & is_true
        hits[row] = both
        unions[row] = true + predicted - both
        sizes[row] = (true + 1) * (width + 1) + predicted


@kernel
def count_hits(places: Ints, hits: Floats, weights: Floats, sums: OutSums) -> None:
    """Add each row to three cells at its place: once, for each hit, and for each pair of hits."""
    for row in range(len(places)):
        first = MOMENTS * places[row]
        for moment, times in enumerate((1.0, hits[row], hits[row] * (hits[row] - 1) / 2)):
            cell = np.uint64(first + moment)
            if len(weights):
                sums[cell, WEIGHT] += times * weights[row]
                sums[cell, SQUARED_WEIGHT] += times * weights[row] * weights[row]
                sums[cell, ROWS] += times
            else:
                sums[cell, 0] += times


@helper
def _add_row(sums: OutSums, cell: int, weight: float) -> None:
    sums[np.uint64(cell), WEIGHT] += weight
    sums[np.uint64(cell), SQUARED_WEIGHT] += weight * weight
    sums[np.uint64(cell), ROWS] += 1.0


@kernel
def transpose(rows: Array, width: int, columns: OutArray, stride: int, at: int) -> None:
    """Copy rows of ``width`` entries into columns that lie ``stride`` apart, from row ``at``."""
    count = len(rows) // width
    for start in range(0, count, _STRIP):
        for column in range(width):
            source, target = start * width + column, column * stride + at + start
            for i in range(min(_STRIP, count - start)):
                columns[np.uint64(target + i)] = rows[np.uint64(source + i * width)]
