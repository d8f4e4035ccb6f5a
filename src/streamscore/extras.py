"""A clear message for a missing optional dependency."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wrap the imports that come with ``extra``."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. It comes with streamscore's '{extra}' extra: "
            f'in a clone of streamscore, run pip install ".[{extra}]"',
            name=error.name,
        ) from error
