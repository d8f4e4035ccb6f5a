"""Asking for part of a key, such as one model where groups are a model and a country."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .keys import as_key, spelling


def with_parts(
    keys: Sequence[Any], names: Sequence[str] | None, wanted: Any, by_spelling: bool
) -> list[int]:
    """The positions of the keys that have these parts: their first ones, or by name from a dict."""
    parts = (
        _by_name(wanted, names)
        if isinstance(wanted, Mapping)
        else dict(enumerate(_parts_of(wanted)))
    )
    if by_spelling:
        keys, parts = list(map(spelling, keys)), {at: spelling(part) for at, part in parts.items()}
    found = [position for position, key in enumerate(keys) if _has(key, parts)]
    if not found and len(parts) == 1 and not isinstance(wanted, Mapping):
        later = (key[1:] for key in keys if isinstance(key, tuple))
        if any(parts[0] in rest for rest in later):
            raise ValueError(
                f"{wanted!r} is not the first part of any group, but a later one; give the whole "
                "key, or a dict that names the part, as in group={'country': 'fr'}"
            )
    return found


def _parts_of(group: Any) -> tuple[Any, ...]:
    if (key := as_key(group)) is None:
        raise ValueError(f"a group is text, a whole number or a tuple of them, not {group!r}")
    return key if isinstance(key, tuple) else (key,)


def _by_name(wanted: Mapping[Any, Any], names: Sequence[str] | None) -> dict[int, Any]:
    if names is None:
        raise ValueError(
            "the parts of these keys have no names; give the rows' groups as a dict or a frame"
        )
    positions = {name.casefold(): position for position, name in enumerate(names)}
    parts = {}
    for name, value in wanted.items():
        if str(name).casefold() not in positions:
            raise ValueError(f"no part of the keys is called {name!r}; choose from {list(names)}")
        if len(part := _parts_of(value)) > 1:
            raise ValueError(f"give one value for {name!r}, not {value!r}")
        parts[positions[str(name).casefold()]] = part[0]
    return parts


def _has(key: Any, parts: Mapping[int, Any]) -> bool:
    own = key if isinstance(key, tuple) else (key,)
    return all(position < len(own) and own[position] == part for position, part in parts.items())
