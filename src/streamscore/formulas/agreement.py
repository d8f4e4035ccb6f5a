"""Cohen's weighted kappa, for classes that are in order. No matrix of all pairs is laid out."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from ..kernels.codes import ROWS, WEIGHT
from ..kernels.types import Floats
from ..state.pair_cells import PairCells
from ..state.pair_sums import PairSums
from ..state.snapshot import Readable
from . import confusion
from .confusion import over_classes, ratio
from .whole_task import class_counts

Weights: TypeAlias = Literal["linear", "quadratic"]


def weighted_kappa(snapshot: Readable[Any], weights: Weights) -> Any:
    """One less the mean distance from true to predicted class, as a share of that by chance."""
    if weights not in get_args(Weights):
        raise ValueError(f"weights must be 'linear', 'quadratic' or None, not {weights!r}")
    if snapshot.settings.task == "multilabel":
        raise ValueError("weighted kappa needs one class for each row; leave weights out")
    counts = class_counts(snapshot)
    if snapshot.settings.task == "binary":  # Every mistake is as far off as any other.
        return confusion.cohen_kappa(counts)[..., 0]
    total = np.expand_dims(snapshot.weight, -1)
    true, predicted = ratio(counts.tp + counts.fn, total), ratio(counts.tp + counts.fp, total)
    if weights == "linear":
        return 1 - ratio(_mean_distance(snapshot, 1), _distance_by_chance(true, predicted))
    return 1 - ratio(_mean_distance(snapshot, 2), _squared_distance_by_chance(true, predicted))


def _mean_distance(snapshot: Readable[Any], power: int) -> Any:
    cells = snapshot.cells
    pairs = cells.pairs() if isinstance(cells, PairCells) else cells
    assert isinstance(pairs, PairSums)
    # The states' pairs lie end to end, so the rows up to a pair say whose it is.
    rows = np.ravel(snapshot.rows)
    states = rows.cumsum().searchsorted(pairs.sums[:, ROWS].cumsum())
    distances = abs(pairs.true - pairs.predicted) ** power * pairs.sums[:, WEIGHT]
    totals = np.bincount(states, distances, len(rows)).reshape(np.shape(snapshot.rows))
    return ratio(totals, snapshot.weight)


def _distance_by_chance(true: Floats, predicted: Floats) -> Any:
    """Summed over the gaps between neighbours: the chance that the two lie on either side."""
    return over_classes(_below(true) * _above(predicted) + _above(true) * _below(predicted))


def _below(shares: Floats) -> Floats:
    return shares.cumsum(axis=-1)[..., :-1]


def _above(shares: Floats) -> Floats:
    return _below(shares[..., ::-1])[..., ::-1]


def _squared_distance_by_chance(true: Floats, predicted: Floats) -> Any:
    """Both variances, and the square of the gap between the means."""
    (true_mean, true_variance), (mean, variance) = _moments(true), _moments(predicted)
    return true_variance + variance + (true_mean - mean) ** 2


def _moments(shares: Floats) -> tuple[Any, Any]:
    positions = np.arange(shares.shape[-1])
    mean = over_classes(shares * positions)
    return mean, over_classes(shares * (positions - np.expand_dims(mean, -1)) ** 2)
