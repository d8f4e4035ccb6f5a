"""How a monitor cuts time into panes, and which panes a span of time covers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..inputs.arrays import column
from ..inputs.times import SECOND, Duration, as_datetime, duration, duration_text, instants
from .calendar import DAY, FIRST_MONDAY, WEEK_DAYS, Calendar

_MOST_PANES = 1_000_000
_SHORTEST_STEP = 1000


class Horizon(NamedTuple):
    """How far back a monitor's panes go."""

    shown: int
    """The oldest pane that reads may ask for. It goes back if a time turns out to be a stray."""
    held: int
    """The oldest pane that is not retired. It lags until enough rows bear the other out."""


class Grid:
    """Panes are numbered from the epoch, and times are in microseconds. It never changes."""

    def __init__(self, step: Duration, keep: Duration, zone: str | None) -> None:
        self.step = duration("step", step)
        if self.step < _SHORTEST_STEP:
            raise ValueError(f"step must be a millisecond or more, not {step!r}")
        self.kept = self.panes_in("keep", keep)
        if self.kept > _MOST_PANES:
            raise ValueError(f"keep is more than {_MOST_PANES:,} steps; choose a longer step")
        self.zone = zone
        self.calendar = None if zone is None else Calendar(zone, self.step)

    def options(self) -> dict[str, Any]:
        """The constructor's arguments, with spans in seconds."""
        return {
            "step": self.step / SECOND,
            "keep": self.step * self.kept / SECOND,
            "zone": self.zone,
        }

    def panes_in(self, name: str, span: Duration) -> int:
        """The number of steps in a span."""
        count, rest = divmod(duration(name, span), self.step)
        if rest:
            raise ValueError(
                f"{name}={span!r} is not a whole number of steps of {duration_text(self.step)}"
            )
        return count

    def require_kept(self, **spans: Duration | None) -> None:
        """Refuse spans that, laid end to end, reach back past ``keep``."""
        given = {name: span for name, span in spans.items() if span is not None}
        if sum(self.panes_in(name, span) for name, span in given.items()) > self.kept:
            listed = " + ".join(f"{name}={span!r}" for name, span in given.items())
            raise ValueError(f"{listed} is longer than keep={duration_text(self.kept * self.step)}")

    def pane_at(self, name: str, time: Any) -> int:
        """The pane that holds a time."""
        return _named_instant(name, time) // self.step

    def stop_at(self, end: Any) -> int:
        """The pane that starts at ``end``."""
        stop, rest = divmod(_named_instant("end", end), self.step)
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
        # Days that add up to keep are longer than it when the clocks have gone back.
        kept = self.kept + (self.calendar.clock_change if self.calendar else 0)
        return Horizon(now // self.step - kept, certain // self.step - kept)


def _multiples_after(first: int, last: int, stride: int, origin: int) -> range:
    """Every ``stride`` from ``origin``: from the next after ``first`` to that after ``last``."""
    return range(first + stride - (first - origin) % stride, last + stride + 1, stride)


def _named_instant(name: str, time: Any) -> int:
    return int(instants(column(name, [time], dates=True)).item())
