"""Binary classification."""

from __future__ import annotations

import math
from typing import Any, Literal

from ..formulas import calibration, curves, thresholds
from ..state.bins import Bins
from ..state.resolved import resolved, resolved_for_quantiles
from ..state.settings import Names, ScoreType, Settings
from .accumulator import Accumulator
from .operating_point import OperatingPoint


class BinaryMetrics(Accumulator):
    """Streaming metrics for one score per row and two classes.

    Args:
        names: What to call the labels 0 and 1, as a list or a dict. Labels may then be given by
            name, and ``pos_label`` too.
        score_type: ``"probability"``, ``"logit"``, or ``"raw"`` for any other score.
        threshold: A row is predicted positive if ``score >= threshold``. The default is 0.5 for
            probabilities and 0 for logits. Raw scores have none.
        pos_label: The positive label, if the labels are not 0/1, -1/+1 or booleans.
        ignore_label: Rows with this true label, or any in a list, are left out. NaN stands for
            missing labels.
        class_axis: The axis that holds both classes, for scores or one-hot labels that have one.
        max_bins: The most bins to keep; 65,536 by default. None keeps every distinct score.
        ranking: False keeps only the confusion matrix and the log loss.
        loss: With ``ranking=False``, False leaves the log loss out too, which is quicker.
        soft_labels: Count a mixup or smoothed label as the nearer of 0 and 1.
        skip_nan: Leave out rows with a NaN score, and count them in ``skipped_rows``.

    >>> m = BinaryMetrics().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> m.roc_auc(), m.recall()
    (0.75, 0.5)
    """

    def __init__(
        self,
        *,
        names: Names = None,
        score_type: ScoreType = "probability",
        threshold: float | None = None,
        pos_label: Any = None,
        ignore_label: Any = None,
        class_axis: int | None = None,
        max_bins: int | Literal["auto"] | None = "auto",
        ranking: bool = True,
        loss: bool = True,
        soft_labels: bool = False,
        skip_nan: bool = False,
    ) -> None:
        super().__init__(
            Settings.checked(
                "binary",
                names=names,
                score_type=score_type,
                threshold=threshold,
                pos_label=pos_label,
                ignore_label=ignore_label,
                class_axis=class_axis,
                max_bins=max_bins,
                ranking=ranking,
                loss=loss,
                soft_labels=soft_labels,
                skip_nan=skip_nan,
            )
        )

    def _bins(self) -> Bins:
        return resolved(self.snapshot().class_bins()[0])

    def threshold_counts(self) -> curves.ThresholdCounts:
        """The confusion counts at every threshold that the sketch can tell apart."""
        bins = self._bins()
        return curves.ThresholdCounts(curves.thresholds(bins), *curves.counts(bins))

    def roc_curve(
        self, *, drop_intermediate: bool = True, max_points: int | None = None
    ) -> curves.RocCurve:
        """``fpr, tpr, thresholds``, as in scikit-learn. ``max_points`` thins it for display."""
        return curves.roc_curve(self._bins(), drop_intermediate, max_points)

    def precision_recall_curve(
        self, *, drop_intermediate: bool = False, max_points: int | None = None
    ) -> curves.PrecisionRecallCurve:
        """``precision, recall, thresholds``, as in scikit-learn."""
        return curves.precision_recall_curve(self._bins(), drop_intermediate, max_points)

    def gain_curve(self, *, max_points: int | None = None) -> curves.GainCurve:
        """``fraction, gain, thresholds``. The lift is ``gain / fraction``."""
        return curves.gain_curve(self._bins(), max_points)

    def reliability_curve(
        self, n_bins: int = 10, *, strategy: calibration.Strategy = "uniform"
    ) -> calibration.ReliabilityCurve:
        """``observed, predicted, weight`` for groups of equal width or of equal weight."""
        (bins,) = self.snapshot().probability_bins()
        return calibration.reliability_curve(bins, n_bins, strategy)

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """The confusion metrics at any threshold, as in ``m.at_threshold(0.8).precision()``."""
        if math.isnan(threshold):
            raise ValueError("threshold must be a number, not NaN")
        snapshot = self.snapshot()
        bins = resolved_for_quantiles(snapshot.class_bins()[0])
        cut = thresholds.cut(bins, float(threshold), snapshot.facts.number_formats)
        return OperatingPoint(self.settings, float(threshold), *cut)

    def best_threshold(
        self,
        objective: thresholds.Objective = "f1",
        *,
        beta: float | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        max_fpr: float | None = None,
    ) -> OperatingPoint:
        """The threshold that does best on ``objective`` among those that meet the requirements.

        Args:
            objective: ``"f1"``; ``"fbeta"`` with ``beta``; ``"youden"`` (recall less false
                positive rate); ``"top_left"`` (nearest to that corner of the ROC plot);
                ``"cost"`` with ``fp_cost`` and ``fn_cost``; ``"precision"``; or ``"recall"``.
            min_recall, min_precision, max_fpr: Requirements, for any objective. They hold on the
                raw rows even if the result is not ``exact``.

        Raises:
            UnreachableError: No threshold meets the requirements.
        """
        snapshot = self.snapshot()
        bins = resolved(snapshot.class_bins()[0])
        steps = curves.counts(bins)
        parameters = {"beta": beta, "fp_cost": fp_cost, "fn_cost": fn_cost}
        requirements = {
            "min_recall": min_recall,
            "min_precision": min_precision,
            "max_fpr": max_fpr,
        }
        step = thresholds.best_step(bins, steps, objective, parameters, requirements)
        threshold = float(curves.thresholds(bins)[step])
        if step == 0:  # It flags nothing, and may be NaN.
            return OperatingPoint(self.settings, threshold, *[steps.at(0)] * 3)
        cut = thresholds.cut(bins, threshold, snapshot.facts.number_formats)
        return OperatingPoint(self.settings, threshold, *cut)
