"""Whether a window's estimates held, as far as its labels have come."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, TypeAlias

from ..formulas.estimation.draws import Draws
from ..formulas.estimation.reference import Fit
from ..formulas.intervals import critical_value
from ..kernels.codes import ROWS
from ..metrics.estimating import Outcomes, estimable
from ..metrics.metric import WIDEST_USEFUL_INTERVAL, Metric
from ..metrics.reading import true_sums
from ..state.snapshot import Snapshot

Verdict: TypeAlias = Literal["held", "failed", "not_enough_data"]

_USUAL_DEVIATIONS = 2.0
"""Those at which ``WIDEST_USEFUL_INTERVAL`` is meant."""
_ROUNDING = 1e-9
"""A value on an end of its interval is inside it, in whatever order either was summed."""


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
    """Their number, and their share of the rows passed to ``observe``."""


def check_estimates(
    served: Snapshot, labelled: Snapshot, coverage: float, fit: Fit, names: list[str], level: float
) -> dict[str, EstimateCheck]:
    """See ``Monitor.check_estimates``."""
    critical_value(level)  # It refuses a bad level, which the next line could hide.
    z = critical_value(1 - (1 - level) / max(len(names), 1))  # Bonferroni's correction.
    of_served, of_labelled = Draws(served, fit), Draws(labelled, fit)
    is_a_sample = labelled.rows > 0 and not (coverage < 1 and _has_one_class(labelled))

    checks = {}
    for name in names:
        named = estimable(name, labelled.settings)
        expected, realised = Outcomes(named, of_labelled), named.read(labelled)
        checks[name] = EstimateCheck(
            _verdict(named.metric, expected, realised, z) if is_a_sample else "not_enough_data",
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


def _verdict(metric: Metric, expected: Outcomes, realised: float, z: float) -> Verdict:
    """An estimate has held only if one that was far off would have been found out."""
    if math.isnan(realised) or math.isnan(expected.value):
        return "not_enough_data"
    (lower, upper), margin = expected.interval(z), _ROUNDING * max(abs(realised), 1.0)
    if not lower - margin <= realised <= upper + margin:
        return "failed"
    (lower, upper), (least, most) = expected.interval(_USUAL_DEVIATIONS), metric.value_range
    return "held" if upper - lower < WIDEST_USEFUL_INTERVAL * (most - least) else "not_enough_data"
