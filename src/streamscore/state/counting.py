"""Rows into a sparse table of confusion cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.codes import SUMS_PER_ROW, WEIGHT
from ..kernels.types import Array, Floats, Ints, Sums
from .table import Table

_SPARSE = 8
"""With more possible keys than this for each row, sorting beats counting every key."""


class Entries(NamedTuple):
    """The keys of some cells, and the row of a batch that counts in each."""

    keys: Array
    rows: Ints | slice

    def weights(self, of_batch: Floats) -> Floats:
        """Each entry's weight, if the batch has any."""
        return of_batch[self.rows] if len(of_batch) else of_batch


def counted(parts: Sequence[tuple[Array, Floats]], size: int) -> Table:
    """The sums at each key below ``size``. With no weights, one column stands for all three."""
    row_keys = np.concatenate([keys for keys, _ in parts]) if len(parts) > 1 else parts[0][0]
    if size <= _SPARSE * len(row_keys):
        distinct, places = None, row_keys
    else:
        distinct, places = np.unique(row_keys, return_inverse=True)
    rows = np.bincount(places)
    used = (rows > 0).nonzero()[0]
    keys = used if distinct is None else distinct[used]
    columns: list[Array] = [rows]
    if any(len(weights) for _, weights in parts):
        weights = np.concatenate([w if len(w) else np.ones(len(k)) for k, w in parts])
        columns = [np.bincount(places, weights), np.bincount(places, weights * weights), rows]
    return Table(keys, np.stack([column[used] for column in columns], axis=1, dtype=float))


def sums_at(places: Array, values: Array, size: int = 0) -> Floats:
    """The sum of the values at each place, for at least ``size`` places."""
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's position among them."""
    lowest, highest = int(keys.min()), int(keys.max())
    if highest - lowest > _SPARSE * len(keys):
        return np.unique(keys, return_inverse=True)
    places, occurs = keys - lowest, np.zeros(highest - lowest + 1, bool)
    occurs[places] = True
    distinct = occurs.nonzero()[0]
    if len(distinct) < len(occurs):
        places = (occurs.cumsum() - 1).take(places)
    return distinct + lowest, places


def as_repeats(sums: Sums) -> Sums:
    """The sums that as many rows of weight 1 would give."""
    return sums[:, WEIGHT, None].repeat(SUMS_PER_ROW, axis=1)
