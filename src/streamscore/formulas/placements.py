"""Scores on each group's own scale, on which rankings compare although the scores are offset.

A positive's *placement* is the share of its group's negatives that it outscores (Pepe and Cai,
2004). The placements of many groups' positives make up the ROC curve of a typical group.
"""

from __future__ import annotations

import functools

import numpy as np

from ..kernels.codes import NEGATIVES, POSITIVES, SUMS_PER_ROW
from ..kernels.types import Floats, Ints
from ..state.bins import Bins
from ..state.settings import ScoreType
from ..state.table import Table
from .confusion import ratio

_EVEN_STEPS = 2048
"""These put a placement within 0.00025 of its step's middle."""
_FINE_STEPS, _WIDEST_FINE, _NARROWEST_FINE = 128, 16 / _EVEN_STEPS, 1e-7
"""The highest placements decide the precision of a rare class, so there the steps shrink."""

_EDGES = np.concatenate(
    [
        np.arange(0, 1 - _WIDEST_FINE, 1 / _EVEN_STEPS),
        1 - np.geomspace(_WIDEST_FINE, _NARROWEST_FINE, _FINE_STEPS),
        [1.0],
    ]
)
STEPS = len(_EDGES) - 1
MIDDLES = (_EDGES[:-1] + _EDGES[1:]) / 2


def placements(bins: Bins, negative_rows: Floats, usual: Floats) -> Floats:
    """That of a positive in each bin, given each set's number of negatives and usual ROC-AUC.

    To outscore all of three negatives is not to outscore all that there could be. So one more
    negative is added, which is outscored as often as usual. That leaves the mean as it was.
    """
    shares = ratio(bins.negatives, bins.negatives.sum(axis=-1, keepdims=True))
    rows, usual = np.asarray(negative_rows)[..., None], np.asarray(usual)[..., None]
    return np.asarray(((shares.cumsum(axis=-1) - shares / 2) * rows + usual) / (rows + 1))


def steps_of(placed: Floats) -> Ints:
    """The step that each placement falls in."""
    return np.asarray(_EDGES[1:-1].searchsorted(placed, "right"))


def typical_bins(score_type: ScoreType, placed: Floats, weights: Floats) -> Bins:
    """Bins with this weight of negatives and positives, and positives as ``placed`` by step."""
    if not placed.any() or not weights.all():
        return Bins(score_type)
    sums = np.zeros((STEPS, SUMS_PER_ROW))
    sums[:, NEGATIVES] = np.diff(_EDGES) * weights[NEGATIVES]
    sums[:, POSITIVES] = placed / placed.sum() * weights[POSITIVES]
    return Bins(score_type, Table(_keys(score_type), sums))


@functools.cache
def _keys(score_type: ScoreType) -> Ints:
    return np.array(list(map(Bins(score_type).key, MIDDLES.tolist())), np.int64)
