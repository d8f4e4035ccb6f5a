"""The report: a plain dict of floats that knows how to lay itself out."""

from __future__ import annotations

import math

_MOST_CLASSES_SHOWN = 100
_COUNTS = ("rows", "skipped_rows", "positives", "classes", "support", "tp", "fp", "fn", "tn")
_CLASS_COUNT_FOR = {"precision": "f1", "recall": "f1"}

Table = list[list[str]]


class Report(dict[str, float]):
    """Metric names and values. It prints as a table, in a terminal or a notebook."""

    def tables(self, most_classes: int = _MOST_CLASSES_SHOWN) -> list[Table]:
        """The text of the overall table and, if there are classes, theirs. Headers come first."""
        overall, classes = [["metric", "value", ""]], dict[str, dict[str, str]]()
        for key, value in self.items():
            name, slash, label = key.partition("/")
            if slash:
                classes.setdefault(label, {})[name] = format_value(name, value)
            elif not name.endswith(("_lower", "_upper", "classes", "level")):
                overall.append([name, format_value(name, value), self.remark(name)])
        if not classes:
            return [overall]
        names = list(next(iter(classes.values())))
        rows = [[label, *(row.get(name, "") for name in names)] for label, row in classes.items()]
        if len(rows) > most_classes:
            rows[most_classes:] = [[f"and {len(rows) - most_classes:,} more", *[""] * len(names)]]
        return [overall, [["class", *names], *rows]]

    def remark(self, name: str) -> str:
        """A metric's interval, its binning bounds, and how many classes its average covers."""
        parts = []
        ends = [self.get(f"{name}_ci_{side}", math.nan) for side in ("lower", "upper")]
        if not math.isnan(ends[0]):
            shown = ", ".join(format_value(name, end) for end in ends)
            parts.append(f"{interval_name(self['level'])} [{shown}]")
        lower, upper = self.get(f"{name}_lower", math.nan), self.get(f"{name}_upper", math.nan)
        if lower == upper:
            parts.append("exact")
        elif lower < upper:
            down, up = math.floor(lower * 1e6) / 1e6, math.ceil(upper * 1e6) / 1e6
            parts.append(f"bounds [{down:.6f}, {up:.6f}]")
        covered = self.get(f"{_CLASS_COUNT_FOR.get(name, name)}_classes")
        if covered is not None and "classes" in self:
            parts.append(f"macro over {covered:,.0f} of {self['classes']:,.0f} classes")
        return ", ".join(parts)

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, self.tables()))

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        printer.text(repr(self))  # type: ignore[attr-defined]

    def _repr_html_(self) -> str:
        from html import escape

        def row(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        return "".join(
            f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in body)}</table>"
            for header, *body in self.tables()
        )


def format_value(name: str, value: float) -> str:
    """A count with separators, a metric to four places, or "undefined"."""
    if math.isnan(value):
        return "undefined"
    if name in _COUNTS:
        return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.2f}"
    return f"{value:.2e}" if 0 < abs(value) < 5e-4 else f"{value:.4f}"


def interval_name(level: float) -> str:
    """As in "95% interval"."""
    return f"{100 * level:g}% interval"


def binning_range(report: Report, name: str) -> float:
    """The width of the bounds that hold the exact value. It is 0 where there are none."""
    lower, upper = report.get(f"{name}_lower", 0), report.get(f"{name}_upper", 0)
    return upper - lower if lower < upper else 0


def as_text(table: Table) -> str:
    """Aligned columns: names and remarks to the left, numbers to the right."""
    table = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    left = [index == 0 or not title for index, title in enumerate(table[0])]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if to_left else cell.rjust(width)
            for cell, width, to_left in zip(row, widths, left, strict=True)
        ).rstrip()
        for row in table
    )
