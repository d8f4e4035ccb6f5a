"""A whole small update in one call: check a batch and copy it into a buffer, from row ``at``.

Each returns False, having written only past ``at``, if anything is out of the ordinary.
"""

from __future__ import annotations

from .codes import NO_CLASS, SKIP
from .compiler import helper, kernel
from .rows import MAX_WEIGHT, encode, within
from .types import Array, Floats, OutArray, OutCodes, OutFloats, OutInts


@helper
def _copied(values: Array, low: float, high: float, room: OutArray) -> bool:
    for i in range(len(values)):
        room[i] = values[i]
    return within(values, low, high)


@kernel
def admit_labels(
    width: int,
    positive: int,
    negative: int,
    ignored: int,
    low: float,
    high: float,
    kept_truth: OutCodes,
    kept_scores: OutArray,
    kept_weights: OutFloats,
    labels: Array,
    scores: Array,
    weights: Floats,
    at: int,
) -> bool:
    """For binary and multilabel rows."""
    if len(labels) != len(scores) or at * width + len(scores) > len(kept_scores):
        return False
    truth = kept_truth[at * width :]
    known = encode(labels, positive, negative, ignored, truth)
    for row in range(len(weights)):
        if weights[row] == 0:
            for label in range(width):
                truth[row * width + label] = SKIP
    return (
        known
        and _copied(scores, low, high, kept_scores[at * width :])
        and _copied(weights, 0.0, MAX_WEIGHT, kept_weights[at:])
    )


@kernel
def admit_classes(
    width: int,
    ignoring: bool,
    ignored: int,
    low: float,
    high: float,
    kept_truth: OutInts,
    kept_scores: OutArray,
    kept_weights: OutFloats,
    labels: Array,
    scores: Array,
    weights: Floats,
    at: int,
) -> bool:
    """For multiclass rows whose classes are numbered from 0."""
    if len(labels) * width != len(scores) or at + len(labels) > len(kept_truth):
        return False
    for row in range(len(labels)):
        label = labels[row]
        if (ignoring and label == ignored) or (len(weights) and weights[row] == 0):
            kept_truth[at + row] = NO_CLASS
        elif 0 <= label < width and label == int(label):
            kept_truth[at + row] = label
        else:
            return False
    return _copied(scores, low, high, kept_scores[at * width :]) and _copied(
        weights, 0.0, MAX_WEIGHT, kept_weights[at:]
    )
