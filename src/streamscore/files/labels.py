"""A column of labels as codes, and a column of lists of labels as a matrix."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow

from ..kernels.types import Array
from .chunk import Ambiguous
from .lists import PRINTED_LIST, joined, label_items
from .numbers import is_text, matches
from .spelling import MISSING_WORDS, Classes, fold, read_label


class Converted(NamedTuple):
    """One column's values, and which of them are missing or unreadable."""

    values: Array
    bad: Array
    vocabulary: Sequence[Any] = ()
    """If there is one, ``values`` are indices into it. Its last item is None."""


def coded(values: pyarrow.Array, read: Callable[[Any], object]) -> Converted:
    """Read each distinct value once. ``read`` gives None for one that it cannot."""
    if pyarrow.types.is_nested(values.type) or pyarrow.types.is_null(values.type):
        return Converted(np.full(len(values), -1), np.ones(len(values), bool), [None])
    encoded = getattr(values, "storage", values).dictionary_encode()
    distinct = encoded.dictionary
    if hasattr(values, "storage"):  # UUIDs, say.
        distinct = values.type.wrap_array(distinct)
    codes = np.asarray(encoded.indices.cast(pyarrow.int32()).fill_null(-1))
    vocabulary = []
    for code, value in enumerate(distinct.to_pylist()):
        try:
            vocabulary.append(read(value))
        except Ambiguous as error:
            Ambiguous.refuse(codes == code, str(error))
            vocabulary.append(None)  # A category that no row has.
    vocabulary.append(None)
    unreadable = np.array([word is None for word in vocabulary])
    if not encoded.null_count and not unreadable[:-1].any():
        return Converted(codes, np.zeros(len(codes), bool), vocabulary)
    return Converted(codes, unreadable[codes], vocabulary)


class ClassLists:
    """Reads lists whose items name classes, as the positions of those classes."""

    def __init__(self, names: Sequence[str]) -> None:
        self._width = len(names)
        self._find = Classes({name: position for position, name in enumerate(names)}).find
        self._numbered = bool(self._find(0) and self._find(1))

    def flags(self, items: list[str]) -> list[int] | None:
        """The items as a 0 or 1 for each class, if that is what they are."""
        flags = list(map(read_label, items))
        return flags if len(flags) == self._width and set(flags) <= {0, 1} else None

    def matrix(self, values: pyarrow.Array) -> Converted:
        """A 0 or 1 for each class in each row."""
        values = joined(values)
        # Where lists have brackets, an empty one has them too, and an empty cell is missing.
        bracketed = is_text(values) and matches(values, PRINTED_LIST).any()
        missing = MISSING_WORDS if bracketed else MISSING_WORDS - {""}

        def present(cell: object) -> list[Any] | None:
            if fold(cell) in missing and not self._find(cell):
                return None
            items = label_items(cell, self._find)
            flags = self.flags(items)
            if flags and not self._numbered:
                return [position for position, flag in enumerate(flags) if flag]
            found = self._positions(items)
            # Among numbered classes, a repeat shows flags, which must not pass for labels.
            repeated = self._numbered and len(set(found)) < len(found)
            return None if repeated or None in found else found

        lists = coded(values, present)
        table = np.zeros((len(lists.vocabulary), self._width), np.uint8)
        for code, positions in enumerate(lists.vocabulary):
            table[code, positions or []] = 1
        return Converted(table[lists.values], lists.bad)

    def in_order(self, scores: Array, names: pyarrow.Array) -> Array:
        """Each class's score, where ``names`` lists the classes of each row's scores."""

        def places(cell: object) -> list[int] | None:
            found = self._positions(label_items(cell, self._find))
            if len(found) != scores.shape[1] or not set(range(self._width)) <= set(found):
                return None
            place_of = {position: place for place, position in enumerate(found)}
            return [place_of[position] for position in range(self._width)]

        orders = coded(joined(names), places)
        table = np.array([order or [0] * self._width for order in orders.vocabulary])
        ordered = np.take_along_axis(scores, table[orders.values], axis=1)
        ordered[orders.bad] = np.nan
        return ordered

    def _positions(self, items: list[str]) -> list[Any]:
        return [found[0] if len(found) == 1 else None for found in map(self._find, items)]
