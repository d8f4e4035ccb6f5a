"""Binary classification."""

from __future__ import annotations

from typing import Any, Literal

from ..state.settings import ScoreType, Settings
from .curve_reads import CurveReads


class BinaryMetrics(CurveReads):
    """Streaming metrics for one score per row and two classes.

    Args:
        score_type: ``"probability"``, ``"logit"``, or ``"raw"`` for any other score.
        threshold: A row is predicted positive if ``score >= threshold``. The default is 0.5 for
            probabilities and 0 for logits. Raw scores have none.
        pos_label: The positive label, if the labels are not 0/1, -1/+1 or booleans.
        ignore_label: Rows with this true label are left out.
        max_bins: The most bins to keep; 65,536 by default. None keeps every distinct score.
        ranking: False keeps the confusion matrix alone.

    >>> m = BinaryMetrics().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> m.roc_auc(), m.recall()
    (0.75, 0.5)
    """

    def __init__(
        self,
        *,
        score_type: ScoreType = "probability",
        threshold: float | None = None,
        pos_label: Any = None,
        ignore_label: Any = None,
        max_bins: int | Literal["auto"] | None = "auto",
        ranking: bool = True,
    ) -> None:
        super().__init__(
            Settings.checked(
                "binary",
                score_type=score_type,
                threshold=threshold,
                pos_label=pos_label,
                ignore_label=ignore_label,
                max_bins=max_bins,
                ranking=ranking,
            )
        )

    def _threshold_metrics(self) -> dict[str, float]:
        counts = {name: getattr(self, name)() for name in ("tp", "fp", "fn", "tn")}
        return counts | super()._threshold_metrics()
