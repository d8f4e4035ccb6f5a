"""A metric's value, bounds and interval: its formula for each class, and then their average."""

from __future__ import annotations

import dataclasses
import os
import sys
import warnings
from typing import Any, TypeAlias

import numpy as np

from ..formulas import intervals
from ..formulas.averaging import Average, check_average, mean_over
from ..formulas.whole_task import class_counts
from ..kernels.codes import WEIGHT, YES
from ..kernels.types import Array, Floats
from ..state.bins import Bins
from ..state.resolved import resolved
from ..state.sets import ClassBins, for_each, pooled
from ..state.snapshot import Readable
from .metric import Metric, Needs
from .table import METRICS

Value: TypeAlias = Any
"""A Python float, or an array: with an axis for many states, and with ``average=None`` for the
classes."""

Chosen: TypeAlias = tuple[int, ...] | None
"""The positions of the classes to average over. None stands for all that are not ignored."""

WARNING_HALF_WIDTH = 0.05


class BinningWarning(UserWarning):
    """So many different scores share a bin that a ranking metric could be off by over 0.05."""


def as_value(figures: Any) -> Value:
    """A single figure as a Python float."""
    return figures if isinstance(figures, np.ndarray) and figures.ndim else float(figures)


def read_value(
    metric: Metric,
    snapshot: Readable[Any],
    average: Average = "auto",
    chosen: Chosen = None,
    **options: Any,
) -> Value:
    """The metric's value. ``options`` go to its formula."""
    check_average(average)
    if metric.needs is Needs.WHOLE_TASK:
        return as_value(metric.formula(snapshot, **options))
    task = snapshot.settings.task
    if metric.multiclass and is_multiclass_form(metric, snapshot, average):
        return as_value(metric.multiclass(snapshot, **options))
    if average == "samples" and metric.has_samples_average(task) and chosen is None:
        assert metric.samples is not None
        return as_value(metric.samples(snapshot, **options))
    over = Averaging(snapshot, average, chosen)
    if metric.needs is Needs.COUNTS:
        return as_value(_from_counts(metric, over, options))
    if metric.from_loss and not snapshot.settings.ranking and task != "multiclass":
        return over.combined(metric.from_loss(*over.class_losses()))

    def value_and_slack(bins: Bins) -> tuple[Any, float]:
        bins = prepared_bins(metric, bins)
        return metric.formula(bins, **options), metric.slack(bins) if metric.slack else 0.0

    classes = over.class_bins(metric)
    values, slacks = for_each(classes, value_and_slack)
    if np.count_nonzero(slacks) and _is_wide(over.combined(slacks)):
        _warn_if_wide(metric, classes, over)
    return over.combined(values)


def read_quietly(
    metric: Metric, snapshot: Readable[Any], average: Average, chosen: Chosen, **options: Any
) -> Value:
    """The same with no warning of coarse bins."""
    return read_value(dataclasses.replace(metric, slack=None), snapshot, average, chosen, **options)


def is_multiclass_form(metric: Metric, snapshot: Readable[Any], average: Average) -> bool:
    """Whether what is asked for is of the whole task, though each class has the metric too."""
    return bool(metric.multiclass) and snapshot.settings.task == "multiclass" and average == "auto"


def prepared_bins(metric: Metric, bins: Bins) -> Bins:
    """Detail sharpens a ranking, but only the plain bins know their rows' mean score."""
    return resolved(bins) if metric.needs is Needs.SCORES else bins


class Averaging:
    """How the classes of a snapshot are to be taken together, and which of them."""

    def __init__(self, snapshot: Readable[Any], average: Average, chosen: Chosen) -> None:
        if average == "samples":
            names = ", ".join(name for name, metric in METRICS.items() if metric.samples)
            raise ValueError(
                f"average='samples' is for {names} in a multilabel task, over all its labels; "
                "here pass 'macro', 'micro', 'weighted' or None"
            )
        self.snapshot, self.average, self._chosen = snapshot, average, chosen
        self.included: Array = snapshot.settings.averaged
        if chosen is not None:
            self.included = np.zeros(snapshot.settings.width, bool)
            self.included[list(chosen)] = True

    @property
    def is_mean(self) -> bool:
        """Whether ``combined`` takes a mean of the classes' values."""
        return self.snapshot.settings.task != "binary" and self.average not in ("micro", None)

    def class_bins(self, metric: Metric) -> ClassBins:
        """Each class's bins, or for "micro" all together."""
        snapshot, calibrated = self.snapshot, metric.needs is Needs.PROBABILITIES
        classes: ClassBins = snapshot.probability_bins() if calibrated else snapshot.class_bins()
        if self.average != "micro":
            return classes
        return pooled(classes, self.included, snapshot.settings.pooled_max_bins())

    def class_losses(self) -> tuple[Floats, Floats]:
        """The same for each label's log loss, and the weight of its negatives and positives."""
        losses, sides = self.snapshot.mean_losses(), true_sums(self.snapshot)[WEIGHT]
        if self.average != "micro":
            return losses, sides
        loss = mean_over(losses, self.included, sides.sum(axis=-1))
        return np.asarray(loss)[..., None], sides[..., self.included, :].sum(axis=-2, keepdims=True)

    def each(self, values: Floats) -> Floats:
        """The chosen classes' values, or else all, with NaN for an ignored class."""
        if self._chosen is None:
            return np.where(self.included, values, np.nan)
        return values.take(self._chosen, axis=-1)

    def combined(self, values: Floats, occurring: Array | bool = True) -> Value:
        """The values for ``class_bins`` as asked for. Averages leave undefined ones out."""
        if self.snapshot.settings.task == "binary" or self.average == "micro":
            return as_value(values[..., 0])
        if self.average is None:
            return self.each(values)
        support = class_support(self.snapshot) if self.average == "weighted" else None
        return as_value(mean_over(values, self.included & occurring, support))


def _from_counts(metric: Metric, over: Averaging, options: dict[str, Any]) -> Any:
    counts, included, average = class_counts(over.snapshot), over.included, over.average
    if over.snapshot.settings.task == "binary":
        if average == "auto":
            return metric.formula(counts, **options)[..., 0]
        counts, included = counts.with_opposite(), np.ones(2, bool)
    if metric.is_count:
        return metric.formula(counts).copy()
    if average == "micro":
        return metric.formula(counts.pooled(included), **options)
    values = metric.formula(counts, **options)
    if average is None:
        return over.each(values)
    support = counts.tp + counts.fn if average == "weighted" else None
    values = np.nan_to_num(values, nan=metric.undefined_counts_as)
    return mean_over(values, included & counts.occurring(), support)


def class_support(snapshot: Readable[Any]) -> Floats:
    """The weight of each class's true rows."""
    return true_sums(snapshot)[WEIGHT, ..., YES]


def true_sums(snapshot: Readable[Any]) -> Floats:
    """Each kind of sum, by class and truth, whatever was predicted."""
    return np.asarray(np.einsum("...ps->s...", snapshot.cells.one_vs_rest()))


def read_bounds(
    metric: Metric, snapshot: Readable[Any], average: Average, chosen: Chosen = None
) -> tuple[Value, Value]:
    """A range that is certain to hold the exact value for the rows seen."""
    check_average(average)
    if metric.bounds is None:
        others = ", ".join(name for name, other in METRICS.items() if other.bounds)
        raise ValueError(f"no bounds for {metric.name!r}; choose from {others}")
    over = Averaging(snapshot, average, chosen)
    return _bounds(metric, over.class_bins(metric), over, detailed=True)


def _bounds(
    metric: Metric, classes: ClassBins, over: Averaging, *, detailed: bool
) -> tuple[Value, Value]:
    def ends(bins: Bins) -> intervals.Interval:
        assert metric.bounds is not None
        return metric.bounds(
            resolved(bins) if detailed else bins, not over.snapshot.facts.fractional
        )

    lower, upper = for_each(classes, ends)
    return over.combined(lower), over.combined(upper)


def _is_wide(width: Value) -> bool:
    return bool(np.count_nonzero(width > 2 * WARNING_HALF_WIDTH))


def _warn_if_wide(metric: Metric, classes: ClassBins, over: Averaging) -> None:
    for detailed in (False, True):  # The first is quicker, and often enough.
        lower, upper = _bounds(metric, classes, over, detailed=detailed)
        if not _is_wide(upper - lower):
            return
    warnings.warn(
        f"{metric.name} may be off by more than {WARNING_HALF_WIDTH}, because many scores "
        f"share a bin at max_bins={over.snapshot.settings.max_bins}. Its bounds say how far. "
        "Raise max_bins, or pass max_bins=None for exact results.",
        BinningWarning,
        stacklevel=_depth_of_caller(),
    )


def _depth_of_caller() -> int:
    """The stack level of the first frame outside this package, for a warning."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, depth = sys._getframe(1), 1  # noqa: SLF001
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
