"""CSV and its relatives. Every field is read as text, so no type is ever guessed from a sample."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from pyarrow import compute

from .chunk import Chunk, Dialect, Problem, find_columns
from .quotes import ADVICE, QuoteCheck
from .spelling import fold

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


def read_delimited(
    stream: Any, head: bytes, wanted: list[str], dialect: Dialect
) -> Iterator[Chunk]:
    """Chunks of the rows below the header. Blank rows are left out."""
    encoding = dialect.encoding
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    if not text.strip():
        raise ValueError("the file is empty")
    if "\0" in text[:200]:
        raise ValueError(f"this is not {encoding} text; if it is UTF-16, pass --encoding utf-16")
    csv.field_size_limit(_BLOCK)
    header, separator, names = _find_header(text, wanted)
    positions = find_columns(wanted, names)
    keys = [str(position) for position in range(len(names))]
    quotes = QuoteCheck(separator, len(names), positions.values(), dialect.quotes is None)
    odd: list[Any] = []

    def on_odd_row(row: Any) -> str:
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
                problems.append(Problem(row.number, f"{row.text[:80]!r}: {fields}"))
        return problems

    if len(text.splitlines()) == header and len(head) < _BLOCK // 2:
        return
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK,
            skip_rows=header,
            column_names=keys,
            encoding=codecs.lookup(encoding).name,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=dialect.quotes is not False and '"',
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
                rows = np.setdiff1d(rows, [row.number for row in odd], True)[: len(batch)]
            start = int(rows[-1]) + 1 if len(rows) else start
            quotes.check_batch(batch, rows)
            if (filled := _filled_rows(batch)) is not None:
                batch, rows = batch.filter(filled), rows[filled]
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
