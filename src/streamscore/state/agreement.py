"""A state has each class's weight twice, in its cells and in its bins. The two must agree.

Nor can its row sums hold more than the rows in its cells could give.
"""

from __future__ import annotations

import numpy as np

from ..kernels.codes import NO, YES
from ..kernels.types import Array, Floats
from .bins import SUM_ROUNDING
from .facts import Facts
from .row_sums import row_sum_keys
from .stack import Stack

_SIDES = (NO, YES)


def counted_by_set(stack: Stack) -> Floats:
    """The cells' sums by state, set of bins and side: the set's negatives, then its positives.

    The top label has all rows on both sides. Which of them are right is for the scores to say, and
    the cells may have followed ``y_pred``.
    """
    counted: Floats = np.einsum("...ps->...s", stack.snapshots().cells.one_vs_rest())
    if not stack.settings.bins_top_label:
        return counted
    top_label = counted[:, :, [YES] * len(_SIDES)].sum(axis=1, keepdims=True)
    true_class = top_label.copy()
    true_class[:, :, NO] = 0  # Its scores count as positives.
    return np.hstack([counted, true_class, top_label])


def row_sums_fit(stack: Stack) -> Array:
    """Which states have row sums that their rows could give."""
    settings, fit = stack.settings, np.ones(len(stack), bool)
    if not row_sum_keys(settings):
        return fit
    states = stack.snapshots()
    if settings.sums_losses:
        fit &= states.row_sums.losses_fit(states.loss_weights())
    if settings.sums_true_positives:
        fit &= states.row_sums.true_positives_fit(settings, states.weight)
    return fit


def weights_agree(stack: Stack, counted: Floats) -> Array:
    """Which states' bins hold these weights of their cells, or less if some rows had no score."""
    binned = stack.bins.class_weights().reshape(counted.shape)
    may_lack_some = stack.has(Facts(unscored=True))[:, None].repeat(counted.shape[1], axis=1)
    if stack.settings.bins_top_label:
        binned[:, -1] = binned[:, -1].sum(axis=-1, keepdims=True)
        may_lack_some[:, -1] |= stack.has(Facts(incomplete=True))
    excess = np.where(may_lack_some[..., None], binned - counted, abs(binned - counted))
    tolerance = SUM_ROUNDING * counted.sum(axis=-1, keepdims=True)
    return np.asarray((excess <= tolerance).all(axis=(1, 2)))
