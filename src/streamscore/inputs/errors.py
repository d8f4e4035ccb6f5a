"""The error for a value that cannot be counted."""

from __future__ import annotations

import math
from typing import Any

from .columns import Column


class InputError(ValueError):
    """A bad value in a batch. Nothing of that batch was counted."""

    def __init__(self, argument: str, index: tuple[int, ...], value: Any, remedy: str) -> None:
        super().__init__(argument, index, value, remedy)
        self.argument = argument
        self.index = index
        """Where the value is: its row, or its position in a mask, then its column if it has one."""
        self.value = value
        self.remedy = remedy

    def __str__(self) -> str:
        row, *rest = self.index or (0,)
        place = f"row {row}" + (f", position {', '.join(map(str, rest))}" if rest else "")
        shown = "NaN" if isinstance(self.value, float) and math.isnan(self.value) else None
        return f"{self.argument} has {shown or repr(self.value)} at {place}: {self.remedy}"


class BadEntry(Exception):
    """Raised by checks, which see only a window of the batch. The caller makes it an InputError."""

    def __init__(self, column: Column, index: int, remedy: str) -> None:
        self.column = column
        self.index = index
        self.remedy = remedy


def is_missing(value: Any) -> bool:
    """Whether ``value`` is None, NaN or pandas' NA."""
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, float) and math.isnan(value))
    )


MISSING = "a missing value cannot be counted; drop the row or give it sample_weight 0"
