"""One class's scores inside heavy bins. docs/accuracy.md argues why these limits are enough."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels import heavy
from ..kernels import nodes as kernels
from ..kernels.codes import NO, YES
from ..kernels.keys import scores_of
from ..kernels.types import Array, Codes, Floats, Ints
from .binning import Rows, sort_in_place
from .bins import Bins

_NODE_SHARE, _BIN_SHARE = 2, 20
"""Divided by ``max_bins``, the most of a class that a node holds, and a bin without nodes. The
fullest bin of smooth scores holds a little less of a common class, so they need few."""
_SPIKE_SHARE = 8
"""The same for the positives in a bin that towers over its neighbour. It may be a tie or a cluster,
and thousands of those, each taken for the other, would add up in average precision."""
_TOP_SHARE = 64
"""Precision turns on the negatives among the highest rows. So a node of them also holds at most
this share, again divided by ``max_bins``, of the rows above it. With few bins that is too much,
and ``_top_share`` allows less."""
_TOP_BIN_FACTOR = 2
"""A bin without nodes may hold this many times that share."""
NODES_PER_BIN = 4
"""Times ``max_bins``, the most nodes of a class. Squeezing always gets within it."""
_MARKS_PER_BIN, _LEAST_MARKS = 16, 1 << 14
"""With hash marks this sparse, few rows of other bins are taken for those of heavy ones."""
_FEW_BINS = 16
"""So few heavy bins are most likely the highest, which new rows often miss, so a check pays."""
_COUNTABLE = 1e12
"""Up to this weight, one row more stands out from any rounding."""


class SortedRows(NamedTuple):
    """One class's rows in order: their keys, and their weights if there are any."""

    keys: Ints
    weights: Floats


class Nodes(NamedTuple):
    """One class's weight in ranges of ``2**shift`` keys, which may nest. Never changed."""

    lows: Ints
    shifts: Codes
    weights: Floats

    @classmethod
    def written_by(cls, kernel: Callable[..., int], *args: Any, most: int) -> Nodes:
        """Run a kernel that fills in up to ``most`` nodes and returns how many it wrote."""
        lows, shifts, weights = np.empty(most, np.int64), np.empty(most, np.uint8), np.empty(most)
        used = kernel(*args, lows, shifts, weights)
        return cls(lows[:used], shifts[:used], weights[:used])

    def plus(self, other: Nodes) -> Nodes:
        """Both lists as one."""
        if not len(other.lows):
            return self
        return Nodes.written_by(kernels.add, *other, *self, most=len(self.lows) + len(other.lows))

    def plus_rows(self, rows: SortedRows) -> Nodes:
        """These nodes, and one more for each of the rows' distinct scores."""
        return self.plus(Nodes(rows.keys, NO_NODES.shifts, rows.weights))

    def only(self, chosen: Array) -> Nodes:
        """The chosen nodes."""
        return Nodes(self.lows[chosen], self.shifts[chosen], self.weights[chosen])

    def no_finer_than(self, other: Nodes) -> Nodes:
        """The same rows, with all nodes that lie inside one of the others' pooled in its range."""
        if not other.shifts.any():
            return self
        reached = np.maximum.accumulate(other.highs())
        outermost = other.only(np.append(True, other.lows[1:] > reached[:-1]))
        at = outermost.lows.searchsorted(self.lows, "right") - 1
        inside = (at >= 0) & (self.highs() <= outermost.highs()[at])
        weights: Array = np.bincount(at[inside], self.weights[inside], len(outermost.lows))
        return self.only(~inside).plus(outermost._replace(weights=weights).only(weights > 0))

    def minus(self, keys: Ints, weights: Floats) -> Floats:
        """Each node's weight once these rows have left it, the finest around each row first.

        If a row was in a wider node, another from the finer one takes its place there. So every
        row that is left still lies inside its node.
        """
        left = self.weights.copy()
        for shift in np.bincount(self.shifts).nonzero()[0].tolist():
            level = (self.shifts == shift).nonzero()[0]
            ranges = self.lows[level] >> shift
            at = ranges.searchsorted(keys >> shift).clip(max=len(level) - 1)
            inside = ranges[at] == keys >> shift
            rest = left[level] - np.bincount(at[inside], weights[inside], len(level))
            left[level], short = rest.clip(min=0), rest < 0
            keys = np.append(keys[~inside], self.lows[level[short]])
            weights = np.append(weights[~inside], -rest[short])
        return left

    def highs(self) -> Ints:
        """The last key of each node."""
        return self.lows | ~(-1 << self.shifts.astype(np.int64))

    def split(self, chosen: Array) -> tuple[float, float]:
        """The weight of the chosen nodes, and of the rest."""
        return self.weights[chosen].sum(), self.weights[~chosen].sum()

    def completed(self, bins: Bins, side: int, keys: Ints, shift: int) -> Nodes:
        """These nodes of ``bins``, and each bin that has none, inside the coarser bins ``keys``."""
        args = keys, shift, side, bins.table.keys, bins.table.sums, bins.shift, *self
        return Nodes.written_by(heavy.gather, *args, most=len(bins) + len(self.lows))


NO_NODES = Nodes(np.empty(0, np.int64), np.empty(0, np.uint8), np.empty(0))


def _top_share(max_bins: int) -> float:
    return min(_TOP_SHARE / max_bins, 0.5 / math.sqrt(max_bins))


class HeavyBins:
    """The bins that hold too much of one class to stand for its rows."""

    def __init__(
        self, bins: Bins, side: int, keys: Ints, above: Floats, weight: float, max_bins: int
    ) -> None:
        self.keys, self._above = keys, above
        self._bins, self._side, self._max_bins = bins, side, max_bins
        self._most = weight * _NODE_SHARE / max_bins
        self._top_share = _top_share(max_bins) if side == NO else 0.0

    @classmethod
    def of_each_class(cls, bins: Bins, max_bins: int) -> list[HeavyBins]:
        """The negatives' and the positives'."""
        shares = (
            _BIN_SHARE / max_bins,
            _SPIKE_SHARE / max_bins,
            _NODE_SHARE / max_bins,
            _TOP_BIN_FACTOR * _top_share(max_bins),
        )
        keys, above = np.empty((2, len(bins)), np.int64), np.empty(len(bins))
        table = bins.table
        found = heavy.find(table.keys, table.sums, bins.shift, *shares, keys[NO], keys[YES], above)
        return [
            cls(bins, side, keys[side, first:], above[first:], weight, max_bins)
            for side, (first, weight) in enumerate(found)
        ]

    def inside(self, finer: Bins, nodes: Nodes) -> Nodes:
        """What some bins that went into these, and their nodes, hold of the class here."""
        return nodes.completed(finer, self._side, self.keys, self._bins.shift)

    def lacks_a_row(self, nodes: Nodes) -> bool:
        """Whether these bins may hold a row of weight 1 that the nodes do not."""
        table = self._bins.table
        if len(self.keys) > _FEW_BINS:
            return True
        weight = table.sums[table.keys.searchsorted(self.keys), self._side].sum()
        return bool(nodes.weights.sum() + 0.5 < weight or weight > _COUNTABLE)

    def compressed(self, nodes: Nodes) -> Nodes:
        """Those of the rows that lie in these bins, in as few nodes as the limits allow."""
        found = self._compressed(nodes, self._top_share, squeeze=False)
        if len(found.lows) > NODES_PER_BIN * self._max_bins:
            found = self._compressed(nodes, 0.0, squeeze=True)
        # Copies, which let go of the room that went unused.
        return Nodes(found.lows.copy(), found.shifts.copy(), found.weights.copy())

    def _compressed(self, nodes: Nodes, top_share: float, squeeze: bool) -> Nodes:
        count = len(nodes.lows)
        where = self.keys, self._above, self._bins.shift
        scratch = np.empty(count + 1), np.empty(kernels.STACK, np.int64)
        args = *nodes, *where, self._most, top_share, squeeze, *scratch
        return Nodes.written_by(kernels.compress, *args, most=count)


def rows_inside(
    bins: Bins, negatives: Ints, positives: Ints, rows: Rows, part: slice
) -> tuple[SortedRows, SortedRows]:
    """Each class's rows in its heavy bins, and a few others."""
    rows = rows.take(part)
    floor = np.array([np.inf], rows.scores.dtype)
    if len(negatives) and len(positives):  # Heavy negatives then lie wherever the positives do.
        floor[:] = -np.inf
    elif len(negatives):  # Most often, only the highest bins are heavy.
        with np.errstate(over="ignore"):  # Rounding it passes over no score of this type.
            floor[:] = scores_of(negatives[:1] << bins.shift, bins.mirrored)
    wanted = max(_MARKS_PER_BIN * (len(negatives) + len(positives)), _LEAST_MARKS)
    scratch = np.zeros(1 << wanted.bit_length(), np.uint8), np.empty(heavy.BLOCK, np.int64)
    keys, weights = np.empty(len(rows.scores), np.int64), np.empty(len(rows.weights))
    args = *rows, bins.mirrored, bins.shift, negatives, positives, floor, *scratch, keys, weights
    front, back = heavy.sift(*args)
    return _in_order(keys[:front], weights[:front]), _in_order(keys[back:], weights[back:])


def _in_order(keys: Ints, weights: Floats) -> SortedRows:
    sort_in_place(keys, weights)
    return SortedRows(keys, weights)
