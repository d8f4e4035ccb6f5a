"""Which served scores the labels so far say next to nothing about."""

from __future__ import annotations

import numpy as np

from ...kernels.codes import NO, YES
from ...kernels.types import Array, Floats
from ...state.snapshot import Snapshot
from .strata import Strata, mid_ranks

_RANGES = 4
"""The flagged rows are cut into so many of equal weight, and so are the others."""
_ENOUGH_LABELS, _ENOUGH_OF_ITS_DUE = 20, 0.1
"""A range is tested by so many labels, or by this share of those it would get at random."""
_LEAST_DUE, _LARGE_RANGE = 7, 0.1
"""Chance leaves a range without any of so many labels once in 1,000 times. One that is due fewer
is judged only if it has this share of all served rows."""


def untested(served: Snapshot, labelled: Snapshot) -> Array:
    """By class and prediction, whether some range of those rows' scores has too few labels."""
    found = np.zeros((served.settings.width, 2), bool)
    sides = [zip(s.class_bins(), s.cells.one_vs_rest(), strict=True) for s in (served, labelled)]
    for position, ((bins, cells), (known_bins, known_cells)) in enumerate(zip(*sides, strict=True)):
        if not (len(bins) and len(known_bins)):
            continue
        strata, known = Strata.of(bins, cells), Strata.of(known_bins, known_cells)
        places = np.maximum(strata.scores.searchsorted(known.scores, "right") - 1, 0)
        rows = labelled.rows * (known.weights / known.weights.sum())
        labels = np.asarray(np.bincount(places, rows, len(strata.scores)), float)
        shares, is_flagged = strata.weights / strata.weights.sum(), strata.flagged > 1 / 2
        for prediction, own in ((NO, ~is_flagged), (YES, is_flagged)):
            if own.any():
                found[position, prediction] = _lacks_labels(shares[own], labels[own], labelled.rows)
    return found


def _lacks_labels(shares: Floats, labels: Floats, all_labels: int) -> bool:
    """Given some strata's shares of the served rows, and their numbers of labels."""
    ranges = (_RANGES * mid_ranks(shares)).astype(np.int64).clip(max=_RANGES - 1)
    sizes, found = np.bincount(ranges, shares), np.bincount(ranges, labels)
    due = sizes * all_labels
    is_judged = (due >= _LEAST_DUE) | (sizes >= _LARGE_RANGE)
    return bool((is_judged & (found < np.minimum(_ENOUGH_OF_ITS_DUE * due, _ENOUGH_LABELS))).any())
