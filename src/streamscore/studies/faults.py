"""Where and when a model did worse, beyond chance."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from ..accumulators.outliers import Outlier
from ..charts.history import watched_metrics
from ..inputs.keys import Key
from ..monitoring.changes import Change
from .model import Model

Fault = TypeVar("Fault", Outlier, Change)

NOT_TESTED = "Groups and periods are not tested, as those tests cannot allow for clusters."


class Faults(NamedTuple):
    """What was found in one model. In each list, what matters most comes first."""

    model: Model
    outliers: list[Outlier]
    changes: list[Change]

    def groups(self) -> list[Key]:
        """Those that got worse, or are worse."""
        worse = [change.group for change in self.changes if change.is_worse]
        keys = [*worse, *(outlier.group for outlier in self.outliers)]
        return [key for key in dict.fromkeys(keys) if key is not None]


def is_untested(model: Model) -> bool:
    """Whether it has groups or periods, which its clusters keep from being searched."""
    return model.is_clustered and (bool(model.groups) or model.monitor is not None)


def metrics_of_groups(model: Model) -> Sequence[str]:
    """The metrics in which groups are compared: none, unless there are several groups."""
    return _searched(model) if model.groups and len(model.groups) > 1 else []


def metrics_over_time(model: Model) -> Sequence[str]:
    """The metrics in which periods are compared: none, unless there are several periods."""
    return _searched(model) if model.period_count > 1 else []


def _searched(model: Model) -> Sequence[str]:
    """Both tests take rows as independent, and would find much that is not there in clusters."""
    if model.is_clustered:
        return []
    watched = [name for name in watched_metrics(model.total) if name in model.metrics]
    return model.question.metrics or watched


def find_faults(models: list[Model], level: float) -> dict[Model, Faults]:
    """Each search gets an equal share of the false findings that the level allows."""
    searches = sum(len(metrics_of_groups(m)) + len(metrics_over_time(m)) for m in models)
    of_each = 1 - (1 - level) / max(searches, 1)
    return {m: Faults(m, _outliers(m, of_each), _changes(m, of_each)) for m in models}


def _outliers(model: Model, level: float) -> list[Outlier]:
    if model.groups is None:
        return []
    found = [model.groups.outliers(metric, level) for metric in metrics_of_groups(model)]
    return _interleaved(found, lambda o: abs(o.value - o.rest) * o.rows)


def _changes(model: Model, level: float) -> list[Change]:
    if model.monitor is None:
        return []
    found = [
        model.monitor.changes(metric, every=model.period, level=level)
        for metric in metrics_over_time(model)
    ]
    return _interleaved(found, lambda c: (c.is_worse, abs(c.after - c.before) * c.rows))


def _interleaved(lists: list[list[Fault]], impact: Callable[[Fault], Any]) -> list[Fault]:
    """Each metric's own order allows for luck, so it is kept."""
    return list(heapq.merge(*lists, key=impact, reverse=True))
