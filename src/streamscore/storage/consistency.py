"""What every real state obeys. A checksum catches accidents; these catch everything else."""

from __future__ import annotations

import numpy as np

from ..kernels.codes import OFFSETS, ROWS, WEIGHT
from ..kernels.types import Array, Floats
from ..state import detail
from ..state.agreement import counted_by_set, row_sums_fit, weights_agree
from ..state.bins import MAX_SHIFT, Bins
from ..state.cells import confusion_keys
from ..state.facts import Facts
from ..state.precision import FORMATS
from ..state.row_sums import row_sum_keys
from ..state.stack import Stack
from .errors import StateError

_MOST_ROWS = 2**53
"""A float counts no further one by one."""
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


def check_stack(stack: Stack) -> None:
    """Cells and bins that fit the settings, and that hold the same weight."""
    _check_cells(stack)
    for block in stack.blocks() if row_sum_keys(stack.settings) else ():
        require(row_sums_fit(block).all(), "its rows could not give its row sums")
    if stack.settings.bin_limits:
        _check_bins(stack)
        for block in stack.blocks():
            agree = weights_agree(block, counted_by_set(block)[..., WEIGHT])
            require(agree.all(), "the sketch and the confusion matrix disagree")


def _check_cells(stack: Stack) -> None:
    keys, sums = stack.cells.keys, stack.cells.all_sums()
    size = confusion_keys(stack.settings) + row_sum_keys(stack.settings)
    require(((keys >= 0) & (keys < size)).all(), "a confusion cell does not exist")
    rows = sums[:, ROWS]
    require(((rows >= 1) & (rows == np.floor(rows))).all(), "a row count is not a count")
    require((rows <= _MOST_ROWS).all(), "a row count is too large to be exact")
    require(sums[:, WEIGHT].all(), "a confusion cell has no weight")
    every_row_has_one = Facts(unscored=True, number_formats=frozenset(FORMATS)).flags()
    described = (stack.flags & every_row_has_one > 0) | (stack.cells.lengths() == 0)
    require(described.all(), "its facts omit its rows")


def _check_bins(stack: Stack) -> None:
    exact, limits = stack.bins.tables, stack.settings.bin_limits
    if limits[0] is not None:
        fits = exact.lengths().reshape(stack.bins.shape) <= np.array(limits)
        require(fits.all(), "it has more than max_bins bins")
    if len(exact.keys):
        possible = Bins(stack.settings.score_type).could_reach(exact.keys.min(), exact.keys.max())
        require(possible, "a score is impossible")
        require(not exact.sums[:, OFFSETS].any(), "a bin's mean lies outside it")
    for index, bins in stack.bins.apart.items():
        flaw = bins.flaw(limits[index % len(limits)]) or detail.flaw(bins)
        require(flaw is None, str(flaw))
