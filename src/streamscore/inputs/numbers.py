"""Scores and weights as floats within their ranges."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ..kernels.rows import MAX_WEIGHT, all_within
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Floats
from ..state.labels import is_missing, is_real
from ..state.settings import SCORE_RANGE, SUM_TOLERANCE, ScoreType, Settings
from .columns import BadEntry, Column
from .errors import MISSING, Fault

_FORMAT_BY_SIZE = {2: "float16", 4: "float32"}
_MANY = 4096
"""For more float16 values than this, looking them up is far faster than NumPy's cast."""

_NOT_A_NUMBER = Fault("not_a_number", "it must be a number", "pass class labels as y_pred=")
_NOT_A_PROBABILITY = Fault(
    "not_a_probability",
    "probabilities lie in [0, 1]",
    "for other scores set score_type='logit' or 'raw'",
)
_NO_SCORE = MISSING._replace(remedy=f"{MISSING.remedy}, or pass skip_nan=True to the constructor")
_NOT_A_PAIR = Fault(
    "not_a_pair",
    "two columns are read as both classes' probabilities, but these do not add up to 1",
    "for logits set score_type='logit'; otherwise pass the positive class's scores alone, as in "
    "y_score[:, 1], and flatten masks or sequences",
)
_NOT_A_WEIGHT = Fault(
    "not_a_weight", f"a weight must be from 0 to {MAX_WEIGHT:g}", "0 leaves the row out"
)


def number_format(column: Column) -> str:
    """The format in which scores are compared with a threshold."""
    dtype = column.values.dtype
    if column.bfloat16:
        return "bfloat16"
    return _FORMAT_BY_SIZE.get(dtype.itemsize, "float64") if dtype.kind == "f" else "float64"


def checked_scores(column: Column, settings: Settings, skipped: Callable[[], Array]) -> Array:
    """The scores, a column per class. ``skipped()`` says which rows or entries do not count."""
    strides, (low, high) = column.values.strides, SCORE_RANGE[settings.score_type]
    in_planes = settings.task == "multiclass" and strides[0] < strides[1]  # As in an image.
    scores = as_floats(column, order="F" if in_planes else "C").reshape(len(column.values), -1)
    flat = scores.ravel("K")
    if not all(share_out(lambda s: all_within(flat[s], low, high), len(flat), least=LIGHT_WORK)):
        wide = scores.astype(np.float64)
        bad = ~((wide >= low) & (wide <= high) | skipped().reshape(len(scores), -1))
        if bad.any():
            raise BadEntry(column, int(bad.argmax()), _NOT_A_PROBABILITY, if_missing=_NO_SCORE)
    return scores


def positive_scores(pairs: Column, score_type: ScoreType, skipped: Callable[[], Array]) -> Column:
    """One score from each pair on the last axis: a probability, or the log-odds of two logits."""
    both = as_floats(pairs)
    negative, positive = both[..., 0], both[..., 1]
    if score_type != "probability":
        with np.errstate(over="ignore", invalid="ignore"):  # Equal infinities are level.
            return Column(pairs.name, np.where(positive == negative, 0, positive - negative))
    with np.errstate(invalid="ignore"):
        bad = ~(abs(negative + positive - 1) <= SUM_TOLERANCE)
    if bad.any() and (bad := bad & ~skipped().reshape(bad.shape)).any():
        pair = int(bad.argmax())
        raise BadEntry(pairs, 2 * pair + int(not np.isnan(negative.flat[pair])), _NOT_A_PAIR)
    return pairs.having(pairs.values[..., 1])


def checked_weights(column: Column) -> Floats:
    """The weights as float64."""
    weights = as_floats(column, np.float64)
    if not all_within(weights, 0.0, MAX_WEIGHT):
        bad = ~((weights >= 0) & (weights <= MAX_WEIGHT))
        raise BadEntry(column, int(bad.argmax()), _NOT_A_WEIGHT, if_missing=_NOT_A_WEIGHT)
    return weights


def as_floats(column: Column, dtype: type | None = None, order: Literal["C", "F"] = "C") -> Array:
    """Contiguous floats, by default the narrower of float32 and float64 that holds them."""
    if dtype is None:
        dtype = np.float64 if number_format(column) == "float64" else np.float32
    values = column.plain()
    if values.dtype.kind in "UO":
        items = values.ravel().tolist()
        for index, item in enumerate(items):
            if is_missing(item):
                items[index] = math.nan
            elif not is_real(item):
                raise BadEntry(column, index, _NOT_A_NUMBER)
        values = np.array(items, dtype).reshape(values.shape)
    elif values.size > _MANY and values.dtype == np.float16:
        values = _every_float16().take(values.view(np.uint16))
    return np.asarray(values, dtype, order=order)


@functools.cache
def _every_float16() -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
