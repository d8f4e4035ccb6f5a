"""One class's served rows, in runs of neighbouring strata, and labels drawn for those."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...kernels.codes import WEIGHT, YES
from ...kernels.draws import draw_shares
from ...kernels.types import Array, Floats
from ...state.snapshot import Snapshot
from .highest import Predicted
from .noise import MOST_RUNS, Noise
from .reference import ClassFit
from .strata import Strata, expit, logit, middles, run_starts

_RUNS_IN_ALL, _LEAST_RUNS = 4096, 48
"""Many classes share the first, which bounds time and memory."""
_LEAST_DOUBT = 1e-12
"""So that there is some to go by where every label is certain."""


class Runs(NamedTuple):
    """From the lowest scores up. The first five fields are as in ``Strata``."""

    scores: Floats
    is_tie: Array
    weights: Floats
    rows: Floats
    flagged: Floats
    predicted_weight: float
    chances: Floats
    """Of a positive, by run and draw. They differ between draws as far as the curve is in doubt."""
    odds_of_being_highest: Floats | None
    fit: ClassFit
    noise: Noise

    @classmethod
    def of(cls, served: Snapshot, position: int, fit: ClassFit, noise: Noise) -> Runs:
        """Any labels that ``served`` has play no part."""
        settings, cells = served.settings, served.cells.one_vs_rest()[position]
        strata = Strata.of(served.class_bins()[position], cells)
        predicted_weight = float(cells[:, YES, WEIGHT].sum())
        count = min(max(_RUNS_IN_ALL // settings.width, _LEAST_RUNS), MOST_RUNS)
        curve = fit.curve
        positions = curve.axis.positions(strata.log_odds)
        chances = expit(curve.log_odds(positions))
        need = _need_for_runs(strata.weights, chances)
        starts = run_starts(strata.weights, count, predicted_weight, spread_by=need)
        middle, weights = middles(strata.weights, starts), np.add.reduceat(strata.weights, starts)

        def mean_of(values: Floats) -> Floats:
            return np.add.reduceat(strata.weights * values, starts) / weights

        likeliest = logit(mean_of(chances))
        log_odds = curve.drawn(likeliest, mean_of(positions), noise)
        return cls(
            strata.scores[middle],
            (np.diff(starts, append=len(positions)) == 1) & strata.is_tie[middle],
            weights,
            np.add.reduceat(strata.rows, starts),
            mean_of(strata.flagged),
            predicted_weight,
            expit(log_odds) * settings.averaged[position],  # Or it is ignored.
            fit.odds_of_being_highest(settings, strata.log_odds[middle]),
            fit,
            noise,
        )


def _need_for_runs(weights: Floats, chances: Floats) -> Floats:
    """Each stratum's share of the rows, plus its share of the doubt about their labels.

    The rows of a run tie. By rank alone, an accurate model's few doubtful rows would all fall into
    one run, and so lose the order that ROC-AUC and average precision depend on.
    """
    doubt = weights * np.maximum(chances * (1 - chances), _LEAST_DOUBT)
    return np.asarray(weights / weights.sum() + doubt / doubt.sum())


class Labelled(NamedTuple):
    """Runs with their labels in each draw."""

    runs: Runs
    positives: Floats
    """Their weight, by run and draw."""
    predicted: Predicted
    tp: Floats

    @classmethod
    def drawn(cls, runs: Runs) -> Labelled:
        rows, shares = np.maximum(np.rint(runs.rows), 1.0), np.empty(runs.chances.shape)
        normals, uniforms = runs.noise.labels(len(rows))
        draw_shares(rows, runs.chances.ravel(), normals.ravel(), uniforms.ravel(), shares.ravel())
        positives = runs.weights[:, None] * shares
        return cls(runs, positives, *_predictions(runs, positives))

    @property
    def fp(self) -> Floats:
        return np.asarray(np.maximum(self.runs.predicted_weight - self.tp, 0.0))

    @property
    def fn(self) -> Floats:
        return np.asarray(np.maximum(self.positives.sum(axis=0) - self.tp, 0.0))

    @property
    def tn(self) -> Floats:
        unpredicted = self.runs.weights.sum() - self.runs.predicted_weight
        return np.asarray(np.maximum(unpredicted - self.fn, 0.0))


def _predictions(runs: Runs, positives: Floats) -> tuple[Predicted, Floats]:
    """Which rows are predicted, and each draw's true positives.

    Where a run is predicted in part, chance decides which of its rows those are, but for their
    total. For whole runs, as in most binary tasks, the first line for ``tp`` is all that counts.
    """
    weights, total, advantage = runs.weights, runs.predicted_weight, runs.fit.advantage
    expected = weights * runs.chances.mean(axis=1)
    sides = weights - expected, expected
    if runs.odds_of_being_highest is None:
        predicted = Predicted(runs.flagged, runs.flagged)
    else:
        predicted = Predicted.fitted(*sides, runs.odds_of_being_highest, advantage.mean, total)
    per_total, leeway = predicted.leeway(*sides)

    tp = predicted.of_positives @ positives
    fp = predicted.of_negatives @ weights - predicted.of_negatives @ positives
    tp += per_total * (total - tp - fp)
    tp += leeway * advantage.deviation * runs.noise.advantage()
    tp += np.sqrt(leeway) * np.sqrt(weights.sum() / runs.rows.sum()) * runs.noise.predictions()
    support = positives.sum(axis=0)
    least = np.maximum(total + support - weights.sum(), 0.0)
    return predicted, np.clip(tp, least, np.minimum(total, support))
