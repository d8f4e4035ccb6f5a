"""Loops for comparisons: random numbers for rows, a draw by them, and sums by bucket."""

from __future__ import annotations

from typing import Any

import numpy as np

from .codes import SKIP
from .compiler import helper, kernel
from .keys import key_of
from .types import Array, Codes, Floats, Ints, OutArray, OutFloats, OutInts

UNIT_BITS = 62
"""A unit's number is below 2 to this power, so that the sum of two cannot overflow."""
STRATA = 1 << 14
"""A few hundred usually occur. Where two share a place, that costs precision and gives no bias."""
_PREDICTION_RADIX, _SIZE_RADIX, _LEVEL_RADIX, _WEIGHT_STEP = 3, 13, 97, 2323
"""Each is above the number of values that usually occur, and odd, so that no bit is lost."""

_GOLDEN_STEP = np.uint64(0x9E37_79B9_7F4A_7C15)
_FIRST_FACTOR, _SECOND_FACTOR = np.uint64(0xBF58_476D_1CE4_E5B9), np.uint64(0x94D0_49BB_1331_11EB)
"""The constants of SplitMix64 (Steele, Lea and Flood, 2014). Saved states depend on them."""


@helper
def _unit_of(number: int) -> Any:
    word = (np.uint64(number) + np.uint64(1)) * _GOLDEN_STEP
    word = (word ^ word >> np.uint64(30)) * _FIRST_FACTOR
    word = (word ^ word >> np.uint64(27)) * _SECOND_FACTOR
    return np.int64((word ^ word >> np.uint64(31)) >> np.uint64(64 - UNIT_BITS))


@kernel
def scramble(numbers: Ints, units: OutInts) -> None:
    """A number that looks random for each, and is the same in every process."""
    for row in range(len(numbers)):
        units[row] = _unit_of(numbers[row])


@helper
def _size_of(value: float) -> Any:
    """A number below 128 that rises by one with each factor of four: most of float32's exponent."""
    return np.float32(value).view(np.int32) >> 24 & 127


@kernel
def split_by_prediction(values: Array, threshold: float, strata: OutArray) -> None:
    """Part each stratum by whether a value reaches the threshold."""
    for row in range(len(strata)):
        strata[row] = (strata[row] * _PREDICTION_RADIX + (values[row] >= threshold)) & STRATA - 1


@kernel
def split_by_gap(ones: Array, others: Array, strata: OutArray) -> None:
    """Part each stratum by about how far two values are apart."""
    for row in range(len(strata)):
        strata[row] = (strata[row] * _SIZE_RADIX + _size_of(ones[row] - others[row])) & STRATA - 1


@kernel
def split_by_level(scores: Array, mirrored: bool, strata: OutArray) -> None:
    """Part each stratum by the half octave of a score, or of a probability's distance to 0 or 1."""
    for row in range(len(strata)):
        score = np.float32(scores[row])
        distance = np.float32(min(score, np.float32(1) - score) if mirrored else score)
        strata[row] = (strata[row] * _LEVEL_RADIX + (distance.view(np.int32) >> 22)) & STRATA - 1


@kernel
def split_by_weight(weights: Floats, strata: OutArray) -> None:
    """Part each stratum by about how large a weight is. Rows of weight 1 stay where they are."""
    for row in range(len(weights)):
        step = _size_of(weights[row]) - _size_of(1.0)
        strata[row] = (strata[row] + _WEIGHT_STEP * step) & STRATA - 1


@helper
def lot_of(row: Any) -> Any:
    """Steps of the golden ratio, which spread any run of rows evenly over the units."""
    return row * _GOLDEN_STEP >> np.uint64(64 - UNIT_BITS)


@kernel
def count_and_draw(
    strata: Array, first_row: int, limits: Ints, counts: OutInts, chosen: OutInts
) -> int:
    """Count each stratum's rows, list those whose lot is below its limit, and say how many."""
    found = 0
    for row in range(len(strata)):
        stratum = strata[row]
        counts[stratum] += 1
        chosen[np.uint64(found)] = row
        found += np.int64(lot_of(np.uint64(first_row + row))) < limits[stratum]
    return found


@kernel
def find_keys(scores: Array, mirrored: bool, keys: OutFloats) -> None:
    """Each score's key as a float, so that keys can be averaged."""
    for row in range(len(scores)):
        keys[row] = key_of(scores[row], mirrored)


@kernel
def add_to_ranges(
    keys: Floats,
    sides: Codes,
    weights: Floats,
    units: Ints,
    ranges: Ints,
    buckets: int,
    sums: OutFloats,
) -> None:
    """Add each weight, and its product with its key, to sums that lie by side, range and bucket."""
    ranges_per_side = len(sums) // (4 * buckets)
    for row in range(len(keys)):
        if sides[row] != SKIP:
            place = (sides[row] * ranges_per_side + ranges[row]) * buckets + (
                units[row] & buckets - 1
            )
            sums[np.uint64(2 * place)] += weights[row]
            sums[np.uint64(2 * place + 1)] += weights[row] * keys[row]
