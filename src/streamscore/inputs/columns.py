"""One argument of ``update``, in the one form that the checks take."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..kernels.types import Array, Ints
from ..state.labels import is_missing
from .errors import MISSING, Fault

WINDOW = 1 << 20
"""The entries that are converted at a time. It bounds an update's scratch memory."""


@dataclasses.dataclass(slots=True)
class Column:
    """An argument's values, and what it takes to read them. Missing ones are NaN or None."""

    name: str
    values: Array
    categories: list[Any] | None = None
    """For text and categories, ``values`` are indices into this list. Its last item is None."""
    bfloat16: bool = False
    """NumPy has no bfloat16, so ``values`` hold its bits."""
    from_text: bool = False
    """Whether it was read from a file, which does not keep a key's type or a label's case."""

    headers: list[Any] | None = None
    """A data frame's column names, or the text index of one of its rows."""
    index: Any = None
    """A pandas object's index."""
    nested: bool = False
    """Whether it came as a list of lists or of arrays, and not as one array."""
    item_shapes: Ints | None = None
    """If those differ in shape, or are sets, the shape of each. ``values`` are then flat."""
    dense_rows: Callable[[slice], Array] | None = None
    """For a large sparse matrix, gives some of its rows. ``values`` then only have its shape."""

    @classmethod
    def sparse(
        cls, name: str, shape: tuple[int, ...], dense_rows: Callable[[slice], Array]
    ) -> Column:
        """A matrix that is filled in a window at a time, unless one window holds all of it."""
        if math.prod(shape) <= WINDOW:
            return cls(name, dense_rows(slice(None)))
        return cls(name, np.broadcast_to(0, shape), dense_rows=dense_rows)

    def dense(self, rows: slice = slice(None)) -> Column:
        """Rows of a sparse matrix as ordinary values."""
        return self if self.dense_rows is None else self.having(self.dense_rows(rows))

    def having(self, values: Array) -> Column:
        """The same column with its values cut or reshaped."""
        return Column(self.name, values, self.categories, self.bfloat16, self.from_text)

    def is_numeric(self) -> bool:
        """Whether ``values`` are the numbers themselves."""
        return self.categories is None and not self.bfloat16 and self.values.dtype.kind in "biuf"

    def is_bare(self) -> bool:
        """Whether ``values`` alone say all that there is to say."""
        plain = self.headers is None and self.index is None and self.dense_rows is None
        return plain and self.is_numeric() and not self.nested and self.item_shapes is None

    def is_text(self) -> bool:
        """Whether the values are text, going by the first. The checks refuse a mix."""
        return not self.is_numeric() and self.values.size > 0 and isinstance(self.item(0), str)

    def plain(self) -> Array:
        """The values themselves, in an ordinary dtype."""
        if self.bfloat16:
            return (self.values.astype(np.uint32) << np.uint32(16)).view(np.float32)
        if self.categories is not None:
            return np.fromiter(self.categories, object)[self.values]
        return self.values

    def missing(self) -> Array:
        """Which values are missing."""
        if self.categories is not None:
            return np.array(list(map(is_missing, self.categories)))[self.values]
        values = self.plain()
        if values.dtype.kind == "O":
            return np.asarray(np.vectorize(is_missing, [bool])(values))
        return np.asarray(values != values)

    def item(self, index: int) -> Any:
        """One value, by its flat index."""
        value = self.having(self.values.flat[index : index + 1]).plain()[0]
        if isinstance(value, np.floating):  # Through its text, so that a float32 0.05 reads 0.05.
            return float(value if value.is_integer() else str(value))
        return value.item() if isinstance(value, np.generic) else value


class BadEntry(Exception):
    """Raised by checks, which see only a window of the batch. The reader makes it an InputError."""

    def __init__(
        self, column: Column, index: int, fault: Fault, if_missing: Fault = MISSING
    ) -> None:
        self.column, self.index, self.value = column, index, column.item(index)
        self.fault = if_missing if is_missing(self.value) else fault


def require_aligned(columns: Iterable[Column | None]) -> None:
    """Rows are paired by position, so refuse indexes that would pair them otherwise."""
    indexed = [given for given in columns if given is not None and given.index is not None]
    for a, b in itertools.combinations(indexed, 2):
        if a.index is b.index or len(a.index) != len(b.index) or a.index.equals(b.index):
            continue
        if not (_says_nothing(a.index, b.index) or _says_nothing(b.index, a.index)):
            raise ValueError(
                f"{a.name} and {b.name} differ in their index; to pair rows by index, reindex one "
                f"like the other, and to pair them by position, pass {b.name}.to_numpy()"
            )


def _says_nothing(index: Any, other: Any) -> bool:
    """Whether ``index`` is just 0, 1, 2 and so on, which ``other`` is no reordering of."""
    counting = np.arange(len(index))
    if index.dtype.kind not in "iu" or not np.array_equal(index, counting):
        return False
    return other.dtype.kind not in "iu" or not np.array_equal(np.sort(other), counting)
