"""Keras steps on the torch backend, where ``jit_compile`` means ``torch.compile``."""

from __future__ import annotations

from typing import Any

import torch

from ._keras_steps import Steps


class TorchSteps(Steps):
    """The graph breaks at the metric, which runs between two compiled parts."""

    def update(self, y_true: Any, y_pred: Any, weights: Any) -> None:
        if not getattr(y_pred, "is_meta", False):  # Keras first traces shapes, with no data.
            super().update(y_true, y_pred, weights)

    def values(self) -> list[Any]:
        if torch.compiler.is_compiling():  # Each new Python number would compile the step again.
            return list(self._values_as_tensor())
        return super().values()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _values_as_tensor(self) -> torch.Tensor:
        return torch.tensor(super().values(), dtype=torch.float64, device="cpu")
