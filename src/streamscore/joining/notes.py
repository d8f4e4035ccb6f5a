"""All that a label join knows beside its rows: its settings, its counts and its progress."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, NamedTuple

from ..inputs.times import SECOND
from ..inputs.vocabulary import Vocabulary
from ..monitoring.trust import Trust
from ..state.labels import Label

LONG_AGO = -(2**62)
"""A time before all others."""


class JoinCounts(NamedTuple):
    """What has become of the predictions and labels logged so far."""

    joined: int = 0
    waiting_predictions: int = 0
    waiting_labels: int = 0
    expired_predictions: int = 0
    expired_labels: int = 0
    duplicates: int = 0
    stale_predictions: int = 0
    """Those left out for being no newer than one that has expired, which they may repeat."""


class Checkpoint(NamedTuple):
    """A saved monitor. Of two, the greater one is kept."""

    position: int = 0
    """The last page of the journal that it holds."""
    name: int = 0
    pieces: int = 0


@dataclasses.dataclass
class Notes:
    """Times and spans are in microseconds."""

    settings: dict[str, Any]
    """The template's, as in a saved state."""
    options: dict[str, Any]
    """The monitor's other arguments."""
    wait: int | None = None
    """None if it was never given."""
    default_label: Any = None
    """The code of the label that a prediction takes if none has come by ``default_after``."""
    default_after: int | None = None

    negative: Label | None = None
    lead: int = 0
    """That of the negative label, in the vote on it."""
    grouped_by: list[str] | None = None
    from_text: bool = False
    has_hard_predictions: bool = False

    counts: JoinCounts = dataclasses.field(default_factory=JoinCounts)
    forgotten_from: int = -LONG_AGO
    forgotten_until: int = LONG_AGO
    """The times of the oldest and the newest prediction that have expired."""
    entries: int = 0
    """How many there have ever been, which is the next one's number."""
    ripened: int = 0
    """No entry below this number waits for ``default_after`` any more."""
    backdated: int = 0
    """From this number on, entries were logged in about the order of their times."""
    indexed: int = 0
    """The ids of the entries below this number are in the tree, and the others are recent."""
    recent_blobs: int = 0
    indexing: int = 0
    """How many of the recent ids, in their order, have joined the tree already."""
    expired: int = 0
    """Nearly all entries below this number are gone."""
    swept: int = 0
    """The same for their ids."""
    last_page: int = 0
    """Of the journal, whose pages are numbered without a gap."""
    trimmed: int = 0
    """The last page that may have been deleted."""
    checkpoint: Checkpoint = dataclasses.field(default_factory=Checkpoint)

    last_round: int = LONG_AGO
    """When a process last took on a round of upkeep, by its system's clock."""
    clock: Trust = dataclasses.field(default_factory=Trust)
    """The time by which those rounds expire entries."""

    @classmethod
    def from_json(cls, text: str) -> Notes:
        """The reverse of ``to_json``."""
        notes = cls(**json.loads(text))
        notes.counts, notes.checkpoint = JoinCounts(*notes.counts), Checkpoint(*notes.checkpoint)
        notes.clock = Trust(*notes.clock)
        return notes

    def to_json(self) -> str:
        """As the database holds them."""
        return json.dumps(vars(self))

    @property
    def lifetime(self) -> int:
        """How long an entry is kept."""
        return self.wait or max(round(self.options["keep"] * SECOND), self.default_after or 0)

    @property
    def max_ahead(self) -> int:
        """How far two clocks may differ."""
        return int(self.options["max_ahead"] * SECOND)

    def count(self, more: JoinCounts) -> None:
        """Add to the counts."""
        self.counts = JoinCounts._make(int(a + b) for a, b in zip(self.counts, more, strict=True))

    def learn(self, names: Vocabulary) -> None:
        """The reverse of ``names``."""
        self.negative, self.from_text = names.negative, names.from_text
        self.grouped_by = None if names.grouped_by is None else list(names.grouped_by)

    def names(self) -> Vocabulary:
        """The negative label, and what is known of how rows are grouped."""
        names = Vocabulary()
        names.negative = self.negative
        names.grouped_by = None if self.grouped_by is None else tuple(self.grouped_by)
        if self.from_text:
            names.match_by_spelling()
        return names
