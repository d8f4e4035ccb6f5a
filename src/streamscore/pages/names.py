"""Long names in sentences. Tables have them whole."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable

from ..charts.series import shortened

_WIDEST = 40
"""In letters, of which East Asian ones count twice."""


def shortener(names: Iterable[str]) -> Callable[[str], str]:
    """A function that shortens these names in any text, but for those that would look alike."""
    short = {name: shortened(name, _WIDEST) for name in names if len(name) > _WIDEST // 2}
    uses = collections.Counter(short.values())
    longest_first = sorted((name for name in short if short[name] != name), key=len, reverse=True)

    def shorten(text: str) -> str:
        for name in longest_first:
            if uses[short[name]] == 1:
                text = text.replace(name, short[name])
        return text

    return shorten
