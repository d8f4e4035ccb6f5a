"""The ``group`` argument, as distinct keys and each row's index into them."""

from __future__ import annotations

import datetime
import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ..kernels.types import Ints
from ..state.settings import Label, as_label
from .columns import Column, column
from .errors import InputError, is_missing
from .shapes import per_row

Key: TypeAlias = Label | tuple[Label, ...]


def as_key(value: Any) -> Key | None:
    """A group in its one spelling, or None if it cannot be one. Dates become ISO text."""
    if type(value) is str:
        return value
    if isinstance(value, tuple | list):
        parts: Any = tuple(as_key(part) for part in value)
        flat = parts and all(isinstance(part, int | str) for part in parts)
        return (parts if len(parts) > 1 else parts[0]) if flat else None
    if isinstance(value, datetime.date) and not is_missing(value):
        return value.isoformat()
    return as_label(value)


def group_codes(group: Any, rows: tuple[int, ...]) -> tuple[list[Key], Ints]:
    """``group`` is a key for the batch or one per row; a tuple, dict or frame has several keys."""
    if isinstance(group, Mapping):
        parts = list(group.values())
    elif hasattr(group, "column_names"):
        parts = list(group.columns)
    elif hasattr(group, "columns"):
        parts = [group[name] for name in group.columns]
    elif isinstance(group, list) and group and isinstance(group[0], tuple):
        parts = [list(part) for part in zip(*group, strict=True)]
    else:
        parts = list(group) if isinstance(group, tuple) else [group]

    keys, codes = _one_key(parts[0], rows)
    for position, part in enumerate(parts[1:]):
        more, more_codes = _one_key(part, rows)
        pairs, codes = np.unique(codes * len(more) + more_codes, return_inverse=True)
        earlier: list[Any] = keys if position else [(key,) for key in keys]
        keys = [(*earlier[pair // len(more)], more[pair % len(more)]) for pair in pairs.tolist()]
    return keys, codes


def _one_key(values: Any, rows: tuple[int, ...]) -> tuple[list[Key], Ints]:
    source = column("group", values, dates=True)
    found, codes = _distinct(source, per_row(source, rows))
    keys: dict[Key, int] = {}
    merged = np.zeros(len(found), np.int64)
    for index in np.bincount(codes).nonzero()[0].tolist():
        key = as_key(found[index])
        if key is None:
            remedy = "a group is text, a whole number or a date; give missing ones a name"
            raise InputError("group", (int((codes == index).argmax()),), found[index], remedy)
        merged[index] = keys.setdefault(key, len(keys))
    return list(keys), np.broadcast_to(merged[codes], math.prod(rows))


def _distinct(source: Column, values: Any) -> tuple[list[Any], Ints]:
    if source.vocabulary is not None:
        return source.vocabulary, values.astype(np.int64) % len(source.vocabulary)
    if (
        values.dtype.kind in "iu"
        and len(values)
        and 0 <= values.min() <= values.max() < len(values)
    ):
        return list(range(int(values.max()) + 1)), values.astype(np.int64, copy=False)
    if values.dtype.kind in "UO":
        index: dict[Any, int] = defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(index.__getitem__, values.tolist()), np.int64, len(values))
        return list(index), codes
    found, codes = np.unique(source.having(values).plain(), return_inverse=True)
    if found.dtype.kind == "M":
        days = found.astype("M8[D]")
        return np.where(
            days == found, days.astype(object), found.astype("M8[us]").astype(object)
        ).tolist(), codes
    return found.tolist(), codes


def group_names(keys: Iterable[Key]) -> dict[Key, str]:
    """Each key as text. If two would read the same, as 1 and "1" do, all are written as JSON."""
    names = {key: ", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in keys}
    if len(set(names.values())) < len(names):
        return {key: json.dumps(key, ensure_ascii=False) for key in names}
    return names
