"""Which rows of a reference stand for a group of a monitor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped

KeyNames: TypeAlias = tuple[str, ...] | None
"""A monitor's ``grouped_by``."""


def group_in(reference: Accumulator | Grouped[Any], group: Any, names: KeyNames) -> Any:
    """A monitor's group as the reference's ``total`` takes it. None stands for all its rows.

    Where both have a part of their keys of the same name, such as a model, only such parts count.
    """
    if group is None or not (isinstance(reference, Grouped) and len(reference)):
        return None
    theirs = {name.casefold() for name in reference.grouped_by or ()}
    if names is None or theirs.isdisjoint(map(str.casefold, names)):
        return group
    if not isinstance(group, Mapping):
        parts = group if isinstance(group, tuple | list) else [group]
        if len(parts) > len(names):
            return group
        group = dict(zip(names, parts, strict=False))  # They may be only the first parts.
    return {name: part for name, part in group.items() if str(name).casefold() in theirs} or None


def rows_for(reference: Accumulator | Grouped[Any], group: Any, names: KeyNames) -> Accumulator:
    """The rows that a monitor's group, or None for all of them, is compared with."""
    if not isinstance(reference, Grouped):
        return reference
    try:
        rows: Accumulator = reference.total(group_in(reference, group, names))
    except ValueError as error:
        raise ValueError(f"in the reference, {error}") from None
    return rows
