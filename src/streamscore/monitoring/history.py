"""A monitor's history: a table with a line for each span of time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..formulas.confusion import ratio
from ..formulas.estimation.draws import Draws
from ..formulas.estimation.reference import Fit
from ..formulas.intervals import critical_value
from ..inputs.keys import group_names
from ..inputs.times import Duration
from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Array
from ..metrics.columns import Columns, gathered, metric_columns, read_columns
from ..metrics.estimating import ESTIMATED, Outcomes, estimable, estimable_names
from ..metrics.names import spelt_out
from ..metrics.summary import POSITIVES
from ..state.stack import Stack
from .calibration import fit_of, fitted_once, is_span, scores_of
from .drift import DRIFT, Drift, Scores, drift
from .grid import Grid, Reach
from .panes import Panes
from .recording import Recording
from .slots import FARTHEST_PANE, chosen_groups
from .timeline import Timeline
from .traffic import TRAFFIC, Traffic, check_traffic_name, flagged_share


class Names(NamedTuple):
    """What a history was asked for, by where it comes from."""

    metrics: list[str]
    traffic: list[str]
    drift: list[str]
    estimates: list[str]

    @classmethod
    def checked(
        cls, template: Accumulator, given: Iterable[str] | None, reference: object
    ) -> Names:
        """By default the usual metrics."""
        if given is None:
            return cls(template.metric_names(), [], [], [])
        given = [given] if isinstance(given, str) else given
        each = (spelt for name in given for spelt in spelt_out(name, template.settings))
        names = list(dict.fromkeys(each))
        estimates = [name for name in names if str(name).startswith(ESTIMATED)]
        metrics = [name for name in names if name not in (*TRAFFIC, *DRIFT, *estimates)]
        described = [name for name in metrics if name != POSITIVES]
        try:
            for name in described:
                template.describe(name)
        except ValueError as error:
            raise ValueError(
                f"{error}. A monitor also has {', '.join((*TRAFFIC, *DRIFT))}, "
                f"and estimates such as {ESTIMATED}f1"
            ) from None
        template.metric_names(described)
        traffic, drift = ([name for name in names if name in kind] for kind in (TRAFFIC, DRIFT))
        for name in traffic:
            check_traffic_name(name, template.settings)
        if drift and reference is None:
            raise ValueError(f"{drift[0]} needs a reference= to drift from")
        if estimates:
            estimable_names(estimates, template.settings)
            if reference is None:
                raise ValueError(f"{estimates[0]} needs a reference= with labels to estimate from")
        if drift or estimates:
            is_span(reference)  # It refuses a wrong one, even where there are no lines.
        return cls(metrics, traffic, drift, estimates)

    @property
    def needs_served_rows(self) -> bool:
        """Whether rows without labels bear on it."""
        return bool(self.traffic or self.drift or self.estimates)


class Lines(NamedTuple):
    """The spans of time that a history covers."""

    grid: Grid
    spans: list[range]
    are_days: bool
    """Whether they all run from midnight to midnight."""

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        recording: Recording,
        names: Names,
        every: Duration | None,
        window: Duration | None,
        start: Any,
        end: Any,
    ) -> Lines:
        """From the first row to the last, as far as windows can reach."""
        grid, (labelled, _) = timeline.grid, recording.sides
        stride = 1 if every is None else grid.panes_in("every", every)
        length = stride if window is None else grid.panes_in("window", window)
        are_days = bool(grid.days_in(stride) and grid.days_in(length))
        sides = [labelled, recording.served] if names.needs_served_rows else [labelled]
        last_stop = FARTHEST_PANE if end is None else grid.pane_at("end", end)
        reach, shown = Reach.latest(*(panes.reach() for panes in sides)), labelled.horizon.shown
        if grid.kept_days and not are_days and (length > grid.kept or last_stop < reach.pane):
            raise ValueError(
                "past keep there are only whole days; give every= and window= in days, as in "
                "every='1d'"
            )
        within = range(min(shown) if are_days else shown.pane, timeline.first_stray_pane())
        occupied = [span for panes in sides if (span := panes.occupied(within))]
        if not occupied:
            return cls(grid, [], are_days)
        first, stop = min(span.start for span in occupied), max(span.stop for span in occupied)
        if start is not None:
            first = max(first, grid.pane_at("start", start))
        oldest = min(reach) if are_days else reach.pane
        spans = grid.lines(range(first, min(stop, last_stop)), stride, length)
        return cls(grid, [s for s in spans if oldest <= s.start and s.stop <= last_stop], are_days)

    def columns(self) -> Columns:
        """When each starts and ends, in UTC, and for the days of a zone the local date."""
        grid = self.grid
        starts = [span.start for span in self.spans]
        columns: Columns = {
            name: (np.array(panes, np.int64) * grid.step).astype("M8[us]")
            for name, panes in (("start", starts), ("end", [span.stop for span in self.spans]))
        }
        if self.are_days and grid.calendar and grid.zone:
            columns["date"] = np.array(list(map(grid.calendar.day_of, starts)), "M8[D]")
        return columns


class History:
    """The rows of one moment. Make it under the monitor's lock; ``table`` then needs none."""

    def __init__(
        self,
        template: Accumulator,
        recording: Recording,
        vocabulary: Vocabulary,
        lines: Lines,
        group: Any,
        by_group: bool,
    ) -> None:
        self._template, self._lines, self._by_group = template, lines, by_group
        self._key_names = vocabulary.grouped_by
        labelled, observed = recording.sides
        self._were_observed = recording.served is observed
        self._labelled = labelled.frozen()
        self._served = observed.frozen() if self._were_observed else self._labelled
        self._keys, self._numbers = [group], [chosen_groups(vocabulary, group)]
        if by_group:
            order = recording.active_groups(lines.spans[0].start if lines.spans else FARTHEST_PANE)
            self._keys, self._numbers = vocabulary.groups.keys_of(order), order[:, None].tolist()

    def table(self, names: Names, level: float | None, reference: Any) -> Columns:
        """A line for each span, or for each span and group."""
        table, labelled = self._places(), self._states(self._labelled)
        table |= metric_columns(self._template.settings, labelled, names.metrics, level or None)
        if names.traffic or names.estimates:
            table |= self._traffic(table["rows"], names.traffic, level)
        if names.drift:
            drifts = [
                self._drift(span, key, numbers, reference)
                for span in self._lines.spans
                for key, numbers in zip(self._keys, self._numbers, strict=True)
            ]
            table |= {name: np.array([getattr(d, name) for d in drifts]) for name in names.drift}
        if names.estimates:
            table |= self._estimates(names.estimates, level, fitted_once(reference))
        return table

    def _places(self) -> Columns:
        """The columns that say which rows each line covers."""
        columns = {name: c.repeat(len(self._keys)) for name, c in self._lines.columns().items()}
        if self._by_group:
            texts = np.array(list(group_names(self._keys).values()), str)
            columns["group"] = np.tile(texts, len(self._lines.spans))
        return columns

    def _states(self, panes: Panes) -> Iterator[Stack]:
        """The states of each span's lines."""
        spans = self._lines.spans
        if not self._by_group:
            return (panes.window(span, *self._numbers) for span in spans)
        order = np.array(self._numbers, np.int64).ravel()
        return (panes.by_group(span).with_every(order) for span in spans)

    def _traffic(self, rows: Array, names: list[str], level: float | None) -> Columns:
        """``served_rows`` and the named figures, given each line's labelled rows."""
        served_rows, flagged = read_columns(
            gathered(self._template.settings, self._states(self._served)),
            lambda lines: {"rows": lines.rows, "flagged": flagged_share(lines)},
        ).values()
        coverage = ratio(rows, served_rows) if self._were_observed else np.full(len(rows), np.nan)
        traffic = Traffic(rows, served_rows, coverage, flagged)
        columns = {"served_rows": served_rows}
        for name in names:
            columns[name] = getattr(traffic, name)
            if level:
                lower, upper = traffic.interval(name, critical_value(level))
                columns |= {f"{name}_ci_lower": lower, f"{name}_ci_upper": upper}
        return columns

    def _drift(self, span: range, key: Any, numbers: list[int], reference: Any) -> Drift:
        """Undefined where a reference span would reach back past the panes kept."""
        if not is_span(reference):
            return drift(self._scores(span, numbers), scores_of(reference, key, self._key_names))
        before = self._span_before(span, reference, self._served)
        if before is None:
            return Drift(math.nan, math.nan)
        return drift(self._scores(span, numbers), self._scores(before, numbers))

    def _span_before(self, span: range, length: Any, panes: Panes) -> range | None:
        """A line's reference span, or None if that would reach back past the panes kept."""
        grid = self._lines.grid
        before = grid.span_before(span.start, grid.panes_in("reference", length))
        return None if grid.obstacle(before, panes.reach()) else before

    def _estimates(self, names: list[str], level: float | None, reference: Any) -> Columns:
        """Each estimate, and with a ``level`` its interval."""
        metrics = {name: estimable(name, self._template.settings) for name in names}
        suffixes = ["", "_ci_lower", "_ci_upper"] if level else [""]
        figures: list[float] = []
        for span in self._lines.spans:
            for key, numbers in zip(self._keys, self._numbers, strict=True):
                fit = self._fit(span, key, numbers, reference)
                draws = Draws(self._served.window(span, numbers).snapshot(0), fit)
                for named in metrics.values():
                    outcomes = Outcomes(named, draws)
                    figures.append(outcomes.value)
                    figures += outcomes.interval(critical_value(level)) if level else ()
        titles = [name + suffix for name in names for suffix in suffixes]
        return dict(zip(titles, np.reshape(figures, (-1, len(titles))).T, strict=True))

    def _fit(self, span: range, key: Any, numbers: list[int], reference: Any) -> Fit:
        """That of no rows where a reference span would reach back past the panes kept."""
        if not is_span(reference):
            return fit_of(reference, self._template.settings, key, self._key_names)
        before = self._span_before(span, reference, self._labelled)
        if before is None:
            return Fit.of(self._template.snapshot())
        return Fit.of(self._labelled.window(before, numbers).snapshot(0))

    def _scores(self, span: range, numbers: list[int]) -> Scores:
        served = self._served.window(span, numbers).snapshot(0)
        return Scores(self._template.holding(served, Vocabulary()))
