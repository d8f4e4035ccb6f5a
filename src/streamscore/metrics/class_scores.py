"""How rows move a metric of the scores, through the classes that its average takes together."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..formulas import calibration
from ..formulas.averaging import shares_in_mean
from ..formulas.confusion import over_classes, ratio
from ..formulas.influence import bias
from ..formulas.influence.cells import CellInfluence, of_summed_losses
from ..formulas.influence.counts import lone_deviations
from ..formulas.influence.set_variance import error_of_sets
from ..formulas.influence.sets import SetInfluence
from ..formulas.influence.variance import typical_step
from ..formulas.intervals import Error, bessel_factor, effective_rows, steps_in_range
from ..formulas.whole_task import all_rows
from ..kernels.codes import NO, ROWS, WEIGHT, YES
from ..kernels.types import Floats
from ..state.bins import Bins
from ..state.sets import for_each
from .metric import Metric, Needs
from .reading import Averaging, prepared_bins, true_sums


class ClassScores:
    """The classes of an average, along a last axis. A binary task and a micro average have one."""

    def __init__(self, metric: Metric, over: Averaging, options: dict[str, Any]) -> None:
        self._metric, self._over, self._options, snapshot = metric, over, options, over.snapshot
        sums, included = true_sums(snapshot), over.included
        if over.average == "micro":
            sums, included = sums[..., included, :].sum(axis=-2, keepdims=True), np.ones(1, bool)
        self._sums = sums
        self._sides = ratio(sums[WEIGHT], np.asarray(snapshot.weight)[..., None, None])

        self._is_binned = snapshot.settings.ranking or metric.from_loss is None
        if self._is_binned:
            self._bins = over.class_bins(metric)
            self._values = self._of_each(functools.partial(metric.formula, **options))
        else:
            assert metric.from_loss is not None
            self._values = metric.from_loss(*over.class_losses())
        is_weighted = over.is_mean and over.average == "weighted"
        self._support = self._sides[..., YES] if is_weighted else None
        self._shares = shares_in_mean(self._values, included, self._support)
        with np.errstate(invalid="ignore"):  # A loss may be infinite.
            terms = np.where(self._shares > 0, self._shares * self._values, 0.0)
        self._mean = over_classes(terms)[..., None]

    def _of_each(self, formula: Callable[..., Any], *arguments: Floats) -> Floats:
        def of_one(bins: Bins, *own: Any) -> Any:
            return formula(prepared_bins(self._metric, bins), *own)

        return for_each(self._bins, of_one, *arguments)

    def error(self) -> Error:
        """The sampling error of the mean."""
        metric, influence, rows = self._metric, self.influence(), effective_rows(self._sums)
        assert isinstance(influence, SetInfluence)
        is_mean_of_rows = metric.needs is Needs.PROBABILITIES and not metric.best_at_one
        telling = effective_rows(self._sums.sum(axis=-1)) if is_mean_of_rows else rows.min(axis=-1)
        down, up = (
            typical_step(np.where(self._shares > 0, self._shares * step, 0.0))
            for step in steps_in_range(self._values, np.fmax(telling, 1), metric.value_range)
        )
        error = error_of_sets(self._over.snapshot, influence, down, up)
        if metric.bias is None:
            return error
        chance = np.zeros(self._shares.shape)
        if self._over.is_mean and self._support is None:  # No other divides by each support.
            chance += bias.chance_in_supports(self._sums[ROWS, ..., YES], self._shares > 0)
        formula = functools.partial(metric.bias, **self._options)
        each = self._of_each(formula, rows[..., NO], rows[..., YES], chance)
        return bias.of_mean(error, np.nan_to_num(each), self._shares)

    def influence(self) -> CellInfluence | SetInfluence:
        """That of a row in each class's bins, or with ``ranking=False`` in its summed losses."""
        metric, over = self._metric, self._over
        # With skipped entries, or classes pooled, a set's weight is not that of the rows.
        scales = np.nan_to_num(ratio(self._shares, self._sides.sum(axis=-1)))
        offsets = np.zeros(self._sides.shape)
        with np.errstate(invalid="ignore", over="ignore"):
            if metric.loss_slopes is not None:
                losses = self._losses()
                per_loss, by_truth = metric.loss_slopes(losses, self._sides)
                offsets = np.where(scales[..., None] > 0, scales[..., None] * by_truth, 0.0)
                scales = np.where(scales > 0, scales * per_loss, 0.0)
            if self._support is not None:  # A true row also adds to its class's say in the mean.
                pull = ratio(self._shares * (self._values - self._mean), self._support)
                offsets[..., YES] += np.where(self._shares > 0, pull, 0.0)
            for_all_rows = bessel_factor(effective_rows(all_rows(over.snapshot)))
            if not self._is_binned:
                offsets -= np.where(scales > 0, scales * losses, 0.0)[..., None]
                return self._of_summed_losses(scales, offsets).times(for_all_rows)

        of_one_set = metric.influence or metric.smoothed_influence
        assert of_one_set is not None
        formula = functools.partial(of_one_set, **self._options)
        pooled = over.included if over.average == "micro" else None
        is_ranking = metric.needs is Needs.SCORES
        if not is_ranking or self._support is not None:
            found = SetInfluence(self._bins, formula, is_ranking, scales, offsets, pooled=pooled)
            return found.times(for_all_rows)
        stretches = bessel_factor(effective_rows(self._sums))
        if over.is_mean:
            stretches, offsets = np.nan_to_num(stretches, nan=1.0), self._of_lone_rows()
        return SetInfluence(self._bins, formula, True, scales, offsets, stretches, pooled=pooled)

    def _losses(self) -> Floats:
        if self._is_binned:
            return self._of_each(calibration.log_loss)
        return self._over.class_losses()[0]

    def _of_summed_losses(self, scales: Floats, offsets: Floats) -> CellInfluence:
        if self._over.average == "micro":
            included = self._over.included
            scales, offsets = scales * included, offsets * included[:, None]
        return of_summed_losses(self._over.snapshot, scales, offsets[..., NO], offsets[..., YES])

    def _of_lone_rows(self) -> Floats:
        is_lone = (self._sums[ROWS] == 1) & (self._shares > 0)[..., None]
        deviations = self._shares * lone_deviations(self._values, is_lone.any(axis=-1), self._mean)
        return np.where(is_lone, ratio(deviations[..., None], self._sides), 0.0)
