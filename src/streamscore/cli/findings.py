"""The groups that are worse than the rest, and the times at which a metric moved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import Change, Outlier
from ..inputs.keys import group_names
from ..studies.faults import Faults, find_faults, metrics_of_groups, metrics_over_time
from ..studies.model import Model
from ..studies.setbacks import Setback
from ..studies.words import listed
from .results import Evaluation

_MOST_SENTENCES = 10


def faults_in(evaluations: Sequence[Evaluation]) -> dict[Model, Faults]:
    """Those of all models that are shown together."""
    models = [result.model for each in evaluations for result in each.results.values()]
    return find_faults(models, evaluations[0].question.level)


def sentences(faults: Faults) -> Iterator[str]:
    """Changes come first, as a group that got worse is an outlier for that reason."""
    if metrics := listed(metrics_over_time(faults.model)):
        yield from _at_most(faults.changes) or [f"Nothing changed beyond chance in {metrics}."]
    if metrics := listed(metrics_of_groups(faults.model)):
        none = f"No group is worse than the rest beyond chance in {metrics}."
        yield from _at_most(faults.outliers) or [none]


def of_setbacks(evaluation: Evaluation) -> list[str]:
    """A sentence for each group in which a model loses to one that does not beat it overall."""
    return _at_most(evaluation.setbacks or ())


def setbacks_as_json(evaluation: Evaluation, model: Model) -> dict[str, Any]:
    """``setbacks`` if several models have groups. None if untested."""
    if evaluation.comparison is None or not model.groups:
        return {}
    own = [_setback_as_json(each) for each in evaluation.setbacks or () if each.model is model]
    return {"setbacks": None if evaluation.setbacks is None else own}


def as_json(faults: Faults) -> dict[str, Any]:
    """``outliers`` if there are groups, and ``changes`` if there are periods. None if untested."""
    model, found = faults.model, dict[str, Any]()
    names = group_names(model.groups or ()) if faults.outliers or faults.changes else {}
    if model.groups:
        outliers = [_outlier_as_json(each, names[each.group]) for each in faults.outliers]
        found["outliers"] = outliers if metrics_of_groups(model) else None
    if model.period_count:
        changes = [_change_as_json(each, names.get(each.group)) for each in faults.changes]
        found["changes"] = changes if metrics_over_time(model) else None
    return found


def _at_most(found: Sequence[Outlier | Change | Setback]) -> list[str]:
    lines = [str(each) for each in found[:_MOST_SENTENCES]]
    if (more := len(found) - _MOST_SENTENCES) > 0:
        lines.append(f"--json has {more:,} more.")
    return lines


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


def _setback_as_json(setback: Setback) -> dict[str, Any]:
    return {
        "group": setback.group_name,
        "metric": setback.metric,
        "value": setback.value,
        "rival": setback.rival.name,
        "rivals_value": setback.rivals_value,
        "rows": setback.rows,
        "sentence": str(setback),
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
