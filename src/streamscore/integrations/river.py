"""river metrics, for ``progressive_val_score``, ``+`` groups and ``river.utils.Rolling``."""

from __future__ import annotations

from collections import deque
from typing import Any, ClassVar

from .. import Accumulator, BinaryMetrics
from ..extras import needs

with needs("river"):
    from river import metrics

LARGEST_WINDOW = 100_000
"""A sketch cannot forget a row, so ``revert`` recounts the rows. Past this many, none are kept."""


class Metric(metrics.base.ClassificationMetric):
    """Any metric that ``Accumulator.read`` knows, as a river metric.

    Args:
        template: An accumulator with the settings to use. By default ``BinaryMetrics()``.
        metric: The metric's name.
    """

    _default: ClassVar[str] = "roc_auc"

    def __init__(self, template: Accumulator | None = None, metric: str | None = None) -> None:
        self.template = BinaryMetrics() if template is None else template.empty()
        self.metric = metric or self._default
        self.template.read(self.metric)
        self._all = self.template.empty()
        self._rows: deque[tuple[Any, Any, float]] | None = deque()
        self._reverted = False

    def _row(self, y_true: Any, y_pred: Any, w: float) -> tuple[Any, Any, float]:
        """river's dicts as the label and scores of one row."""
        settings = self.template.settings
        if not isinstance(y_pred, dict):
            if settings.score_type != "probability" or not isinstance(y_pred, str | int):
                return y_true, y_pred, w
            y_pred = {y_pred: 1.0}  # A hard label.
        if settings.task == "binary":
            return y_true, y_pred.get(settings.positive, 0.0), w
        if unknown := y_pred.keys() - settings.positions.keys():
            raise ValueError(
                f"the model predicts {unknown.pop()!r}, which is not among the classes"
            )
        scores = [y_pred.get(label, 0.0) for label in settings.classes]
        if settings.task == "multiclass":
            return y_true, scores, w
        scores = [p.get(True, 0.0) if isinstance(p, dict) else p for p in scores]
        return [y_true[label] for label in settings.classes], scores, w

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        if not y_pred and isinstance(y_pred, dict):  # A model that has not learnt anything yet.
            return
        label, scores, _ = row = self._row(y_true, y_pred, w)
        self._all.update(label, scores, sample_weight=None if w == 1 else w)
        if self._rows is not None:
            self._rows.append(row)
            if len(self._rows) > LARGEST_WINDOW and not self._reverted:
                self._rows = None

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        if self._rows is None:
            raise ValueError(
                f"a river window can hold up to {LARGEST_WINDOW:,} rows; "
                "for more, use streamscore.Rolling or streamscore.Monitor"
            )
        if y_pred != {}:
            self._rows.remove(self._row(y_true, y_pred, w))
            self._reverted = True

    @property
    def accumulator(self) -> Accumulator:
        """The rows that count now, for reports, plots and merging."""
        if not self._reverted:
            return self._all
        if not self._rows:
            return self.template.empty()
        labels, scores, weights = map(list, zip(*self._rows, strict=True))
        return self.template.empty().update(labels, scores, sample_weight=weights)

    def get(self) -> float:
        return self.accumulator.read(self.metric)

    @property
    def bigger_is_better(self) -> bool:
        return self.template.describe(self.metric).higher_is_better

    @property
    def requires_labels(self) -> bool:
        return False

    def works_with(self, model: Any) -> bool:
        if self.template.settings.task == "multilabel":
            return metrics.multioutput.ExactMatch().works_with(model)
        return super().works_with(model) or (
            self.template.settings.task == "binary" and hasattr(model, "score_one")
        )

    def __repr__(self) -> str:
        return f"{self.metric}: {self.get():.4f}"


# river files a group's results under their class names, so the usual metrics each have a class.


class ROCAUC(Metric):
    """The area under the ROC curve."""


class AveragePrecision(Metric):
    """The area under the precision-recall curve."""

    _default = "average_precision"


class Precision(Metric):
    """Precision at the template's threshold."""

    _default = "precision"


class Recall(Metric):
    """Recall at the template's threshold."""

    _default = "recall"


class F1(Metric):
    """F1 at the template's threshold."""

    _default = "f1"
