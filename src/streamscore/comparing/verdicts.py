"""The difference between two models, and one model's interval over clusters."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..accumulators.sentences import title_of
from ..formulas.intervals import critical_value
from ..formulas.significance import Spread, critical_t, spread_of, two_sided_p
from ..kernels.codes import ROWS
from ..metrics.metric import Needs
from ..metrics.names import NamedMetric
from ..metrics.reading import true_sums
from ..metrics.table import METRICS
from ..state.snapshot import Snapshot
from .difference import Difference
from .models import Contents
from .terms import Term

_ROUNDING = 1e-13
"""Float arithmetic can make equal metrics differ by this share."""
_ROUNDING_OF_MEANS = 1e-7
"""Bins know their mean score only to float32's precision."""
_LEAST_DELONG_ROWS = 10
"""Of either class."""
_LEAST_OWN_FREEDOM = 10
"""Among many clusters, fewer come of a few bad rows, for which an interval's shape allows."""
_USUAL_LEVEL, _UNSEEN_UNITS = 0.95, 3
"""The rule of three: at this level, what no unit showed could be expected of so many."""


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
    error, freedom, *_ = _spread(contents, named, terms, value)
    if _is_delongs_test(contents, named):
        freedom = math.inf
    is_of_means = named.metric.needs is Needs.PROBABILITIES
    rounding = (_ROUNDING_OF_MEANS if is_of_means else _ROUNDING) * max(map(abs, values))
    doubt = error
    if value:  # Equal values have been rounded and binned alike.
        doubt = math.hypot(error, rounding, *(_binning_error(named, t.snapshot) for t in terms))
    if error <= _ROUNDING * max(map(abs, values)):
        unseen = _error_without_spread(contents, named, terms, agree=abs(value) <= rounding)
        doubt, freedom = math.hypot(doubt, unseen), math.inf
    p_value = two_sided_p(value / doubt if doubt else 0.0, freedom)
    half = critical_t(1 - (1 - level) / looks, freedom) * doubt
    least, most = named.metric.value_range
    interval = max(value - half, least - most), min(value + half, most - least)
    err_either_way = named.best_at_one and min(values) < 1 < max(values)
    better = None
    if abs(value) > half and not err_either_way:
        better = (first, second)[named.merit(np.array(values)).argmax()]
    p_value = min(p_value * looks, 1.0)
    title = title_of(metric, named)
    return Difference(metric, first, second, value, interval, p_value, error, level, better, title)


def _binning_error(named: NamedMetric, snapshot: Snapshot) -> float:
    """About how far bins may bias a metric, which must not tell a model from its recalibration.

    The bounds of an area are about one bin's share of the rows apart. One point of a curve may be
    off by as much, but in a sum over all rows the errors cancel, and leave about its square.
    """
    subject = named.subject(snapshot)
    if not named.metric.needs_scores or all(bins.exact for bins in subject.bins):
        return 0.0
    area = dataclasses.replace(named, metric=METRICS["roc_auc"], options={})
    lower, upper = (named if named.has_bounds else area).bounds(snapshot)
    is_sum = named.has_bounds or named.metric.needs is Needs.PROBABILITIES
    return float(np.nan_to_num(upper - lower)) ** (2 if is_sum else 1)


def _is_delongs_test(contents: Contents, named: NamedMetric) -> bool:
    """As it is published, with the normal distribution. That errs too often with very few rows."""
    if contents.is_clustered or named.task != "binary" or "delong" not in named.metric.intervals:
        return False
    rows_by_class = true_sums(named.subject(contents.snapshots[0]))[ROWS]
    return bool(rows_by_class.min() >= _LEAST_DELONG_ROWS)


def _error_without_spread(
    contents: Contents, named: NamedMetric, terms: list[Term], *, agree: bool
) -> float:
    """What stands in for the standard error where every unit differs alike, as a few easily do."""
    assert contents.evidence is not None
    z = critical_value(_USUAL_LEVEL)
    largest_effect = abs(contents.evidence.effects(terms[:1]).effects).max()
    if agree and largest_effect > _ROUNDING:
        # Scores do not agree by chance, but predictions do.
        return 0.0 if named.metric.needs_scores else float(_UNSEEN_UNITS * largest_effect / z)
    if not named.has_interval:
        return math.nan
    # Each model's own error, added as if the two always erred in opposite directions.
    reach = 0.0
    for term in terms:
        lower, upper = own_interval(contents, named, term.model, _USUAL_LEVEL)
        value = named.read(term.snapshot)
        reach += max(value - lower, upper - value)
    return reach / z


def own_interval(
    contents: Contents, named: NamedMetric, model: int, level: float
) -> tuple[Any, Any]:
    """One model's interval: that of independent rows, at as many deviations as any clusters ask.

    So it keeps that interval's shape near the ends of the metric's range (Korn and Graubard, 1998).
    """
    snapshot = contents.snapshots[model]
    if not contents.is_clustered:
        return named.interval(snapshot, critical_value(level))
    terms = _terms(contents, named, {model: 1})
    spread = _spread(contents, named, terms, named.read(snapshot))
    if math.isnan(spread.standard_error):
        return math.nan, math.nan
    # Near the end of its range, an interval is mostly room for errors that have not been seen. So
    # the clusters' error is set against what the rows show, and not against the interval's width.
    independent_error = named.first_order_error(snapshot)
    if spread.standard_error > _ROUNDING and independent_error > 0:
        widening = spread.standard_error / independent_error
    else:  # With no error to go by, a cluster's rows may all be one.
        widening = math.sqrt(snapshot.rows / spread.units)
    freedom = min(max(spread.freedom, _LEAST_OWN_FREEDOM), max(spread.effective_units - 1, 1))
    return named.interval(snapshot, critical_t(level, freedom) * widening)


def _terms(contents: Contents, named: NamedMetric, signs: Mapping[int, int]) -> list[Term]:
    snapshots = contents.snapshots
    return [Term(m, sign, snapshots[m], named.influence(snapshots[m])) for m, sign in signs.items()]


def _spread(contents: Contents, named: NamedMetric, terms: list[Term], value: float) -> Spread:
    if contents.evidence is None or not math.isfinite(value):
        return Spread(math.nan, math.nan, 0, 0)
    position = None
    if named.task == "binary" and named.metric.needs in (Needs.COUNTS, Needs.SCORES):
        position = named.position or 0  # Such a metric sets positives against negatives.
    return spread_of(contents.evidence.effects(terms, position))
