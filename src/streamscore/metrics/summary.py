"""The figures of a report."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.codes import ROWS, YES
from ..kernels.types import Array
from ..state.settings import Task
from ..state.snapshot import Readable, UnreadableError
from .metric import Metric
from .reading import (
    Value,
    as_value,
    class_support,
    read_bounds,
    read_quietly,
    read_value,
    true_sums,
)
from .table import METRICS

POSITIVES = "positives"


def positive_rows(snapshot: Readable[Any]) -> Value:
    """Their number in a binary task, whatever their weights."""
    if snapshot.settings.task != "binary":
        raise ValueError(
            f"only a binary task has {POSITIVES}; for the weight of one class add up tp and fn, "
            "written as in tp/cat"
        )
    return as_value(true_sums(snapshot)[ROWS, ..., 0, YES])


def reported_metrics(task: Task) -> list[Metric]:
    """The entries that a report of this task has, where they can be read."""
    return [m for m in METRICS.values() if (m.usual or task in m.reported) and task in m.tasks]


def summarise(snapshot: Readable[Any], per_class: bool) -> dict[str, Value]:
    """Every reported metric that can be read, and what its average covers."""
    settings = snapshot.settings
    figures = {"rows": as_value(snapshot.rows)}
    if settings.task == "binary":
        figures[POSITIVES] = positive_rows(snapshot)
    for metric in reported_metrics(settings.task):
        with contextlib.suppress(UnreadableError):
            figures.update(_overall(metric, snapshot))
    if settings.task == "binary":
        return figures

    columns = {"support": class_support(snapshot)}
    for name, metric in METRICS.items():
        if name in figures and metric.is_reported_per_class:
            columns[name] = read_quietly(metric, snapshot, None, None)
            if metric.reports_coverage:
                figures[f"{name}_classes"] = _how_many(~np.isnan(columns[name]))
    figures["classes"] = _how_many(np.broadcast_to(settings.averaged, columns["support"].shape))
    for position in settings.averaged.nonzero()[0].tolist() if per_class else ():
        label = (settings.names or settings.classes)[position]
        figures |= {
            f"{name}/{label}": as_value(values[..., position]) for name, values in columns.items()
        }
    return figures


def _how_many(classes: Array) -> Value:
    return as_value(classes.sum(axis=-1, dtype=float))


def _overall(metric: Metric, snapshot: Readable[Any]) -> Iterator[tuple[str, Value]]:
    if parameter := metric.parameter:
        for value in parameter.reported(snapshot.settings):
            options = {parameter.keyword: value}
            yield parameter.name_for(value), read_value(metric, snapshot, **options)
        return
    yield metric.name, read_value(metric, snapshot)
    if metric.bounds:
        lower, upper = read_bounds(metric, snapshot, "auto")
        yield f"{metric.name}_lower", lower
        yield f"{metric.name}_upper", upper
