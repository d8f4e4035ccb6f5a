"""Many states in shared columns, so that work on all of them is a few passes."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..kernels.codes import CELLS
from ..kernels.types import Array, Codes, Ints
from .cells import cells_for, confusion_keys, kind_of_cells, with_row_sums, without_row_sums
from .facts import Facts
from .routes import Routes
from .row_sums import RowSums
from .sets import BinSets
from .settings import Settings
from .snapshot import Snapshot, Snapshots
from .state import merge_snapshots
from .tables import Tables

_INCOMPLETE = Facts(incomplete=True)
_BLOCK_SIZE = 1 << 18
"""The cells and bins that are read at a time: many beside a formula's calls, in a few megabytes."""


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Stack:
    """States with the same settings, numbered from 0. Never changed."""

    settings: Settings
    flags: Codes
    """Each state's facts."""
    cells: Tables
    """Each state's confusion cells, and then its row sums."""
    bins: BinSets

    @classmethod
    def of(cls, settings: Settings, snapshots: Sequence[Snapshot] = ()) -> Stack:
        """A state for each snapshot."""
        sets = [bins for snapshot in snapshots for bins in snapshot.bins]
        cells = Tables.of([snapshot.cells.table() for snapshot in snapshots])
        row_sums = Tables.of([snapshot.row_sums.table for snapshot in snapshots])
        return cls(
            settings,
            np.array([snapshot.facts.flags() for snapshot in snapshots], np.uint8),
            with_row_sums(settings, cells, row_sums).narrowed(),
            BinSets.of(settings.score_type, (len(snapshots), len(settings.bin_limits)), sets),
        )

    @classmethod
    def joined(cls, settings: Settings, stacks: Sequence[Stack]) -> Stack:
        """The states of each stack in turn."""
        if len(stacks) < 2:
            return stacks[0] if stacks else cls.of(settings)
        return cls(
            settings,
            np.concatenate([stack.flags for stack in stacks]),
            Tables.joined([stack.cells for stack in stacks]),
            BinSets.joined([stack.bins for stack in stacks]),
        )

    def __len__(self) -> int:
        return len(self.flags)

    def __eq__(self, other: object) -> bool:
        """As for snapshots, state by state."""
        if not isinstance(other, Stack):
            return NotImplemented
        if self.settings != other.settings or len(self) != len(other):
            return False
        mine, theirs = self.aligned_with(other)
        (my_bins, my_shifts), (bins, shifts) = mine.bins.in_one_piece(), theirs.bins.in_one_piece()
        compared = Facts(unscored=True, fractional=True).flags()
        return (
            np.array_equal(self.flags & compared, other.flags & compared)
            and np.array_equal(my_shifts, shifts)
            and (mine.cells, my_bins) == (theirs.cells, bins)
        )

    def aligned_with(self, other: Stack) -> tuple[Stack, Stack]:
        """Both, with what an incomplete state lacks left out of it and of the one in its place."""
        states = self.has(_INCOMPLETE) | other.has(_INCOMPLETE)
        return (self._trimmed(states), other._trimmed(states)) if states.any() else (self, other)

    def _trimmed(self, states: Array) -> Stack:
        is_row_sum = self.cells.keys >= confusion_keys(self.settings)
        cells = self.cells.only(~(is_row_sum & states[self.cells.owners()]))
        flags = np.where(states, self.flags | _INCOMPLETE.flags(), self.flags)
        bins = self.bins
        if self.settings.bins_top_label:
            bins = bins.emptied((states.nonzero()[0] + 1) * bins.shape[1] - 1)
        return Stack(self.settings, flags, cells, bins)

    def size(self) -> int:
        """The number of cells, sets and bins in all, which work and memory follow."""
        shared = len(self.cells.keys) + len(self.bins.tables) + len(self.bins.tables.keys)
        return shared + sum(map(len, self.bins.apart.values()))

    def sizes(self, states: Ints) -> Ints:
        """The same for each of some states."""
        cells = self.cells.starts[states + 1] - self.cells.starts[states]
        return cells + self.bins.shape[1] + self.bins.sizes(states)

    def rows(self) -> int:
        """The number of rows in all states."""
        return sum(int(block.snapshots().rows.sum()) for block in self.blocks())

    def has(self, facts: Facts) -> Array:
        """Which states have any of these facts."""
        return self.flags & facts.flags() > 0

    def snapshot(self, state: int) -> Snapshot:
        """One state."""
        tables, row_sums = without_row_sums(self.settings, self.cells.part(state, state + 1))
        facts, cells = Facts.of(self.flags.item(state)), cells_for(self.settings, tables.table(0))
        return Snapshot(
            self.settings, facts, cells, self.bins.row(state), RowSums.of(row_sums.table)
        )

    def snapshots(self) -> Snapshots:
        """All states, for reading. They have the facts of any of them."""
        facts = Facts.of(int(np.bitwise_or.reduce(self.flags)))
        tables, row_sums = without_row_sums(self.settings, self.cells)
        cells = kind_of_cells(self.settings).of_each(self.settings, tables)
        # A view of its own, which takes along the padded copies that reading leaves in it.
        return Snapshots(self.settings, facts, cells, self.bins.part(0, len(self)), row_sums)

    def part(self, start: int, stop: int) -> Stack:
        """A view of some neighbouring states."""
        if stop - start == len(self):
            return self
        cells, bins = self.cells.part(start, stop), self.bins.part(start, stop)
        return Stack(self.settings, self.flags[start:stop], cells, bins)

    def blocks(self) -> Iterator[Stack]:
        """All states, in one or more views that are small enough to read at once."""
        # Reading lays out all cells of each class, even those that are not occupied.
        sizes = self.sizes(np.arange(len(self))) + CELLS * self.settings.width
        block_of_each = (sizes.cumsum() - sizes) // _BLOCK_SIZE
        seams = (block_of_each[1:] != block_of_each[:-1]).nonzero()[0] + 1
        return itertools.starmap(self.part, itertools.pairwise([0, *seams.tolist(), len(self)]))

    def summed(self, routes: Routes) -> Stack:
        """A state for each target, with the rows of its sources."""
        return Stack(
            self.settings,
            routes.reduced(np.bitwise_or, self.flags),
            self.cells.summed(routes),
            self.bins.summed(routes, self.settings.bin_limits),
        )

    def reordered(self, states: Ints) -> Stack:
        """These states, in this order."""
        unchanged = np.array_equal(states, np.arange(len(self)))
        return self if unchanged else self.summed(Routes.picking(states))

    def total(self) -> Snapshot:
        """All states as one."""
        totals = (block.summed(Routes.to_one(np.arange(len(block)))) for block in self.blocks())
        return merge_snapshots(self.settings, (total.snapshot(0) for total in totals))

    def under(self, settings: Settings) -> Stack:
        """The same states under settings that they may merge with, which may allow fewer bins."""
        return Stack(settings, self.flags, self.cells, self.bins.within(settings.bin_limits))
