"""What changes as rows arrive. It takes batches and snapshots, gives snapshots, and has no lock."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import numpy as np

from ..kernels.classes import pick_true_and_top
from ..kernels.softmax import log_odds
from ..kernels.types import Array
from .batch import Batch
from .bins import Bins
from .facts import Facts, flags_of_batch, flags_of_rows
from .predictions import binary_losses, by_class, predict
from .row_sums import RowSums, row_sums_of
from .settings import Settings
from .sketch import Sketch
from .snapshot import Snapshot
from .table import tree_reduce


class State:
    """Confusion cells, row sums, sketches and facts, which depend only on the rows added.

    A change builds all four anew and then assigns them, with no call in between. Python handles
    signals only at calls and loops, so Ctrl-C leaves a state as it was or wholly changed.
    """

    __slots__ = ("_cells", "_flags", "_row_sums", "_sketches", "settings")

    def __init__(self, start: Snapshot) -> None:
        self.settings, self._flags, self._cells = start.settings, start.facts.flags(), start.cells
        self._row_sums = start.row_sums.table
        self._sketches, first = [], 0
        for width, max_bins in start.settings.sketch_shapes():
            self._sketches.append(Sketch(start.bins[first : first + width], max_bins))
            first += width

    def snapshot(self, *, scores: bool = True) -> Snapshot:
        """All rows so far. Leaving out the scores spares binning those that wait."""
        self._cells = self._cells.settled()
        bins: tuple[Bins, ...] = ()
        for sketch in self._sketches if scores else ():
            bins += sketch.settled()
        row_sums = RowSums.of(self._row_sums)
        return Snapshot(self.settings, Facts.of(self._flags), self._cells, bins, row_sums)

    def add(self, batch: Batch) -> None:
        """Count checked rows. Nothing of the batch is referred to afterwards."""
        if not batch.is_empty():
            batch, inputs = prepared(self.settings, batch)
            self.add_prepared(batch, inputs)  # A call with a star would give Ctrl-C an opening.

    def add_prepared(self, batch: Batch, inputs: list[tuple[Array, Array]]) -> None:
        """The same for what ``prepared`` gives."""
        settings, sketches = self.settings, self._sketches
        flags = self._flags | flags_of_batch(settings, batch)
        flags |= sum(flags_of_rows(settings, batch, flags))
        if inputs:
            sketches = [
                s.plus(*rows, batch.weights) for s, rows in zip(sketches, inputs, strict=True)
            ]
        cells = self._cells.plus(batch)
        row_sums = self._row_sums + row_sums_of(settings, batch)
        self._cells, self._row_sums, self._sketches, self._flags = cells, row_sums, sketches, flags

    def merge(self, other: Snapshot) -> State:
        """Add the rows of a snapshot that has the same settings."""
        flags, cells = self._flags | other.facts.flags(), self._cells.merged(other.cells)
        theirs = iter(other.bins)
        sketches = [sketch.merged(theirs) for sketch in self._sketches]
        row_sums = self._row_sums + other.row_sums.table
        self._cells, self._row_sums, self._sketches, self._flags = cells, row_sums, sketches, flags
        return self


def merge_snapshots(settings: Settings, snapshots: Iterable[Snapshot]) -> Snapshot:
    """The rows of all ``snapshots``, which have these settings."""
    remaining = iter(snapshots)
    every = itertools.chain([next(remaining, None) or Snapshot.empty(settings)], remaining)
    return tree_reduce(lambda left, right: State(left).merge(right).snapshot(), every)


def prepared(settings: Settings, batch: Batch) -> tuple[Batch, list[tuple[Array, Array]]]:
    """The batch with any predictions and losses made, and each sketch's truth and scores."""
    if batch.scores is None:
        return batch, []
    if settings.task != "multiclass":
        if settings.sums_losses:
            return batch._replace(losses=binary_losses(settings, batch.truth, batch.scores)), []
        return batch, [(batch.truth, batch.scores)] if settings.ranking else []
    batch = batch.without_skipped()
    truth, scores = batch.truth, batch.scores
    assert scores is not None
    images = by_class(scores)[None] if settings.ranking else np.ascontiguousarray(scores)[..., None]
    top, ranks, losses, _ = predict(settings, truth, images, scores.dtype.name)
    predicted = top if batch.predicted is None else batch.predicted
    if not settings.ranking:
        return batch._replace(predicted=predicted, ranks=ranks, losses=losses), []
    (columns,) = images
    batch = batch._replace(predicted=predicted, ranks=ranks, scores=columns.T)
    if settings.score_type == "raw":
        return batch, [(truth, columns.T)]
    if settings.score_type == "logit":
        columns = log_odds(columns, top)
    codes, picked = np.empty((2, len(truth)), np.uint8), np.empty((2, len(truth)), columns.dtype)
    positions = truth.astype(np.int32, copy=False)
    pick_true_and_top(columns.ravel(), positions, top, codes.ravel(), picked.ravel())
    return batch, [(truth, columns.T), (codes.T, picked.T)]
