"""How far two sets of rows lie apart beside chance, and the search for the two that lie furthest.

Rows are given as their *evidence*: sums that add up over groups and periods.
"""

from __future__ import annotations

import math

from .compiler import helper, kernel
from .types import Floats, Ints, OutFloats, OutInts, OutSums, Sums

MOMENT_COLUMNS = 12
COUNT, WEIGHTS, SQUARES, CUBES, TOTAL, TOTAL_SQUARE, FIRST, SECOND = range(8)
"""The sums of 1, w, w², w³, wx, wx², w²x and w²x² over rows with weights w and effects x."""
LOW_THIRD, LOW_FOURTH, HIGH_THIRD, HIGH_FOURTH = range(8, MOMENT_COLUMNS)
"""The sums of w²|x|³ and w²x⁴ over the rows below 0, and over those above."""

EVIDENCE_COLUMNS = 5
SURPLUS, EXPOSURE, VARIANCE, LOW_TAIL, HIGH_TAIL = range(EVIDENCE_COLUMNS)
"""The rows' summed effect beyond what is expected, and what it is divided by to give their level.
Then its variance, and that variance times the step in which the sum falls, and rises."""

_NEARLY_NORMAL = 1e-6
"""Below this skew the normal tail is as good, and does not lose its digits."""
_LENGTH_STEP = 4
"""Each length of window that is tried is longer than the last by one part in so many, or by 1."""


@kernel
def add_moments(
    places: Ints, rows: Floats, weights: Floats, heaviness: Floats, effects: Floats, out: OutSums
) -> None:
    """Add each entry to the moments at its place. See ``metrics/entries.py``."""
    for i in range(len(places)):
        moments, effect = out[places[i]], effects[i]
        square = weights[i] ** 2 / rows[i]
        moments[COUNT] += rows[i]
        moments[WEIGHTS] += weights[i]
        moments[SQUARES] += square
        moments[CUBES] += square * weights[i] / rows[i] * heaviness[i]
        moments[TOTAL] += weights[i] * effect
        moments[TOTAL_SQUARE] += weights[i] * effect**2
        moments[FIRST] += square * effect
        moments[SECOND] += square * effect**2
        moments[LOW_THIRD if effect < 0 else HIGH_THIRD] += square * abs(effect) ** 3
        moments[LOW_FOURTH if effect < 0 else HIGH_FOURTH] += square * effect**4


@helper
def _deviations(one: Floats, other: Floats) -> float:
    """How far the one's level lies above the other's, as a normal deviate that is as rare.

    A few bad rows make a gap far more often than the normal curve says. So the gap is taken as a
    Poisson count of steps, which is the tail in Bennett's (1962) inequality.
    """
    if not (one[EXPOSURE] > 0 and other[EXPOSURE] > 0):
        return 0.0
    gap: float = one[SURPLUS] / one[EXPOSURE] - other[SURPLUS] / other[EXPOSURE]
    high, low = (one, other) if gap > 0 else (other, one)
    variance = high[VARIANCE] / high[EXPOSURE] ** 2 + low[VARIANCE] / low[EXPOSURE] ** 2
    if not variance > 0:
        return 0.0
    tail = high[HIGH_TAIL] / high[EXPOSURE] ** 3 + low[LOW_TAIL] / low[EXPOSURE] ** 3
    skew: float = abs(gap) * tail / variance**2
    if skew < _NEARLY_NORMAL:
        return gap / math.sqrt(variance)
    return gap * math.sqrt(2 * ((1 + skew) * math.log1p(skew) - skew) / variance) / skew


@kernel
def contrast_each(ones: Sums, others: Sums, deviations: OutFloats) -> None:
    """For each pair of evidence, how far the one lies above the other."""
    for i in range(len(deviations)):
        deviations[i] = _deviations(ones[i], others[i])


@helper
def _contrast(running: Sums, low: int, start: int, stop: int, high: int, scratch: Sums) -> float:
    """The periods from ``start`` to ``stop`` against the others from ``low`` to ``high``."""
    inside, outside = scratch[0], scratch[1]
    for column in range(EVIDENCE_COLUMNS):
        inside[column] = running[stop, column] - running[start, column]
        outside[column] = running[high, column] - running[low, column] - inside[column]
    return abs(_deviations(inside, outside))


@helper
def _best_split(running: Sums, low: int, high: int, scratch: Sums) -> tuple[int, float]:
    best, most = low + 1, 0.0
    for cut in range(low + 1, high):
        deviations = _contrast(running, low, cut, high, high, scratch)
        if deviations > most:
            best, most = cut, deviations
    return best, most


@helper
def _best_window(running: Sums, count: int, scratch: Sums) -> tuple[int, int, float, int]:
    """Its start and stop, its deviations and the number tried. It touches neither end."""
    start, stop, most, tried, length = 0, 0, 0.0, 0, 1
    while length < count - 1:
        for first in range(1, count - length, max(length // _LENGTH_STEP, 1)):
            deviations = _contrast(running, 0, first, first + length, count, scratch)
            tried += 1
            if deviations > most:
                start, stop, most = first, first + length, deviations
        length += max(length // _LENGTH_STEP, 1)
    if stop - start >= _LENGTH_STEP:  # The true ends may lie between those that were tried.
        start, _ = _best_split(running, 0, stop, scratch)
        stop, _ = _best_split(running, start, count, scratch)
    return start, stop, most, tried


@kernel
def search_series(
    evidence: Sums,
    starts: Ints,
    running: OutSums,
    scratch: OutSums,
    splits: OutInts,
    split_deviations: OutFloats,
    window_starts: OutInts,
    window_stops: OutInts,
    window_deviations: OutFloats,
    windows_tried: OutInts,
) -> None:
    """In each series of periods, the split and the window that stand out most.

    ``running`` starts with zeros, and has a row more than the longest series. ``scratch`` has two.
    """
    for series in range(len(starts) - 1):
        first, count = starts[series], starts[series + 1] - starts[series]
        for i in range(count):
            for column in range(EVIDENCE_COLUMNS):
                running[i + 1, column] = running[i, column] + evidence[first + i, column]
        split, split_deviations[series] = _best_split(running, 0, count, scratch)
        start, stop, window_deviations[series], windows_tried[series] = _best_window(
            running, count, scratch
        )
        splits[series] = first + split
        window_starts[series], window_stops[series] = first + start, first + stop
