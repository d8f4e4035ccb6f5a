"""Bins with their detail worked in, for reading."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels import steps
from ..kernels.bins import coarsen
from ..kernels.codes import NO, SUMS_PER_ROW, YES
from ..kernels.keys import onto_scores
from ..kernels.types import Array, Floats, Ints
from .bins import Bins, FourCounts, Overlaps, Totals
from .detail import DetailedBins, detail_of
from .nodes import Nodes
from .table import Table

_TIGHT_ROC_AUC, _TIGHT_PRECISION, _TIGHT_SHARE = 5e-5, 1e-4, 2.5e-4
"""Bins are read as they are while they leave ROC-AUC and average precision this far open either
way, and none holds more than this share of both classes. Smooth scores do."""
_COMPARABLE_SHARE = 1 / 128
"""A node with more of the rows would make two like distributions look apart."""


def resolved(bins: Bins) -> Bins:
    """The bins to read a ranking from. Whether they use the detail does not depend on row order."""
    if not isinstance(bins, DetailedBins) or _is_tight(bins):
        return bins
    return _with_detail(bins)


def resolved_for_quantiles(bins: Bins) -> Bins:
    """The same where the scores' own spread matters, even in a cluster of one class."""
    if isinstance(bins, DetailedBins) and not _is_fine(bins, _TIGHT_SHARE):
        return _with_detail(bins)
    return resolved(bins)


def comparable(a: Bins, b: Bins) -> tuple[Bins, Bins]:
    """Two distributions in bins whose keys can be compared, as fine as both allow."""
    aligned = a.aligned_with(b)
    if not all(_is_fine(bins, _TIGHT_SHARE) for bins in aligned):
        pair = [_with_detail(bins) if isinstance(bins, DetailedBins) else bins for bins in (a, b)]
        is_finer = any(isinstance(bins, ResolvedBins) for bins in pair)
        if is_finer and all(_is_fine(bins, _COMPARABLE_SHARE) for bins in pair):
            return _at_lower_edges(pair[0]), _at_lower_edges(pair[1])
    return aligned


def _with_detail(bins: DetailedBins) -> Bins:
    return ResolvedBins(bins) if any(len(nodes.lows) for nodes in detail_of(bins)) else bins


def _is_tight(bins: Bins) -> bool:
    totals = bins.totals()
    pairs = totals.positives * totals.negatives
    if totals.unknown_pairs > 2 * _TIGHT_ROC_AUC * pairs:
        return False
    if totals.precision_doubt > 2 * _TIGHT_PRECISION * totals.positives:
        return False
    if totals.most_mixed_negatives <= _TIGHT_SHARE * totals.negatives:  # This spares a pass.
        return True
    of_both = np.minimum(
        bins.negatives / bins.negatives.sum(), bins.positives / bins.positives.sum()
    )
    return bool(of_both.max(where=~bins.single_scores(), initial=0) <= _TIGHT_SHARE)


def _is_fine(bins: Bins, share: float) -> bool:
    return bool(bins.heaviest() <= share * bins.weights.sum())


def _at_lower_edges(bins: Bins) -> Bins:
    return Bins(bins.score_type, Table(bins.table.keys << bins.shift, bins.table.sums))


def _from_each(weights: Array) -> Floats:
    """The sum from each position on, and then 0."""
    sums = np.zeros(len(weights) + 1)
    weights[::-1].cumsum(out=sums[-2::-1])
    return sums


class _Side(NamedTuple):
    """All of one class's rows as nodes, and the first and last step of each."""

    nodes: Nodes
    first: Ints
    last: Ints

    def reach(self, step_count: int) -> tuple[Floats, Floats]:
        """The weight that is surely at or above each step, and that may be. Both end in a 0."""
        least, most = (
            _from_each(np.bincount(at, self.nodes.weights, step_count))
            for at in (self.first, self.last)
        )
        return least, most


class _Steps(NamedTuple):
    """Both classes' nodes, and the steps between them that hold some weight."""

    sides: list[_Side]
    size: int
    occupied: Table

    @classmethod
    def of(cls, coarse: Bins) -> _Steps:
        every = [
            nodes.completed(coarse, side, coarse.table.keys, coarse.shift)
            for side, nodes in enumerate(detail_of(coarse))
        ]
        edges, names = np.empty((2, 2 * sum(len(nodes.lows) for nodes in every) + 2), np.int64)
        size = steps.lay_out(*every[NO][:2], *every[YES][:2], edges, names)
        shared, sides = np.zeros((size, SUMS_PER_ROW)), []
        for side, nodes in enumerate(every):
            first, last = np.empty((2, len(nodes.lows)), np.int64)
            steps.spread(*nodes, edges, side, first, last, shared)
            sides.append(_Side(nodes, first, last))
        return cls(sides, size, Table.written_by(steps.occupied, edges, names, shared, most=size))


class ResolvedBins(Bins):
    """Bins of uneven widths, one from each node's low key to the next, laid out when first needed.

    Where a node spans several, its weight is shared out evenly. So counts are estimates there,
    and the nodes themselves give the bounds.
    """

    __slots__ = ("_coarse", "_laid_out", "_table")

    def __init__(self, coarse: DetailedBins) -> None:
        self.score_type, self.shift, self._coarse = coarse.score_type, 0, coarse
        self._laid_out: _Steps | None = None
        self._table: Table | None = None

    @property
    def _steps(self) -> _Steps:
        if self._laid_out is None:
            self._laid_out = _Steps.of(self._coarse)
        return self._laid_out

    @property
    def table(self) -> Table:  # type: ignore[override]
        """The steps, with those of one name taken together."""
        if self._table is None:
            fine = self._steps.occupied
            names = onto_scores(fine.keys, self.mirrored)
            self._table = Table.written_by(coarsen, names, fine.sums, 0, 0, most=len(fine))
        return self._table

    def totals(self) -> Totals:
        """See ``Bins``. Detail only narrows what the coarse bins leave open, so their caps hold."""
        coarse = self._coarse
        if coarse.resolved_totals is None:
            totals = Totals.of(self._steps.occupied.sums, has_offsets=True)
            coarse.resolved_totals = totals._replace(
                unknown_pairs=coarse.totals().unknown_pairs,
                precision_slack=coarse.totals().precision_slack,
            )
        return coarse.resolved_totals

    @property
    def exact(self) -> bool:
        """Never, since a node may hold several scores."""
        return False

    def cuts(self) -> Floats:
        """See ``Bins``. A step reaches as far as the next."""
        return self.edges()[1:]

    def means(self) -> Floats:
        """Each bin's lower edge, or the mean of the coarse bin that it is all of."""
        coarse = (
            self._coarse.table.keys.searchsorted(self.table.keys >> self._coarse.shift, "right") - 1
        )
        alone = np.bincount(coarse)[coarse] == 1
        return np.where(alone, np.maximum(self._coarse.means()[coarse], self.edges()), self.edges())

    def may_hold_infinity(self) -> bool:
        """Whether the highest coarse bin is the one into which an infinite score falls."""
        return self._coarse.may_hold_infinity()

    def heaviest(self) -> float:
        """See ``Bins``. Here the places are the nodes."""
        ranges = (nodes.weights[nodes.shifts > 0] for nodes, *_ in self._steps.sides)
        return float(max(weights.max(initial=0) for weights in ranges))

    def flagged_range(self, lowest: float, highest: float) -> tuple[FourCounts, FourCounts]:
        """See ``Bins``. A node that the threshold may split is wholly out, then wholly in."""
        (negatives, *_), (positives, *_) = self._steps.sides
        low_key, high_key = self.key(lowest), self.key(highest)

        def counts(flagged: Callable[[Nodes], Array]) -> FourCounts:
            tp, fn = positives.split(flagged(positives))
            fp, tn = negatives.split(flagged(negatives))
            return tp, fp, fn, tn

        surely = counts(lambda nodes: onto_scores(nodes.lows, self.mirrored) >= high_key)
        return surely, counts(lambda nodes: nodes.highs() >= low_key)

    def worst_case(self) -> tuple[Floats, Floats]:
        """The fewest TP and the most FP that each bin's edge may give, from the highest down."""
        (negatives, *_), (positives, *_) = self._steps.sides
        edges, highs = self.table.keys[::-1], negatives.highs()
        order = highs.argsort()
        tp = _from_each(positives.weights)[
            onto_scores(positives.lows, self.mirrored).searchsorted(edges)
        ]
        return tp, _from_each(negatives.weights[order])[highs[order].searchsorted(edges)]

    def ordered_share_range(self) -> tuple[float, float]:
        """See ``Bins``. Of the negatives that tie with a positive, half count as above it."""
        positives = self._steps.sides[YES]
        least, most = self._steps.sides[NO].reach(self._steps.size)
        first, last, tie = positives.first, positives.last, positives.nodes.shifts == 0
        fewest_above = np.where(tie, (least[first] + least[first + 1]) / 2, least[last + 1])
        most_above = np.where(tie, (most[first] + most[first + 1]) / 2, most[first])
        shares = positives.nodes.weights / positives.nodes.weights.sum()
        return (
            1 - (shares * (most_above / most[0])).sum(),
            1 - (shares * (fewest_above / most[0])).sum(),
        )

    def overlaps(self) -> Overlaps:
        """See ``Bins``."""
        (least_fp, most_fp), (least_tp, most_tp) = (
            s.reach(self._steps.size) for s in self._steps.sides
        )
        nodes, first, last = self._steps.sides[YES]
        tie = nodes.shifts == 0
        return Overlaps(
            weight=nodes.weights,
            tie=tie,
            least_tp_above=least_tp[last + 1],
            most_tp=most_tp[first],
            least_fp=least_fp[np.where(tie, first, last + 1)],
            most_fp=most_fp[first],
        )
