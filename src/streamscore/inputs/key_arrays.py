"""Each library's ways to hold group keys, opened without a Python step for each distinct key.

``column`` lists a batch's distinct texts or categories, which suits a few classes. A batch of
users may have as many as it has rows, or be cut from a column with far more.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Ints
from .fingerprints import Fingerprints
from .keys import keys_at

_MANY_CATEGORIES = 256
"""Listing more than this takes longer than spelling out a usual batch."""
_LAST_ASCII = 127


class Texts(NamedTuple):
    """A flat array of text in which nothing is missing."""

    fingerprints: Fingerprints
    at: Callable[[Ints], list[Any]]
    """The texts at some positions."""


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def spelt_out(value: Any) -> Any:
    """A column with many categories, or of UUIDs, as its values. Anything else as it is."""
    library, dtype = _library(value), getattr(value, "dtype", None)
    if library == "pandas" and getattr(dtype, "name", None) == "category":
        categories, codes = value.dtype.categories, getattr(value, "array", value).codes
        if len(categories) > _MANY_CATEGORIES and codes.min(initial=0) >= 0:
            index = getattr(value, "index", None)
            return sys.modules["pandas"].Series(categories.take(codes), index=index)
    elif library == "polars" and dtype in (
        sys.modules["polars"].Categorical,
        sys.modules["polars"].Enum,
    ):
        return value.cast(str)
    elif library == "pyarrow" and hasattr(getattr(value, "type", None), "index_type"):
        return value.cast(value.type.value_type)
    elif library == "pyarrow" and str(getattr(value, "type", None)) == "extension<arrow.uuid>":
        return value.to_pylist()
    return value


def texts_of(value: Any) -> Texts | None:
    """A flat list or column of text with nothing missing, opened. None for anything else."""
    library, dtype = _library(value), getattr(value, "dtype", None)
    if library == "pyarrow" and str(getattr(value, "type", None)) in ("string", "large_string"):
        return _from_arrow(value) if hasattr(value, "null_count") else None
    if library == "pandas" and getattr(dtype, "type", None) is str:
        array = getattr(value, "array", value)
        in_arrow = getattr(dtype, "storage", "").startswith("pyarrow")
        return _from_arrow(array.__arrow_array__()) if in_arrow else _from_list(array.tolist())
    if library == "polars" and dtype == sys.modules["polars"].String:
        return _from_list(value.to_list())
    if isinstance(dtype, np.dtype) and dtype.kind in "OT" and getattr(value, "ndim", 0) == 1:
        return _from_list(value.tolist())
    return _from_list(value) if type(value) is list else None


def _from_list(items: list[Any]) -> Texts | None:
    try:
        fingerprints = Fingerprints.of_texts(items)
    except TypeError:
        return None
    return Texts(fingerprints, functools.partial(keys_at, items))


def _from_arrow(array: Any) -> Texts | None:
    arrow = sys.modules["pyarrow"]
    if array.null_count or not len(array):
        return None
    if isinstance(array, arrow.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if array.type not in (arrow.string(), arrow.large_string()):
        array = array.cast(arrow.large_string())
    _, offsets, data = array.buffers()
    width = np.dtype(np.int32 if array.type == arrow.string() else np.int64)
    starts = np.frombuffer(offsets, width, len(array) + 1, array.offset * width.itemsize)
    letters = np.frombuffer(data or b"", np.uint8)
    bytes_are_letters = letters[starts[0] : starts[-1]].max(initial=0) <= _LAST_ASCII
    if not bytes_are_letters:
        return _from_list(array.to_pylist())
    fingerprints = Fingerprints.of_letters(letters, starts.astype(np.int64))
    return Texts(fingerprints, lambda positions: array.take(positions).to_pylist())
