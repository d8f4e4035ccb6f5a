"""Counting rows into bins that mostly exist already. The hottest loops of the library.

The table is a run of pages, each a dense stretch of bins, in ascending order. A directory small
enough for the cache finds a row's page. Smooth scores get a few large pages; scattered ones get a
page per bin, which makes this a plain hash table.

Weighted rows add to three floats per bin. Unweighted ones make a single addition, to one of two
integers per bin that each hold a count in their low bits and the offsets above it.
"""

from __future__ import annotations

import numpy as np

from .compiler import helper, kernel
from .keys import OFFSET_UNIT, key_of, offset_mask, offset_of
from .tables import occupied
from .types import SKIP, Array, Codes, Floats, Ints, OutFloats, OutInts, OutSlots, Slots

BLOCK = 1024
_COUNT_BITS = 22
_VACANT = np.uint32(0xFFFF_FFFF)
_GOLDEN = -0x61C8_8646_80B5_83EB  # 2**64 / the golden ratio: it spreads runs of integers evenly.


def most_rows(shift: int) -> int:
    """The rows that one tally can take without a count or a sum of offsets overflowing."""
    offset_bits = (offset_mask(shift) >> OFFSET_UNIT).bit_length()
    return 1 << min(_COUNT_BITS - 1, 62 - _COUNT_BITS - offset_bits)


@kernel
def tally(
    scores: Array,
    truth: Codes,
    weights: Floats,
    mirrored: bool,
    shift: int,
    known: Ints,
    known_sums: Floats,
    scratch: OutInts,
    slots: OutSlots,
    keys: OutInts,
    sums: OutFloats,
) -> tuple[int, int]:
    """Count rows in pages around the ``known`` bins, and add those bins' sums if they are given.

    The table has at most ``len(keys)`` bins. ``scratch`` and ``slots`` must be as long as
    ``room_needed`` says. Returns the number of bins written, and the number of stray rows, which
    had no page and are listed at the start of ``slots``.
    """
    page_bits = _page_bits(known, len(keys))
    page_count, slot_count = occupied(known, page_bits), 256
    while slot_count < 4 * page_count:
        slot_count *= 2
    strays, directory = slots[: len(scores)], slots[len(scores) :][:slot_count]
    block, pages = scratch[: 3 * BLOCK], scratch[3 * BLOCK :][:page_count]
    stride = 3 if len(weights) else 2
    table = scratch[3 * BLOCK + page_count :][: stride * ((page_count << page_bits) + 1)]

    _lay_out(known, page_bits, pages, directory, table)
    stray_count = 0
    stretch, patience = _longest_stretch(pages, page_bits), 4
    for start in range(0, len(scores), BLOCK):
        # Short loops over a block beat one long one: the keys vectorise, and the additions know
        # every address in advance.
        rows = scores[start : start + BLOCK], truth[start:], mirrored, shift
        if patience and _place_in_stretch(rows, stretch, block):
            patience = 8
        else:
            patience = max(0, patience - 1)
            layout = page_bits, pages, directory
            stray_count += _place_by_directory(rows, layout, block, start, strays[stray_count:])
        _add(len(rows[0]), rows[1], weights[start:], block, table)
    return _drain(page_bits, pages, table, stride, known, known_sums, keys, sums), stray_count


def room_needed(rows: int, known: int, bins: int) -> tuple[int, int]:
    """The lengths of ``scratch`` and ``slots``. Most of either is never touched."""
    return 3 * BLOCK + known + 3 * (bins + 1), rows + 8 * known + 256


_Rows = tuple[Array, Codes, bool, int]
_NOWHERE = -1


@helper
def _page_bits(known: Ints, most_bins: int) -> int:
    fits, too_large = 0, 15
    while too_large - fits > 1:
        trial = (fits + too_large) // 2
        if occupied(known, trial) << trial <= most_bins:
            fits = trial
        else:
            too_large = trial
    return fits


@helper
def _slot(page: int, slots: int) -> int:
    return ((page * _GOLDEN) >> 32 & 0xFFFF_FFFF) * slots >> 32  # The hash's top bits.


@helper
def _lay_out(
    known: Ints, page_bits: int, pages: OutInts, directory: OutSlots, table: OutInts
) -> None:
    for i in range(len(table)):
        table[i] = 0
    for i in range(len(directory)):
        directory[i] = _VACANT
    index = -1
    for i in range(len(known)):
        if i == 0 or (known[i] ^ known[np.uint64(i - 1)]) >> page_bits:
            index += 1
            pages[index] = known[i] >> page_bits
            slot = _slot(pages[index], len(directory))
            while directory[slot] != _VACANT:
                slot = (slot + 1) & (len(directory) - 1)
            directory[slot] = index


@helper
def _longest_stretch(pages: Ints, page_bits: int) -> tuple[int, int, int]:
    """The first bin, the number of bins and the first cell of the longest run of adjacent pages."""
    best = longest = start = 0
    for i in range(len(pages)):
        start = start if pages[i] - pages[start] == i - start else i
        if i + 1 - start > longest:
            best, longest = start, i + 1 - start
    return pages[best] << page_bits, longest << page_bits, best << page_bits


@helper
def _place_in_stretch(rows: _Rows, stretch: tuple[int, int, int], block: OutInts) -> bool:
    """Find each row's cell and offset, if all rows lie in one stretch and need no directory."""
    (scores, truth, mirrored, shift), (first_bin, span, first_cell) = rows, stretch
    outside = 0
    for i in range(len(scores)):
        key = key_of(scores[i], mirrored)
        place = (key >> shift) - first_bin
        outside |= (truth[i] != SKIP) & (np.uint64(place) >= np.uint64(span))
        block[i] = _NOWHERE if truth[i] == SKIP else first_cell + place
        block[BLOCK + i] = offset_of(key, offset_mask(shift))
    return not outside


@helper
def _place_by_directory(
    rows: _Rows, layout: tuple[int, Ints, Slots], block: OutInts, start: int, strays: OutSlots
) -> int:
    """Find each row's cell and offset. List the rows that have no page, and return how many."""
    (scores, truth, mirrored, shift), (page_bits, pages, directory) = rows, layout
    for i in range(len(scores)):
        key = key_of(scores[i], mirrored)
        page = key >> shift >> page_bits
        block[i] = _slot(page, len(directory)) << 32 | (key >> shift) - (page << page_bits)
        block[BLOCK + i] = offset_of(key, offset_mask(shift))
        block[2 * BLOCK + i] = page
    stray_count = 0
    for i in range(len(scores)):
        slot = np.uint64(block[i] >> 32)
        found = directory[slot]
        while found != _VACANT and pages[found] != block[2 * BLOCK + i]:
            slot = np.uint64((np.int64(slot) + 1) & (len(directory) - 1))
            found = directory[slot]
        if found != _VACANT and truth[i] != SKIP:
            block[i] = (np.int64(found) << page_bits) + (block[i] & 0xFFFF_FFFF)
        else:
            block[i] = _NOWHERE
            strays[stray_count] = start + i
            stray_count += truth[i] != SKIP
    return stray_count


@helper
def _add(count: int, truth: Codes, weights: Floats, block: Ints, table: OutInts) -> None:
    """The table starts with a spare cell, which takes the rows that go nowhere."""
    if not len(weights):
        for i in range(count):
            table[np.uint64(2 * block[i] + 2 + (truth[i] & 1))] += (
                block[BLOCK + i] << _COUNT_BITS
            ) + 1
        return
    floats = table.view(np.float64)
    for i in range(count):
        floats[np.uint64(3 * block[i] + 3 + (truth[i] & 1))] += weights[i]
        floats[np.uint64(3 * block[i] + 5)] += weights[i] * block[BLOCK + i]


@helper
def _drain(
    page_bits: int,
    pages: Ints,
    table: Ints,
    stride: int,
    known: Ints,
    known_sums: Floats,
    keys: OutInts,
    sums: OutFloats,
) -> int:
    floats, count_mask = table.view(np.float64), (1 << _COUNT_BITS) - 1
    used = added = 0
    for cell in range(len(pages) << page_bits):
        key = ((pages[np.uint64(cell >> page_bits)] - (cell >> page_bits)) << page_bits) + cell
        if stride == 3:
            negative, positive, offsets = (
                floats[3 * cell + 3],
                floats[3 * cell + 4],
                floats[3 * cell + 5],
            )
        else:
            no, yes = table[2 * cell + 2], table[2 * cell + 3]
            negative, positive = float(no & count_mask), float(yes & count_mask)
            offsets = float((no >> _COUNT_BITS) + (yes >> _COUNT_BITS))
        if 3 * added < len(known_sums) and known[np.uint64(added)] == key:
            negative += known_sums[np.uint64(3 * added)]
            positive += known_sums[np.uint64(3 * added + 1)]
            offsets += known_sums[np.uint64(3 * added + 2)]
            added += 1
        keys[np.uint64(used)] = key
        sums[np.uint64(3 * used)] = negative
        sums[np.uint64(3 * used + 1)] = positive
        sums[np.uint64(3 * used + 2)] = offsets
        used += negative + positive > 0
    return used
