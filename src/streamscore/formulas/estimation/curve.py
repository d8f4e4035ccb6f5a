"""The chance that a row with some score is positive, and how well a reference pins that down.

The log-odds are a line in the score, as in Platt scaling, plus a Gaussian process that bends it as
far as the labels call for. Isotonic regression would follow a small reference's noise, and so
overstate ROC-AUC, and it says nothing of its own error.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ...kernels.types import Floats, Ints
from .strata import Strata, expit, logit, mid_ranks, middles, run_starts

_KNOTS_BY_RANK, _KNOTS_BY_SCORE = 44, 11
"""The first go where the rows are, and the second fill any gaps between them."""
_KNOTS_OUTSIDE = np.array([0.25, 1.0, 3.0, 10.0])
"""How far past the reference's last score they lie, in deviations of its scores."""
MOST_KNOTS = _KNOTS_BY_RANK + _KNOTS_BY_SCORE + 2 * len(_KNOTS_OUTSIDE)
_BLOCKS_OF_DRAWS = 8
"""With these and under 64 knots, OpenBLAS multiplies on one thread. On a busy machine, waiting for
its others made an estimate four times slower."""
_LINEAR_WITHIN = 4.0
"""Farther scores are drawn in by a logarithm, so that a heavy tail cannot steer the line."""
_LARGEST_SCORE = 1e150
"""Its square is still finite."""
_SCALE_RANKS, _SCALE_DEVIATIONS = (0.05, 0.95), 3.29
"""A normal distribution has so many deviations between these quantiles."""
_LEAST_RANK = 1e-9
_LOGIT_PER_DEVIATION = 1.8
"""The deviation of the log-odds of a rank."""

# The prior, as standard deviations of the log-odds.
_LEVEL, _SLOPE, _SLOPE_IN_RANK = 5.0, 4.0, 2.5
_TURN_OUTSIDE = 1.0
"""How much the slope may change where the reference ends, which no label can rule out."""
_BENDS = np.array([0.15, 0.3, 0.6, 1.2, 2.4, 4.8])
"""The sizes of bend that the labels choose among. No curve is taken to be quite straight."""
_LEEWAY = 2.5
"""Times the size that predicts a single row best. A metric sums over many rows, where noise cancels
and the bias of a stiff curve does not."""
_BEND_LENGTH = 2.0
_ROUGH_SHARE = 0.25
"""Of a bend's variance. It lets the curve take steps, and ties have rates of their own."""
_JITTER = 1e-6

_MOST_STEPS, _LONGEST_STEP, _SETTLED = 60, 3.0, 1e-3
"""Newton's steps, the most log-odds that one may move, and the squared errors of a last one."""
_SETTLED_VARIANCE = 0.02
_QUADRATURE_POINTS = 9


class Axis(NamedTuple):
    """Puts scores of any type and range on one scale, that of the reference's deviations."""

    centre: float
    scale: float
    lowest: float
    """With ``highest``, what stands for an infinite score, or a probability of 0 or 1."""
    highest: float

    @classmethod
    def of(cls, strata: Strata) -> Axis:
        is_finite = abs(strata.log_odds) < _LARGEST_SCORE
        if not is_finite.any():
            return cls(0.0, 1.0, -1.0, 1.0)
        scores, ranks = strata.log_odds[is_finite], mid_ranks(strata.weights[is_finite])
        low, centre, high = np.interp([_SCALE_RANKS[0], 0.5, _SCALE_RANKS[1]], ranks, scores)
        scale = (high - low) / _SCALE_DEVIATIONS or (scores[-1] - scores[0]) or 1.0
        return cls(centre, scale, scores[0] - scale, scores[-1] + scale)

    def positions(self, scores: Floats) -> Floats:
        stand_in = np.where(scores > 0, self.highest, self.lowest)
        distance = np.where(abs(scores) < _LARGEST_SCORE, scores, stand_in) - self.centre
        near = np.clip(distance, -_LINEAR_WITHIN * self.scale, _LINEAR_WITHIN * self.scale)
        beyond = np.log(abs(distance - near) + self.scale) - np.log(self.scale)
        return np.asarray(near / self.scale + np.copysign(beyond, distance))


class _Between(NamedTuple):
    """Some positions, as the knot below each and the share of the way to the next."""

    knots: int
    below: Ints
    share: Floats

    @classmethod
    def of(cls, knots: Floats, positions: Floats) -> _Between:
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


class Curve(NamedTuple):
    """The log-odds at some knots, with straight lines between them, as a normal distribution."""

    axis: Axis
    knots: Floats
    mean: Floats
    errors: Floats
    """Times independent normal noise, they give what may have to be added to the mean."""

    def log_odds(self, positions: Floats) -> Floats:
        """The likeliest."""
        return np.asarray(np.interp(positions, self.knots, self.mean))

    def drawn_errors(self, positions: Floats, noise: Floats) -> Floats:
        """By position and draw, from noise by knot and draw."""
        blocks = [self.errors @ block for block in np.hsplit(noise, _BLOCKS_OF_DRAWS)]
        return _Between.of(self.knots, positions).values(np.hstack(blocks))


def fit_curve(strata: Strata) -> Curve:
    """The curve of a labelled reference."""
    axis = Axis.of(strata)
    positions = axis.positions(strata.log_odds)
    knots = _knots(positions, strata.weights)
    line, bend = _prior_covariances(knots, positions, strata.weights)
    labels = _Labels(strata, _Between.of(knots, positions))

    priors = np.linalg.cholesky(line + _BENDS[:, None, None] ** 2 * bend)
    trial = labels.posterior(priors[len(_BENDS) // 2], labels.first_guess())
    evidence = labels.log_evidence(priors, trial)
    plausibility = np.exp(evidence - evidence.max())
    size = _LEEWAY * np.exp(plausibility @ np.log(_BENDS) / plausibility.sum())
    return Curve(axis, knots, *labels.posterior(np.linalg.cholesky(line + size**2 * bend), trial))


def _knots(positions: Floats, weights: Floats) -> Floats:
    low, high = positions.min(), positions.max()
    by_rank = positions[middles(weights, run_starts(weights, _KNOTS_BY_RANK))]
    by_score = np.linspace(low, high, _KNOTS_BY_SCORE)
    return np.unique(np.hstack([low - _KNOTS_OUTSIDE, by_rank, by_score, high + _KNOTS_OUTSIDE]))


def _prior_covariances(knots: Floats, positions: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Between the knots: that of the line, and that of a bend of size 1.

    Distance is half in scores and half in ranks, so the curve can bend wherever many rows crowd.
    """
    below, above = np.minimum(knots - positions.min(), 0), np.maximum(knots - positions.max(), 0)
    ranks = np.clip(mid_ranks(weights), _LEAST_RANK, 1 - _LEAST_RANK)
    by_rank = np.interp(knots, positions, logit(ranks)) / _LOGIT_PER_DEVIATION + below + above
    terms = np.array(
        [
            np.full(len(knots), _LEVEL),
            _SLOPE * knots,
            _SLOPE_IN_RANK * by_rank,
            _TURN_OUTSIDE * below,
            _TURN_OUTSIDE * above,
        ]
    )
    places = (knots + by_rank) / 2
    apart = abs(places[:, None] - places) / _BEND_LENGTH
    smooth = (1 + np.sqrt(3) * apart) * np.exp(-np.sqrt(3) * apart)  # Matérn's, of order 3/2.
    bend = (1 - _ROUGH_SHARE) * smooth + _ROUGH_SHARE * np.exp(-apart)
    return terms.T @ terms + _JITTER * np.eye(len(knots)), bend


@functools.cache
def _quadrature() -> tuple[Floats, Floats]:
    """Gauss and Hermite's points and weights for a mean over a standard normal distribution."""
    points, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_POINTS)
    return points, weights / weights.sum()


class _Belief(NamedTuple):
    """As in ``Curve``."""

    mean: Floats
    errors: Floats


class _Labels:
    """The likelihood of a reference's labels, given the log-odds at the knots."""

    def __init__(self, strata: Strata, between: _Between) -> None:
        self._between, self._positives, self._rows = between, strata.positive_rows, strata.rows
        # Where one class was sampled down and weighted up, its rows are rarer than its weight.
        self._offsets = np.log(strata.negative_weight) - np.log(strata.positive_weight)

    def first_guess(self) -> _Belief:
        """The same chance everywhere."""
        knots, rows = self._between.knots, self._rows.sum()
        level = logit((self._positives.sum() + 0.5) / (rows + 1)) - self._offsets.mean()
        return _Belief(np.full(knots, level), np.zeros((knots, knots)))

    def _quadratic(self, mean: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood near a belief as ``pull @ f - f @ information @ f / 2``.

        It is averaged over the belief and not taken at its peak. Otherwise a curve's errors would
        add positives wherever they are rare, since a chance has more room to rise than to fall.
        """
        log_odds, (points, shares) = self._between.values(mean) + self._offsets, _quadrature()
        chances = expit(log_odds[:, None] + np.sqrt(variances)[:, None] * points)
        surprise = self._positives - self._rows * (chances @ shares)
        weights = self._rows * ((chances * (1 - chances)) @ shares)
        information = self._between.sums_of_products(weights)
        return self._between.sums(surprise) + information @ mean, information

    def posterior(self, prior: Floats, start: _Belief) -> _Belief:
        """The closest normal distribution, given the Cholesky factor of the prior's covariance."""
        mean, variances = start.mean, self._between.variances(start.errors)
        for _ in range(_MOST_STEPS):
            pull, information = self._quadratic(mean, variances)
            errors = prior @ np.linalg.inv(_precision_factor(prior, information)).T
            step = errors @ (pull @ errors) - mean
            mean = mean + step / max(abs(self._between.values(step)).max() / _LONGEST_STEP, 1.0)
            change = self._between.variances(errors) - variances
            variances = variances + change / 2  # All of it at once could swing to and fro.
            if (
                step @ information @ step < _SETTLED
                and abs(change / (1 + variances)).max() < _SETTLED_VARIANCE
            ):
                break
        return _Belief(mean, errors)

    def log_evidence(self, priors: Floats, near: _Belief) -> Floats:
        """How well each of some priors explains the labels, but for a constant."""
        pull, information = self._quadratic(near.mean, self._between.variances(near.errors))
        factors = _precision_factor(priors, information)
        explained = np.linalg.solve(factors, (pull @ priors)[..., None])[..., 0]
        volume = np.log(np.diagonal(factors, axis1=-2, axis2=-1)).sum(axis=-1)
        return np.asarray(np.square(explained).sum(axis=-1) / 2 - volume)


def _precision_factor(prior: Floats, information: Floats) -> Floats:
    """The Cholesky factor of the posterior's precision, in units where the prior's is 1."""
    scaled = prior.swapaxes(-2, -1) @ information @ prior
    return np.asarray(np.linalg.cholesky(np.eye(len(information)) + scaled))
