"""The methods that an accumulator shares with an estimate."""

from __future__ import annotations

from ..formulas.averaging import Average
from ..metrics.reading import Value
from .confusion_metrics import ConfusionMetrics, Labels


class RankingMetrics(ConfusionMetrics):
    """Metrics of the scores' order. Each class is ranked against the rest."""

    def roc_auc(
        self,
        average: Average = "auto",
        *,
        max_fpr: float | None = None,
        standardized: bool = True,
        labels: Labels = None,
    ) -> Value:
        """The area under the ROC curve.

        With ``max_fpr``, the area up to that false positive rate: on McClish's scale as in
        scikit-learn (0.5 is chance, 1 is perfect), or as it stands if not ``standardized``.
        """
        if max_fpr is None:
            return self._value("roc_auc", average, labels)
        return self._value("roc_auc", average, labels, max_fpr=max_fpr, standardized=standardized)

    auroc = roc_auc

    def average_precision(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The area under the precision-recall curve, in steps as scikit-learn takes it."""
        return self._value("average_precision", average, labels)

    pr_auc = auprc = average_precision

    def gini(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The Gini coefficient, ``2 * ROC-AUC - 1``."""
        return self._value("gini", average, labels)

    def ks_statistic(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The largest gap between the score distributions of positives and negatives."""
        return self._value("ks_statistic", average, labels)

    def equal_error_rate(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The error rate where false positive and false negative rates meet."""
        return self._value("equal_error_rate", average, labels)

    def break_even_point(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The precision, and so the recall, when as many rows are flagged as are positive."""
        return self._value("break_even_point", average, labels)

    def gain(self, fraction: float, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The share of the positives that lies in the top ``fraction`` of rows."""
        return self._value("gain", average, labels, fraction=fraction)

    def lift(self, fraction: float, average: Average = "auto", *, labels: Labels = None) -> Value:
        """How many times more positives the top ``fraction`` of rows holds than a random one."""
        return self._value("lift", average, labels, fraction=float(fraction))

    def recall_at_fpr(
        self, max_fpr: float, average: Average = "auto", *, labels: Labels = None
    ) -> Value:
        """The best recall of any threshold whose false positive rate is at most ``max_fpr``."""
        return self._value("recall_at_fpr", average, labels, max_fpr=max_fpr)

    def precision_at_recall(
        self, min_recall: float, average: Average = "auto", *, labels: Labels = None
    ) -> Value:
        """The best precision of any threshold whose recall is at least ``min_recall``."""
        return self._value("precision_at_recall", average, labels, min_recall=min_recall)

    def recall_at_precision(
        self, min_precision: float, average: Average = "auto", *, labels: Labels = None
    ) -> Value:
        """The best recall of any threshold that reaches ``min_precision``, or 0 if none does."""
        return self._value("recall_at_precision", average, labels, min_precision=min_precision)
