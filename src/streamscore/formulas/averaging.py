"""From a value per class to one value."""

from __future__ import annotations

import math
from typing import Literal, TypeAlias

import numpy as np

from ..kernels.types import Array, Floats

Average: TypeAlias = Literal["auto", "macro", "micro", "weighted"] | None
"""``"auto"`` is the positive class for a binary task and ``"macro"`` otherwise."""


def check_average(average: object) -> None:
    """Refuse anything that is not a way to average."""
    if average not in ("auto", "macro", "micro", "weighted", None):
        raise ValueError(f"average must be 'macro', 'micro', 'weighted' or None, not {average!r}")


def mean_over(values: Floats, covered: Array, support: Floats | None = None) -> float:
    """The mean over the covered classes whose value is defined, by support if that is given."""
    weights = np.ones(len(values)) if support is None else support
    used = covered & ~np.isnan(values) & (weights > 0)
    return float(np.average(values[used], weights=weights[used])) if used.any() else math.nan
