"""CSV and its relatives. Every field is read as text, so no type is ever guessed from a sample."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from pyarrow import compute

from ..spelling import fold
from .chunk import Chunk, Problem, find_columns

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 100
_BLOCK = 2 << 20


def _find_header(text: str, wanted: list[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give the most wanted columns, and the names on that line."""
    best: tuple[Any, ...] = ()
    for number, line in enumerate(itertools.islice(io.StringIO(text, None), _MOST_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            found = len(set(map(fold, wanted)) & set(map(fold, names)))
            merit = found, sum(bool(name.strip()) for name in names)
            if not best or merit > best[0]:
                best = merit, number, separator, names
        if best[0][0] == len(set(map(fold, wanted))):
            break
    return best[1:]


def read_delimited(stream: Any, head: bytes, wanted: list[str], encoding: str) -> Iterator[Chunk]:
    """Chunks of the rows below the header. Blank rows are left out."""
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    if not text.strip():
        raise ValueError("the file is empty")
    if "\0" in text[:200]:
        raise ValueError(f"this is not {encoding} text; if it is UTF-16, pass --encoding utf-16")
    csv.field_size_limit(_BLOCK)
    header, separator, names = _find_header(text, wanted)
    positions = find_columns(wanted, names)
    keys = [str(position) for position in range(len(names))]
    skipped: list[int] = []
    broken: list[Problem] = []

    def on_odd_row(row: Any) -> str:
        skipped.append(row.number)
        if row.text.replace(separator, "").strip():
            fields = f"{row.actual_columns} fields where the header has {row.expected_columns}"
            broken.append(Problem(row.number, f"{row.text[:80]!r}: {fields}"))
        return "skip"

    if len(text.splitlines()) == header and len(head) < _BLOCK // 2:
        return
    reader = pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK,
            skip_rows=header,
            column_names=keys,
            encoding=codecs.lookup(encoding).name,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_odd_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pyarrow.binary())),
    )
    start = header + 1
    for batch in reader:
        rows = np.arange(start, start + len(batch) + len(skipped))
        rows = np.setdiff1d(rows, skipped, assume_unique=True)[: len(batch)] if skipped else rows
        start = int(rows[-1]) + 1 if len(rows) else start
        skipped[:] = [number for number in skipped if number >= start]
        if (filled := _filled_rows(batch)) is not None:
            batch, rows = batch.filter(filled), rows[filled]
        try:
            columns = {name: batch[keys[i]].cast(pyarrow.string()) for name, i in positions.items()}
        except pyarrow.ArrowInvalid:
            raise ValueError(
                "this is not UTF-8 text; name its encoding, as in --encoding cp1252"
            ) from None
        found, broken[:] = broken.copy(), []
        yield Chunk(columns, rows, found)
    yield Chunk({}, np.empty(0, np.int64), broken)


def _filled_rows(batch: Any) -> Any:
    """Which rows hold more than separators and spaces, or None if all do."""
    blank = None
    for column in batch.columns:
        text = column.view(pyarrow.string())
        empty = compute.equal(compute.binary_length(compute.ascii_trim_whitespace(text)), 0)
        blank = empty if blank is None else compute.and_(blank, empty)
        if not blank.true_count:
            return None
    return ~np.asarray(blank)
