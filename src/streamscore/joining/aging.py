"""What time does to a store's entries. Each job yields between its transactions."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..kernels.types import Array
from .index import sweep
from .ledger import Ledger
from .matching import expired, ripened
from .notes import LONG_AGO, Notes

_STALE_IDS = 0.25
"""The share of the index that may point to entries that are gone."""


def ripen(ledger: Ledger, before: int, wall: Callable[[], int]) -> Iterator[None]:
    """Count the predictions from before this time. They are in order, but for backfills."""
    start, is_done = ledger.notes().ripened, False
    while not is_done:
        with ledger.locked() as notes:
            entries, now = ledger.entries.piece_from(start), wall()
            is_waiting = entries["has_prediction"] & ~entries["counted"]
            is_old = np.minimum(entries["row"]["time"], entries["logged"]) < before
            ripe = entries.compress(is_waiting & is_old)
            ledger.apply(notes, ripened(ledger.records, notes, ripe, now), {})
            # One that a wrong clock put in the future is passed, and ripens as it expires.
            is_young = is_waiting & ~is_old & ~_are_from_the_future(entries, notes, now)
            is_over = (entries["logged"] < before) | (is_waiting & is_old)
            passed = entries["number"][is_over & (is_young.cumsum() == 0)]
            if start == notes.ripened and len(passed):
                notes.ripened = passed.item(-1) + 1
        start = int(entries["number"].max(initial=start)) + 1
        is_past_them = is_young.any() and not len(ripe) and start >= notes.backdated
        is_done = not len(entries) or bool(is_past_them)
        yield


def expire(ledger: Ledger, before: int, wall: Callable[[], int]) -> Iterator[None]:
    """Forget the entries up to the first that was logged since this time.

    So those of a clock that was behind stay as long as the entries that came before them.
    """
    start, is_done = 0, False
    while not is_done:
        with ledger.locked() as notes:
            entries, now = ledger.entries.piece_from(start), wall()
            is_old = entries["logged"] < before
            is_young = ~is_old & ~_are_from_the_future(entries, notes, now)
            old = entries.compress(is_old & (is_young.cumsum() == 0))
            ledger.apply(notes, expired(ledger.records, notes, old, now), {})
            _note_forgotten(notes, old, before)
            if is_done := not len(entries) or bool(is_young.any()):
                ledger.forget_groups(notes)
        start = int(entries["number"].max(initial=start)) + 1
        yield


def sweep_index(ledger: Ledger) -> Iterator[None]:
    """That reads the whole tree, so it waits until there is much to gain."""
    notes = ledger.notes()
    below = min(notes.expired, notes.indexed)
    if below - notes.swept > _STALE_IDS * (notes.indexed - notes.swept):
        yield from sweep(ledger.database, below, ledger.entries.per_block)
        with ledger.locked() as notes:
            notes.swept = max(notes.swept, below)


def _are_from_the_future(entries: Array, notes: Notes, now: int) -> Array:
    is_ahead: Array = entries["logged"] > now + notes.max_ahead
    return is_ahead


def _note_forgotten(notes: Notes, entries: Array, before: int) -> None:
    times = entries["row"]["time"][entries["has_prediction"]].clip(max=before)
    times = times[times != LONG_AGO]  # That of a logged monitor.
    notes.forgotten_from = int(times.min(initial=notes.forgotten_from))
    notes.forgotten_until = int(times.max(initial=notes.forgotten_until))
    notes.expired = int((entries["number"] + 1).max(initial=notes.expired))
