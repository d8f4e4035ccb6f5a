"""A column of a file as times."""

from __future__ import annotations

import contextlib
import datetime as dt
import time

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..inputs.times import SECOND, instant
from ..kernels.types import Array
from .chunk import Ambiguous
from .numbers import matches

# A date's marks and spaces become slashes before it meets these. %b takes full names too.
_PLAIN_DATES = ("%Y/%m/%d", "%Y/%b/%d", "%d/%b/%Y", "%b/%d/%Y")
_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p")
_DATE_AND_CLOCK = r"(?s)^(?P<date>.*?)(?:[T, ]+(?P<clock>\d\d?:.*))?$"

_EPOCH, _NOT_A_TIME = np.datetime64("1970", "us"), np.datetime64("NaT", "us")
_LEAST_SECONDS = 1e8  # In 1973. Smaller numbers are day numbers or the digits of a date.
_LEAST_MILLISECONDS = 1e12  # In 2001.
_YEAR = 366 * 86_400
_EITHER_ORDER = "the day or the month may come first; pass --time-format, as in '%d/%m/%Y %H:%M'"


class Dates:
    """Reads one column of one file, and remembers whether it puts the day or the month first.

    In an endless stream one odd date must not decide that, so there each is read ``alone``.
    """

    def __init__(self, time_format: str | None, *, alone: bool = False) -> None:
        self._format, self._alone = time_format, alone
        self._day_first: bool | None = None

    def __call__(self, values: pyarrow.Array) -> Array:
        """UTC times, with NaT for whatever is missing or unreadable."""
        if types.is_timestamp(values.type) or types.is_date(values.type):
            return np.asarray(values).astype("M8[us]")
        if types.is_nested(values.type):
            return np.full(len(values), _NOT_A_TIME)
        numeric = types.is_integer(values.type) or types.is_floating(values.type)
        if numeric and self._format is None:
            times = _since_1970(np.asarray(values))
            if not np.isnat(times).any():
                return times
        text = compute.utf8_trim_whitespace(values.cast(pyarrow.string()))
        if self._format is not None:
            return _one_by_one(text, self._format)
        for zone in (None, "UTC"):
            with contextlib.suppress(pyarrow.ArrowInvalid):
                return np.asarray(text.cast(pyarrow.timestamp("us", zone)))
        coded = compute.utf8_upper(text.fill_null("")).dictionary_encode()
        codes = np.asarray(coded.indices)
        try:
            return np.asarray(self._in_any_format(coded.dictionary)[codes])
        except Ambiguous as error:
            raise Ambiguous(int((codes == error.index).argmax()), str(error)) from None

    def _in_any_format(self, text: pyarrow.Array) -> Array:
        numeric = matches(text, r"^\d+(\.\d*)?(E\+?\d+)?$") & ~matches(text, r"^\d{8}$")
        times = _since_1970(
            np.asarray(compute.if_else(numeric, text, None).cast(pyarrow.float64()))
        )
        Ambiguous.refuse(
            numeric & np.isnat(times),
            "a number must be seconds or milliseconds since 1970, not a spreadsheet's day "
            "number; for digits of a date, pass --time-format, as in '%Y%m%d%H'",
        )
        if not numeric.all():
            date, clock = compute.extract_regex(text, _DATE_AND_CLOCK).flatten()
            times = np.where(numeric, times, self._midnights(date) + _since_midnight(clock))
        # Arrow lacks the rarer forms of ISO 8601, such as 20240331T1200 and 2024-W13-7.
        times[np.isnat(times)] = _one_by_one(text.filter(np.isnat(times)), None)
        return times

    def _midnights(self, text: pyarrow.Array) -> Array:
        slashed = compute.replace_substring_regex(text, r"[-/., ]+", "/")
        slashed = compute.replace_substring(slashed, "SEPT/", "SEP/")
        plain = _parse(slashed, *_PLAIN_DATES)
        day_first, month_first = _parse(slashed, _DAY_FIRST), _parse(slashed, _MONTH_FIRST)
        by_day, by_month = ~np.isnat(day_first), ~np.isnat(month_first)
        Ambiguous.refuse(  # Arrow would take 24 for the year 24.
            (by_day | by_month | ~np.isnat(plain)) & ~matches(slashed, r"^\d{4}/|/\d{4}$"),
            "the year is unclear; pass --time-format, as in '%d/%m/%y'",
        )
        only_by_day, only_by_month = by_day & ~by_month, by_month & ~by_day
        order_matters = (by_day | by_month) & (day_first != month_first)
        undotted = ~matches(text, r"^\d+\.")  # Dots go with the day first.
        if self._alone:
            Ambiguous.refuse(order_matters & by_day & by_month & undotted, _EITHER_ORDER)
            return np.where(np.isnat(plain), np.where(by_day, day_first, month_first), plain)
        if self._day_first is None and only_by_day.any() != only_by_month.any():
            self._day_first = bool(only_by_day.any())
        if self._day_first is None and order_matters.any():
            Ambiguous.refuse(order_matters & undotted, _EITHER_ORDER)
            self._day_first = True
        contrary = only_by_month if self._day_first else only_by_day
        Ambiguous.refuse(contrary, "other dates have day and month the other way round")
        return np.where(np.isnat(plain), day_first if self._day_first else month_first, plain)


def _parse(text: pyarrow.Array, *formats: str) -> Array:
    """Each text by the first of the formats that fits it."""
    coded = text.dictionary_encode()
    distinct = coded.dictionary
    attempts = (compute.strptime(distinct, form, "us", error_is_null=True) for form in formats)
    times = compute.coalesce(*(attempt.cast(pyarrow.timestamp("us")) for attempt in attempts))
    # Older releases of Arrow roll 31 February over into the first days of March.
    rolled = matches(distinct, r"(^|/)(29|30|31)(/|$)") & (np.asarray(compute.day(times)) <= 3)
    return np.asarray(np.where(rolled, _NOT_A_TIME, times)[np.asarray(coded.indices)])


def _since_midnight(clock: pyarrow.Array) -> Array:
    """Times of day as spans from midnight in UTC. An empty one is midnight."""
    fraction = compute.extract_regex(clock, r":\d\d:\d\d[.,](?P<digits>\d{1,6})").flatten()[0]
    micros = compute.utf8_rpad(fraction.fill_null(""), 6, "0").cast(pyarrow.int64())
    bare = compute.replace_substring_regex(clock, r"(:\d\d:\d\d)[.,]\d+| |(Z|UTC|GMT)$", r"\1")
    dated = compute.utf8_replace_slice(bare, 0, 0, "1970 ")
    formats = [f"%Y {form}{zone}" for form in ("", *_CLOCKS) for zone in ("", "%z")]
    return np.asarray(_parse(dated, *formats) - _EPOCH + np.asarray(micros, "m8[us]"))


def _since_1970(numbers: Array) -> Array:
    """Seconds from 1973, or milliseconds from 2001, up to next year. Anything else is NaT."""
    seconds = np.where(numbers >= _LEAST_MILLISECONDS, numbers / 1000, numbers).astype(float)
    likely = (seconds >= _LEAST_SECONDS) & (seconds < time.time() + _YEAR)
    return np.asarray(np.rint(np.where(likely, seconds, np.nan) * SECOND).astype("M8[us]"))


def _one_by_one(text: pyarrow.Array, form: str | None) -> Array:
    """By Python's strptime, which has codes that Arrow lacks, or without a format as ISO 8601."""
    coded = text.fill_null("").dictionary_encode()
    times = np.full(len(coded.dictionary), _NOT_A_TIME)
    for code, spelling in enumerate(coded.dictionary.to_pylist()):
        with contextlib.suppress(ValueError):
            times[code] = instant(dt.datetime.strptime(spelling, form) if form else spelling)
    return np.asarray(times[np.asarray(coded.indices)])
