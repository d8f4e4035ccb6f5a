"""A column of a file as numbers."""

from __future__ import annotations

import contextlib

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..kernels.types import Array
from .chunk import Ambiguous

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def is_text(values: pyarrow.Array) -> bool:
    """Whether an Arrow array holds strings."""
    return str(values.type) in ("string", "large_string", "string_view")


def matches(text: pyarrow.Array, pattern: str) -> Array:
    """Which strings hold the pattern."""
    return np.asarray(compute.match_substring_regex(text, pattern).fill_null(False))


def text_as_floats(text: pyarrow.Array) -> pyarrow.Array:
    """Numbers written with a decimal point, and null for any other text."""
    return compute.if_else(matches(text, _NUMBER), text, None).cast(pyarrow.float64())


class Numbers:
    """Reads the columns of one file, and remembers which decimal mark it uses."""

    def __init__(self, decimal: str | None) -> None:
        self._mark = decimal

    def __call__(self, values: pyarrow.Array, semicolons: bool = False) -> Array:
        """Floats, with NaN for whatever is missing or unreadable."""
        if types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if is_text(values):
            values = self._parsed(values.cast(pyarrow.string()), semicolons)
        elif types.is_decimal(values.type):
            values = values.cast(pyarrow.string()).cast(pyarrow.float64())  # To the nearest float.
        elif types.is_integer(values.type) or types.is_boolean(values.type):
            values = values.cast(pyarrow.float64(), safe=False)
        elif not types.is_floating(values.type):
            return np.full(len(values), np.nan)
        return np.asarray(values)

    def _parsed(self, text: pyarrow.Array, semicolons: bool) -> pyarrow.Array:
        if self._mark == ".":
            with contextlib.suppress(pyarrow.ArrowInvalid):
                return text.cast(pyarrow.float64())
        text = compute.utf8_trim_whitespace(text)
        self._mark = self._mark or _decimal_mark(text, semicolons)
        if self._mark is not None:
            other = "." if self._mark == "," else ","
            Ambiguous.refuse(
                matches(text, rf"^[\d,.+-]*\d[{other}]\d"),
                f"the decimal mark in this file is {self._mark!r}; "
                "write its numbers with one kind of mark and no thousands separators",
            )
        if self._mark == ",":
            text = compute.if_else(matches(text, r"\."), None, text)
            text = compute.replace_substring(text, ",", ".")
        return text_as_floats(text)


def _decimal_mark(text: pyarrow.Array, semicolons: bool) -> str | None:
    """The mark that these numbers show, or None if they are all whole."""
    doubtful = matches(text, _MAYBE_THOUSANDS)
    for mark in ",.":
        marked = matches(text, rf"^[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?$")
        if mark == "," or semicolons:
            marked = marked & ~doubtful
        if marked.any():
            return mark
    Ambiguous.refuse(
        doubtful,
        "the mark may stand for decimals or thousands; "
        "name it with --decimal if decimals, and otherwise remove it",
    )
    return None
