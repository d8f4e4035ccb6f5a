"""A monitor's figures that are not metrics: how many rows there are, and how many were flagged."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..formulas.confusion import ratio
from ..formulas.intervals import Interval, binomial, poisson
from ..formulas.whole_task import class_counts
from ..state.settings import Settings
from ..state.snapshot import Readable

COUNTS, SHARES = ("rows", "served_rows"), ("coverage", "flagged_share")
TRAFFIC = (*COUNTS, *SHARES)
OF_SERVED_ROWS = ("served_rows", "flagged_share")
"""Those that wait for no label."""


def can_flag(settings: Settings) -> bool:
    """Whether each row is flagged or not."""
    return settings.task == "binary" and settings.threshold is not None


def check_traffic_name(name: str, settings: Settings) -> None:
    """Refuse a figure that these settings do not have."""
    if name == "flagged_share" and not can_flag(settings):
        raise ValueError("flagged_share needs a binary task with a threshold")


def flagged_share(served: Readable[Any]) -> Any:
    """The share of the weight that is predicted positive, or NaN in a task that flags nothing."""
    if not can_flag(served.settings):
        return np.full(np.shape(served.rows), np.nan)
    c = class_counts(served).pooled()
    return ratio(c.tp + c.fp, sum(c))


class Traffic(NamedTuple):
    """Of one window, or as arrays of many. Without ``observe``, labelled rows count as served."""

    rows: Any
    served_rows: Any
    coverage: Any
    flagged_share: Any

    def interval(self, name: str, z: float) -> Interval:
        """One figure's confidence interval, of ``z`` deviations."""
        value = getattr(self, name)
        if name in COUNTS:
            return poisson(value, z)
        return binomial(np.minimum(value, 1.0), self.served_rows, z)
