"""ROC-AUC's pairs, kept up to date as rows enter and leave a window."""

from __future__ import annotations

import bisect
from collections import deque
from collections.abc import Iterable

import numpy as np

from ..formulas.areas import ordered_share
from ..kernels.codes import NO, YES
from ..state.batch import Batch
from .last_rows import Row


def plain_rows(batch: Batch) -> list[Row] | None:
    """The rows of a binary batch, unless it has weights or lacks scores."""
    if batch.scores is None or len(batch.weights):
        return None
    return list(zip(batch.truth.ravel().tolist(), batch.scores.ravel().tolist(), strict=True))


class RunningPairs:
    """Each class's scores in order, so that a row finds its pairs by bisection."""

    def __init__(self, limit: int, rows: Iterable[Row]) -> None:
        self._limit, self._rows = limit, deque(rows)
        self._sorted = [sorted(s for code, s in self._rows if code == side) for side in (NO, YES)]
        negatives, positives = map(np.array, self._sorted)
        below = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
        self._half_pairs = int(below.sum())

    def add(self, row: Row) -> None:
        """Take in a row, and drop the oldest if there are then too many."""
        code, score = row
        self._rows.append(row)
        self._half_pairs += self._half_pairs_of(code, score)
        bisect.insort(self._sorted[code], score)
        if len(self._rows) > self._limit:
            code, score = self._rows.popleft()
            self._half_pairs -= self._half_pairs_of(code, score)
            del self._sorted[code][bisect.bisect_left(self._sorted[code], score)]

    def _half_pairs_of(self, code: int, score: float) -> int:
        """Two for each row of the other class on the right side of this one, and one for a tie."""
        others = self._sorted[NO if code == YES else YES]
        below = bisect.bisect_left(others, score) + bisect.bisect_right(others, score)
        return below if code == YES else 2 * len(others) - below

    def roc_auc(self) -> float:
        """That of the rows in the window."""
        negatives, positives = self._sorted
        return float(
            ordered_share(self._half_pairs / 2, float(len(positives)), float(len(negatives)))
        )
