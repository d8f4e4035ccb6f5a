"""The table of metrics. Whatever takes a metric's name, or lists metrics, works from it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..formulas import areas, calibration, confusion, curves, intervals, whole_task
from ..formulas.intervals import Interval
from ..state.settings import TASKS, Task
from .metric import Metric, Needs

_ONE_LABEL_A_ROW: tuple[Task, ...] = ("binary", "multiclass")


def share(
    hits_and_misses: Callable[[Any], tuple[Any, Any]], rescale: Callable[[float], float] = float
) -> dict[str, Callable[..., Interval]]:
    """The intervals of ``hits / (hits + misses)``, or of a rising function of it."""

    def interval(sums: Any, z: float, method: str) -> Interval:
        lower, upper = intervals.proportion(*hits_and_misses(sums), z, method)
        return rescale(lower), rescale(upper)

    return {method: partial(interval, method=method) for method in ("agresti-coull", "wilson")}


def _count(name: str, *, higher_is_better: bool) -> Metric:
    return Metric(
        name,
        lambda c: getattr(c, name),
        Needs.COUNTS,
        higher_is_better=higher_is_better,
        is_count=True,
        reported=("binary",),
    )


_ENTRIES = [
    _count("tp", higher_is_better=True),
    _count("fp", higher_is_better=False),
    _count("fn", higher_is_better=False),
    _count("tn", higher_is_better=True),
    Metric(
        "accuracy",
        whole_task.accuracy,
        Needs.WHOLE_TASK,
        aliases=("subset_accuracy",),
        intervals=share(whole_task.right_and_wrong),
        reported=TASKS,
        usual=True,
    ),
    Metric(
        "error_rate",
        whole_task.error_rate,
        Needs.WHOLE_TASK,
        higher_is_better=False,
        intervals=share(lambda snapshot: whole_task.right_and_wrong(snapshot)[::-1]),
    ),
    Metric(
        "hamming_loss",
        whole_task.hamming_loss,
        Needs.WHOLE_TASK,
        higher_is_better=False,
        tasks=("multilabel",),
        reported=TASKS,
    ),
    Metric(
        "balanced_accuracy",
        confusion.balanced_accuracy,
        Needs.COUNTS,
        multiclass=whole_task.balanced_accuracy,
        reported=_ONE_LABEL_A_ROW,
    ),
    Metric(
        "precision",
        confusion.precision,
        Needs.COUNTS,
        undefined_counts_as=0.0,
        intervals=share(lambda c: (c.tp, c.fp)),
        reported=TASKS,
        usual=True,
    ),
    Metric(
        "recall",
        confusion.recall,
        Needs.COUNTS,
        undefined_counts_as=0.0,
        intervals=share(lambda c: (c.tp, c.fn)),
        reported=TASKS,
        usual=True,
    ),
    Metric(
        "f1",
        confusion.fbeta,
        Needs.COUNTS,
        undefined_counts_as=0.0,
        intervals=share(lambda c: (c.tp, c.fp + c.fn), confusion.f1_from_jaccard),
        reported=TASKS,
        usual=True,
    ),
    Metric("fbeta", confusion.fbeta, Needs.COUNTS, has_argument=True, undefined_counts_as=0.0),
    Metric(
        "jaccard",
        confusion.jaccard,
        Needs.COUNTS,
        aliases=("iou",),
        intervals=share(lambda c: (c.tp, c.fp + c.fn)),
    ),
    Metric(
        "specificity", confusion.specificity, Needs.COUNTS, intervals=share(lambda c: (c.tn, c.fp))
    ),
    Metric(
        "false_positive_rate",
        confusion.false_positive_rate,
        Needs.COUNTS,
        higher_is_better=False,
        intervals=share(lambda c: (c.fp, c.tn)),
    ),
    Metric(
        "false_negative_rate",
        confusion.false_negative_rate,
        Needs.COUNTS,
        higher_is_better=False,
        intervals=share(lambda c: (c.fn, c.tp)),
    ),
    Metric(
        "mcc", confusion.mcc, Needs.COUNTS, multiclass=whole_task.mcc, reported=_ONE_LABEL_A_ROW
    ),
    Metric("cohen_kappa", confusion.cohen_kappa, Needs.COUNTS, multiclass=whole_task.cohen_kappa),
    Metric(
        "top_k_accuracy",
        whole_task.top_k_accuracy,
        Needs.WHOLE_TASK,
        tasks=("multiclass",),
        has_argument=True,
        reported=TASKS,
    ),
    Metric(
        "roc_auc",
        curves.roc_auc,
        Needs.SCORES,
        title="ROC-AUC",
        bounds=lambda bins, _: areas.roc_auc_bounds(bins),
        intervals={"score": intervals.roc_auc_score, "delong": intervals.roc_auc_delong},
        reported=TASKS,
        usual=True,
    ),
    Metric(
        "average_precision",
        areas.average_precision,
        Needs.SCORES,
        title="PR-AUC",
        aliases=("pr_auc",),
        bounds=areas.average_precision_bounds,
        slack=areas.average_precision_slack,
        intervals={"score": intervals.average_precision},
        reported=TASKS,
        usual=True,
    ),
    Metric("gini", areas.gini, Needs.SCORES, bounds=lambda bins, _: areas.gini_bounds(bins)),
    Metric("ks_statistic", curves.ks_statistic, Needs.SCORES),
    Metric("equal_error_rate", curves.equal_error_rate, Needs.SCORES, higher_is_better=False),
    Metric("break_even_point", curves.break_even_point, Needs.SCORES),
    Metric("gain", curves.gain, Needs.SCORES, has_argument=True),
    Metric(
        "log_loss",
        calibration.log_loss,
        Needs.PROBABILITIES,
        higher_is_better=False,
        multiclass=whole_task.log_loss,
    ),
    Metric(
        "brier_score",
        calibration.brier_score,
        Needs.PROBABILITIES,
        higher_is_better=False,
        multiclass=whole_task.brier_score,
    ),
    Metric("calibration_error", calibration.error, Needs.PROBABILITIES, higher_is_better=False),
]

METRICS = {metric.name: metric for metric in _ENTRIES}
"""By name, in the order of a report."""


def find_metric(name: str) -> Metric | None:
    """The entry with this name or alias."""
    if name in METRICS:
        return METRICS[name]
    return next((metric for metric in METRICS.values() if name in metric.aliases), None)
