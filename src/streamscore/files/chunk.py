"""What every reader gives: some rows of the wanted columns, with where they came from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..kernels.types import Array, Ints

if TYPE_CHECKING:
    import pyarrow

BLOCK = 2 << 20
"""Bytes of text parsed at a time: enough to hide Python's overhead, and little memory."""
NOT_UTF8 = "this is not UTF-8 text; name its encoding, as in --encoding cp1252"
SHOWN = 80
"""Characters of a value or a line that a message quotes."""
MOST_NAMES = 200
"""Column names that a message lists."""

Progress = Callable[[int], object]
"""Is told how many more bytes of the file have been read."""


class Ambiguous(ValueError):
    """A value can be read in two ways. Skipping it would hide the problem, so it always stops."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index

    @classmethod
    def refuse(cls, doubtful: Array, reason: str) -> None:
        """Raise for the first doubtful row, if there is one."""
        if doubtful.any():
            raise cls(int(doubtful.argmax()), reason)


class EmptyFile(ValueError):
    """A file has no text at all, as is usual for some of a job's part files."""


class Problem(NamedTuple):
    """Something in one row of a file that cannot be counted."""

    row: int
    description: str
    remedy: str | None = None
    """What to do if all rows are like this one. None for a value that is merely missing."""

    def __str__(self) -> str:
        return f"row {self.row}, {self.description}"


class Chunk(NamedTuple):
    """Arrow arrays by the names that the user gave."""

    columns: dict[str, pyarrow.Array]
    rows: Ints
    """Each row's number in the file, from 1 and as a spreadsheet counts them."""
    broken: Sequence[Problem] = ()
    """Rows that could not even be split into columns."""
    semicolons: bool = False
    """Such files mostly come from places that write 1.200 for twelve hundred."""


class Dialect(NamedTuple):
    """What the user has said about how text files are written."""

    encoding: str
    quotes: bool | None
    """Whether quotes enclose fields. None: they do, but a doubtful one is refused."""
    header: Sequence[str] = ()
    """The names of the columns, for files that have none."""
