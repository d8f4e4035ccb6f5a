"""The callers' side of a label join: it checks their rows, and appends them to the inbox."""

from __future__ import annotations

import dataclasses
import math
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..inputs.layout import Arguments, Layout
from ..inputs.reader import read_batches
from ..inputs.shapes import line_up
from ..inputs.vocabulary import Vocabulary
from ..inputs.vote import Ballot, Vote, read_ballot
from ..kernels.locks import new_lock
from ..kernels.types import Array, Ints
from ..monitoring.monitor import Monitor
from ..state.batch import Batch
from .events import MODEL, Placed, keys_of_groups, model_digest, packed, parcels, read_models
from .ids import as_text, read_ids
from .ledger import MONITOR, Keys, Ledger, Parcel
from .notes import Notes
from .single_calls import is_plain, plain_place, prediction
from .terms import adopt, require_fitting, require_harmless, would_change

NAMELESS: Any = object()
"""In place of ids, for rows that have none."""


class Writer:
    """All that makes a row bad is found here, so that matching never has to refuse one."""

    def __init__(self, ledger: Ledger, monitor: Monitor[Any], notes: Notes) -> None:
        self._ledger, self._blank = ledger, monitor.empty()
        # Scores are stored whatever is counted of them.
        self._settings = dataclasses.replace(monitor.template.settings, ranking=True)
        self._notes = notes
        """As last seen. What is settled in them never changes, and the rest is looked up."""
        self._has_new_settings = would_change(notes, monitor)
        self._clock_lock = new_lock(delays_forks=False)
        self._load_kernels()

    def _load_kernels(self) -> None:
        """That takes a second, which the first request to each new worker would wait for."""
        width = self._settings.width
        for scores in (np.full((1, width), 1 / width, dtype) for dtype in ("f4", "f8")):
            layout = line_up(self._settings, Arguments.of(None, scores, None, None))
            read_batches(self._settings, layout, None)

    def write(
        self,
        ids: Any,
        arguments: Arguments,
        *,
        time: Any = None,
        group: Any = None,
        model: Any = None,
        is_correction: bool = False,
    ) -> None:
        """Log predictions, labels, or rows that have both. A correction's time is its label's."""
        layout = line_up(self._settings, arguments)
        words = None if ids is NAMELESS else read_ids(ids, layout)
        if not math.prod(layout.rows):
            return
        logged, times = self._times(time, layout)
        groups = None if group is None else Placed.of(group, layout)
        models = None if model is None else read_models(model, layout)
        events = packed(self._ledger.records, self._checked(layout), layout, logged)
        if is_correction:
            events["label_time"] = times
        else:
            events["row"]["time"] = times
        if models is not None:
            events["model"] = models.spread(list(map(model_digest, models.keys)))
            groups = models.then(groups)
        keys: Keys = {}
        if groups is not None:
            self._learn_grouping(groups, has_model=models is not None)
            keys = keys_of_groups(groups)
            events["row"]["group"] = groups.spread(list(map(int, keys)))
        if arguments.scores or arguments.predicted:
            self._note_predicting(hard=arguments.predicted is not None)
        self._append(events, words, keys)

    def write_plain(self, name: Any, score: Any, time: Any, group: Any, model: Any) -> bool:
        """Log one plain prediction by a short cut, or return False."""
        if not is_plain(self._settings, name, score) or not (place := plain_place(group, model)):
            return False
        now = self._blank.timeline.wall()
        tick = now if time is None else self._blank.timeline.grid.instant(time)
        if tick is None or tick > now:
            return False
        if place.groups is not None:
            self._learn_grouping(place.groups, has_model=model is not None)
        self._note_predicting(hard=False)
        self._ledger.append(prediction(name, score, place, now, tick))
        return True

    def write_monitor(self, name: Any, other: Monitor[Any]) -> None:
        """Log all rows of a monitor."""
        name = uuid.uuid4().hex if name is NAMELESS else as_text(name)
        if not isinstance(other, Monitor):
            raise TypeError(f"cannot merge: a {type(other).__name__} is not a Monitor")
        self._blank.template.settings.require_same(other.template.settings, "log this monitor")
        require_fitting(self._notes, other, "log this monitor")
        contents = other.engine.contents()
        theirs = Vocabulary.from_header({**contents.header, "groups": []}, contents.settings)
        votes, now = 0 if theirs.negative is None else other.rows, self._blank.timeline.wall()
        with self._ledger.locked() as notes:
            require_harmless(notes, contents, now + self._blank.timeline.max_ahead)
            names = notes.names()
            if notes.grouped_by and _fits(notes, theirs.grouped_by):
                theirs.grouped_by = None
            names.merge(theirs)
            notes.learn(names)
            notes.lead += votes
        self._note_predicting(hard=False)
        self._ledger.append(Parcel(MONITOR, f"{now} {name!a}", contents.to_bytes()))

    def _times(self, time: Any, layout: Layout) -> tuple[int, Ints | int]:
        """The time now, and that of each row."""
        timeline = self._blank.timeline
        now = timeline.wall()
        if time is None:
            return now, now
        with self._clock_lock:
            timeline.note_arrival(now, lambda: None)
            return now, timeline.checked_times(time, layout)

    def _checked(self, layout: Layout) -> Iterable[Batch]:
        """The rows. Until all processes have settled on a negative label, they vote on it."""
        if self._settings.task != "multiclass" and not Vote(self._notes.lead).is_decided:
            batches, ballot = read_ballot(self._settings, layout, self._notes.negative)
            if not ballot.votes or self._wins(ballot):
                return batches
        return read_batches(self._settings, layout, self._notes.negative)[0]

    def _wins(self, ballot: Ballot) -> bool:
        with self._ledger.locked() as notes:
            vote = Vote(notes.lead)
            notes.negative, notes.lead = vote.cast(ballot, notes.negative), vote.lead
        self._notes = notes
        return notes.negative == ballot.label

    def _learn_grouping(self, groups: Placed, has_model: bool) -> None:
        names, known = list(groups.grouped_by or ()), self._notes
        is_known = not names or names == known.grouped_by
        is_known = is_known or bool(known.grouped_by and _fits(known, groups.grouped_by))
        if is_known and (known.from_text or not groups.from_text):
            return
        with self._ledger.locked() as notes:
            if names and (not notes.grouped_by or (has_model and notes.grouped_by == names[1:])):
                notes.grouped_by = names  # Models may come to a store that began without them.
            elif not _fits(notes, groups.grouped_by):
                notes.names().require_same_grouping(groups.grouped_by, "log these rows")
            notes.from_text |= groups.from_text
        self._notes = notes

    def _note_predicting(self, *, hard: bool) -> None:
        """The store takes its threshold from whoever predicts, and not from readers."""
        if self._has_new_settings or (hard and not self._notes.has_hard_predictions):
            with self._ledger.locked() as notes:
                if self._has_new_settings:
                    adopt(notes, self._blank)
                notes.has_hard_predictions |= hard
            self._notes, self._has_new_settings = notes, False

    def _append(self, events: Array, ids: Ints | None, keys: Keys) -> None:
        if ids is not None:
            events["id"], events["has_id"] = ids, True
        first, *others = parcels(self._ledger.records, events, keys)
        if ids is not None and not others:
            self._ledger.append(first)  # Should it be sent twice, the ids tell.
            return
        with self._ledger.database.transaction():
            for parcel in (first, *others):
                self._ledger.append(parcel)


def _fits(notes: Notes, grouped_by: tuple[str, ...] | None) -> bool:
    """Whether keys with these names are the store's, with a model or without."""
    spellings = grouped_by, (MODEL, *(grouped_by or ()))
    return any(map(notes.names().has_same_grouping, spellings))
