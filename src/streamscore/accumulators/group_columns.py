"""Group keys as the columns of a table."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from ..inputs.keys import OVERFLOW, group_names
from ..kernels.types import Array


def key_columns(
    keys: list[Any], grouped_by: Sequence[str] | None, taken: Container[str]
) -> dict[str, Array]:
    """A column called ``group``, and if all keys have several parts, one for each of those."""
    columns = {"group": _column(keys)}
    own = [key for key in keys if key != OVERFLOW] if OVERFLOW in keys else keys
    if set(map(type, own)) == {tuple} and len(set(map(len, own))) == 1:
        if own is not keys:  # A monitor's overflow group stands for every part.
            keys = [(key,) * len(own[0]) if key == OVERFLOW else key for key in keys]
        parts = [list(part) for part in zip(*keys, strict=True)]
        names = [
            name
            for name in dict.fromkeys(grouped_by or ())
            if name not in taken and name != "group"
        ]
        if len(names) != len(parts):
            names = [f"group_{number}" for number in range(1, len(parts) + 1)]
        columns |= zip(names, map(_column, parts), strict=True)
    return columns


def _column(keys: list[Any]) -> Array:
    """The keys themselves if they are of one type that every data frame has, or else as text."""
    types = set(map(type, keys))
    if not keys:
        return np.array(keys, str)
    if types == {int}:
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(keys) and max(keys) <= np.iinfo(dtype).max:
                return np.array(keys, dtype)
    if types != {str}:
        keys = list(map(group_names(keys).__getitem__, keys))
    return np.array(keys, object)  # NumPy's own text would give every key the room of the longest.
