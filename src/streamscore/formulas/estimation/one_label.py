"""Each row of a multiclass task has one label, which classes that are drawn apart do not know."""

from __future__ import annotations

import numpy as np

from ...kernels.draws import shift_to_total
from ...kernels.types import Floats
from .runs import Labelled, Runs

_DOUBT_OF_SHIFT, _DOUBT_IF_RAW = 0.35, 0.5
"""The deviation of what a class needed, as a share of the shift that it gets. From simulations."""
_SUREST = 1e-12
"""The least chance of a negative, which keeps the odds finite."""
_BANDS = 4
"""Mistakes are matched by how sure the model was. With one band, the 95% interval of macro ROC-AUC
covered 90% in simulations of two and three classes."""
_BALANCING_STEPS = 10
_TRACE, _NEGLIGIBLE = 1e-9, 1e-6
"""A draw gets the first share of the usual misses, so that a mistake always has somewhere to go.
Where under the second share of them ends up, there is none."""


def adding_up(classes: list[Runs]) -> list[Runs]:
    """Shift all log-odds alike, so that the classes' expected rows add up to the rows there are.

    A class's chance depends a little on the other classes' scores, which its curve cannot see. When
    those move, the sum is the one sign of it, and the further off it is, the wider the intervals.
    """
    weights = np.concatenate([runs.weights for runs in classes])
    chances = np.concatenate([runs.chances.mean(axis=1) for runs in classes])
    odds = chances / np.maximum(1 - chances, _SUREST)
    shift = shift_to_total(weights, odds, classes[0].weights.sum())
    shifted = []
    for runs in classes:
        doubt = _DOUBT_OF_SHIFT if runs.fit.adds_up else _DOUBT_IF_RAW
        raised = runs.chances * np.exp(shift * (1 + doubt * runs.noise.shift()))
        shifted.append(runs._replace(chances=raised / (1 - runs.chances + raised)))
    return shifted


def with_matched_mistakes(classes: list[Labelled]) -> list[Labelled]:
    """Make each false positive a miss of some other class: the surer the one, the deeper the other.

    Classes then do well and badly together. Left apart, they make averages look too certain.
    """
    fp, missed, bands = [], [], []
    for c in classes:
        wrong = c.predicted.of_negatives[:, None] * (c.runs.weights[:, None] - c.positives)
        from_the_top = _scaled_to(wrong, c.fp)[::-1]
        fp.append(_bands_of(from_the_top) @ from_the_top)
        missed.append(_scaled_to((1 - c.predicted.of_positives[:, None]) * c.positives, c.fn))
        bands.append(_bands_of(missed[-1]))
    fn = np.array([own @ weights for own, weights in zip(bands, missed, strict=True)])
    growth = _share(_matched_misses(np.array(fp), fn), fn) - 1

    matched = []
    for c, weights, own, factors in zip(classes, missed, bands, growth, strict=True):
        positives = c.positives + weights * (own.T @ factors)
        is_some = positives > _NEGLIGIBLE * weights.mean(axis=1, keepdims=True)
        matched.append(c._replace(positives=positives * is_some))
    return matched


def _matched_misses(fp: Floats, fn: Floats) -> Floats:
    """From false positives and misses as they were drawn, all by class, band and draw.

    With two classes, a false positive settles how deep its miss lies. The more classes there are,
    the more that depth is left to chance as well, for which the misses that were drawn stand.
    """
    matched = _shared_out(fp, fn * _balance(fp, fn))
    by_chance = _share(fn.sum(axis=0), fn.sum(axis=(0, 1))) ** (1 - 1 / (len(fn) - 1))
    mixed = matched * by_chance
    totals: Floats = matched.sum(axis=1, keepdims=True)
    return totals * _share(mixed, mixed.sum(axis=1, keepdims=True))


def _share(part: Floats, whole: Floats) -> Floats:
    """0 where there is no whole."""
    return np.asarray(part / np.where(whole > 0, whole, np.inf))


def _scaled_to(by_run: Floats, totals: Floats) -> Floats:
    """Weights by run and draw, scaled to each draw's total, with a trace of the usual in each."""
    by_run = by_run + _TRACE * by_run.mean(axis=1, keepdims=True)
    return np.asarray(_share(by_run, by_run.sum(axis=0)) * (totals + _TRACE * totals.mean()))


def _bands_of(by_run: Floats) -> Floats:
    """The share of each run that lies in each band. Bands hold equal weight on average."""
    through = np.append(0.0, by_run.mean(axis=1).cumsum())
    edges = _BANDS * _share(through, through[-1:])
    inside = np.diff(np.clip(edges - np.arange(_BANDS)[:, None], 0.0, 1.0))
    return _share(inside, inside.sum(axis=0))


def _shared_out(fp: Floats, claims: Floats) -> Floats:
    """What each class gets, if each one's false positives go to the others by their claims."""
    per_claim = _share(fp, _of_the_others(claims))
    return claims * _of_the_others(per_claim)


def _of_the_others(values: Floats) -> Floats:
    """Each class's sum over the rest. Subtracting it from the total would lose small ones."""
    sums = np.zeros(values.shape)
    sums[1:] += values[:-1].cumsum(axis=0)
    sums[:-1] += values[:0:-1].cumsum(axis=0)[::-1]
    return sums


def _balance(fp: Floats, fn: Floats) -> Floats:
    """Factors on the classes' claims, with which each keeps its misses on average."""
    usual_fp, usual_fn = (side.mean(axis=(1, 2), keepdims=True) for side in (fp, fn))
    factors = np.ones(usual_fn.shape)
    for _ in range(_BALANCING_STEPS):
        received = _shared_out(usual_fp, factors * usual_fn)
        factors *= np.where(received > 0, _share(usual_fn, received), 1.0)
        factors = _share(factors, factors.max(keepdims=True))
    return factors
