"""How a monitor cuts time into panes, and which panes a span of time covers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..inputs.arrays import column
from ..inputs.columns import Column
from ..inputs.times import (
    BEGINNING,
    SECOND,
    Duration,
    as_datetime,
    duration,
    duration_text,
    instant,
    instants,
    is_date,
)
from ..kernels.types import Ints
from ..state.labels import whole_number
from .calendar import DAY, FIRST_MONDAY, WEEK_DAYS, Calendar

_MOST_PANES = 1_000_000
_SHORTEST_STEP = 1000
_MOST_DAILY_BINS = 2**40


class Reach(NamedTuple):
    """How far back something goes."""

    pane: int
    """The oldest pane."""
    day: int
    """The pane from which on whole days reach further. Without ``keep_daily``, the same."""

    def latest(self, *others: Reach) -> Reach:
        """As far back as all of them go."""
        return Reach(*map(max, zip(self, *others, strict=True)))


class Horizon(NamedTuple):
    """How far back a monitor's panes go."""

    shown: Reach
    """What reads may ask for. It goes back if a time turns out to be a stray."""
    held: Reach
    """What is not given up. It lags until enough rows bear the other out."""


class Grid:
    """Panes are numbered from the epoch, and times are in microseconds. It never changes."""

    def __init__(
        self,
        step: Duration,
        keep: Duration,
        zone: str | None,
        keep_daily: Duration | None,
        daily_bins: int,
    ) -> None:
        self.step = duration("step", step)
        if self.step < _SHORTEST_STEP:
            raise ValueError(f"step must be a millisecond or more, not {step!r}")
        self.kept = self.panes_in("keep", keep)
        if self.kept > _MOST_PANES:
            raise ValueError(f"keep is more than {_MOST_PANES:,} steps; choose a longer step")
        self.zone = zone
        self.calendar = None
        if zone is not None or keep_daily is not None:
            self.calendar = Calendar("UTC" if zone is None else zone, self.step)
        self.kept_days = 0 if keep_daily is None else self._checked_days(keep_daily)
        self.daily_bins = whole_number("daily_bins", daily_bins, 2, _MOST_DAILY_BINS)

    def _checked_days(self, keep_daily: Duration) -> int:
        days, rest = divmod(duration("keep_daily", keep_daily), DAY)
        if rest or days * DAY <= self.kept * self.step:
            raise ValueError(
                f"keep_daily must be whole days and longer than keep, not {keep_daily!r}"
            )
        return days

    def options(self) -> dict[str, Any]:
        """The constructor's arguments, with spans in seconds."""
        return {
            "step": self.step / SECOND,
            "keep": self.step * self.kept / SECOND,
            "zone": self.zone,
            "keep_daily": self.kept_days * DAY / SECOND or None,
            "daily_bins": self.daily_bins,
        }

    def panes_in(self, name: str, span: Duration) -> int:
        """The number of steps in a span."""
        count, rest = divmod(duration(name, span), self.step)
        if rest:
            raise ValueError(
                f"{name}={span!r} is not a whole number of steps of {duration_text(self.step)}"
            )
        return count

    def require_kept(self, spans: Mapping[str, Duration | None], *, daily: bool) -> None:
        """Refuse spans that, laid end to end, reach back past ``keep``, or past the days kept."""
        limit, longest = "keep", self.kept * self.step
        if daily and self.kept_days:
            limit, longest = "keep_daily", self.kept_days * DAY
        given = {name: span for name, span in spans.items() if span is not None}
        if sum(self.panes_in(name, span) for name, span in given.items()) * self.step > longest:
            listed = " + ".join(f"{name}={span!r}" for name, span in given.items())
            raise ValueError(f"{listed} is longer than {limit}={duration_text(longest)}")

    def obstacle(self, span: range, reach: Reach) -> str | None:
        """Why the rows of a span cannot be told from all others, or None if they can."""
        if span.start >= reach.pane:
            return None
        if self.calendar is None or not self.kept_days:
            oldest = self.text_of(reach.pane)
            return f"this window reaches back past keep; the oldest pane is from {oldest}"
        if span.start < reach.day:
            oldest = self.text_of(self.calendar.next_midnight(reach.day))
            return f"this window reaches back past keep_daily; the oldest day is from {oldest}"
        for name, edge in (("ends", span.stop), ("starts", span.start)):
            if edge < reach.pane and not self.calendar.is_midnight(edge):
                return (
                    f"this window {name} at {self.text_of(edge)}, but past keep there are only "
                    "whole days; ask for whole days that end at a midnight, such as "
                    f"end={self.text_of(self.calendar.next_midnight(span.stop))!r}"
                )
        return None

    def instant(self, time: Any) -> int | None:
        """One time, or None if it is not one. A date alone starts at the zone's midnight."""
        tick = instant(time)
        if self.zone and tick is not None and not tick % DAY and is_date(time):
            return self._midnight(tick // DAY)
        return tick

    def instants(self, source: Column) -> Ints:
        """The same for a flat column, which is refused if any is not a time."""
        ticks = instants(source)
        if self.zone and (given := source.plain()).dtype.kind in "MOU" and len(given):
            if given.dtype.kind == "M":
                are_dates = np.full(len(given), is_date(given[0]))
            else:
                are_dates = ticks % DAY == 0
                are_dates[are_dates] = list(map(is_date, given[are_dates]))
            days, positions = np.unique(ticks[are_dates] // DAY, return_inverse=True)
            ticks[are_dates] = np.array(list(map(self._midnight, days.tolist())), int)[positions]
        return ticks

    def _midnight(self, day: int) -> int:
        assert self.calendar is not None
        return max(self.calendar.start_of(day) * self.step, BEGINNING)

    def _named_instant(self, name: str, time: Any) -> int:
        return int(self.instants(column(name, [time], dates=True)).item())

    def pane_at(self, name: str, time: Any) -> int:
        """The pane that holds a time."""
        return self._named_instant(name, time) // self.step

    def stop_at(self, end: Any, now: int) -> int:
        """The pane that starts at ``end``, or by default the one after the current pane."""
        if end is None:
            return now // self.step + 1
        stop, rest = divmod(self._named_instant("end", end), self.step)
        if rest:
            raise ValueError(
                f"end={end!r} is not on a step of {duration_text(self.step)}; "
                f"the one before is {self.text_of(stop)}"
            )
        return stop

    def text_of(self, pane: int) -> str:
        """When a pane starts."""
        time = self.calendar.local_time(pane) if self.calendar else as_datetime(pane * self.step)
        return time.isoformat()

    def days_in(self, length: int) -> int:
        """The number of calendar days in so many panes, or 0 if they are not whole days."""
        days, rest = divmod(length * self.step, DAY)
        return 0 if rest or self.calendar is None else days

    def span(self, window: Duration, end: Any, now: int) -> range:
        """The panes of a window, which by default takes in the current pane, or the current day."""
        self.require_kept({"window": window}, daily=True)
        length = self.panes_in("window", window)
        stop = self.stop_at(end, now)
        if self.calendar is None or length <= self.kept:
            return self.span_before(stop, length)
        span = self.span_before(self.calendar.next_midnight(stop) if end is None else stop, length)
        self._require_midnight_start(span)
        return span

    def reference_end(self, window: Duration, reference: Duration, end: Any, now: int) -> int:
        """Where a window starts, provided that a reference span fits in before it."""
        self.require_kept({"window": window, "reference": reference}, daily=True)
        span, length = self.span(window, end, now), self.panes_in("reference", reference)
        if self.panes_in("window", window) + length > self.kept:
            self._require_midnight_start(
                range(self.span_before(span.start, length).start, span.stop)
            )
        return span.start * self.step

    def _require_midnight_start(self, span: range) -> None:
        """Refuse at once what a young monitor could answer, but only until ``keep`` has passed."""
        if obstacle := self.obstacle(span, Reach(pane=span.start + 1, day=span.start)):
            raise ValueError(obstacle)

    def span_before(self, stop: int, length: int) -> range:
        """The panes of a window. One of whole days that ends at midnight starts at midnight."""
        calendar = self.calendar
        if calendar and (days := self.days_in(length)) and calendar.is_midnight(stop):
            last_day = calendar.day_of(stop - 1)
            return range(calendar.exact_start_of(last_day + 1 - days), stop)
        return range(stop - length, stop)

    def lines(self, covered: range, stride: int, length: int) -> list[range]:
        """The windows that end every ``stride``, as many as it takes to pass these panes."""
        first, last = covered.start, covered.stop - 1
        if self.calendar and (days := self.days_in(stride)):
            origin = FIRST_MONDAY if self.zone and days % WEEK_DAYS == 0 else 0
            first_day, last_day = self.calendar.day_of(first), self.calendar.day_of(last)
            ends = _multiples_after(first_day, last_day, days, origin)
            stops: Iterable[int] = dict.fromkeys(map(self.calendar.exact_start_of, ends))
        else:
            stops = _multiples_after(first, last, stride, 0)
        return [self.span_before(stop, length) for stop in stops]

    def horizon(self, now: int, certain: int) -> Horizon:
        """Given the time that rows seem to have reached, and one that they surely have."""
        return Horizon(self._reach(now // self.step), self._reach(certain // self.step))

    def _reach(self, current: int) -> Reach:
        if self.calendar is None:
            return Reach(current - self.kept, current - self.kept)
        # Days that add up to keep are longer than it when the clocks have gone back.
        pane = current - self.kept - self.calendar.clock_change
        if not self.kept_days:
            return Reach(pane, pane)
        return Reach(pane, self.calendar.start_of(self.calendar.day_of(current) - self.kept_days))


def _multiples_after(first: int, last: int, stride: int, origin: int) -> range:
    """Every ``stride`` from ``origin``: from the next after ``first`` to that after ``last``."""
    return range(first + stride - (first - origin) % stride, last + stride + 1, stride)
