"""river metrics, for ``progressive_val_score``, ``+`` groups and ``river.utils.Rolling``."""

from __future__ import annotations

import functools
import math
from collections import deque
from typing import Any, ClassVar

import numpy as np

from .. import Accumulator, BinaryMetrics, Readout
from ..extras import needs

with needs("river"):
    from river import compose, metrics

LARGEST_WINDOW = 100_000
"""A sketch cannot forget a row, so ``revert`` recounts the rows. Past this many, none are kept."""
_CERTAIN = 1e30
"""The logit or raw score that stands for a predicted label: beyond any threshold, yet finite."""


class Metric(metrics.base.ClassificationMetric):
    """Any one metric of an accumulator, as a river metric.

    It asks a model for probabilities, or for labels if the model gives nothing else.

    Args:
        template: An accumulator with the settings to use. By default ``BinaryMetrics()``.
        metric: A name or a function of the accumulator, as for ``Readout``.
        higher_is_better: For a function, if river is to choose between models by it.
    """

    _default: ClassVar[str] = "roc_auc"
    # Pickles from earlier releases lack these two.
    higher_is_better: bool | None = None
    _asks_for_labels = False

    def __init__(
        self,
        template: Accumulator | None = None,
        metric: Any = None,
        higher_is_better: bool | None = None,
    ) -> None:
        self.template = BinaryMetrics() if template is None else template.empty()
        self.metric = metric or self._default
        self.higher_is_better = higher_is_better
        if len(names := self._readout.names) != 1:
            raise ValueError(f"a river metric is one number, not {names}; join several with +")
        self._all = self.template.empty()
        self._rows: deque[tuple[Any, Any, float]] | None = deque()
        self._reverted = False

    @functools.cached_property
    def _readout(self) -> Readout:
        """Of the metric alone, without the count of skipped rows."""
        return Readout(self.template.empty(skip_nan=False), self.metric)

    @property
    def _name(self) -> str:
        return self._readout.names[0]

    def _row(self, y_true: Any, y_pred: Any, w: float) -> tuple[Any, Any, float]:
        """river's labels and dicts as the label and scores of one row."""
        settings = self.template.settings
        if settings.task == "multilabel":
            # A stream may have more labels than are scored.
            known = {label: y for label, y in y_true.items() if label in settings.positions}
            scores = [self._score(p) for p in self._in_order(y_pred, absent=None)]
            return self._in_order(known, absent=None), scores, w
        if settings.task == "binary":
            return y_true, self._score(y_pred), w
        if isinstance(y_pred, dict):
            return y_true, self._in_order(y_pred, absent=0.0), w
        if self._is_label(y_pred):
            return y_true, self._in_order({y_pred: self._sure(True)}, self._sure(False)), w
        return y_true, y_pred, w

    def _score(self, y_pred: Any) -> Any:
        """The positive label's score, from a dict of probabilities, a label or a score."""
        settings = self.template.settings
        spellings = [settings.positive]
        if settings.task == "binary" and settings.names:
            spellings.append(settings.names[settings.positive_column()])
        if isinstance(y_pred, dict):
            return next((y_pred[label] for label in spellings if label in y_pred), 0.0)
        if y_pred is None or self._is_label(y_pred):
            return self._sure(y_pred in spellings)
        return y_pred

    def _is_label(self, y_pred: Any) -> bool:
        if self._asks_for_labels or isinstance(y_pred, str | bool | np.bool_):
            return True
        # An anomaly detector's raw score may be a whole number too.
        settings = self.template.settings
        may_be_a_score = settings.task == "binary" and settings.score_type != "probability"
        return isinstance(y_pred, int | np.integer) and not may_be_a_score

    def _sure(self, predicted: bool) -> float:
        """The score of a class that was, or was not, the predicted label."""
        if self.template.settings.score_type == "probability":
            return float(predicted)
        return _CERTAIN if predicted else -_CERTAIN

    def _in_order(self, by_class: dict[Any, Any], absent: Any) -> list[Any]:
        """A dict's values in the order of the template's classes."""
        settings = self.template.settings
        values = [absent] * settings.width
        for label, value in by_class.items():
            if label not in settings.positions:
                raise ValueError(f"the model predicts {label!r}, which is not among the classes")
            values[settings.positions[label]] = value
        return values

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        if _is_no_prediction(y_pred):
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
        if not _is_no_prediction(y_pred):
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
        return self._readout.read(self.accumulator)[self._name]

    @property
    def bigger_is_better(self) -> bool:
        for known in (self.higher_is_better, self._readout.higher_is_better(self._name)):
            if known is not None:
                return known
        raise ValueError(f"pass higher_is_better= to say which way {self._name!r} improves")

    def is_better_than(self, other: Any) -> bool:
        if math.isnan(other.get()):  # Or else an undefined value would stay the best for ever.
            return not math.isnan(self.get())
        return super().is_better_than(other)

    @property
    def requires_labels(self) -> bool:
        return self._asks_for_labels

    def works_with(self, model: Any) -> bool:
        """Whether the model can be scored. river asks this first, and then ``requires_labels``."""
        task = self.template.settings.task
        if task == "multilabel":
            is_classifier = metrics.multioutput.ExactMatch().works_with(model)
        else:
            is_classifier = super().works_with(model)
        if not is_classifier:
            return task == "binary" and hasattr(model, "score_one")
        gives_probabilities = _gives_probabilities(model)
        self._asks_for_labels = not gives_probabilities and self._labels_suffice()
        return gives_probabilities or self._asks_for_labels

    def _labels_suffice(self) -> bool:
        """Whether the metric needs neither scores nor a threshold of its own."""
        settings = self.template.settings
        if settings.task != "multiclass":
            usual = self.template.empty(threshold=None).settings.threshold
            if settings.threshold != usual:
                return False
        try:
            without_scores = self.template.empty(ranking=False, loss=False)
            Readout(without_scores, self.metric).read(without_scores)
        except ValueError:
            return False
        return True

    def __repr__(self) -> str:
        return f"{self._name}: {self.get():.4f}"


def _is_no_prediction(y_pred: Any) -> bool:
    """Whether this is from a model that has not learnt anything yet."""
    return y_pred is None or (isinstance(y_pred, dict) and not y_pred)


def _gives_probabilities(model: Any) -> bool:
    """Every classifier has ``predict_proba_one``, so only a call tells. A fresh clone takes it."""
    while isinstance(model, compose.Pipeline):
        *_, model = model.steps.values()
    try:
        model.clone().predict_proba_one({})
    except Exception as error:  # Any other complaint is about the lack of features or of training.
        return not isinstance(error, NotImplementedError)
    return True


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
