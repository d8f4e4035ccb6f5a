"""Where scores lie on a curve: one scale for all of them, and some knots along it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...kernels.types import Floats, Ints
from .strata import LARGEST_SCORE, Strata, mid_ranks, middles, run_starts

_KNOTS_BY_RANK, _KNOTS_BY_SCORE = 44, 11
"""The first go where the rows are, and the second fill any gaps between them."""
_KNOTS_OUTSIDE = np.array([0.25, 1.0, 3.0, 10.0])
"""How far past the reference's last score they lie, in deviations of its scores."""
MOST_KNOTS = _KNOTS_BY_RANK + _KNOTS_BY_SCORE + 2 * len(_KNOTS_OUTSIDE)
_LINEAR_WITHIN = 4.0
"""Farther scores are drawn in by a logarithm, so that a heavy tail cannot steer the line."""
_SCALE_RANKS, _SCALE_DEVIATIONS = (0.05, 0.95), 3.29
"""A normal distribution has so many deviations between these quantiles."""


class Axis(NamedTuple):
    """Puts scores of any type and range on one scale, that of the reference's deviations."""

    centre: float
    scale: float
    lowest: float
    """With ``highest``, what stands for an infinite score, or a probability of 0 or 1."""
    highest: float

    @classmethod
    def of(cls, strata: Strata) -> Axis:
        is_finite = abs(strata.log_odds) < LARGEST_SCORE
        if not is_finite.any():
            return cls(0.0, 1.0, -1.0, 1.0)
        scores, ranks = strata.log_odds[is_finite], mid_ranks(strata.weights[is_finite])
        low, centre, high = np.interp([_SCALE_RANKS[0], 0.5, _SCALE_RANKS[1]], ranks, scores)
        scale = (high - low) / _SCALE_DEVIATIONS or (scores[-1] - scores[0]) or 1.0
        return cls(centre, scale, scores[0] - scale, scores[-1] + scale)

    def positions(self, scores: Floats) -> Floats:
        stand_in = np.where(scores > 0, self.highest, self.lowest)
        distance = np.where(abs(scores) < LARGEST_SCORE, scores, stand_in) - self.centre
        near = np.clip(distance, -_LINEAR_WITHIN * self.scale, _LINEAR_WITHIN * self.scale)
        beyond = np.log(abs(distance - near) + self.scale) - np.log(self.scale)
        return np.asarray(near / self.scale + np.copysign(beyond, distance))

    def scores(self, positions: Floats) -> Floats:
        """The reverse."""
        near = np.clip(positions, -_LINEAR_WITHIN, _LINEAR_WITHIN)
        beyond = np.expm1(abs(positions - near))
        return np.asarray(self.centre + self.scale * (near + np.copysign(beyond, positions)))


def knots_for(positions: Floats, weights: Floats) -> Floats:
    """For some strata, from the lowest up."""
    low, high = positions.min(), positions.max()
    by_rank = positions[middles(weights, run_starts(weights, _KNOTS_BY_RANK))]
    by_score = np.linspace(low, high, _KNOTS_BY_SCORE)
    return np.unique(np.hstack([low - _KNOTS_OUTSIDE, by_rank, by_score, high + _KNOTS_OUTSIDE]))


class Between(NamedTuple):
    """Some positions, as the knot below each and the share of the way to the next."""

    knots: int
    below: Ints
    share: Floats

    @classmethod
    def of(cls, knots: Floats, positions: Floats) -> Between:
        place = np.interp(positions, knots, np.arange(len(knots)))
        below = np.minimum(place.astype(np.int64), len(knots) - 2)
        return cls(len(knots), below, place - below)

    def values(self, at_knots: Floats) -> Floats:
        """The values at the positions, along the first axis."""
        low, high = at_knots[self.below].T, at_knots[self.below + 1].T
        return np.asarray(low + self.share * (high - low)).T

    def variances(self, errors: Floats) -> Floats:
        """Their variances, given errors at the knots as in ``Curve``."""
        covariance, share = errors @ errors.T, self.share
        own, with_next = covariance.diagonal(), covariance.diagonal(1)[self.below]
        variances = (1 - share) ** 2 * own[self.below] + share**2 * own[self.below + 1]
        return np.asarray(np.maximum(variances + 2 * share * (1 - share) * with_next, 0.0))

    def sums(self, values: Floats, power: int = 1) -> Floats:
        """At each knot, the values times its share in their positions, to some power."""
        low = np.bincount(self.below, values * (1 - self.share) ** power, self.knots)
        return np.asarray(low + np.bincount(self.below + 1, values * self.share**power, self.knots))

    def sums_of_products(self, values: Floats) -> Floats:
        """For each pair of knots, the values times both their shares."""
        with_next = np.bincount(self.below, values * self.share * (1 - self.share), self.knots - 1)
        return np.diag(self.sums(values, 2)) + np.diag(with_next, 1) + np.diag(with_next, -1)
