"""The error for a value that cannot be counted."""

from __future__ import annotations

import math
from typing import Any, NamedTuple


class Fault(NamedTuple):
    """What is wrong with a value."""

    code: str
    """The kind of fault, for programs. The command line chooses its own remedy by it."""
    reason: str
    """Why the value cannot be counted. It names no argument or option."""
    remedy: str
    """What to do about it in Python."""


MISSING = Fault(
    "missing", "a missing value cannot be counted", "drop the row or give it sample_weight 0"
)


class InputError(ValueError):
    """A bad value in a batch. Nothing of that batch was counted.

    Attributes:
        argument: The name of the argument that holds it.
        index: Its row, or its position in a mask, then its column if it has one.
        value: The value itself.
        code, reason, remedy: The kind of fault, why it is one, and what to do.
        source: Where the argument came from, if an adapter has said so.
        model: In a comparison, the name of the model whose output it is.
    """

    def __init__(self, argument: str, index: tuple[int, ...], value: Any, fault: Fault) -> None:
        super().__init__(argument, index, value, fault)
        self.argument, self.index, self.value = argument, index, value
        self.code, self.reason, self.remedy = fault
        self.source: str | None = None
        self.model: str | None = None

    def __str__(self) -> str:
        row, *rest = self.index or (0,)
        place = f"row {row}, position {', '.join(map(str, rest))}" if rest else f"row {row}"
        shown = (
            "NaN" if isinstance(self.value, float) and math.isnan(self.value) else repr(self.value)
        )
        message = f"{self.argument} has {shown} at {place}: {self.reason}; {self.remedy}"
        if self.model is not None:
            message = f"for the model {self.model!r}, {message}"
        return message if self.source is None else f"in {self.source}, {message}"
