"""Many small sets of bins at once: making them from rows, and laying them out to be read.

Rows are first sorted into *segments*: the negatives of the first set, its positives, the negatives
of the second, and so on.
"""

from __future__ import annotations

import numpy as np

from .bins import binned
from .codes import SKIP, SUMS_PER_ROW
from .compiler import kernel
from .keys import key_of
from .types import Array, Codes, Floats, Ints, OutFloats, OutInts, OutSums, Sums

SHORT = 192
"""Up to this many keys, comparing each with all others is quicker than a call to NumPy's sort."""


@kernel
def count_segments(states: Ints, truth: Codes, sizes: OutInts) -> None:
    """Count the entries of each segment. A row has a code for each of its state's sets."""
    columns = len(truth) // len(states)
    for row in range(len(states)):
        for column in range(columns):
            code = truth[np.uint64(row * columns + column)]
            if code != SKIP:
                sizes[np.uint64(2 * (states[row] * columns + column) + code)] += 1


@kernel
def fill_segments(
    states: Ints,
    truth: Codes,
    scores: Array,
    weights: Floats,
    mirrored: bool,
    places: OutInts,
    keys: OutInts,
    kept: OutFloats,
) -> None:
    """Write each entry's key, and any weight, at the next free place in its segment."""
    columns = len(truth) // len(states)
    for row in range(len(states)):
        for column in range(columns):
            entry = np.uint64(row * columns + column)
            if truth[entry] != SKIP:
                segment = np.uint64(2 * (states[row] * columns + column) + truth[entry])
                place = np.uint64(places[segment])
                places[segment] += 1
                keys[place] = key_of(scores[entry], mirrored)
                if len(weights):
                    kept[place] = weights[row]


@kernel
def sort_short_segments(
    starts: Ints, scratch: OutInts, unsorted_weights: OutFloats, keys: OutInts, weights: OutFloats
) -> None:
    """Move each key to its rank. Counting the keys below it takes no branch, and vectorises."""
    unsorted, ties = scratch[:SHORT], scratch[SHORT:]
    for segment in range(len(starts) - 1):
        start, size = starts[segment], starts[segment + 1] - starts[segment]
        if not 1 < size <= SHORT:
            continue
        for i in range(size):
            unsorted[i], ties[i] = keys[np.uint64(start + i)], 0
        for i in range(size if len(weights) else 0):
            unsorted_weights[i] = weights[np.uint64(start + i)]
        for i in range(size):
            key, below = unsorted[i], 0
            for j in range(size):
                below += unsorted[j] < key
            place = np.uint64(start + below + ties[np.uint64(below)])
            ties[np.uint64(below)] += 1
            keys[place] = key
            if len(weights):
                weights[place] = unsorted_weights[i]


@kernel
def bin_segments(
    starts: Ints, row_keys: Ints, weights: Floats, ends: OutInts, keys: OutInts, sums: OutSums
) -> int:
    """Make exact bins of sorted segments. Note where each set ends, and return the last end."""
    written = 0
    for index in range(len(ends)):
        rows = slice(starts[2 * index], starts[2 * index + 2])
        negatives = starts[2 * index + 1] - starts[2 * index]
        written += binned(
            row_keys[rows], weights[rows], negatives, 0, keys[written:], sums[written:]
        )
        ends[index] = written
    return written


@kernel
def pad(
    starts: Ints, keys: Ints, sums: Sums, sets: Ints, padded_keys: OutInts, padded: OutSums
) -> None:
    """Copy some sets into equal lengths, repeating their lowest key with no weight."""
    length = len(padded_keys) // max(len(sets), 1)
    for index in range(len(sets)):
        start, stop = starts[sets[index]], starts[sets[index] + 1]
        for i in range(length):
            source, target = stop - length + i, np.uint64(index * length + i)
            row = np.uint64(max(source, start))
            padded_keys[target] = keys[row]
            for column in range(SUMS_PER_ROW):
                padded[target, column] = sums[row, column] if source >= start else 0.0
