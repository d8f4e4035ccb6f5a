"""The influence of a row by the cells that it counts in, for the metrics of a whole task."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.codes import CELLS, HITS, NO, PREDICTIONS, WEIGHT, YES
from ...kernels.types import Floats, Ints
from ...state.cells import confusion_keys
from ...state.label_cells import RIGHT, WRONG
from ...state.row_sums import loss_places, row_sizes
from ...state.settings import Settings
from ...state.snapshot import Readable
from .. import agreement, confusion, samples, whole_task
from ..confusion import Counts, over_classes, ratio
from .counts import ByCell, by_cell, pooled_slopes, slopes


@dataclasses.dataclass(frozen=True)
class CellInfluence:
    """A row's influence is the sum of all the parts that apply to it."""

    of_classes: ByCell
    """That of the cell that the row has in each class against the rest."""
    of_wrong: Any = 0.0
    of_right: Any = 0.0
    """Those of a row with a mistake, and of one without."""
    of_keys: Callable[[Ints, Ints], Floats] | None = None
    """Any further part of each cell that it counts in, from a stack's keys and their states."""

    def times(self, factor: Any) -> CellInfluence:
        """The same, times a figure of each state."""
        of_keys, of_states = self.of_keys, np.ravel(factor)
        return CellInfluence(
            self.of_classes * np.expand_dims(factor, -1),
            self.of_wrong * factor,
            self.of_right * factor,
            of_keys and (lambda keys, states: of_keys(keys, states) * of_states[states]),
        )

    def at(self, settings: Settings, keys: Ints, states: Ints) -> Floats:
        """The sum of the parts that belong to each of these cells."""
        of_task = self._at_pairs if settings.task == "multiclass" else self._at_labels
        found = of_task(settings.width, keys, states)
        return found if self.of_keys is None else found + self.of_keys(keys, states)

    def _flattened(self, width: int) -> tuple[Counts, Floats]:
        """With one axis of states, and the whole rows' parts along a last one."""
        c = Counts(*self.of_classes.reshape(len(self.of_classes), -1, width))
        whole = np.empty((len(c.tp), 2))
        whole[:, WRONG], whole[:, RIGHT] = self.of_wrong, self.of_right
        return c, whole

    def _at_pairs(self, width: int, keys: Ints, states: Ints) -> Floats:
        """A row is a true negative of all classes but one or two."""
        c, whole = self._flattened(width)
        is_pair = keys < width**2
        true, predicted = np.divmod(keys * is_pair, width)
        whole += over_classes(c.tn)[:, None]
        right = (c.tp - c.tn + whole[:, RIGHT, None])[states, true]
        wrong = (c.fn - c.tn + whole[:, WRONG, None])[states, true]
        wrong += (c.fp - c.tn)[states, predicted]
        return np.where(is_pair, np.where(true == predicted, right, wrong), 0.0)

    def _at_labels(self, width: int, keys: Ints, states: Ints) -> Floats:
        c, whole = self._flattened(width)
        if width == 1:  # One label has no cells for whole rows.
            wrong, right = whole[:, WRONG, None], whole[:, RIGHT, None]
            c = Counts(c.tp + right, c.fp + wrong, c.fn + wrong, c.tn + right)
            whole = np.zeros(whole.shape)
        labels = np.empty((len(whole), width, 2, PREDICTIONS))
        labels[:, :, NO], labels[:, :, YES] = c.tn[..., None], c.fn[..., None]
        labels[:, :, NO, YES], labels[:, :, YES, YES] = c.fp, c.tp
        every = np.hstack([labels.reshape(-1, CELLS * width), whole, np.zeros((len(whole), 1))])
        return np.asarray(every[states, np.minimum(keys, every.shape[1] - 1)])


def cell_shares(snapshot: Readable[Any]) -> ByCell:
    """Each cell's share of the weight of all rows."""
    weights = by_cell(snapshot.decided_cells().one_vs_rest()[..., WEIGHT])
    return np.asarray(ratio(weights, np.expand_dims(snapshot.weight, -1)))


def of_whole_rows(snapshot: Readable[Any], wrong: Any, right: Any, **parts: Any) -> CellInfluence:
    """For a metric in which no class has a part of its own."""
    shape = len(Counts._fields), *np.shape(snapshot.weight), snapshot.settings.width
    return CellInfluence(np.zeros(shape), wrong, right, **parts)


def accuracy(snapshot: Readable[Any]) -> CellInfluence:
    value = whole_task.accuracy(snapshot)
    return of_whole_rows(snapshot, -value, 1 - value)


def error_rate(snapshot: Readable[Any]) -> CellInfluence:
    value = whole_task.error_rate(snapshot)
    return of_whole_rows(snapshot, 1 - value, -value)


def hamming_loss(snapshot: Readable[Any]) -> CellInfluence:
    shares = cell_shares(snapshot)
    of_all = slopes(confusion.error_rate, shares.sum(axis=-1, keepdims=True))
    return CellInfluence(np.broadcast_to(of_all, shares.shape))


def top_k_accuracy(snapshot: Readable[Any], k: int) -> CellInfluence:
    value, settings = whole_task.top_k_accuracy(snapshot, k), snapshot.settings
    hit = settings.width**2 + settings.top_k.index(k)
    return of_whole_rows(snapshot, -value, -value, of_keys=lambda keys, _: 1.0 * (keys == hit))


def pooling(formula: Callable[..., Any]) -> Callable[[Readable[Any]], CellInfluence]:
    """For the multiclass form of a formula that takes ``pool=``."""
    return lambda snapshot: CellInfluence(pooled_slopes(formula, cell_shares(snapshot)))


def weighted_kappa(snapshot: Readable[Any], weights: agreement.Weights) -> CellInfluence:
    """A row adds its own distance, and changes the distance that chance would give."""
    shares, width = cell_shares(snapshot), snapshot.settings.width
    if snapshot.settings.task == "binary":
        return CellInfluence(slopes(confusion.cohen_kappa, shares))
    c, power = Counts(*shares), agreement.POWERS[weights]
    if_true, if_predicted = (agreement.distances(c.tp + wrong, power) for wrong in (c.fp, c.fn))
    per_distance = ratio(1.0, over_classes((c.tp + c.fn) * if_true))
    left = 1 - agreement.weighted_kappa(snapshot, weights)
    of_classes = np.array([if_true + if_predicted, if_predicted, if_true, 0 * if_true])

    def of_pairs(keys: Ints, states: Ints) -> Floats:
        true, predicted = np.divmod(keys * (keys < width**2), width)
        return np.asarray(-(abs(true - predicted) ** power) * np.ravel(per_distance)[states])

    scale = np.expand_dims(left * per_distance, -1)
    return CellInfluence(scale * of_classes, -left, -left, of_pairs)


def samples_average(
    formula: samples.MeanOverRows, snapshot: Readable[Any], **options: Any
) -> CellInfluence:
    """Each of a row's true positives adds what one is worth in a row of that size."""
    value, settings = formula(snapshot, **options), snapshot.settings
    if settings.width == 1:
        other = -np.expand_dims(value, -1)
        return CellInfluence(np.array(Counts(1 + other, other, other, other)))

    def of_row_sums(keys: Ints, _: Ints) -> Floats:
        own = keys - confusion_keys(settings)
        is_used, sizes = row_sizes(settings, own, HITS, by_union=formula.by_union)
        return np.where(is_used, formula.value_of_one(sizes, **options), 0.0)

    return of_whole_rows(snapshot, -value, -value, of_keys=of_row_sums)


def of_summed_losses(
    snapshot: Readable[Any], scales: Floats, of_negatives: Floats, of_positives: Floats
) -> CellInfluence:
    """With ``ranking=False``: each column's loss times its scale, and a part for each truth."""
    settings, by_column = snapshot.settings, scales.reshape(-1, scales.shape[-1])

    def of_digits(keys: Ints, states: Ints) -> Floats:
        columns, place_values = loss_places(settings, keys - confusion_keys(settings))
        scale = by_column[states, columns]
        return np.asarray(scale * np.where(scale != 0, place_values, 0.0))  # It may be infinite.

    by_truth = Counts(of_positives, of_negatives, of_positives, of_negatives)
    return CellInfluence(np.array(by_truth), of_keys=of_digits)
