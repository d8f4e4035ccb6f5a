"""All that an accumulator knows about its rows. It takes batches and merges; it has no lock."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..kernels.rows import highest
from ..kernels.softmax import log_odds
from ..kernels.types import NO, NO_CLASS, ROWS, YES, Array, Floats, Ints
from .batch import Batch
from .bins import Bins
from .cells import LabelCells, PairCells
from .settings import BINARY_BINS, Label, Settings
from .sketch import Sketch
from .table import EMPTY, Table, tree_reduce


class Facts(NamedTuple):
    """What is known about the rows beyond their counts."""

    negative: Label | None = None
    """The negative label, once a row has shown it."""
    unscored: bool = False
    """Whether some row came without scores."""
    fractional: bool = False
    """Whether some weight was not a whole number."""
    number_formats: frozenset[str] = frozenset()
    """The formats of the scores, in which a threshold chosen later must be compared."""

    def joined(self, other: Facts) -> Facts:
        """The facts of both sets of rows."""
        if other == self:
            return self
        if None not in (self.negative, other.negative) and self.negative != other.negative:
            raise ValueError(
                f"cannot merge: one side has the negative label {self.negative!r} and the other "
                f"{other.negative!r}, which with the positive label makes three"
            )
        return Facts(
            other.negative if self.negative is None else self.negative,
            self.unscored or other.unscored,
            self.fractional or other.fractional,
            self.number_formats | other.number_formats,
        )


class State:
    """Confusion cells, sketches and facts, which depend only on the rows added.

    A change builds all three anew and then assigns them, with no call in between. Python handles
    signals only at calls and loops, so Ctrl-C leaves a state as it was or wholly changed.
    """

    __slots__ = ("cells", "facts", "settings", "sketches")

    def __init__(self, settings: Settings, cells: Table = EMPTY) -> None:
        self.settings = settings
        self.facts = Facts()
        self.cells = (PairCells if settings.task == "multiclass" else LabelCells)(settings, cells)
        self.sketches = [
            Sketch((Bins(settings.score_type),) * width, max_bins)
            for width, max_bins in sketch_shapes(settings)
        ]

    def add(self, batch: Batch) -> None:
        """Count checked rows. Nothing of the batch is referred to afterwards."""
        if batch.is_empty():
            return
        multiclass = self.settings.task == "multiclass"
        if multiclass and batch.truth.min() == NO_CLASS:
            batch = batch.take(batch.counted().nonzero()[0])
        facts = self.facts.joined(self._facts_of(batch))
        sketches = self.sketches
        if multiclass and batch.scores is not None:
            top = _highest(batch.scores)
            sketches = sketches and self._by_class(batch.truth, batch.scores, top, batch.weights)
            batch = batch._replace(predicted=top) if batch.predicted is None else batch
        elif sketches and batch.scores is not None:
            sketches = [sketches[0].plus(batch.truth, batch.scores, batch.weights)]
        self.cells, self.sketches, self.facts = self.cells.plus(batch), sketches, facts

    def _facts_of(self, batch: Batch) -> Facts:
        weights, fractional = batch.weights, self.facts.fractional
        if len(weights) and not fractional:
            uneven = weights != np.floor(weights)
            fractional = bool(uneven.any() and (uneven & batch.counted()).any())
        negative = batch.negative
        if negative is not None and self.facts.negative is None:
            # It may have been learnt from rows that went to another group or window.
            labels = (codes for codes in (batch.truth, batch.predicted) if codes is not None)
            negative = negative if any(codes.min() == NO for codes in labels) else None
        if batch.scores is None:
            return Facts(negative, True, fractional)
        transformed = self.settings.task == "multiclass" and self.settings.score_type == "logit"
        number_format = "float64" if transformed else batch.number_format
        return Facts(negative, False, fractional, frozenset((number_format,)))

    def _by_class(self, truth: Array, scores: Array, top: Array, weights: Floats) -> list[Sketch]:
        if self.settings.score_type == "logit":
            scores = log_odds(scores, top)
        sketches = [self.sketches[0].plus(truth, scores, weights)]
        if len(self.sketches) == 2:
            own = scores.take(np.arange(0, scores.size, scores.shape[1]) + truth)[:, None]
            sketches.append(self.sketches[1].plus(np.full(own.shape, YES, np.uint8), own, weights))
        return sketches

    def merge(self, other: State) -> None:
        """Add the rows of ``other``, whose contents stay as they are."""
        self.settings.require_same(other.settings, "merge")
        facts = self.facts.joined(other.facts)
        cells = self.cells.merged(other.cells)  # type: ignore[arg-type]
        sketches = list(map(Sketch.merged, self.sketches, other.sketches))
        self.cells, self.sketches, self.facts = cells, sketches, facts

    def settle(self) -> None:
        """Bin the rows that are waiting, and free the room that they took."""
        self.cells.settle()
        for sketch in self.sketches:
            sketch.settled()

    def rows(self) -> int:
        """The number of rows counted."""
        return int(self.cells.whole_rows()[:, ROWS].sum())

    def copy(self) -> State:
        """An independent state of the same rows, with no backlog."""
        twin = State.__new__(State)
        self.cells.settle()
        twin.settings, twin.facts, twin.cells = self.settings, self.facts, self.cells
        twin.sketches = [sketch.copy() for sketch in self.sketches]
        return twin

    def __eq__(self, other: object) -> bool:
        # The number formats are left out: a float32 score equals its float64 copy.
        return (
            isinstance(other, State)
            and self.settings == other.settings
            and self.facts._replace(number_formats=other.facts.number_formats) == other.facts
            and self.cells.table() == other.cells.table()
            and all(
                mine.settled() == theirs.settled()
                for mine, theirs in zip(self.sketches, other.sketches, strict=True)
            )
        )


def _highest(scores: Array) -> Ints:
    if scores.shape[1] >= 64:
        return np.asarray(scores.argmax(axis=1))
    highest(scores.ravel(), top := np.empty(len(scores), np.int64))
    return top


def sketch_shapes(settings: Settings) -> list[tuple[int, int | None]]:
    """The width and ``max_bins`` of each sketch that these settings call for.

    The first has a column per class. Multiclass log loss needs a second, of the score that each
    row gave to its true class.
    """
    if not settings.ranking:
        return []
    limit = settings.max_bins
    shapes = [(settings.width, limit)]
    if settings.task == "multiclass" and settings.score_type != "raw":
        shapes.append((1, limit and max(limit, min(BINARY_BINS, limit * settings.width))))
    return shapes


def merge_states(settings: Settings, states: Iterable[State]) -> State:
    """A new state with the rows of all ``states``."""

    def combine(left: State, right: State) -> State:
        left.merge(right)
        return left

    return tree_reduce(combine, itertools.chain([State(settings)], map(State.copy, states)))
