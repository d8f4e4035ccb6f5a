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
from .aging import expire, ripen, sweep_index
from .inbox import match_inbox
from .ledger import Ledger, checkpoint_pieces
from .notes import Checkpoint, Notes
from .replica import Replica
from .terms import monitor_for

Steps = Iterator[None]
"""A job that yields between its transactions. A crash after any of them does no harm."""

_BEAT = 1.0
"""Seconds between looks at the inbox. Readers do not wait for it, as they match for themselves."""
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
        """End the thread, and do what is due, as a short-lived job may be all there is."""
        if self._thread is not None and self._process == os.getpid():
            self._stopping.set()
            self._thread.join()
            self._next_round = -math.inf
            self.carry_out(self.due())

    def cancel(self) -> None:
        """Have the thread end, and do not wait for it."""
        self._stopping.set()

    def carry_out(self, steps: Steps) -> None:
        """Do a job, and make way for callers between its steps."""
        for _ in steps:
            self._ledger.database.make_way()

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
            notes.clock = notes.clock.after(self._wall(), self._every, notes.max_ahead)
        assert notes.clock.time is not None
        yield from self.round(notes.clock.time)

    def _is_due(self, notes: Notes) -> bool:
        return abs(time.time_ns() // 1000 - notes.last_round) >= self._every

    def round(self, now: int) -> Steps:
        """Age the entries as of this time, and save a checkpoint."""
        notes, last = self._ledger.progress()
        yield from match_inbox(self._ledger, last)  # A label that came in time must not be missed.
        if notes.default_after is not None:
            yield from ripen(self._ledger, now - notes.default_after, self._wall)
        yield from expire(self._ledger, now - notes.lifetime, self._wall)
        yield from sweep_index(self._ledger)
        yield from self._save_checkpoint()
        self._ledger.database.tidy()

    def _save_checkpoint(self) -> Steps:
        """From a monitor of its own, which has the store's settings and holds no reader up."""
        ledger, notes = self._ledger, self._ledger.notes()
        if notes.checkpoint.position < notes.last_page:
            replica = Replica(ledger, monitor := monitor_for(notes))
            replica.catch_up(notes)
            assert replica.position is not None
            pieces = checkpoint_pieces(monitor.to_bytes())
            checkpoint = Checkpoint(replica.position, secrets.randbits(63), len(pieces))
            yield from ledger.put_checkpoint(checkpoint, pieces)
            with ledger.locked() as notes:
                if checkpoint > notes.checkpoint:
                    # The pages since the last one stay, for readers that are a little behind.
                    notes.trimmed, notes.checkpoint = notes.checkpoint.position, checkpoint
        yield from ledger.delete_checkpoints(notes.checkpoint)
        yield from ledger.delete_pages(notes.trimmed)


def _beat(reference: weakref.ref[Upkeep], stopping: threading.Event) -> None:
    """The thread. It holds no reference while it waits, so a join that is dropped ends it."""
    while not stopping.wait(_BEAT) and (upkeep := reference()) is not None:
        try:
            upkeep.carry_out(upkeep.due())
        except Exception:  # Nothing is lost, and the next beat tries again.
            _log.warning("The upkeep of a label join failed", exc_info=True)
        del upkeep
