"""The words that findings have in common."""

from __future__ import annotations

from ..metrics.names import NamedMetric

_LEAST_DIGITS, _MOST_DIGITS = 3, 17


def title_of(name: str, named: NamedMetric) -> str:
    """The metric's title, unless only its name says which classes or which average is meant."""
    is_plain = named.average == "auto" and named.position is None and named.chosen is None
    return named.title if is_plain else name


def told_apart(one: float, other: float) -> tuple[str, str]:
    """Two figures, with as many digits as it takes for them to differ."""
    for digits in range(_LEAST_DIGITS, _MOST_DIGITS + 1):
        texts = f"{one:#.{digits}g}".rstrip("."), f"{other:#.{digits}g}".rstrip(".")
        if texts[0] != texts[1]:
            break
    return texts


def counted_rows(rows: int) -> str:
    """Such as ``"1,200 rows"``."""
    return f"{rows:,} row{'' if rows == 1 else 's'}"
