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
from .chunk import BLOCK, MOST_NAMES, NOT_UTF8, SHOWN, Chunk, Problem
from .columns import (
    NoColumn,
    Wanted,
    as_column,
    dotted_names,
    field_of_record,
    fold_name,
    take_columns,
)

_LONGEST_LINE = 16 << 20  # A line that never ends must not fill the memory.
_FEWEST_FOR_ARROW = 64  # Python parses fewer lines in less time than Arrow takes to start.
_EXACT_FLOATS = 2**53  # Arrow reads a huge whole number as a float, and from here on rounds it.
_ONE_PER_LINE = "the lines are not whole objects; write one on each line, as jq -c does"


class AbsentKey(NoColumn):
    """The first lines lack a key. It is misspelt, or null in them and so was left out."""


class LineParser:
    """Turns bytes, cut anywhere, into chunks of whole lines."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._partial = b""
        self._lines = 0
        self._schema = pyarrow.schema([])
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
        known = pyarrow.json.ParseOptions(self._schema)
        table = pyarrow.json.read_json(io.BytesIO(block), options, known)
        table.validate(full=True)
        names = table.column_names
        if len(table) != len(rows) or len(set(map(fold_name, names))) < len(names):
            raise ValueError("the lines are irregular")
        columns = take_columns(self._wanted, table.combine_chunks().to_batches()[0])
        for values in columns.values():  # Arrow must not change what a value says.
            if _dates_as_text(values.type) != values.type:
                dated = (
                    field for field in table.schema if _dates_as_text(field.type) != field.type
                )
                self._schema = pyarrow.schema(
                    _dates_as_text(pyarrow.struct([*self._schema, *dated]))
                )
                return self._all_at_once(block, rows)
            if types.is_floating(values.type) and (np.abs(values) >= _EXACT_FLOATS).any():
                raise ValueError("a number may have been rounded")
        self.keys |= dict.fromkeys([*columns, *names[:MOST_NAMES]])
        return Chunk(columns, rows)

    def _line_by_line(self, block: bytes, rows: Ints) -> Chunk:
        names = [*self._wanted.required, *self._wanted.optional]
        picked: list[list[object]] = []
        kept: list[int] = []
        broken = []
        for row, line in zip(rows.tolist(), block.split(b"\n"), strict=False):
            if not line.strip():
                continue
            try:
                record = json.loads(line.decode().removeprefix("\ufeff"))
                if not isinstance(record, dict):
                    raise ValueError("not an object")
                if len(self.keys) < MOST_NAMES and len(kept) < _FEWEST_FOR_ARROW:
                    self.keys |= dict.fromkeys(dotted_names(record))
                picked.append([field_of_record(record, name) for name in names])
                kept.append(row)
            except (ValueError, RecursionError) as error:
                shown = line[:SHOWN].decode(errors="replace")
                remedy = NOT_UTF8 if isinstance(error, UnicodeError) else _ONE_PER_LINE
                broken.append(Problem(row, f"{shown!r}: not a JSON object", remedy))
        columns = {name: as_column([row[i] for row in picked]) for i, name in enumerate(names)}
        for name in self._wanted.optional:
            if columns[name].null_count == len(kept):
                del columns[name]
        return Chunk(columns, np.array(kept, np.int64), broken)


def _dates_as_text(kind: pyarrow.DataType) -> pyarrow.DataType:
    if types.is_struct(kind):
        return pyarrow.struct({field.name: _dates_as_text(field.type) for field in kind})
    if types.is_list(kind):
        return pyarrow.list_(_dates_as_text(kind.value_type))
    return pyarrow.string() if types.is_timestamp(kind) else kind


def read_json_lines(stream: BinaryIO, wanted: Wanted) -> Iterator[Chunk]:
    """Chunks of a whole file of UTF-8."""
    parser, data = LineParser(wanted), None
    while data != b"":
        data, first = stream.read(BLOCK), not parser.keys
        chunk = parser.feed(data)
        for problem in chunk.broken:
            if problem.remedy == NOT_UTF8:
                raise ValueError(f"row {problem.row}: {NOT_UTF8}")
        if first and parser.keys and not wanted.known:
            seen = set(map(fold_name, parser.keys))
            for name in wanted.required:
                absent = chunk.columns[name].null_count == len(chunk.rows)
                if absent and fold_name(name) not in seen:
                    raise AbsentKey(name, parser.keys)
        yield chunk
