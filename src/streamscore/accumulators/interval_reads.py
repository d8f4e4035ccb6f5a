"""Confidence intervals, by the name of the metric."""

from __future__ import annotations

import numpy as np

from ..formulas import intervals
from ..formulas.averaging import Average, check_average, mean_over
from ..formulas.confusion import Counts
from ..formulas.intervals import Interval
from ..kernels.types import NO, WEIGHT, YES, Floats
from ..state.settings import Settings
from .confusion_reads import ConfusionReads, Value
from .names import MetricName
from .score_reads import ScoreReads

_PROPORTIONS = {  # The cells that count for the metric, and those that count against it.
    "precision": (("tp",), ("fp",)),
    "recall": (("tp",), ("fn",)),
    "specificity": (("tn",), ("fp",)),
    "false_positive_rate": (("fp",), ("tn",)),
    "false_negative_rate": (("fn",), ("tp",)),
    "jaccard": (("tp",), ("fp", "fn")),
    "iou": (("tp",), ("fp", "fn")),
    "f1": (("tp",), ("fp", "fn")),  # F1 is 2J / (1 + J) for Jaccard's J.
}
INTERVAL_METHODS = {
    "roc_auc": ("score", "delong"),
    "average_precision": ("score",),
    "pr_auc": ("score",),
    **dict.fromkeys(("accuracy", "error_rate", *_PROPORTIONS), ("agresti-coull", "wilson")),
}


def has_interval(name: str, settings: Settings) -> bool:
    """Whether ``confidence_interval`` takes this metric."""
    metric = MetricName.parse(name, settings)
    averages = (None,) if settings.task == "binary" else (None, "macro", "weighted")
    return metric.method in INTERVAL_METHODS and metric.options.get("average") in averages


class IntervalReads(ScoreReads, ConfusionReads):
    """Sampling error. For binning error, see the ``..._bounds`` methods."""

    def confidence_interval(
        self,
        name: str,
        level: float = 0.95,
        *,
        method: str | None = None,
        average: Average = "auto",
    ) -> tuple[Value, Value]:
        """Where the metric may lie for the population that the rows were drawn from.

        Rows are taken as independent. Rescaling all weights leaves the interval as it is. An
        average over classes gets the average of their intervals, which errs on the wide side.

        Args:
            name: ``"roc_auc"``, ``"average_precision"``, ``"precision"``, ``"recall"``, ``"f1"``,
                ``"accuracy"``, or another metric that is a share of rows, named as for ``read``.
            level: How often such an interval should hold the true value.
            method: For ROC-AUC ``"score"`` (the default) or ``"delong"``. For shares of rows
                ``"agresti-coull"`` (the default) or ``"wilson"``.
            average: ``"macro"``, ``"weighted"``, or None for an interval per class.
        """
        metric = MetricName.parse(name, self._settings)
        if metric.method != name:
            options = {"method": method, "average": metric.options.get("average", average)}
            return metric.subject(self).confidence_interval(metric.method, level, **options)  # type: ignore[no-any-return]
        if name not in INTERVAL_METHODS:
            raise ValueError(f"no interval for {name!r}; choose from {', '.join(INTERVAL_METHODS)}")
        method = method or INTERVAL_METHODS[name][0]
        if method not in INTERVAL_METHODS[name]:
            raise ValueError(
                f"method for {name} must be in {INTERVAL_METHODS[name]}, not {method!r}"
            )
        check_average(average)
        binary = self._settings.task == "binary"
        if average == "micro" or (binary and average != "auto"):
            raise ValueError(f"no interval for average={average!r} here; leave average out")
        z = intervals.critical_value(level)

        with self._lock:
            cells = self._current().cells.one_vs_rest()
            if name in ("accuracy", "error_rate"):
                self._confusion()  # Raises if there is no threshold.
                wrong, right = self._state.cells.whole_rows()
                hits, misses = (right, wrong) if name == "accuracy" else (wrong, right)
                return intervals.proportion(hits, misses, z, method)
            if name in _PROPORTIONS:
                covered = self._confusion().occurring()
                ends = np.array(_proportions(name, Counts.of(cells), z, method))
            else:
                covered = self._settings.averaged
                ends = np.array(self._ranking_intervals(name, cells, z, method))

        if binary:
            return float(ends[0, 0]), float(ends[0, 1])
        ends[~self._settings.averaged] = np.nan
        if average is None:
            return ends[:, 0], ends[:, 1]
        if name in ("precision", "recall"):  # Their averages count an undefined class as 0.
            ends[np.isnan(ends[:, 0])] = 0.0, 1.0
        support = cells[:, YES, :, WEIGHT].sum(axis=1) if average == "weighted" else None
        return mean_over(ends[:, 0], covered, support), mean_over(ends[:, 1], covered, support)

    def _ranking_intervals(self, name: str, cells: Floats, z: float, method: str) -> list[Interval]:
        found = []
        for bins, sums in zip(self._bins(), cells.sum(axis=2), strict=True):
            sizes = intervals.effective_rows(sums[NO]), intervals.effective_rows(sums[YES])
            if name == "roc_auc":
                found.append(intervals.roc_auc(bins, *sizes, z, method))
            else:
                found.append(intervals.average_precision(bins, *sizes, z))
        return found


def _proportions(name: str, counts: Counts, z: float, method: str) -> list[Interval]:
    hits, misses = (
        np.sum([getattr(counts, c) for c in side], axis=0) for side in _PROPORTIONS[name]
    )
    ends = [intervals.proportion(*pair, z, method) for pair in zip(hits, misses, strict=True)]
    return [(2 * a / (1 + a), 2 * b / (1 + b)) for a, b in ends] if name == "f1" else ends
