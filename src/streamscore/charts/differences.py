"""The differences between models, each in its interval."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..comparing.difference import Difference
from .chart import Axis, Chart, Colour, Line
from .series import shortened


def differences(found: Sequence[Difference], leader: str) -> Chart:
    """A bar for each, as the leader's value less the other's. It is grey if it reaches 0."""
    rivals = [d.second if d.first == leader else d.first for d in found]
    are_several = len(set(rivals)) > 1
    lines = []
    for place, d in enumerate(found):
        figures = np.array([d.value, *d.interval]) * (1 if d.first == leader else -1)
        heights = np.full(3, float(place))
        colour: Colour = "guide" if d.better is None else 0 if d.better == leader else 1
        bar = Line(figures[1:], heights[1:], "", colour, owner=shortened(d.better or ""), width=2.5)
        lines += [bar, dataclasses.replace(bar, x=figures[:1], y=heights[:1], dots=True)]
    names = rivals if are_several else [d.title for d in found]
    other = "each other model" if are_several else shortened(rivals[0])
    return Chart(
        Axis(f"{shortened(leader)} less {other}"),
        Axis("", limits=(len(found) - 0.5, -0.5), names=names),
        lines,
        marks=[0.0],
    )
