"""From a value per class to one value."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np

from ..kernels.types import Array, Floats
from .confusion import over_classes, ratio

Average: TypeAlias = Literal["auto", "macro", "micro", "weighted", "samples"] | None
"""``"auto"`` is the positive class for a binary task and ``"macro"`` otherwise."""


def check_average(average: object) -> None:
    """Refuse anything that is not a way to average."""
    if average not in ("auto", "macro", "micro", "weighted", "samples", None):
        raise ValueError(
            f"average must be 'macro', 'micro', 'weighted', 'samples' or None, not {average!r}"
        )


def mean_over(values: Floats, covered: Array, support: Floats | None = None) -> Any:
    """The mean over the covered classes whose value is defined, by support if that is given."""
    weights = _weights_in_mean(values, covered, support)
    return ratio(over_classes(np.where(weights > 0, values, 0.0) * weights), over_classes(weights))


def shares_in_mean(values: Floats, covered: Array, support: Floats | None = None) -> Floats:
    """Each class's say in that mean."""
    weights = _weights_in_mean(values, covered, support)
    return np.asarray(np.nan_to_num(ratio(weights, weights.sum(axis=-1, keepdims=True))))


def _weights_in_mean(values: Floats, covered: Array, support: Floats | None) -> Any:
    return (covered & ~np.isnan(values)) * (1.0 if support is None else support)
