"""JSON Lines: one object per row."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow
import pyarrow.json

from .chunk import Chunk, Problem, find_columns
from .spelling import as_text, fold

LONGEST_LINE = 16 << 20
_BLOCK = 2 << 20


class LineParser:
    """Turns bytes, cut anywhere, into chunks of whole lines."""

    def __init__(self, wanted: list[str]) -> None:
        self._wanted = wanted
        self._partial = b""
        self._lines = 0
        self._dates: dict[str, Any] = {}
        self.keys: dict[str, None] = {}
        """The keys seen so far, for a message about a wrong name."""

    def feed(self, data: bytes) -> Chunk:
        """The lines that ``data`` completes. Empty data marks the end."""
        block, newline, self._partial = (self._partial + (data or b"\n")).rpartition(b"\n")
        # Keep a broken stub of an endless line. It is reported once the line ends.
        self._partial = self._partial if len(self._partial) <= LONGEST_LINE else b"<over 16 MB>"
        block = block if self._lines else block.removeprefix(b"\xef\xbb\xbf")
        rows = np.arange(block.count(b"\n") + len(newline)) + self._lines + 1
        self._lines += len(rows)
        try:
            return self._all_at_once(block, rows)
        except (ValueError, pyarrow.ArrowException):
            return self._line_by_line(block, rows)

    def _all_at_once(self, block: bytes, rows: Any) -> Chunk:
        """For regular lines. Blank or broken ones, mixed types and mixed spellings all raise."""
        if len(rows) < 64:
            raise ValueError
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        known = pyarrow.json.ParseOptions(pyarrow.schema(self._dates))
        table = pyarrow.json.read_json(io.BytesIO(block), options, known)
        table.validate(full=True)
        if len(table) != len(rows) or len(set(map(fold, table.column_names))) < table.num_columns:
            raise ValueError
        found = find_columns(self._wanted, table.column_names)
        for position in found.values():  # Arrow must not change what a value says.
            kind = table[position].type
            if pyarrow.types.is_timestamp(kind):
                self._dates[table.column_names[position]] = pyarrow.string()
                return self._all_at_once(block, rows)
            if (
                pyarrow.types.is_floating(kind)
                and (abs(np.asarray(table[position])) >= 2**53).any()
            ):
                raise ValueError
        self.keys |= dict.fromkeys(table.column_names[:200])
        return Chunk({name: table[i].combine_chunks() for name, i in found.items()}, rows)

    def _line_by_line(self, block: bytes, rows: Any) -> Chunk:
        records, kept, broken = [], [], []
        for row, line in zip(rows.tolist(), block.split(b"\n"), strict=False):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                records.append({fold(key): value for key, value in record.items()} | record)
            except (ValueError, AttributeError, RecursionError):
                broken.append(
                    Problem(row, f"{line[:80].decode(errors='replace')!r}: not a JSON object")
                )
            else:
                kept.append(row)
                self.keys |= dict.fromkeys(record if len(self.keys) < 200 else ())
        columns = {}
        for name in self._wanted:
            folded = fold(name)
            values = (record.get(name, record.get(folded)) for record in records)
            columns[name] = pyarrow.array(map(_field, values), pyarrow.string(), size=len(records))
        return Chunk(columns, np.array(kept, np.int64), broken)


def _field(value: Any) -> bytes | None:
    if value is None:
        return None
    text = json.dumps(value) if isinstance(value, list | dict) else as_text(value)
    return text.encode(errors="backslashreplace")


def read_json_lines(stream: Any, wanted: list[str]) -> Iterator[Chunk]:
    """Chunks of a whole file."""
    parser, checked, more = LineParser(wanted), False, True
    while more:
        chunk = parser.feed(data := stream.read(_BLOCK))
        if not checked and (checked := bool(parser.keys)):
            folded = {fold(key): key for key in parser.keys}
            find_columns(wanted, list(folded.values()))
        more = bool(data)
        yield chunk
