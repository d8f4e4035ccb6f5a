"""Multilabel classification."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, Literal

from ..formulas.thresholds import Objective, UnreachableError
from ..inputs.vocabulary import Vocabulary
from ..state.labels import Label
from ..state.settings import Names, ScoreType, Settings
from .binary import BinaryMetrics
from .one_vs_rest import OneVsRest

_BELOW_ALL, _ABOVE_ALL = -0.02, 1.02
"""Thresholds that the constructor takes, and that flag every probability or none."""


class MultilabelMetrics(OneVsRest):
    """Streaming metrics for rows that have a 0 or 1, and a score, for each of several labels.

    Args:
        labels: The number of labels, or their names in the order of the columns.
        names: What reports and plots call each label, as a list or a dict such as ``id2label``.
        score_type: ``"probability"``, ``"logit"`` or ``"raw"``.
        threshold: One threshold, or a list or dict with one per label.
            The default is as for ``BinaryMetrics``.
        ignore_label: Entries with this true value, or any in a list, are left out. The rest of
            their row counts. NaN stands for missing entries.
        class_axis: The axis that holds the labels, if there are more than two.
        max_bins: The most bins to keep per label. None keeps every distinct score.
        ranking: False keeps only the confusion matrices and the log loss.
        loss: With ``ranking=False``, False leaves the log loss out too, which is quicker.
        soft_labels: Count a mixup or smoothed entry as the nearer of 0 and 1.
        skip_nan: Leave out rows with a NaN score, and count them in ``skipped_rows``.

    >>> m = MultilabelMetrics(["news", "sport"])
    >>> m.update([[1, 0], [1, 1]], [[0.9, 0.2], [0.6, 0.4]]).hamming_loss()
    0.25
    """

    def __init__(
        self,
        labels: int | Iterable[Any],
        *,
        names: Names = None,
        score_type: ScoreType = "probability",
        threshold: float | Iterable[float] | None = None,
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
                "multilabel",
                labels,
                names=names,
                score_type=score_type,
                threshold=threshold,
                ignore_label=ignore_label,
                class_axis=class_axis,
                max_bins=max_bins,
                ranking=ranking,
                loss=loss,
                soft_labels=soft_labels,
                skip_nan=skip_nan,
            )
        )

    def hamming_loss(self) -> float:
        """The share of all entries that are wrong."""
        return float(self._value("hamming_loss"))

    def subset_accuracy(self) -> float:
        """The share of rows that are right in every label. The same as ``accuracy``."""
        return self.accuracy()

    def best_thresholds(
        self,
        objective: Objective = "f1",
        *,
        beta: float | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        max_fpr: float | None = None,
        default: float | None = None,
    ) -> dict[Label, float]:
        """Each label's ``BinaryMetrics.best_threshold``, as a dict that ``threshold=`` takes.

        Raises:
            UnreachableError: A label has no positives or cannot meet the requirements, and there
                is no ``default`` to give it.
        """
        snapshot, thresholds = self.snapshot(), {}
        for position, label in enumerate(self.classes):
            alone = BinaryMetrics.holding(snapshot.for_class(position), Vocabulary())
            try:
                best = alone.best_threshold(
                    objective,
                    beta=beta,
                    fp_cost=fp_cost,
                    fn_cost=fn_cost,
                    min_recall=min_recall,
                    min_precision=min_precision,
                    max_fpr=max_fpr,
                )
                thresholds[label] = _as_setting(best.threshold, self.settings.score_type)
            except UnreachableError as error:
                if default is None:
                    raise UnreachableError(
                        f"the label {label!r} has {error}; pass default= for such labels"
                    ) from None
                thresholds[label] = float(default)
        return thresholds


def _as_setting(threshold: float, score_type: ScoreType) -> float:
    """A threshold that flags the same rows, within the range that the constructor allows."""
    if math.isnan(threshold):
        raise UnreachableError("no threshold: it is best to flag nothing, but a score is infinite")
    if score_type == "probability":
        return min(max(threshold, _BELOW_ALL), _ABOVE_ALL)
    return threshold
