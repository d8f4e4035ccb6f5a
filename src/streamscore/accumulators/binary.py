"""Binary classification."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np

from ..inputs.columns import as_plain_array
from ..inputs.loose import MOST_LOOSE_ROWS, LooseRows
from ..state.settings import ScoreType, Settings
from ..state.state import State
from .curve_reads import CurveReads
from .express import Express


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

    def update(
        self, y_true: Any, y_score: Any = None, *, y_pred: Any = None, sample_weight: Any = None
    ) -> Self:
        with self._lock:
            if y_pred is None and sample_weight is None and self._short_cut(y_true, y_score):
                return self
            super().update(y_true, y_score, y_pred=y_pred, sample_weight=sample_weight)
            if self._state.facts != self._express.facts:
                self._express = Express(self._state)
            self._loose.allow(self._state.facts.negative)
        return self

    update.__doc__ = CurveReads.update.__doc__

    def _short_cut(self, y_true: Any, y_score: Any) -> bool:
        if isinstance(y_score, float):
            if len(self._loose.scores) >= MOST_LOOSE_ROWS:
                self._current()
            return self._loose.keep(y_true, y_score)
        labels = y_true if type(y_true) is np.ndarray else as_plain_array(y_true)
        scores = y_score if type(y_score) is np.ndarray else as_plain_array(y_score)
        return labels is not None and scores is not None and self._express.batch(labels, scores)

    def _hold(self, state: State) -> None:
        super()._hold(state)
        self._express, self._loose = Express(state), LooseRows(state.settings)

    def _current(self) -> State:
        if self._loose.scores:
            self._state.add(self._loose.drain())
        return super()._current()

    def _threshold_metrics(self) -> dict[str, float]:
        counts = {name: getattr(self, name)() for name in ("tp", "fp", "fn", "tn")}
        return counts | super()._threshold_metrics()
