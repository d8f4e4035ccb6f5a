"""What there is to say about a state, whatever it is then shown on."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .. import Accumulator, Clustered, Comparison, Difference, Grouped, Monitor, Report
from ..accumulators.report import Table, format_value
from ..comparing.report import ComparisonReport
from ..inputs.keys import group_names
from ..loading import template_for
from ..metrics.table import METRICS
from ..state.snapshot import UnreadableError
from .options import blaming

INTERVAL_ENDS = ("_ci_lower", "_ci_upper")
"""What a report puts after a metric's name for the ends of its confidence interval."""
_MOST_MODELS_IN_ALL_METRICS = 5
"""Further pairs would take pages, and allowing for so many differences would hide real ones."""


class Question(NamedTuple):
    """Which metrics the user wants judged, if not the usual ones, and how surely."""

    metrics: Sequence[str]
    level: float

    def checked(self, template: Accumulator) -> Question:
        """With ``f1/*`` spelt out. Refuses a metric that these settings leave no way to judge."""
        with blaming("--metric"):
            names = template.metric_names(self.metrics)
            for name in names:
                if not template.describe(name).has_influence:
                    raise ValueError(f"{name} has no confidence interval to judge it by")
        return self._replace(metrics=names)


@dataclasses.dataclass
class Result:
    """One model's accumulator, ``Grouped`` or ``Monitor``."""

    name: str
    state: Any
    question: Question
    skipped: int | None = None
    clustered_interval: Callable[..., tuple[float, float]] | None = None

    @cached_property
    def total(self) -> Accumulator:
        """All rows together."""
        return self.state if isinstance(self.state, Accumulator) else self.state.total()

    @property
    def is_clustered(self) -> bool:
        """Whether its rows are not to be taken as independent."""
        return self.clustered_interval is not None

    def interval(self, metric: str) -> tuple[float, float]:
        """The confidence interval, which allows for any clusters."""
        read = self.clustered_interval or self.total.confidence_interval
        lower, upper = read(metric, level=self.question.level)
        return float(lower), float(upper)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Those to show: of the metrics that were asked for, or with clusters the usual ones."""
        names = self.question.metrics or (self.metrics if self.is_clustered else ())
        return {
            name: self.interval(name) for name in names if self.total.describe(name).has_interval
        }

    @cached_property
    def own_report(self) -> Report:
        """The accumulator's."""
        return self.total.report()

    @cached_property
    def report(self) -> Report:
        """That, with the quality of any probabilities, and with what was asked for."""
        report = Report(self.own_report)
        for name in ("log_loss", "brier_score"):
            with contextlib.suppress(UnreadableError):
                report[name] = self.total.read(name)
        for name in self.question.metrics:
            with blaming(f"--metric {name}"):
                report[name] = self.total.read(name)
        for name, ends in self.intervals.items():
            report.update(zip((name + ending for ending in INTERVAL_ENDS), ends, strict=True))
            report["level"] = self.question.level
        if self.has_groups and "roc_auc" in report:
            report["gauc"] = self.grouped.gauc()
        if self.skipped is not None:
            report["skipped_rows"] = float(self.skipped)
        return report

    @cached_property
    def metrics(self) -> list[str]:
        """The usual metrics, as far as this state has them."""
        usual = (name for name, metric in METRICS.items() if metric.usual)
        return [name for name in usual if name in self.own_report]

    @property
    def headline(self) -> str:
        """The metric by which groups are ranked."""
        return "roc_auc" if "roc_auc" in self.metrics else "f1"

    @cached_property
    def grouped(self) -> Grouped[Any]:
        """Its groups, of which there may be none."""
        if isinstance(self.state, Monitor):
            return self.state.by_group()
        return self.state if isinstance(self.state, Grouped) else Grouped(self.total)

    @property
    def has_groups(self) -> bool:
        """Whether its rows came with groups."""
        return bool(self.grouped)

    def groups(self, most: int | None = None) -> dict[str, Report]:
        """The reports of all groups, or of so many, worst first."""
        grouped, names = self.grouped, group_names(self.grouped)
        keys = (
            [key for key, _ in grouped.worst(self.headline, most)]
            if self.metrics
            else list(names)[:most]
        )
        if most is not None:
            return {names[key]: grouped[key].report(per_class=False) for key in keys}
        reports = grouped.reports()
        return {names[key]: reports[key] for key in keys}

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """A line for each period that has rows."""
        if not isinstance(self.state, Monitor):
            return []
        table = self.state.history(self.metrics)
        starts = table.pop("start")
        unit = next(u for u in ("D", "m", "s", "us") if (starts.astype(f"M8[{u}]") == starts).all())
        table = {name: table[name] for name in ("rows", *self.metrics)}
        columns = {"start": np.datetime_as_string(starts, unit), **table}  # type: ignore[call-overload]
        lines = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, line, strict=True)) for line in lines if line[1]]

    def breakdowns(self, most: int) -> dict[str, Table]:
        """Tables of the worst groups and the latest periods, by title."""
        found = {}
        periods = {line["start"]: line for line in self.history}
        for title, first, shown, count in (
            ("Groups, worst first", "group", self.groups(most), len(self.grouped)),
            ("History (UTC)", "from", dict(list(periods.items())[-most:]), len(periods)),
        ):
            names = ["rows", *self.metrics]
            body = [
                [key, *(format_value(n, line[n]) for n in names)] for key, line in shown.items()
            ]
            if body:
                part = f" ({len(shown):,} of {count:,})" if len(shown) < count else ""
                found[title + part] = [[first, *names], *body]
        return found


@dataclasses.dataclass
class Evaluation:
    """The models that were scored on the same rows: by one ``eval``, or in one saved state."""

    name: str
    results: dict[str, Result]
    question: Question
    comparison: Comparison[Any] | None = None
    cluster_columns: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        name: str,
        whole: Comparison[Any] | Clustered[Any] | None,
        states: Mapping[str, Any],
        question: Question,
        skipped: int | None = None,
    ) -> Evaluation:
        """From the paired or clustered rows if there are any, and from models' own states.

        ``name`` is also that of the one model in a ``Clustered``.
        """
        intervals: dict[str, Callable[..., Any]] = {}
        if isinstance(whole, Comparison):
            states = states or dict(whole)
            if whole.is_clustered:
                intervals = {m: partial(whole.confidence_interval, model=m) for m in whole}
        elif whole is not None:
            states, intervals = states or {name: whole.total()}, {name: whole.confidence_interval}
        results = {
            model: Result(model, state, question, skipped, intervals.get(model))
            for model, state in states.items()
        }
        return cls(name, results, question, whole if isinstance(whole, Comparison) else None)

    @classmethod
    def of_saved(cls, path: str, state: Any, question: Question, is_alone: bool) -> Evaluation:
        """Beside other states, a comparison's models are named with its path."""
        has_settings = not isinstance(state, Grouped | Monitor)
        template = template_for(state.settings) if has_settings else state.empty().total()
        question = question.checked(template)
        if not isinstance(state, Comparison | Clustered):
            return cls.of(path, None, {path: state}, question)
        evaluation = cls.of(path, state, {}, question)
        if isinstance(state, Comparison) and not is_alone:
            for model, result in evaluation.results.items():
                result.name = f"{path}: {model}"
        return evaluation

    @property
    def first(self) -> Result:
        """It stands for all in the rows and the settings."""
        return next(iter(self.results.values()))

    @cached_property
    def differences(self) -> list[Difference]:
        """Those of every pair of models, which allow for their number."""
        if self.comparison is None:
            return []
        metrics = self.question.metrics or None
        if metrics is None and len(self.results) > _MOST_MODELS_IN_ALL_METRICS:
            metrics = [self.first.headline] if self.first.metrics else []
        return self.comparison.differences(metrics, self.question.level)

    def difference_tables(self) -> list[Table]:
        """One for each pair, or if there is only one metric, one with a line for each pair."""
        tables = ComparisonReport({}, {}, self.differences).tables()[1:]
        if len(tables) < 2 or len(tables) < len(self.differences):
            return tables
        header = [self.differences[0].metric, *tables[0][0][1:]]
        return [[header, *([pair, *figures] for (pair, *_), (_, *figures) in tables)]]
