"""The evidence for a binary comparison of independent rows: a stratified sample of them.

The metrics come from all rows. The sample only says how much single rows move their difference.
Like models differ on few rows, which a plain sample would miss. So rows are sorted into strata, by
their label, their weight, the predictions, the score and how far the scores are apart, and every
stratum gets as many places. Rare ones are kept whole, and so are all rows while they fit.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from ..formulas.significance import Effects
from ..kernels.types import Array, Ints
from ..kernels.units import (
    STRATA,
    UNIT_BITS,
    count_and_draw,
    lot_of,
    split_by_gap,
    split_by_level,
    split_by_prediction,
    split_by_weight,
)
from ..state.batch import Batch
from ..state.label_cells import values_and_thresholds
from ..state.settings import Settings
from ..state.state import prepared
from .rows import Prepared, Rows, appended
from .terms import Term, row_effects

MOST_ROWS = 200_000
"""These take about 5 MB, and give a standard error to within about 1%."""
_SLACK = 2.5
"""Rows that have lost their place are dropped once the sample is this many times too large."""
_LEAST_STEP, _MOST_STEP = 1 << 17, 1 << 19
"""The rows that are drawn from at a time: enough to repay the calls, in a few megabytes."""


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """A row is in the sample while its lot is below its stratum's limit, which only ever falls."""

    settings: Settings
    counts: Ints = dataclasses.field(default_factory=lambda: np.zeros(STRATA, np.int64))
    """All rows seen, by stratum."""
    pieces: tuple[Rows, ...] = ()

    def plus(self, models: Sequence[Prepared]) -> Sample:
        """With these rows too."""
        sample, start = self, 0
        while start < len(models[0][0].truth):
            # Rows are drawn by the limits before them, which a longer step would leave too high.
            step = min(max(int(sample.counts.sum()) // 4, _LEAST_STEP), _MOST_STEP)
            sample = sample.drawing_from([b.take(slice(start, start + step)) for b, _ in models])
            start += step
        return sample

    def drawing_from(self, batches: Sequence[Batch]) -> Sample:
        """With those of the rows that are below the present limits."""
        strata, counts = _strata(self.settings, batches), self.counts.copy()
        first_row, chosen = int(counts.sum()), np.empty(len(strata), np.int64)
        chosen = chosen[: count_and_draw(strata, first_row, _limits(counts), counts, chosen)]
        drawn = [prepared(self.settings, batch.take(chosen)) for batch in batches]
        rows = Rows.of(self.settings, drawn, _lots(first_row + chosen), strata[chosen])
        return self._holding(counts, appended(self.pieces, rows))

    def merged(self, other: Sample) -> Sample:
        """A sample of the rows of both."""
        # Both began with the same lots, so the other's rows draw anew, each below its own limit.
        pieces, first_row = self.pieces, int(self.counts.sum())
        shares = _limits(other.counts) / 2.0**UNIT_BITS
        for rows in other.pruned().pieces:
            lots = _lots(first_row + np.arange(rows.size)) * shares[rows.strata]
            pieces = appended(pieces, rows._replace(units=lots.astype(np.int64)))
            first_row += rows.size
        return self._holding(self.counts + other.counts, pieces)

    def _holding(self, counts: Ints, pieces: tuple[Rows, ...]) -> Sample:
        sample = Sample(self.settings, counts, pieces)
        is_too_large = sum(rows.size for rows in pieces) > _SLACK * MOST_ROWS
        return sample.pruned() if is_too_large else sample

    def pruned(self) -> Sample:
        """Without the rows that have lost their place."""
        if self.counts.sum() <= MOST_ROWS:
            return self
        limits, pieces = _limits(self.counts), tuple[Rows, ...]()
        for rows in self.pieces:
            kept = (rows.units < limits[rows.strata]).nonzero()[0]
            pieces = appended(pieces, rows if len(kept) == rows.size else rows.take(kept))
        return Sample(self.settings, self.counts, pieces)

    def effects(self, terms: Sequence[Term], position: int | None = None) -> Effects:
        """Those of the sampled rows, each of which stands for its share of its stratum."""
        rows = Rows.joined(self.pruned().pieces)
        stands_for = self.counts / np.bincount(rows.strata, minlength=STRATA).clip(min=1)
        effects = row_effects(self.settings, rows, terms)
        positives = None if position is None else rows.positives(position)
        return Effects(effects, rows.weights, stands_for[rows.strata], True, positives)


def _lots(row_numbers: Ints) -> Ints:
    return np.asarray(lot_of(row_numbers.astype(np.uint64)), np.int64)


def _limits(counts: Ints) -> Ints:
    """The lots below which each stratum fills the same number of places, or has all its rows."""
    occupied = (counts > 0).nonzero()[0]  # NumPy searches booleans many times faster.
    sizes = np.sort(counts[occupied])
    places = (MOST_ROWS - (sizes.cumsum() - sizes)) / np.arange(len(sizes), 0, -1)
    shares = np.minimum(places.max(initial=0) / counts[occupied], 1.0)
    limits = np.full(STRATA, 2**UNIT_BITS)
    limits[occupied] = shares * 2.0**UNIT_BITS
    return limits


def _strata(settings: Settings, batches: Sequence[Batch]) -> Array:
    """Each row's stratum."""
    strata = batches[0].truth[:, 0].astype(np.uint16)
    for batch in batches:
        values, thresholds = values_and_thresholds(settings, batch)
        split_by_prediction(values.ravel(), thresholds.item(), strata)
    scores = [batch.scores.ravel() for batch in batches if batch.scores is not None]
    pairs = list(itertools.pairwise(scores))
    if len(scores) > 2:  # Neighbours in a circle, which of three models are all the pairs.
        pairs.append((scores[-1], scores[0]))
    for ones, others in pairs:
        split_by_gap(ones, others, strata)
    if scores:  # A good model's few errors lie in the tail of their class.
        split_by_level(scores[0], settings.score_type == "probability", strata)
    split_by_weight(batches[0].weights, strata)
    return strata
