"""Turns annotated Python loops into machine code on first use, so importing costs nothing.

Kernels take contiguous arrays and allocate nothing. Most release the GIL, and none starts
threads of its own, because Numba's parallel mode does not survive a fork.
"""

from __future__ import annotations

import functools
import sys
import zlib
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from .locks import COMPILER
from .threads import uninterrupted

F = TypeVar("F", bound=Callable[..., Any])

_DTYPES = {"Ints": np.int64, "Floats": np.float64, "Codes": np.uint8, "Slots": np.uint32}
_DTYPES |= {"Sums": np.float64, "Classes": np.int32}
# With no reference counting and no C wrapper, kernels compile and are called in far less time.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_unregistered: list[Callable[..., Any]] = []


class Kernel(dict[tuple[Any, ...], Callable[..., Any]]):
    """The compiled variants of one function, by the dtypes of its ``Array`` arguments."""

    def __init__(self, function: Any, **options: Any) -> None:
        self.function, self.options = function, {**_OPTIONS, "nogil": True, **options}
        self.kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self.generic = [i for i, kind in enumerate(self.kinds) if kind.endswith("Array")]

    def __call__(self, *args: Any) -> Any:
        dtypes = tuple([args[i].dtype for i in self.generic]) if self.generic else ()
        return self[dtypes](*args)

    def __missing__(self, dtypes: tuple[Any, ...]) -> Callable[..., Any]:
        def compile_once() -> None:
            with COMPILER:
                if dtypes not in self:
                    self[dtypes] = self._compile(dtypes)

        uninterrupted(compile_once)  # Ctrl-C inside Numba would break it for the whole process.
        return self[dtypes]

    def _compile(self, dtypes: tuple[Any, ...]) -> Any:
        import numba
        from numba.extending import register_jitable

        while _unregistered:
            register_jitable(**_OPTIONS)(_unregistered.pop())

        remaining = iter(dtypes)

        def numba_type(kind: str) -> Any:
            if kind in ("int", "float", "bool"):
                return {"int": numba.int64, "float": numba.float64, "bool": numba.boolean}[kind]
            dtype = _DTYPES.get(kind.removeprefix("Out")) or next(remaining)
            element = numba.from_dtype(np.dtype(dtype))
            axes = 2 if kind.endswith("Sums") else 1
            return numba.types.Array(element, axes, "C", readonly=not kind.startswith("Out"))

        signature = tuple(numba_type(kind) for kind in self.kinds)

        # Numba names cache files after the function, numbers them without a lock, and runs what it
        # finds unchecked. So all that would share a name must be the same machine code.
        variant = FunctionType(self.function.__code__, self.function.__globals__)
        names = [self.function.__name__, *(dtype.name for dtype in dtypes)]
        compile_ = functools.partial(numba.njit, signature, **self.options)
        try:
            variant.__qualname__ = "_".join([*names, _source_digest(), _target_digest()])
            return compile_(cache=True)(variant)
        except Exception:  # Nowhere to write, or a damaged cache. A real fault is raised again.
            return compile_(cache=False)(variant)


class _TieredKernel(Kernel):
    """Runs as plain Python until it has spent about as long as loading the compiler takes,
    or something else has loaded that.
    """

    allowance = 60_000
    """In rows of a table. A call itself costs about as much as ``CALL`` of them."""
    CALL = 50

    def __call__(self, *args: Any) -> Any:
        if not self and "numba" not in sys.modules:
            self.allowance -= self.CALL + len(args[0])
            if self.allowance > 0:
                # A memoryview gives Python's own numbers, which are far quicker than NumPy's.
                return self.function(*(a.data if isinstance(a, np.ndarray) else a for a in args))
        return self[()](*args)


@functools.cache
def _source_digest() -> str:
    """Numba itself would not notice a change to a helper in another file."""
    from pathlib import Path

    sources = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


@functools.cache
def _target_digest() -> str:
    """Of the system, the processor and its features, as Numba compiles for them, and of Numba."""
    import numba
    from numba.core.registry import cpu_target

    target = cpu_target.target_context.codegen().magic_tuple()
    return f"{zlib.crc32(repr((target, numba.__version__)).encode()):08x}"


def kernel(function: F) -> F:
    """Compile ``function`` when it is first called, with its annotations as the signature."""
    return cast(F, Kernel(function))


def brief_kernel(function: F) -> F:
    """A kernel that keeps the GIL, because winning it back would take longer than the work."""
    return cast(F, Kernel(function, nogil=False))


def tiered_kernel(function: F) -> F:
    """A kernel that jobs on a few small tables can run without loading the compiler."""
    return cast(F, _TieredKernel(function))


def brief_tiered_kernel(function: F) -> F:
    """A tiered kernel that keeps the GIL."""
    return cast(F, _TieredKernel(function, nogil=False))


def helper(function: F) -> F:
    """Let kernels call ``function``. From Python it stays an ordinary function."""
    _unregistered.append(function)
    return function
