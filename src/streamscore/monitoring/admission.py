"""Which groups a monitor counts under their own key, when there are more than it has room for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..inputs.keys import OVERFLOW, Key
from ..inputs.roster import UNGROUPED, NewKeys, Numbering
from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Ints
from .panes import Panes

NEVER = np.iinfo(np.int64).min
"""The pane of a row that does not count, and the last pane of a group without rows."""


class Admission:
    """A group is *quiet* if all its rows lie before the horizon, and *active* otherwise.

    A quiet group keeps its number and its lifetime total until an active one needs the room.

    Args:
        vocabulary: Has the groups and their cap.
        sides: Have their rows.
    """

    def __init__(self, vocabulary: Vocabulary, sides: Sequence[Panes]) -> None:
        self._vocabulary, self._sides = vocabulary, sides
        self._last = np.empty(0, np.int64)
        self._full_until = NEVER  # Up to this horizon there is no room, and no group is quiet.

    def _last_panes(self) -> Ints:
        """A view of the newest pane in which each group has had a row, by its number."""
        count = len(self._vocabulary.groups.keys)
        if len(self._last) < count:
            self._last = np.append(self._last, np.full(count, NEVER))
        return self._last[:count]

    def note(self, groups: Ints, panes: Ints) -> None:
        """Note that these groups have rows in these panes."""
        np.maximum.at(self._last_panes(), groups, panes)

    def active(self, horizon: int) -> Ints:
        """The groups with rows in this pane or later, in the order in which they are shown."""
        order = self._vocabulary.groups.order()
        return order[self._last_panes()[order] >= horizon]

    def has_room(self, numbering: Numbering) -> bool:
        """Whether all new groups can join while every other stays."""
        new = len(numbering.new_keys)
        return not new or len(self._vocabulary.groups) + new <= self._vocabulary.max_groups

    def certain_overflow(self, horizon: int) -> int | None:
        """The overflow group's number, if it exists and any new group would count under it."""
        overflow = self._vocabulary.groups.number(OVERFLOW)
        if overflow and horizon > self._full_until and not self._free():
            self._full_until = int(np.delete(self._last_panes(), [UNGROUPED, overflow]).min())
        return overflow if horizon <= self._full_until else None

    def settle(self, numbering: Numbering, panes: Ints, horizon: int) -> Ints:
        """The number under which each row counts, given its pane and the horizon after them all.

        New groups join in order of arrival, the active ones first. The rest go to the overflow.
        """
        numbers, is_new = numbering.numbers.copy(), numbering.numbers < 0
        self.note(numbers[~is_new], panes[~is_new])
        newcomers, last = ~numbers[is_new], np.full(len(numbering.new_keys), NEVER)
        np.maximum.at(last, newcomers, panes[is_new])

        free, quiet = self._free(), self._quiet(horizon)
        joining, keys = _first_in_line(numbering.new_keys, last, horizon, free + len(quiet))
        leaving = quiet[: max(np.count_nonzero(last[joining] >= horizon) - free, 0)]
        given = np.full(len(last), UNGROUPED)
        given[joining[:free]] = self._vocabulary.groups.append(keys[:free])
        if len(leaving):
            successors = slice(free, free + len(leaving))
            self._replace(leaving, keys[successors])
            given[joining[successors]] = leaving
            numbers[np.isin(numbers, leaving)] = self._overflow()
        if (is_left_over := (given == UNGROUPED) & (last > NEVER)).any():
            given[is_left_over] = self._overflow()
        numbers[is_new] = given[newcomers]
        return numbers

    def _free(self) -> int:
        """The room under the cap, of which the overflow group takes none."""
        roster = self._vocabulary.groups
        taken = len(roster) - (roster.number(OVERFLOW) is not None)
        return max(self._vocabulary.max_groups - taken, 0)

    def _overflow(self) -> int:
        """The number of the overflow group, which joins when it is first needed."""
        roster = self._vocabulary.groups
        return roster.number(OVERFLOW) or int(roster.append([OVERFLOW]).item())

    def _replace(self, leaving: Ints, keys: list[Key]) -> None:
        """Give these numbers to other keys. The rows move first, so Ctrl-C misplaces none."""
        overflow = self._overflow()
        self.note(np.full(len(leaving), overflow), self._last_panes()[leaving])
        for panes in self._sides:
            panes.regroup(leaving, overflow)
        self._vocabulary.groups = self._vocabulary.groups.replaced(leaving, keys)

    def _quiet(self, horizon: int) -> Ints:
        """The groups that may be asked to leave, from the one that has been quiet for longest."""
        last = self._last_panes()
        is_quiet = last < horizon
        is_quiet[[UNGROUPED, self._vocabulary.groups.number(OVERFLOW) or UNGROUPED]] = False
        quiet = is_quiet.nonzero()[0]
        return quiet[last[quiet].argsort(kind="stable")]


def _first_in_line(
    new_keys: NewKeys, last: Ints, horizon: int, most: int
) -> tuple[Ints, list[Key]]:
    """The positions and keys of so many new groups at most. Only those become Python objects."""
    active, quiet = last >= horizon, (last < horizon) & (last > NEVER)
    # One more, in case some rows name the overflow group itself, as those of a replica may.
    positions = np.append(active.nonzero(), quiet.nonzero())[: most + 1]
    keys = new_keys.at(positions)
    if OVERFLOW in keys:
        positions = np.delete(positions, keys.index(OVERFLOW))
        keys.remove(OVERFLOW)
    return positions[:most], keys[:most]
