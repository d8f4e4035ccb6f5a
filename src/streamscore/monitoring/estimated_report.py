"""The report of an estimate, which says so in its keys and in its table."""

from __future__ import annotations

from ..accumulators.report import Report, Table, format_value
from ..metrics.estimating import ESTIMATED


class EstimatedReport(Report):
    """A ``Report`` whose metrics' names start with ``estimated_``, each with its interval."""

    def tables(self, *args: int, **options: int) -> list[Table]:
        """See ``Report``."""
        plain = Report(
            (key.removeprefix(ESTIMATED), value)
            for key, value in self.items()
            if key.startswith(ESTIMATED) or key == "level"
        )
        (_, *lines), *classes = plain.tables(*args, **options)
        overall = [["metric", "value", ""]]
        for name in ("served_rows", "reference_rows"):
            overall.append([name, format_value("rows", self[name]), ""])
        overall += [[ESTIMATED + name, *cells] for name, *cells in lines]
        for header, *_ in classes:
            header[1:] = [ESTIMATED + name for name in header[1:]]
        return [overall, *classes]

    def remark(self, name: str) -> str:
        """A metric's interval."""
        name = name.removeprefix(ESTIMATED)
        return super().remark(ESTIMATED + name)
