"""A monitor's rows: those with labels, and scores as they were served, each in their panes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..inputs.intake import Checked
from ..inputs.roster import UNGROUPED, Numbering
from ..inputs.times import as_datetime
from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Ints
from ..state.batch import Batch
from ..state.settings import Settings
from ..state.stack import Stack
from ..state.store import Run
from ..storage.consistency import require
from ..storage.states import Saved
from .admission import NEVER, Admission
from .grid import Horizon
from .panes import Panes
from .slots import FARTHEST_PANE, RETIRED, places_of, slots_of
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

    def __init__(self, settings: Settings, timeline: Timeline, vocabulary: Vocabulary) -> None:
        self.sides = Panes(settings), Panes(settings)
        self.late_rows = 0
        self._settings, self._timeline, self._vocabulary = settings, timeline, vocabulary
        self._admission = Admission(vocabulary, self.sides)

    @property
    def served(self) -> Panes:
        """The observed rows, or if there never were any, the labelled ones."""
        labelled, observed = self.sides
        return observed if observed.rows else labelled

    def active_groups(self) -> Ints:
        """The groups with a labelled or an observed row in any pane that is shown, in order."""
        return self._admission.active(self._timeline.horizon().shown)

    def make_room(self, update: Checked) -> Checked:
        """The update, with any groups that do not fit under the cap dealt with."""
        if update.groups is None or self._admission.has_room(update.groups):
            return update
        assert update.times is not None
        batches = list(update.batches)
        counted = np.concatenate([np.empty(0, bool), *(batch.counted() for batch in batches)])
        panes = np.where(counted, update.times // self._timeline.step, NEVER)
        horizon = self._timeline.horizon(update.times[counted]).shown
        numbers = self._admission.settle(update.groups, panes, horizon)
        return update._replace(batches=batches, groups=Numbering.of(numbers))

    def add(self, batch: Batch) -> None:
        """The sink of a monitor's intake."""
        batch = batch.counted_copy()
        times = batch.times
        assert times is not None
        if not len(times):
            return
        panes = times // self._timeline.step
        before = self._timeline.horizon()
        late = self._timeline.advance(times)
        self._follow_timeline()
        if self._timeline.horizon().shown < before.shown and not self.sides[LABELLED].has_retired:
            self.late_rows = 0  # They were late only by a wrong time, and all have their pane.
        if (groups := batch.groups) is None:
            groups = np.full(len(times), UNGROUPED)
        else:
            self._admission.note(groups, panes)
        self.sides[LABELLED if batch.labelled else OBSERVED].add(
            batch._replace(groups=groups, times=panes)
        )
        if batch.labelled:
            self.late_rows += late

    def _follow_timeline(self, retired_before: int = RETIRED) -> None:
        """Move both horizons. Neither goes back to panes of which any row has been retired."""
        shown, held = self._timeline.horizon()
        if any(panes.has_retired for panes in self.sides):
            held = max(held, *(panes.horizon.held for panes in self.sides))
        for panes in self.sides:
            panes.move_horizon(Horizon(shown, max(held, retired_before)))

    def contents(self, header: Mapping[str, Any]) -> Saved:
        """Everything, as it is saved and merged."""
        self._follow_timeline()  # Ctrl-C may have left one side behind.
        stacks, places = [], []
        for side, panes in enumerate(self.sides):
            kept, retired = (Run.merged(self._settings, runs) for runs in panes.contents())
            stacks += [run.stack for run in (retired, kept) if len(run.slots)]
            places += [
                np.broadcast_arrays(side, RETIRED, retired.slots),
                np.broadcast_arrays(side, *places_of(kept.slots)),
            ]
        progress = self._timeline.to_header()
        progress |= {"late": self.late_rows, "horizon": self.sides[LABELLED].horizon.held}
        arrays = dict(zip(_PLACES, map(np.concatenate, zip(*places, strict=True)), strict=True))
        stack = Stack.joined(self._settings, stacks)
        return Saved("monitor", stack, {**header, **progress}, arrays)

    def merge(self, other: Saved, names: Vocabulary) -> None:
        """Add another monitor's contents, which have these names. It raises if they disagree."""
        numbering = self._vocabulary.numbering_of(names)
        self._vocabulary.learn_from(names)
        stack, (sides, panes, groups) = other.stack.under(self._settings), Places.of(other)

        def run_of(chosen: Any, slots: Ints) -> Run:
            return Run.of(slots, stack, None if chosen.all() else chosen.nonzero()[0])

        # Time moves first, so that whatever Ctrl-C leaves of a merge can be saved.
        self._timeline.merge(other.header)
        is_kept = panes > -FARTHEST_PANE
        self._follow_timeline(RETIRED if is_kept.all() else other.header["horizon"])
        groups = self._numbers_here(numbering, groups, panes)
        for side in SIDES:
            kept = (sides == side) & is_kept
            retired = (sides == side) & ~is_kept
            slots = slots_of(panes[kept], groups[kept])
            self.sides[side].merge(run_of(kept, slots), run_of(retired, groups[retired]))
        self.late_rows += other.header["late"]

    def _numbers_here(self, numbering: Numbering, groups: Ints, panes: Ints) -> Ints:
        """The group here of each of another monitor's states, given its group and pane there."""
        if self._admission.has_room(numbering):
            numbers = self._vocabulary.groups.admit(numbering)
        else:
            last = np.full(len(numbering.numbers), RETIRED)
            np.maximum.at(last, groups, panes)
            numbers = self._admission.settle(numbering, last, self._timeline.horizon().shown)
        self._admission.note(numbers[groups], panes)
        return numbers[groups]


def check_recording(saved: Saved, step: int) -> None:
    """Refuse loaded contents that no monitor with this step could have had."""
    late, horizon = saved.header["late"], saved.header["horizon"]
    require(type(late) is type(horizon) is int and late >= 0, "a count is not a count")
    newest, live_from = dict(saved.header["newest"]), saved.header["live_from"]
    require(all(type(rows) is int and rows > 0 for rows in newest.values()), "a time has no rows")
    require(live_from is None or type(live_from) is int, "a time is not a time")
    times = [*newest, saved.header["reached"]]
    require(all(type(time) is int and as_datetime(time) for time in times), "a time is not a time")
    require(len(newest) == len(saved.header["newest"]), "a time appears twice")
    require(newest or not len(saved.stack), "it has rows but no time")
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
        first, last = max(horizon, -_PAST_ANY_DATE), min(max(newest) // step, FARTHEST_PANE - 1)
        require(first <= kept.min() <= kept.max() <= last, "a pane is out of range")
    ordered = np.array(places)[:, np.lexsort(places[::-1])]
    require(np.diff(ordered).any(axis=0).all(), "a pane appears twice")
