"""The confusion cells of binary and multilabel tasks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.codes import (
    CELLS,
    PREDICTIONS,
    ROWS,
    SUMS_PER_ROW,
    TRUE_NEGATIVE,
    TRUE_POSITIVE,
    YES,
)
from ..kernels.rows import count_cells, count_one_label, find_cells
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Floats, Sums
from .batch import Batch
from .counting import Entries, as_repeats
from .precision import rounded
from .settings import Settings
from .table import Table
from .tables import Tables

WRONG, RIGHT = 0, 1
"""The rows of ``whole_rows``."""

_IS_RIGHT = np.isin(np.arange(CELLS), [TRUE_NEGATIVE, TRUE_POSITIVE])
_WRONG_AND_RIGHT = np.array([~_IS_RIGHT, _IS_RIGHT], float)


class LabelCells:
    """Binary and multilabel: a small dense block of cells for each label. Never changed.

    For reading, the sums may have a first axis of states.
    """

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

    @classmethod
    def of_each(cls, settings: Settings, tables: Tables) -> LabelCells:
        """From the occupied cells of many states."""
        # With the states side by side in memory, NumPy's loops run along them.
        sums = np.zeros((SUMS_PER_ROW, cls.size(settings), len(tables)))
        places = tables.keys * len(tables) + tables.owners()
        for column, values in zip(sums, tables.all_sums().T, strict=True):
            column.ravel()[places] = values
        return cls(settings, sums.T)

    @staticmethod
    def entries(settings: Settings, batch: Batch) -> Iterator[Entries]:
        """The cells that the rows of a batch count in."""
        values, thresholds = values_and_thresholds(settings, batch)
        cells = np.empty(batch.truth.shape, np.uint8)
        find_cells(batch.truth.ravel(), values.ravel(), thresholds, cells.ravel())
        if settings.width == 1:
            yield Entries(cells.ravel(), slice(None))
            return
        rows, labels = (cells < CELLS).nonzero()
        yield Entries(CELLS * labels + cells[rows, labels], rows)
        is_right = np.append(_IS_RIGHT, True)[cells].all(axis=1)  # A skipped entry is no mistake.
        yield Entries(np.add(CELLS * settings.width, is_right), slice(None))

    @staticmethod
    def size(settings: Settings) -> int:
        """The number of cells: those of each label, then rows with and without a mistake."""
        return CELLS if settings.width == 1 else CELLS * settings.width + 2

    def plus(self, batch: Batch) -> LabelCells:
        """These cells with a batch counted."""
        width = self.settings.width
        values, thresholds = values_and_thresholds(self.settings, batch)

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
            parts = list(map(as_repeats, parts))
        return LabelCells(self.settings, sum(parts, self._sums))

    def merged(self, other: Any) -> LabelCells:
        """The counts of both."""
        theirs: LabelCells = other
        return LabelCells(self.settings, self._sums + theirs._sums)

    def settled(self) -> LabelCells:
        """Nothing waits here."""
        return self

    def table(self) -> Table:
        """The occupied cells."""
        keys = self._sums[:, ROWS].nonzero()[0]
        return Table(keys.astype(np.int64), self._sums[keys])

    @staticmethod
    def tables_of(sums: Floats) -> Tables:
        """The occupied cells of many states, from the sums of all their cells in order."""
        count, size = len(sums), math.prod(sums.shape[1:-1])
        keys, flat = np.tile(np.arange(size), count), sums.reshape(-1, SUMS_PER_ROW)
        return Tables(np.arange(count + 1) * size, keys, flat).only(np.asarray(flat.any(axis=1)))

    def one_vs_rest(self) -> Floats:
        """The sums by label, truth and prediction."""
        width = self.settings.width
        shape = *self._sums.shape[:-2], width, 2, PREDICTIONS, SUMS_PER_ROW
        return self._sums[..., : CELLS * width, :].reshape(shape)

    def whole_rows(self) -> Sums:
        """The sums of the rows with a mistake, then of those without."""
        if self.settings.width > 1:
            return self._sums[..., -2:, :]
        return np.asarray(np.einsum("wc,...cs->...ws", _WRONG_AND_RIGHT, self._sums))


def values_and_thresholds(settings: Settings, batch: Batch) -> tuple[Array, Floats]:
    """What decides each prediction, and each label's threshold for it, or NaN if there is none."""
    if batch.predicted is not None:
        return batch.predicted, rounded((YES,) * settings.width, "float64")
    assert batch.scores is not None
    assert batch.number_format is not None
    if settings.threshold is None:
        return batch.scores, np.full(settings.width, math.nan)
    return batch.scores, rounded(settings.threshold, batch.number_format)
