"""Copies, sums, files and pickles, for anything that merges and turns itself into bytes."""

from __future__ import annotations

import abc
import sys
from typing import Any, Self

from .container import NO_LIMIT
from .files import PathLike, write_atomically


class Saveable(abc.ABC):
    """Every way of saving goes through the one versioned format."""

    @abc.abstractmethod
    def empty(self) -> Self:
        """A new one with the same settings and no rows."""

    @abc.abstractmethod
    def merge(self, other: Self) -> Self:
        """Add the rows of ``other``, which is left unchanged, and return this one."""

    def copy(self) -> Self:
        """An independent one with the same rows."""
        return self.empty().merge(self)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()  # Going through bytes would lose a monitor's clock.

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other) if isinstance(other, Saveable) else NotImplemented

    def __radd__(self, start: int) -> Self:
        return self.copy() if type(start) is int and start == 0 else NotImplemented  # For sum().

    @abc.abstractmethod
    def to_bytes(self) -> bytes:
        """The settings and state, for ``streamscore.from_bytes``."""

    def save(self, path: PathLike) -> None:
        """Write a file for ``streamscore.load``. A crash leaves the old file or the new one."""
        write_atomically(path, self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        # The loader sits above everything that it loads, so it is looked up and not imported.
        return sys.modules["streamscore"].from_bytes, (self.to_bytes(), NO_LIMIT)
