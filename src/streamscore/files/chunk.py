"""What every reader gives: some rows of the wanted columns, with where they came from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..kernels.types import Array, Ints
from .spelling import fold

if TYPE_CHECKING:
    import pyarrow

BLOCK = 2 << 20
"""Bytes of text parsed at a time: enough to hide Python's overhead, and little memory."""
SHOWN = 80
"""Characters of a value or a line that a message quotes."""
MOST_NAMES = 200
"""Column names that a message lists."""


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


class Problem(NamedTuple):
    """Something in one row of a file that cannot be counted."""

    row: int
    description: str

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
    """What the user has said about how delimited files are written."""

    encoding: str
    quotes: bool | None
    """Whether quotes enclose fields. None: they do, but a doubtful one is refused."""


def find_columns(wanted: Iterable[str], present: Sequence[str]) -> dict[str, int]:
    """The position of each wanted column, whatever its case and stray spaces."""
    found, folded = {}, [fold(name) for name in present]
    for name in wanted:
        matches = [i for i, other in enumerate(present) if other == name]
        matches = matches or [i for i, other in enumerate(folded) if other == fold(name)]
        if len(matches) != 1:
            count = f"are {len(matches)} columns called" if matches else "is no column"
            listed = ", ".join(repr(other[:SHOWN]) for other in present[:MOST_NAMES])
            raise ValueError(f"there {count} {name!r}; the columns are {listed}")
        found[name] = matches[0]
    return found
