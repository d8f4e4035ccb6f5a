"""Exact confusion counts. Every cell sums the weights, the squared weights and the rows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..kernels.rows import CELLS, count_cells, count_one_label
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import NO, ROWS, SQUARED_WEIGHT, WEIGHT, YES, Floats, Ints
from .batch import Batch
from .precision import rounded
from .settings import Settings
from .table import EMPTY, Table

_WRONG_AND_RIGHT = np.array([[0.0, 1, 1, 1, 0, 1], [1, 0, 0, 0, 1, 0]])
"""Which of one label's cells hold mistakes, and which do not."""


class LabelCells:
    """Binary and multilabel: a small dense block of cells for each label."""

    __slots__ = ("flat", "settings")

    def __init__(self, settings: Settings, table: Table = EMPTY) -> None:
        self.settings = settings
        self.flat = np.zeros(3 * self.size(settings))
        if len(table):
            self.flat.reshape(-1, 3)[table.keys] = table.sums

    @staticmethod
    def size(settings: Settings) -> int:
        """The number of cells: those of each label, then rows with and without a mistake."""
        return CELLS * settings.width + 2 * (settings.width > 1)

    def _having(self, flat: Floats) -> LabelCells:
        new = LabelCells.__new__(LabelCells)
        new.settings, new.flat = self.settings, flat
        return new

    def plus(self, batch: Batch) -> LabelCells:
        """These cells with a batch counted."""
        width = self.settings.width
        if batch.predicted is not None:
            values, thresholds = batch.predicted, rounded((1.0,) * width, "float64")
        else:
            assert batch.scores is not None
            values, thresholds = batch.scores, self.thresholds(batch.number_format)

        def count(rows: slice) -> Floats:
            given, flat = (
                (batch.truth[rows].ravel(), values[rows].ravel()),
                np.zeros(len(self.flat)),
            )
            sums = flat.reshape(-1, 3)
            if width == 1 and not len(batch.weights):
                count_one_label(*given, thresholds[0], sums)
            else:
                count_cells(*given, thresholds, batch.weights[rows], sums)
            return flat

        return self._having(
            sum(share_out(count, len(values), least=LIGHT_WORK // width + 1), self.flat)
        )

    def thresholds(self, number_format: str) -> Floats:
        """The threshold for each label's scores, or NaN where there is none."""
        if self.settings.threshold is None:
            return np.full(self.settings.width, math.nan)
        return rounded(self.settings.threshold, number_format)

    def merged(self, other: LabelCells) -> LabelCells:
        """The counts of both."""
        return self._having(self.flat + other.flat)

    def settle(self) -> None:
        """Nothing waits here."""

    def table(self) -> Table:
        """The occupied cells."""
        sums = self.flat.reshape(-1, 3)
        keys = sums[:, ROWS].nonzero()[0]
        return Table(keys.astype(np.int64), sums[keys])

    def one_vs_rest(self) -> Floats:
        """The sums by label, truth and prediction."""
        return self.flat[: 3 * CELLS * self.settings.width].reshape(-1, 2, 3, 3).copy()

    def whole_rows(self) -> Floats:
        """The sums of the rows with a mistake, then of those without."""
        if self.settings.width > 1:
            return self.flat[-6:].reshape(2, 3).copy()
        return np.asarray(_WRONG_AND_RIGHT @ self.flat.reshape(CELLS, 3))


class Pairs(NamedTuple):
    """The occupied cells of a multiclass confusion matrix."""

    true: Ints
    predicted: Ints
    sums: Floats


class PairCells:
    """Multiclass: only the (true, predicted) pairs that occur, so 50,000 classes stay small.

    A pair's key is ``true * K + predicted``. Key ``K * K + i`` counts the rows whose true class
    is among the ``top_k[i]`` highest scores.
    """

    __slots__ = ("_table", "_waiting", "_waiting_rows", "settings")

    def __init__(self, settings: Settings, table: Table = EMPTY) -> None:
        self.settings = settings
        self._table = table
        self._waiting: list[tuple[Ints, Floats]] = []
        self._waiting_rows = 0

    @staticmethod
    def size(settings: Settings) -> int:
        """The number of possible keys."""
        return settings.width**2 + len(settings.top_k)

    def plus(self, batch: Batch) -> PairCells:
        """These cells with a batch counted, none of whose rows is skipped."""
        assert batch.predicted is not None
        width, new = self.settings.width, PairCells(self.settings, self._table)
        new._waiting, new._waiting_rows = self._waiting.copy(), self._waiting_rows
        new._wait(batch.truth * width + batch.predicted, batch.weights.copy())
        if self.settings.top_k and batch.scores is not None:
            own = batch.scores[np.arange(len(batch.truth)), batch.truth, None]
            # As in scikit-learn, a tie goes to the later class.
            wins_tie = (batch.scores == own) & (np.arange(width) > batch.truth[:, None])
            ahead = np.count_nonzero((batch.scores > own) | wins_tie, axis=1)
            for index, k in enumerate(self.settings.top_k):
                hits = (ahead < k).nonzero()[0]
                weights = batch.weights[hits] if len(batch.weights) else batch.weights
                new._wait(np.full(len(hits), width**2 + index), weights)
        return new

    def _wait(self, keys: Ints, weights: Floats) -> None:
        self._waiting.append((keys, weights))
        self._waiting_rows += len(keys) + 32  # A tiny batch costs memory too.
        if self._waiting_rows > max(65_536, len(self._table)):
            self.settle()

    def merged(self, other: PairCells) -> PairCells:
        """The counts of both."""
        return PairCells(self.settings, self.table() + other.table())

    def settle(self) -> None:
        """Count the rows that are waiting. After that, nothing changes these cells."""
        if self._waiting:
            self._table = self._table + _summed(self._waiting, self.size(self.settings))
            self._waiting, self._waiting_rows = [], 0

    def table(self) -> Table:
        """The occupied cells."""
        self.settle()
        return self._table

    def pairs(self) -> Pairs:
        """The pairs that occur, with their sums."""
        table, width = self.table(), self.settings.width
        count = table.keys.searchsorted(width**2)
        true, predicted = np.divmod(table.keys[:count], width)
        return Pairs(true, predicted, table.sums[:count])

    def top_k_hits(self, k: int) -> float:
        """The weight of the rows whose true class is among the ``k`` highest scores."""
        table, key = self.table(), self.settings.width**2 + self.settings.top_k.index(k)
        return float(table.sums[table.keys == key, WEIGHT].sum())

    def one_vs_rest(self) -> Floats:
        """The sums by class, truth and prediction."""
        true, predicted, sums = self.pairs()
        width, right = self.settings.width, true == predicted
        cells = np.zeros((width, 2, 3, 3))
        cells[true[right], YES, YES] = sums[right]
        for column, wrong in enumerate((sums * ~right[:, None]).T):
            cells[:, YES, NO, column] = np.bincount(true, wrong, width)
            cells[:, NO, YES, column] = np.bincount(predicted, wrong, width)
        rest = sums.sum(axis=0) - cells.sum(axis=(1, 2))
        # Subtracting fractional weights leaves dust, but the row count says when nothing is left.
        cells[:, NO, NO] = np.maximum(rest, 0) * (rest[:, ROWS, None] > 0)
        return cells

    def whole_rows(self) -> Floats:
        """The sums of the wrong rows, then of the right ones."""
        true, predicted, sums = self.pairs()
        return np.array([sums[true != predicted].sum(axis=0), sums[true == predicted].sum(axis=0)])


def _summed(parts: list[tuple[Ints, Floats]], size: int) -> Table:
    row_keys = np.concatenate([keys for keys, _ in parts]) if len(parts) > 1 else parts[0][0]
    if size <= 8 * len(row_keys):
        keys, slots = np.arange(size), row_keys
    else:
        keys, slots = np.unique(row_keys, return_inverse=True)
    sums = np.empty((len(keys), 3))
    sums[:] = np.bincount(slots, minlength=len(keys))[:, None]
    if any(len(weights) for _, weights in parts):
        weights = np.concatenate([w if len(w) else np.ones(len(k)) for k, w in parts])
        sums[:, WEIGHT] = np.bincount(slots, weights, len(keys))
        sums[:, SQUARED_WEIGHT] = np.bincount(slots, weights * weights, len(keys))
    used = sums[:, ROWS] > 0
    return Table(keys[used], sums[used])
