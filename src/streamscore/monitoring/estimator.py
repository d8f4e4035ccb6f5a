"""A monitor's estimates: of a window, and whether they held once its labels came."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from ..formulas.estimation.draws import Draws
from ..formulas.estimation.reference import Fit
from ..formulas.intervals import critical_value
from ..inputs.times import Duration
from ..kernels.codes import ROWS
from ..metrics.estimating import Outcomes, check_settings, estimable, estimable_names
from ..metrics.metric import WIDEST_USEFUL_INTERVAL, Metric
from ..metrics.reading import true_sums
from ..state.snapshot import Snapshot
from .calibration import fit_of, is_span
from .estimate import Estimate

if TYPE_CHECKING:
    from .monitor import Monitor

Verdict: TypeAlias = Literal["held", "failed", "not_enough_data"]

_USUAL_DEVIATIONS = 2.0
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


def reference_fit(
    monitor: Monitor[Any], window: Duration, reference: Any, end: Any, group: Any
) -> Fit:
    """What a window's estimates go by. A span is the labelled rows just before the window."""
    settings = monitor.template.settings
    check_settings(settings)
    if is_span(reference):
        monitor.check_spans(window=window, reference=reference)
        reference = monitor.window(reference, monitor.before(window, end), group)
    return fit_of(reference, settings, group)


def estimate(
    monitor: Monitor[Any], window: Duration, reference: Any, end: Any, group: Any
) -> Estimate:
    """See ``Monitor.estimate``."""
    end = monitor.before(None, end)  # The clock may move on between two reads.
    fit = reference_fit(monitor, window, reference, end, group)
    return Estimate(Draws(monitor.scores(window, end, group).snapshot(), fit))


def check_estimates(
    monitor: Monitor[Any],
    window: Duration,
    reference: Any,
    end: Any,
    group: Any,
    metrics: str | Iterable[str] | None,
    level: float,
) -> dict[str, EstimateCheck]:
    """See ``Monitor.check_estimates``."""
    settings, end = monitor.template.settings, monitor.before(None, end)
    names = estimable_names(metrics, settings)
    critical_value(level)  # It refuses a bad level, which the next line could hide.
    z = critical_value(1 - (1 - level) / max(len(names), 1))  # Bonferroni's correction.
    fit = reference_fit(monitor, window, reference, end, group)
    labelled = monitor.window(window, end, group).snapshot()
    coverage = monitor.coverage(window, end, group)
    of_served = Draws(monitor.scores(window, end, group).snapshot(), fit)
    of_labelled = Draws(labelled, fit)

    checks = {}
    for name in names:
        named = estimable(name, settings)
        expected, realised = Outcomes(named, of_labelled), named.read(labelled)
        lower, upper = expected.interval(z)
        margin = _ROUNDING * max(abs(realised), 1.0)
        verdict: Verdict = "held"
        if math.isnan(realised + lower) or (coverage < 1 and _has_one_class(labelled)):
            verdict = "not_enough_data"
        elif not lower - margin <= realised <= upper + margin:
            verdict = "failed"
        elif not (labelled.rows and _is_telling(named.metric, expected)):
            verdict = "not_enough_data"
        checks[name] = EstimateCheck(
            verdict,
            Outcomes(named, of_served).value,
            expected.value,
            (lower, upper),
            realised,
            int(labelled.rows),
            coverage,
        )
    return checks


def _has_one_class(labelled: Snapshot) -> bool:
    """As when only chargebacks are reported. Such labels are no sample of the rows."""
    return not (true_sums(labelled)[ROWS] > 0).all(axis=-1).any()


def _is_telling(metric: Metric, expected: Outcomes) -> bool:
    """Whether an estimate that is far off would have been found out."""
    (lower, upper), (least, most) = expected.interval(_USUAL_DEVIATIONS), metric.value_range
    return bool(upper - lower < WIDEST_USEFUL_INTERVAL * (most - least))
