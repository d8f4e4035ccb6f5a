"""Many sets of bins in shared columns, and formulas applied to all of them."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..kernels.codes import NEGATIVES, POSITIVES, SUMS_PER_ROW
from ..kernels.sets import pad
from ..kernels.types import Array, Floats, Ints
from . import detail
from .bins import Bins
from .routes import Routes, reduce_between, starts_of
from .settings import ScoreType
from .table import Table, tree_reduce
from .tables import Tables

LONG = 8192
"""A set of this many bins repays a formula's calls by itself, so it is read where it lies."""
_LENGTH_BITS = 3
"""Sets are padded to a length of this many significant bits: by a quarter at most."""


class BinSets:
    """A row of sets for each of many states, and a column for each class. Never changed.

    Exact sets share ``tables``. A set that has been coarsened needs a shift and nodes, so it is
    kept ``apart`` as ``Bins``, with an empty table in its place. Any other may be kept apart too.
    """

    __slots__ = ("_alike", "_apart_at", "apart", "score_type", "shape", "tables")

    def __init__(
        self, score_type: ScoreType, shape: tuple[int, int], tables: Tables, apart: dict[int, Bins]
    ) -> None:
        self.score_type, self.shape, self.tables, self.apart = score_type, shape, tables, apart
        self._apart_at = np.array(sorted(apart), np.int64)
        self._alike: list[tuple[Any, Bins]] | None = None

    @classmethod
    def of(cls, score_type: ScoreType, shape: tuple[int, int], sets: Sequence[Bins]) -> BinSets:
        """These very sets, row by row."""
        apart = {index: bins for index, bins in enumerate(sets) if len(bins)}
        return cls(score_type, shape, Tables.empty(len(sets)), apart)

    @classmethod
    def joined(cls, parts: Sequence[BinSets]) -> BinSets:
        """The rows of each part in turn."""
        apart, first = dict[int, Bins](), 0
        for part in parts:
            apart |= {first + index: bins for index, bins in part.apart.items()}
            first += len(part.tables)
        shape = sum(part.shape[0] for part in parts), parts[0].shape[1]
        return cls(parts[0].score_type, shape, Tables.joined([p.tables for p in parts]), apart)

    def row(self, state: int) -> tuple[Bins, ...]:
        """One state's sets, which keep nothing else in memory."""
        empty, columns = Bins(self.score_type), self.shape[1]
        sets = [empty] * columns
        first = state * columns
        for column in self.tables.part(first, first + columns).lengths().nonzero()[0].tolist():
            sets[column] = empty.holding(self.tables.table(first + column))
        for index in self._apart_between(first, first + columns):
            sets[index - first] = self.apart[index]
        return tuple(sets)

    def at(self, index: int) -> Bins:
        """One set, by its place among all of them."""
        if index in self.apart:
            return self.apart[index]
        return Bins(self.score_type, self.tables.table(index))

    def replaced(self, sets: dict[int, Bins]) -> BinSets:
        """The same, with these sets kept apart in some places."""
        tables = self.tables.emptied(np.array(list(sets), np.int64))
        return BinSets(self.score_type, self.shape, tables, self.apart | sets)

    def emptied(self, indices: Ints) -> BinSets:
        """The same, with no rows in the sets at these places."""
        kept = np.setdiff1d(self._apart_at, indices).tolist()
        apart = {index: self.apart[index] for index in kept}
        return BinSets(self.score_type, self.shape, self.tables.emptied(indices), apart)

    def part(self, start: int, stop: int) -> BinSets:
        """A view of some neighbouring rows."""
        first, end = start * self.shape[1], stop * self.shape[1]
        apart = {index - first: self.apart[index] for index in self._apart_between(first, end)}
        shape = stop - start, self.shape[1]
        return BinSets(self.score_type, shape, self.tables.part(first, end), apart)

    def _apart_between(self, start: int, stop: int) -> list[int]:
        low, high = self._apart_at.searchsorted([start, stop]) if self.apart else (0, 0)
        indices: list[int] = self._apart_at[low:high].tolist()
        return indices

    def __getitem__(self, columns: slice) -> BinSets:
        """Some of the columns."""
        chosen = np.arange(self.shape[1])[columns]
        if len(chosen) == self.shape[1]:
            return self
        routes = Routes.picking(self._indices(chosen))
        return self._summed(routes, (self.shape[0], len(chosen)), lambda _, parts: parts[0])

    def _indices(self, columns: Ints) -> Ints:
        return (np.arange(self.shape[0])[:, None] * self.shape[1] + columns).ravel()

    def sizes(self, states: Ints) -> Ints:
        """The number of bins in each of some rows."""
        starts, columns = self.tables.starts, self.shape[1]
        sizes = starts[(states + 1) * columns] - starts[states * columns]
        if self.apart:
            low, high = (self._apart_at.searchsorted((states + n) * columns) for n in (0, 1))
            for at in (high > low).nonzero()[0].tolist():
                indices = self._apart_at[low[at] : high[at]].tolist()
                sizes[at] += sum(len(self.apart[index]) for index in indices)
        return sizes

    def class_weights(self) -> Floats:
        """For each set, the weight of its negatives and of its positives."""
        sums, starts = self.tables.sums, self.tables.starts
        weights = np.column_stack(
            [reduce_between(np.add, sums[:, side], starts) for side in (NEGATIVES, POSITIVES)]
        )
        for index, bins in self.apart.items():
            weights[index] = bins.negatives.sum(), bins.positives.sum()
        return weights

    def summed(self, routes: Routes, limits: Sequence[int | None]) -> BinSets:
        """A row for each target, with each column's sets within its limit on bins."""

        def merged(index: int, parts: list[Bins]) -> Bins:
            max_bins = limits[index % len(limits)]
            return tree_reduce(functools.partial(detail.merged, max_bins=max_bins), parts)

        shape = routes.targets, len(limits)
        return self._summed(routes.by_column(len(limits)), shape, merged).within(limits)

    def pooled(self, classes: Array, max_bins: int | None) -> BinSets:
        """One column, with the rows of all the chosen ones."""
        chosen = classes.nonzero()[0]
        routes = Routes(self._indices(chosen), np.arange(self.shape[0] + 1) * len(chosen))
        return self._summed(
            routes, (self.shape[0], 1), lambda _, parts: detail.pooled(parts, max_bins)
        )

    def _summed(
        self,
        routes: Routes,
        shape: tuple[int, int],
        combine: Callable[[int, list[Bins]], Bins],
    ) -> BinSets:
        """Follow routes between single sets. ``combine`` serves those that take one from apart."""
        tables, parts = self.tables.summed(routes), defaultdict[int, list[Bins]](list)
        if self.apart:
            found = self._apart_at.take(self._apart_at.searchsorted(routes.sources), mode="clip")
            positions = (found == routes.sources).nonzero()[0]
            targets = routes.target_of(positions)
            for target, source in zip(targets.tolist(), found[positions].tolist(), strict=True):
                parts[target].append(self.apart[source])
            for target, bins in parts.items():
                if len(shared := tables.table(target)):
                    bins.append(Bins(self.score_type, shared))
            tables = tables.emptied(np.array(list(parts), np.int64))
        apart = {target: combine(target, bins) for target, bins in parts.items()}
        return BinSets(self.score_type, shape, tables, apart)

    def within(self, limits: Sequence[int | None]) -> BinSets:
        """The same rows, with each column's sets coarsened to its limit on bins."""
        if not limits or limits[0] is None:
            return self
        empty = Bins(self.score_type)
        over = np.flatnonzero(self.tables.lengths().reshape(self.shape) > np.array(limits))
        large = {index: empty.holding(self.tables.table(index)) for index in over.tolist()}
        large |= {i: b for i, b in self.apart.items() if len(b) > (limits[i % len(limits)] or 0)}
        if not large:
            return self
        fitted = {i: detail.merged(empty, b, limits[i % len(limits)]) for i, b in large.items()}
        return self.replaced(fitted)

    def in_one_piece(self) -> tuple[Tables, Ints]:
        """A table for every set, also for those kept apart, and each one's shift."""
        lengths, shifts = self.tables.lengths(), np.zeros(len(self.tables), np.int64)
        if not self.apart:
            return self.tables, shifts
        pieces, start = [], 0
        for index, bins in sorted(self.apart.items()):
            pieces += [self.tables.view(start, index), bins.table]
            lengths[index], shifts[index], start = len(bins), bins.shift, index
        return Tables.of([*pieces, self.tables.view(start, len(lengths))], lengths), shifts

    def alike(self) -> list[tuple[Any, Bins]]:
        """All sets, in as few ``Bins`` as their lengths allow, with the flat indices of each."""
        if self._alike is None:
            self._alike = [*self.apart.items(), *self._by_length()]
        return self._alike

    def _by_length(self) -> Iterator[tuple[Any, Bins]]:
        tables, lengths = self.tables, self.tables.lengths()
        for index in (lengths >= LONG).nonzero()[0].tolist():
            yield index, Bins(self.score_type, tables.view(index, index + 1))
        is_short = lengths < LONG
        is_short[self._apart_at] = False
        short = is_short.nonzero()[0]
        padded = _PADDED[lengths[short]]
        order = short[padded.argsort(kind="stable")]
        counts = np.bincount(padded, minlength=1)
        used = np.union1d(0, counts.nonzero()[0])  # So that even no sets at all give one Bins.
        for length, (start, stop) in zip(
            used.tolist(), itertools.pairwise(starts_of(counts[used])), strict=True
        ):
            sets = order[start:stop]
            keys = np.empty((len(sets), length), np.int64)
            sums = np.empty((*keys.shape, SUMS_PER_ROW))
            pad(
                tables.starts,
                tables.keys,
                tables.sums,
                sets,
                keys.ravel(),
                sums.reshape(-1, SUMS_PER_ROW),
            )
            yield sets, Bins(self.score_type, Table(keys, sums))


def _padded_lengths() -> Array:
    lengths = np.arange(LONG)
    step = 1 << np.maximum(np.frexp(lengths)[1] - _LENGTH_BITS, 0)
    return np.asarray(-(-lengths // step) * step, np.uint16)  # NumPy sorts 16 bits by radix.


_PADDED = _padded_lengths()

ClassBins: TypeAlias = tuple[Bins, ...] | BinSets
"""Each class's bins, of one state or of many."""


def for_each(classes: ClassBins, formula: Callable[..., Any], *arguments: Floats) -> Floats:
    """``formula(bins, *arguments)`` for each set, where the arguments have a figure for each.

    If it returns several figures, those make up the first axis.
    """
    if isinstance(classes, tuple):
        return np.array(list(map(formula, classes, *arguments))).T
    flat, alike = [argument.ravel() for argument in arguments], classes.alike()
    figures = [_figures(formula(bins, *(a[sets] for a in flat)), sets) for sets, bins in alike]
    results = np.empty((*figures[0].shape[:-1], math.prod(classes.shape)))
    results[..., np.hstack([sets for sets, _ in alike])] = np.concatenate(figures, axis=-1)
    return results.reshape(*results.shape[:-1], *classes.shape)


def _figures(found: Any, sets: Any) -> Floats:
    """What a formula found, with a last axis for the sets even where it gave one figure for all."""
    if isinstance(found, tuple):
        return np.array([_figures(each, sets) for each in found])
    return np.full(np.size(sets), found, np.float64)


def pooled(classes: ClassBins, chosen: Array, max_bins: int | None) -> ClassBins:
    """The rows of the chosen classes as one class, for one read."""
    if isinstance(classes, BinSets):
        return classes.pooled(chosen, max_bins)
    return (detail.pooled(list(itertools.compress(classes, chosen)), max_bins),)
