"""How good the scores are as probabilities. Each bin's rows stand at their mean score."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ..kernels.losses import EPSILON
from ..kernels.types import Floats, Ints
from ..state.bins import Bins
from ..state.labels import whole_number
from ..state.resolved import resolved_for_quantiles
from ..state.sets import LONG
from ..state.settings import ScoreType
from .confusion import ratio

Strategy: TypeAlias = Literal["uniform", "quantile"]

_USUAL_GROUPS = 10


class ReliabilityCurve(NamedTuple):
    """For each group of rows: the share that is positive, the mean probability and the weight."""

    observed: Floats
    predicted: Floats
    weight: Floats


def probabilities(bins: Bins) -> Floats:
    return as_probabilities(bins.means(), bins.score_type)


def as_probabilities(scores: Floats, score_type: ScoreType) -> Floats:
    if score_type == "probability":
        return np.asarray(scores.clip(0.0, 1.0))
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-scores)))


def log_loss(bins: Bins) -> Any:
    if_negative, if_positive = log_losses(bins.means(), bins.score_type)
    return _mean(bins, if_positive, if_negative)


def log_losses(scores: Floats, score_type: ScoreType) -> tuple[Floats, Floats]:
    """The loss of a negative with each score, and that of a positive.

    Probabilities are kept 2.2e-16 from 0 and 1, as in scikit-learn. Logits are not clipped.
    """
    if score_type == "logit":
        shared = np.log1p(np.exp(-abs(scores)))
        return shared + np.maximum(scores, 0), shared + np.maximum(-scores, 0)
    p = np.clip(scores, EPSILON, 1 - EPSILON)
    return -np.log1p(-p), -np.log(p)


def log_loss_slopes(loss: Any, classes: Floats) -> tuple[Any, Floats]:
    """See ``base_rate.normalized_slopes``. The classes' shares do not matter here."""
    return np.ones(np.shape(loss)), np.zeros(classes.shape)


def perplexity_slopes(loss: Any, classes: Floats) -> tuple[Any, Floats]:
    return perplexity_of(loss), np.zeros(classes.shape)


def perplexity(bins: Bins) -> Any:
    return perplexity_of(log_loss(bins))


def perplexity_of(loss: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(loss)


def brier_score(bins: Bins) -> Any:
    p = probabilities(bins)
    return _mean(bins, (1 - p) ** 2, p**2)


def _mean(bins: Bins, if_positive: Floats, if_negative: Floats) -> Any:
    weight, losses = _sum(bins.weights)[..., None], np.zeros(if_positive.shape)
    for weights, loss in ((bins.positives, if_positive), (bins.negatives, if_negative)):
        losses += ratio(weights, weight) * np.where(weights > 0, loss, 0.0)  # It may be inf.
    return np.where(weight[..., 0] > 0, _sum(losses), np.nan)


def _sum(terms: Floats) -> Any:
    """In turn where a set may be padded, as that would change how ``sum`` pairs the terms."""
    if terms.shape[-1] <= LONG:
        terms = terms.cumsum(axis=-1)[..., -1:]
    return terms.sum(axis=-1)


def reliability_curve(bins: Bins, n_bins: int, strategy: Strategy) -> ReliabilityCurve:
    """Group rows by probability, as scikit-learn's ``calibration_curve`` does."""
    bins = resolved_for_quantiles(bins)
    p = probabilities(bins)
    starts = _group_starts(p, bins.weights, n_bins, strategy)
    total, positive, predicted = (
        np.add.reduceat(x, starts) for x in (bins.weights, bins.positives, bins.weights * p)
    )
    return ReliabilityCurve(positive / total, predicted / total, total)


def error(bins: Bins, n_bins: int = _USUAL_GROUPS, strategy: Strategy = "uniform") -> Any:
    """The gap between the observed and the predicted rate in each of those groups, on average."""
    bins = resolved_for_quantiles(bins)
    p, weight = probabilities(bins), bins.weights
    gaps = summed_by_group(bins.positives - weight * p, p, weight, n_bins, strategy)
    return ratio(_sum(abs(gaps)), _sum(weight))


def summed_by_group(
    terms: Floats,
    p: Floats,
    weight: Floats,
    n_bins: int = _USUAL_GROUPS,
    strategy: Strategy = "uniform",
) -> Floats:
    """Each group's sum of a term for each bin, in the place of its first bin, and elsewhere 0."""
    starts, sums = _group_starts(p, weight, n_bins, strategy), np.zeros(p.shape)
    sums.flat[starts] = np.add.reduceat(terms.ravel(), starts)
    return sums


def _group_starts(p: Floats, weight: Floats, n_bins: int, strategy: Strategy) -> Ints:
    """The flat position of each group's first bin. Quantiles take one set of bins at a time."""
    cuts = np.linspace(0, 1, whole_number("n_bins", n_bins, 1, 1_000_000) + 1)[1:-1]
    if strategy not in ("uniform", "quantile"):
        raise ValueError(f"strategy must be 'uniform' or 'quantile', not {strategy!r}")
    if strategy == "quantile" and len(p):
        through = weight.cumsum()
        last_row = through[-1] - min(weight.min(), 1.0)
        cuts = p[through[:-1].searchsorted(cuts * last_row * (1 + 1e-12), "right")]
    return np.flatnonzero(np.diff(cuts.searchsorted(p), prepend=-1))
