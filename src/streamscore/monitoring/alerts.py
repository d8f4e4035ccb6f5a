"""Alerts that fire only when the sampling error cannot explain what was seen."""

from __future__ import annotations

import dataclasses
import logging
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..formulas.intervals import critical_value, poisson
from ..formulas.repeated_looks import deviations_for
from ..inputs.keys import Key, group_names
from ..inputs.times import SECOND, Duration, as_datetime, duration, instant
from ..kernels.locks import new_lock
from ..metrics.estimating import ESTIMATED
from .calibration import Calibration, is_span, scores_of
from .limits import check_limits
from .monitor import Monitor, Reference
from .reference_groups import rows_for
from .signals import Reading, Signal
from .spread import MOST_BLOCKS, Blocks, Spread
from .verdicts import Evidence, Judge, Outage

AlertState: TypeAlias = Literal["ok", "firing", "not_enough_data"]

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
    group_name: str = ""
    """The group as text, as in ``Monitor.group_names``."""


@dataclasses.dataclass
class _Past:
    """What earlier checks have shown of one group. Times here are microseconds since the epoch."""

    began: int
    """From when on its rows were all counted."""
    spread: Spread = dataclasses.field(default_factory=Spread)
    outage: Outage | None = None
    last_limit: float = math.nan
    last_reference_rows: int = 0
    """What a reference last gave, which stands while its span runs dry."""

    @property
    def is_firing(self) -> bool:
        """Whether an outage goes on."""
        return self.outage is not None and self.outage.until is None

    def learn(self, blocks: Blocks) -> None:
        """Take in later blocks."""
        self.spread = self.spread.plus(blocks)
        self.began = int(blocks.ends[blocks.rows > 0].min(initial=self.began))


@dataclasses.dataclass
class _Memory:
    """What earlier checks have shown."""

    groups: dict[Key | None, _Past] = dataclasses.field(default_factory=dict)
    last_end: float = -math.inf
    blocks_until: float = -math.inf


class Alert:
    """Watches a monitor's latest window. Give one of floor, ceiling and reference.

    It fires when the whole confidence interval is on the wrong side of the limit, or when the value
    turns undefined in spite of plenty of rows. It then goes on firing until the value is back.
    Otherwise it is ``"ok"``, or ``"not_enough_data"`` while the rows cannot vouch for the model.

    Args:
        monitor: The monitor to read.
        metric: Any name that ``Monitor.history`` takes. Drift needs a ceiling and a reference.
            An estimate such as ``"estimated_f1"`` needs a reference with labels, whose own value
            at the monitor's threshold is the limit unless a floor or a ceiling is given too.
        window: How much of the latest time to judge.
        floor: The lowest acceptable value.
        ceiling: The highest acceptable value, for errors and losses.
        reference: What to compare with: an accumulator, a ``Grouped`` with one for each group, or
            the length of the window just before this one. The limit is the worse end of its own
            interval.
        tolerance: How far past the floor, ceiling or reference is still acceptable, in the units
            of the metric.
        delay: End the window this long ago, where the labels have arrived.
        by_group: Judge each group by itself.
        false_page_every: How seldom chance alone may set it off, over all groups together, when
            the true value sits right at the limit. It allows for how often you check.
        false_alarms: In place of that, the share of checks at which chance may set it off.
        name: The name in logs and in Prometheus. An estimate's always starts with ``estimated_``.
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
        reference: Reference | Calibration | None = None,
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
        check_limits(signal, floor, ceiling, reference, tolerance)
        if false_alarms is not None and not 0 < false_alarms < 0.5:
            raise ValueError(f"false_alarms must lie between 0 and 0.5, not {false_alarms!r}")
        span: Any = reference if reference is not None and is_span(reference) else None
        monitor.check_spans(delay=delay, window=window, reference=span)
        if signal.has_baseline:
            empty = monitor.empty()
            trial = Signal(empty, metric, reference)
            trial.read(window, empty.end, None, trial.baseline(window, empty.end, None))
        if reference is not None and span is None and not scores_of(reference, None, None).rows:
            raise ValueError("the reference has no rows, so this alert could never fire")
        if floor is None and ceiling is None and isinstance(reference, Accumulator | Grouped):
            signal.read_reference(rows_for(reference, None, None))

        self.name = name or (f"{metric}_{window}_by_group" if by_group else f"{metric}_{window}")
        if signal.is_estimate and not self.name.startswith(ESTIMATED):
            self.name = ESTIMATED + self.name
        self._monitor, self._window, self._delay = monitor, window, delay
        self._step, self._length = monitor.timeline.step, duration("window", window)
        self._block = max(self._length // self._step // _BLOCKS_PER_WINDOW, 1) * self._step
        self._reference, self._limit = reference, ceiling if floor is None else floor
        self._reference_length = 0 if span is None else duration("reference", span)
        is_floor = floor is not None or (ceiling is None and signal.higher_is_better)
        self._judge, self._tolerance = Judge(1 if is_floor else -1), tolerance
        self._by_group, self._false_alarms = by_group, false_alarms
        self._false_page_every = duration("false_page_every", false_page_every)
        self._on_change = on_change or _write_to_log

        self.statuses: list[AlertStatus] = []
        """The outcome of the latest check."""
        self._announced: dict[Key | None, AlertState] = {}
        self._memory = _Memory()
        self._lock = new_lock(delays_forks=False)

    def check(self, end: Any = None) -> list[AlertStatus]:
        """Judge the window that ends ``delay`` before ``end`` or now. A status per group.

        A look back, to before the last check, changes nothing and announces nothing.
        """
        with self._lock:
            latest = self._monitor.before(None, end)
            now, stop = instant(latest), instant(self._monitor.before(self._delay, latest))
            assert now is not None
            assert stop is not None
            if self._signal.is_count and 0 < stop - self._monitor.timeline.now() <= self._step:
                stop -= self._step  # The current pane's count is not complete.
            if stop < self._memory.last_end - self._step:  # Scrapes may cross by one pane.
                return self._statuses(_Memory(), now, stop)
            self.statuses = statuses = self._statuses(self._memory, now, stop)
            self._announced = {
                status.group: self._announced.get(status.group, "not_enough_data")
                for status in statuses
            }
            for status in statuses:
                if status.state != self._announced[status.group]:
                    self._on_change(status)  # If this raises, the change is reported again.
                    self._announced[status.group] = status.state
        return statuses

    def reset(self) -> None:
        """Forget earlier checks. Against a reference span, a drop then becomes the new normal."""
        with self._lock:
            self._memory = _Memory()

    def _statuses(self, memory: _Memory, now: int, stop: int) -> list[AlertStatus]:
        groups: list[Any] = self._monitor.groups() if self._by_group else [None]
        # A group that has left the monitor is forgotten, unless that would end its outage.
        firing = {group: past for group, past in memory.groups.items() if past.is_firing}
        memory.groups = {g: memory.groups.get(g) or _Past(began=now) for g in groups} | firing
        self._read_blocks(memory, stop)
        z = self._deviations(max(len(memory.groups), 1), since_last=max(stop - memory.last_end, 0))
        memory.last_end = max(memory.last_end, stop)
        names: dict[Any, str] = group_names(group for group in memory.groups if group is not None)
        return [
            self._status(group, past, stop, z)._replace(group_name=names.get(group, ""))
            for group, past in memory.groups.items()
        ]

    def _deviations(self, groups: int, since_last: float) -> float:
        """How far from the limit chance may take each group's value."""
        if self._false_alarms is not None:
            return critical_value(1 - 2 * self._false_alarms / groups)
        per_window = self._length / self._false_page_every / groups
        return deviations_for(per_window, spacing=since_last / self._length)

    def _read_blocks(self, memory: _Memory, stop: int) -> None:
        """Take in the blocks that have ended, and the window's again, as its labels still come."""
        block = self._block
        until = (stop - self._step) // block * block
        if until <= memory.blocks_until:
            return
        start = int(max(memory.blocks_until - self._length, until - MOST_BLOCKS * block))
        span = as_datetime(start), as_datetime(until)
        found = self._signal.blocks(self._window, block / SECOND, *span, self._by_group)
        for group, past in memory.groups.items():
            if group in found:
                past.learn(found[group])
        memory.blocks_until = until

    def _status(self, group: Key | None, past: _Past, stop: int, z: float) -> AlertStatus:
        signal, start, end = self._signal, stop - self._length, as_datetime(stop)
        outage = past.outage
        if outage and outage.until is not None and outage.until <= start - self._reference_length:
            outage = past.outage = None  # The reference span is clear of it.
        baseline = outage.baseline if outage else signal.baseline(self._window, end, group)
        reading = signal.read(self._window, end, group, baseline)
        evidence = Evidence(signal, reading, start, past.spread, z)
        limit = outage.limit if outage else self._limit_for(evidence, group, past)

        state: AlertState = "firing"
        if outage and outage.until is None:
            if self._judge.has_recovered(evidence, outage):
                state, past.outage = "ok", outage._replace(until=stop)
        elif signal.is_count and past.began > start:
            state = "not_enough_data"
        elif self._judge.has_failed(evidence, limit):
            past.outage = Outage(stop, reading.rows, limit, baseline)
        else:
            can_vouch = evidence.is_useful() and not signal.lacks_a_class(self._window, end, group)
            state = "ok" if can_vouch and not math.isnan(limit) else "not_enough_data"
        return AlertStatus(
            self.name, group, state, reading.value, evidence.interval(), limit, reading.rows
        )

    def _limit_for(self, evidence: Evidence, group: Key | None, past: _Past) -> float:
        limit = self._limit
        if limit is None:
            start = evidence.start
            reading = self._reference_reading(group, past, start)
            reference = evidence._replace(reading=reading)
            is_full = reading.rows >= past.last_reference_rows or past.spread.is_mostly_filled(
                start - self._reference_length, start, self._block
            )
            if is_full and reference.is_useful():
                past.last_limit = self._judge.worse_end(reference.interval())
                past.last_reference_rows = reading.rows
            limit = past.last_limit
        return limit - self._judge.sign * self._tolerance

    def _reference_reading(self, group: Key | None, past: _Past, start: int) -> Reading:
        reference: Any = self._reference
        if isinstance(reference, Accumulator | Grouped):
            return self._signal.read_reference(rows_for(reference, group, self._monitor.grouped_by))
        reading = self._signal.read(reference, as_datetime(start), group)
        if not self._signal.is_count:
            return reading
        windows, first = self._reference_length / self._length, start - self._reference_length
        usual = past.spread.usual_count(first, start) if past.began <= first else math.nan

        def interval(z: float) -> tuple[float, float]:
            lower, upper = poisson(usual * windows, z)
            return lower / windows, upper / windows

        return Reading(usual, reading.rows, interval)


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
