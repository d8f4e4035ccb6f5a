"""Single binary rows, kept in Python lists until there are enough to be worth an array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels.types import NO, YES
from ..state.batch import UNWEIGHTED, Batch
from ..state.settings import SCORE_RANGE, Label, Settings

MOST_LOOSE_ROWS = 4096


class LooseRows:
    """Takes only rows that are plainly valid. The reader deals with the rest, and with errors."""

    __slots__ = ("_codes", "_high", "_low", "_negative", "_truth", "scores")

    def __init__(self, settings: Settings) -> None:
        self._low, self._high = SCORE_RANGE[settings.score_type]
        self._codes = {settings.positive: bytes([YES])} if settings.task == "binary" else {}
        self._negative: Label | None = None
        self._truth = bytearray()
        self.scores: list[float] = []

    def allow(self, negative: Label | None) -> None:
        """Take rows with this negative label from now on."""
        if negative is not None and self._codes:
            self._codes[negative], self._negative = bytes([NO]), negative

    def keep(self, label: Any, score: float) -> bool:
        """Keep a row, or return False."""
        if self._low <= score <= self._high:
            try:
                self._truth += self._codes[label]
            except (KeyError, TypeError):
                return False
            self.scores += (score,)  # Unlike append, this gives Ctrl-C no opening.
            return True
        return False

    def hand_over(self, take: Callable[[Batch], object]) -> None:
        """Pass on the rows kept so far, and forget them once they are taken."""
        truth, scores = np.array(self._truth)[:, None], np.array(self.scores, np.float64)[:, None]
        no_truth = bytearray()
        take(Batch(truth, None, scores, UNWEIGHTED, "float64", self._negative))
        self._truth, self.scores = no_truth, []
