"""Predictions now and labels later, joined by id into a monitor."""

from __future__ import annotations

import json
import math
import sqlite3
import time as system_time
import uuid
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Self

import numpy as np

from ..accumulators.accumulator import A
from ..accumulators.grouped import check_room, saved_keys
from ..inputs.columns import column
from ..inputs.errors import InputError
from ..inputs.reader import Reader
from ..inputs.shapes import per_row
from ..inputs.times import SECOND, Duration, duration
from ..kernels.types import Array
from ..state.batch import UNWEIGHTED, Batch
from ..state.precision import FORMATS
from ..state.snapshot import Snapshot
from ..storage import container, states
from ..storage.files import PathLike
from .ledger import Changes, Ledger
from .monitor import Monitor
from .panes import RETIRED
from .recorder import LABELLED, OBSERVED, Placement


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
        if not isinstance(monitor, Monitor) or monitor._time.latest is not None:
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
        self._lock = monitor._lock
        self._ledger = Ledger(path)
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
                ledger.note(**_FIRST_NOTES, wait=monitor._time.step * monitor._time.kept)
        with container.unpacked(ledger.checkpoint(), container.NO_LIMIT) as (header, arrays):
            settings, loaded = states.decode(header, arrays, container.NO_LIMIT)
            saved = Monitor._restore(
                monitor.template.holding(Snapshot.empty(settings)), header, arrays, loaded
            )
        monitor._require_same(saved, "open this label join")
        monitor.merge(saved)
        if wait is not None:
            ledger.note(wait=wait)
        self._notes = ledger.notes()
        self._keys = [None, *saved_keys(self._notes["groups"])]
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
        reader = Reader.unlabelled(self._settings, y_score, sample_weight)
        names = _ids(ids, reader.shape)
        if not len(names):
            return
        with self._lock:
            self._require_in_step()
            place = self.monitor._place(reader, time, group)
            batch = Batch.join(list(reader.batches(None)))
            numbers = {key: number for number, key in enumerate(self._keys)}
            check_room(numbers, place.keys, self.monitor._max_groups)
            groups = np.array([numbers.setdefault(key, len(numbers)) for key in place.keys])
            records = np.empty(len(names), self._prediction)
            records["time"], records["group"] = place.ticks, groups[place.codes]
            records["format"], records["scores"] = FORMATS.index(batch.number_format), batch.scores
            records["weight"] = batch.weights if len(batch.weights) else 1.0
            # An expired id is forgotten, so a prediction that old may be a repeat.
            timely = records["time"] > self._notes["forgotten"]
            notes = self._added(stale_predictions=int((~timely).sum()))
            if len(numbers) > len(self._keys):
                notes["groups"] = list(numbers)[1:]
            self._write(self._ledger.put_predictions, names[timely], records[timely], notes)

    def log_labels(self, ids: Any, y_true: Any) -> None:
        """Log one label or a batch. The first label for an id stands."""
        reader = Reader.labels_only(self._settings, y_true)
        names = _ids(ids, reader.shape)
        if not len(names):
            return
        with self._lock:
            self._require_in_step()
            batches = list(reader.batches(self._notes["negative"]))
            truth = np.concatenate([batch.truth for batch in batches])
            notes = {"negative": batches[-1].negative}
            self._write(self._ledger.put_labels, names, truth.astype(self._label.base), notes)

    def _added(self, **increases: int) -> dict[str, Any]:
        return {name: self._notes[name] + increase for name, increase in increases.items()}

    def _write(
        self, put: Callable[..., Changes], ids: Array, rows: Array, notes: dict[str, Any]
    ) -> None:
        """Commit a batch, and only then let the monitor count it."""
        notes["written"] = max(self.monitor._time.wall(), self._notes["written"] + 1)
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
        if "groups" in notes:
            self._keys = [None, *notes["groups"]]
        self._count(changes)
        self._in_step = True
        if system_time.monotonic() - self._checkpointed_at >= self._checkpoint_every:
            self.checkpoint()

    def _require_in_step(self) -> None:
        if not self._in_step:
            raise RuntimeError("this label join is closed or was interrupted; open its file again")

    def _count(self, changes: Changes) -> None:
        served = np.frombuffer(changes.predictions, self._prediction)
        self._record(OBSERVED, served, Reader.stand_in_truth(self._settings, len(served)))
        pairs = np.frombuffer(changes.pairs, self._pair)
        self._record(LABELLED, pairs["prediction"], pairs["label"])

    def _record(self, side: int, records: Array, truth: Array) -> None:
        for index in np.bincount(records["format"]).nonzero()[0].tolist():
            rows = (records["format"] == index) & (records["weight"] > 0)
            some, number_format = records[rows], FORMATS[index]
            scores = some["scores"].astype(np.float64 if number_format == "float64" else np.float32)
            weights = UNWEIGHTED if (some["weight"] == 1).all() else some["weight"].copy()
            batch = Batch(
                truth[rows], None, scores, weights, number_format, self._notes["negative"]
            )
            self.monitor._record(side, batch, Placement(some["time"], self._keys, some["group"]))

    def checkpoint(self) -> None:
        """Save the monitor into the file, and drop the entries that are older than ``wait``."""
        with self._lock:
            self._require_in_step()
            self._checkpointed_at = system_time.monotonic()
            notes = self._notes | {"checkpointed": self._notes["written"]}
            before = self.monitor._time.wall() - notes["wait"]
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
        """Checkpoint and release the file."""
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


_FIRST_NOTES: dict[str, Any] = {
    **dict.fromkeys(("joined", "duplicates", "stale_predictions"), 0),
    **dict.fromkeys(("expired_predictions", "expired_labels"), 0),
    **dict.fromkeys(("written", "checkpointed", "forgotten"), RETIRED),
    "negative": None,
    "groups": [],
}


def _ids(ids: Any, rows: tuple[int, ...]) -> Array:
    """Ids as integers or text. The file holds them all as text, so 42 and "42" are the same."""
    source = column("ids", ids)
    values = source.having(per_row(source, rows)).plain()
    if len(values) != math.prod(rows):
        raise ValueError(f"there are {len(values):,} ids for {math.prod(rows):,} rows")
    if values.dtype.kind == "i":
        return values
    items = values.tolist()
    if set(map(type, items)) != {str} or "\0" in "".join(items):
        for row, item in enumerate(items):
            # A float may have lost an id's last digits, and SQLite would cut text at a NUL.
            if not isinstance(item, str | int | np.integer | uuid.UUID) or "\0" in str(item):
                raise InputError("ids", (row,), item, "an id must be text, an integer or a UUID")
        items = list(map(str, items))
    return np.array(items, object)
