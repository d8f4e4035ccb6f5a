"""The variance of a metric of the scores, over one set of bins or many.

The bins give each class's own variance. They do not say which scores came in one row, so the
classes' influences are taken to go together as closely as their predictions do.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...kernels.codes import NO, ROWS, WEIGHT, YES
from ...kernels.types import Floats
from ...state.bins import Bins
from ...state.sets import for_each
from ...state.snapshot import Readable
from ..confusion import Counts, over_classes, ratio
from ..intervals import Error
from ..whole_task import all_rows
from . import variance
from .cells import CellInfluence
from .counts import ByCell, row_shares
from .scores import Sides
from .sets import SetInfluence

_LEAST_TELLING, _LEAST_FLAGS = 0.05, 20
"""Predictions tell how labels go together if they split sides with this share of the variance, and
flag this many entries."""
_COARSENESS, _LOPSIDEDNESS = 1.3, 0.4
"""Scores go together more closely than the flags that they are cut into: by this factor where half
are flagged, and by this power more as the cut is lopsided. Both are for normal scores."""
_LEAST_EVENNESS = 0.05
_ROWS_OF_RANGE = 1.0
"""How many rows the steps that a metric's range suggests are worth beside those that were seen."""


class _Moments(NamedTuple):
    """Of the influences on each side of each set, with the sides along a last axis."""

    mean: Floats
    second: Floats
    third: Floats
    """These two are about the mean."""
    direction: Floats
    """1 if higher scores have the higher influences, and otherwise -1."""

    @classmethod
    def of(cls, influence: SetInfluence) -> _Moments:
        figures = for_each(influence.bins, lambda bins: _of_one_set(*influence.in_bins(bins)))
        mean, second, third, trend = np.stack([figures[NO::2], figures[YES::2]], axis=-1)
        scales = influence.scales[..., None]
        stretched = scales * influence.stretches
        moments = mean * scales + influence.offsets, second * stretched**2, third * stretched**3
        mean, second, third = (np.where(scales != 0, moment, 0.0) for moment in moments)
        return cls(mean, second, third, np.where(trend < 0, -1.0, 1.0))


def _of_one_set(bins: Bins, own: Sides) -> tuple[Any, ...]:
    """Each side's mean, its second and third moment, and its covariance with the scores' rank."""
    means = own.means(bins)
    gaps = Sides(own.negatives - means.negatives, own.positives - means.positives)
    ranks = ratio(bins.weights.cumsum(axis=-1), bins.weights.sum(axis=-1, keepdims=True))
    second = Sides(*(gap * gap for gap in gaps)).means(bins)
    third = Sides(*(gap * gap * gap for gap in gaps)).means(bins)
    trend = Sides(*(gap * ranks for gap in gaps)).means(bins)
    return tuple(side[..., 0] for side in (*means, *second, *third, *trend))


def error_of_sets(snapshot: Readable[Any], influence: SetInfluence, down: Any, up: Any) -> Error:
    """``down`` and ``up`` are the steps that an unseen row might make, going by the range alone."""
    moments, sums = _Moments.of(influence), _sums_by_set(snapshot, influence)
    total = np.asarray(snapshot.weight)[..., None, None]
    sides = _by_truth(sums)
    squares = variance.squares(sides, total)
    mean, second, third, _ = moments
    found = _over_sides(squares * (mean**2 + second))
    skew = _over_sides(squares * row_shares(sides, total) * (mean**3 + 3 * mean * second + third))
    # The variance grows with the value at the rate of the third moment over the second.
    seen = found + _ROWS_OF_RANGE * (down**2 + up**2)
    down, up = (
        ratio(np.maximum(sign * skew, 0) + _ROWS_OF_RANGE * step**3, seen)
        for sign, step in ((-1, down), (1, up))
    )
    if snapshot.settings.width > 1 and not influence.first:
        found = _with_covariances(snapshot, influence, moments, sums)
    return Error(found, down, up)


def _over_sides(terms: Floats) -> Any:
    return terms.sum(axis=(-2, -1))


def _sums_by_set(snapshot: Readable[Any], influence: SetInfluence) -> Floats:
    """Each kind of sum, by cell and set. The true class's set has every row as a positive."""
    if influence.first:
        rows = all_rows(snapshot)[..., None]
        return np.stack(Counts(rows, 0 * rows, 0 * rows, 0 * rows), axis=1)
    sums = variance.cell_sums(snapshot)
    if influence.pooled is None:
        return sums
    return np.asarray(sums[..., influence.pooled].sum(axis=-1, keepdims=True))


def _by_truth(sums: Floats) -> Floats:
    c = Counts(*sums.swapaxes(0, 1))
    return np.stack([c.fp + c.tn, c.tp + c.fn], axis=-1)


def _in_cells(by_side: Floats) -> ByCell:
    negatives, positives = by_side[..., NO], by_side[..., YES]
    return np.array(Counts(positives, negatives, positives, negatives))


def _with_covariances(
    snapshot: Readable[Any], influence: SetInfluence, moments: _Moments, sums: Floats
) -> Any:
    """Each side's influences are replaced by two, for its flagged rows and its others, which have
    the same mean and variance. A side whose rows all lie in one cell cannot be split like that.
    """

    def of_cells(by_cell: ByCell) -> Any:
        by_class = by_cell if influence.pooled is None else by_cell * influence.pooled
        return variance.of_cells(snapshot, CellInfluence(by_class))

    c = Counts(*sums[WEIGHT])
    odds = np.nan_to_num(ratio(np.array(Counts(c.fn, c.tn, c.tp, c.fp)), sums[WEIGHT]))
    signs = np.array(Counts(1, 1, -1, -1)).reshape(-1, *[1] * c.tp.ndim)
    gaps = signs * _in_cells(moments.direction) * np.sqrt(odds * _in_cells(moments.second))
    squares = variance.squares(sums, np.expand_dims(snapshot.weight, -1))
    within = (squares * _in_cells(moments.second)).sum(axis=0)
    whole, split = over_classes(within), over_classes((squares * gaps**2).sum(axis=0))
    telling = np.nan_to_num(ratio(split, whole), nan=1.0)

    means, between = _in_cells(moments.mean), of_cells(gaps) - split
    labels = 1 if influence.pooled is None else np.count_nonzero(influence.pooled)
    most = (np.sqrt(of_cells(means)) + np.sqrt(labels * variance.in_lockstep(within))) ** 2

    # The sides that were not split are taken to be like the others.
    found, gain = of_cells(means + gaps) + whole - split, 1 / np.maximum(telling, _LEAST_TELLING)
    if snapshot.settings.task == "multiclass":
        return np.clip(found + between * (gain - 1), 0, most)
    # A multiclass row has two classes at most, but this one pairs each label with all.
    gain = gain**2 * _coarseness(squares * gaps**2, odds)
    found = np.clip(found + np.maximum(between, 0) * (gain - 1), 0, most)
    rows = Counts(*sums[ROWS])
    is_known = (telling >= _LEAST_TELLING) & (over_classes(rows.tp + rows.fp) >= _LEAST_FLAGS)
    return most if snapshot.facts.incomplete else np.where(is_known, found, most)


def _coarseness(variances: ByCell, odds: ByCell) -> Any:
    """How much more closely scores go together than flags that split them at these odds."""
    evenness = 4 * odds / (1 + odds) ** 2
    mean = ratio((variances * evenness).sum(axis=(0, -1)), variances.sum(axis=(0, -1)))
    return _COARSENESS * np.fmax(mean, _LEAST_EVENNESS) ** -_LOPSIDEDNESS
