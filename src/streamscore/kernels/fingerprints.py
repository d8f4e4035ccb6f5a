"""Text and tuples as two words each, and a hash table that numbers such pairs of words."""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiler import helper, kernel
from .types import Array, Ints, OutInts, OutSlots

ABSENT = -1

_LOW_FACTOR, _HIGH_FACTOR = 0x2545_F491_4F6C_DD1D, -0x61C8_8646_80B5_83EB
"""Odd numbers with well-spread bits, which carry a word's low bits into its high ones."""


@helper
def _stirred(word: int, factor: int) -> int:
    """Every bit bears on many others, and no two words give the same."""
    product = word * factor
    return product ^ (product >> 32 & 0xFFFF_FFFF)


@kernel
def of_texts(
    letters: Array, starts: Ints, padded: bool, seeds: Ints, lows: OutInts, highs: OutInts
) -> None:
    """Hash each run of code points in two ways. The last zeros of a ``padded`` one do not count."""
    for row in range(len(lows)):
        start, stop = starts[row], starts[row + 1]
        while padded and stop > start and letters[np.uint64(stop - 1)] == 0:
            stop -= 1
        low, high = seeds[0], seeds[1]
        for i in range(start, stop):
            letter = np.int64(letters[np.uint64(i)])
            low, high = _stirred(low + letter, _LOW_FACTOR), _stirred(high ^ letter, _HIGH_FACTOR)
        lows[row], highs[row] = low, high


@kernel
def append_part(part_lows: Ints, part_highs: Ints, lows: OutInts, highs: OutInts) -> None:
    """Hash one more part into each tuple. Its low word depends on low words alone."""
    for row in range(len(lows)):
        lows[row] = _stirred(_stirred(lows[row] + part_lows[row], _LOW_FACTOR), _HIGH_FACTOR)
        for word in (part_lows[row], part_highs[row]):
            highs[row] = _stirred(_stirred(highs[row] ^ word, _HIGH_FACTOR), _LOW_FACTOR)


@kernel
def look_up(
    lows: Ints,
    highs: Ints,
    adding: bool,
    count: OutInts,
    buckets: OutSlots,
    known: OutInts,
    numbers: OutInts,
) -> None:
    """Write the number of each pair, which for a new one is ABSENT, or the next if ``adding``.

    ``known`` holds ``count[0]`` pairs. ``buckets`` hold their numbers plus 1, and are a power of
    two that leaves some at 0.
    """
    for row in range(len(lows)):
        numbers[row] = _first_bucket(lows[row], highs[row], buckets)
    for row in range(len(lows)):  # With no branch, many of these loads are under way at once.
        number = _number_in(buckets, numbers[row])
        numbers[row] = (
            number if _is_known_as(known, max(number, 0), lows[row], highs[row]) else ABSENT
        )
    for row in range(len(lows)):
        if numbers[row] != ABSENT:
            continue
        low, high = lows[row], highs[row]
        bucket = _first_bucket(low, high, buckets)
        number = _number_in(buckets, bucket)
        while number != ABSENT and not _is_known_as(known, number, low, high):
            bucket = (bucket + 1) & (len(buckets) - 1)
            number = _number_in(buckets, bucket)
        if number == ABSENT and adding:
            number = count[0]
            count[0] = buckets[bucket] = number + 1
            known[2 * number], known[2 * number + 1] = low, high
        numbers[row] = number


@helper
def _first_bucket(low: int, high: int, buckets: OutSlots) -> int:
    return _stirred(low + high * _LOW_FACTOR, _HIGH_FACTOR) * _LOW_FACTOR >> 32 & (len(buckets) - 1)


@helper
def _number_in(buckets: OutSlots, bucket: int) -> Any:
    return np.int64(buckets[np.uint64(bucket)]) - 1


@helper
def _is_known_as(known: Ints, number: int, low: int, high: int) -> bool:
    return bool((known[np.uint64(2 * number)] == low) & (known[np.uint64(2 * number + 1)] == high))
