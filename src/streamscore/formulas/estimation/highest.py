"""Which rows of a stratum have this class as their highest score, and so as their prediction.

A multiclass state does not keep that. It has each class's scores, and how many rows predict it. So
the chance of being predicted is taken to rise with the score, at the level that gives that count,
with the odds of a true row times a factor that the reference's confusion matrix shows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...kernels.draws import shift_to_total
from ...kernels.types import Floats
from ..confusion import ratio
from .strata import Strata, expit, logit

_STEEPNESS, _STEEPNESS_IF_RAW = 1.5, 2.5
"""How fast the log-odds of being predicted rise. These suit simulated models of 3 to 100 classes,
and the factor for true rows makes up for most of any misfit."""
_CERTAIN = 25.0
"""In log-odds. It is finite so that any count of predictions can be met."""
_PRIOR_DEVIATION = 2.0
"""Of the logarithm of the factor."""
_NEWTON_STEPS, _LONGEST_STEP = 6, 2.0


def odds_of_probabilities(log_odds: Floats, classes: int) -> Floats:
    """A probability below ``1 / classes`` is never the highest, and one above a half always is."""
    way_up = (expit(log_odds) - 1 / classes) / (1 / 2 - 1 / classes)
    return _odds(_STEEPNESS * logit(way_up))


def odds_of_raw_scores(positions: Floats) -> Floats:
    """For scores that need not add up to 1."""
    return _odds(_STEEPNESS_IF_RAW * positions)


def _odds(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(np.clip(log_odds, -_CERTAIN, _CERTAIN)))


class Predicted(NamedTuple):
    """The share of each stratum's negatives, and of its positives, that is predicted positive."""

    of_negatives: Floats
    of_positives: Floats

    @classmethod
    def fitted(
        cls, negatives: Floats, positives: Floats, odds: Floats, advantage: float, total: float
    ) -> Predicted:
        """With ``total`` weight predicted, and ``advantage`` added to the positives' log-odds."""
        each = np.array([odds, odds * np.exp(advantage)])
        each *= np.exp(shift_to_total(np.append(negatives, positives), each.ravel(), total))
        return cls(*(each / (1 + each)))

    def leeway(self, negatives: Floats, positives: Floats) -> tuple[float, float]:
        """How true positives follow from a change in the total, and in the advantage.

        The second is also their variance when the total is known, in units of one row's weight.
        """
        of_negatives = float(negatives @ (self.of_negatives * (1 - self.of_negatives)))
        of_positives = float(positives @ (self.of_positives * (1 - self.of_positives)))
        share = float(np.nan_to_num(ratio(of_positives, of_negatives + of_positives)))
        return share, share * of_negatives


class Advantage(NamedTuple):
    """How much higher a true row's log-odds of being predicted are than a false one's."""

    mean: float
    deviation: float


NO_ADVANTAGE = Advantage(0.0, 0.0)


def fit_advantage(strata: Strata, odds: Floats, tp: float, fp: float) -> Advantage:
    """The one that gives a reference its true and false positives."""
    sides, row_weight = (
        (strata.negatives, strata.positives),
        strata.weights.sum() / strata.rows.sum(),
    )
    advantage, prior = 0.0, 1 / _PRIOR_DEVIATION**2
    for _ in range(_NEWTON_STEPS):
        predicted = Predicted.fitted(*sides, odds, advantage, tp + fp)
        surprise = (tp - strata.positives @ predicted.of_positives) / row_weight
        information = predicted.leeway(*sides)[1] / row_weight + prior
        step = (surprise - prior * advantage) / information
        advantage += float(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
    return Advantage(advantage, float(information**-0.5))
