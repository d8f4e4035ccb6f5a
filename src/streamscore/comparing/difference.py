"""The result of a paired test, and how it is written."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

from ..accumulators.report import interval_name

_LEAST_DECIMALS, _MOST_DECIMALS = 4, 10
_SMALLEST_P_SHOWN = 1e-4
"""Further out, the tail of an approximation is not to be believed."""


class Figures(NamedTuple):
    """A difference's figures as text."""

    value: str
    interval: str
    p_value: str


@dataclasses.dataclass(frozen=True)
class Difference:
    """One model's metric less another's, on the same rows. It prints as a sentence."""

    metric: str
    first: str
    second: str
    value: float
    interval: tuple[float, float]
    """Where the difference may lie for the population that the rows were drawn from."""
    p_value: float
    """The chance of a difference at least this large, either way, if the models were as good."""
    standard_error: float
    level: float
    better: str | None
    """The name of the better model, or None if the interval leaves that open."""
    title: str = dataclasses.field(default="", repr=False)
    """The metric's name for people to read."""

    def figures(self) -> Figures:
        """With as many decimals as give the interval's width two digits."""
        width, decimals = self.interval[1] - self.interval[0], _LEAST_DECIMALS
        if 10**-_MOST_DECIMALS < width < 1:
            decimals = max(1 - math.floor(math.log10(width)), _LEAST_DECIMALS)
        value, lower, upper = (
            "undefined" if math.isnan(figure) else f"{figure:+z,.{decimals}f}"
            for figure in (self.value, *self.interval)
        )
        if math.isnan(self.p_value):
            return Figures(value, "undefined", "undefined")
        is_tiny = self.p_value < _SMALLEST_P_SHOWN
        p_value = f"< {_SMALLEST_P_SHOWN:g}" if is_tiny else f"{self.p_value:.2g}"
        return Figures(value, f"{lower} to {upper}", p_value)

    def p_in_words(self) -> str:
        """As in "p = 0.03" and "p < 0.0001"."""
        figure = self.figures().p_value
        return f"p {figure}" if figure.startswith("<") else f"p = {figure}"

    def __str__(self) -> str:
        both = f"{self.first} and {self.second}"
        if math.isnan(self.p_value):
            return (
                f"{both} cannot be compared in {self.title}: it is undefined or infinite for one "
                "of them, or rests on a single row or cluster."
            )
        if self.better is not None:
            worse = self.second if self.better == self.first else self.first
            verdict = f"{self.better} is better than {worse} in {self.title}"
        elif self.p_value < 1 - self.level:
            verdict = f"{both} err on opposite sides in {self.title}"
        else:
            verdict = f"{both} do not differ beyond chance in {self.title}"
        value, interval, _ = self.figures()
        return (
            f"{verdict} ({self.first} - {self.second} is {value}, {interval_name(self.level)} "
            f"{interval}, {self.p_in_words()})."
        )
