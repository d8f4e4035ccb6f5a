"""Metrics by name, for settings files, loggers and command lines."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from ..formulas.averaging import Average
from ..kernels.types import Floats
from ..state.labels import brief
from ..state.settings import Settings, Task
from ..state.snapshot import Readable, Snapshot
from .choosing import chosen_by_text
from .influence import Influence, influence_parts
from .intervals import (
    NO_INFLUENCE,
    first_order_error,
    read_interval,
    standard_error,
    why_no_interval,
)
from .metric import Metric, Needs
from .reading import Value, read_bounds, read_quietly, read_value
from .table import METRICS, find_with_options

_AVERAGES = ("macro", "micro", "weighted", "samples")
_SOME_CLASSES = re.compile(r"(?P<start>.+?)_(?P<word>over|without)_(?P<classes>.+)", re.DOTALL)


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
    chosen: tuple[int, ...] | None = None
    """The classes that its average runs over, if not all."""
    ranking: bool = True
    """Whether its accumulators keep the scores."""

    @classmethod
    def parse(
        cls, name: str, settings: Settings, suggested: Iterable[Metric] | None = None
    ) -> NamedMetric:
        """Refuses a name that accumulators with these settings do not have, and suggests others."""
        if not isinstance(name, str):
            raise TypeError(f"give the name of one metric, such as 'roc_auc', not {name!r}")
        named = (
            cls._of_task(name, settings.task)
            or cls._of_one_class(name, settings)
            or cls._of_some_classes(name, settings)
        )
        start, _, label = name.partition("/")
        is_of_a_class = named is None and label and settings.task != "binary"
        if is_of_a_class and label == "*":
            raise ValueError(
                f"{name!r} is one name for each class; ask for one, or use average=None"
            )
        if (
            is_of_a_class
            and cls._of_task(start, "binary")
            and settings.position_of_text(label) is None
        ):
            classes = brief(settings.names or settings.classes)
            raise ValueError(f"no metric is called {name!r}: the classes are {classes}")
        if named is None:
            known = [n for m in suggested or METRICS.values() for n in m.example_names]
            raise ValueError(
                f"no metric is called {name!r}; choose from "
                f"{', '.join(n for n in known if cls._of_task(n, settings.task))}. "
                "An average is written as in f1_micro, one class as in f1/cat, "
                "and some as in f1_over_cat_and_dog or f1_without_background"
            )
        return dataclasses.replace(named, ranking=settings.ranking)

    @classmethod
    def _of_task(cls, name: str, task: Task) -> NamedMetric | None:
        """For a name such as ``"f2"`` or ``"f2_macro"``."""
        name = next((f"{m.name}_macro" for m in METRICS.values() if m.macro_alias == name), name)
        start, _, ending = name.rpartition("_")
        is_averaged = ending in _AVERAGES
        if (found := find_with_options(start if is_averaged else name)) is None:
            return None
        metric, options = found
        if task not in metric.tasks or (metric.is_count and task != "binary"):
            return None
        if is_averaged and (metric.needs is Needs.WHOLE_TASK or metric.is_count):
            return None
        if ending == "samples" and not metric.has_samples_average(task):
            return None
        return cls(metric, task, cast(Average, ending if is_averaged else "auto"), options=options)

    @classmethod
    def _of_one_class(cls, name: str, settings: Settings) -> NamedMetric | None:
        """For a name such as ``"f2/cat"``."""
        start, slash, label = name.partition("/")
        named, position = cls._of_task(start, "binary"), settings.position_of_text(label)
        if not slash or named is None or position is None:
            return None
        if named.average != "auto" or named.metric.needs is Needs.WHOLE_TASK:
            return None
        return dataclasses.replace(named, position=position)

    @classmethod
    def _of_some_classes(cls, name: str, settings: Settings) -> NamedMetric | None:
        """For a name such as ``"f2_over_cat_and_dog"`` or ``"f2_micro_without_background"``."""
        found = _SOME_CLASSES.fullmatch(name)
        named = cls._of_task(found["start"], settings.task) if found else None
        if found is None or named is None or named.metric.needs is Needs.WHOLE_TASK:
            return None
        if named.average == "samples":
            raise ValueError(f"{found['start']} is counted over all labels; choose another average")
        if named.metric.multiclass and named.task == "multiclass" and named.average == "auto":
            raise ValueError(
                f"{found['start']} is of the whole task; for the mean of some classes, each "
                f"against the rest, write {found['start']}_macro_{found['word']}_{found['classes']}"
            )
        chosen = chosen_by_text(found["classes"], settings, leave_out=found["word"] == "without")
        return dataclasses.replace(named, chosen=chosen)

    def averaged(self, average: Average) -> NamedMetric:
        """The same with this average, which must not contradict one that the name has."""
        if self.average == "auto":
            return dataclasses.replace(self, average=average)
        if average not in ("auto", self.average):
            raise ValueError(f"the name asks for the {self.average} average, but {average=}")
        return self

    @property
    def title(self) -> str:
        """The metric's name for people to read."""
        title = self.metric.title or self.metric.name.replace("_", " ").capitalize()
        arguments = ", ".join(f"{keyword}={value}" for keyword, value in self.options.items())
        return f"{title} ({arguments})" if arguments else title

    @property
    def higher_is_better(self) -> bool:
        """False for errors and losses, and for a ratio that is ``best_at_one``."""
        return self.metric.higher_is_better

    @property
    def best_at_one(self) -> bool:
        """Whether it can be too high as well as too low."""
        return self.metric.best_at_one

    def merit(self, values: Floats) -> Floats:
        """Figures in the order of these values from worst to best."""
        if self.best_at_one:
            with np.errstate(divide="ignore"):
                return np.asarray(-abs(np.log(values)))
        return values if self.higher_is_better else -values

    @property
    def has_bounds(self) -> bool:
        """Whether ``bounds`` takes this name."""
        return self.metric.bounds is not None

    @property
    def has_interval(self) -> bool:
        """Whether ``confidence_interval`` takes this name."""
        return why_no_interval(self.metric, self.ranking) is None

    @property
    def has_influence(self) -> bool:
        """Whether ``influence`` is exact. For one point of a curve, it goes by a smoothed slope."""
        return self.metric.has_influence and self.average is not None

    @property
    def can_be_estimated(self) -> bool:
        """Whether an estimate without labels has it."""
        return self.metric.can_be_estimated(self.task) and self.average != "samples"

    def subject(self, snapshot: Readable[Any]) -> Readable[Any]:
        """What has this metric: the whole task, or one of its classes."""
        return snapshot if self.position is None else snapshot.for_class(self.position)

    def read(self, snapshot: Readable[Any]) -> Value:
        """The value."""
        subject = self.subject(snapshot)
        return read_value(self.metric, subject, self.average, self.chosen, **self.options)

    def bounds(self, snapshot: Readable[Any]) -> tuple[Value, Value]:
        """The range that binning leaves open."""
        return read_bounds(self.metric, self.subject(snapshot), self.average, self.chosen)

    def influence(self, snapshot: Snapshot) -> Influence:
        """How far each row moves the value."""
        if not (self.has_influence or self.metric.smoothed_influence):
            raise ValueError(f"no test of {self.metric.name!r}: {NO_INFLUENCE}")
        how = self.subject(snapshot), self.average, self.chosen
        value = read_quietly(self.metric, *how, **self.options)
        parts = influence_parts(self.metric, *how, **self.options)
        return Influence(snapshot, self.position, parts, value)

    def interval(
        self, snapshot: Readable[Any], z: float, method: str | None = None
    ) -> tuple[Value, Value]:
        """The confidence interval of ``z`` deviations."""
        subject = self.subject(snapshot)
        return read_interval(
            self.metric, subject, self.average, z, method, self.chosen, **self.options
        )

    def standard_error(self, snapshot: Readable[Any]) -> Value:
        """The one that its interval implies."""
        subject = self.subject(snapshot)
        return standard_error(self.metric, subject, self.average, self.chosen, **self.options)

    def first_order_error(self, snapshot: Readable[Any]) -> Value:
        """The standard error by the delta method alone."""
        subject = self.subject(snapshot)
        return first_order_error(self.metric, subject, self.average, self.chosen, **self.options)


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
