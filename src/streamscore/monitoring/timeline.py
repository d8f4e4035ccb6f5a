"""A monitor's sense of time: what is now, what is late, and which panes a window covers."""

from __future__ import annotations

import datetime as dt
import time
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from ..inputs.errors import InputError
from ..inputs.times import Duration, as_datetime, duration, duration_text, instant, instants
from ..kernels.types import Array, Ints

Clock: TypeAlias = Literal["auto", "event"] | Callable[[], Any]

_MOST_PANES = 1_000_000


class Timeline:
    """All times are microseconds since the epoch.

    A monitor is *live* once a row has arrived within ``keep`` of the wall clock. From then on,
    now is the wall clock. Before, it is replaying a log, and now is its latest row.
    """

    def __init__(self, step: Duration, keep: Duration, max_ahead: Duration, clock: Clock) -> None:
        if not callable(clock) and clock not in ("auto", "event"):
            raise ValueError(f"clock must be 'auto', 'event' or a function, not {clock!r}")
        self.step = duration("step", step)
        if self.step < 1000:
            raise ValueError(f"step must be a millisecond or more, not {step!r}")
        self.kept = self.panes_in("keep", keep)
        if self.kept > _MOST_PANES:
            raise ValueError(f"keep is more than {_MOST_PANES:,} steps; choose a longer step")
        self.max_ahead = duration("max_ahead", max_ahead)
        self.clock = clock
        self.live = False
        self.latest: int | None = None

    def panes_in(self, name: str, span: Duration) -> int:
        """The number of steps in a span."""
        count, rest = divmod(duration(name, span), self.step)
        if rest:
            raise ValueError(
                f"{name}={span!r} is not a whole number of steps of {duration_text(self.step)}"
            )
        return count

    def wall(self) -> int:
        """The wall clock."""
        if not callable(self.clock):
            return time.time_ns() // 1000
        ticks = instant(self.clock())
        if ticks is None:
            raise ValueError("clock must return a datetime or seconds since 1970")
        return ticks

    def now(self) -> int:
        """The time at which windows end by default."""
        return self.wall() if self.live or self.latest is None else self.latest

    def horizon(self) -> int:
        """The oldest pane to keep. A row from the future never moves it."""
        return min(self.now(), self.wall()) // self.step - self.kept

    def read(self, times: Any, rows: tuple[int, ...]) -> Ints:
        """The ``time`` argument, checked against the wall clock."""
        wall = self.wall()
        ticks = np.array([wall]) if times is None else instants("time", times, rows)
        if (ahead := ticks > wall + self.max_ahead).any():
            row = int(ahead.argmax())
            raise InputError(
                "time",
                (row,),
                as_datetime(ticks.item(row)).isoformat(),
                f"that is over max_ahead={duration_text(self.max_ahead)} past the clock; "
                "numbers must be seconds, not milliseconds, and times without a zone must be UTC",
            )
        return ticks

    def advance(self, ticks: Ints) -> Array:
        """Move on to the newest of these times. Return which of them came too late for a pane."""
        wall, newest, before = self.wall(), int(ticks.max()), self.latest
        self.latest = newest if before is None else max(before, newest)
        self.live |= self.clock != "event" and newest // self.step >= wall // self.step - self.kept
        if self.live:
            return ticks // self.step < wall // self.step - self.kept
        so_far = np.maximum.accumulate(ticks if before is None else np.maximum(ticks, before))
        late: Array = ticks // self.step < np.minimum(so_far, wall) // self.step - self.kept
        return late

    def earlier(self, end: Any, name: str, span: Duration | None) -> dt.datetime:
        """The time that lies ``span`` before ``end``, or before the end of the current pane."""
        back = 0 if span is None else self.panes_in(name, span)
        return as_datetime((self._stop(end) - back) * self.step)

    def require_kept(self, **spans: Duration | None) -> None:
        """Refuse spans that, laid end to end, reach back past ``keep``."""
        given = {name: span for name, span in spans.items() if span is not None}
        if sum(self.panes_in(name, span) for name, span in given.items()) > self.kept:
            listed = " + ".join(f"{name}={span!r}" for name, span in given.items())
            raise ValueError(f"{listed} is longer than keep={duration_text(self.kept * self.step)}")

    def span(self, window: Duration, end: Any) -> tuple[int, int]:
        """The first pane of a window, and the one after its last."""
        self.require_kept(window=window)
        stop = self._stop(end)
        return stop - self.panes_in("window", window), stop

    def _stop(self, end: Any) -> int:
        if end is None:
            return self.now() // self.step + 1
        stop, rest = divmod(instants("end", end, ()).item(), self.step)
        if rest:
            raise ValueError(
                f"end={end!r} is not on a step of {duration_text(self.step)}; "
                f"the one before is {as_datetime(stop * self.step).isoformat()}"
            )
        return int(stop)
