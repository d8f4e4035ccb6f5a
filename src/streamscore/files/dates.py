"""A column of a file as times."""

from __future__ import annotations

import contextlib
import datetime as dt
import re
import time
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..inputs.times import instant
from ..kernels.types import Array
from .chunk import Ambiguous

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4})"
    r"(?:[t ,]+(?P<hour>\d{1,2})(?P<rest>:[\d:.,]+)"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|[+-][\d:]+)?)?"
)
_NOT_A_TIME = np.iinfo(np.int64).min


class Dates:
    """Reads one column of one file, and remembers whether it puts the day or the month first."""

    def __init__(self, time_format: str | None) -> None:
        self._format = time_format
        self._day_first: bool | None = None

    def __call__(self, values: Any) -> Array:
        """UTC times, with NaT for whatever is missing or unreadable."""
        if types.is_timestamp(values.type) or types.is_date(values.type):
            return np.asarray(values).astype("M8[us]")
        if types.is_nested(values.type):
            return np.full(len(values), _NOT_A_TIME).view("M8[us]")
        if self._format is None and (
            types.is_integer(values.type) or types.is_floating(values.type)
        ):
            seconds = _epoch_seconds(np.asarray(values).astype(float))
            if not np.isnan(seconds).any():
                return np.asarray(np.rint(seconds * 1e6), np.int64).view("M8[us]")
        text = compute.utf8_trim_whitespace(values.cast(pyarrow.string()))
        for zone in (None, "UTC") if self._format is None else ():
            with contextlib.suppress(pyarrow.ArrowInvalid):
                return np.asarray(text.cast(pyarrow.timestamp("us", zone)))

        coded = text.fill_null("").dictionary_encode()
        spellings, codes = coded.dictionary.to_pylist(), np.asarray(coded.indices)
        if self._format is None and self._day_first is None:
            self._day_first = _day_comes_first(spellings)
        ticks = []
        for code, spelling in enumerate(spellings):
            try:
                tick = self._read(spelling)
            except Ambiguous as error:
                raise Ambiguous(int((codes == code).argmax()), str(error)) from None
            except ValueError:
                tick = None
            ticks.append(_NOT_A_TIME if tick is None else tick)
        return np.asarray(np.take(ticks, codes), np.int64).view("M8[us]")

    def _read(self, text: str) -> int | None:
        if self._format is not None:
            return instant(dt.datetime.strptime(text, self._format))
        if (
            tick := instant(text) if len(text) == 8 or "-" in text or "T" in text else None
        ) is not None:
            return tick
        if re.fullmatch(r"\d+(\.\d*)?(e\+?\d+)?", text):
            if np.isnan(seconds := float(_epoch_seconds(float(text)))):
                raise Ambiguous(
                    0,
                    "a number must be seconds or milliseconds since 1970, not a spreadsheet's day "
                    "number; for digits of a date, pass --time-format, as in '%Y%m%d%H'",
                )
            return instant(seconds)
        found = _DATE.fullmatch(text.lower())
        return None if found is None else instant(f"{self._date(found)}{_time_of_day(found)}")

    def _date(self, found: re.Match[str]) -> dt.date:
        a, b, c = found["a"], found["b"], found["c"]
        if a.isdecimal() and len(a) == 4:
            year, month, day = a, b, c
        elif len(c) != 4:
            raise Ambiguous(0, "the year is unclear; pass --time-format, as in '%d/%m/%y'")
        elif a.isalpha() or b.isalpha() or int(a) == int(b):
            year, month, day = (c, a, b) if a.isalpha() else (c, b, a)
        elif self._day_first is None and found["mark"] != ".":
            raise Ambiguous(
                0, "the day or the month may come first; pass --time-format, as in '%d/%m/%Y %H:%M'"
            )
        else:
            self._day_first = self._day_first is not False  # Dots go with the day first.
            year, month, day = (c, b, a) if self._day_first else (c, a, b)
            if int(month) > 12 >= int(day):
                raise Ambiguous(0, "other dates have day and month the other way round")
        return dt.date(
            int(year), _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month), int(day)
        )


def _epoch_seconds(numbers: Array | float) -> Array:
    """Seconds from 1973, or milliseconds from 2001, up to next year. Anything else is NaN."""
    seconds = np.where(numbers >= 1e12, numbers / 1000, numbers)
    return np.where((seconds >= 1e8) & (seconds < time.time() + 366 * 86_400), seconds, np.nan)


def _day_comes_first(spellings: list[str]) -> bool | None:
    """What the dates themselves say, by a part over 12. None if they are silent or disagree."""
    matches = (re.match(r"(\d\d?)[-/. ](\d\d?)[-/. ]\d{4}", text) for text in spellings)
    pairs = [(int(found[1]), int(found[2])) for found in matches if found]
    verdicts = {a > 12 for a, b in pairs if max(a, b) > 12 >= min(a, b)}
    return verdicts.pop() if len(verdicts) == 1 else None


def _time_of_day(found: re.Match[str]) -> str:
    if found["hour"] is None:
        return ""
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    zone = found["zone"] if found["zone"] and found["zone"][0] in "+-" else ""
    return f"T{hour:02d}{found['rest']}{zone}"
