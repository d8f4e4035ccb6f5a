"""Monitored metrics over time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..accumulators.report import interval_name
from ..inputs.times import Duration, duration
from ..kernels.types import Array
from ..metrics.columns import Columns
from ..metrics.estimating import ESTIMATED
from ..monitoring.calendar import DAY
from ..monitoring.monitor import Monitor
from .chart import Axis, Chart, Colour, Line
from .series import shortened

_WATCHED = ("roc_auc", "precision", "recall")
"""Scores that drift keep their order and so their ROC-AUC, while precision or recall collapses."""
_MOST_DOTS = 45


class Periods(NamedTuple):
    """A monitor's history, with each line's place in time."""

    table: Columns
    times: Array
    axis: Axis

    @classmethod
    def read(
        cls,
        monitor: Monitor[Any],
        metrics: Iterable[str],
        every: Duration | None = None,
        window: Duration | None = None,
        **options: Any,
    ) -> Periods:
        """A period stands where it starts, so a day is at its own date.

        Windows that overlap stand where they end, or if they are whole days at their last day.
        """
        table = monitor.history(metrics, every=every, window=window, **options)
        stride = monitor.timeline.step if every is None else duration("every", every)
        if window is None or duration("window", window) == stride:
            title, times = "Day" if stride == DAY else "Start of period", table["start"]
        elif stride % DAY == 0:
            title, times = "Last day of window", _last_days(monitor, table["end"])
        else:
            title, times = "End of window", table["end"]
        zone = monitor.options()["zone"] or "UTC"
        return cls(table, times, Axis(f"{title} ({zone})", "time", zone=zone))

    def line(
        self, metric: str, label: str, colour: Colour, band_label: str = "", owner: str = ""
    ) -> Line:
        """A metric in its band, if it has one. An estimate is dashed, and says that it is one."""
        values, is_estimate = self.table[metric].astype(float), metric.startswith(ESTIMATED)
        has_band = f"{metric}_ci_lower" in self.table
        return Line(
            self.times,
            values,
            f"{label}, estimated without labels" if is_estimate else label,
            colour,
            owner=owner,
            width=1.6 if len(values) <= _MOST_DOTS else 1.1,
            dashed=is_estimate,
            dots=len(values) <= _MOST_DOTS or _has_lone_points(values),
            band=(self.table[f"{metric}_ci_lower"], self.table[f"{metric}_ci_upper"])
            if has_band
            else None,
            band_label=band_label,
        )


def _last_days(monitor: Monitor[Any], ends: Array) -> Array:
    """The midnights a day before these, which a change of clocks may put 23 or 25 hours away."""
    grid = monitor.timeline.grid
    if grid.calendar is None:
        return ends - np.timedelta64(DAY, "us")
    last_panes = ends.astype(np.int64) // grid.step - 1
    return (grid.calendar.day_starts(last_panes) * grid.step).astype(ends.dtype)


def _has_lone_points(values: Array) -> bool:
    """Those between two gaps, which no line would show."""
    is_gap = np.pad(np.isnan(values), 1, constant_values=True)
    return bool((is_gap[:-2] & ~is_gap[1:-1] & is_gap[2:]).any())


def watched_metrics(template: Accumulator) -> list[str]:
    """The metrics in which a broken model shows, as far as these settings allow them."""
    return [name for name in _WATCHED if name in template.metric_names()]


def history(
    monitor: Monitor[Any], metrics: list[str], group: Any, level: float, **options: Any
) -> Chart:
    """Each metric in its confidence band. The options are those of ``Periods.read``."""
    periods, lines = Periods.read(monitor, metrics, group=group, level=level, **options), []
    titles = [metric.removeprefix(ESTIMATED) for metric in metrics]
    for place, (metric, title) in enumerate(zip(metrics, titles, strict=True)):
        if group is not None:
            title = shortened(group) if len(metrics) == 1 else f"{shortened(group)}: {title}"
        band_label = interval_name(level) if place == len(metrics) - 1 else ""
        lines.append(periods.line(metric, title, place, band_label))
    return Chart(periods.axis, Axis(titles[0] if len(set(titles)) == 1 else "Metric"), lines)
