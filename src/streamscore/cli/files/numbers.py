"""A column of a file as numbers."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute, types

from ...kernels.types import Array

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


class Ambiguous(ValueError):
    """A value can be read in two ways. Skipping it would hide the problem, so it always stops."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def is_text(values: Any) -> bool:
    """Whether an Arrow array holds strings."""
    return str(values.type) in ("string", "large_string", "string_view")


class Numbers:
    """Reads one column of one file, and remembers which decimal mark it uses."""

    def __init__(self, decimal: str | None) -> None:
        self._mark = decimal

    def __call__(self, values: Any) -> Array:
        """Floats, with NaN for whatever is missing or unreadable."""
        if types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if is_text(values):
            values = self._parsed(values.cast(pyarrow.string()))
        elif types.is_decimal(values.type):
            values = values.cast(pyarrow.string()).cast(pyarrow.float64())  # To the nearest float.
        elif types.is_integer(values.type) or types.is_boolean(values.type):
            values = values.cast(pyarrow.float64(), safe=False)
        elif not types.is_floating(values.type):
            return np.full(len(values), np.nan)
        return np.asarray(values)

    def _parsed(self, text: Any) -> Any:
        if self._mark == ".":
            try:
                return text.cast(pyarrow.float64())
            except pyarrow.ArrowInvalid:
                pass
        text = compute.utf8_trim_whitespace(text)
        self._mark = self._mark or self._decimal_mark(text)
        other = "." if self._mark == "," else ","
        if (
            self._mark
            and (
                foreign := compute.match_substring_regex(text, rf"^[\d,.+-]*\d[{other}]\d")
            ).true_count
        ):
            raise Ambiguous(
                compute.index(foreign, True).as_py(),
                f"the decimal mark in this column is {self._mark!r}; "
                "write its numbers with one kind of mark and no thousands separators",
            )
        if self._mark == ",":
            text = compute.replace_substring(compute.replace_substring(text, ".", "?"), ",", ".")
        readable = compute.match_substring_regex(text, _NUMBER)
        return compute.if_else(readable, text, None).cast(pyarrow.float64())

    @staticmethod
    def _decimal_mark(text: Any) -> str | None:
        commas = compute.match_substring_regex(text, r"^[+-]?\d*,\d+([eE][+-]?\d+)?$")
        if compute.and_not(
            commas, compute.match_substring_regex(text, _MAYBE_THOUSANDS)
        ).true_count:
            return ","
        if compute.match_substring_regex(text, r"^[+-]?\d*\.\d").true_count:
            return "."
        if commas.true_count:
            raise Ambiguous(
                compute.index(commas, True).as_py(),
                "the comma may mark decimals or thousands; pass --decimal , or remove it",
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
