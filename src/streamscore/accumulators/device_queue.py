"""Small batches that wait on a GPU, so that no training step has to wait for it."""

from __future__ import annotations

import copy
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..inputs.columns import is_tensor

_MOST_BYTES = 32 << 20
_MOST_BATCHES = 1024


class DeviceQueue:
    """Copies of the arguments of recent updates, with each batch's number."""

    def __init__(self) -> None:
        self.batches: list[tuple[int, list[Any]]] = []
        self.numbered = 0
        self._bytes = 0

    @staticmethod
    def is_too_large(arguments: tuple[Any, ...]) -> bool:
        """Whether a batch would fill the queue by itself."""
        return _size(arguments) >= _MOST_BYTES

    def put(self, arguments: tuple[Any, ...]) -> bool:
        """Keep a batch, and say whether the queue is now full."""
        kept = [a.detach().clone() if is_tensor(a) else copy.deepcopy(a) for a in arguments]
        self.batches.append((self.numbered, kept))
        self._bytes += _size(arguments)
        return self._bytes >= _MOST_BYTES or len(self.batches) >= _MOST_BATCHES

    def bring_over(self) -> Iterator[tuple[int, list[Any]]]:
        """Empty the queue into host memory, with one transfer for each dtype."""
        places = defaultdict(list)
        for _, arguments in self.batches:
            for position, argument in enumerate(arguments):
                if is_tensor(argument):
                    places[argument.device, argument.dtype].append((arguments, position))
        for alike in places.values():
            tensors = [arguments[position] for arguments, position in alike]
            joined = sys.modules["torch"].cat([tensor.reshape(-1) for tensor in tensors]).cpu()
            pieces = joined.split([tensor.numel() for tensor in tensors])
            for (arguments, position), tensor, piece in zip(alike, tensors, pieces, strict=True):
                arguments[position] = piece.view(tensor.shape)
        self._bytes = 0
        self.batches.reverse()
        while self.batches:
            yield self.batches.pop()


def _size(arguments: tuple[Any, ...]) -> int:
    return sum(getattr(argument, "nbytes", 0) for argument in arguments)
