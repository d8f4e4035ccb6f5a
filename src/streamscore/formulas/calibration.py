"""How good the scores are as probabilities. Each bin's rows stand at their mean score."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..kernels.types import Floats
from ..state.bins import Bins
from ..state.labels import whole_number
from ..state.resolved import resolved_for_quantiles
from .confusion import ratio

Strategy: TypeAlias = Literal["uniform", "quantile"]

_EPSILON = float(np.finfo(np.float64).eps)


class ReliabilityCurve(NamedTuple):
    """For each group of rows: the share that is positive, the mean probability and the weight."""

    observed: Floats
    predicted: Floats
    weight: Floats


def probabilities(bins: Bins) -> Floats:
    scores = bins.means()
    if bins.score_type == "probability":
        return np.asarray(scores.clip(0.0, 1.0))
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-scores)))


def log_loss(bins: Bins) -> float:
    """Probabilities are kept 2.2e-16 from 0 and 1, as in scikit-learn. Logits are not clipped."""
    if bins.score_type == "logit":
        z = bins.means()
        shared = np.log1p(np.exp(-abs(z)))
        return _mean(bins, shared + np.maximum(-z, 0), shared + np.maximum(z, 0))
    p = np.clip(probabilities(bins), _EPSILON, 1 - _EPSILON)
    return _mean(bins, -np.log(p), -np.log1p(-p))


def brier_score(bins: Bins) -> float:
    p = probabilities(bins)
    return _mean(bins, (1 - p) ** 2, p**2)


def _mean(bins: Bins, if_positive: Floats, if_negative: Floats) -> float:
    weight, mean = bins.weights.sum(), 0.0
    for weights, losses in ((bins.positives, if_positive), (bins.negatives, if_negative)):
        mean += (weights / weight * np.where(weights > 0, losses, 0.0)).sum()  # It may be inf.
    return float(mean) if weight else math.nan


def reliability_curve(bins: Bins, n_bins: int, strategy: Strategy) -> ReliabilityCurve:
    """Group rows by probability, as scikit-learn's ``calibration_curve`` does."""
    cuts = np.linspace(0, 1, whole_number("n_bins", n_bins, 1, 1_000_000) + 1)[1:-1]
    if strategy not in ("uniform", "quantile"):
        raise ValueError(f"strategy must be 'uniform' or 'quantile', not {strategy!r}")
    bins = resolved_for_quantiles(bins)
    p, weight = probabilities(bins), bins.weights
    if not len(p):
        return ReliabilityCurve(p, p, p)
    if strategy == "quantile":
        through = weight.cumsum()
        last_row = through[-1] - min(weight.min(), 1.0)
        cuts = p[through[:-1].searchsorted(cuts * last_row * (1 + 1e-12), "right")]
    starts = np.unique(np.append(0, p.searchsorted(cuts, "right")))
    starts = starts[starts < len(p)]
    total, positive, predicted = (
        np.add.reduceat(x, starts) for x in (weight, bins.positives, weight * p)
    )
    return ReliabilityCurve(positive / total, predicted / total, total)


def error(bins: Bins, n_bins: int = 10, strategy: Strategy = "uniform") -> float:
    observed, predicted, weight = reliability_curve(bins, n_bins, strategy)
    return float(ratio((weight * abs(observed - predicted)).sum(), weight.sum()))
