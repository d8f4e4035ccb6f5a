"""The chance that a row with some score is positive, and how well a reference pins that down.

The log-odds are a line in the score, as in Platt scaling, plus a Gaussian process that bends it as
far as the labels call for. Isotonic regression would follow a small reference's noise, and so
overstate ROC-AUC, and it says nothing of its own error.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...kernels.types import Floats
from .axis import Axis, Between
from .noise import Noise
from .posterior import Belief, Labels, Search, likely_size
from .strata import Strata, logit, mid_ranks

_BLOCKS_OF_DRAWS = 8
"""With these and under 64 knots, OpenBLAS multiplies on one thread. On a busy machine, waiting for
its others made an estimate four times slower."""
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

# For the steep curve of an accurate model.
_PRIOR_MISTAKES = 1.5
"""The most that the prior for the line may count for. Its squared distance from a curve, in
deviations, flattens that curve as much as so many more mistakes in the reference would."""
_STEEPEST = 30.0
"""Times the curve that the usual prior gives."""
_STEP, _STEP_WIDTH = 3.0, 2.0
"""In log-odds, the deviation and the width of a rise where the chance passes a half. With wrong
labels, a curve is steep there and level beyond, which is too sharp a turn for a bend."""
_TAILS_OF_STEEPNESS = 1.4
"""Times the doubt of a steepness, whose tails are longer than a log-normal's. From simulations."""


class Curve(NamedTuple):
    """The log-odds at some knots, with straight lines between them, and how far they may be off."""

    axis: Axis
    knots: Floats
    belief: Belief
    """Any columns of its errors past one for each knot are for noise that all classes share."""

    def log_odds(self, positions: Floats) -> Floats:
        """The likeliest."""
        return np.asarray(np.interp(positions, self.knots, self.belief.mean))

    def drawn(self, likeliest: Floats, positions: Floats, noise: Noise) -> Floats:
        """What those may be in truth, by position and draw."""
        own, shared = np.hsplit(self.belief.errors, [len(self.knots)])
        at_knots = _times_noise(own, noise.curve())
        if shared.size:
            at_knots += _times_noise(shared, noise.shared_curve())
        errors = Between.of(self.knots, positions).values(at_knots)
        doubt = _TAILS_OF_STEEPNESS * self.belief.doubt_of_steepness
        return np.asarray((likeliest[:, None] + errors) * np.exp(doubt * noise.steepness()))


def _times_noise(errors: Floats, noise: Floats) -> Floats:
    blocks = np.hsplit(noise[: errors.shape[1]], _BLOCKS_OF_DRAWS)
    return np.hstack([errors @ block for block in blocks])


def fit_curve(strata: Strata) -> Curve:
    """The curve of a labelled reference."""
    labels = Labels(strata)
    _, belief = prior_and_posterior(labels)
    return Curve(labels.axis, labels.knots, belief)


def prior_and_posterior(labels: Labels) -> tuple[Floats, Belief]:
    """The Cholesky factor of the prior that some labels call for, and what they make of it."""
    line, bend = prior_covariances(labels)
    priors = np.linalg.cholesky(line + _BENDS[:, None, None] ** 2 * bend)
    search = Search(labels, labels.first_guess())
    search.settle(lambda: search.quadratic.posterior(priors[len(_BENDS) // 2]))
    size = _LEEWAY * likely_size(_BENDS, search.quadratic.log_evidence(priors))
    covariance = line + size**2 * bend
    prior = np.asarray(np.linalg.cholesky(covariance))
    belief = search.settle(lambda: search.quadratic.posterior(prior))
    return _steepened(search, line, covariance) or (prior, belief)


def _steepened(search: Search, line: Floats, covariance: Floats) -> tuple[Floats, Belief] | None:
    """The same with room to be steeper, or None if the usual prior does not hold the line back."""
    usual = search.belief.mean
    direction = line @ np.linalg.solve(covariance, usual)  # The line's part of that curve.
    weights = np.linalg.solve(covariance, direction)
    mistakes = direction @ weights
    if mistakes <= _PRIOR_MISTAKES:
        return None
    step = _STEP * np.tanh(usual / _STEP_WIDTH)

    def prior() -> Floats:
        steepness = min(search.belief.mean @ weights / mistakes, _STEEPEST)
        room = max(steepness**2 / _PRIOR_MISTAKES - 1 / mistakes, 0.0)
        wider = covariance + room * np.outer(direction, direction) + np.outer(step, step)
        return np.asarray(np.linalg.cholesky(wider))

    belief = search.settle(lambda: search.quadratic.posterior(prior()).with_steepness_apart())
    return prior(), belief


def prior_covariances(labels: Labels) -> tuple[Floats, Floats]:
    """Between the knots: that of the line, and that of a bend of size 1.

    Distance is half in scores and half in ranks, so the curve can bend wherever many rows crowd.
    """
    knots, positions = labels.knots, labels.positions
    below, above = np.minimum(knots - positions.min(), 0), np.maximum(knots - positions.max(), 0)
    ranks = np.clip(mid_ranks(labels.weights), _LEAST_RANK, 1 - _LEAST_RANK)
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
