"""One class's bins, taken together in runs of neighbouring scores."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from ...kernels.codes import NO, WEIGHT, YES
from ...kernels.types import Array, Floats, Ints
from ...state.bins import Bins
from ...state.resolved import resolved_for_quantiles
from ..intervals import effective_rows

_STRATA_BY_RANK = 640
"""None then holds over a quarter of a percent of the rows, unless they share a score."""
_STRATA_BY_SCORE, _OUTERMOST_RANKS = 128, (0.01, 0.99)
"""So many more lie evenly between the scores at these ranks. An accurate model has few rows between
its classes, which cuts by rank alone would lump together."""
_MIDDLE_SLOPE, _FARTHEST_LOG_ODDS = 3.0, 14.0
"""Of the cuts' ranks. The outermost cuts set a millionth of the rows apart."""
_CLUSTER_SHARE, _CLUSTER_BINS = 1 / 16, 16
"""A bin with this share of the rows, and as many as so many bins have on average, may hide a tight
cluster, so its detail is used. For a bin that is only wide, its mean score says more."""
_MOST_ROWS = 1e8
"""More of a class count as so many, or an interval would be narrower than strata are exact."""
LARGEST_SCORE = 1e150
"""Its square is still finite."""
_LARGEST_LOG_ODDS = 700.0
"""Its exponential is still finite."""


def expit(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -_LARGEST_LOG_ODDS)))


def logit(chance: Any) -> Any:
    """Infinite at 0 and 1, and beyond."""
    chance = np.clip(chance, 0.0, 1.0)
    with np.errstate(divide="ignore"):
        return np.log(chance) - np.log1p(-chance)


@functools.cache
def _cut_ranks(count: int) -> Floats:
    """The share of the rows below each cut. Cuts close up at the ends, where rare classes are."""
    even = np.linspace(-1, 1, count - 1)
    ranks: Floats = expit(_MIDDLE_SLOPE * even + (_FARTHEST_LOG_ODDS - _MIDDLE_SLOPE) * even**3)
    return ranks


def mid_ranks(weights: Floats) -> Floats:
    """The share of the weight that lies below the middle of each entry."""
    through = weights.cumsum()
    ranks: Floats = (through - weights / 2) / through[-1]
    return ranks


def run_starts(
    weights: Floats, count: int, flagged: float | None = None, spread_by: Floats | None = None
) -> Ints:
    """Where each of about ``count`` runs starts. None goes across the top ``flagged`` weight.

    They are spread by the weights, unless another measure of each entry is given.
    """
    if len(weights) <= count:
        return np.arange(len(weights))
    ranks = mid_ranks(weights)
    places = ranks if spread_by is None else mid_ranks(spread_by)
    starts = np.append(0, places.searchsorted(_cut_ranks(count)))
    if flagged is not None:  # The entry that the threshold may lie in is a run by itself.
        nearest = abs(ranks - (1 - flagged / weights.sum())).argmin()
        starts = np.append(starts, [nearest, nearest + 1])
    return np.unique(starts[starts < len(weights)])


def middles(weights: Floats, starts: Ints) -> Ints:
    """The entry at the weighted median of each run."""
    ends, through = np.append(starts[1:], len(weights)), np.append(0.0, weights.cumsum())
    found = through.searchsorted((through[starts] + through[ends]) / 2) - 1
    return np.asarray(np.clip(found, starts, ends - 1))


class Strata(NamedTuple):
    """From the lowest scores up. Weights are on the scale that they came in."""

    scores: Floats
    """The median."""
    log_odds: Floats
    """The same, as log-odds if it is a probability."""
    is_tie: Array
    """Whether all rows have one score."""
    negatives: Floats
    positives: Floats
    negative_weight: Floats
    """With ``positive_weight``, what one effective row of that class weighs here."""
    positive_weight: Floats
    flagged: Floats
    """The share that is predicted positive, if that is the rows with the highest scores."""

    @classmethod
    def of(cls, bins: Bins, cells: Floats) -> Strata:
        """From one class's bins, which have some rows, and its sums by truth and prediction."""
        if bins.heaviest() > max(_CLUSTER_SHARE, _CLUSTER_BINS / len(bins)) * bins.weights.sum():
            bins = resolved_for_quantiles(bins)
        weights, flagged_weight = bins.weights, float(cells[:, YES, WEIGHT].sum())
        starts = run_starts(weights, _STRATA_BY_RANK, flagged_weight)
        means = bins.means()
        if len(starts) < len(bins):
            starts = np.union1d(starts, _even_in_score(means, weights, bins.score_type))
        middle = middles(weights, starts)
        scores = means[middle]
        negatives, positives = (
            np.add.reduceat(side, starts) for side in (bins.negatives, bins.positives)
        )
        flagged = _top_shares(negatives + positives, flagged_weight)
        return cls(
            scores,
            logit(scores) if bins.score_type == "probability" else scores,
            (np.diff(starts, append=len(bins)) == 1) & bins.single_scores()[middle],
            negatives,
            positives,
            _row_weights(cells[NO], flagged),
            _row_weights(cells[YES], flagged),
            flagged,
        )

    @property
    def weights(self) -> Floats:
        """Of both classes."""
        return self.negatives + self.positives

    @property
    def positive_rows(self) -> Floats:
        """How many positives of equal weight would say as much."""
        return self.positives / self.positive_weight

    @property
    def rows(self) -> Floats:
        """The same for both classes."""
        return self.negatives / self.negative_weight + self.positive_rows


def _even_in_score(scores: Floats, weights: Floats, score_type: str) -> Ints:
    """Where runs start that are equally wide, in log-odds if the scores are probabilities."""
    log_odds = logit(scores) if score_type == "probability" else scores
    (finite,) = (abs(log_odds) < LARGEST_SCORE).nonzero()
    if not len(finite):
        return finite
    ends = np.interp(_OUTERMOST_RANKS, mid_ranks(weights[finite]), log_odds[finite])
    starts = log_odds.searchsorted(np.linspace(ends[0], ends[1], _STRATA_BY_SCORE))
    return np.asarray(starts[starts < len(scores)])


def _top_shares(weights: Floats, top: float) -> Floats:
    """The share of each entry that lies in so much weight from the top."""
    above = np.append(weights[:0:-1].cumsum()[::-1], 0.0)
    return np.asarray(np.clip(top - above, 0.0, weights) / weights)


def _row_weights(sums: Floats, flagged: Floats) -> Floats:
    """What an effective row weighs in each stratum. Cells tell that for either prediction."""
    unflagged = np.delete(sums, YES, axis=0).sum(axis=0)
    each = np.array([unflagged, sums[YES], unflagged + sums[YES]]).T
    with np.errstate(invalid="ignore"):
        below, above, overall = each[WEIGHT] / np.minimum(effective_rows(each), _MOST_ROWS)
    usual = overall if overall > 0 else 1.0
    below, above = (weight if weight > 0 else usual for weight in (below, above))
    return np.asarray((1 - flagged) * below + flagged * above)
