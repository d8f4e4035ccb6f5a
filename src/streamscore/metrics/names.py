"""Metrics by name, for settings files, loggers and command lines."""

from __future__ import annotations

import dataclasses
import re
from typing import Any, cast

from ..formulas.averaging import Average
from ..state.settings import Settings, Task
from ..state.snapshot import Readable
from .metric import Metric, Needs
from .reading import Value, averages_with_intervals, read_interval, read_value
from .table import METRICS, find_metric


@dataclasses.dataclass(frozen=True)
class NamedMetric:
    """What a name such as ``"f1_micro"``, ``"recall/cat"`` or ``"top_5_accuracy"`` means."""

    metric: Metric
    task: Task
    """Binary if the name is of one class."""
    average: Average = "auto"
    position: int | None = None
    """The one class that is meant, if any."""
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def parse(cls, name: str, settings: Settings) -> NamedMetric:
        """Refuses a name that accumulators with these settings do not have."""
        task = settings.task
        if metric := _nameable(name, task):
            return cls(metric, task)
        start, _, label = name.partition("/")
        metric, position = _nameable(start, "binary"), settings.position_of_text(label)
        if metric and metric.needs is not Needs.WHOLE_TASK and position is not None:
            return cls(metric, "binary", position=position)
        averaged = re.fullmatch(r"(.+)_(macro|micro|weighted)", name)
        metric = _nameable(averaged[1], task) if averaged else None
        if averaged and metric and metric.needs is not Needs.WHOLE_TASK and not metric.is_count:
            return cls(metric, task, cast(Average, averaged[2]))
        if task == "multiclass" and (top := re.fullmatch(r"top_(\d+)_accuracy", name)):
            return cls(METRICS["top_k_accuracy"], task, options={"k": int(top[1])})
        known = ", ".join(other for other in METRICS if _nameable(other, task))
        raise ValueError(
            f"no metric is called {name!r}; choose from {known}. "
            "An average is written as in f1_micro, and one class as in f1/cat"
        )

    @property
    def title(self) -> str:
        """The metric's name for people to read."""
        return self.metric.title or self.metric.name.replace("_", " ").capitalize()

    @property
    def higher_is_better(self) -> bool:
        """False for errors and losses."""
        return self.metric.higher_is_better

    @property
    def has_bounds(self) -> bool:
        """Whether ``bounds`` takes this name."""
        return self.metric.bounds is not None

    @property
    def has_interval(self) -> bool:
        """Whether ``confidence_interval`` takes this name."""
        return bool(self.metric.intervals) and self.average in averages_with_intervals(self.task)

    @property
    def can_be_estimated(self) -> bool:
        """Whether an estimate without labels has it."""
        return self.metric.can_be_estimated(self.task)

    def subject(self, snapshot: Readable[Any]) -> Readable[Any]:
        """What has this metric: the whole task, or one of its classes."""
        return snapshot if self.position is None else snapshot.for_class(self.position)

    def read(self, snapshot: Readable[Any]) -> Value:
        """The value."""
        return read_value(self.metric, self.subject(snapshot), self.average, **self.options)

    def interval(self, snapshot: Readable[Any], z: float) -> tuple[Value, Value]:
        """The default confidence interval, of ``z`` deviations."""
        return read_interval(self.metric, self.subject(snapshot), self.average, z, None)


def _nameable(name: str, task: Task) -> Metric | None:
    """The entry, if in this task its name alone stands for one number."""
    metric = find_metric(name)
    if metric is None or metric.has_argument or task not in metric.tasks:
        return None
    return None if metric.is_count and task != "binary" else metric


def spelt_out(name: str, settings: Settings) -> list[str]:
    """A name for each class, if this one is like ``"f1/*"`` and no class is called ``*``."""
    is_for_each = str(name).endswith("/*") and settings.task != "binary"
    if not is_for_each or settings.position_of_text("*") is not None:
        return [name]
    classes = zip(settings.names or settings.classes, settings.averaged, strict=True)
    return [f"{name[:-1]}{label}" for label, counts in classes if counts]


def usual_names(settings: Settings) -> list[str]:
    """The usual metrics that these settings allow."""
    decided = settings.task == "multiclass" or settings.threshold is not None
    return [
        name
        for name, metric in METRICS.items()
        if metric.usual and (settings.ranking if metric.needs_scores else decided)
    ]
