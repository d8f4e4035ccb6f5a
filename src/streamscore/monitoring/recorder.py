"""The writing half of a monitor: rows go to their panes, and monitors merge and are saved."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Self

import numpy as np

from ..accumulators.accumulator import A
from ..accumulators.grouped import check_room, saved_keys
from ..inputs.groups import Key, group_codes
from ..inputs.loose import MOST_LOOSE_ROWS, LooseRows
from ..inputs.reader import Reader
from ..inputs.times import SECOND, Duration, as_datetime, instant
from ..kernels.locks import new_lock
from ..kernels.types import Array, Ints
from ..state.batch import Batch
from ..state.settings import whole_number
from ..state.snapshot import Facts, Snapshot
from ..storage import states
from ..storage.consistency import require
from ..storage.container import pack
from ..storage.saveable import Saveable
from .panes import RETIRED, Panes
from .timeline import Clock, Timeline

LABELLED, OBSERVED = 0, 1
"""A monitor keeps two sets of panes: rows with their labels, and scores as they were served."""


class Placement(NamedTuple):
    """When each row of an update happened, and its group."""

    ticks: Ints
    keys: list[Any]
    codes: Ints


class Contents(NamedTuple):
    """Everything in a monitor, copied out so that no two locks are ever held at once."""

    entries: dict[tuple[int, int, Key | None], Snapshot]
    latest: int | None
    live: bool
    late: int
    horizon: int


class Recorder(Saveable, Generic[A]):
    """See ``Monitor``."""

    def __init__(
        self,
        template: A,
        step: Duration = "5min",
        keep: Duration = "7d",
        *,
        max_groups: int = 1000,
        max_ahead: Duration = "1h",
        clock: Clock = "auto",
    ) -> None:
        self._template = template.empty()
        self._time = Timeline(step, keep, max_ahead, clock)
        self._max_groups = whole_number("max_groups", max_groups, 1, 2**20)
        self._lock = new_lock()
        self._panes = Panes(template.settings), Panes(template.settings)
        self._groups: dict[Any, int] = {None: 0}
        self._labels = Facts()  # The negative label, which all panes must agree on.
        self._late = 0
        self._loose = LooseRows(template.settings)
        self._loose_groups: list[int] = []
        self._loose_pane = RETIRED

    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        y_pred: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        group: Any = None,
    ) -> Self:
        """Add one row or a batch, as for an accumulator. It counts whole or not at all.

        Args:
            time: When the predictions were made, for the batch or per row: datetimes (naive ones
                are UTC), ``datetime64``, ISO text, or seconds since 1970. By default now.
            group: A key for the batch or per row. A tuple, dict or frame gives several keys.
        """
        with self._lock:
            single = y_pred is None and sample_weight is None and isinstance(y_score, float)
            if not (single and self._keep_loose(y_true, y_score, time, group)):
                reader = Reader(self._template.settings, y_true, y_score, y_pred, sample_weight)
                self._take(LABELLED, reader, self._place(reader, time, group))
        return self

    def observe(
        self, y_score: Any, *, sample_weight: Any = None, time: Any = None, group: Any = None
    ) -> Self:
        """Note predictions as they are served, for ``drift`` and ``coverage`` only."""
        with self._lock:
            reader = Reader.unlabelled(self._template.settings, y_score, sample_weight)
            self._take(OBSERVED, reader, self._place(reader, time, group))
        return self

    def _keep_loose(self, label: Any, score: float, time: Any, group: Any) -> bool:
        """The short cut for one more row in the newest pane, of a group seen before."""
        timeline = self._time
        wall = timeline.wall()
        tick = wall if time is None else instant(time)
        if (
            tick is None
            or tick // timeline.step != self._loose_pane
            or tick > wall + timeline.max_ahead
            or (timeline.live and self._loose_pane < wall // timeline.step - timeline.kept)
            or not (group is None or isinstance(group, str | int | tuple))
        ):
            return False
        try:
            code = self._groups[group]
        except (KeyError, TypeError):
            return False
        if not self._loose.keep(label, score):
            return False
        self._loose_groups.append(code)
        timeline.latest = max(tick, timeline.latest or tick)
        if len(self._loose_groups) >= MOST_LOOSE_ROWS:
            self._settle()
        return True

    def _settle(self) -> None:
        if self._loose_groups:
            groups = np.array(self._loose_groups)
            panes = np.full(len(groups), self._loose_pane)
            self._loose.hand_over(lambda batch: self._panes[LABELLED].add(batch, panes, groups))
            self._loose_groups = []

    def _place(self, reader: Reader, time: Any, group: Any) -> Placement:
        rows = math.prod(reader.shape)
        ticks = np.broadcast_to(self._time.read(time, reader.shape), rows)
        if group is None:
            return Placement(ticks, [None], np.broadcast_to(0, rows))
        keys, codes = group_codes(group, reader.shape)
        check_room(self._groups, keys, self._max_groups)
        return Placement(ticks, keys, codes)

    def _take(self, side: int, reader: Reader, place: Placement) -> None:
        ticks, keys, codes = place
        for batch in reader.batches(self._labels.negative):
            count = len(batch.truth)
            self._record(side, batch, Placement(ticks[:count], keys, codes[:count]))
            ticks, codes = ticks[count:], codes[count:]

    def _record(self, side: int, batch: Batch, place: Placement) -> None:
        """Count rows that have passed every check."""
        rows = batch.counted().nonzero()[0]
        if not len(rows):
            return
        self._settle()
        ticks, codes = place.ticks[rows], place.codes[rows]
        numbers = np.zeros(len(place.keys), np.int64)
        for code in np.bincount(codes).nonzero()[0].tolist():
            numbers[code] = self._groups.setdefault(place.keys[code], len(self._groups))
        late = self._time.advance(ticks)
        if side == LABELLED:
            self._late += int(np.count_nonzero(late))
            self._labels = self._labels.joined(Facts(negative=batch.negative))
            self._loose.allow(batch.negative)
        self._retire(self._time.horizon())
        self._panes[side].add(batch.take(rows), ticks // self._time.step, numbers[codes])
        self._loose_pane = (self._time.latest or 0) // self._time.step

    def _retire(self, horizon: int) -> None:
        for panes in self._panes:
            panes.retire(horizon)

    def _contents(self) -> Contents:
        with self._lock:
            self._settle()
            keys = list(self._groups)
            entries = {
                (side, pane, keys[group]): state
                for side, panes in enumerate(self._panes)
                for pane, group, state in panes.entries()
            }
            timeline = self._time
            return Contents(
                entries, timeline.latest, timeline.live, self._late, self._panes[0].horizon
            )

    def _absorb(self, other: Contents) -> Self:
        with self._lock:
            keys = dict.fromkeys(key for _, _, key in other.entries if key is not None)
            check_room(self._groups, keys, self._max_groups)
            labels = self._labels
            for state in other.entries.values():
                labels = labels.joined(Facts(negative=state.facts.negative))
            self._settle()
            self._labels, self._loose_pane = labels, RETIRED
            self._retire(other.horizon)
            for (side, pane, key), state in other.entries.items():
                self._panes[side].merge(
                    pane, self._groups.setdefault(key, len(self._groups)), state
                )
            times = [t for t in (self._time.latest, other.latest) if t is not None]
            self._time.latest = max(times, default=None)
            self._time.live |= other.live and self._time.clock != "event"
            self._late += other.late
        return self

    def _require_same(self, other: Recorder[A], action: str) -> None:
        if not isinstance(other, Recorder):
            raise TypeError(f"cannot {action}: a {type(other).__name__} is not a Monitor")
        self._template.settings.require_same(other._template.settings, action)
        for name, attribute in (("step", "step"), ("keep", "kept")):
            if getattr(self._time, attribute) != getattr(other._time, attribute):
                raise ValueError(f"cannot {action}: the setting {name} differs")

    def merge(self, other: Self) -> Self:
        """Add the rows of another replica, pane by pane, and return this monitor."""
        self._require_same(other, "merge")
        return self._absorb(other._contents())

    def _options(self) -> dict[str, Any]:
        timeline = self._time
        spans = {
            "step": timeline.step,
            "keep": timeline.step * timeline.kept,
            "max_ahead": timeline.max_ahead,
        }
        seconds = {name: ticks / SECOND for name, ticks in spans.items()}
        return {**seconds, "max_groups": self._max_groups, "clock": timeline.clock}

    def empty(self) -> Self:
        """A new monitor with the same settings and no rows."""
        return type(self)(self._template, **self._options())

    def __eq__(self, other: object) -> bool:
        """The same rows in the same panes. Which of them came late depends on their order."""
        if not isinstance(other, Recorder):
            return NotImplemented
        mine, theirs = ((m._template, m._time.step, m._time.kept) for m in (self, other))
        return mine == theirs and self._contents().entries == other._contents().entries

    def to_bytes(self) -> bytes:
        """The settings and all panes, for ``streamscore.from_bytes``. A clock is not saved."""
        entries, *progress = self._contents()
        keys = [key for key in dict.fromkeys(key for _, _, key in entries) if key is not None]
        numbers = {key: number for number, key in enumerate([None, *keys])}
        places = np.array([(s, pane, numbers[key]) for s, pane, key in entries], np.int64)
        header, arrays = states.encode(self._template.settings, list(entries.values()))
        options = {**self._options(), "clock": "event" if self._time.clock == "event" else "auto"}
        header |= {"kind": "monitor", "options": options, "groups": keys}
        header |= dict(zip(Contents._fields[1:], progress, strict=True))
        return pack(header, arrays | dict(zip(_PLACES, places.reshape(-1, 3).T, strict=True)))

    @classmethod
    def _restore(
        cls,
        template: A,
        header: Mapping[str, Any],
        arrays: Mapping[str, Array],
        loaded: list[Snapshot],
    ) -> Self:
        monitor, keys = cls(template, **header["options"]), [None, *saved_keys(header["groups"])]
        latest, live, late, horizon = (header[name] for name in Contents._fields[1:])
        require(type(late) is type(horizon) is int and late >= 0, "a count is not a count")
        require(
            latest is None or (type(latest) is int and as_datetime(latest)), "a time is not a time"
        )
        require(latest is not None or not loaded, "it has rows but no time")
        newest = RETIRED + 1 if latest is None else latest // monitor._time.step
        require(horizon == RETIRED + 1 or abs(horizon) < 2**50, "its oldest pane is impossible")
        entries = {}
        for side, pane, group, state in zip(
            *(arrays[n].tolist() for n in _PLACES), loaded, strict=True
        ):
            require(type(side) is type(pane) is type(group) is int, "a place is not a whole number")
            require(side in (LABELLED, OBSERVED) and group >= 0, "a state belongs nowhere")
            require(
                pane == RETIRED or max(horizon, -(2**50)) <= pane <= newest,
                "a pane is out of range",
            )
            entries[side, pane, keys[group]] = state
        require(len(entries) == len(loaded), "a pane appears twice")
        return monitor._absorb(Contents(entries, latest, bool(live), late, horizon))


_PLACES = ("places/sides", "places/panes", "places/groups")
