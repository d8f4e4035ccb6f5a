"""An accumulator for each group of rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, Literal, Self, TypeAlias

import numpy as np

from ..formulas.confusion import ratio
from ..inputs.errors import InputError
from ..inputs.groups import NOT_A_GROUP
from ..inputs.intake import Intake
from ..inputs.keys import Key, as_key, keys_at
from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Array, Floats
from ..metrics.columns import Columns, metric_columns, read_columns
from ..metrics.reading import class_support
from ..metrics.summary import POSITIVES, summarise
from ..state.labels import whole_number
from ..state.snapshot import Snapshots
from ..state.stack import Stack
from ..state.store import Run
from ..storage.consistency import require
from ..storage.saveable import Saveable
from ..storage.states import Saved
from .accumulator import A
from .group_columns import key_columns
from .group_states import GroupStates
from .outliers import Outlier, find_outliers
from .report import Report

GroupWeights: TypeAlias = Literal["rows", "positives", "equal"]

_LARGEST_CAP = 2**31
_GROUP_WEIGHTS: dict[GroupWeights, Callable[[Snapshots], Floats]] = {
    "rows": lambda groups: groups.weight,
    "positives": lambda groups: class_support(groups).sum(axis=-1),
    "equal": lambda groups: np.ones(groups.bins.shape[0]),
}


class Grouped(Saveable, Mapping[Key, A], Generic[A]):
    """A mapping from each group to its accumulator, which has the settings of ``template``.

    Looking a group up gives a copy, so add rows with this mapping's own ``update``.

    >>> from streamscore import BinaryMetrics
    >>> groups = Grouped(BinaryMetrics())
    >>> groups.update([0, 1, 1, 0], [0.2, 0.9, 0.3, 0.4], group=["fr", "fr", "jp", "jp"]).worst()
    [('jp', 0.0), ('fr', 1.0)]
    """

    def __init__(self, template: A, *, max_groups: int = 1_000_000) -> None:
        self._template, settings = template.empty(), template.settings
        self._vocabulary = Vocabulary(whole_number("max_groups", max_groups, 1, _LARGEST_CAP))
        self._states = GroupStates(settings)
        self._intake = Intake(settings, self._vocabulary, self._states.add)

    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        group: Any,
        y_pred: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Add rows. ``group`` is one key or a key per row; a tuple or frame gives several keys."""
        if group is None:
            raise InputError("group", (0,), None, NOT_A_GROUP)
        self._intake.add(y_true, y_score, y_pred, sample_weight, group)
        return self

    @property
    def grouped_by(self) -> tuple[str, ...] | None:
        """The names that came with the keys: of a Series, a frame's columns or a dict's entries."""
        return self._vocabulary.grouped_by

    def _stack(self) -> Stack:
        """Every group's state, in the order of their numbers."""
        with self._intake.lock:
            self._intake.flush()
            return self._states.stack(len(self))

    def _contents(self) -> tuple[Vocabulary, Stack]:
        """Everything at one moment, with the groups in their order."""
        with self._intake.lock:
            stack, order = self._stack(), self._vocabulary.groups.order()
            vocabulary = self._vocabulary.with_only(order)
        return vocabulary, stack.reordered(order - 1)

    def _add_contents(self, vocabulary: Vocabulary, stack: Stack) -> Self:
        stack = stack.under(self._template.settings)
        with self._intake.lock:
            self._states.merge(Run.of(self._vocabulary.merge(vocabulary)[1:], stack))
        return self

    def merge(self, other: Grouped[A]) -> Self:
        """Add the rows of ``other``, group by group, and return this mapping."""
        if not isinstance(other, Grouped):
            raise TypeError(f"cannot merge a {type(other).__name__} into Grouped")
        self._template.settings.require_same(other._template.settings, "merge")
        with other._intake.lock:
            stack, vocabulary = other._stack(), other._vocabulary.copy()
        return self._add_contents(vocabulary, stack)

    def empty(self) -> Self:
        """A new mapping with the same settings and no rows."""
        return type(self)(self._template, max_groups=self._vocabulary.max_groups)

    def __getitem__(self, group: Any) -> A:
        with self._intake.lock:
            self._intake.flush()
            number = self._vocabulary.groups.number(as_key(group))
            if number is None:
                raise KeyError(group)
            return self._template.holding(self._states.snapshot(number), self._vocabulary)

    def __iter__(self) -> Iterator[Key]:
        with self._intake.lock:
            self._intake.flush()
            return iter(self._vocabulary.groups.keys_of(self._vocabulary.groups.order()))

    def __len__(self) -> int:
        with self._intake.lock:
            self._intake.flush()
            return len(self._vocabulary.groups)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grouped):
            return NotImplemented
        (mine, my_stack), (theirs, stack) = self._contents(), other._contents()
        if not (len(mine.groups) == len(theirs.groups) and mine.has_same_labels(theirs)):
            return False
        places = theirs.groups.find(mine.groups.keys[1:]) - 1
        same_keys = np.array_equal(np.sort(places), np.arange(len(places)))
        return (
            same_keys
            and mine.has_same_grouping(theirs.grouped_by)
            and my_stack == stack.reordered(places)
        )

    def __repr__(self) -> str:
        return f"<Grouped: {len(self):,} groups of {type(self._template).__name__}>"

    def total(self, group: Any = None) -> A:
        """All groups together, or those whose key starts with ``group`` or has a dict's parts."""
        with self._intake.lock:
            self._intake.flush()
            numbers = None if group is None else self._vocabulary.numbers_of(group)
            return self._template.holding(self._states.total(numbers), self._vocabulary)

    def _in_order(self, read: Callable[[Stack], Columns]) -> tuple[list[Key], Columns]:
        """The sorted keys, and columns that are read from the groups' states, in that order."""
        with self._intake.lock:
            stack, order = self._stack(), self._vocabulary.groups.order()
        columns = {name: column[order - 1] for name, column in read(stack).items()}
        return self._vocabulary.groups.keys_of(order), columns

    def table(
        self, metrics: str | Iterable[str] | None = None, *, level: float | None = None
    ) -> dict[str, Array]:
        """A line for each group, as columns that pandas and polars take.

        They are ``group``, a column for each part if keys have several, ``rows`` and the metrics.

        Args:
            metrics: Names as for ``Accumulator.read``, or in a binary task ``"positives"`` for
                their number. By default the usual metrics.
            level: Add ``..._ci_lower`` and ``..._ci_upper``, where a metric has an interval.
        """
        given = [metrics] if isinstance(metrics, str) else list(metrics or ())
        others = None if metrics is None else [name for name in given if name != POSITIVES]
        names, settings = self._template.metric_names(others), self._template.settings
        if POSITIVES in given:
            names.append(POSITIVES)
        keys, columns = self._in_order(
            lambda stack: metric_columns(settings, [stack], names, level)
        )
        return key_columns(keys, self.grouped_by, taken=columns) | columns

    def reports(self) -> dict[Key, Report]:
        """Each group's ``report(per_class=False)``, with the metrics that all groups can give."""
        keys, columns = self._in_order(
            lambda stack: read_columns([stack], lambda groups: summarise(groups, per_class=False))
        )
        lines = zip(*(column.tolist() for column in columns.values()), strict=True)
        return {
            key: Report(zip(columns, line, strict=True))
            for key, line in zip(keys, lines, strict=True)
        }

    def worst(
        self, metric: str = "roc_auc", n: int | None = None, *, min_rows: int = 0
    ) -> list[tuple[Key, float]]:
        """The groups and their values, worst first. Those where it is undefined come last.

        The smallest groups are the worst by chance alone, so ``min_rows`` leaves them out.
        ``outliers`` allows for chance instead.
        """
        named = self._template.describe(metric)

        def read(groups: Snapshots) -> Columns:
            return {"value": named.read(groups), "rows": groups.rows}

        keys, columns = self._in_order(lambda stack: read_columns([stack], read))
        values = columns["value"]
        order = named.merit(values).argsort(kind="stable")
        order = order[columns["rows"][order] >= min_rows][:n]
        return list(zip(keys_at(keys, order), values[order].tolist(), strict=True))

    def outliers(self, metric: str = "roc_auc", level: float = 0.95) -> list[Outlier]:
        """The groups that are worse than the rest beyond chance, the one that matters most first.

        A group is compared with what the others would give at its own share of each class.

        Args:
            level: How often nothing is found where all groups are alike, however many they are.
        """
        vocabulary, stack = self._contents()
        return find_outliers(stack, lambda at: vocabulary.groups.keys_of(at + 1), metric, level)

    def gauc(self, weights: GroupWeights = "rows") -> float:
        """The mean ROC-AUC of the groups that have one.

        Args:
            weights: What a group counts for: its ``"rows"`` or its ``"positives"``, each by their
                summed weight, or ``"equal"``.
        """
        if weights not in _GROUP_WEIGHTS:
            raise ValueError(f"weights must be one of {tuple(_GROUP_WEIGHTS)}, not {weights!r}")
        roc_auc, weigh = self._template.describe("roc_auc"), _GROUP_WEIGHTS[weights]
        values, counts = read_columns(
            [self._stack()], lambda groups: {"value": roc_auc.read(groups), "weight": weigh(groups)}
        ).values()
        defined = ~np.isnan(values)
        # Added exactly, or the order in which the groups came would show in the last digit.
        total, weight = (math.fsum(terms[defined].tolist()) for terms in (values * counts, counts))
        return float(ratio(total, weight))

    def to_bytes(self) -> bytes:
        """The settings and all groups, for ``streamscore.from_bytes``."""
        vocabulary, stack = self._contents()
        return Saved("grouped", stack, vocabulary.to_header(), {}).to_bytes()

    @classmethod
    def holding(cls, template: A, vocabulary: Vocabulary, stack: Stack) -> Grouped[A]:
        """New groups with the keys of ``vocabulary``, and a state from ``stack`` for each."""
        require(len(stack) == len(vocabulary.groups), "its groups and its states differ in number")
        groups = cls(template, max_groups=vocabulary.max_groups)
        return groups._add_contents(vocabulary, stack)
