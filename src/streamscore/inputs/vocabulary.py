"""What the rows have taught about names: the negative label, and the groups within their cap."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..kernels.types import Ints
from ..state.labels import Label, as_label
from ..state.settings import Settings
from .errors import Fault, InputError
from .groups import Groups
from .key_parts import with_parts
from .keys import as_key, as_keys
from .roster import Numbering, Roster


class Vocabulary:
    """States hold only numbers. The one of these beside them says what the numbers stand for.

    A file does not say whether a group is 7 or "7", and people type labels in any case. So once
    some names have come from a file's text, keys match by their spelling, and labels in any case.
    """

    def __init__(self, max_groups: int = 0) -> None:
        self.max_groups = max_groups
        self.negative: Label | None = None
        """The negative label, once a row has shown it."""
        self.groups = Roster()
        self.grouped_by: tuple[str, ...] | None = None
        """The names of the columns that the keys came from, if they had any."""

    @property
    def from_text(self) -> bool:
        """Whether some names have come from a file's text."""
        return self.groups.by_spelling

    def match_by_spelling(self) -> None:
        """Note that they have."""
        self.groups.by_spelling = True

    def without_groups(self) -> Vocabulary:
        """The vocabulary of one accumulator that is taken out of the groups."""
        labels = Vocabulary()
        labels.negative, labels.groups.by_spelling = self.negative, self.from_text
        return labels

    def with_only(self, numbers: Ints) -> Vocabulary:
        """A copy with these groups, numbered in this order."""
        twin = self.without_groups()
        twin.max_groups = max(self.max_groups, len(numbers))  # A monitor's overflow is one more.
        twin.grouped_by = self.grouped_by
        twin.groups.append(self.groups.keys_of(numbers))
        return twin

    def copy(self) -> Vocabulary:
        """A copy with the same numbers."""
        return self.with_only(np.arange(1, len(self.groups) + 1))

    def numbers_of(self, group: Any) -> list[int]:
        """The number of the group with this key, or else of each whose key has these parts."""
        if not isinstance(group, Mapping) and (number := self.groups.number(as_key(group))):
            return [number]
        if isinstance(group, Mapping) and not len(self.groups):
            return []  # Until rows come, nothing is known of the names.
        keys = self.groups.keys[1:]
        return [
            position + 1 for position in with_parts(keys, self.grouped_by, group, self.from_text)
        ]

    def numbering(self, arriving: Groups) -> Numbering:
        """Look up a batch's groups, unless it is grouped by something else."""
        self.require_same_grouping(arriving.grouped_by, "add these rows")
        if arriving.from_text:
            self.match_by_spelling()
        return self.groups.numbering(arriving)

    def require_room(self, arriving: Groups) -> Numbering:
        """The same, but refuse a batch that has more groups than the cap."""
        numbering, room = self.numbering(arriving), self._room()
        if len(numbering.new_keys) > room:
            reason = f"that would be more than {self.max_groups:,} groups"
            remedy = (
                "group by something coarser, or merge this into a new one that allows more than "
                f"max_groups={self.max_groups:,}"
            )
            row = int((numbering.numbers == ~room).argmax())
            fault = Fault("too_many_groups", reason, remedy)
            raise InputError("group", (row,), numbering.new_keys[room], fault)
        return numbering

    def _room(self) -> int:
        return max(0, self.max_groups - len(self.groups))

    def has_same_grouping(self, other: tuple[str, ...] | None) -> bool:
        """Whether the keys come from columns of the same names, as far as those are known."""
        mine = self.grouped_by
        return not (mine and other) or list(map(str.casefold, mine)) == list(
            map(str.casefold, other)
        )

    def require_same_grouping(self, other: tuple[str, ...] | None, action: str) -> None:
        """Refuse keys from columns of other names."""
        if not self.has_same_grouping(other):
            mine, theirs = ", ".join(self.grouped_by or ()), ", ".join(other or ())
            raise ValueError(
                f"cannot {action}: one side is grouped by {mine} and the other by "
                f"{theirs}; if those are the same, give them the same names and order"
            )

    def has_same_labels(self, other: Vocabulary) -> bool:
        """Whether the negative labels agree, as far as they are known."""
        if self.negative is None or other.negative is None:
            return True
        if self.from_text or other.from_text:
            return str(self.negative).casefold() == str(other.negative).casefold()
        return self.negative == other.negative

    def merge(self, other: Vocabulary) -> Ints:
        """Take in another's names, and return the number here for each number there.

        If the two disagree, this raises and changes nothing.
        """
        numbering = self.numbering_of(other)
        if len(numbering.new_keys) > self._room():
            raise ValueError(
                f"cannot merge: the group {numbering.new_keys[self._room()]!r} would be one more "
                f"than max_groups={self.max_groups:,}; merge into one with a larger max_groups"
            )
        self.learn_from(other)
        return self.groups.admit(numbering)

    def numbering_of(self, other: Vocabulary) -> Numbering:
        """Look up each number of another's groups, unless the two disagree."""
        if not self.has_same_labels(other):
            raise ValueError(
                f"cannot merge: one side has the negative label {self.negative!r} and the other "
                f"{other.negative!r}, which with the positive label makes three"
            )
        self.require_same_grouping(other.grouped_by, "merge")
        if other.from_text:
            self.match_by_spelling()
        return self.groups.numbering_of(other.groups)

    def learn_from(self, other: Vocabulary) -> None:
        """Take over the negative label and the names of the columns, where they are unknown."""
        if self.negative is None:
            self.negative = other.negative
        self.grouped_by = self.grouped_by or other.grouped_by

    def to_header(self) -> dict[str, Any]:
        """The entries of a saved header."""
        return {
            "negative": self.negative,
            "groups": self.groups.keys[1:],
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
        keys = as_keys(list(header["groups"]))
        if len({None, *keys}) <= len(keys):
            raise ValueError("the groups are not distinct keys")
        vocabulary.groups.append(keys)
        if header["grouped_by"] is not None:
            vocabulary.grouped_by = tuple(map(str, header["grouped_by"]))
        if header["from_text"]:
            vocabulary.match_by_spelling()
        return vocabulary
