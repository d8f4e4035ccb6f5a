"""What a labelled reference says of each class."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ...kernels.codes import WEIGHT, YES
from ...kernels.types import Floats
from ...state.settings import Settings
from ...state.snapshot import Snapshot
from . import highest
from .curve import Curve, fit_curve
from .highest import NO_ADVANTAGE, Advantage
from .strata import Strata

_CURVES_KEPT = 256
"""With the strata that they are found by, these take under 20 MB."""


class ClassFit(NamedTuple):
    """Of one class against the rest."""

    curve: Curve
    advantage: Advantage
    adds_up: bool
    """Whether the scores of a multiclass row stand for probabilities that add up to 1."""

    def odds_of_being_highest(self, settings: Settings, log_odds: Floats) -> Floats | None:
        """But for a factor. None where the class's own score settles whether it is predicted."""
        if settings.task != "multiclass" or (settings.width == 2 and self.adds_up):
            return None
        if self.adds_up:
            return highest.odds_of_probabilities(log_odds, settings.width)
        return highest.odds_of_raw_scores(self.curve.axis.positions(log_odds))


class Fit(NamedTuple):
    """Of all classes. Never changed."""

    rows: int
    classes: list[ClassFit | None]
    """None where the reference says nothing of how positives differ from negatives."""

    @classmethod
    def of(cls, reference: Snapshot) -> Fit:
        reference.class_bins()  # Rows without scores are an error, even where they teach nothing.
        by_truth = reference.cells.one_vs_rest()[..., WEIGHT].sum(axis=-1)
        has_both = (by_truth > 0).all(axis=-1)
        if (
            reference.settings.task == "multiclass"
        ):  # A class that never occurs is known to be rare.
            has_both[:] = has_both.any()
        classes = [
            _fit_class(reference, at) if known else None for at, known in enumerate(has_both)
        ]
        return cls(int(reference.rows), classes)


def _fit_class(reference: Snapshot, position: int) -> ClassFit:
    settings, cells = reference.settings, reference.cells.one_vs_rest()[position]
    strata = Strata.of(reference.class_bins()[position], cells)
    adds_up = settings.score_type != "raw" and not reference.facts.unnormalised
    fit = ClassFit(_curve_of(np.array(strata).tobytes()), NO_ADVANTAGE, adds_up)
    odds = fit.odds_of_being_highest(settings, strata.log_odds)
    if odds is None:
        return fit
    fp, tp = cells[:, YES, WEIGHT]
    return fit._replace(advantage=highest.fit_advantage(strata, odds, tp, fp))


@functools.lru_cache(maxsize=_CURVES_KEPT)
def _curve_of(strata: bytes) -> Curve:
    """Kept by what the strata hold, so a reference is fitted again only once it has changed."""
    return fit_curve(Strata._make(np.frombuffer(strata).reshape(len(Strata._fields), -1)))
