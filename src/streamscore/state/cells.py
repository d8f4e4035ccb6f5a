"""Exact confusion counts. Every cell sums the weights, the squared weights and the rows."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from ..kernels.types import Ints
from .batch import Batch
from .counting import counted
from .label_cells import LabelCells
from .pair_cells import PairCells
from .routes import starts_of
from .settings import Settings
from .table import EMPTY, Table
from .tables import Tables

Cells: TypeAlias = LabelCells | PairCells


def kind_of_cells(settings: Settings) -> type[Cells]:
    """The kind of cells that the task calls for."""
    return PairCells if settings.task == "multiclass" else LabelCells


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
    table = counted(parts, count * size)
    owners = table.keys // size
    starts = starts_of(np.bincount(owners, minlength=count))
    return Tables(starts, table.keys - owners * size, table.sums)
