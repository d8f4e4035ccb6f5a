"""Finding entries by the first word of their ids.

An id that is put straight into a large B-tree changes a page of its own, which takes ten times as
long as all else that is done to it. So the latest ids wait in a few blobs, which are searched as
arrays, and join the tree in bulk and in order.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..kernels.types import Ints
from .database import Database, as_json
from .notes import Notes
from .records import distinct

_MOST_RECENT_IDS = 1 << 19
"""So many share the pages of a tree of ten million by the dozen, and are read in milliseconds."""
_MOST_RECENT_BLOBS = 256
_IDS_PER_STEP = 1 << 14
"""What one transaction adds to the tree, or looks through in it."""
_SIEVE_BITS, _SIEVE_FACTOR = 20, 0x2545_F491_4F6C_DD1D
"""A table of one megabyte rules out all but a hundredth of the ids that are not wanted."""


def add_ids(database: Database, notes: Notes, ids: Ints) -> Ints:
    """Note the ids of new entries, and return the numbers that those are to have."""
    first, data = notes.entries, ids.astype("<i8").tobytes()
    database.run("INSERT INTO streamscore_recent_ids VALUES ($1, $2)", first, data)
    notes.entries, notes.recent_blobs = first + len(ids), notes.recent_blobs + 1
    return np.arange(first, notes.entries)


class Index:
    """For use inside the lock on the notes. It keeps what it has read, so drop it after a job."""

    def __init__(self, database: Database) -> None:
        self._run, self._list = database.run, database.dialect.numbers
        self._as_text = database.dialect.as_text
        self._start_at(0)

    def _start_at(self, first: int) -> None:
        self._first, self._recent, self._holes = first, np.empty(0, np.int64), np.empty(0, np.int64)
        self._order: Ints | None = None

    def find(self, notes: Notes, ids: Ints) -> Ints:
        """The numbers of all entries with these ids, and of some that are gone."""
        wanted, recent = distinct(ids), self._recent_ids(notes)
        sieve = np.zeros(1 << _SIEVE_BITS, bool)
        sieve[_holes(wanted)] = True
        likely = sieve.take(self._holes).nonzero()[0]
        is_wanted = wanted.take(wanted.searchsorted(recent[likely]), mode="clip") == recent[likely]
        numbers: Ints = self._first + likely[is_wanted]
        if not (notes.indexed and len(wanted)):
            return numbers
        query = f"SELECT number FROM {self._list} CROSS JOIN streamscore_ids WHERE id = list.value"
        return np.append(numbers, np.array(self._run(query, as_json(wanted)), np.int64))

    def _recent_ids(self, notes: Notes) -> Ints:
        """The id of each entry from ``notes.indexed`` on."""
        if self._first != notes.indexed:
            self._start_at(notes.indexed)
        if (unread := self._first + len(self._recent)) < notes.entries:
            query = "SELECT data FROM streamscore_recent_ids WHERE first >= $1 ORDER BY first"
            more = np.frombuffer(b"".join(data for (data,) in self._run(query, unread)), "<i8")
            self._recent = np.append(self._recent, more)
            self._holes = np.append(self._holes, _holes(more))
        return self._recent

    def is_behind(self, notes: Notes) -> bool:
        """Whether ``catch_up`` must have its turn before any more ids are added."""
        waiting = notes.entries - notes.indexed
        return waiting >= _MOST_RECENT_IDS or notes.recent_blobs >= _MOST_RECENT_BLOBS

    def catch_up(self, notes: Notes) -> None:
        """Add the next of the recent ids to the tree. Any process can go on from here."""
        recent = self._recent_ids(notes)
        if self._order is None:
            self._order = recent.argsort(kind="stable")
        chosen = self._order[notes.indexing : notes.indexing + _IDS_PER_STEP]
        digits = "substr($2, list.position * $3 + 1, $3)"
        self._run(
            f"""INSERT INTO streamscore_ids SELECT list.value,
            CAST({self._as_text.format(digits)} AS bigint) FROM {self._list}""",
            *(as_json(recent[chosen]), *_as_digits(self._first + chosen)),
        )
        notes.indexing += len(chosen)
        if notes.indexing == len(recent):
            self._run("DELETE FROM streamscore_recent_ids")
            notes.indexed, notes.indexing, notes.recent_blobs = notes.entries, 0, 0


def sweep(database: Database, below: int, per_block: int) -> Iterator[None]:
    """Delete the ids of the entries below this number that are gone. It needs no lock."""
    start: int | None = -(2**63)
    while start is not None:
        query = "SELECT id FROM streamscore_ids WHERE id > $1 ORDER BY id LIMIT 1 OFFSET $2"
        ((stop,),) = database.run(query, start, _IDS_PER_STEP) or [(None,)]
        database.run(
            """DELETE FROM streamscore_ids WHERE id BETWEEN $1 AND $2 AND number < $3
            AND number / $4 NOT IN (SELECT block FROM streamscore_entries WHERE block <= $5)""",
            *(start, 2**63 - 1 if stop is None else stop, below, per_block, below // per_block),
        )
        start = stop
        yield


def _as_digits(numbers: Ints) -> tuple[bytes, int]:
    """The numbers in decimal, all of one width, and that width."""
    width = len(str(numbers.max()))
    digits = numbers[:, None] // 10 ** np.arange(width)[::-1] % 10
    return (digits + ord("0")).astype(np.uint8).tobytes(), width


def _holes(ids: Ints) -> Ints:
    return (ids * _SIEVE_FACTOR >> 64 - _SIEVE_BITS) & (1 << _SIEVE_BITS) - 1
