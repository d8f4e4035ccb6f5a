"""What a page is about, in one form whatever it was given."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..accumulators.report import Report
from ..charts.history import Periods
from ..comparing.clustered import Clustered
from ..comparing.comparison import Comparison
from ..comparing.difference import Difference
from ..formulas.intervals import Interval
from ..inputs.times import SECOND, Duration
from ..joining.join import LabelJoin
from ..joining.notes import JoinCounts
from ..metrics.table import METRICS
from ..monitoring.alerts import Alert, AlertStatus
from ..monitoring.calendar import DAY
from ..monitoring.monitor import Monitor
from ..monitoring.rolling import Rolling
from ..state.snapshot import UnreadableError
from .words import listed

LEVEL = 0.95
"""Of every interval that a table or a chart shows."""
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
    groups: Grouped[Any] | None = None
    monitor: Monitor[Any] | None = None
    every: Duration | None = None
    clustered_interval: Callable[[str], Interval] | None = None
    join_counts: JoinCounts | None = None
    is_rolling: bool = False

    @classmethod
    def of(cls, name: str, state: object) -> Model:
        """Later updates of the state do not change its total."""
        if isinstance(state, Accumulator):
            return cls(name, state.copy())
        if isinstance(state, Clustered):
            return cls(name, state.total(), clustered_interval=state.confidence_interval)
        if isinstance(state, Rolling):
            return cls(name, state.window(), is_rolling=True)
        if isinstance(state, Grouped | Monitor):
            return cls(name, state.total()).break_down(state)
        if isinstance(state, LabelJoin):
            return dataclasses.replace(cls.of(name, state.monitor), join_counts=state.counts())
        raise TypeError(
            "a page shows an accumulator, Rolling, Clustered, Comparison, Grouped, Monitor or "
            f"LabelJoin, or a dict of those by name, and not {type(state).__name__}"
        )

    def break_down(self, parts: object) -> Self:
        """Take the groups, and any times, of ``parts``."""
        if isinstance(parts, Monitor):
            self.groups, self.monitor = parts.by_group(), parts
        elif isinstance(parts, Grouped):
            self.groups = parts.copy()
        else:
            raise TypeError(
                f"a breakdown is a Grouped or a Monitor, and not {type(parts).__name__}"
            )
        return self

    @cached_property
    def report(self) -> Report:
        """The overall figures, with the quality of the probabilities where there are any."""
        report = self.total.report(per_class=False)
        for name in _OF_PROBABILITIES:
            with contextlib.suppress(UnreadableError):
                report[name] = self.total.read(name)
        return report

    @cached_property
    def metrics(self) -> list[str]:
        """The usual metrics, as far as these rows have them. The first ranks groups."""
        usual = (name for name, metric in METRICS.items() if metric.usual)
        return [name for name in dict.fromkeys([*_FIRST_METRICS, *usual]) if name in self.report]

    @property
    def other_metrics(self) -> list[str]:
        """The rest of the report's, but for the counts that the confusion matrix has."""
        not_metrics = ("rows", "positives", "classes", "_lower", "_upper")
        names = (name for name in self.report if not name.endswith(not_metrics))
        return [n for n in names if n not in self.metrics and not self._is_count(n)]

    def _is_count(self, name: str) -> bool:
        return self.total.describe(name).metric.is_count

    @property
    def is_binary(self) -> bool:
        """Whether it is one problem, and not one for each class."""
        return self.total.settings.task == "binary"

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

    def title(self, metric: str) -> str:
        """A metric's name for people to read."""
        return self.total.describe(metric).title

    def interval(self, metric: str) -> Interval:
        """NaN for a metric that has none."""
        if not self.total.describe(metric).has_interval:
            return math.nan, math.nan
        if self.clustered_interval:
            return self.clustered_interval(metric)
        return self.total.confidence_interval(metric, LEVEL)

    @cached_property
    def period(self) -> Duration | None:
        """The length of a line of the history. None stands for the monitor's step."""
        return self.every if self.every or not self.monitor else _suitable_period(self.monitor)

    @cached_property
    def history(self) -> Periods | None:
        """None if there is no monitor, or no row within its reach."""
        if self.monitor is None:
            return None
        periods = Periods.read(self.monitor, self.metrics, self.period, level=LEVEL)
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


@dataclasses.dataclass
class Contest:
    """The models of one comparison, and their paired differences."""

    models: list[Model]
    differences: list[Difference]

    @classmethod
    def of(cls, comparison: Comparison[Any], prefix: str) -> Contest:
        """Each model's name gets the prefix."""
        models = [Model(prefix + name, total) for name, total in comparison.items()]
        for name, model in zip(comparison, models, strict=True) if comparison.is_clustered else ():
            model.clustered_interval = partial(comparison.confidence_interval, model=name)
        shared = [name for name in models[0].metrics if all(name in m.metrics for m in models)]
        differences = [
            dataclasses.replace(
                d,
                first=prefix + d.first,
                second=prefix + d.second,
                better=d.better and prefix + d.better,
            )
            for d in comparison.differences(shared, LEVEL)
        ]
        return cls(models, differences)

    @cached_property
    def _ranking(self) -> list[str]:
        """The models' names, with the best in the first metric first."""
        if not self.differences:
            return []
        values = np.array([model.report[self.differences[0].metric] for model in self.models])
        return [self.models[place].name for place in (-values).argsort(kind="stable")]

    @property
    def leader(self) -> str:
        """The name of the best model in the first metric, be that by chance or not."""
        return self._ranking[0]

    @cached_property
    def of_leader(self) -> list[list[Difference]]:
        """The leader's differences from each other model, the nearest first."""
        return [
            [d for d in self.differences if {d.first, d.second} == {self.leader, rival}]
            for rival in self._ranking[1:]
        ]


@dataclasses.dataclass
class Study:
    """All that is on one page."""

    models: list[Model]
    contests: list[Contest]
    alerts: list[AlertStatus]

    @classmethod
    def of(
        cls, subject: Any, breakdowns: Any, every: Duration | None, alerts: Iterable[Alert]
    ) -> Study:
        """From the arguments of ``page``."""
        named = subject if _is_by_name(subject) else {"": subject}
        if not named:
            raise ValueError("a page needs something to show, but the dict is empty")
        models, contests = [], []
        for name, state in named.items():
            if isinstance(state, Comparison):
                contests.append(Contest.of(state, f"{name}: " if len(named) > 1 else ""))
                models += contests[-1].models
            else:
                models.append(Model.of(str(name), state))
        for model, parts in _breakdowns(models, breakdowns):
            model.break_down(parts)
        for model in models:
            model.every = every
        if every is not None and not any(model.monitor for model in models):
            raise ValueError("every= is for the history of a Monitor, and this page has none")
        statuses = [status for alert in alerts for status in alert.statuses or alert.check()]
        return cls(models, contests, statuses)

    @property
    def has_several(self) -> bool:
        """Whether a figure must say which model it is of."""
        return len(self.models) > 1

    @property
    def counted_apart(self) -> list[Model]:
        """A model for each set of rows: the first of each comparison, and all others."""
        paired = [model for contest in self.contests for model in contest.models[1:]]
        return [model for model in self.models if model not in paired]

    @property
    def title(self) -> str:
        """The heading, if the user gives none."""
        if self.has_several:
            return listed([model.name for model in self.models], most=4)
        (model,) = self.models
        return model.name or f"{model.total.settings.task.capitalize()} classification"

    def owned(self, title: str, model: Model) -> str:
        """A title that names its model, if there are several."""
        return f"{title}: {model.name}" if self.has_several else title


def _is_by_name(value: object) -> bool:
    return isinstance(value, Mapping) and not isinstance(value, Grouped | Comparison)


def _breakdowns(models: list[Model], breakdowns: Any) -> list[tuple[Model, object]]:
    if breakdowns is None:
        return []
    by_name = {model.name: model for model in models}
    if not _is_by_name(breakdowns):
        if len(models) > 1:
            raise ValueError(
                f"with several models, breakdowns is a dict by their names, {[*by_name]}"
            )
        return [(models[0], breakdowns)]
    for name in breakdowns:
        if str(name) not in by_name:
            raise ValueError(f"breakdowns has {name!r}, but the models are {[*by_name]}")
    return [(by_name[str(name)], parts) for name, parts in breakdowns.items()]
