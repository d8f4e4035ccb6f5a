"""A short cut: small batches of predicted labels wait side by side, at two kernel calls each.

It takes only vectors of whole numbers that it can see to be valid. The general path has the rest,
and all errors.
"""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from ..kernels.classes import check_classes
from ..kernels.rows import encode_labels
from ..kernels.types import Array
from ..state.batch import UNWEIGHTED, Batch, Sink
from ..state.settings import Settings
from .arrays import is_tensor
from .labels import LABEL_DTYPES, kernel_labels
from .vocabulary import Vocabulary

_LARGEST_BATCH = 1 << 13
"""Beside more rows than this, the general path's fixed cost no longer shows."""
_MOST_ROWS = 4 * _LARGEST_BATCH
_GROWTH = 8
"""Room grows by this factor as it is used up, so that a small state stays small."""
_WHOLE_DTYPES = frozenset(dtype for dtype in LABEL_DTYPES if dtype.kind != "f")


class HardLabels:
    """Checked rows with no scores and no weights, on their way to a sink."""

    __slots__ = ("_codes", "_rows", "_settings", "_sink", "_vocabulary")

    def __init__(self, settings: Settings, vocabulary: Vocabulary, sink: Sink) -> None:
        self._settings, self._vocabulary, self._sink = settings, vocabulary, sink
        self._codes: Array | None = None
        """A line of true labels, and one of predicted labels."""
        self._rows = 0

    def keep(self, y_true: Any, y_pred: Any) -> bool:
        """Keep a batch of arrays or tensors, or return False."""
        settings = self._settings
        truth, predicted = _whole_numbers(y_true), _whole_numbers(y_pred)
        if truth is None or predicted is None or len(truth) != len(predicted):
            return False
        if settings.task == "multilabel" or not settings.plain_labels:
            return False
        room = self._room_for(len(truth))
        ignored = settings.ignore_label
        if not (self._encode(truth, ignored, room[0]) and self._encode(predicted, None, room[1])):
            return False
        self._rows += len(truth)
        return True

    def _encode(self, labels: Array, ignored: int | None, codes: Array) -> bool:
        settings = self._settings
        if settings.task == "multiclass":
            return check_classes(labels, settings.width, ignored is not None, ignored or 0, codes)
        meanings = kernel_labels(cast(int, settings.positive), self._vocabulary.negative, ignored)
        return encode_labels(labels, *meanings, codes)

    def _room_for(self, rows: int) -> Array:
        if self._codes is None or self._rows + rows > self._codes.shape[1]:
            capacity = max(rows, min(_GROWTH * self._rows, _MOST_ROWS))
            self.flush()
            dtype = np.int32 if self._settings.task == "multiclass" else np.uint8
            self._codes = np.empty((2, capacity), dtype)
        return self._codes[:, self._rows : self._rows + rows]

    def flush(self) -> None:
        """Pass on the rows kept so far."""
        if self._codes is not None and self._rows:
            codes = self._codes[:, : self._rows]
            truth, predicted = codes if self._settings.task == "multiclass" else codes[..., None]
            self._sink(Batch(truth, predicted, None, UNWEIGHTED))
            self._rows = 0


def _whole_numbers(given: Any) -> Array | None:
    if is_tensor(given) and given.is_cpu and not given.is_floating_point():
        given = given.numpy()
    if type(given) is not np.ndarray or given.ndim != 1 or not 0 < len(given) <= _LARGEST_BATCH:
        return None
    labels = given.view(np.uint8) if given.dtype == bool else given
    return labels if labels.dtype in _WHOLE_DTYPES and labels.flags.c_contiguous else None
