"""JSON Lines: one object per row."""

from __future__ import annotations

import codecs
import contextlib
import io
import json
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow.json
from pyarrow import types

from ..kernels.types import Ints
from .chunk import BLOCK, MOST_NAMES, SHOWN, Chunk, Problem, find_columns
from .spelling import as_text, fold

_LONGEST_LINE = 16 << 20  # A line that never ends must not fill the memory.
_FEWEST_FOR_ARROW = 64  # Python parses fewer lines in less time than Arrow takes to start.
_EXACT_FLOATS = 2**53  # Arrow reads a huge whole number as a float, and from here on rounds it.


class LineParser:
    """Turns bytes, cut anywhere, into chunks of whole lines."""

    def __init__(self, wanted: list[str]) -> None:
        self._wanted = wanted
        self._partial = b""
        self._lines = 0
        self._dates: dict[str, pyarrow.DataType] = {}
        self.keys: dict[str, None] = {}
        """The keys seen so far, for a message about a wrong name."""

    def feed(self, data: bytes) -> Chunk:
        """The lines that ``data`` completes. Empty data marks the end."""
        block, newline, self._partial = (self._partial + (data or b"\n")).rpartition(b"\n")
        if len(self._partial) > _LONGEST_LINE:
            self._partial = b"<over 16 MB>"  # This stub is reported once the line ends.
        if self._lines == 0:
            block = block.removeprefix(codecs.BOM_UTF8)
        rows = np.arange(block.count(b"\n") + len(newline)) + self._lines + 1
        self._lines += len(rows)
        if len(rows) >= _FEWEST_FOR_ARROW:
            with contextlib.suppress(ValueError, pyarrow.ArrowException):
                return self._all_at_once(block, rows)
        return self._line_by_line(block, rows)

    def _all_at_once(self, block: bytes, rows: Ints) -> Chunk:
        """For regular lines. Blank or broken ones, mixed types and mixed spellings all raise."""
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        known = pyarrow.json.ParseOptions(pyarrow.schema(self._dates))
        table = pyarrow.json.read_json(io.BytesIO(block), options, known)
        table.validate(full=True)
        if len(table) != len(rows) or len(set(map(fold, table.column_names))) < table.num_columns:
            raise ValueError("the lines are irregular")
        found = find_columns(self._wanted, table.column_names)
        for position in found.values():  # Arrow must not change what a value says.
            kind = table[position].type
            if types.is_timestamp(kind):
                self._dates[table.column_names[position]] = pyarrow.string()
                return self._all_at_once(block, rows)
            if types.is_floating(kind) and (np.abs(table[position]) >= _EXACT_FLOATS).any():
                raise ValueError("a number may have been rounded")
        self.keys |= dict.fromkeys(table.column_names[:MOST_NAMES])
        return Chunk({name: table[i].combine_chunks() for name, i in found.items()}, rows)

    def _line_by_line(self, block: bytes, rows: Ints) -> Chunk:
        records, kept, broken = [], [], []
        for row, line in zip(rows.tolist(), block.split(b"\n"), strict=False):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                records.append({fold(key): value for key, value in record.items()} | record)
            except (ValueError, AttributeError, RecursionError):
                shown = line[:SHOWN].decode(errors="replace")
                broken.append(Problem(row, f"{shown!r}: not a JSON object"))
            else:
                kept.append(row)
                self.keys |= dict.fromkeys(record if len(self.keys) < MOST_NAMES else ())
        columns = {}
        for name in self._wanted:
            folded = fold(name)
            values = (record.get(name, record.get(folded)) for record in records)
            columns[name] = pyarrow.array(map(_field, values), pyarrow.string(), size=len(records))
        return Chunk(columns, np.array(kept, np.int64), broken)


def _field(value: object) -> bytes | None:
    if value is None:
        return None
    text = json.dumps(value) if isinstance(value, list | dict) else as_text(value)
    return text.encode(errors="backslashreplace")


def read_json_lines(stream: BinaryIO, wanted: list[str]) -> Iterator[Chunk]:
    """Chunks of a whole file."""
    parser, data = LineParser(wanted), None
    while data != b"":
        data, first_keys = stream.read(BLOCK), not parser.keys
        chunk = parser.feed(data)
        if first_keys and parser.keys:
            find_columns(wanted, list({fold(key): key for key in parser.keys}.values()))
        yield chunk
