"""A monitor's states as they are saved and merged, and what loaded ones must obey."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..inputs.times import as_datetime
from ..kernels.types import Array, Ints
from ..state.settings import Settings
from ..state.stack import Stack
from ..state.store import Run
from ..storage.consistency import require
from ..storage.states import Saved
from .grid import Grid, Reach
from .slots import FARTHEST_PANE, RETIRED, places_of, slots_of

LABELLED, OBSERVED = SIDES = 0, 1

_PAST_ANY_DATE = 2**50
"""In panes, even of a millisecond."""
_PLACES = ("places/sides", "places/panes", "places/groups")


class Side(NamedTuple):
    """The labelled or the observed rows. Each is in a pane or retired; days copy retired ones."""

    retired: Run
    """Its slots are groups."""
    days: Run
    panes: Run


def saved_monitor(settings: Settings, sides: Sequence[Side], header: Mapping[str, Any]) -> Saved:
    """Both sides' states end to end, with the place of each."""
    places = []
    for number, side in enumerate(sides):
        places.append(np.broadcast_arrays(number, RETIRED, side.retired.slots))
        places += [
            np.broadcast_arrays(number, *places_of(r.slots)) for r in (side.days, side.panes)
        ]
    arrays = dict(zip(_PLACES, map(np.concatenate, zip(*places, strict=True)), strict=True))
    stack = Stack.joined(settings, [run.stack for side in sides for run in side if len(run.slots)])
    return Saved("monitor", stack, header, arrays)


class Places(NamedTuple):
    """Where in a monitor each of some states belongs."""

    sides: Ints
    panes: Ints
    groups: Ints

    @classmethod
    def of(cls, contents: Saved) -> Places:
        """Those of a monitor's contents."""
        return cls(*(contents.arrays[name] for name in _PLACES))

    def are_retired(self) -> Array:
        """Which states are of the total alone. Format 1 had panes too early for a slot."""
        retired: Array = self.panes <= -FARTHEST_PANE
        return retired

    def are_days(self, horizon: int) -> Array:
        """Which states are whole days, given the monitor's oldest pane."""
        return (self.panes < horizon) & ~self.are_retired()

    def side(self, number: int, stack: Stack, horizon: int) -> Side:
        """The states of one side, out of all."""

        def run_of(kind: Array, panes: Ints) -> Run:
            chosen = kind & (self.sides == number)
            slots = slots_of(panes[chosen], self.groups[chosen])
            return Run.of(slots, stack, None if chosen.all() else chosen.nonzero()[0])

        retired, days = self.are_retired(), self.are_days(horizon)
        return Side(
            run_of(retired, np.zeros_like(self.panes)),
            run_of(days, self.panes),
            run_of(~retired & ~days, self.panes),
        )


def _held_in(header: Mapping[str, Any]) -> Reach:
    return Reach(header["horizon"], header.get("daily_horizon", header["horizon"]))


def given_up_in(header: Mapping[str, Any]) -> Reach:
    """Where a monitor's retired rows and dropped days end. Format 1 tells only its horizon."""
    pane, day = header.get("given_up") or _held_in(header)
    return Reach(pane, day if "daily_horizon" in header else pane)


def check_contents(saved: Saved, grid: Grid) -> None:
    """Refuse loaded contents that no monitor with this grid could have had."""
    _check_header(saved.header, grid)
    newest = dict(saved.header["newest"])
    require(newest or not len(saved.stack), "it has rows but no time")
    sides, panes, groups = places = Places.of(saved)
    require(all(array.dtype.kind == "i" for array in places), "a place is not a whole number")
    require(all(len(array) == len(saved.stack) for array in places), "a state has no place")
    known = (groups >= 0) & (groups <= len(saved.header["groups"]))
    require((np.isin(sides, SIDES) & known).all(), "a state belongs nowhere")
    horizon, kept = saved.header["horizon"], panes[panes != RETIRED]
    if len(kept):
        first = max(min(_held_in(saved.header)), -_PAST_ANY_DATE)
        last = min(max(newest) // grid.step, FARTHEST_PANE - 1)
        require(first <= kept.min() <= kept.max() <= last, "a pane is out of range")
    ordered = np.array(places)[:, np.lexsort(places[::-1])]
    require(np.diff(ordered).any(axis=0).all(), "a pane appears twice")
    if len(days := panes[places.are_days(horizon)]):
        require(days.max() < given_up_in(saved.header).pane, "a day has rows that were not retired")
        _check_days(saved.stack, places, horizon)


def _check_header(header: Mapping[str, Any], grid: Grid) -> None:
    require(type(header["late"]) is int and header["late"] >= 0, "a count is not a count")
    newest, live_from = dict(header["newest"]), header["live_from"]
    require(len(newest) == len(header["newest"]), "a time appears twice")
    require(all(type(rows) is int and rows > 0 for rows in newest.values()), "a time has no rows")
    times = [*newest, header["reached"]]
    require(all(type(time) is int and as_datetime(time) for time in times), "a time is not a time")
    for time in (live_from, header["jumped_to"]):
        require(time is None or type(time) is int, "a time is not a time")
    require(("daily_horizon" in header) == bool(grid.kept_days), "its days and keep_daily disagree")
    held, given_up = _held_in(header), given_up_in(header)
    for pane in (*held, *given_up):
        is_possible = type(pane) is int and (pane == RETIRED + 1 or abs(pane) < _PAST_ANY_DATE)
        require(is_possible, "its oldest pane is impossible")
    require(held.latest(given_up) == held, "it holds a pane that it has given up")


def _check_days(stack: Stack, places: Places, horizon: int) -> None:
    """Days copy retired rows, so no side has more in them than it has retired.

    A group may: a correction can take an equal row from the overflow group in place of its own.
    """
    rows = np.concatenate([block.snapshots().rows for block in stack.blocks()]).astype(float)
    signs = places.are_retired().astype(int) - places.are_days(horizon)
    spare = np.bincount(places.sides, signs * rows)
    require((spare >= 0).all(), "its days have rows that its total lacks")
