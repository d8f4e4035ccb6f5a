"""A monitor's rows: those with labels, and scores as they were served, each in their panes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..inputs.roster import UNGROUPED
from ..inputs.times import as_datetime
from ..kernels.types import Ints
from ..state.batch import Batch
from ..state.settings import Settings
from ..state.stack import Stack
from ..state.store import Run
from ..storage.consistency import require
from ..storage.states import Saved
from .panes import FARTHEST_PANE, RETIRED, Panes, places_of, slots_of
from .timeline import Timeline

LABELLED, OBSERVED = SIDES = 0, 1

_PAST_ANY_DATE = 2**50
"""In panes, even of a millisecond."""
_PLACES = ("places/sides", "places/panes", "places/groups")


class Places(NamedTuple):
    """Where in a monitor each of some states belongs."""

    sides: Ints
    panes: Ints
    groups: Ints

    @classmethod
    def of(cls, contents: Saved) -> Places:
        """Those of a monitor's contents."""
        return cls(*(contents.arrays[name] for name in _PLACES))


class Recording:
    """Puts checked rows in their panes, and retires the panes that the timeline has passed."""

    def __init__(self, settings: Settings, timeline: Timeline) -> None:
        self.sides = Panes(settings), Panes(settings)
        self.late_rows = 0
        self._settings, self._timeline = settings, timeline

    @property
    def served(self) -> Panes:
        """The observed rows, or if there never were any, the labelled ones."""
        labelled, observed = self.sides
        return observed if observed.rows else labelled

    def add(self, batch: Batch) -> None:
        """The sink of a monitor's intake."""
        batch = batch.counted_copy()
        times = batch.times
        assert times is not None
        if not len(times):
            return
        panes = times // self._timeline.step
        late = int(np.count_nonzero(self._timeline.advance(times)))
        horizon = self._timeline.horizon()
        if self._timeline.live and horizon < self.sides[LABELLED].horizon:
            self._turn_back(horizon)
        self._retire(horizon)
        groups = np.full(len(times), UNGROUPED) if batch.groups is None else batch.groups
        self.sides[LABELLED if batch.labelled else OBSERVED].add(
            batch._replace(groups=groups, times=panes)
        )
        if batch.labelled:
            self.late_rows += late

    def _turn_back(self, horizon: int) -> None:
        """Follow a clock that was ahead from the start, provided that it retired no row."""
        if all(panes.oldest_whole() == RETIRED for panes in self.sides):
            for panes in self.sides:
                panes.horizon = max(horizon, 1 - FARTHEST_PANE)

    def _retire(self, horizon: int) -> None:
        for panes in self.sides:
            panes.retire(horizon)

    def contents(self, header: Mapping[str, Any]) -> Saved:
        """Everything, as it is saved and merged."""
        horizon = max(panes.horizon for panes in self.sides)
        self._retire(horizon)  # Ctrl-C may have left one side behind.
        stacks, places = [], []
        for side, panes in enumerate(self.sides):
            kept, retired = (Run.merged(self._settings, runs) for runs in panes.contents())
            stacks += [run.stack for run in (retired, kept) if len(run.slots)]
            places += [
                np.broadcast_arrays(side, RETIRED, retired.slots),
                np.broadcast_arrays(side, *places_of(kept.slots)),
            ]
        timeline = self._timeline
        progress = {
            "latest": timeline.latest,
            "live": timeline.live,
            "late": self.late_rows,
            "horizon": horizon,
        }
        arrays = dict(zip(_PLACES, map(np.concatenate, zip(*places, strict=True)), strict=True))
        stack = Stack.joined(self._settings, stacks)
        return Saved("monitor", stack, {**header, **progress}, arrays)

    def merge(self, other: Saved, group_numbers: Ints) -> None:
        """Add another monitor's contents, given the number here of each of its groups."""
        stack, (sides, panes, groups) = other.stack.under(self._settings), Places.of(other)
        groups = group_numbers[groups]

        def run_of(chosen: Any, slots: Ints) -> Run:
            return Run.of(slots, stack, None if chosen.all() else chosen.nonzero()[0])

        # Time moves first, so that whatever Ctrl-C leaves of a merge can be saved.
        self._timeline.merge(other.header["latest"], bool(other.header["live"]))
        self._retire(other.header["horizon"])
        is_kept = panes > -FARTHEST_PANE
        for side in SIDES:
            kept = (sides == side) & is_kept
            retired = (sides == side) & ~is_kept
            slots = slots_of(panes[kept], groups[kept])
            self.sides[side].merge(run_of(kept, slots), run_of(retired, groups[retired]))
        self.late_rows += other.header["late"]


def check_recording(saved: Saved, step: int) -> None:
    """Refuse loaded contents that no monitor with this step could have had."""
    latest, late, horizon = (saved.header[name] for name in ("latest", "late", "horizon"))
    require(type(late) is type(horizon) is int and late >= 0, "a count is not a count")
    require(latest is None or (type(latest) is int and as_datetime(latest)), "a time is not a time")
    require(latest is not None or not len(saved.stack), "it has rows but no time")
    require(
        horizon == RETIRED + 1 or abs(horizon) < _PAST_ANY_DATE, "its oldest pane is impossible"
    )
    sides, panes, groups = places = Places.of(saved)
    require(all(array.dtype.kind == "i" for array in places), "a place is not a whole number")
    require(all(len(array) == len(saved.stack) for array in places), "a state has no place")
    known = (groups >= 0) & (groups <= len(saved.header["groups"]))
    require((np.isin(sides, SIDES) & known).all(), "a state belongs nowhere")
    kept = panes[panes != RETIRED]
    if len(kept):
        oldest, newest = max(horizon, -_PAST_ANY_DATE), min(latest // step, FARTHEST_PANE - 1)
        require(oldest <= kept.min() <= kept.max() <= newest, "a pane is out of range")
    ordered = np.array(places)[:, np.lexsort(places[::-1])]
    require(np.diff(ordered).any(axis=0).all(), "a pane appears twice")
