"""Everything that is read from the score sketch as a number per class."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from ..formulas import areas, calibration, curves
from ..formulas.averaging import Average, check_average, mean_over
from ..state.bins import Bins
from ..state.table import tree_reduce
from .confusion_reads import Value
from .holder import StateHolder

WARNING_HALF_WIDTH = 0.05


class BinningWarning(UserWarning):
    """So many different scores share a bin that a ranking metric could be off by over 0.05."""


class ScoreReads(StateHolder):
    """Metrics of the scores, one-vs-rest. Averages run over the classes where they are defined."""

    def _why_no_scores(self) -> str | None:
        if not self._settings.ranking:
            return "this accumulator keeps none; create it without ranking=False"
        with self._lock:
            if self._current().facts.unscored:
                return "some rows came with y_pred alone; pass y_score with every batch"
        return None

    def _bins(self, sketch: int = 0) -> Sequence[Bins]:
        with self._lock:
            if reason := self._why_no_scores():
                raise ValueError(f"this needs the scores of all rows, but {reason}")
            return self._state.sketches[sketch].settled()

    def _pooled(self, bins: Sequence[Bins], average: Average) -> Sequence[Bins]:
        """The bins to apply a formula to: each class's, or for "micro" all together."""
        check_average(average)
        if average != "micro":
            return bins
        kept = itertools.compress(bins, self._settings.averaged)
        return [tree_reduce(lambda a, b: a.merged(b, None), kept)]

    def _averaged(self, values: Sequence[float], bins: Sequence[Bins], average: Average) -> Value:
        if self._settings.task == "binary" or average == "micro":
            return float(values[0])
        per_class = np.where(self._settings.averaged, values, np.nan)
        if average is None:
            return per_class
        support = np.array([b.positives.sum() for b in bins]) if average == "weighted" else None
        return mean_over(per_class, self._settings.averaged, support)

    def _read(self, formula: Callable[[Bins], float], average: Average) -> Value:
        bins = self._bins()
        return self._averaged(list(map(formula, self._pooled(bins, average))), bins, average)

    def _bounds(
        self, formula: Callable[[Bins], tuple[float, float]], average: Average
    ) -> tuple[Value, Value]:
        bins = self._bins()
        lower, upper = zip(*map(formula, self._pooled(bins, average)), strict=True)
        return self._averaged(lower, bins, average), self._averaged(upper, bins, average)

    def roc_auc(
        self, average: Average = "auto", *, max_fpr: float | None = None, standardized: bool = True
    ) -> Value:
        """The area under the ROC curve.

        With ``max_fpr``, the area up to that false positive rate: on McClish's scale as in
        scikit-learn (0.5 is chance, 1 is perfect), or as it stands if not ``standardized``.
        """
        formula = areas.roc_auc
        if max_fpr is not None:
            limit = checked_share("max_fpr", max_fpr)
            formula = functools.partial(curves.partial_auc, max_fpr=limit, mcclish=standardized)
        value = self._read(formula, average)
        self._warn_if_wide("ROC-AUC", self.roc_auc_bounds(average))
        return value

    def roc_auc_bounds(self, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact ROC-AUC of the rows seen."""
        return self._bounds(areas.roc_auc_bounds, average)

    def average_precision(self, average: Average = "auto") -> Value:
        """The area under the precision-recall curve, in steps as scikit-learn takes it."""
        value = self._read(areas.average_precision, average)
        if _is_wide(self._read(areas.average_precision_slack, average)):
            self._warn_if_wide("Average precision", self.average_precision_bounds(average))
        return value

    pr_auc = average_precision

    def average_precision_bounds(self, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact average precision of the rows seen."""
        with self._lock:
            whole = not self._current().facts.fractional
            return self._bounds(lambda b: areas.average_precision_bounds(b, whole), average)

    pr_auc_bounds = average_precision_bounds

    def _warn_if_wide(self, metric: str, bounds: tuple[Value, Value]) -> None:
        if _is_wide(bounds[1] - bounds[0]):
            warnings.warn(
                f"{metric} may be off by more than {WARNING_HALF_WIDTH}, because many scores share "
                f"a bin at max_bins={self._settings.max_bins}. Its bounds say how far. "
                "Raise max_bins, or pass max_bins=None for exact results.",
                BinningWarning,
                stacklevel=_depth_of_caller(),
            )

    def gini(self, average: Average = "auto") -> Value:
        """The Gini coefficient, ``2 * ROC-AUC - 1``."""
        return 2 * self.roc_auc(average) - 1

    def ks_statistic(self, average: Average = "auto") -> Value:
        """The largest gap between the score distributions of positives and negatives."""
        return self._read(curves.ks_statistic, average)

    def equal_error_rate(self, average: Average = "auto") -> Value:
        """The error rate where false positive and false negative rates meet."""
        return self._read(curves.equal_error_rate, average)

    def break_even_point(self, average: Average = "auto") -> Value:
        """The precision, and so the recall, when as many rows are flagged as are positive."""
        return self._read(curves.break_even_point, average)

    def gain(self, fraction: float, average: Average = "auto") -> Value:
        """The share of the positives that lies in the top ``fraction`` of rows."""
        share = checked_share("fraction", fraction)
        return self._read(lambda bins: curves.gain(bins, share), average)

    def lift(self, fraction: float, average: Average = "auto") -> Value:
        """How many times more positives the top ``fraction`` of rows holds than a random one."""
        return self.gain(fraction, average) / float(fraction)

    def _logits(self, metric: str) -> bool:
        """Whether the scores are logits and not probabilities. Raw scores are refused."""
        if self._settings.score_type == "raw":
            raise ValueError(
                f"{metric} needs probabilities or logits, but score_type is 'raw': "
                "such scores give an order and no probability"
            )
        return self._settings.score_type == "logit"

    def log_loss(self, average: Average = "auto") -> Value:
        """The mean negative log probability of the true label. With ``average``, one-vs-rest."""
        self._logits("log loss")
        formula = calibration.log_loss
        if self._settings.task == "multiclass" and average == "auto":
            return formula(self._bins(sketch=1)[0])
        return self._read(formula, average)

    def brier_score(self, average: Average = "auto") -> Value:
        """The mean squared error of the probabilities. With ``average``, one-vs-rest.

        As in scikit-learn, three or more classes are summed, which gives a range of 0 to 2.
        """
        self._logits("the Brier score")
        formula = calibration.brier_score
        if self._settings.task == "multiclass" and average == "auto":
            total = sum(map(formula, self._bins()))
            return total / 2 if self._settings.width == 2 else total
        return self._read(formula, average)

    def calibration_error(
        self,
        n_bins: int = 10,
        average: Average = "auto",
        *,
        strategy: calibration.Strategy = "uniform",
    ) -> Value:
        """The mean gap between predicted and observed rates, over ``n_bins`` groups of rows."""
        self._logits("calibration error")
        return self._read(lambda b: calibration.error(b, n_bins, strategy), average)


def _is_wide(width: Value) -> bool:
    wide = width > 2 * WARNING_HALF_WIDTH
    return wide if type(wide) is bool else bool(wide.any())


def checked_share(name: str, value: float) -> float:
    """A number above 0, up to 1."""
    if not 0 < value <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, not {value!r}")
    return float(value)


def _depth_of_caller() -> int:
    """The stack level of the first frame outside this package, for a warning."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, depth = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
