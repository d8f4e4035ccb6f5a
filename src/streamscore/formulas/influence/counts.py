"""The influence of a row in each of a class's four cells, for any formula of the counts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ...kernels.codes import WEIGHT
from ...kernels.types import Floats
from ..confusion import Counts, over_classes, ratio
from ..intervals import effective_rows

Formula: TypeAlias = Callable[[Counts], Any]
ByCell: TypeAlias = Floats
"""A figure for TP, FP, FN and TN along the first axis, and for each class along the last."""

_STEP = 1e-120
"""Far below any share of the weight that matters. Nothing is subtracted, so no digit is lost."""
_ROUNDING = 1e-9


def by_cell(one_vs_rest: Floats) -> ByCell:
    """From an array whose last axes are class, truth and prediction."""
    return np.array(Counts.of(one_vs_rest))


def sums_by_cell(one_vs_rest: Floats) -> Floats:
    """The same from the cells' sums, with the kinds of sum on a first axis."""
    return by_cell(np.moveaxis(one_vs_rest, -1, 0)).swapaxes(0, 1)


def _one_at_a_time(cells: ByCell, changes: Any) -> Counts:
    """Four copies of the counts, along a first axis. In each, another cell has changed."""
    chosen = np.eye(len(cells)).reshape(len(cells), len(cells), *[1] * (cells.ndim - 1))
    return Counts(*(cells[:, None] + chosen * changes))


def slopes(formula: Formula, cells: ByCell) -> ByCell:
    """The derivative by each cell, by a complex step."""
    with np.errstate(invalid="ignore", under="ignore"):
        return np.asarray(formula(_one_at_a_time(cells, _STEP * 1j)).imag / _STEP)


def pooled_slopes(formula: Callable[..., Any], cells: ByCell) -> ByCell:
    """The same for a formula that pools the classes. Each class sees only its own step."""

    def pool(terms: Any) -> Any:
        return terms.real.sum(axis=-1, keepdims=True) + 1j * terms.imag

    return slopes(lambda counts: formula(counts, pool=pool), cells)


def row_shares(sums: Floats, total: Any) -> Any:
    """The share of ``total`` that a typical row has, from some rows' sums on the first axis."""
    return np.nan_to_num(ratio(ratio(sums[WEIGHT], total), effective_rows(sums)))


def without_a_row(formula: Formula, cells: ByCell, rows: ByCell) -> ByCell:
    """The value once one row, which has this share of the weight, has left each cell."""
    is_the_last = rows > cells * (1 - _ROUNDING)
    return np.asarray(formula(_one_at_a_time(cells, -np.where(is_the_last, cells, rows))))


def small_sample_factor(shares: ByCell, influences: ByCell, by_jackknife: ByCell) -> Floats:
    """For each class, what makes up for its rows being measured against their own mean.

    The delta method's variance is too low by about as much as the jackknife's is too high. For a
    share of n rows, this is the root of the usual n / (n - 1).
    """
    plain = (shares * influences**2).sum(axis=0)
    between = (shares * influences * np.nan_to_num(by_jackknife)).sum(axis=0)
    return np.sqrt(np.where((plain > 0) & (between > 0), ratio(between, plain), 1.0))


def lone_deviations(values: Floats, is_lone: Any, mean: Floats) -> Floats:
    """For the classes whose value rests on one row, which shows no spread of its own.

    As surveys do with such strata, they are measured against each other. The mean of all classes
    counts as one more of them.
    """
    count = over_classes(is_lone)[..., None] + 1
    centre = (over_classes(np.where(is_lone, values, 0.0))[..., None] + mean) / count
    return np.where(is_lone, (values - centre) * np.sqrt(count / np.maximum(count - 1, 1)), 0.0)
