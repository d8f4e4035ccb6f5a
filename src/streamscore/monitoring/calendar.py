"""The days of a time zone, in panes."""

from __future__ import annotations

import datetime as dt
import functools
import math
import zoneinfo

import numpy as np

from ..inputs.times import SECOND, as_datetime, duration_text
from ..kernels.types import Ints

DAY = 86_400 * SECOND
WEEK_DAYS = 7
FIRST_MONDAY = 4
"""Days are numbered from 1 January 1970, which was a Thursday."""

_EPOCH = dt.datetime(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = ((day - _EPOCH).days for day in (dt.datetime.min, dt.datetime.max))
_SAMPLE_DAYS = [(dt.datetime(2025, month, 15) - _EPOCH).days for month in range(1, 13)]
"""They show a zone's offsets. The year is fixed, so that a saved monitor always opens again."""


class Calendar:
    """A day runs from one local midnight to the next, so it may have 23 or 25 hours."""

    def __init__(self, zone: str, step: int) -> None:
        self._zone, self._step = _named_zone(zone), step
        offsets = [_offset(self._zone, day) for day in _SAMPLE_DAYS]
        self._longest_step = math.gcd(DAY, *offsets)
        self._require_fit(self._longest_step)
        self.clock_change = (max(offsets) - min(offsets)) // step
        """The panes by which daylight saving moves the clocks."""

    def _require_fit(self, longest_step: int) -> None:
        if longest_step % self._step:
            raise ValueError(
                f"midnight in {self._zone} does not fall on a step of {duration_text(self._step)}; "
                f"choose a step that divides {duration_text(longest_step)}"
            )

    def start_of(self, day: int) -> int:
        """A day's first pane. Under an offset of long ago, that may start after midnight."""
        return -((_offset(self._zone, day) - day * DAY) // self._step)

    def exact_start_of(self, day: int) -> int:
        """The same, but that is refused."""
        self._require_fit(math.gcd(self._longest_step, _offset(self._zone, day)))
        return self.start_of(day)

    def day_of(self, pane: int) -> int:
        """The day in which a pane starts."""
        day = pane * self._step // DAY + 1  # No zone is further ahead of UTC.
        while self.start_of(day) > pane:
            day -= 1
        return day

    def day_starts(self, panes: Ints) -> Ints:
        """The first pane of the day of each of some ascending panes."""
        starts, done = np.empty_like(panes), 0
        while done < len(panes):
            day = self.day_of(panes.item(done))
            end = int(panes.searchsorted(self.start_of(day + 1)))
            starts[done:end], done = self.start_of(day), end
        return starts

    def next_midnight(self, pane: int) -> int:
        """The first pane from this one on with which a day starts."""
        return self.start_of(self.day_of(pane - 1) + 1)

    def is_midnight(self, pane: int) -> bool:
        """Whether a day starts with this pane."""
        return self.next_midnight(pane) == pane

    def local_time(self, pane: int) -> dt.datetime:
        """When a pane starts."""
        return as_datetime(pane * self._step).astimezone(self._zone)


def _named_zone(name: str) -> dt.tzinfo:
    if name == "UTC":  # It needs no database of zones, which some systems lack.
        return dt.UTC
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, OSError, TypeError, ValueError):
        raise ValueError(
            f"zone must be the name of a time zone, such as 'Europe/Paris', not {name!r}; "
            "if this system has no zones at all, install the tzdata package"
        ) from None


@functools.lru_cache(maxsize=4096)
def _offset(zone: dt.tzinfo, day: int) -> int:
    """How far the zone is ahead of UTC as a day begins. Where clocks skip midnight, just before."""
    offset = zone.utcoffset(_EPOCH + dt.timedelta(min(max(day, _FIRST_DAY), _LAST_DAY)))
    assert offset is not None
    return offset // dt.timedelta(microseconds=1)
