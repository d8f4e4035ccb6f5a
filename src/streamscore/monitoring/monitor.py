"""Metrics over windows of time, overall and per group."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from typing import Any, Generic, Self

from ..accumulators.accumulator import A, Accumulator
from ..accumulators.grouped import Grouped
from ..formulas.confusion import ratio
from ..formulas.estimation.draws import Draws
from ..formulas.estimation.reference import Fit
from ..inputs.keys import Key, group_names
from ..inputs.roster import UNGROUPED
from ..inputs.times import Duration, as_datetime, duration, duration_text
from ..kernels.types import Array
from ..metrics.estimating import estimable_names
from ..state.labels import whole_number
from ..state.snapshot import Snapshot
from ..storage.saveable import Saveable
from ..storage.states import Saved
from .calibration import Calibration, LabelledReference, fit_of, is_span, scores_of
from .changes import Change, ChangeSearch
from .contents import check_contents
from .drift import Drift, Reference, Scores, drift
from .engine import Engine
from .estimate import Estimate
from .estimate_checks import EstimateCheck, check_estimates
from .grid import Grid
from .history import History, Lines, Names
from .panes import Panes
from .slots import chosen_groups
from .timeline import Clock, Timeline
from .traffic import Traffic, flagged_share

__all__ = ["Monitor", "Reference"]

_LARGEST_CAP = 2**20


class Monitor(Saveable, Generic[A]):
    """Rows in panes of event time, from which any window is merged on demand.

    Args:
        template: An accumulator with the settings to use.
        step: The length of a pane. Panes are aligned to the epoch, in UTC.
        keep: How far back windows can reach. Older rows stay in the lifetime total.
        keep_daily: How far back whole days can reach, such as ``"400d"``. Rows older than ``keep``
            are then kept in one pane a day.
        daily_bins: The ``max_bins`` of those panes, unless the template has fewer or is exact.
        zone: A time zone such as ``"Europe/Paris"``, at whose midnight days and weeks break. A date
            alone stands for that midnight, and times without a zone are UTC all the same.
        max_groups: The most groups that are counted apart. Those with no row within ``keep`` make
            room for new ones, and the rows of any more count under ``streamscore.OVERFLOW``.
        max_ahead: A batch with a time this far past the wall clock is refused.
        clock: What "now" is. ``"auto"``: the wall clock, unless the rows so far were older than
            ``keep`` when they came, as in a replay; then the latest row. ``"event"``: always the
            latest row. A function: as ``"auto"``, with that function for a wall clock. A lone time
            far ahead of the others is taken for a stray, and moves nothing.

    >>> from streamscore import BinaryMetrics
    >>> monitor = Monitor(BinaryMetrics(), step="5min", keep="7d")
    >>> monitor.update([0, 1], [0.2, 0.9], group=["fr", "jp"]).window("1h").roc_auc()
    1.0
    """

    def __init__(
        self,
        template: A,
        step: Duration = "5min",
        keep: Duration = "7d",
        *,
        keep_daily: Duration | None = None,
        daily_bins: int = 1024,
        zone: str | None = None,
        max_groups: int = 1000,
        max_ahead: Duration = "1h",
        clock: Clock = "auto",
    ) -> None:
        self._template = template.empty()
        max_groups = whole_number("max_groups", max_groups, 1, _LARGEST_CAP)
        self.timeline = Timeline(Grid(step, keep, zone, keep_daily, daily_bins), max_ahead, clock)
        self.engine = Engine(template.settings, self.timeline, max_groups)

    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        y_pred: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        group: Any = None,
    ) -> Self:
        """Add one row or a batch, as for an accumulator. It counts whole or not at all.

        Args:
            time: When the predictions were made, for the batch or per row: datetimes (naive ones
                are UTC), ``datetime64``, ISO text, or seconds since 1970. By default now.
            group: A key for the batch or per row. A tuple, dict or frame gives several keys.
        """
        self.engine.update(y_true, y_score, y_pred, sample_weight, group, time)
        return self

    def observe(
        self, y_score: Any, *, sample_weight: Any = None, time: Any = None, group: Any = None
    ) -> Self:
        """Note predictions as they are served, for ``estimate``, ``drift`` and ``coverage``."""
        self.engine.observe(y_score, sample_weight, group, time)
        return self

    @property
    def template(self) -> A:
        """An empty accumulator with this monitor's settings."""
        return self._template.empty()

    @property
    def grouped_by(self) -> tuple[str, ...] | None:
        """The names that came with the keys: of a Series, a frame's columns or a dict's entries."""
        with self.engine.settled():
            return self.engine.vocabulary.grouped_by

    @property
    def rows(self) -> int:
        """The number of labelled rows ever counted."""
        with self.engine.settled() as (labelled, _):
            return labelled.rows

    @property
    def late_rows(self) -> int:
        """The labelled rows that were older than ``keep`` when they arrived."""
        with self.engine.settled():
            return self.engine.recording.late_rows

    @property
    def is_complete(self) -> bool:
        """Whether windows can still reach every row, as none is older than ``keep``."""
        with self.engine.settled() as sides:
            return all(panes.is_complete for panes in sides)

    @property
    def end(self) -> dt.datetime:
        """Where windows end by default: at the end of the pane that holds now."""
        return self.before(None)

    def before(self, span: Duration | None, end: Any = None) -> dt.datetime:
        """The time that lies ``span`` before ``end``, or before the end of the current pane."""
        with self.engine.settled():
            return self.timeline.earlier(end, span)

    def check_spans(self, **spans: Duration | None) -> None:
        """Refuse spans that do not fit the step or, laid end to end, reach back past ``keep``."""
        self.timeline.grid.require_kept(spans, daily=False)

    @staticmethod
    def span_name(span: Duration) -> str:
        """A span in its largest whole unit, such as ``"90min"``."""
        return duration_text(duration("span", span))

    def _span(self, panes: Panes, window: Duration, end: Any) -> range:
        span = self.timeline.span(window, end)
        if obstacle := self.timeline.grid.obstacle(span, panes.reach()):
            raise ValueError(obstacle)
        return span

    def _end_of(self, window: Duration, end: Any) -> dt.datetime:
        """For several reads of one window, between which the clock may move on."""
        with self.engine.settled():
            return as_datetime(self.timeline.span(window, end).stop * self.timeline.step)

    def _window(self, panes: Panes, window: Duration, end: Any, group: Any) -> Snapshot:
        span = self._span(panes, window, end)
        return panes.window(span, self._numbers(group)).snapshot(0)

    def _numbers(self, group: Any) -> list[int]:
        return chosen_groups(self.engine.vocabulary, group)

    def _accumulator(self, snapshot: Snapshot) -> A:
        return self._template.holding(snapshot, self.engine.vocabulary)

    def window(self, window: Duration, end: Any = None, group: Any = None) -> A:
        """A new accumulator of the rows in ``[end - window, end)``, for one group or for all.

        ``window`` and ``end`` must fit the step. By default the window takes in the current pane.
        One that is longer than ``keep`` is whole days, and by default takes in the current day.
        Part of a key, as its first parts or a dict, stands for all the groups that have it.
        """
        with self.engine.settled() as (labelled, _):
            return self._accumulator(self._window(labelled, window, end, group))

    def total(self, group: Any = None) -> A:
        """A new accumulator of all rows ever counted, late ones included."""
        with self.engine.settled() as (labelled, _):
            return self._accumulator(labelled.total(self._numbers(group)))

    def groups(self) -> list[Key]:
        """The groups that have a labelled or an observed row within ``keep``."""
        with self.engine.settled():
            return self.engine.vocabulary.groups.keys_of(self.engine.recording.active_groups())

    def group_names(self) -> dict[Key, str]:
        """Each group as text, no two the same, for labels and tables."""
        return group_names(self.groups())

    def by_group(self, window: Duration | None = None, end: Any = None) -> Grouped[A]:
        """The groups that have rows in a window, or with no window in the lifetime total."""
        with self.engine.settled() as (panes, _):
            numbers, stack, _ = panes.by_group(
                None if window is None else self._span(panes, window, end)
            )
            first = int(numbers.searchsorted(UNGROUPED, "right"))
            vocabulary = self.engine.vocabulary.with_only(numbers[first:])
        return Grouped.holding(self._template, vocabulary, stack.part(first, len(stack)))

    def scores(self, window: Duration, end: Any = None, group: Any = None) -> Scores:
        """The scores passed to ``observe`` in a window. If it was never called, to ``update``."""
        with self.engine.settled():
            served = self._window(self.engine.recording.served, window, end, group)
            return Scores(self._accumulator(served))

    def drift(
        self,
        window: Duration,
        reference: Reference | Calibration,
        end: Any = None,
        group: Any = None,
        *,
        n_bins: int = 10,
    ) -> Drift:
        """PSI and KS of a window's ``scores`` against a reference.

        That is an accumulator, earlier ``scores``, a ``Grouped`` with an accumulator for each
        group, or the length of the span just before the window.
        """
        earlier = self.reference_scores(window, reference, end, group)
        return drift(self.scores(window, end, group), earlier, n_bins=n_bins)

    def reference_scores(
        self, window: Duration, reference: Any, end: Any, group: Any
    ) -> Accumulator | Scores:
        """What ``drift`` compares a window with."""
        if not is_span(reference):
            return scores_of(reference, group, self.grouped_by)
        with self.engine.settled():
            start = self.timeline.grid.reference_end(window, reference, end, self.timeline.now())
            return self.scores(reference, as_datetime(start), group)

    def estimate(
        self, window: Duration, reference: LabelledReference, end: Any = None, group: Any = None
    ) -> Estimate:
        """The metrics that a window's ``scores`` are likely to have once their labels come.

        The reference shows what each score means, and that is taken to hold in the window. It is
        an accumulator, a ``Grouped`` with one for each group, a ``Calibration`` of either, or the
        length of the span just before the window, whose labelled rows are then used.
        """
        end = self._end_of(window, end)
        fit = self.reference_fit(window, reference, end, group)
        return Estimate(Draws(self.scores(window, end, group).snapshot(), fit))

    def check_estimates(
        self,
        window: Duration,
        reference: LabelledReference,
        end: Any = None,
        group: Any = None,
        *,
        metrics: str | Iterable[str] | None = None,
        level: float = 0.95,
    ) -> dict[str, EstimateCheck]:
        """Whether each metric's ``estimate`` held, as far as the window's labels have come.

        The rows that have a label are compared with an estimate for those very rows, so it does no
        harm if high scores get theirs first. But none has held while it depends on a range of
        scores that has hardly any labels.

        Args:
            metrics: Names as for ``Estimate.read``. By default the usual ones.
            level: How often none of them fails, as long as the reference still holds.
        """
        names = estimable_names(metrics, self._template.settings)
        with self.engine.settled():
            end = self._end_of(window, end)
            served, labelled = self.scores(window, end, group), self.window(window, end, group)
            coverage = self.coverage(window, end, group)
        fit = self.reference_fit(window, reference, end, group)
        return check_estimates(served.snapshot(), labelled.snapshot(), coverage, fit, names, level)

    def reference_fit(self, window: Duration, reference: Any, end: Any, group: Any) -> Fit:
        """What a window's ``estimate`` goes by."""
        if is_span(reference):
            with self.engine.settled():
                start = self.timeline.grid.reference_end(
                    window, reference, end, self.timeline.now()
                )
                reference = self.window(reference, as_datetime(start), group)
        return fit_of(reference, self._template.settings, group, self.grouped_by)

    def traffic(self, window: Duration, end: Any = None, group: Any = None) -> Traffic:
        """A window's labelled and served rows, its ``coverage``, and the share that was flagged."""
        with self.engine.settled() as (labelled, observed):
            end = self._end_of(window, end)
            rows = int(self._window(labelled, window, end, group).rows)
            served = self._window(self.engine.recording.served, window, end, group)
            coverage = ratio(rows, float(served.rows if observed.rows else 0))
        return Traffic(rows, int(served.rows), coverage, float(flagged_share(served)))

    def coverage(self, window: Duration, end: Any = None, group: Any = None) -> float:
        """The labelled rows of a window, as a share of the predictions passed to ``observe``."""
        return float(self.traffic(window, end, group).coverage)

    def history(
        self,
        metrics: Iterable[str] | None = None,
        *,
        every: Duration | None = None,
        window: Duration | None = None,
        group: Any = None,
        by_group: bool = False,
        level: float | None = None,
        start: Any = None,
        end: Any = None,
        reference: Reference | Calibration | None = None,
    ) -> dict[str, Array]:
        """A table of metrics over the panes kept, as columns that pandas and polars take.

        Args:
            metrics: Names as for ``Accumulator.read``, ``"positives"``, the fields of ``traffic``,
                ``"psi"`` and ``"ks"`` for drift, or estimates such as ``"estimated_f1"``. By
                default the usual metrics.
            every: The time between lines. By default the step. With a ``zone``, whole days break
                at its midnight, and a ``date`` column has the local date on which each line starts.
                Whole days reach back as far as ``keep_daily``.
            window: The time that each line covers. By default ``every``.
            group: The one group to cover. By default all together.
            by_group: Give each group its own lines, and a ``group`` column.
            level: Add ``..._ci_lower`` and ``..._ci_upper``, where a metric has an interval.
            start, end: Only the lines that end after the one, and no later than the other.
            reference: What drift is measured against, and what estimates go by.
        """
        names = Names.checked(self._template, metrics, reference)
        with self.engine.settled():
            lines = Lines.of(self.timeline, self.engine.recording, names, every, window, start, end)
            history = History(
                self._template,
                self.engine.recording,
                self.engine.vocabulary,
                lines,
                group,
                by_group,
            )
        return history.table(names, level, reference)

    def changes(
        self,
        metric: str = "roc_auc",
        *,
        every: Duration | None = None,
        level: float = 0.95,
        group: Any = None,
        start: Any = None,
        end: Any = None,
    ) -> list[Change]:
        """The times at which a metric moved beyond chance, in a group or in all rows.

        Changes for the worse come first, and among them the one that matters most.

        Args:
            every, group, start, end: The periods to compare, which are the lines of ``history``.
            level: How often nothing is found where nothing changed, in any group at any time.
        """
        names, settings = Names([metric], [], [], []), self._template.settings
        with self.engine.settled() as (labelled, _):
            lines = Lines.of(self.timeline, self.engine.recording, names, every, None, start, end)
            search = ChangeSearch(settings, labelled, self.engine.vocabulary, lines, group)
        return search.changes(metric, level)

    def options(self) -> dict[str, Any]:
        """The constructor's arguments but the template, as JSON. That leaves a user's clock out."""
        return self.engine.options()

    def merge(self, other: Monitor[A]) -> Self:
        """Add the rows of another replica, pane by pane, and return this monitor."""
        if not isinstance(other, Monitor):
            raise TypeError(f"cannot merge: a {type(other).__name__} is not a Monitor")
        self._template.settings.require_same(other._template.settings, "merge")
        self.timeline.require_same(other.timeline, "merge")
        if self.engine.feed is None:
            self.engine.absorb(other.engine.contents())
        else:
            self.engine.feed.write_monitor(other)
        return self

    def empty(self) -> Self:
        """A new monitor with the same settings and no rows."""
        return type(self)(
            self._template, max_groups=self.engine.vocabulary.max_groups, **self.timeline.options()
        )

    def __eq__(self, other: object) -> bool:
        """The same rows in the same panes. Which of them came late depends on their order."""
        if not isinstance(other, Monitor):
            return NotImplemented
        return self.engine.has_same_rows(other.engine)

    def to_bytes(self) -> bytes:
        """The settings and all panes, for ``streamscore.from_bytes``. A clock is not saved."""
        return self.engine.contents().to_bytes()

    @classmethod
    def from_saved(cls, template: A, saved: Saved) -> Monitor[A]:
        """The monitor of an opened state."""
        monitor = cls(template, max_groups=saved.header["max_groups"], **saved.header["options"])
        check_contents(saved, monitor.timeline.grid)
        monitor.engine.absorb(saved)
        return monitor

    def __repr__(self) -> str:
        grid = self.timeline.grid
        step, keep = (duration_text(grid.step * n) for n in (1, grid.kept))
        daily = f", keep_daily={grid.kept_days}d" if grid.kept_days else ""
        zone = f", zone={grid.zone}" if grid.zone else ""
        return f"<Monitor: step={step}, keep={keep}{daily}{zone}, {self.rows:,} rows>"
