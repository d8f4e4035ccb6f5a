"""A short cut: single binary rows wait as packed bytes until there are enough for an array."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from ..kernels.codes import NO, YES
from ..state.batch import UNWEIGHTED, Batch, Sink
from ..state.labels import Label
from ..state.settings import SCORE_RANGE, Settings
from .roster import UNGROUPED

_ROW = np.dtype([("score", "=f8"), ("group", "=i8"), ("time", "=i8"), ("truth", "u1")])
_pack = struct.Struct("=dqqB").pack
_MOST_BYTES = 4096 * _ROW.itemsize
"""With this many rows, the fixed cost of a batch no longer shows."""


class SingleRows:
    """Takes only rows that are plainly valid. The general path has the rest, and all errors."""

    __slots__ = ("_codes", "_high", "_low", "_packed", "_sink")

    def __init__(self, settings: Settings, sink: Sink) -> None:
        self._low, self._high = SCORE_RANGE[settings.score_type]
        self._codes = {settings.positive: YES} if settings.task == "binary" else {}
        self._packed, self._sink = bytearray(), sink

    def allow(self, negative: Label | None) -> None:
        """Take rows with this negative label from now on."""
        if negative is not None and self._codes:
            self._codes[negative] = NO

    def keep(self, label: Any, score: float, group: int = UNGROUPED, time: int = 0) -> bool:
        """Keep a row, or return False."""
        if len(self._packed) >= _MOST_BYTES:
            self.flush()
        if not self._low <= score <= self._high:
            return False
        try:
            self._packed += _pack(score, group, time, self._codes[label])
        except (KeyError, TypeError):
            return False
        return True

    def flush(self) -> None:
        """Pass on the rows kept so far, and forget them once they are taken."""
        if self._packed:
            rows, none = np.frombuffer(bytes(self._packed), _ROW), bytearray()
            scores, groups, times, truth = (rows[name].copy() for name in rows.dtype.names or ())
            self._sink(
                Batch(
                    truth[:, None],
                    None,
                    scores[:, None],
                    UNWEIGHTED,
                    groups,
                    times,
                    None,
                    "float64",
                )
            )
            self._packed = none
