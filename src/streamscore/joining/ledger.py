"""The tables of a label join, and every statement on them.

Callers only append events to the *inbox*. Whichever process holds the lock on the *notes* matches
them against the *entries*, and writes what follows on the next page of the *journal*. A monitor is
a *checkpoint* and the pages after it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from ..kernels.types import Array
from .database import Database, as_json
from .entries import Entries
from .index import Index, add_ids
from .matching import Outcome
from .notes import Checkpoint, Notes
from .records import NO_GROUP, Records, concatenated, distinct

VERSION = 2

EVENTS, MONITOR = range(2)
"""What a parcel in the inbox holds. A page of the journal has changes for events, or a monitor."""

_SCHEMA = """
CREATE TABLE streamscore_notes (version integer NOT NULL, notes text NOT NULL);
CREATE TABLE streamscore_inbox (
    number {serial} PRIMARY KEY, kind integer NOT NULL, header text NOT NULL, data {blob} NOT NULL
);
CREATE TABLE streamscore_entries (block {number} PRIMARY KEY, data {blob} NOT NULL);
CREATE TABLE streamscore_recent_ids (first {number} PRIMARY KEY, data {blob} NOT NULL);
CREATE TABLE streamscore_ids (id bigint, number bigint, PRIMARY KEY (id, number)) {keys_only};
CREATE TABLE streamscore_groups (
    digest {number} PRIMARY KEY, name text NOT NULL, last_entry bigint NOT NULL
);
CREATE TABLE streamscore_journal (
    number {number} PRIMARY KEY, kind integer NOT NULL, header text NOT NULL, data {blob} NOT NULL
);
CREATE TABLE streamscore_checkpoints (
    page bigint, name bigint, piece integer, data {blob} NOT NULL, PRIMARY KEY (page, name, piece)
)"""

_CHECKPOINT_PIECE = 4 << 20
"""Bytes that are written in one transaction, which on SQLite callers have to wait for."""
_PAGES_PER_DELETE = 16

Keys = dict[str, str]
"""The text of some groups' keys, by their digests written out."""


class Parcel(NamedTuple):
    """A row of the inbox, or a page of the journal."""

    kind: int
    header: str
    """The ``Keys`` of its groups as JSON. For a monitor, when it was logged and its id."""
    data: bytes

    def time_and_id(self) -> tuple[int, str]:
        """A monitor's."""
        logged, name = self.header.split(" ", 1)
        return int(logged), name


class Listed(NamedTuple):
    """A parcel's number, kind and size in bytes."""

    number: int
    kind: int
    size: int


def keys_of(parcels: Iterable[Parcel]) -> Keys:
    """The groups that some parcels name."""
    keys: Keys = {}
    for header in {parcel.header for parcel in parcels}:
        keys |= json.loads(header)
    return keys


def keys_used(keys: Keys, rows: Array) -> Keys:
    """Those that some rows have."""
    return {digest: keys[digest] for digest in _digests(rows)}


def _digests(rows: Array) -> list[str]:
    return [str(digest) for digest in distinct(rows["group"]).tolist() if digest != NO_GROUP]


def create(database: Database, notes: Notes) -> None:
    """Make the tables, inside the database's ``setting_up``."""
    for statement in _SCHEMA.format(**database.dialect._asdict()).split(";"):
        database.run(statement)
    database.run("INSERT INTO streamscore_notes VALUES ($1, $2)", VERSION, notes.to_json())


def read_notes(database: Database, ending: str = "") -> Notes:
    """The notes as they stand."""
    ((text,),) = database.run(f"SELECT notes FROM streamscore_notes {ending}")
    return Notes.from_json(text)


def put_notes(database: Database, notes: Notes) -> None:
    """Replace the notes."""
    database.run("UPDATE streamscore_notes SET notes = $1", notes.to_json())


@contextmanager
def locked_notes(database: Database) -> Iterator[Notes]:
    """A transaction that one process is in at a time. Changes to the notes are saved."""
    with database.transaction():
        notes = read_notes(database, database.dialect.for_update)
        before = notes.to_json()
        yield notes
        if notes.to_json() != before:
            put_notes(database, notes)


class Ledger:
    """The tables, through one connection."""

    def __init__(self, database: Database, records: Records) -> None:
        self.database, self.records = database, records
        self._run, self._list = database.run, database.dialect.numbers
        self.entries = Entries(database, records)

    def notes(self) -> Notes:
        """The notes as they stand."""
        return read_notes(self.database)

    def progress(self) -> tuple[Notes, int | None]:
        """The notes, and the number of the last parcel in the inbox, at one moment."""
        ((text, last),) = self._run(
            "SELECT notes, (SELECT max(number) FROM streamscore_inbox) FROM streamscore_notes"
        )
        return Notes.from_json(text), last

    def locked(self) -> AbstractContextManager[Notes]:
        """As ``locked_notes``."""
        return locked_notes(self.database)

    # The inbox.

    def append(self, parcel: Parcel) -> None:
        """Add a parcel to the inbox."""
        self._run("INSERT INTO streamscore_inbox (kind, header, data) VALUES ($1, $2, $3)", *parcel)

    def inbox(self, last: int, most: int) -> list[Listed]:
        """The first parcels, up to a number. One that commits late is simply found later."""
        query = """SELECT number, kind, length(data) FROM streamscore_inbox
            WHERE number <= $1 ORDER BY number LIMIT $2"""
        return list(map(Listed._make, self._run(query, last, most)))

    def take(self, numbers: list[int]) -> list[Parcel]:
        """Remove parcels from the inbox, and return them in order."""
        rows = self._run(
            f"""DELETE FROM streamscore_inbox WHERE number IN (SELECT value FROM {self._list})
            RETURNING number, kind, header, data""",
            as_json(numbers),
        )
        return [Parcel(*parcel) for _, *parcel in sorted(rows)]

    # The entries.

    def entries_of(self, notes: Notes, index: Index, events: Array) -> Array:
        """The entries with these events' ids. The index has half of each, so others may be too."""
        return self.entries.at(index.find(notes, events["id"][events["has_id"], 0]))

    def apply(self, notes: Notes, outcome: Outcome, keys: Keys) -> None:
        """Write an outcome, given the groups of the events that it came from."""
        added, updated, removed, changes, counts = outcome
        if len(added):
            added["number"] = add_ids(self.database, notes, added["id"][:, 0])
            self._note_groups(keys_used(keys, added["row"]), notes.entries - 1)
        self.entries.write(concatenated(added, updated), removed["number"])
        if len(changes):
            header = json.dumps(self._keys_for(changes["row"], keys))
            self.write_page(notes, Parcel(EVENTS, header, changes.tobytes()))
        notes.count(counts)

    # The keys of the entries' groups.

    def _note_groups(self, keys: Keys, last_entry: int) -> None:
        if keys:
            self._run(
                f"""INSERT INTO streamscore_groups SELECT CAST(key AS bigint), value, $2
                FROM {self.database.dialect.texts} WHERE true
                ON CONFLICT (digest) DO UPDATE SET last_entry = excluded.last_entry""",
                *(json.dumps(keys), last_entry),
            )

    def _keys_for(self, rows: Array, known: Keys) -> Keys:
        if others := [int(digest) for digest in _digests(rows) if digest not in known]:
            query = f"""SELECT digest, name FROM {self._list} CROSS JOIN streamscore_groups
                WHERE digest = list.value"""
            known = known | {str(d): name for d, name in self._run(query, as_json(others))}
        return keys_used(known, rows)

    def forget_groups(self, notes: Notes) -> None:
        """Delete the keys that no entry has any more."""
        oldest = self.entries.oldest()
        below = notes.entries if oldest is None else oldest
        self._run("DELETE FROM streamscore_groups WHERE last_entry < $1", below)

    # The journal.

    def write_page(self, notes: Notes, page: Parcel) -> None:
        """Add the next page."""
        notes.last_page += 1
        self._run("INSERT INTO streamscore_journal VALUES ($1, $2, $3, $4)", notes.last_page, *page)

    def journal(self, after: int, most: int) -> list[Listed]:
        """The first pages after this one that have not been deleted."""
        query = """SELECT number, kind, length(data) FROM streamscore_journal
            WHERE number > $1 ORDER BY number LIMIT $2"""
        return list(map(Listed._make, self._run(query, after, most)))

    def pages(self, first: int, last: int) -> list[Parcel]:
        """The same pages themselves."""
        query = """SELECT kind, header, data FROM streamscore_journal
            WHERE number BETWEEN $1 AND $2 ORDER BY number"""
        return list(map(Parcel._make, self._run(query, first, last)))

    def delete_pages(self, last: int) -> Iterator[None]:
        """Delete the pages up to this one, a few at a time."""
        while old := [page for page in self.journal(0, _PAGES_PER_DELETE) if page.number <= last]:
            self._run("DELETE FROM streamscore_journal WHERE number <= $1", old[-1].number)
            yield

    # Checkpoints.

    def put_checkpoint(self, checkpoint: Checkpoint, pieces: list[memoryview]) -> Iterator[None]:
        """Write a saved monitor piece by piece. It counts only once the notes name it."""
        statement = """INSERT INTO streamscore_checkpoints VALUES ($1, $2, $3, $4)
            ON CONFLICT DO NOTHING"""
        for number, piece in enumerate(pieces):
            self._run(statement, checkpoint.position, checkpoint.name, number, piece)
            yield

    def checkpoint(self, wanted: Checkpoint) -> bytes | None:
        """A saved monitor, or None if it has been deleted."""
        rows = self._run(
            "SELECT data FROM streamscore_checkpoints WHERE page = $1 AND name = $2 ORDER BY piece",
            *(wanted.position, wanted.name),
        )
        return b"".join(data for (data,) in rows) if len(rows) == wanted.pieces else None

    def delete_checkpoints(self, kept: Checkpoint) -> Iterator[None]:
        """Delete, piece by piece, those that are less than this one, and so can never be chosen."""
        query = (
            "SELECT page, name, piece FROM streamscore_checkpoints WHERE (page, name) < ($1, $2)"
        )
        for piece in self._run(query, kept.position, kept.name):
            self._run(
                "DELETE FROM streamscore_checkpoints WHERE (page, name, piece) = ($1, $2, $3)",
                *piece,
            )
            yield


def checkpoint_pieces(data: bytes) -> list[memoryview]:
    """A saved monitor as ``put_checkpoint`` takes it."""
    starts = range(0, len(data), _CHECKPOINT_PIECE)
    return [memoryview(data)[start : start + _CHECKPOINT_PIECE] for start in starts]


def first_batch(listed: list[Listed], most_bytes: int) -> list[int]:
    """The numbers of the parcels to take together: the first, and any like it that fit."""
    numbers, size = [listed[0].number], listed[0].size
    for parcel in listed[1:]:
        size += parcel.size
        if size > most_bytes or parcel.kind != listed[0].kind or parcel.kind == MONITOR:
            break
        numbers.append(parcel.number)
    return numbers
