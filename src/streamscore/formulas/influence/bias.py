"""How far a class's value from few rows lies above the population's, on average.

For one class that is little beside its standard error. In a mean over many classes the errors
cancel and the biases do not, so it can be several times the standard error.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.codes import ROWS, WEIGHT, YES
from ...kernels.types import Array, Floats
from ...state.bins import Bins
from ...state.snapshot import Readable
from .. import areas, base_rate, curves
from ..confusion import Counts, over_classes, ratio
from ..intervals import Error, effective_rows
from ..whole_task import all_rows
from .counts import Formula, row_shares, slopes, without_a_row
from .scores import from_the_top, shares_of

_PART_OF_A_ROW = 0.55
"""Leaving out a whole row of only a few overstates how much a formula bends. Uneven weights call
for more, as their heaviest rows bend it further than typical ones do."""
_BEYOND_THE_DATA = 0.9
"""The jackknife cannot see the precision above a class's highest positive. In simulations of
weak models, counting that positive this much more made up for it."""
_BY_CHANCE = 0.87
"""The mean of Kolmogorov's distribution: the KS statistic of like classes, in units of noise."""
_OF_A_PEAK = 0.5
"""The factor on the cube-root law for the height of a noisy peak, fitted to simulations."""


def chance_in_supports(rows: Floats, counted: Array) -> Floats:
    """From 0 to 1, how much of a random draw's noise the classes' numbers of rows can have.

    Drawn at random, they differ at least as Poisson counts do. A test set that was built with so
    many rows of each class has none of that noise, nor the bias that comes of it.
    """
    classes = over_classes(counted)[..., None]
    mean = ratio(over_classes(rows * counted)[..., None], classes)
    spread = ratio(over_classes(counted * (rows - mean) ** 2)[..., None], (classes - 1) * mean)
    return np.asarray(np.fmin(spread, 1.0))


def of_mean(error: Error, biases: Floats, shares: Floats, in_step: float = 1.0) -> Error:
    """With the bias of a mean over the classes, whose estimate adds noise of its own.

    ``in_step`` is the correlation of that noise with the value's.
    """
    bias = over_classes(shares * biases)
    noise = np.sqrt(over_classes((shares * (biases - bias[..., None])) ** 2))
    return error._replace(variance=(np.sqrt(error.variance) + in_step * noise) ** 2, bias=bias)


def of_counts(
    formula: Formula, sums: Floats, total: Any, counted: Array, is_weighted: bool
) -> Floats:
    """The jackknife's estimate for each class, from the sums of its cells.

    It is worked out for rows that were drawn at random, and for fixed numbers of true rows.
    """
    cells, rows = ratio(sums[WEIGHT], total), row_shares(sums, total)
    c, number = Counts(*cells), np.nan_to_num(effective_rows(sums))
    value, support = formula(c), c.tp + c.fn
    is_true = np.array(Counts(1, 0, 1, 0)).reshape(-1, *[1] * support.ndim)
    support_left = 1 - is_true * np.nan_to_num(ratio(rows, support))

    def changes(read: Formula, part: Any = 1.0) -> Floats:
        return np.asarray(number * np.nan_to_num(without_a_row(read, cells, part * rows) - value))

    def with_support_kept(left: Counts) -> Any:
        factor = ratio(support, left.tp + left.fn)
        return formula(left._replace(tp=left.tp * factor, fn=left.fn * factor))

    if is_weighted:  # A true row that leaves takes its say in the mean along.
        at_random = changes(formula) * support_left
    else:
        in_all = sums.sum(axis=1)
        part = np.fmin(_PART_OF_A_ROW * ratio(in_all[ROWS], effective_rows(in_all)) ** 2, 1.0)
        at_random = changes(formula, part) / part**2
    first_order = (1 - is_true) * cells * np.nan_to_num(slopes(formula, cells))
    by_design = changes(with_support_kept) * support_left + first_order
    chance = chance_in_supports((is_true * sums[ROWS]).sum(axis=0), counted)
    each = (chance * at_random + (1 - chance) * by_design).sum(axis=0)
    return np.where(np.isnan(value), 0.0, np.nan_to_num(each))


# Each of these takes a class's bins, its effective numbers of rows, and the figure above.


def average_precision(bins: Bins, negatives: Any, positives: Any, chance: Any) -> Any:
    """The jackknife's estimate in closed form. Each positive counts towards its own precision."""
    negative, positive = shares_of(bins)
    count = np.expand_dims(positives, -1)
    rows = ratio(count, positive.sum(axis=-1, keepdims=True))
    tp, flagged = from_the_top(positive) * rows, from_the_top(negative + positive) * rows
    precision = ratio(tp, flagged)
    above = np.clip((tp - 1) / np.maximum(count - 1, 1), 0, 1)
    terms = (1 - precision) / np.maximum(flagged - 1, 1) * (1 - above)
    weakness = 1 - np.expand_dims(areas.average_precision(bins), -1)
    terms *= 1 + _BEYOND_THE_DATA * weakness * np.clip(2 - tp, 0, 1)
    terms += np.expand_dims(1 - chance, -1) * ratio(precision**2 * (1 - precision), count)
    return ratio((positive * np.nan_to_num(terms)).sum(axis=-1), positive.sum(axis=-1))


def ks_statistic(bins: Bins, negatives: Any, positives: Any, chance: Any) -> Any:
    """The highest of many noisy gaps is too high, though less so where the peak is sharp."""
    value, noise = curves.ks_statistic(bins), np.sqrt(ratio(1, negatives) + ratio(1, positives))
    at_a_peak = _OF_A_PEAK * noise * np.cbrt(ratio(noise * (1 - value + noise**2), value))
    return np.fmin(at_a_peak, _BY_CHANCE * noise)


def calibration_ratio(bins: Bins, negatives: Any, positives: Any, chance: Any) -> Any:
    """One over a count is too high on average."""
    return chance * base_rate.calibration_ratio(bins) / (positives + 1)


def normalized_entropy(bins: Bins, negatives: Any, positives: Any, chance: Any) -> Any:
    sides = np.stack([bins.negatives.sum(axis=-1), bins.positives.sum(axis=-1)], axis=-1)
    return (
        chance * base_rate.normalized_entropy(bins) * _entropy_missed(sides, negatives + positives)
    )


def multiclass_normalized_entropy(snapshot: Readable[Any]) -> Any:
    """The same for a whole task."""
    rows = snapshot.cells.one_vs_rest()[..., YES, :, ROWS].sum(axis=-1)
    missed = _entropy_missed(base_rate.true_weights(snapshot), effective_rows(all_rows(snapshot)))
    chance = chance_in_supports(rows, rows > 0)[..., 0]
    return chance * base_rate.multiclass_normalized_entropy(snapshot) * missed


def _entropy_missed(classes: Floats, rows: Any) -> Any:
    """The share by which the classes' entropy is too low, by Miller and Madow's rule."""
    return base_rate.normalized(ratio(over_classes(classes > 0) - 1.0, 2 * rows), classes)
