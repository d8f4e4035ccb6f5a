"""Drift in the scores, which shows before any label has arrived."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..formulas import drift as formulas
from ..formulas.averaging import mean_over
from ..inputs.times import Duration
from ..state.labels import whole_number
from ..state.snapshot import Snapshot


class Scores:
    """The distribution of some scores whose labels are unknown, to compare with another."""

    def __init__(self, unlabelled: Accumulator) -> None:
        self._accumulator = unlabelled

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self._accumulator.rows

    def snapshot(self) -> Snapshot:
        """The bins, in which every row stands as a positive, or as the first class."""
        return self._accumulator.snapshot()


class Drift(NamedTuple):
    """How far two score distributions lie apart. With several classes, the mean over them."""

    psi: float
    """The population stability index. By custom, 0.1 is a shift and 0.25 a large one."""
    ks: float
    """The Kolmogorov-Smirnov distance, from 0 to 1."""


DRIFT = Drift._fields
N_BINS = 10
Reference: TypeAlias = "Accumulator | Scores | Grouped[Any] | Duration"


def drift(
    current: Accumulator | Scores, reference: Accumulator | Scores, *, n_bins: int = N_BINS
) -> Drift:
    """Compare two sets of scores, whatever their labels. PSI uses the reference's quantiles."""
    if not all(isinstance(side, Accumulator | Scores) for side in (current, reference)):
        raise TypeError("drift compares accumulators, or what Monitor.scores returns")
    a, b = current.snapshot(), reference.snapshot()
    for setting in ("score_type", "classes") if a.settings.width > 1 else ("score_type", "width"):
        if getattr(a.settings, setting) != getattr(b.settings, setting):
            raise ValueError(f"cannot compare scores: the setting {setting} differs")
    whole_number("n_bins", n_bins, 2, 10_000)
    pairs = zip(a.class_bins(), b.class_bins(), strict=True)
    values = np.array([(formulas.psi(x, y, n_bins), formulas.ks(x, y)) for x, y in pairs])
    return Drift(*(float(mean_over(column, a.settings.averaged)) for column in values.T))
