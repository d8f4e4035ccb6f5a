"""A short cut: single rows wait as Python values until there are enough for an array.

It takes only rows that are plainly valid. The general path has the rest, and all errors.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from ..kernels.codes import NO, YES
from ..kernels.rows import MAX_WEIGHT
from ..state.batch import UNWEIGHTED, Batch, Sink
from ..state.labels import Label
from ..state.settings import SCORE_RANGE, Settings

_MOST_ROWS = 4096
"""With this many, the fixed cost of a batch no longer shows."""
_PLACED_ROW = np.dtype([("score", "=f8"), ("group", "=i8"), ("time", "=i8"), ("truth", "u1")])
_pack = struct.Struct("=dqqB").pack
_Kind = tuple[bool, bool, bool]
"""Whether a row lacks a prediction, a score and a weight."""


class SingleRows:
    """Rows with a group or a time wait in turn. The others, in no order, wait by label or kind."""

    __slots__ = (
        "_codes",
        "_high",
        "_low",
        "_others",
        "_placed",
        "_scores",
        "_scores_of",
        "_settings",
        "_sink",
    )

    def __init__(self, settings: Settings, sink: Sink) -> None:
        self._low, self._high = SCORE_RANGE[settings.score_type]
        self._scores: dict[int, list[float]] = {NO: [], YES: []}
        self._codes = {settings.positive: YES} if settings.task == "binary" else {}
        self._scores_of = {label: self._scores[code] for label, code in self._codes.items()}
        self._others: dict[_Kind, list[tuple[Any, ...]]] = {}
        self._placed, self._settings, self._sink = bytearray(), settings, sink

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

    def keep_other(self, label: Any, score: Any, predicted: Any, weight: Any) -> bool:
        """Keep a row that has a hard prediction or a weight, or return False."""
        true_codes = codes = self._codes
        if self._settings.task == "multiclass" and score is None:
            true_codes, codes = self._settings.true_positions, self._settings.positions
        if not (
            (score is None or (isinstance(score, float) and self._low <= score <= self._high))
            and (weight is None or (isinstance(weight, float | int) and 0 < weight <= MAX_WEIGHT))
        ):
            return False
        try:
            row = true_codes[label], None if predicted is None else codes[predicted], score, weight
        except (KeyError, TypeError):
            return False
        rows = self._others.setdefault((predicted is None, score is None, weight is None), [])
        if len(rows) >= _MOST_ROWS:
            return False
        rows.append(row)
        return True

    def _as_batch(self, rows: list[tuple[Any, ...]]) -> Batch:
        truth, predicted, scores, weights = (
            None if values[0] is None else np.array(values, np.float64)
            for values in zip(*rows, strict=True)
        )
        truth, predicted = map(self._as_labels, (truth, predicted))
        assert truth is not None
        batch = Batch(truth, predicted, None, UNWEIGHTED if weights is None else weights)
        return (
            batch
            if scores is None
            else batch._replace(scores=scores[:, None], number_format="float64")
        )

    def _as_labels(self, codes: Any) -> Any:
        if codes is None:
            return None
        return (
            codes.astype(np.int64)
            if self._settings.task == "multiclass"
            else codes.astype(np.uint8)[:, None]
        )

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
        for others in self._others.values():
            if others:
                self._sink(self._as_batch(others))
                del others[:]
        if self._placed:
            rows, none = np.frombuffer(bytes(self._placed), _PLACED_ROW), bytearray()
            values, groups, times, truth = (rows[name].copy() for name in rows.dtype.names or ())
            batch = Batch(truth[:, None], None, values[:, None], UNWEIGHTED, groups, times)
            self._sink(batch._replace(number_format="float64"))
            self._placed = none
