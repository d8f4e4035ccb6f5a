"""How rows move a metric of the counts, through the classes that its average takes together."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..formulas.averaging import shares_in_mean
from ..formulas.confusion import Counts, over_classes, ratio
from ..formulas.influence import bias, counts
from ..formulas.influence.cells import CellInfluence
from ..formulas.influence.counts import ByCell, lone_deviations
from ..formulas.influence.variance import error_of_cells
from ..formulas.intervals import Error, bessel_factor, effective_rows
from ..formulas.whole_task import all_rows
from ..kernels.codes import ROWS, WEIGHT
from ..kernels.types import Array
from .metric import Metric
from .reading import Averaging

_IN_STEP = 0.6
"""How far the noise in a bias of the counts goes with that in the value, at most in simulations."""


class ClassCounts:
    """The classes of an average, along a last axis. A micro average has one, and so has a binary
    task, unless it is averaged over its two.
    """

    def __init__(self, metric: Metric, over: Averaging, options: dict[str, Any]) -> None:
        self._metric, self._over, snapshot = metric, over, over.snapshot
        self._formula = functools.partial(metric.formula, **options)
        self._total = np.expand_dims(snapshot.weight, -1)
        sums = counts.sums_by_cell(snapshot.decided_cells().one_vs_rest())
        included = over.included
        self._has_opposite = snapshot.settings.task == "binary" and over.average != "auto"
        if self._has_opposite:
            sums, included = np.concatenate([sums[:, ::-1], sums], axis=-1), np.ones(2, bool)
        self._included = included
        if over.average == "micro":
            sums, included = sums[..., included].sum(axis=-1, keepdims=True), np.ones(1, bool)
        self._sums, self._cells = sums, ratio(sums[WEIGHT], self._total)

        c = Counts(*self._cells)
        self._own_values = self._formula(c)
        self._is_mean = over.is_mean or (self._has_opposite and over.average != "micro")
        self._support = c.tp + c.fn if over.average == "weighted" and self._is_mean else None
        self._values, self._shares = self._own_values, np.ones(c.tp.shape)
        if self._is_mean:
            self._values = np.nan_to_num(self._own_values, nan=metric.undefined_counts_as)
            self._shares = shares_in_mean(self._values, included & c.occurring(), self._support)
        self._mean = over_classes(self._shares * np.nan_to_num(self._values))[..., None]

    def influence(self) -> CellInfluence:
        """That of a row in each cell of the task's own classes."""
        found = self._of_cells()
        if self._over.average == "micro":
            found = found * self._included
        if self._has_opposite:
            found = found[::-1, ..., :1] + found[..., 1:]
        return CellInfluence(found)

    def error(self) -> Error:
        """The sampling error of the mean."""
        least, most = self._metric.value_range
        say = self._shares.max(axis=-1)
        # A step that spans all that one class can add to the mean counts about half.
        damping = np.nan_to_num(ratio(1 - say, say * (most - least)))
        error = error_of_cells(self._over.snapshot, self.influence(), damping)
        if not self._is_mean:
            return error
        is_weighted = self._support is not None
        each = bias.of_counts(self._formula, self._sums, self._total, self._shares > 0, is_weighted)
        return bias.of_mean(error, each, self._shares, _IN_STEP)._replace(unknown=self._unknown())

    def _unknown(self) -> Any:
        """One undefined class could be anything, but many are likely to be like the others."""
        is_unknown = np.isnan(self._own_values) & (self._shares > 0)
        share = over_classes(self._shares * is_unknown)
        leeway = 1 / np.maximum(over_classes(is_unknown), 1)
        return share * np.minimum(self._mean[..., 0] + leeway, 1)

    def _of_cells(self) -> ByCell:
        slopes = counts.slopes(self._formula, self._cells)
        if self._metric.is_count:
            return np.asarray(np.nan_to_num(slopes) * self._total)
        own = np.where(np.isnan(self._own_values), 0.0, slopes)
        if self._support is not None:
            return self._weighted(own)
        rows = counts.row_shares(self._sums, self._total)
        without = counts.without_a_row(self._formula, self._cells, rows)
        own *= counts.small_sample_factor(self._cells, own, ratio(self._own_values - without, rows))
        if self._is_mean:
            is_lone: Array = np.isnan(without) & (self._sums[ROWS] == 1) & (self._shares > 0)
            deviations = lone_deviations(self._values, is_lone.any(axis=0), self._mean)
            own += np.where(is_lone, ratio(deviations, self._cells), 0.0)
        return np.asarray(self._shares * own)

    def _weighted(self, own: ByCell) -> ByCell:
        """A true row also adds to its class's say in the mean.

        What the classes' values lose in their own spread on few rows, they gain in the spread
        between them, so no class needs a factor of its own.
        """
        pull = np.nan_to_num(ratio(self._shares * (self._values - self._mean), self._support))
        found = self._shares * own + np.array(Counts(pull, 0 * pull, pull, 0 * pull))
        factor = bessel_factor(effective_rows(all_rows(self._over.snapshot)))
        return np.asarray(found * factor[..., None])
