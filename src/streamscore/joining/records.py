"""The packed records of a label join. docs/format.md describes them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..kernels.types import Array, Ints
from ..state.settings import Settings

SERVED, COUNTED, RETRACTED = range(3)
"""What a change does: it notes a prediction, counts a row, or takes a counted row out again."""

NO_GROUP = NO_MODEL = 0
NO_SCORES = 255
"""The number format of a row that has only a hard prediction."""

BY_DEFAULT, FIRST_HAND = -(2**63), -(2**63) + 1
"""The ``label_time`` of a label that stands in for a missing one, and of any but a correction.
The label with the latest time stands."""

_PIECE_ROWS, _PIECE_BYTES = 1 << 14, 4 << 20
"""One transaction's work. More would hold callers up, and less would be mostly overhead."""


class Records:
    """The three kinds of record, whose widths follow from the settings."""

    def __init__(self, settings: Settings) -> None:
        label = "<i4" if settings.task == "multiclass" else ("u1", (settings.width,))
        self.row = np.dtype(
            [
                ("time", "<i8"),
                ("group", "<i8"),  # The digest of its key.
                ("weight", "<f8"),
                ("format", "u1"),
                ("scores", "<f8", (settings.width,)),
                ("has_predicted", "?"),
                ("predicted", label),
                ("label", label),
            ]
        )
        """What a monitor counts."""
        self.entry = np.dtype(
            [
                ("number", "<i8"),  # Entries are numbered in their order of arrival.
                ("id", "<i8", (2,)),
                ("model", "<i8"),
                ("logged", "<i8"),
                ("label_time", "<i8"),
                ("has_id", "?"),
                ("has_prediction", "?"),
                ("has_label", "?"),
                ("counted", "?"),
                ("row", self.row),
            ]
        )
        """What is known of one id and one model. An event is an entry that is not yet matched."""
        self.change = np.dtype([("kind", "u1"), ("arrival", "<i8"), ("row", self.row)])
        """What the journal tells each monitor to do."""
        self.per_piece = max(1, min(_PIECE_ROWS, _PIECE_BYTES // self.entry.itemsize))

    def changes(self, kind: int, entries: Array, arrival: Array | int) -> Array:
        """The same change for the row of each entry."""
        changes = np.empty(len(entries), self.change)
        changes["kind"], changes["arrival"] = kind, arrival
        _whole(changes["row"])[:] = _whole(entries["row"])
        return changes


def unpacked(blobs: Iterable[bytes], kind: np.dtype[np.void]) -> Array:
    """The records in some blobs, which may be changed."""
    return np.frombuffer(bytearray().join(blobs), kind)


def concatenated(*parts: Array) -> Array:
    """As ``np.concatenate``, which would copy field by field."""
    return unpacked((part.tobytes() for part in parts), parts[0].dtype)


def distinct(numbers: Ints) -> Ints:
    """As ``np.unique``, which hashes in recent releases and takes ten times as long."""
    ordered = np.sort(numbers)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _whole(records: Array) -> Array:
    return records.view(f"V{records.itemsize}")
