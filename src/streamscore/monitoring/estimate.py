"""Metrics of rows whose labels have not come, going by a labelled reference."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, NoReturn

from ..accumulators.confusion_metrics import Labels
from ..accumulators.ranking_metrics import RankingMetrics
from ..formulas.averaging import Average
from ..formulas.confusion import Normalize, normalized
from ..formulas.estimation.draws import Draws
from ..formulas.intervals import critical_value
from ..formulas.whole_task import class_counts
from ..kernels.types import Floats
from ..metrics.choosing import chosen_by_labels
from ..metrics.estimating import ESTIMATED, Outcomes, estimable, require_estimable
from ..metrics.names import NamedMetric
from ..metrics.reading import Value
from ..metrics.summary import reported_metrics
from ..metrics.table import METRICS
from ..state.snapshot import UnreadableError
from .estimated_report import EstimatedReport

_OF_COUNTED_ROWS = ("update", "merge", "copy", "save", "to_bytes", "state_dict")
_NOT_COUNTS = (
    "an Estimate holds no counted rows, so it cannot be updated, merged or saved; "
    "keep its report(), or save the monitor and the reference"
)


class Estimate(RankingMetrics):
    """What a window's metrics are likely to be once its labels come. See ``Monitor.estimate``.

    It reads like an accumulator, but it is not one: it cannot be updated, merged or saved. It
    follows a change in which rows are scored, and is blind to a change in what a score means.
    """

    def __init__(self, draws: Draws) -> None:
        self._draws = draws
        self._by_name: dict[tuple[str, Average], Outcomes] = {}

    @property
    def rows(self) -> int:
        """The number of served rows that it is about."""
        return self._draws.rows

    @property
    def reference_rows(self) -> int:
        """The number of labelled rows that it goes by."""
        return self._draws.reference_rows

    def snapshot(self, *, scores: bool = True) -> NoReturn:
        """There is none, as an accumulator could then be made to hold it."""
        raise TypeError(_NOT_COUNTS)

    def _value(
        self, name: str, average: Average = "auto", labels: Labels = None, **options: Any
    ) -> Value:
        settings = self._draws.settings
        chosen = chosen_by_labels(labels, settings)
        named = NamedMetric(METRICS[name], settings.task, average, options=options, chosen=chosen)
        return Outcomes(require_estimable(named), self._draws).value

    def _outcomes(self, name: str, average: Average = "auto") -> Outcomes:
        if (name, average) not in self._by_name:
            named = require_estimable(estimable(name, self._draws.settings).averaged(average))
            self._by_name[name, average] = Outcomes(named, self._draws)
        return self._by_name[name, average]

    def read(self, name: str) -> float:
        """A metric by name, as for an accumulator: ``"f1"``, ``"f1_micro"``, ``"recall/cat"``."""
        return float(self._outcomes(name).value)

    def confidence_interval(
        self, name: str, level: float = 0.95, *, average: Average = "auto"
    ) -> tuple[Value, Value]:
        """Where the metric of these very rows will lie once they have their labels.

        It allows for chance in those labels, and for what the reference leaves open. Every metric
        that ``read`` takes has one.
        """
        return self._outcomes(name, average).interval(critical_value(level))

    def confusion_matrix(self, *, normalize: Normalize = None) -> Floats:
        """The expected ``[[TN, FP], [FN, TP]]``; with several classes, of each against the rest."""
        (matrices,) = class_counts(self._draws.mean_state(scores=False)).matrix()
        expected: Floats = matrices[0] if self._draws.settings.task == "binary" else matrices
        return normalized(expected, normalize)

    def hamming_loss(self) -> float:
        """The share of a multilabel task's entries that are wrong."""
        return self.read("hamming_loss")

    def report(self, *, per_class: bool = True, level: float = 0.95) -> EstimatedReport:
        """The main metrics and their intervals, as a flat dict of floats that prints as a table.

        Its keys are such as ``"estimated_f1"``, ``"estimated_f1_ci_lower"`` and, unless
        ``per_class`` is False, ``"estimated_f1/cat"``.
        """
        settings, z = self._draws.settings, critical_value(level)
        overall = {"served_rows": float(self.rows), "reference_rows": float(self.reference_rows)}
        columns = {}
        for metric in reported_metrics(settings.task):
            if not metric.can_be_estimated(settings.task):
                continue
            with contextlib.suppress(UnreadableError):  # Raw scores with no threshold.
                name, outcomes = ESTIMATED + metric.name, self._outcomes(metric.name)
                overall[name] = outcomes.value
                overall[f"{name}_ci_lower"], overall[f"{name}_ci_upper"] = outcomes.interval(z)
                if per_class and settings.task != "binary" and metric.is_reported_per_class:
                    columns[name] = self._outcomes(metric.name, None).value
        labels = settings.names or settings.classes
        return EstimatedReport(
            overall
            | {"level": level}
            | {
                f"{name}/{labels[position]}": float(values[position])
                for position in settings.averaged.nonzero()[0].tolist()
                for name, values in columns.items()
            }
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError(_NOT_COUNTS)

    def __repr__(self) -> str:
        return (
            f"<Estimate: {self.rows:,} served rows, without their labels, "
            f"from a reference of {self.reference_rows:,}>"
        )

    if not TYPE_CHECKING:  # It would make every misspelt name pass a type check.

        def __getattr__(self, name: str) -> Any:
            reason = _NOT_COUNTS if name in _OF_COUNTED_ROWS else f"an Estimate has no {name}"
            if name in METRICS:
                reason += ": only confusion and ranking metrics can be estimated"
            raise AttributeError(reason, name=name, obj=self)
