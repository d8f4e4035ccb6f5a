"""Alerts that fire only when the sampling error cannot explain what was seen."""

from __future__ import annotations

import datetime as dt
import logging
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from ..accumulators.accumulator import Accumulator
from ..inputs.keys import Key
from ..inputs.times import Duration
from ..kernels.locks import new_lock
from .monitor import Monitor

AlertState: TypeAlias = Literal["ok", "firing", "not_enough_data"]

_WIDEST_USEFUL_INTERVAL = 0.5
"""One that spans half of all possible values cannot vouch for a model."""
_log = logging.getLogger("streamscore.alerts")
logging.getLogger("streamscore").addHandler(logging.NullHandler())


class AlertStatus(NamedTuple):
    """The outcome of one check, for one group or (``group`` is None) for all rows."""

    name: str
    group: Key | None
    state: AlertState
    value: float
    interval: tuple[float, float]
    limit: float
    rows: int


class Alert:
    """Watches a metric in a monitor's latest window. Give one of floor, ceiling and reference.

    It fires when the whole confidence interval is on the wrong side of the limit. Otherwise it is
    ``"ok"``, or ``"not_enough_data"`` while the interval is undefined or over 0.5 wide.

    Args:
        monitor: The monitor to read.
        metric: A name that ``confidence_interval`` takes.
        window: How much of the latest time to judge.
        floor: The lowest acceptable value.
        ceiling: The highest acceptable value, for error rates.
        reference: What to compare with: an accumulator, or the length of the window just before
            this one. The limit is the worse end of its own interval.
        tolerance: How far past the floor, ceiling or reference is still acceptable.
        delay: End the window this long ago, where the labels have arrived.
        by_group: Judge each group by itself.
        false_alarms: The most checks that may fire by chance, over all groups together, when the
            true value sits right at the limit.
        name: The name in logs and in Prometheus.
        on_change: Called with each status that differs in state from the one before. By default
            changes go to the ``streamscore.alerts`` logger.
    """

    STATES: tuple[AlertState, ...] = get_args(AlertState)

    def __init__(
        self,
        monitor: Monitor[Any],
        metric: str,
        window: Duration,
        *,
        floor: float | None = None,
        ceiling: float | None = None,
        reference: Accumulator | Duration | None = None,
        tolerance: float = 0.0,
        delay: Duration | None = None,
        by_group: bool = False,
        false_alarms: float = 0.005,
        name: str | None = None,
        on_change: Callable[[AlertStatus], object] | None = None,
    ) -> None:
        if sum(limit is not None for limit in (floor, ceiling, reference)) != 1:
            raise ValueError("give exactly one of floor, ceiling and reference")
        for argument, value in (("floor", floor), ("ceiling", ceiling), ("tolerance", tolerance)):
            if value is not None and not 0 <= value <= 1:
                raise ValueError(f"{argument} must be from 0 to 1, not {value!r}")
        if not 0 < false_alarms < 0.5:
            raise ValueError(f"false_alarms must lie between 0 and 0.5, not {false_alarms!r}")
        template = monitor.template
        template.confidence_interval(metric)  # Mistakes should show now, and not at night.
        earlier = None if isinstance(reference, Accumulator) else reference
        monitor.check_spans(delay=delay, window=window, reference=earlier)

        self.name = name or (f"{metric}_{window}_by_group" if by_group else f"{metric}_{window}")
        self._monitor, self._metric, self._window = monitor, metric, window
        self._limit = ceiling if floor is None else floor
        self._reference = reference.copy() if isinstance(reference, Accumulator) else reference
        worse_is_higher = not template.describe(metric).higher_is_better
        self._sign = -1 if ceiling is not None or (reference is not None and worse_is_higher) else 1
        self._tolerance, self._by_group, self._false_alarms = tolerance, by_group, false_alarms
        self._on_change = on_change or _write_to_log
        self._delay = delay
        self.statuses: list[AlertStatus] = []
        """The outcome of the latest check."""
        self._states: dict[Key | None, AlertState] = {}
        self._lock = new_lock(delays_forks=False)

    def check(self, end: Any = None) -> list[AlertStatus]:
        """Judge the window that ends ``delay`` before ``end`` or now. A status per group."""
        with self._lock:
            self.statuses = []
            groups: list[Any] = self._monitor.groups() if self._by_group else [None]
            end = self._monitor.before(self._delay, end)
            level = 1 - 2 * self._false_alarms / max(1, len(groups))
            self.statuses = statuses = [self._judge(group, end, level) for group in groups]
            changed = [
                s for s in statuses if s.state != self._states.get(s.group, "not_enough_data")
            ]
            for status in changed:
                self._on_change(status)  # If this raises, the change is reported again next time.
                self._states[status.group] = status.state
        return statuses

    def _judge(self, group: Key | None, end: dt.datetime, level: float) -> AlertStatus:
        m = self._monitor.window(self._window, end, group)
        lower, upper = m.confidence_interval(self._metric, level)
        limit = self._reference_limit(group, end, level) if self._limit is None else self._limit
        limit -= self._sign * self._tolerance
        state: AlertState = "ok"
        best_case = upper if self._sign > 0 else lower
        if self._sign * (best_case - limit) < 0:
            state = "firing"
        elif math.isnan(limit) or not upper - lower <= _WIDEST_USEFUL_INTERVAL:
            state = "not_enough_data"
        return AlertStatus(
            self.name, group, state, m.read(self._metric), (lower, upper), limit, m.rows
        )

    def _reference_limit(self, group: Key | None, end: dt.datetime, level: float) -> float:
        reference: Any = self._reference
        if not isinstance(reference, Accumulator):
            start = self._monitor.before(self._window, end)
            reference = self._monitor.window(reference, start, group)
        lower, upper = reference.confidence_interval(self._metric, level)
        if not upper - lower <= _WIDEST_USEFUL_INTERVAL:
            return math.nan
        return float(lower if self._sign > 0 else upper)


def _write_to_log(status: AlertStatus) -> None:
    _log.log(
        logging.WARNING if status.state == "firing" else logging.INFO,
        "%s%s is %s: %.4f (interval %.4f to %.4f) against %.4f, on %d rows",
        status.name,
        "" if status.group is None else f" for {status.group!r}",
        status.state,
        status.value,
        *status.interval,
        status.limit,
        status.rows,
    )
