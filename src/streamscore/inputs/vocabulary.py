"""What the rows have taught about names: the negative label, and the groups within their cap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..state.labels import Label, as_label
from ..state.settings import Settings
from .errors import Fault, InputError
from .groups import Groups, Key, as_key, sort_key

UNGROUPED = 0
"""The number of the rows that were given no group."""


class Vocabulary:
    """States hold only numbers. The one of these beside them says what the numbers stand for."""

    __slots__ = ("_numbers", "keys", "max_groups", "negative")

    def __init__(self, max_groups: int = 0) -> None:
        self.max_groups = max_groups
        self.negative: Label | None = None
        """The negative label, once a row has shown it."""
        self.keys: list[Any] = [None]
        """The key of each group, by its number."""
        self._numbers: dict[Key | None, int] = {None: UNGROUPED}

    def without_groups(self) -> Vocabulary:
        """The vocabulary of one accumulator that is taken out of the groups."""
        labels = Vocabulary()
        labels.negative = self.negative
        return labels

    def in_order(self) -> tuple[Vocabulary, list[int]]:
        """A copy that numbers the groups in sorted order, and the number here of each of them."""
        twin, keys = self.without_groups(), self.sorted_keys()
        twin.max_groups = self.max_groups
        for key in keys:
            twin.add_group(key)
        return twin, [self._numbers[key] for key in keys]

    def sorted_keys(self) -> list[Key]:
        """The groups, in the order in which they are shown."""
        return sorted(self.keys[1:], key=sort_key)

    def number(self, key: Key | None) -> int | None:
        """The group's number, or None if it is new."""
        return self._numbers.get(key)

    def add_group(self, key: Key | None) -> int:
        """The group's number, which a new one is given now."""
        number = self.number(key)
        if number is None:
            number = len(self.keys)
            self.keys += [key]  # Unlike append, this gives Ctrl-C no opening before the next line.
            self._numbers[key] = number
        return number

    def require_room(self, arriving: Groups) -> None:
        """Refuse a batch that would bring more groups than the cap."""
        excess = self._first_over_the_cap(arriving.keys)
        if excess is not None:
            reason = f"that would be more than {self.max_groups:,} groups"
            remedy = f"group by something coarser, or raise max_groups={self.max_groups:,}"
            row = int((arriving.codes == excess).argmax())
            raise InputError(
                "group", (row,), arriving.keys[excess], Fault("too_many_groups", reason, remedy)
            )

    def _first_over_the_cap(self, keys: Sequence[Key | None]) -> int | None:
        new = [position for position, key in enumerate(keys) if self.number(key) is None]
        room = max(0, self.max_groups - len(self.keys) + 1)
        return new[room] if len(new) > room else None

    def has_same_labels(self, other: Vocabulary) -> bool:
        """Whether the negative labels agree, as far as they are known."""
        return self.negative is None or other.negative is None or self.negative == other.negative

    def merge(self, other: Vocabulary) -> list[int]:
        """Take in another's names, and return the number here of each of its groups.

        If the two disagree, this raises and changes nothing.
        """
        if not self.has_same_labels(other):
            raise ValueError(
                f"cannot merge: one side has the negative label {self.negative!r} and the other "
                f"{other.negative!r}, which with the positive label makes three"
            )
        excess = self._first_over_the_cap(other.keys)
        if excess is not None:
            raise ValueError(
                f"cannot merge: the group {other.keys[excess]!r} would be one more than "
                f"max_groups={self.max_groups:,}; merge into one with a larger max_groups"
            )
        if self.negative is None:
            self.negative = other.negative
        return [self.add_group(key) for key in other.keys]

    def to_header(self) -> dict[str, Any]:
        """The entries of a saved header."""
        return {"negative": self.negative, "groups": self.keys[1:], "max_groups": self.max_groups}

    @classmethod
    def from_header(cls, header: Mapping[str, Any], settings: Settings) -> Vocabulary:
        """The reverse, which refuses what no rows could have taught."""
        vocabulary, negative = cls(header["max_groups"]), header["negative"]
        if negative is not None:
            if type(negative) is not type(settings.positive) or as_label(negative) != negative:
                raise ValueError("the negative label is not a label")
            if negative in (settings.positive, *settings.ignore_labels):
                raise ValueError("two labels coincide")
        vocabulary.negative = negative
        for number, entry in enumerate(header["groups"], 1):
            if vocabulary.add_group(as_key(entry)) != number:
                raise ValueError("the groups are not distinct keys")
        return vocabulary
