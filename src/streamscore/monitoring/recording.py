"""A monitor's rows: those with labels, and scores as they were served, each in their panes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..inputs.groups import Groups
from ..inputs.intake import Checked
from ..inputs.keys import OVERFLOW
from ..inputs.roster import UNGROUPED, Numbering
from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Ints
from ..state.batch import Batch
from ..state.settings import Settings
from ..storage.states import Saved
from .admission import NEVER, Admission
from .contents import LABELLED, OBSERVED, Places, given_up_in, saved_monitor
from .grid import Horizon, Reach
from .panes import Panes
from .retraction import Retraction
from .slots import RETIRED
from .timeline import Timeline


class Recording:
    """Puts checked rows in their panes, and retires the panes that the timeline has passed."""

    def __init__(self, settings: Settings, timeline: Timeline, vocabulary: Vocabulary) -> None:
        self.sides = Panes(settings, timeline.grid), Panes(settings, timeline.grid)
        self.late_rows = 0
        self._settings, self._timeline, self._vocabulary = settings, timeline, vocabulary
        self._admission = Admission(vocabulary, self.sides)
        self._followed: Horizon | None = None

    @property
    def served(self) -> Panes:
        """The observed rows, or if there never were any, the labelled ones."""
        labelled, observed = self.sides
        return observed if observed.rows else labelled

    def active_groups(self, since: int | None = None) -> Ints:
        """The groups with a row in any pane that is shown, or since an earlier one, in order.

        By default, only those within ``keep`` of now, which goes on when no rows come at all.
        """
        timeline = self._timeline
        shown = timeline.horizon().shown.pane
        if since is None:
            return self._admission.active(
                max(shown, timeline.now() // timeline.step - timeline.kept)
            )
        return self._admission.active(min(since, shown))

    def make_room(self, update: Checked) -> Checked:
        """The update, with any groups that do not fit under the cap dealt with."""
        if update.groups is None or self._admission.has_room(update.groups):
            return update
        assert update.times is not None
        batches = list(update.batches)
        counted = np.concatenate([np.empty(0, bool), *(batch.counted() for batch in batches)])
        panes = np.where(counted, update.times // self._timeline.step, NEVER)
        horizon = self._timeline.horizon(update.times[counted]).shown.pane
        numbers = self._admission.settle(update.groups, panes, horizon)
        return update._replace(batches=batches, groups=Numbering.of(numbers))

    def certain_overflow(self) -> int | None:
        """The overflow group's number, if the latest plain time surely leaves no group quiet."""
        return self._admission.certain_overflow(self._timeline.farthest_horizon())

    def add(self, batch: Batch) -> None:
        """The sink of a monitor's intake."""
        batch = batch.counted_copy()
        times = batch.times
        assert times is not None
        if not len(times):
            return
        panes = times // self._timeline.step
        late = self._timeline.advance(times)
        if self._timeline.horizon() != self._followed:
            labelled = self.sides[LABELLED]
            before = labelled.horizon.shown.pane
            self._follow_timeline()
            if labelled.horizon.shown.pane < before and not labelled.has_retired:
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

    def retract(self, batch: Batch, groups: Groups | None) -> None:
        """Take out labelled rows that were added earlier."""
        assert batch.times is not None
        overflow = self._vocabulary.groups.number(OVERFLOW) or UNGROUPED
        numbers = np.full(len(batch.times), UNGROUPED)
        if groups is not None:
            numbers = self._vocabulary.numbering(groups).numbers
            numbers[numbers < 0] = overflow
        rows = batch._replace(groups=numbers, times=batch.times // self._timeline.step)
        self.sides[LABELLED].retract(Retraction(rows.without_skipped(), overflow))

    def _given_up(self) -> Reach:
        return Reach.latest(*(panes.given_up for panes in self.sides))

    def _follow_timeline(self) -> None:
        """Move both horizons. Neither goes back to where a row was retired, here or elsewhere."""
        shown, held = self._timeline.horizon()
        horizon = Horizon(shown, held.latest(self._given_up()))
        for panes in self.sides:
            panes.move_horizon(horizon)
        self._followed = Horizon(shown, held)

    def contents(self, header: Mapping[str, Any]) -> Saved:
        """Everything, as it is saved and merged."""
        self._follow_timeline()  # Ctrl-C may have left one side behind.
        held = self.sides[LABELLED].horizon.held
        own = self._timeline.to_header() | {"late": self.late_rows, "horizon": held.pane}
        if self._timeline.grid.kept_days:
            own["daily_horizon"] = held.day
        sides = [panes.contents() for panes in self.sides]
        own["given_up"] = list(self._given_up())
        return saved_monitor(self._settings, sides, {**header, **own})

    def merge(self, other: Saved, names: Vocabulary) -> None:
        """Add another monitor's contents, which have these names. It raises if they disagree."""
        numbering = self._vocabulary.numbering_of(names)
        self._vocabulary.learn_from(names)
        stack, places = other.stack.under(self._settings), Places.of(other)
        # Time moves first, so that whatever Ctrl-C leaves of a merge can be saved.
        self._timeline.merge(other.header)
        given_up = self._given_up_by(other)
        for panes in self.sides:
            panes.given_up = panes.given_up.latest(*given_up)
        self._follow_timeline()
        places = places._replace(groups=self._numbers_here(numbering, places.groups, places.panes))
        for number, panes in enumerate(self.sides):
            panes.merge(places.side(number, stack, other.header["horizon"]))
        self.late_rows += other.header["late"]

    def _given_up_by(self, other: Saved) -> list[Reach]:
        """The limits that another monitor's retired rows set. Days of another zone are no use."""
        grid, places, horizon = self._timeline.grid, Places.of(other), other.header["horizon"]
        if not places.are_retired().any():
            return []
        days = np.unique(places.panes[places.are_days(horizon)]).tolist()
        # The rules of a zone can differ too, between two versions of the system's database.
        do_days_fit = (
            grid.calendar is not None
            and (other.header["options"].get("zone") or "UTC") == (grid.zone or "UTC")
            and all(map(grid.calendar.is_midnight, days))
        )
        pane, day = given_up_in(other.header)
        return [Reach(pane, day if do_days_fit else pane)]

    def _numbers_here(self, numbering: Numbering, groups: Ints, panes: Ints) -> Ints:
        """The group here of each of another monitor's states, given its group and pane there."""
        if self._admission.has_room(numbering):
            numbers = self._vocabulary.groups.admit(numbering)
        else:
            last = np.full(len(numbering.numbers), RETIRED)
            np.maximum.at(last, groups, panes)
            numbers = self._admission.settle(numbering, last, self._timeline.horizon().shown.pane)
        self._admission.note(numbers[groups], panes)
        return numbers[groups]
