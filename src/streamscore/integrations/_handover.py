"""Accumulators from a worker process for its parent, to which Lightning returns no callbacks."""

from __future__ import annotations

import os
import secrets
import tempfile
import weakref
from pathlib import Path
from typing import Any

import torch

from .. import Accumulator, from_bytes
from .torch import ANY_SIZE


class Handover:
    """A temporary file that only a process and its workers know the name of.

    There is no file until a worker writes one. It goes when the parent collects it, or exits.
    """

    def __init__(self, stem: str | None = None) -> None:
        self._stem = stem or f"{tempfile.gettempdir()}/streamscore-{secrets.token_hex(16)}"
        weakref.finalize(self, _remove_own, self._stem)

    def __reduce__(self) -> tuple[Any, ...]:
        return Handover, (self._stem,)

    def __deepcopy__(self, memo: object) -> Handover:
        return Handover()  # A copy will have other workers.

    def leave_for(self, parent: int, accumulators: dict[str, Accumulator]) -> None:
        """Replace whatever waits for the process with this id."""
        states = {name: m.to_bytes() for name, m in accumulators.items()}
        path = _path(self._stem, parent)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            torch.save(states, file)
        os.replace(file.name, path)

    def waiting_for(self, parent: int) -> dict[str, Accumulator] | None:
        """What was left for the process with this id, if anything."""
        try:
            states = torch.load(_path(self._stem, parent), weights_only=True)
        except FileNotFoundError:
            return None
        return {name: from_bytes(state, max_bytes=ANY_SIZE) for name, state in states.items()}

    def collect(self) -> dict[str, Accumulator] | None:
        """Take what was left for this process, if anything."""
        accumulators = self.waiting_for(os.getpid())
        _remove_own(self._stem)
        return accumulators


def _path(stem: str, parent: int) -> Path:
    return Path(f"{stem}-{parent}")


def _remove_own(stem: str) -> None:
    _path(stem, os.getpid()).unlink(missing_ok=True)
