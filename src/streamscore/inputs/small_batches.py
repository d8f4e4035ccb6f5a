"""A short cut: small batches wait side by side, so that each costs one kernel call and no more.

``line_up`` says what the arguments mean, as it does for the general path. The kernel checks and
copies. It takes only what it can see to be valid, and leaves the rest, with every error message,
to the general path.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple, cast

import numpy as np

from ..kernels.admit import admit_classes, admit_labels
from ..kernels.compiler import Kernel
from ..kernels.types import NO, NO_CLASS, SKIP, YES, Array
from ..state.batch import UNWEIGHTED, Batch, Sink
from ..state.labels import Label
from ..state.settings import SCORE_RANGE, Settings
from .arrays import on_device
from .columns import BadEntry, require_aligned
from .labels import LABEL_DTYPES, kernel_labels, unchecked_codes
from .layout import Arguments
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
    """Whether the labels have been turned into codes or class positions."""
    negative: Label | None


class _Buffer:
    """Room for rows of one kind, and the kernel that admits them."""

    __slots__ = ("admit", "batch", "capacity", "kind", "rows")

    def __init__(self, settings: Settings, kind: _Kind, capacity: int) -> None:
        self.kind, self.capacity, self.rows = kind, capacity, 0
        scores = np.empty((capacity, settings.width), kind.scores)
        weights = np.empty(capacity) if kind.weighted else np.empty(0)
        kernel: Any
        if settings.task == "multiclass":
            kernel, truth = admit_classes, np.empty(capacity, np.int64)
            ignored = NO_CLASS if kind.coded else settings.ignore_label
            meanings: tuple[Any, ...] = ignored is not None, ignored or 0
        else:
            kernel, truth = admit_labels, np.empty(scores.shape, np.uint8)
            meanings = (
                (YES, NO, SKIP)
                if kind.coded
                else kernel_labels(
                    cast(int, settings.positive), kind.negative, settings.ignore_label
                )
            )
        self.batch = Batch(truth, None, scores, weights, number_format=kind.number_format)
        self.admit = functools.partial(
            cast(Kernel, kernel)[kind.scores, kind.labels, kind.scores],
            *(settings.width, *meanings, *SCORE_RANGE[settings.score_type]),
            *(truth.ravel(), scores.ravel(), weights),
        )


class SmallBatches:
    """Checked rows on their way to a sink."""

    __slots__ = ("_buffer", "_direct", "_flat_shapes", "_settings", "_sink", "_vocabulary")

    def __init__(self, settings: Settings, vocabulary: Vocabulary, sink: Sink) -> None:
        self._settings, self._vocabulary, self._sink = settings, vocabulary, sink
        self._buffer: _Buffer | None = None
        self._direct: _Buffer | None = None  # The buffer, if the last batch went in as it came.
        self._flat_shapes: object = None  # The last shapes that lining up did no more than flatten.

    def keep(self, labels: Any, scores: Any, weights: Any) -> bool:
        """Keep a batch, or return False."""
        buffer = self._direct
        if (
            buffer
            and weights is None
            and type(labels) is np.ndarray
            and type(scores) is np.ndarray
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
        if on_device(scores) or on_device(labels) or on_device(weights):
            return False
        given = Arguments.of(labels, scores, None, weights)
        if not 0 < given.first.values.size <= _LARGEST_BATCH:
            return False
        try:
            kind, *arrays = self._flattened(self._lined_up(given))
        except (ValueError, TypeError, BadEntry):
            return False
        flat_labels, flat_scores, flat_weights = arrays
        rows = len(flat_scores) // self._settings.width
        buffer = self._buffer
        if not (buffer and buffer.kind == kind and buffer.rows + rows <= buffer.capacity):
            buffer = self._empty_buffer(_Kind(*kind), rows)
        if not buffer.admit(flat_labels, flat_scores, flat_weights, buffer.rows):
            return False
        buffer.rows += rows
        if (
            flat_labels is labels
            and flat_scores is scores
            and weights is None
            and self._settings.width == 1
        ):
            self._direct = buffer
        return True

    def _lined_up(self, given: Arguments) -> Arguments:
        """Meaning follows from shapes, so the same shapes need not be lined up twice."""
        shapes = given.shapes()
        if shapes is not None and shapes == self._flat_shapes:
            require_aligned(given)
            return given
        layout = line_up(self._settings, given)
        if layout.as_given:
            self._flat_shapes = shapes
        truth, scores, _, weights = layout.arguments
        assert truth
        assert scores
        one_hot = self._settings.task != "multilabel" and truth.values.ndim > len(layout.rows)
        if one_hot or (layout.sorted_labels and self._settings.pos_label is not None):
            raise ValueError("the general path has more to check")
        if layout.paired:
            scores = positive_scores(
                scores, self._settings.score_type, lambda: np.zeros(truth.values.shape, bool)
            )
        return Arguments(truth, scores, None, weights)

    def _flattened(self, given: Arguments) -> tuple[Any, ...]:
        """The fields of the batch's kind, then its labels, scores and weights, all flat."""
        assert given.truth
        assert given.scores
        negative, labels = self._vocabulary.negative, given.truth.values
        if labels.dtype.kind == "b":
            labels = labels.view(np.uint8)
        coded = not (
            self._settings.plain_labels
            and given.truth.is_numeric()
            and labels.dtype in LABEL_DTYPES
        )
        if coded:
            labels = unchecked_codes(self._settings, given.truth, negative)
        scores = as_floats(given.scores)
        weights = (
            UNWEIGHTED if given.weights is None else _flat(as_floats(given.weights, np.float64))
        )
        kind = (
            labels.dtype,
            scores.dtype,
            number_format(given.scores),
            given.weights is not None,
            coded,
            negative,
        )
        return kind, _flat(labels), _flat(scores), weights

    def _empty_buffer(self, kind: _Kind, rows: int) -> _Buffer:
        old, capacity = self._buffer, rows
        if old:
            most = _MOST_SCORES // self._settings.width
            capacity = max(rows, old.capacity, min(_GROWTH * old.rows, most))
        self.flush()
        if old and (old.kind, old.capacity) == (kind, capacity):
            return old
        self._buffer = _Buffer(self._settings, kind, capacity)
        return self._buffer

    def flush(self) -> None:
        """Pass on the rows kept so far."""
        buffer = self._buffer
        if buffer and buffer.rows:
            self._sink(buffer.batch.take(slice(buffer.rows)))
            buffer.rows = 0


def _flat(array: Array) -> Array:
    return np.ascontiguousarray(array) if array.ndim == 1 else array.ravel()
