"""Figures and lists as they are written in sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..accumulators.report import format_value

_MOST_PLACES = 10


def count(value: float) -> str:
    """A number of rows, or their summed weight."""
    return format_value("rows", value)


def counted(number: float, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count(number)} {noun if number == 1 else plural}"


def figure(value: float) -> str:
    """One that may be a share or a count, as an alert's is."""
    if math.isnan(value):
        return "undefined"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"


def percent(share: float) -> str:
    """With enough digits to tell it from none and from all."""
    if not 0 < share < 1:
        return "undefined" if math.isnan(share) else f"{share:.0%}"
    places = -math.floor(math.log10(min(100 * share, 1000 * (1 - share)))) + 1
    return f"{share:.{min(max(places, 0), _MOST_PLACES)}%}"


def interval(lower: float, upper: float) -> str:
    """With more places than usual if its ends would look the same. Empty if it is undefined."""
    if math.isnan(lower) or math.isnan(upper):
        return ""
    if 0 < upper - lower < 2e-4:
        places = min(1 - math.floor(math.log10(upper - lower)), _MOST_PLACES)
        return f"{lower:.{places}f} to {upper:.{places}f}"
    return f"{lower:.4f} to {upper:.4f}"


def mid_sentence(title: str) -> str:
    """A metric's title without its capital, unless it is an abbreviation such as F1."""
    return title[0].lower() + title[1:] if title[1:2].islower() else title


def listed(items: Sequence[str], most: int = 10) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
