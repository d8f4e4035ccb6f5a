"""The join itself, as pure functions of entries: which halves stand, and which rows count.

Records are picked with ``take`` and ``compress``, as indexing would copy them field by field.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels.types import Array, Ints
from .notes import JoinCounts, Notes
from .records import BY_DEFAULT, COUNTED, FIRST_HAND, RETRACTED, SERVED, Records, concatenated

_NONE = -1


class Outcome(NamedTuple):
    """What to do to the entries, what to tell the monitors, and what to add to the counts."""

    added: Array
    updated: Array
    removed: Array
    changes: Array
    counts: JoinCounts


def matched(records: Records, notes: Notes, entries: Array, events: Array) -> Outcome:
    """Take in events, in their order of arrival, given all the entries that have their ids."""
    nameless = events.compress(~events["has_id"])
    at_once = records.changes(SERVED, nameless, nameless["logged"])
    at_once["kind"][nameless["has_label"]] = COUNTED
    # An expired id is forgotten, so a prediction from its time may be a repeat.
    times = events["row"]["time"]
    is_stale = (notes.forgotten_from <= times) & (times <= notes.forgotten_until)
    is_stale &= events["has_id"] & events["has_prediction"]
    events = events.compress(events["has_id"] & ~is_stale)
    if notes.default_label is not None:  # In a backfill, it too gives way to a late label.
        is_default = _every_label(events["row"]["label"] == notes.default_label)
        events["label_time"][is_default & events["has_prediction"] & events["has_label"]] = (
            BY_DEFAULT
        )

    known = concatenated(entries, events)
    ids = _numbered(known["id"][:, 0], known["id"][:, 1])
    predictions = _firsts(_numbered(ids, known["model"]), known["has_prediction"])
    labels = _standing_labels(known, ids)
    lone_labels = np.delete(labels, ids[predictions])
    standing = np.sort(np.append(predictions, lone_labels))
    before, sources = known.take(standing), labels[ids[standing]]
    after = _labelled(before, known, sources)

    is_new = standing >= len(entries)
    # Where labels come for positives only, counting them early would flatter every metric.
    is_due = (is_new & before["has_label"]) | (notes.default_after is None)
    after["counted"] |= after["has_prediction"] & after["has_label"] & is_due
    is_counted = after["counted"] & ~before["counted"]
    is_served = is_new & after["has_prediction"]
    is_relabelled = before["counted"] & _labels_differ(before, after)
    is_changed = is_counted | (after["label_time"] != before["label_time"])
    is_changed |= (after["has_label"] != before["has_label"]) | _labels_differ(before, after)

    arrival = np.maximum(after["logged"], known["logged"][sources])
    counts_now = is_counted | is_relabelled
    changes = concatenated(
        at_once,
        records.changes(SERVED, after.compress(is_served), after["logged"][is_served]),
        records.changes(RETRACTED, before.compress(is_relabelled), arrival[is_relabelled]),
        records.changes(COUNTED, after.compress(counts_now), arrival[counts_now]),
    )
    counts = _moved(entries, after)._replace(
        duplicates=_duplicates(known, ids, predictions, len(entries)),
        stale_predictions=int(is_stale.sum()),
    )
    removed = entries.take(np.delete(np.arange(len(entries)), standing[~is_new]))
    return Outcome(
        after.compress(is_new), after.compress(is_changed & ~is_new), removed, changes, counts
    )


def ripened(records: Records, notes: Notes, entries: Array, now: int) -> Outcome:
    """Count the predictions that have waited long enough: with their label, or the default one."""
    waiting = entries.compress(entries["has_prediction"] & ~entries["counted"])
    if notes.default_label is not None:
        unlabelled = ~waiting["has_label"]
        waiting["row"]["label"][unlabelled] = notes.default_label
        waiting["label_time"][unlabelled], waiting["has_label"] = BY_DEFAULT, True
    ripe, none = waiting.compress(waiting["has_label"]), entries[:0]
    ripe["counted"] = True
    counts = JoinCounts(joined=len(ripe), waiting_predictions=-len(ripe))
    return Outcome(none, ripe, none, records.changes(COUNTED, ripe, now), counts)


def expired(records: Records, notes: Notes, entries: Array, now: int) -> Outcome:
    """Forget entries, once those that can count have counted."""
    last = ripened(records, notes, entries, now)
    predictions, labels = _waiting(entries)
    counts = last.counts._replace(
        waiting_predictions=-predictions,
        waiting_labels=-labels,
        expired_predictions=predictions - last.counts.joined,
        expired_labels=labels,
    )
    return Outcome(entries[:0], entries[:0], entries, last.changes, counts)


def tally(entries: Array) -> JoinCounts:
    """How many entries have counted, and how many wait."""
    return JoinCounts(int(entries["counted"].sum()), *_waiting(entries))


def _waiting(entries: Array) -> tuple[int, int]:
    """The predictions that have not counted, and the labels that have no prediction."""
    predictions = entries["has_prediction"] & ~entries["counted"]
    return int(predictions.sum()), int((entries["has_label"] & ~entries["has_prediction"]).sum())


def _moved(before: Array, after: Array) -> JoinCounts:
    return JoinCounts._make(a - b for a, b in zip(tally(after), tally(before), strict=True))


def _numbered(lows: Ints, highs: Ints) -> Ints:
    """A number from 0 for each distinct pair of words.

    No kernel does this, as every caller would wait while it compiles.
    """
    order = lows.argsort()
    if ((np.diff(lows[order]) == 0) & (np.diff(highs[order]) != 0)).any():
        order = np.lexsort((highs, lows))
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = ((np.diff(lows[order]) != 0) | (np.diff(highs[order]) != 0)).cumsum()
    return numbers


def _lasts(numbers: Ints, positions: Ints) -> Ints:
    """For each number, the last of these positions that has it."""
    lasts = np.full(numbers.max(initial=_NONE) + 1, _NONE)
    lasts[numbers[positions]] = positions
    return lasts


def _firsts(numbers: Ints, chosen: Array) -> Ints:
    """The first chosen position of each number that has one."""
    firsts = _lasts(numbers, chosen.nonzero()[0][::-1])
    return firsts.compress(firsts != _NONE)


def _standing_labels(known: Array, ids: Ints) -> Ints:
    """Where each id's label is: the latest correction, or else the first label to come."""
    positions = known["has_label"].nonzero()[0]
    times = known["label_time"][positions]
    precedence = np.lexsort((np.where(times == FIRST_HAND, -positions, positions), times))
    return _lasts(ids, positions[precedence])


def _labelled(entries: Array, known: Array, sources: Ints) -> Array:
    """The entries, each with the label of its source, if it has one."""
    after, found = concatenated(entries), sources != _NONE
    after["has_label"] = found
    after["label_time"][found] = known["label_time"][sources[found]]
    after["row"]["label"][found] = known["row"]["label"][sources[found]]
    return after


def _labels_differ(before: Array, after: Array) -> Array:
    return ~_every_label(before["row"]["label"] == after["row"]["label"])


def _every_label(holds: Array) -> Array:
    return holds if holds.ndim == 1 else np.asarray(holds.all(axis=1))


def _duplicates(known: Array, ids: Ints, predictions: Ints, first_event: int) -> int:
    """The events that are neither a first prediction, nor a first label, nor a correction."""
    is_given = known["has_label"] & (known["label_time"] != BY_DEFAULT)
    is_news = is_given & (known["label_time"] != FIRST_HAND)
    is_news[predictions] = is_news[_firsts(ids, is_given)] = True
    return int((~is_news[first_event:]).sum())
