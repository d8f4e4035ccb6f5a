"""The difference between two models, and one model's interval over clusters."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..formulas.intervals import critical_value
from ..formulas.significance import Spread, critical_t, spread_of, two_sided_p
from ..metrics.names import NamedMetric
from .difference import Difference
from .models import Contents
from .terms import Term

_ROUNDING = 1e-13
"""Float arithmetic can make equal metrics differ by this share."""


def difference(
    contents: Contents, metric: str, models: Mapping[str, int], level: float, looks: int = 1
) -> Difference:
    """The paired test of two models by their names and positions, as one among so many looks."""
    critical_value(level)
    (first, one), (second, other) = models.items()
    named = NamedMetric.parse(metric, contents.snapshots[one].settings)
    values = [float(named.read(contents.snapshots[model])) for model in (one, other)]
    value = values[0] - values[1]
    terms = _terms(contents, named, {one: 1, other: -1})
    error, freedom, units = _spread(contents, terms, value)
    if "delong" in named.metric.intervals and named.task == "binary" and not contents.is_clustered:
        freedom = math.inf  # DeLong's test as it is published.
    rounding = _ROUNDING * max(map(abs, values))
    if error <= rounding < abs(value):  # Every unit differs alike. This is the score test's error.
        error = abs(value) / math.sqrt(units)
    # Bins bias a ranking metric by about the square of what they leave open. Among very many rows
    # that would tell a model from its own recalibration.
    doubt = math.hypot(error, rounding, *(term.influence.slack**2 for term in terms))
    p_value = two_sided_p(value / doubt if doubt else 0.0, freedom)
    half = critical_t(1 - (1 - level) / looks, freedom) * doubt
    least, most = named.metric.value_range
    interval = max(value - half, least - most), min(value + half, most - least)
    err_either_way = named.best_at_one and min(values) < 1 < max(values)
    better = None
    if abs(value) > half and not err_either_way:
        better = (first, second)[named.merit(np.array(values)).argmax()]
    p_value = min(p_value * looks, 1.0)
    return Difference(
        metric, first, second, value, interval, p_value, error, level, better, named.title
    )


def clustered_interval(
    contents: Contents, named: NamedMetric, model: int, level: float
) -> tuple[Any, Any]:
    """The interval of independent rows, at as many deviations as make up for the clusters.

    So it keeps that interval's shape near the ends of the metric's range (Korn and Graubard, 1998).
    """
    snapshot = contents.snapshots[model]
    value = named.read(snapshot)
    (inner_lower, inner_upper), (lower, upper) = (named.interval(snapshot, z) for z in (0.5, 1.0))
    independent_error = (upper - lower) - (inner_upper - inner_lower)
    error, freedom, clusters = _spread(contents, _terms(contents, named, {model: 1}), value)
    if math.isnan(error):
        return math.nan, math.nan
    if error > _ROUNDING and independent_error > 0:
        widening = error / independent_error
    else:  # With no error to go by, a cluster's rows may all be one.
        widening = math.sqrt(snapshot.rows / clusters)
    return named.interval(snapshot, critical_t(level, freedom) * widening)


def _terms(contents: Contents, named: NamedMetric, signs: Mapping[int, int]) -> list[Term]:
    snapshots = contents.snapshots
    return [Term(m, sign, snapshots[m], named.influence(snapshots[m])) for m, sign in signs.items()]


def _spread(contents: Contents, terms: list[Term], value: float) -> Spread:
    if contents.evidence is None or not math.isfinite(value):
        return Spread(math.nan, math.nan, 0)
    return spread_of(contents.evidence.effects(terms))
