"""An accumulator for each group of rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, Self

import numpy as np

from ..formulas.averaging import mean_over
from ..inputs.groups import Key, as_key, group_codes
from ..inputs.reader import Reader
from ..kernels.locks import new_lock
from ..state.settings import whole_number
from ..state.snapshot import Facts, Snapshot
from ..state.state import State
from ..storage import states
from ..storage.container import pack
from ..storage.saveable import Saveable
from .accumulator import A, merge


class Grouped(Saveable, Mapping[Key, A], Generic[A]):
    """A mapping from each group to its accumulator, which has the settings of ``template``.

    Looking a group up gives a copy, so add rows with this mapping's own ``update``.

    >>> from streamscore import BinaryMetrics
    >>> groups = Grouped(BinaryMetrics())
    >>> groups.update([0, 1, 1, 0], [0.2, 0.9, 0.3, 0.4], group=["fr", "fr", "jp", "jp"]).worst()
    [('jp', 0.0), ('fr', 1.0)]
    """

    def __init__(self, template: A, *, max_groups: int = 1_000_000) -> None:
        self._template = template.empty()
        self._max_groups = whole_number("max_groups", max_groups, 1, 2**31)
        self._states: dict[Key, State] = {}
        self._labels = Facts()  # The negative label, which all groups must agree on.
        self._lock = new_lock()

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
        reader = Reader(self._template.settings, y_true, y_score, y_pred, sample_weight)
        keys, codes = group_codes(group, reader.shape)
        with self._lock:
            check_room(self._states, keys, self._max_groups)
            for batch in reader.batches(self._labels.negative):
                mine, codes = codes[: len(batch.truth)], codes[len(batch.truth) :]
                for code, rows in batch.split(mine):
                    if not rows.is_empty():
                        self._state(keys[code]).add(rows)
                self._labels = Facts(negative=batch.negative)
        return self

    def _state(self, key: Key) -> State:
        if key not in self._states:
            self._states[key] = State(Snapshot.empty(self._template.settings))
        return self._states[key]

    def _absorb(self, others: Mapping[Key, Snapshot]) -> Self:
        with self._lock:
            check_room(self._states, others, self._max_groups)
            labels = self._labels
            for state in others.values():
                labels = labels.joined(Facts(negative=state.facts.negative))
            for key, state in others.items():
                self._state(key).merge(state)
            self._labels = labels
        return self

    def _snapshot(self) -> dict[Key, Snapshot]:
        with self._lock:
            return {key: state.snapshot() for key, state in self._states.items()}

    def merge(self, other: Grouped[A]) -> Self:
        """Add the rows of ``other``, group by group, and return this mapping."""
        if not isinstance(other, Grouped):
            raise TypeError(f"cannot merge a {type(other).__name__} into Grouped")
        self._template.settings.require_same(other._template.settings, "merge")
        return self._absorb(other._snapshot())

    def empty(self) -> Self:
        """A new mapping with the same settings and no rows."""
        return type(self)(self._template, max_groups=self._max_groups)

    def __getitem__(self, group: Any) -> A:
        with self._lock:
            key = as_key(group)
            if key is None or key not in self._states:
                raise KeyError(group)
            return self._template.holding(self._states[key].snapshot())

    def __iter__(self) -> Iterator[Key]:
        with self._lock:
            return iter(sorted(self._states, key=sort_key))

    def __len__(self) -> int:
        return len(self._states)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grouped):
            return NotImplemented
        return bool(self._template == other._template and self._snapshot() == other._snapshot())

    def __repr__(self) -> str:
        return f"<Grouped: {len(self):,} groups of {type(self._template).__name__}>"

    def total(self) -> A:
        """All groups together."""
        return merge([self._template, *self.values()])

    def worst(self, metric: str = "roc_auc", n: int | None = None) -> list[tuple[Key, float]]:
        """The groups and their values, worst first. Those where it is undefined come last."""
        sign = 1 if self._template.describe(metric).higher_is_better else -1
        values = [(key, m.read(metric)) for key, m in self.items()]
        return sorted(values, key=lambda pair: (math.isnan(pair[1]), sign * pair[1]))[:n]

    def gauc(self) -> float:
        """The mean ROC-AUC of the groups that have one, weighted by their summed row weights."""
        pairs = np.array([(m.roc_auc(), m.weight) for m in self.values()]).reshape(-1, 2)
        return mean_over(pairs[:, 0], np.ones(len(pairs), bool), pairs[:, 1])

    def to_bytes(self) -> bytes:
        """The settings and all groups, for ``streamscore.from_bytes``."""
        snapshot = self._snapshot()
        keys = sorted(snapshot, key=sort_key)
        header, arrays = states.encode(self._template.settings, [snapshot[key] for key in keys])
        return pack(
            {"kind": "grouped", "max_groups": self._max_groups, "groups": keys, **header}, arrays
        )

    @classmethod
    def _restore(cls, template: A, header: Mapping[str, Any], loaded: list[Snapshot]) -> Grouped[A]:
        groups = dict(zip(saved_keys(header["groups"]), loaded, strict=True))
        return cls(template, max_groups=header["max_groups"])._absorb(groups)


def sort_key(key: Key) -> list[tuple[bool, Any]]:
    """Orders keys of any mix of types."""
    return [(isinstance(part, str), part) for part in (key if isinstance(key, tuple) else (key,))]


def check_room(present: Mapping[Any, Any], arriving: Iterable[Key], max_groups: int) -> None:
    """Refuse groups beyond the cap."""
    new = [key for key in arriving if key not in present]
    room = max_groups - len(present) + (None in present)  # A monitor lists ungrouped rows too.
    if len(new) > room:
        raise ValueError(
            f"the group {new[room]!r} would be one more than max_groups={max_groups:,}; "
            "group by something coarser, or raise max_groups"
        )


def saved_keys(entries: Iterable[Any]) -> list[Key]:
    """Group keys as they come back from JSON."""
    keys = [as_key(entry) for entry in entries]
    if None in keys or len(set(keys)) < len(keys):
        raise ValueError("the groups are not distinct keys")
    return keys  # type: ignore[return-value]
