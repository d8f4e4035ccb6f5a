"""A monitor's rows: those with labels, and scores as they were served, each in their panes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..inputs.times import as_datetime
from ..inputs.vocabulary import UNGROUPED
from ..state.batch import Batch
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..storage.consistency import require
from ..storage.states import Saved
from .panes import RETIRED, Panes
from .timeline import Timeline

LABELLED, OBSERVED = 0, 1

_PLACES = ("places/sides", "places/panes", "places/groups")
_FARTHEST_PANE = 2**50
"""Beyond the year 9999 even in steps of a millisecond."""


class Place(NamedTuple):
    """Where in a monitor some rows belong."""

    side: int
    pane: int
    group: int


class Recording:
    """Puts checked rows in their panes, and retires the panes that the timeline has passed."""

    def __init__(self, settings: Settings, timeline: Timeline) -> None:
        self.sides = Panes(settings), Panes(settings)
        self.late_rows = 0
        self._settings, self._timeline = settings, timeline

    def add(self, batch: Batch) -> None:
        """The sink of a monitor's intake."""
        batch = batch.take(batch.counted().nonzero()[0])
        times, groups = batch.times, batch.groups
        assert times is not None
        if not len(times):
            return
        late = int(np.count_nonzero(self._timeline.advance(times)))
        self._retire(self._timeline.horizon())
        panes = self.sides[LABELLED if batch.labelled else OBSERVED]
        groups = np.full(len(times), UNGROUPED) if groups is None else groups
        panes.add(batch._replace(groups=None, times=None), times // self._timeline.step, groups)
        if batch.labelled:
            self.late_rows += late

    def _retire(self, horizon: int) -> None:
        for panes in self.sides:
            panes.retire(horizon)

    def contents(self, header: Mapping[str, Any]) -> Saved:
        """Everything, as it is saved and merged."""
        entries = {
            Place(side, pane, group): snapshot
            for side, panes in enumerate(self.sides)
            for pane, group, snapshot in panes.entries()
        }
        timeline, horizon = self._timeline, self.sides[LABELLED].horizon
        progress = {
            "latest": timeline.latest,
            "live": timeline.live,
            "late": self.late_rows,
            "horizon": horizon,
        }
        places = np.array(list(entries), np.int64).reshape(-1, len(_PLACES))
        arrays = dict(zip(_PLACES, places.T, strict=True))
        return Saved(
            "monitor", self._settings, list(entries.values()), {**header, **progress}, arrays
        )

    def merge(self, other: Saved, group_numbers: list[int]) -> None:
        """Add another monitor's contents, given the number here of each of its groups."""
        self._retire(other.header["horizon"])
        for (side, pane, group), snapshot in entries_of(other).items():
            self.sides[side].merge(pane, group_numbers[group], snapshot)
        self._timeline.merge(other.header["latest"], bool(other.header["live"]))
        self.late_rows += other.header["late"]


def entries_of(contents: Saved) -> dict[Place, Snapshot]:
    """The rows at each place."""
    places = map(Place, *(contents.arrays[name].tolist() for name in _PLACES))
    return dict(zip(places, contents.snapshots, strict=True))


def check_recording(saved: Saved, step: int) -> None:
    """Refuse loaded contents that no monitor with this step could have had."""
    latest, late, horizon = (saved.header[name] for name in ("latest", "late", "horizon"))
    require(type(late) is type(horizon) is int and late >= 0, "a count is not a count")
    require(latest is None or (type(latest) is int and as_datetime(latest)), "a time is not a time")
    require(latest is not None or not saved.snapshots, "it has rows but no time")
    require(
        horizon == RETIRED + 1 or abs(horizon) < _FARTHEST_PANE, "its oldest pane is impossible"
    )
    require(
        all(saved.arrays[name].dtype.kind == "i" for name in _PLACES),
        "a place is not a whole number",
    )
    places = entries_of(saved)
    require(len(places) == len(saved.snapshots), "a pane appears twice")
    for side, pane, group in places:
        require(side in (LABELLED, OBSERVED) and group >= 0, "a state belongs nowhere")
        kept = max(horizon, -_FARTHEST_PANE) <= pane <= latest // step
        require(kept or pane == RETIRED, "a pane is out of range")
