"""A threshold chosen after the fact, with the metrics that it gives."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..formulas.confusion import Counts, Normalize, normalized
from ..kernels.codes import CELLS, PREDICTIONS, SUMS_PER_ROW, UNDECIDED, WEIGHT
from ..kernels.types import Floats
from ..metrics.reading import read_value
from ..metrics.table import find_metric, find_with_options
from ..state.facts import Facts
from ..state.label_cells import LabelCells
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from .confusion_metrics import ConfusionMetrics
from .report import format_value


class OperatingPoint(ConfusionMetrics):
    """The confusion metrics of ``score >= threshold``.

    They are exact unless the threshold falls inside a bin or node. Then ``exact`` is False, and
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

    def snapshot(self, *, scores: bool = True) -> Snapshot:
        """The weights in the four cells. There are no bins."""
        return self._snapshot_of(self._counts)

    def _snapshot_of(self, counts: Counts) -> Snapshot:
        sums = np.zeros((2, PREDICTIONS, SUMS_PER_ROW))
        sums[:, :UNDECIDED, WEIGHT] = counts.matrix()
        cells = LabelCells(self._settings, sums.reshape(CELLS, SUMS_PER_ROW))
        return Snapshot(self._settings, Facts(unscored=True), cells, ())

    def confusion_matrix(self, *, normalize: Normalize = None) -> Floats:
        """``[[TN, FP], [FN, TP]]``."""
        return normalized(self._counts.matrix(), normalize)

    def bounds(self, name: str, *args: Any) -> tuple[float, float]:
        """A range that is certain to hold the exact value, as in ``bounds("f2")``."""
        metric, options = find_with_options(name) or (find_metric(name), {})
        if metric is None or metric.needs_scores or "binary" not in metric.tasks:
            raise ValueError(f"{name!r} is not a metric of the confusion matrix")
        arguments = list(args)
        if metric.parameter and not options:  # As in bounds("fbeta", 2).
            if not arguments:
                raise ValueError(f"{name} needs a value, as in {metric.example_names[0]!r}")
            options = {metric.parameter.keyword: arguments.pop(0)}
        average: Any = arguments[0] if arguments else "auto"
        values = []
        # Each metric is monotone in TP and in FP, so its extremes lie at the corners.
        for positives, negatives in itertools.product(self._extremes, repeat=2):
            corner = Counts(positives.tp, negatives.fp, positives.fn, negatives.tn)
            values.append(read_value(metric, self._snapshot_of(corner), average, **options))
        defined = [value for value in values if not math.isnan(value)] or [math.nan]
        if name == "mcc" and len(defined) < len(values):
            defined.append(0.0)  # What it tends to as all rows, or none, come to be flagged.
        return min(defined), max(defined)

    def __repr__(self) -> str:
        names = ("precision", "recall", "f1", "false_positive_rate")
        shown = ", ".join(f"{name}={format_value(name, self._value(name))}" for name in names)
        return f"<OperatingPoint: threshold={self.threshold!r}, {shown}, exact={self.exact}>"
