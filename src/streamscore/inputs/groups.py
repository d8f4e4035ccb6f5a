"""The ``group`` argument, as a fingerprint of each row's key."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Array, Ints
from ..state.counting import numbered
from ..state.labels import is_missing
from .arrays import column
from .columns import Column, require_aligned
from .errors import Fault, InputError
from .fingerprints import Fingerprints
from .key_arrays import spelt_out, texts_of
from .keys import as_key, as_keys, keys_at
from .layout import Layout

NOT_A_GROUP = Fault(
    "not_a_group", "a group is text, a whole number or a date", "give missing ones a name"
)


_NOT_A_KEY = NOT_A_GROUP._replace(remedy="convert it to text")
_ROUNDED = Fault(
    "not_a_group",
    "floats this large stand for several ids each",
    "read the ids as integers or text",
)
MOST_PARTS = 16
"""No key has more. A longer tuple holds a key for each row, as ``zip(*rows)`` gives."""
_PLAIN_PART = (str, int, np.integer)


class Groups(NamedTuple):
    """The groups of some rows."""

    fingerprints: Fingerprints
    keys_at: Callable[[Ints], list[Any]]
    """The keys of some of the rows. Only those of new groups are ever asked for."""
    grouped_by: tuple[str, ...] | None = None
    """The name of each part of a key, if all came with one."""
    from_text: bool = False

    @classmethod
    def of(cls, keys: Sequence[Any], codes: Ints) -> Groups:
        """From each row's index into some keys."""
        used, positions = numbered(codes)
        fingerprints = Fingerprints.of(keys_at(keys, used))
        return cls(fingerprints.take(positions), lambda rows: keys_at(keys, codes[rows]))


class _Part(NamedTuple):
    """One part of the keys, as it was given."""

    source: Column
    groups: Groups | None
    """Its values as groups, if they came as text."""

    @classmethod
    def of(cls, argument: str, given: Any) -> _Part:
        # NumPy's own text would drop a last "\0".
        given = np.array(as_key(given), object) if isinstance(given, str) else spelt_out(given)
        if (texts := texts_of(given)) is None:
            source = column(argument, given, dates=True)
            if isinstance(given, list) and source.values.dtype == float and not source.nested:
                source.values = np.array(given, object)  # Floats would round 64-bit ids.
            return cls(source, None)
        index = getattr(given, "index", None)  # That of a list or of Arrow is a method.
        source = Column(argument, texts.fingerprints.lows, index=None if callable(index) else index)
        return cls(source, Groups(texts.fingerprints, lambda at: as_keys(texts.at(at))))

    def per_row(self, layout: Layout) -> Groups:
        """The values for each row, where there may be one for each image, or one for all."""
        source, size = self.source, self.source.values.size
        positions = layout.per_row(source, np.arange(size))
        if not len(positions):
            return Groups(Fingerprints(positions, positions), lambda _: [])
        own = self.groups or _from_column(source, positions, layout)
        fingerprints = (
            own.fingerprints if size == len(positions) else own.fingerprints.take(positions)
        )
        return Groups(fingerprints, lambda rows: own.keys_at(positions[rows]))


def is_plain_key(group: Any) -> bool:
    """Whether this is plainly one key: text, a whole number, or a tuple of those."""
    if type(group) is tuple:
        return 0 < len(group) <= MOST_PARTS and all(isinstance(p, _PLAIN_PART) for p in group)
    return isinstance(group, _PLAIN_PART)


def read_groups(group: Any, layout: Layout, argument: str = "group") -> Groups:
    """``group`` is a key for the batch or one per row; a tuple, dict or frame has several keys."""
    names, given = _parts(argument, group)
    if not given:
        raise ValueError(
            f"{argument} must be one key, a list or array with a key per row, or a dict of "
            "several such"
        )
    if len(given) > MOST_PARTS:
        raise ValueError(
            f"{argument} has {len(given):,} parts, and a key may have {MOST_PARTS}; a tuple is one "
            "key of several parts, so give a key for each row as a list or an array"
        )
    parts = [_Part.of(argument, part) for part in given]
    require_aligned(part.source for part in parts)
    each = [part.per_row(layout) for part in parts]
    groups = each[0]
    if len(each) > 1:
        groups = Groups(
            Fingerprints.of_tuples([part.fingerprints for part in each]),
            lambda rows: list(zip(*(part.keys_at(rows) for part in each), strict=True)),
        )
    grouped_by = tuple(names) if all(isinstance(name, str) and name for name in names) else None
    return groups._replace(grouped_by=grouped_by, from_text=any(p.source.from_text for p in parts))


def _parts(argument: str, group: Any) -> tuple[list[Any], list[Any]]:
    """The name and the values of each part of a key."""
    if hasattr(group, "get_level_values") and group.nlevels > 1:  # A pandas MultiIndex.
        return list(group.names), list(map(group.get_level_values, range(group.nlevels)))
    if isinstance(group, Mapping):
        return list(group), list(group.values())
    if hasattr(group, "column_names"):
        return list(group.column_names), list(group.columns)
    if hasattr(group, "columns"):
        return list(group.columns), [group[name] for name in group.columns]
    if isinstance(group, list) and group and isinstance(group[0], tuple):
        all_tuples = all(issubclass(kind, tuple) for kind in set(map(type, group)))
        if not all_tuples or len(set(map(len, group))) > 1:
            raise ValueError(f"the keys in {argument} differ in their number of parts")
        return [None], [list(map(operator.itemgetter(i), group)) for i in range(len(group[0]))]
    parts = list(group) if isinstance(group, tuple) else [group]
    names = [getattr(part, "name", None) if hasattr(part, "dtype") else None for part in parts]
    return names, parts


def _from_column(source: Column, positions: Ints, layout: Layout) -> Groups:
    """The groups of a column's own values, given which of them each row has."""
    values = source.values.reshape(-1)

    def refuse(is_bad: Array, fault_of: Callable[[Any], Fault]) -> None:
        if len(rows := is_bad[positions].nonzero()[0]):
            value = source.item(positions[rows[0]])
            raise InputError(source.name, layout.position(rows.item(0)), value, fault_of(value))

    if values.dtype.kind == "f":
        refuse(abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1), lambda _: _ROUNDED)
    if source.is_numeric() and (whole := _as_whole_numbers(values)) is not None:
        return Groups(Fingerprints.of_numbers(whole), lambda at: whole[at].tolist())
    if values.dtype.kind == "U":
        return Groups(Fingerprints.of_numpy_text(values), lambda at: values[at].tolist())
    found, codes = _distinct(source, values)
    keys = as_keys(found)
    if None in keys:
        is_bad = np.array([key is None for key in keys])[codes]
        refuse(is_bad, lambda value: NOT_A_GROUP if is_missing(value) else _NOT_A_KEY)
    return Groups.of(keys, codes)


def _as_whole_numbers(values: Array) -> Array | None:
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind == "f" and not (values == np.floor(values)).all():
        return None
    return values.astype(np.int64)


def _distinct(source: Column, values: Any) -> tuple[list[Any], Ints]:
    if source.categories is not None:
        used, codes = numbered(values.astype(np.int64))
        return keys_at(source.categories, used), codes
    if values.dtype.kind == "O":
        index: dict[Any, int] = defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(index.__getitem__, values.tolist()), np.int64, len(values))
        return list(index), codes
    found, codes = np.unique(source.having(values).plain(), return_inverse=True)
    return list(found) if found.dtype.kind == "M" else found.tolist(), codes
