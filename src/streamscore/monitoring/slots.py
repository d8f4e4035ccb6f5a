"""Stores whose slots stand for a pane and a group. Panes are numbered from the epoch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Ints
from ..state.stack import Stack
from ..state.store import Run, Store

ALL_GROUPS = -1
RETIRED = -(2**62)
"""The pane that stands for the rows that have left theirs for the lifetime total."""

_GROUP_BITS = 21
_GROUP_MASK = (1 << _GROUP_BITS) - 1
"""A slot holds a pane above a group. There is room for the largest cap and the overflow group."""
FARTHEST_PANE = 2 ** (63 - _GROUP_BITS) - 1
"""From the epoch, either way: 139 years in steps of a millisecond, and any date in tenths of a
second. Earlier panes are retired, and later times are refused."""
ALL_PANES = range(1 - FARTHEST_PANE, FARTHEST_PANE)


def chosen_groups(vocabulary: Vocabulary, group: Any) -> list[int]:
    """The numbers that a read's ``group`` argument stands for."""
    return [ALL_GROUPS] if group is None else vocabulary.numbers_of(group)


def slots_of(panes: Ints, groups: Ints) -> Ints:
    """The slot of each pane and group."""
    return panes << _GROUP_BITS | groups


def places_of(slots: Ints) -> tuple[Ints, Ints]:
    """The pane and the group of each slot."""
    return slots >> _GROUP_BITS, slots & _GROUP_MASK


def first_slot(pane: int) -> int:
    """The slots of all earlier panes lie before this one."""
    return min(max(pane, -FARTHEST_PANE), FARTHEST_PANE) << _GROUP_BITS


def _ends(run: Run, span: range) -> list[int]:
    """A run's first state in these panes, and the one after its last."""
    ends: list[int] = run.slots.searchsorted(
        [first_slot(span.start), first_slot(span.stop)]
    ).tolist()
    return ends


def states_of(run: Run, span: range, group: int = ALL_GROUPS) -> Ints:
    """A run's states in these panes, of one group or of all."""
    low, high = _ends(run, span)
    if group == ALL_GROUPS or low >= high:
        return np.arange(low, high)
    first, last = (run.slots.item(state) >> _GROUP_BITS for state in (low, high - 1))
    if last - first < high - low:
        return run.at(np.arange(first, last + 1) << _GROUP_BITS | group)
    return low + np.flatnonzero(run.slots[low:high] & _GROUP_MASK == group)


def occupied(runs: Iterable[Run], within: range = ALL_PANES) -> range:
    """From the first of these panes that holds rows to the last."""
    panes = []
    for run in runs:
        low, high = _ends(run, within)
        if low < high:
            panes += [run.slots.item(state) >> _GROUP_BITS for state in (low, high - 1)]
    return range(min(panes), max(panes) + 1) if panes else range(0)


def regrouped(store: Store, groups: Ints, target: int) -> Store:
    """The store with all rows of some groups moved to another."""

    def new_slots(slots: Ints) -> Ints:
        panes, own = places_of(slots)
        return slots_of(panes, np.where(np.isin(own, groups), target, own))

    return store.moved(new_slots)


def summed_into(slots: Ints, stack: Stack) -> Run:
    """Each state added to its slot, a block at a time, so that large ones get coarsened early."""
    parts, start = [], 0
    for block in stack.blocks():
        states = np.arange(len(block))
        parts.append(Run.of(slots[start + states], block, states))
        start += len(block)
    return Store(stack.settings).plus(parts).in_one_run()
