"""Names and labels as people type them."""

from __future__ import annotations

import decimal
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from ..state.labels import Label, as_label

MISSING_WORDS = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"))
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:\.0*|,0{1,2}|\.0+e\+00)?")  # 18 digits fit int64.


def tidy(text: str) -> str:
    """Without stray spaces, and with accents in one form."""
    return unicodedata.normalize("NFC", text).strip()


def fold(value: Any) -> Any:
    """What two spellings of one name have in common."""
    return tidy(value).casefold() if isinstance(value, str) else value


def as_text(value: object) -> str:
    """A single value of any file format, spelt one way: ``true``, and ``7`` for 7.0."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_label(value: object) -> Any:
    """``"TRUE"``, ``"1.0"`` and ``1`` all as 1; other text tidied; anything else as it is."""
    if isinstance(value, bytes | decimal.Decimal):
        value = as_text(value)
    if not isinstance(value, str):
        return value if as_label(value) is None else as_label(value)
    number = _WHOLE_NUMBER.fullmatch(fold(value))
    if number:
        return int(number[1])
    return {"true": 1, "false": 0}.get(fold(value), tidy(value))


def digits(value: object) -> str | None:
    """A whole number with its leading zeros, which tell the code 07 from 7. Otherwise None."""
    number = _WHOLE_NUMBER.fullmatch(fold(as_text(value)))
    return number[1].removeprefix("+") if number else None


class Classes:
    """Declared labels by their spellings. The closest kind of likeness decides."""

    def __init__(self, labels: Mapping[str, Label]) -> None:
        self._by_likeness: list[dict[object, set[Label]]] = [{}, {}, {}]
        for spelling, label in labels.items():
            for table, key in zip(self._by_likeness, _likenesses(spelling), strict=True):
                table.setdefault(key, set()).add(label)

    def find(self, value: object) -> list[Label]:
        """The labels that a value may mean: none, one, or several if it is equally like them."""
        for table, key in zip(self._by_likeness, _likenesses(value), strict=True):
            if key in table:
                return list(table[key])
        return []


def _likenesses(value: object) -> tuple[object, ...]:
    """A value as spelt, in any case, and as a number."""
    text = tidy(as_text(value))
    return text, text.casefold(), fold(read_label(text))
