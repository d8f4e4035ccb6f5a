"""What the multiclass and multilabel accumulators share: each class is a binary problem."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..kernels.types import NO
from ..state.cells import LabelCells
from ..state.settings import Label, as_label
from ..state.state import State
from .accumulator import Accumulator
from .binary import BinaryMetrics


class OneVsRest(Accumulator):
    """An accumulator with several classes."""

    @property
    def classes(self) -> tuple[Label, ...]:
        """The class labels, in the order of the scores' columns."""
        return self._settings.classes

    def for_class(self, label: Any) -> BinaryMetrics:
        """One class against the rest, for its curves and thresholds. It is a copy.

        Its confusion matrix keeps the predictions as they were made. Multiclass logits appear as
        log-odds, ``logit(softmax(z))``.
        """
        mine = self._settings
        position = mine.positions.get(as_label(label))  # type: ignore[arg-type]
        if position is None:
            raise ValueError(f"{label!r} is not one of the {mine.width} classes")
        settings = BinaryMetrics(
            score_type=mine.score_type,
            threshold=mine.threshold[position] if mine.threshold else None,
            max_bins=mine.max_bins,
            ranking=mine.ranking,
        ).settings
        state = State(settings)
        assert isinstance(state.cells, LabelCells)
        with self._lock:
            whole = self._current()
            cells = whole.cells.one_vs_rest()[position]
            state.cells.flat[:] = cells.ravel()
            state.facts = whole.facts._replace(negative=0 if cells[NO].any() else None)
            state.sketches = [sketch.column(position) for sketch in whole.sketches[:1]]
        return BinaryMetrics._around(state)

    if not TYPE_CHECKING:  # It would make every misspelt name pass a type check.

        def __getattr__(self, name: str) -> Any:
            binary = not name.startswith("_") and hasattr(BinaryMetrics, name)
            hint = f"; take it from one class, as in for_class(label).{name}" if binary else ""
            raise AttributeError(f"{type(self).__name__} has no {name}{hint}", name=name, obj=self)
