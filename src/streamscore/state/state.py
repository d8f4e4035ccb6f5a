"""What changes as rows arrive. It takes batches and snapshots, gives snapshots, and has no lock."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import numpy as np

from ..kernels.codes import NO_CLASS, YES
from ..kernels.rows import highest, sum_to_one
from ..kernels.softmax import log_odds
from ..kernels.types import Array, Floats, Ints
from .batch import Batch
from .bins import Bins
from .settings import SUM_TOLERANCE, Settings
from .sketch import Sketch
from .snapshot import Facts, Snapshot
from .table import tree_reduce

_LONG_ROW = 64
"""From this many classes on, NumPy's argmax beats our own loop."""


class State:
    """Confusion cells, sketches and facts, which depend only on the rows added.

    A change builds all three anew and then assigns them, with no call in between. Python handles
    signals only at calls and loops, so Ctrl-C leaves a state as it was or wholly changed.
    """

    __slots__ = ("_cells", "_facts", "_sketches", "settings")

    def __init__(self, start: Snapshot) -> None:
        self.settings, self._facts, self._cells = start.settings, start.facts, start.cells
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
        return Snapshot(self.settings, self._facts, self._cells, bins)

    def add(self, batch: Batch) -> None:
        """Count checked rows. Nothing of the batch is referred to afterwards."""
        if batch.is_empty():
            return
        multiclass = self.settings.task == "multiclass"
        if multiclass and batch.truth.min() == NO_CLASS:
            batch = batch.take(batch.counted().nonzero()[0])
        facts, sketches = self._facts.joined(self._facts_of(batch)), self._sketches
        if multiclass and batch.scores is not None:
            top = _highest(batch.scores)
            if sketches:
                sketches = self._by_class(batch.truth, batch.scores, top, batch.weights)
            if batch.predicted is None:
                batch = batch._replace(predicted=top)
        elif sketches and batch.scores is not None:
            sketches = [sketches[0].plus(batch.truth, batch.scores, batch.weights)]
        self._cells, self._sketches, self._facts = self._cells.plus(batch), sketches, facts

    def _facts_of(self, batch: Batch) -> Facts:
        weights, fractional = batch.weights, self._facts.fractional
        if len(weights) and not fractional:
            uneven = weights != np.floor(weights)
            fractional = bool(uneven.any() and (uneven & batch.counted()).any())
        if batch.number_format is None:
            return Facts(True, fractional)
        if self.settings.task != "multiclass" or self.settings.score_type == "raw":
            return Facts(False, fractional, frozenset([batch.number_format]))
        if self.settings.score_type == "logit":  # They are kept as log-odds.
            return Facts(False, fractional, frozenset(["float64"]))
        unnormalised = (
            self.settings.ranking
            and batch.scores is not None
            and not sum_to_one(batch.scores.ravel(), self.settings.width, SUM_TOLERANCE)
        )
        return Facts(False, fractional, frozenset([batch.number_format]), unnormalised)

    def _by_class(self, truth: Array, scores: Array, top: Array, weights: Floats) -> list[Sketch]:
        if self.settings.score_type == "logit":
            scores = log_odds(scores, top)
        sketches = [self._sketches[0].plus(truth, scores, weights)]
        for true_class_sketch in self._sketches[1:]:
            own = scores.take(np.arange(0, scores.size, scores.shape[1]) + truth)[:, None]
            sketches.append(true_class_sketch.plus(np.full(own.shape, YES, np.uint8), own, weights))
        return sketches

    def merge(self, other: Snapshot) -> State:
        """Add the rows of a snapshot that has the same settings."""
        facts, cells = self._facts.joined(other.facts), self._cells.merged(other.cells)
        theirs = iter(other.bins)
        sketches = [sketch.merged(theirs) for sketch in self._sketches]
        self._cells, self._sketches, self._facts = cells, sketches, facts
        return self


def merge_snapshots(settings: Settings, snapshots: Iterable[Snapshot]) -> Snapshot:
    """The rows of all ``snapshots``, which have these settings."""
    remaining = iter(snapshots)
    every = itertools.chain([next(remaining, None) or Snapshot.empty(settings)], remaining)
    return tree_reduce(lambda left, right: State(left).merge(right).snapshot(), every)


def _highest(scores: Array) -> Ints:
    if scores.shape[1] >= _LONG_ROW:
        return np.asarray(scores.argmax(axis=1))
    top = np.empty(len(scores), np.int64)
    highest(scores.ravel(), top)
    return top
