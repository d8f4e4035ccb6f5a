"""A label join of format 1, which one process had to itself, as a store of today's format."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..inputs.vote import DECISIVE_LEAD
from ..kernels.types import Array
from ..loading import from_bytes
from ..state.settings import Settings
from ..storage.container import NO_LIMIT
from .database import Database, Row
from .ids import digests, key_digest, key_text
from .index import Index
from .ledger import Ledger, checkpoint_pieces, create, put_notes
from .matching import Outcome, tally
from .notes import LONG_AGO, Checkpoint, Notes
from .records import COUNTED, FIRST_HAND, NO_GROUP, SERVED, Records, concatenated
from .terms import first_notes

_CARRIED_COUNTS = ("expired_predictions", "expired_labels", "duplicates", "stale_predictions")


def migrate_from_version_1(database: Database, check: Callable[[Notes], object]) -> None:
    """Run inside one transaction, so that a crash leaves the file as it was.

    Args:
        database: The file.
        check: Raises if the file does not suit whoever opens it.
    """
    old = {name: json.loads(text) for name, text in database.run("SELECT * FROM notes")}
    saved = b"".join(data for (data,) in database.run("SELECT data FROM checkpoint ORDER BY piece"))
    monitor = from_bytes(saved, NO_LIMIT)
    notes = first_notes(monitor)
    notes.wait, notes.negative = old["wait"], old["negative"]
    notes.forgotten_from, notes.forgotten_until = LONG_AGO, old["forgotten"]
    notes.lead = 0 if notes.negative is None else min(max(old["joined"], 1), DECISIVE_LEAD)
    notes.from_text = monitor.engine.contents().header["from_text"]
    check(notes)
    create(database, notes)

    settings = monitor.template.settings
    ledger, texts = Ledger(database, Records(settings)), list(map(key_text, old["groups"]))
    groups = np.array([NO_GROUP, *map(key_digest, texts)])
    keys = dict(zip(map(str, groups[1:].tolist()), texts, strict=True))
    pieces = checkpoint_pieces(saved)
    notes.checkpoint = Checkpoint(pieces=len(pieces))
    list(ledger.put_checkpoint(notes.checkpoint, pieces))
    index = Index(database)
    for rows in _old_entries(database, ledger.records.per_piece):
        entries, labelled_at = _converted(ledger.records, settings, rows, groups)
        changes = _since_checkpoint(ledger.records, entries, labelled_at, old["checkpointed"])
        ledger.apply(
            notes, Outcome(entries, entries[:0], entries[:0], changes, tally(entries)), keys
        )
        while index.is_behind(notes):
            index.catch_up(notes)
    carried = {name: old[name] for name in _CARRIED_COUNTS}
    notes.counts = notes.counts._replace(joined=old["joined"], **carried)
    put_notes(database, notes)
    drop_version_1(database)


def is_unborn(database: Database) -> bool:
    """Whether the process that made a file of format 1 died before it could put anything in."""
    return not database.run("SELECT 1 FROM checkpoint LIMIT 1")


def drop_version_1(database: Database) -> None:
    """Delete the tables of format 1."""
    for table in ("entries", "notes", "checkpoint"):
        database.run(f"DROP TABLE {table}")


def _old_entries(database: Database, most: int) -> Iterator[list[Row]]:
    query = """SELECT rowid, id, prediction, label, predicted, labelled FROM entries
        WHERE rowid > $1 ORDER BY rowid LIMIT $2"""
    last = 0
    while rows := database.run(query, last, most):
        yield rows
        last = rows[-1][0]


def _converted(
    records: Records, settings: Settings, rows: list[Row], groups: Array
) -> tuple[Array, Array]:
    """The entries, and when each one's label was written."""
    prediction = np.dtype(
        [
            ("time", "<i8"),
            ("group", "<i4"),
            ("format", "u1"),
            ("weight", "<f8"),
            ("scores", "<f8", (settings.width,)),
        ]
    )
    label: Any = "<i8" if settings.task == "multiclass" else ("u1", (settings.width,))
    _, ids, predictions, labels, predicted_at, labelled_at = zip(*rows, strict=True)
    entries = np.zeros(len(rows), records.entry)
    entries["id"], entries["has_id"], entries["label_time"] = digests(list(ids)), True, FIRST_HAND
    entries["has_prediction"] = has_prediction = np.not_equal(predicted_at, np.array(None))
    entries["has_label"] = has_label = np.not_equal(labelled_at, np.array(None))
    entries["counted"] = has_prediction & has_label
    entries["logged"] = np.where(has_prediction, predicted_at, labelled_at)

    found = np.frombuffer(b"".join(filter(None, predictions)), prediction)
    for name in ("time", "format", "weight", "scores"):
        entries["row"][name][has_prediction] = found[name]
    entries["row"]["group"][has_prediction] = groups[found["group"]]
    entries["row"]["label"][has_label] = np.frombuffer(b"".join(filter(None, labels)), label)
    return entries, np.where(has_label, labelled_at, LONG_AGO).astype(np.int64)


def _since_checkpoint(records: Records, entries: Array, labelled_at: Array, saved_at: int) -> Array:
    """What the writes after the last checkpoint did, which format 1 replayed on opening."""
    served = entries[entries["has_prediction"] & (entries["logged"] > saved_at)]
    paired_at = np.maximum(entries["logged"], labelled_at)
    is_paired = entries["counted"] & (paired_at > saved_at)
    return concatenated(
        records.changes(SERVED, served, served["logged"]),
        records.changes(COUNTED, entries[is_paired], paired_at[is_paired]),
    )
