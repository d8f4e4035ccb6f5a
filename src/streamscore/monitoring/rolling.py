"""A window of the last N rows."""

from __future__ import annotations

import sys
from typing import Any, Generic, Self

from ..accumulators.accumulator import A, Deferred
from ..inputs.intake import Checked, Intake
from ..inputs.tracing import outside_torch_graphs
from ..inputs.vocabulary import Vocabulary
from ..state.batch import Batch
from ..state.labels import Label, whole_number
from ..state.settings import Settings
from .last_rows import LastRows, Row, Window
from .running_pairs import RunningPairs, plain_rows

_ROWS_PER_RECOUNT = 64
"""Following one row's pairs costs about as much as counting this many rows afresh."""
_READS_BEFORE_FOLLOWING = 8
"""Starting to follow them costs about as much as this many reads."""


class _Contents:
    """The rows of a window and, while reads come every few rows, their running pairs."""

    def __init__(self, settings: Settings, limit: int) -> None:
        self.rows = LastRows(limit)
        is_exact = settings.ranking and limit <= (settings.max_bins or limit)
        self._may_follow = settings.task == "binary" and is_exact
        self._pairs: RunningPairs | None = None
        self._few_rows, self._unread_rows, self._close_reads = limit // _ROWS_PER_RECOUNT + 1, 0, 0

    def add(self, batch: Batch) -> None:
        """The intake's sink."""
        newest = batch.counted().nonzero()[0][-self.rows.limit :]
        if not len(newest):
            return
        batch = batch._replace(groups=None, times=None).take(newest)
        pairs = self._set_pairs_aside(len(newest))
        if pairs and (rows := plain_rows(batch)):
            for row in rows:
                pairs.add(row)
        else:
            pairs = None
        self.rows.add(batch)
        self._pairs = pairs

    def add_row(self, row: Row) -> None:
        """Take one plain binary row."""
        if pairs := self._set_pairs_aside(1):
            pairs.add(row)
        self.rows.add_row(row)
        self._pairs = pairs

    def _set_pairs_aside(self, arriving: int) -> RunningPairs | None:
        """The pairs, if still worth following. After Ctrl-C they are gone, and never stale."""
        pairs, self._pairs = self._pairs, None
        self._unread_rows += arriving
        return pairs if self._unread_rows <= self._few_rows else None

    def read(self) -> tuple[Window, float | None]:
        """The rows, and their ROC-AUC if that is at hand."""
        window = self.rows.window()
        if self._pairs is None and self._may_follow:
            self._close_reads = self._close_reads + 1 if self._unread_rows <= self._few_rows else 0
            if self._close_reads >= _READS_BEFORE_FOLLOWING:
                self._close_reads, self._pairs = 0, _pairs_of(window)
        self._unread_rows = 0
        return window, self._pairs.roc_auc() if self._pairs else None


def _pairs_of(window: Window) -> RunningPairs | None:
    rows: list[Row] = []
    for batch in window.rows():
        if (plain := plain_rows(batch)) is None:
            return None
        rows += plain
    return RunningPairs(window.limit, rows)


class Rolling(Generic[A]):
    """Exactly the last ``rows`` rows that count, read as an accumulator like ``template``.

    It stores those rows. For long windows in little memory, use ``Monitor``.

    >>> from streamscore import BinaryMetrics
    >>> recent = Rolling(BinaryMetrics(), rows=2)
    >>> recent.update([1, 0, 1], [0.1, 0.2, 0.9]).window().accuracy()
    1.0
    """

    def __init__(self, template: A, rows: int) -> None:
        self._template, self._limit = template.empty(), whole_number("rows", rows, 1, sys.maxsize)
        self._contents = _Contents(template.settings, self._limit)
        self._intake = Intake(template.settings, Vocabulary(), self._contents.add)

    def reset(self) -> Self:
        """Forget all rows."""
        with self._intake.lock:
            self._contents = _Contents(self._template.settings, self._limit)
            self._intake.restart(Vocabulary(), self._contents.add)
        return self

    @outside_torch_graphs
    def update(
        self, y_true: Any, y_score: Any = None, *, y_pred: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add one row or a batch, as for an accumulator. The oldest rows drop out."""
        with self._intake.lock:
            plain = y_pred is None and sample_weight is None
            if plain and (code := self._intake.code_of_row(y_true, y_score)) is not None:
                self._contents.add_row((code, float(y_score)))
            else:
                self._intake.add(y_true, y_score, y_pred, sample_weight)
        return self

    def window(self) -> A:
        """A new accumulator of the rows in the window."""
        with self._intake.lock:
            self._intake.flush()
            (window, roc_auc), labels = self._contents.read(), self._intake.vocabulary
            deferred = Deferred(self._template.settings, window.rows, labels.negative, roc_auc)
        return self._template.deferring(deferred)

    def __getstate__(self) -> dict[str, Any]:
        with self._intake.lock:
            self._intake.flush()
            window, negative = self._contents.rows.window(), self._intake.vocabulary.negative
        return {
            "template": self._template,
            "rows": self._limit,
            "chunks": [_as_chunk(batch, negative) for batch in window.rows()],
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Rolling.__init__(self, saved["template"], saved["rows"])
        for chunk in saved["chunks"]:
            *arrays, scored_in, negative, ranks, losses = _upgraded(chunk)
            batch = Batch(*arrays)._replace(ranks=ranks, losses=losses, number_format=scored_in)
            self._intake.accept(Checked([batch], negative))


def _as_chunk(b: Batch, negative: Label | None) -> tuple[Any, ...]:
    return b.truth, b.predicted, b.scores, b.weights, b.number_format, negative, b.ranks, b.losses


def _upgraded(chunk: tuple[Any, ...]) -> tuple[Any, ...]:
    """In the first release's pickles a chunk ended early, and had a format with no scores."""
    truth, predicted, scores, weights, number_format, negative, *later = chunk
    if later:
        return chunk
    scored_in = None if scores is None else number_format
    return truth, predicted, scores, weights, scored_in, negative, None, None
