"""The methods that an accumulator shares with an operating point."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import Any, TypeAlias

from ..formulas.agreement import Weights
from ..formulas.averaging import Average
from ..inputs.tracing import outside_torch_graphs
from ..metrics.choosing import chosen_by_labels
from ..metrics.reading import Value, read_value
from ..metrics.table import METRICS
from ..state.snapshot import Snapshot

Labels: TypeAlias = Iterable[Any] | None


class ConfusionMetrics(abc.ABC):
    """Metrics of the confusion matrix.

    ``average`` is ``"macro"``, ``"micro"``, ``"weighted"``, or None for a value per class. The
    default, ``"auto"``, is the positive class in a binary task and ``"macro"`` in the others.
    Multilabel precision, recall, F-scores and Jaccard also take ``"samples"``: the mean of each
    row's own value, which counts as 0 where it is undefined.

    ``labels`` chooses the classes to average over, as in scikit-learn. The rows of the other
    classes still count against them.
    """

    @abc.abstractmethod
    def snapshot(self, *, scores: bool = True) -> Snapshot:
        """The counts, and unless ``scores`` is False the bins, at this moment."""

    @outside_torch_graphs
    def _value(
        self, name: str, average: Average = "auto", labels: Labels = None, **options: Any
    ) -> Value:
        metric = METRICS[name]
        snapshot = self.snapshot(scores=metric.needs_scores)
        chosen = chosen_by_labels(labels, snapshot.settings)
        return read_value(metric, snapshot, average, chosen, **options)

    def tp(self) -> Value:
        """True positives: a float for a binary task, otherwise an array with one per class."""
        return self._value("tp")

    def fp(self) -> Value:
        """False positives."""
        return self._value("fp")

    def fn(self) -> Value:
        """False negatives."""
        return self._value("fn")

    def tn(self) -> Value:
        """True negatives."""
        return self._value("tn")

    def accuracy(self) -> float:
        """The share of rows that are right. A multilabel row must be right in every label."""
        return float(self._value("accuracy"))

    def error_rate(self) -> float:
        """The share of rows that are wrong."""
        return float(self._value("error_rate"))

    def precision(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """TP / (TP + FP): how much of what is flagged is right."""
        return self._value("precision", average, labels)

    def recall(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """TP / (TP + FN): how much of what is there is found."""
        return self._value("recall", average, labels)

    def f1(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The harmonic mean of precision and recall."""
        return self._value("f1", average, labels)

    dice = f1

    def fbeta(self, beta: float, average: Average = "auto", *, labels: Labels = None) -> Value:
        """An F-score that counts recall ``beta`` times as much as precision."""
        return self._value("fbeta", average, labels, beta=beta)

    def jaccard(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """TP / (TP + FP + FN): intersection over union."""
        return self._value("jaccard", average, labels)

    iou = jaccard

    def miou(self, *, labels: Labels = None) -> float:
        """The mean intersection over union of the classes. A binary task has two."""
        return float(self.jaccard("macro", labels=labels))

    def specificity(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """TN / (TN + FP)."""
        return self._value("specificity", average, labels)

    def negative_predictive_value(
        self, average: Average = "auto", *, labels: Labels = None
    ) -> Value:
        """TN / (TN + FN): how much of what is passed over is rightly so."""
        return self._value("negative_predictive_value", average, labels)

    npv = negative_predictive_value

    def false_positive_rate(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """FP / (FP + TN)."""
        return self._value("false_positive_rate", average, labels)

    def false_negative_rate(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """FN / (FN + TP)."""
        return self._value("false_negative_rate", average, labels)

    def balanced_accuracy(self, average: Average = "auto") -> Value:
        """The mean recall of the classes with true rows. With ``average``, one-vs-rest."""
        return self._value("balanced_accuracy", average)

    def mcc(self, average: Average = "auto") -> Value:
        """Matthews correlation over the whole matrix. With ``average``, one-vs-rest."""
        return self._value("mcc", average)

    def cohen_kappa(self, average: Average = "auto", *, weights: Weights | None = None) -> Value:
        """Agreement beyond chance over the whole matrix. With ``average``, one-vs-rest.

        With ``weights``, ``"linear"`` or ``"quadratic"``, a mistake counts for the distance between
        the two classes in their given order, or for its square.
        """
        if weights is None:
            return self._value("cohen_kappa", average)
        if average != "auto":
            raise ValueError("weighted kappa is of the whole matrix; leave average out")
        return self._value("weighted_kappa", weights=weights)
