"""The influence of a negative and of a positive in each bin, for the metrics of the scores."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...kernels.types import Floats
from ...state.bins import Bins
from .. import areas, base_rate, calibration
from ..confusion import ratio


class Sides(NamedTuple):
    """A figure for the negatives, and one for the positives."""

    negatives: Any
    positives: Any

    def times(self, factor: Any) -> Sides:
        """Both, times a figure of each set of bins."""
        return Sides(*(side * of_each(factor) for side in self))

    def means(self, bins: Bins) -> Sides:
        """Each side's mean over its rows, lined up with the bins."""
        return Sides(*map(_mean, shares_of(bins), self))

    def stretched(self, bins: Bins, factors: Sides) -> Sides:
        """With each side's deviations from its mean multiplied by a factor."""
        parts = zip(self, self.means(bins), factors, strict=True)
        return Sides(*(mean + (side - mean) * of_each(factor) for side, mean, factor in parts))


def shares_of(bins: Bins) -> Sides:
    """Each bin's share of all the weight."""
    total = _total(bins.weights)
    return Sides(ratio(bins.negatives, total), ratio(bins.positives, total))


def of_each(value: Any) -> Any:
    """A figure of each set of bins, lined up with its bins."""
    return np.asarray(value)[..., None]


def _total(values: Floats) -> Any:
    return values.sum(axis=-1, keepdims=True)


def _mean(shares: Floats, values: Floats) -> Any:
    """It is 0 without rows. A bin without any may have an infinite value."""
    terms = shares * np.where(shares > 0, values, 0.0)
    return np.where(_total(shares) > 0, ratio(_total(terms), _total(shares)), 0.0)


def from_the_top(values: Floats) -> Floats:
    """The sum of each bin and those above it."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _about_their_means(shares: Sides, values: Sides) -> Sides:
    """For a metric that is both the negatives' mean value and the positives'."""
    parts = zip(shares, values, strict=True)
    return Sides(*(ratio(value - _mean(share, value), _total(share)) for share, value in parts))


def roc_auc(bins: Bins) -> Sides:
    """DeLong's placements: the share of the other class that a row is in order with."""
    shares = shares_of(bins)
    negative, positive = (ratio(side, _total(side)) for side in shares)
    beaten_by = from_the_top(positive) - positive / 2
    return _about_their_means(shares, Sides(beaten_by, negative.cumsum(axis=-1) - negative / 2))


def gini(bins: Bins) -> Sides:
    return roc_auc(bins).times(2)


def partial_auc(bins: Bins, max_fpr: float) -> Sides:
    """Only the negatives within the limit are placed, against the last of those."""
    shares = shares_of(bins)
    negative, positive = (ratio(side, _total(side)) for side in shares)
    above = from_the_top(negative) - negative
    width = np.clip(max_fpr - above, 0, negative)
    inside = np.where(negative > 0, ratio(width, negative), above < max_fpr)
    beaten = width.cumsum(axis=-1) - width + width * inside / 2
    short_of_last = (inside * positive).cumsum(axis=-1) - inside * positive
    beaten_by = -inside * (short_of_last + inside * positive / 2)
    # The same scale as the value's, which is McClish's.
    scale = 1 / (2 * max_fpr - max_fpr**2)
    return _about_their_means(shares, Sides(beaten_by, beaten)).times(scale)


def average_precision(bins: Bins) -> Sides:
    """A row also changes the precision of every positive that scores the same or lower."""
    negative, positive = shares_of(bins)
    tp, flagged = from_the_top(positive), from_the_top(negative + positive)
    precision, pull = ratio(tp, flagged), ratio(positive, flagged)
    own = precision - of_each(areas.average_precision(bins))
    changes = Sides(
        -(pull * precision).cumsum(axis=-1), own + (pull * (1 - precision)).cumsum(axis=-1)
    )
    return Sides(*(ratio(side, _total(positive)) for side in changes))


# The metrics of probabilities take any scores in place of the bins' means.


def log_loss(bins: Bins, scores: Floats) -> Sides:
    mean = of_each(calibration.log_loss(bins))
    with np.errstate(invalid="ignore"):  # An infinite loss leaves it undefined.
        return Sides(*(loss - mean for loss in calibration.log_losses(scores, bins.score_type)))


def loss_of_positives(bins: Bins, scores: Floats) -> Sides:
    """What a row adds to the sum of the positives' losses."""
    _, if_positive = calibration.log_losses(scores, bins.score_type)
    return Sides(np.zeros(scores.shape), if_positive)


def brier_score(bins: Bins, scores: Floats) -> Sides:
    p = calibration.as_probabilities(scores, bins.score_type)
    mean = of_each(calibration.brier_score(bins))
    return Sides(p**2 - mean, (1 - p) ** 2 - mean)


def calibration_ratio(bins: Bins, scores: Floats) -> Sides:
    p = calibration.as_probabilities(scores, bins.score_type)
    value, share = of_each(base_rate.calibration_ratio(bins)), _total(shares_of(bins).positives)
    return Sides(ratio(p, share), ratio(p - value, share))
