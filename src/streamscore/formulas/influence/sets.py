"""The influence of a row by the bins that it falls in, one in each of some sets."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ...kernels.codes import YES
from ...kernels.types import Array, Floats
from ...state.bins import Bins
from ...state.resolved import resolved
from ...state.sets import ClassBins
from ...state.snapshot import Readable
from .. import base_rate, whole_task
from . import scores
from .scores import Sides

LossSlopes: TypeAlias = Callable[[Any, Floats], tuple[Any, Floats]]
"""From a log loss and the weight of each true class: a metric's derivative by that loss, and the
further influence of a row of each class."""


@dataclasses.dataclass(frozen=True)
class SetInfluence:
    """A row's influence is the sum of what it has in each set."""

    bins: ClassBins
    formula: Callable[..., Sides]
    """A row's influence on one set's own value: see ``scores``."""
    is_ranking: bool
    """Whether the formula goes by the bins alone, or also takes scores."""
    scales: Floats
    """What each set's own influences are multiplied by. It is 0 for a set that is left out."""
    offsets: Floats
    """What is then added to those of its negatives and its positives, along a last axis."""
    stretches: Any = 1.0
    """For small samples, a factor on each side's deviations from its mean, in the same shape."""
    first: int = 0
    """Where the sets start among the snapshot's."""
    pooled: Array | None = None
    """Which classes share the one set, for a micro average."""

    def times(self, factor: Any) -> SetInfluence:
        """The same, times a figure of each state."""
        factor = np.expand_dims(factor, -1)
        scales, offsets = self.scales * factor, self.offsets * factor[..., None]
        return dataclasses.replace(self, scales=scales, offsets=offsets)

    def in_bins(self, bins: Bins) -> tuple[Bins, Sides]:
        """One set's bins as they are read, and the formula's influences in each."""
        if self.is_ranking:
            bins = resolved(bins)
            return bins, self.formula(bins)
        return bins, self.formula(bins, bins.means())


def multiclass_loss(slopes: LossSlopes, snapshot: Readable[Any]) -> SetInfluence:
    """For a function of the log loss of each row's true class."""
    loss = whole_task.log_loss(snapshot)
    per_loss, by_truth = slopes(loss, base_rate.true_weights(snapshot))
    bins, first = snapshot.class_bins(), 0
    if slopes is not base_rate.normalized_slopes:  # One set will do, as the class does not matter.
        bins, first, by_truth = snapshot.true_class_bins(), by_truth.shape[-1], by_truth[..., :1]
    offsets = np.zeros((*by_truth.shape, 2))
    with np.errstate(invalid="ignore", over="ignore"):  # The loss may be infinite.
        offsets[..., YES] = by_truth - np.expand_dims(per_loss * loss, -1)
    scales = np.broadcast_to(np.expand_dims(per_loss, -1), by_truth.shape)
    return SetInfluence(bins, scores.loss_of_positives, False, scales, offsets, first=first)


def multiclass_brier_score(snapshot: Readable[Any]) -> SetInfluence:
    shape = *np.shape(snapshot.weight), snapshot.settings.width
    scales = np.full(shape, whole_task.brier_scale(snapshot))
    offsets = np.zeros((*shape, 2))
    return SetInfluence(snapshot.probability_bins(), scores.brier_score, False, scales, offsets)
