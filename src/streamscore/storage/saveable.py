"""Files, checkpoints and pickles, for anything that can turn itself into bytes."""

from __future__ import annotations

import abc
import sys
from typing import Any

from .container import NO_LIMIT
from .files import PathLike, write_atomically


class Saveable(abc.ABC):
    """Every way of saving goes through the one versioned format."""

    @abc.abstractmethod
    def to_bytes(self) -> bytes:
        """The settings and state, for ``streamscore.from_bytes``."""

    def save(self, path: PathLike) -> None:
        """Write a file for ``streamscore.load``. A crash leaves the old file or the new one."""
        write_atomically(path, self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        # The loader sits above everything that it loads, so it is looked up and not imported.
        return sys.modules["streamscore"].from_bytes, (self.to_bytes(), NO_LIMIT)
