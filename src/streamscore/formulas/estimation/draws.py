"""Served rows with labels drawn for them many times over, as states that any formula reads."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...kernels.codes import (
    NEGATIVES,
    NO,
    OFFSETS,
    POSITIVES,
    PREDICTIONS,
    ROWS,
    SUMS_PER_ROW,
    UNDECIDED,
    WEIGHT,
    YES,
)
from ...kernels.types import Floats
from ...state.facts import Facts
from ...state.label_cells import RIGHT, WRONG, LabelCells
from ...state.routes import starts_of
from ...state.sets import BinSets
from ...state.snapshot import Snapshot, Snapshots
from ...state.tables import Tables
from ..confusion import Counts
from ..intervals import effective_rows
from . import one_label
from .noise import DRAWS, Noise
from .reference import Fit
from .runs import Labelled, Runs


class Draws:
    """``DRAWS`` ways in which the labels of some served rows could turn out."""

    def __init__(self, served: Snapshot, fit: Fit) -> None:
        self.settings, self.rows, self.reference_rows = served.settings, int(served.rows), fit.rows
        self._is_undecided = bool(served.cells.one_vs_rest()[..., UNDECIDED, :].any())
        totals = served.cells.whole_rows().sum(axis=0)
        self._row_weight = float(served.weight / effective_rows(totals)) if self.rows else 1.0
        self._unknown = [at for at, known in enumerate(fit.classes) if known is None]
        self._classes = _labelled(served, fit)
        self._laid_out: dict[bool, Snapshots] = {}

    def states(self, *, scores: bool) -> Snapshots:
        """A state for each draw. Unless ``scores`` is True, they have no bins."""
        if scores not in self._laid_out:
            self._laid_out[scores] = self._states(lambda by_draw: by_draw, DRAWS, scores)
        return self._laid_out[scores]

    def mean_state(self, *, scores: bool) -> Snapshots:
        """One state, of the rows that are expected."""
        return self._states(lambda by_draw: by_draw.mean(axis=0, keepdims=True), 1, scores)

    def _states(self, combine: Callable[[Floats], Floats], count: int, scores: bool) -> Snapshots:
        cells = LabelCells(self.settings, combine(self._cells()))
        bins = BinSets.of(self.settings.score_type, (count, 0), [])
        if scores:
            bins = self._bins(combine, count)
        return Snapshots(self.settings, Facts(fractional=True), cells, bins)

    def _cells(self) -> Floats:
        """The sums of each draw's cells. They are NaN for a class that the reference lacks."""
        settings, unflagged = self.settings, UNDECIDED if self._is_undecided else NO
        by_class = np.zeros((DRAWS, settings.width, 2, PREDICTIONS))
        for position in self._unknown:
            by_class[:, position][..., [unflagged, YES]] = np.nan
        for position, c in self._classes.items():
            by_class[:, position][..., [unflagged, YES]] = Counts(c.tp, c.fp, c.fn, c.tn).matrix()
        sums = np.zeros((DRAWS, LabelCells.size(settings), SUMS_PER_ROW))
        sums[:, : by_class[0].size, WEIGHT] = by_class.reshape(DRAWS, -1)
        if settings.task == "multiclass":
            whole_rows, counts = sums[:, by_class[0].size :, WEIGHT], Counts.of(by_class).pooled()
            whole_rows[:, WRONG], whole_rows[:, RIGHT] = counts.fp, counts.tp
        sums[..., ROWS] = sums[..., WEIGHT] / self._row_weight
        return sums

    def _bins(self, combine: Callable[[Floats], Floats], count: int) -> BinSets:
        """A bin for each run. Its key is its score's rank, which is all that a ranking needs."""
        lengths = np.zeros(self.settings.width, np.int64)
        lengths[list(self._classes)] = [len(c.positives) for c in self._classes.values()]
        starts, scores = starts_of(lengths), np.empty(lengths.sum())
        sums = np.empty((count, len(scores), SUMS_PER_ROW))
        for position, c in self._classes.items():
            own, positives = slice(*starts[position : position + 2]), combine(c.positives.T)
            scores[own] = c.runs.scores
            sums[:, own, POSITIVES] = positives
            sums[:, own, NEGATIVES] = np.maximum(c.runs.weights - positives, 0.0)
            sums[:, own, OFFSETS] = ~c.runs.is_tie  # Any offset says that the scores differ.
        keys = np.tile(np.sort(scores).searchsorted(scores), count)
        tables = Tables(starts_of(np.tile(lengths, count)), keys, sums.reshape(-1, SUMS_PER_ROW))
        return BinSets(self.settings.score_type, (count, len(lengths)), tables, {})


def _labelled(served: Snapshot, fit: Fit) -> dict[int, Labelled]:
    """By position, the classes that have both served rows and a fit."""
    is_multiclass = served.settings.task == "multiclass"
    # How a row's several labels go together is unknown. One noise for all errs on the wide side.
    runs = {
        position: Runs.of(served, position, known, Noise(position if is_multiclass else 0))
        for position, (bins, known) in enumerate(zip(served.class_bins(), fit.classes, strict=True))
        if len(bins) and known is not None
    }
    if not (is_multiclass and runs):
        return {position: Labelled.drawn(own) for position, own in runs.items()}
    drawn = [Labelled.drawn(own) for own in one_label.adding_up(list(runs.values()))]
    return dict(enumerate(one_label.with_matched_mistakes(drawn)))
