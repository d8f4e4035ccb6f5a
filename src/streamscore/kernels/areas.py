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
    one_positive = np.inf
    for step in range(len(sums) // 3):
        first = np.uint64(len(sums) - 3 - 3 * step)
        negative, positive = sums[first], sums[first + np.uint64(1)]
        weight = negative + positive
        one_score = has_offsets & (sums[first + np.uint64(2)] == 0)
        ordered += negative * (tp + 0.5 * positive)
        unknown += 0.0 if one_score else negative * positive

        # A bin far heavier than its neighbour is most likely a tie, whose positives all count as
        # last. In any other, the average positive is halfway through.
        tie = one_score | (weight > 16 * weight_above)
        one_positive = min(one_positive, positive if positive else np.inf)
        found = positive if tie else 0.5 * (positive + min(one_positive, positive))
        false = negative if tie else 0.5 * negative
        share = positive / (tp + found + fp + false)
        precision += share * (tp + found)
        play += 0.0 if one_score else share * weight
        tp += positive
        fp += negative
        weight_above = weight
    return tp, fp, ordered, unknown, precision, play
