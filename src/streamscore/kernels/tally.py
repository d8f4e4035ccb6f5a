"""Counting rows into bins that mostly exist already. The hottest loops of the library.

A tally is a run of pages, each a dense stretch of bins, in ascending order. A directory small
enough for the cache finds a row's page. Smooth scores get a few large pages, which the directory
lists by position. Scattered ones get a page per bin, which makes this a plain hash table.

Each bin has an entry for its negatives and one for its positives. With weights, an entry is two
floats. Without, it is one integer, with a count in its low bits and the offsets above it. A spare
bin at the end takes the strays, which have no page, and a third entry there the skipped rows.

Rows go through in blocks, because short loops beat one long one: the keys vectorise, and the
additions know every address in advance.
"""

from __future__ import annotations

import numpy as np

from .bins import occupied
from .codes import NEGATIVES, NO, OFFSETS, POSITIVES, SKIP, YES
from .compiler import brief_kernel, helper, kernel
from .keys import OFFSET_UNIT, key_of, offset_mask, offset_of
from .threads import share_out
from .types import Array, Codes, Floats, Ints, OutFloats, OutInts, OutSlots, OutSums, Slots, Sums

_BLOCK = 1024
_OFFSETS_AT, _PAGES_AT = _BLOCK, 2 * _BLOCK
"""A block's scratch holds each row's bin, then each one's offset, then each one's page."""
_WEIGHT, _WEIGHTED_OFFSET = 0, 1
"""The two floats of an entry."""
_COUNT_BITS = 22
_COUNT_MASK = (1 << _COUNT_BITS) - 1
_MOST_PAGE_BITS = 14
_LEAST_SLOTS = 256
_SLOTS_PER_PAGE = 4
"""A directory this sparse seldom has to probe twice."""
_GOLDEN = -0x61C8_8646_80B5_83EB  # 2**64 / the golden ratio: it spreads runs of integers evenly.
_Layout = tuple[bool, int, int, Ints, Slots]
_NO_COUNTS, _NO_FLOATS = np.empty(0, np.int64), np.empty(0)


def most_rows(shift: int) -> int:
    """The rows that one tally can take without a count or a sum of offsets overflowing."""
    offset_bits = (offset_mask(shift) >> OFFSET_UNIT).bit_length()
    return 1 << min(_COUNT_BITS - 1, 62 - _COUNT_BITS - offset_bits)


class Tally:
    """Pages around the ``known`` bins, with room for at least as many new ones. Count once."""

    def __init__(self, known: Ints, shift: int, room: int) -> None:
        self.room = max(room, 2 * len(known) + _LEAST_SLOTS)
        self._known, self._shift = known, shift
        pages = np.empty(len(known), np.int64)
        directory = np.empty((2 * _SLOTS_PER_PAGE + 1) * len(known) + _LEAST_SLOTS + 2, np.uint32)
        most_bits = min(_MOST_PAGE_BITS, 63 - shift)
        self._page_bits, count, slots, listed = _lay_out(
            known, self.room, most_bits, pages, directory
        )
        self._pages, self._directory, self._listed = pages[:count], directory[:slots], listed

    def count(
        self, scores: Array, truth: Codes, weights: Floats, mirrored: bool, rows_per_thread: int
    ) -> Slots:
        """Count rows, and return the positions of the strays."""
        layout = self._shift, self._page_bits, self._pages, self._directory
        entries = _entry(len(self._pages) << self._page_bits, SKIP) + 1

        def work(part: slice) -> tuple[Ints, Floats, Slots]:
            counts = _NO_COUNTS if len(weights) else np.empty(entries, np.int64)
            floats = np.empty(2 * entries) if len(weights) else _NO_FLOATS
            block = np.empty(_PAGES_AT + _BLOCK, np.int64)
            strays = np.empty(part.stop - part.start, np.uint32)
            rows = scores[part], truth[part], weights[part], mirrored
            stray_count = _count(*rows, *layout, self._listed, block, counts, floats, strays)
            return counts, floats, strays[:stray_count] + np.uint32(part.start)

        first, *others = share_out(work, len(scores), least=rows_per_thread)
        self._counts, self._floats, strays = first
        for counts, floats, more_strays in others:
            self._counts += counts
            self._floats += floats
            strays = np.append(strays, more_strays)
        return strays

    def drain(self, known_sums: Sums, keys: OutInts, sums: OutSums) -> int:
        """Write the known bins plus what was counted, and return how many are occupied."""
        counted = self._page_bits, self._pages, self._counts, self._floats
        return _drain(*counted, self._known, known_sums, keys, sums)


@helper
def _entry(bin_: int, truth: int) -> int:
    return 2 * bin_ + truth


@helper
def _float(bin_: int, truth: int, which: int) -> np.uint64:
    return np.uint64(2 * _entry(bin_, truth) + which)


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
    slots = _LEAST_SLOTS
    while slots < _SLOTS_PER_PAGE * count:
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
def _count(
    scores: Array,
    truth: Codes,
    weights: Floats,
    mirrored: bool,
    shift: int,
    page_bits: int,
    pages: Ints,
    directory: Slots,
    listed: bool,
    block: OutInts,
    counts: OutInts,
    floats: OutFloats,
    strays: OutSlots,
) -> int:
    """Fill in ``counts`` or ``floats``, and the positions of the strays. Return their number."""
    spare, stray_count, layout = (
        len(pages) << page_bits,
        0,
        (mirrored, shift, page_bits, pages, directory),
    )
    for i in range(len(counts)):
        counts[i] = 0
    for i in range(len(floats)):
        floats[i] = 0
    for start in range(0, len(scores), _BLOCK):
        rows = slice(start, start + _BLOCK)
        if listed:
            _find_by_position(scores[rows], truth[rows], layout, block)
        else:
            _find_by_hash(scores[rows], truth[rows], layout, block)
        codes = truth[rows]
        _add(codes, weights[rows], block, counts, floats)
        if _took_strays(counts, floats, spare):
            for i in range(len(codes)):
                if (block[i] == spare) & (codes[i] != SKIP):
                    strays[stray_count] = start + i
                    stray_count += 1
    return stray_count


@helper
def _find_by_position(scores: Array, truth: Codes, layout: _Layout, block: OutInts) -> None:
    mirrored, shift, page_bits, pages, directory = layout
    first_key, beyond = pages[0] << page_bits << shift, np.uint64(len(directory) - 1 << page_bits)
    for i in range(len(scores)):
        key = key_of(scores[i], mirrored)
        place = min(np.uint64(key - first_key) >> np.uint64(shift), beyond)
        block[i] = beyond if truth[i] == SKIP else place
        block[_OFFSETS_AT + i] = offset_of(key, offset_mask(shift))
    if len(directory) - 1 > len(pages):  # Close the gaps between the pages.
        spare = len(pages) << page_bits
        for i in range(len(scores)):
            page = np.int64(directory[np.uint64(block[i] >> page_bits)])
            block[i] = min((page << page_bits) + (block[i] & (1 << page_bits) - 1), spare)


@helper
def _find_by_hash(scores: Array, truth: Codes, layout: _Layout, block: OutInts) -> None:
    mirrored, shift, page_bits, pages, directory = layout
    spare = len(pages) << page_bits
    for i in range(len(scores)):
        key = key_of(scores[i], mirrored)
        page = key >> shift >> page_bits
        # For now, the row's slot in the directory above its bin within its page.
        block[i] = _slot(page, len(directory)) << 32 | (key >> shift) - (page << page_bits)
        block[_OFFSETS_AT + i] = offset_of(key, offset_mask(shift))
        block[_PAGES_AT + i] = page
    for i in range(len(scores)):
        slot = np.uint64(block[i] >> 32)
        found = directory[slot]
        while found != len(pages) and pages[found] != block[_PAGES_AT + i]:
            slot = np.uint64((np.int64(slot) + 1) & (len(directory) - 1))
            found = directory[slot]
        place = min((np.int64(found) << page_bits) + (block[i] & 0xFFFF_FFFF), spare)
        block[i] = spare if truth[i] == SKIP else place


@helper
def _add(truth: Codes, weights: Floats, block: Ints, counts: OutInts, floats: OutFloats) -> None:
    """Add a block of rows whose bins and offsets have been found."""
    if len(counts):
        for i in range(len(truth)):
            entry = np.uint64(_entry(block[i], truth[i]))
            counts[entry] += (block[_OFFSETS_AT + i] << _COUNT_BITS) + 1
    else:
        for i in range(len(truth)):
            bin_, code, weight = block[i], truth[i], weights[i]
            floats[_float(bin_, code, _WEIGHT)] += weight
            floats[_float(bin_, code, _WEIGHTED_OFFSET)] += weight * block[_OFFSETS_AT + i]


@helper
def _took_strays(counts: OutInts, floats: OutFloats, spare: int) -> bool:
    """Whether the spare bin has taken rows that count. It is emptied for the next block."""
    took = False
    for code in (NO, YES):
        if len(counts):
            took |= counts[_entry(spare, code)] > 0
            counts[_entry(spare, code)] = 0
        else:
            took |= floats[_float(spare, code, _WEIGHT)] > 0
            floats[_float(spare, code, _WEIGHT)] = 0
    return took


@helper
def _read(counts: Ints, floats: Floats, bin_: int, truth: int) -> tuple[float, float]:
    """An entry's weight and weighted offsets."""
    if len(counts):
        packed = counts[np.uint64(_entry(bin_, truth))]
        return float(packed & _COUNT_MASK), float(packed >> _COUNT_BITS)
    return floats[_float(bin_, truth, _WEIGHT)], floats[_float(bin_, truth, _WEIGHTED_OFFSET)]


@kernel
def _drain(
    page_bits: int,
    pages: Ints,
    counts: Ints,
    floats: Floats,
    known: Ints,
    known_sums: Sums,
    keys: OutInts,
    sums: OutSums,
) -> int:
    used = added = 0
    for bin_ in range(len(pages) << page_bits):
        page = bin_ >> page_bits
        key = ((pages[np.uint64(page)] - page) << page_bits) + bin_
        negatives, negative_offsets = _read(counts, floats, bin_, NO)
        positives, positive_offsets = _read(counts, floats, bin_, YES)
        offsets = negative_offsets + positive_offsets
        if added < len(known) and known[np.uint64(added)] == key:
            negatives += known_sums[np.uint64(added), NEGATIVES]
            positives += known_sums[np.uint64(added), POSITIVES]
            offsets += known_sums[np.uint64(added), OFFSETS]
            added += 1
        out = np.uint64(used)
        keys[out] = key
        sums[out, NEGATIVES], sums[out, POSITIVES], sums[out, OFFSETS] = (
            negatives,
            positives,
            offsets,
        )
        used += negatives + positives > 0
    return used
