"""What every real state obeys. A checksum catches accidents; these catch everything else."""

from __future__ import annotations

import numpy as np

from ..kernels.codes import ROWS, WEIGHT, YES
from ..kernels.types import Array, Floats
from ..state import detail
from ..state.bins import MAX_SHIFT, SUM_ROUNDING, Bins
from ..state.cells import LabelCells, PairCells
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.table import EMPTY, Table
from .errors import StateError

_LARGEST_SUM = 1e250
"""Above any sum of squared weights, and far enough below infinity to be merged many times."""


def require(condition: object, otherwise: str) -> None:
    """Refuse the state unless ``condition`` holds."""
    if not condition:
        raise StateError(f"the saved state is inconsistent: {otherwise}")


def check_lengths(lengths: Array, keys: Array) -> None:
    """Lists of keys laid end to end."""
    require(lengths.dtype.kind == keys.dtype.kind == "i", "a key or length is not a whole number")
    require(((lengths >= 0) & (lengths <= len(keys))).all(), "a table's length is impossible")
    require(lengths.sum() == len(keys), "the tables' lengths do not add up")


def check_nodes(lows: Array, shifts: Array, weights: Array) -> None:
    """Nodes, each taken alone."""
    require(len(lows) == len(shifts) == len(weights), "its arrays differ in length")
    possible = shifts.dtype.kind == "i" and ((shifts >= 0) & (shifts <= MAX_SHIFT)).all()
    require(possible, "a node's shift is out of range")
    require(
        ((weights > 0) & (weights < _LARGEST_SUM)).all(),
        "a node's weight is not positive and finite",
    )


def check_tables(lengths: Array, keys: Array, sums: Floats) -> None:
    """Tables laid end to end: ascending keys in each, and some weight at every key."""
    check_lengths(lengths, keys)
    if len(keys):
        ascending = np.append(True, keys[1:] > keys[:-1])
        ascending[(lengths.cumsum() - lengths)[lengths > 0]] = True
        require(ascending.all(), "keys are out of order")
        require(0 <= sums.min() <= sums.max() < _LARGEST_SUM, "a sum is negative or not finite")
        require((sums[:, 0] + sums[:, 1]).all(), "a key has no weight")


def check_cells(settings: Settings, table: Table) -> None:
    """Confusion cells that exist under these settings."""
    if len(table):
        size = (PairCells if settings.task == "multiclass" else LabelCells).size(settings)
        require(table.keys[0] >= 0 and table.keys[-1] < size, "a confusion cell does not exist")
        rows = table.sums[:, ROWS]
        require(((rows >= 1) & (rows == np.floor(rows))).all(), "a row count is not a count")
        require(table.sums[:, WEIGHT].all(), "a confusion cell has no weight")


def check_snapshot(snapshot: Snapshot) -> None:
    """Bins that fit the settings, and hold the same weight as the confusion cells."""
    settings, facts = snapshot.settings, snapshot.facts
    counted = snapshot.cells.one_vs_rest()[..., WEIGHT].sum(axis=2)
    require(facts.number_formats or facts.unscored or not counted.any(), "its facts omit its rows")
    limits = [max_bins for width, max_bins in settings.sketch_shapes() for _ in range(width)]
    require(len(snapshot.bins) == len(limits), "a class has no bins")
    if not limits:
        return
    binned = np.zeros((len(limits), 2))
    for column, bins in enumerate(snapshot.bins):
        if bins.table is not EMPTY or bins.shift:
            binned[column] = _check_bins(bins, limits[column])
    if len(binned) > settings.width:  # The true classes' scores, which all count as positives.
        counted = np.vstack([counted, [0.0, counted[:, YES].sum()]])
    excess = binned - counted if facts.unscored else abs(binned - counted)
    tolerance = SUM_ROUNDING * counted.sum(axis=1, keepdims=True)
    require((excess <= tolerance).all(), "the sketch and the confusion matrix disagree")


def _check_bins(bins: Bins, max_bins: int | None) -> tuple[float, float]:
    """Check one class's bins and return their negative and positive weight."""
    flaw = bins.flaw(max_bins) or detail.flaw(bins)
    require(flaw is None, str(flaw))
    return bins.negatives.sum(), bins.positives.sum()
