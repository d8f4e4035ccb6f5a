"""Exact confusion counts. Every cell sums the weights, the squared weights and the rows."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from ..kernels.codes import (
    CELLS,
    NO,
    PREDICTIONS,
    ROWS,
    SQUARED_WEIGHT,
    SUMS_PER_ROW,
    TRUE_NEGATIVE,
    TRUE_POSITIVE,
    WEIGHT,
    YES,
)
from ..kernels.rows import count_cells, count_one_label
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Floats, Ints, Sums
from .batch import Batch
from .precision import rounded
from .settings import Settings
from .table import EMPTY, Table

WRONG, RIGHT = 0, 1
"""The rows of ``whole_rows``."""

_IS_RIGHT = np.isin(np.arange(CELLS), [TRUE_NEGATIVE, TRUE_POSITIVE])
_WRONG_AND_RIGHT = np.array([~_IS_RIGHT, _IS_RIGHT], float)
_MOST_WAITING_ROWS = 65_536
"""Enough to repay sorting them into the table of pairs."""
_BATCH_OVERHEAD = 32
"""What keeping a batch costs in memory, in rows."""
_SPARSE = 8
"""With more possible keys than this for each row, sorting beats counting every key."""


class LabelCells:
    """Binary and multilabel: a small dense block of cells for each label. Never changed."""

    __slots__ = ("_sums", "settings")

    def __init__(self, settings: Settings, sums: Sums) -> None:
        self.settings = settings
        self._sums = sums

    @classmethod
    def of(cls, settings: Settings, table: Table) -> LabelCells:
        """From the occupied cells."""
        sums = np.zeros((cls.size(settings), SUMS_PER_ROW))
        if len(table):
            sums[table.keys] = table.sums
        return cls(settings, sums)

    @staticmethod
    def size(settings: Settings) -> int:
        """The number of cells: those of each label, then rows with and without a mistake."""
        return CELLS if settings.width == 1 else CELLS * settings.width + 2

    def plus(self, batch: Batch) -> LabelCells:
        """These cells with a batch counted."""
        width = self.settings.width
        if batch.predicted is not None:
            values, thresholds = batch.predicted, rounded((YES,) * width, "float64")
        else:
            assert batch.scores is not None
            assert batch.number_format is not None
            values, thresholds = batch.scores, self._thresholds(batch.number_format)

        def count(rows: slice) -> Sums:
            given = batch.truth[rows].ravel(), values[rows].ravel()
            sums = np.zeros(self._sums.shape)
            if width == 1 and not len(batch.weights):
                count_one_label(*given, thresholds[0], sums)
            else:
                count_cells(*given, thresholds, batch.weights[rows], sums)
            return sums

        parts = share_out(count, len(values), least=LIGHT_WORK // width + 1)
        if batch.repeats:
            parts = list(map(_as_repeats, parts))
        return LabelCells(self.settings, sum(parts, self._sums))

    def _thresholds(self, number_format: str) -> Floats:
        """The threshold for each label's scores, or NaN where there is none."""
        if self.settings.threshold is None:
            return np.full(self.settings.width, math.nan)
        return rounded(self.settings.threshold, number_format)

    def merged(self, other: Cells) -> LabelCells:
        """The counts of both."""
        theirs: LabelCells = cast(LabelCells, other)
        return LabelCells(self.settings, self._sums + theirs._sums)

    def settled(self) -> LabelCells:
        """Nothing waits here."""
        return self

    def table(self) -> Table:
        """The occupied cells."""
        keys = self._sums[:, ROWS].nonzero()[0]
        return Table(keys.astype(np.int64), self._sums[keys])

    def one_vs_rest(self) -> Floats:
        """The sums by label, truth and prediction."""
        return self._sums[: CELLS * self.settings.width].reshape(-1, 2, PREDICTIONS, SUMS_PER_ROW)

    def whole_rows(self) -> Sums:
        """The sums of the rows with a mistake, then of those without."""
        return self._sums[-2:] if self.settings.width > 1 else _WRONG_AND_RIGHT @ self._sums


class Pairs(NamedTuple):
    """The occupied cells of a multiclass confusion matrix."""

    true: Ints
    predicted: Ints
    sums: Sums


class PairCells:
    """Multiclass: only the (true, predicted) pairs that occur, so 50,000 classes stay small.

    A pair's key is ``true * K + predicted``. Key ``K * K + i`` counts the rows whose true class
    is among the ``top_k[i]`` highest scores. Rows wait until they are ``settled``, which has to
    come before any read. Never changed.
    """

    __slots__ = ("_table", "_waiting", "_waiting_rows", "settings")

    def __init__(self, settings: Settings, table: Table) -> None:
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
        width = self.settings.width
        arriving = [(batch.truth * width + batch.predicted, batch.weights.copy())]
        if self.settings.top_k and batch.scores is not None:
            own = batch.scores[np.arange(len(batch.truth)), batch.truth, None]
            # As in scikit-learn, a tie goes to the later class.
            wins_tie = (batch.scores == own) & (np.arange(width) > batch.truth[:, None])
            ahead = np.count_nonzero((batch.scores > own) | wins_tie, axis=1)
            for index, k in enumerate(self.settings.top_k):
                hits = (ahead < k).nonzero()[0]
                weights = batch.weights[hits] if len(batch.weights) else batch.weights
                arriving.append((np.full(len(hits), width**2 + index), weights))
        if batch.repeats:
            counted = _summed(arriving, self.size(self.settings))
            return self.merged(
                PairCells(self.settings, Table(counted.keys, _as_repeats(counted.sums)))
            )
        new = PairCells(self.settings, self._table)
        new._waiting = self._waiting + arriving
        new._waiting_rows = self._waiting_rows + len(arriving) * (
            len(batch.truth) + _BATCH_OVERHEAD
        )
        full = new._waiting_rows > max(_MOST_WAITING_ROWS, len(self._table))
        return new.settled() if full else new

    def merged(self, other: Cells) -> PairCells:
        """The counts of both."""
        return PairCells(self.settings, self.settled().table() + other.table())

    def settled(self) -> PairCells:
        """The same cells with no rows waiting."""
        if not self._waiting:
            return self
        return PairCells(
            self.settings, self._table + _summed(self._waiting, self.size(self.settings))
        )

    def table(self) -> Table:
        """The occupied cells."""
        return self._table

    def pairs(self) -> Pairs:
        """The pairs that occur, with their sums."""
        table, width = self._table, self.settings.width
        count = table.keys.searchsorted(width**2)
        true, predicted = np.divmod(table.keys[:count], width)
        return Pairs(true, predicted, table.sums[:count])

    def top_k_hits(self, k: int) -> float:
        """The weight of the rows whose true class is among the ``k`` highest scores."""
        key = self.settings.width**2 + self.settings.top_k.index(k)
        return float(self._table.sums[self._table.keys == key, WEIGHT].sum())

    def one_vs_rest(self) -> Floats:
        """The sums by class, truth and prediction."""
        true, predicted, sums = self.pairs()
        width, right = self.settings.width, true == predicted
        cells = np.zeros((width, 2, PREDICTIONS, SUMS_PER_ROW))
        cells[true[right], YES, YES] = sums[right]
        for column, wrong in enumerate((sums * ~right[:, None]).T):
            cells[:, YES, NO, column] = np.bincount(true, wrong, width)
            cells[:, NO, YES, column] = np.bincount(predicted, wrong, width)
        total = sums.sum(axis=0)
        cells[:, NO, NO] = total - cells.sum(axis=(1, 2))
        # Subtracting nearly all of the total would lose the rest to rounding. A row involves two
        # classes at most, so few can come to that, and those few are summed afresh.
        for position in (cells[:, NO, NO] < total / 4).any(axis=1).nonzero()[0]:
            cells[position, NO, NO] = sums[(true != position) & (predicted != position)].sum(axis=0)
        return cells

    def whole_rows(self) -> Sums:
        """The sums of the wrong rows, then of the right ones."""
        true, predicted, sums = self.pairs()
        return np.array([sums[true != predicted].sum(axis=0), sums[true == predicted].sum(axis=0)])


Cells: TypeAlias = LabelCells | PairCells


def cells_for(settings: Settings, table: Table = EMPTY) -> Cells:
    """The kind of cells that the task calls for, holding ``table``."""
    if settings.task == "multiclass":
        return PairCells(settings, table)
    return LabelCells.of(settings, table)


def _as_repeats(sums: Sums) -> Sums:
    """The sums that as many rows of weight 1 would give."""
    return sums[:, WEIGHT, None].repeat(SUMS_PER_ROW, axis=1)


def _summed(parts: list[tuple[Ints, Floats]], size: int) -> Table:
    row_keys = np.concatenate([keys for keys, _ in parts]) if len(parts) > 1 else parts[0][0]
    if size <= _SPARSE * len(row_keys):
        keys, slots = np.arange(size), row_keys
    else:
        keys, slots = np.unique(row_keys, return_inverse=True)
    sums = np.empty((len(keys), SUMS_PER_ROW))
    sums[:] = np.bincount(slots, minlength=len(keys))[:, None]
    if any(len(weights) for _, weights in parts):
        weights = np.concatenate([w if len(w) else np.ones(len(k)) for k, w in parts])
        sums[:, WEIGHT] = np.bincount(slots, weights, len(keys))
        sums[:, SQUARED_WEIGHT] = np.bincount(slots, weights * weights, len(keys))
    used = sums[:, ROWS] > 0
    return Table(keys[used], sums[used])
