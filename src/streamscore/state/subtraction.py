"""Taking rows out of states again, as a corrected label calls for."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from ..kernels.codes import NO, OFFSETS, ROWS, SQUARED_WEIGHT, WEIGHT, YES
from ..kernels.types import Array, Codes, Floats, Ints
from . import detail
from .agreement import counted_by_set, row_sums_fit, weights_agree
from .bins import SUM_ROUNDING, Bins
from .cells import confusion_keys
from .detail import Detail, DetailedBins, detail_of
from .facts import Facts
from .label_cells import LabelCells
from .nodes import Nodes
from .recounting import shared_out, why_not_recountable
from .sets import BinSets
from .stack import Stack
from .table import Table
from .tables import Tables

_RESIDUE = 1e-9
"""What is left of a rounded sum is taken for no row if it is at most this share of it. That is far
above the rounding of a long sum, and any larger remainder is still right to ``SUM_ROUNDING``."""
_EXACT_SUMS = 2.0**53
"""Sums of whole numbers below this are not rounded."""
_SIDES = (NO, YES)
_UNSCORED, _FRACTIONAL = Facts(unscored=True), Facts(fractional=True)


def subtracted(stack: Stack, rows: Stack) -> tuple[Stack, Array]:
    """Each state without the rows of the state in the same place, and where that was possible.

    A state comes back unchanged if it plainly does not hold those rows, or if they are so much
    heavier than the rest that rounding has swallowed those. Coarse bins stay as coarse as they are.
    """
    stack.settings.require_same(rows.settings, "subtract")
    if len(stack) != len(rows):
        raise ValueError(f"cannot subtract {len(rows)} states from {len(stack)}")
    results, start = [], 0
    for block in stack.blocks():
        results.append(_subtracted_block(block, rows.part(start, start + len(block))))
        start += len(block)
    blocks, possible = zip(*results, strict=True)
    return Stack.joined(stack.settings, blocks), np.concatenate(possible)


def _subtracted_block(stack: Stack, rows: Stack) -> tuple[Stack, Array]:
    before, (stack, rows) = stack, stack.aligned_with(rows)
    cells, possible = _cells_left(stack, rows)
    possible &= stack.has(_FRACTIONAL) | ~rows.has(_FRACTIONAL)
    flags = np.where(cells.lengths() > 0, stack.flags, 0)
    left = Stack(stack.settings, flags, cells, stack.bins)
    possible &= row_sums_fit(left)
    if stack.settings.bin_limits:
        counted = counted_by_set(left)
        bins, has_bins = _bins_left(stack, rows, counted[..., ROWS].reshape(-1, len(_SIDES)))
        left = dataclasses.replace(left, bins=bins)
        possible &= has_bins & weights_agree(left, counted[..., WEIGHT])
        left = dataclasses.replace(left, flags=_flags_left(left, counted[..., WEIGHT]))
    if not possible.all():
        chosen = np.arange(len(stack)) + np.where(possible, 0, len(stack))
        left = Stack.joined(stack.settings, [left, before]).reordered(chosen)
    return left, possible


class _Difference(NamedTuple):
    """Tables less others, with a row for each key of either. Its sums may be negative."""

    left: Tables
    scale: Tables
    """The same tables added, which the rounding follows."""

    @classmethod
    def of(cls, held: Tables, taken: Tables) -> _Difference:
        left, scale = held.plus(taken.with_sums(-taken.sums)), held.plus(taken)
        return cls(left.with_sums(left.all_sums().copy()), scale.with_sums(scale.all_sums()))


def _without_residue(
    left: Floats, scale: Floats, fractional: Array | bool, most: float = _RESIDUE
) -> Floats:
    """Differences of weights, with 0 for those that are only rounding."""
    is_rounded = fractional | (scale >= _EXACT_SUMS)
    is_residue = is_rounded & (left >= -SUM_ROUNDING * scale) & (left <= most * scale)
    return np.where(is_residue, 0.0, left)


def _none_in(flawed: Array, states: Ints, count: int) -> Array:
    """Which states have nothing flawed, given the state of each thing."""
    sound: Array = np.bincount(states[flawed], minlength=count) == 0
    return sound


def _cells_left(stack: Stack, rows: Stack) -> tuple[Tables, Array]:
    """The cells that are left, and which states held enough."""
    left, scale = _Difference.of(stack.cells, rows.cells)
    states, fractional = left.owners(), stack.has(_FRACTIONAL)
    weights = _without_residue(left.sums[:, WEIGHT], scale.sums[:, WEIGHT], fractional[states])
    is_row_sum = left.keys >= confusion_keys(stack.settings)
    left.sums[:, WEIGHT] = weights = np.where(is_row_sum, _row_sum_weights(left.sums), weights)
    # Without a score, the prediction is all that tells one row from another of its class.
    possible = _none_in((weights < 0) & rows.has(_UNSCORED)[states], states, len(stack))
    if why_not_recountable(stack.settings) is None:
        cells, scales = (LabelCells.of_each(stack.settings, t).one_vs_rest() for t in (left, scale))
        left = LabelCells.tables_of(_evened_out(cells[:, 0], scales[:, 0], fractional))
    else:
        _clear_rowless(left.sums, scale.sums, fractional[states])
    is_sound = _is_sound(left.sums)
    possible &= _none_in(~is_sound, left.owners(), len(stack))
    left = left.only(is_sound & (left.sums[:, ROWS] > 0))
    weights, squares, counts = left.sums.T
    lost = squares <= 0  # To rounding, which squares suffer first. Equal weights stand in.
    squares[lost] = weights[lost] ** 2 / counts[lost]
    return left.narrowed(), possible


def _row_sum_weights(left: Floats) -> Floats:
    """A row may count a million times in such a cell, so only its rows say whether any is left."""
    return np.where(left[:, ROWS] > 0, np.maximum(left[:, WEIGHT], np.finfo(float).tiny), 0.0)


def _clear_rowless(left: Floats, scale: Floats, fractional: Array) -> None:
    """Where no row is left, take out the rounding of heavier rows that left earlier too."""
    weights = _without_residue(left[..., WEIGHT], scale[..., WEIGHT], fractional, SUM_ROUNDING)
    left[..., WEIGHT] = np.where(left[..., ROWS] == 0, weights, left[..., WEIGHT])


def _is_sound(sums: Floats) -> Array:
    """Which cells have both weight and rows, or neither."""
    weights, rows = sums[..., WEIGHT], sums[..., ROWS]
    sound: Array = (rows >= 0) & (np.sign(weights) == np.sign(rows))
    return sound


def _evened_out(left: Floats, scale: Floats, fractional: Array) -> Floats:
    """Cells by state, truth and prediction, with what one lacks taken from others of its class.

    After a change of threshold only a true class's totals are sure: a row, or its share of the
    counts, may be under another prediction than it would get today.
    """
    totals = left.sum(axis=-2)
    _clear_rowless(totals, scale.sum(axis=-2), fractional[:, None])
    is_possible, is_even = _is_sound(totals), _is_sound(left).all(axis=-1)
    squares = left[..., SQUARED_WEIGHT]
    is_residue = abs(squares) <= SUM_ROUNDING * scale[..., SQUARED_WEIGHT]
    squares_fit = np.where(left[..., ROWS] > 0, squares > 0, is_residue).all(axis=-1)

    uneven = is_possible & ~is_even
    so_far = left[uneven][..., WEIGHT].clip(min=0).cumsum(axis=-1)
    weights = np.diff(np.minimum(so_far, totals[uneven][:, WEIGHT, None]), prepend=0)
    left[uneven] = shared_out(totals[uneven], weights)
    unfit = is_possible & is_even & ~squares_fit
    squares[unfit] = shared_out(totals[unfit], left[unfit][..., WEIGHT])[..., SQUARED_WEIGHT]
    return left


def _flags_left(stack: Stack, counted: Floats) -> Codes:
    """A state has no more rows without a score once its bins hold just its cells' weights."""
    binned = stack.bins.class_weights().reshape(counted.shape)
    are_equal = (binned == counted)[:, : stack.settings.width].all(axis=(1, 2))
    all_scored = stack.has(_UNSCORED) & ~stack.has(_FRACTIONAL) & are_equal
    return np.where(all_scored, stack.flags ^ _UNSCORED.flags(), stack.flags)


def _bins_left(stack: Stack, rows: Stack, counts: Floats) -> tuple[BinSets, Array]:
    """The bins that are left, and which states held enough. Each set has so many rows left."""
    held, taken = _aligned(stack, rows)
    (held_tables, shifts), (taken_tables, _) = held.in_one_piece(), taken.in_one_piece()
    left, scale = _Difference.of(held_tables, taken_tables)
    sets, fractional = left.owners(), stack.has(_FRACTIONAL).repeat(held.shape[1])
    has_enough = np.ones(len(left), bool)
    for side in _SIDES:
        weights = _without_residue(left.sums[:, side], scale.sums[:, side], fractional[sets])
        rowless = _rowless(weights, sets, counts[:, side])
        in_set = np.bincount(sets, scale.sums[:, side])[sets[rowless]]
        is_rounding = fractional[sets[rowless]] & (weights[rowless] <= SUM_ROUNDING * in_set)
        has_enough[sets[rowless[~is_rounding]]] = has_enough[sets[weights < 0]] = False
        weights[rowless] = 0
        left.sums[:, side] = weights.clip(min=0)

    apart, coarse = dict[int, Bins](), shifts.nonzero()[0]
    for index in coarse[has_enough[coarse]].tolist():
        bins: Bins | None = held.apart[index]
        if index in taken.apart:
            before, table = held.apart[index], left.table(index)
            bins = _coarse_left(before, rows.bins.at(index), table, bool(fractional[index]))
        if bins is None:
            has_enough[index] = False
        elif len(bins):
            apart[index] = bins
    is_occupied = left.sums[:, NO] + left.sums[:, YES] > 0
    exact = left.only(is_occupied & (shifts == 0)[sets])
    possible = np.asarray(has_enough.reshape(held.shape).all(axis=1))
    return BinSets(held.score_type, held.shape, exact, apart), possible


def _aligned(stack: Stack, rows: Stack) -> tuple[BinSets, BinSets]:
    """The sets of both, with those in the same place at the same shift."""
    held, taken, limits = dict[int, Bins](), dict[int, Bins](), stack.settings.bin_limits
    for index in stack.bins.apart.keys() | rows.bins.apart.keys():
        mine, theirs = stack.bins.at(index), rows.bins.at(index)
        if theirs.shift > mine.shift:
            no_rows = Bins(mine.score_type, shift=theirs.shift)
            mine = held[index] = detail.merged(mine, no_rows, limits[index % len(limits)])
        if len(theirs):
            taken[index] = theirs.at_shift(mine.shift)
    return stack.bins.replaced(held), rows.bins.replaced(taken)


def _rowless(weights: Floats, sets: Ints, counts: Floats) -> Ints:
    """The lightest bins of one class, in the sets where it has weight in more bins than rows."""
    is_crowded = np.bincount(sets, weights > 0, len(counts)) > counts
    bins = is_crowded[sets].nonzero()[0]
    bins = bins[np.lexsort((-weights[bins], sets[bins]))]
    ranks = np.arange(len(bins)) - sets[bins].searchsorted(sets[bins])
    return bins.compress(ranks >= counts[sets[bins]])


def _coarse_left(held: Bins, taken: Bins, left: Table, fractional: bool) -> Bins | None:
    """Coarse bins with their offsets and nodes, or None if the offsets rule those rows out.

    ``left`` has the keys of ``held``, and the weights that are left.
    """
    offsets, before = left.sums[:, OFFSETS], held.table.sums[:, OFFSETS]
    most = held.holding(left).weights * held.largest_offset
    tolerance = SUM_ROUNDING * held.weights * held.largest_offset
    if ((offsets < -tolerance) | (offsets > most + tolerance)).any():
        return None
    # Offsets of 0 prove that a bin holds one score, so rounding must not bring them there.
    in_doubt = (before > 0) & (fractional | (before >= _EXACT_SUMS) | (offsets < 0))
    offsets[:] = offsets.clip(np.where(in_doubt, np.spacing(before), 0), most)
    occupied = held.holding(left).weights > 0
    bins = held.holding(Table(left.keys[occupied], left.sums[occupied]))
    if not len(bins):
        return bins
    nodes = (_nodes_left(held, taken, bins, side, fractional) for side in _SIDES)
    return DetailedBins(bins, Detail(*nodes))


def _nodes_left(held: Bins, taken: Bins, left: Bins, side: int, fractional: bool) -> Nodes:
    """One class's nodes in the bins that are left. A bin that is in any doubt loses them all."""
    nodes = detail_of(held)[side]
    if not len(nodes.lows):
        return nodes
    keys = np.unique(nodes.lows >> held.shift)
    leaving = detail_of(taken)[side].completed(taken, side, keys, held.shift)
    # Rows that are known only to lie in a range could be in any of the nodes inside it.
    nodes = nodes.no_finer_than(leaving)
    weights = nodes.minus(leaving.lows, leaving.weights)
    weights = _without_residue(weights, nodes.weights, fractional)

    bin_of_node = keys.searchsorted(nodes.lows >> held.shift)
    at = left.table.keys.searchsorted(keys).clip(max=len(left) - 1)
    binned = left.table.sums[at, side]
    excess = _without_residue(abs(np.bincount(bin_of_node, weights) - binned), binned, fractional)
    is_certain = (left.table.keys[at] == keys) & (excess == 0) & ~left.single_scores()[at]
    return nodes._replace(weights=weights).only(is_certain[bin_of_node] & (weights > 0))
