"""What the library has to know about a metric."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Callable, Mapping
from typing import Any

from ..formulas.intervals import Interval
from ..state.bins import Bins
from ..state.settings import TASKS, Task
from ..state.snapshot import Readable

WIDEST_USEFUL_INTERVAL = 0.4
"""An interval of two deviations that spans this share of a metric's range vouches for nothing."""


class Needs(enum.Enum):
    """The part of the state that a formula takes."""

    COUNTS = "TP, FP, FN and TN, as Counts of arrays with an entry for each class"
    SCORES = "one class's Bins"
    PROBABILITIES = "one class's Bins, of probabilities or logits"
    WHOLE_TASK = "a Snapshot without its bins, for a metric that no single class has"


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
    higher_is_better: bool = True
    tasks: tuple[Task, ...] = TASKS
    has_argument: bool = False
    """Whether the formula takes an argument with no default, which a name cannot give."""

    value_range: tuple[float, float] = (0.0, 1.0)
    """The least and the most that it can be."""
    is_count: bool = False
    """A count has no average over the classes."""
    of_positives_alone: bool = False
    """Whether it can be read while only the positives have their labels."""
    undefined_counts_as: float = math.nan
    """A class's value in an average where it is undefined. NaN leaves the class out."""
    multiclass: Callable[[Readable[Any]], Any] | None = None
    """The default in a multiclass task, where that is not the mean over the classes."""

    bounds: Callable[[Bins, bool], Interval] | None = None
    """The range that binning leaves open, from a class's bins and whether weights are whole."""
    slack: Callable[[Bins], float] | None = None
    """A cap on that range's width, for when working it out would slow every read down."""
    intervals: Mapping[str, Callable[..., Interval]] = dataclasses.field(default_factory=dict)
    """Confidence intervals by the name of their method, the default first."""

    estimated: tuple[Task, ...] = TASKS
    """The tasks in which each class's ranking and predictions settle it, as an estimate needs."""

    reported: tuple[Task, ...] = ()
    """The tasks whose reports have it."""
    usual: bool = False
    """Whether it is in every report, there for each class too, and in the adapters' defaults."""

    @property
    def needs_scores(self) -> bool:
        """Whether it is read from the bins, and not from the confusion cells."""
        return self.needs in (Needs.SCORES, Needs.PROBABILITIES)

    @property
    def is_reported_per_class(self) -> bool:
        """Whether a report has it for each class."""
        return self.usual and self.needs is not Needs.WHOLE_TASK

    def can_be_estimated(self, task: Task) -> bool:
        """Not if it judges the calibration, which an estimate takes from its reference."""
        return (
            task in self.tasks and task in self.estimated and self.needs is not Needs.PROBABILITIES
        )
