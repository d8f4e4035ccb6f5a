"""Reading the sparse confusion matrices of a multiclass task."""

from __future__ import annotations

import math

import numpy as np

from ..kernels.codes import NO, PREDICTIONS, SUMS_PER_ROW, YES
from ..kernels.types import Array, Floats, Ints, Sums
from .settings import Settings
from .table import Table


class PairSums:
    """The occupied cells of one state, or with a ``shape`` of many, given the state of each."""

    def __init__(
        self, settings: Settings, table: Table, states: Ints, shape: tuple[int, ...]
    ) -> None:
        self._settings, self._shape, self._count = settings, shape, math.prod(shape)
        self._table, self._all_states = table, states
        is_pair = table.keys < settings.width**2
        self.true, self.predicted = np.divmod(table.keys[is_pair], settings.width)
        self.sums, self.states = table.sums[is_pair], states[is_pair]
        self._one_vs_rest: Floats | None = None

    def _added_up(self, places: Array, sums: Sums, size: int) -> Floats:
        """The pairs' sums, added at their places among so many for each state."""
        flat, length = self.states * size + places, self._count * size
        columns = [np.bincount(flat, column, length) for column in sums.T]
        return np.stack(columns, axis=-1, dtype=float).reshape(self._count, size, SUMS_PER_ROW)

    def pairs(self) -> PairSums:
        """The pairs that occur, as the cells of one state also give them."""
        return self

    def top_k_hits(self, k: int) -> Floats:
        """The sums of the rows whose true class is among the ``k`` highest scores."""
        hits = self._table.keys == self._settings.width**2 + self._settings.top_k.index(k)
        sums = np.zeros((self._count, SUMS_PER_ROW))
        sums[self._all_states[hits]] = self._table.sums[hits]
        return sums.reshape(*self._shape, SUMS_PER_ROW)

    def one_vs_rest(self) -> Floats:
        """The sums by class, truth and prediction."""
        if self._one_vs_rest is None:
            width, right = self._settings.width, self.true == self.predicted
            wrong = self.sums * ~right[:, None]
            cells = np.zeros((self._count, width, 2, PREDICTIONS, SUMS_PER_ROW))
            cells[self.states[right], self.true[right], YES, YES] = self.sums[right]
            missed = cells[:, :, YES, NO] = self._added_up(self.true, wrong, width)
            mistaken = cells[:, :, NO, YES] = self._added_up(self.predicted, wrong, width)
            cells[:, :, NO, NO] = self._true_negatives(cells[:, :, YES, YES] + missed + mistaken)
            self._one_vs_rest = cells.reshape(*self._shape, *cells.shape[1:])
        return self._one_vs_rest

    def _true_negatives(self, involved: Floats) -> Floats:
        nowhere = np.zeros_like(self.true)
        total = self._added_up(nowhere, self.sums, 1)
        rest = total - involved
        # Subtracting nearly all of the total would lose the rest to rounding. A row involves two
        # classes at most, so few in a state can come to that, and those few are summed afresh.
        doubtful = np.asarray((rest < total / 4).any(axis=-1))
        while len(states := np.flatnonzero(doubtful.any(axis=1))):
            position = doubtful.argmax(axis=1)
            others = (self.true != position[self.states]) & (
                self.predicted != position[self.states]
            )
            afresh = self._added_up(nowhere, self.sums * others[:, None], 1)
            rest[states, position[states]] = afresh[states, 0]
            doubtful[states, position[states]] = False
        return rest

    def whole_rows(self) -> Sums:
        """The sums of the wrong rows, then of the right ones."""
        sums = self._added_up(self.true == self.predicted, self.sums, 2)
        return sums.reshape(*self._shape, 2, SUMS_PER_ROW)
