"""Whatever an alert can watch, read in one way: a metric, its estimate, traffic or drift."""

from __future__ import annotations

import dataclasses
import datetime as dt
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..formulas import drift
from ..formulas.estimation.draws import Draws
from ..formulas.estimation.reference import Fit
from ..formulas.intervals import Interval, critical_value, poisson
from ..inputs.keys import Key
from ..inputs.times import Duration, duration
from ..kernels.codes import NO, ROWS, YES
from ..metrics.estimating import ESTIMATED, Outcomes, estimable
from ..metrics.reading import true_sums
from ..state.recounting import recounted, why_not_recountable
from ..state.snapshot import Snapshot
from ..state.stack import Stack
from .calibration import fitted_once
from .drift import DRIFT, N_BINS, Scores
from .drift import drift as measure_drift
from .history import Names
from .monitor import Monitor
from .spread import Blocks
from .traffic import COUNTS, SHARES, TRAFFIC, can_flag, check_traffic_name

Baseline: TypeAlias = Accumulator | Scores | Fit | None
"""What drift is measured against, or what an estimate goes by."""

_BLOCK_LEVEL = 0.95
"""A block's standard error is taken from the width of this interval."""


class Reading(NamedTuple):
    """A signal's value in some rows."""

    value: float
    rows: int
    interval: Callable[[float], Interval]
    """Given a number of deviations, as if rows were independent."""


class Signal:
    """A name that ``Monitor.history`` takes, with what an alert has to know of it."""

    def __init__(self, monitor: Monitor[Any], name: str, reference: Any) -> None:
        self._monitor, self.name, self._reference = monitor, name, reference
        template = monitor.template
        self.is_metric = name not in (*TRAFFIC, *DRIFT)
        self.is_count, self.is_share = name in COUNTS, name in (*SHARES, "ks")
        self.is_drift, self.is_estimate = name in DRIFT, str(name).startswith(ESTIMATED)
        self.has_baseline = self.is_drift or self.is_estimate
        self.higher_is_better = not self.is_drift
        self.is_two_sided = name == "flagged_share"
        self.has_formula = True
        """Whether a formula gives its sampling error."""
        check_traffic_name(name, template.settings)
        if self.is_estimate:
            self._named = named = estimable(name, template.settings)
            self._reference = fitted_once(reference)
            self.is_count, self.is_share = named.metric.is_count, named.metric.value_range == (0, 1)
            self.higher_is_better = named.higher_is_better
        elif self.is_metric:
            Names.checked(template, name, None)
            self._named = named = template.describe(name)
            self.is_count = named.metric.is_count
            self.is_share = named.has_interval and named.metric.value_range == (0, 1)
            self.is_two_sided = named.best_at_one
            self.higher_is_better = named.higher_is_better
            self.has_formula = named.has_interval

    def baseline(self, window: Duration, end: dt.datetime, group: Key | None) -> Baseline:
        """What the reference gives for a window, if the signal is read with that."""
        if self.is_estimate:
            return self._monitor.reference_fit(window, self._reference, end, group)
        if self.is_drift:
            return self._monitor.reference_scores(window, self._reference, end, group)
        return None

    def read(
        self, window: Duration, end: dt.datetime, group: Key | None, baseline: Baseline = None
    ) -> Reading:
        """In a window. Without its baseline, an estimate's metric is read from the labels."""
        if isinstance(baseline, Fit):
            return self._estimate(self._monitor.scores(window, end, group), baseline)
        if self.is_metric:
            return self._measured(self._monitor.window(window, end, group).snapshot())
        if baseline is not None:
            return self._drift(self._monitor.scores(window, end, group), baseline)
        traffic = self._monitor.traffic(window, end, group)
        rows = traffic.rows if self.name == "rows" else traffic.served_rows
        interval = functools.partial(traffic.interval, self.name)
        return Reading(float(getattr(traffic, self.name)), int(rows), interval)

    def read_reference(self, rows: Accumulator) -> Reading:
        """A metric of a reference. For an estimate, that is at the monitor's threshold."""
        snapshot, threshold = rows.snapshot(), self._monitor.template.settings.threshold
        is_alike = threshold == rows.settings.threshold or self._named.metric.needs_scores
        if is_alike or not self.is_estimate:
            return self._measured(snapshot)
        settings = dataclasses.replace(rows.settings, threshold=threshold)
        if why_not_recountable(settings):
            raise ValueError(
                f"the reference has other thresholds than the monitor, so it gives {self.name} no "
                "limit; give a floor or a ceiling, or count it with the monitor's thresholds"
            )
        return self._measured(recounted(Stack.of(rows.settings, [snapshot]), settings).snapshot(0))

    def _measured(self, snapshot: Snapshot) -> Reading:
        """A metric of labelled rows. With no formula, a row is given a deviation of 1."""
        value, rows = self._named.read(snapshot), int(snapshot.rows)

        def interval(z: float) -> Interval:
            if self.is_count:  # The number of rows in a window varies too.
                return poisson(value, z)
            if self._named.has_interval:
                lower, upper = self._named.interval(snapshot, z)
                return lower, upper
            half = z / math.sqrt(rows or math.nan)
            return value - half, value + half

        return Reading(value, rows, interval)

    def lacks_a_class(self, window: Duration, end: dt.datetime, group: Key | None) -> bool:
        """Whether a class that it needs has no labels while rows lack one, as with chargebacks."""
        monitor = self._monitor
        if not (self.is_metric and self._named.task == "binary" and self._named.position is None):
            return False
        if self.is_estimate or not monitor.coverage(window, end, group) < 1:
            return False
        (rows,) = true_sums(monitor.window(window, end, group).snapshot(scores=False))[ROWS]
        return not (rows[YES] and (rows[NO] or self._named.metric.of_positives_alone))

    def _estimate(self, served: Scores, fit: Fit) -> Reading:
        outcomes = Outcomes(self._named, Draws(served.snapshot(), fit))
        return Reading(outcomes.value, served.rows, functools.cache(outcomes.population_interval))

    def _drift(self, current: Scores, reference: Accumulator | Scores) -> Reading:
        value = getattr(measure_drift(current, reference), self.name)

        def interval(z: float) -> Interval:
            if math.isnan(value):
                return value, value
            rows = 1 / (1 / current.rows + 1 / reference.rows)
            if self.name == "ks":
                return drift.ks_interval(value, rows, z)
            return drift.psi_interval(value, rows, z, N_BINS)

        return Reading(value, current.rows, interval)

    def blocks(
        self,
        window: Duration,
        every: Duration,
        start: dt.datetime,
        end: dt.datetime,
        by_group: bool,
    ) -> dict[Key | None, Blocks]:
        """Each group's blocks of the length ``every``.

        Counts are scaled up to the window. Rows that come in bursts move the share flagged as
        they move drift and estimates, and that is far quicker to read, so it stands in.
        """
        name = self.name
        if self.has_baseline:
            if not can_flag(self._monitor.template.settings):
                return {}
            name = "flagged_share"
        table = self._monitor.history(
            [name], every=every, start=start, end=end, by_group=by_group, level=_BLOCK_LEVEL
        )
        values, rows = table[name], table.get("served_rows", table["rows"])
        if self.is_count:
            scale = duration("window", window) / duration("every", every)
            values, errors = scale * values, scale * np.sqrt(values + 1)
        elif self.has_formula:
            width = table[f"{name}_ci_upper"] - table[f"{name}_ci_lower"]
            errors = width / (2 * critical_value(_BLOCK_LEVEL))
        else:
            errors = 1 / np.sqrt(np.maximum(rows, 1))
        blocks = Blocks(table["end"].astype(np.int64), values, errors, rows)
        if not by_group:
            return {None: blocks}
        keys = {text: key for key, text in self._monitor.group_names().items()}
        texts = dict.fromkeys(table["group"].tolist())
        each = (blocks.take(slice(first, None, len(texts))) for first in range(len(texts)))
        return {keys[text]: own for text, own in zip(texts, each, strict=True) if text in keys}
