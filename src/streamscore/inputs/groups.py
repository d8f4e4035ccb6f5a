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

from ..kernels.text import numbered
from ..kernels.types import Ints
from ..state.settings import Label, as_label
from .columns import Column, column
from .errors import InputError
from .shapes import per_row
from .times import as_datetime, instant

Key: TypeAlias = Label | tuple[Label, ...]

_MOST_LIKELY_KEYS = 3


def as_key(value: Any) -> Key | None:
    """A group in its one spelling, or None if it cannot be one. Times become ISO text in UTC."""
    if type(value) is str or type(value) is int:
        return value
    if isinstance(value, tuple | list):
        parts: Any = tuple(as_key(part) for part in value)
        flat = parts and all(isinstance(part, int | str) for part in parts)
        return (parts if len(parts) > 1 else parts[0]) if flat else None
    if isinstance(value, datetime.date | np.datetime64):
        ticks = instant(value)
        text = None if ticks is None else as_datetime(ticks).replace(tzinfo=None).isoformat()
        return text and text.removesuffix("T00:00:00")
    if type(value).__name__ in ("Interval", "Period", "UUID"):
        return str(value)
    return int(value) if isinstance(value, int | np.integer) else as_label(value)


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
    per_row_tuple = isinstance(group, tuple) and len(group) == math.prod(rows) > _MOST_LIKELY_KEYS
    if not parts or (per_row_tuple and not np.ndim(parts[0]) and not isinstance(parts[0], Column)):
        raise ValueError(
            "group must be one key, a list or array with a key per row, or a dict of several such; "
            "a tuple counts as several keys, so turn one with a key per row into a list"
        )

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
    if values.dtype.kind == "U" and len(values) > 256:
        return numbered(values)
    if values.dtype.kind in "UO":
        index: dict[Any, int] = defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(index.__getitem__, values.tolist()), np.int64, len(values))
        return list(index), codes
    found, codes = np.unique(source.having(values).plain(), return_inverse=True)
    return list(found) if found.dtype.kind == "M" else found.tolist(), codes


def group_names(keys: Iterable[Key]) -> dict[Key, str]:
    """Each key as text. If two would read the same, as 1 and "1" do, all are written as JSON."""
    names = {key: ", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in keys}
    if len(set(names.values())) < len(names):
        return {key: json.dumps(key, ensure_ascii=False) for key in names}
    return names
