"""Small batches of the usual shapes and types, flattened for a kernel to check.

Nothing here raises. Whatever is out of the ordinary is left to the reader, which explains it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Array, Floats
from ..state.batch import UNWEIGHTED
from ..state.settings import Label, Settings
from .columns import Column
from .labels import LABEL_DTYPES, coded

LARGEST_BATCH = 1 << 15
_BOOL, _BYTE, _FLOAT32, _FLOAT64 = map(np.dtype, (bool, np.uint8, np.float32, np.float64))


class Kind(NamedTuple):
    """What batches must have in common to wait side by side."""

    labels: np.dtype[Any]
    scores: np.dtype[Any]
    number_format: str | None
    """The scores' format, if it was narrower than their dtype is now."""
    weighted: bool
    coded: bool
    """Whether the labels have been turned into codes or class positions."""


def flattened(
    settings: Settings, negative: Label | None, labels: Any, scores: Any, weights: Any
) -> tuple[tuple[Any, ...], Array, Array, Floats] | None:
    """The fields of the batch's ``Kind``, then its arrays with one contiguous axis each."""
    number_format, scores_column = None, type(scores) is Column and scores.headers is None
    if scores_column and scores.bfloat16 and scores.values.size <= LARGEST_BATCH:
        scores, number_format = scores.plain(), "bfloat16"
    if not (type(scores) is type(weights) is np.ndarray and 0 < scores.size <= LARGEST_BATCH):
        return None
    if scores.dtype.char == "e":
        scores, number_format = scores.astype(np.float32), "float16"
    if scores.dtype not in (_FLOAT32, _FLOAT64):
        return None

    if is_coded := type(labels) is not np.ndarray or not settings.plain_labels:
        labels = _coded(settings, negative, labels, scores.size)
    if labels is not None and labels.dtype is _BOOL:
        labels = labels.view(_BYTE)
    if labels is None or labels.dtype not in LABEL_DTYPES:
        return None

    rows = labels.shape
    if not (settings.task == "binary" and scores.shape == rows):
        if (lined_up := _lined_up(settings, labels, scores)) is None:
            return None
        rows, labels, scores = lined_up
    if weights is not UNWEIGHTED:
        if weights.shape != rows or weights.dtype.kind not in "biuf":
            return None
        weights = _flat(weights.astype(_FLOAT64, copy=False))
    kind = labels.dtype, scores.dtype, number_format, weights is not UNWEIGHTED, is_coded
    return kind, _flat(labels), _flat(scores), weights


def _flat(array: Array) -> Array:
    return np.ascontiguousarray(array) if array.ndim == 1 else array.ravel()


def _coded(settings: Settings, negative: Label | None, labels: Any, most: int) -> Array | None:
    if type(labels) is np.ndarray and labels.dtype.kind in "biufUO":
        labels = Column("y_true", labels)
    if type(labels) is not Column or labels.headers or not labels.values.ndim:
        return None
    try:
        return coded(settings, labels, negative) if labels.values.size <= most else None
    except TypeError:
        return None


def _lined_up(
    settings: Settings, labels: Array, scores: Array
) -> tuple[tuple[int, ...], Array, Array] | None:
    """The shape of the rows, and both arrays with their classes last."""
    if settings.task == "binary":
        column = labels.shape == (*scores.shape, 1) or scores.shape == (*labels.shape, 1)
        return (min(labels.shape, scores.shape), labels, scores) if column else None
    axis, axes, multilabel = settings.class_axis, scores.ndim, settings.task == "multilabel"
    if axes < 2 or (multilabel and labels.shape != scores.shape):
        return None
    if axis not in (-1, axes - 1) and (axis is not None or axes > 2):
        if axis is None or not -axes <= axis < axes:
            return None
        order = [*range(axes)]
        order.append(order.pop(axis))
        labels, scores = labels.transpose(order) if multilabel else labels, scores.transpose(order)
    rows = scores.shape[:-1]
    fits = scores.shape[-1] == settings.width and (multilabel or labels.shape == rows)
    return (rows, labels, scores) if fits else None
