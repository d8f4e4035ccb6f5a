"""Everything known about some rows at one moment. All metrics are read from one of these."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from ..kernels.codes import CELLS, ROWS, SUMS_PER_ROW, UNDECIDED, WEIGHT
from .bins import Bins
from .cells import Cells, LabelCells, cells_for
from .settings import Settings


class UnreadableError(ValueError):
    """The settings, or the way in which rows were given, rule this metric out."""


class Facts(NamedTuple):
    """What is known about the rows beyond their counts."""

    unscored: bool = False
    """Whether some row came without scores."""
    fractional: bool = False
    """Whether some weight was not a whole number."""
    number_formats: frozenset[str] = frozenset()
    """The formats of the scores, in which a threshold chosen later must be compared."""
    unnormalised: bool = False
    """Whether the probabilities of some multiclass row did not add up to 1."""

    def joined(self, other: Facts) -> Facts:
        """The facts of both sets of rows."""
        if other == self:
            return self
        return Facts(
            self.unscored or other.unscored,
            self.fractional or other.fractional,
            self.number_formats | other.number_formats,
            self.unnormalised or other.unnormalised,
        )


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    """Confusion cells, bins and facts. It never changes, so it needs no lock and no copy."""

    settings: Settings
    facts: Facts
    cells: Cells
    bins: tuple[Bins, ...]
    """Each class's bins, and then any of ``true_class_bins``. Empty if scores were left out."""

    @classmethod
    def empty(cls, settings: Settings) -> Snapshot:
        """A snapshot of no rows."""
        columns = sum(width for width, _ in settings.sketch_shapes())
        return cls(settings, Facts(), cells_for(settings), (Bins(settings.score_type),) * columns)

    @property
    def rows(self) -> int:
        """The number of rows, whatever their weights."""
        return int(self.cells.whole_rows()[:, ROWS].sum())

    @property
    def weight(self) -> float:
        """The summed weight of the rows."""
        return float(self.cells.whole_rows()[:, WEIGHT].sum())

    def decided_cells(self) -> Cells:
        """The confusion cells, provided that every row has a prediction."""
        may_be_undecided = self.settings.threshold is None and self.settings.task != "multiclass"
        if may_be_undecided and self.cells.one_vs_rest()[:, :, UNDECIDED].any():
            raise UnreadableError(
                "raw scores have no default threshold; pass threshold= to the constructor or "
                "y_pred= to update, or choose one now with at_threshold() or best_threshold()"
            )
        return self.cells

    def class_bins(self) -> tuple[Bins, ...]:
        """Each class's bins, provided that they hold every row."""
        if not self.settings.ranking:
            reason = "this accumulator keeps none; create it without ranking=False"
        elif self.facts.unscored:
            reason = "some rows came with y_pred alone; pass y_score with every batch"
        else:
            return self.bins[: self.settings.width]
        raise UnreadableError(f"this needs the scores of all rows, but {reason}")

    def probability_bins(self) -> tuple[Bins, ...]:
        """Each class's bins, provided that the scores say how likely each class is."""
        if self.settings.score_type == "raw":
            raise UnreadableError(
                "this needs probabilities or logits, but score_type is 'raw': "
                "such scores give an order and no probability"
            )
        return self.class_bins()

    def true_class_bins(self) -> Bins:
        """In a multiclass task, the score that each row gave to its true class."""
        classes = len(self.probability_bins())
        if self.facts.unnormalised:
            raise UnreadableError(
                "this needs each row's probabilities to sum to 1, and some did not; divide them "
                "by their sum first, or pass average='macro' to judge each class against the rest"
            )
        return self.bins[classes]

    def for_class(self, position: int) -> Snapshot:
        """One class against the rest, as a binary task."""
        settings = self.settings.for_class(position)
        sums = self.cells.one_vs_rest()[position].reshape(CELLS, SUMS_PER_ROW).copy()
        return Snapshot(
            settings, self.facts, LabelCells(settings, sums), self.bins[position : position + 1]
        )

    def __eq__(self, other: object) -> bool:
        # A float32 score equals its float64 copy, and the oldest format knows nothing of sums.
        return (
            isinstance(other, Snapshot)
            and self.settings == other.settings
            and self.facts.unscored == other.facts.unscored
            and self.facts.fractional == other.facts.fractional
            and self.cells.table() == other.cells.table()
            and self.bins == other.bins
        )
