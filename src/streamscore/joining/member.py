"""One process's part in a store. It is also what the store's monitor reads from and writes to."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..inputs.layout import Arguments
from ..monitoring.monitor import Monitor
from .database import Database
from .inbox import match_inbox
from .ledger import Ledger
from .notes import Notes
from .records import Records
from .replica import Replica
from .terms import Waits
from .upkeep import Upkeep
from .writer import NAMELESS, Writer


class Member:
    """Holds no connection and no thread until it is used, so a server may fork its workers first.

    Args:
        database: Where the store is.
        monitor: The one to keep up to date.
        notes: The store's, as it was opened.
        waits: What to change in them, once this process writes.
        every: The microseconds between rounds of upkeep.
    """

    def __init__(
        self,
        database: Database,
        monitor: Monitor[Any],
        notes: Notes,
        waits: Waits,
        every: int,
    ) -> None:
        records = Records(monitor.template.settings)
        for_callers = database.another()  # So that they never queue behind reads and upkeep.
        self._databases, self._monitor = (database, for_callers), monitor
        self._ledger, self._can_write = Ledger(database, records), database.can_write()
        self._writer = Writer(Ledger(for_callers, records), monitor, notes)
        self._replica = Replica(self._ledger, monitor)
        self._upkeep = Upkeep(self._ledger, monitor.timeline.wall, every)
        waits.apply(wanted := dataclasses.replace(notes), monitor)
        self._new_waits, self._is_closed = None if wanted == notes else waits, False

    def ledger(self) -> Ledger:
        """The tables."""
        if self._is_closed:
            raise RuntimeError("this label join is closed; open its store again")
        return self._ledger

    def writer(self) -> Writer:
        """What logs rows. A process that logs also shares in the upkeep."""
        self._begin_writing()
        self._upkeep.start()
        return self._writer

    def _begin_writing(self) -> None:
        ledger = self.ledger()
        if not self._can_write:
            raise PermissionError(f"{ledger.database.name} may be read from here, but not changed")
        if self._new_waits is not None:
            with ledger.locked() as notes:
                self._new_waits.apply(notes, self._monitor)
            self._new_waits = None

    def current_notes(self) -> Notes:
        """The notes, once every call that has returned shows in them."""
        ledger = self.ledger()
        notes, last = ledger.progress()
        if last is None or not self._can_write:
            return notes
        self._upkeep.carry_out(match_inbox(ledger, last))
        return ledger.notes()

    def run_round(self) -> None:
        """Expire entries and save a checkpoint, taking the clock at its word."""
        self._begin_writing()
        self._upkeep.carry_out(self._upkeep.round(self._monitor.timeline.wall()))

    def close(self) -> None:
        """Finish the upkeep, and leave the monitor with all rows so far."""
        if self._is_closed:
            return
        try:
            self._upkeep.stop()
            self._monitor.engine.unfollow()
        finally:
            self._is_closed = True
            for database in self._databases:
                database.disconnect()

    def leave(self) -> None:
        """Close without another word to the store."""
        self._upkeep.cancel()
        self._is_closed = True

    # As a monitor's feed.

    def catch_up(self) -> None:
        """Have the monitor count whatever is new."""
        self._replica.catch_up(self.current_notes())

    def write_rows(
        self, y_true: Any, y_score: Any, y_pred: Any, weight: Any, group: Any, time: Any
    ) -> None:
        """Store rows that have no ids."""
        arguments = Arguments.of(y_true, y_score, y_pred, weight)
        self.writer().write(NAMELESS, arguments, time=time, group=group)

    def write_monitor(self, other: Monitor[Any]) -> None:
        """Store the rows of a ``merge``."""
        self.writer().write_monitor(NAMELESS, other)
