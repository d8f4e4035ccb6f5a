"""The figures and tables of a study, as the command gives them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .. import Accumulator, Comparison, Difference, Grouped, Monitor, Report
from ..accumulators.report import Table, format_value
from ..comparing.report import ComparisonReport
from ..inputs.keys import group_names
from ..loading import template_for
from ..studies.model import Model
from ..studies.question import LackedMetricError, Question
from ..studies.setbacks import Setback, setbacks, tested_differences
from ..studies.study import Study
from ..studies.times import as_iso
from .options import blaming

INTERVAL_ENDS = ("_ci_lower", "_ci_upper")
"""What a report puts after a metric's name for the ends of its confidence interval."""


def checked(question: Question, template: Accumulator) -> Question:
    """As ``Question.checked``, with the option to blame."""
    with blaming("--metric"):
        return question.checked(template)


def study_of(subject: Any, question: Question, **options: Any) -> Study:
    """As ``Study.of``, with the option to blame."""
    try:
        return Study.of(subject, question, **options)
    except LackedMetricError as error:
        with blaming(f"--metric {error.metric}"):
            raise


@dataclasses.dataclass
class Result:
    """One model's figures, as the terminal and the JSON give them."""

    name: str
    model: Model
    skipped: int | None = None
    """The rows that were left out, if they are to be reported."""

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Those to show: of the metrics that were asked for, or with clusters the usual ones."""
        model = self.model
        names = model.question.metrics or (model.usual_metrics if model.is_clustered else ())
        return {
            name: model.interval(name) for name in names if model.total.describe(name).has_interval
        }

    @cached_property
    def own_report(self) -> Report:
        """The accumulator's."""
        return self.model.total.report()

    @cached_property
    def report(self) -> Report:
        """That, with the quality of any probabilities, and with what was asked for."""
        report = Report(self.own_report)
        report.update(self.model.readable(["log_loss", "brier_score"]))
        report.update({name: self.model.report[name] for name in self.model.question.metrics})
        for name, ends in self.intervals.items():
            report.update(zip((name + ending for ending in INTERVAL_ENDS), ends, strict=True))
            report["level"] = self.model.question.level
        if self.has_groups and "roc_auc" in report:
            report["gauc"] = self.grouped.gauc()
        if self.skipped is not None:
            report["skipped_rows"] = float(self.skipped)
        return report

    @cached_property
    def grouped(self) -> Grouped[Any]:
        """Its groups, of which there may be none."""
        return self.model.groups or Grouped(self.model.total)

    @property
    def has_groups(self) -> bool:
        """Whether its rows came with groups."""
        return bool(self.grouped)

    def groups(self, most: int | None = None) -> dict[str, Report]:
        """The reports of all groups, or of so many, worst first."""
        grouped, names = self.grouped, group_names(self.grouped)
        if headline := self.model.headline:
            keys = [key for key, _ in grouped.worst(headline, most)]
        else:
            keys = list(names)[:most]
        if most is not None:
            return {names[key]: grouped[key].report(per_class=False) for key in keys}
        reports = grouped.reports()
        return {names[key]: reports[key] for key in keys}

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """A line for each period that has rows."""
        if self.model.monitor is None:
            return []
        table = self.model.monitor.history(self.model.usual_metrics)
        columns = {"start": as_iso(table["start"])}
        columns |= {name: table[name].tolist() for name in ("rows", *self.model.usual_metrics)}
        lines = zip(*columns.values(), strict=True)
        return [dict(zip(columns, line, strict=True)) for line in lines if line[1]]

    def breakdowns(self, most: int) -> dict[str, Table]:
        """Tables of the worst groups and the latest periods, by title."""
        found = {}
        periods = {line["start"]: line for line in self.history}
        for title, first, shown, count in (
            ("Groups, worst first", "group", self.groups(most), len(self.grouped)),
            ("History (UTC)", "from", dict(list(periods.items())[-most:]), len(periods)),
        ):
            names = ["rows", *self.model.usual_metrics]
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
    differences: Sequence[Difference] = ()
    """Those of every pair of models, which allow for their number."""
    cluster_columns: Sequence[str] = ()
    setbacks: Sequence[Setback] | None = None
    """None if the models were not compared in groups."""

    @classmethod
    def of(cls, name: str, study: Study, question: Question, whole: object) -> Evaluation:
        """``whole`` is the state of all the study's rows, in case that is a comparison."""
        results = {
            model.name: Result(model.name, model, model.skipped_rows) for model in study.models
        }
        if not isinstance(whole, Comparison):
            return cls(name, results, question)
        (contest,) = study.contests
        found = setbacks(contest) if tested_differences(contest) else None
        return cls(name, results, question, whole, contest.differences, setbacks=found)

    @classmethod
    def of_saved(cls, path: str, state: Any, question: Question, is_alone: bool) -> Evaluation:
        """Beside other states, a comparison's models are named with its path."""
        has_settings = not isinstance(state, Grouped | Monitor)
        template = template_for(state.settings) if has_settings else state.empty().total()
        question = checked(question, template)
        evaluation = cls.of(path, study_of({path: state}, question), question, state)
        if isinstance(state, Comparison) and not is_alone:
            for model, result in evaluation.results.items():
                result.name = f"{path}: {model}"
        return evaluation

    @property
    def first(self) -> Result:
        """It stands for all in the rows and the settings."""
        return next(iter(self.results.values()))

    def difference_tables(self) -> list[Table]:
        """One for each pair, or if there is only one metric, one with a line for each pair."""
        tables = ComparisonReport({}, {}, list(self.differences)).tables()[1:]
        if len(tables) < 2 or len(tables) < len(self.differences):
            return tables
        header = [self.differences[0].metric, *tables[0][0][1:]]
        return [[header, *([pair, *figures] for (pair, *_), (_, *figures) in tables)]]
