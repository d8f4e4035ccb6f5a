"""A store's entries, by their numbers. They lie in blocks, as a database's cost is per row."""

from __future__ import annotations

import numpy as np

from ..kernels.types import Array, Ints
from .database import Database, Row, as_json
from .records import Records, concatenated, distinct, unpacked

_BLOCK_BYTES = 1900
"""PostgreSQL moves a longer value out of its row, and SQLite fits two of these on a page."""


class Entries:
    """Block ``n`` has a slot for each number from ``n * per_block`` on. A free one has no id."""

    def __init__(self, database: Database, records: Records) -> None:
        self._run, self._list = database.run, database.dialect.numbers
        self._entry, self.per_block = records.entry, max(1, _BLOCK_BYTES // records.entry.itemsize)
        self._blocks_per_piece = max(1, records.per_piece // self.per_block)

    def at(self, numbers: Ints) -> Array:
        """Those of these entries that are still there."""
        entries = self._in_blocks(distinct(numbers // self.per_block))
        return entries.compress(np.isin(entries["number"], numbers))

    def piece_from(self, number: int) -> Array:
        """The next entries in their order of arrival: as many as a transaction should take."""
        first = number // self.per_block
        query = "SELECT data FROM streamscore_entries WHERE block >= $1 ORDER BY block LIMIT $2"
        entries = self._unpacked(self._run(query, first, 1 + self._blocks_per_piece))
        return entries.compress(entries["number"] >= number)

    def _in_blocks(self, blocks: Ints) -> Array:
        if not len(blocks):
            return np.empty(0, self._entry)
        query = f"""SELECT data FROM {self._list} CROSS JOIN streamscore_entries
            WHERE block = list.value"""
        return self._unpacked(self._run(query, as_json(blocks)))

    def _unpacked(self, rows: list[Row]) -> Array:
        slots = unpacked([data for (data,) in rows], self._entry)
        return slots.compress(slots["has_id"])

    def write(self, entries: Array, removed: Ints) -> None:
        """Put entries under their numbers, and free the slots of others."""
        blocks = distinct(np.append(entries["number"], removed) // self.per_block)
        stored = self._in_blocks(blocks)
        freed = np.zeros(len(removed), self._entry)
        freed["number"] = removed
        contents = concatenated(stored, entries, freed)  # Of two with one number, the later stands.
        block, slot = np.divmod(contents["number"], self.per_block)
        slots = np.zeros((len(blocks), self.per_block), self._entry)
        slots.put(blocks.searchsorted(block) * self.per_block + slot, contents)
        in_use = slots["has_id"].any(axis=1)
        if in_use.any():
            # They go in as one blob, which the database cuts up. Binding each takes far longer.
            self._run(
                f"""INSERT INTO streamscore_entries
                SELECT list.value, substr($2, list.position * $3 + 1, $3) FROM {self._list}
                WHERE true ON CONFLICT (block) DO UPDATE SET data = excluded.data""",
                *(as_json(blocks[in_use]), slots.compress(in_use, 0).tobytes(), slots[0].nbytes),
            )
        if not in_use.all():
            query = (
                f"DELETE FROM streamscore_entries WHERE block IN (SELECT value FROM {self._list})"
            )
            self._run(query, as_json(blocks[~in_use]))

    def oldest(self) -> int | None:
        """A number that no entry is below, or None if there is no entry."""
        ((block,),) = self._run("SELECT min(block) FROM streamscore_entries")
        return None if block is None else int(block) * self.per_block
