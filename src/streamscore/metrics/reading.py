"""A metric's value, bounds and interval: its formula for each class, and then their average."""

from __future__ import annotations

import itertools
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..formulas import intervals
from ..formulas.averaging import Average, check_average, mean_over
from ..formulas.confusion import Counts
from ..formulas.whole_task import class_counts
from ..kernels.codes import NO, WEIGHT, YES
from ..kernels.types import Array, Floats
from ..state.bins import Bins
from ..state.detail import pooled
from ..state.resolved import resolved
from ..state.settings import Task
from ..state.snapshot import Snapshot
from .metric import Metric, Needs
from .table import METRICS

Value: TypeAlias = Any
"""A Python float, or with ``average=None`` an array of a value per class."""

WARNING_HALF_WIDTH = 0.05


class BinningWarning(UserWarning):
    """So many different scores share a bin that a ranking metric could be off by over 0.05."""


def read_value(
    metric: Metric, snapshot: Snapshot, average: Average = "auto", **options: Any
) -> Value:
    """The metric's value. ``options`` go to its formula."""
    check_average(average)
    if metric.needs is Needs.WHOLE_TASK:
        return metric.formula(snapshot, **options)
    if metric.multiclass and snapshot.settings.task == "multiclass" and average == "auto":
        return metric.multiclass(snapshot)
    if metric.needs is Needs.COUNTS:
        return _from_counts(metric, snapshot, average, options)
    values, slacks = [], []
    for bins in _bins(metric, snapshot, average):
        values.append(metric.formula(bins, **options))
        slacks.append(metric.slack(bins) if metric.slack else 0.0)
    if any(slacks) and _is_wide(_over_classes(slacks, snapshot, average)):
        _warn_if_wide(metric, snapshot, average)
    return _over_classes(values, snapshot, average)


def _from_counts(
    metric: Metric, snapshot: Snapshot, average: Average, options: dict[str, Any]
) -> Value:
    counts, averaged = class_counts(snapshot), snapshot.settings.averaged
    if snapshot.settings.task == "binary":
        if average == "auto":
            return float(metric.formula(counts, **options)[0])
        counts, averaged = counts.with_opposite(), np.ones(2, bool)
    if metric.is_count:
        return metric.formula(counts).copy()
    if average == "micro":
        return float(metric.formula(Counts(*(cell[averaged].sum() for cell in counts)), **options))
    values = np.where(averaged, metric.formula(counts, **options), np.nan)
    if average is None:
        return values
    support = counts.tp + counts.fn if average == "weighted" else None
    values = np.nan_to_num(values, nan=metric.undefined_counts_as)
    return mean_over(values, averaged & counts.occurring(), support)


def _bins(metric: Metric, snapshot: Snapshot, average: Average) -> Iterable[Bins]:
    """The bins to apply a formula to. Those with detail take more room, so come one at a time."""
    bins = _coarse_bins(metric, snapshot, average)
    return bins if metric.needs is Needs.PROBABILITIES else map(resolved, bins)


def _coarse_bins(metric: Metric, snapshot: Snapshot, average: Average) -> Sequence[Bins]:
    """Each class's bins, or for "micro" all together."""
    calibrated = metric.needs is Needs.PROBABILITIES
    bins = snapshot.probability_bins() if calibrated else snapshot.class_bins()
    if average != "micro":
        return bins
    kept = list(itertools.compress(bins, snapshot.settings.averaged))
    return [pooled(kept, snapshot.settings.pooled_max_bins())]


def _over_classes(
    values: Sequence[float] | Floats,
    snapshot: Snapshot,
    average: Average,
    covered: Array | None = None,
) -> Value:
    """The values for ``_bins`` as they were asked for. Averages leave undefined ones out."""
    if snapshot.settings.task == "binary" or average == "micro":
        return float(values[0])
    averaged = snapshot.settings.averaged
    per_class = np.where(averaged, values, np.nan)
    if average is None:
        return per_class
    support = class_support(snapshot) if average == "weighted" else None
    return mean_over(per_class, averaged if covered is None else covered, support)


def class_support(snapshot: Snapshot) -> Floats:
    """The weight of each class's true rows."""
    return np.asarray(snapshot.cells.one_vs_rest()[:, YES, :, WEIGHT].sum(axis=1))


def read_bounds(metric: Metric, snapshot: Snapshot, average: Average) -> tuple[Value, Value]:
    """A range that is certain to hold the exact value for the rows seen."""
    check_average(average)
    if metric.bounds is None:
        others = ", ".join(name for name, other in METRICS.items() if other.bounds)
        raise ValueError(f"no bounds for {metric.name!r}; choose from {others}")
    return _bounds(metric, _bins(metric, snapshot, average), snapshot, average)


def _bounds(
    metric: Metric, classes: Iterable[Bins], snapshot: Snapshot, average: Average
) -> tuple[Value, Value]:
    assert metric.bounds is not None
    whole_weights = not snapshot.facts.fractional
    ends = [metric.bounds(bins, whole_weights) for bins in classes]
    lower, upper = zip(*ends, strict=True)
    return _over_classes(lower, snapshot, average), _over_classes(upper, snapshot, average)


def _is_wide(width: Value) -> bool:
    return bool(np.count_nonzero(width > 2 * WARNING_HALF_WIDTH))


def _warn_if_wide(metric: Metric, snapshot: Snapshot, average: Average) -> None:
    coarse = _coarse_bins(metric, snapshot, average)
    for classes in (coarse, map(resolved, coarse)):  # The first are quicker, and often enough.
        lower, upper = _bounds(metric, classes, snapshot, average)
        if not _is_wide(upper - lower):
            return
    warnings.warn(
        f"{metric.name} may be off by more than {WARNING_HALF_WIDTH}, because many scores "
        f"share a bin at max_bins={snapshot.settings.max_bins}. Its bounds say how far. "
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


def averages_with_intervals(task: Task) -> tuple[Average, ...]:
    """Pooled classes, and a binary task's two, share their rows, which no interval allows for."""
    return ("auto",) if task == "binary" else ("auto", "macro", "weighted", None)


def read_interval(
    metric: Metric, snapshot: Snapshot, average: Average, level: float, method: str | None
) -> tuple[Value, Value]:
    """The confidence interval. That of an average is the average of its classes' intervals."""
    check_average(average)
    interval = _interval_method(metric, method)
    if average not in averages_with_intervals(snapshot.settings.task):
        raise ValueError(f"no interval for average={average!r} here; leave average out")
    z = intervals.critical_value(level)
    if metric.needs is Needs.WHOLE_TASK:
        return interval(snapshot, z)

    cells, covered = snapshot.cells.one_vs_rest(), snapshot.settings.averaged
    if metric.needs is Needs.COUNTS:
        covered = covered & class_counts(snapshot).occurring()
        ends = np.array(
            [interval(Counts(*sums), z) for sums in zip(*Counts.of(cells), strict=True)]
        )
    else:
        rows = [
            (intervals.effective_rows(s[NO]), intervals.effective_rows(s[YES]))
            for s in cells.sum(axis=2)
        ]
        ends = np.array(
            [
                interval(b, *n, z)
                for b, n in zip(_bins(metric, snapshot, average), rows, strict=True)
            ]
        )
    is_mean = snapshot.settings.task != "binary" and average is not None
    if is_mean and not math.isnan(metric.undefined_counts_as):
        ends[np.isnan(ends[:, 0])] = 0.0, 1.0  # Such a class is in the mean, and could be anything.
    lower, upper = (_over_classes(end, snapshot, average, covered) for end in ends.T)
    return lower, upper


def _interval_method(metric: Metric, method: str | None) -> Callable[..., intervals.Interval]:
    methods = tuple(metric.intervals)
    if not methods:
        others = ", ".join(name for name, other in METRICS.items() if other.intervals)
        raise ValueError(f"no interval for {metric.name!r}; choose from {others}")
    if method is not None and method not in methods:
        raise ValueError(f"method for {metric.name} must be in {methods}, not {method!r}")
    return metric.intervals[method or methods[0]]
