"""A Keras 3 metric, for the torch backend."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from typing import Any

from .. import Accumulator, from_bytes
from ..extras import needs

with needs("keras"):
    import keras


@keras.saving.register_keras_serializable(package="streamscore")
class Metrics(keras.metrics.Metric):  # type: ignore[misc]
    """Pass as ``model.compile(metrics=[Metrics(ss.BinaryMetrics())])``.

    Args:
        template: An accumulator with the settings to use.
        metrics: Names as for ``Accumulator.read``. By default the six usual ones.
        prefix: Put before each logged name, to tell several of these in one model apart.

    Attributes:
        accumulator: The rows since Keras last reset its metrics, for reports and plots.
    """

    def __init__(
        self, template: Accumulator, metrics: Iterable[str] | None = None, *, prefix: str = ""
    ) -> None:
        if (backend := keras.backend.backend()) != "torch":
            raise RuntimeError(
                f"streamscore's Keras metric cannot run inside the {backend} backend's compiled "
                "steps. Set KERAS_BACKEND=torch, or pass model.predict's batches to update()"
            )
        super().__init__(name=f"{prefix}streamscore")
        self.accumulator = template.empty()
        self._names = tuple(template.metric_names(metrics))
        self._prefix = prefix

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        if getattr(y_pred, "is_meta", False):  # Keras first traces shapes, with no data.
            return
        if (mask := getattr(y_pred, "_keras_mask", None)) is not None:  # Padded steps.
            weights = keras.ops.convert_to_tensor(1.0 if sample_weight is None else sample_weight)
            sample_weight = mask * weights.reshape(
                weights.shape + (1,) * (mask.ndim - weights.ndim)
            )
        self.accumulator.update(y_true, y_pred, sample_weight=sample_weight)

    def result(self) -> dict[str, float]:
        return {self._prefix + name: self.accumulator.read(name) for name in self._names}

    def reset_state(self) -> None:
        self.accumulator.reset()

    def get_config(self) -> dict[str, Any]:
        template = base64.b64encode(self.accumulator.empty().to_bytes()).decode()
        return {"template": template, "metrics": list(self._names), "prefix": self._prefix}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Metrics:
        return cls(**{**config, "template": from_bytes(base64.b64decode(config["template"]))})
