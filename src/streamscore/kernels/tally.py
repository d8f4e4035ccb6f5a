"""Counting rows into bins that mostly exist already. The hottest loops of the library.

The table is a run of pages, each a dense stretch of bins, in ascending order. A directory small
enough for the cache finds a row's page. Smooth scores get a few large pages, which the directory
lists by position. Scattered ones get a page per bin, which makes this a plain hash table.

Each bin has an entry for its negatives and one for its positives. With weights, an entry is two
floats. Without, it is one integer, with a count in its low bits and the offsets above it. A spare
bin at the end takes the rows that have no page, and a third entry there the rows that are skipped.

Rows go through in blocks, because short loops beat one long one: the keys vectorise, and the
additions know every address in advance.
"""

from __future__ import annotations

import numpy as np

from .compiler import brief_kernel, helper, kernel
from .keys import OFFSET_UNIT, key_of, offset_mask, offset_of
from .tables import occupied
from .threads import share_out
from .types import SKIP, Array, Codes, Floats, Ints, OutFloats, OutInts, OutSlots, Slots

_BLOCK = 1024
_COUNT_BITS = 22
_COUNT_MASK = (1 << _COUNT_BITS) - 1
_MOST_PAGE_BITS = 14
_NO_COUNTS, _NO_FLOATS = np.empty(0, np.int64), np.empty(0)
_GOLDEN = -0x61C8_8646_80B5_83EB  # 2**64 / the golden ratio: it spreads runs of integers evenly.


def most_rows(shift: int) -> int:
    """The rows that one tally can take without a count or a sum of offsets overflowing."""
    offset_bits = (offset_mask(shift) >> OFFSET_UNIT).bit_length()
    return 1 << min(_COUNT_BITS - 1, 62 - _COUNT_BITS - offset_bits)


def tally(
    rows: tuple[Array, Codes, Floats],
    mirrored: bool,
    shift: int,
    known: tuple[Ints, Floats],
    out: tuple[OutInts, OutFloats],
    rows_per_thread: int,
) -> tuple[int, Slots]:
    """Count rows in pages around the ``known`` bins, and write the sum of both to ``out``.

    Returns the number of bins written, and the stray rows, which had no page.
    """
    (scores, truth, weights), size = rows, len(known[0])
    pages, directory = np.empty(size, np.int64), np.empty(9 * size + 258, np.uint32)
    limits = len(out[0]), min(_MOST_PAGE_BITS, 63 - shift)
    page_bits, page_count, slots, listed = _lay_out(known[0], *limits, pages, directory)
    layout, entries = (page_bits, pages[:page_count]), 2 * (page_count << page_bits) + 3
    count = _count_by_position if listed else _count_by_hash

    def work(part: slice) -> tuple[Ints, Floats, Slots, int]:
        counts = _NO_COUNTS if len(weights) else np.empty(entries, np.int64)
        floats = np.empty(2 * entries) if len(weights) else _NO_FLOATS
        block, strays = np.empty(3 * _BLOCK, np.int64), np.empty(part.stop - part.start, np.uint32)
        mine = scores[part], truth[part], weights[part], mirrored, shift
        stray_count = count(*mine, *layout, directory[:slots], block, counts, floats, strays)
        return counts, floats, strays[:stray_count], part.start

    (counts, floats, strays, _), *others = share_out(work, len(scores), least=rows_per_thread)
    for more_counts, more_floats, more_strays, start in others:
        counts += more_counts
        floats += more_floats
        strays = np.append(strays, more_strays + np.uint32(start))
    return _drain(*layout, counts, floats, *known, *out), strays


@brief_kernel
def _lay_out(
    known: Ints, most_bins: int, most_bits: int, pages: OutInts, directory: OutSlots
) -> tuple[int, int, int, bool]:
    """Fill in the largest pages that fit, and the directory, whose vacant slots point past them.

    Returns the bits of a bin that lie within its page, the numbers of pages and of slots, and
    whether the pages are listed by position.
    """
    page_bits, count, too_large, trial = 0, len(known), most_bits + 1, most_bits
    while too_large - page_bits > 1:
        needed = occupied(known, trial)
        if needed << trial <= most_bins:
            page_bits, count = trial, needed
        else:
            too_large = trial
        trial = (page_bits + too_large) >> 1
    slots = 256
    while slots < 4 * count:
        slots *= 2
    extent = (known[len(known) - 1] >> page_bits) - (known[0] >> page_bits)
    listed = 0 <= extent < slots + len(known) // 8  # It is negative if it overflowed.
    slots = extent + 2 if listed else slots
    for i in range(slots):
        directory[i] = count
    index, page = 0, ~(known[0] >> page_bits)
    for i in range(len(known)):
        if known[i] >> page_bits != page:
            page = pages[index] = known[i] >> page_bits
            slot = page - pages[0] if listed else _slot(page, slots)
            while directory[slot] != count:
                slot = (slot + 1) & (slots - 1)
            directory[slot] = index
            index += 1
    return page_bits, count, slots, listed


@helper
def _slot(page: int, slots: int) -> int:
    return ((page * _GOLDEN) >> 32 & 0xFFFF_FFFF) * slots >> 32  # The hash's top bits.


@kernel
def _count_by_position(
    scores: Array,
    truth: Codes,
    weights: Floats,
    mirrored: bool,
    shift: int,
    page_bits: int,
    pages: Ints,
    directory: Slots,
    block: OutInts,
    counts: OutInts,
    floats: OutFloats,
    strays: OutSlots,
) -> int:
    first_key, beyond = pages[0] << page_bits << shift, np.uint64(len(directory) - 1 << page_bits)
    spare, stray_count = len(pages) << page_bits, 0
    _clear(counts, floats)
    for start in range(0, len(scores), _BLOCK):
        count = min(_BLOCK, len(scores) - start)
        for i in range(count):
            key = key_of(scores[np.uint64(start + i)], mirrored)
            place = min(np.uint64(key - first_key) >> np.uint64(shift), beyond)
            block[i] = beyond if truth[np.uint64(start + i)] == SKIP else place
            block[_BLOCK + i] = offset_of(key, offset_mask(shift))
        if len(directory) - 1 > len(pages):  # Close the gaps between the pages.
            for i in range(count):
                page = np.int64(directory[np.uint64(block[i] >> page_bits)])
                block[i] = min((page << page_bits) + (block[i] & (1 << page_bits) - 1), spare)
        _add(truth, weights, start, count, block, counts, floats)
        if _took_strays(counts, floats, spare):
            stray_count = _list_strays(truth, start, count, block, spare, strays, stray_count)
    return stray_count


@kernel
def _count_by_hash(
    scores: Array,
    truth: Codes,
    weights: Floats,
    mirrored: bool,
    shift: int,
    page_bits: int,
    pages: Ints,
    directory: Slots,
    block: OutInts,
    counts: OutInts,
    floats: OutFloats,
    strays: OutSlots,
) -> int:
    spare, stray_count = len(pages) << page_bits, 0
    _clear(counts, floats)
    for start in range(0, len(scores), _BLOCK):
        count = min(_BLOCK, len(scores) - start)
        for i in range(count):
            key = key_of(scores[np.uint64(start + i)], mirrored)
            page = key >> shift >> page_bits
            block[i] = _slot(page, len(directory)) << 32 | (key >> shift) - (page << page_bits)
            block[_BLOCK + i] = offset_of(key, offset_mask(shift))
            block[2 * _BLOCK + i] = page
        for i in range(count):
            slot = np.uint64(block[i] >> 32)
            found = directory[slot]
            while found != len(pages) and pages[found] != block[2 * _BLOCK + i]:
                slot = np.uint64((np.int64(slot) + 1) & (len(directory) - 1))
                found = directory[slot]
            place = min((np.int64(found) << page_bits) + (block[i] & 0xFFFF_FFFF), spare)
            block[i] = spare if truth[np.uint64(start + i)] == SKIP else place
        _add(truth, weights, start, count, block, counts, floats)
        if _took_strays(counts, floats, spare):
            stray_count = _list_strays(truth, start, count, block, spare, strays, stray_count)
    return stray_count


@helper
def _clear(counts: OutInts, floats: OutFloats) -> None:
    for i in range(len(counts)):
        counts[i] = 0
    for i in range(len(floats)):
        floats[i] = 0


@helper
def _add(
    truth: Codes,
    weights: Floats,
    start: int,
    count: int,
    block: Ints,
    counts: OutInts,
    floats: OutFloats,
) -> None:
    """Add a block that holds each row's bin, then its offset."""
    for i in range(count if len(counts) else 0):
        entry = np.uint64(2 * block[i] + truth[np.uint64(start + i)])
        counts[entry] += (block[_BLOCK + i] << _COUNT_BITS) + 1
    for i in range(count if len(floats) else 0):
        first, weight = (
            4 * block[i] + 2 * truth[np.uint64(start + i)],
            weights[np.uint64(start + i)],
        )
        floats[np.uint64(first)] += weight
        floats[np.uint64(first + 1)] += weight * block[_BLOCK + i]


@helper
def _took_strays(counts: OutInts, floats: OutFloats, spare: int) -> bool:
    """Whether the spare bin has taken rows that count. It is emptied for the next block."""
    if len(counts):
        took = counts[2 * spare] + counts[2 * spare + 1] > 0
        counts[2 * spare] = counts[2 * spare + 1] = 0
    else:
        took = floats[4 * spare] + floats[4 * spare + 2] > 0
        floats[4 * spare] = floats[4 * spare + 2] = 0
    return took  # type: ignore[no-any-return]


@helper
def _list_strays(
    truth: Codes, start: int, count: int, block: Ints, spare: int, strays: OutSlots, listed: int
) -> int:
    for i in range(count):
        if (block[i] == spare) & (truth[np.uint64(start + i)] != SKIP):
            strays[listed] = start + i
            listed += 1
    return listed


@kernel
def _drain(
    page_bits: int,
    pages: Ints,
    counts: Ints,
    floats: Floats,
    known: Ints,
    known_sums: Floats,
    keys: OutInts,
    sums: OutFloats,
) -> int:
    used = added = 0
    for cell in range(len(pages) << page_bits):
        key = ((pages[np.uint64(cell >> page_bits)] - (cell >> page_bits)) << page_bits) + cell
        if len(counts):
            no, yes = counts[np.uint64(2 * cell)], counts[np.uint64(2 * cell + 1)]
            negative, positive = float(no & _COUNT_MASK), float(yes & _COUNT_MASK)
            offsets = float((no >> _COUNT_BITS) + (yes >> _COUNT_BITS))
        else:
            negative, positive = floats[np.uint64(4 * cell)], floats[np.uint64(4 * cell + 2)]
            offsets = floats[np.uint64(4 * cell + 1)] + floats[np.uint64(4 * cell + 3)]
        if added < len(known) and known[np.uint64(added)] == key:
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
