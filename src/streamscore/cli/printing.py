"""Evaluations as text and as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import Report
from ..accumulators.report import Table, as_text, binning_range, format_value, interval_name
from ..studies.faults import Faults
from ..studies.model import Model
from . import findings
from .cautions import cautions
from .results import Evaluation, Result

_MOST_LINES = 100


def text_of(evaluations: Sequence[Evaluation], faults: Mapping[Model, Faults]) -> str:
    """The figures, the verdicts, each model's groups and periods, and what stands out in them."""
    results = [result for evaluation in evaluations for result in evaluation.results.values()]
    tables = [_side_by_side(results)] if len(results) > 1 else _own_tables(results[0])
    parts = list(map(as_text, tables))
    for evaluation in evaluations:
        parts += _verdicts(evaluation, f"{evaluation.name}: " if len(evaluations) > 1 else "")
    parts.append("\n".join(cautions(evaluations)))
    for result in results:
        owner = f"{result.name}: " if len(results) > 1 else ""
        for heading, table in result.breakdowns(_MOST_LINES).items():
            parts.append(f"{owner}{heading}\n{as_text(table)}")
    for result in results:
        owner = f"{result.name}: " if len(results) > 1 else ""
        lines = findings.sentences(faults[result.model])
        parts.append("\n".join(_printable(owner + line) for line in lines))
    return "\n\n".join(filter(None, parts))


def _printable(sentence: str) -> str:
    """A group's name may hold line breaks, or codes that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in sentence)


def _own_tables(result: Result) -> list[Table]:
    report = result.report
    (overall,) = Report({key: value for key, value in report.items() if "/" not in key}).tables()
    for name in result.model.question.metrics:
        if "/" in name:
            overall.append([name, format_value(name, report[name]), report.remark(name)])
    return [overall, *result.own_report.tables()[1:]]


def _side_by_side(results: Sequence[Result]) -> Table:
    """A column for each result. What qualifies a figure stands below it."""
    table = [["metric", *(result.name for result in results)]]
    names = (name for result in results for name, *_ in _own_tables(result)[0][1:])
    reports, level = [result.report for result in results], results[0].model.question.level
    for name in dict.fromkeys(names):
        table.append([name, *(format_value(name, r[name]) if name in r else "" for r in reports)])
        if any(intervals := [_interval(result, name) for result in results]):
            table.append([f"  {interval_name(level)}", *intervals])
        errors = [binning_range(report, name) for report in reports]
        if any(errors):
            table.append(["  binning error", *(f"< {e:.1e}" if e else "" for e in errors)])
    return table


def _interval(result: Result, name: str) -> str:
    if name not in result.intervals:
        return ""
    lower, upper = result.intervals[name]
    if math.isnan(lower):
        return "undefined"
    return f"{format_value(name, lower)} to {format_value(name, upper)}"


def _verdicts(evaluation: Evaluation, owner: str) -> Iterator[str]:
    if not evaluation.differences:
        return
    for table in evaluation.difference_tables():
        table[0][0] = owner + table[0][0]
        yield as_text(table)
    sentences = []
    if all(math.isnan(d.p_value) for d in evaluation.differences):
        sentences.append("These rows are not enough for a verdict.")
    elif not any(d.p_value < 1 - d.level for d in evaluation.differences):
        sentences.append("These rows show no difference beyond chance.")
    if len(evaluation.differences) > 1:
        count = len(evaluation.differences)
        hint = "" if evaluation.question.metrics else " --metric chooses which to test."
        sentences.append(f"Intervals and p-values allow for {count:,} differences.{hint}")
    yield "\n".join([*sentences, *map(_printable, findings.of_setbacks(evaluation))])


def json_of(evaluations: Sequence[Evaluation], faults: Mapping[Model, Faults]) -> Any:
    """One model's object, or for several, each under its name. NaN is None."""
    by_state = {}
    for evaluation in evaluations:
        by_model = {
            model: _of_model(evaluation, model)
            | findings.as_json(faults[result.model])
            | findings.setbacks_as_json(evaluation, result.model)
            for model, result in evaluation.results.items()
        }
        by_state[evaluation.name] = _unwrapped(by_model)
    return _finite(_unwrapped(by_state))


def _unwrapped(by_name: dict[str, Any]) -> Any:
    return by_name if len(by_name) > 1 else next(iter(by_name.values()))


def _of_model(evaluation: Evaluation, model: str) -> dict[str, Any]:
    result = evaluation.results[model]
    extra = {
        "clustered": result.model.is_clustered,
        "differences": _differences_of(evaluation, model),
        "groups": result.groups(),
        "history": result.history,
    }
    return {**result.report, **{key: value for key, value in extra.items() if value}}


def _differences_of(evaluation: Evaluation, model: str) -> dict[str, dict[str, Any]]:
    """This model's metrics less those of each other model."""
    found: dict[str, dict[str, Any]] = {}
    for d in evaluation.differences:
        if model not in (d.first, d.second):
            continue
        other, sign = (d.second, 1) if model == d.first else (d.first, -1)
        lower, upper = sorted(sign * end for end in d.interval)
        found.setdefault(other, {})[d.metric] = {
            "difference": sign * d.value or 0.0,
            "ci_lower": lower,
            "ci_upper": upper,
            "level": d.level,
            "p_value": d.p_value,
            "standard_error": d.standard_error,
            "better": d.better,
        }
    return found


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
