"""When one group's alert starts to fire, and when it stops."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, TypeAlias

from ..formulas.intervals import Interval
from .signals import Baseline, Reading, Signal
from .spread import Spread

AlertState: TypeAlias = Literal["ok", "firing", "not_enough_data"]

_LASTING_DEVIATIONS = 1.0
"""A drop has lasted if the rows since the page are this far past the limit."""
_RECOVERY_DEVIATIONS = 2.0
"""A value that only hovers around its limit seldom clears it by this much."""
_WIDEST_USEFUL_INTERVAL = 0.4
"""For a share, at those deviations. One that spans this much cannot vouch for a model."""


class Outage(NamedTuple):
    """What is remembered from when an alert began to fire."""

    since: float
    """In seconds since 1970."""
    limit: float
    """It stays as it was, or a reference span would come to take the outage for normal."""
    baseline: Baseline
    """So does whatever drift is measured against."""
    over_at: float = math.inf


class Evidence(NamedTuple):
    """A reading, and all that it takes to say how far it can be trusted."""

    signal: Signal
    reading: Reading
    spread: Spread
    z: float
    """The deviations that chance is allowed."""

    def interval(self, z: float | None = None) -> Interval:
        """The reading's, allowing for correlated rows."""
        widened = self.spread.widened(z or self.z, self.signal.has_formula)
        if math.isnan(widened):
            return math.nan, math.nan
        lower, upper = self.reading.interval(widened)
        return float(lower), float(upper)

    def is_useful(self) -> bool:
        """Whether it says enough to vouch for anything."""
        lower, upper = self.interval(_RECOVERY_DEVIATIONS)
        return bool(
            upper - lower <= (_WIDEST_USEFUL_INTERVAL if self.signal.is_share else math.inf)
        )


class Judge(NamedTuple):
    """Compares evidence with a limit."""

    sign: int
    """1 if the limit is a floor, and -1 if it is a ceiling."""

    def worse(self, interval: Interval) -> float:
        """The end of an interval that is nearer to failing."""
        return float(interval[0 if self.sign > 0 else 1])

    def is_better(self, value: float, other: float) -> bool:
        """Whether ``value`` is better than ``other``. No NaN is better or worse."""
        return self.sign * (value - other) > 0

    def has_failed(self, evidence: Evidence, limit: float, start: float) -> bool:
        """Whether chance can explain neither a value past the limit, nor the lack of any value."""
        signal, reading, spread, z = evidence
        if not math.isnan(reading.value):
            return self.is_better(limit, self.worse(evidence.interval()[::-1]))
        allowed = math.erfc(z / math.sqrt(2)) / 2
        return spread.chance_of_no_value(reading.rows, start, signal.is_share) < allowed

    def has_recovered(self, evidence: Evidence, outage: Outage, start: float) -> bool:
        """Whether the value is back. If the drop has lasted, chance must not explain that."""
        signal, reading, spread, _ = evidence
        if not evidence.is_useful() or self.is_better(outage.limit, reading.value):
            return False
        during = spread.mean_between(outage.since, start) if signal.has_own_blocks else None
        if during is None:
            return True
        level, error = during
        margin = error * spread.widened(_LASTING_DEVIATIONS, signal.has_formula)
        if not self.is_better(outage.limit, level + self.sign * margin):
            return True
        clear_of_limit = self.is_better(
            self.worse(evidence.interval(_RECOVERY_DEVIATIONS)), outage.limit
        )
        return clear_of_limit or self.is_better(self.worse(evidence.interval()), level)
