"""Thresholds in the scores' own number format, so that a float32 0.7 meets a threshold of 0.7."""

from __future__ import annotations

import functools

import numpy as np

from ..kernels.types import Array, Floats

FORMATS = ("bfloat16", "float16", "float32", "float64")


@functools.lru_cache(maxsize=256)
def rounded(thresholds: tuple[float, ...], number_format: str) -> Floats:
    """Each threshold's nearest value in ``number_format``."""
    with np.errstate(over="ignore"):
        if number_format != "bfloat16":
            return np.array(thresholds).astype(number_format).astype(np.float64)
        bits = np.array(thresholds).astype(np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16
    return nearest_even.astype(np.uint32).view(np.float32).astype(np.float64)


@functools.cache
def range_as_bits(ends: tuple[float, float], number_format: str) -> Array:
    """The bits of a lowest and a highest value in ``number_format``, neither outside the range."""
    nearest = rounded(ends, number_format)
    if number_format == "bfloat16":
        bits: Array = (nearest.astype(np.float32).view(np.int32) >> 16).astype(np.int16)
    else:
        bits = nearest.astype(number_format).view(f"i{np.dtype(number_format).itemsize}")
    return bits - (abs(nearest) > np.abs(ends))  # One less is one step towards 0.
