"""The influence of a row on a metric that is read at one point of a curve.

A row changes the counts at the threshold, and the threshold then has to move to keep to its rule.
What that does depends on the curve's slope. The rows' own curve is all steps, so it is smoothed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.types import Array, Floats
from ...state.bins import Bins
from .. import confusion, curves
from ..confusion import Counts, ratio
from .counts import Formula, slopes
from .scores import Sides

_WINDOW_POWER = 2 / 3
"""The rate at which a window should grow, to balance its noise against the curve's bend."""


def recall_at_fpr(bins: Bins, max_fpr: float) -> Sides:
    fpr, _ = curves.rates(bins)
    return _at(bins, _last(fpr <= max_fpr), confusion.recall, confusion.false_positive_rate)


def precision_at_recall(bins: Bins, min_recall: float) -> Sides:
    _, recall = curves.precision_and_recall(bins)
    step = (recall >= min_recall).argmax(axis=-1, keepdims=True)
    return _at(bins, step, confusion.precision, confusion.recall)


def recall_at_precision(bins: Bins, min_precision: float) -> Sides:
    precision, recall = curves.precision_and_recall(bins)
    step = np.where(precision >= min_precision, recall, 0).argmax(axis=-1, keepdims=True)
    return _at(bins, step, confusion.recall, confusion.precision)


def equal_error_rate(bins: Bins) -> Sides:
    def imbalance(c: Counts) -> Any:
        return confusion.false_positive_rate(c) - confusion.false_negative_rate(c)

    step = _step_reaching(1.0, np.add(*curves.rates(bins)))
    return _at(bins, step, confusion.false_positive_rate, imbalance)


def break_even_point(bins: Bins) -> Sides:
    tp, fp = curves.cumulative(bins)
    step = _step_reaching(tp[..., -1:], tp + fp)
    return _at(bins, step, confusion.recall, lambda c: c.fp - c.fn)


def gain(bins: Bins, fraction: float) -> Sides:
    flagged = np.add(*curves.cumulative(bins))
    step = _step_reaching(fraction * flagged[..., -1:], flagged)
    return _at(bins, step, confusion.recall, lambda c: ratio(c.tp + c.fp, sum(c)))


def lift(bins: Bins, fraction: float) -> Sides:
    return gain(bins, fraction).times(1 / fraction)


def ks_statistic(bins: Bins) -> Sides:
    """The threshold is the best one, so moving it a little does nothing."""
    fpr, tpr = curves.rates(bins)
    step = np.nan_to_num(abs(tpr - fpr)).argmax(axis=-1, keepdims=True)
    found = _at(bins, step, lambda c: confusion.recall(c) - confusion.false_positive_rate(c))
    return found.times(np.where(np.take_along_axis(tpr - fpr, step, -1) < 0, -1, 1)[..., 0])


def _at(bins: Bins, step: Array, measured: Formula, held: Formula | None = None) -> Sides:
    """For the value of ``measured`` at a step of the curve that keeps ``held`` as it is."""
    total = bins.weights.sum(axis=-1, keepdims=True)
    tp, fp = (ratio(flagged, total) for flagged in curves.cumulative(bins))

    def counts_at(step: Array) -> Floats:
        found, false = _at_step(tp, step), _at_step(fp, step)
        return np.array(Counts(found, false, tp[..., -1:] - found, fp[..., -1:] - false))

    by_cell = slopes(measured, counts_at(step))
    if held is not None:
        windows = _window(step, tp, bins.positives), _window(step, fp, bins.negatives)
        first, last, rows = np.stack(windows, axis=1)
        along = counts_at(np.maximum(last.max(axis=0), step)) - counts_at(first.min(axis=0))
        of_held = slopes(held, counts_at(step))
        traded = ratio((by_cell * along).sum(axis=0), (of_held * along).sum(axis=0))
        # A slope from few rows is itself in doubt, much as a variance is for Student's t.
        by_cell = by_cell - np.nan_to_num(traded) * (1 + 1 / rows.min(axis=0)) * of_held
    c, flagged = Counts(*by_cell), np.clip(step - np.arange(len(bins))[::-1], 0, 1)
    return Sides(c.tn + flagged * (c.fp - c.tn), c.fn + flagged * (c.tp - c.fn))


def _window(step: Array, flagged: Floats, weights: Floats) -> Floats:
    """The first and last step about this one that take in enough rows of one class.

    They are the fewer, the fewer of its rows lie between the step and the curve's nearer end. That
    number comes third. ``flagged`` is the class's weight up to each step.
    """
    rows = np.maximum(np.count_nonzero(weights, axis=-1, keepdims=True), 1)
    total, here = flagged[..., -1:], _at_step(flagged, step)
    to_nearer_end = np.fmax(ratio(np.minimum(here, total - here), total) * rows, 1)
    reach = to_nearer_end**_WINDOW_POWER * total / rows
    first = _last(flagged <= np.maximum(here - reach, 0))
    last = _step_reaching(np.minimum(here + reach, total), flagged)
    return np.array([first, last, to_nearer_end])


def _last(allowed: Array) -> Array:
    """Of steps that are allowed from the first on."""
    return np.asarray(np.maximum(np.count_nonzero(allowed, axis=-1, keepdims=True) - 1, 0))


def _step_reaching(value: Any, rising: Floats) -> Floats:
    """Where a figure of each step reaches a value, which may be between two steps."""
    steps = np.broadcast_to(np.arange(rising.shape[-1]), rising.shape)
    return np.asarray(np.nan_to_num(curves.interpolated(value, rising, steps))[..., None])


def _at_step(values: Floats, step: Array) -> Floats:
    before, after = (
        np.take_along_axis(values, whole(step).astype(np.int64), -1)
        for whole in (np.floor, np.ceil)
    )
    return np.asarray(before + step % 1 * (after - before))
