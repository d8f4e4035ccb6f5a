"""How far each row moves a metric: the delta method, for any entry of the table and any average."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, TypeAlias

import numpy as np

from ..formulas import base_rate
from ..formulas.averaging import Average
from ..formulas.influence import cells, sets
from ..formulas.influence.cells import CellInfluence
from ..formulas.influence.scores import Sides
from ..formulas.influence.sets import SetInfluence
from ..formulas.intervals import bessel_factor, effective_rows
from ..formulas.whole_task import all_rows
from ..kernels.codes import NO, YES
from ..kernels.search import count_at_or_below
from ..kernels.types import Array, Floats, Ints
from ..state.bins import Bins
from ..state.cells import keys_in_class
from ..state.snapshot import Readable, Snapshot
from .class_counts import ClassCounts
from .class_scores import ClassScores
from .metric import Metric, Needs
from .reading import Averaging, Chosen, is_multiclass_form

Parts: TypeAlias = CellInfluence | SetInfluence


def influence_parts(
    metric: Metric, snapshot: Readable[Any], average: Average, chosen: Chosen, **options: Any
) -> Parts:
    """Each row's influence on what ``read_value`` gives, with a factor for small samples."""
    if is_of_classes(metric, snapshot, average):
        return classes_of(metric, snapshot, average, chosen, **options).influence()
    found: Parts
    if metric.needs is Needs.WHOLE_TASK:
        assert metric.influence is not None
        found = metric.influence(snapshot, **options)
    elif average == "samples" and metric.samples is not None:
        found = cells.samples_average(metric.samples, snapshot, **options)
    else:
        found = _of_multiclass_form(metric, snapshot)
    return found.times(bessel_factor(effective_rows(all_rows(snapshot))))


def is_of_classes(metric: Metric, snapshot: Readable[Any], average: Average) -> bool:
    """Whether what is asked for is a mean over classes, be it of one, or of all pooled in one."""
    if metric.needs is Needs.WHOLE_TASK or average == "samples":
        return False
    return bool(metric.multiclass_mean_of) or not is_multiclass_form(metric, snapshot, average)


def classes_of(
    metric: Metric, snapshot: Readable[Any], average: Average, chosen: Chosen, **options: Any
) -> ClassCounts | ClassScores:
    """The classes that a metric is the mean of."""
    if metric.multiclass_mean_of and is_multiclass_form(metric, snapshot, average):
        metric = dataclasses.replace(metric, formula=metric.multiclass_mean_of)
    kind = ClassCounts if metric.needs is Needs.COUNTS else ClassScores
    return kind(metric, Averaging(snapshot, average, chosen), options)


def _of_multiclass_form(metric: Metric, snapshot: Readable[Any]) -> Parts:
    if metric.loss_slopes is None:
        assert metric.multiclass_influence is not None
        found: Parts = metric.multiclass_influence(snapshot)
        return found
    if snapshot.settings.ranking:
        return sets.multiclass_loss(metric.loss_slopes, snapshot)
    losses = snapshot.mean_losses()
    per_loss, by_truth = metric.loss_slopes(losses[..., 0], base_rate.true_weights(snapshot))
    scales = np.expand_dims(per_loss, -1)
    with np.errstate(invalid="ignore", over="ignore"):  # The loss may be infinite.
        return cells.of_summed_losses(snapshot, scales, 0 * by_truth, by_truth - scales * losses)


class Influence:
    """The change in a metric per unit of a row's weight, at one snapshot.

    A row's influence is the sum of that of the cells that it counts in, and of that of its score
    in each of ``sets``. Weighted, the influences of all rows sum to about 0, unless the metric is
    a count, and their squares sum to its variance: for ROC-AUC, exactly to DeLong's. They are NaN
    where the metric is undefined, and may be where a single row leaves its variance so.

    Attributes:
        uses_cells: Whether ``of_cells`` is ever other than 0.
        sets: The indices into ``snapshot.bins`` for which ``of_scores`` is.
    """

    def __init__(
        self, snapshot: Snapshot, position: int | None, parts: Parts, value: float
    ) -> None:
        """``parts`` are of the snapshot, or with a ``position`` of that class as a binary task."""
        self._settings, self._position, self._parts = snapshot.settings, position, parts
        self._per_weight = (
            1 / float(snapshot.weight or math.nan) if math.isfinite(value) else math.nan
        )
        self.uses_cells = isinstance(parts, CellInfluence)
        self._places: dict[int, int] = {}
        self._steps: dict[int, tuple[Floats, Floats]] = {}
        if isinstance(parts, SetInfluence):
            self._places = self._places_of_sets(parts, is_defined=math.isfinite(value))
        self.sets = tuple(self._places)

    def _places_of_sets(self, parts: SetInfluence, is_defined: bool) -> dict[int, int]:
        """For each of the snapshot's sets that matters, its place among those of ``parts``."""
        if self._position is not None:
            return {self._position: 0}
        if parts.pooled is not None:
            return dict.fromkeys(parts.pooled.nonzero()[0].tolist(), 0)
        matters = (parts.scales != 0) | (not is_defined)
        return {parts.first + place: place for place in matters.nonzero()[0].tolist()}

    def of_cells(self, keys: Ints) -> Floats:
        """Per unit of weight in each of these cells: of the confusion matrix, or row sums."""
        if not isinstance(self._parts, CellInfluence):
            return np.zeros(len(keys))
        settings = self._settings
        if self._position is not None:
            keys = keys_in_class(settings, self._position, keys)
            settings = settings.for_class(self._position)
        return self._parts.at(settings, keys, np.zeros(len(keys), np.int64)) * self._per_weight

    def of_scores(self, set_index: int, scores: Floats, is_positive: Array) -> Floats:
        """Of rows with these scores in one set. A ranking goes by the nearest occupied bin."""
        parts, scores = self._parts, np.ascontiguousarray(scores, np.float64)
        if not isinstance(parts, SetInfluence) or set_index not in self._places:
            return np.zeros(len(scores))
        if math.isnan(self._per_weight):
            return np.full(len(scores), math.nan)
        place = self._places[set_index]
        if not parts.is_ranking:
            found = self._scaled(parts, place, parts.formula(_one_set(parts, place), scores))
            return np.asarray(np.where(is_positive, found.positives, found.negatives))
        if place not in self._steps:
            self._steps[place] = self._step_function(parts, place)
        (cuts, steps), bins = self._steps[place], np.empty(len(scores), np.int64)
        count_at_or_below(cuts, scores, bins)
        return steps.take(2 * bins + is_positive)

    def _scaled(self, parts: SetInfluence, place: int, own: Sides) -> Sides:
        scale, offsets = parts.scales[place], parts.offsets[place]
        return Sides(
            *((own[side] * scale + offsets[side]) * self._per_weight for side in (NO, YES))
        )

    def _step_function(self, parts: SetInfluence, place: int) -> tuple[Floats, Floats]:
        """The scores that part the bins, and in turn each bin's influence on either side."""
        bins, own = parts.in_bins(_one_set(parts, place))
        stretches = np.broadcast_to(parts.stretches, parts.offsets.shape)[place]
        stretched = own.stretched(bins, Sides(*stretches))
        return bins.cuts(), np.column_stack(self._scaled(parts, place, stretched)).ravel()


def _one_set(parts: SetInfluence, place: int) -> Bins:
    assert isinstance(parts.bins, tuple)
    return parts.bins[place]
