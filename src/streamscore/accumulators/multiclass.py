"""Multiclass classification."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, cast

import numpy as np

from ..formulas import calibration
from ..formulas.confusion import Normalize, normalized
from ..kernels.codes import WEIGHT
from ..kernels.types import Array, Ints
from ..state.pair_cells import PairCells
from ..state.settings import Names, ScoreType, Settings
from .accumulator import as_counts
from .one_vs_rest import OneVsRest

_MOST_CLASSES_DENSE = 16_384
"""Its matrix takes 2 GB."""


class MulticlassMetrics(OneVsRest):
    """Streaming metrics for one true class per row. The highest score is the prediction.

    Args:
        classes: The number of classes, or their labels in the order of the scores' columns.
        names: What reports and plots call each class, as a list or a dict such as ``id2label``.
        score_type: ``"probability"``, ``"logit"`` (a softmax is applied to each row) or ``"raw"``.
        ignore_label: Rows with this true label, or any in a list, are left out, and such a class
            is in no average. NaN stands for missing labels.
        class_axis: The axis of the scores that holds the classes, if they have more than two.
        top_k: One ``k`` or several, to count for ``top_k_accuracy``.
        max_bins: The most bins to keep per class. None keeps every distinct score.
        ranking: False keeps only the confusion matrix and the log loss, for very many classes.
        loss: With ``ranking=False``, False leaves the log loss out too, which is quicker.
        soft_labels: Count a row of mixup or smoothed labels as its largest class.
        skip_nan: Leave out rows with a NaN score, and count them in ``skipped_rows``.

    >>> m = MulticlassMetrics(["cat", "dog", "owl"])
    >>> m.update(["cat", "owl"], [[0.7, 0.2, 0.1], [0.1, 0.5, 0.4]]).accuracy()
    0.5
    """

    def __init__(
        self,
        classes: int | Iterable[Any],
        *,
        names: Names = None,
        score_type: ScoreType = "probability",
        ignore_label: Any = None,
        class_axis: int | None = None,
        top_k: int | Iterable[int] | None = None,
        max_bins: int | Literal["auto"] | None = "auto",
        ranking: bool = True,
        loss: bool = True,
        soft_labels: bool = False,
        skip_nan: bool = False,
    ) -> None:
        super().__init__(
            Settings.checked(
                "multiclass",
                classes,
                names=names,
                score_type=score_type,
                ignore_label=ignore_label,
                class_axis=class_axis,
                top_k=top_k,
                max_bins=max_bins,
                ranking=ranking,
                loss=loss,
                soft_labels=soft_labels,
                skip_nan=skip_nan,
            )
        )

    def confusion_pairs(self) -> tuple[Ints, Ints, Array]:
        """The matrix's occupied cells: true positions, predicted positions and counts."""
        snapshot = self.snapshot(scores=False)
        pairs = cast(PairCells, snapshot.cells).pairs()
        counts = as_counts(pairs.sums[:, WEIGHT].copy(), snapshot)
        return pairs.true.copy(), pairs.predicted.copy(), counts

    def confusion_matrix(self, *, normalize: Normalize = None) -> Array:
        """A row for each true class and a column for each predicted one.

        ``normalize`` gives shares: of each ``"true"`` class, each ``"pred"`` one or of ``"all"``.
        """
        width = self.settings.width
        if width > _MOST_CLASSES_DENSE:
            raise ValueError(
                f"a matrix of {width:,} classes would take {8 * width**2 / 1e9:,.0f} GB (the limit "
                f"is {_MOST_CLASSES_DENSE:,} classes); use confusion_pairs()"
            )
        true, predicted, counts = self.confusion_pairs()
        matrix = np.zeros((width, width), counts.dtype)
        matrix[true, predicted] = counts
        return normalized(matrix, normalize)

    def reliability_curve(
        self, n_bins: int = 10, *, strategy: calibration.Strategy = "uniform"
    ) -> calibration.ReliabilityCurve:
        """``observed, predicted, weight`` of the top label: accuracy against highest probability.

        ``for_class(label)`` has the curve of one class against the rest.
        """
        (bins,) = self.snapshot().top_label_bins()
        return calibration.reliability_curve(bins, n_bins, strategy)

    def top_k_accuracy(self, k: int | None = None) -> float:
        """The share of rows whose true class is among the ``k`` highest scores."""
        return float(self._value("top_k_accuracy", k=k))
