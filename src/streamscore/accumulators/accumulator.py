"""What the three accumulators have in common."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from ..formulas import calibration
from ..formulas.averaging import Average
from ..formulas.confusion import Normalize, normalized
from ..formulas.intervals import critical_value
from ..formulas.whole_task import class_counts
from ..inputs.intake import Intake
from ..inputs.tracing import outside_torch_graphs
from ..inputs.vocabulary import Vocabulary
from ..kernels.locks import cached_property, new_lock
from ..kernels.types import Array, Floats
from ..metrics.names import NamedMetric, spelt_out, usual_names
from ..metrics.reading import Value
from ..metrics.summary import summarise
from ..state.batch import Batch
from ..state.labels import Label
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.stack import Stack
from ..state.state import State
from ..state.table import tree_reduce
from ..storage.container import NO_LIMIT
from ..storage.errors import StateError
from ..storage.saveable import Saveable
from ..storage.states import Saved, opened
from .confusion_metrics import Labels
from .ranking_metrics import RankingMetrics
from .report import Report

_CATCHING_UP = new_lock(delays_forks=False)


class Deferred(NamedTuple):
    """Rows that an accumulator counts only once it is used, and what is known of them already."""

    settings: Settings
    batches: Callable[[], Iterable[Batch]]
    negative: Label | None
    roc_auc: float | None


class _Contents(NamedTuple):
    snapshot: Snapshot
    vocabulary: Vocabulary
    skipped_rows: int


class Accumulator(RankingMetrics, Saveable):
    """The base of ``BinaryMetrics``, ``MulticlassMetrics`` and ``MultilabelMetrics``.

    Rows come in through its intake and change its state. Every metric is read from a snapshot of
    that state. Those of the scores are one-vs-rest, and their averages leave out undefined classes.
    """

    _deferred: Deferred | None = None

    def __init__(self, settings: Settings) -> None:
        self._start(Snapshot.empty(settings), Vocabulary())

    def _start(self, snapshot: Snapshot, vocabulary: Vocabulary) -> None:
        self._state = State(snapshot)
        self._intake = Intake(snapshot.settings, vocabulary, self._state.add, any_order=True)

    @classmethod
    def holding(cls, snapshot: Snapshot, vocabulary: Vocabulary, skipped_rows: int = 0) -> Self:
        """A new accumulator with the rows of ``snapshot``, whose labels ``vocabulary`` names."""
        new: Self = cls.__new__(cls)
        new._start(snapshot, vocabulary.without_groups())
        new._intake.skipped_rows = skipped_rows
        return new

    @classmethod
    def deferring(cls, deferred: Deferred) -> Self:
        """A new accumulator that gets its state and its intake when they are first looked up."""
        new: Self = cls.__new__(cls)
        new._deferred = deferred
        return new

    def _catch_up(self) -> None:
        with _CATCHING_UP:
            if (deferred := self._deferred) is not None:
                state, vocabulary = State(Snapshot.empty(deferred.settings)), Vocabulary()
                for batch in deferred.batches():
                    state.add(batch)
                vocabulary.negative = deferred.negative
                intake = Intake(deferred.settings, vocabulary, state.add, any_order=True)
                self._state, self._intake, self._deferred = state, intake, None

    @cached_property
    def _state(self) -> State:
        self._catch_up()
        return self._state

    @cached_property
    def _intake(self) -> Intake:
        self._catch_up()
        return self._intake

    @property
    def settings(self) -> Settings:
        """The task, the classes and the constructor's options, with defaults filled in."""
        return self._state.settings

    def update(
        self, y_true: Any, y_score: Any = None, *, y_pred: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add one row or a batch, and return this accumulator.

        Args:
            y_true: The true labels.
            y_score: The model's scores, of the ``score_type`` given to the constructor.
            y_pred: Predicted labels. They decide the confusion matrix, with or without scores.
            sample_weight: A weight for each row. Rows of weight 0 are left out.

        Raises:
            InputError: A value cannot be counted. The whole batch is then left out.
        """
        is_row = isinstance(y_score, float) and y_pred is None and sample_weight is None
        if not (is_row and self._intake.keep_row(y_true, y_score)):
            self._intake.add(y_true, y_score, y_pred, sample_weight)
        return self

    def snapshot(self, *, scores: bool = True) -> Snapshot:
        """The counts, and unless ``scores`` is False the bins, at this moment."""
        with self._intake.lock:
            self._intake.flush()
            return self._state.snapshot(scores=scores)

    def _contents(self) -> _Contents:
        with self._intake.lock:
            snapshot, intake = self.snapshot(), self._intake
            return _Contents(snapshot, intake.vocabulary.without_groups(), intake.skipped_rows)

    def _replace_contents(self, contents: _Contents) -> None:
        with self._intake.lock:
            self._state = State(contents.snapshot)
            self._intake.restart(contents.vocabulary, self._state.add)
            self._intake.skipped_rows = contents.skipped_rows

    def merge(self, other: Accumulator) -> Self:
        """Add the rows of ``other``, which is left unchanged, and return this accumulator."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"cannot merge a {type(other).__name__} into {type(self).__name__}")
        self.settings.require_same(other.settings, "merge")
        # One lock at a time, so that a.merge(b) cannot block b.merge(a).
        theirs = other._contents()
        with self._intake.lock:
            self._intake.flush()
            self._intake.vocabulary.merge(theirs.vocabulary)
            self._state.merge(theirs.snapshot)
            self._intake.skipped_rows += theirs.skipped_rows
        return self

    def copy(self) -> Self:
        """An independent accumulator with the same rows."""
        return self.holding(*self._contents())

    def empty(self, **changes: Any) -> Self:
        """A new accumulator with no rows and the same settings, but for any given here."""
        settings = self.settings.changed(**changes) if changes else self.settings
        return self.holding(Snapshot.empty(settings), Vocabulary())

    @outside_torch_graphs
    def reset(self) -> Self:
        """Forget all rows, keep the settings, and return this accumulator."""
        self._replace_contents(_Contents(Snapshot.empty(self.settings), Vocabulary(), 0))
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Accumulator):
            return NotImplemented
        mine, theirs = self._contents(), other._contents()
        has_same_labels = mine.vocabulary.has_same_labels(theirs.vocabulary)
        return mine.snapshot == theirs.snapshot and has_same_labels

    def to_bytes(self) -> bytes:
        """The settings and state, for ``streamscore.from_bytes``."""
        snapshot, vocabulary, skipped_rows = self._contents()
        header = vocabulary.to_header() | ({"skipped_rows": skipped_rows} if skipped_rows else {})
        return Saved("accumulator", Stack.of(self.settings, [snapshot]), header, {}).to_bytes()

    def state_dict(self) -> dict[str, bytes]:
        """A checkpoint that ``torch.load(weights_only=True)`` accepts."""
        return {"streamscore": self.to_bytes()}

    def load_state_dict(self, state_dict: Mapping[str, bytes]) -> None:
        """Replace the rows with those of a checkpoint that has the same settings."""
        if "streamscore" not in state_dict:
            raise StateError("this is not the state_dict() of an accumulator")
        with opened(state_dict["streamscore"], NO_LIMIT) as saved:
            if saved.kind != "accumulator":
                raise StateError(f"this is the state of a {saved.kind}, not of an accumulator")
            snapshot, skipped_rows = saved.only_snapshot(), saved.skipped_rows()
            vocabulary = Vocabulary.from_header(saved.header, saved.settings)
        self.settings.require_same(saved.settings, "load this state")
        own = State(Snapshot.empty(self.settings)).merge(snapshot).snapshot()
        self._replace_contents(_Contents(own, vocabulary.without_groups(), skipped_rows))

    @property
    def rows(self) -> int:
        """The number of rows counted, whatever their weights."""
        return int(self.snapshot(scores=False).rows)

    @property
    def skipped_rows(self) -> int:
        """The number of rows that ``skip_nan`` has left out."""
        with self._intake.lock:
            self._intake.flush()
            return self._intake.skipped_rows

    @property
    def weight(self) -> float:
        """The summed weight of the rows counted."""
        return float(self.snapshot(scores=False).weight)

    def confusion_matrix(self, *, normalize: Normalize = None) -> Array:
        """``[[TN, FP], [FN, TP]]``; for a multilabel task, one such matrix per label.

        ``normalize`` gives shares: of each ``"true"`` class, each ``"pred"`` one or of ``"all"``.
        """
        snapshot = self.snapshot(scores=False)
        matrices = normalized(as_counts(class_counts(snapshot).matrix(), snapshot), normalize)
        return matrices[0] if self.settings.task == "binary" else matrices

    def _value(
        self, name: str, average: Average = "auto", labels: Labels = None, **options: Any
    ) -> Value:
        known = self._deferred and self._deferred.roc_auc
        is_plain = average == "auto" and labels is None and not options
        if known is not None and name == "roc_auc" and is_plain:
            return known
        return super()._value(name, average, labels, **options)

    def roc_auc_bounds(self, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact ROC-AUC of the rows seen."""
        return self.bounds("roc_auc", average)

    def average_precision_bounds(self, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact average precision of the rows seen."""
        return self.bounds("average_precision", average)

    pr_auc_bounds = average_precision_bounds

    def log_loss(self, average: Average = "auto") -> Value:
        """The mean negative log probability of the true label. With ``average``, one-vs-rest."""
        return self._value("log_loss", average)

    def perplexity(self, average: Average = "auto") -> Value:
        """``exp(log_loss)``: among how many equally likely labels the model seems to choose."""
        return self._value("perplexity", average)

    def brier_score(self, average: Average = "auto") -> Value:
        """The mean squared error of the probabilities. With ``average``, one-vs-rest.

        As in scikit-learn, three or more classes are summed, which gives a range of 0 to 2.
        """
        return self._value("brier_score", average)

    def calibration_error(
        self,
        n_bins: int = 10,
        average: Average = "auto",
        *,
        strategy: calibration.Strategy = "uniform",
    ) -> Value:
        """The mean gap between predicted and observed rates, over ``n_bins`` groups of rows.

        In a multiclass task it is of the top label: each row's highest probability, against whether
        that class is right. With ``average``, one-vs-rest.
        """
        return self._value("calibration_error", average, n_bins=n_bins, strategy=strategy)

    ece = calibration_error

    def normalized_entropy(self, average: Average = "auto") -> Value:
        """Log loss over that of always predicting the base rate. With ``average``, one-vs-rest."""
        return self._value("normalized_entropy", average)

    def calibration_ratio(self, average: Average = "auto", *, labels: Labels = None) -> Value:
        """The mean probability over the share of positives. It is best at 1."""
        return self._value("calibration_ratio", average, labels)

    def describe(self, name: str) -> NamedMetric:
        """What a name means, with its ``higher_is_better``, ``has_bounds`` and ``has_interval``."""
        return NamedMetric.parse(name, self.settings)

    @outside_torch_graphs
    def read(self, name: str) -> float:
        """A metric by name: ``"f1"``, ``"f2_micro"``, ``"recall/cat"``, ``"dice_without_0"``."""
        named = self.describe(name)
        return float(named.read(self.snapshot(scores=named.metric.needs_scores)))

    def bounds(self, name: str, average: Average = "auto") -> tuple[Value, Value]:
        """A range that is certain to hold the exact value of a metric, named as for ``read``."""
        named = self.describe(name).averaged(average)
        return named.bounds(self.snapshot(scores=named.metric.needs_scores))

    def confidence_interval(
        self,
        name: str,
        level: float = 0.95,
        *,
        method: str | None = None,
        average: Average = "auto",
    ) -> tuple[Value, Value]:
        """Where the metric may lie for the population that the rows were drawn from.

        Rows are taken as independent. Rescaling all weights leaves the interval as it is. That of
        an average over many small classes allows for its bias, so it may lie mostly on one side.

        Args:
            name: Any metric, named as for ``read``. Losses have none with ``ranking=False``.
            level: How often such an interval should hold the true value.
            method: For ROC-AUC ``"score"`` (the default) or ``"delong"``. For shares of rows
                ``"agresti-coull"`` (the default) or ``"wilson"``. It is for one class, and makes no
                difference to an average.
            average: As for the metric itself. None gives an interval for each class.
        """
        named = self.describe(name).averaged(average)
        snapshot = self.snapshot(scores=named.metric.needs_scores)
        return named.interval(snapshot, critical_value(level), method)

    def metric_names(self, names: str | Iterable[str] | None = None) -> list[str]:
        """``names``, checked against these settings, or the usual metrics that they allow.

        A name such as ``"f1/*"`` stands for one for each class.
        """
        if names is None:
            return usual_names(self.settings)
        given = [names] if isinstance(names, str) else names
        names = list(
            dict.fromkeys(each for name in given for each in spelt_out(name, self.settings))
        )
        for name in names:
            self.empty().read(name)
        return names

    @outside_torch_graphs
    def report(self, *, per_class: bool = True) -> Report:
        """The main metrics as a flat dict of floats, which prints as a table.

        Metrics that the state cannot give, such as ROC-AUC after hard labels, are left out.
        Values for one class have keys like ``"f1/cat"``; ``per_class=False`` leaves those out.
        """
        return Report(summarise(self.snapshot(), per_class))

    def __repr__(self) -> str:
        classes = "" if self.settings.task == "binary" else f"{self.settings.width:,} classes, "
        return f"<{type(self).__name__}: {classes}{self.rows:,} rows>"


def as_counts(weights: Floats, snapshot: Snapshot) -> Array:
    """Integers, unless some weight was fractional or a sum has outgrown exact floats."""
    whole = not snapshot.facts.fractional and weights.max(initial=0) <= 2**53
    return weights.astype(np.int64) if whole else weights


A = TypeVar("A", bound=Accumulator)
S = TypeVar("S", bound=Saveable)


def merge(parts: Iterable[S]) -> S:
    """A new accumulator with the rows of all ``parts``. Like ``sum``, but quicker for many."""
    remaining = iter(parts)
    first = next(remaining, None)
    if first is None:
        raise ValueError("merge needs at least one accumulator")
    if not isinstance(first, Accumulator):  # Groups and panes are each merged with few others.
        return functools.reduce(lambda total, part: total.merge(part), remaining, first.copy())
    copies = (part.copy() for part in itertools.chain([first], remaining))
    return tree_reduce(lambda left, right: left.merge(right), copies)
