"""The rows of many states as flat columns, with an entry for each occupied cell or bin.

Rows of one *kind* have the same true label in the same class, or in a multiclass task's cells the
same true class.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..formulas.intervals import effective_rows
from ..kernels.codes import CELLS, NO, PREDICTIONS, ROWS, WEIGHT, YES
from ..kernels.types import Array, Floats, Ints
from ..state.bins import Bins
from ..state.cells import confusion_keys
from ..state.sets import BinSets
from ..state.settings import Settings
from ..state.stack import Stack

SIDES = len((NO, YES))


class Entries(NamedTuple):
    """Rows that have the same effect on any metric."""

    states: Ints
    kinds: Ints
    places: Array
    """A cell's key, or a bin's score."""
    weights: Floats
    rows: Floats
    """How many rows of equal weight they are worth."""
    heaviness: Floats
    """The sum of their weights' cubes, over what it would be for those equal rows."""

    def only(self, chosen: Array) -> Entries:
        """Some of them."""
        return Entries._make(column[chosen] for column in self)


def kinds_of_cells(settings: Settings, keys: Ints) -> Ints:
    """A multilabel task's whole rows come after its labels, as one more kind."""
    if settings.task == "multiclass":
        return keys // settings.width
    return np.minimum(keys, CELLS * settings.width) // PREDICTIONS


def _sizes(sums: Floats) -> tuple[Floats, Floats]:
    """``rows`` and ``heaviness``. The cubes are not counted, so weights are taken as log-normal."""
    rows = effective_rows(sums)
    return rows, np.minimum(sums[ROWS] / np.maximum(rows, 1.0), np.sqrt(rows))


def _of_sums(states: Ints, kinds: Ints, keys: Ints, sums: Floats) -> Entries:
    entries = Entries(states, kinds, keys, sums[WEIGHT], *_sizes(sums))
    return entries.only((sums[ROWS] > 0) & (sums[WEIGHT] > 0))


def cell_entries(stack: Stack) -> Entries:
    """The confusion cells."""
    settings = stack.settings
    end = settings.width**2 if settings.task == "multiclass" else confusion_keys(settings)
    cells = stack.cells.only(stack.cells.keys < end)
    kinds = kinds_of_cells(settings, cells.keys)
    return _of_sums(cells.owners(), kinds, cells.keys, cells.all_sums().T)


def top_k_entries(stack: Stack, k: int) -> Entries:
    """The misses and the hits, at the places 0 and 1. Their true classes are not counted."""
    settings, cells = stack.settings, stack.cells
    is_hit = cells.keys == settings.width**2 + settings.top_k.index(k)
    sums = np.zeros((len(stack), SIDES, cells.all_sums().shape[1]))
    sums[cells.owners()[is_hit], YES] = cells.all_sums()[is_hit]
    sums[:, NO] = stack.snapshots().cells.whole_rows().sum(axis=-2) - sums[:, YES]
    states, places = np.divmod(np.arange(SIDES * len(stack)), SIDES)
    return _of_sums(states, 0 * states, places, np.maximum(sums, 0).reshape(len(states), -1).T)


def bin_entries(
    sets: BinSets, sums: Floats, scores_in: Callable[[Any, Bins], tuple[Bins, Floats]]
) -> Entries:
    """The negatives and the positives of each bin.

    Args:
        sums: Each kind of sum, by state, set and truth.
        scores_in: From the flat indices of some sets and their bins: the bins to read, and the
            score of each.
    """
    parts = []
    for indices, given in sets.alike():
        bins, scores = scores_in(indices, given)
        for side, weights in ((NO, bins.negatives), (YES, bins.positives)):
            used = np.flatnonzero(weights)
            owners = np.ravel(indices)[used // max(len(bins), 1)] * SIDES + side
            parts.append((owners, scores.take(used), weights.take(used)))
    owners, scores, weights = map(np.concatenate, zip(*parts, strict=True))

    # Bins have no squared weights. So each takes its share of its kind's, unless it is one row.
    sums = sums.reshape(len(sums), -1)
    rows, heaviness = _sizes(sums)
    are_apart = (np.bincount(owners, minlength=len(rows)) == sums[ROWS])[owners]
    rows = np.where(are_apart, 1.0, weights / sums[WEIGHT][owners] * rows[owners])
    states, kinds = np.divmod(owners, SIDES * sets.shape[1])
    return Entries(states, kinds, scores, weights, rows, np.where(are_apart, 1, heaviness[owners]))
