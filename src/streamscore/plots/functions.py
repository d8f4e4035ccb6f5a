"""The public plots. What each shows is decided in ``charts``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes

from .. import Accumulator, Monitor
from ..charts import curves, matrix, scores
from ..charts import history as over_time
from ..charts import reliability as calibration
from ..charts.chart import USUAL_LEVEL
from ..charts.series import Subject
from ..inputs.times import Duration
from .drawing import draw, draw_matrix


def roc(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    log_fpr: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """ROC curves. For rare events and near-perfect models the x axis is logarithmic by default."""
    return draw(curves.roc(subject, classes, log_fpr), ax)


def precision_recall(
    subject: Subject, *, classes: Iterable[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Precision-recall curves, in the steps whose area is the average precision.

    Where that is low, as with rare events, the y axis is logarithmic.
    """
    return draw(curves.precision_recall(subject, classes), ax)


def reliability(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    n_bins: int = 10,
    strategy: calibration.Grouping = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Observed against predicted rates, each with its 95% interval.

    A multiclass model has one curve, of its top label, unless ``classes`` asks for some of them.
    A group of fewer than 20 rows, which would be mostly noise, is drawn together with the next.

    Args:
        strategy: ``"uniform"`` for groups of equal width, or ``"quantile"`` for equal weight.
            ``"auto"`` is uniform unless one outcome is rare. Then the groups share out both the
            rows and the expected events, and the axes are logit axes.
    """
    return draw(calibration.reliability(subject, classes, n_bins, strategy), ax)


def score_distribution(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    bins: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """The scores of positives and of negatives. Each side sums to 1, so rare events show.

    Several classes or models get a line each, with bars over the middle 50% and 90% of each side.
    """
    return draw(scores.score_distribution(subject, classes, bins), ax)


def threshold_metrics(
    subject: Subject,
    *,
    classes: Iterable[Any] | None = None,
    metrics: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Metrics against the threshold: precision, recall and F1, or for several series F1 alone."""
    return draw(scores.threshold_metrics(subject, classes, metrics), ax)


def confusion_matrix(m: Accumulator, *, ax: Axes | None = None) -> Axes:
    """Counts, coloured by their share of the true class so that rare classes show.

    Of more than 300 classes, the 300 most frequent are drawn. A multilabel task gets a row per
    label.
    """
    return draw_matrix(matrix.confusion_matrix(m), ax)


def history(
    monitor: Monitor[Any],
    metric: str | Iterable[str] | None = None,
    *,
    every: Duration | None = None,
    window: Duration | None = None,
    group: Any = None,
    level: float = USUAL_LEVEL,
    reference: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Metrics over time, in their confidence bands. See ``Monitor.history`` for the arguments.

    By default it draws ROC-AUC, precision and recall. For a ``group`` it draws the first of those
    alone, so that groups can share their axes. An estimate is dashed, and the legend says that it
    is one, so it can share its metric's axes.
    """
    if metric is None:
        metric = over_time.watched_metrics(monitor.template)[: None if group is None else 1]
    names = [metric] if isinstance(metric, str) else list(metric)
    options = {"every": every, "window": window, "reference": reference}
    return draw(over_time.history(monitor, names, group, level, **options), ax)
