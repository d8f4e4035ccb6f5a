"""CSV and its relatives. Every field is read as text, so no type is ever guessed from a sample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import BinaryIO, cast

import numpy as np
import pyarrow.csv
from pyarrow import compute

from ..kernels.types import Array
from .chunk import BLOCK, NOT_UTF8, SHOWN, Chunk, Dialect, Problem
from .columns import Wanted, find_columns, take_columns
from .header import find_header
from .quotes import ADVICE, QuoteCheck, StandardQuotes

_MISFIT = (
    "the rows do not fit the header; put quotes around fields that hold the separator, "
    "or name every column in order with --header"
)


def read_delimited(
    stream: BinaryIO, head: str, wanted: Wanted, dialect: Dialect
) -> Iterator[Chunk]:
    """Chunks of the rows below the header, from UTF-8. Blank rows are left out."""
    header = find_header(head, wanted, dialect)
    separator, names = header.separator, header.names
    positions = sorted({place.position for place in find_columns(wanted, names).values()})
    keys = [str(position) for position in range(len(names))]
    quotes = QuoteCheck(separator, len(names), positions, dialect.quotes is None)
    if dialect.quotes is not False:
        stream = cast(BinaryIO, StandardQuotes(stream, separator))
    extra_lines = header.lines - header.row  # Arrow counts the header's lines as rows.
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
            quotes.check_text(row.number - extra_lines, row.text)
            if row.text.replace(separator, "").strip():
                fields = f"{row.actual_columns} fields where the header has {len(names)}"
                description = f"{row.text[:SHOWN]!r}: {fields}"
                problems.append(Problem(row.number - extra_lines, description, _MISFIT))
        return problems

    if len(head.splitlines()) == header.lines and len(head) < BLOCK // 2:
        return
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=BLOCK, skip_rows=header.lines, column_names=keys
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
    start = header.lines + 1
    try:
        for batch in pyarrow.csv.open_csv(stream, *options):
            rows = np.arange(start, start + len(batch) + len(odd))
            if odd:
                rows = np.setdiff1d(rows, [row.number for row in odd], assume_unique=True)[
                    : len(batch)
                ]
            start = int(rows[-1]) + 1 if len(rows) else start
            rows = rows - extra_lines
            quotes.check_batch(batch, rows)
            blank = _blank_rows(batch)
            if blank.any():
                batch, rows = batch.filter(~blank), rows[~blank]
            text = [batch.column(i).cast(pyarrow.string()) for i in positions]
            table = pyarrow.record_batch(text, [names[i] for i in positions])
            columns = take_columns(wanted, table)
            yield Chunk(columns, rows, broken_before(start), separator == ";")
    except pyarrow.ArrowInvalid as error:
        if "straddl" in str(error):
            raise ValueError(f"row {start} or one soon after is over 2 MB; {ADVICE}") from None
        if "UTF8" in str(error) or "\ufffd" in str(error):
            raise ValueError(NOT_UTF8) from None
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
