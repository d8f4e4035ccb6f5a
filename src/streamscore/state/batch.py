"""Checked rows, in the one form that everything behind the intake takes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..kernels.codes import NO_CLASS, SKIP
from ..kernels.types import Array, Floats, Ints

UNWEIGHTED: Floats = np.empty(0)
"""Stands for a weight of 1 on every row."""


class Batch(NamedTuple):
    """Rows that have passed every check. The arrays are contiguous and may be the caller's."""

    truth: Array
    """Multiclass: the position of each row's class. Otherwise a code per row and label."""
    predicted: Array | None
    """Hard predictions in the same form, or None to let the scores decide."""
    scores: Array | None
    """float32 or float64, a column per class. In a multiclass task, perhaps in Fortran order."""
    weights: Floats
    groups: Ints | None = None
    """The number of each row's group."""
    times: Ints | None = None
    """When each row happened, in microseconds since the epoch."""
    ranks: Array | None = None
    """For top-k accuracy, how many classes are ahead of the true one."""
    losses: Floats | None = None
    """If the settings sum them, the log loss of each row, or of each entry of ``truth``.

    It is NaN where a multiclass row's probabilities do not sum to 1, and may be anything in a row
    that does not count. With ``predicted``, any ``ranks`` and ``number_format``, it stands in for
    multiclass ``scores``.
    """

    number_format: str | None = None
    """The format in which the scores arrived, or None if there were none."""
    labelled: bool = True
    """False for scores whose labels are unknown. Their ``truth`` only says which rows count."""
    repeats: bool = False
    """Whether each weight is the number of equal rows that its row stands for."""
    skipped_rows: int = 0
    """How many were left out for a NaN score. The intake takes this off again."""

    def counted(self) -> Array:
        """Which rows count: those neither ignored nor of weight 0."""
        if self.truth.ndim == 1:
            return np.not_equal(self.truth, NO_CLASS)
        entries = self.truth != SKIP
        counted: Array = entries[:, 0] if entries.shape[1] == 1 else entries.any(axis=1)
        return counted

    def is_empty(self) -> bool:
        """Whether no row counts. The first row usually settles that."""
        skipped = NO_CLASS if self.truth.ndim == 1 else SKIP
        return not self.truth.size or (self.truth.item(0) == skipped and not self.counted().any())

    def without_skipped(self) -> Batch:
        """The rows that count, which may be these very arrays."""
        counted = self.counted()
        return self if counted.all() else self.take(counted.nonzero()[0])

    def counted_copy(self) -> Batch:
        """A copy of the rows that count."""
        rows = self.without_skipped()
        return Batch.join([rows]) if rows is self else rows

    def take(self, rows: Array | slice) -> Batch:
        """The chosen rows: a view for a slice, a copy for an index array."""

        def pick(array: Any) -> Any:
            if array is None or not len(array):
                return array
            if isinstance(rows, slice):
                return array[rows]
            return (
                array.take(rows, axis=0)
                if array.flags.c_contiguous
                else array.T.take(rows, axis=-1).T
            )

        return Batch._make([*map(pick, self[:_ARRAYS]), *self[_ARRAYS:]])

    def split(self, codes: Array) -> Iterator[tuple[int, Batch]]:
        """The rows of each code, given a code per row."""
        low, high = int(codes.min()), int(codes.max())
        if low == high:
            yield low, self
            return
        # NumPy sorts 16-bit numbers by radix, many times faster than wider ones.
        narrow = high - low <= np.iinfo(np.uint16).max
        order = ((codes - low).astype(np.uint16) if narrow else codes).argsort(kind="stable")
        rows, codes = self.take(order), codes[order]
        starts = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
        for start, stop in itertools.pairwise(starts):
            yield codes.item(start), rows.take(slice(start, stop))

    def kind(self) -> tuple[object, ...]:
        """Batches of one kind can be joined."""
        missing = (part is None for part in (self.predicted, self.scores, self.ranks, self.losses))
        return *missing, not len(self.weights), *self[_ARRAYS:]

    @staticmethod
    def join(batches: Sequence[Batch]) -> Batch:
        """Copy batches of one kind into a single batch."""
        fields = list(zip(*batches, strict=True))[:_ARRAYS]
        arrays = [None if parts[0] is None else np.concatenate(parts) for parts in fields]
        return Batch._make([*arrays, *batches[0][_ARRAYS:]])


_ARRAYS = Batch._fields.index("number_format")
"""The fields before this one have an entry for each row."""

Sink: TypeAlias = Callable[[Batch], object]
"""Whatever counts the batches of an intake. It takes each over in its very last step, so that after
Ctrl-C the batch is either with it or still with the intake, and never with both."""
