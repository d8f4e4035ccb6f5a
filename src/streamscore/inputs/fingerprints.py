"""Keys as 128 bits, so that kernels can number them without making a Python object of each row.

A whole number is its own fingerprint. Text and tuples are hashed, and at this width the chance that
two keys collide is negligible. The high word's seed differs between processes, so that nobody can
make keys collide. The low word is the same in every process, and saved clusters depend on it.
"""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels import fingerprints as kernels
from ..kernels.types import Array, Ints
from ..state.routes import starts_of

_TEXT_SEEDS, _TUPLE_SEEDS = (
    np.frombuffer(low + os.urandom(8), "<i8").astype(np.int64) for low in (b"text key", b"key part")
)
_LEAST_BUCKETS_PER_KEY = 2
_WANTED_BUCKETS_PER_KEY = 8
"""The sparser a table, the more seldom it probes twice."""
_BUCKETS_IN_CACHE = 1 << 17
"""That pays up to this size."""


class Fingerprints(NamedTuple):
    """The low and the high 64 bits for each key."""

    lows: Ints
    highs: Ints

    @classmethod
    def of_numbers(cls, numbers: Array) -> Fingerprints:
        """From a flat array of integers or booleans."""
        lows = np.ascontiguousarray(numbers, np.int64)
        return cls(lows, lows >> 63 if numbers.dtype.kind == "i" else np.zeros_like(lows))

    @classmethod
    def of_letters(cls, letters: Array, starts: Ints, *, padded: bool = False) -> Fingerprints:
        """From texts laid end to end as code points."""
        lows, highs = np.empty((2, len(starts) - 1), np.int64)
        kernels.of_texts(letters, starts, padded, _TEXT_SEEDS, lows, highs)
        return cls(lows, highs)

    @classmethod
    def of_numpy_text(cls, text: Array) -> Fingerprints:
        """From NumPy's text of a fixed width."""
        letters = np.ascontiguousarray(text, text.dtype.newbyteorder("=")).ravel().view(np.uint32)
        starts = np.arange(text.size + 1) * (text.itemsize // letters.itemsize)
        return cls.of_letters(letters, starts, padded=True)

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Fingerprints:
        """From Python's strings. Raises TypeError if some item is not one."""
        letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        return cls.of_letters(
            letters, starts_of(np.fromiter(map(len, texts), np.int64, len(texts)))
        )

    @classmethod
    def of_tuples(cls, parts: Sequence[Fingerprints]) -> Fingerprints:
        """From the fingerprints of each part."""
        lows, highs = _TUPLE_SEEDS[:, None].repeat(len(parts[0].lows), axis=1)
        for part in parts:
            kernels.append_part(*part, lows, highs)
        return cls(lows, highs)

    @classmethod
    def of(cls, keys: Sequence[Any]) -> Fingerprints:
        """From group keys of any mix of types, or None."""
        types = set(map(type, keys))
        if types <= {str}:
            return cls.of_texts(keys)
        if types == {int}:
            with contextlib.suppress(OverflowError):
                return cls.of_numbers(np.array(keys, np.int64))
        if types == {tuple} and len(set(map(len, keys))) == 1:
            return cls.of_tuples([cls.of(part) for part in zip(*keys, strict=True)])
        return cls._of_mixed(keys)

    @classmethod
    def _of_mixed(cls, keys: Sequence[Any]) -> Fingerprints:
        alike = defaultdict[object, list[int]](list)
        for position, key in enumerate(keys):
            alike[_kind(key)].append(position)
        words = np.empty((2, len(keys)), np.int64)
        for kind, positions in alike.items():
            some = [keys[position] for position in positions]
            if kind == "unsigned":
                words[:, positions] = cls.of_numbers(np.array(some, np.uint64))
            elif kind == "other":  # As tuples of one part, which no key is.
                words[:, positions] = cls.of_tuples([cls.of_texts(list(map(repr, some)))])
            else:
                words[:, positions] = cls.of(some)
        return cls(*words)

    def take(self, rows: Array) -> Fingerprints:
        """Some of them."""
        return Fingerprints(self.lows.take(rows), self.highs.take(rows))

    def distinct(self) -> tuple[Ints, Ints]:
        """Where to find each distinct one, in order of arrival, and each one's index there."""
        index = Index(len(self.lows))
        codes = index.add(self)
        positions = np.empty(len(index), np.int64)
        positions[codes] = np.arange(len(codes))
        return positions, codes


def _kind(key: Any) -> object:
    if isinstance(key, str | tuple):
        return len(key) if isinstance(key, tuple) else "text"
    if key is not None and -(2**63) <= key < 2**63:
        return "signed"
    return "unsigned" if key is not None and 0 <= key < 2**64 else "other"


class Index:
    """Numbers fingerprints in the order in which they are first added. Its room is fixed."""

    def __init__(self, room: int) -> None:
        self.room = 1 << max(room - 1, 0).bit_length()
        # The kernel keeps the count, so that Ctrl-C cannot leave it behind the table.
        self._count = np.zeros(1, np.int64)
        sparse = min(_WANTED_BUCKETS_PER_KEY * self.room, _BUCKETS_IN_CACHE)
        self._buckets = np.zeros(max(_LEAST_BUCKETS_PER_KEY * self.room, sparse), np.uint32)
        self._known = np.empty(2 * self.room, np.int64)

    def __len__(self) -> int:
        return self._count.item()

    def find(self, fingerprints: Fingerprints) -> Ints:
        """Their numbers, or ABSENT."""
        return self._look_up(fingerprints, adding=False)

    def add(self, fingerprints: Fingerprints) -> Ints:
        """Their numbers, which new ones are given now."""
        return self._look_up(fingerprints, adding=True)

    def _look_up(self, fingerprints: Fingerprints, *, adding: bool) -> Ints:
        numbers = np.empty(len(fingerprints.lows), np.int64)
        kernels.look_up(*fingerprints, adding, self._count, self._buckets, self._known, numbers)
        return numbers

    def enlarged(self, room: int) -> Index:
        """The same numbers with more room."""
        larger, known = Index(room), self._known[: 2 * len(self)]
        larger.add(Fingerprints(known[::2].copy(), known[1::2].copy()))
        return larger
