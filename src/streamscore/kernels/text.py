"""NumPy's fixed-width text as numbered values, without making a Python string of each row."""

from __future__ import annotations

import numpy as np

from .compiler import kernel
from .types import Array, Ints, OutInts, Slots

MANY_TEXTS = 256
"""For more than this, numbering NumPy's text here beats making Python strings of it."""
_FIRST_ROOM, _GROWTH = 1024, 16
_SLOTS_PER_VALUE = 4
_MIXER = 0x2545_F491_4F6C_DD1D
"""An odd number with well-spread bits, which carries a hash's low bits into its high ones."""


def numbered(text: Array) -> tuple[list[str], Ints]:
    """The distinct values, and each row's index into them."""
    flat = np.ascontiguousarray(text).reshape(-1)
    codes, size = np.empty(len(flat), np.int64), _FIRST_ROOM
    while True:
        slots, firsts = np.full(_SLOTS_PER_VALUE * size, -1), np.empty(size, np.int64)
        count = _number(flat.view(np.uint32), flat.itemsize // 4, slots, firsts, codes)
        if count >= 0:
            return flat[firsts[:count]].tolist(), codes.reshape(text.shape)
        size *= _GROWTH


@kernel
def _number(letters: Slots, width: int, slots: OutInts, firsts: OutInts, codes: OutInts) -> int:
    """Note where each value first occurs. Return how many there are, or -1 if too many."""
    count = 0
    for row in range(len(codes)):
        mixed = 0
        for i in range(width):
            mixed = 31 * mixed + letters[np.uint64(row * width + i)]
        slot = mixed * _MIXER >> 32
        while True:
            slot = (slot + 1) & (len(slots) - 1)
            code = slots[np.uint64(slot)]
            if code < 0:
                if count == len(firsts):
                    return -1
                code = slots[slot] = count
                firsts[count] = row
                count += 1
            first, differences = firsts[np.uint64(code)] * width, 0
            for i in range(width):
                differences |= letters[np.uint64(first + i)] ^ letters[np.uint64(row * width + i)]
            if not differences:
                break
        codes[row] = code
    return count
