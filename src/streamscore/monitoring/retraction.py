"""Taking rows out of a store again, where they may have counted under either of two groups."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels.types import Array, Ints
from ..state.batch import Batch
from ..state.store import Run, Store, runs_of_rows
from ..state.subtraction import subtracted
from .slots import slots_of


class Retraction(NamedTuple):
    """Rows that all counted. ``rows.times`` holds their panes, and ``rows.groups`` their groups."""

    rows: Batch
    overflow: int
    """The group under which a row counted if its own had no room then, or has since made room."""

    def only(self, chosen: Array) -> Retraction:
        """Some of the rows."""
        return self._replace(rows=self.rows.take(chosen.nonzero()[0]))

    def taken_from(self, store: Store, panes: Ints) -> tuple[Store, int]:
        """The store without the rows, which it has in these panes, and how many it held."""
        assert self.rows.groups is not None
        assert self.rows.times is not None
        if not len(panes):
            return store, 0
        overflow = np.full(len(panes), self.overflow)
        candidates = np.array([slots_of(panes, self.rows.groups), slots_of(panes, overflow)])
        slots = np.unique(candidates)
        chosen, others = store.without(slots)
        search = _Search(Run(slots, chosen.with_every(slots)), self.rows._replace(times=None))
        search.take_out(np.lexsort((self.rows.times, candidates[0])), candidates)
        slots, stack, _ = search.run
        left = stack.cells.lengths().nonzero()[0]
        return others.plus([Run(slots[left], stack.reordered(left))]), search.found


class _Search:
    """A group's rows go to the overflow for stretches of time, so halving by time finds them."""

    def __init__(self, run: Run, batch: Batch) -> None:
        self.run, self._batch, self.found = run, batch, 0

    def take_out(self, rows: Ints, candidates: Ints) -> None:
        """Take out rows, which are in order of their own slot and then of time."""
        for slots in candidates:
            rows = self._not_in(slots[rows], rows) if len(rows) else rows
        panes = candidates[-1, rows]  # The rows of a pane share its overflow slot.
        starts, stops = panes.searchsorted(panes), panes.searchsorted(panes, "right")
        is_early = np.arange(len(rows)) < (starts + stops) // 2
        for half in (is_early, ~is_early & (stops - starts > 1)):
            if half.any():
                self.take_out(rows[half], candidates)

    def _not_in(self, slots: Ints, rows: Ints) -> Ints:
        """Take each slot's rows out of it if it holds them all, and return the other rows."""
        settings = self.run.stack.settings
        runs = runs_of_rows(settings, self._batch.take(rows)._replace(groups=slots))
        leaving = Run.merged(settings, list(runs)).with_every(self.run.slots)
        stack, possible = subtracted(self.run.stack, leaving)
        others = rows[~possible[self.run.slots.searchsorted(slots)]]
        self.run, self.found = Run(self.run.slots, stack), self.found + len(rows) - len(others)
        return others
