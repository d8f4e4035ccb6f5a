"""The counts at a threshold chosen after the fact, and the search for the best one."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..kernels.types import Array, Floats
from ..state.bins import Bins
from ..state.precision import rounded
from . import confusion
from .confusion import Counts


class Cut(NamedTuple):
    """How many of the highest bins a threshold flags."""

    likely: int
    least: int
    most: int


def cut(bins: Bins, threshold: float, number_formats: Iterable[str]) -> Cut:
    """Find a threshold among the bins. One that it splits likely goes the way of its mean."""
    values = [rounded((threshold,), name)[0] for name in number_formats] or [np.float64(threshold)]
    least, most = bins.count_above(max(values)), bins.count_reaching(min(values))
    if least == most:
        return Cut(most, least, most)
    likely = np.count_nonzero(bins.means() >= min(values))
    return Cut(min(max(int(likely), least), most), least, most)


def merit(c: Counts, objective: str, beta: float, fp_cost: float, fn_cost: float) -> Floats:
    """How good each step is. Higher is better."""
    if objective in ("f1", "fbeta"):
        result = confusion.fbeta(c, beta)
    elif objective == "youden":
        result = confusion.recall(c) - confusion.false_positive_rate(c)
    elif objective == "top_left":
        result = -(confusion.false_positive_rate(c) ** 2 + confusion.false_negative_rate(c) ** 2)
    elif objective == "cost":
        result = -(fp_cost * c.fp + fn_cost * c.fn)
    else:
        result = getattr(confusion, objective)(c)
    return np.asarray(result)


def best_step(merits: Floats, allowed: Array) -> int | None:
    """The allowed step of the highest merit: among equals, the one that flags the least."""
    candidates = np.where(allowed & ~np.isnan(merits), merits, -math.inf)
    step = int(candidates.argmax())
    return step if candidates[step] > -math.inf else None
