"""The evidence for a binary comparison of independent rows: a stratified sample of them.

The metrics come from all rows. The sample only says how much single rows move their difference.
Like models differ on few rows, which a plain sample would miss. So rows are sorted into strata, by
their label, the predictions, their weight and how far the scores are apart, and every stratum gets
as many places. Rare ones are kept whole, and so are all rows while they fit.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ..formulas.significance import Effects
from ..kernels.types import Array, Ints
from ..kernels.units import UNIT_BITS, count_strata, draw
from ..state.batch import Batch
from ..state.label_cells import values_and_thresholds
from ..state.settings import Settings
from ..state.state import prepared
from .rows import Prepared, Rows, appended, scrambled
from .terms import Term, row_effects

MOST_ROWS = 1 << 18
"""These take about 7 MB, and give a standard error to within about 1%."""
STRATA = 1 << 13
"""Two models' strata all fit. Any more share places, which costs precision and gives no bias."""
_SLACK = 1.25
"""Rows that have lost their place are dropped once the sample is this many times too large."""
_OUTCOMES, _SIZES = 3, 129
"""Odd numbers above those of the predictions and of the sizes, so that no earlier bit is lost."""
_ROWS_AT_ONCE = 1 << 16
"""So many stay in the cache from one pass to the next."""


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """A row is in the sample while its unit is below its stratum's limit, which only ever falls."""

    settings: Settings
    counts: Ints = dataclasses.field(default_factory=lambda: np.zeros(STRATA, np.int64))
    """All rows seen, by stratum."""
    pieces: tuple[Rows, ...] = ()

    def plus(self, models: Sequence[Prepared]) -> Sample:
        """With these rows too."""
        batches = [batch for batch, _ in models]
        strata, counts = _strata(self.settings, batches), self.counts.copy()
        count_strata(strata, counts)
        first_row, chosen = int(self.counts.sum()), np.empty(len(strata), np.int64)
        chosen = chosen[: draw(strata, first_row, _limits(counts), chosen)]
        drawn = [prepared(self.settings, batch.take(chosen)) for batch in batches]
        rows = Rows.of(self.settings, drawn, scrambled(first_row + chosen), strata[chosen])
        return self._holding(counts, appended(self.pieces, rows))

    def merged(self, other: Sample) -> Sample:
        """A sample of the rows of both."""
        pieces = functools.reduce(appended, other.pieces, self.pieces)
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

    def effects(self, terms: Sequence[Term]) -> Effects:
        """Those of the sampled rows, each of which stands for its share of its stratum."""
        pieces = self.pruned().pieces
        strata = np.concatenate([rows.strata for rows in pieces])
        stands_for = self.counts / np.bincount(strata, minlength=STRATA).clip(min=1)
        return Effects(
            np.concatenate([row_effects(self.settings, rows, terms) for rows in pieces]),
            np.concatenate([rows.weights for rows in pieces]),
            stands_for[strata],
            are_rows=True,
        )


def _limits(counts: Ints) -> Ints:
    """The units below which each stratum fills the same number of places, or has all its rows."""
    occupied = counts.nonzero()[0]
    sizes = np.sort(counts[occupied])
    places = (MOST_ROWS - (sizes.cumsum() - sizes)) / np.arange(len(sizes), 0, -1)
    shares = np.minimum(places.max(initial=0) / counts[occupied], 1.0)
    limits = np.zeros(STRATA, np.int64)
    limits[occupied] = shares * 2.0**UNIT_BITS
    return limits


def _strata(settings: Settings, batches: Sequence[Batch]) -> Array:
    """Each row's stratum."""
    strata, weights = batches[0].truth[:, 0].astype(np.uint16), batches[0].weights
    decided = [values_and_thresholds(settings, batch) for batch in batches]
    scores = [batch.scores[:, 0] for batch in batches if batch.scores is not None]
    # Each model beside the one before it. Round the circle, that is every pair of up to three.
    neighbours = [(scores[i], scores[i - 1]) for i in range(len(scores) <= 2, len(scores))]
    for start in range(0, len(strata), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        some = strata[rows]
        with np.errstate(all="ignore"):  # Scores may be infinite, or too large for float32.
            for values, thresholds in decided:
                some *= _OUTCOMES
                some += values[rows, 0] >= thresholds.item()
            for one, other in neighbours:
                some *= _SIZES
                some += _size_of(one[rows] - other[rows])
            some *= _SIZES
            some += _size_of(weights[rows] if len(weights) else np.ones(1))
        some &= STRATA - 1
    return strata


def _size_of(values: Array) -> Array:
    """A number below 128 that rises by one with each factor of four, from float32's exponent."""
    return (values.astype(np.float32, copy=False).view(np.uint32) << 1 >> 25).astype(np.uint16)
