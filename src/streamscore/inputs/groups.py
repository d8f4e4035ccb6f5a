"""The ``group`` argument, as distinct keys and each row's index into them."""

from __future__ import annotations

import datetime
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..kernels.text import MANY_TEXTS, numbered
from ..kernels.types import Ints
from ..state.labels import Label, as_label
from .arrays import column
from .columns import Column, require_aligned
from .errors import Fault, InputError
from .layout import Layout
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
    grouped_by: tuple[str, ...] | None = None
    """The name of each part of a key, if all came with one."""
    from_text: bool = False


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


def spelling(key: Any) -> tuple[str, ...]:
    """What a key has in common with the text that stands for it in a file."""
    return tuple(map(_part_spelling, key if isinstance(key, tuple) else (key,)))


def _part_spelling(part: Any) -> str:
    text = str(part)
    if re.match(r"\d{4}-\d\d-\d\d[ T]\d", text) and (ticks := instant(text)) is not None:
        return str(as_key(as_datetime(ticks)))
    return {"false": "0", "true": "1"}.get(text.lower(), re.sub(r"^(-?\d+)\.0+$", r"\1", text))


def sort_key(key: Key) -> list[tuple[bool, Any]]:
    """Orders keys of any mix of types."""
    return [(isinstance(part, str), part) for part in (key if isinstance(key, tuple) else (key,))]


def read_groups(group: Any, layout: Layout) -> Groups:
    """``group`` is a key for the batch or one per row; a tuple, dict or frame has several keys."""
    names, parts = _parts(group)
    if not parts:
        raise ValueError(
            "group must be one key, a list or array with a key per row, or a dict of several such"
        )
    columns = [column("group", part, dates=True) for part in parts]
    require_aligned(columns)
    keys, codes = _one_key(columns[0], layout)
    for position, part in enumerate(columns[1:]):
        more, more_codes = _one_key(part, layout)
        pairs, codes = np.unique(codes * len(more) + more_codes, return_inverse=True)
        earlier: list[Any] = keys if position else [(key,) for key in keys]
        keys = [(*earlier[pair // len(more)], more[pair % len(more)]) for pair in pairs.tolist()]
    grouped_by = tuple(names) if all(isinstance(name, str) and name for name in names) else None
    return Groups(keys, codes, grouped_by, any(part.from_text for part in columns))


def _parts(group: Any) -> tuple[list[Any], list[Any]]:
    """The name and the values of each part of a key."""
    if isinstance(group, Mapping):
        return list(group), list(group.values())
    if hasattr(group, "column_names"):
        return list(group.column_names), list(group.columns)
    if hasattr(group, "columns"):
        return list(group.columns), [group[name] for name in group.columns]
    if isinstance(group, list) and group and isinstance(group[0], tuple):
        if not all(isinstance(key, tuple) and len(key) == len(group[0]) for key in group):
            raise ValueError("the keys in group differ in their number of parts")
        return [None], [list(part) for part in zip(*group, strict=True)]
    parts = list(group) if isinstance(group, tuple) else [group]
    return [
        getattr(part, "name", None) if hasattr(part, "dtype") else None for part in parts
    ], parts


def _one_key(source: Column, layout: Layout) -> tuple[list[Key], Ints]:
    found, codes = _distinct(source, source.values.reshape(-1))
    rows = layout.per_row(source, codes)
    keys: dict[Key, int] = {}
    merged = np.zeros(len(found), np.int64)
    for index in np.bincount(rows).nonzero()[0].tolist():
        key = as_key(found[index])
        if key is None:
            raise InputError(
                "group", layout.position(int((rows == index).argmax())), found[index], NOT_A_GROUP
            )
        merged[index] = keys.setdefault(key, len(keys))
    return list(keys), merged[rows]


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
