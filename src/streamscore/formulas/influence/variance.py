"""The variance of a metric of the cells: the sum over the rows of their squared influence."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.codes import HITS, NO, ONCE, PAIRS_OF_HITS, UNDECIDED, WEIGHT
from ...kernels.types import Floats, Ints
from ...state.label_cells import LabelCells
from ...state.row_sums import BySize
from ...state.snapshot import Readable
from ..confusion import over_classes, ratio
from ..intervals import Error
from ..samples import MeanOverRows
from ..whole_task import all_rows
from .cells import CellInfluence, samples_average
from .counts import ByCell, row_shares, sums_by_cell

_RARITY = 0.25
"""Rare labels go together further beyond chance than common ones: by their share to minus this
power, as if they came from normal variables with a correlation of a third."""


def cell_sums(snapshot: Readable[Any]) -> Floats:
    """Each kind of sum, by cell and class. A row that has no prediction counts as not flagged."""
    sums = snapshot.cells.one_vs_rest().copy()
    sums[..., NO, :] += sums[..., UNDECIDED, :]
    return sums_by_cell(sums)


def squares(sums: Floats, total: Any) -> Any:
    """Some rows' squared shares of ``total``, summed. Their sums lie on the first axis."""
    return ratio(sums[WEIGHT], total) * row_shares(sums, total)


def cell_squares(snapshot: Readable[Any]) -> ByCell:
    """The same for each class's cells."""
    return np.asarray(squares(cell_sums(snapshot), np.expand_dims(snapshot.weight, -1)))


def of_cells(snapshot: Readable[Any], influence: CellInfluence) -> Any:
    """With the covariances of the classes. Those of a multiclass task are exact."""
    settings = snapshot.settings
    if not isinstance(snapshot.cells, LabelCells):
        pairs = snapshot.cells.pairs()
        keys = pairs.true * settings.width + pairs.predicted
        terms = squares(pairs.sums.T, np.ravel(snapshot.weight)[pairs.states])
        terms *= influence.at(settings, keys, pairs.states) ** 2
        totals = np.bincount(pairs.states, terms, np.size(snapshot.weight))
        return totals.reshape(np.shape(snapshot.weight))
    cells = cell_squares(snapshot)
    each = (cells * influence.of_classes**2).sum(axis=0)
    most = in_lockstep(each)
    if settings.width == 1 or snapshot.facts.incomplete:
        return most
    return np.clip(over_classes(each) + _between_labels(snapshot, cells, influence), 0, most)


def in_lockstep(variances: Floats) -> Any:
    """The most that the variance of a sum over the classes can be."""
    return over_classes(np.sqrt(variances)) ** 2


def _between_labels(snapshot: Readable[Any], cells: ByCell, influence: CellInfluence) -> Any:
    """The covariances of all pairs of labels.

    The state knows how often two labels of one row are, say, a false positive and a false negative,
    but not which two. So what is beyond chance is shared out among the pairs, by how often their
    labels are in those cells. That is exact where all have the same influences, as when pooled.
    """
    total = squares(all_rows(snapshot), snapshot.weight)
    means = ratio((cells * influence.of_classes).sum(axis=0), np.expand_dims(total, -1))
    by_chance = total * _over_pairs(means[None])[0, 0]

    # The last cell is TN. A label in one of the three others gains on being there instead.
    involved, gains = cells[:-1], influence.of_classes[:-1] - influence.of_classes[-1]
    beyond_chance = _pairs_in_a_row(snapshot) - ratio(_over_pairs(involved), total)
    frequency = involved.sum(axis=0)
    parts = np.nan_to_num(ratio(involved, frequency**_RARITY))
    pairs = _over_pairs(parts)
    mean_products = np.where(pairs > 0, ratio(_over_pairs(parts * gains), pairs), 0.0)
    return by_chance + (beyond_chance * mean_products).sum(axis=(0, 1))


def _over_pairs(figures: Floats) -> Floats:
    """For each two kinds on the first axis, the sum of their products over two unlike labels."""
    before = np.zeros(figures.shape)
    figures[..., :-1].cumsum(axis=-1, out=before[..., 1:])
    one_way = np.einsum("a...k,b...k->ab...", figures, before)
    return np.asarray(one_way + one_way.swapaxes(0, 1))


def _pairs_in_a_row(snapshot: Readable[Any]) -> Floats:
    """For each two of TP, FP and FN, the rows' squared shares times their pairs of such labels."""
    (rows, of_rows), (hits, of_hits), (pairs, of_pairs) = (
        _by_size(snapshot, moment, by_union=False) for moment in (ONCE, HITS, PAIRS_OF_HITS)
    )
    tp_tp = 2 * pairs.total(of_pairs)
    tp_true, tp_flagged = (hits.total(of_hits * (size - 1)) for size in hits.sizes)
    true_true, flagged_flagged = (rows.total(of_rows * size * (size - 1)) for size in rows.sizes)
    true_flagged = rows.total(of_rows * rows.sizes[0] * rows.sizes[1]) - hits.total(of_hits)
    tp_fp, tp_fn = tp_flagged - tp_tp, tp_true - tp_tp
    fp_fp, fn_fn = flagged_flagged - tp_tp - 2 * tp_fp, true_true - tp_tp - 2 * tp_fn
    fp_fn = true_flagged - tp_tp - tp_fp - tp_fn
    return np.array([[tp_tp, tp_fp, tp_fn], [tp_fp, fp_fp, fp_fn], [tp_fn, fp_fn, fn_fn]])


def _by_size(snapshot: Readable[Any], moment: int, *, by_union: bool) -> tuple[BySize, Floats]:
    """One moment's cells, and their squared shares."""
    found = snapshot.row_sums.by_size(snapshot.settings, moment, by_union=by_union)
    return found, squares(found.sums.T, np.ravel(snapshot.weight)[found.states])


def error_of_cells(snapshot: Readable[Any], influence: CellInfluence, damping: Any = 0.0) -> Error:
    """The variance, and the steps of the kinds of row that there might be, seen or not.

    A class of few rows cannot move a mean far, however steep its slope. A step of ``1 / damping``
    is halved for that.
    """
    settings, shape = snapshot.settings, np.shape(snapshot.weight)
    if settings.task == "multiclass":
        states = np.arange(np.prod(shape, dtype=int))[:, None]
        keys, states = np.broadcast_arrays(_hits_and_near_misses(settings.width), states)
        kinds = influence.at(settings, keys, states).reshape(*shape, keys.shape[-1])
    else:
        kinds = np.concatenate(influence.of_classes, axis=-1)
    row = row_shares(all_rows(snapshot), snapshot.weight)
    steps = kinds * np.expand_dims(row, -1)
    steps /= 1 + abs(steps) * np.expand_dims(damping, -1)
    down, up = (typical_step(np.maximum(sign * steps, 0)) for sign in (-1, 1))
    return Error(of_cells(snapshot, influence), down, up)


def _hits_and_near_misses(width: int) -> Ints:
    """The cells in which a class is found, or taken for one of its neighbours."""
    hits = np.arange(width) * (width + 1)
    return np.concatenate([hits, hits[:-1] + 1, hits[1:] - 1])


def typical_step(steps: Floats) -> Any:
    """Their mean along the last axis, in which the larger have the more say."""
    return np.nan_to_num(ratio(over_classes(steps**2), over_classes(steps)))


def error_of_samples(formula: MeanOverRows, snapshot: Readable[Any], **options: Any) -> Error:
    """From the rows' own values, which are their true positives times the worth of one."""
    if snapshot.settings.width == 1:  # It has no row sums.
        return error_of_cells(snapshot, samples_average(formula, snapshot, **options))
    value, sums = formula(snapshot, **options), all_rows(snapshot)
    (hits, of_hits), (pairs, of_pairs) = (
        _by_size(snapshot, moment, by_union=formula.by_union) for moment in (HITS, PAIRS_OF_HITS)
    )
    worth, in_pairs = (formula.value_of_one(found.sizes, **options) for found in (hits, pairs))
    variance = value**2 * squares(sums, snapshot.weight) + 2 * pairs.total(of_pairs * in_pairs**2)
    values, own_squares = hits.total(of_hits * worth), hits.total(of_hits * worth**2)
    variance += own_squares - 2 * value * values
    # A row that goes wrong seldom does so in all of its labels.
    step = row_shares(sums, snapshot.weight) * np.nan_to_num(ratio(own_squares, values), nan=1.0)
    return Error(np.maximum(variance, 0), value * step, (1 - value) * step)
