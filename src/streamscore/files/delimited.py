"""CSV and its relatives. Every field is read as text, so no type is ever guessed from a sample."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import math
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow.csv
from pyarrow import compute

from ..kernels.types import Array
from .chunk import BLOCK, SHOWN, Chunk, Dialect, Problem, find_columns
from .quotes import ADVICE, QuoteCheck
from .spelling import fold

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 100


class Header(NamedTuple):
    """The line that names the columns."""

    line: int
    separator: str
    names: list[str]


def _find_header(text: str, wanted: list[str]) -> Header:
    """The first line with all the wanted columns, or else the likeliest one, for the message."""
    sought, candidates = set(map(fold, wanted)), []

    def merit(header: Header) -> tuple[int, int]:
        names = [fold(name) for name in header.names if name.strip()]
        return len(sought.intersection(names)), len(names)

    for number, line in enumerate(itertools.islice(io.StringIO(text, None), _MOST_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            candidates.append(Header(number, separator, names))
        best = max(candidates, key=merit)
        if sought <= set(map(fold, best.names)):
            break
    return best


def read_delimited(
    stream: BinaryIO, head: bytes, wanted: list[str], dialect: Dialect
) -> Iterator[Chunk]:
    """Chunks of the rows below the header. Blank rows are left out."""
    encoding = dialect.encoding
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    if not text.strip():
        raise ValueError("the file is empty")
    if "\0" in text[:SHOWN]:
        raise ValueError(f"this is not {encoding} text; if it is UTF-16, pass --encoding utf-16")
    csv.field_size_limit(BLOCK)
    header, separator, names = _find_header(text, wanted)
    positions = find_columns(wanted, names)
    keys = [str(position) for position in range(len(names))]
    quotes = QuoteCheck(separator, len(names), positions.values(), dialect.quotes is None)
    odd: list[pyarrow.csv.InvalidRow] = []

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    def broken_before(stop: float) -> list[Problem]:
        """Take the rows with too few or too many fields off the list."""
        taken = [row for row in odd if row.number < stop]
        del odd[: len(taken)]
        problems = []
        for row in taken:
            quotes.check_text(row.number, row.text)
            if row.text.replace(separator, "").strip():
                fields = f"{row.actual_columns} fields where the header has {len(names)}"
                problems.append(Problem(row.number, f"{row.text[:SHOWN]!r}: {fields}"))
        return problems

    if len(text.splitlines()) == header and len(head) < BLOCK // 2:
        return
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=BLOCK,
            skip_rows=header,
            column_names=keys,
            encoding=codecs.lookup(encoding).name,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=False if dialect.quotes is False else '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_odd_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pyarrow.binary())),
    )
    start = header + 1
    try:
        for batch in pyarrow.csv.open_csv(stream, *options):
            rows = np.arange(start, start + len(batch) + len(odd))
            if odd:
                rows = np.setdiff1d(rows, [row.number for row in odd], assume_unique=True)[
                    : len(batch)
                ]
            start = int(rows[-1]) + 1 if len(rows) else start
            quotes.check_batch(batch, rows)
            blank = _blank_rows(batch)
            if blank.any():
                batch, rows = batch.filter(~blank), rows[~blank]
            columns = {name: batch[keys[i]].cast(pyarrow.string()) for name, i in positions.items()}
            yield Chunk(columns, rows, broken_before(start), separator == ";")
    except pyarrow.ArrowInvalid as error:
        if "straddl" in str(error):
            raise ValueError(f"row {start} or one soon after is over 2 MB; {ADVICE}") from None
        if "UTF8" in str(error) or "\ufffd" in str(error):
            raise ValueError(
                "this is not UTF-8 text; name its encoding, as in --encoding cp1252"
            ) from None
        raise
    yield Chunk({}, np.empty(0, np.int64), broken_before(math.inf))


def _blank_rows(batch: pyarrow.RecordBatch) -> Array:
    """Which rows hold nothing but separators and spaces."""
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        trimmed = compute.ascii_trim_whitespace(column.view(pyarrow.string()))
        blank &= np.asarray(compute.binary_length(trimmed)) == 0
        if not blank.any():
            break
    return blank
