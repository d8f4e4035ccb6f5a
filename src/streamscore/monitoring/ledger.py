"""The SQLite file behind a label join."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..kernels.types import Array
from ..storage.errors import StateError
from ..storage.files import PathLike

VERSION = 1
_APPLICATION = 0x5353_4A4E
_CHECKPOINT_PIECE = 64 << 20  # SQLite takes no blob over 1 GB.

Entries = list[tuple[Any, Any]]
"""The prediction and label of some entries, each as bytes or None."""

_SCHEMA = f"""
BEGIN;
CREATE TABLE entries (
    id TEXT NOT NULL UNIQUE,  -- Not the primary key, which would scatter whole rows by id.
    time INTEGER,
    prediction BLOB,
    label BLOB,
    predicted INTEGER,  -- The number of the write that brought each half.
    labelled INTEGER
);
CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE checkpoint (piece INTEGER PRIMARY KEY, data BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Ledger:
    """One entry per id, some notes, and the monitor's last checkpoint. One process has it open."""

    def __init__(self, path: PathLike) -> None:
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=2)
        try:
            self._prepare()
        except (sqlite3.DatabaseError, StateError) as error:
            self._db.close()
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise RuntimeError(
                    f"{path} is open elsewhere; give each replica its own file"
                ) from None
            if isinstance(error, sqlite3.OperationalError):
                raise
            raise StateError(f"{path}: {error}") from None

    def _prepare(self) -> None:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        fresh = not self._one("SELECT count(*) FROM sqlite_master")
        if not fresh and self._one("PRAGMA application_id") != _APPLICATION:
            raise StateError("this database is not a label join")
        if self._one("PRAGMA user_version") > VERSION:
            raise StateError("this label join is from a newer version; upgrade streamscore")
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "cache_size = -131072",
            "wal_autocheckpoint = 32768",
        ):
            self._db.execute(f"PRAGMA {pragma}")
        if fresh:
            self._db.executescript(_SCHEMA)

    def _one(self, query: str, *parameters: Any) -> Any:
        return self._db.execute(query, parameters).fetchone()[0]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the writes inside reach the disk, or none."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def notes(self) -> dict[str, Any]:
        """All notes."""
        return {name: json.loads(text) for name, text in self._db.execute("SELECT * FROM notes")}

    def note(self, **values: Any) -> None:
        """Set some notes."""
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        self._db.executemany("REPLACE INTO notes VALUES (?, ?)", rows)

    # A batch goes in as one JSON array of ids and one blob, which SQLite cuts up itself. Binding
    # row by row takes several times as long. Entries that have this half already are left alone.

    def put_predictions(self, ids: str, records: Array, write: int) -> Entries:
        """Store predictions. Return the entries that gained one."""
        times, size = records["time"].astype("S20").tobytes(), records.itemsize
        return self._db.execute(
            """INSERT INTO entries (id, time, prediction, predicted)
            SELECT value, CAST(substr(:times, key * 20 + 1, 20) AS INTEGER),
                substr(:data, key * :size + 1, :size), :write
            FROM json_each(:ids) WHERE true
            ON CONFLICT (id) DO UPDATE
            SET time = excluded.time, prediction = excluded.prediction, predicted = :write
            WHERE prediction IS NULL RETURNING prediction, label""",
            {"ids": ids, "times": times, "data": records.tobytes(), "size": size, "write": write},
        ).fetchall()

    def put_labels(self, ids: str, labels: Array, write: int) -> Entries:
        """Store labels. Return the entries that gained one."""
        return self._db.execute(
            """INSERT INTO entries (id, label, labelled)
            SELECT value, substr(:data, key * :size + 1, :size), :write
            FROM json_each(:ids) WHERE true
            ON CONFLICT (id) DO UPDATE SET label = excluded.label, labelled = :write
            WHERE label IS NULL RETURNING prediction, label""",
            {"ids": ids, "data": labels.tobytes(), "size": labels[:1].nbytes, "write": write},
        ).fetchall()

    def since(self, write: int) -> Iterator[list[tuple[bytes, bytes | None, bool]]]:
        """Predictions touched after a write, by time, with their labels and if they are new."""
        cursor = self._db.execute(
            """SELECT prediction, label, predicted > :write FROM entries
            WHERE predicted > :write OR (predicted AND labelled > :write) ORDER BY time""",
            {"write": write},
        )
        while rows := cursor.fetchmany(65_536):
            yield rows

    def expire(self, now: int, before: int) -> tuple[int, int]:
        """Delete old entries. Return how many lacked a label, and how many a prediction."""
        # A lone label has no time of its own, so it waits from the first time that we see it here.
        self._db.execute("UPDATE entries SET time = ? WHERE time IS NULL", (now,))
        unmatched = self.unmatched("time < ?", before)
        self._db.execute("DELETE FROM entries WHERE time < ?", (before,))
        return unmatched

    def unmatched(self, where: str = "1", *parameters: Any) -> tuple[int, int]:
        """How many entries lack a label, and how many a prediction."""
        query = f"SELECT sum(label IS NULL), sum(prediction IS NULL) FROM entries WHERE {where}"
        unlabelled, unpredicted = self._db.execute(query, parameters).fetchone()
        return unlabelled or 0, unpredicted or 0

    def checkpoint(self) -> bytes:
        """The monitor as last saved."""
        return b"".join(
            data for (data,) in self._db.execute("SELECT data FROM checkpoint ORDER BY piece")
        )

    def put_checkpoint(self, data: bytes) -> None:
        """Replace the saved monitor."""
        self._db.execute("DELETE FROM checkpoint")
        starts = range(0, len(data), _CHECKPOINT_PIECE)
        pieces = ((start, data[start : start + _CHECKPOINT_PIECE]) for start in starts)
        self._db.executemany("INSERT INTO checkpoint VALUES (?, ?)", pieces)

    def close(self) -> None:
        """Release the file."""
        self._db.close()
