"""A metric's estimate and its interval, from what it comes to in each draw of the labels."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..formulas.estimation.draws import Draws
from ..formulas.estimation.noise import MOST_CLASSES
from ..formulas.intervals import Interval
from ..kernels.types import Floats
from ..state.settings import Settings, Task
from ..state.snapshot import Snapshot
from .intervals import by_own_method
from .metric import Metric
from .names import NamedMetric, spelt_out, usual_names
from .reading import Value, as_value
from .table import METRICS

ESTIMATED = "estimated_"
"""What a metric's name starts with wherever it stands for an estimate."""

_LAST_QUANTILE = 2.33
"""In deviations. Few draws lie beyond it, so an interval grows in a straight line from there."""


def check_settings(settings: Settings) -> None:
    """Refuse settings under which nothing can be estimated."""
    Snapshot.empty(settings).class_bins()
    if settings.width > MOST_CLASSES:
        raise ValueError(
            f"estimates take at most {MOST_CLASSES} classes, not {settings.width:,}; for accuracy, "
            "give a binary monitor with threshold=0 each row's highest score and whether that "
            "class was right, and read its precision"
        )


def estimable(name: str, settings: Settings) -> NamedMetric:
    """What a name means, with or without ``ESTIMATED``. Refuses what cannot be estimated."""
    suggested = _estimable_metrics(settings.task)
    return require_estimable(NamedMetric.parse(name.removeprefix(ESTIMATED), settings, suggested))


def _estimable_metrics(task: Task) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.can_be_estimated(task)]


def require_estimable(named: NamedMetric) -> NamedMetric:
    """The same metric, or an error that lists the others."""
    if not named.can_be_estimated:
        known = [name for metric in _estimable_metrics(named.task) for name in metric.example_names]
        name = named.metric.name + ("_samples" if named.average == "samples" else "")
        raise ValueError(
            f"{name} cannot be estimated in a {named.task} task: an estimate knows "
            "each class's predictions and the outline of its ranking, but not each threshold, how "
            "a row's scores go together, or any change in calibration. "
            f"Choose from {', '.join(known)}"
        )
    return named


def estimable_names(names: str | Iterable[str] | None, settings: Settings) -> list[str]:
    """``names``, checked and without ``ESTIMATED``, or the usual metrics that can be estimated."""
    check_settings(settings)
    if names is None:
        usual = usual_names(settings)
        return [name for name in usual if METRICS[name].can_be_estimated(settings.task)]
    given = [names] if isinstance(names, str) else names
    names = [each for name in given for each in spelt_out(name, settings)]
    for name in names:
        estimable(name, settings)
    return list(dict.fromkeys(name.removeprefix(ESTIMATED) for name in names))


def _has_own_interval(named: NamedMetric) -> bool:
    """Expected rows do not say how their classes go together, so only each class's own will do."""
    averages = ("auto",) if named.task == "binary" else ("auto", "macro", "weighted")
    return bool(named.metric.intervals) and named.average in averages


class Outcomes:
    """What one metric comes to in each draw."""

    def __init__(self, named: NamedMetric, draws: Draws) -> None:
        self._named, self._draws = named, draws
        values = named.read(draws.states(scores=named.metric.needs_scores))
        values = np.sort(values, axis=0)  # Any NaN comes last.
        defined = np.count_nonzero(~np.isnan(values), axis=0)
        self._is_likely_defined = 2 * defined > len(values)
        self._values, self._defined = values, np.maximum(defined, 1)
        # Added in turn, so that a class has the same last digit read alone or with the others.
        self._mean = np.nancumsum(values, axis=0)[-1] / self._defined

    @property
    def value(self) -> Value:
        """The mean of the draws in which it is defined, or NaN if most leave it undefined."""
        least, most = self._quantile(-math.inf), self._quantile(math.inf)
        return self._if_defined(np.clip(self._mean, least, most))  # A sum's rounding may stray.

    def interval(self, z: float) -> tuple[Value, Value]:
        """Where the value will lie once these very rows have labels, within ``z`` deviations."""
        inner, median = min(z, _LAST_QUANTILE), self._quantile(0.0)
        lower, upper = self._quantile(-inner), self._quantile(inner)
        if z > inner:
            deviation = np.sqrt(np.nansum((self._values - self._mean) ** 2, axis=0) / self._defined)
            lower = lower - (z - inner) * np.maximum(deviation, (median - lower) / inner)
            upper = upper + (z - inner) * np.maximum(deviation, (upper - median) / inner)
        least, most = self._named.metric.value_range
        value = self.value
        lower, upper = np.clip(lower, least, value), np.clip(upper, value, most)
        return self._if_defined(lower), self._if_defined(upper)

    def population_interval(self, z: float) -> Interval:
        """The same, but at least as wide as chance in which rows came would make it.

        A few rows may leave no doubt of their own value, as of recall when none is flagged, and
        still say nothing of the model. With no formula for that, a row is given a deviation of 1.
        """
        named, (lower, upper) = self._named, self.interval(z)
        if _has_own_interval(named):
            expected = self._draws.mean_state(scores=named.metric.needs_scores)
            how = named.metric, named.subject(expected), named.average
            (low,), (high,) = by_own_method(*how, z, None, named.chosen, **named.options)
        else:
            half = z / math.sqrt(self._draws.rows or math.nan)
            low, high = self.value - half, self.value + half
        return float(np.minimum(lower, low)), float(np.maximum(upper, high))

    def _quantile(self, z: float) -> Floats:
        """Weibull's: one more draw is below it as often as a normal deviate is below ``z``."""
        place = math.erfc(-z / math.sqrt(2)) / 2 * (self._defined + 1) - 1
        place = np.clip(place, 0, self._defined - 1)
        below, above = (
            np.take_along_axis(self._values, np.asarray(at, np.int64)[None], axis=0)[0]
            for at in (np.floor(place), np.ceil(place))
        )
        return np.asarray(below + place % 1 * (above - below))

    def _if_defined(self, figures: Any) -> Value:
        return as_value(np.where(self._is_likely_defined, figures, np.nan))
