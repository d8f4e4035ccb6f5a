"""A short cut: small batches wait side by side, so that each costs one kernel call and no more.

What arguments mean follows from their types and shapes. So ``line_up`` is asked once, and that
serves every like batch that follows. The kernel checks and copies. It takes only what it can see
to be valid, and leaves the rest, with every error message, to the general path.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from ..kernels.admit import admit_classes, admit_labels
from ..kernels.codes import NO, NO_CLASS, SKIP, YES
from ..kernels.types import Array
from ..state.batch import UNWEIGHTED, Batch, Sink
from ..state.labels import Label
from ..state.settings import SCORE_RANGE, Settings
from .arrays import column
from .columns import BadEntry, Column
from .labels import LABEL_DTYPES, kernel_labels, unchecked_codes
from .layout import Arguments, Shape
from .numbers import as_floats, number_format, positive_scores
from .shapes import line_up
from .vocabulary import Vocabulary

_LARGEST_BATCH = 1 << 15
"""In scores. Beside a batch this large, the general path's fixed cost no longer shows."""
_MOST_SCORES = 4 * _LARGEST_BATCH
_GROWTH = 8
"""Room grows by this factor as it is used up, so that a small state stays small."""


class _Kind(NamedTuple):
    """What batches must have in common to wait side by side."""

    labels: np.dtype[Any]
    scores: np.dtype[Any]
    number_format: str
    weighted: bool
    coded: bool
    """Whether the labels are turned into codes or class positions first."""


class _Plan(NamedTuple):
    """How to flatten arguments of one form."""

    kind: _Kind
    transposes: Mapping[str, Shape]
    paired: bool


class _Buffer:
    """Room for rows of one kind, and the kernel that admits them."""

    __slots__ = ("admit", "batch", "capacity", "kind", "rows")

    def __init__(
        self, settings: Settings, negative: Label | None, kind: _Kind, capacity: int
    ) -> None:
        self.kind, self.capacity, self.rows = kind, capacity, 0
        scores = np.empty((capacity, settings.width), kind.scores)
        weights = np.empty(capacity if kind.weighted else 0)
        kernel: Any
        meanings: tuple[Any, ...] = YES, NO, SKIP
        if settings.task == "multiclass":
            kernel, truth = admit_classes, np.empty(capacity, np.int64)
            ignored = NO_CLASS if kind.coded else settings.ignore_label
            meanings = ignored is not None, ignored or 0
        else:
            kernel, truth = admit_labels, np.empty(scores.shape, np.uint8)
            if not kind.coded:
                meanings = kernel_labels(
                    cast(int, settings.positive), negative, settings.ignore_label
                )
        self.batch = Batch(truth, None, scores, weights, number_format=kind.number_format)
        self.admit = functools.partial(
            kernel[kind.scores, kind.labels, kind.scores],
            *(settings.width, *meanings, *SCORE_RANGE[settings.score_type]),
            *(truth.ravel(), scores.ravel(), weights),
        )


class SmallBatches:
    """Checked rows on their way to a sink."""

    __slots__ = ("_buffer", "_direct", "_form", "_plan", "_settings", "_sink", "_vocabulary")

    def __init__(self, settings: Settings, vocabulary: Vocabulary, sink: Sink) -> None:
        self._settings, self._vocabulary, self._sink = settings, vocabulary, sink
        self._buffer: _Buffer | None = None
        self._direct: _Buffer | None = None  # The buffer, if the last batch went in as it came.
        self._form: object = None
        self._plan: _Plan | None = None

    def keep(self, labels: Any, scores: Any, weights: Any) -> bool:
        """Keep a batch of what ``unwrapped`` gives, or return False."""
        buffer = self._direct
        if (
            buffer
            and weights is None
            and type(labels) is type(scores) is np.ndarray
            and labels.dtype is buffer.kind.labels  # Numba would overlook another byte order.
            and scores.dtype is buffer.kind.scores
        ):
            try:  # The kernel has one signature, so it refuses other axes and strides itself.
                if buffer.admit(labels, scores, UNWEIGHTED, buffer.rows):
                    buffer.rows += len(labels)
                    return True
            except TypeError:
                pass
        self._direct = None
        labels, scores = _opened("y_true", labels), _opened("y_score", scores)
        plan = self._plan_for(labels, scores, weights)
        if plan is None:
            return False
        try:
            flat_labels = self._flat_labels(plan, labels)
            flat_scores = self._flat_scores(plan, scores)
        except (TypeError, BadEntry):
            return False
        flat_weights = UNWEIGHTED if weights is None else _flat(weights, np.float64)
        rows, buffer = len(flat_scores) // self._settings.width, self._buffer
        if not (buffer and buffer.kind == plan.kind and buffer.rows + rows <= buffer.capacity):
            buffer = self._empty_buffer(plan.kind, rows)
        if not buffer.admit(flat_labels, flat_scores, flat_weights, buffer.rows):
            return False
        buffer.rows += rows
        untouched = flat_labels is labels and flat_scores is scores and weights is None
        if untouched and self._settings.width == 1:
            self._direct = buffer
        return True

    def _plan_for(self, labels: Any, scores: Any, weights: Any) -> _Plan | None:
        settings = self._settings
        named = settings.task == "multiclass" or (settings.task == "binary" and settings.names)
        if self._vocabulary.negative is None and not named:
            return None  # Only the general path learns that label.
        form = _form(labels), _form(scores), None if weights is None else _form(weights)
        if form != self._form:
            plain = form[0] and form[1] and (weights is None or type(weights) is np.ndarray)
            plan = (
                _new_plan(settings, Arguments.of(labels, scores, None, weights)) if plain else None
            )
            self._form, self._plan = form, plan
        return self._plan

    def _flat_labels(self, plan: _Plan, labels: Array | Column) -> Array:
        if plan.kind.coded:
            labels = unchecked_codes(
                self._settings, column("y_true", labels), self._vocabulary.negative
            )
        values = labels.values if isinstance(labels, Column) else labels
        return _flat(values, plan.kind.labels, plan.transposes.get("y_true"))

    def _flat_scores(self, plan: _Plan, scores: Array | Column) -> Array:
        values = scores.plain() if isinstance(scores, Column) else scores
        values = _flat(values, plan.kind.scores, plan.transposes.get("y_score"))
        if not plan.paired:
            return values
        pairs = Column("y_score", values.reshape(-1, 2))
        none_skipped = functools.partial(np.zeros, len(pairs.values), bool)
        return _flat(positive_scores(pairs, self._settings.score_type, none_skipped).values)

    def _empty_buffer(self, kind: _Kind, rows: int) -> _Buffer:
        old, capacity = self._buffer, rows
        if old:
            most = _MOST_SCORES // self._settings.width
            capacity = max(rows, old.capacity, min(_GROWTH * old.rows, most))
        self.flush()
        if old and (old.kind, old.capacity) == (kind, capacity):
            return old
        self._buffer = _Buffer(self._settings, self._vocabulary.negative, kind, capacity)
        return self._buffer

    def flush(self) -> None:
        """Pass on the rows kept so far."""
        buffer = self._buffer
        if buffer and buffer.rows:
            self._sink(buffer.batch.take(slice(buffer.rows)))
            buffer.rows = 0


def _opened(name: str, given: Any) -> Any:
    """An array of objects as a Column, since its shape does not say whether they are lists."""
    return column(name, given) if type(given) is np.ndarray and given.dtype.hasobject else given


def _form(given: Any) -> tuple[object, ...] | None:
    """All that bears on an argument's meaning, or None if its type and shape do not say it all."""
    if type(given) is np.ndarray:
        return given.shape, given.dtype
    if (
        type(given) is not Column
        or given.headers
        or given.index is not None
        or given.item_shapes is not None
    ):
        return None
    return (
        given.values.shape,
        given.values.dtype,
        given.categories is None,
        given.bfloat16,
        given.nested,
    )


def _new_plan(settings: Settings, given: Arguments) -> _Plan | None:
    """None for a large batch, and for one that takes more than flattening."""
    labels, scores, weights = given.truth, given.first, given.weights
    numbers = (scores.is_numeric() or scores.bfloat16) and (weights is None or weights.is_numeric())
    if not (labels and numbers and 0 < scores.values.size <= _LARGEST_BATCH):
        return None
    try:
        layout = line_up(settings, given)
    except (ValueError, TypeError):
        return None
    if layout.transposes is None:
        return None
    dtype = np.dtype(np.uint8) if labels.values.dtype == bool else labels.values.dtype
    coded = not (settings.plain_labels and labels.is_numeric() and dtype in LABEL_DTYPES)
    if coded:
        dtype = np.dtype(np.int64 if settings.task == "multiclass" else np.uint8)
    floats = as_floats(scores).dtype
    subtracted = layout.paired and settings.score_type != "probability"
    kind = _Kind(
        dtype,
        floats,
        floats.name if subtracted else number_format(scores),
        weights is not None,
        coded,
    )
    return _Plan(kind, layout.transposes, layout.paired)


def _flat(array: Array, dtype: Any = None, axes: Shape | None = None) -> Array:
    if array.ndim == 1:
        return np.ascontiguousarray(array, dtype)
    return np.asarray(array if axes is None else array.transpose(axes), dtype, order="C").ravel()
