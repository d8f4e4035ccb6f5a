"""A ``prometheus_client`` collector for a monitor."""

from __future__ import annotations

import contextlib
import datetime as dt
import logging
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from .. import Accumulator, Alert, Calibration, Grouped, JoinCounts, LabelJoin, Monitor, Scores
from ..extras import needs
from ._group_labels import GroupLabels

with needs("prometheus"):
    from prometheus_client.core import Metric
    from prometheus_client.registry import Collector

_HELP = {
    "rows": "Labelled rows ever counted.",
    "late_rows": "Labelled rows that arrived too late for any window.",
    "window_rows": "Labelled rows in the window.",
    "window_served_rows": "Predictions served in the window.",
    "flagged_ratio": "The share of those predictions that are positive, by weight.",
    "label_coverage_ratio": "Labelled rows in the window, as a share of the predictions served.",
    "value": "A metric of the window. NaN where it is undefined.",
    "binning_bound": "The exact value for the window's rows is certain to lie within these.",
    "confidence_bound": "The ends of the metric's 95% confidence interval.",
    "estimated_value": "An estimate of a metric of the window, made without its labels.",
    "estimated_bound": "The ends of the estimate's 95% interval.",
    "drift": "PSI and KS of the window's scores against the reference.",
    "alert_state": "1 for the state that the alert is in, and 0 for the others.",
    **{
        f"join_{name}": f"The label join's count of {name.replace('_', ' ')}."
        for name in JoinCounts._fields
    },
}
_COUNTERS = (
    "rows",
    "late_rows",
    *(f"join_{name}" for name in JoinCounts._fields if not name.startswith("waiting")),
)

Duration = str | float | dt.timedelta
Sample = tuple[str, dict[str, str], float]


class MonitorCollector(Collector):
    """Register with ``prometheus_client.REGISTRY.register``. Each scrape reads the monitor afresh.

    Args:
        monitor: The monitor to export, or a label join, to export its monitor and its counts.
        windows: The windows to read, such as ``["1h", "1d"]``.
        metrics: Names as for ``Accumulator.read``. By default the usual ones.
        by_group: Export each group as well as all rows together.
        alerts: Alerts to check, and export, at each scrape.
        delay: End the windows this long ago, where the labels have arrived. What needs no labels,
            such as drift, estimates and the served rows, is not delayed.
        reference: What to measure drift against, as for ``Monitor.drift``. Groups get a drift of
            their own only from a ``Grouped`` or a span.
        estimate_from: Labelled rows, as for ``Monitor.estimate``. With them, each of the metrics
            that can be estimated without labels is exported as an estimate too.
        namespace: The start of every series' name. Give each monitor in a registry its own.
    """

    def __init__(
        self,
        monitor: Monitor[Any] | LabelJoin[Any],
        windows: Iterable[Duration] = ("1h",),
        metrics: Iterable[str] | None = None,
        *,
        by_group: bool = True,
        alerts: Iterable[Alert] = (),
        delay: Duration | None = None,
        reference: Accumulator | Scores | Grouped[Any] | Duration | None = None,
        estimate_from: Accumulator | Grouped[Any] | Calibration | Duration | None = None,
        namespace: str = "streamscore",
    ) -> None:
        self._source, self._by_group, self._reference = monitor, by_group, reference
        monitor = self._monitor()
        self._windows = {
            span if isinstance(span, str) else monitor.span_name(span): span
            for span in ([windows] if isinstance(windows, str) else windows)
        }
        self._delay, self._is_binary = delay, monitor.template.settings.task == "binary"
        self._names = monitor.template.metric_names(metrics)
        if isinstance(estimate_from, Accumulator | Grouped):
            estimate_from = Calibration(estimate_from)
        self._estimate_from = estimate_from
        self._estimated = [n for n in self._names if monitor.template.describe(n).can_be_estimated]
        if estimate_from is not None and not self._estimated:
            raise ValueError(f"none of {self._names} can be estimated; leave estimate_from out")
        self._alerts, self._namespace = list(alerts), namespace
        if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", namespace):
            raise ValueError(
                f"namespace must be letters, digits and underscores, not {namespace!r}"
            )
        if len({alert.name for alert in self._alerts}) < len(self._alerts):
            raise ValueError("two alerts have the same name; give each its own with name=")
        for window in self._windows.values():  # Mistakes should show now, and not in a scrape.
            monitor.check_spans(delay=delay, window=window)
            if reference is not None:
                monitor.empty().drift(window, reference)
            if estimate_from is not None:
                trial = monitor.empty().estimate(window, estimate_from)
                if isinstance(estimate_from, Calibration) and not trial.reference_rows:
                    raise ValueError("estimate_from has no rows, so every estimate would be NaN")

    def _monitor(self) -> Monitor[Any]:
        return self._source.monitor if isinstance(self._source, LabelJoin) else self._source

    def describe(self) -> list[Metric]:
        """The families, without samples."""
        return [
            Metric(f"{self._namespace}_{name}", text, "counter" if name in _COUNTERS else "gauge")
            for name, text in _HELP.items()
        ]

    def collect(self) -> list[Metric]:
        """The families, as of now."""
        families = dict(zip(_HELP, self.describe(), strict=True))
        for name, labels, value in self._samples():
            text = {k: v.encode(errors="backslashreplace").decode() for k, v in labels.items()}
            suffix = "_total" if name in _COUNTERS else ""
            families[name].add_sample(families[name].name + suffix, text, value)
        return [family for family in families.values() if family.samples]

    def _samples(self) -> Iterator[Sample]:
        if isinstance(self._source, LabelJoin):
            for name, count in self._source.counts()._asdict().items():
                yield f"join_{name}", {}, count
        monitor = self._monitor()
        end = monitor.end
        for alert in self._alerts:
            try:
                alert.check(end)
            except Exception:  # A pager that is down must not take the metrics with it.
                logging.getLogger("streamscore.alerts").exception("Checking %s failed", alert.name)
        statuses = [status for alert in self._alerts for status in alert.statuses]
        groups: dict[Any, str] = monitor.group_names()
        scopes = GroupLabels(monitor.grouped_by, [*groups, *(status.group for status in statuses)])
        yield "rows", {}, monitor.rows
        yield "late_rows", {}, monitor.late_rows
        for text, window in self._windows.items():
            for group in [None, *groups] if self._by_group else [None]:
                scope = {"window": text, **scopes.of(group, groups.get(group, ""))}
                for read in (self._labelled, self._served, self._estimates):
                    for name, labels, value in read(monitor, window, end, group):
                        yield name, scope | labels, value
        for status in statuses:
            scope = scopes.of(status.group, status.group_name)
            for state in Alert.STATES:
                labels = {"alert": status.name, **scope, "state": state}
                yield "alert_state", labels, float(status.state == state)

    def _labelled(
        self, monitor: Monitor[Any], window: Duration, now: Any, group: Any
    ) -> Iterator[Sample]:
        end = monitor.before(self._delay, now)
        m = monitor.window(window, end, group)
        yield "window_rows", {}, m.rows
        yield "label_coverage_ratio", {}, monitor.coverage(window, end, group)
        for name in self._names:
            try:
                value = m.read(name)
            except ValueError:  # Rows without scores, say. One metric must not fail the scrape.
                yield "value", {"metric": name}, math.nan
                continue
            yield "value", {"metric": name}, value
            if m.describe(name).has_bounds:
                yield from _ends("binning_bound", name, m.bounds(name))
            if m.describe(name).has_interval:
                yield from _ends("confidence_bound", name, m.confidence_interval(name))

    def _served(
        self, monitor: Monitor[Any], window: Duration, now: Any, group: Any
    ) -> Iterator[Sample]:
        traffic = monitor.traffic(window, now, group)
        yield "window_served_rows", {}, traffic.served_rows
        if self._is_binary:
            yield "flagged_ratio", {}, traffic.flagged_share
        pooled = isinstance(self._reference, Accumulator | Scores)
        if self._reference is not None and (group is None or not pooled):
            with contextlib.suppress(ValueError):  # Rows without scores again.
                drift = monitor.drift(window, self._reference, now, group)._asdict()
                yield from (("drift", {"metric": name}, value) for name, value in drift.items())

    def _estimates(
        self, monitor: Monitor[Any], window: Duration, now: Any, group: Any
    ) -> Iterator[Sample]:
        if self._estimate_from is None:
            return
        figures = dict.fromkeys(self._estimated, (math.nan, math.nan, math.nan))
        with contextlib.suppress(ValueError):  # Rows without scores, or without a threshold.
            estimate = monitor.estimate(window, self._estimate_from, now, group)
            for name in self._estimated:
                with contextlib.suppress(ValueError):
                    figures[name] = estimate.read(name), *estimate.confidence_interval(name)
        for name, (value, lower, upper) in figures.items():
            yield "estimated_value", {"metric": name}, value
            yield from _ends("estimated_bound", name, (lower, upper))


def _ends(family: str, metric: str, ends: tuple[float, float]) -> Iterator[Sample]:
    for side, value in zip(("lower", "upper"), ends, strict=True):
        yield family, {"metric": metric, "side": side}, value
