"""The states behind a ``Grouped``."""

from __future__ import annotations

import functools

import numpy as np

from ..state.batch import Batch
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.stack import Stack
from ..state.store import Run, Store, runs_of_rows
from ..state.waiting import Waiting

_WANTED_ROWS = 1 << 21
"""So many give each of very many groups a few, and take less room than the bins made of them."""
_SCORES_PER_ENTRY = 2
"""Rows wait until they take about as much room as a large store, so it has few runs to merge."""
_ENTRIES_PER_SET_APART = 1000
"""Adding to a set of bins that is kept apart takes as long as copying this many shared bins."""


class GroupStates:
    """A store whose slots are the groups' numbers, and the rows that have yet to join it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._store, self._waiting = settings, Store(settings), Waiting()
        self._least_scores = 0

    def add(self, batch: Batch) -> None:
        """The intake's sink."""
        waiting, width = self._waiting, self._settings.width
        if waiting.has(_WANTED_ROWS, width) and waiting.rows * width >= self._least_scores:
            self._count_waiting()
        self._waiting.add(batch._replace(times=None).counted_copy())

    def _count_waiting(self) -> None:
        if self._waiting.rows:
            runs_of = functools.partial(runs_of_rows, self._settings)
            store = self._store.plus(self._waiting.runs(runs_of))
            self._store, self._waiting = store, Waiting()
            self._least_scores = _SCORES_PER_ENTRY * sum(
                run.stack.size() + _ENTRIES_PER_SET_APART * len(run.stack.bins.apart)
                for run in store.runs
            )

    def merge(self, run: Run) -> None:
        """Add states."""
        self._store = self._store.plus([run])

    def snapshot(self, number: int) -> Snapshot:
        """One group's state."""
        self._count_waiting()
        return self._store.snapshot(number)

    def total(self, numbers: list[int] | None) -> Snapshot:
        """The rows of these groups, which ascend, or of all."""
        self._count_waiting()
        if numbers is None:
            return self._store.everything()
        states = [run.at(np.array(numbers, np.int64)) for run in self._store.runs]
        return self._store.total(states).snapshot(0)

    def stack(self, groups: int) -> Stack:
        """The states of the groups from 1 on, of which there are so many."""
        self._count_waiting()
        run = self._store.in_one_run()
        self._store = Store(self._settings).plus([run])
        return run.with_every(np.arange(1, groups + 1))
