"""A window of the last N rows."""

from __future__ import annotations

import itertools
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any, Generic, Self

from ..accumulators.accumulator import A
from ..inputs.intake import Checked, Intake
from ..inputs.vocabulary import Vocabulary
from ..state.batch import Batch
from ..state.labels import whole_number
from ..state.snapshot import Snapshot
from ..state.state import State

_BATCHES_PER_CHUNK = 64
"""This many batches are joined into one, because many tiny ones are slow to read."""


class _LastRows:
    """The newest rows that count, in chunks from the oldest on, and then the latest batches."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._chunks: deque[Batch] = deque()
        self._latest: list[Batch] = []
        self._chunk_rows = self._latest_rows = 0

    def add(self, batch: Batch) -> None:
        """The intake's sink."""
        if len(self._latest) >= _BATCHES_PER_CHUNK or self._latest_rows >= self.limit:
            self._join_latest()
        kept = batch.counted().nonzero()[0][-self.limit :]
        rows = len(kept)
        if rows:
            self._latest += [batch._replace(groups=None, times=None).take(kept)]
            self._latest_rows += rows

    def _join_latest(self) -> None:
        self._chunks += [
            Batch.join(list(run)) for _, run in itertools.groupby(self._latest, Batch.kind)
        ]
        self._chunk_rows += self._latest_rows
        self._latest, self._latest_rows = [], 0
        while self._chunk_rows - (oldest := len(self._chunks[0].truth)) >= self.limit:
            del self._chunks[0]
            self._chunk_rows -= oldest

    def batches(self) -> Iterator[Batch]:
        """Exactly the last rows."""
        excess = self._chunk_rows + self._latest_rows - self.limit
        for batch in (*self._chunks, *self._latest):
            if excess < len(batch.truth):
                yield batch.take(slice(max(excess, 0), None))
            excess -= len(batch.truth)


class Rolling(Generic[A]):
    """Exactly the last ``rows`` rows that count, read as an accumulator like ``template``.

    It stores those rows. For long windows in little memory, use ``Monitor``.

    >>> from streamscore import BinaryMetrics
    >>> recent = Rolling(BinaryMetrics(), rows=2)
    >>> recent.update([1, 0, 1], [0.1, 0.2, 0.9]).window().accuracy()
    1.0
    """

    def __init__(self, template: A, rows: int) -> None:
        self._template = template.empty()
        self._rows = _LastRows(whole_number("rows", rows, 1, sys.maxsize))
        self._intake = Intake(template.settings, Vocabulary(), self._rows.add)

    def reset(self) -> Self:
        """Forget all rows."""
        with self._intake.lock:
            self._rows = _LastRows(self._rows.limit)
            self._intake.restart(Vocabulary(), self._rows.add)
        return self

    def update(
        self, y_true: Any, y_score: Any = None, *, y_pred: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add one row or a batch, as for an accumulator. The oldest rows drop out."""
        self._intake.add(y_true, y_score, y_pred, sample_weight)
        return self

    def _chunks(self) -> list[Batch]:
        with self._intake.lock:
            self._intake.flush()
            return list(self._rows.batches())

    def window(self) -> A:
        """A new accumulator of the rows in the window."""
        state = State(Snapshot.empty(self._template.settings))
        for batch in self._chunks():
            state.add(batch)
        return self._template.holding(state.snapshot(), self._intake.vocabulary)

    def __getstate__(self) -> dict[str, Any]:
        chunks = [
            (
                b.truth,
                b.predicted,
                b.scores,
                b.weights,
                b.number_format,
                self._intake.vocabulary.negative,
            )
            for b in self._chunks()
        ]
        return {"template": self._template, "rows": self._rows.limit, "chunks": chunks}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Rolling.__init__(self, saved["template"], saved["rows"])
        for truth, predicted, scores, weights, number_format, negative in saved["chunks"]:
            scored_in = None if scores is None else number_format
            batch = Batch(truth, predicted, scores, weights, number_format=scored_in)
            self._intake.accept(Checked([batch], negative))
