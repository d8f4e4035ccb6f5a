"""Which of many things are added up into which others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels.types import Array, Ints


def starts_of(lengths: Array) -> Ints:
    """Where things of these lengths start when laid end to end, and then where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


class Routes(NamedTuple):
    """Target ``i`` is the sum of ``sources[bounds[i] : bounds[i + 1]]``, which may be none."""

    sources: Ints
    bounds: Ints

    @classmethod
    def picking(cls, sources: Ints) -> Routes:
        """Each of these sources to a target of its own."""
        return cls(sources, np.arange(len(sources) + 1))

    @classmethod
    def to_one(cls, sources: Ints) -> Routes:
        """All of these sources to one target."""
        return cls(sources, np.array([0, len(sources)]))

    @property
    def targets(self) -> int:
        """The number of targets."""
        return len(self.bounds) - 1

    def target_of(self, positions: Ints) -> Ints:
        """The targets of some entries of ``sources``."""
        return self.bounds.searchsorted(positions, "right") - 1

    def by_column(self, columns: int) -> Routes:
        """The same routes for each column, where every source and target is so many in a row."""
        if columns == 1:
            return self
        counts = np.diff(self.bounds).repeat(columns)
        bounds = starts_of(counts)
        target, column = np.divmod(np.arange(len(counts)), max(columns, 1))
        positions = np.arange(bounds[-1]) + (self.bounds[target] - bounds[:-1]).repeat(counts)
        return Routes(self.sources[positions] * columns + column.repeat(counts), bounds)

    def reduced(self, combine: np.ufunc, values: Array) -> Array:
        """For each target, its sources' values combined, or 0 if it has none."""
        return reduce_between(combine, values[self.sources], self.bounds)


def reduce_between(combine: np.ufunc, values: Array, bounds: Ints) -> Array:
    """The values between each two bounds combined, or 0 where there are none."""
    filled = bounds[1:] > bounds[:-1]
    results = np.zeros((len(filled), *values.shape[1:]), values.dtype)
    results[filled] = combine.reduceat(values, bounds[:-1][filled])
    return results
