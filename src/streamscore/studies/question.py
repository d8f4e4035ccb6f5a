"""What the user wants judged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..accumulators.accumulator import Accumulator
from ..charts.chart import USUAL_LEVEL
from ..formulas.intervals import critical_value
from ..state.snapshot import UnreadableError


class LackedMetricError(UnreadableError):
    """A metric was asked for that the rows cannot give."""

    def __init__(self, reason: str, metric: str = "") -> None:
        super().__init__(reason)
        self.metric = metric


class Question(NamedTuple):
    """Which metrics to judge, if not the usual ones, and how surely."""

    metrics: Sequence[str] = ()
    level: float = USUAL_LEVEL

    def checked(self, template: Accumulator) -> Question:
        """With ``f1/*`` spelt out. Refuses a metric that these settings leave no way to judge."""
        critical_value(self.level)  # It refuses a wrong one.
        names = template.metric_names(self.metrics)
        for name in names:
            if not template.describe(name).has_influence:
                raise ValueError(f"{name} has no confidence interval to judge it by")
        return self._replace(metrics=names)

    def require_readable(self, rows: Accumulator) -> None:
        """Rows may lack a metric that their settings allow, as they do ROC-AUC without scores."""
        for name in self.metrics:
            try:
                rows.read(name)
            except UnreadableError as error:
                raise LackedMetricError(str(error), name) from None
