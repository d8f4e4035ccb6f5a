"""Times and durations as whole microseconds. Times count from the epoch, and naive ones are UTC."""

from __future__ import annotations

import datetime as dt
import numbers
import re
from typing import Any, TypeAlias

import numpy as np

from ..kernels.types import Ints
from ..state.labels import is_missing, is_real
from .columns import Column
from .errors import Fault, InputError

Duration: TypeAlias = "str | float | dt.timedelta | np.timedelta64"

SECOND = 1_000_000
_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "min": 60, "s": 1}
_SPELLINGS = r"(w|weeks?)|(d|days?)|(h|hrs?|hours?)|((?-i:m)|mins?|minutes?)|(s|secs?|seconds?)"
_TERM = rf"(?i)\s*(\d+(?:\.\d+)?)\s*(?:{_SPELLINGS})(?![a-z])\s*"
_DATE_UNITS = ("Y", "M", "W", "D")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_TICK = dt.timedelta(microseconds=1)
_EARLIEST, _LATEST = -62_135_596_800, 253_402_300_799  # The years 1 to 9999, in seconds.
BEGINNING = _EARLIEST * SECOND
"""No time is earlier."""
_END = (_LATEST + 1) * SECOND
_NOT_A_TIME = Fault(
    "not_a_time",
    "it is not a time",
    "give a datetime, ISO 8601 text, or seconds (not milliseconds) since 1970",
)


def duration(name: str, value: Duration) -> int:
    """A positive span, from text such as "5min" or "1h30min", a timedelta, or seconds."""
    seconds = 0.0
    if isinstance(value, str) and not re.sub(_TERM, "", value):
        for amount, *units in re.findall(_TERM, value):
            seconds += float(amount) * next(
                s for s, u in zip(_UNITS.values(), units, strict=True) if u
            )
    elif isinstance(value, dt.timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, np.timedelta64):
        seconds = float(value / np.timedelta64(1, "s"))
    elif isinstance(value, numbers.Real):
        seconds = float(value)
    if not 1e-6 <= seconds <= _LATEST:
        raise ValueError(
            f"{name} must be a positive duration such as '30s', '5min', '1h', '7d' or '1w', "
            f"a timedelta, or seconds, not {value!r}"
        )
    return round(seconds * SECOND)


def duration_text(ticks: int) -> str:
    """A span in its largest whole unit, up to days."""
    for unit, seconds in list(_UNITS.items())[1:]:
        if ticks % (seconds * SECOND) == 0:
            return f"{ticks // (seconds * SECOND)}{unit}"
    return f"{ticks / SECOND}s"


def instant(value: Any) -> int | None:
    """One time, or None if ``value`` is not one."""
    if isinstance(value, float | int) and not isinstance(value, bool):
        return round(value * SECOND) if _EARLIEST <= value <= _LATEST else None
    if isinstance(value, str):
        try:
            value = dt.datetime.fromisoformat(value.strip())
        except ValueError:
            return None
    if isinstance(value, dt.datetime):
        if type(value) is not dt.datetime and is_missing(value):
            return None
        ticks = (value - (_NAIVE_EPOCH if value.tzinfo is None else _EPOCH)) // _TICK
        return ticks if BEGINNING <= ticks < _END else None  # An offset can take it past either.
    if isinstance(value, dt.date):
        return (value - _EPOCH.date()) // _TICK
    if isinstance(value, np.datetime64):
        return instant(value.astype("M8[us]").item()) if not np.isnat(value) else None
    return (
        instant(float(value))
        if is_real(value) and not isinstance(value, bool | np.bool_ | np.timedelta64)
        else None
    )


def instants(source: Column) -> Ints:
    """The times of a flat column."""
    given = source.plain()
    if given.dtype.kind == "M":
        ticks = given.astype("M8[us]").view(np.int64)
        good = (ticks >= _EARLIEST * SECOND) & (ticks <= _LATEST * SECOND)
    elif given.dtype.kind in "iuf":
        seconds = given.astype(np.float64)
        good = (seconds >= _EARLIEST) & (seconds <= _LATEST)
        ticks = np.rint(np.where(good, seconds, 0) * SECOND).astype(np.int64)
    else:
        parsed = list(map(instant, given.tolist()))
        good = np.array([tick is not None for tick in parsed], bool)
        ticks = np.array([tick or 0 for tick in parsed], np.int64)
    if not good.all():
        row = int(good.argmin())
        raise InputError(source.name, (row,), source.item(row), _NOT_A_TIME)
    return ticks


def is_date(value: Any) -> bool:
    """Whether a time has no time of day, by its type or its spelling."""
    if isinstance(value, np.datetime64):
        return np.datetime_data(value.dtype)[0] in _DATE_UNITS
    if isinstance(value, str):
        try:
            value = dt.date.fromisoformat(value.strip())
        except ValueError:
            return False
    return isinstance(value, dt.date) and not isinstance(value, dt.datetime)


def as_datetime(ticks: int) -> dt.datetime:
    """A time as an aware datetime."""
    return _EPOCH + ticks * _TICK
