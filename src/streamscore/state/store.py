"""States under numbered slots, which grow by rows and by merges. Groups and panes live here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.types import Ints
from .batch import Batch
from .counting import numbered
from .detail import detail_of
from .routes import Routes, starts_of
from .settings import Settings
from .snapshot import Snapshot
from .stack import Stack
from .stacking import stacked
from .state import State, merge_snapshots

_LARGE_RUN = 1 << 19
"""The size from which copying a run takes longer than the calls that it adds to each read."""
_SMALL_RUN_RATIO = 0.25
"""A small run is merged with all later ones once they are this many times its size."""
_LARGE_RUN_RATIO = 3
"""The same for a large one. So a row is copied about once each time the store grows fourfold."""


class Run(NamedTuple):
    """A stack, and the ascending slot of each of its states."""

    slots: Ints
    stack: Stack
    cut_off: int = 0
    """If these are views, the number of earlier states that they keep in memory."""

    @classmethod
    def of(cls, slots: Ints, stack: Stack, states: Ints | None = None) -> Run:
        """From the slots, in any order, of all states or of some. Those that share one add up."""
        if states is None and (slots[1:] > slots[:-1]).all():
            return cls(slots, stack)
        order = slots.argsort(kind="stable")
        ordered = slots[order]
        firsts = np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))
        routes = Routes(order if states is None else states[order], np.append(firsts, len(order)))
        return cls(ordered[firsts], stack.summed(routes))

    @classmethod
    def merged(cls, settings: Settings, runs: Sequence[Run]) -> Run:
        """All rows of some runs."""
        runs = [run for run in runs if len(run.slots)]
        if len(runs) == 1:
            return runs[0]
        slots = np.concatenate([np.empty(0, np.int64), *(run.slots for run in runs)])
        return cls.of(slots, Stack.joined(settings, [run.stack for run in runs]))

    def at(self, slots: Ints) -> Ints:
        """The states that have any of these ascending slots."""
        states = self.slots.searchsorted(slots)
        return states.compress(self.slots.take(states, mode="clip") == slots)

    def with_every(self, slots: Ints) -> Stack:
        """A state for each of these slots, which is empty if the run has none."""
        if np.array_equal(slots, self.slots):
            return self.stack
        states = self.slots.searchsorted(slots)
        found = np.append(self.slots, -1)[states] == slots
        return self.stack.summed(Routes(states[found], starts_of(found)))


def runs_of_rows(settings: Settings, batch: Batch) -> Iterator[Run]:
    """The states of some rows that all count. ``batch.groups`` holds their slots."""
    assert batch.groups is not None
    distinct, states = numbered(batch.groups)
    busy = _busy(settings, states)
    if not len(busy):
        yield Run(distinct, stacked(settings, batch, states, len(distinct)))
        return
    codes = np.zeros(len(distinct), np.int64)  # 0 for all the others.
    codes[busy] = np.arange(1, len(busy) + 1)
    snapshots = []
    for code, rows in batch.split(codes[states]):
        if code:
            state = State(Snapshot.empty(settings))
            state.add(rows)
            snapshots.append(state.snapshot())
        else:
            yield from runs_of_rows(settings, rows)
    yield Run(distinct[busy], Stack.of(settings, snapshots))


def _busy(settings: Settings, states: Ints) -> Ints:
    """The states with more rows than bins, for which a sketch of their own beats sorting.

    None, unless they have enough of the rows to repay setting them apart.
    """
    if not settings.ranking or settings.max_bins is None or len(states) <= settings.max_bins:
        return states[:0]
    rows = np.bincount(states)
    busy = (rows > settings.max_bins).nonzero()[0]
    return busy if 2 * rows[busy].sum() > len(states) else busy[:0]


class Store(NamedTuple):
    """A few runs, from the oldest and largest on. A slot's rows may be spread over several.

    It never changes, so that whoever holds it can swap it for the next in one step.
    """

    settings: Settings
    runs: tuple[Run, ...] = ()

    def plus(self, arriving: Iterable[Run]) -> Store:
        """A store with these runs too."""
        runs = [*self.runs, *(_settled(run) for run in arriving if len(run.slots))]
        sizes = [run.stack.size() for run in runs]
        for first in range(len(runs) - 1):
            if _worth_merging(runs[first], sizes[first], runs[first + 1], sum(sizes[first + 1 :])):
                runs[first:] = [_settled(Run.merged(self.settings, runs[first:]))]
                break
        return Store(self.settings, tuple(runs))

    def in_one_run(self) -> Run:
        """Every slot's state."""
        return Run.merged(self.settings, self.runs)

    def split(self, slot: int) -> tuple[list[Run], Store]:
        """The states before ``slot``, and a store of the rest."""
        before, after = [], []
        for run in self.runs:
            cut, count = int(run.slots.searchsorted(slot)), len(run.slots)
            if cut:
                before.append(Run(run.slots[:cut], run.stack.part(0, cut)))
            if cut < count:
                after.append(_rest(run, cut) if cut else run)
        return before, Store(self.settings, tuple(after))

    def moved(self, new_slots: Callable[[Ints], Ints]) -> Store:
        """The same states under other slots. Those that come to share one add up."""
        runs = []
        for run in self.runs:
            slots = new_slots(run.slots)
            is_unmoved = np.array_equal(slots, run.slots)
            runs.append(run if is_unmoved else _settled(Run.of(slots, run.stack)))
        return Store(self.settings, tuple(runs))

    def without(self, slots: Ints) -> tuple[Run, Store]:
        """The states of these ascending slots, and a store of all others."""
        chosen, others = [], []
        for run in self.runs:
            if not len(states := run.at(slots)):
                others.append(run)
                continue
            chosen.append(Run(run.slots[states], run.stack.reordered(states)))
            if len(rest := np.delete(np.arange(len(run.slots)), states)):
                others.append(Run(run.slots[rest], run.stack.reordered(rest)))
        return Run.merged(self.settings, chosen), Store(self.settings, tuple(others))

    def is_within(self, states: Sequence[Ints], size: int) -> bool:
        """Whether the chosen states of each run come to this size at most."""
        chosen = [(run, some) for run, some in zip(self.runs, states, strict=True) if len(some)]
        return (
            sum(map(len, states)) <= size
            and sum(run.stack.sizes(some).sum() for run, some in chosen) <= size
        )

    def total(self, states: Sequence[Ints]) -> Stack:
        """One state, with the rows of the chosen states of each run."""
        parts = [
            run.stack.summed(Routes.to_one(chosen))
            for run, chosen in zip(self.runs, states, strict=True)
            if len(chosen)
        ]
        return as_one(self.settings, parts)

    def everything(self) -> Snapshot:
        """The rows of all slots as one state."""
        return merge_snapshots(self.settings, (run.stack.total() for run in self.runs))

    def snapshot(self, slot: int) -> Snapshot:
        """One slot's state."""
        found = ((run, run.at(np.array([slot]))) for run in self.runs)
        snapshots = (run.stack.snapshot(states.item()) for run, states in found if len(states))
        return merge_snapshots(self.settings, snapshots)


def as_one(settings: Settings, parts: Sequence[Stack]) -> Stack:
    """One state with the rows of all parts, which have one state each."""
    if len(parts) == 1:
        return parts[0]
    return Stack.joined(settings, parts).summed(Routes.to_one(np.arange(len(parts))))


def _worth_merging(run: Run, size: int, following: Run, later_size: int) -> bool:
    if size < _LARGE_RUN:
        return later_size >= _SMALL_RUN_RATIO * size
    # A monitor's runs mostly hold other panes, and would gain nothing.
    overlaps = following.slots[0] <= run.slots[len(run.slots) // 2]
    return bool(overlaps and later_size >= _LARGE_RUN_RATIO * size)


def _settled(run: Run) -> Run:
    """The run, with its detail worked out, which lets go of the bins that it was made of."""
    for bins in run.stack.bins.apart.values():
        detail_of(bins)
    return run


def _rest(run: Run, start: int) -> Run:
    """The states from ``start`` on: a view, until that would keep as many others in memory."""
    slots, end, cut_off = run.slots[start:], len(run.slots), run.cut_off + start
    if cut_off < len(slots):
        return Run(slots, run.stack.part(start, end), cut_off)
    return Run(slots.copy(), run.stack.reordered(np.arange(start, end)))
