"""From a path or a URL to a store of today's format."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

from ..monitoring.monitor import Monitor
from ..storage.errors import StateError
from ..storage.files import PathLike
from .database import Database
from .ledger import VERSION, create, locked_notes, read_notes
from .migration import drop_version_1, is_unborn, migrate_from_version_1
from .notes import Notes
from .sqlite import SQLite
from .terms import Waits, first_notes, require_fitting


def database_at(path: PathLike, timeout: float) -> Database:
    """No message quotes what could be a URL, as it may hold a password."""
    if re.match(r"(?i)\s*postgres(ql)?(\+\w+)?://", str(path)):
        from .postgres import PostgreSQL

        return PostgreSQL(str(path).strip(), timeout)
    if re.search(r"(?i)://|^\s*postgres\S*:/|\bpassword\s*=", str(path)):
        raise ValueError(
            "a label join's store is the path of a file, or text that starts with postgresql://"
        )
    return SQLite(path, timeout)


def prepare(database: Database, monitor: Monitor[Any] | None, waits: Waits) -> Notes:
    """Create or migrate the store if need be, and return its notes. A refusal changes nothing."""
    version = database.version()
    if version is None and monitor is None:
        raise FileNotFoundError(
            f"there is no label join in {database.name}; it takes a Monitor to create one"
        )
    if version is not None and version > VERSION:
        raise StateError(
            f"{database.name}: this label join is from a newer version; upgrade streamscore"
        )
    if version is None and monitor is not None:
        _agreed(first_notes(monitor), monitor, waits)  # Before there is a file.
    if version != VERSION:
        _set_up(database, monitor, waits)
    notes = read_notes(database)
    wanted = _agreed(dataclasses.replace(notes), monitor, waits).lifetime
    # Only a longer wait holds at once, as it can lose nothing. The rest waits for a first write.
    if wanted > notes.lifetime and database.can_write():
        with locked_notes(database) as notes:
            notes.wait = max(notes.lifetime, wanted)
    return notes


def _set_up(database: Database, monitor: Monitor[Any] | None, waits: Waits) -> None:
    with database.setting_up(VERSION):
        version = database.version()  # Another process may have come first.
        if version == 1 and monitor is not None and is_unborn(database):
            drop_version_1(database)
            version = None
        if version is None and monitor is not None:
            create(database, _agreed(first_notes(monitor), monitor, waits))
        elif version == 1:
            migrate_from_version_1(database, lambda notes: _agreed(notes, monitor, waits))


def _agreed(notes: Notes, monitor: Monitor[Any] | None, waits: Waits) -> Notes:
    if monitor is not None:
        require_fitting(notes, monitor, "open this label join")
    waits.apply(notes, monitor)
    return notes
