"""What some rows would give if their true classes came in other shares."""

from __future__ import annotations

import functools
import operator

import numpy as np

from ..formulas.confusion import ratio
from ..kernels.codes import NO, OFFSETS, WEIGHT, YES
from ..kernels.types import Floats
from ..state.bins import Bins
from ..state.cells import cells_for
from ..state.snapshot import Snapshot
from ..state.table import Table
from .entries import kinds_of_cells
from .reading import true_sums

_MOST_BINS = 4096
"""Enough for a loss to many digits, and few enough to weigh afresh for each of many groups."""


def coarsened(snapshot: Snapshot) -> Snapshot:
    """The same rows in bins that are quick to weigh afresh."""
    bins = tuple(each.within(_MOST_BINS) for each in snapshot.bins)
    return Snapshot(snapshot.settings, snapshot.facts, snapshot.cells, bins)


def at_class_mix(snapshot: Snapshot, sides: Floats) -> Snapshot:
    """The rows, weighted so that each class has this weight of negatives and of positives."""
    settings = snapshot.settings
    factors = np.nan_to_num(ratio(sides, true_sums(snapshot)[WEIGHT]))
    # A multilabel task's whole rows have no one class, and stay as they are.
    by_kind = factors[:, YES] if settings.task == "multiclass" else factors.ravel()
    table = snapshot.cells.table()
    sums = table.sums.copy()
    sums[:, WEIGHT] *= np.append(by_kind, 1.0).take(
        kinds_of_cells(settings, table.keys), mode="clip"
    )
    bins = list(map(_weighted, snapshot.bins, factors))
    if settings.task == "multiclass" and bins:
        of_true_classes = [_weighted(each, np.array([0.0, 1.0])) for each in bins]
        shift = max(each.shift for each in bins)
        tables = (each.at_shift(shift).table for each in of_true_classes)
        true_class = Bins(settings.score_type, functools.reduce(operator.add, tables), shift)
        bins += [true_class, *snapshot.bins[len(bins) + 1 :]]
    cells = cells_for(settings, Table(table.keys, sums))
    return Snapshot(settings, snapshot.facts, cells, tuple(bins))


def _weighted(bins: Bins, factors: Floats) -> Bins:
    sums = bins.table.sums * np.append(factors, 1.0)
    weights = sums[:, NO] + sums[:, YES]
    sums[:, OFFSETS] *= ratio(weights, bins.weights)
    return bins.holding(Table(bins.table.keys[weights > 0], sums[weights > 0]))
