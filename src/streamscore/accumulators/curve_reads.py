"""Curves and thresholds of one binary problem."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from ..formulas import calibration, confusion, curves, thresholds
from ..formulas.confusion import Counts
from ..kernels.types import Floats
from ..state.settings import whole_number
from .accumulator import Accumulator
from .confusion_reads import checked_beta
from .operating_point import OperatingPoint, UnreachableError

Objective: TypeAlias = Literal["f1", "fbeta", "youden", "top_left", "cost", "precision", "recall"]

_REQUIREMENTS = {
    "min_recall": (confusion.recall, 1),
    "min_precision": (confusion.precision, 1),
    "max_fpr": (confusion.false_positive_rate, -1),
}


class ThresholdCounts(NamedTuple):
    """The exact counts of ``score >= threshold``, from the highest threshold to the lowest."""

    thresholds: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


class CurveReads(Accumulator):
    """Every threshold returned here gives exactly the stated counts on the raw rows."""

    def threshold_counts(self) -> ThresholdCounts:
        """The confusion counts at every threshold that the sketch can tell apart."""
        (bins,) = self._bins()
        return ThresholdCounts(curves.thresholds(bins), *curves.counts(bins))

    def roc_curve(
        self, *, drop_intermediate: bool = True, max_points: int | None = None
    ) -> curves.RocCurve:
        """``fpr, tpr, thresholds``, as in scikit-learn. ``max_points`` thins it for display."""
        (bins,) = self._bins()
        return curves.roc_curve(bins, drop_intermediate, _most(max_points))

    def precision_recall_curve(
        self, *, drop_intermediate: bool = False, max_points: int | None = None
    ) -> curves.PrecisionRecallCurve:
        """``precision, recall, thresholds``, as in scikit-learn."""
        (bins,) = self._bins()
        return curves.precision_recall_curve(bins, drop_intermediate, _most(max_points))

    def gain_curve(self, *, max_points: int | None = None) -> curves.GainCurve:
        """``fraction, gain, thresholds``. The lift is ``gain / fraction``."""
        return curves.gain_curve(self._bins()[0], _most(max_points))

    def reliability_curve(
        self, n_bins: int = 10, *, strategy: calibration.Strategy = "uniform"
    ) -> calibration.ReliabilityCurve:
        """``observed, predicted, weight`` for groups of equal width or of equal weight."""
        self._logits("a reliability curve")
        return calibration.reliability_curve(self._bins()[0], n_bins, strategy)

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """The confusion metrics at any threshold, as in ``m.at_threshold(0.8).precision()``."""
        if math.isnan(threshold):
            raise ValueError("threshold must be a number, not NaN")
        with self._lock:
            (bins,), formats = self._bins(), self._state.facts.number_formats
        cut = thresholds.cut(bins, float(threshold), formats)
        counts = curves.counts(bins)
        return OperatingPoint(self._settings, float(threshold), *(_at(counts, s) for s in cut))

    def best_threshold(
        self,
        objective: Objective = "f1",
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
            min_recall, min_precision, max_fpr: Requirements, for any objective.

        Raises:
            UnreachableError: No threshold meets the requirements.
        """
        if objective not in get_args(Objective):
            raise ValueError(f"objective must be one of {get_args(Objective)}, not {objective!r}")
        for name, value, owner in (
            ("beta", beta, "fbeta"),
            ("fp_cost", fp_cost, "cost"),
            ("fn_cost", fn_cost, "cost"),
        ):
            if (value is None) == (objective == owner):
                raise ValueError(f"{name}= and the objective {owner!r} go together")
            if value is not None and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value!r}")

        edges, *cells = self.threshold_counts()
        counts = Counts(*cells)
        allowed, asked = np.ones(len(edges), bool), []
        allowed[0] = objective == "cost"  # Flagging nothing is an answer only when it is cheapest.
        for name, limit in zip(_REQUIREMENTS, (min_recall, min_precision, max_fpr), strict=True):
            if limit is not None:
                if not 0 <= limit <= 1:
                    raise ValueError(f"{name} must be from 0 to 1, not {limit!r}")
                formula, sign = _REQUIREMENTS[name]
                values = sign * formula(counts)
                reach = sign * np.fmax.reduce(values[allowed], initial=np.nan)
                asked.append(f"{name}={limit} (the nearest is {reach:.4g})")
                allowed &= values >= sign * limit

        f_beta = 1.0 if beta is None else checked_beta(beta)
        merits = thresholds.merit(counts, objective, f_beta, fp_cost or 0.0, fn_cost or 0.0)
        step = thresholds.best_step(merits, allowed) if len(edges) > 1 else None
        if step is None or not (counts.tp[-1] or objective == "cost"):
            both = counts.tp[-1] and counts.fp[-1]
            reason = f"none meets {' and '.join(asked)}" if asked and both else None
            raise UnreachableError(f"no threshold: {reason or 'it takes rows of both classes'}")
        best = _at(counts, step)
        return OperatingPoint(self._settings, float(edges[step]), best, best, best)


def _at(counts: Counts, step: int) -> Counts:
    return Counts(*(float(cell[step]) for cell in counts))


def _most(max_points: int | None) -> int | None:
    return None if max_points is None else whole_number("max_points", max_points, 2, 2**62)
