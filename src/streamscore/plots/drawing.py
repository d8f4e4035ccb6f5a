"""Charts drawn with Matplotlib."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, NullFormatter

from ..accumulators.report import format_value
from ..charts.chart import NOTHING_TO_DRAW, Axis, Chart, Colour, Line, Matrix
from ..charts.matrix import SHADING_POWER
from ..charts.series import tick_names

_GUIDE, _MUTED = "0.55", "0.78"
_LAYERS: dict[Colour, float] = {"guide": 1, "muted": 1.5}
_EAST_ASIAN_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans JP",
    "Hiragino Sans",
    "PingFang SC",
    "Yu Gothic",
    "Microsoft YaHei",
    "Malgun Gothic",
    "IPAexGothic",
    "Arial Unicode MS",
)
"""Matplotlib's own font has none of their letters, and it tries only the fonts that it is given."""
_MOST_LETTERS_ACROSS = 40
_DARK_SHARE = 0.4
"""From here on a cell is dark enough for white text."""


def draw(chart: Chart, ax: Axes | None) -> Axes:
    """On the given axes or new ones. Colours go on from those that the axes have used."""
    ax = _axes(ax)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    colours: dict[Colour, Any] = {"guide": _GUIDE, "muted": _MUTED}
    for line in chart.lines:
        colours[line.colour] = _draw_line(ax, line, colours.get(line.colour))
    marks: Any = chart.marks
    for x in marks:
        ax.axvline(x, color=_GUIDE, linewidth=0.8, linestyle="--", zorder=_LAYERS["guide"])
    _set_axes(ax, chart.x, chart.y)
    if chart.is_empty:
        ax.text(0.5, 0.5, NOTHING_TO_DRAW, ha="center", transform=ax.transAxes)
    else:
        font = {"family": _font_families(), "size": "small"}
        ax.legend(loc="best", prop=font, framealpha=0.85, edgecolor="none")
    return ax


def _draw_line(ax: Axes, line: Line, colour: Any) -> Any:
    """Returns the colour, which is the axes' next if none is given."""
    (drawn,) = ax.plot(
        line.x,
        line.y,
        label=_literal(line.label) or "_",
        color=colour,
        linewidth=line.width,
        linestyle="--" if line.dashed else "-",
        marker="." if line.dots else None,
        drawstyle="steps-post" if line.steps else "default",
        solid_capstyle="butt",
        zorder=_LAYERS.get(line.colour, 2),
    )
    colour = drawn.get_color()
    if line.filled:
        ax.fill_between(line.x, line.y, step="post", color=colour, alpha=0.45, linewidth=0)
    if line.band:
        label = line.band_label or "_"
        ax.fill_between(line.x, *line.band, color=colour, alpha=0.2, linewidth=0, label=label)
    if line.bars:
        ax.vlines(line.x, *line.bars, colour, linewidth=1, alpha=0.6)
    return colour


def draw_matrix(matrix: Matrix, ax: Axes | None) -> Axes:
    """As a heat map."""
    ax, shading = _axes(ax), PowerNorm(SHADING_POWER, 0, 1)
    image = ax.imshow(matrix.shares, "Blues", shading, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of the true class")
    _set_axes(ax, matrix.x, matrix.y)
    if sum(map(len, matrix.x.names)) > _MOST_LETTERS_ACROSS:
        ax.tick_params("x", rotation=90)
    size = "medium" if len(matrix.x.names) < 7 else "x-small"
    for (row, column), count in np.ndenumerate(matrix.counts) if matrix.is_annotated else ():
        colour = "white" if matrix.shares[row, column] > _DARK_SHARE else "black"
        text = format_value("rows", count)
        ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def _set_axes(ax: Axes, x: Axis, y: Axis) -> None:
    for letter, axis in (("x", x), ("y", y)):
        drawn = getattr(ax, f"{letter}axis")
        drawn.set_label_text(_literal(axis.title), fontfamily=_font_families())
        if axis.scale in ("log", "logit"):
            ax.set(**{f"{letter}scale": axis.scale})
            drawn.set_minor_formatter(NullFormatter())
        if axis.scale == "logit":
            MaxNLocator.set_params(drawn.get_major_locator(), nbins=5)
        if axis.scale == "time":
            drawn.axis_date(axis.zone)
            drawn.set_major_formatter(ConciseDateFormatter(drawn.get_major_locator(), axis.zone))  # type: ignore[no-untyped-call]
        if axis.limits:
            ax.set(**{f"{letter}lim": axis.limits})
        if ticks := axis.named_ticks():
            names = list(map(_literal, tick_names(axis)[:: ticks.step]))
            drawn.set_ticks(ticks, names, fontsize="small", fontfamily=_font_families())


def _literal(text: str) -> str:
    """A user's text, safe from Matplotlib's $math$ and from its hiding of _names."""
    text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _font_families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [*rcParams["font.family"], *(name for name in _EAST_ASIAN_FONTS if name in installed)]
