"""Everything that is read from the confusion matrix. None of it touches the sketch."""

from __future__ import annotations

import abc
import dataclasses
import functools
import math
from typing import Any, TypeAlias

import numpy as np

from ..formulas import confusion as formulas
from ..formulas.averaging import Average, check_average, mean_over
from ..formulas.confusion import Counts, Formula, ratio
from ..kernels.types import Array, Floats
from ..state.settings import Settings

Value: TypeAlias = Any
"""A Python float, or with ``average=None`` an array of a value per class."""


@dataclasses.dataclass(frozen=True)
class Confusion:
    """The counts of every class at one moment."""

    settings: Settings
    counts: Counts
    wrong: float
    """The weight of the rows with a mistake."""
    right: float

    def occurring(self) -> Array:
        """The classes that are true or predicted somewhere, and not ignored."""
        tp, fp, fn, _ = self.counts
        occurring: Array = (tp + fp + fn > 0) & self.settings.averaged
        return occurring

    def read(self, formula: Formula, average: Average, undefined: float = math.nan) -> Value:
        """Apply a formula. In an average, ``undefined`` stands in for NaN, which is left out."""
        check_average(average)
        if self.settings.task == "binary":
            if average == "auto":
                return float(formula(self.counts)[0])
            both = dataclasses.replace(
                self.settings, task="multiclass", classes=(0, 1), ignore_label=None
            )
            two = Confusion(both, self.counts.with_opposite(), self.wrong, self.right)
            return two.read(formula, average, undefined)
        if average == "micro":
            pooled = Counts(*(cell[self.settings.averaged].sum() for cell in self.counts))
            return float(formula(pooled))
        values = np.where(self.settings.averaged, formula(self.counts), np.nan)
        if average is None:
            return values
        support = self.counts.tp + self.counts.fn if average == "weighted" else None
        return mean_over(np.nan_to_num(values, nan=undefined), self.occurring(), support)


class ConfusionReads(abc.ABC):
    """Metrics of the confusion matrix.

    ``average`` is ``"macro"``, ``"micro"``, ``"weighted"``, or None for a value per class. The
    default, ``"auto"``, is the positive class in a binary task and ``"macro"`` in the others.
    """

    @abc.abstractmethod
    def _confusion(self) -> Confusion: ...

    def _cell(self, name: str) -> Value:
        confusion = self._confusion()
        cell: Floats = getattr(confusion.counts, name)
        return float(cell[0]) if confusion.settings.task == "binary" else cell.copy()

    def tp(self) -> Value:
        """True positives: a float for a binary task, otherwise an array with one per class."""
        return self._cell("tp")

    def fp(self) -> Value:
        """False positives."""
        return self._cell("fp")

    def fn(self) -> Value:
        """False negatives."""
        return self._cell("fn")

    def tn(self) -> Value:
        """True negatives."""
        return self._cell("tn")

    def accuracy(self) -> float:
        """The share of rows that are right. A multilabel row must be right in every label."""
        confusion = self._confusion()
        return float(ratio(confusion.right, confusion.right + confusion.wrong))

    def error_rate(self) -> float:
        """The share of rows that are wrong."""
        confusion = self._confusion()
        return float(ratio(confusion.wrong, confusion.right + confusion.wrong))

    def precision(self, average: Average = "auto") -> Value:
        """TP / (TP + FP): how much of what is flagged is right."""
        return self._confusion().read(formulas.precision, average, undefined=0.0)

    def recall(self, average: Average = "auto") -> Value:
        """TP / (TP + FN): how much of what is there is found."""
        return self._confusion().read(formulas.recall, average, undefined=0.0)

    def f1(self, average: Average = "auto") -> Value:
        """The harmonic mean of precision and recall."""
        return self.fbeta(1.0, average)

    def fbeta(self, beta: float, average: Average = "auto") -> Value:
        """An F-score that counts recall ``beta`` times as much as precision."""
        formula = functools.partial(formulas.fbeta, beta=checked_beta(beta))
        return self._confusion().read(formula, average, undefined=0.0)

    def jaccard(self, average: Average = "auto") -> Value:
        """TP / (TP + FP + FN): intersection over union."""
        return self._confusion().read(formulas.jaccard, average)

    iou = jaccard

    def specificity(self, average: Average = "auto") -> Value:
        """TN / (TN + FP)."""
        return self._confusion().read(formulas.specificity, average)

    def false_positive_rate(self, average: Average = "auto") -> Value:
        """FP / (FP + TN)."""
        return self._confusion().read(formulas.false_positive_rate, average)

    def false_negative_rate(self, average: Average = "auto") -> Value:
        """FN / (FN + TP)."""
        return self._confusion().read(formulas.false_negative_rate, average)

    def balanced_accuracy(self, average: Average = "auto") -> Value:
        """The mean recall of the classes with true rows. With ``average``, one-vs-rest."""
        confusion = self._confusion()
        if confusion.settings.task == "multiclass" and average == "auto":
            return confusion.read(formulas.recall, "macro")
        return confusion.read(formulas.balanced_accuracy, average)

    def mcc(self, average: Average = "auto") -> Value:
        """Matthews correlation over the whole matrix. With ``average``, one-vs-rest."""
        return self._agreement(formulas.mcc, average)

    def cohen_kappa(self, average: Average = "auto") -> Value:
        """Agreement beyond chance over the whole matrix. With ``average``, one-vs-rest."""
        return self._agreement(formulas.cohen_kappa, average)

    def _agreement(self, formula: Any, average: Average) -> Value:
        confusion = self._confusion()
        if confusion.settings.task == "multiclass" and average == "auto":
            return float(formula(confusion.counts, pool=np.sum))
        return confusion.read(formula, average)


def checked_beta(beta: float) -> float:
    """The beta of an F-score."""
    if not 0 <= beta <= 1e6:
        raise ValueError(f"beta must be from 0 to 1e6, not {beta!r}")
    return float(beta)
