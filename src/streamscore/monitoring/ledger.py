"""The SQLite file behind a label join."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..kernels.types import Array
from ..storage.errors import StateError
from ..storage.files import PathLike

VERSION = 1
_APPLICATION = 0x5353_4A4E
_CHECKPOINT_PIECE = 64 << 20  # SQLite takes no blob over 1 GB.
_ROWS_AT_A_TIME = 65_536
_PAIR = "CAST(prediction || label AS BLOB)"  # NULL while either is missing.
_LAST_ROW = "SELECT ifnull(max(rowid), 0) FROM entries"


class Changes(NamedTuple):
    """What a write added, as packed records."""

    entries: int
    """The entries that gained a half."""
    predictions: bytes
    pairs: bytes
    """For each entry that is now whole, its prediction and then its label."""


_SCHEMA = f"""
BEGIN;
CREATE TABLE entries (
    id TEXT NOT NULL UNIQUE,  -- Not the primary key, which would scatter whole rows by id.
    prediction BLOB,
    label BLOB,
    predicted INTEGER,  -- When each half was written. Every write has a later time than the last.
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
            "temp_store = MEMORY",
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

    def _put(self, half: str, stamp: str, ids: str, rows: Array, write: int, then: str = "") -> Any:
        """Store one half of some entries. Those that have it already are left alone.

        The batch goes in as a JSON array of ids and one blob, which SQLite cuts up itself. Binding
        row by row takes several times as long.
        """
        return self._db.execute(
            f"""INSERT INTO entries (id, {half}, {stamp})
            SELECT value, substr(:data, key * :size + 1, :size), :write
            FROM json_each(:ids) WHERE true
            ON CONFLICT (id) DO UPDATE SET {half} = excluded.{half}, {stamp} = :write
            WHERE {half} IS NULL {then}""",
            {"ids": ids, "data": rows.tobytes(), "size": rows[:1].nbytes, "write": write},
        )

    def put_predictions(self, ids: str, records: Array, write: int) -> Changes:
        """Store predictions."""
        before = self._one(_LAST_ROW)
        self._put("prediction", "predicted", ids, records, write)
        if self._one(_LAST_ROW) - before == len(records):  # All are new, as they usually are.
            return Changes(len(records), records.tobytes(), b"")
        these = "id IN (SELECT CAST(value AS TEXT) FROM json_each(?)) AND predicted = ?"
        query = f"SELECT prediction, {_PAIR} FROM entries WHERE {these}"
        return _changes(self._db.execute(query, (ids, write)).fetchall())

    def put_labels(self, ids: str, labels: Array, write: int) -> Changes:
        """Store labels."""
        pairs = self._put("label", "labelled", ids, labels, write, f"RETURNING {_PAIR}").fetchall()
        return Changes(len(pairs), b"", b"".join([pair for (pair,) in pairs if pair]))

    def since(self, write: int) -> Iterator[Changes]:
        """What the writes after this one added."""
        cursor = self._db.execute(
            f"""SELECT iif(predicted > :write, prediction, NULL), {_PAIR} FROM entries
            WHERE predicted > :write OR labelled > :write""",
            {"write": write},
        )
        while rows := cursor.fetchmany(_ROWS_AT_A_TIME):
            yield _changes(rows)

    def expire(self, before: int) -> Iterator[tuple[bytes, int, int]]:
        """Delete the entries whose prediction, or lone label, was written before this time.

        Yields their predictions, how many of them lacked a label, and how many a prediction.
        """
        # Rows are in order of arrival, so neither query reads far past the old ones.
        recent = """SELECT rowid FROM entries
            WHERE ifnull(predicted >= :before, 1) AND ifnull(labelled >= :before, 1) LIMIT 1"""
        (stop,) = self._db.execute(recent, {"before": before}).fetchone() or (2**63 - 1,)
        old = "FROM entries WHERE rowid < ? AND ifnull(predicted, labelled) < ?"
        cursor = self._db.execute(f"SELECT prediction, label IS NULL {old}", (stop, before))
        while rows := cursor.fetchmany(_ROWS_AT_A_TIME):
            predictions, unlabelled = zip(*rows, strict=True)
            yield b"".join(filter(None, predictions)), sum(unlabelled), predictions.count(None)
        self._db.execute(f"DELETE {old}", (stop, before))

    def unmatched(self) -> tuple[int, int]:
        """How many entries lack a label, and how many a prediction."""
        query = "SELECT count(*) - count(label), count(*) - count(prediction) FROM entries"
        unlabelled, unpredicted = self._db.execute(query).fetchone()
        return unlabelled, unpredicted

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


def _changes(rows: list[tuple[bytes | None, bytes | None]]) -> Changes:
    predictions, pairs = (b"".join([row[i] or b"" for row in rows]) for i in range(2))
    return Changes(len(rows), predictions, pairs)
