"""The areas under the ROC and precision-recall curves, in one pass over the bins."""

from __future__ import annotations

import numpy as np

from .codes import NEGATIVES, OFFSETS, POSITIVES
from .compiler import helper, kernel
from .types import OutSums, Sums

_ABOVE_ANY_SUM = 1e300
"""Not infinity, which would give NaN when multiplied by a bin's 0 positives."""
_INVERTIBLE = 1e-300
"""Added to a sum of weights, so that one over it is finite."""
_TIE_FACTOR, _LEAST_TIE_FACTOR, _CHANCE_ROWS = 16, 3, 8
"""Smooth scores do not jump. So a bin is taken for a tie if it is this many times as heavy as the
one above, or the lesser number of times and some rows more, which chance would seldom add."""


@helper
def _sweep(sums: Sums, has_offsets: bool) -> tuple[float, ...]:
    """Walk down from the highest bin, and return the fields of ``state.bins.Totals``."""
    tp = fp = ordered = unknown = most_mixed = weight_above = 0.0
    precision = precision_slack = precision_doubt = 0.0
    one_positive = _ABOVE_ANY_SUM  # The least positive weight of any bin so far.
    for step in range(len(sums)):
        row = np.uint64(len(sums) - 1 - step)
        negative, positive = sums[row, NEGATIVES], sums[row, POSITIVES]
        weight = negative + positive
        ordered += negative * (tp + 0.5 * positive)
        if (positive < one_positive) & (positive > 0):
            one_positive = positive
        if has_offsets & (sums[row, OFFSETS] == 0):  # One score: its positives all tie.
            precision += positive / (tp + fp + weight) * (tp + positive)
        else:
            beyond_chance = _LEAST_TIE_FACTOR * weight_above + _CHANCE_ROWS * one_positive
            if (weight > _TIE_FACTOR * weight_above) | (weight > beyond_chance):
                found, seen = positive, weight
            else:  # The average positive is halfway through.
                found, seen = 0.5 * (positive + one_positive), 0.5 * (weight + one_positive)
            per_row = 1 / (tp + fp + seen + _INVERTIBLE)
            share, level = positive * per_row, (tp + found) * per_row
            precision += positive * level
            precision_slack += share * weight if fp + negative else 0.0
            unordered = positive - one_positive
            precision_doubt += share * (unordered + level * (negative - unordered))
            unknown += negative * positive
            most_mixed = max(most_mixed, negative if positive else 0.0)
        tp += positive
        fp += negative
        weight_above = weight
    return tp, fp, ordered, unknown, precision, precision_slack, precision_doubt, most_mixed


sweep = kernel(_sweep)


@kernel
def sweep_each(sums: Sums, length: int, totals: OutSums) -> None:
    """The same for exact sets of ``length`` bins each, laid end to end. A column for each set."""
    for index in range(totals.shape[1]):
        found = _sweep(sums[index * length : (index + 1) * length], True)
        for field in range(len(totals)):
            totals[field, index] = found[field]
