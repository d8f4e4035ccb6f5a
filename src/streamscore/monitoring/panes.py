"""A state for each pane of time and each group, and merges over any run of panes."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from ..kernels.types import Ints
from ..state.batch import Batch
from ..state.counting import numbered
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.stack import Stack
from ..state.state import merge_snapshots
from ..state.store import Run, Store, as_one, runs_of_rows
from ..state.waiting import Waiting
from .contents import Side
from .daily import DailyPanes
from .grid import Grid, Horizon, Reach
from .retraction import Retraction
from .slots import (
    ALL_GROUPS,
    ALL_PANES,
    RETIRED,
    first_slot,
    occupied,
    places_of,
    regrouped,
    slots_of,
    states_of,
    summed_into,
)

_BLOCK, _LEVELS = 16, 3
"""Merges of 1, 16 and 256 panes are remembered, so a day of 5-minute panes is some 30 merges."""
_WANTED_ROWS = 1 << 19
"""So many give each state a few, and are sorted in without holding a service up for long."""
_LIGHT = 1 << 16
"""So few cells and bins are merged afresh each time, which takes a few milliseconds."""


_EVERY_SLOT = Reach(ALL_PANES.start, ALL_PANES.start)
_UNLIMITED = Reach(RETIRED, RETIRED)


class Panes:
    """Panes are numbered from the epoch, groups from 0. A row lives in one of two places:

    - in its pane, as long as the horizon holds that;
    - or *retired*, in its group's lifetime total. Its day then has a copy, as long as that is held.

    Where a window holds much, merges of aligned blocks of panes are remembered until one of their
    panes changes, so polling it merges only its ragged ends afresh.
    """

    def __init__(self, settings: Settings, grid: Grid) -> None:
        self._horizon = Horizon(_EVERY_SLOT, _EVERY_SLOT)
        self.rows = 0
        self._settings, self._waiting = settings, Waiting()
        self._kept = Store(settings)
        self._retired = Store(settings)  # Its slots are groups.
        self._days = DailyPanes.empty(settings, grid)
        self._settled_at = self._horizon.held
        self.given_up = _EVERY_SLOT
        """Where the retired rows and the dropped days end. The horizon may go back that far."""
        self._remembered: dict[tuple[int, int], dict[int, Snapshot]] = {}

    def add(self, batch: Batch) -> None:
        """Take over rows that all count. ``batch.times`` holds their panes."""
        if self._waiting.has(_WANTED_ROWS, self._settings.width):
            self._settle()
        rows = len(batch.truth)
        self._waiting.add(batch)
        self.rows += rows

    @property
    def horizon(self) -> Horizon:
        """How far back the panes go."""
        return self._horizon

    @property
    def has_retired(self) -> bool:
        """Whether any row has left its pane."""
        return bool(self._retired.runs)

    def move_horizon(self, horizon: Horizon) -> None:
        """Leave the panes that it does not hold to the lifetime total."""
        held = horizon.held.latest(_EVERY_SLOT)
        self._horizon = Horizon(horizon.shown.latest(held), held)

    def merge(self, other: Side) -> None:
        """Add rows from another monitor."""
        rows = other.panes.stack.rows() + other.retired.stack.rows()
        self._forget(other.panes)
        kept, retired = self._kept.plus([other.panes]), self._retired.plus([other.retired])
        days = self._days.plus([other.days], self._horizon.held.day)
        self._note_retired([])
        self._kept, self._retired, self._days, self._settled_at = kept, retired, days, _UNLIMITED
        self.rows += rows

    def retract(self, retraction: Retraction) -> None:
        """Take out rows that were added earlier."""
        self._settle()
        panes, held = retraction.rows.times, self._horizon.held
        assert panes is not None
        is_kept = panes >= held.pane
        old = retraction.only(~is_kept)
        kept, recent_rows = retraction.only(is_kept).taken_from(self._kept, panes[is_kept])
        retired, old_rows = old.taken_from(self._retired, np.zeros_like(panes[~is_kept]))
        days = self._days.minus(old, held.day)
        for level, index in list(self._remembered):
            if (panes // _BLOCK**level == index).any():
                del self._remembered[level, index]
        self._kept, self._retired, self._days = kept, retired, days
        self.rows -= recent_rows + old_rows

    def regroup(self, groups: Ints, target: int) -> None:
        """Move all rows of some groups to another."""
        self._settle()
        kept, retired = (regrouped(store, groups, target) for store in (self._kept, self._retired))
        days = self._days.regrouped(groups, target)
        changed = {target, *groups.tolist()}
        for merges in self._remembered.values():
            for group in merges.keys() & changed:
                del merges[group]
        self._kept, self._retired, self._days = kept, retired, days

    def _settle(self) -> None:
        """Count the rows that wait, and retire the panes that the horizon has passed."""
        held = self._horizon.held
        if not self._waiting.rows and self._settled_at == held:
            return
        arriving = self._waiting.runs(self._runs_of)
        passed, kept = self._kept.plus(arriving).split(first_slot(held.pane))
        retired = self._retired.plus(summed_into(places_of(r.slots)[1], r.stack) for r in passed)
        days = self._days.plus(passed, held.day)
        self._note_retired(passed)
        for run in arriving:
            self._forget(run)
        for level, index in list(self._remembered):
            if index * _BLOCK**level < held.pane:
                del self._remembered[level, index]
        self._kept, self._retired, self._days, self._waiting = kept, retired, days, Waiting()
        self._settled_at = held

    def _note_retired(self, runs: list[Run]) -> None:
        """Note that these states leave their panes, and that days past the horizon are dropped."""
        pane = self.given_up.pane
        if runs:
            newest, _ = places_of(np.array([run.slots[-1] for run in runs]))
            pane = max(pane, int(newest.max()) + 1)
        self.given_up = self.given_up.latest(Reach(pane, min(pane, self._horizon.held.day)))

    def _runs_of(self, batch: Batch) -> Iterator[Run]:
        """The rows are numbered densely first, as their slots lie too far apart to be counted."""
        assert batch.times is not None
        assert batch.groups is not None
        # Rows that reach only the total need no panes of their own, and may have none.
        is_too_old = batch.times < min(self._horizon.held)
        shared = batch.times.max(where=is_too_old, initial=ALL_PANES.start - 1)
        panes, positions = numbered(np.maximum(batch.times, shared))
        width = int(batch.groups.max()) + 1
        rows = batch._replace(groups=positions * width + batch.groups, times=None)
        for places, stack, _ in runs_of_rows(self._settings, rows):
            yield Run(slots_of(panes[places // width], places % width), stack)

    def _forget(self, arriving: Run) -> None:
        """Drop the remembered merges that these states belong in."""
        for (level, index), merges in self._remembered.items():
            if len(states := states_of(arriving, _panes_of_block(level, index))):
                _, groups = places_of(arriving.slots[states])
                for group in {ALL_GROUPS, *groups.tolist()}:
                    merges.pop(group, None)

    def occupied(self, within: range) -> range:
        """From the first of these panes that holds rows, or starts a day that does, to the last."""
        self._settle()
        return occupied([*self._kept.runs, *self._days.store.runs], within)

    @property
    def is_complete(self) -> bool:
        """Whether no row is older than the panes that are shown."""
        return not (self.occupied(range(RETIRED, self._horizon.shown.pane)) or self.has_retired)

    def reach(self) -> Reach:
        """How far back a read may go. There is no limit while no row lies past the horizon."""
        return _UNLIMITED if self.is_complete else self._horizon.shown

    def _states(self, span: range, group: int) -> list[Ints]:
        return [states_of(run, span, group) for run in self._kept.runs]

    def frozen(self) -> Panes:
        """A copy of the rows so far, which shares their memory and can be read without the lock."""
        self._settle()
        twin: Panes = copy.copy(self)
        twin._waiting = Waiting()
        twin._remembered = {block: dict(merges) for block, merges in self._remembered.items()}
        return twin

    def window(self, span: range, groups: Sequence[int]) -> Stack:
        """One state, with the rows that these groups have in these panes, or these days."""
        self._settle()
        panes = [self._window(span, group) for group in groups]
        days = [state for group in groups for state in self._days.window(span, group)]
        return as_one(self._settings, panes + days)

    def _window(self, span: range, group: int) -> Stack:
        states = self._states(span, group)
        if self._kept.is_within(states, _LIGHT):
            return self._kept.total(states)
        parts = []
        while rest := occupied(self._kept.runs, span):
            pane, stop = rest.start, rest.stop
            level = max(
                n for n in range(_LEVELS) if pane % _BLOCK**n == 0 and pane + _BLOCK**n <= stop
            )
            parts.append(self._block(level, pane // _BLOCK**level, group))
            span = range(pane + _BLOCK**level, stop)
        return Stack.of(self._settings, [merge_snapshots(self._settings, filter(None, parts))])

    def _block(self, level: int, index: int, group: int) -> Snapshot | None:
        """The rows of a block of panes, or None if it has none."""
        if remembered := self._remembered.get((level, index), {}).get(group):
            return remembered
        states = self._states(_panes_of_block(level, index), group)
        count = sum(map(len, states))
        if not count:
            return None
        if level and not self._kept.is_within(states, _LIGHT):
            parts = (self._block(level - 1, index * _BLOCK + i, group) for i in range(_BLOCK))
            merged = merge_snapshots(self._settings, filter(None, parts))
        else:
            merged = self._kept.total(states).snapshot(0)
        if count > 1:
            self._remembered.setdefault((level, index), {})[group] = merged
        return merged

    def total(self, groups: Sequence[int]) -> Snapshot:
        """All rows ever added to these groups."""
        self._settle()
        kept = (self._window(ALL_PANES, group).snapshot(0) for group in groups)
        retired = (
            self._retired.everything() if group == ALL_GROUPS else self._retired.snapshot(group)
            for group in groups
        )
        return merge_snapshots(self._settings, [*retired, *kept])

    def by_group(self, span: range | None) -> Run:
        """Each group's rows in some panes, or with no span all its rows. The slots are groups."""
        self._settle()
        panes = ALL_PANES if span is None else span
        chosen = [
            (run, states, places_of(run.slots[states])[1])
            for run, states in zip(self._kept.runs, self._states(panes, ALL_GROUPS), strict=True)
            if len(states)
        ]
        sizes = np.zeros(max((groups.max() + 1 for *_, groups in chosen), default=0))
        for run, states, groups in chosen:
            sizes += np.bincount(groups, run.stack.sizes(states), len(sizes))
        is_light, heavy = sizes <= _LIGHT, (sizes > _LIGHT).nonzero()[0]
        windows = [self._window(panes, group) for group in heavy.tolist()]
        parts = [
            Run(heavy, Stack.joined(self._settings, windows)),
            *(self._retired.runs if span is None else self._days.by_group(span)),
        ]
        for run, states, groups in chosen:
            parts.append(Run.of(groups[is_light[groups]], run.stack, states[is_light[groups]]))
        return Run.merged(self._settings, parts)

    def contents(self) -> Side:
        """All states."""
        self._settle()
        return Side(self._retired.in_one_run(), self._days.contents(), self._kept.in_one_run())


def _panes_of_block(level: int, index: int) -> range:
    return range(index * _BLOCK**level, (index + 1) * _BLOCK**level)
