"""The table of metrics. Whatever takes a metric's name, or lists metrics, works from it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..formulas import (
    agreement,
    areas,
    base_rate,
    calibration,
    confusion,
    curves,
    intervals,
    ranking_intervals,
    samples,
    whole_task,
)
from ..formulas.influence import bias, cells, scores, sets, thresholds
from ..formulas.intervals import Interval
from ..state.settings import TASKS, Task
from .metric import Metric, Needs, Parameter

COUNTS, SCORES, PROBABILITIES, WHOLE_TASK = Needs
_ONE_LABEL_A_ROW: tuple[Task, ...] = ("binary", "multiclass")
_SIGNED, _UNBOUNDED = (-1.0, 1.0), (0.0, math.inf)
_OF_ROC_AUC = {"score": ranking_intervals.roc_auc_score, "delong": ranking_intervals.roc_auc_delong}
_OF_SHARES = "agresti-coull", "wilson"


def share(
    hits_and_misses: Callable[..., tuple[Any, Any]], rescale: Callable[[Any], Any] = np.asarray
) -> dict[str, Callable[..., Interval]]:
    """The intervals of ``hits / (hits + misses)``, or of a rising function of it."""

    def interval(sums: Any, z: float, method: str, **options: Any) -> Interval:
        lower, upper = intervals.proportion(*hits_and_misses(sums, **options), z, method)
        return rescale(lower), rescale(upper)

    return {method: partial(interval, method=method) for method in _OF_SHARES}


def _at_a_share(
    name: str, formula: Callable[..., Any], keyword: str, example: float, **fields: Any
) -> Metric:
    """A ranking metric whose name ends in a share, such as ``gain_0.1``."""
    parameter = Parameter(keyword, name + "_{}", (example,))
    return Metric(name, formula, SCORES, parameter=parameter, **fields)


# An estimate draws labels for whole runs of scores, so it would miss the best threshold.
_at_best_threshold = partial(_at_a_share, estimated=())
_loss = partial(Metric, higher_is_better=False)


def _count(name: str, **fields: Any) -> Metric:
    """One cell of the confusion matrix."""
    cell = operator.attrgetter(name)

    def interval(sums: confusion.Counts, z: float, method: str) -> Interval:
        rest = sum(other for key, other in sums._asdict().items() if key != name)
        return intervals.count(cell(sums), rest, z, method)

    fields |= {"is_count": True, "value_range": _UNBOUNDED, "reported": ("binary",)}
    methods = {method: partial(interval, method=method) for method in _OF_SHARES}
    return Metric(name, cell, COUNTS, intervals=methods, **fields)


def _f_score(name: str, formula: Callable[..., Any], **fields: Any) -> Metric:
    """Where it is undefined it counts as 0 in an average, as in scikit-learn."""
    of_rows = samples.MeanOverRows(formula)
    return Metric(name, formula, COUNTS, undefined_counts_as=0.0, samples=of_rows, **fields)


_ENTRIES = [
    _count("tp", title="True positives", of_positives_alone=True),
    _count("fp", title="False positives", higher_is_better=False),
    _count("fn", title="False negatives", higher_is_better=False, of_positives_alone=True),
    _count("tn", title="True negatives"),
    Metric(
        "accuracy",
        whole_task.accuracy,
        WHOLE_TASK,
        aliases=("subset_accuracy",),
        influence=cells.accuracy,
        intervals=share(whole_task.right_and_wrong),
        estimated=_ONE_LABEL_A_ROW,
        usual=True,
    ),
    _loss(
        "error_rate",
        whole_task.error_rate,
        WHOLE_TASK,
        influence=cells.error_rate,
        intervals=share(lambda snapshot: whole_task.right_and_wrong(snapshot)[::-1]),
        estimated=_ONE_LABEL_A_ROW,
    ),
    _loss(
        "hamming_loss",
        whole_task.hamming_loss,
        WHOLE_TASK,
        tasks=("multilabel",),
        influence=cells.hamming_loss,
        reported=TASKS,
    ),
    Metric(
        "balanced_accuracy",
        confusion.balanced_accuracy,
        COUNTS,
        multiclass=whole_task.balanced_accuracy,
        multiclass_mean_of=confusion.recall,
        reported=_ONE_LABEL_A_ROW,
    ),
    _f_score("precision", confusion.precision, intervals=share(lambda c: (c.tp, c.fp)), usual=True),
    _f_score(
        "recall",
        confusion.recall,
        intervals=share(lambda c: (c.tp, c.fn)),
        of_positives_alone=True,
        usual=True,
    ),
    _f_score(
        "f1",
        confusion.fbeta,
        aliases=("dice",),
        intervals=share(lambda c: (c.tp, c.fp + c.fn), confusion.f1_from_jaccard),
        usual=True,
        reports_coverage=True,
    ),
    _f_score(
        "fbeta", confusion.fbeta, title="F-score", parameter=Parameter("beta", "f{}", (2, 0.5))
    ),
    Metric(
        "jaccard",
        confusion.jaccard,
        COUNTS,
        aliases=("iou",),
        macro_alias="miou",
        samples=samples.MeanOverRows(confusion.jaccard, by_union=True),
        intervals=share(lambda c: (c.tp, c.fp + c.fn)),
    ),
    Metric("specificity", confusion.specificity, COUNTS, intervals=share(lambda c: (c.tn, c.fp))),
    Metric(
        "negative_predictive_value",
        confusion.negative_predictive_value,
        COUNTS,
        aliases=("npv",),
        intervals=share(lambda c: (c.tn, c.fn)),
    ),
    _loss(
        "false_positive_rate",
        confusion.false_positive_rate,
        COUNTS,
        intervals=share(lambda c: (c.fp, c.tn)),
    ),
    _loss(
        "false_negative_rate",
        confusion.false_negative_rate,
        COUNTS,
        intervals=share(lambda c: (c.fn, c.tp)),
        of_positives_alone=True,
    ),
    Metric(
        "mcc",
        confusion.mcc,
        COUNTS,
        title="MCC",
        value_range=_SIGNED,
        multiclass=whole_task.mcc,
        multiclass_influence=cells.pooling(confusion.mcc),
        reported=_ONE_LABEL_A_ROW,
    ),
    Metric(
        "cohen_kappa",
        confusion.cohen_kappa,
        COUNTS,
        title="Cohen's kappa",
        value_range=_SIGNED,
        multiclass=whole_task.cohen_kappa,
        multiclass_influence=cells.pooling(confusion.cohen_kappa),
    ),
    Metric(
        "weighted_kappa",
        agreement.weighted_kappa,
        WHOLE_TASK,
        tasks=_ONE_LABEL_A_ROW,
        parameter=Parameter(
            "weights", "{}_kappa", ("linear", "quadratic"), "linear|quadratic", str
        ),
        value_range=_SIGNED,
        influence=cells.weighted_kappa,
        estimated=("binary",),
    ),
    Metric(
        "top_k_accuracy",
        whole_task.top_k_accuracy,
        WHOLE_TASK,
        title="Top-k accuracy",
        tasks=("multiclass",),
        parameter=Parameter("k", "top_{}_accuracy", (2,), r"\d+", int, lambda s: s.top_k),
        influence=cells.top_k_accuracy,
        intervals=share(whole_task.top_k_hits_and_misses),
        estimated=(),
        reported=TASKS,
    ),
    Metric(
        "roc_auc",
        curves.roc_auc,
        SCORES,
        title="ROC-AUC",
        aliases=("auroc",),
        influence=scores.roc_auc,
        bounds=lambda bins, _: areas.roc_auc_bounds(bins),
        slack=areas.roc_auc_slack,
        intervals=_OF_ROC_AUC,
        usual=True,
        reports_coverage=True,
    ),
    Metric(
        "average_precision",
        areas.average_precision,
        SCORES,
        title="PR-AUC",
        aliases=("pr_auc", "auprc"),
        influence=scores.average_precision,
        bias=bias.average_precision,
        bounds=areas.average_precision_bounds,
        slack=areas.average_precision_slack,
        intervals={"score": ranking_intervals.average_precision},
        usual=True,
        reports_coverage=True,
    ),
    Metric(
        "gini",
        areas.gini,
        SCORES,
        value_range=_SIGNED,
        influence=scores.gini,
        bounds=lambda bins, _: areas.gini_bounds(bins),
        slack=lambda bins: 2 * areas.roc_auc_slack(bins),
        intervals={
            name: partial(ranking_intervals.gini, of_auc=own) for name, own in _OF_ROC_AUC.items()
        },
    ),
    Metric(
        "ks_statistic",
        curves.ks_statistic,
        SCORES,
        title="KS statistic",
        smoothed_influence=thresholds.ks_statistic,
        bias=bias.ks_statistic,
    ),
    _loss(
        "equal_error_rate",
        curves.equal_error_rate,
        SCORES,
        smoothed_influence=thresholds.equal_error_rate,
    ),
    Metric(
        "break_even_point",
        curves.break_even_point,
        SCORES,
        title="Break-even point",
        smoothed_influence=thresholds.break_even_point,
        stand_in="average_precision",
    ),
    _at_a_share(
        "partial_auc",
        curves.roc_auc,
        "max_fpr",
        0.1,
        title="Partial AUC",
        influence=scores.partial_auc,
    ),
    _at_best_threshold(
        "recall_at_fpr",
        curves.recall_at_fpr,
        "max_fpr",
        0.01,
        title="Recall at FPR",
        smoothed_influence=thresholds.recall_at_fpr,
    ),
    _at_best_threshold(
        "precision_at_recall",
        curves.precision_at_recall,
        "min_recall",
        0.9,
        smoothed_influence=thresholds.precision_at_recall,
        stand_in="average_precision",
    ),
    _at_best_threshold(
        "recall_at_precision",
        curves.recall_at_precision,
        "min_precision",
        0.9,
        smoothed_influence=thresholds.recall_at_precision,
        stand_in="average_precision",
        intervals={"band": ranking_intervals.recall_at_precision},
    ),
    _at_a_share(
        "gain",
        curves.gain,
        "fraction",
        0.1,
        smoothed_influence=thresholds.gain,
        stand_in="average_precision",
    ),
    _at_a_share(
        "lift",
        curves.lift,
        "fraction",
        0.1,
        smoothed_influence=thresholds.lift,
        stand_in="average_precision",
        value_range=_UNBOUNDED,
    ),
    _loss(
        "log_loss",
        calibration.log_loss,
        PROBABILITIES,
        value_range=_UNBOUNDED,
        multiclass=whole_task.log_loss,
        from_loss=lambda loss, _: loss,
        influence=scores.log_loss,
        loss_slopes=calibration.log_loss_slopes,
    ),
    _loss(
        "perplexity",
        calibration.perplexity,
        PROBABILITIES,
        value_range=(1.0, math.inf),
        multiclass=whole_task.perplexity,
        from_loss=lambda loss, _: calibration.perplexity_of(loss),
        influence=scores.log_loss,
        loss_slopes=calibration.perplexity_slopes,
    ),
    _loss(
        "brier_score",
        calibration.brier_score,
        PROBABILITIES,
        value_range=(0.0, 2.0),
        range_of_a_class=(0.0, 1.0),
        multiclass=whole_task.brier_score,
        influence=scores.brier_score,
        multiclass_influence=sets.multiclass_brier_score,
    ),
    _loss(
        "calibration_error",
        calibration.error,
        PROBABILITIES,
        aliases=("ece",),
        multiclass=whole_task.calibration_error,
    ),
    _loss(
        "normalized_entropy",
        base_rate.normalized_entropy,
        PROBABILITIES,
        value_range=_UNBOUNDED,
        multiclass=base_rate.multiclass_normalized_entropy,
        from_loss=base_rate.normalized,
        influence=scores.log_loss,
        loss_slopes=base_rate.normalized_slopes,
        bias=bias.normalized_entropy,
        multiclass_bias=bias.multiclass_normalized_entropy,
    ),
    Metric(
        "calibration_ratio",
        base_rate.calibration_ratio,
        PROBABILITIES,
        higher_is_better=False,
        best_at_one=True,
        value_range=_UNBOUNDED,
        influence=scores.calibration_ratio,
        bias=bias.calibration_ratio,
        intervals={"delta": base_rate.calibration_ratio_interval},
    ),
]

METRICS = {metric.name: metric for metric in _ENTRIES}
"""By name, in the order of a report."""


def find_metric(name: str) -> Metric | None:
    """The entry with this name or alias."""
    if name in METRICS:
        return METRICS[name]
    return next((metric for metric in METRICS.values() if name in metric.aliases), None)


def find_with_options(name: str) -> tuple[Metric, dict[str, Any]] | None:
    """The entry that a name such as ``"f1"`` or ``"f2"`` means, and its formula's arguments."""
    if (found := find_metric(name)) and not found.has_argument:
        return found, {}
    for metric in METRICS.values():
        if metric.parameter and (options := metric.parameter.options_in(name)):
            return metric, options
    return None
