"""A quantity to be judged: one model's metric, or one model's less another's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.types import Floats
from ..metrics.influence import Influence
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from .rows import Rows


class Term(NamedTuple):
    """One model's metric, which is added or taken away."""

    model: int
    sign: int
    snapshot: Snapshot
    influence: Influence


def row_effects(settings: Settings, rows: Rows, terms: Sequence[Term]) -> Floats:
    """How far each row moves the sum of the terms."""
    effects = np.zeros(rows.size)
    for term in terms:
        effects += term.sign * rows.effects(settings, term.model, term.influence)
    return effects
