"""Predictions now and labels later, joined by id into a monitor."""

from __future__ import annotations

import decimal
import json
import math
import os
import sqlite3
import time as system_time
import uuid
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Self, cast

import numpy as np

from ..accumulators.accumulator import A
from ..inputs.arrays import column
from ..inputs.errors import Fault, InputError
from ..inputs.groups import Groups, read_groups
from ..inputs.intake import Checked
from ..inputs.labels import stand_in_truth
from ..inputs.layout import Layout
from ..inputs.times import SECOND, Duration, duration
from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Array, Ints
from ..state.batch import UNWEIGHTED, Batch
from ..state.precision import FORMATS
from ..state.snapshot import Snapshot
from ..storage.container import NO_LIMIT
from ..storage.files import PathLike
from ..storage.states import opened
from .ledger import Changes, Ledger
from .monitor import Monitor
from .slots import RETIRED


class JoinCounts(NamedTuple):
    """What has become of the predictions and labels logged so far."""

    joined: int
    waiting_predictions: int
    waiting_labels: int
    expired_predictions: int
    expired_labels: int
    duplicates: int
    stale_predictions: int
    """Those left out for being no newer than one that has expired, which they may repeat."""


class LabelJoin(Generic[A]):
    """Logs predictions and labels by id in SQLite, in either order, and counts each pair once.

    A pair counts at the prediction's time. Whatever a ``log_...`` call has returned from survives
    a crash, and an id that is delivered again is ignored, as long as its entry has not expired.

    Args:
        path: The database file, which is created if need be. One process can have it open.
        monitor: An empty monitor. It is filled with what the file holds, and kept up to date.
        wait: How long an entry is kept after it is logged, by the monitor's wall clock. By default
            as when the file was last open, or at first the monitor's ``keep``.
        checkpoint_every: How often to save the monitor and expire entries. Nothing is lost in
            between; a longer time only makes a restart slower.
    """

    def __init__(
        self,
        path: PathLike,
        monitor: Monitor[A],
        *,
        wait: Duration | None = None,
        checkpoint_every: Duration = "10min",
    ) -> None:
        if not isinstance(monitor, Monitor) or monitor != monitor.empty():
            raise ValueError("LabelJoin needs an empty Monitor, which it fills from the file")
        self.monitor = monitor
        self._settings = settings = monitor.template.settings
        wait_ticks = None if wait is None else duration("wait", wait)
        self._checkpoint_every = duration("checkpoint_every", checkpoint_every) / SECOND
        self._checkpointed_at = system_time.monotonic()
        self._prediction = np.dtype(
            [
                ("time", "<i8"),
                ("group", "<i4"),
                ("format", "u1"),
                ("weight", "<f8"),
                ("scores", "<f8", (settings.width,)),
            ]
        )
        self._label = (
            np.dtype("<i8")
            if settings.task == "multiclass"
            else np.dtype(("u1", (settings.width,)))
        )
        self._pair = np.dtype([("prediction", self._prediction), ("label", self._label)])
        self._intake, self._lock = monitor.intake, monitor.intake.lock
        self._ledger, self._process = Ledger(path), os.getpid()
        self._in_step = False
        try:
            self._recover(wait_ticks)
        except BaseException:
            self._ledger.close()
            raise
        self._in_step = True

    def _recover(self, wait: int | None) -> None:
        """Rebuild the monitor from the last checkpoint and the entries written since."""
        ledger, monitor = self._ledger, self.monitor
        if not ledger.checkpoint():
            with ledger.transaction():
                ledger.put_checkpoint(monitor.to_bytes())
                ledger.note(**_FIRST_NOTES, wait=monitor.timeline.step * monitor.timeline.kept)
        with opened(ledger.checkpoint(), NO_LIMIT) as contents:
            template = monitor.template.holding(Snapshot.empty(contents.settings), Vocabulary())
            saved = Monitor.from_saved(template, contents)
        self._settings.require_same(contents.settings, "open this label join")
        monitor.timeline.require_same(saved.timeline, "open this label join")
        monitor.merge(saved)
        if wait is not None:
            ledger.note(wait=wait)
        self._notes = ledger.notes()
        self._vocabulary = self._noted_vocabulary()
        self._intake.learn_negative(self._notes["negative"])
        for changes in ledger.since(self._notes["checkpointed"]):
            self._count(changes)

    def log_predictions(
        self,
        ids: Any,
        y_score: Any,
        *,
        time: Any = None,
        group: Any = None,
        sample_weight: Any = None,
    ) -> None:
        """Log one prediction or a batch. The other arguments are as for ``Monitor.update``."""
        layout = self._intake.line_up(None, column("y_score", y_score), None, sample_weight)
        names = _ids(ids, layout)
        if not len(names):
            return
        with self._lock:
            self._require_in_step()
            update = self._intake.check(layout, group, time)
            batch = Batch.join(list(update.batches))
            records = np.zeros(len(names), self._prediction)
            records["time"], records["scores"] = update.times, batch.scores
            records["format"] = FORMATS.index(cast(str, batch.number_format))
            records["weight"] = batch.weights if len(batch.weights) else 1.0
            # An expired id is forgotten, so a prediction that old may be a repeat.
            timely = records["time"] > self._notes["forgotten"]
            notes = self._added(stale_predictions=int((~timely).sum()))
            if update.negative is not None:
                notes["negative"] = update.negative
            if group is not None:
                records["group"] = self._group_numbers(read_groups(group, layout), notes)
            self._write(self._ledger.put_predictions, names[timely], records[timely], notes)

    def _group_numbers(self, groups: Groups, notes: dict[str, Any]) -> Ints:
        """The file's number for each row's group. New groups go into ``notes``."""
        vocabulary = self._vocabulary
        numbering = vocabulary.groups.numbering(groups)
        if numbering.new_keys:
            vocabulary = self._noted_vocabulary()  # A copy, in case the write fails.
            numbering = vocabulary.require_room(groups)
        numbers = vocabulary.groups.admit(
            numbering, slice(None), np.ones(len(numbering.numbers), bool)
        )
        if groups.grouped_by and not self._notes.get("grouped_by"):
            notes["grouped_by"] = groups.grouped_by
        if vocabulary is not self._vocabulary:
            notes["groups"] = vocabulary.to_header()["groups"]
        return numbers

    def _noted_vocabulary(self) -> Vocabulary:
        """The file numbers groups by itself, as it also holds predictions that do not count."""
        header = self._intake.vocabulary.to_header() | self._notes
        return Vocabulary.from_header(header, self._settings)

    def log_labels(self, ids: Any, y_true: Any) -> None:
        """Log one label or a batch. The first label for an id stands."""
        layout = self._intake.line_up(column("y_true", y_true), None, None, None)
        names = _ids(ids, layout)
        if not len(names):
            return
        with self._lock:
            self._require_in_step()
            update = self._intake.check(layout)
            truth = np.concatenate([batch.truth for batch in update.batches])
            notes = {"negative": update.negative}
            self._write(self._ledger.put_labels, names, truth.astype(self._label.base), notes)

    def _added(self, **increases: int) -> dict[str, Any]:
        return {name: self._notes[name] + increase for name, increase in increases.items()}

    def _write(
        self, put: Callable[..., Changes], ids: Array, rows: Array, notes: dict[str, Any]
    ) -> None:
        """Commit a batch, and only then let the monitor count it."""
        notes["written"] = max(self.monitor.timeline.wall(), self._notes["written"] + 1)
        try:
            with self._ledger.transaction():
                changes = put(json.dumps(ids.tolist()), rows, notes["written"])
                joined = len(changes.pairs) // self._pair.itemsize
                notes |= self._added(joined=joined, duplicates=len(ids) - changes.entries)
                self._ledger.note(**notes)
                self._in_step = False
        except sqlite3.Error:  # Rolled back, so the file and the monitor still agree.
            self._in_step = True
            raise
        self._notes |= notes
        if "groups" in notes or "grouped_by" in notes:
            self._vocabulary = self._noted_vocabulary()
        self._count(changes)
        self._in_step = True
        if system_time.monotonic() - self._checkpointed_at >= self._checkpoint_every:
            self.checkpoint()

    def _require_in_step(self) -> None:
        if os.getpid() != self._process:  # Its writes would be acknowledged, and then lost.
            raise RuntimeError(
                "this label join was opened before a fork, and serves only the process that "
                "opened it; open it in the one process that logs, as without gunicorn's --preload"
            )
        if not self._in_step:
            raise RuntimeError("this label join is closed or was interrupted; open its file again")

    def _count(self, changes: Changes) -> None:
        self.monitor.timeline.read_clock(self._intake.flush)
        self._intake.learn_negative(self._notes["negative"])  # Also if no pair is whole yet.
        served = np.frombuffer(changes.predictions, self._prediction)
        self._accept(served, stand_in_truth(self._settings, len(served)), labelled=False)
        pairs = np.frombuffer(changes.pairs, self._pair)
        self._accept(pairs["prediction"], pairs["label"], labelled=True)

    def _accept(self, records: Array, truth: Array, *, labelled: bool) -> None:
        """Hand records, which were checked before they were written, to the monitor."""
        for index in np.bincount(records["format"]).nonzero()[0].tolist():
            rows = (records["format"] == index) & (records["weight"] > 0)
            some, number_format = records[rows], FORMATS[index]
            scores = some["scores"].astype(np.float64 if number_format == "float64" else np.float32)
            weights = UNWEIGHTED if (some["weight"] == 1).all() else some["weight"].copy()
            batch = Batch(
                truth[rows], None, scores, weights, number_format=number_format, labelled=labelled
            )
            groups = None
            if some["group"].any():
                noted = Groups.of(self._vocabulary.groups.keys, some["group"].astype(np.int64))
                groups = self._intake.vocabulary.groups.numbering(noted)
            negative, grouped_by = self._notes["negative"], self._vocabulary.grouped_by
            self._intake.accept(Checked([batch], negative, groups, grouped_by, some["time"]))

    def checkpoint(self) -> None:
        """Save the monitor into the file, and drop the entries that are older than ``wait``."""
        with self._lock:
            self._require_in_step()
            self._checkpointed_at = system_time.monotonic()
            notes = self._notes | {"checkpointed": self._notes["written"]}
            before = self.monitor.timeline.wall() - notes["wait"]
            with self._ledger.transaction():
                self._ledger.put_checkpoint(self.monitor.to_bytes())
                for predictions, unlabelled, unpredicted in self._ledger.expire(before):
                    times = np.frombuffer(predictions, self._prediction)["time"]
                    notes["forgotten"] = int(times.clip(max=before).max(initial=notes["forgotten"]))
                    notes["expired_predictions"] += unlabelled
                    notes["expired_labels"] += unpredicted
                self._ledger.note(**notes)
            self._notes = notes

    def counts(self) -> JoinCounts:
        """The entries that are joined, waiting, expired or repeats. It reads the whole file."""
        with self._lock:
            predictions, labels = self._ledger.unmatched()
            known = self._notes | {"waiting_predictions": predictions, "waiting_labels": labels}
            return JoinCounts(*(known[name] for name in JoinCounts._fields))

    def close(self) -> None:
        """Checkpoint and release the file. In a forked child, it is left to the parent."""
        if os.getpid() != self._process:
            return
        with self._lock:
            try:
                if self._in_step:
                    self.checkpoint()
            finally:
                self._in_step = False
                self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


_NOT_AN_ID = Fault("not_an_id", "an id must be text, an integer or a UUID", "convert it to one")
_FIRST_NOTES: dict[str, Any] = {
    **dict.fromkeys(("joined", "duplicates", "stale_predictions"), 0),
    **dict.fromkeys(("expired_predictions", "expired_labels"), 0),
    **dict.fromkeys(("written", "checkpointed", "forgotten"), RETIRED),
    "negative": None,
    "groups": [],
}


def _ids(ids: Any, layout: Layout) -> Array:
    """Ids as integers or text. The file holds them all as text, so 42 and "42" are the same."""
    source = column("ids", ids)
    if source.values.size != math.prod(layout.rows):
        raise ValueError(
            f"there are {source.values.size:,} ids for {math.prod(layout.rows):,} rows"
        )
    values = layout.per_row(source, source.plain())
    if values.dtype.kind == "i":
        return values
    items = values.tolist()
    if set(map(type, items)) != {str} or "\0" in "".join(items):
        for row, item in enumerate(items):
            if isinstance(item, decimal.Decimal) and item.is_finite() and item == int(item):
                items[row] = item = int(item)
            # A float may have lost an id's last digits, and SQLite would cut text at a NUL.
            if not isinstance(item, str | int | np.integer | uuid.UUID) or "\0" in str(item):
                raise InputError("ids", (row,), item, _NOT_AN_ID)
        items = list(map(str, items))
    return np.array(items, object)
