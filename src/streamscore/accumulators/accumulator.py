"""What the three accumulators have in common."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from ..formulas import calibration
from ..formulas.averaging import Average
from ..formulas.whole_task import class_counts
from ..kernels.types import Array, Floats
from ..metrics.metric import Metric
from ..metrics.names import NamedMetric, usual_names
from ..metrics.reading import Value, read_bounds, read_interval
from ..metrics.summary import summarise
from ..state.snapshot import Snapshot
from ..state.table import tree_reduce
from ..storage.saveable import Saveable
from .confusion_metrics import ConfusionMetrics
from .holder import StateHolder
from .report import Report


class Accumulator(StateHolder, ConfusionMetrics):
    """The base of ``BinaryMetrics``, ``MulticlassMetrics`` and ``MultilabelMetrics``.

    Metrics of the scores are one-vs-rest, and their averages leave out undefined classes.
    """

    @property
    def rows(self) -> int:
        """The number of rows counted, whatever their weights."""
        return self.snapshot(scores=False).rows

    @property
    def weight(self) -> float:
        """The summed weight of the rows counted."""
        return self.snapshot(scores=False).weight

    def confusion_matrix(self) -> Array:
        """``[[TN, FP], [FN, TP]]``; for a multilabel task, one such matrix per label."""
        snapshot = self.snapshot(scores=False)
        matrices = as_counts(class_counts(snapshot).matrix(), snapshot)
        return matrices[0] if self.settings.task == "binary" else matrices

    def roc_auc(
        self, average: Average = "auto", *, max_fpr: float | None = None, standardized: bool = True
    ) -> Value:
        """The area under the ROC curve.

        With ``max_fpr``, the area up to that false positive rate: on McClish's scale as in
        scikit-learn (0.5 is chance, 1 is perfect), or as it stands if not ``standardized``.
        """
        return self._value("roc_auc", average, max_fpr=max_fpr, standardized=standardized)

    def roc_auc_bounds(self, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact ROC-AUC of the rows seen."""
        return self.bounds("roc_auc", average)

    def average_precision(self, average: Average = "auto") -> Value:
        """The area under the precision-recall curve, in steps as scikit-learn takes it."""
        return self._value("average_precision", average)

    def average_precision_bounds(self, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact average precision of the rows seen."""
        return self.bounds("average_precision", average)

    pr_auc, pr_auc_bounds = average_precision, average_precision_bounds

    def gini(self, average: Average = "auto") -> Value:
        """The Gini coefficient, ``2 * ROC-AUC - 1``."""
        return self._value("gini", average)

    def ks_statistic(self, average: Average = "auto") -> Value:
        """The largest gap between the score distributions of positives and negatives."""
        return self._value("ks_statistic", average)

    def equal_error_rate(self, average: Average = "auto") -> Value:
        """The error rate where false positive and false negative rates meet."""
        return self._value("equal_error_rate", average)

    def break_even_point(self, average: Average = "auto") -> Value:
        """The precision, and so the recall, when as many rows are flagged as are positive."""
        return self._value("break_even_point", average)

    def gain(self, fraction: float, average: Average = "auto") -> Value:
        """The share of the positives that lies in the top ``fraction`` of rows."""
        return self._value("gain", average, fraction=fraction)

    def lift(self, fraction: float, average: Average = "auto") -> Value:
        """How many times more positives the top ``fraction`` of rows holds than a random one."""
        return self.gain(fraction, average) / float(fraction)

    def log_loss(self, average: Average = "auto") -> Value:
        """The mean negative log probability of the true label. With ``average``, one-vs-rest."""
        return self._value("log_loss", average)

    def brier_score(self, average: Average = "auto") -> Value:
        """The mean squared error of the probabilities. With ``average``, one-vs-rest.

        As in scikit-learn, three or more classes are summed, which gives a range of 0 to 2.
        """
        return self._value("brier_score", average)

    def calibration_error(
        self,
        n_bins: int = 10,
        average: Average = "auto",
        *,
        strategy: calibration.Strategy = "uniform",
    ) -> Value:
        """The mean gap between predicted and observed rates, over ``n_bins`` groups of rows."""
        return self._value("calibration_error", average, n_bins=n_bins, strategy=strategy)

    def describe(self, name: str) -> NamedMetric:
        """What a name means, with its ``higher_is_better``, ``has_bounds`` and ``has_interval``."""
        return NamedMetric.parse(name, self.settings)

    def read(self, name: str) -> float:
        """A metric by name: ``"f1"``, ``"f1_micro"``, ``"recall/cat"``, ``"top_5_accuracy"``."""
        named = self.describe(name)
        return named.read(self.snapshot(scores=named.metric.needs_scores))

    def bounds(self, name: str, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact value of a metric, named as for ``read``."""
        return read_bounds(*self._resolve(name, average))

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
        return read_interval(*self._resolve(name, average), level, method)

    def _resolve(self, name: str, average: Average) -> tuple[Metric, Snapshot, Average]:
        """The metric, what to read it from, and the average, which the name may settle."""
        named = self.describe(name)
        snapshot = named.subject(self.snapshot(scores=named.metric.needs_scores))
        return named.metric, snapshot, average if named.average == "auto" else named.average

    def metric_names(self, names: str | Iterable[str] | None = None) -> list[str]:
        """``names``, checked against these settings, or the usual metrics that they allow."""
        if names is None:
            return usual_names(self.settings)
        names = list(dict.fromkeys([names] if isinstance(names, str) else names))
        for name in names:
            self.empty().read(name)
        return names

    def report(self, *, per_class: bool = True) -> Report:
        """The main metrics as a flat dict of floats, which prints as a table.

        Metrics that the state cannot give, such as ROC-AUC after hard labels, are left out.
        Values for one class have keys like ``"f1/cat"``; ``per_class=False`` leaves those out.
        """
        return Report(summarise(self.snapshot(), per_class))

    def __repr__(self) -> str:
        classes = "" if self.settings.task == "binary" else f"{self.settings.width:,} classes, "
        return f"<{type(self).__name__}: {classes}{self.rows:,} rows>"


def as_counts(weights: Floats, snapshot: Snapshot) -> Array:
    """Integers, unless some weight was fractional or a sum has outgrown exact floats."""
    whole = not snapshot.facts.fractional and weights.max(initial=0) <= 2**53
    return weights.astype(np.int64) if whole else weights


A = TypeVar("A", bound=Accumulator)
S = TypeVar("S", bound=Saveable)


def merge(parts: Iterable[S]) -> S:
    """A new accumulator with the rows of all ``parts``. Like ``sum``, but quicker for many."""
    copies = (part.copy() for part in parts)
    first = next(copies, None)
    if first is None:
        raise ValueError("merge needs at least one accumulator")
    return tree_reduce(lambda left, right: left.merge(right), itertools.chain([first], copies))
