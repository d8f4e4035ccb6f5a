"""Keras steps on the JAX backend, which are traced once and then run ahead of Python."""

from __future__ import annotations

from typing import Any

import jax
import keras
import numpy as np
from jax.experimental import io_callback
from numpy.typing import NDArray

from .. import Accumulator, Readout
from ._callers import calls_under_way
from ._keras_steps import Steps


class JaxSteps(Steps):
    """A compiled step calls back to the host, once with its rows and once for the values.

    The metric's one variable counts the batches. Each callback takes it from the one before, which
    keeps them in order on any number of devices, and a count of 0 tells the host to start afresh.
    """

    def __init__(self, template: Accumulator, readout: Readout, batches: keras.Variable) -> None:
        super().__init__(template, readout)
        self._batches = batches
        self._batches_on_host = 0
        self._error: Exception | None = None

    def accumulator(self) -> Accumulator:
        self._wait()
        return super().accumulator()

    def mask_of(self, y_pred: Any) -> Any:
        mask = _mask_on(y_pred)
        has_positions = np.ndim(y_pred) > 2
        return _mask_lost_in_training(y_pred) if mask is None and has_positions else mask

    def update(self, y_true: Any, y_pred: Any, weights: Any) -> None:
        arguments = self._batches.value, y_true, y_pred, weights
        if _is_traced(arguments):
            count = jax.ShapeDtypeStruct((), np.int32)
            arguments = jax.lax.stop_gradient(arguments)
            self._batches.assign(io_callback(self._update_in_a_step, count, *arguments))
        else:
            self._wait()
            self._batches.assign(self._update_on_host(*arguments))

    def values(self) -> list[Any]:
        batches = self._batches.value
        if _is_traced(batches):
            values = jax.ShapeDtypeStruct((len(self._readout.names),), np.float32)
            return list(io_callback(self._values_in_a_step, values, batches))
        self._wait()
        return super().values()

    def follow(self, batches: Any) -> None:
        if not _is_traced(batches):
            self._wait()
            self._follow(int(batches))

    def reset(self) -> None:
        try:
            self._wait()
        finally:
            self._batches.assign(0)
            self._follow(0)

    def _wait(self) -> None:
        """Let the steps under way finish, and raise any error that they met."""
        jax.effects_barrier()
        error, self._error = self._error, None
        if error is not None:
            raise error

    def _follow(self, batches: int) -> None:
        if batches == 0:
            super().reset()
            self._batches_on_host = 0
        elif batches != self._batches_on_host:
            raise RuntimeError(
                f"these metric variables are from after {batches} batches, but the rows are kept "
                f"outside them and are those of {self._batches_on_host}; pass on the variables "
                "from the latest update, or those from stateless_reset_state()"
            )

    def _update_on_host(self, batches: Any, y_true: Any, y_pred: Any, weights: Any) -> np.int32:
        self._follow(int(batches))
        super().update(y_true, y_pred, weights)
        self._batches_on_host += 1
        return np.int32(self._batches_on_host)

    # An error in a callback would cost the model its weights, which Keras has donated to the step.
    # So it waits for the next read from Python, and until then the steps log NaN.

    def _update_in_a_step(self, batches: Any, *rows: Any) -> np.int32:
        try:
            return self._update_on_host(np.asarray(batches), *jax.tree.map(np.asarray, rows))
        except Exception as error:
            self._error = self._error or error
            return np.int32(np.asarray(batches))

    def _values_in_a_step(self, batches: Any) -> NDArray[np.float32]:
        try:
            if self._error is None:
                self._follow(int(np.asarray(batches)))
                return np.array(super().values(), np.float32)
        except Exception as error:
            self._error = error
        return np.full(len(self._readout.names), np.nan, np.float32)


def _is_traced(arrays: Any) -> bool:
    return any(isinstance(array, jax.core.Tracer) for array in jax.tree.leaves(arrays))


class _MaskReader(keras.layers.Layer):  # type: ignore[misc]
    """A traced array takes no attribute, and Keras shows its mask only to layers and losses."""

    mask: Any = None

    def call(self, inputs: Any, mask: Any = None) -> Any:
        self.mask = mask
        return inputs

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        return previous_mask


def _mask_on(y_pred: Any) -> Any:
    if not isinstance(y_pred, jax.Array):
        return None
    reader = _MaskReader(autocast=False, name="mask_reader")
    reader(y_pred)
    return reader.mask


def _mask_lost_in_training(y_pred: Any) -> Any:
    """Keras's training step drops its outputs' masks as it takes the gradient.

    So the model is called again. The compiler keeps only the part of that which makes the mask.
    """
    step = next(calls_under_way(keras.Model, "train_step"), None)
    scoring = next(calls_under_way(keras.Model, "compute_metrics"), None)
    if not step or not scoring or type(step["self"]).train_step is not keras.Model.train_step:
        return None
    trainable, non_trainable, *_ = step["state"]
    x, _, _ = keras.utils.unpack_x_y_sample_weight(step["data"])
    again, _ = step["self"].stateless_call(trainable, non_trainable, x)
    outputs = zip(keras.tree.flatten(scoring["y_pred"]), keras.tree.flatten(again), strict=False)
    return next((_mask_on(second) for first, second in outputs if first is y_pred), None)
