"""A sorted table of sums: the settled form of both the sketch and the sparse confusion matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from ..kernels import tables
from ..kernels.types import Floats, Ints

T = TypeVar("T")


class Table:
    """Ascending keys with three sums each. Never changed once made, so it can be shared."""

    __slots__ = ("flat", "keys")

    def __init__(self, keys: Ints, flat: Floats) -> None:
        self.keys = keys
        self.flat = flat

    @classmethod
    def written_by(cls, kernel: Callable[..., int], *args: Any, most: int) -> Table:
        """Run a kernel that fills in up to ``most`` rows and returns how many it wrote."""
        keys, flat = np.empty(most, np.int64), np.empty(3 * most)
        return cls.trimmed(keys, flat, kernel(*args, keys, flat))

    @classmethod
    def trimmed(cls, keys: Ints, flat: Floats, used: int) -> Table:
        """The first ``used`` rows of two arrays that nothing else refers to. The rest is freed."""
        keys.resize(used, refcheck=False)
        flat.resize(3 * used, refcheck=False)
        return cls(keys, flat)

    @property
    def sums(self) -> Floats:
        """The sums, with a row per key."""
        return self.flat.reshape(-1, 3)

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: Table) -> Table:
        short, long = (self, other) if len(self) < len(other) else (other, self)
        if not len(short):
            return long
        args = long.keys, long.flat, short.keys, short.flat
        return Table.written_by(tables.merge, *args, most=len(long) + len(short))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and np.array_equal(self.keys, other.keys)
            and np.array_equal(self.flat, other.flat)
        )


EMPTY = Table(np.empty(0, np.int64), np.empty(0))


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
