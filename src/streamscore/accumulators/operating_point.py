"""A threshold chosen after the fact, with the metrics that it gives."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..formulas.confusion import Counts
from ..kernels.types import Floats
from ..state.settings import Settings
from .confusion_reads import Confusion, ConfusionReads
from .report import format_value


class UnreachableError(ValueError):
    """No threshold meets the requirement."""


class OperatingPoint(ConfusionReads):
    """The confusion metrics of ``score >= threshold``.

    They are exact unless the threshold falls inside a bin. Then ``exact`` is False, and
    ``bounds`` gives each metric's range.
    """

    def __init__(
        self, settings: Settings, threshold: float, likely: Counts, least: Counts, most: Counts
    ) -> None:
        self.threshold = threshold
        self.exact = least == most
        self._settings = settings
        self._counts = likely
        self._extremes = least, most

    def _confusion(self) -> Confusion:
        tp, fp, fn, tn = self._counts
        return Confusion(self._settings, Counts(*np.array(self._counts)[:, None]), fp + fn, tp + tn)

    def confusion_matrix(self) -> Floats:
        """``[[TN, FP], [FN, TP]]``."""
        tp, fp, fn, tn = self._counts
        return np.array([[tn, fp], [fn, tp]])

    def bounds(self, name: str, *args: Any) -> tuple[float, float]:
        """A range that is certain to hold the exact value, as in ``bounds("fbeta", 2)``."""
        if name.startswith("_") or not hasattr(ConfusionReads, name):
            raise ValueError(f"{name!r} is not a metric of the confusion matrix")
        values = []
        # Each metric is monotone in TP and in FP, so its extremes lie at the corners.
        for positives, negatives in itertools.product(self._extremes, repeat=2):
            c = Counts(positives.tp, negatives.fp, positives.fn, negatives.tn)
            corner = OperatingPoint(self._settings, self.threshold, c, c, c)
            values.append(getattr(corner, name)(*args))
        defined = [value for value in values if not math.isnan(value)] or [math.nan]
        if name == "mcc" and len(defined) < len(values):
            defined.append(0.0)  # What it tends to as all rows, or none, come to be flagged.
        return min(defined), max(defined)

    def __repr__(self) -> str:
        names = ("precision", "recall", "f1", "false_positive_rate")
        shown = ", ".join(f"{name}={format_value(name, getattr(self, name)())}" for name in names)
        return f"<OperatingPoint: threshold={self.threshold!r}, {shown}, exact={self.exact}>"
