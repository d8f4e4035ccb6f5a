"""What there is to say about a state, whatever it is then shown on."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import Accumulator, Grouped, Monitor, Report
from ..accumulators.report import Table, format_value
from ..inputs.keys import group_names
from ..metrics.table import METRICS
from ..state.snapshot import UnreadableError

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


@dataclasses.dataclass
class Result:
    """A named accumulator, ``Grouped`` or ``Monitor``."""

    name: str
    state: Any
    skipped: int | None = None

    @cached_property
    def total(self) -> Accumulator:
        """All rows together."""
        return self.state if isinstance(self.state, Accumulator) else self.state.total()

    @cached_property
    def report(self) -> Report:
        """The flat report, with the quality of the probabilities where there are any."""
        report = self.total.report()
        for name in ("log_loss", "brier_score"):
            with contextlib.suppress(UnreadableError):
                report[name] = self.total.read(name)
        if self._grouped and "roc_auc" in report:
            report["gauc"] = self._grouped.gauc()
        if self.skipped is not None:
            report["skipped_rows"] = float(self.skipped)
        return report

    @cached_property
    def metrics(self) -> list[str]:
        """The usual metrics, as far as this state has them."""
        report = self.total.report(per_class=False)
        return [name for name, metric in METRICS.items() if metric.usual and name in report]

    @property
    def headline(self) -> str:
        """The metric by which groups are ranked."""
        return "roc_auc" if "roc_auc" in self.metrics else "f1"

    @cached_property
    def _grouped(self) -> Grouped[Any]:
        if isinstance(self.state, Monitor):
            return self.state.by_group()
        return self.state if isinstance(self.state, Grouped) else Grouped(self.total)

    def groups(self, most: int | None = None) -> dict[str, Report]:
        """The reports of all groups, or of so many, worst first."""
        grouped, names = self._grouped, group_names(self._grouped)
        keys = (
            [key for key, _ in grouped.worst(self.headline, most)]
            if self.metrics
            else list(names)[:most]
        )
        if most is not None:
            return {names[key]: grouped[key].report(per_class=False) for key in keys}
        reports = grouped.reports()
        return {names[key]: reports[key] for key in keys}

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """A line for each period that has rows."""
        if not isinstance(self.state, Monitor):
            return []
        table = self.state.history(self.metrics)
        starts = table.pop("start")
        unit = next(u for u in ("D", "m", "s", "us") if (starts.astype(f"M8[{u}]") == starts).all())
        table = {name: table[name] for name in ("rows", *self.metrics)}
        columns = {"start": np.datetime_as_string(starts, unit), **table}  # type: ignore[call-overload]
        lines = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, line, strict=True)) for line in lines if line[1]]

    def breakdowns(self, most: int) -> dict[str, Table]:
        """Tables of the worst groups and the latest periods, by title."""
        found = {}
        periods = {line["start"]: line for line in self.history}
        for title, first, shown, count in (
            ("Groups, worst first", "group", self.groups(most), len(self._grouped)),
            ("History (UTC)", "from", dict(list(periods.items())[-most:]), len(periods)),
        ):
            names = ["rows", *self.metrics]
            body = [
                [key, *(format_value(n, line[n]) for n in names)] for key, line in shown.items()
            ]
            if body:
                part = f" ({len(shown):,} of {count:,})" if len(shown) < count else ""
                found[title + part] = [[first, *names], *body]
        return found

    def as_json(self) -> dict[str, Any]:
        """The flat report, then groups and history if there are any. NaN is None."""
        extra = {"groups": self.groups(), "history": self.history}
        return _finite({**self.report, **{key: value for key, value in extra.items() if value}})  # type: ignore[no-any-return]


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def side_by_side(results: Sequence[Result]) -> Table:
    """A column for each result."""
    names = dict.fromkeys(name for result in results for name in result.report if "/" not in name)
    body = [
        [name, *(format_value(name, r.report[name]) if name in r.report else "" for r in results)]
        for name in names
        if not name.endswith("classes")
    ]
    return [["metric", *(result.name for result in results)], *body]


class Requirement(NamedTuple):
    """A test such as ``roc_auc>=0.9``."""

    text: str
    metric: str
    compare: Callable[[float, float], bool]
    limit: float

    @classmethod
    def parse(cls, text: str, template: Accumulator) -> Requirement:
        """Refuses a test that cannot be run on such an accumulator."""
        found = re.fullmatch(
            r"\s*(.+?)\s*(>=|<=|==|>|<)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*", text
        )
        if not found:
            raise ValueError(
                f"--require takes a test such as 'roc_auc>=0.9', in quotes, not {text!r}"
            )
        if found[1] not in {*template.empty().report(), "gauc", "skipped_rows"}:
            template.metric_names(found[1])
        return cls(text, found[1], _COMPARISONS[found[2]], float(found[3]))

    def failure(self, result: Result) -> str | None:
        """Why the result fails this test, or None. An undefined metric fails."""
        known = {"skipped_rows": 0.0, **result.report}
        try:
            value = known[self.metric] if self.metric in known else result.total.read(self.metric)
        except ValueError:
            value = math.nan
        if self.compare(value, self.limit):
            return None
        shown = "undefined" if math.isnan(value) else repr(value)
        return f"Failed: {self.text} ({self.metric} of {result.name} is {shown})"
