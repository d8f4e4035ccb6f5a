"""Charts as figures for plotly.js. The page's script fills in the theme's colours."""

from __future__ import annotations

import math
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np

from ..charts.chart import NOTHING_TO_DRAW, Axis, Chart, Colour, Line, Matrix
from ..charts.matrix import SHADING_POWER
from ..charts.series import shortened, tick_names
from ..kernels.types import Array
from ..studies.times import as_text

Figure = dict[str, Any]

_BAND_OPACITY, _AREA_OPACITY = "30", "66"
"""Out of ff."""
_DIGITS = 6
_MOST_TICKS = 5


def figure(chart: Chart) -> Figure:
    """Its traces and its layout."""
    lines = sorted(_with_muted_joined(chart.lines), key=_is_named)
    is_over_time = chart.x.scale == "time"
    marks = _places(np.array(chart.marks), chart.x) if len(chart.marks) else []
    guide = {"color": "var(--guide)", "width": 1, "dash": "dash"}
    layout = {
        "xaxis": _axis(chart.x),
        "yaxis": _axis(chart.y),
        "hovermode": "x unified" if is_over_time else "closest",
        "showlegend": any(line.label for line in lines),
        "legend": {"itemsizing": "constant" if chart.y.names else "trace"},
        "shapes": [
            {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": guide}
            for x in marks
        ],
    }
    if chart.is_empty:
        middle = {"x": 0.5, "y": 0.5, "xref": "paper", "yref": "paper", "showarrow": False}
        layout["annotations"] = [{"text": NOTHING_TO_DRAW, **middle}]
    return {"data": [trace for line in lines for trace in _traces(line, chart)], "layout": layout}


def _with_muted_joined(lines: list[Line]) -> list[Line]:
    """Hundreds of traces would be slow to draw, so the grey ones become one with gaps."""
    muted = [line for line in lines if line.colour == "muted"]
    if not muted:
        return lines
    x, y = (
        np.concatenate([np.append(getattr(line, side), np.nan) for line in muted]) for side in "xy"
    )
    joined = Line(x, y, muted[0].label, "muted", width=muted[0].width, steps=muted[0].steps)
    return [joined, *(line for line in lines if line.colour != "muted")]


def _is_named(line: Line) -> bool:
    return line.colour not in ("guide", "muted")


def _colour(colour: Colour) -> str:
    return f"var(--series-{colour})" if isinstance(colour, int) else f"var(--{colour})"


def _traces(line: Line, chart: Chart) -> Iterator[dict[str, Any]]:
    colour, x = _colour(line.colour), _places(line.x, chart.x)
    is_named = _is_named(line)
    shared = {"type": "scatter", "mode": "lines", "legendgroup": f"{line.colour}{line.label}"}
    ornament = {**shared, "showlegend": False, "hoverinfo": "skip"}
    if line.band:
        outline_x, outline_y = _outline(x, *(_places(end, chart.y) for end in line.band))
        fill = {"fill": "toself", "fillcolor": colour + _BAND_OPACITY, "line": {"width": 0}}
        yield {**ornament, "x": outline_x, "y": outline_y, **fill}
    if line.bars:
        ends = zip(*(_places(end, chart.y) for end in line.bars), strict=True)
        bars_x = [place for at in x for place in (at, at, None)]
        bars_y = [place for lower, upper in ends for place in (lower, upper, None)]
        yield {**ornament, "x": bars_x, "y": bars_y, "line": {"color": colour, "width": 1}}
    trace: dict[str, Any] = {
        **shared,
        "x": x,
        "y": _places(line.y, chart.y),
        "name": _literal(line.label),
        "showlegend": bool(line.label),
        "legendrank": 1 if is_named else 2,
        "mode": "lines+markers" if line.dots else "lines",
        "marker": {"size": 2 + 2.5 * line.width, "color": colour},
        "line": {
            "color": colour,
            "width": line.width * 1.15,
            "dash": "dash" if line.dashed else "solid",
            "shape": "hv" if line.steps else "linear",
        },
    }
    if line.filled:
        trace |= {"fill": "tozeroy", "fillcolor": colour + _AREA_OPACITY}
    yield trace | (_hover(line, chart) if is_named and not chart.y.names else {"hoverinfo": "skip"})


def _outline(x: list[Any], lower: list[Any], upper: list[Any]) -> tuple[list[Any], list[Any]]:
    """A closed shape for each stretch of a band between its gaps."""
    is_gap = [low is None or high is None for low, high in zip(lower, upper, strict=True)]
    changes = np.diff([True, *is_gap, True]).nonzero()[0].tolist()
    outline_x: list[Any] = []
    outline_y: list[Any] = []
    for start, stop in zip(changes[::2], changes[1::2], strict=True):
        outline_x += [*x[start:stop], *x[start:stop][::-1], None]
        outline_y += [*lower[start:stop], *upper[start:stop][::-1], None]
    return outline_x, outline_y


def _hover(line: Line, chart: Chart) -> dict[str, Any]:
    """What pointing at the line shows. Names stay out of the template, which has its own syntax."""
    columns: list[Array] = []

    def field(values: Array) -> str:
        columns.append(values)
        style = ",d" if (values == np.round(values)).all() else ",.4~r"
        return f"%{{customdata[{len(columns) - 1}]:{style}}}"

    value = field(line.y)
    if interval := line.band or line.bars:
        value += f" ({field(interval[0])} to {field(interval[1])})"
    if chart.x.scale == "time":
        parts = [value]
    else:
        x_title, y_title = _literal(chart.x.title), _literal(chart.y.title)
        parts = [f"{x_title}: {field(line.x)}", f"{y_title}: {value}"]
    if line.thresholds is not None:
        parts.append(f"Threshold: {field(line.thresholds)}")
    return {
        "customdata": list(zip(*map(_numbers, columns), strict=True)),
        "hovertemplate": "<br>".join(parts) + ("" if line.label else "<extra></extra>"),
    }


def heat_map(matrix: Matrix) -> Figure:
    """For a matrix that has no room for its counts, which show when a cell is pointed at."""
    is_given = matrix.counts > 0
    is_given[0, :] = is_given[:, 0] = True  # Or Plotly would close up empty rows and columns.
    rows, columns = (places.tolist() for places in is_given.nonzero())
    trace = {
        "type": "heatmap",
        "x": columns,
        "y": rows,
        "z": _numbers(matrix.shares[rows, columns] ** SHADING_POWER, digits=2),
        "text": [
            f"{_literal(shortened(matrix.y.names[row]))} → "
            f"{_literal(shortened(matrix.x.names[column]))}: {count:,.6g}"
            for row, column, count in zip(rows, columns, matrix.counts[rows, columns], strict=True)
        ],
        "hoverinfo": "text",
        "hoverongaps": False,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "var(--card)"], [1, "var(--series-0)"]],
        "showscale": False,
    }
    x = matrix.x._replace(limits=(-0.5, len(matrix.x.names) - 0.5))
    y = matrix.y._replace(limits=(len(matrix.y.names) - 0.5, -0.5))
    axes = {"xaxis": _axis(x), "yaxis": _axis(y)}
    return {"data": [trace], "layout": {name: a | {"showgrid": False} for name, a in axes.items()}}


def _axis(axis: Axis) -> dict[str, Any]:
    """Plotly has no logit axis, so that is a linear one of log-odds with its own ticks."""
    found: dict[str, Any] = {"title": {"text": _literal(axis.title)}}
    found["type"] = {"log": "log", "time": "date"}.get(axis.scale, "linear")
    if axis.limits:
        limits = np.array(axis.limits, float)
        found["range"] = (
            _numbers(np.log10(limits)) if axis.scale == "log" else _places(limits, axis)
        )
    if axis.scale == "log":
        found |= {"dtick": _decades_per_tick(axis), "tickformat": "~g"}
    if axis.scale == "logit" and axis.limits:
        ticks = _logit_ticks(*axis.limits)
        found |= {"tickvals": _places(ticks, axis), "ticktext": list(map(_plain, ticks))}
    if named := axis.named_ticks():
        names = list(map(_literal, tick_names(axis)[:: named.step]))
        found |= {"tickvals": list(named), "ticktext": names}
    return found


def _decades_per_tick(axis: Axis) -> int:
    lowest, highest = axis.limits or (1, 1)
    return max(math.ceil(math.log10(highest / lowest) / _MOST_TICKS), 1)


def _plain(value: float) -> str:
    return np.format_float_positional(value, trim="-")


def _logit_ticks(lowest: float, highest: float) -> Array:
    """Powers of ten and their distances from 1, or finer ones where too few of those fit."""
    for multiples in ([1], [1, 3], [1, 2, 3, 5, 7]):
        small = np.outer(10.0 ** np.arange(-8, 0), multiples).ravel()
        ticks = np.unique(np.round([*small, 0.5, *(1 - small)], 9))
        ticks = ticks[(lowest <= ticks) & (ticks <= highest)]
        if len(ticks) >= 3:
            break
    return ticks[:: -(-len(ticks) // _MOST_TICKS) or 1]


def _places(values: Array, axis: Axis) -> list[Any]:
    """Where values lie on an axis. None is a gap."""
    if axis.scale == "time":
        return as_text(values, axis.zone)
    values = values.astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        if axis.scale == "logit":
            values = np.log(values / (1 - values))
        elif axis.scale == "log" and axis.limits:  # A line to 0 runs off the edge.
            values = np.maximum(values, axis.limits[0] / 1000)
    return _numbers(values, _digits_for(axis))


def _digits_for(axis: Axis) -> int:
    """More than usual for scores that lie close together, far from 0."""
    if axis.scale != "linear" or not axis.limits:
        return _DIGITS
    low, high = axis.limits
    return _DIGITS + max(int(math.log10(max(abs(low), abs(high)) / abs(high - low))), 0)


def _numbers(values: Array, digits: int = _DIGITS) -> list[Any]:
    """For JSON: rounded unless they are counts, and None where they are not finite."""
    return [
        None if not math.isfinite(v) else v if v.is_integer() else float(f"{v:.{digits}g}")
        for v in values.astype(float).tolist()
    ]


def _literal(text: str) -> str:
    """Plotly reads some tags in any text, and understands these three entities."""
    return escape(text, quote=False)
