"""A column whose cells each hold several numbers, as a matrix."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..kernels.types import Array, Ints
from .chunk import Ambiguous
from .lists import ABBREVIATED, CLOSED, PRINTED_LIST, WRAPPING, is_list, lengths
from .numbers import Numbers, is_text, matches, text_as_floats

_SPARK_FIELDS = {"type", "size", "indices", "values"}
_SPARK_OBJECT = r"""(?s)^\s*\{.*\btype['"]?[:=] ?[01]\b"""
_PRINTED_SPARSE = r"^\s*\((\d+),\s*(\[[^\]]*\]),\s*(\[[^\]]*\])\)\s*$"
_SEVERAL_LISTS = r"\][\s,]*\["
_PADDING = "[]{}() \t\r\n,"


def is_spark_vector(fields: Iterable[str]) -> bool:
    """Whether these are the fields of a Spark ML vector. Its JSON leaves out the null ones."""
    return {"type", "values"} <= set(fields) <= _SPARK_FIELDS


class Vectors:
    """Lists, Spark ML vectors, or either printed as text. ``bare`` text needs no brackets."""

    def __init__(self, values: pyarrow.Array, bare: bool = False) -> None:
        fields = _fields(values, bare)
        nothing = pyarrow.nulls(len(values), pyarrow.list_(pyarrow.float64()))
        self._values, self._indices = (
            _innermost(fields[name]) if name in fields and is_list(fields[name]) else nothing
            for name in ("values", "indices")
        )
        declared = Numbers(".")(fields.get("size", nothing))
        self._sparse = ~np.isnan(declared)
        self.sizes: Array = np.where(self._sparse, declared, lengths(self._values))
        """How many numbers each cell stands for, and 0 if it is no vector."""

    def matrix(self, width: int) -> Array:
        """A row for each cell. One with another number of values is all NaN."""
        fits = self.sizes == width
        dense = fits & ~self._sparse
        numbers = _items(self._values, dense)
        if dense.all():
            return numbers.reshape(-1, width)
        result = np.full((len(fits), width), np.nan, numbers.dtype)
        result[dense] = numbers.reshape(-1, width)

        counts: Ints = lengths(self._values)
        sparse = fits & self._sparse & (counts == lengths(self._indices))
        rows = np.repeat(np.flatnonzero(sparse), counts[sparse])
        columns, numbers = _items(self._indices, sparse), _items(self._values, sparse)
        inside = np.isin(columns, np.arange(width))
        result[sparse] = 0
        result[rows[inside], columns[inside].astype(int)] = numbers[inside]
        result[rows[~inside]] = np.nan
        return result


def _items(lists: pyarrow.Array, chosen: Array) -> Array:
    items = lists.filter(chosen).flatten()
    return np.asarray(text_as_floats(items)) if is_text(items) else Numbers(".")(items)


def _innermost(lists: pyarrow.Array) -> pyarrow.Array:
    """Without the outer axes of length 1 that a model leaves when it scores one row at a time."""
    while is_list(lists.flatten()):
        counts = lengths(lists)
        lists = lists.flatten().take(pyarrow.array(np.cumsum(counts) - 1, mask=counts != 1))
    return lists


def _fields(values: pyarrow.Array, bare: bool) -> dict[str, pyarrow.Array]:
    """The cells as Spark lays vectors out: their values, and if sparse their size and indices."""
    values = getattr(values, "storage", values)  # Arrow's tensors wrap plain lists.
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if is_text(values):
        return _printed_fields(values.cast(pyarrow.string()), bare)
    if types.is_struct(values.type) and is_spark_vector(field.name for field in values.type):
        return dict(zip((field.name for field in values.type), values.flatten(), strict=True))
    return {"values": values}


def _printed_fields(text: pyarrow.Array, bare: bool) -> dict[str, pyarrow.Array]:
    bracketed = matches(text, PRINTED_LIST)
    if not bare and not bracketed.any():
        return {}
    Ambiguous.refuse(bracketed & matches(text, r"\.\.\."), ABBREVIATED)
    text = compute.if_else(np.where(bracketed, matches(text, CLOSED), bare), text, None)
    if not matches(text, r"^\s*[({]").any():
        return {"values": _split(text)}
    as_object = r'{"type": 0, "size": \1, "indices": \2, "values": \3}'
    text = compute.replace_substring_regex(text, _PRINTED_SPARSE, as_object)
    objects = compute.if_else(matches(text, _SPARK_OBJECT), text, None)

    def field(name: str, form: str) -> pyarrow.Array:
        pattern = rf"""\b{name}['"]?[:=] ?(?:array\()?(?P<value>{form})"""
        return compute.extract_regex(objects, pattern).flatten()[0]

    return {
        "size": field("size", r"\d+"),
        "indices": _split(field("indices", r"\[[^\]]*\]")),
        "values": _split(compute.coalesce(field("values", r"\[[^\]]*\]"), text)),
    }


def _split(text: pyarrow.Array) -> pyarrow.Array:
    """Printed lists as lists of the text of each number."""
    with contextlib.suppress(pyarrow.ArrowInvalid):  # Most have nothing but commas and spaces.
        words = _words(compute.replace_substring(text, ",", " "))
        return words.cast(pyarrow.list_(pyarrow.float64()))
    text = compute.if_else(matches(text, _SEVERAL_LISTS), None, text)
    return _words(compute.replace_substring_regex(text, rf"""{WRAPPING}|[\[\]()'",;|]""", " "))


def _words(text: pyarrow.Array) -> pyarrow.Array:
    trimmed = compute.ascii_trim(text, _PADDING)
    return compute.ascii_split_whitespace(
        compute.if_else(compute.equal(trimmed, ""), None, trimmed)
    )
