"""Whether a window's estimates held, as far as its labels have come."""

from __future__ import annotations

import functools
import math
from typing import Literal, NamedTuple, TypeAlias

from ..formulas.confusion import Counts
from ..formulas.estimation.draws import Draws
from ..formulas.estimation.reference import Fit
from ..formulas.estimation.untested import untested
from ..formulas.intervals import critical_value
from ..kernels.codes import NO, ROWS, YES
from ..kernels.types import Array
from ..metrics.estimating import Outcomes, estimable
from ..metrics.metric import WIDEST_USEFUL_INTERVAL, Metric, Needs
from ..metrics.names import NamedMetric
from ..metrics.reading import true_sums
from ..state.snapshot import Snapshot

Verdict: TypeAlias = Literal["held", "failed", "not_enough_data"]

_USUAL_DEVIATIONS = 2.0
"""Those at which ``WIDEST_USEFUL_INTERVAL`` is meant."""
_ROUNDING = 1e-9
"""A value on an end of its interval is inside it, in whatever order either was summed."""
_SOME_COUNTS = Counts(tp=7.0, fp=3.0, fn=5.0, tn=11.0)
_RELABELLED = {
    NO: _SOME_COUNTS._replace(fn=6.0, tn=10.0),
    YES: _SOME_COUNTS._replace(tp=8.0, fp=2.0),
}
"""The same, had one row with this prediction turned out positive instead."""


class EstimateCheck(NamedTuple):
    """One metric's estimate, beside what the labels have shown so far."""

    verdict: Verdict
    estimate: float
    """For all the rows that were served."""
    expected: float
    """The estimate for just those that have a label by now, from their scores alone."""
    interval: tuple[float, float]
    """Where chance could put their value, allowing for the number of metrics checked."""
    realised: float
    """Their value."""
    rows: int
    coverage: float
    """Their number, and their share of the rows passed to ``observe``. NaN if those are fewer."""


def check_estimates(
    served: Snapshot, labelled: Snapshot, coverage: float, fit: Fit, names: list[str], level: float
) -> dict[str, EstimateCheck]:
    """See ``Monitor.check_estimates``."""
    critical_value(level)  # It refuses a bad level, which the next line could hide.
    z = critical_value(1 - (1 - level) / max(len(names), 1))  # Bonferroni's correction.
    of_served, of_labelled = Draws(served, fit), Draws(labelled, fit)
    coverage = coverage if coverage <= 1 else math.nan
    is_a_sample = labelled.rows > 0 and not (coverage < 1 and _has_one_class(labelled))
    lacks_labels = untested(served, labelled)

    checks = {}
    for name in names:
        named = estimable(name, labelled.settings)
        expected, realised = Outcomes(named, of_labelled), named.read(labelled)
        verdict = (
            _verdict(named.metric, expected, realised, z) if is_a_sample else "not_enough_data"
        )
        if verdict == "held" and _depends_on(named, lacks_labels):
            verdict = "not_enough_data"
        checks[name] = EstimateCheck(
            verdict,
            Outcomes(named, of_served).value,
            expected.value,
            expected.interval(z),
            realised,
            int(labelled.rows),
            coverage,
        )
    return checks


def _has_one_class(labelled: Snapshot) -> bool:
    """As when only chargebacks are reported."""
    return not (true_sums(labelled)[ROWS] > 0).all(axis=-1).any()


def _depends_on(named: NamedMetric, rows: Array) -> bool:
    """Whether a metric moves with the labels of some rows, marked by class and prediction."""
    classes = named.chosen if named.position is None else [named.position]
    marked = rows if classes is None else rows[list(classes)]
    if named.metric.needs is not Needs.COUNTS:
        return bool(marked.any())
    formula = functools.partial(named.metric.formula, **named.options)
    return any(
        marked[:, prediction].any() and formula(counts) != formula(_SOME_COUNTS)
        for prediction, counts in _RELABELLED.items()
    )


def _verdict(metric: Metric, expected: Outcomes, realised: float, z: float) -> Verdict:
    """An estimate has held only if one that was far off would have been found out."""
    if math.isnan(realised) or math.isnan(expected.value):
        return "not_enough_data"
    (lower, upper), margin = expected.interval(z), _ROUNDING * max(abs(realised), 1.0)
    if not lower - margin <= realised <= upper + margin:
        return "failed"
    (lower, upper), (least, most) = expected.interval(_USUAL_DEVIATIONS), metric.value_range
    return "held" if upper - lower < WIDEST_USEFUL_INTERVAL * (most - least) else "not_enough_data"
