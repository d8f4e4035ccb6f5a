"""The evidence for clustered rows, and for several classes: totals in random buckets.

Rows are kept whole while they fit, and each row or cluster is then a unit of its own. Past that,
its number chooses a bucket for it. Buckets are as independent as clusters are, so they serve as
the units from then on, however many clusters there are and however large.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..formulas.significance import Effects
from ..kernels.types import Floats, Ints
from ..kernels.units import UNIT_BITS
from ..state.bins import Bins
from ..state.cells import is_positive_of
from ..state.centroids import Centroids, Points, centroid_shape, float_keys
from ..state.counting import sums_at
from ..state.routes import Routes
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.tables import Tables
from .rows import Prepared, Rows, appended, cell_totals, scrambled
from .terms import Term, row_effects

MOST_BUCKETS, LEAST_BUCKETS = 1024, 32
"""These give a standard error to about 2% and 13%. Intervals and p-values allow for that."""
_MOST_CELLS = 1 << 20
"""With more occupied cells in all, which take 17 MB, the buckets of cells are halved."""
_MOST_ROWS, _WANTED_ROWS, _LEAST_ROWS = 200_000, 1 << 14, 256
_USUAL_ENTRIES, _MOST_ENTRIES = 1 << 21, 1 << 24
"""Each model's whole rows take 10 MB, or up to 84 MB if that is what it takes to keep enough."""


class Totals(NamedTuple):
    """One model's rows in each bucket. A bucket is one of fewer, if its low bits agree."""

    cells: Tables
    centroids: tuple[Centroids, ...]
    """For each set of bins."""


@dataclasses.dataclass(frozen=True, eq=False)
class Buckets:
    """Every row is either in a piece or in the totals."""

    settings: Settings
    is_clustered: bool
    rows_seen: int = 0
    pieces: tuple[Rows, ...] = ()
    weights: Floats = dataclasses.field(default_factory=lambda: np.zeros(MOST_BUCKETS))
    totals: tuple[tuple[Totals, ...], ...] = ()
    """For each model. A merge leaves a set of them from either side, until they are ``settled``."""

    def plus(self, models: Sequence[Prepared]) -> Buckets:
        """With these rows too."""
        batch = models[0][0]
        seen = self.rows_seen + len(batch.truth)
        numbers = np.arange(self.rows_seen, seen) if batch.groups is None else batch.groups
        rows = Rows.of(self.settings, models, scrambled(numbers))
        return dataclasses.replace(self, rows_seen=seen, pieces=appended(self.pieces, rows))

    def merged(self, other: Buckets) -> Buckets:
        """The rows of both."""
        if not self.is_clustered:  # Both numbered their rows from 0, but they are different rows.
            other = other._renumbered(scrambled(np.array([~self.rows_seen])).item())
        return Buckets(
            self.settings,
            self.is_clustered,
            self.rows_seen + other.rows_seen,
            functools.reduce(appended, other.pieces, self.pieces),
            self.weights + other.weights,
            self.totals + other.totals,
        )

    def _renumbered(self, by: int) -> Buckets:
        def rolled(totals: Totals) -> Totals:
            order = np.roll(np.arange(len(totals.cells)), by % len(totals.cells))
            centroids = tuple(each.rolled(by) for each in totals.centroids)
            return Totals(totals.cells.summed(Routes.picking(order)), centroids)

        return dataclasses.replace(
            self,
            pieces=tuple(r._replace(units=(r.units + by) % 2**UNIT_BITS) for r in self.pieces),
            weights=np.roll(self.weights, by % MOST_BUCKETS),
            totals=tuple(tuple(map(rolled, models)) for models in self.totals),
        )

    @property
    def is_unsettled(self) -> bool:
        """Whether it has outgrown its room."""
        whole_rows = sum(rows.size for rows in self.pieces)
        return whole_rows > most_whole_rows(self.settings) or len(self.totals) > 1

    def settled(self, snapshots: Sequence[Snapshot]) -> Buckets:
        """With all rows in one set of totals, given each model's snapshot of them."""
        weights = self.weights + sum(_by_bucket(r.units, r.weights) for r in self.pieces)
        totals = tuple(
            Totals(self._cells(model), tuple(self._centroids(model, snapshot)))
            for model, snapshot in enumerate(snapshots)
        )
        return dataclasses.replace(self, pieces=(), weights=weights, totals=(totals,))

    def _cells(self, model: int) -> Tables:
        parts = [models[model].cells for models in self.totals]
        count = min(map(len, parts), default=MOST_BUCKETS)
        parts = [_in_fewer(part, count) for part in parts]
        for rows in self.pieces:
            blocks = rows.blocks()
            parts += [b.cells(self.settings, model, b.units & count - 1, count) for b in blocks]
        cells = _in_fewer(Tables.joined(parts), count)
        while len(cells.keys) > _MOST_CELLS and len(cells) > LEAST_BUCKETS:
            cells = _in_fewer(cells, len(cells) // 2)
        return cells

    def _centroids(self, model: int, snapshot: Snapshot) -> Iterator[Centroids]:
        shape = centroid_shape(len(snapshot.bins)) if snapshot.bins else ()
        for index, bins in enumerate(snapshot.bins):
            yield Centroids.of(self._points(model, index, bins), bins, shape)

    def _points(self, model: int, index: int, bins: Bins) -> Iterator[Points]:
        """All that is known of one set of a model's scores."""
        for models in self.totals:
            yield models[model].centroids[index].points()
        for rows in self.pieces:
            *_, sides, scores = rows.models[model]
            keys = float_keys(scores[:, index], bins)
            yield Points(keys, sides[:, index], rows.weights, rows.units)

    def effects(self, terms: Sequence[Term], position: int | None = None) -> Effects:
        """Those of each row, cluster or bucket. Given a class, also their weight of it."""
        if self.totals:
            return self._effects_of_buckets(terms, position)
        rows = Rows.joined(self.pieces)
        effects = row_effects(self.settings, rows, terms)
        positives = None if position is None else rows.positives(position)
        if not self.is_clustered:
            return Effects(effects, rows.weights, are_rows=True, positives=positives)
        _, clusters = np.unique(rows.units, return_inverse=True)
        return Effects(
            sums_at(clusters, effects),
            sums_at(clusters, rows.weights),
            positives=None if positives is None else sums_at(clusters, positives),
        )

    def _effects_of_buckets(self, terms: Sequence[Term], position: int | None) -> Effects:
        effects = [part for term in terms for part in self._in_totals(term)]
        weights, positives = [self.weights], []
        if position is not None:
            is_positive = functools.partial(is_positive_of, self.settings, position)
            positives = [cell_totals(models[0].cells, is_positive) for models in self.totals]
        if self.pieces:
            rows = Rows.joined(self.pieces)
            effects.append(_by_bucket(rows.units, row_effects(self.settings, rows, terms)))
            weights.append(_by_bucket(rows.units, rows.weights))
            if position is not None:
                positives.append(_by_bucket(rows.units, rows.positives(position)))
        count = min(map(len, effects + weights + positives))

        def total(parts: list[Floats]) -> Floats:
            return sum((part.reshape(-1, count).sum(axis=0) for part in parts), np.zeros(count))

        used = total(weights) > 0
        return Effects(
            total(effects)[used],
            total(weights)[used],
            positives=None if position is None else total(positives)[used],
        )

    def _in_totals(self, term: Term) -> Iterator[Floats]:
        """Each bucket's effect through the cells, and through each set of bins."""
        influence = term.influence
        for models in self.totals:
            cells, centroids = models[term.model]
            if influence.uses_cells:
                yield term.sign * cell_totals(cells, influence.of_cells)
            for index in influence.sets:
                of_scores = functools.partial(influence.of_scores, index)
                yield term.sign * centroids[index].totals(of_scores, term.snapshot.bins[index])


def most_whole_rows(settings: Settings) -> int:
    """The number of rows that are kept whole. It is lower the more entries a row has."""
    entries = max(len(settings.bin_limits), 1 if settings.task == "multiclass" else settings.width)
    wanted = min(_WANTED_ROWS, _MOST_ENTRIES // entries)
    return max(min(_USUAL_ENTRIES // entries, _MOST_ROWS), wanted, _LEAST_ROWS)


def _by_bucket(units: Ints, values: Floats) -> Floats:
    return sums_at(units & MOST_BUCKETS - 1, values, MOST_BUCKETS)


def _in_fewer(cells: Tables, count: int) -> Tables:
    """The sums of the tables whose positions agree in their low bits."""
    if len(cells) == count:
        return cells
    sources = np.arange(len(cells)).reshape(-1, count).T
    return cells.summed(Routes(sources.ravel(), np.arange(count + 1) * sources.shape[1]))
