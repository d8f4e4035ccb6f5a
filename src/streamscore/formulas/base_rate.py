"""Probabilities beside the base rate, as click and conversion models are judged."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..kernels.codes import WEIGHT, YES
from ..kernels.types import Floats
from ..state.bins import Bins
from ..state.snapshot import Readable
from . import calibration, whole_task
from .confusion import over_classes, ratio
from .intervals import Interval


def normalized_entropy(bins: Bins) -> Any:
    """Log loss as a share of that of always predicting the base rate (He et al., 2014)."""
    classes = np.stack([bins.negatives.sum(axis=-1), bins.positives.sum(axis=-1)], axis=-1)
    return normalized(calibration.log_loss(bins), classes)


def normalized(loss: Any, classes: Floats) -> Any:
    """The same from a log loss, and the weight of each true class along a last axis."""
    return ratio(loss, _entropy(classes))


def multiclass_normalized_entropy(snapshot: Readable[Any]) -> Any:
    """The same beside always predicting each class's share."""
    return normalized(whole_task.log_loss(snapshot), true_weights(snapshot))


def true_weights(snapshot: Readable[Any]) -> Floats:
    """The weight of each class's true rows."""
    return np.asarray(snapshot.cells.one_vs_rest()[..., YES, :, WEIGHT].sum(axis=-1))


def normalized_slopes(loss: Any, classes: Floats) -> tuple[Any, Floats]:
    """The derivative by the loss, and the influence that a row of each class has on the entropy."""
    entropy = np.expand_dims(_entropy(classes), -1)
    by_truth = ratio(np.expand_dims(loss, -1) * (entropy - _surprise(classes)), entropy**2)
    return ratio(1.0, entropy[..., 0]), by_truth


def _entropy(weights: Floats) -> Any:
    return over_classes(_shares(weights) * _surprise(weights))


def _surprise(weights: Floats) -> Any:
    shares = _shares(weights)
    return -np.log(np.where(shares > 0, shares, 1.0))


def _shares(weights: Floats) -> Any:
    return ratio(weights, weights.sum(axis=-1, keepdims=True))


def calibration_ratio(bins: Bins) -> Any:
    """The positives that the probabilities expect, over those that there are."""
    positives = bins.positives.sum(axis=-1, keepdims=True)
    expected = (ratio(bins.weights, positives) * calibration.probabilities(bins)).sum(axis=-1)
    return np.where(positives[..., 0] > 0, expected, np.nan)


def calibration_ratio_interval(bins: Bins, negatives: Any, positives: Any, z: float) -> Interval:
    """The delta method on a log scale, for the given effective numbers of rows."""
    value, p = calibration_ratio(bins), calibration.probabilities(bins)
    total = bins.positives.sum(axis=-1, keepdims=True)
    negative, positive = ratio(bins.negatives, total), ratio(bins.positives, total)
    of_positives = (positive * (p - np.expand_dims(value, -1)) ** 2).sum(axis=-1)
    of_negatives = (negative * p**2).sum(axis=-1) * negative.sum(axis=-1)
    variance = ratio(of_positives, positives) + of_negatives / np.maximum(negatives, 1)
    # Rows that all happen to be sure and right show no spread, though the next may be wrong.
    unseen = ratio(z**2, positives)
    with np.errstate(over="ignore"):
        factor = np.fmax(np.exp(z * ratio(np.sqrt(variance), value)), 1 + unseen)
    return value / factor, np.maximum(value * factor, value + unseen)
