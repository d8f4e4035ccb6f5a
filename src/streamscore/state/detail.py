"""Bins that also know where the scores lie inside the heavy ones."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.codes import NO, YES
from ..kernels.threads import share_out
from .batch import UNWEIGHTED
from .binning import Binner, Rows
from .bins import SUM_ROUNDING, Bins, Totals
from .nodes import NO_NODES, HeavyBins, Nodes, rows_inside
from .table import tree_reduce

_SOURCES_PER_BIN = 2
"""Times ``max_bins``, the most earlier bins and rows that are kept to work out the detail later."""
_ARRAYS_IN_ROWS = 32
"""What holding on to another set of arrays costs, counted in rows."""
_SORTING_COST = 2
"""A row that may be sorted repays a thread this many times sooner than one that is tallied."""


class Detail(NamedTuple):
    """Each class's nodes, by its code. Where it has any in a bin, they hold all its rows there."""

    negatives: Nodes
    positives: Nodes


NO_DETAIL = Detail(NO_NODES, NO_NODES)


class _Sources(NamedTuple):
    """All that some bins were made of: earlier bins, whose detail is worked out, and rows."""

    parts: tuple[Bins, ...]
    rows: tuple[Rows, ...]
    size: int
    max_bins: int


class DetailedBins(Bins):
    """Bins with their detail, which is worked out late: reads of smooth scores never ask for it."""

    __slots__ = ("known", "resolved_totals")

    def __init__(self, bins: Bins, known: Detail | _Sources) -> None:
        super().__init__(bins.score_type, bins.table, bins.shift)
        self.known = known
        self.resolved_totals: Totals | None = None


def detail_of(bins: Bins) -> Detail:
    """The nodes inside the heavy bins. Asking for them lets go of what they come from."""
    if not isinstance(bins, DetailedBins):
        return NO_DETAIL
    known = bins.known
    if isinstance(known, _Sources):
        known = bins.known = _worked_out(bins, known)
    return known


def after_rows(before: Bins, rows: Rows, after: Bins, binner: Binner) -> Bins:
    """``after``, which is ``before`` with these rows binned, and now with its detail."""
    if after.exact or (max_bins := binner.max_bins) is None:
        return after
    parts, earlier, size, _ = _sources(before, max_bins)
    size += len(rows.scores) + _ARRAYS_IN_ROWS
    if size > _SOURCES_PER_BIN * max_bins:
        sources = _Sources(parts, (*earlier, rows), size, max_bins)
        return DetailedBins(after, _worked_out(after, sources, binner.rows_per_thread))
    kept = Rows(rows.scores.copy(), rows.truth.copy(), rows.weights.copy())
    return DetailedBins(after, _Sources(parts, (*earlier, kept), size, max_bins))


def merged(a: Bins, b: Bins, max_bins: int | None) -> Bins:
    """Both sets of rows within ``max_bins``, and their detail."""
    both = a.merged(b, max_bins)
    if both is a or both.exact or max_bins is None:
        return both
    left, right = _sources(a, max_bins), _sources(b, max_bins)
    size = left.size + right.size
    sources = _Sources(left.parts + right.parts, left.rows + right.rows, size, max_bins)
    can_wait = size <= _SOURCES_PER_BIN * max_bins
    return DetailedBins(both, sources if can_wait else _worked_out(both, sources))


def pooled(classes: Sequence[Bins], max_bins: int | None) -> Bins:
    """All rows of several classes, for one read: in any number of bins, and this fine in detail."""
    bins = tree_reduce(lambda a, b: a.merged(b, None), classes)
    if bins.exact or max_bins is None:
        return bins
    return DetailedBins(bins, _Sources(tuple(classes), (), 0, max_bins))


def _sources(bins: Bins, max_bins: int) -> _Sources:
    known = bins.known if isinstance(bins, DetailedBins) else NO_DETAIL
    if isinstance(known, _Sources):
        return known
    size = len(bins) + len(known.negatives.lows) // 2 + len(known.positives.lows) // 2
    return _Sources((bins,), (), size + _ARRAYS_IN_ROWS, max_bins)


def _worked_out(bins: Bins, sources: _Sources, rows_per_thread: int = sys.maxsize) -> Detail:
    """Find the heavy bins, collect what the sources hold in them, and compress that."""
    heavy = HeavyBins.of_each_class(bins, sources.max_bins)
    sides = [side for side in (NO, YES) if len(heavy[side].keys)]
    detail = [NO_NODES, NO_NODES]
    for side in sides:
        earlier = (heavy[side].inside(part, detail_of(part)[side]) for part in sources.parts)
        detail[side] = tree_reduce(Nodes.plus, earlier)

    least, arrived = rows_per_thread // _SORTING_COST, []
    for rows in _joined(sources.rows):
        if any(len(rows.weights) or heavy[side].lacks_a_row(detail[side]) for side in sides):
            sift = functools.partial(rows_inside, bins, heavy[NO].keys, heavy[YES].keys, rows)
            arrived += share_out(sift, len(rows.scores), least=least)

    def rebuild(which: slice) -> None:
        for side in sides[which]:
            for found in arrived:
                detail[side] = detail[side].plus_rows(found[side])
            detail[side] = heavy[side].compressed(detail[side])

    if sum(len(rows.keys) for found in arrived for rows in found) >= least:
        share_out(rebuild, len(sides), least=1)
    else:
        rebuild(slice(None))
    return Detail(*detail)


def _joined(batches: Sequence[Rows]) -> Sequence[Rows]:
    """The same rows in at most two batches. The last may be large, so it is not copied."""
    if len(batches) <= 2:
        return batches
    *small, last = batches
    weights = UNWEIGHTED
    if any(len(rows.weights) for rows in small):
        weights = np.concatenate(
            [rows.weights if len(rows.weights) else np.ones(len(rows.scores)) for rows in small]
        )
    scores, truth, _ = zip(*small, strict=True)
    return Rows(np.concatenate(scores), np.concatenate(truth), weights), last


def flaw(bins: Bins) -> str | None:
    """Why no rows could have given these bins' nodes, or None. It is for bins that were loaded."""
    for side, nodes in enumerate(detail_of(bins)):
        lows, shifts, weights = nodes
        if not len(lows):
            continue
        if shifts.max() > bins.shift or (lows >> shifts << shifts != lows).any():
            return "a node does not fit its bin"
        in_order = (lows[1:] > lows[:-1]) | ((lows[1:] == lows[:-1]) & (shifts[1:] < shifts[:-1]))
        if not in_order.all():
            return "nodes are out of order"
        if not bins.could_reach(nodes.highs().min(), lows[-1]):
            return "a score is impossible"
        keys = lows >> bins.shift
        starts = np.append(True, keys[1:] != keys[:-1]).nonzero()[0]
        at = bins.table.keys.searchsorted(keys[starts]).clip(max=len(bins) - 1)
        binned = bins.table.sums[at, side]
        agree = abs(np.add.reduceat(weights, starts) - binned) <= SUM_ROUNDING * binned
        if not (agree & (bins.table.keys[at] == keys[starts])).all():
            return "nodes and their bin disagree"
    return None
