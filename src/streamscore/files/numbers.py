"""A column of a file as numbers."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..kernels.types import Array

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Ambiguous(ValueError):
    """A value can be read in two ways. Skipping it would hide the problem, so it always stops."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def is_text(values: Any) -> bool:
    """Whether an Arrow array holds strings."""
    return str(values.type) in ("string", "large_string", "string_view")


class Numbers:
    """Reads the columns of one file, and remembers which decimal mark it uses."""

    def __init__(self, decimal: str | None) -> None:
        self._mark = decimal

    def __call__(self, values: Any, semicolons: bool = False) -> Array:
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

    def _parsed(self, text: Any, semicolons: bool) -> Any:
        if self._mark == ".":
            try:
                return text.cast(pyarrow.float64())
            except pyarrow.ArrowInvalid:
                pass
        text = compute.utf8_trim_whitespace(text)
        self._mark = self._mark or _decimal_mark(text, semicolons)
        other = "." if self._mark == "," else ","
        if (
            self._mark
            and (
                foreign := compute.match_substring_regex(text, rf"^[\d,.+-]*\d[{other}]\d")
            ).true_count
        ):
            raise Ambiguous(
                compute.index(foreign, True).as_py(),
                f"the decimal mark in this file is {self._mark!r}; "
                "write its numbers with one kind of mark and no thousands separators",
            )
        if self._mark == ",":
            text = compute.replace_substring(compute.replace_substring(text, ".", "?"), ",", ".")
        readable = compute.match_substring_regex(text, _NUMBER)
        return compute.if_else(readable, text, None).cast(pyarrow.float64())


def _decimal_mark(text: Any, semicolons: bool) -> str | None:
    """The mark that these numbers show, or None if they are all whole."""
    doubtful = compute.match_substring_regex(text, _MAYBE_THOUSANDS)
    for mark in ",.":
        marked = compute.match_substring_regex(text, rf"^[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?$")
        trusted = mark == "." and not semicolons
        if (marked if trusted else compute.and_not(marked, doubtful)).true_count:
            return mark
    if doubtful.true_count:
        raise Ambiguous(
            compute.index(doubtful, True).as_py(),
            "the mark may stand for decimals or thousands; "
            "name it with --decimal if decimals, and otherwise remove it",
        )
    return None


def vectors(values: Any, width: int) -> Array:
    """A column of lists, or of their JSON text, as rows of ``width`` floats or of NaN."""
    if hasattr(values, "value_lengths"):
        whole = np.asarray(values.value_lengths().fill_null(0)) == width
        flat = Numbers(None)(values.filter(whole).flatten())
        result = np.full((len(values), width), np.nan, flat.dtype)
        result[whole] = flat.reshape(-1, width)
        return result
    result = np.full((len(values), width), np.nan)
    for row, text in enumerate(values.to_pylist()):
        try:
            result[row] = np.array(json.loads(text), float).reshape(width)
        except (ValueError, TypeError, RecursionError, OverflowError):
            continue
    return result
