"""What the three accumulators have in common."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import TypeVar, cast

import numpy as np

from ..formulas import areas
from ..formulas.confusion import Counts
from ..kernels.types import ROWS, UNDECIDED, WEIGHT, YES, Array, Floats
from ..state.state import merge_states
from ..storage.saveable import Saveable
from .confusion_reads import Confusion
from .interval_reads import IntervalReads
from .names import MetricName
from .report import Report


class Accumulator(IntervalReads):
    """The base of ``BinaryMetrics``, ``MulticlassMetrics`` and ``MultilabelMetrics``."""

    @property
    def rows(self) -> int:
        """The number of rows counted, whatever their weights."""
        with self._lock:
            return self._current().rows()

    @property
    def weight(self) -> float:
        """The summed weight of the rows counted."""
        with self._lock:
            return float(self._current().cells.whole_rows()[:, WEIGHT].sum())

    def read(self, name: str) -> float:
        """A metric by name: ``"f1"``, ``"f1_micro"``, ``"recall/cat"``, ``"top_5_accuracy"``."""
        metric = MetricName.parse(name, self._settings)
        return float(getattr(metric.subject(self), metric.method)(**metric.options))

    def metric_names(self, names: str | Iterable[str] | None = None) -> list[str]:
        """``names``, checked against these settings, or the usual metrics that they allow."""
        settings = self._settings
        if names is None:
            decided = settings.task == "multiclass" or settings.threshold is not None
            names = ["accuracy", "precision", "recall", "f1"] * decided
            return names + ["roc_auc", "average_precision"] * settings.ranking
        names = list(dict.fromkeys([names] if isinstance(names, str) else names))
        for name in names:
            self.empty().read(name)
        return names

    def _undecided(self) -> bool:
        """Whether some rows have no prediction: raw scores, with no threshold and no y_pred."""
        if self._settings.threshold is not None or self._settings.task == "multiclass":
            return False
        with self._lock:
            return bool(self._current().cells.one_vs_rest()[:, :, UNDECIDED].any())

    def _confusion(self) -> Confusion:
        with self._lock:
            if self._undecided():
                raise ValueError(
                    "raw scores have no default threshold; pass threshold= to the constructor or "
                    "y_pred= to update, or choose one now with at_threshold() or best_threshold()"
                )
            cells = self._current().cells
            wrong, right = cells.whole_rows()[:, WEIGHT]
            return Confusion(
                self._settings, Counts.of(cells.one_vs_rest()[..., WEIGHT]), wrong, right
            )

    def _as_counts(self, weights: Floats) -> Array:
        """Integers, unless some weight was fractional."""
        whole = not self._state.facts.fractional and weights.max(initial=0) <= 2**53
        return weights.astype(np.int64) if whole else weights

    def confusion_matrix(self) -> Array:
        """``[[TN, FP], [FN, TP]]``; for a multilabel task, one such matrix per label."""
        with self._lock:
            tp, fp, fn, tn = self._confusion().counts
            matrices = self._as_counts(np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2))
        return matrices[0] if self._settings.task == "binary" else matrices

    def report(self, *, per_class: bool = True) -> Report:
        """The main metrics as a flat dict of floats, which prints as a table.

        Metrics that the state cannot give, such as ROC-AUC after hard labels, are left out.
        Values for one class have keys like ``"f1/cat"``; ``per_class=False`` leaves those out.
        """
        m = self.copy()  # One moment for all values, without holding up other threads.
        cells = m._state.cells.one_vs_rest()[..., WEIGHT]
        decided, ranked = not m._undecided(), m._why_no_scores() is None
        report = Report(rows=float(m.rows))
        if m._settings.task == "binary":
            report["positives"] = float(m._state.cells.one_vs_rest()[0, YES, :, ROWS].sum())
        if decided:
            report.update(m._threshold_metrics())
        for name in ("roc_auc", "average_precision") if ranked else ():
            report[name] = getattr(m, name)()
            report[f"{name}_lower"], report[f"{name}_upper"] = getattr(m, f"{name}_bounds")()
        if m._settings.task == "binary":
            return report

        columns = {"support": cells[:, YES].sum(axis=1)}
        if decided:
            report["f1_classes"] = float(m._confusion().occurring().sum())
            columns |= {name: getattr(m, name)(None) for name in ("precision", "recall", "f1")}
        for name in ("roc_auc", "average_precision") if ranked else ():
            columns[name] = m._read(getattr(areas, name), None)
            report[f"{name}_classes"] = float(np.count_nonzero(~np.isnan(columns[name])))
        report["classes"] = float(m._settings.averaged.sum())
        if per_class:
            for position in m._settings.averaged.nonzero()[0].tolist():
                label = m._settings.classes[position]
                report.update({f"{n}/{label}": float(v[position]) for n, v in columns.items()})
        return report

    def _threshold_metrics(self) -> dict[str, float]:
        names = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "mcc")
        return {name: getattr(self, name)() for name in names}

    def __repr__(self) -> str:
        classes = "" if self._settings.task == "binary" else f"{self._settings.width:,} classes, "
        return f"<{type(self).__name__}: {classes}{self.rows:,} rows>"


A = TypeVar("A", bound=Accumulator)
S = TypeVar("S", bound=Saveable)


def merge(parts: Iterable[S]) -> S:
    """A new accumulator with the rows of all ``parts``. Like ``sum``, but quicker for many."""
    remaining = iter(parts)
    first = next(remaining, None)
    if first is None:
        raise ValueError("merge needs at least one accumulator")
    if not isinstance(first, Accumulator):
        return functools.reduce(lambda total, part: total.merge(part), remaining, first.copy())
    snapshots = (
        cast(Accumulator, part)._snapshot() for part in itertools.chain([first], remaining)
    )
    return first._around(merge_states(first.settings, snapshots))
