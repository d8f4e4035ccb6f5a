"""Old history: a coarse copy of the retired rows, with one pane for each day and group."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from ..kernels.types import Ints
from ..state.counting import numbered
from ..state.settings import Settings
from ..state.stack import Stack
from ..state.store import Run, Store
from .calendar import Calendar
from .grid import Grid
from .retraction import Retraction
from .slots import (
    first_slot,
    places_of,
    regrouped,
    slots_of,
    states_of,
    summed_into,
)


class DailyPanes(NamedTuple):
    """A day goes by the number of its first pane, so a span between midnights selects whole days.

    The lifetime total has the same rows in all their bins, and never reads these. Never changed.
    """

    settings: Settings
    """The monitor's, which everything that is read from here has."""
    calendar: Calendar | None
    """None if the monitor keeps no days."""
    store: Store
    """Its settings allow fewer bins."""

    @classmethod
    def empty(cls, settings: Settings, grid: Grid) -> DailyPanes:
        """No days yet. A template that asks for exact results gets them here too."""
        max_bins = settings.max_bins and min(settings.max_bins, grid.daily_bins)
        store = Store(dataclasses.replace(settings, max_bins=max_bins))
        return cls(settings, grid.calendar if grid.kept_days else None, store)

    def plus(self, arriving: Iterable[Run], oldest: int) -> DailyPanes:
        """With each of these states added to its day, and no day that starts before ``oldest``."""
        if self.calendar is None:
            return self
        days = []
        for run in arriving:
            panes, groups = places_of(run.slots)
            starts = self.calendar.day_starts(panes)
            first = int(starts.searchsorted(oldest))
            if first < len(starts):
                stack = run.stack.part(first, len(starts))
                coarse = dataclasses.replace(stack, settings=self.store.settings)
                days.append(summed_into(slots_of(starts[first:], groups[first:]), coarse))
        store = self.store.plus(days) if days else self.store  # Most reads retire nothing.
        _, store = store.split(first_slot(oldest))
        return self._replace(store=store)

    def regrouped(self, groups: Ints, target: int) -> DailyPanes:
        """With all rows of some groups moved to another."""
        return self._replace(store=regrouped(self.store, groups, target))

    def minus(self, retraction: Retraction, oldest: int) -> DailyPanes:
        """Without some retired rows. No day that starts before ``oldest`` is here."""
        if self.calendar is None or not len(retraction.rows.truth):
            return self
        assert retraction.rows.times is not None
        panes, positions = numbered(retraction.rows.times)
        starts = self.calendar.day_starts(panes)[positions]
        is_held = starts >= oldest
        return self._replace(
            store=retraction.only(is_held).taken_from(self.store, starts[is_held])[0]
        )

    def window(self, span: range, group: int) -> list[Stack]:
        """One state with the days that start in these panes, or none if they have no rows."""
        states = [states_of(run, span, group) for run in self.store.runs]
        return [self.store.total(states).under(self.settings)] if any(map(len, states)) else []

    def by_group(self, span: range) -> list[Run]:
        """The same for each group, in a run whose slots are groups."""
        parts = [
            Run.of(places_of(run.slots[states])[1], run.stack, states)
            for run in self.store.runs
            if len(states := states_of(run, span))
        ]
        return [self._in_one_run(parts)] if parts else []

    def contents(self) -> Run:
        """Every day's states."""
        return self._in_one_run(list(self.store.runs))

    def _in_one_run(self, runs: list[Run]) -> Run:
        """They add up under the fewer bins, so it does not show how a day lay spread over runs."""
        slots, stack, _ = Run.merged(self.store.settings, runs)
        return Run(slots, stack.under(self.settings))
