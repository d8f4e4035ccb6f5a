"""What the multiclass and multilabel accumulators share: each class is a binary problem."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from ..inputs.vocabulary import Vocabulary
from ..state.labels import Label, as_label
from .accumulator import Accumulator
from .binary import BinaryMetrics


class OneVsRest(Accumulator):
    """An accumulator with several classes."""

    @property
    def classes(self) -> tuple[Label, ...]:
        """The class labels, in the order of the scores' columns."""
        return self.settings.classes

    @property
    def names(self) -> tuple[str, ...]:
        """What reports and plots call each class: its name, or else its label."""
        return self.settings.names or tuple(map(str, self.settings.classes))

    def for_class(self, label: Any) -> BinaryMetrics:
        """One class against the rest, for its curves and thresholds. It is a copy.

        Its confusion matrix keeps the predictions as they were made. Multiclass logits appear as
        log-odds, ``logit(softmax(z))``.
        """
        position = self.settings.positions.get(cast(Label, as_label(label)))
        if position is None:
            raise ValueError(f"{label!r} is not one of the {self.settings.width} classes")
        return BinaryMetrics.holding(self.snapshot().for_class(position), Vocabulary())

    if not TYPE_CHECKING:  # It would make every misspelt name pass a type check.

        def __getattr__(self, name: str) -> Any:
            binary = not name.startswith("_") and hasattr(BinaryMetrics, name)
            hint = f"; take it from one class, as in for_class(label).{name}" if binary else ""
            raise AttributeError(f"{type(self).__name__} has no {name}{hint}", name=name, obj=self)
