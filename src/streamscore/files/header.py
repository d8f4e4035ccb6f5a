"""The header of a delimited file: where it is, its separator, and the name of each field."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from .chunk import BLOCK, SHOWN, Dialect
from .columns import NoColumn, Wanted, fold_name, readings
from .quotes import QuoteCheck, StandardQuotes, looks_numeric

_SEPARATORS = ",;\t|\x01"  # The last is Hive's.
_MOST_TITLE_LINES = 100
_MOST_HEADER_LINES = 100
_SAMPLE_ROWS = 100  # Enough to tell row names from a row with a stray separator.


class Header(NamedTuple):
    """What stands above the rows."""

    row: int
    """Its number as a spreadsheet counts, or 0 if the file has none."""
    lines: int
    """The lines up to its end. A cell may take up several."""
    separator: str
    names: list[str]


def find_header(text: str, wanted: Wanted, dialect: Dialect) -> Header:
    """The first row with all the wanted columns, or else the likeliest one, for the message."""
    csv.field_size_limit(BLOCK)
    most = _MOST_TITLE_LINES + _MOST_HEADER_LINES + _SAMPLE_ROWS
    lines = list(itertools.islice(io.StringIO(text, None), most))
    if dialect.header:
        return _named_by_user(lines, list(dialect.header))
    header = _search(lines, _SEPARATORS, wanted, dialect)
    if _count(header, wanted) < len(wanted.required):
        spaced = _search(lines, " ", wanted, dialect)  # Last, as any title is split by spaces.
        if _count(spaced, wanted) == len(wanted.required) and _fits_rows(spaced, lines):
            header = spaced
    if wanted.required and not _count(header, wanted):
        _refuse_unnamed(header, lines, wanted.required[0])
    if header.lines > header.row:
        check = QuoteCheck(header.separator, len(header.names), (), dialect.quotes is None)
        check.check_text(header.row, "".join(lines[header.row - 1 : header.lines]))
    return _with_unnamed_field(header, lines)


def _refuse_unnamed(likeliest: Header, lines: list[str], name: str) -> None:
    """Say why no row has any of the wanted names."""
    remedy = "name its columns in order, as in --header label,score, or write it with one"
    first = max((_rows(lines, mark, 1)[0] for mark in _SEPARATORS), key=len)
    if any(map(looks_numeric, likeliest.names)) and any(map(looks_numeric, first)):
        shown = likeliest.separator.join(first)[:SHOWN]
        raise ValueError(f"the file seems to have no header, as it starts with {shown!r}; {remedy}")
    raise ValueError(f"{NoColumn(name, likeliest.names)}. If the file has no header, {remedy}")


def _rows(lines: Iterable[str], separator: str, most: int = _SAMPLE_ROWS) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return list(itertools.islice(filter(None, reader), most))


def _count(header: Header, wanted: Wanted) -> int:
    """How many of the required columns a header has."""
    names = set(map(fold_name, header.names))
    return sum(
        any(fold_name(column) in names for column, _ in readings(name)) for name in wanted.required
    )


def _search(lines: list[str], separators: str, wanted: Wanted, dialect: Dialect) -> Header:
    def merit(header: Header) -> tuple[int, int]:
        return _count(header, wanted), sum(bool(name.strip()) for name in header.names)

    best = Header(0, 0, separators[0], [])
    for start in range(min(len(lines), _MOST_TITLE_LINES)):
        best = max(best, *(_row_at(lines, start, mark, dialect) for mark in separators), key=merit)
        if best.names and _count(best, wanted) == len(wanted.required):
            break
    return best


def _row_at(lines: list[str], start: int, separator: str, dialect: Dialect) -> Header:
    line = lines[start].removeprefix("# ") if lines[start][2:3].isalpha() else lines[start]
    if dialect.quotes is not False:
        with contextlib.suppress(csv.Error):  # A quote that never closes is a stray one.
            rest = lines[start + 1 : start + _MOST_HEADER_LINES]
            reader = csv.reader(
                [line, *rest], delimiter=separator, skipinitialspace=True, strict=True
            )
            names = next(reader)
            return Header(start + 1, start + reader.line_num, separator, names)
    names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return Header(start + 1, start + 1, separator, names)


def _fits_rows(header: Header, lines: list[str]) -> bool:
    rows = _rows(lines[header.lines :], header.separator, 1)
    return all(len(row) >= len(header.names) for row in rows)


def _named_by_user(lines: list[str], names: list[str]) -> Header:
    """A header as given. A first line that repeats it is left out, as some parts may have one."""
    splits = {mark: _rows(lines, mark, 1)[0] for mark in _SEPARATORS + " "}
    separator = min(splits, key=lambda mark: abs(len(splits[mark]) - len(names)))
    first = set(map(fold_name, splits[separator])) - {""}
    repeated = int(len(first) >= min(2, len(names)) and first <= set(map(fold_name, names)))
    return Header(repeated, repeated, separator, names)


def _with_unnamed_field(header: Header, lines: list[str]) -> Header:
    """Allow for rows that all have one field more: an empty last one, or R's row names."""
    below = "".join(lines[header.lines :])
    standard = StandardQuotes(io.BytesIO(below.encode()), header.separator).read()
    rows = _rows(io.StringIO(standard.decode(errors="replace")), header.separator)
    whole = rows[:-1] if len(rows) > 2 else rows  # The sample may end in the middle of a row.
    if {len(row) for row in whole} != {len(header.names) + 1}:
        return header
    firsts = {row[0] for row in rows}
    quoted = below.startswith('"')
    row_names = len(firsts) == len(rows) and (quoted or not firsts <= {"0", "1"})
    if any(row[-1].strip() for row in whole):
        return header._replace(names=["", *header.names]) if row_names else header
    if row_names and (quoted or all(map(str.isdecimal, firsts))):
        return header  # It may be either, so the rows are refused until --header settles it.
    return header._replace(names=[*header.names, ""])
