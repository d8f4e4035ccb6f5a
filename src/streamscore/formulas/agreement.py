"""Cohen's weighted kappa, for classes that are in order. No matrix of all pairs is laid out."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from ..kernels.codes import WEIGHT
from ..kernels.types import Floats
from ..state.label_cells import LabelCells
from ..state.snapshot import Readable
from . import confusion
from .confusion import over_classes, ratio
from .whole_task import class_counts

Weights: TypeAlias = Literal["linear", "quadratic"]
POWERS = {"linear": 1, "quadratic": 2}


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
    by_chance = over_classes(true * distances(predicted, POWERS[weights]))
    return 1 - ratio(_mean_distance(snapshot, POWERS[weights]), by_chance)


def _mean_distance(snapshot: Readable[Any], power: int) -> Any:
    assert not isinstance(snapshot.cells, LabelCells)
    pairs, shape = snapshot.cells.pairs(), np.shape(snapshot.weight)
    apart = abs(pairs.true - pairs.predicted) ** power * pairs.sums[:, WEIGHT]
    totals = np.bincount(pairs.states, apart, math.prod(shape)).reshape(shape)
    return ratio(totals, snapshot.weight)


def distances(shares: Floats, power: int) -> Floats:
    """From each class, the mean distance or squared distance to classes with these shares."""
    if power == 1:
        return _from_below(shares) + _from_below(shares[..., ::-1])[..., ::-1]
    positions = np.arange(shares.shape[-1])
    gaps = (positions - np.expand_dims(over_classes(shares * positions), -1)) ** 2
    return np.asarray(gaps + np.expand_dims(over_classes(shares * gaps), -1))


def _from_below(shares: Floats) -> Floats:
    """Each gap between neighbours counts for all that lies below it."""
    total = np.zeros(shares.shape)
    total[..., 1:] = shares.cumsum(axis=-1).cumsum(axis=-1)[..., :-1]
    return total
