"""Exact confusion counts. Every cell sums the weights, the squared weights and the rows.

In a stack, the keys of each state's row sums follow those of its confusion cells.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from ..kernels.codes import CELLS, PREDICTIONS, YES
from ..kernels.types import Array, Ints
from .batch import Batch
from .counting import counted
from .label_cells import LabelCells
from .pair_cells import PairCells
from .routes import starts_of
from .row_sums import RowSums, loss_keys, row_sum_keys, row_sums_of
from .settings import Settings
from .table import EMPTY, Table
from .tables import Tables

Cells: TypeAlias = LabelCells | PairCells


def kind_of_cells(settings: Settings) -> type[Cells]:
    """The kind of cells that the task calls for."""
    return PairCells if settings.task == "multiclass" else LabelCells


def confusion_keys(settings: Settings) -> int:
    """The number of possible confusion cells."""
    return kind_of_cells(settings).size(settings)


def keys_in_class(settings: Settings, position: int, keys: Ints) -> Ints:
    """Each key as one class has it as a binary task. Any other becomes a key that it lacks."""
    lacking = CELLS + row_sum_keys(settings.for_class(position))
    if settings.task == "multiclass":
        true, predicted = np.divmod(keys, settings.width)
        cells = PREDICTIONS * (true == position) + (predicted == position)
        return np.where(true < settings.width, cells, lacking)
    found = np.where(keys // CELLS == position, keys % CELLS, lacking)
    digits, row_sums = loss_keys(settings, position), keys - confusion_keys(settings)
    is_digit = (row_sums >= digits.start) & (row_sums < digits.stop)
    return np.where(is_digit, CELLS + row_sums - digits.start, found)


def is_positive_of(settings: Settings, position: int, keys: Ints) -> Array:
    """Which keys are of confusion cells whose rows truly have this class."""
    return np.equal(keys_in_class(settings, position, keys) // PREDICTIONS, YES)


def cells_for(settings: Settings, table: Table = EMPTY) -> Cells:
    """Cells of that kind, holding ``table``."""
    if settings.task == "multiclass":
        return PairCells(settings, table)
    return LabelCells.of(settings, table)


def cells_of_states(settings: Settings, batch: Batch, states: Ints, count: int) -> Tables:
    """The occupied cells of ``count`` states, given the state of each row. All rows count."""
    kind = kind_of_cells(settings)
    size = kind.size(settings)
    parts = [
        (states[entries.rows] * size + entries.keys, entries.weights(batch.weights))
        for entries in kind.entries(settings, batch)
    ]
    cells = _by_state(counted(parts, count * size), size, count)
    if not len(row_sums := row_sums_of(settings, batch, states)):
        return cells
    by_state = _by_state(row_sums, row_sum_keys(settings), count)
    return with_row_sums(settings, cells, by_state.narrowed())


def with_row_sums(settings: Settings, cells: Tables, row_sums: Tables) -> Tables:
    """The confusion cells and the row sums of many states, as a stack has them."""
    keys = row_sums.keys + confusion_keys(settings)
    return cells.plus(Tables(row_sums.starts, keys, row_sums.sums)) if len(keys) else cells


def without_row_sums(settings: Settings, cells: Tables) -> tuple[Tables, RowSums]:
    """The reverse, with the row sums for reading."""
    if not row_sum_keys(settings):
        return cells, RowSums(shape=(len(cells),))
    first = confusion_keys(settings)
    row_sums = cells.only(cells.keys >= first)
    table = Table(row_sums.keys - first, row_sums.sums).widened()
    return cells.only(cells.keys < first), RowSums(table, row_sums.owners(), (len(cells),))


def _by_state(table: Table, size: int, count: int) -> Tables:
    owners = table.keys // size
    starts = starts_of(np.bincount(owners, minlength=count))
    return Tables(starts, table.keys - owners * size, table.sums)
