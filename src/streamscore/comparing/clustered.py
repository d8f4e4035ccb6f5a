"""An accumulator whose intervals allow for many rows from each user or patient."""

from __future__ import annotations

from typing import Any, Generic, Self

from ..accumulators.accumulator import A
from ..accumulators.ranking_metrics import RankingMetrics
from ..accumulators.report import Report
from ..formulas.averaging import Average
from ..inputs.errors import InputError
from ..inputs.groups import NOT_A_GROUP
from ..inputs.paired import Outputs
from ..inputs.tracing import outside_torch_graphs
from ..metrics.summary import summarise
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..storage.consistency import require
from ..storage.saveable import Saveable
from ..storage.states import Saved
from . import saving
from .models import Models, emptied
from .verdicts import own_interval


class Clustered(RankingMetrics, Saveable, Generic[A]):
    """The metrics of ``template``, with intervals that take clusters as independent, and not rows.

    The values are those of a plain accumulator, which ``total`` gives for its curves and the rest.
    Memory is bounded, however many clusters there are.
    """

    def __init__(self, template: A) -> None:
        self._template, self._models = emptied(template), Models(template.settings, 1)

    @property
    def settings(self) -> Settings:
        """Those of the template."""
        return self._template.settings

    @outside_torch_graphs
    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        cluster: Any,
        y_pred: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Add rows. ``cluster`` is a key for each row, for each image or for the whole batch.

        A cluster's rows may come in any order, batch or process.
        """
        if cluster is None:
            raise InputError("cluster", (0,), None, NOT_A_GROUP)
        self._models.intake.add(y_true, [Outputs(None, y_score, y_pred)], sample_weight, cluster)
        return self

    def total(self) -> A:
        """All rows as a plain accumulator, whose own intervals know nothing of the clusters."""
        (snapshot,), _, vocabulary, skipped_rows = self._models.contents()
        return self._template.holding(snapshot, vocabulary, skipped_rows)

    def snapshot(self, *, scores: bool = True) -> Snapshot:
        """The counts and the bins at this moment."""
        return self._models.contents().snapshots[0]

    @property
    def rows(self) -> int:
        """The number of rows counted, whatever their weights."""
        return int(self.snapshot().rows)

    def read(self, name: str) -> float:
        """A metric by name, as for an accumulator."""
        return self.total().read(name)

    def confidence_interval(
        self, name: str, level: float = 0.95, *, average: Average = "auto"
    ) -> tuple[float, float]:
        """Where the metric may lie for the population that the clusters were drawn from.

        Args:
            name: As for ``read``. One class's is written as in ``"f1/cat"``.
            level: How often such an interval should hold the true value.
            average: As for an accumulator, but not None.
        """
        if average is None:
            raise ValueError(f"ask for one class's interval at a time, as in '{name}/cat'")
        named = self._template.describe(name).averaged(average)
        return own_interval(self._models.contents(), named, 0, level)

    def report(self, *, per_class: bool = True, level: float = 0.95) -> Report:
        """The accumulator's report, with an interval for each of the usual metrics."""
        contents = self._models.contents()
        report = Report(summarise(contents.snapshots[0], per_class))
        for name in self._template.metric_names():
            if name in report:
                interval = own_interval(contents, self._template.describe(name), 0, level)
                report[f"{name}_ci_lower"], report[f"{name}_ci_upper"] = interval
        report["level"] = level
        return report

    def merge(self, other: Clustered[A]) -> Self:
        """Add the rows of ``other``, which may share clusters with these, and return this one."""
        if not isinstance(other, Clustered):
            raise TypeError(f"cannot merge a {type(other).__name__} into Clustered")
        self.settings.require_same(other.settings, "merge")
        self._models.merge(other._models.contents())
        return self

    def empty(self) -> Self:
        """A new one with the same settings and no rows."""
        return type(self)(self._template)

    def reset(self) -> Self:
        """Forget all rows, and return this one."""
        self._models = Models(self.settings, 1)
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Clustered):
            return NotImplemented
        return self._models.contents().has_same_rows(other._models.contents())

    def __repr__(self) -> str:
        return f"<Clustered {type(self._template).__name__}: {self.rows:,} rows>"

    def to_bytes(self) -> bytes:
        """The settings, the state and its evidence, for ``streamscore.from_bytes``."""
        return saving.to_bytes("clustered", self._models.contents(), {})

    @classmethod
    def from_saved(cls, template: A, saved: Saved) -> Clustered[A]:
        """What was saved."""
        clustered, contents = cls(template), saving.contents_of(saved, 1)
        require(contents.is_clustered is not False, "its rows have no clusters")
        clustered._models.merge(contents)
        return clustered
