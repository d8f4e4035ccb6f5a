"""The callers' side of a label join: it checks their rows, and appends them to the inbox."""

from __future__ import annotations

import dataclasses
import math
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..inputs.arrays import column
from ..inputs.layout import Arguments, Layout
from ..inputs.reader import read_batches
from ..inputs.shapes import line_up
from ..inputs.vocabulary import Vocabulary
from ..inputs.vote import Ballot, Vote, read_ballot
from ..kernels.locks import new_lock
from ..kernels.types import Array, Ints
from ..monitoring.monitor import Monitor
from ..state.batch import Batch
from .events import Placed, packed, parcels, read_models, set_groups, set_models
from .ids import as_text, read_ids
from .ledger import MONITOR, Keys, Ledger, Parcel
from .notes import Notes
from .terms import adopt, require_fitting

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
        self._has_predicted = False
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
    ) -> None:
        """Log predictions, labels, or rows that have both."""
        layout = line_up(self._settings, arguments)
        words = None if ids is NAMELESS else read_ids(ids, layout)
        if not math.prod(layout.rows):
            return
        logged, times = self._times(time, layout)
        groups = None if group is None else Placed.of(group, layout)
        models = None if model is None else read_models(model, layout)
        events = packed(self._ledger.records, self._checked(layout), layout, logged)
        events["row"]["time"] = times
        if models is not None:
            set_models(events, models)
            groups = models.then(groups)
        if groups is not None:
            self._learn_grouping(groups.grouped_by, groups.from_text)
        if arguments.scores or arguments.predicted:
            self._note_predicting(hard=arguments.predicted is not None)
        self._append(events, words, {} if groups is None else set_groups(events, groups))

    def correct(self, ids: Any, y_true: Any, time: Any) -> None:
        """Log labels that replace earlier ones."""
        layout = line_up(self._settings, Arguments(column("y_true", y_true), None, None, None))
        words = read_ids(ids, layout)
        if len(words):
            logged, times = self._times(time, layout)
            events = packed(self._ledger.records, self._checked(layout), layout, logged)
            events["label_time"] = times
            self._append(events, words, {})

    def write_monitor(self, name: Any, other: Monitor[Any]) -> None:
        """Log all rows of a monitor."""
        name = uuid.uuid4().hex if name is NAMELESS else as_text(name)
        if not isinstance(other, Monitor):
            raise TypeError(f"cannot merge: a {type(other).__name__} is not a Monitor")
        self._blank.template.settings.require_same(other.template.settings, "log this monitor")
        require_fitting(self._notes, other, "log this monitor")
        contents = other.contents()
        theirs = Vocabulary.from_header({**contents.header, "groups": []}, contents.settings)
        with self._ledger.locked() as notes:
            names = notes.names()
            names.merge(theirs)
            notes.learn(names)
            notes.lead += 0 if theirs.negative is None else contents.stack.rows()
            adopt(notes, self._blank)
        header = f"{self._blank.timeline.wall()} {name!a}"
        self._ledger.append(Parcel(MONITOR, header, contents.to_bytes()))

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

    def _learn_grouping(self, grouped_by: tuple[str, ...] | None, from_text: bool) -> None:
        known = self._notes
        if (grouped_by and not known.grouped_by) or (from_text and not known.from_text):
            with self._ledger.locked() as notes:
                notes.names().require_same_grouping(grouped_by, "log these rows")
                notes.grouped_by = notes.grouped_by or (list(grouped_by) if grouped_by else None)
                notes.from_text |= from_text
            self._notes = notes
        elif grouped_by and list(grouped_by) != known.grouped_by:
            known.names().require_same_grouping(grouped_by, "log these rows")

    def _note_predicting(self, *, hard: bool) -> None:
        """The store takes its threshold from whoever predicts, and not from readers."""
        if not self._has_predicted or (hard and not self._notes.has_hard_predictions):
            with self._ledger.locked() as notes:
                adopt(notes, self._blank)
                notes.has_hard_predictions |= hard
            self._notes, self._has_predicted = notes, True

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
