"""A metric's confidence interval: by a method of its own, or else from its rows' influences."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..formulas.averaging import Average, check_average
from ..formulas.confusion import Counts
from ..formulas.influence import variance
from ..formulas.influence.cells import CellInfluence
from ..formulas.influence.set_variance import error_of_sets
from ..formulas.intervals import Error, Interval, adjusted_wald, effective_rows, steps_in_range
from ..formulas.whole_task import all_rows, class_counts
from ..kernels.codes import NO, YES
from ..kernels.types import Array
from ..state.sets import for_each
from ..state.snapshot import Readable, Snapshot
from .influence import classes_of, influence_parts, is_of_classes
from .metric import Metric, Needs
from .reading import (
    Averaging,
    Chosen,
    Value,
    as_value,
    prepared_bins,
    read_quietly,
    true_sums,
)

DELTA = "delta"
"""The method of every metric that has none of its own, and of averages."""

_TINY_Z = 1e-4
"""The room for unseen errors grows with the square of z, so this little leaves none to speak of."""

NO_INFLUENCE = "noise alone raises it; choose calibration_ratio, brier_score or log_loss"
"""Why the calibration error cannot be set against chance, and what to ask instead."""


def why_no_interval(metric: Metric, ranking: bool) -> str | None:
    """Why a metric has no interval, or None if it has one."""
    if not (metric.intervals or metric.has_influence or metric.smoothed_influence):
        return NO_INFLUENCE
    if metric.from_loss and not ranking:
        return (
            "with ranking=False only the sum of the losses is kept, and not their spread; "
            "create the accumulator without it"
        )
    return None


def read_interval(
    metric: Metric,
    snapshot: Readable[Any],
    average: Average,
    z: float,
    method: str | None,
    chosen: Chosen = None,
    **options: Any,
) -> tuple[Value, Value]:
    """The interval of ``z`` deviations."""
    check_average(average)
    if reason := why_no_interval(metric, snapshot.settings.ranking):
        raise ValueError(f"no interval for {metric.name!r}: {reason}")
    how = metric, snapshot, average
    has_own_method = _goes_by_own_method(*how)
    methods = tuple(metric.intervals) if has_own_method else (*metric.intervals, DELTA)
    if method is not None and method not in methods:
        raise ValueError(f"method for {metric.name} must be in {methods}, not {method!r}")
    if has_own_method:
        return by_own_method(*how, z, method, chosen, **options)
    if average is None and metric.needs is not Needs.WHOLE_TASK:
        return _of_each_class(metric, snapshot, z, chosen, **options)
    value = read_quietly(*how, chosen, **options)
    with np.errstate(invalid="ignore", over="ignore"):  # A loss may be infinite.
        error = _error(*how, chosen, value, **options)
        lower, upper = adjusted_wald(value, error, z, metric.value_range)
    if metric.range_of_a_class and is_of_classes(*how):
        lower, upper = np.clip([lower, upper], *metric.range_of_a_class)
    return as_value(lower), as_value(upper)


def standard_error(
    metric: Metric, snapshot: Readable[Any], average: Average, chosen: Chosen, **options: Any
) -> Value:
    """How fast the interval's ends part as it grows to one deviation, whatever the bias."""
    how = metric, snapshot, average
    if _goes_by_own_method(*how):
        ends = [by_own_method(*how, z, None, chosen, **options) for z in (0.5, 1.0)]
    else:
        value = read_quietly(*how, chosen, **options)
        with np.errstate(invalid="ignore", over="ignore"):
            error = _error(*how, chosen, value, **options)._replace(bias=0.0)
            ends = [adjusted_wald(value, error, z, metric.value_range) for z in (0.5, 1.0)]
    (inner_lower, inner_upper), (lower, upper) = ends
    return as_value((upper - lower) - (inner_upper - inner_lower))


def first_order_error(
    metric: Metric, snapshot: Readable[Any], average: Average, chosen: Chosen, **options: Any
) -> Value:
    """The standard error that the rows show, with nothing added for those that were not seen."""
    if metric.intervals and metric.needs is Needs.WHOLE_TASK:  # A share of whole rows.
        lower, upper = by_own_method(metric, snapshot, average, _TINY_Z, None, chosen, **options)
        return as_value((upper - lower) / (2 * _TINY_Z))
    how = metric, snapshot, average, chosen
    with np.errstate(invalid="ignore", over="ignore"):
        return as_value(np.sqrt(_error(*how, read_quietly(*how, **options), **options).variance))


def _goes_by_own_method(metric: Metric, snapshot: Readable[Any], average: Average) -> bool:
    """Such a method is for one class or a whole task. It cannot allow for other classes."""
    if not metric.intervals:
        return False
    if metric.needs is Needs.WHOLE_TASK or average is None or not metric.has_influence:
        return True
    is_binary = snapshot.settings.task == "binary"
    return is_binary and (average == "auto" or metric.needs_scores)


def by_own_method(
    metric: Metric,
    snapshot: Readable[Any],
    average: Average,
    z: float,
    method: str | None = None,
    chosen: Chosen = None,
    **options: Any,
) -> tuple[Value, Value]:
    """That of an average is the average of its classes', which errs on the wide side."""
    interval = metric.intervals[method or next(iter(metric.intervals))]
    if metric.needs is Needs.WHOLE_TASK:
        lower, upper = interval(snapshot, z, **options)
        return as_value(lower), as_value(upper)

    over = Averaging(snapshot, average, chosen)
    occurring: Array | bool = True
    if metric.needs is Needs.COUNTS:
        occurring = class_counts(snapshot).occurring()
        sums = Counts.of(np.moveaxis(snapshot.cells.one_vs_rest(), -1, 0))
        if snapshot.settings.task == "binary" and average is None:
            lower, upper = interval(sums.with_opposite(), z, **options)
            return lower, upper
        lower, upper = interval(sums, z, **options)
    else:
        rows = effective_rows(true_sums(snapshot))
        if average == "micro":  # A row's classes may go together, so they count as one row.
            rows = rows[..., over.included, :].mean(axis=-2, keepdims=True)
        lower, upper = for_each(
            over.class_bins(metric),
            lambda bins, *sizes: interval(prepared_bins(metric, bins), *sizes, z, **options),
            rows[..., NO],
            rows[..., YES],
        )
    if over.is_mean and not math.isnan(metric.undefined_counts_as):
        # Such a class is in the mean, and could be anything.
        lower, upper = np.nan_to_num(lower, nan=0.0), np.nan_to_num(upper, nan=1.0)
    return over.combined(lower, occurring), over.combined(upper, occurring)


def _of_each_class(
    metric: Metric, snapshot: Readable[Any], z: float, chosen: Chosen, **options: Any
) -> Interval:
    assert isinstance(snapshot, Snapshot)
    if snapshot.settings.task == "binary" and metric.needs_scores:
        return read_interval(metric, snapshot, "auto", z, None, **options)
    read_quietly(metric, snapshot, None, chosen, **options)  # Its errors name the task itself.
    classes = snapshot.classes_as_states()
    lower, upper = read_interval(metric, classes, "auto", z, None, **options)
    if snapshot.settings.task == "binary":
        return lower, upper
    over = Averaging(snapshot, None, chosen)
    return over.each(lower), over.each(upper)


def _error(
    metric: Metric,
    snapshot: Readable[Any],
    average: Average,
    chosen: Chosen,
    value: Value,
    **options: Any,
) -> Error:
    if average == "samples" and metric.samples is not None:
        return variance.error_of_samples(metric.samples, snapshot, **options)
    if is_of_classes(metric, snapshot, average):
        return classes_of(metric, snapshot, average, chosen, **options).error()
    parts = influence_parts(metric, snapshot, average, chosen, **options)
    if isinstance(parts, CellInfluence):
        return variance.error_of_cells(snapshot, parts)
    rows = effective_rows(all_rows(snapshot))
    error = error_of_sets(snapshot, parts, *steps_in_range(value, rows, metric.value_range))
    return (
        error._replace(bias=metric.multiclass_bias(snapshot)) if metric.multiclass_bias else error
    )
