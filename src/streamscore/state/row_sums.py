"""Sums of what each row has for itself, which neither the confusion matrix nor the bins tell.

They are kept as cells, in which a row counts a whole number of times. So they merge, subtract and
compare as exactly as any count, and in a stack they follow each state's confusion cells.

With ``ranking=False`` a row's log loss is written in digits, and it counts in the cell of each
place as often as its digit there says. A multilabel task has such cells for each label.

A multilabel row has two sizes: the number of its labels that are true or predicted, and those two
numbers apart. At each size it counts once for each of its true positives, and in another cell once
for each pair of them. At the second it also counts once, unless that is 0 and 0. That gives the
samples averages with their spread, and how far the labels of a row go together.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from ..kernels.codes import MOMENTS, ONCE, SKIP, SUMS_PER_ROW, WEIGHT
from ..kernels.losses import DIGIT_BASE, DIGITS, FRACTION_DIGITS, INFINITE, PLACES, add_digits
from ..kernels.rows import count_hits, size_up_rows
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Floats, Ints, Sums
from .batch import Batch
from .bins import SUM_ROUNDING
from .counting import as_repeats, numbered
from .label_cells import values_and_thresholds
from .predictions import by_class
from .settings import Settings
from .table import EMPTY, Table

_PLACE_VALUES = np.append(DIGIT_BASE ** (np.arange(DIGITS) - FRACTION_DIGITS), math.inf)
_NO_OWNERS: Ints = np.empty(0, np.int64)


def loss_keys(settings: Settings, column: int) -> range:
    """The keys of one column of losses, if losses are summed."""
    return range(PLACES * column, PLACES * (column + 1) * settings.sums_losses)


def _loss_columns(settings: Settings) -> int:
    if not settings.sums_losses:
        return 0
    return 1 if settings.task == "multiclass" else settings.width


def _size_keys(settings: Settings) -> range:
    """They follow those of the losses: first each union's cells, then each pair of numbers'."""
    first, counts = PLACES * _loss_columns(settings), settings.width + 1
    return range(first, first + MOMENTS * (counts + counts**2) * settings.sums_true_positives)


def row_sum_keys(settings: Settings) -> int:
    """The number of possible keys."""
    return _size_keys(settings).stop


def row_sums_of(settings: Settings, batch: Batch, states: Ints | None = None) -> Table:
    """The cells of a prepared batch. Given each row's state, a state's keys follow the last's."""
    table = EMPTY
    if settings.sums_losses and batch.losses is not None:
        table = _counted_digits(settings, batch, batch.losses, states)
    if settings.sums_true_positives:
        table += _counted_true_positives(settings, batch, states)
    return Table(table.keys, as_repeats(table.sums)) if batch.repeats else table


def _counted_digits(settings: Settings, batch: Batch, losses: Floats, states: Ints | None) -> Table:
    columns, size = _loss_columns(settings), row_sum_keys(settings)
    is_counted = batch.counted() if batch.truth.ndim == 1 else batch.truth != SKIP
    firsts, owners = PLACES * np.arange(columns), _NO_OWNERS
    if states is not None:
        distinct, owners = numbered((states[:, None] * columns + np.arange(columns)).ravel())
        firsts = distinct // columns * size + firsts[distinct % columns]

    def count(rows: slice) -> Sums:
        own, counts, their_owners = (
            by_class(entries.reshape(-1, columns)[rows]).ravel()
            for entries in (losses, is_counted.view(np.uint8), owners)
        )
        sums = np.zeros((PLACES * len(firsts), SUMS_PER_ROW if len(batch.weights) else 1))
        add_digits(own, counts, columns, their_owners, batch.weights[rows], sums)
        return sums

    first, *others = share_out(count, len(losses), least=LIGHT_WORK // columns + 1)
    sums = sum(others, first)
    used = sums[:, WEIGHT].nonzero()[0]
    return Table(firsts[used // PLACES] + used % PLACES, sums[used]).widened()


def _counted_true_positives(settings: Settings, batch: Batch, states: Ints | None) -> Table:
    values, thresholds = values_and_thresholds(settings, batch)
    (unions, sizes), hits = np.empty((2, len(values)), np.int64), np.empty(len(values))

    def size_up(rows: slice) -> None:
        given = batch.truth[rows].ravel(), values[rows].ravel(), thresholds
        size_up_rows(*given, unions[rows], sizes[rows], hits[rows])

    share_out(size_up, len(values), least=LIGHT_WORK // settings.width + 1)
    keys = _size_keys(settings)
    possible = len(keys) // MOMENTS

    def count(own: Ints, by_union: bool) -> Table:
        distinct, places = numbered(own if states is None else states * possible + own)
        sums = np.zeros((MOMENTS * len(distinct), SUMS_PER_ROW if len(batch.weights) else 1))
        count_hits(places, hits, batch.weights, sums)
        owners, size = np.divmod(distinct, possible)
        sums[ONCE::MOMENTS][by_union | (size == settings.width + 1)] = 0
        used = sums[:, WEIGHT].nonzero()[0]
        firsts = owners * keys.stop + keys.start + MOMENTS * size
        return Table(firsts[used // MOMENTS] + used % MOMENTS, sums[used]).widened()

    return count(unions, by_union=True) + count(sizes, by_union=False)


def loss_places(settings: Settings, keys: Ints) -> tuple[Ints, Floats]:
    """The column of losses that each key is a digit of, and its place's value, or else 0 and 0."""
    is_digit = (keys >= 0) & (keys < PLACES * _loss_columns(settings))
    columns, places = np.divmod(keys * is_digit, PLACES)
    return columns, np.where(is_digit, _PLACE_VALUES[places], 0.0)


def row_sizes(
    settings: Settings, keys: Ints, moment: int, *, by_union: bool
) -> tuple[Array, tuple[Ints, ...]]:
    """Which keys count this moment at this kind of size, and for those their rows' sizes."""
    size_keys, counts = _size_keys(settings), settings.width + 1
    size, moments = np.divmod(keys - size_keys.start, MOMENTS)
    is_used = (size >= 0) & (moments == moment) & ((size < counts) == by_union)
    sizes = (size,) if by_union else np.divmod(size - counts, counts)
    return is_used, tuple(np.where(is_used, each, 1) for each in sizes)


class BySize(NamedTuple):
    """The sums of multilabel rows of each size, by state: of their true positives, say."""

    sizes: tuple[Ints, ...]
    """How many labels such a row has: true or predicted, or else true and then predicted."""
    sums: Sums
    states: Ints
    shape: tuple[int, ...]

    def total(self, terms: Floats) -> Floats:
        """Each state's sum of a term for each size."""
        totals = np.bincount(self.states, terms, math.prod(self.shape))
        return totals.astype(float).reshape(self.shape)


class RowSums(NamedTuple):
    """For reading: the occupied cells of one state, or with a ``shape`` of many."""

    table: Table = EMPTY
    states: Ints = EMPTY.keys
    """The state of each cell."""
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, table: Table) -> RowSums:
        """Those of one state."""
        return cls(table, np.zeros(len(table), np.int64))

    def _only(self, keys: range) -> RowSums:
        """The cells with these keys, which then start at 0."""
        chosen = (self.table.keys >= keys.start) & (self.table.keys < keys.stop)
        table = Table(self.table.keys[chosen] - keys.start, self.table.sums[chosen])
        return RowSums(table, self.states[chosen], self.shape)

    def for_label(self, position: int) -> RowSums:
        """One label's losses, as a binary task has them."""
        return self._only(range(PLACES * position, PLACES * (position + 1)))

    def by_size(self, settings: Settings, moment: int, *, by_union: bool) -> BySize:
        """By the number of a row's labels that are true or predicted, or else by both numbers."""
        used, sizes = row_sizes(settings, self.table.keys, moment, by_union=by_union)
        sums, states = self.table.sums[used], self.states[used]
        return BySize(tuple(size[used] for size in sizes), sums, states, self.shape)

    def true_positives_fit(self, settings: Settings, weights: Floats) -> Array:
        """Which states have no more rows, hits or pairs than rows of these weights could have."""
        fit = np.ones(self.shape, bool)
        for moment, by_union in itertools.product(range(MOMENTS), (True, False)):
            found = self.by_size(settings, moment, by_union=by_union)
            hits = np.min(found.sizes, axis=0)
            most = (np.ones(len(hits)), hits, hits * (hits - 1) / 2)[moment]
            least_rows = np.where(most > 0, found.sums[:, WEIGHT] / np.maximum(most, 1), math.inf)
            fit &= found.total(least_rows) <= weights * (1 + SUM_ROUNDING)
        return fit

    def _digits(self, columns: int) -> tuple[Sums, Ints, Ints]:
        """Each digit cell's sums, its place, and its column among those of all states."""
        digits = self._only(range(PLACES * columns))
        column, places = np.divmod(digits.table.keys, PLACES)
        return digits.table.sums, places, digits.states * columns + column

    def mean_losses(self, weights: Floats) -> Floats:
        """The mean of each column of losses, given the weight of its rows along a last axis."""
        sums, places, owners = self._digits(weights.shape[-1])
        shares = sums[:, WEIGHT] / weights.ravel()[owners]
        parts = np.where(places == INFINITE, 1.0, shares) * _PLACE_VALUES[places]
        means = np.bincount(owners, parts, weights.size).reshape(weights.shape)
        return np.where(weights > 0, means, np.nan)

    def losses_fit(self, weights: Floats) -> Array:
        """Which states have no larger digits than rows of these weights could give."""
        sums, places, owners = self._digits(weights.shape[-1])
        most = np.where(places == INFINITE, 1, DIGIT_BASE - 1) * weights.ravel()[owners]
        too_large = owners[sums[:, WEIGHT] > most * (1 + SUM_ROUNDING)]
        return np.isin(np.arange(len(weights)), too_large // weights.shape[-1], invert=True)
