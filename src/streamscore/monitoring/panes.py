"""A state for each pane of time and each group, and merges over any run of panes."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from ..kernels.types import Ints
from ..state.batch import Batch
from ..state.detail import detail_of
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.state import State, merge_snapshots

ALL_GROUPS = -1
RETIRED = -(2**62)
"""The pane that stands for the rows that are in the lifetime total alone."""

_BLOCK, _LEVELS = 16, 3
"""Merges of 1, 16 and 256 panes are remembered, so a day of 5-minute panes is some 30 merges."""
_MOST_WAITING_SCORES = 1 << 19
_MOST_WAITING_BATCHES = 1024
"""Enough to give each state a worthwhile batch, in a few megabytes."""


class Panes:
    """Panes are numbered from the epoch, groups from 0. Panes before ``horizon`` are retired.

    Merges of aligned blocks of panes are remembered until one of their panes changes, so polling
    a long window merges only its ragged ends afresh.
    """

    def __init__(self, settings: Settings) -> None:
        self.horizon = RETIRED + 1
        self.rows = 0
        self._settings, self._empty = settings, Snapshot.empty(settings)
        self._states: dict[int, dict[int, State]] = {}
        self._merged: dict[tuple[int, int], dict[int, Snapshot]] = {}
        self._waiting: list[tuple[Batch, Ints, Ints]] = []
        self._waiting_scores = 0
        self._sorted: deque[tuple[int, int, Batch]] = deque()
        self._unsettled: dict[tuple[int, int], State] = {}

    def add(self, batch: Batch, panes: Ints, groups: Ints) -> None:
        """Take over rows that all count. They wait, so that they can be sorted out in bulk."""
        many = len(self._waiting) > _MOST_WAITING_BATCHES
        if many or self._waiting_scores > _MOST_WAITING_SCORES:
            self._count_waiting()
        rows = len(panes)
        self._waiting += [(batch, panes, groups)]
        self.rows += rows
        self._waiting_scores += rows * self._settings.width

    def _count_waiting(self) -> None:
        """Rows leave one queue as they enter the next, so Ctrl-C neither loses nor repeats any."""
        if not (self._waiting or self._sorted):
            return
        self._sorted += list(self._by_pane_and_group())
        self._waiting, self._waiting_scores = [], 0
        while self._sorted:
            pane, group, rows = self._sorted[0]
            self._state_to_change(pane, group).add(rows)
            del self._sorted[0]
        newest = max(self._states)  # Only it is still filling, so the rest let go of their rows.
        for place in [place for place in self._unsettled if place[0] != newest]:
            for bins in self._unsettled.pop(place).snapshot().bins:
                detail_of(bins)

    def _by_pane_and_group(self) -> Iterator[tuple[int, int, Batch]]:
        for _, run in itertools.groupby(self._waiting, lambda entry: entry[0].kind()):
            batches, *places = zip(*run, strict=True)
            panes, groups = map(np.concatenate, places)
            kept = panes >= self.horizon
            before_first = int(panes[kept].min(initial=panes.max())) - 1
            width = int(groups.max()) + 1
            steps = np.where(kept, panes - before_first, 0)  # Step 0 takes the retired rows.
            for slot, rows in Batch.join(batches).split(steps * width + groups):
                step, group = divmod(slot, width)
                yield before_first + step if step else RETIRED, group, rows

    def _state_to_change(self, pane: int, group: int) -> State:
        """The state that rows for this pane and group go to. Merges that hold it are forgotten."""
        if pane < self.horizon:
            pane = RETIRED
        for level in range(_LEVELS):
            if remembered := self._merged.get((level, pane // _BLOCK**level)):
                remembered.pop(group, None)
                remembered.pop(ALL_GROUPS, None)
        groups = self._states.setdefault(pane, {})
        if group not in groups:
            groups[group] = State(self._empty)
        self._unsettled[pane, group] = groups[group]
        return groups[group]

    def retire(self, horizon: int) -> None:
        """Fold the panes before ``horizon`` into the lifetime total."""
        if horizon <= self.horizon:
            return
        passed = range(self.horizon, horizon)
        # Whichever is shorter: the stretch of time that has passed, or the list of panes.
        candidates = passed if horizon - self.horizon < len(self._states) else list(self._states)
        for pane in candidates:
            if pane not in passed or pane not in self._states:
                continue
            for level in range(_LEVELS):
                self._merged.pop((level, pane // _BLOCK**level), None)
            for group, state in list(self._states[pane].items()):
                self._unsettled.pop((pane, group), None)
                self._state_to_change(RETIRED, group).merge(state.snapshot())
                del self._states[pane][group]
            del self._states[pane]
        self.horizon = horizon

    def occupied(self) -> list[int]:
        """The panes that hold rows and are not retired, in order."""
        self._count_waiting()
        return sorted(self._states.keys() - {RETIRED})

    def oldest_whole(self) -> int:
        """The first pane from which on no row has been retired."""
        self._count_waiting()
        return self.horizon if RETIRED in self._states else RETIRED

    def window(self, start: int, stop: int, group: int) -> Snapshot:
        """The rows of the panes from ``start`` up to ``stop``."""
        self._count_waiting()
        parts, pane = [], max(start, self.horizon)
        if stop - pane > _BLOCK**_LEVELS:  # Skip the empty stretches of a very long window.
            inside = [p for p in self._states if pane <= p < stop] or [stop]
            pane, stop = min(inside), min(stop, max(inside) + 1)
        while pane < stop:
            level = max(
                n for n in range(_LEVELS) if pane % _BLOCK**n == 0 and pane + _BLOCK**n <= stop
            )
            parts.append(self._block(level, pane // _BLOCK**level, group))
            pane += _BLOCK**level
        return merge_snapshots(self._settings, filter(None, parts))

    def total(self, group: int) -> Snapshot:
        """All rows ever added."""
        newest = max(self.occupied(), default=RETIRED)
        parts = [self._block(0, RETIRED, group), self.window(self.horizon, newest + 1, group)]
        return merge_snapshots(self._settings, filter(None, parts))

    def _block(self, level: int, index: int, group: int) -> Snapshot | None:
        """The rows of a block of panes, or None if it has none."""
        parts: Iterable[Snapshot | None]
        if remembered := self._merged.get((level, index), {}).get(group):
            return remembered
        if level:
            parts = (self._block(level - 1, index * _BLOCK + i, group) for i in range(_BLOCK))
        else:
            groups = self._states.get(index, {})
            states = groups.values() if group == ALL_GROUPS else [groups.get(group)]
            parts = (state.snapshot() for state in states if state)
        found = list(filter(None, parts))
        if len(found) < 2:
            return found[0] if found else None
        merged = merge_snapshots(self._settings, found)
        self._merged.setdefault((level, index), {})[group] = merged
        return merged

    def entries(self) -> Iterator[tuple[int, int, Snapshot]]:
        """The rows of every pane and group."""
        self._count_waiting()
        for pane, groups in sorted(self._states.items()):
            yield from ((pane, group, state.snapshot()) for group, state in groups.items())

    def merge(self, pane: int, group: int, snapshot: Snapshot) -> None:
        """Add rows from another monitor."""
        self._state_to_change(pane, group).merge(snapshot)
        self.rows += snapshot.rows
