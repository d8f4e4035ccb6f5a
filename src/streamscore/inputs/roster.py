"""The groups seen so far, numbered in their order of arrival."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.fingerprints import ABSENT
from ..kernels.types import Array, Ints
from .fingerprints import Fingerprints, Index
from .groups import Groups
from .keys import Key, as_key, in_order, keys_at, spelling

UNGROUPED = 0
"""The number of the rows that were given no group."""
_FEW_KEYS = 1 << 16
"""A dict of so many takes a few megabytes, and tells at once that a key is not among them."""


class NewKeys:
    """Keys that are not on the roster. Each becomes a Python object only if it is asked for."""

    def __init__(self, count: int, at: Callable[[Ints], list[Any]]) -> None:
        self._count, self.at = count, at

    @classmethod
    def of(cls, keys: Sequence[Any]) -> NewKeys:
        """From keys that are objects already."""
        return cls(len(keys), lambda positions: keys_at(keys, positions))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: int) -> Any:
        return self.at(np.array([position]))[0]


class Numbering(NamedTuple):
    """The group of each of some rows, before any new one has joined the roster."""

    numbers: Ints
    """For the i-th of the new keys, ``~i``."""
    new_keys: NewKeys
    given: Ints
    """The number that each of those has been given since, or UNGROUPED."""

    @classmethod
    def of(cls, numbers: Ints, new_keys: NewKeys | None = None) -> Numbering:
        """One in which no new key has been given its number yet."""
        new_keys = new_keys or NewKeys.of(())
        return cls(numbers, new_keys, np.full(len(new_keys), UNGROUPED))


class Roster:
    """A list of keys, and indexes into it, each of which catches up with it when it is used.

    So a group joins in one step, which Ctrl-C cannot split, and an unused index costs nothing.
    """

    def __init__(self) -> None:
        self.keys: list[Any] = [None]
        """The key of each group, by its number."""
        self.by_spelling = False
        """Whether a key that is not here matches one that is spelt the same."""
        self._index: Index | None = None
        self._numbers: dict[Any, int] = {}
        self._listed = 1
        self._spellings: dict[object, int] = {}
        self._spelt = 1
        self._order = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.keys) - 1

    def order(self) -> Ints:
        """The numbers of the groups, in the order in which they are shown."""
        if len(self._order) < len(self):
            self._order = in_order(self.keys[1:]) + 1
        return self._order

    def keys_of(self, numbers: Ints) -> list[Key]:
        """The keys of some groups."""
        return keys_at(self.keys, numbers)

    def number(self, group: Any) -> int | None:
        """One group's number, or None if it is new or no key. TypeError if it has no hash."""
        number = self._numbers.get(group)
        if number is None and len(self) and (key := as_key(group)) is not None:
            if (number := self._find_one(key)) == ABSENT:
                return None
            self._numbers[key] = number
        return number

    def _find_one(self, key: Key) -> int:
        if len(self) > _FEW_KEYS:
            return int(self.find([key]).item())
        if self._listed < len(self.keys):
            self._numbers.update(zip(self.keys[self._listed :], itertools.count(self._listed)))
            self._listed = len(self.keys)
        if self.by_spelling and key not in self._numbers:
            return self._spellings_so_far().get(spelling(key), ABSENT)
        return self._numbers.get(key, ABSENT)

    def find(self, keys: Sequence[Any]) -> Ints:
        """The number of each key, or ABSENT."""
        if not len(self):
            return np.full(len(keys), ABSENT)
        numbers = self._caught_up().find(Fingerprints.of(keys))
        if self.by_spelling:
            absent = (numbers == ABSENT).nonzero()[0]
            spellings = self._spellings_so_far()
            numbers[absent] = [spellings.get(spelling(keys[i]), ABSENT) for i in absent.tolist()]
        return numbers

    def numbering(self, groups: Groups) -> Numbering:
        """Look up each row's group."""
        numbers = self._caught_up().find(groups.fingerprints)
        if numbers.min(initial=0) != ABSENT:
            return Numbering.of(numbers)
        absent = (numbers == ABSENT).nonzero()[0]
        examples, codes = groups.fingerprints.take(absent).distinct()
        rows, stand_ins = absent[examples], ~np.arange(len(examples))
        new_keys = NewKeys(len(rows), lambda positions: groups.keys_at(rows[positions]))
        if self.by_spelling:
            keys, stand_ins = self._by_their_spelling(groups.keys_at(rows))
            new_keys = NewKeys.of(keys)
        numbers[absent] = stand_ins[codes]
        return Numbering.of(numbers, new_keys)

    def numbering_of(self, other: Roster) -> Numbering:
        """Look up each number of another roster. Its new keys stay apart, even if spelt alike."""
        numbers = np.append(UNGROUPED, self.find(other.keys[1:]))
        new = (numbers == ABSENT).nonzero()[0]
        numbers[new] = ~np.arange(len(new))
        return Numbering.of(numbers, NewKeys.of(other.keys_of(new)))

    def _by_their_spelling(self, keys: list[Any]) -> tuple[list[Any], Ints]:
        """The keys that are new also in their spelling, and the number or stand-in of all."""
        known, spellings = self._spellings_so_far(), list(map(spelling, keys))
        if known.keys().isdisjoint(spellings) and len(set(spellings)) == len(keys):
            return keys, ~np.arange(len(keys))
        new: dict[object, Any] = {}
        for spelt, key in zip(spellings, keys, strict=True):
            if spelt not in known:
                new.setdefault(spelt, key)
        stand_ins = {spelt: ~position for position, spelt in enumerate(new)}
        return list(new.values()), np.array(
            [known[s] if s in known else stand_ins[s] for s in spellings]
        )

    def admit(
        self, numbering: Numbering, rows: slice = slice(None), counted: Array | None = None
    ) -> Ints:
        """Settle the numbers of some of those rows. A group joins only once a row of it counts."""
        numbers, new_keys, given = numbering.numbers[rows], numbering.new_keys, numbering.given
        if not new_keys:
            return numbers
        new = (numbers < 0).nonzero()[0]
        needed = np.zeros(len(new_keys), bool)
        needed[~numbers[new if counted is None else new[counted[new]]]] = True
        joining = (needed & (given == UNGROUPED)).nonzero()[0]
        given[joining] = self.append(new_keys.at(joining))
        numbers[new] = given[~numbers[new]]
        return numbers

    def append(self, keys: list[Any]) -> Ints:
        """Add keys that are not here yet, and return their numbers."""
        self.keys += keys
        return np.arange(len(self.keys) - len(keys), len(self.keys))

    def replaced(self, numbers: Ints, keys: list[Any]) -> Roster:
        """A new roster in which these numbers have other keys. It starts its indexes afresh."""
        roster = Roster()
        roster.keys, roster.by_spelling = self.keys.copy(), self.by_spelling
        for number, key in zip(numbers.tolist(), keys, strict=True):
            roster.keys[number] = key
        return roster

    def _caught_up(self) -> Index:
        if self._index is None:
            index = Index(len(self.keys))
            index.add(Fingerprints.of([None]))
            self._index = index
        if len(self._index) < len(self.keys):
            if self._index.room < len(self.keys):
                self._index = self._index.enlarged(len(self.keys))
            self._index.add(Fingerprints.of(self.keys[len(self._index) :]))
        return self._index

    def _spellings_so_far(self) -> dict[object, int]:
        numbers = range(self._spelt, len(self.keys))
        self._spellings.update(zip(map(spelling, self.keys[self._spelt :]), numbers, strict=True))
        self._spelt = numbers.stop
        return self._spellings
