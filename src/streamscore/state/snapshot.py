"""Everything known about some rows at one moment. All metrics are read from one of these."""

from __future__ import annotations

import dataclasses
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ..kernels.codes import CELLS, HITS, NO, ROWS, SUMS_PER_ROW, UNDECIDED, WEIGHT, YES
from ..kernels.types import Floats
from .bins import Bins
from .cells import Cells, cells_for
from .facts import Facts
from .label_cells import LabelCells
from .pair_sums import PairSums
from .row_sums import BySize, RowSums
from .sets import BinSets
from .settings import Settings

B = TypeVar("B", tuple[Bins, ...], BinSets)

_UNSCORED = "some rows came with y_pred alone; pass y_score with every batch"
_UNNORMALISED = (
    "this needs each row's probabilities to sum to 1, and some did not; divide them by their "
    "sum first"
)


class UnreadableError(ValueError):
    """The settings, or the way in which rows were given, rule this metric out."""


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Readable(Generic[B]):
    """Confusion cells, bins and facts. It never changes, so it needs no lock and no copy."""

    settings: Settings
    facts: Facts
    cells: Cells | PairSums
    bins: B
    """Each class's bins, then any of the true class and the top label. Empty without scores."""
    row_sums: RowSums = dataclasses.field(default_factory=RowSums)

    @property
    def rows(self) -> Any:
        """The number of rows, whatever their weights."""
        return self._total(ROWS).astype(np.int64)

    @property
    def weight(self) -> Any:
        """The summed weight of the rows."""
        return self._total(WEIGHT)

    def _total(self, column: int) -> Any:
        wrong, right = self.cells.whole_rows()[..., column].T
        return wrong + right

    def decided_cells(self) -> Cells | PairSums:
        """The confusion cells, provided that every row has a prediction."""
        # Even with a threshold, as a state that cannot be recounted keeps its undecided rows.
        may_be_undecided = self.settings.score_type == "raw" and self.settings.task != "multiclass"
        if may_be_undecided and self.cells.one_vs_rest()[..., UNDECIDED, :].any():
            raise UnreadableError(
                "raw scores have no default threshold; pass threshold= to the constructor or "
                "y_pred= to update, or choose one now with at_threshold() or best_threshold()"
            )
        return self.cells

    def class_bins(self) -> B:
        """Each class's bins, provided that they hold every row."""
        if not self.settings.ranking:
            reason = "this accumulator keeps none; create it without ranking=False"
        elif self.facts.unscored:
            reason = _UNSCORED
        else:
            return self.bins[: self.settings.width]
        raise UnreadableError(f"this needs the scores of all rows, but {reason}")

    def probability_bins(self) -> B:
        """Each class's bins, provided that the scores say how likely each class is."""
        self._require_probabilities()
        return self.class_bins()

    def _require_probabilities(self) -> None:
        if self.settings.score_type == "raw":
            raise UnreadableError(
                "this needs probabilities or logits, but score_type is 'raw': "
                "such scores give an order and no probability"
            )

    def true_class_bins(self) -> B:
        """In a multiclass task, the score that each row gave to its true class."""
        self.probability_bins()
        if self.facts.unnormalised:
            raise UnreadableError(
                f"{_UNNORMALISED}, or pass average='macro' to judge each class against the rest"
            )
        return self.bins[-2:-1]

    def top_label_bins(self) -> B:
        """In a multiclass task, each row's highest score. It is positive if that class is right."""
        self.probability_bins()
        if self.facts.incomplete:
            raise UnreadableError(
                "this needs each row's highest score, but some rows were saved in format 1, which "
                "has none; count them again, or judge each class against the rest with "
                "average='macro', a name such as calibration_error_macro, or for_class()"
            )
        return self.bins[-1:]

    def loss_weights(self) -> Floats:
        """The weight of the rows in each of ``mean_losses``."""
        if self.settings.task == "multiclass":
            return np.asarray(self.weight)[..., None]
        return np.asarray(self.cells.one_vs_rest()[..., WEIGHT].sum(axis=(-2, -1)))

    def mean_losses(self) -> Floats:
        """With ``ranking=False``: the log loss of each label, or the one of a multiclass task."""
        self._require_probabilities()
        if not self.settings.loss:
            reason = "this accumulator keeps none; create it without loss=False"
        elif self.facts.unscored:
            reason = _UNSCORED
        elif self.facts.incomplete:
            reason = (
                "some were saved in format 1 or taken from one class of a multiclass task, and "
                "have none; count them again, for one class without ranking=False"
            )
        elif self.facts.unnormalised:
            raise UnreadableError(_UNNORMALISED)
        else:
            return self.row_sums.mean_losses(self.loss_weights())
        raise UnreadableError(f"this needs the loss of all rows, but {reason}")

    def true_positives(self, *, by_union: bool) -> BySize:
        """In a multilabel task, those of the rows of each size. See ``RowSums``."""
        cells = self.decided_cells()
        if self.settings.width == 1:
            sums = cells.one_vs_rest()[..., 0, YES, YES, :].reshape(-1, SUMS_PER_ROW)
            sizes = (np.ones(len(sums), np.int64),) * (1 if by_union else 2)
            return BySize(sizes, sums, np.arange(len(sums)), np.shape(self.weight))
        if self.facts.incomplete:
            raise UnreadableError(
                "average='samples' needs each row's own counts, but some rows were saved in "
                "format 1, which has none; count them again, or pass average='micro' or 'macro'"
            )
        return self.row_sums.by_size(self.settings, HITS, by_union=by_union)

    def for_class(self, position: int) -> Self:
        """One class against the rest, as a binary task."""
        settings, sums = (
            self.settings.for_class(position),
            self.cells.one_vs_rest()[..., position, :, :, :],
        )
        cells = LabelCells(settings, sums.reshape(*sums.shape[:-3], CELLS, SUMS_PER_ROW).copy())
        facts, row_sums = self.facts, RowSums(shape=self.row_sums.shape)
        if not settings.sums_losses:
            facts = facts._replace(incomplete=False)
        elif self.settings.task == "multiclass":
            facts = facts._replace(incomplete=True)  # Only the true class's loss is summed.
        else:
            row_sums = self.row_sums.for_label(position)
        return type(self)(settings, facts, cells, self.bins[position : position + 1], row_sums)


class Snapshots(Readable[BinSets]):
    """Many states, for reading. Whatever is read from them has a first axis for the states."""

    __slots__ = ()


class Snapshot(Readable[tuple[Bins, ...]]):
    """One state."""

    __slots__ = ()
    cells: Cells

    @classmethod
    def empty(cls, settings: Settings) -> Snapshot:
        """A snapshot of no rows."""
        bins = (Bins(settings.score_type),) * len(settings.bin_limits)
        return cls(settings, Facts(), cells_for(settings), bins)

    def classes_as_states(self) -> Snapshots:
        """Each class against the rest, as the states of a binary task. That task itself has two."""
        sums, settings = self.cells.one_vs_rest().copy(), self.settings.for_class(0)
        if self.settings.task == "binary":
            sums = np.concatenate([sums[:, ::-1][:, :, [YES, NO, UNDECIDED]], sums])
        cells = LabelCells(settings, sums.reshape(-1, CELLS, SUMS_PER_ROW))
        bins = BinSets.of(settings.score_type, (len(sums), 1), self.bins[: self.settings.width])
        return Snapshots(settings, self.facts, cells, bins)

    def __eq__(self, other: object) -> bool:
        # A float32 score equals its float64 copy, and the oldest format knows nothing of sums.
        if not isinstance(other, Snapshot):
            return False
        are_complete = not (self.facts.incomplete or other.facts.incomplete)
        compared = slice(-1 if self.settings.bins_top_label and not are_complete else None)
        return (
            self.settings == other.settings
            and self.facts.unscored == other.facts.unscored
            and self.facts.fractional == other.facts.fractional
            and self.cells.table() == other.cells.table()
            and self.bins[compared] == other.bins[compared]
            and (not are_complete or self.row_sums.table == other.row_sums.table)
        )
