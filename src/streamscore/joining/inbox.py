"""Emptying the inbox, in transactions that are short enough for callers to wait out."""

from __future__ import annotations

import logging
from collections.abc import Iterator

import numpy as np

from ..inputs.times import SECOND
from .ids import digests
from .index import Index
from .ledger import MONITOR, Ledger, Parcel, first_batch, keys_of
from .matching import Outcome, matched
from .notes import LONG_AGO, JoinCounts, Notes
from .records import unpacked

_BACKDATED = 6 * 3600 * SECOND
"""A prediction that is logged this long after its time is taken for part of a backfill."""
_log = logging.getLogger("streamscore.join")


def match_inbox(ledger: Ledger, last: int | None) -> Iterator[None]:
    """Match the parcels up to the number ``last``. It yields between transactions."""
    index, has_more = Index(ledger.database), last is not None
    while has_more:
        with ledger.locked() as notes:
            if index.is_behind(notes):
                index.catch_up(notes)
            else:
                has_more = _match_next(ledger, notes, index, last or 0)
        if has_more:
            yield


def _match_next(ledger: Ledger, notes: Notes, index: Index, last: int) -> bool:
    """Match the first parcels, and say whether any may be left."""
    records = ledger.records
    if not (listed := ledger.inbox(last, records.per_piece)):
        return False
    numbers = first_batch(listed, records.per_piece * records.entry.itemsize)
    parcels = ledger.take(numbers)
    if parcels[0].kind == MONITOR:
        _match_monitor(ledger, notes, index, parcels[0])
    else:
        events = unpacked((parcel.data for parcel in parcels), records.entry)
        outcome = matched(records, notes, ledger.entries_of(notes, index, events), events)
        ledger.apply(notes, outcome, keys_of(parcels))
        _note_losses_and_backfills(ledger, notes, outcome)
    return len(numbers) < len(listed) or len(listed) == records.per_piece


def _note_losses_and_backfills(ledger: Ledger, notes: Notes, outcome: Outcome) -> None:
    if stale := outcome.counts.stale_predictions:
        _log.warning(
            "%s left out %d predictions from a time whose ids have expired, as they may be repeats",
            *(ledger.database.name, stale),
        )
    added = outcome.added
    is_waiting = added["has_prediction"] & ~added["counted"]
    if (added["logged"] - added["row"]["time"] > _BACKDATED)[is_waiting].any():
        notes.backdated = notes.entries


def _match_monitor(ledger: Ledger, notes: Notes, index: Index, parcel: Parcel) -> None:
    """Pass a monitor on, unless its name has an entry: one like a prediction that has counted."""
    logged, name = parcel.time_and_id()
    entry = np.zeros(1, ledger.records.entry)
    entry["id"], entry["logged"] = digests([f"\0monitor {name}"]), logged
    entry["has_id"] = entry["has_prediction"] = entry["counted"] = True
    entry["row"]["time"] = LONG_AGO
    if (ledger.entries_of(notes, index, entry)["id"] == entry["id"]).all(axis=1).any():
        notes.count(JoinCounts(duplicates=1))
        return
    none = entry[:0]
    ledger.apply(notes, Outcome(entry, none, none, none, JoinCounts()), {})
    ledger.write_page(notes, parcel)
