"""What the library has to know about a metric."""

from __future__ import annotations

import dataclasses
import enum
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..formulas.intervals import Interval
from ..formulas.samples import MeanOverRows
from ..state.bins import Bins
from ..state.settings import TASKS, Settings, Task

WIDEST_USEFUL_INTERVAL = 0.4
"""An interval of two deviations that spans this share of a metric's range vouches for nothing."""


class Needs(enum.Enum):
    """The part of the state that a formula takes."""

    COUNTS = "TP, FP, FN and TN, as Counts of arrays with an entry for each class"
    SCORES = "one class's Bins"
    PROBABILITIES = "one class's Bins, of probabilities or logits"
    WHOLE_TASK = "a Snapshot without its bins, for a metric that no single class has"


@dataclasses.dataclass(frozen=True)
class Parameter:
    """An argument of a formula that is written into the metric's name, as the 2 in ``f2``."""

    keyword: str
    spelling: str
    """The name, with ``{}`` for the value. Loggers take letters, digits and ``_.-`` in a name."""
    examples: tuple[Any, ...]
    """Values to show in messages, and to run the table's tests with."""
    pattern: str = r"\d+(?:\.\d+)?(?:e-?\d+)?"
    convert: Callable[[str], Any] = float
    reported: Callable[[Settings], Iterable[Any]] = lambda settings: ()
    """The values that a report has."""

    def name_for(self, value: Any) -> str:
        """The name that stands for this value."""
        return self.spelling.format(value)

    def options_in(self, name: str) -> dict[str, Any] | None:
        """The formula's argument, if the name is spelt in this way."""
        before, after = map(re.escape, self.spelling.split("{}"))
        found = re.fullmatch(f"{before}({self.pattern}){after}", name, re.ASCII)
        return {self.keyword: self.convert(found[1])} if found else None


@dataclasses.dataclass(frozen=True)
class Metric:
    """One entry of the table of metrics."""

    name: str
    formula: Callable[..., Any]
    needs: Needs
    _: dataclasses.KW_ONLY
    title: str = ""
    """The name for people to read, where capitalising ``name`` would not do."""
    aliases: tuple[str, ...] = ()
    macro_alias: str | None = None
    """Another name for its macro average, which in a binary task too is of all classes."""
    higher_is_better: bool = True
    best_at_one: bool = False
    """Whether it is a ratio that can be wrong either way: half is as bad as double."""
    tasks: tuple[Task, ...] = TASKS
    parameter: Parameter | None = None
    """An argument of the formula that has no default."""

    value_range: tuple[float, float] = (0.0, 1.0)
    """The least and the most that it can be."""
    stand_in: str = "roc_auc"
    """For one point of a curve, the area that is tested for outliers and changes in its place."""
    range_of_a_class: tuple[float, float] | None = None
    """That of one class against the rest, if it is less than that of the multiclass form."""
    is_count: bool = False
    """A count has no average over the classes."""
    of_positives_alone: bool = False
    """Whether it can be read while only the positives have their labels."""
    undefined_counts_as: float = math.nan
    """A class's value in an average where it is undefined. NaN leaves the class out."""
    multiclass: Callable[..., Any] | None = None
    """From a snapshot, the default in a multiclass task, where that is no mean over the classes."""
    from_loss: Callable[[Any, Any], Any] | None = None
    """For ``ranking=False``: from a class's log loss, and its negative and positive weight."""
    samples: MeanOverRows | None = None
    """From a multilabel snapshot, its mean over the rows, for ``average="samples"``."""

    influence: Callable[..., Any] | None = None
    """How far each row moves it, from ``formulas/influence``. A metric of the counts needs none."""
    smoothed_influence: Callable[..., Any] | None = None
    """Instead of that, for one point of a curve: its influence if the curve were smooth."""
    multiclass_influence: Callable[..., Any] | None = None
    """The same for its multiclass form."""
    multiclass_mean_of: Callable[..., Any] | None = None
    """Instead of that, the formula of the counts whose macro average that form is."""
    loss_slopes: Callable[[Any, Any], Any] | None = None
    """Instead of that, for a function of the log loss: the derivatives of ``from_loss``."""

    bounds: Callable[[Bins, bool], Interval] | None = None
    """The range that binning leaves open, from a class's bins and whether weights are whole."""
    slack: Callable[[Bins], float] | None = None
    """A cap on that range's width, for when working it out would slow every read down."""
    intervals: Mapping[str, Callable[..., Interval]] = dataclasses.field(default_factory=dict)
    """Confidence intervals by the name of their method, the default first. They are for one class
    or a whole task. Averages, and a metric with none, get theirs from the rows' influences."""
    bias: Callable[..., Any] | None = None
    """For a metric of the scores, from ``formulas/influence/bias.py``, if few rows give it one."""
    multiclass_bias: Callable[..., Any] | None = None
    """The same for its multiclass form."""

    estimated: tuple[Task, ...] = TASKS
    """The tasks in which each class's ranking and predictions settle it, as an estimate needs."""

    reported: tuple[Task, ...] = ()
    """The tasks whose reports have it."""
    usual: bool = False
    """Whether it is in every report, there for each class too, and in the adapters' defaults."""
    reports_coverage: bool = False
    """Whether a report says how many classes its average covers."""

    def __post_init__(self) -> None:
        if self.parameter and (self.bounds or self.from_loss):
            raise ValueError(
                f"the bounds and from_loss of {self.name} would ignore its "
                f"{self.parameter.keyword}, which they are not given"
            )

    @property
    def has_argument(self) -> bool:
        """Whether its name alone leaves the value open."""
        return self.parameter is not None

    @property
    def example_names(self) -> list[str]:
        """Its name, or if it has a parameter some of its names."""
        if self.parameter is None:
            return [self.name]
        return list(map(self.parameter.name_for, self.parameter.examples))

    @property
    def needs_scores(self) -> bool:
        """Whether it is read from the bins, and not from the confusion cells."""
        return self.needs in (Needs.SCORES, Needs.PROBABILITIES)

    @property
    def is_reported_per_class(self) -> bool:
        """Whether a report has it for each class."""
        return self.usual and self.needs is not Needs.WHOLE_TASK

    @property
    def has_influence(self) -> bool:
        """Whether it is known just how far each row moves it."""
        return self.needs is Needs.COUNTS or self.influence is not None

    def has_samples_average(self, task: Task) -> bool:
        """Whether each row has its own value."""
        return task == "multilabel" and self.samples is not None

    def can_be_estimated(self, task: Task) -> bool:
        """Not if it judges the calibration, which an estimate takes from its reference."""
        return (
            task in self.tasks and task in self.estimated and self.needs is not Needs.PROBABILITIES
        )
