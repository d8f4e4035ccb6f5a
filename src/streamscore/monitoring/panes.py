"""A state for each pane of time and each group, and merges over any run of panes."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from ..kernels.types import Ints
from ..state.batch import Batch
from ..state.settings import Settings
from ..state.state import State, merge_states

ALL_GROUPS = -1
NO_PANE = -(2**62)
"""Stands for the rows that no pane holds any more."""

_BLOCK = 16
_LEVELS = 3
_MOST_WAITING_SCORES = 1 << 19
_MOST_WAITING_BATCHES = 1024


class Panes:
    """Panes are numbered from the epoch, groups from 0. Panes before ``horizon`` are retired.

    Merges of aligned blocks of 16 and 256 panes are remembered until one of their panes changes,
    so polling a long window merges only its ragged ends afresh.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.horizon = NO_PANE + 1
        self.rows = 0
        self._states: dict[int, dict[int, State]] = {}
        self._merged: dict[tuple[int, int], dict[int, State]] = {}
        self._waiting: list[tuple[Batch, Ints, Ints]] = []
        self._waiting_scores = 0
        self._dealt: deque[tuple[int, int, Batch]] = deque()
        self._unsettled: dict[tuple[int, int], State] = {}

    def add(self, batch: Batch, panes: Ints, groups: Ints) -> None:
        """Take over rows that all count. They wait, so that they can be dealt out in bulk."""
        rows = len(panes)
        self._waiting += [(batch, panes, groups)]
        self.rows += rows
        self._waiting_scores += rows * self.settings.width

    def deal_out_if_full(self) -> None:
        """Call after ``add``, to keep the waiting rows within bounds."""
        many = len(self._waiting) > _MOST_WAITING_BATCHES
        if many or self._waiting_scores > _MOST_WAITING_SCORES:
            self._deal_out()

    def _deal_out(self) -> None:
        """Rows leave one queue as they enter the next, so Ctrl-C neither loses nor repeats any."""
        if not (self._waiting or self._dealt):
            return
        self._dealt += list(self._sorted_out())
        self._waiting, self._waiting_scores = [], 0
        while self._dealt:
            pane, group, rows = self._dealt[0]
            self._changing(pane, group).add(rows)
            del self._dealt[0]
        newest = max(self._states)  # Only it is still filling, so the rest give up their backlogs.
        for place in [place for place in self._unsettled if place[0] != newest]:
            self._unsettled.pop(place).settle()

    def _sorted_out(self) -> Iterator[tuple[int, int, Batch]]:
        """The waiting rows of each pane and group."""
        for _, run in itertools.groupby(self._waiting, lambda entry: entry[0].kind()):
            batches, *places = zip(*run, strict=True)
            panes, groups = map(np.concatenate, places)
            kept = panes >= self.horizon
            first, width = int(panes[kept].min(initial=panes.max())) - 1, int(groups.max()) + 1
            for slot, rows in Batch.join(batches).split((panes - first) * kept * width + groups):
                yield first + slot // width if slot >= width else NO_PANE, slot % width, rows

    def _changing(self, pane: int, group: int) -> State:
        """The state that rows for this pane and group go to."""
        pane = pane if pane >= self.horizon else NO_PANE
        for level in range(_LEVELS):
            if remembered := self._merged.get((level, pane // _BLOCK**level)):
                remembered.pop(group, None)
                remembered.pop(ALL_GROUPS, None)
        groups = self._states.setdefault(pane, {})
        if group not in groups:
            groups[group] = State(self.settings)
        self._unsettled[pane, group] = groups[group]
        return groups[group]

    def retire(self, horizon: int) -> None:
        """Fold the panes before ``horizon`` into the lifetime total."""
        if horizon <= self.horizon:
            return
        # Whichever is shorter: the stretch of time that has passed, or the list of panes.
        passed = range(self.horizon, horizon)
        few = horizon - self.horizon < len(self._states)
        old = [
            pane
            for pane in (passed if few else self._states)
            if pane in passed and pane in self._states
        ]
        for pane in old:
            for level in range(_LEVELS):
                self._merged.pop((level, pane // _BLOCK**level), None)
            for group, state in list(self._states[pane].items()):
                self._unsettled.pop((pane, group), None)
                self._changing(NO_PANE, group).merge(state)
                del self._states[pane][group]
            del self._states[pane]
        self.horizon = horizon

    def occupied(self) -> list[int]:
        """The panes that hold rows, in order. NO_PANE comes first if any rows are retired."""
        self._deal_out()
        return sorted(self._states)

    def has_retired(self) -> bool:
        """Whether any rows are in the total alone."""
        self._deal_out()
        return NO_PANE in self._states

    def window(self, start: int, stop: int, group: int) -> State:
        """A new state of the panes from ``start`` up to ``stop``."""
        self._deal_out()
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
        return merge_states(self.settings, filter(None, parts))

    def total(self, group: int) -> State:
        """A new state of all rows ever added."""
        newest = max(self.occupied(), default=NO_PANE)
        parts = [self._block(0, NO_PANE, group), self.window(self.horizon, newest + 1, group)]
        return merge_states(self.settings, filter(None, parts))

    def _block(self, level: int, index: int, group: int) -> State | None:
        """The merged state of a block of panes, not to be changed, or None if it is empty."""
        parts: Iterable[State | None]
        if remembered := self._merged.get((level, index), {}).get(group):
            return remembered
        if level:
            parts = (self._block(level - 1, index * _BLOCK + i, group) for i in range(_BLOCK))
        else:
            groups = self._states.get(index, {})
            parts = groups.values() if group == ALL_GROUPS else [groups.get(group)]
        found = list(filter(None, parts))
        if len(found) < 2:
            return found[0] if found else None
        merged = self._merged.setdefault((level, index), {})[group] = merge_states(
            self.settings, found
        )
        return merged

    def entries(self) -> Iterator[tuple[int, int, State]]:
        """A copy of every state, with its pane and group."""
        for pane in self.occupied():
            yield from ((pane, group, state.copy()) for group, state in self._states[pane].items())

    def absorb(self, pane: int, group: int, state: State) -> None:
        """Merge in a state from another monitor."""
        self._changing(pane, group).merge(state)
        self.rows += state.rows()
