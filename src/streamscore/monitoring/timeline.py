"""A monitor's sense of time: what is now, what is late, and how far back its panes go."""

from __future__ import annotations

import datetime as dt
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from ..inputs.arrays import column
from ..inputs.errors import Fault, InputError
from ..inputs.layout import Layout
from ..inputs.times import (
    BEGINNING,
    SECOND,
    Duration,
    as_datetime,
    duration,
    duration_text,
    instant,
)
from ..kernels.types import Ints
from .grid import Grid, Horizon
from .progress import Progress
from .slots import FARTHEST_PANE
from .trust import Trust

Clock: TypeAlias = Literal["auto", "event"] | Callable[[], Any]


class Timeline:
    """All times are microseconds since the epoch.

    A monitor is *live* once its rows arrive within ``keep`` of the wall clock, and now is then the
    wall clock. Before, it is replaying a log, and now is its latest row. Strays count for neither.
    """

    def __init__(self, grid: Grid, max_ahead: Duration, clock: Clock) -> None:
        if not callable(clock) and clock not in ("auto", "event"):
            raise ValueError(f"clock must be 'auto', 'event' or a function, not {clock!r}")
        self.grid, self.step, self.kept = grid, grid.step, grid.kept
        self.max_ahead = duration("max_ahead", max_ahead)
        self.clock, self._farthest = clock, FARTHEST_PANE * self.step - 1
        self.restart()

    def restart(self) -> None:
        """Forget all rows and all readings of the clock."""
        self._progress = Progress(self.max_ahead + self.step, {})
        self._reached = BEGINNING  # What was now when the last rows were counted.
        self._arrival = 0  # The wall clock when the rows that are not yet counted came.
        self._newest_waiting = BEGINNING  # The latest time of those rows, in a replay.
        self._trust = Trust()

    def options(self) -> dict[str, Any]:
        """A monitor's arguments that have to do with time, with spans in seconds."""
        return self.grid.options() | {"max_ahead": self.max_ahead / SECOND, "clock": self.clock}

    def require_same(self, other: Timeline, action: str) -> None:
        """Raise an error that names the first setting in which the panes of ``other`` differ."""
        theirs = other.grid.options()
        for name, value in self.grid.options().items():
            if value != theirs[name]:
                raise ValueError(f"cannot {action}: the setting {name} differs")

    def to_header(self) -> dict[str, Any]:
        """The entries of a saved header."""
        return {
            "newest": list(map(list, self._progress.rows_at.items())),
            "live_from": self._progress.live_from,
            "reached": self._reached,
            "jumped_to": self._trust.jumped_to,
        }

    def merge(self, header: Mapping[str, Any]) -> None:
        """Catch up with another timeline, given its entries."""
        live_from = None if self.clock == "event" else header["live_from"]
        progress = self._progress.merged(header["newest"], live_from)
        wall = max(self._reached, header["reached"]) if progress.is_live else self.wall()
        self._progress, self._reached = progress, _reached(progress, wall)
        # A job that loads, updates and saves once a day sees its clock run on only through this.
        if self._trust == Trust():
            self._trust = Trust(None, header["jumped_to"])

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
        latest = self._progress.latest
        return self.wall() if self._progress.is_live or latest is None else latest

    def read_clock(self, flush: Callable[[], None]) -> None:
        """Note that the next rows arrive now."""
        self.note_arrival(self.wall(), flush)

    def note_arrival(self, wall: int, flush: Callable[[], None]) -> None:
        """Note when the next rows arrived. Rows that came in an earlier pane are counted first."""
        if wall // self.step != self._arrival // self.step:
            flush()
        self._arrival = wall
        trust = self._trust
        if trust.time is None and self._progress.is_live:
            trust = trust._replace(time=self._reached)
        self._trust = trust.after(wall, self.step, self.max_ahead)

    def believed(self) -> int:
        """The last reading of the wall clock that is not in doubt."""
        return self._arrival if self._trust.time is None else self._trust.time

    def plain_time(self, time: Any, flush: Callable[[], None]) -> int | None:
        """One row's time, unless it is bad, or may end a replay and so make earlier rows late."""
        self.note_arrival(self.wall(), flush)
        tick = self._arrival if time is None else self.grid.instant(time)
        if tick is None or tick > self._last_allowed():
            return None
        if self._progress.is_live:
            return tick if self._progress.live_from == BEGINNING or tick != self._arrival else None
        may_go_live = self.clock != "event" and self._progress.live_from != BEGINNING
        if may_go_live and tick >= self._recent_from():
            return None
        if tick > self._newest_waiting:
            self._newest_waiting = tick
        return tick

    def checked_times(self, time: Any, layout: Layout) -> Ints:
        """The ``time`` argument for each row, checked against the wall clock."""
        if time is None:
            return np.broadcast_to(self._arrival, math.prod(layout.rows))
        source = column("time", time, dates=True)
        ticks = self.grid.instants(source.having(source.values.reshape(-1)))
        ahead = ticks > self._last_allowed()
        if ahead.any():
            row = int(ahead.argmax())
            reason = (
                f"that is over {duration_text(self._last_allowed() - self._arrival)} past the clock"
            )
            remedy = (
                "numbers must be seconds, not milliseconds, and times without a zone must be UTC; "
                "if the time is right, raise max_ahead"
            )
            shown = as_datetime(ticks.item(row)).isoformat()
            raise InputError("time", (row,), shown, Fault("future_time", reason, remedy))
        return layout.per_row(source, ticks)

    def _last_allowed(self) -> int:
        return min(self._arrival + self.max_ahead, self._farthest)

    def _recent_from(self) -> int:
        """The earliest time that is within ``keep`` of the wall clock."""
        return (self._arrival // self.step - self.kept) * self.step

    def _after(self, ticks: Ints) -> tuple[Progress, int]:
        """The progress and the time reached, once rows at these times are counted."""
        live_from = None
        if self._progress.live_from != BEGINNING and self.clock != "event":
            newest = ticks.max()
            if newest >= self._arrival and self._arrival in ticks:
                live_from = BEGINNING  # The clock itself gave this time, so it is no slip.
            elif newest >= self._recent_from():
                live_from = self._recent_from()
        progress = self._progress.after(ticks, live_from)
        wall = self.believed() if progress.is_live else self._arrival
        return progress, _reached(progress, wall)

    def advance(self, ticks: Ints) -> int:
        """Move on with rows at these times. Return how many of them came too late for a pane."""
        before = self._progress.latest
        self._progress, self._reached = self._after(ticks)
        if self._newest_waiting > BEGINNING and ticks.max() >= self._newest_waiting:
            self._newest_waiting = BEGINNING
        latest = self._progress.latest
        assert latest is not None
        now: Any = self._arrival if self._progress.is_live else self._reached
        if ticks.min() // self.step >= now // self.step - self.kept:
            return 0
        if not self._progress.is_live:  # Each row is late or not by the rows before it.
            so_far = np.append(BEGINNING if before is None else before, ticks)
            so_far[so_far > latest] = BEGINNING
            now = np.minimum(np.maximum.accumulate(so_far)[1:], now)
        return int(np.count_nonzero(ticks // self.step < now // self.step - self.kept))

    def horizon(self, arriving: Ints | None = None) -> Horizon:
        """Which panes to keep as the last rows came, or once rows at these times have.

        A row from the future never moves it.
        """
        progress, reached = self._progress, self._reached
        if arriving is not None and len(arriving):
            progress, reached = self._after(arriving)
        certain = BEGINNING if progress.confirmed is None else min(progress.confirmed, reached)
        return self.grid.horizon(reached, certain)

    def farthest_horizon(self) -> int:
        """How far the oldest pane shown may move once the single rows that wait are counted."""
        now = self._arrival if self._progress.is_live else self._newest_waiting
        return max(now, self._reached) // self.step - self.kept

    def first_stray_pane(self) -> int:
        """From here on, panes lie too far ahead of now for a history to run up to them."""
        now = max(self.now(), self._reached)
        return max(now // self.step + self.kept, (now + self.max_ahead) // self.step) + 1

    def earlier(self, end: Any, span: Duration | None) -> dt.datetime:
        """The time that lies ``span`` before ``end``, or before the end of the current pane."""
        back = 0 if span is None else self.grid.panes_in("span", span)
        return as_datetime((self.grid.stop_at(end, self.now()) - back) * self.step)

    def span(self, window: Duration, end: Any) -> range:
        """The panes of a window."""
        return self.grid.span(window, end, self.now())


def _reached(progress: Progress, wall: int) -> int:
    """The time from which ``keep`` reaches back."""
    if progress.latest is None:
        return BEGINNING
    return wall if progress.is_live else min(progress.latest, wall)
