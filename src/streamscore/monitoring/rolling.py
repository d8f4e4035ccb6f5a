"""A window of the last N rows."""

from __future__ import annotations

import itertools
from collections import deque
from typing import Any, Generic, Self

from ..accumulators.accumulator import A
from ..inputs.loose import MOST_LOOSE_ROWS, LooseRows
from ..inputs.reader import Reader
from ..kernels.locks import new_lock
from ..state.batch import Batch
from ..state.settings import Label, whole_number
from ..state.snapshot import Snapshot
from ..state.state import State

_BATCHES_PER_CHUNK = 64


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
        self._limit = whole_number("rows", rows, 1, 2**62)
        self._lock = new_lock()
        self.reset()

    def reset(self) -> Self:
        """Forget all rows."""
        with self._lock:
            self._chunks: deque[Batch] = deque()
            self._unjoined = self._held = 0
            self._negative: Label | None = None
            self._loose = LooseRows(self._template.settings)
        return self

    def update(
        self, y_true: Any, y_score: Any = None, *, y_pred: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add one row or a batch, as for an accumulator. The oldest rows drop out."""
        with self._lock:
            single = y_pred is None and sample_weight is None and isinstance(y_score, float)
            if single and self._loose.keep(y_true, y_score):
                if len(self._loose.scores) >= MOST_LOOSE_ROWS:
                    self._settle()
                return self
            reader = Reader(self._template.settings, y_true, y_score, y_pred, sample_weight)
            self._settle()
            for batch in reader.batches(self._negative):
                self._negative = batch.negative
                self._append(batch.take(batch.counted().nonzero()[0][-self._limit :]))
            self._loose.allow(self._negative)
        return self

    def _settle(self) -> None:
        if self._loose.scores:
            self._loose.hand_over(self._append)

    def _append(self, batch: Batch) -> None:
        chunks = self._chunks
        chunks.append(batch)
        self._held += len(batch.truth)
        self._unjoined += 1
        while self._held > self._limit:
            oldest, excess = chunks.popleft(), self._held - self._limit
            self._held -= min(excess, len(oldest.truth))
            if len(oldest.truth) > excess:
                chunks.appendleft(oldest.take(slice(excess, None)))
        if self._unjoined >= _BATCHES_PER_CHUNK:  # Many tiny batches are slow to read.
            newest = [chunks.pop() for _ in range(min(self._unjoined, len(chunks)))][::-1]
            filled = (batch for batch in newest if len(batch.truth))
            chunks.extend(Batch.join(list(run)) for _, run in itertools.groupby(filled, Batch.kind))
            self._unjoined = 0

    def window(self) -> A:
        """A new accumulator of the rows in the window."""
        state = State(Snapshot.empty(self._template.settings))
        with self._lock:
            self._settle()
            chunks = list(self._chunks)
        for batch in chunks:
            state.add(batch)
        return self._template.holding(state.snapshot())

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            self._settle()
            chunks = [tuple(batch) for batch in self._chunks]
            return {"template": self._template, "rows": self._limit, "chunks": chunks}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Rolling.__init__(self, saved["template"], saved["rows"])
        for batch in itertools.starmap(Batch, saved["chunks"]):
            self._negative = self._negative if batch.negative is None else batch.negative
            self._append(batch)
