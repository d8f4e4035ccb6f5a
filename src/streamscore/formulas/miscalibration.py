"""Groups of rows in which to compare probabilities with outcomes, and whether the two differ."""

from __future__ import annotations

import numpy as np

from ..kernels.losses import EPSILON
from ..kernels.types import Floats, Ints
from .calibration import ReliabilityCurve

_SHIFTS = np.geomspace(1e-3, 30, 120)
"""Of the log-odds: from far less than matters to all that a probability can take."""


def pooled(curve: ReliabilityCurve, starts: Ints | list[int]) -> ReliabilityCurve:
    """The groups from each start to the next as one."""
    weight = np.add.reduceat(curve.weight, starts)
    observed, predicted = (np.add.reduceat(rate * curve.weight, starts) for rate in curve[:2])
    return ReliabilityCurve(observed / weight, predicted / weight, weight)


def balanced(fine: ReliabilityCurve, groups: int) -> ReliabilityCurve:
    """Groups that share out both the rows and the rarer outcomes that the probabilities expect.

    With rare events, equal widths put all rows in one group, and equal weights all positives. The
    labels have no say in where groups start, so each can be tested as it stands.
    """
    uncertainty = fine.weight * fine.predicted * (1 - fine.predicted)
    shares = fine.weight / fine.weight.sum() + uncertainty / (uncertainty.sum() or 1)
    middles = (shares.cumsum() - shares / 2) / shares.sum()
    return pooled(fine, np.flatnonzero(np.diff((middles * groups).astype(np.int64), prepend=-1)))


def p_values(curve: ReliabilityCurve, row_weight: float) -> Floats:
    """For each group, at most how often true probabilities would miss its outcomes by as much.

    This is Chernoff's bound, which unlike a normal test holds where few positives are expected.
    ``row_weight`` is the weight that counts as one independent row.
    """
    observed, predicted = curve.observed, curve.predicted.clip(EPSILON, 1 - EPSILON)
    divergence = sum(
        seen * np.log(np.maximum(seen, EPSILON) / expected)
        for seen, expected in ((observed, predicted), (1 - observed, 1 - predicted))
    )
    return np.asarray(np.minimum(2 * np.exp(-curve.weight / row_weight * divergence), 1.0))


def overall_p_value(curve: ReliabilityCurve, row_weight: float) -> float:
    """The same for the outcomes of all groups together.

    A group with probabilities near 0 or 1 leaves little to chance, which pooling would hide. The
    bound holds at any shift of the log-odds, so the best of a few is taken.
    """
    rows, predicted = curve.weight / row_weight, curve.predicted.clip(EPSILON, 1 - EPSILON)
    shifts = np.append(-_SHIFTS, _SHIFTS)
    cumulants = np.log1p(np.outer(np.expm1(shifts), predicted)) @ rows
    divergence = (shifts * (curve.observed @ rows) - cumulants).max()
    return float(min(2 * np.exp(-max(divergence, 0.0)), 1.0))
