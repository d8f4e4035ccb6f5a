"""Rows waiting to be binned, stored class by class."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ..kernels.rows import transpose
from ..kernels.types import Array, Floats
from .batch import UNWEIGHTED
from .binning import Rows


@dataclasses.dataclass(slots=True)
class Backlog:
    """A fixed amount of room for rows, which lie along the last axis of each array."""

    scores: Array
    truth: Array
    """A code for each score, or in a multiclass task the true class of each row."""
    weights: Floats
    rows: int
    binned: dict[int, int]
    """How far each class got, should binning be interrupted."""

    @classmethod
    def like(cls, truth: Array, scores: Array) -> Backlog:
        """A backlog for such rows, with no room yet."""
        shape = scores.shape[1], 0
        no_truth = np.empty(0, np.int32) if truth.ndim == 1 else np.empty(shape, np.uint8)
        return cls(np.empty(shape, scores.dtype), no_truth, UNWEIGHTED, 0, {})

    def takes(self, rows: int, dtype: np.dtype[Any], weighted: bool) -> bool:
        """Whether there is room for these rows, without rounding a score or losing a weight."""
        return (
            self.rows + rows <= self.scores.shape[1]
            and dtype.itemsize <= self.scores.itemsize
            and (not weighted or len(self.weights) > 0)
        )

    def row_bytes(self, dtype: np.dtype[Any], weighted: bool) -> int:
        """What a row would take if the backlog were enlarged for such rows."""
        width, weighted = len(self.scores), weighted or len(self.weights) > 0
        truth = width if self.truth.ndim == 2 else self.truth.itemsize
        return width * max(dtype.itemsize, self.scores.itemsize) + truth + 8 * weighted

    def enlarged(self, capacity: int, dtype: np.dtype[Any], weighted: bool) -> Backlog:
        """The same rows in a new backlog that also takes this dtype and, if asked, weights."""
        if rows := self.rows:
            dtype = np.promote_types(dtype, self.scores.dtype)
            weighted = weighted or len(self.weights) > 0
        scores = np.empty((len(self.scores), capacity), dtype)
        truth = np.empty((*self.truth.shape[:-1], capacity), self.truth.dtype)
        weights = np.empty(capacity) if weighted else UNWEIGHTED
        scores[:, :rows], truth[..., :rows] = self.scores[:, :rows], self.truth[..., :rows]
        weights[:rows] = self.weights[: rows * weighted] if len(self.weights) else 1.0
        return Backlog(scores, truth, weights, rows, self.binned)

    def plus(self, truth: Array, scores: Array, weights: Floats) -> Backlog:
        """The same room with these rows copied in."""
        start, stop = self.rows, self.rows + len(scores)
        for rows, columns in ((scores, self.scores), (truth, self.truth)):
            if rows.T.flags.c_contiguous:
                columns[..., start:stop] = rows.T
            else:
                transpose(rows.ravel(), len(columns), columns.ravel(), columns.shape[1], start)
        if len(self.weights):
            self.weights[start:stop] = weights if len(weights) else 1.0
        return Backlog(self.scores, self.truth, self.weights, stop, self.binned)

    def column(self, index: int) -> Rows:
        """The scores, truth and weights that one class has yet to bin."""
        rows = slice(self.binned.get(index, 0), self.rows)
        if self.truth.ndim == 2:
            truth = self.truth[index, rows]
        else:
            truth = (self.truth[rows] == index).view(np.uint8)
        return Rows(self.scores[index, rows], truth, self.weights[rows])
