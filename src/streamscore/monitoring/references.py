"""The rows at which the effects of a monitor's rows on a metric are taken."""

from __future__ import annotations

import math

import numpy as np

from ..kernels.codes import NO, ROWS, YES
from ..kernels.types import Ints
from ..metrics.columns import read_columns
from ..metrics.effects import Effects, RowEffects
from ..metrics.names import NamedMetric
from ..metrics.reading import true_sums
from ..state.stack import Stack

_HALF_A_ROW = 0.5
"""Added to both classes, so that a group without positives has odds too."""


def at_the_total(named: NamedMetric, stack: Stack) -> RowEffects | None:
    """At all states but those whose loss is infinite. None if the metric is undefined there."""
    total = stack.total()
    if math.isinf(value := named.read(total)):
        values = read_columns([stack], lambda states: {"value": named.read(states)})["value"]
        total = stack.reordered(np.flatnonzero(~np.isinf(values))).total()
        value = named.read(total)
    return RowEffects(named, total) if math.isfinite(value) else None


def at_like_base_rates(named: NamedMetric, stack: Stack, groups: Ints) -> Effects:
    """Each state's effects on a binary metric, at the groups with about its own group's odds.

    What a false positive costs in F1 or PR-AUC, beside a false negative, depends on those odds.
    """
    sides = read_columns(
        [stack], lambda states: {"rows": true_sums(named.subject(states))[ROWS, :, 0]}
    )["rows"]
    negatives, positives = (np.bincount(groups, sides[:, side]) + _HALF_A_ROW for side in (NO, YES))
    bands = np.log(positives / negatives).round()[groups]
    parts = []
    for band in np.unique(bands):
        states = np.flatnonzero(bands == band)
        alike = stack.reordered(states)
        if rows := at_the_total(named, alike):
            effects = rows.of(alike, by_truth=False)
            parts.append(effects._replace(states=states[effects.states]))
    return Effects.joined(parts)
