"""A group's key: its one spelling, its place in order, and its name as text."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..kernels.types import Ints
from ..state.labels import Label, as_label
from .times import as_datetime, instant

Key: TypeAlias = Label | tuple[Label, ...]

OVERFLOW = "(other groups)"
"""The key under which a monitor counts the groups that it has no room for."""

FLOATS_SKIP_IDS = 2**53
"""From here on, a float may be any of several ids that were rounded to it."""
_PLAIN = frozenset([int, str])
_HAS_OTHER_SPELLINGS = re.compile(
    r"(?i)(?P<time>\d{4}-\d\d-\d\d[ T]\d)|(?P<whole>-?\d+)\.0+$|(?:true|false)\Z"
)


def as_key(value: Any) -> Key | None:
    """A group in its one spelling, or None if it cannot be one. Times become ISO text in UTC."""
    if type(value) is str or type(value) is int:
        return value
    if isinstance(value, tuple | list):
        if len(value) > 1 and _PLAIN.issuperset(map(type, value)):
            return tuple(value)
        parts: Any = tuple(as_key(part) for part in value)
        flat = parts and all(isinstance(part, int | str) for part in parts)
        return (parts if len(parts) > 1 else parts[0]) if flat else None
    if isinstance(value, datetime.date | np.datetime64):
        ticks = instant(value)
        text = None if ticks is None else as_datetime(ticks).replace(tzinfo=None).isoformat()
        return None if text is None else text.removesuffix("T00:00:00")
    if type(value).__name__ in ("Interval", "Period", "UUID"):
        return str(value)
    if isinstance(value, float) and abs(value) >= FLOATS_SKIP_IDS:
        return None
    return int(value) if isinstance(value, int | np.integer) else as_label(value)


def as_keys(values: list[Any]) -> list[Any]:
    """The same for each."""
    return values if _PLAIN.issuperset(map(type, values)) else list(map(as_key, values))


def keys_at(keys: Sequence[Any], positions: Ints) -> list[Any]:
    """Some items of a list, without a Python step for each."""
    return list(map(keys.__getitem__, positions.tolist()))


def spelling(key: Any) -> str | tuple[object, ...]:
    """What a key has in common with the text that stands for it in a file."""
    if isinstance(key, tuple):
        return tuple(map(spelling, key))
    text = str(key)
    if type(key) is int or not (found := _HAS_OTHER_SPELLINGS.match(text)):
        return text
    if found["time"]:
        return text if (ticks := instant(text)) is None else str(as_key(as_datetime(ticks)))
    return found["whole"] or ("1" if text.lower() == "true" else "0")


def in_order(keys: Sequence[Any]) -> Ints:
    """The positions of the keys when sorted. Numbers come before text."""
    try:
        order = sorted(range(len(keys)), key=keys.__getitem__)
    except TypeError:
        order = sorted(range(len(keys)), key=lambda position: _comparable(keys[position]))
    return np.array(order, np.int64)


def _comparable(key: Key) -> list[tuple[bool, Any]]:
    return [(isinstance(part, str), part) for part in (key if isinstance(key, tuple) else (key,))]


def group_names(keys: Iterable[Key]) -> dict[Key, str]:
    """Each key as text. If two would read the same, as 1 and "1" do, all are written as JSON."""
    names = {key: ", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in keys}
    if len(set(names.values())) < len(names):
        return {key: json.dumps(key, ensure_ascii=False) for key in names}
    return names
