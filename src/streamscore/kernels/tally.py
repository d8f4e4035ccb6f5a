"""From rows to bins. The hottest loops of the library."""

from __future__ import annotations

import numpy as np

from .compiler import helper, kernel
from .keys import key_of, offset_mask, offset_of
from .tables import occupied
from .types import NO, SKIP, YES, Array, Codes, Floats, Ints, OutArray, OutFloats, OutInts

_BLOCK = 1024
_GOLDEN = -0x61C8_8646_80B5_83EB  # 2**64 / the golden ratio: it spreads runs of integers evenly.
_VACANT = np.uint32(0xFFFF_FFFF)


@kernel
def split(
    scores: Array, truth: Codes, weights: Floats, mirrored: bool, keys: OutInts, kept: OutFloats
) -> tuple[int, int]:
    """Write the keys of the negatives, then those of the positives. Return how many of each.

    Weights, if there are any, go to ``kept`` in the same order.
    """
    negatives = positives = 0
    for i in range(len(truth)):
        negatives += truth[i] == NO
        positives += truth[i] == YES
    next_negative, next_positive = 0, negatives
    for i in range(len(truth)):
        if truth[i] != SKIP:
            row = next_positive if truth[i] else next_negative
            keys[row] = key_of(scores[i], mirrored)
            if len(weights):
                kept[row] = weights[i]
            next_positive += truth[i]
            next_negative += 1 - truth[i]
    return negatives, positives


@helper
def _page_bits(known: Ints) -> int:
    """The largest page, as a power of two, that leaves the table at least a third full."""
    fits, too_large = 0, 13
    while too_large - fits > 1:
        trial = (fits + too_large) // 2
        if occupied(known, trial) << trial <= 3 * len(known) + 256:
            fits = trial
        else:
            too_large = trial
    return fits


@helper
def _slot(page: int, slot_bits: int) -> int:
    return ((page * _GOLDEN) >> (64 - slot_bits)) & ((1 << slot_bits) - 1)


@kernel
def tally(
    scores: Array,
    truth: Codes,
    weights: Floats,
    mirrored: bool,
    shift: int,
    known: Ints,
    known_sums: Floats,
    strays: OutArray,
) -> tuple[Ints, Floats, int, int]:
    """Count rows in a table laid out around the ``known`` bins, on top of their sums if given.

    The table is a run of pages, each a dense stretch of bins, in ascending order. A directory
    small enough for the cache finds a row's page. Smooth scores get a few large pages; scattered
    ones get a page per bin, which makes this a plain hash table. Rows that have no page are
    listed in ``strays``.

    Returns keys and sums, how many of them are in use, and the number of strays.
    """
    page_bits = _page_bits(known)
    in_page = (1 << page_bits) - 1
    page_count = occupied(known, page_bits)
    slot_bits = 8
    while 1 << slot_bits < 4 * page_count:
        slot_bits += 1
    slot_mask = (1 << slot_bits) - 1

    pages = np.empty(page_count, np.int64)
    directory = np.empty(1 << slot_bits, np.uint32)
    keys = np.empty(page_count << page_bits, np.int64)
    sums = np.empty(3 * len(keys) + 3, np.float64)  # One spare cell takes the rows not counted.
    for i in range(len(directory)):
        directory[i] = _VACANT
    for i in range(len(sums)):
        sums[i] = 0.0

    index = -1
    for i in range(len(known)):
        page = known[i] >> page_bits
        if index < 0 or page != pages[index]:
            index += 1
            pages[index] = page
            slot = _slot(page, slot_bits)
            while directory[slot] != _VACANT:
                slot = (slot + 1) & slot_mask
            directory[slot] = index
        if len(known_sums):
            cell = 3 * ((index << page_bits) + (known[i] & in_page))
            for column in range(3):
                sums[cell + column] = known_sums[3 * i + column]

    # Three short loops over each block run faster than one long one: the first vectorises, the
    # second only reads the table's layout, and the third knows every address in advance.
    row_pages = np.empty(_BLOCK, np.int64)
    row_slots = np.empty(_BLOCK, np.uint32)
    row_cells = np.empty(_BLOCK, np.uint32)
    row_offsets = np.empty(_BLOCK, np.float64)
    dropped = offset_mask(shift)
    spare, page_size = 3 * len(keys), np.uint32(3 << page_bits)
    stray_count = 0
    for start in range(0, len(scores), _BLOCK):
        block, codes = scores[start : start + _BLOCK], truth[start : start + _BLOCK]
        for i in range(len(block)):
            key = key_of(block[i], mirrored)
            row_pages[i] = key >> shift >> page_bits
            row_slots[i] = _slot(key >> shift >> page_bits, slot_bits)
            row_cells[i] = 3 * ((key >> shift) & in_page)
            row_offsets[i] = np.int32(offset_of(key, dropped))

        for i in range(len(block)):
            probe = row_slots[i]
            found = directory[probe]
            while found != _VACANT and pages[found] != row_pages[i]:
                probe = np.uint32((probe + 1) & slot_mask)
                found = directory[probe]
            if found != _VACANT:
                row_cells[i] += found * page_size
            else:
                row_cells[i] = spare
                strays[stray_count] = start + i
                stray_count += codes[i] != SKIP

        block_weights = weights[start : start + _BLOCK]
        for i in range(len(block)):
            weight = block_weights[i] if len(weights) else 1.0
            first = np.uint32(spare if codes[i] == SKIP else row_cells[i])
            sums[first + codes[i]] += weight
            sums[first + np.uint32(2)] += weight * row_offsets[i]

    used = 0
    for cell in range(len(keys)):
        negative, positive, offsets = sums[3 * cell], sums[3 * cell + 1], sums[3 * cell + 2]
        keys[used] = (pages[cell >> page_bits] << page_bits) + (cell & in_page)
        sums[3 * used], sums[3 * used + 1], sums[3 * used + 2] = negative, positive, offsets
        used += negative + positive > 0
    return keys, sums, used, stray_count
