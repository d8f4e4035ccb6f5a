"""The framework's call that led to an adapter.

Neither Transformers nor Keras tells a metric which model it serves, and that decides whether a
number would be right. So the adapters look at who is calling, and only ever read what they find.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any


def calls_under_way(kind: type, method: str) -> Iterator[Mapping[str, Any]]:
    """The variables, with ``self``, of this thread's calls to such a method, innermost first."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == method and isinstance(frame.f_locals.get("self"), kind):
            yield frame.f_locals
        frame = frame.f_back
