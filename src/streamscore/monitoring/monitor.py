"""Metrics over windows of time, overall and per group."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from ..accumulators.accumulator import A, Accumulator
from ..accumulators.grouped import Grouped, sort_key
from ..inputs.groups import Key, as_key, group_names
from ..inputs.times import Duration, as_datetime, duration_text
from ..kernels.types import Array
from ..state.snapshot import Snapshot
from .drift import Drift, Scores, drift
from .panes import ALL_GROUPS, Panes
from .recorder import LABELLED, OBSERVED, Recorder

Reference: TypeAlias = "Accumulator | Scores | Grouped[Any] | Duration"


class Monitor(Recorder[A]):
    """Rows in panes of event time, from which any window is merged on demand.

    Args:
        template: An accumulator with the settings to use.
        step: The length of a pane. Panes are aligned to the epoch, in UTC.
        keep: How far back windows can reach. Older rows are in the lifetime total only.
        max_groups: A batch that would bring more groups than this is refused.
        max_ahead: A batch with a time this far past the wall clock is refused.
        clock: What "now" is. ``"auto"``: the wall clock, unless all rows so far were older than
            ``keep`` when they came, as in a replay; then the latest row. ``"event"``: always the
            latest row. A function: as ``"auto"``, with that function for a wall clock.

    >>> from streamscore import BinaryMetrics
    >>> monitor = Monitor(BinaryMetrics(), step="5min", keep="7d")
    >>> monitor.update([0, 1], [0.2, 0.9], group=["fr", "jp"]).window("1h").roc_auc()
    1.0
    """

    @property
    def template(self) -> A:
        """An empty accumulator with this monitor's settings."""
        return self._template.empty()

    @property
    def rows(self) -> int:
        """The number of labelled rows ever counted."""
        with self._lock:
            return self._side(LABELLED).rows

    @property
    def late_rows(self) -> int:
        """The labelled rows that were older than ``keep`` when they arrived."""
        return self._late

    @property
    def end(self) -> dt.datetime:
        """Where windows end by default: at the end of the pane that holds now."""
        return as_datetime((self._time.now() // self._time.step + 1) * self._time.step)

    def _side(self, side: int) -> Panes:
        self._settle()
        return self._panes[side]

    def _number(self, group: Any) -> int:
        if group is None:
            return ALL_GROUPS
        if (key := as_key(group)) is None:
            raise ValueError(f"a group is text, a whole number or a tuple of them, not {group!r}")
        return self._groups.get(key, len(self._groups))  # One never seen has no rows.

    def _span(self, side: int, window: Duration, end: Any) -> tuple[int, int]:
        start, stop = self._time.span(window, end)
        panes = self._side(side)
        if start < panes.oldest_whole():
            oldest = as_datetime(panes.horizon * self._time.step).isoformat()
            raise ValueError(
                f"this window reaches back past keep; the oldest pane is from {oldest}"
            )
        return start, stop

    def _window(self, side: int, window: Duration, end: Any, group: Any) -> A:
        with self._lock:
            state = self._side(side).window(*self._span(side, window, end), self._number(group))
        return self._template.holding(state)

    def window(self, window: Duration, end: Any = None, group: Any = None) -> A:
        """A new accumulator of the rows in ``[end - window, end)``, for one group or for all.

        ``window`` and ``end`` must fit the step. By default the window takes in the current pane.
        """
        return self._window(LABELLED, window, end, group)

    def total(self, group: Any = None) -> A:
        """A new accumulator of all rows ever counted, late ones included."""
        with self._lock:
            return self._template.holding(self._side(LABELLED).total(self._number(group)))

    def groups(self) -> list[Key]:
        """Every group seen so far."""
        with self._lock:
            return sorted((key for key in self._groups if key is not None), key=sort_key)

    def by_group(self, window: Duration | None = None, end: Any = None) -> Grouped[A]:
        """The groups that have rows in a window, or with no window in the lifetime total."""
        found: dict[Key, Snapshot] = {}
        with self._lock:
            panes = self._side(LABELLED)
            span = None if window is None else self._span(LABELLED, window, end)
            for key in self.groups():
                number = self._groups[key]
                state = panes.total(number) if span is None else panes.window(*span, number)
                if state.rows:
                    found[key] = state
        return Grouped(self._template, max_groups=self._max_groups)._absorb(found)

    def scores(self, window: Duration, end: Any = None, group: Any = None) -> Scores:
        """The scores passed to ``observe`` in a window. If it was never called, to ``update``."""
        side = OBSERVED if self._panes[OBSERVED].rows else LABELLED
        return Scores(self._window(side, window, end, group))

    def drift(
        self,
        window: Duration,
        reference: Reference,
        end: Any = None,
        group: Any = None,
        *,
        n_bins: int = 10,
    ) -> Drift:
        """PSI and KS of a window's ``scores`` against a reference.

        That is an accumulator, earlier ``scores``, a ``Grouped`` with an accumulator for each
        group, or the length of the span just before the window.
        """
        if isinstance(reference, Grouped):
            found = reference.total() if group is None else reference.get(group)
            reference = self.template if found is None else found
        elif not isinstance(reference, Accumulator | Scores):
            self._time.require_kept(window=window, reference=reference)
            reference = self.scores(reference, self._time.earlier(end, "window", window), group)
        return drift(self.scores(window, end, group), reference, n_bins=n_bins)

    def coverage(self, window: Duration, end: Any = None, group: Any = None) -> float:
        """The labelled rows of a window, as a share of the predictions passed to ``observe``."""
        with self._lock:
            end = self.end if end is None else end
            served = self._window(OBSERVED, window, end, group).rows
            return self.window(window, end, group).rows / served if served else math.nan

    def history(
        self,
        metrics: Iterable[str] | None = None,
        *,
        every: Duration | None = None,
        window: Duration | None = None,
        group: Any = None,
        by_group: bool = False,
        level: float | None = None,
    ) -> dict[str, Array]:
        """A table of metrics over the panes kept, as columns that pandas and polars take.

        Args:
            metrics: Names as for ``Accumulator.read``. By default the usual ones.
            every: The time between lines. By default the step.
            window: The time that each line covers. By default ``every``.
            group: The one group to cover. By default all together.
            by_group: Give each group its own lines, and a ``group`` column.
            level: Add ``..._ci_lower`` and ``..._ci_upper``, where a metric has an interval.
        """
        timeline, names = self._time, self._template.metric_names(metrics)
        stride = 1 if every is None else timeline.panes_in("every", every)
        length = stride if window is None else timeline.panes_in("window", window)
        banded = [name for name in names if level and self._template.describe(name).has_interval]
        columns = ["start", "end", *["group"] * by_group, "rows", *names]
        columns += [f"{name}_ci_{end}" for name in banded for end in ("lower", "upper")]
        keys = group_names(self.groups()) if by_group else {group: ""}
        with self._lock:
            panes = self._side(LABELLED)
            occupied = panes.occupied()
            stops = range(occupied[0] // stride + 1, occupied[-1] // stride + 2) if occupied else ()
            oldest = panes.oldest_whole()
        lines = []
        for stop in (stride * stop for stop in stops if stride * stop - length >= oldest):
            for key, text in keys.items():
                with self._lock:
                    m = self._template.holding(panes.window(stop - length, stop, self._number(key)))
                times = (stop - length) * timeline.step, stop * timeline.step
                ends = [end for name in banded for end in m.confidence_interval(name, level or 0)]
                lines.append([*times, *[text] * by_group, m.rows, *map(m.read, names), *ends])
        dtypes = {"start": "M8[us]", "end": "M8[us]", "group": str, "rows": np.int64}
        return {
            name: np.array([line[index] for line in lines], dtypes.get(name, float))  # type: ignore[call-overload]
            for index, name in enumerate(columns)
        }

    def __repr__(self) -> str:
        step, keep = (duration_text(self._time.step * n) for n in (1, self._time.kept))
        return f"<Monitor: step={step}, keep={keep}, {self.rows:,} rows>"
