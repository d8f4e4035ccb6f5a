"""The groups that are worse than the rest, and the times at which a metric moved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import Change, Outlier
from ..charts.history import watched_metrics
from ..inputs.keys import group_names
from ..pages.words import listed
from .results import Evaluation, Result

_MOST_SENTENCES = 10


class Findings(NamedTuple):
    """Those of one model. A list is None where there was no search."""

    result: Result
    outliers: list[Outlier] | None
    changes: list[Change] | None

    def sentences(self) -> Iterator[str]:
        """Changes come first, as a group that got worse is an outlier for that reason."""
        metrics = listed(_searched_metrics(self.result))
        if self.changes is not None:
            yield from _at_most(self.changes) or [f"Nothing changed beyond chance in {metrics}."]
        if self.outliers is not None:
            none = f"No group is worse than the rest beyond chance in {metrics}."
            yield from _at_most(self.outliers) or [none]

    def as_json(self) -> dict[str, Any]:
        """``outliers`` if there are groups, and ``changes`` if there are periods."""
        result, found = self.result, dict[str, Any]()
        names = group_names(result.grouped) if self.outliers or self.changes else {}
        if result.has_groups:
            found["outliers"] = self.outliers and [
                _outlier_as_json(outlier, names[outlier.group]) for outlier in self.outliers
            ]
        if result.history:
            found["changes"] = self.changes and [
                _change_as_json(change, names.get(change.group)) for change in self.changes
            ]
        return found


def find(evaluation: Evaluation) -> dict[str, Findings]:
    """Each model's. The searches share the false findings that the level allows."""
    searches = sum(
        len(_searched_metrics(result)) * (_has_rivals(result) + _has_past(result))
        for result in evaluation.results.values()
    )
    level = 1 - (1 - evaluation.question.level) / max(searches, 1)
    return {model: _search(result, level) for model, result in evaluation.results.items()}


def _searched_metrics(result: Result) -> Sequence[str]:
    """Both tests take rows as independent, and would find much that is not there in clusters."""
    if result.is_clustered:
        return []
    watched = watched_metrics(result.total)
    return result.question.metrics or [name for name in watched if name in result.metrics]


def _has_rivals(result: Result) -> bool:
    return len(result.grouped) > 1


def _has_past(result: Result) -> bool:
    return len(result.history) > 1


def _search(result: Result, level: float) -> Findings:
    metrics, outliers, changes = _searched_metrics(result), None, None
    if metrics and _has_rivals(result):
        outliers = [each for name in metrics for each in result.grouped.outliers(name, level)]
    if metrics and _has_past(result):
        changes = [each for name in metrics for each in result.state.changes(name, level=level)]
        changes.sort(key=lambda change: not change.is_worse)
    return Findings(result, outliers, changes)


def _at_most(found: Sequence[Outlier | Change]) -> list[str]:
    sentences = [str(each) for each in found[:_MOST_SENTENCES]]
    if (more := len(found) - _MOST_SENTENCES) > 0:
        sentences.append(f"--json has {more:,} more.")
    return sentences


def _outlier_as_json(outlier: Outlier, group: str) -> dict[str, Any]:
    return {
        "group": group,
        "metric": outlier.metric,
        "value": outlier.value,
        "ci_lower": outlier.interval[0],
        "ci_upper": outlier.interval[1],
        "rest": outlier.rest,
        "p_value": outlier.p_value,
        "rows": outlier.rows,
        "sentence": str(outlier),
    }


def _change_as_json(change: Change, group: str | None) -> dict[str, Any]:
    return {
        "group": group,
        "metric": change.metric,
        "time": str(np.datetime_as_string(change.time, "auto")),
        "before": change.before,
        "after": change.after,
        "is_worse": change.is_worse,
        "p_value": change.p_value,
        "rows": change.rows,
        "sentence": str(change),
    }
