"""Updates inside compiled steps, where arguments stand for values that do not exist yet.

Neither framework is imported here: one that is tracing has been imported by the user.
"""

from __future__ import annotations

import functools
import sys
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..kernels.locks import Lock

F = TypeVar("F", bound=Callable[..., Any])


def outside_torch_graphs(function: F) -> F:
    """Have ``torch.compile`` break its graph here, or it would turn our NumPy into tensor code."""

    @functools.wraps(function)
    def untraced(*arguments: Any, **options: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            return torch.compiler.disable(function)(*arguments, **options)
        return function(*arguments, **options)

    return cast(F, untraced)


def has_jax_tracer(arguments: Sequence[Any]) -> bool:
    """Whether these are the arguments of an update that JAX is tracing."""
    jax = sys.modules.get("jax")
    return jax is not None and any(isinstance(given, jax.core.Tracer) for given in arguments)


class JaxInbox:
    """Takes the values of traced updates whenever their compiled step runs, on any thread.

    Args:
        add: Counts an update.
        lock: Held while that runs. A reader holds it too as it waits for JAX, so no step may.
    """

    def __init__(self, add: Callable[..., None], lock: Lock) -> None:
        self._add, self._lock = add, lock
        self._arrived = deque[list[Any]]()
        self._refusals: list[Exception] = []
        self._left_out = 0

    def trace(self, arguments: Sequence[Any], *, in_order: bool) -> None:
        """Make this update part of the step that is being traced."""
        jax = sys.modules["jax"]
        leaves, structure = jax.tree.flatten(list(arguments))
        traced = [at for at, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)]
        constants = [None if at in traced else leaf for at, leaf in enumerate(leaves)]

        def receive(*values: Any) -> None:
            found = dict(zip(traced, map(np.array, values), strict=True))
            filled = [found.get(at, constant) for at, constant in enumerate(constants)]
            self._arrived.append(jax.tree.unflatten(structure, filled))
            if self._lock.acquire(blocking=False):
                try:
                    self._count()
                finally:
                    self._lock.release()

        jax.debug.callback(receive, *(leaves[at] for at in traced), ordered=in_order)

    def _count(self) -> None:
        """An error inside a step would break every later one, so it waits for the next read."""
        while self._arrived:
            try:
                self._add(*self._arrived.popleft())
            except (ValueError, TypeError) as error:
                self._refusals, self._left_out = self._refusals or [error], self._left_out + 1

    def flush(self) -> None:
        """Wait for the steps under way, and count them. Raise if any batch was refused."""
        sys.modules["jax"].effects_barrier()
        self._count()
        refusals, left_out, self._refusals, self._left_out = self._refusals, self._left_out, [], 0
        if refusals:
            raise ValueError(
                f"{left_out} of the batches from compiled steps were left out, and all others were "
                f"counted. In the first, {refusals[0]}"
            ) from refusals[0]

    def clear(self) -> None:
        """Wait for the steps under way, and drop them."""
        sys.modules["jax"].effects_barrier()
        self._arrived.clear()
        self._refusals, self._left_out = [], 0
