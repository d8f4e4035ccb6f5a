"""Alerts that fire only when the sampling error cannot explain what was seen."""

from __future__ import annotations

import datetime as dt
import logging
import math
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..formulas.intervals import critical_value
from ..formulas.repeated_looks import deviations_for
from ..inputs.keys import Key
from ..inputs.times import SECOND, Duration, as_datetime, duration
from ..kernels.locks import new_lock
from ..metrics.reading import true_sums
from .drift import DRIFT, Scores
from .monitor import Monitor, Reference
from .signals import Baseline, Reading, Signal
from .spread import MOST_BLOCKS, Spread
from .verdicts import AlertState, Evidence, Judge, Outage

_BLOCKS_PER_WINDOW = 6
"""The spread is measured between blocks this much shorter than the window, or between panes."""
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
    """Watches a monitor's latest window. Give one of floor, ceiling and reference.

    It fires when the whole confidence interval is on the wrong side of the limit, or when the value
    turns undefined in spite of plenty of rows. It then goes on firing until the value is back.
    Otherwise it is ``"ok"``, or ``"not_enough_data"`` while the rows cannot vouch for the model.

    Args:
        monitor: The monitor to read.
        metric: Any name that ``Monitor.history`` takes. Drift needs a ceiling and a reference.
        window: How much of the latest time to judge.
        floor: The lowest acceptable value.
        ceiling: The highest acceptable value, for errors and losses.
        reference: What to compare with: an accumulator, a ``Grouped`` with one for each group, or
            the length of the window just before this one. The limit is the worse end of its own
            interval.
        tolerance: How far past the floor, ceiling or reference is still acceptable.
        delay: End the window this long ago, where the labels have arrived.
        by_group: Judge each group by itself.
        false_page_every: How seldom chance alone may set it off, over all groups together, when
            the true value sits right at the limit. It allows for how often you check.
        false_alarms: In place of that, the share of checks at which chance may set it off.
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
        reference: Reference | None = None,
        tolerance: float = 0.0,
        delay: Duration | None = None,
        by_group: bool = False,
        false_page_every: Duration = "60d",
        false_alarms: float | None = None,
        name: str | None = None,
        on_change: Callable[[AlertStatus], object] | None = None,
    ) -> None:
        # Mistakes should show now, and not at night.
        if isinstance(reference, Accumulator | Grouped):
            reference = reference.copy()
        self._signal = signal = Signal(monitor, metric, reference)
        _check_limits(signal, floor, ceiling, reference, tolerance)
        if false_alarms is not None and not 0 < false_alarms < 0.5:
            raise ValueError(f"false_alarms must lie between 0 and 0.5, not {false_alarms!r}")
        earlier = None if isinstance(reference, Accumulator | Grouped | Scores) else reference
        monitor.check_spans(delay=delay, window=window, reference=earlier)
        if metric in DRIFT and reference is not None:
            monitor.empty().drift(window, reference)

        self.name = name or (f"{metric}_{window}_by_group" if by_group else f"{metric}_{window}")
        self._monitor, self._window, self._delay = monitor, window, delay
        self._window_seconds = duration("window", window) / SECOND
        self._reference, self._limit = reference, ceiling if floor is None else floor
        self._reference_seconds = (
            0.0 if earlier is None else duration("reference", earlier) / SECOND
        )
        is_floor = floor is not None or (ceiling is None and signal.higher_is_better)
        self._judge, self._tolerance = Judge(1 if is_floor else -1), tolerance
        self._by_group, self._false_alarms = by_group, false_alarms
        self._quiet_seconds = duration("false_page_every", false_page_every) / SECOND
        self._on_change = on_change or _write_to_log

        self.statuses: list[AlertStatus] = []
        """The outcome of the latest check."""
        self._announced: dict[Key | None, AlertState] = {}
        self._forget()
        self._lock = new_lock(delays_forks=False)

    def _forget(self) -> None:
        self._outages: dict[Key | None, Outage] = {}
        self._spreads: dict[Key | None, Spread] = {}
        # All in seconds since 1970. The first is when rows may have begun to come.
        self._began, self._blocks_until, self._last_end = math.inf, -math.inf, -math.inf

    def check(self, end: Any = None) -> list[AlertStatus]:
        """Judge the window that ends ``delay`` before ``end`` or now. A status per group."""
        with self._lock:
            groups: list[Any] = self._monitor.groups() if self._by_group else [None]
            end = self._monitor.before(self._delay, end)
            if end.timestamp() < self._last_end - self._window_seconds:  # A replay starts again.
                self._forget()
            self._measure_spread(end)
            z = self._deviations(max(len(groups), 1), end)
            self.statuses = statuses = [self._status(group, end, z) for group in groups]
            self._last_end = end.timestamp()
            for status in statuses:
                if status.state != self._announced.get(status.group, "not_enough_data"):
                    self._on_change(status)  # If this raises, the change is reported again.
                    self._announced[status.group] = status.state
        return statuses

    def reset(self) -> None:
        """Stop firing and judge afresh. Against a reference span, a drop becomes the new normal."""
        with self._lock:
            self._outages = {}

    def _deviations(self, groups: int, end: dt.datetime) -> float:
        """How far from the limit chance may take each group's value."""
        if self._false_alarms is not None:
            return critical_value(1 - 2 * self._false_alarms / groups)
        spacing = max(end.timestamp() - self._last_end, 0) / self._window_seconds
        return deviations_for(self._window_seconds / self._quiet_seconds / groups, spacing)

    def _measure_spread(self, end: dt.datetime) -> None:
        """Take in the blocks that have ended since the last check, before the current pane."""
        step = self._monitor.timeline.step
        block = max(duration("window", self._window) // step // _BLOCKS_PER_WINDOW, 1) * step
        last_pane = round(end.timestamp() * SECOND) - step
        until, self._began = last_pane // block * block, min(self._began, last_pane / SECOND)
        if until / SECOND <= self._blocks_until:
            return
        start = as_datetime(int(max(self._blocks_until * SECOND, until - MOST_BLOCKS * block)))
        blocks = self._signal.blocks(
            self._window, block / SECOND, start, as_datetime(until), self._by_group
        )
        starts = (lines[0, 0] - block / SECOND for lines in blocks.values() if len(lines))
        self._began = min([self._began, *starts])
        later = {g: self._spreads.get(g, _NO_SPREAD).plus(lines) for g, lines in blocks.items()}
        self._spreads, self._blocks_until = self._spreads | later, until / SECOND

    def _evidence(
        self, group: Key | None, end: dt.datetime, z: float, baseline: Baseline
    ) -> Evidence:
        reading = self._signal.read(self._window, end, group, baseline)
        if self._signal.is_count:
            reading = _allowing_for_the_rest(reading, self._share_elapsed(end))
        return Evidence(self._signal, reading, self._spreads.get(group, _NO_SPREAD), z)

    def _share_elapsed(self, end: dt.datetime) -> float:
        """In how much of the window rows could come: since they began, and up to now."""
        timeline = self._monitor.timeline
        seconds = min(end.timestamp() - self._began, self._window_seconds)
        unfinished = end.timestamp() - timeline.now() / SECOND
        if 0 < unfinished <= timeline.step / SECOND:
            seconds -= unfinished
        return seconds / self._window_seconds

    def _status(self, group: Key | None, end: dt.datetime, z: float) -> AlertStatus:
        now, outage = end.timestamp(), self._outages.get(group)
        start = now - self._window_seconds
        if outage and start - self._reference_seconds >= outage.over_at:
            outage = None  # The reference span is clear of it.
            del self._outages[group]
        baseline = outage.baseline if outage else self._signal.baseline(self._window, end, group)
        evidence = self._evidence(group, end, z, baseline)
        limit = outage.limit if outage else self._limit_for(evidence, group, end)

        if outage and outage.over_at == math.inf:
            firing = not self._judge.has_recovered(evidence, outage, start)
            if not firing:
                self._outages[group] = outage._replace(over_at=now)
        elif firing := not math.isnan(limit) and self._judge.has_failed(evidence, limit, start):
            self._outages[group] = Outage(now, limit, baseline)

        state: AlertState = "firing"
        if not firing:
            can_vouch = evidence.is_useful() and not math.isnan(limit)
            state = "ok" if can_vouch and not self._lacks_a_class(group, end) else "not_enough_data"
        value, rows, _ = evidence.reading
        return AlertStatus(self.name, group, state, value, evidence.interval(), limit, rows)

    def _limit_for(self, evidence: Evidence, group: Key | None, end: dt.datetime) -> float:
        limit = self._limit
        if limit is None:
            reference = evidence._replace(reading=self._reference_reading(group, end))
            limit = self._judge.worse(reference.interval()) if reference.is_useful() else math.nan
            if self._signal.is_count:
                is_whole = (
                    self._began <= end.timestamp() - self._window_seconds - self._reference_seconds
                )
                limit *= self._window_seconds / self._reference_seconds if is_whole else math.nan
        return limit - self._judge.sign * self._tolerance

    def _reference_reading(self, group: Key | None, end: dt.datetime) -> Reading:
        reference: Any = self._reference
        if isinstance(reference, Grouped):
            reference = reference.total() if group is None else reference.get(group)
        if reference is None or isinstance(reference, Accumulator):
            return self._signal.read_from(reference or self._monitor.template)
        return self._signal.read(reference, self._monitor.before(self._window, end), group)

    def _lacks_a_class(self, group: Key | None, end: dt.datetime) -> bool:
        """Whether only one class has labels while other rows lack one, as with chargebacks."""
        monitor = self._monitor
        if not (self._signal.is_metric and monitor.coverage(self._window, end, group) < 1):
            return False
        m = monitor.window(self._window, end, group)
        return m.settings.task == "binary" and not true_sums(m.snapshot(scores=False)).all()


_NO_SPREAD = Spread()


def _allowing_for_the_rest(count: Reading, elapsed: float) -> Reading:
    """A count whose interval reaches up to what the whole window may come to."""

    def interval(z: float) -> tuple[float, float]:
        lower, upper = count.interval(z)
        return lower, upper / elapsed if elapsed else math.inf

    return count._replace(interval=interval)


def _check_limits(
    signal: Signal, floor: float | None, ceiling: float | None, reference: object, tolerance: float
) -> None:
    if signal.name in DRIFT:
        if floor is not None or ceiling is None or reference is None:
            raise ValueError(f"{signal.name} needs a ceiling, and a reference to drift from")
    elif sum(limit is not None for limit in (floor, ceiling, reference)) != 1:
        raise ValueError("give exactly one of floor, ceiling and reference")
    elif signal.name == "flagged_share" and reference is not None:
        raise ValueError("flagged_share can go wrong either way; give a floor or a ceiling")
    elif isinstance(reference, Scores) or (
        isinstance(reference, Accumulator | Grouped) and (signal.is_count or not signal.is_metric)
    ):
        kinds = "an accumulator, a Grouped or " * (signal.is_metric and not signal.is_count)
        raise ValueError(f"the reference for {signal.name} must be {kinds}a span, such as '1d'")
    for argument, value in (("floor", floor), ("ceiling", ceiling), ("tolerance", tolerance)):
        if value is not None and signal.is_share and not 0 <= value <= 1:
            raise ValueError(f"{argument} must be from 0 to 1, not {value!r}")
        if value is not None and not math.isfinite(value):
            raise ValueError(f"{argument} must be a finite number, not {value!r}")
    if tolerance < 0:
        raise ValueError(f"tolerance must not be negative, as {tolerance!r} is")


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
