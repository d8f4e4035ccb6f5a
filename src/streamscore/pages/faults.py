"""Where and when a model did worse, beyond chance."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from ..accumulators.outliers import Outlier
from ..accumulators.sentences import told_apart
from ..charts.history import watched_metrics
from ..inputs.keys import Key
from ..monitoring.changes import Change
from . import words
from .study import Model

Fault = TypeVar("Fault", Outlier, Change)

_FALSE_FINDINGS = 0.05
"""How often a page may name a group or a time though nothing is wrong, over all its searches."""
_MOST_STORIES = 5
_MOST_DETAILS = 3
_NEAR = 0.1
"""Changes count as one event if they begin within this share of the time that it lasts."""


class Story(NamedTuple):
    """All that was found about one group, or about all rows."""

    kind: str
    is_worse: bool
    sentence: str
    detail: str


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

    def stories(self) -> Iterator[Story]:
        """A group that got worse is an outlier for that reason, so its date tells the story."""
        changed, outlying = _by_group(self.changes), _by_group(self.outliers)
        for key, (first, *_) in changed.items():
            if first.is_worse:
                outlying.pop(key, None)
        for changes in list(changed.values())[:_MOST_STORIES]:
            surest = min(changes, key=lambda change: (not change.is_worse, change.p_value))
            others = [change for change in changes if change is not surest]
            yield Story("Change", surest.is_worse, str(surest), self._beside(surest, others))
        if (more := len(changed) - _MOST_STORIES) > 0:
            sentence = f"The table of changes has {words.counted(more, 'more group')}."
            yield Story("Change", False, sentence, "")
        for worst, *rest in list(outlying.values())[:_MOST_STORIES]:
            yield Story("Group", True, str(worst), _sentences(rest))
        if (more := len(outlying) - _MOST_STORIES) > 0:
            sentence = f"The table of groups marks {words.counted(more, 'more group')} as worse."
            yield Story("Group", False, sentence, "")

    def _beside(self, main: Change, others: list[Change]) -> str:
        """One event moves several metrics, and their dates for it may differ a little."""
        near = [c for c in others if abs(c.time - main.time) <= (main.end - main.time) * _NEAR]
        moves = [
            "{} {} from {} to {}".format(
                words.mid_sentence(self.model.title(c.metric)),
                "fell" if c.after < c.before else "rose",
                *told_apart(c.before, c.after),
            )
            for c in near
        ]
        same_event = f"Around then, {words.listed(moves)}. " if moves else ""
        return (same_event + _sentences([c for c in others if c not in near])).strip()


def _by_group(faults: list[Fault]) -> dict[Any, list[Fault]]:
    found: dict[Any, list[Fault]] = {}
    for fault in faults:
        found.setdefault(fault.group, []).append(fault)
    return found


def _sentences(faults: list[Fault]) -> str:
    return " ".join(map(str, faults[:_MOST_DETAILS]))


def metrics_of_groups(model: Model) -> list[str]:
    """The metrics in which groups are compared: none, unless there are several groups."""
    return _watched(model) if model.groups and len(model.groups) > 1 else []


def metrics_over_time(model: Model) -> list[str]:
    """The metrics in which periods are compared: none, unless there are several periods."""
    return _watched(model) if model.history and len(model.history.times) > 1 else []


def _watched(model: Model) -> list[str]:
    return [name for name in watched_metrics(model.total) if name in model.metrics]


def find_faults(models: list[Model]) -> dict[Model, Faults]:
    """Each search gets an equal share of the false findings that a page allows."""
    searches = sum(len(metrics_of_groups(m)) + len(metrics_over_time(m)) for m in models)
    level = 1 - _FALSE_FINDINGS / max(searches, 1)
    return {
        model: Faults(model, _outliers(model, level), _changes(model, level)) for model in models
    }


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
