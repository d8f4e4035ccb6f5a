"""Confusion cells under another threshold, worked out from the bins."""

from __future__ import annotations

import dataclasses

import numpy as np

from ..kernels.codes import NO, PREDICTIONS, ROWS, SQUARED_WEIGHT, UNDECIDED, WEIGHT, YES
from ..kernels.types import Array, Floats
from .bins import SUM_ROUNDING, Bins, FourCounts
from .facts import Facts
from .label_cells import LabelCells
from .precision import rounded
from .resolved import resolved_for_quantiles
from .settings import Settings
from .stack import Stack

_SIDES = (NO, YES)


def why_not_recountable(settings: Settings) -> str | None:
    """Why states with these settings cannot be given another threshold, or None if they can."""
    if settings.task == "multiclass":
        return "a multiclass task predicts its highest class, and has no threshold"
    if not settings.ranking:
        return "with ranking=False no scores are kept, so the rows cannot be counted again"
    if settings.width > 1:
        return (
            "each label's scores are kept apart from the others', so the rows with "
            "all labels right cannot be counted again"
        )
    return None


def recounted(stack: Stack, settings: Settings) -> Stack:
    """The states as if their rows had come under ``settings``, which differ in the threshold.

    Bins know weights alone, so each true class's rows and squared weights are shared out in
    proportion. A state keeps its cells if some rows have no score, or if the old threshold
    plainly did not decide them.
    """
    same_threshold = dataclasses.replace(settings, threshold=stack.settings.threshold)
    stack.settings.require_same(same_threshold, "recount")
    if settings.threshold == stack.settings.threshold:
        return stack.under(settings)
    if reason := why_not_recountable(settings):
        raise ValueError(f"cannot change the threshold: {reason}")
    blocks = [_recounted_block(block, settings) for block in stack.blocks()]
    return Stack.joined(settings, blocks).under(settings)


def _recounted_block(stack: Stack, settings: Settings) -> Stack:
    before = LabelCells.of_each(stack.settings, stack.cells).one_vs_rest()[:, 0]
    totals, weights = before.sum(axis=-2), _cell_weights(stack, settings.threshold)
    has_bins_for_rows = ((weights.sum(axis=-1) > 0) == (totals[..., ROWS] > 0)).all(axis=1)
    is_scored = ~stack.has(Facts(unscored=True)) & has_bins_for_rows
    changes = is_scored & _follows_threshold(stack, before[..., WEIGHT])
    after = np.where(changes[:, None, None, None], shared_out(totals, weights), before)
    return Stack(settings, stack.flags, LabelCells.tables_of(after).narrowed(), stack.bins)


def shared_out(totals: Floats, weights: Floats) -> Floats:
    """The sums of each true class's cells, from its own sums and the weight of each prediction.

    Rows stay whole, and every cell with weight gets at least one. A class with too few rows for
    that goes to its heaviest cell.
    """
    rows, weight = totals[..., ROWS, None], weights.sum(axis=-1, keepdims=True)
    is_heaviest = np.arange(PREDICTIONS) == weights.argmax(axis=-1, keepdims=True)
    too_few = rows < np.count_nonzero(weights, axis=-1, keepdims=True)
    weights = np.where(too_few, weight * is_heaviest, weights)
    occupied = weights > 0
    # Rounding the running sum, and not each share, keeps the total.
    due = (rows * _share(weights, weight) - 1).clip(min=0).cumsum(axis=-1)
    spare = rows - occupied.sum(axis=-1, keepdims=True)
    given = np.rint(spare * _share(due, due[..., -1:]))
    squares = weights * _share(totals[..., SQUARED_WEIGHT, None], weight)
    return np.stack([weights, squares, occupied + np.diff(given, prepend=0)], axis=-1)


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, 1)


def _cell_weights(stack: Stack, threshold: tuple[float, ...] | None) -> Floats:
    """The weights by state, truth and prediction that the bins give under a threshold."""
    weights = np.zeros((len(stack), len(_SIDES), PREDICTIONS))
    if threshold is None:
        weights[..., UNDECIDED] = stack.bins.class_weights()
        return weights
    lowest, highest = _in_own_formats(stack, threshold)
    weights[..., :UNDECIDED] = _split_exactly(stack, lowest)
    for state, bins in stack.bins.apart.items():
        likely, _, _ = resolved_for_quantiles(bins).split(lowest[state], highest[state])
        weights[state, :, :UNDECIDED] = _matrix(likely)
    return weights


def _follows_threshold(stack: Stack, weights: Floats) -> Array:
    """Which states have cells, of these weights, that their own threshold could have given."""
    threshold = stack.settings.threshold
    if threshold is None:
        return np.asarray(~weights[..., :UNDECIDED].any(axis=(1, 2)))
    lowest, highest = _in_own_formats(stack, threshold)
    least, most = _split_exactly(stack, highest), _split_exactly(stack, lowest)
    margin = SUM_ROUNDING * weights.sum(axis=(1, 2)) * stack.has(Facts(fractional=True))
    for state, bins in stack.bins.apart.items():
        least[state], most[state] = map(_matrix, bins.flagged_range(lowest[state], highest[state]))
        # An earlier recount guessed at the rows of one bin, which may have been taken out since.
        margin[state] += resolved_for_quantiles(bins).heaviest()
    flagged = weights[..., YES]
    beyond = np.maximum(least[..., YES] - flagged, flagged - most[..., YES]).max(axis=1)
    follows: Array = (beyond <= margin) & ~weights[..., UNDECIDED].any(axis=1)
    return follows


def _in_own_formats(stack: Stack, threshold: tuple[float, ...]) -> tuple[Floats, Floats]:
    """For each state, the threshold's lowest and highest value in the formats of its scores."""
    lowest, highest = np.empty((2, len(stack)))
    for flags in np.unique(stack.flags).tolist():
        formats = Facts.of(flags).number_formats or {"float64"}
        values = [rounded(threshold, name).item() for name in formats]
        states = stack.flags == flags
        lowest[states], highest[states] = min(values), max(values)
    return lowest, highest


def _split_exactly(stack: Stack, thresholds: Floats) -> Floats:
    """The confusion matrix of each state's shared bins, under a threshold of its own."""
    tables = stack.bins.tables
    states, scores = tables.owners(), Bins(stack.settings.score_type, tables.view(0, len(tables)))
    places = len(_SIDES) * states + (scores.edges() >= thresholds[states])
    sums = [np.bincount(places, tables.sums[:, side], len(_SIDES) * len(stack)) for side in _SIDES]
    return np.stack([side.reshape(-1, len(_SIDES)) for side in sums], axis=1, dtype=float)


def _matrix(counts: FourCounts) -> Floats:
    tp, fp, fn, tn = counts
    return np.array([[tn, fp], [fn, tp]])
