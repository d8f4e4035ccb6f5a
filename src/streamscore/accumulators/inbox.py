"""Where small plain batches wait, so that each costs one kernel call and no more.

The kernel checks and copies. It takes only what it can see to be valid, and leaves the rest, with
every error message, to the general path.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from ..inputs.columns import Column
from ..inputs.labels import LABEL_DTYPES, kernel_labels
from ..inputs.numbers import SCORE_RANGE
from ..kernels.admit import admit_classes, admit_labels
from ..kernels.compiler import Kernel
from ..kernels.types import Array
from ..state.batch import NO_CLASS, UNWEIGHTED, Batch
from ..state.state import State

_MOST_SCORES = 1 << 17
_LARGEST_BATCH = _MOST_SCORES // 4
_BOOL, _BYTE, _FLOAT32, _FLOAT64 = map(np.dtype, (bool, np.uint8, np.float32, np.float64))


class _Kind(NamedTuple):
    """What the batches in an inbox have in common."""

    labels: np.dtype[Any]
    scores: np.dtype[Any]
    number_format: str | None
    weighted: bool


class Inbox:
    """Checked rows of one kind, on their way to a state."""

    def __init__(self, state: State) -> None:
        self._state, self._settings = state, state.settings
        self._task, self._width = state.settings.task, state.settings.width
        self._kind: tuple[Any, ...] = ()
        self._admit: Callable[..., bool]
        self._rows = self._capacity = 0
        self._as_they_come = False

    def take(self, labels: Any, scores: Any, weights: Any) -> bool:
        """Keep a batch of arrays, or return False."""
        if (
            self._as_they_come
            and weights is UNWEIGHTED
            and type(labels) is type(scores) is np.ndarray
        ):
            try:  # The kernel's one signature does the checking of dtypes and axes.
                if self._admit(labels, scores, weights, self._rows):
                    self._rows += len(labels)
                    return True
            except TypeError:
                pass
        self._as_they_come = False
        given, number_format = (labels, scores), None
        if type(scores) is Column and scores.bfloat16 and scores.values.size <= _LARGEST_BATCH:
            scores, number_format = scores.plain(), "bfloat16"
        if not (type(labels) is type(scores) is type(weights) is np.ndarray):
            return False
        if not (labels.ndim and 0 < scores.size <= _LARGEST_BATCH):
            return False
        rows = len(labels)
        if not (labels.ndim == scores.ndim == 1 == self._width and len(scores) == rows):
            if not self._lined_up(labels, scores):
                return False
            labels, scores = labels.ravel(), scores.ravel()
        if weights is not UNWEIGHTED:
            if weights.shape != (rows,) or weights.dtype.kind not in "biuf":
                return False
            weights = np.ascontiguousarray(weights, np.float64)
        if scores.dtype.char == "e":
            scores, number_format = scores.astype(np.float32), "float16"
        if labels.dtype is _BOOL:
            labels = labels.view(_BYTE)

        kind = labels.dtype, scores.dtype, number_format, weights is not UNWEIGHTED
        full = self._rows + rows > self._capacity
        if (full or kind != self._kind) and not self._prepare(_Kind(*kind), rows):
            return False
        contiguous = np.ascontiguousarray(labels), np.ascontiguousarray(scores)
        if kept := self._admit(*contiguous, weights, self._rows):
            self._rows += rows
            untouched = contiguous[0] is given[0] and contiguous[1] is given[1]
            self._as_they_come = untouched and weights is UNWEIGHTED
        elif self._negative != self._state.facts.negative:
            self._kind = ()  # The next batch starts afresh, with the label that is now known.
        return kept

    def _lined_up(self, labels: Array, scores: Array) -> bool:
        table = len(labels), self._width
        if self._settings.class_axis not in (None, 1, -1):
            return False
        if self._task == "binary":
            return labels.shape in (table, table[:1]) and scores.shape in (table, table[:1])
        return scores.shape == table and labels.shape == table[: 1 + (self._task == "multilabel")]

    def _prepare(self, kind: _Kind, rows: int) -> bool:
        """Empty the inbox and make it ready for such batches, if it can take them."""
        settings, width = self._settings, self._width
        multiclass, ignored = self._task == "multiclass", settings.ignore_label
        if (
            kind.labels not in LABEL_DTYPES
            or kind.scores not in (_FLOAT32, _FLOAT64)
            or isinstance(settings.positive, str)
            or (multiclass and not (settings.numbered and not isinstance(ignored, str)))
        ):
            return False
        filled = self._rows
        self.flush()
        self._negative = self._state.facts.negative
        # Room grows only as it is used up, so that a small state stays small.
        capacity = max(rows, self._capacity, min(8 * filled, _MOST_SCORES // width))
        if capacity != self._capacity or kind != self._kind:
            self._truth = (
                np.empty(capacity, np.int64) if multiclass else np.empty((capacity, width), _BYTE)
            )
            self._scores = np.empty((capacity, width), kind.scores)
            self._weights = np.empty(capacity * kind.weighted)
        self._kind, self._capacity = tuple(kind), capacity
        self._format = kind.number_format or kind.scores.name

        labels: Any = kernel_labels(settings.positive, self._negative, ignored)
        if multiclass:
            labels = ignored is not None, ignored or 0, NO_CLASS
        kernel = cast(Kernel, admit_classes if multiclass else admit_labels)
        self._admit = functools.partial(
            kernel[kind.scores, kind.labels, kind.scores],
            *(width, *labels, *SCORE_RANGE[settings.score_type]),
            *(self._truth.ravel(), self._scores.ravel(), self._weights),
        )
        return True

    def flush(self) -> None:
        """Hand the rows to the state."""
        if rows := self._rows:
            truth, scores, weights = self._truth[:rows], self._scores[:rows], self._weights[:rows]
            self._state.add(Batch(truth, None, scores, weights, self._format, self._negative))
            self._rows = 0
