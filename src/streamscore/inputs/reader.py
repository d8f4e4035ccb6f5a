"""The general path: the arguments of one update as checked batches of bounded size."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..kernels.codes import NO, NO_CLASS, SKIP
from ..kernels.types import Array
from ..state.batch import UNWEIGHTED, Batch
from ..state.labels import Label
from ..state.predictions import predict
from ..state.settings import Settings
from .columns import WINDOW, BadEntry, Column
from .errors import Fault, InputError
from .labels import binary_codes, class_positions, stand_in_truth
from .layout import Arguments, Layout
from .numbers import checked_scores, checked_weights, number_format, positive_scores
from .training_rows import hardened, may_be_soft, without_nan_rows

_FLOATS = frozenset(map(np.dtype, ("f2", "f4", "f8")))
_MOST_LABELS_HELD = 4 * WINDOW
"""Up to this many rows without scores stay converted between their check and their count."""

_UNKNOWN_ORDER = Fault(
    "unknown_order",
    "beside this label, either of two columns could be the positive one's",
    "pass that column alone, or a frame whose columns are named after the labels",
)


def read_batches(
    settings: Settings, layout: Layout, negative: Label | None
) -> tuple[Iterable[Batch], Label | None]:
    """The rows in order, all of them checked, and the negative label as far as it is now known."""
    rows, scores = math.prod(layout.rows), layout.arguments.scores
    wide = scores is not None or settings.task == "multilabel"
    most = max(1, WINDOW // settings.width) if wide else WINDOW
    if not rows:
        return (), negative
    if not settings.ranking and (predicted := _read_predictions(settings, layout)):
        return predicted, negative
    if rows <= most:
        batch, negative = _read_window(settings, layout, (), 0, negative)
        return (batch,), negative

    def each_window(known: Label | None) -> Iterator[tuple[Batch, Label | None]]:
        start = 0
        for window in _windows(layout.rows, most):
            batch, known = _read_window(settings, layout, window, start, known)
            start += len(batch.truth)
            yield batch, known

    if not wide and rows <= _MOST_LABELS_HELD:
        batches, negatives = zip(*each_window(negative), strict=True)
        return batches, negatives[-1]
    # Converting twice is cheaper than holding a converted copy of a huge batch.
    for _, learnt in each_window(negative):
        negative = learnt
    return (batch for batch, _ in each_window(negative)), negative


def _read_predictions(settings: Settings, layout: Layout) -> list[Batch] | None:
    """Multiclass rows with only what is counted of their scores, read in place.

    None if they are not laid out for that, or hold a bad score, which the general path then names.
    """
    given = layout.arguments
    if settings.task != "multiclass" or given.truth is None or given.scores is None:
        return None
    if (scores := _as_images(given.scores)) is None:
        return None
    scores_format = number_format(given.scores)
    labels = dataclasses.replace(layout, arguments=given._replace(scores=None))
    parts = list(read_batches(settings, labels, None)[0])
    batch = parts[0] if len(parts) == 1 else Batch.join(parts)
    top, ranks, losses, in_range = predict(settings, batch.truth, scores, scores_format)
    predicted = top if batch.predicted is None else batch.predicted
    batch = batch._replace(
        predicted=predicted, ranks=ranks, losses=losses, number_format=scores_format
    )
    return [batch] if in_range else None


def _as_images(scores: Column) -> Array | None:
    """Floats as they lie in memory, with the axes image, class and pixel. A row is one pixel."""
    values = scores.values
    if not (scores.bfloat16 or values.dtype in _FLOATS) or scores.dense_rows is not None:
        return None
    *rows, last = range(values.ndim)
    for axis in reversed(range(values.ndim)):
        stored = values.transpose(*rows[:axis], last, *rows[axis:])
        if stored.flags.c_contiguous:
            return stored.reshape(math.prod(stored.shape[:axis]), values.shape[-1], -1)
    return None


def _windows(rows: tuple[int, ...], most: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into runs of at most ``most`` rows, in order."""
    inner = math.prod(rows[1:])
    if inner > most:
        for first in range(rows[0]):
            yield from ((first, *rest) for rest in _windows(rows[1:], most))
    else:
        step = math.ceil(rows[0] / math.ceil(rows[0] / (most // inner)))
        yield from ((slice(start, start + step),) for start in range(0, rows[0], step))


def _read_window(
    settings: Settings, layout: Layout, window: tuple[Any, ...], start: int, negative: Label | None
) -> tuple[Batch, Label | None]:
    def cut(whole: Column) -> Column:
        """The window of an argument, with its row axes as one."""
        if whole.dense_rows is not None:
            return whole.dense(*window)
        if not window and len(layout.rows) == 1:
            return whole
        class_axis = whole.values.shape[len(layout.rows) :]
        return whole.having(whole.values[(*window, ...)].reshape(-1, *class_axis))

    try:
        batch, negative = _checked(settings, layout.arguments.each(cut), layout.paired, negative)
    except BadEntry as bad:
        row, *within_row = map(int, np.unravel_index(bad.index, bad.column.values.shape))
        index = (*layout.position(start + row), *within_row)
        raise InputError(bad.column.name, index, bad.value, bad.fault) from None
    if layout.fits_negative and negative is None and settings.pos_label in (0, 1):
        # The order of the columns took the other label for granted, so hold later rows to it.
        other = 1 - settings.pos_label
        negative = other if layout.fits_negative(other) else None
    if layout.fits_negative and isinstance(negative, int) and not layout.fits_negative(negative):
        row = start + int((batch.truth == NO).argmax())
        raise InputError("y_true", layout.position(row), negative, _UNKNOWN_ORDER)
    return batch, negative


def _checked(
    settings: Settings, given: Arguments, paired: bool, negative: Label | None
) -> tuple[Batch, Label | None]:
    weights, weightless = UNWEIGHTED, None
    if given.weights:
        weights = checked_weights(given.weights)
        weightless = None if weights.all() else weights == 0
    rows, multiclass = len(given.first.values), settings.task == "multiclass"
    skipped = NO_CLASS if multiclass else SKIP

    def read_labels(column: Column, skip: Array | None, *, true: bool) -> Array:
        nonlocal negative
        if multiclass:
            return class_positions(settings, column, skip, true=true)
        codes, negative = binary_codes(settings, column, negative, skip, true=true)
        return codes

    if weightless is not None and not multiclass:
        weightless = weightless[:, None]
    if not given.truth:
        truth = stand_in_truth(settings, rows, weightless)
    elif may_be_soft(settings, given.truth):
        truth = read_labels(hardened(settings, given.truth, weightless), weightless, true=True)
    else:
        truth = read_labels(given.truth, weightless, true=True)
    batch = Batch(truth, None, None, weights, labelled=given.truth is not None)
    if settings.skip_nan and given.scores:
        batch = without_nan_rows(batch, given.scores)
        truth = batch.truth

    predicted = scores = scores_format = None
    if given.predicted:
        skip = truth == skipped
        predicted = read_labels(given.predicted, skip if skip.any() else None, true=False)
    if given.scores:
        column, kind = given.scores, settings.score_type
        if paired:
            column = positive_scores(column, kind, lambda: truth == skipped)
        scores = checked_scores(column, settings, lambda: truth == skipped)
        scores_format = number_format(column)
    return batch._replace(predicted=predicted, scores=scores, number_format=scores_format), negative
