"""What a labelled reference says of each class."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...kernels.codes import WEIGHT, YES
from ...kernels.types import Floats
from ...state.settings import Settings
from ...state.snapshot import Snapshot
from . import highest
from .curve import Curve, fit_curve
from .highest import NO_ADVANTAGE, Advantage
from .related import fit_related_curves
from .strata import Strata

_CURVES_KEPT, _TASKS_KEPT = 256, 4
"""So many for each of so many numbers of classes. With their strata, 256 take under 30 MB."""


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
        # Rows without scores are an error, even where they teach nothing.
        bins = reference.class_bins()
        settings, cells = reference.settings, reference.cells.one_vs_rest()
        has_both = (cells[..., WEIGHT].sum(axis=-1) > 0).all(axis=-1)
        if settings.task == "multiclass":
            has_both[:] = has_both.any()  # A class that never occurs is known to be rare.
        known = has_both.nonzero()[0].tolist()
        strata = [Strata.of(bins[at], cells[at]) for at in known]
        contents = tuple(np.array(own).tobytes() for own in strata)
        # The curves of two classes mirror each other, so neither has anything to add.
        if settings.task == "multiclass" and len(known) > 2:
            curves = _kept(len(known))(contents)
        else:
            curves = [_kept(1)((own,))[0] for own in contents]
        classes: list[ClassFit | None] = [None] * settings.width
        for at, own, curve in zip(known, strata, curves, strict=True):
            classes[at] = _fit_class(reference, own, curve, cells[at])
        return cls(int(reference.rows), classes)


def _fit_class(reference: Snapshot, strata: Strata, curve: Curve, cells: Floats) -> ClassFit:
    settings = reference.settings
    adds_up = settings.score_type != "raw" and not reference.facts.unnormalised
    fit = ClassFit(curve, NO_ADVANTAGE, adds_up)
    odds = fit.odds_of_being_highest(settings, strata.log_odds)
    if odds is None:
        return fit
    fp, tp = cells[:, YES, WEIGHT]
    return fit._replace(advantage=highest.fit_advantage(strata, odds, tp, fp))


@functools.lru_cache(maxsize=_TASKS_KEPT)
def _kept(classes: int) -> Callable[[tuple[bytes, ...]], list[Curve]]:
    """``_curves_of`` for so many classes. It fits a reference again only once that has changed."""
    return functools.lru_cache(maxsize=_CURVES_KEPT // classes)(_curves_of)


def _curves_of(contents: tuple[bytes, ...]) -> list[Curve]:
    """Of one class, or of related ones, from what their strata hold."""
    strata = [Strata._make(np.frombuffer(own).reshape(len(Strata._fields), -1)) for own in contents]
    return fit_related_curves(strata) if len(strata) > 1 else [fit_curve(strata[0])]
