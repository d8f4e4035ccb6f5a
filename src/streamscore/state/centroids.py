"""One class's scores in each of many buckets: a weight and a mean for each range of scores.

That is far coarser than the bins, but a smooth function of the score can be summed from it well.
The ranges come from the bins of all rows, so they suit any shape of scores.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..kernels.codes import NO, YES
from ..kernels.search import count_at_or_below
from ..kernels.types import Array, Codes, Floats, Ints
from ..kernels.units import add_to_ranges, find_keys
from .bins import Bins
from .counting import sums_at
from .resolved import resolved

_POINTS_IN_ALL = 1 << 19
"""Buckets times ranges, over all classes: 17 MB."""
_LEAST_POINTS, _MOST_POINTS = 1 << 10, 1 << 17
"""For one class: from 32 buckets of 32 ranges, to 1,024 of 128."""
_LEAST_RANGES, _BUCKETS_PER_RANGE = 32, 8
_HEAVY_SHARE = 1 / 512
"""A bin with less of either class is small beside a range."""
_POINTS_AT_ONCE = 1 << 15
"""So many stay in the cache from their search to their sums."""


class Points(NamedTuple):
    """Weighted scores, as keys. Each is a row, or the mean of some rows."""

    keys: Floats
    sides: Codes
    weights: Floats
    units: Ints
    """The low bits of each say which bucket it is in."""

    def part(self, start: int, count: int) -> Points:
        """So many from ``start`` on, contiguous."""
        return Points._make(np.ascontiguousarray(each[start : start + count]) for each in self)


def float_keys(scores: Array, bins: Bins) -> Floats:
    """The keys that scores have in these bins. On their scale, a small probability is its log."""
    keys = np.empty(len(scores))
    find_keys(np.ascontiguousarray(scores), bins.mirrored, keys)
    return keys


def centroid_shape(sets: int) -> tuple[int, int, int, int]:
    """The sides, ranges, buckets and sums of one among so many sets of scores."""
    points = 1 << max(_POINTS_IN_ALL // sets, 1).bit_length() - 1
    points = min(max(points, _LEAST_POINTS), _MOST_POINTS)
    ranges = max(1 << math.isqrt(points // _BUCKETS_PER_RANGE).bit_length() - 1, _LEAST_RANGES)
    return 2, ranges, points // ranges, 2


class Centroids(NamedTuple):
    """Never changed."""

    sums: Floats
    """By side, range and bucket: the weight, and the weighted sum of the keys."""

    @classmethod
    def of(cls, parts: Iterable[Points], bins: Bins, shape: tuple[int, ...]) -> Centroids:
        """From points whose rows are all among those of ``bins``."""
        _, range_count, buckets, _ = shape
        sums, cuts = np.zeros(shape), _cuts(_fine_enough(bins), range_count)
        for points in parts:
            for start in range(0, len(points.keys), _POINTS_AT_ONCE):
                some = points.part(start, _POINTS_AT_ONCE)
                add_to_ranges(*some, _ranges_of(some.keys, cuts), buckets, sums.ravel())
        return cls(sums)

    @property
    def buckets(self) -> int:
        """Their number."""
        return int(self.sums.shape[2])

    def points(self) -> Points:
        """Each centroid that has some weight."""
        weights, moments = self.sums.reshape(-1, 2).T
        used = (weights > 0).nonzero()[0]
        sides = (used >= len(weights) // 2).view(np.uint8)
        return Points(moments[used] / weights[used], sides, weights[used], used)

    def rolled(self, by: int) -> Centroids:
        """With each bucket's rows in the one so many further on."""
        return Centroids(np.roll(self.sums, by % self.buckets, axis=2))

    def totals(self, of_scores: Callable[[Floats, Array], Floats], bins: Bins) -> Floats:
        """Each bucket's weighted sum of a function of a row's score and whether it is positive.

        A mean seldom is a score that some row has, and at a step the function would be far off.
        So it is read from a line through its means over the ranges.
        """
        bins, points = _fine_enough(bins), self.points()
        scores = bins.means()
        keys = float_keys(scores, bins)
        ranges = _ranges_of(keys, _cuts(bins, self.sums.shape[1]))
        values = np.zeros(len(points.keys))
        for side, weights in ((NO, bins.negatives), (YES, bins.positives)):
            if not (occurs := weights > 0).any():
                continue
            of_bins = of_scores(scores[occurs], np.full(np.count_nonzero(occurs), side == YES))
            mean_keys = _means(keys[occurs], weights[occurs], ranges[occurs])
            mean_values = _means(of_bins, weights[occurs], ranges[occurs])
            on_side = points.sides == side
            values[on_side] = np.interp(points.keys[on_side], mean_keys, mean_values)
        return sums_at(points.units % self.buckets, points.weights * values, self.buckets)


def _fine_enough(bins: Bins) -> Bins:
    """The bins, with their detail worked in only if one holds much of both classes."""
    negatives, positives = bins.negatives, bins.positives
    is_heavy = positives > _HEAVY_SHARE * positives.sum()
    is_mixed = (negatives[is_heavy] > _HEAVY_SHARE * negatives.sum()).any()
    return resolved(bins) if is_mixed else bins


def _means(values: Floats, weights: Floats, ranges: Ints) -> Floats:
    totals = sums_at(ranges, weights)
    return sums_at(ranges, values * (weights / totals[ranges]))[totals > 0]


def _ranges_of(keys: Floats, cuts: Floats) -> Ints:
    ranges = np.empty(len(keys), np.int64)
    count_at_or_below(cuts, keys, ranges)
    return ranges


def _cuts(bins: Bins, ranges: int) -> Floats:
    """The keys that part the ranges.

    A good model's errors are its few lowest positives and highest negatives. Even steps in the
    fourth root of their share make the ranges narrow there.
    """
    if not len(bins):
        return np.zeros(ranges - 1)
    low_positives, high_negatives = _share_below(bins.positives), _share_below(bins.negatives[::-1])
    position = np.sqrt(np.sqrt(low_positives)) - np.sqrt(np.sqrt(high_negatives))[::-1]
    steps = np.linspace(position[0], position[-1], ranges + 1)[1:-1]
    firsts = position.searchsorted(steps, "right").clip(max=len(bins) - 1)
    return float_keys(bins.edges()[firsts], bins)


def _share_below(weights: Floats) -> Floats:
    """Up to the middle of each bin, so that a heavy tie gets an edge on either side."""
    return np.asarray((weights.cumsum() - weights / 2) / (weights.sum() or 1.0))
