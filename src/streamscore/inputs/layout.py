"""The arguments of one update, before and after it has been decided what their shapes mean."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Array, Ints
from .arrays import column
from .columns import Column, require_aligned

Shape = tuple[int, ...]


class Arguments(NamedTuple):
    """The arguments of one update. Those not given are None."""

    truth: Column | None
    scores: Column | None
    predicted: Column | None
    weights: Column | None

    @classmethod
    def of(cls, y_true: Any, y_score: Any, y_pred: Any, sample_weight: Any) -> Arguments:
        """From whatever the user passed."""
        return cls(
            None if y_true is None else column("y_true", y_true),
            None if y_score is None else column("y_score", y_score),
            None if y_pred is None else column("y_pred", y_pred),
            None if sample_weight is None else column("sample_weight", sample_weight),
        )

    @property
    def first(self) -> Column:
        """The scores, or else the labels."""
        found = self.scores or self.truth
        assert found is not None
        return found

    def outcomes(self) -> list[Column]:
        """The labels, scores and predictions that were given."""
        return [given for given in (self.truth, self.scores, self.predicted) if given]

    def each(self, change: Callable[[Column], Column]) -> Arguments:
        """The arguments that were given, changed."""
        return Arguments._make([None if given is None else change(given) for given in self])


@dataclasses.dataclass(slots=True)
class Layout:
    """What the arguments mean."""

    rows: Shape
    """The shape of the rows: that of a mask, say."""
    arguments: Arguments
    """Views that all start with that shape, and end with the class axis if they have one."""
    transposes: Mapping[str, Shape] | None = None
    """The axes that moved, by argument, if that is all it took and any like arguments would do."""
    doubtful: bool = False
    """Whether other values in these shapes could have been refused, for looking one-hot."""
    paired: bool = False
    """Whether each binary score is a pair on a last axis: the negative's, then the positive's."""
    fits_negative: Callable[[int], bool] | None = None
    """For two columns: whether they were read in the right order, given the negative label."""
    lengths: Ints | None = None
    """The rows in each sequence, if sequences of different lengths were laid end to end."""
    indexed: Sequence[Column] = ()
    """The arguments whose rows have a pandas index."""

    def position(self, row: int) -> Shape:
        """Where the user would look for this row."""
        if self.lengths is None:
            return tuple(map(int, np.unravel_index(row, self.rows)))
        sequence = int(self.lengths.cumsum().searchsorted(row, "right"))
        return sequence, row - int(self.lengths[:sequence].sum())

    def spread(self, given: Column, values: Array) -> Array:
        """``values``, laid out as ``given``, with the shape of the rows.

        There may be one for each row, or one for each image or sequence: that is, along the first
        axis. Nothing else is broadcast.
        """
        if given.item_shapes is not None:
            if self.lengths is not None and np.array_equal(
                given.item_shapes.prod(axis=1), self.lengths
            ):
                return values
            raise ValueError(
                f"the rows of {given.name} differ in length, and not as the labels' do"
            )
        if self.lengths is not None:
            if alike(values.shape, self.lengths.shape):
                return values.reshape(-1).repeat(self.lengths)
        elif alike(values.shape, self.rows):
            return values.reshape(self.rows)
        elif values.ndim and len(self.rows) > 1 and values.size == len(values) == self.rows[0]:
            return np.broadcast_to(values.reshape(-1, *[1] * (len(self.rows) - 1)), self.rows)
        shape = self.rows if self.lengths is None else f"({len(self.lengths)}, *)"
        raise ValueError(
            f"{given.name} has shape {values.shape} but the rows have shape {shape}; "
            "give one for each row, or for each image or sequence"
        )

    def per_row(self, given: Column, values: Array) -> Array:
        """The same, flat, for a further argument, which may also be one value for all rows."""
        require_aligned([*self.indexed, given])
        if not given.values.ndim:
            return np.broadcast_to(values.reshape(()), math.prod(self.rows))
        return self.spread(given, values.reshape(given.values.shape)).reshape(-1)


def alike(a: Shape, b: Shape) -> bool:
    """Equal but for axes of length 1, which can come and go without moving any value."""
    return a == b or [n for n in a if n != 1] == [n for n in b if n != 1]
