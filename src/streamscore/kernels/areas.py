"""The areas under the ROC and precision-recall curves, in one pass over the bins."""

from __future__ import annotations

import numpy as np

from .compiler import kernel
from .types import Floats


@kernel
def sweep(sums: Floats, has_offsets: bool) -> tuple[float, float, float, float, float, float]:
    """Walk down from the highest bin.

    Returns the positive weight P and negative weight N; the pairs in the right order (those in one
    bin as half) and the pairs whose order is unknown, both out of P * N; then the positives'
    summed precision and a cap on how far any order inside the bins could move it, both out of P.
    """
    tp = fp = ordered = unknown = precision = play = weight_above = 0.0
    one_positive = 1e300  # The least positive weight of any bin so far.
    for step in range(len(sums) // 3):
        first = np.uint64(len(sums) - 3 - 3 * step)
        negative, positive = sums[first], sums[first + np.uint64(1)]
        weight = negative + positive
        ordered += negative * (tp + 0.5 * positive)
        if (positive < one_positive) & (positive > 0):
            one_positive = positive
        if has_offsets & (sums[first + np.uint64(2)] == 0):  # One score: its positives all tie.
            precision += positive / (tp + fp + weight) * (tp + positive)
        else:
            if weight > 16 * weight_above:  # Most likely a tie too.
                found, seen = positive, weight
            else:  # The average positive is halfway through.
                found, seen = 0.5 * (positive + one_positive), 0.5 * (weight + one_positive)
            share = positive / (tp + fp + seen)
            precision += share * (tp + found)
            play += share * weight
            unknown += negative * positive
        tp += positive
        fp += negative
        weight_above = weight
    return tp, fp, ordered, unknown, precision, play
