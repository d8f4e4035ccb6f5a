"""The metrics that a loop logs, by name or as functions. Every adapter takes them through this."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from .accumulator import Accumulator

Wanted: TypeAlias = str | Callable[[Any], Any]
Metrics: TypeAlias = Wanted | Iterable[Wanted] | Mapping[str, Wanted] | None

SKIPPED_ROWS = "skipped_rows"
_LARGEST = float(np.finfo(np.float32).max)
"""It stands in for infinity, and is still finite in the float32 that loggers keep."""


class Readout:
    """Some metrics of accumulators like ``template``, under the names that they are logged by.

    Args:
        template: An accumulator with the settings that the names are checked against.
        metrics: A name as for ``Accumulator.read``, ``"f1/*"`` for each class, or a function of
            the accumulator; a list of those; or a dict of them by their logged names. By default
            the usual ones. A template with ``skip_nan`` adds ``skipped_rows``.

    >>> from streamscore import BinaryMetrics
    >>> m = BinaryMetrics().update([0, 1, 1], [0.2, 0.9, 0.4])
    >>> Readout(m, {"auc": "roc_auc", "misses": lambda m: m.fn()}).read(m)
    {'auc': 1.0, 'misses': 1.0}
    """

    def __init__(self, template: Accumulator, metrics: Metrics = None) -> None:
        if not isinstance(template, Accumulator):
            raise TypeError(
                f"a template is an accumulator, such as BinaryMetrics(), and not {template!r}"
            )
        self._template = template.empty()
        self._metrics: dict[str, Wanted] = {}
        for name, metric in _by_name(template, metrics):
            if self._metrics.setdefault(name, metric) != metric:
                raise ValueError(f"two metrics are called {name!r}; name each in a dict")
        if template.settings.skip_nan:
            self._metrics.setdefault(SKIPPED_ROWS, _skipped_rows)

    @property
    def names(self) -> list[str]:
        """The logged names, in order."""
        return list(self._metrics)

    def read(
        self, m: Accumulator, *, undefined: Literal["nan", "worst"] = "nan"
    ) -> dict[str, float]:
        """Each metric's value.

        Args:
            m: The rows.
            undefined: ``"worst"`` gives a named metric its worst value, but no less than 0, in
                place of NaN, at which early stopping stops or which it takes for the best.
        """
        if undefined not in ("nan", "worst"):
            raise ValueError(f"undefined must be 'nan' or 'worst', not {undefined!r}")
        values = {}
        for name, metric in self._metrics.items():
            if not isinstance(metric, str):
                values[name] = _as_number(name, metric(m))
            elif math.isnan(value := m.read(metric)) and undefined == "worst":
                values[name] = self._worst(metric)
            else:
                values[name] = value
        return values

    def higher_is_better(self, name: str) -> bool | None:
        """For one of ``names``. None for a function, and for a ratio that is best at 1."""
        metric = self._metrics[name]
        if not isinstance(metric, str):
            return None
        named = self._template.describe(metric)
        return None if named.best_at_one else named.higher_is_better

    def _worst(self, metric: str) -> float:
        named = self._template.describe(metric)
        least, most = named.metric.value_range
        # A correlation of -1 would say that the model is always wrong, and 0 that it knows nothing.
        return max(least, 0.0) if named.higher_is_better else min(most, _LARGEST)


def _skipped_rows(m: Accumulator) -> int:
    return m.skipped_rows


def _by_name(template: Accumulator, metrics: Metrics) -> Iterator[tuple[str, Wanted]]:
    given: Iterable[tuple[str | None, Any]]
    if isinstance(metrics, Mapping):
        given = metrics.items()
    elif isinstance(metrics, str) or callable(metrics):
        given = [(None, metrics)]
    else:
        given = (
            (None, metric) for metric in (template.metric_names() if metrics is None else metrics)
        )
    for own_name, metric in given:
        if callable(metric):
            yield own_name or _name_of(metric), metric
        elif not isinstance(metric, str):
            raise TypeError(f"a metric is a name or a function of an accumulator, not {metric!r}")
        elif metric == SKIPPED_ROWS:
            yield own_name or metric, _skipped_rows
        else:
            for name in template.metric_names(metric):
                of_class = "" if name == metric else name[name.index("/") :]
                yield name if own_name is None else own_name + of_class, name


def _name_of(function: Callable[[Any], Any]) -> str:
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise ValueError(
            f"{function!r} has no name to log it by; pass a dict, as in {{'name': ...}}"
        )
    return name


def _as_number(name: str, value: Any) -> float:
    if callable(value) or value is None or isinstance(value, Mapping):
        raise TypeError(f"the metric {name!r} must give a number, not {type(value).__name__}")
    if np.ndim(value):
        raise ValueError(f"the metric {name!r} must give one number, and gave {np.size(value)}")
    return float(value)
