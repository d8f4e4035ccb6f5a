"""Quotes in delimited files: other ways of writing them, and stray ones that take in rows."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow
from pyarrow import compute

from ..kernels.types import Ints
from .chunk import BLOCK

ADVICE = "if quotes in this file are ordinary characters, pass --no-quotes"
_NUMBER = re.compile(r"\s*[+-]?[.,]?\d[\d.,eE+-]*\s*")


class StandardQuotes(io.RawIOBase):
    """A stream with its quotes as Arrow needs them: doubled inside a field, and first in it."""

    def __init__(self, source: BinaryIO, separator: str) -> None:
        self._source, self._held, self._backslashes = source, b"", False
        mark = re.escape(separator).encode()
        # With doubled quotes, a backslash and a quote can only end a field or meet another quote.
        self._escaped = re.compile(rb'\\"[^"\s%b]' % mark)
        # An odd run of quotes opens a field, and so does an empty pair. Even runs are inside one.
        self._padding = re.compile(rb'(?<=[\n%b]) +(?=(?:"")*"(?!")|""[\r\n%b])' % (mark, mark))

    def readable(self) -> bool:
        return True

    def read(self, size: int = BLOCK) -> bytes:
        data = self._held + self._source.read(size - len(self._held))
        if b'"' not in data and data[-1:].isalnum():
            self._held = b""
            return data  # Nothing needs mending, here or across the cut, so spare the copies.
        end = data.rfind(b"\n") + 1 if len(data) == size else 0
        data, self._held = (data[:end], data[end:]) if end else (data, b"")
        if b"\\" in data and (self._backslashes or self._escaped.search(data)):
            self._backslashes = True  # As Spark and R's write.table write them.
            data = b"\\\\".join(part.replace(b'\\"', b'""') for part in data.split(b"\\\\"))
        if b" " in data and b'"' in data and b' "' in data:  # Single bytes are found quickest.
            data = self._padding.sub(b"", data)
        return data


class QuoteCheck:
    """Refuses a row of several lines, two of which would each pass for a row of their own."""

    def __init__(self, separator: str, width: int, wanted: Iterable[int], active: bool) -> None:
        self._separator, self._width, self._wanted = separator, width, list(wanted)
        self._active = active

    def check_batch(self, batch: pyarrow.RecordBatch, rows: Ints) -> None:
        """Check rows that were split into the right number of binary columns."""
        if not self._active or not any(map(_has_line_break, batch.columns)):
            return
        texts = compute.binary_join_element_wise(*batch.columns, self._separator.encode())
        separators = np.asarray(compute.count_substring(texts, self._separator))
        suspects = np.flatnonzero(separators >= 2 * (self._width - 1))  # Enough for two rows.
        wanted = (batch[position].take(suspects).to_pylist() for position in self._wanted)
        for row, text, *fields in zip(
            rows[suspects].tolist(), texts.take(suspects).to_pylist(), *wanted, strict=True
        ):
            own = _numeric([field.decode("latin-1") for field in fields])
            self.check_text(row, text.decode("latin-1"), own)

    def check_text(self, row: int, text: str, like: list[bool] | None = None) -> None:
        """Check one row. ``like`` says which of its wanted fields are numbers, if that is known."""
        lines = (line.split(self._separator) for line in re.split("[\r\n]", text))
        whole = [fields for fields in lines if len(fields) == self._width]
        if like is not None:
            whole = [line for line in whole if _numeric([line[i] for i in self._wanted]) == like]
        if self._active and len(whole) > 1:
            raise ValueError(
                f"row {row} opens a quote that takes in lines which look like further rows; "
                f"{ADVICE}, and if that really is one field, --quotes"
            )


def looks_numeric(field: str) -> bool:
    """Whether a field is a number, with any decimal mark."""
    return bool(_NUMBER.fullmatch(field))


def _numeric(fields: Sequence[str]) -> list[bool]:
    return list(map(looks_numeric, fields))


def _has_line_break(column: pyarrow.Array) -> bool:
    data = np.frombuffer(column.buffers()[2] or b"", np.uint8)
    return bool(data.min(initial=255) <= ord("\r"))  # A tab passes too, which costs only time.
