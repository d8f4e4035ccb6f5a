"""A sorted table of sums: the settled form of both the sketch and the sparse confusion matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from ..kernels import tables
from ..kernels.codes import SUMS_PER_ROW
from ..kernels.types import Ints, Sums

T = TypeVar("T")


class Table:
    """Ascending keys with a row of sums each. Never changed once made, so it can be shared."""

    __slots__ = ("keys", "sums")

    def __init__(self, keys: Ints, sums: Sums) -> None:
        self.keys = keys
        self.sums = sums

    @classmethod
    def written_by(
        cls, kernel: Callable[..., int], *args: Any, most: int, columns: int = SUMS_PER_ROW
    ) -> Table:
        """Run a kernel that fills in up to ``most`` rows and returns how many it wrote."""
        keys, sums = np.empty(most, np.int64), np.empty((most, columns))
        used = kernel(*args, keys, sums)
        keys.resize(used, refcheck=False)  # In place, which frees the rest without a copy.
        sums.resize((used, columns), refcheck=False)
        return cls(keys, sums)

    def __len__(self) -> int:
        return len(self.keys)

    def widened(self) -> Table:
        """A table with all its columns of sums, where one column stood for them."""
        if self.sums.shape[1] == SUMS_PER_ROW:
            return self
        return Table(self.keys, self.sums.repeat(SUMS_PER_ROW, axis=1))

    def __add__(self, other: Table) -> Table:
        short, long = (self, other) if len(self) < len(other) else (other, self)
        if not len(short):
            return long
        args = long.keys, long.sums, short.keys, short.sums
        return Table.written_by(tables.add, *args, most=len(long) + len(short))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and np.array_equal(self.keys, other.keys)
            and np.array_equal(self.sums, other.sums)
        )


EMPTY = Table(np.empty(0, np.int64), np.empty((0, SUMS_PER_ROW)))


def tree_reduce(combine: Callable[[T, T], T], items: Iterable[T]) -> T:
    """Combine neighbours of like size, so that no item is passed over more than log n times."""
    stack: list[T] = []
    for count, item in enumerate(items, 1):
        while count % 2 == 0:
            item = combine(stack.pop(), item)
            count //= 2
        stack.append(item)
    while len(stack) > 1:
        last = stack.pop()
        stack.append(combine(stack.pop(), last))
    return stack[0]
