"""A monitored metric over time."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from .. import Monitor
from ..inputs.times import Duration
from ..metrics.estimating import ESTIMATED
from .canvas import axes, legend, literal


def history(
    monitor: Monitor[Any],
    metric: str = "roc_auc",
    *,
    every: Duration | None = None,
    window: Duration | None = None,
    group: Any = None,
    level: float = 0.95,
    reference: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A metric over time, in its confidence band. See ``Monitor.history`` for the arguments.

    An estimate is dashed, and the legend says that it is one, so it can share its metric's axes.
    """
    table = monitor.history(
        [metric], every=every, window=window, group=group, level=level, reference=reference
    )
    zone = monitor.options()["zone"] or "UTC"
    ax = axes(ax, f"End of window ({zone})", metric.removeprefix(ESTIMATED))
    name = metric.removeprefix(ESTIMATED) if group is None else literal(group)
    marker = "." if len(table["end"]) <= 100 or np.isnan(table[metric]).any() else None
    (line,) = ax.plot(table["end"], table[metric], marker=marker, markersize=4, label=name)
    if metric.startswith(ESTIMATED):
        line.set(linestyle="--", label=f"{name}, estimated without labels")
    if f"{metric}_ci_lower" in table:
        band = table["end"], table[f"{metric}_ci_lower"], table[f"{metric}_ci_upper"]
        label = f"{100 * level:g}% interval"
        ax.fill_between(*band, color=line.get_color(), alpha=0.2, linewidth=0, label=label)
    ax.xaxis_date(zone)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), zone))  # type: ignore[no-untyped-call]
    return legend(ax, "best")
