"""Scores and weights as floats within their ranges."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable

import numpy as np

from ..kernels.rows import MAX_WEIGHT, all_within
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Floats
from ..state.settings import SCORE_RANGE, ScoreType
from .columns import Column
from .errors import MISSING, BadEntry, is_missing

_FORMAT_BY_SIZE = {2: "float16", 4: "float32"}


def number_format(column: Column) -> str:
    """The format in which scores are compared with a threshold."""
    dtype = column.values.dtype
    if column.bfloat16:
        return "bfloat16"
    return _FORMAT_BY_SIZE.get(dtype.itemsize, "float64") if dtype.kind == "f" else "float64"


def checked_scores(column: Column, score_type: ScoreType, skipped: Callable[[], Array]) -> Array:
    """The scores as float32 or float64. ``skipped()`` says which of them do not count."""
    scores = _floats(column, np.float64 if number_format(column) == "float64" else np.float32)
    low, high = SCORE_RANGE[score_type]
    flat = scores.ravel()
    if not all(share_out(lambda s: all_within(flat[s], low, high), len(flat), least=LIGHT_WORK)):
        wide = scores.astype(np.float64)
        bad = ~((wide >= low) & (wide <= high) | skipped())
        remedy = "probabilities lie in [0, 1]; for other scores set score_type='logit' or 'raw'"
        _refuse_first(column, bad, remedy)
    return scores


def checked_weights(column: Column) -> Floats:
    """The weights as float64."""
    weights = _floats(column, np.float64)
    if not all_within(weights, 0.0, MAX_WEIGHT):
        bad = ~((weights >= 0) & (weights <= MAX_WEIGHT))
        remedy = f"a weight must be from 0 to {MAX_WEIGHT:g}; 0 leaves the row out"
        raise BadEntry(column, int(bad.argmax()), remedy)
    return weights


def _floats(column: Column, dtype: type) -> Array:
    values = column.plain()
    if values.dtype == np.float16 and values.size > 4096:
        values = _every_float16().take(values.view(np.uint16))  # Far faster than NumPy's cast.
    elif values.dtype.kind in "UO":
        items = values.ravel().tolist()
        for index, item in enumerate(items):
            if is_missing(item):
                items[index] = math.nan
            elif not isinstance(item, numbers.Number | np.bool_) or isinstance(item, complex):
                raise BadEntry(column, index, "it must be a number; pass class labels as y_pred=")
        values = np.array(items, dtype).reshape(values.shape)
    return np.ascontiguousarray(values, dtype)


@functools.cache
def _every_float16() -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def _refuse_first(column: Column, bad: Array, remedy: str) -> None:
    if bad.any():
        index = int(bad.argmax())
        raise BadEntry(column, index, MISSING if is_missing(column.item(index)) else remedy)
