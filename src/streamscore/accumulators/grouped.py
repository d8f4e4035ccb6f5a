"""An accumulator for each group of rows."""

from __future__ import annotations

import functools
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any, Generic, Self

import numpy as np

from ..formulas.averaging import mean_over
from ..inputs.errors import InputError
from ..inputs.groups import NOT_A_GROUP, Key, as_key
from ..inputs.intake import Intake
from ..inputs.vocabulary import UNGROUPED, Vocabulary
from ..state.batch import Batch
from ..state.labels import whole_number
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.state import State, merge_snapshots
from ..storage.saveable import Saveable
from ..storage.states import Saved
from .accumulator import A

_LARGEST_CAP = 2**31


class _States:
    """A state for each group, by its number."""

    def __init__(self, settings: Settings) -> None:
        self._states: dict[int, State] = defaultdict(
            functools.partial(State, Snapshot.empty(settings))
        )
        self._waiting: deque[tuple[int, Batch]] = deque()

    def add(self, batch: Batch) -> None:
        """The intake's sink. Each group's rows are counted when the next batch or a read comes."""
        self._count_waiting()
        batch = batch.take(batch.counted().nonzero()[0])
        assert batch.groups is not None
        if len(batch.groups):
            self._waiting += list(batch.split(batch.groups))

    def _count_waiting(self) -> None:
        while self._waiting:
            number, rows = self._waiting[0]
            self._states[number].add(rows)
            del self._waiting[0]

    def __getitem__(self, number: int) -> State:
        self._count_waiting()
        return self._states[number]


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
        self._states = _States(settings)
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

    def _contents(self) -> Saved:
        """Everything at one moment, with the groups in their order."""
        with self._intake.lock:
            self._intake.flush()
            vocabulary, numbers = self._vocabulary.in_order()
            snapshots = [self._states[number].snapshot() for number in numbers]
        return Saved("grouped", self._template.settings, snapshots, vocabulary.to_header(), {})

    def _add_contents(self, contents: Saved) -> Self:
        vocabulary = Vocabulary.from_header(contents.header, contents.settings)
        with self._intake.lock:
            numbers = self._vocabulary.merge(vocabulary)[1:]
            for number, snapshot in zip(numbers, contents.snapshots, strict=True):
                self._states[number].merge(snapshot)
        return self

    def merge(self, other: Grouped[A]) -> Self:
        """Add the rows of ``other``, group by group, and return this mapping."""
        if not isinstance(other, Grouped):
            raise TypeError(f"cannot merge a {type(other).__name__} into Grouped")
        self._template.settings.require_same(other._template.settings, "merge")
        return self._add_contents(other._contents())

    def empty(self) -> Self:
        """A new mapping with the same settings and no rows."""
        return type(self)(self._template, max_groups=self._vocabulary.max_groups)

    def __getitem__(self, group: Any) -> A:
        with self._intake.lock:
            self._intake.flush()
            number = self._vocabulary.number(as_key(group))
            if number is None or number == UNGROUPED:
                raise KeyError(group)
            return self._template.holding(self._states[number].snapshot(), self._vocabulary)

    def __iter__(self) -> Iterator[Key]:
        with self._intake.lock:
            return iter(self._vocabulary.sorted_keys())

    def __len__(self) -> int:
        return len(self._vocabulary.keys) - 1

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grouped):
            return NotImplemented
        same_groups = len(self) == len(other) and all(
            m == other.get(key) for key, m in self.items()
        )
        named_alike = self._vocabulary.has_same_grouping(other.grouped_by)
        return bool(self._template == other._template and same_groups and named_alike)

    def __repr__(self) -> str:
        return f"<Grouped: {len(self):,} groups of {type(self._template).__name__}>"

    def total(self) -> A:
        """All groups together."""
        contents = self._contents()
        return self._template.holding(
            merge_snapshots(contents.settings, contents.snapshots), self._vocabulary
        )

    def worst(self, metric: str = "roc_auc", n: int | None = None) -> list[tuple[Key, float]]:
        """The groups and their values, worst first. Those where it is undefined come last."""
        named, contents = self._template.describe(metric), self._contents()
        sign = 1 if named.higher_is_better else -1
        values = zip(contents.header["groups"], map(named.read, contents.snapshots), strict=True)
        return sorted(values, key=lambda pair: (math.isnan(pair[1]), sign * pair[1]))[:n]

    def gauc(self) -> float:
        """The mean ROC-AUC of the groups that have one, weighted by their summed row weights."""
        roc_auc, snapshots = self._template.describe("roc_auc"), self._contents().snapshots
        values, weights = (
            np.array([(roc_auc.read(s), s.weight) for s in snapshots]).reshape(-1, 2).T
        )
        return mean_over(values, np.ones(len(values), bool), weights)

    def to_bytes(self) -> bytes:
        """The settings and all groups, for ``streamscore.from_bytes``."""
        return self._contents().to_bytes()

    @classmethod
    def from_saved(cls, template: A, saved: Saved) -> Grouped[A]:
        """The groups of an opened state."""
        groups = cls(template, max_groups=saved.header["max_groups"])
        return groups._add_contents(saved)
