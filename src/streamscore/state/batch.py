"""Checked rows, in the one form that the state takes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import NO_CLASS, SKIP, Array, Floats
from .settings import Label

UNWEIGHTED: Floats = np.empty(0)
"""Stands for a weight of 1 on every row."""


class Batch(NamedTuple):
    """Rows that have passed every check. The arrays are contiguous and may be the caller's."""

    truth: Array
    """Multiclass: the position of each row's class. Otherwise a code per row and label."""
    predicted: Array | None
    """Hard predictions in the same form, or None to let the scores decide."""
    scores: Array | None
    """float32 or float64, a column per class."""
    weights: Floats
    number_format: str
    """The format in which the scores arrived."""
    negative: Label | None = None
    """The negative label, if this batch or an earlier one has shown it."""

    def counted(self) -> Array:
        """Which rows count: those neither ignored nor of weight 0."""
        counted: Array = (
            self.truth != NO_CLASS if self.truth.ndim == 1 else (self.truth != SKIP).any(axis=1)
        )
        return counted

    def is_empty(self) -> bool:
        """Whether no row counts."""
        skipped = NO_CLASS if self.truth.ndim == 1 else SKIP
        return not self.truth.size or (self.truth.item(0) == skipped and not self.counted().any())

    def take(self, rows: Array | slice) -> Batch:
        """The chosen rows: a view for a slice, a copy for an index array."""

        def pick(array: Any) -> Any:
            if array is None or not len(array):
                return array
            return array[rows] if isinstance(rows, slice) else array.take(rows, axis=0)

        return Batch(
            pick(self.truth),
            pick(self.predicted),
            pick(self.scores),
            pick(self.weights),
            self.number_format,
            self.negative,
        )

    def split(self, codes: Array) -> Iterator[tuple[int, Batch]]:
        """The rows of each code, given a code per row."""
        low, high = int(codes.min()), int(codes.max())
        if low == high:
            yield low, self
            return
        # NumPy sorts 16-bit numbers by radix, many times faster than wider ones.
        order = ((codes - low).astype(np.uint16) if high - low < 1 << 16 else codes).argsort(
            kind="stable"
        )
        ordered, codes = self.take(order), codes[order]
        starts = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
        for start, stop in itertools.pairwise(starts):
            yield codes.item(start), ordered.take(slice(start, stop))

    def kind(self) -> tuple[object, ...]:
        """Batches of one kind can be joined."""
        given = (self.predicted is None, self.scores is None, not len(self.weights))
        return (*given, self.number_format, self.negative)

    @staticmethod
    def join(batches: Sequence[Batch]) -> Batch:
        """Copy batches of one kind into a single batch."""
        truth, predicted, scores, weights = (
            None if arrays[0] is None else np.concatenate(arrays)
            for arrays in list(zip(*batches, strict=True))[:4]
        )
        assert truth is not None
        assert weights is not None
        return Batch(
            truth, predicted, scores, weights, batches[0].number_format, batches[0].negative
        )
