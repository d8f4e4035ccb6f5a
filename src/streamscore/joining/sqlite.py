"""A label join's database as a file, which the processes of one host share."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator

from ..storage.errors import StateError
from ..storage.files import PathLike
from .database import Database, Dialect, Row

_OLDEST_LIBRARY = (3, 35)
_APPLICATION = 0x5353_4A4E
_PAUSE = 0.001
"""Seconds between tries for the write lock. SQLite's own grow to 0.1, and would starve callers."""
_LONGEST_LOG = 64 << 20
"""Bytes of write-ahead log from which it is copied into the file and begun again."""
_LONGEST_STALL = 100
"""Milliseconds for which that may hold writers up, while it waits for readers to finish."""
_PRAGMAS = (
    "synchronous = FULL",  # A call that has returned survives a power cut too.
    "wal_autocheckpoint = 0",  # It would run inside a caller's commit.
    f"journal_size_limit = {_LONGEST_LOG}",
    "cache_size = -65536",  # In KiB: the pages that one transaction changes.
    f"mmap_size = {2**31}",  # All that SQLite will map. Any other's commit empties the cache.
    "secure_delete = OFF",  # Some builds overwrite all that is deleted.
    "temp_store = MEMORY",
)


class SQLite(Database):
    """Readers never wait, and writers take turns."""

    dialect = Dialect(
        begin="BEGIN IMMEDIATE",
        for_update="",
        number="INTEGER",
        serial="INTEGER",
        blob="BLOB",
        as_text="{}",
        keys_only="WITHOUT ROWID",
        numbers="(SELECT key AS position, value FROM json_each($1)) AS list",
        texts="json_each($1)",
    )

    def __init__(self, path: PathLike, timeout: float) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_LIBRARY:
            raise RuntimeError(
                f"a label join needs SQLite {'.'.join(map(str, _OLDEST_LIBRARY))} or later, and "
                f"this Python has {sqlite3.sqlite_version}; use a newer build, or PostgreSQL"
            )
        name = os.fsdecode(path)
        if name in ("", ":memory:"):
            raise ValueError("a label join is shared through a file, so give it a path")
        super().__init__(name, timeout)
        self._path = os.path.realpath(name)  # The process may change its folder.
        if os.path.isdir(self._path) or not os.path.isdir(os.path.dirname(self._path)):
            raise FileNotFoundError(
                f"cannot open {name}: it must be a file in a folder that exists"
            )

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=0, isolation_level=None, check_same_thread=False
        )
        try:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _execute(self, statement: str, parameters: Row) -> list[Row]:
        try:
            return list(self._connected().execute(statement.replace("$", "?"), parameters))
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # Without its extension.
            if code == sqlite3.SQLITE_BUSY:
                raise TimeoutError(f"another process has kept {self.name} locked") from None
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise StateError(f"{self.name}: {error}") from None
            raise

    def _pause(self) -> None:
        time.sleep(_PAUSE)

    def version(self) -> int | None:
        if not os.path.exists(self._path):
            return None
        ((tables, application, version),) = self.run(
            """SELECT (SELECT count(*) FROM sqlite_master), application_id, user_version
            FROM pragma_application_id, pragma_user_version"""
        )
        if tables and application != _APPLICATION:
            raise StateError(f"{self.name}: this database is not a label join")
        return int(version) if tables else None

    @contextlib.contextmanager
    def setting_up(self, version: int) -> Iterator[None]:
        self.run("PRAGMA journal_mode = WAL")
        with self.transaction():
            yield
            self.run(f"PRAGMA application_id = {_APPLICATION}")
            self.run(f"PRAGMA user_version = {version}")

    def can_write(self) -> bool:
        return os.access(self._path, os.W_OK)

    def make_way(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if os.path.getsize(f"{self._path}-wal") > _LONGEST_LOG:
                self.tidy()
        time.sleep(2 * _PAUSE)

    def tidy(self) -> None:
        """Begin the log again, as overwriting it is twice as quick as making it longer.

        All of it must first be in the file, which writers keep preventing. So the bulk is copied
        while they go on, and the rest while they wait.
        """
        with self._lock:
            self.run("PRAGMA wal_checkpoint(PASSIVE)")
            self.run(f"PRAGMA busy_timeout = {_LONGEST_STALL}")
            try:
                self.run("PRAGMA wal_checkpoint(RESTART)")
            finally:
                self.run("PRAGMA busy_timeout = 0")
