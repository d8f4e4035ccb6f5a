"""Rows waiting to be binned, stored class by class."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..kernels.rows import transpose
from ..kernels.types import NO, YES, Array, Codes, Floats
from .batch import UNWEIGHTED
from .binning import Rows


class Backlog:
    """A fixed amount of room for rows. Column ``c`` starts at ``c * capacity`` in flat arrays."""

    __slots__ = ("binned", "capacity", "rows", "scores", "truth", "weights", "width")

    def __init__(self, width: int, capacity: int, dtype: np.dtype[Any], weighted: bool) -> None:
        self.width = width
        self.capacity = capacity
        self.rows = 0
        self.binned: dict[int, int] = {}  # How far each class got, should binning be interrupted.
        self.scores: Array = np.empty(width * capacity, dtype)
        self.truth: Codes = np.empty(width * capacity, np.uint8)
        self.weights = np.ones(capacity) if weighted else UNWEIGHTED

    def takes(self, rows: int, dtype: np.dtype[Any], weighted: bool) -> bool:
        """Whether there is room for these rows, without rounding a score or losing a weight."""
        return (
            self.rows + rows <= self.capacity
            and dtype.itemsize <= self.scores.itemsize
            and (not weighted or len(self.weights) > 0)
        )

    def enlarged(self, capacity: int, dtype: np.dtype[Any], weighted: bool) -> Backlog:
        """The same rows in a new backlog that also takes this dtype and, if asked, weights."""
        if not self.rows:
            return Backlog(self.width, capacity, dtype, weighted)
        dtype = np.promote_types(dtype, self.scores.dtype)
        new = Backlog(self.width, capacity, dtype, weighted or len(self.weights) > 0)
        new.rows = rows = self.rows
        new.binned = self.binned
        for source, target in ((self.scores, new.scores), (self.truth, new.truth)):
            target.reshape(self.width, -1)[:, :rows] = source.reshape(self.width, -1)[:, :rows]
        if len(self.weights):
            new.weights[:rows] = self.weights[:rows]
        return new

    def append(self, truth: Array, scores: Array, weights: Floats) -> None:
        """Copy rows in. ``truth`` is a code per score, or a class per row."""
        start, stop = self.rows, self.rows + len(scores)
        if self.width == 1:
            self.scores[start:stop], self.truth[start:stop] = scores.ravel(), truth.ravel()
        else:
            transpose(scores.ravel(), self.width, self.scores, self.capacity, start)
            if truth.ndim == 2:
                transpose(truth.ravel(), self.width, self.truth, self.capacity, start)
            else:
                _one_hot(truth, self.truth.reshape(self.width, -1)[:, start:stop])
        if len(self.weights):
            self.weights[start:stop] = weights if len(weights) else 1.0
        self.rows = stop

    def column(self, index: int) -> Rows:
        """The scores, truth and weights that one class has yet to bin."""
        start = self.binned.get(index, 0)
        rows = slice(index * self.capacity + start, index * self.capacity + self.rows)
        return Rows(self.scores[rows], self.truth[rows], self.weights[start : self.rows])


def _one_hot(classes: Array, codes: Codes) -> None:
    codes[:] = NO
    codes[classes, np.arange(len(classes))] = YES
