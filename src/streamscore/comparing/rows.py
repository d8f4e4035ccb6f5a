"""Rows that are kept whole, with what every model said of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..kernels.codes import SKIP, WEIGHT, YES
from ..kernels.types import Array, Codes, Floats, Ints
from ..kernels.units import scramble
from ..metrics.influence import Influence
from ..state.batch import UNWEIGHTED, Batch
from ..state.cells import cells_of_states
from ..state.counting import sums_at
from ..state.label_cells import values_and_thresholds
from ..state.settings import Settings
from ..state.tables import Tables

Prepared: TypeAlias = tuple[Batch, list[tuple[Array, Array]]]
"""One model's batch, and the truth and scores for each of its sketches."""

_ENTRIES_AT_ONCE = 1 << 17
"""Working on so many labels or scores at a time takes a few megabytes."""
_SMALL_PIECE = 4096
"""With fewer rows, a piece's calls cost more than its rows do."""


def scrambled(numbers: Ints) -> Ints:
    """The unit that each row's number, or each cluster's hash, stands for."""
    units = np.empty(len(numbers), np.int64)
    scramble(numbers, units)
    return units


def outcome_widths(settings: Settings) -> dict[str, tuple[int, ...]]:
    """The shape of one row in each field of ``Outcomes``. What the settings do not use has none."""
    labels = () if settings.task == "multiclass" else (settings.width,)
    sets = (len(settings.bin_limits),)
    return {
        "predicted": labels,
        "ranks": () if settings.top_k else (0,),
        "losses": labels if settings.sums_losses else (0,),
        "sides": sets,
        "scores": sets,
    }


class Outcomes(NamedTuple):
    """One model's part of some rows.

    What a batch lacked is filled with zeros. Its accumulator refuses the metrics that need it.
    """

    predicted: Array
    ranks: Array
    losses: Floats
    sides: Codes
    """For each set of bins, whether the row is a positive there."""
    scores: Array
    """For each set of bins, on the scale that it has."""

    @classmethod
    def of(cls, settings: Settings, prepared: Prepared) -> Outcomes:
        """A copy of what the cells and the bins are given."""
        batch, inputs = prepared
        widths = outcome_widths(settings)

        def copied(name: str, values: Array | None, dtype: type) -> Array:
            shape = len(batch.truth), *widths[name]
            is_lacking = values is None or 0 in shape
            return np.zeros(shape, dtype) if is_lacking else np.array(values, dtype).reshape(shape)

        if settings.task == "multiclass":
            predicted = copied("predicted", batch.predicted, np.int32)
        else:
            values, thresholds = values_and_thresholds(settings, batch)
            predicted = (values >= thresholds).view(np.uint8)
        sides, scores = copied("sides", None, np.uint8), copied("scores", None, np.float32)
        if inputs:
            sides = np.concatenate([_sides(settings, truth) for truth, _ in inputs]).T
            scores = np.concatenate([columns.T for _, columns in inputs]).T
        ranks, losses = (
            copied("ranks", batch.ranks, np.int32),
            copied("losses", batch.losses, float),
        )
        return cls(predicted, ranks, losses, sides, scores)


def _sides(settings: Settings, truth: Array) -> Codes:
    if truth.ndim == 2:
        return truth.T
    is_class: Array = np.arange(settings.width, dtype=truth.dtype)[:, None] == truth
    return is_class.view(np.uint8)


class Rows(NamedTuple):
    """Never changed. Every array has an entry for each row along its first axis."""

    truth: Array
    weights: Floats
    units: Ints
    """A number that looks random, which the rows of a cluster share. In a sample, its lot."""
    strata: Array
    models: tuple[Outcomes, ...]

    @classmethod
    def of(
        cls,
        settings: Settings,
        models: Sequence[Prepared],
        units: Ints,
        strata: Array | None = None,
    ) -> Rows:
        """A copy of the same rows of each model."""
        batch = models[0][0]
        return cls(
            batch.truth.astype(np.int32 if settings.task == "multiclass" else np.uint8),
            batch.weights.copy() if len(batch.weights) else np.broadcast_to(1.0, len(units)),
            units,
            np.zeros(len(units), np.uint16) if strata is None else strata,
            tuple(Outcomes.of(settings, prepared) for prepared in models),
        )

    @classmethod
    def joined(cls, pieces: Sequence[Rows]) -> Rows:
        """The rows of each piece in turn."""
        if len(pieces) == 1:
            return pieces[0]
        *shared, models = zip(*pieces, strict=True)
        outcomes = (
            Outcomes._make(map(np.concatenate, zip(*model, strict=True)))
            for model in zip(*models, strict=True)
        )
        return cls._make([*map(np.concatenate, shared), tuple(outcomes)])

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.units)

    def take(self, rows: Ints | slice) -> Rows:
        """The chosen rows: a view for a slice, a copy for an index array."""

        def pick(array: Array) -> Array:
            if isinstance(rows, slice):
                return array[rows]
            if not (array.size and array.strides[0]):  # All its rows are the same.
                return np.broadcast_to(array[:1], (len(rows), *array.shape[1:]))
            if array.shape[1:] == (1,):  # NumPy takes from a flat array far more quickly.
                return array.ravel().take(rows)[:, None]
            return array.take(rows, axis=0)

        outcomes = tuple(Outcomes._make(map(pick, model)) for model in self.models)
        return Rows(
            pick(self.truth), pick(self.weights), pick(self.units), pick(self.strata), outcomes
        )

    def blocks(self) -> Iterator[Rows]:
        """All rows, in views whose labels are few enough to work on at once."""
        step = max(_ENTRIES_AT_ONCE * self.size // max(self.truth.size, 1), 1)
        return (self.take(slice(start, start + step)) for start in range(0, self.size, step))

    def cells(self, settings: Settings, model: int, owners: Ints, count: int) -> Tables:
        """The weight in a model's cells for each of ``count`` owners, given each row's."""
        predicted, ranks, losses, _, _ = map(np.ascontiguousarray, self.models[model])
        batch = Batch(
            np.ascontiguousarray(self.truth),
            predicted,
            None,
            UNWEIGHTED if (self.weights == 1).all() else self.weights,
            ranks=ranks if settings.top_k else None,
            losses=losses if settings.sums_losses else None,
        )
        cells = cells_of_states(settings, batch, owners, count)
        return cells.with_sums(cells.sums[:, WEIGHT, None].copy())

    def positives(self, position: int) -> Floats:
        """The weight of each row that truly has this class, and 0 for the others."""
        has_it = self.truth == position if self.truth.ndim == 1 else self.truth[:, position] == YES
        return np.asarray(self.weights * has_it)

    def effects(self, settings: Settings, model: int, influence: Influence) -> Floats:
        """How far each row moves a model's metric."""
        effects, (*_, sides, scores) = np.zeros(self.size), self.models[model]
        if influence.uses_cells:
            each = [b.cells(settings, model, np.arange(b.size), b.size) for b in self.blocks()]
            effects += np.concatenate([cell_totals(cells, influence.of_cells) for cells in each])
        for index in influence.sets:
            counted = sides[:, index] != SKIP
            rows = slice(None) if counted.all() else counted.nonzero()[0]
            own = np.ascontiguousarray(scores[rows, index], np.float64)
            of_rows = influence.of_scores(index, own, sides[rows, index] == YES)
            effects[rows] += self.weights[rows] * of_rows
        return effects


def cell_totals(cells: Tables, of_cells: Callable[[Ints], Array]) -> Floats:
    """Each owner's weighted sum of a function of its cells."""
    return sums_at(cells.owners(), cells.sums[:, WEIGHT] * of_cells(cells.keys), len(cells))


def appended(pieces: tuple[Rows, ...], rows: Rows) -> tuple[Rows, ...]:
    """With these rows too. Small pieces are joined, so that there are never many."""
    while (
        pieces and pieces[-1].size < min(2 * rows.size, _SMALL_PIECE) and rows.size < _SMALL_PIECE
    ):
        pieces, rows = pieces[:-1], Rows.joined([pieces[-1], rows])
    return (*pieces, rows) if rows.size else pieces
