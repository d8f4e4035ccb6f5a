"""The columns of a monitor's history that are not metrics."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..formulas.confusion import ratio
from ..formulas.intervals import critical_value
from ..kernels.types import Array
from ..metrics.columns import Columns, gathered, read_columns
from ..state.settings import Settings
from ..state.stack import Stack
from .drift import DRIFT
from .traffic import TRAFFIC, Traffic, check_traffic_name, flagged_share


class Names(NamedTuple):
    """What a history was asked for, by where it comes from."""

    metrics: list[str]
    traffic: list[str]
    drift: list[str]

    @classmethod
    def checked(
        cls, template: Accumulator, given: Iterable[str] | None, reference: object
    ) -> Names:
        """By default the usual metrics."""
        if given is None:
            return cls(template.metric_names(), [], [])
        names = list(dict.fromkeys([given] if isinstance(given, str) else given))
        metrics = [name for name in names if name not in (*TRAFFIC, *DRIFT)]
        try:
            for name in metrics:
                template.describe(name)
        except ValueError as error:
            raise ValueError(
                f"{error}. A monitor also has {', '.join((*TRAFFIC, *DRIFT))}"
            ) from None
        template.metric_names(metrics)
        traffic, drift = ([name for name in names if name in kind] for kind in (TRAFFIC, DRIFT))
        for name in traffic:
            check_traffic_name(name, template.settings)
        if drift and reference is None:
            raise ValueError(f"{drift[0]} needs a reference= to drift from")
        return cls(metrics, traffic, drift)

    @property
    def needs_served_rows(self) -> bool:
        """Whether rows without labels bear on it."""
        return bool(self.traffic or self.drift)


def traffic_columns(
    settings: Settings,
    rows: Array,
    served: Iterable[Stack],
    were_observed: bool,
    names: list[str],
    level: float | None,
) -> Columns:
    """``served_rows`` and the named figures, given each line's labelled rows and served state."""
    served_rows, flagged = read_columns(
        gathered(settings, served),
        lambda lines: {"rows": lines.rows, "flagged": flagged_share(lines)},
    ).values()
    coverage = ratio(rows, served_rows) if were_observed else np.full(len(rows), np.nan)
    traffic, columns = Traffic(rows, served_rows, coverage, flagged), {"served_rows": served_rows}
    for name in names:
        columns[name] = getattr(traffic, name)
        if level:
            lower, upper = traffic.interval(name, critical_value(level))
            columns |= {f"{name}_ci_lower": lower, f"{name}_ci_upper": upper}
    return columns
