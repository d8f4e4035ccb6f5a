"""One colour for each model, class, group and metric, in all the charts of a page."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ..charts.chart import Chart

COLOURS = 10
"""As many as the style sheet has."""


class Palette:
    """Colours are used again only once all are taken, and if possible not within a chart."""

    def __init__(self, first: Iterable[str]) -> None:
        self._places = {owner: place % COLOURS for place, owner in enumerate(first)}

    def painted(self, chart: Chart, subject: str) -> Chart:
        """With each line in its owner's colour. One that names none is of ``subject``."""
        owners = [line.owner or subject for line in chart.lines if isinstance(line.colour, int)]
        for owner in owners:
            if owner not in self._places:
                self._places[owner] = self._least_used(owners)
        lines = [
            dataclasses.replace(line, colour=self._places[line.owner or subject])
            if isinstance(line.colour, int)
            else line
            for line in chart.lines
        ]
        return chart._replace(lines=lines)

    def _least_used(self, neighbours: list[str]) -> int:
        in_chart = [self._places[owner] for owner in set(neighbours) if owner in self._places]
        on_page = list(self._places.values())
        return min(range(COLOURS), key=lambda place: (in_chart.count(place), on_page.count(place)))
