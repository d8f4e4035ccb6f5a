"""The ``group`` argument, as distinct keys and each row's index into them."""

from __future__ import annotations

import datetime
import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..kernels.text import MANY_TEXTS, numbered
from ..kernels.types import Ints
from ..state.labels import Label, as_label
from .columns import Column, column
from .errors import Fault, InputError
from .shapes import Layout
from .times import as_datetime, instant

Key: TypeAlias = Label | tuple[Label, ...]

NOT_A_GROUP = Fault(
    "not_a_group", "a group is text, a whole number or a date", "give missing ones a name"
)


class Groups(NamedTuple):
    """The groups of one update."""

    keys: Sequence[Any]
    codes: Ints
    """Each row's index into ``keys``."""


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
        return None if text is None else text.removesuffix("T00:00:00")
    if type(value).__name__ in ("Interval", "Period", "UUID"):
        return str(value)
    return int(value) if isinstance(value, int | np.integer) else as_label(value)


def sort_key(key: Key) -> list[tuple[bool, Any]]:
    """Orders keys of any mix of types."""
    return [(isinstance(part, str), part) for part in (key if isinstance(key, tuple) else (key,))]


def read_groups(group: Any, layout: Layout) -> Groups:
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
    if not parts:
        raise ValueError(
            "group must be one key, a list or array with a key per row, or a dict of several such"
        )

    keys, codes = _one_key(parts[0], layout)
    for position, part in enumerate(parts[1:]):
        more, more_codes = _one_key(part, layout)
        pairs, codes = np.unique(codes * len(more) + more_codes, return_inverse=True)
        earlier: list[Any] = keys if position else [(key,) for key in keys]
        keys = [(*earlier[pair // len(more)], more[pair % len(more)]) for pair in pairs.tolist()]
    return Groups(keys, codes)


def _one_key(values: Any, layout: Layout) -> tuple[list[Key], Ints]:
    source = column("group", values, dates=True)
    found, codes = _distinct(source, layout.per_row(source))
    keys: dict[Key, int] = {}
    merged = np.zeros(len(found), np.int64)
    for index in np.bincount(codes).nonzero()[0].tolist():
        key = as_key(found[index])
        if key is None:
            raise InputError("group", (int((codes == index).argmax()),), found[index], NOT_A_GROUP)
        merged[index] = keys.setdefault(key, len(keys))
    return list(keys), np.broadcast_to(merged[codes], math.prod(layout.rows))


def _distinct(source: Column, values: Any) -> tuple[list[Any], Ints]:
    if source.categories is not None:
        return source.categories, values.astype(np.int64) % len(source.categories)
    if (
        values.dtype.kind in "iu"
        and len(values)
        and 0 <= values.min() <= values.max() < len(values)
    ):
        return list(range(int(values.max()) + 1)), values.astype(np.int64, copy=False)
    if values.dtype.kind == "U" and len(values) > MANY_TEXTS:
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
