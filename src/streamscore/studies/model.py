"""One model's rows, in one form whatever state holds them."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..accumulators.report import Report
from ..accumulators.sentences import title_of
from ..charts.history import Periods
from ..comparing.clustered import Clustered
from ..formulas.intervals import Interval
from ..inputs.times import SECOND, Duration
from ..joining.join import LabelJoin
from ..joining.notes import JoinCounts
from ..kernels.types import Array
from ..metrics.reading import read_quietly
from ..metrics.table import METRICS
from ..monitoring.calendar import DAY
from ..monitoring.monitor import Monitor
from ..monitoring.rolling import Rolling
from ..state.snapshot import UnreadableError
from .question import Question

_OF_PROBABILITIES = ("log_loss", "brier_score", "calibration_error")
_FIRST_METRICS = ("roc_auc", "average_precision", "f1", "precision", "recall")
_MOST_PERIODS = 200
"""More would be mostly noise. But no period is made longer than a day."""
_ROUND_PERIODS = tuple(seconds * SECOND for seconds in (60, 300, 900, 3600, 6 * 3600, 86_400))


@dataclasses.dataclass(eq=False)
class Model:
    """One model's rows: all together and, where they were kept so, by group and by time."""

    name: str
    total: Accumulator
    question: Question = dataclasses.field(default_factory=Question)
    groups: Grouped[Any] | None = None
    monitor: Monitor[Any] | None = None
    every: Duration | None = None
    clustered_interval: Callable[..., Interval] | None = None
    join_counts: JoinCounts | None = None
    is_rolling: bool = False
    counts_skipped: bool = True
    """False for the states that let rows go without counting them."""

    def __post_init__(self) -> None:
        self.question = self.question.checked(self.total)
        self.question.require_readable(self.total)

    @classmethod
    def of(cls, name: str, state: object, question: Question) -> Model:
        """It holds copies, so all its figures are of one moment while updates go on."""
        if isinstance(state, Accumulator):
            return cls(name, state.copy(), question)
        if isinstance(state, Clustered):
            rows = state.copy()
            return cls(name, rows.total(), question, clustered_interval=rows.confidence_interval)
        if isinstance(state, Rolling):
            return cls(name, state.window(), question, is_rolling=True, counts_skipped=False)
        if isinstance(state, Grouped | Monitor):
            parts = state.copy()
            return cls(name, parts.total(), question, counts_skipped=False).break_down(parts)
        if isinstance(state, LabelJoin):
            counts = state.counts()
            return dataclasses.replace(cls.of(name, state.monitor, question), join_counts=counts)
        raise TypeError(
            "a page shows an accumulator, Rolling, Clustered, Comparison, Grouped, Monitor or "
            f"LabelJoin, or a dict of those by name, and not {type(state).__name__}"
        )

    def break_down(self, parts: Grouped[Any] | Monitor[Any]) -> Self:
        """Take the groups, and any times, of a copy that no update can reach."""
        if isinstance(parts, Monitor):
            self.groups, self.monitor = parts.by_group(), parts
        else:
            self.groups = parts
        return self

    @cached_property
    def report(self) -> Report:
        """The overall figures, with the quality of the probabilities where there are any."""
        report = self.total.report(per_class=False)
        report.update(self.readable(_OF_PROBABILITIES))
        report.update({name: self.total.read(name) for name in self.question.metrics})
        return report

    def readable(self, metrics: Iterable[str]) -> dict[str, float]:
        """The values of those metrics that these rows have."""
        values = {}
        for name in metrics:
            with contextlib.suppress(UnreadableError):
                values[name] = self.total.read(name)
        return values

    @cached_property
    def usual_metrics(self) -> list[str]:
        """As far as these rows have them, in the order of a report."""
        return [name for name, metric in METRICS.items() if metric.usual and name in self.report]

    @cached_property
    def metrics(self) -> list[str]:
        """Those that were asked for, and then the usual ones with the most telling first."""
        telling = (name for name in _FIRST_METRICS if name in self.usual_metrics)
        return list(dict.fromkeys([*self.question.metrics, *telling, *self.usual_metrics]))

    @property
    def headline(self) -> str | None:
        """The usual metric by which groups are ranked, if there is any."""
        return next((name for name in ("roc_auc", "f1") if name in self.report), None)

    @property
    def other_metrics(self) -> list[str]:
        """The rest of the report's, but for the counts that the confusion matrix has."""
        not_metrics = ("rows", "positives", "classes", "_lower", "_upper")
        names = (name for name in self.report if not name.endswith(not_metrics))
        return [n for n in names if n not in self.metrics and not self._is_count(n)]

    def _is_count(self, name: str) -> bool:
        return self.total.describe(name).metric.is_count

    @property
    def is_clustered(self) -> bool:
        """Whether its rows are not to be taken as independent."""
        return self.clustered_interval is not None

    @property
    def is_binary(self) -> bool:
        """Whether it is one problem, and not one for each class."""
        return self.total.settings.task == "binary"

    @property
    def is_multilabel(self) -> bool:
        """Whether a row may have any number of its labels."""
        return self.total.settings.task == "multilabel"

    @property
    def is_ranked(self) -> bool:
        """Whether it has the scores of all rows."""
        return "roc_auc" in self.report

    @property
    def is_decided(self) -> bool:
        """Whether it has a prediction for every row."""
        return "f1" in self.report

    @property
    def is_weighted(self) -> bool:
        """Whether some row has a weight other than 1."""
        total = self.total
        return total.snapshot(scores=False).facts.fractional or total.weight != total.rows

    @property
    def skipped_rows(self) -> int | None:
        """Those that ``skip_nan`` left out. None if the state keeps no such count."""
        is_known = self.counts_skipped and self.total.settings.skip_nan
        return self.total.skipped_rows if is_known else None

    def title(self, metric: str) -> str:
        """A metric's name for people to read."""
        return title_of(metric, self.total.describe(metric))

    @cached_property
    def class_names(self) -> Sequence[str]:
        """Those of its classes or labels, in their order."""
        settings = self.total.settings
        return settings.names or list(map(str, settings.classes))

    def class_values(self, metric: str) -> Array:
        """Each class's value, read as a report reads it, without a warning about its bins."""
        return np.asarray(read_quietly(METRICS[metric], self.total.snapshot(), None, None))

    def interval(self, metric: str, level: float | None = None) -> Interval:
        """It allows for any clusters. NaN for a metric that has none."""
        if not self.total.describe(metric).has_interval:
            return math.nan, math.nan
        read = self.clustered_interval or self.total.confidence_interval
        lower, upper = read(metric, level=level or self.question.level)
        return float(lower), float(upper)

    @cached_property
    def period(self) -> Duration | None:
        """The length of a line of the history. None stands for the monitor's step."""
        return self.every if self.every or not self.monitor else _suitable_period(self.monitor)

    @cached_property
    def period_count(self) -> int:
        """From the first period that has rows to the last."""
        return len(self.monitor.history([], every=self.period)["start"]) if self.monitor else 0

    @cached_property
    def history(self) -> Periods | None:
        """None if there is no monitor, or no row within its reach."""
        if self.monitor is None:
            return None
        columns = [*self.metrics, "positives"] if self.is_binary else self.metrics
        periods = Periods.read(self.monitor, columns, self.period, level=self.question.level)
        return periods if len(periods.times) else None


def _suitable_period(monitor: Monitor[Any]) -> Duration | None:
    step = monitor.timeline.step
    lengths = [step, *(length for length in _ROUND_PERIODS if length > step and not length % step)]
    longest = monitor.history([], every=lengths[-1] / SECOND)
    if len(longest["start"]) == 0:
        return None
    extent = len(longest["start"]) * lengths[-1]
    if lengths[-1] == DAY and extent > monitor.options()["keep"] * SECOND + DAY:
        return DAY / SECOND  # Only whole days reach back so far.
    if extent <= 2 * DAY:  # The rows may fill only a little of those days.
        extent = len(monitor.history([])["start"]) * step
    return next((n for n in lengths if extent <= n * _MOST_PERIODS), lengths[-1]) / SECOND
