"""A Keras 3 metric, for the torch and JAX backends."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .. import Accumulator, Readout, from_bytes
from ..extras import needs
from ._callers import calls_under_way
from ._keras_steps import Steps

with needs("keras"):
    import keras

F = TypeVar("F", bound=Callable[..., Any])


def _outside_torch_graphs(method: F) -> F:
    if keras.backend.backend() != "torch":
        return method
    import torch

    return torch.compiler.disable(method)  # type: ignore[no-any-return, no-untyped-call]


@keras.saving.register_keras_serializable(package="streamscore")
class Metrics(keras.metrics.Metric):  # type: ignore[misc]
    """Pass as ``model.compile(metrics=[Metrics(ss.BinaryMetrics())])``.

    An undefined metric is logged as its worst value, as Keras's callbacks take a NaN for the best.

    Args:
        template: An accumulator with the settings to use.
        metrics: Names or functions, as for ``Readout``. By default the six usual ones.
        prefix: Put before each logged name, to tell several of these on one output apart.

    Attributes:
        names: The metrics' names, after the prefix.
        logged_names: Their keys in the logs, which differ where the model has such names already.
    """

    def __init__(self, template: Accumulator, metrics: Any = None, *, prefix: str = "") -> None:
        super().__init__(name=f"{prefix}streamscore")
        if isinstance(metrics, Iterable) and not isinstance(metrics, str | Mapping):
            metrics = list(metrics)
        readout = Readout(template, metrics)
        self._template, self._wanted, self._prefix = template.empty(), metrics, prefix
        self.names = self.logged_names = tuple(prefix + name for name in readout.names)
        self._steps = self._steps_for_the_backend(template, readout)

    def _steps_for_the_backend(self, template: Accumulator, readout: Readout) -> Steps:
        backend = keras.backend.backend()
        if backend == "torch":
            from ._keras_torch import TorchSteps

            return TorchSteps(template, readout)
        if backend == "jax":
            from ._keras_jax import JaxSteps

            batches = self.add_variable((), "zeros", dtype="int32", name="batches")
            return JaxSteps(template, readout, batches)
        raise RuntimeError(
            f"streamscore's Keras metric cannot run on the {backend} backend. Set KERAS_BACKEND "
            "to torch or jax, or pass model.predict's batches to update()"
        )

    @property
    def accumulator(self) -> Accumulator:
        """The rows since Keras last reset its metrics, for reports and plots."""
        return self._steps.accumulator()

    @_outside_torch_graphs
    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        self._choose_names()
        if (mask := self._steps.mask_of(y_pred)) is not None:
            sample_weight = _without_padding(sample_weight, mask)
        self._steps.update(y_true, y_pred, sample_weight)

    def result(self) -> dict[str, Any]:
        return dict(zip(self.logged_names, self._steps.values(), strict=True))

    def reset_state(self) -> None:
        self._steps.reset()

    def stateless_result(self, metric_variables: list[Any]) -> Any:
        for batches in metric_variables:
            self._steps.follow(batches)
        return super().stateless_result(metric_variables)

    def stateless_reset_state(self) -> list[Any]:
        return [keras.ops.zeros(variable.shape, variable.dtype) for variable in self.variables]

    def _choose_names(self) -> None:
        """Keras pours all metrics' values into one dict, where equal names would overwrite."""
        if (place := _place_in_a_model()) is None:
            return
        output, in_model = place
        ours = [metric for metric in in_model if isinstance(metric, Metrics)]
        others = [metric for metric in ours if metric is not self]
        if len(others) < len(ours) - 1:
            raise ValueError("one Metrics would mix the rows of its uses; make one for each")
        start = f"{output}_" if output else ""
        names = self.names
        if any(set(names) & set(other.names) for other in others):
            names = tuple(start + name for name in names)
        of_keras = {start + metric.name for metric in in_model if metric not in ours}
        names = tuple(f"streamscore_{name}" if name in of_keras else name for name in names)
        for earlier in ours[: ours.index(self)] if self in ours else ():
            if shared := sorted(set(names) & set(earlier.logged_names)):
                raise ValueError(f"two Metrics would log {shared[0]!r}; give one a prefix=")
        self.logged_names = names

    def get_config(self) -> dict[str, Any]:
        return {
            "template": base64.b64encode(self._template.to_bytes()).decode(),
            "metrics": keras.saving.serialize_keras_object(self._wanted),
            "prefix": self._prefix,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Metrics:
        template = from_bytes(base64.b64decode(config["template"]))
        metrics = keras.saving.deserialize_keras_object(config["metrics"])
        return cls(**{**config, "template": template, "metrics": metrics})


def _place_in_a_model() -> tuple[str | None, list[Any]] | None:
    """The output that is being scored, if there are several, and all that were compiled with it."""
    calls = calls_under_way(keras.metrics.Metric, "update_state")
    callers = {type(call["self"]).__name__: call["self"] for call in calls}
    if not {"MetricsList", "CompileMetrics"} <= callers.keys():
        return None
    return callers["MetricsList"].output_name, callers["CompileMetrics"].metrics


def _without_padding(weights: Any, mask: Any) -> Any:
    """A weight for each position, from one for each position or sequence, or from none."""
    weights = keras.ops.convert_to_tensor(1.0 if weights is None else weights)
    shape = (*weights.shape, *[1] * (mask.ndim - weights.ndim))
    if all(length == 1 for length in shape[mask.ndim :]):
        shape = shape[: mask.ndim]
    return mask * weights.reshape(shape)
