"""The parts of a chart. Text in them is plain, so whatever draws it must escape it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from ..kernels.types import Array, Floats

Scale: TypeAlias = Literal["linear", "log", "logit", "time"]
Colour: TypeAlias = int | Literal["guide", "muted", "negatives", "positives"]
"""A place in the palette, the grey of a guide or of a series that is not named, or a side's own."""

NOTHING_TO_DRAW = "undefined for these rows"
USUAL_LEVEL = 0.95
NEAREST_TO_CERTAIN = 1e-7
"""A logit axis has no 0 and no 1, so it ends this far from them."""
_MOST_TICKS = 25


class Axis(NamedTuple):
    """Without ``limits`` it fits the lines."""

    title: str
    scale: Scale = "linear"
    limits: tuple[float, float] | None = None
    names: Sequence[str] = ()
    """What stands at 0, 1, 2 and so on, if those are not quantities."""
    zone: str = "UTC"
    """In which to show times. They are given in UTC."""

    def named_ticks(self) -> range:
        """The positions whose names are written: all, or evenly spaced ones if there are many."""
        return range(0, len(self.names), -(-len(self.names) // _MOST_TICKS) or 1)


@dataclasses.dataclass(frozen=True)
class Line:
    """Points that are joined, but for a gap wherever one is NaN."""

    x: Array
    y: Floats
    label: str = ""
    """Its entry in the legend, if it has one."""
    colour: Colour = 0
    _: dataclasses.KW_ONLY
    owner: str = ""
    """The model, class, group or metric that it stands for, unless that is its chart's subject."""
    width: float = 1.6
    dashed: bool = False
    dots: bool = False
    steps: bool = False
    """Whether each value holds until the next point."""
    filled: bool = False
    band: tuple[Floats, Floats] | None = None
    """An interval to shade."""
    band_label: str = ""
    bars: tuple[Floats, Floats] | None = None
    """An interval to draw through each point."""
    thresholds: Floats | None = None
    """The threshold behind each point, for a reader who points at one."""


class Chart(NamedTuple):
    """Lines on two axes."""

    x: Axis
    y: Axis
    lines: list[Line]
    marks: Sequence[object] = ()
    """Places on the x axis that get a vertical guide."""

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing but guides."""
        return all(line.colour == "guide" and line.dashed for line in self.lines)


class Matrix(NamedTuple):
    """Counts in rows and columns, each shaded by its share of the true class."""

    x: Axis
    y: Axis
    counts: Array
    shares: Floats
    is_annotated: bool
    """Whether there is room to write each count."""
