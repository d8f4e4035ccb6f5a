"""Finding a column by the name that the user gave, also inside nested values."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import compute, types

from .chunk import MOST_NAMES, SHOWN
from .lists import is_list, lengths
from .numbers import is_text, matches
from .spelling import as_text, fold
from .vectors import is_spark_vector


class Wanted(NamedTuple):
    """The names of the columns to read."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    """A chunk has these only if the file does."""
    known: bool = False
    """Other files have shown that the names are right, so JSON without one has nulls there."""


class Place(NamedTuple):
    """Where a name leads: to a column, and for a dotted name on to a field within it."""

    position: int
    field: str


class NoColumn(ValueError):
    """A name leads nowhere."""

    def __init__(self, name: str, present: Iterable[str]) -> None:
        listed = ", ".join(repr(other[:SHOWN]) for other in list(present)[:MOST_NAMES])
        super().__init__(f"there is no column {name!r}; the columns are {listed}")


def fold_name(name: str) -> str:
    """A column's name without its case, stray spaces and line breaks."""
    return " ".join(fold(name).split())


def readings(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a column and a field. The longest column comes first."""
    parts = name.split(".")
    for cut in range(len(parts), 0, -1):
        yield ".".join(parts[:cut]), ".".join(parts[cut:])


@functools.lru_cache(maxsize=256)  # JSON lines mostly repeat the same few keys.
def _locate(name: str, present: tuple[str, ...]) -> Place | None:
    for column, field in readings(name):
        found = [i for i, other in enumerate(present) if other == column]
        found = found or [
            i for i, other in enumerate(present) if fold_name(other) == fold_name(column)
        ]
        if len(found) > 1:
            raise ValueError(f"there are {len(found)} columns called {column!r}; rename one")
        if found:
            return Place(found[0], field)
    return None


def find_columns(wanted: Wanted, present: Sequence[str]) -> dict[str, Place]:
    """The place of each wanted name that the file has."""
    places = {name: _locate(name, tuple(present)) for name in (*wanted.required, *wanted.optional)}
    for name in wanted.required:
        if places[name] is None:
            raise NoColumn(name, present)
    return {name: place for name, place in places.items() if place is not None}


def take_columns(wanted: Wanted, batch: pyarrow.RecordBatch) -> dict[str, pyarrow.Array]:
    """The wanted columns and fields of a batch."""
    columns = {}
    for name, place in find_columns(wanted, batch.schema.names).items():
        values = _field_of_column(batch.column(place.position), place.field)
        if values is not None:
            columns[name] = values
        elif name in wanted.required:
            present = dotted_names(batch.slice(0, 1).to_pylist()[0])
            raise NoColumn(name, present)
    return columns


def _field_of_column(values: pyarrow.Array, name: str) -> pyarrow.Array | None:
    kind = values.type
    if not name or values.null_count == len(values):
        return values
    if types.is_struct(kind):
        keys = tuple(field.name for field in kind)
        if name == "values" and is_spark_vector(keys):
            return values  # A sparse vector's values mean nothing without its indices.
        place = _locate(name, keys)
        if place is None:
            return None
        return _field_of_column(values.flatten()[place.position], place.field)
    if types.is_map(kind):
        return compute.map_lookup(values, pyarrow.scalar(name).cast(kind.key_type), "first")
    if is_list(values):
        items = _field_of_column(values.flatten(), name)
        if items is None:
            return None
        offsets = np.append(0, np.cumsum(lengths(values)))
        return pyarrow.LargeListArray.from_arrays(offsets, items, mask=values.is_null())
    if is_text(values) and matches(values, r"^\s*([\[{]|$)").any():
        return as_column([field_of_record(text, name) for text in values.to_pylist()])
    return None


def field_of_record(record: object, name: str) -> object:
    """What a dotted name picks from parsed JSON or from its text. None if it is not there."""
    if not name:
        return record
    if isinstance(record, str):
        with contextlib.suppress(ValueError, RecursionError):
            record = json.loads(record)
    if isinstance(record, list):
        items = [field_of_record(item, name) for item in record]
        return None if items and items.count(None) == len(items) else items
    if not isinstance(record, dict):
        return None
    if name in record:
        return record if name == "values" and is_spark_vector(record) else record[name]
    keys = tuple(record)
    place = _locate(name, keys)
    return None if place is None else field_of_record(record[keys[place.position]], place.field)


def as_column(values: Sequence[object]) -> pyarrow.Array:
    """Parsed JSON values of any mix of types, as text."""
    return pyarrow.array(map(_cell, values), pyarrow.string(), size=len(values))


def _cell(value: object) -> bytes | None:
    if value is None:
        return None
    text = json.dumps(value) if isinstance(value, list | dict) else as_text(value)
    return text.encode(errors="backslashreplace")


def dotted_names(record: object, prefix: str = "") -> Iterator[str]:
    """The names that lead somewhere in a nested record."""
    if isinstance(record, list) and record:
        yield from dotted_names(record[0], prefix)
    elif isinstance(record, dict):
        for key, value in record.items():
            yield prefix + key
            yield from dotted_names(value, f"{prefix}{key}.")
