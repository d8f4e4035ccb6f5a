"""Reads the arguments of one update as checked batches of bounded size."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..kernels.types import NO_CLASS, SKIP, YES, Array
from ..state.batch import UNWEIGHTED, Batch
from ..state.settings import Label, Settings
from .columns import Column, column
from .errors import BadEntry, InputError
from .labels import binary_codes, class_positions
from .numbers import checked_scores, checked_weights, number_format
from .shapes import Arguments, line_up, windows

WINDOW = 1 << 20
"""Scores converted at a time. It bounds an update's scratch memory."""


class Reader:
    """One update's arguments, lined up but not yet converted."""

    __slots__ = ("_arguments", "_settings", "shape")

    def __init__(
        self, settings: Settings, y_true: Any, y_score: Any, y_pred: Any, sample_weight: Any
    ) -> None:
        if y_score is None and y_pred is None:
            raise ValueError("y_score is None or missing; give scores, or hard labels as y_pred=")
        given = Arguments(
            column("y_true", y_true),
            None if y_score is None else column("y_score", y_score),
            None if y_pred is None else column("y_pred", y_pred),
            None if sample_weight is None else column("sample_weight", sample_weight),
        )
        self._settings = settings
        if given.truth.values.size or any(c and c.values.size for c in given):
            self.shape, self._arguments = line_up(settings, given)
        else:
            self.shape, self._arguments = (0,), given

    @classmethod
    def unlabelled(cls, settings: Settings, y_score: Any, sample_weight: Any) -> Reader:
        """Scores alone. Every row stands in as a positive, or as the first class that counts."""
        scores = column("y_score", y_score)
        shape, label = scores.values.shape, settings.positive
        if settings.task == "multiclass":
            axis = -1 if settings.class_axis is None or len(shape) < 2 else settings.class_axis
            shape = tuple(n for i, n in enumerate(shape) if i != axis % len(shape))
            shape = shape if scores.values.size else (0,)
            label = settings.classes[int(settings.averaged.argmax())]
        elif settings.task == "binary" and len(shape) == 2 and shape[1] == 2:
            shape = shape[:1]  # Both classes' scores, which the check of shapes will explain.
        labels = Column("y_true", np.broadcast_to(0, shape), [label, None])
        return cls(settings, labels, scores, None, sample_weight)

    @staticmethod
    def stand_in_truth(settings: Settings, rows: int) -> Array:
        """The truth that ``unlabelled`` gives its rows."""
        if settings.task == "multiclass":
            return np.full(rows, settings.averaged.argmax(), np.int64)
        return np.full((rows, settings.width), YES, np.uint8)

    @classmethod
    def labels_only(cls, settings: Settings, y_true: Any) -> Reader:
        """True labels alone. They stand in as their own predictions."""
        labels = column("y_true", y_true)
        return cls(settings, labels, None, labels, None)

    def batches(self, negative: Label | None) -> Iterable[Batch]:
        """The rows in order. All are checked before any is returned."""
        rows, scores = math.prod(self.shape), self._arguments.scores
        wide = scores is not None or self._settings.task == "multilabel"
        most = max(1, WINDOW // self._settings.width) if wide else WINDOW
        if rows <= most:
            return (self._batch((), 0, negative),) if rows else ()
        # Converting twice is cheaper than holding a converted copy of a huge batch.
        for batch in self._windows(most, negative):
            negative = batch.negative
        return self._windows(most, negative)

    def _windows(self, most: int, negative: Label | None) -> Iterator[Batch]:
        start = 0
        for window in windows(self.shape, most):
            batch = self._batch(window, start, negative)
            start, negative = start + len(batch.truth), batch.negative
            yield batch

    def _batch(self, window: tuple[Any, ...], start: int, negative: Label | None) -> Batch:
        truth, scores, predicted, weights = (c and self._cut(c, window) for c in self._arguments)
        assert truth is not None
        try:
            return _checked(self._settings, Arguments(truth, scores, predicted, weights), negative)
        except BadEntry as bad:
            row, *within_row = np.unravel_index(bad.index, bad.column.values.shape)
            index = tuple(map(int, (*np.unravel_index(start + row, self.shape), *within_row)))
            value = bad.column.item(bad.index)
            raise InputError(bad.column.name, index, value, bad.remedy) from None

    def _cut(self, whole: Column, window: tuple[Any, ...]) -> Column:
        """A window of an argument, with its row axes as one."""
        if not window and len(self.shape) == 1:
            return whole
        class_axis = whole.values.shape[len(self.shape) :]
        return whole.having(whole.values[(*window, ...)].reshape(-1, *class_axis))


def _checked(settings: Settings, given: Arguments, negative: Label | None) -> Batch:
    weights, weightless = UNWEIGHTED, None
    if given.weights:
        weights = checked_weights(given.weights)
        weightless = None if weights.all() else weights == 0
    rows = len(given.truth.values)
    truth: Array
    predicted: Array | None = None

    if settings.task == "multiclass":
        truth = class_positions(settings, given.truth, weightless, truth=True)
        if given.predicted:
            skip = truth == NO_CLASS if truth.min() == NO_CLASS else None
            predicted = class_positions(settings, given.predicted, skip, truth=False)
    else:
        if weightless is not None and settings.task == "multilabel":
            weightless = weightless[:, None]
        truth, negative = binary_codes(settings, given.truth, negative, weightless, truth=True)
        if given.predicted:
            skip = truth == SKIP if truth.max() == SKIP else None
            codes, negative = binary_codes(settings, given.predicted, negative, skip, truth=False)
            predicted = codes.reshape(rows, -1)

    def skipped() -> Array:
        return np.asarray(
            truth[:, None] == NO_CLASS if settings.task == "multiclass" else truth == SKIP
        )

    scores, scores_format = None, "float64"
    if given.scores:
        scores = checked_scores(given.scores, settings.score_type, skipped).reshape(rows, -1)
        scores_format = number_format(given.scores)
    if settings.task == "binary":
        truth = truth.reshape(rows, 1)
    return Batch(truth, predicted, scores, weights, scores_format, negative)
