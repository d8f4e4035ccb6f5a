"""Updates inside compiled steps, where arguments stand for values that do not exist yet.

Neither framework is imported here: one that is tracing has been imported by the user.
"""

from __future__ import annotations

import functools
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..kernels.locks import Lock

F = TypeVar("F", bound=Callable[..., Any])


def outside_torch_graphs(function: F) -> F:
    """Have ``torch.compile`` break its graph here, or it would turn our NumPy into tensor code."""

    @functools.wraps(function)
    def choose(*arguments: Any, **options: Any) -> Any:
        return (untraced(function) if is_in_torch_step() else function)(*arguments, **options)

    return cast(F, choose)


def untraced(function: F) -> F:
    """The function, with all that it calls, out of the reach of ``torch.compile``."""
    return cast(F, sys.modules["torch"].compiler.disable(function))


def is_in_torch_step() -> bool:
    """Between two graphs nothing is being traced, but the next function to be called would be.

    Only a private name tells that. Should it go, the answer is yes, which only costs time.
    """
    if "torch._dynamo" not in sys.modules:
        return False
    torch = sys.modules["torch"]
    if torch.compiler.is_dynamo_compiling():
        return True
    try:
        return torch._C._dynamo.eval_frame.get_eval_frame_callback() is not None  # noqa: SLF001
    except AttributeError:
        return True


def has_jax_tracer(y_true: object, y_score: object, y_pred: object, weight: object) -> bool:
    """Whether these are the arguments of an update that JAX is tracing."""
    kinds: Any = type(y_true), type(y_score), type(y_pred), type(weight)
    return "jax" in sys.modules and _has_tracer_type(kinds)


@functools.lru_cache(maxsize=256)
def _has_tracer_type(kinds: tuple[type, ...]) -> bool:
    return any(issubclass(kind, sys.modules["jax"].core.Tracer) for kind in kinds)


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
        # JAX would sort a plain dict's keys, which are the parts of a group's key in order.
        ordered = [OrderedDict(given) if type(given) is dict else given for given in arguments]
        leaves, structure = jax.tree.flatten(ordered)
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
        jax = sys.modules["jax"]
        if isinstance(jax.lax.add(0, 0), jax.core.Tracer):
            raise RuntimeError(
                "a metric that is read inside a jitted step would keep the value that it had when "
                "the step was compiled; update it there, and read it outside"
            )
        jax.effects_barrier()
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
