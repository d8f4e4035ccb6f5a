"""The areas under the ROC and precision-recall curves, in one pass over the bins."""

from __future__ import annotations

import numpy as np

from .compiler import kernel
from .types import Floats


@kernel
def sweep(sums: Floats) -> tuple[float, float, float, float, float, float]:
    """Walk down from the highest bin, taking each as one tie.

    Returns the positive weight P and negative weight N; the pairs in the right order (ties as
    half) and the pairs that share a bin, both out of P * N; then the positives' summed precision
    and a cap on how far any order inside the bins could move it, both out of P.
    """
    tp = fp = ordered = tied = precision = play = 0.0
    for step in range(len(sums) // 3):
        first = np.uint64(len(sums) - 3 - 3 * step)
        negative, positive = sums[first], sums[first + np.uint64(1)]
        ordered += negative * (tp + 0.5 * positive)
        tied += negative * positive
        tp += positive
        fp += negative
        share = positive / (tp + fp)
        precision += share * tp
        play += share * (negative + positive)
    return tp, fp, ordered, tied, precision, play
