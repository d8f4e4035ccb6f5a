"""What a reference's labels make of a prior for the log-odds at some knots."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...kernels.types import Floats
from .axis import Axis, Between, knots_for
from .strata import Strata, expit, logit

_MOST_STEPS, _SETTLED, _SETTLED_VARIANCE = 60, 1e-3, 0.02
"""Newton's steps, the squared errors of a last one, and the share by which it moves a variance."""
_LONGEST_STEP, _LONGEST_SHARE = 3.0, 0.25
"""The most that a step may move any log-odds: so far, or by this share of them if that is more."""
_QUADRATURE_POINTS = 9
_NEARLY_LINEAR = 0.1
"""Up to this deviation, a factor near 1 is as good as normal."""


class Belief(NamedTuple):
    """The log-odds at the knots, as a normal distribution times a log-normal factor."""

    mean: Floats
    errors: Floats
    """Times independent normal noise, they give what may have to be added to the mean."""
    doubt_of_steepness: float = 0.0
    """The deviation of the factor's logarithm."""

    def with_steepness_apart(self, most: float = np.inf) -> Belief:
        """Move the error that scales the whole curve into the factor, up to the deviation ``most``.

        After a handful of mistakes, a curve may be half or twice as steep. A normal error of that
        size would now and then turn it upside down, and make the surest rows wrong.
        """
        noise = np.linalg.solve(self.errors, self.mean)  # That which would double the curve.
        variance = 1 / (noise @ noise)
        apart = float(np.clip(variance - _NEARLY_LINEAR**2, 0.0, most**2))
        removed = 1 - np.sqrt(1 - apart / variance)
        errors = self.errors - removed * variance * np.outer(self.mean, noise)
        return Belief(self.mean, errors, apart**0.5)


class Quadratic(NamedTuple):
    """A log-likelihood of the log-odds ``f``, as ``pull @ f - f @ information @ f / 2``."""

    pull: Floats
    information: Floats

    def posterior(self, prior: Floats) -> Belief:
        """Given the Cholesky factor of the prior's covariance."""
        errors = prior @ np.linalg.inv(self._precision_factor(prior)).T
        return Belief(errors @ (self.pull @ errors), errors)

    def log_evidence(self, priors: Floats) -> Floats:
        """How well each of some priors explains the labels, but for a constant."""
        factors = self._precision_factor(priors)
        explained = np.linalg.solve(factors, (self.pull @ priors)[..., None])[..., 0]
        volume = np.log(np.diagonal(factors, axis1=-2, axis2=-1)).sum(axis=-1)
        return np.asarray(np.square(explained).sum(axis=-1) / 2 - volume)

    def _precision_factor(self, prior: Floats) -> Floats:
        """The Cholesky factor of the posterior's precision, in units where the prior's is 1."""
        scaled = prior.swapaxes(-2, -1) @ self.information @ prior
        return np.asarray(np.linalg.cholesky(np.eye(len(self.pull)) + scaled))


def likely_size(sizes: Floats, log_evidence: Floats) -> float:
    """The geometric mean of some sizes of a prior, by how well each explains the labels."""
    plausibility = np.exp(log_evidence - log_evidence.max())
    return float(np.exp(plausibility @ np.log(sizes) / plausibility.sum()))


@functools.cache
def _quadrature() -> tuple[Floats, Floats]:
    """Gauss and Hermite's points and weights for a mean over a standard normal distribution."""
    points, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_POINTS)
    return points, weights / weights.sum()


class Labels:
    """The likelihood of a reference's labels, given the log-odds at some knots."""

    def __init__(self, strata: Strata) -> None:
        self.axis, self.weights = Axis.of(strata), strata.weights
        self.positions = self.axis.positions(strata.log_odds)
        self.knots = knots_for(self.positions, self.weights)
        self.between = Between.of(self.knots, self.positions)
        self._positives, self._rows = strata.positive_rows, strata.rows
        # Where one class was sampled down and weighted up, its rows are rarer than its weight.
        self._offsets = np.log(strata.negative_weight) - np.log(strata.positive_weight)

    def first_guess(self) -> Belief:
        """The same chance everywhere."""
        knots, rows = len(self.knots), self._rows.sum()
        level = logit((self._positives.sum() + 0.5) / (rows + 1)) - self._offsets.mean()
        return Belief(np.full(knots, level), np.zeros((knots, knots)))

    def slopes(self, mean: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The gradient and the information, given the mean by knot and the variances by stratum.

        They are averaged over the belief and not taken at its peak. Otherwise a curve's errors
        would add positives wherever they are rare, as a chance has more room to rise than to fall.
        """
        log_odds, (points, shares) = self.between.values(mean) + self._offsets, _quadrature()
        chances = expit(log_odds[:, None] + np.sqrt(variances)[:, None] * points)
        surprise = self._positives - self._rows * (chances @ shares)
        weights = self._rows * ((chances * (1 - chances)) @ shares)
        return self.between.sums(surprise), self.between.sums_of_products(weights)


class Search:
    """Newton's method for one curve, on its way to the closest normal distribution.

    The variances and the information each move half the way in a step. They feed each other, and
    all of it at once would swing to and fro.
    """

    def __init__(self, labels: Labels, start: Belief) -> None:
        self._labels, self.belief = labels, start
        self._variances = labels.between.variances(start.errors)
        gradient, information = labels.slopes(start.mean, self._variances)
        self.quadratic = Quadratic(gradient + information @ start.mean, information)
        """The log-likelihood near the belief."""

    def step_to(self, posterior: Belief) -> bool:
        """Move towards the posterior that the quadratic gave. Returns whether that was close."""
        between, mean = self._labels.between, self.belief.mean
        step, last_information = posterior.mean - mean, self.quadratic.information
        reach = np.maximum(_LONGEST_STEP, _LONGEST_SHARE * abs(between.values(mean)))
        mean = mean + step / max((abs(between.values(step)) / reach).max(), 1.0)
        change = between.variances(posterior.errors) - self._variances
        self.belief, self._variances = posterior._replace(mean=mean), self._variances + change / 2

        gradient, information = self._labels.slopes(mean, self._variances)
        information = (information + last_information) / 2
        self.quadratic = Quadratic(gradient + information @ mean, information)
        return bool(
            step @ last_information @ step < _SETTLED
            and abs(change / (1 + self._variances)).max() < _SETTLED_VARIANCE
        )

    def settle(self, posterior: Callable[[], Belief]) -> Belief:
        """As ``settle_together``, for this curve alone."""
        settle_together([self], lambda: [posterior()])
        return self.belief


def settle_together(searches: list[Search], posteriors: Callable[[], list[Belief]]) -> None:
    """Step until no curve moves. ``posteriors`` gives those of the searches' latest quadratics."""
    for _ in range(_MOST_STEPS):
        were_close = list(map(Search.step_to, searches, posteriors()))
        if all(were_close):
            return
