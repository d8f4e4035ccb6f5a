"""What the rows have taught about names: the negative label, and the groups within their cap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..state.labels import Label, as_label
from ..state.settings import Settings
from .errors import Fault, InputError
from .groups import Groups, Key, as_key, sort_key, spelling

UNGROUPED = 0
"""The number of the rows that were given no group."""


class Vocabulary:
    """States hold only numbers. The one of these beside them says what the numbers stand for.

    A file does not say whether a group is 7 or "7", and people type labels in any case. So once
    some names have come from a file's text, keys match by their spelling, and labels in any case.
    """

    def __init__(self, max_groups: int = 0) -> None:
        self.max_groups = max_groups
        self.negative: Label | None = None
        """The negative label, once a row has shown it."""
        self.keys: list[Any] = [None]
        """The key of each group, by its number."""
        self.grouped_by: tuple[str, ...] | None = None
        """The names of the columns that the keys came from, if they had any."""
        self.from_text = False
        self._numbers: dict[Key | None, int] = {None: UNGROUPED}
        self._by_spelling: dict[tuple[str, ...], int] = {}

    def match_by_spelling(self) -> None:
        """Note that some names come from a file's text."""
        if not self.from_text:
            self._by_spelling = {
                spelling(key): n for n, key in enumerate(self.keys) if n != UNGROUPED
            }
            self.from_text = True

    def without_groups(self) -> Vocabulary:
        """The vocabulary of one accumulator that is taken out of the groups."""
        labels = Vocabulary()
        labels.negative, labels.from_text = self.negative, self.from_text
        return labels

    def in_order(self) -> tuple[Vocabulary, list[int]]:
        """A copy that numbers the groups in sorted order, and the number here of each of them."""
        twin: Vocabulary = self.without_groups()
        keys = self.sorted_keys()
        twin.max_groups, twin.grouped_by = self.max_groups, self.grouped_by
        for key in keys:
            twin._append(key)
        return twin, [self._numbers[key] for key in keys]

    def sorted_keys(self) -> list[Key]:
        """The groups, in the order in which they are shown."""
        return sorted(self.keys[1:], key=sort_key)

    def number(self, key: Key | None) -> int | None:
        """The group's number, or None if it is new."""
        number = self._numbers.get(key)
        if number is None and self.from_text:
            return self._by_spelling.get(spelling(key))
        return number

    def add_group(self, key: Key | None) -> int:
        """The group's number, which a new one is given now."""
        number = self.number(key)
        return self._append(key) if number is None else number

    def _append(self, key: Key | None) -> int:
        number = len(self.keys)
        if self.from_text:
            self._by_spelling[spelling(key)] = number
        self.keys += [key]  # Unlike append, this gives Ctrl-C no opening before the next line.
        self._numbers[key] = number
        return number

    def require_room(self, arriving: Groups) -> None:
        """Refuse a batch that is grouped by something else, or has more groups than the cap."""
        self._require_same_grouping(arriving.grouped_by, "add these rows")
        if arriving.from_text:
            self.match_by_spelling()
        excess = self._first_over_the_cap(arriving.keys)
        if excess is not None:
            reason = f"that would be more than {self.max_groups:,} groups"
            remedy = f"group by something coarser, or raise max_groups={self.max_groups:,}"
            row = int((arriving.codes == excess).argmax())
            raise InputError(
                "group", (row,), arriving.keys[excess], Fault("too_many_groups", reason, remedy)
            )

    def has_same_grouping(self, other: tuple[str, ...] | None) -> bool:
        """Whether the keys come from columns of the same names, as far as those are known."""
        mine = self.grouped_by
        return not (mine and other) or list(map(str.casefold, mine)) == list(
            map(str.casefold, other)
        )

    def _require_same_grouping(self, other: tuple[str, ...] | None, action: str) -> None:
        if not self.has_same_grouping(other):
            mine, theirs = ", ".join(self.grouped_by or ()), ", ".join(other or ())
            raise ValueError(
                f"cannot {action}: one side is grouped by {mine} and the other by "
                f"{theirs}; if those are the same, give them the same names and order"
            )

    def _first_over_the_cap(self, keys: Sequence[Key | None]) -> int | None:
        new = [position for position, key in enumerate(keys) if self.number(key) is None]
        room = max(0, self.max_groups - len(self.keys) + 1)
        return new[room] if len(new) > room else None

    def has_same_labels(self, other: Vocabulary) -> bool:
        """Whether the negative labels agree, as far as they are known."""
        if self.negative is None or other.negative is None:
            return True
        if self.from_text or other.from_text:
            return str(self.negative).casefold() == str(other.negative).casefold()
        return self.negative == other.negative

    def merge(self, other: Vocabulary) -> list[int]:
        """Take in another's names, and return the number here of each of its groups.

        If the two disagree, this raises and changes nothing.
        """
        if not self.has_same_labels(other):
            raise ValueError(
                f"cannot merge: one side has the negative label {self.negative!r} and the other "
                f"{other.negative!r}, which with the positive label makes three"
            )
        self._require_same_grouping(other.grouped_by, "merge")
        if other.from_text:
            self.match_by_spelling()
        excess = self._first_over_the_cap(other.keys)
        if excess is not None:
            raise ValueError(
                f"cannot merge: the group {other.keys[excess]!r} would be one more than "
                f"max_groups={self.max_groups:,}; merge into one with a larger max_groups"
            )
        if self.negative is None:
            self.negative = other.negative
        self.grouped_by = self.grouped_by or other.grouped_by
        # All are looked up before any is added, so that the other's groups stay apart.
        known = list(map(self.number, other.keys))
        return [
            self._append(key) if n is None else n for key, n in zip(other.keys, known, strict=True)
        ]

    def to_header(self) -> dict[str, Any]:
        """The entries of a saved header."""
        return {
            "negative": self.negative,
            "groups": self.keys[1:],
            "max_groups": self.max_groups,
            "grouped_by": self.grouped_by,
            "from_text": self.from_text,
        }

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
        if header["grouped_by"] is not None:
            vocabulary.grouped_by = tuple(map(str, header["grouped_by"]))
        if header["from_text"]:
            vocabulary.match_by_spelling()
        return vocabulary
