"""A short cut: single binary rows wait as Python values until there are enough for an array.

It takes only rows that are plainly valid. The general path has the rest, and all errors.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from ..kernels.codes import NO, YES
from ..state.batch import UNWEIGHTED, Batch, Sink
from ..state.labels import Label
from ..state.settings import SCORE_RANGE, Settings

_MOST_ROWS = 4096
"""With this many, the fixed cost of a batch no longer shows."""
_PLACED_ROW = np.dtype([("score", "=f8"), ("group", "=i8"), ("time", "=i8"), ("truth", "u1")])
_pack = struct.Struct("=dqqB").pack


class SingleRows:
    """Rows whose order does not matter wait by label. Those with a group or a time wait in turn."""

    __slots__ = ("_codes", "_high", "_low", "_placed", "_scores", "_scores_of", "_sink")

    def __init__(self, settings: Settings, sink: Sink) -> None:
        self._low, self._high = SCORE_RANGE[settings.score_type]
        self._scores: dict[int, list[float]] = {NO: [], YES: []}
        self._codes = {settings.positive: YES} if settings.task == "binary" else {}
        self._scores_of = {label: self._scores[code] for label, code in self._codes.items()}
        self._placed, self._sink = bytearray(), sink

    def allow(self, negative: Label) -> None:
        """Take rows with this negative label from now on."""
        if self._codes:
            self._codes[negative], self._scores_of[negative] = NO, self._scores[NO]

    def keep(self, label: Any, score: float) -> bool:
        """Keep a row, or return False. This is one append, so it needs no lock."""
        try:
            scores = self._scores_of[label]
        except (KeyError, TypeError):
            return False
        if self._low <= score <= self._high and len(scores) < _MOST_ROWS:
            scores.append(score)
            return True
        return False

    def code_of(self, label: Any, score: Any) -> int | None:
        """The code of a row that is plainly valid, or None."""
        if isinstance(score, float) and self._low <= score <= self._high:
            try:
                return self._codes.get(label)
            except TypeError:  # A list or an array.
                pass
        return None

    def keep_placed(self, code: int, score: float, group: int, time: int) -> None:
        """Keep a valid row with its group's number and its time."""
        if len(self._placed) >= _MOST_ROWS * _PLACED_ROW.itemsize:
            self.flush()
        self._placed += _pack(score, group, time, code)

    def flush(self) -> None:
        """Pass on the rows kept so far, and forget them once they are taken."""
        for code, scores in self._scores.items():
            if scores:
                values = np.array(scores[:], np.float64)  # Other threads may append meanwhile.
                taken, truth = slice(len(values)), np.full((len(values), 1), code, np.uint8)
                self._sink(Batch(truth, None, values[:, None], UNWEIGHTED, number_format="float64"))
                del scores[taken]
        if self._placed:
            rows, none = np.frombuffer(bytes(self._placed), _PLACED_ROW), bytearray()
            values, groups, times, truth = (rows[name].copy() for name in rows.dtype.names or ())
            batch = Batch(truth[:, None], None, values[:, None], UNWEIGHTED, groups, times)
            self._sink(batch._replace(number_format="float64"))
            self._placed = none
