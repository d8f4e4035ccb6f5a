"""The report of a comparison: each model's metrics, and the verdicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..accumulators.report import Report, Table, format_value, interval_name
from .difference import Difference


class ComparisonReport(Report):
    """A flat dict with keys such as ``"f1/new"`` and ``"f1_p_value/new - old"``."""

    def __init__(
        self,
        counts: Mapping[str, float],
        values: Mapping[str, Mapping[str, float]],
        differences: Sequence[Difference],
    ) -> None:
        super().__init__(counts)
        self._counts, self._values, self.differences = counts, values, list(differences)
        for metric, by_model in values.items():
            self.update({f"{metric}/{model}": value for model, value in by_model.items()})
        for d in differences:
            figures = d.value, *d.interval, d.p_value
            endings = "difference", "difference_ci_lower", "difference_ci_upper", "p_value"
            for ending, figure in zip(endings, figures, strict=True):
                self[f"{d.metric}_{ending}/{d.first} - {d.second}"] = figure

    def tables(self, *args: int, **options: int) -> list[Table]:
        """The text of the models' values, and then of each pair's differences."""
        models = list(next(iter(self._values.values()), ()))
        overall = [["metric", *models]]
        for name, count in self._counts.items():
            overall.append([name, *[format_value(name, count)] * len(models)])
        for metric, by_model in self._values.items():
            overall.append([metric, *(format_value(metric, value) for value in by_model.values())])
        pairs: dict[tuple[str, str], Table] = {}
        for d in self.differences:
            header = [f"{d.first} - {d.second}", "difference", interval_name(d.level), "p", ""]
            verdict = "" if d.better is None else f"{d.better} is better"
            pairs.setdefault((d.first, d.second), [header]).append(
                [d.metric, *d.figures(), verdict]
            )
        return [overall, *pairs.values()]
