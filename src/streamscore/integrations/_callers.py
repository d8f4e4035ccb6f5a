"""The framework's call that led to an adapter.

Neither Transformers nor Keras tells a metric which model it serves, and that decides whether a
number would be right. So the adapters look at who is calling, and only ever read what they find.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any


def call_under_way(kind: type, method: str) -> Mapping[str, Any] | None:
    """The variables, ``self`` among them, of this thread's innermost call to such a method."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == method and isinstance(frame.f_locals.get("self"), kind):
            return frame.f_locals
        frame = frame.f_back
    return None
