"""The tests of ``--require``: of a figure, or of the difference between two models."""

from __future__ import annotations

import itertools
import math
import operator
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from .. import Accumulator, Difference
from ..accumulators.report import format_value, interval_name
from .options import blaming
from .results import INTERVAL_ENDS, Evaluation, Result

_SIGNS = {
    ">=": (operator.ge, "at or above"),
    "<=": (operator.le, "at or below"),
    "==": (operator.eq, "at"),
    ">": (operator.gt, "above"),
    "<": (operator.lt, "below"),
}
_SIGN = rf"\s*(?P<sign>{'|'.join(_SIGNS)})\s*"
_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_LIMIT = rf"(?P<limit>[+-]?{_UNSIGNED})"


class Scope(NamedTuple):
    """What a test may ask about. It is known before any row has been read."""

    template: Accumulator
    models: Collection[str]
    comparisons: Sequence[Collection[str]]
    """The models of each set that was scored on the same rows."""
    has_groups: bool
    knows_skipped: bool = True

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation]) -> Scope:
        """That of saved states."""
        return cls(
            evaluations[0].first.model.total,
            dict.fromkeys(model for each in evaluations for model in each.results),
            [each.results for each in evaluations if each.comparison is not None],
            any(each.first.has_groups for each in evaluations),
            all(each.first.skipped is not None for each in evaluations),
        )


class Condition(NamedTuple):
    """Such as ``>= 0.9``."""

    sign: str
    limit: float

    def holds(self, value: float) -> bool:
        """Never for an undefined value."""
        return bool(_SIGNS[self.sign][0](value, self.limit))

    def __str__(self) -> str:
        return f"{_SIGNS[self.sign][1]} {self.limit:z.15g}"


class FigureTest(NamedTuple):
    """Such as ``roc_auc>=0.9`` for every model, or ``roc_auc(new)>=0.9`` for one."""

    text: str
    figure: str
    model: str | None
    condition: Condition

    def failures(self, evaluation: Evaluation) -> Iterator[str]:
        """Why each model that fails does."""
        for model, result in evaluation.results.items():
            if self.model in (None, model) and not self.condition.holds(value := self._of(result)):
                yield f"{self.figure} of {result.name} is {self._shown(value)}"

    def _of(self, result: Result) -> float:
        known = {"skipped_rows": 0.0, **result.report}
        if self.figure in known:
            return known[self.figure]
        if self.figure == "gauc":
            raise ValueError(f"{result.name} lacks the groups or the scores for it")
        metric, end = _interval_end(self.figure)
        model = result.model
        return model.total.read(metric) if end is None else model.interval(metric)[end]

    def _shown(self, value: float) -> str:
        """As in the report, but with more digits where those would seem to pass."""
        text, digits = format_value(self.figure, value), 5
        while math.isfinite(value) and self.condition.holds(float(text.replace(",", ""))):
            text, digits = f"{value:.{digits}g}", digits + 1
        return text


class DifferenceTest(NamedTuple):
    """Such as ``roc_auc(new) > roc_auc(old)``. The whole interval must meet the condition."""

    text: str
    metric: str
    first: str
    second: str
    condition: Condition

    def failures(self, evaluation: Evaluation) -> Iterator[str]:
        """Why it fails, if the evaluation has compared these models.

        The interval makes no allowance for other tests. All must pass, so more cannot help chance.
        """
        comparison = evaluation.comparison
        if comparison is None or not {self.first, self.second} <= comparison.keys():
            return
        level = evaluation.question.level
        found = comparison.difference(self.metric, self.first, self.second, level)
        if not all(map(self.condition.holds, found.interval)):
            first, second = (evaluation.results[model].name for model in (self.first, self.second))
            yield f"{self.metric} of {first} minus that of {second} {self._why(found)}"

    def _why(self, found: Difference) -> str:
        value, interval, _ = found.figures()
        if math.isnan(found.value):
            return "is undefined"
        if math.isnan(found.interval[0]):
            return f"is {value}, but there are too few rows or clusters for an interval"
        span = f"{interval_name(found.level)}, {interval},"
        if self.condition.holds(found.value):
            return f"is {value}, but its {span} is not wholly {self.condition}"
        return f"is {value}, and its {span} would have to be wholly {self.condition}"


Requirement = FigureTest | DifferenceTest


def parse(text: str, scope: Scope) -> Requirement:
    """Refuses a test that could not be run."""
    with blaming(f"--require {text!r}"):
        return _parse(text.strip(), scope)


def failures(tests: Sequence[Requirement], evaluations: Sequence[Evaluation]) -> Iterator[str]:
    """A line for each test and each model or pair that fails it."""
    for evaluation, test in itertools.product(evaluations, tests):
        with blaming(f"--require {test.text!r}"):
            reasons = list(test.failures(evaluation))
        yield from (f"Failed: {test.text} ({reason})" for reason in reasons)


def _parse(text: str, scope: Scope) -> Requirement:
    # A model's name may hold any character, so only the known names can say where one ends.
    model = "|".join(map(re.escape, scope.models))
    first = rf"(?P<metric>.+?)\s*\(\s*(?P<first>{model})\s*\)"
    second = rf"(?P<other_metric>.+?)\s*\(\s*(?P<second>{model})\s*\)"
    for form in (
        rf"{first}\s*-\s*{second}{_SIGN}{_LIMIT}",
        rf"{first}{_SIGN}{second}\s*(?P<limit>[+-]\s*{_UNSIGNED})?",
    ):
        if found := re.fullmatch(form, text):
            return _difference_test(found, scope)

    if found := re.fullmatch(rf"(?P<figure>.+?){_SIGN}{_LIMIT}", text):
        figure = found["figure"]
        is_key = figure in scope.template.empty().report()  # A class's name may end in brackets.
        if not is_key and (of_one := re.fullmatch(first, figure)):
            _check_figure(of_one["metric"], scope)
            return FigureTest(text, of_one["metric"], of_one["first"], _condition(found))
        if "/" in figure or "(" not in figure:
            _check_figure(figure, scope)
            return FigureTest(text, figure, None, _condition(found))
    raise ValueError(_usage(scope))


def _usage(scope: Scope) -> str:
    usage = "write a test such as 'roc_auc>=0.9', in quotes"
    if not scope.comparisons:
        return f"{usage}; a difference needs models that one eval has scored together"
    first, second, *_ = scope.comparisons[0]
    return (
        f"{usage}, or for a difference 'f1({first}) > f1({second})' or 'f1({first}) - "
        f"f1({second}) >= -0.01'; the models are {', '.join(scope.models)}"
    )


def _condition(found: re.Match[str]) -> Condition:
    return Condition(found["sign"], float("".join((found["limit"] or "0").split())))


def _interval_end(figure: str) -> tuple[str, int | None]:
    """For ``f1_ci_lower``, the metric and which end of its interval is meant."""
    for end, ending in enumerate(INTERVAL_ENDS):
        if figure.endswith(ending):
            return figure.removesuffix(ending), end
    return figure, None


def _check_figure(figure: str, scope: Scope) -> None:
    if figure == "gauc" and not scope.has_groups:
        raise ValueError("gauc is a mean over groups, and needs rows that were scored with --by")
    if figure == "skipped_rows" and not scope.knows_skipped:
        raise ValueError("a state does not keep the count of rows that eval skipped; test it there")
    if figure in {*scope.template.empty().report(), "gauc", "skipped_rows"}:
        return
    metric, end = _interval_end(figure)
    scope.template.empty().read(metric)
    if end is not None and not scope.template.describe(metric).has_interval:
        raise ValueError(f"{metric} has no confidence interval")


def _difference_test(found: re.Match[str], scope: Scope) -> DifferenceTest:
    metric, first, second = found["metric"], found["first"], found["second"]
    if found["other_metric"] != metric or first == second:
        raise ValueError("a difference is of one metric, between two models")
    if found["sign"] == "==":
        raise ValueError("rows cannot show that models are equal; allow a margin, with >= or <=")
    if not any(first in models and second in models for models in scope.comparisons):
        raise ValueError(
            f"the rows of {first} and {second} cannot be paired; score both models in one eval"
        )
    scope.template.empty().read(metric)
    if not scope.template.describe(metric).has_influence:
        raise ValueError(f"{metric} has no confidence interval, so it has no paired test")
    return DifferenceTest(found.string, metric, first, second, _condition(found))
