"""A store's chores, and the thread that keeps them out of callers' way."""

from __future__ import annotations

import logging
import math
import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterator

from ..inputs.times import SECOND
from ..kernels.locks import new_lock
from ..kernels.types import Array
from .inbox import match_inbox
from .index import sweep
from .ledger import Ledger
from .matching import expired, ripened
from .notes import Notes
from .replica import Replica
from .terms import monitor_for

Steps = Iterator[None]
"""A job that yields between its transactions, after any of which it may be left."""

_BEAT = 1.0
"""Seconds between looks at the inbox. Readers do not wait for it, as they match for themselves."""
_PAGES_PER_DELETE = 16
_STALE_IDS = 0.25
"""The share of the index that may point to entries that are gone."""
_log = logging.getLogger("streamscore.join")
logging.getLogger("streamscore").addHandler(logging.NullHandler())


class Upkeep:
    """Matches the inbox every second, and now and then runs a round of expiry and a checkpoint.

    Each process that logs has one. They share the work through the notes.

    Args:
        ledger: The store.
        wall: The clock by which entries age, in microseconds.
        every: The microseconds between rounds.
    """

    def __init__(self, ledger: Ledger, wall: Callable[[], int], every: int) -> None:
        self._ledger, self._wall, self._every = ledger, wall, every
        self._next_round = -math.inf
        self._thread: threading.Thread | None = None
        self._process: int | None = None
        self._stopping = threading.Event()
        self._starting = new_lock(delays_forks=False)

    def start(self) -> None:
        """Have the thread run in this process."""
        if self._process == os.getpid():
            return
        with self._starting:
            if self._process != os.getpid():
                self._stopping = threading.Event()
                arguments = weakref.ref(self), self._stopping
                self._thread = threading.Thread(None, _beat, "streamscore", arguments, daemon=True)
                self._thread.start()
                self._process = os.getpid()

    def stop(self) -> None:
        """End the thread, and finish its work, as a short-lived job may be all there is."""
        if self._thread is not None and self._process == os.getpid():
            self._stopping.set()
            self._thread.join()
            self._next_round = -math.inf
            self.run(self.due())

    def run(self, steps: Steps, stopping: threading.Event | None = None) -> None:
        """Do a job, unless the event ends it."""
        for _ in steps:
            self._ledger.database.make_way()
            if stopping is not None and stopping.is_set():
                return

    def due(self) -> Steps:
        """Match what waits, and run a round if no process has of late."""
        notes, last = self._ledger.progress()
        if last is not None:
            yield from match_inbox(self._ledger, last)
            self._ledger.database.tidy()
        if time.monotonic() < self._next_round or not self._is_due(notes):
            return
        self._next_round = time.monotonic() + self._every / SECOND
        with self._ledger.locked() as notes:
            if not self._is_due(notes):
                return
            notes.last_round = time.time_ns() // 1000
            notes.clock = notes.clock.after(self._wall(), self._every, _max_ahead(notes))
        assert notes.clock.time is not None
        yield from self.round(notes.clock.time)

    def _is_due(self, notes: Notes) -> bool:
        return abs(time.time_ns() // 1000 - notes.last_round) >= self._every

    def round(self, now: int) -> Steps:
        """Age the entries as of this time, and save a checkpoint."""
        notes, last = self._ledger.progress()
        yield from match_inbox(self._ledger, last)  # A label that came in time must not be missed.
        if notes.default_after is not None:
            yield from self._ripen(now - notes.default_after, now)
        yield from self._expire(now - notes.wait, now)
        yield from self._sweep_index()
        yield from self._save_checkpoint()
        self._ledger.database.tidy()

    def _ripen(self, before: int, now: int) -> Steps:
        ledger = self._ledger
        start: int | None = ledger.notes().ripened
        while start is not None:
            with ledger.locked() as notes:
                entries = ledger.entries.piece_from(start)
                is_old = entries["logged"] < before
                ledger.apply(notes, ripened(ledger.records, notes, entries[is_old], now), {})
                # One that a wrong clock put in the future is passed, and ripens as it expires.
                is_young = ~is_old & (entries["logged"] <= self._wall() + _max_ahead(notes))
                passed = entries["number"][is_young.cumsum() == 0]
                if start == notes.ripened and len(passed):
                    notes.ripened = passed.item(-1) + 1
            start = _next_piece(entries, before, now)
            yield

    def _expire(self, before: int, now: int) -> Steps:
        ledger = self._ledger
        start: int | None = 0
        while start is not None:
            with ledger.locked() as notes:
                entries = ledger.entries.piece_from(start)
                old = entries[entries["logged"] < before]
                ledger.apply(notes, expired(ledger.records, notes, old, now), {})
                times = old["row"]["time"][old["has_prediction"]].clip(max=before)
                notes.forgotten = int(times.max(initial=notes.forgotten))
                notes.expired = int((old["number"] + 1).max(initial=notes.expired))
                if (start := _next_piece(entries, before, now)) is None:
                    ledger.forget_groups(notes)
            yield

    def _sweep_index(self) -> Steps:
        """That reads the whole tree, so it waits until there is much to gain."""
        ledger, notes = self._ledger, self._ledger.notes()
        below = min(notes.expired, notes.indexed)
        if below - notes.swept > _STALE_IDS * (notes.indexed - notes.swept):
            yield from sweep(ledger.database, below, ledger.entries.per_block)
            with ledger.locked() as notes:
                notes.swept = max(notes.swept, below)

    def _save_checkpoint(self) -> Steps:
        """From a monitor of its own, which has the store's settings and holds no reader up."""
        ledger, notes = self._ledger, self._ledger.notes()
        if notes.checkpoint.position < notes.last_page:
            replica = Replica(ledger, monitor := monitor_for(notes))
            replica.catch_up(notes)
            assert replica.position is not None
            name, data = secrets.randbits(63), monitor.to_bytes()
            for checkpoint in ledger.put_checkpoint(replica.position, name, data):  # noqa: B007
                yield
            with ledger.locked() as notes:
                if checkpoint > notes.checkpoint:
                    # The pages since the last one stay, for readers that are a little behind.
                    notes.trimmed, notes.checkpoint = notes.checkpoint.position, checkpoint
        yield from ledger.delete_checkpoints(notes.checkpoint)
        while (oldest := ledger.journal(0, _PAGES_PER_DELETE)) and oldest[
            0
        ].number <= notes.trimmed:
            ledger.delete_pages(min(oldest[-1].number, notes.trimmed))
            yield


def _next_piece(entries: Array, before: int, now: int) -> int | None:
    """Where to go on. Entries are in order of age, but for those of a clock that was off."""
    if not len(entries) or before <= entries["logged"].min() <= now:
        return None
    return int(entries["number"][-1]) + 1


def _max_ahead(notes: Notes) -> int:
    return int(notes.options["max_ahead"] * SECOND)


def _beat(reference: weakref.ref[Upkeep], stopping: threading.Event) -> None:
    """The thread. It holds no reference while it waits, so a join that is dropped ends it."""
    while not stopping.wait(_BEAT) and (upkeep := reference()) is not None:
        try:
            upkeep.run(upkeep.due(), stopping)
        except Exception:  # Nothing is lost, and the next beat tries again.
            _log.warning("The upkeep of a label join failed", exc_info=True)
        del upkeep
