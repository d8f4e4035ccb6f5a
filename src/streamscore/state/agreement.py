"""A state has each class's weight twice, in its cells and in its bins. The two must agree.

Nor can its row sums hold more than the rows in its cells could give.
"""

from __future__ import annotations

import numpy as np

from ..kernels.codes import NO, SUMS_PER_ROW, YES
from ..kernels.types import Array, Floats
from .bins import SUM_ROUNDING
from .facts import Facts
from .stack import Stack

_SIDES = (NO, YES)


def counted_by_set(stack: Stack) -> Floats:
    """The cells' sums by state, set of bins and side: the set's negatives, then its positives."""
    counted: Floats = np.einsum("...ps->...s", stack.snapshots().cells.one_vs_rest())
    if stack.bins.shape[1] == stack.settings.width:
        return counted
    true_classes = np.zeros((len(stack), 1, len(_SIDES), SUMS_PER_ROW))
    true_classes[:, 0, YES] = counted[:, :, YES].sum(axis=1)  # Their scores count as positives.
    return np.hstack([counted, true_classes])


def row_sums_fit(stack: Stack) -> Array:
    """Which states have row sums that their rows could give."""
    if not stack.settings.sums_losses:
        return np.ones(len(stack), bool)
    states = stack.snapshots()
    return states.row_sums.losses_fit(states.loss_weights())


def weights_agree(stack: Stack, counted: Floats) -> Array:
    """Which states' bins hold these weights of their cells, or less if some rows had no score."""
    excess = stack.bins.class_weights().reshape(counted.shape) - counted
    may_lack_some = stack.has(Facts(unscored=True))[:, None, None]
    tolerance = SUM_ROUNDING * counted.sum(axis=-1, keepdims=True)
    return np.asarray((np.where(may_lack_some, excess, abs(excess)) <= tolerance).all(axis=(1, 2)))
