"""A short cut for tensors on a GPU: small batches wait there, and large ones shrink first.

Neither decides what a row means. What crosses goes down the general path like any other batch.
"""

from __future__ import annotations

import copy
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..state.settings import SCORE_RANGE, Settings
from .arrays import is_tensor
from .columns import Column
from .layout import Arguments
from .shapes import line_up

_MOST_BYTES = 32 << 20
_MOST_BATCHES = 1024
"""What may wait on the device: little beside a model, yet enough that waits for it are rare."""
LARGE = 1 << 20
"""The fewest entries worth shrinking on the device."""
_LEAST_SHRINKAGE = 4
"""Counting equal rows is given up unless it leaves at most one in this many."""


class DeviceQueue:
    """Copies of the arguments of recent updates, with each batch's number."""

    def __init__(self) -> None:
        self.batches: list[tuple[int, list[Any]]] = []
        self._bytes = 0

    @staticmethod
    def is_too_large(arguments: Sequence[Any]) -> bool:
        """Whether a batch would fill the queue by itself."""
        return _size(arguments) >= _MOST_BYTES

    def put(self, number: int, arguments: Sequence[Any]) -> bool:
        """Keep a batch, and say whether the queue is now full."""
        kept = [a.detach().clone() if is_tensor(a) else copy.deepcopy(a) for a in arguments]
        self.batches.append((number, kept))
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


def _size(arguments: Sequence[Any]) -> int:
    return sum(getattr(argument, "nbytes", 0) for argument in arguments)


class DistinctRows(NamedTuple):
    """The arguments of an update whose weights say how often each row occurred."""

    arguments: Arguments
    number_format: str | None
    """The scores' format, also where only their argmax has crossed."""


def distinct_rows(
    settings: Settings, y_true: Any, y_score: Any, y_pred: Any, weight: Any
) -> DistinctRows | None:
    """A large batch with its equal rows counted, or None if it has to cross as it is."""
    output = y_pred if y_score is None else y_score
    tensors = is_tensor(y_true) and is_tensor(output) and y_true.device == output.device
    if not tensors or output.numel() < LARGE or weight is not None or settings.task == "multilabel":
        return None
    if y_score is not None and (y_pred is not None or not y_score.is_floating_point()):
        return None
    stand_in = np.broadcast_to(0.0, output.shape)
    scores, predicted = (None, stand_in) if y_score is None else (stand_in, None)
    layout = line_up(
        settings, Arguments.of(np.broadcast_to(0.0, y_true.shape), scores, predicted, None)
    )
    if layout.paired or layout.doubtful:
        return None
    rows, output = math.prod(layout.rows), output.detach()
    by_argmax = settings.task == "multiclass" and y_score is not None
    if by_argmax:
        low, high = SCORE_RANGE[settings.score_type]
        if (
            settings.ranking
            or settings.top_k
            or settings.sums_losses
            or not low <= output.min().item() <= output.max().item() <= high
        ):
            return None
        output = output.argmax(-1 if settings.class_axis is None else settings.class_axis)
    if not y_true.numel() == output.numel() == rows:
        return None
    counted = _count_pairs(y_true.detach().reshape(-1), output.reshape(-1))
    if counted is None:
        return None
    labels, outputs, repeats = counted
    number_format = None if y_score is None else str(y_score.dtype).removeprefix("torch.")
    if by_argmax:
        outputs = Column("y_pred", outputs.numpy(), [*settings.classes, None])
    if y_score is None or by_argmax:
        return DistinctRows(Arguments.of(labels, None, outputs, repeats), number_format)
    return DistinctRows(Arguments.of(labels, outputs, None, repeats), number_format)


def _count_pairs(first: Any, second: Any) -> tuple[Any, Any, Any] | None:
    """The distinct pairs and how often each occurs, on the host. None if there may be too many."""
    (firsts, first_codes), (seconds, second_codes) = (
        t.unique(return_inverse=True) for t in (first, second)
    )
    if len(firsts) * len(seconds) * _LEAST_SHRINKAGE > len(first):
        return None
    counts = (first_codes * len(seconds) + second_codes).bincount()
    pairs = counts.nonzero()[:, 0]
    return (
        firsts[pairs // len(seconds)].cpu(),
        seconds[pairs % len(seconds)].cpu(),
        counts[pairs].cpu(),
    )
