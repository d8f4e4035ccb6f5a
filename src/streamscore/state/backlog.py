"""Rows waiting to be binned, stored class by class."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ..kernels.rows import transpose
from ..kernels.types import NO, YES, Array, Codes, Floats
from .batch import UNWEIGHTED
from .binning import Rows


@dataclasses.dataclass(slots=True)
class Backlog:
    """A fixed amount of room for rows. Column ``c`` starts at ``c * capacity`` in flat arrays."""

    width: int
    capacity: int
    scores: Array
    truth: Codes
    weights: Floats
    rows: int
    binned: dict[int, int]
    """How far each class got, should binning be interrupted."""

    @classmethod
    def empty(cls, width: int, capacity: int, dtype: np.dtype[Any], weighted: bool) -> Backlog:
        """New room."""
        scores, truth = np.empty(width * capacity, dtype), np.empty(width * capacity, np.uint8)
        weights = np.empty(capacity) if weighted else UNWEIGHTED
        return cls(width, capacity, scores, truth, weights, 0, {})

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
            return Backlog.empty(self.width, capacity, dtype, weighted)
        dtype = np.promote_types(dtype, self.scores.dtype)
        new = Backlog.empty(self.width, capacity, dtype, weighted or len(self.weights) > 0)
        new.rows = rows = self.rows
        new.binned = self.binned
        for source, target in ((self.scores, new.scores), (self.truth, new.truth)):
            target.reshape(self.width, -1)[:, :rows] = source.reshape(self.width, -1)[:, :rows]
        new.weights[:rows] = self.weights[:rows] if len(self.weights) else 1.0
        return new

    def plus(self, truth: Array, scores: Array, weights: Floats) -> Backlog:
        """The same room with these rows copied in. ``truth`` is codes, or a class per row."""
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
        room = self.width, self.capacity, self.scores, self.truth, self.weights
        return Backlog(*room, stop, self.binned)

    def column(self, index: int) -> Rows:
        """The scores, truth and weights that one class has yet to bin."""
        start = self.binned.get(index, 0)
        rows = slice(index * self.capacity + start, index * self.capacity + self.rows)
        return Rows(self.scores[rows], self.truth[rows], self.weights[start : self.rows])


def _one_hot(classes: Array, codes: Codes) -> None:
    codes[:] = NO
    codes[classes, np.arange(len(classes))] = YES
