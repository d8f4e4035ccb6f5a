"""How the rows of a Keras step reach an accumulator, and its values the step's logs."""

from __future__ import annotations

from typing import Any

from .. import Accumulator, Readout


class Steps:
    """For steps that run as plain Python. Each backend adds what its compiled steps need."""

    def __init__(self, template: Accumulator, readout: Readout) -> None:
        self._accumulator = template.empty()
        self._readout = readout

    def accumulator(self) -> Accumulator:
        """The rows of all steps that were started since the last reset."""
        return self._accumulator

    def mask_of(self, y_pred: Any) -> Any:
        """Which positions of the sequences are not padding, or None."""
        return getattr(y_pred, "_keras_mask", None)

    def update(self, y_true: Any, y_pred: Any, weights: Any) -> None:
        self._accumulator.update(y_true, y_pred, sample_weight=weights)

    def values(self) -> list[Any]:
        """In the readout's order. Keras's callbacks would keep a NaN as the best value for ever."""
        return list(self._readout.read(self._accumulator, undefined="worst").values())

    def follow(self, batches: Any) -> None:
        """Come into line with the metric's variable, if it has one, as a stateless loop kept it."""

    def reset(self) -> None:
        self._accumulator.reset()
