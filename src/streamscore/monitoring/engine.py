"""How rows get into a monitor and out of it: from updates, from other monitors and from a store."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from ..inputs.arrays import column
from ..inputs.groups import Groups
from ..inputs.intake import Checked, Intake, require_rows
from ..inputs.keys import Key
from ..inputs.roster import UNGROUPED
from ..inputs.vocabulary import Vocabulary
from ..inputs.vote import Vote
from ..kernels.types import Array
from ..state.batch import Batch
from ..state.settings import Settings
from ..state.stack import Stack
from ..storage.states import Saved
from .contents import Places
from .panes import Panes
from .recording import Recording
from .timeline import Timeline


class Feed(Protocol):
    """A store that a monitor follows. The monitor's rows all come from there, and go there."""

    def catch_up(self) -> None:
        """Have the monitor count whatever is new."""

    def write_rows(
        self, y_true: Any, y_score: Any, y_pred: Any, weight: Any, group: Any, time: Any
    ) -> None:
        """Store the rows of an ``update``, or with no ``y_true`` those of an ``observe``."""

    def write_monitor(self, other: Any) -> None:
        """Store the rows of the ``Monitor`` that ``merge`` was given."""


class Engine:
    """All of a monitor that changes, under one lock. ``Monitor`` adds the ways to read it.

    Read ``vocabulary`` and ``recording`` within ``settled``, as a feed may replace both.
    """

    def __init__(self, settings: Settings, timeline: Timeline, max_groups: int) -> None:
        self._settings, self._timeline = settings, timeline
        self.vocabulary = Vocabulary(max_groups)
        self.recording = Recording(settings, timeline, self.vocabulary)
        self.feed: Feed | None = None
        self._vote = Vote()
        self._intake = Intake(
            settings,
            self.vocabulary,
            self.recording.add,
            room=self.recording,
            timekeeper=timeline,
            vote=self._vote,
        )
        self._is_being_read = False

    def update(
        self, y_true: Any, y_score: Any, y_pred: Any, weight: Any, group: Any, time: Any
    ) -> None:
        """Count labelled rows, or hand them to the feed."""
        if self.feed is None:
            self._intake.add(y_true, y_score, y_pred, weight, group, time)
        else:
            require_rows(y_true, y_score, y_pred)
            self.feed.write_rows(y_true, y_score, y_pred, weight, group, time)

    def observe(self, y_score: Any, weight: Any, group: Any, time: Any) -> None:
        """The same for scores as they are served."""
        scores = column("y_score", y_score)
        if self.feed is None:
            layout = self._intake.line_up(None, scores, None, weight)
            with self._intake.lock:
                self._intake.accept(self._intake.check(layout, group, time))
        else:
            self.feed.write_rows(None, scores, None, weight, group, time)

    @contextlib.contextmanager
    def settled(self) -> Iterator[tuple[Panes, Panes]]:
        """The labelled and the observed panes, with every row in them and updates held off."""
        with self._intake.lock:
            is_outermost = not self._is_being_read
            try:
                self._is_being_read = True
                if is_outermost and self.feed is not None:
                    self.feed.catch_up()
                self._intake.flush()
                yield self.recording.sides
            finally:
                self._is_being_read = not is_outermost

    def options(self) -> dict[str, Any]:
        """A monitor's arguments but the template, as JSON. That leaves a user's clock out."""
        options = self._timeline.options() | {"max_groups": self.vocabulary.max_groups}
        return options | {"clock": "auto"} if callable(options["clock"]) else options

    def contents(self) -> Saved:
        """Everything at one moment."""
        options = self.options()
        del options["max_groups"]  # The vocabulary has it.
        with self.settled():
            return self.recording.contents({"options": options, **self.vocabulary.to_header()})

    def absorb(self, contents: Saved) -> None:
        """Add the contents of a monitor with the same template and step, whatever it kept.

        The total gets every row. Windows then reach back only as far as both monitors had them.
        """
        vocabulary = Vocabulary.from_header(contents.header, contents.settings)
        with self.settled() as (labelled, _):
            before = labelled.rows
            self.recording.merge(contents, vocabulary)
            if vocabulary.negative is not None:
                self._vote.lead += labelled.rows - before

    def has_same_rows(self, other: Engine) -> bool:
        """Whether both have the same panes, with the same rows in them."""
        keys, places, stack = self._in_order()
        their_keys, their_places, their_stack = other._in_order()
        return (
            self._timeline.grid.options() == other._timeline.grid.options()
            and self.vocabulary.has_same_labels(other.vocabulary)
            and keys == their_keys
            and np.array_equal(places, their_places)
            and stack == their_stack
        )

    def _in_order(self) -> tuple[list[Key], Array, Stack]:
        """The keys, the places and their states, in an order that does not depend on the rows'."""
        with self.settled():
            contents, order = self.contents(), self.vocabulary.groups.order()
            keys = self.vocabulary.groups.keys_of(order)
        sides, panes, groups = Places.of(contents)
        places = np.array([np.append(UNGROUPED, order).argsort()[groups], panes, sides])
        states = np.lexsort(places)
        return keys, places[:, states], contents.stack.reordered(states)

    def follow(self, feed: Feed) -> None:
        """From now on, write to a store and read from it."""
        if self.feed is not None:
            raise ValueError("this monitor already belongs to a label join; make a new one")
        self.feed = feed

    def unfollow(self) -> None:
        """Catch up with the store for the last time."""
        with self.settled():
            self.feed = None

    def restore(self, contents: Saved) -> None:
        """For a feed: replace all rows with these."""
        with self._intake.lock:
            self.vocabulary = Vocabulary(self.vocabulary.max_groups)
            self._timeline.restart()
            self.recording = Recording(self._settings, self._timeline, self.vocabulary)
            self._intake.restart(self.vocabulary, self.recording.add, self.recording)
            self.absorb(contents)

    def learn(self, names: Vocabulary) -> None:
        """For a feed: take over its negative label, and what it knows of how rows are grouped."""
        self.vocabulary.negative, self.vocabulary.grouped_by = names.negative, names.grouped_by
        if names.from_text:
            self.vocabulary.match_by_spelling()

    def count(self, batch: Batch, groups: Groups | None, arrival: int) -> None:
        """For a feed: count rows that have their times, and were checked at ``arrival``."""
        with self._intake.lock:
            self._timeline.note_arrival(arrival, self._intake.flush)
            numbering = None if groups is None else self.vocabulary.numbering(groups)
            self._intake.accept(Checked([batch], None, numbering, times=batch.times))

    def count_monitor(self, contents: Saved, arrival: int) -> None:
        """For a feed: add a monitor that came at ``arrival``, by a clock that may be wrong."""
        with self._intake.lock:
            self._timeline.note_arrival(arrival, self._intake.flush)
            reached = min(contents.header["reached"], self._timeline.believed())
            self.absorb(contents._replace(header={**contents.header, "reached": reached}))

    def retract(self, batch: Batch, groups: Groups | None) -> None:
        """For a feed: take out labelled rows that it had counted."""
        with self._intake.lock:
            self.recording.retract(batch, groups)
