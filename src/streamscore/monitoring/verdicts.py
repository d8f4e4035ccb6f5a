"""When one group's alert starts to fire, and when it stops."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..formulas.intervals import Interval
from ..metrics.metric import WIDEST_USEFUL_INTERVAL
from .signals import Baseline, Reading, Signal
from .spread import Spread

_LASTING_DEVIATIONS = 1.0
"""A drop has lasted if the rows since the page are this far past the limit."""
_RECOVERY_DEVIATIONS = 2.0
"""A value that only hovers around its limit seldom clears it by this much."""
_DRAINED = 0.5
"""A window with under this share of the rows that it had at the page is running dry."""


class Outage(NamedTuple):
    """What is remembered from when an alert began to fire. Times are in microseconds."""

    since: int
    rows: int
    limit: float
    """It stays as it was, or a reference span would come to take the outage for normal."""
    baseline: Baseline
    """So does whatever drift is measured against, or an estimate goes by."""
    until: int | None = None
    """None while it goes on."""


class Evidence(NamedTuple):
    """A reading of the window from ``start``, and all that says how far it can be trusted."""

    signal: Signal
    reading: Reading
    start: int
    spread: Spread
    z: float
    """The deviations that chance is allowed."""

    def interval(self, z: float | None = None) -> Interval:
        """The reading's, allowing for correlated rows."""
        widened = self.spread.widened(self.z if z is None else z, self.signal.has_formula)
        if math.isnan(widened):
            return math.nan, math.nan
        lower, upper = self.reading.interval(widened)
        return float(lower), float(upper)

    def is_useful(self) -> bool:
        """Whether it says enough to vouch for anything."""
        if self.signal.is_metric and not self.reading.rows:
            return False
        lower, upper = self.interval(_RECOVERY_DEVIATIONS)
        return bool(upper - lower < (WIDEST_USEFUL_INTERVAL if self.signal.is_share else math.inf))


class Judge(NamedTuple):
    """Compares evidence with a limit."""

    sign: int
    """1 if the limit is a floor, and -1 if it is a ceiling."""

    def worse_end(self, interval: Interval) -> float:
        """The end of an interval that is nearer to failing."""
        return float(interval[0 if self.sign > 0 else 1])

    def better_end(self, interval: Interval) -> float:
        """The other."""
        return float(interval[1 if self.sign > 0 else 0])

    def is_better(self, value: float, other: float) -> bool:
        """No NaN is better or worse than anything."""
        return self.sign * (value - other) > 0

    def has_failed(self, evidence: Evidence, limit: float) -> bool:
        """Whether chance can explain neither a value past the limit, nor the lack of any value."""
        signal, reading, start, spread, z = evidence
        if not math.isnan(reading.value):
            return self.is_better(limit, self.better_end(evidence.interval()))
        if math.isnan(limit) or signal.has_baseline:  # The reference may be what has no rows.
            return False
        allowed = math.erfc(z / math.sqrt(2)) / 2
        return spread.chance_of_no_value(reading.rows, start, signal.is_share) < allowed

    def has_recovered(self, evidence: Evidence, outage: Outage) -> bool:
        """Whether the value is back, and neither chance nor a lack of rows explains that."""
        signal, reading, start, spread, _ = evidence
        if not evidence.is_useful() or self.is_better(outage.limit, reading.value):
            return False
        at_worst = self.worse_end(evidence.interval(_RECOVERY_DEVIATIONS))
        clear_of_limit = self.is_better(at_worst, outage.limit)
        if signal.is_metric and reading.rows < _DRAINED * outage.rows:
            return clear_of_limit and not signal.is_count
        during = None if signal.has_baseline else spread.mean_between(outage.since, start)
        if clear_of_limit or during is None:
            return True
        level, error = during
        margin = error * spread.widened(_LASTING_DEVIATIONS, signal.has_formula)
        has_lasted = self.is_better(outage.limit, level + self.sign * margin)
        return not has_lasted or self.is_better(self.worse_end(evidence.interval()), level)
