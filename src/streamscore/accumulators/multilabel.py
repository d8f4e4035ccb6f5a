"""Multilabel classification."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from ..state.settings import Names, ScoreType, Settings
from .one_vs_rest import OneVsRest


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
        ranking: False keeps the confusion matrices alone.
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
