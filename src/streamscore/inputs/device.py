"""How tensors get from a GPU to the host. Small batches wait there, and cross together.

Nothing here decides what a row means: what has crossed is checked like any other batch.
"""

from __future__ import annotations

import contextlib
import copy
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .arrays import is_tensor

_MOST_BYTES = 32 << 20
_MOST_BATCHES = 1024
"""What may wait on the device: little beside a model, yet enough that waits for it are rare."""


class Update(NamedTuple):
    """The arguments of one update, some of which are tensors on a device."""

    y_true: Any
    y_score: Any
    y_pred: Any
    weight: Any
    group: Any
    time: Any
    arrival: int | None = None
    """For a monitor, its clock when the update came."""
    summary: Any = None
    """What is left of multiclass scores that have shrunk. ``y_score`` is then just their shape."""

    @property
    def output(self) -> Any:
        """The scores, or else the predictions."""
        return self.y_pred if self.y_score is None else self.y_score


def refuse_graph_capture(tensor: Any) -> None:
    """A CUDA graph replays its kernels without Python, so rows would be lost without a word."""
    if tensor.is_cuda and sys.modules["torch"].cuda.is_current_stream_capturing():
        raise RuntimeError(
            "metrics cannot be updated or read while a CUDA graph is being captured, as its "
            "replays would count no rows; call update on the graph's outputs after each replay()"
        )


def unless_out_of_memory() -> contextlib.suppress:
    """Give a block up if the device is full. Its scratch is free again once the block is left."""
    return contextlib.suppress(sys.modules["torch"].cuda.OutOfMemoryError)


def is_dense(tensor: Any) -> bool:
    """Whether it is an ordinary tensor with values. Any other is left to the general path."""
    return tensor.layout is sys.modules["torch"].strided and not (
        tensor.is_meta or tensor.is_nested
    )


def on_host(update: Update) -> Update:
    """The update after a plain transfer."""
    return Update._make(_changed(argument, _transferred) for argument in update)


def _transferred(tensor: Any) -> Any:
    """Torch first packs a tensor with gaps on the device, so a full one sends it in halves."""
    tensor = tensor.detach()
    if tensor.numel() <= 1:
        return tensor.cpu()
    with unless_out_of_memory():
        return tensor.cpu()
    axis = next(axis for axis, length in enumerate(tensor.shape) if length > 1)
    return sys.modules["torch"].cat(list(map(_transferred, tensor.chunk(2, axis))), axis)


def _changed(
    argument: Any, change: Callable[[Any], Any], otherwise: Callable[[Any], Any] = lambda a: a
) -> Any:
    """With each tensor changed, also among the parts of a group's key."""
    if argument is None:
        return None
    if is_tensor(argument):
        return change(argument)
    if type(argument) is tuple:
        return tuple(_changed(part, change, otherwise) for part in argument)
    if isinstance(argument, Mapping):
        return {name: _changed(part, change, otherwise) for name, part in argument.items()}
    return otherwise(argument)


class _Copy:
    """A tensor in the queue, which is replaced when it crosses."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor


class DeviceQueue:
    """Copies of recent updates, each with its number. Putting one in never waits for the device."""

    def __init__(self) -> None:
        self.updates = deque[tuple[int, list[Any]]]()
        self._copies: list[_Copy] = []
        self._streams: set[Any] = set()
        """The CUDA streams that are making those copies."""
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        """Whether it is time to bring the updates over."""
        return self._bytes >= _MOST_BYTES or len(self.updates) >= _MOST_BATCHES

    def put(self, number: int, update: Update) -> bool:
        """Keep a copy, as the caller may reuse its arrays. False if it is too large for that."""
        tensors: list[Any] = []
        others: list[Any] = []
        for argument in update:
            _changed(argument, tensors.append, others.append)
        if not all(map(is_dense, tensors)):
            return False
        if (size := sum(getattr(part, "nbytes", 0) for part in tensors + others)) >= _MOST_BYTES:
            return False
        copies: list[_Copy] = []

        def copied(tensor: Any) -> _Copy:
            copies.append(_Copy(tensor.detach().clone()))
            return copies[-1]

        with unless_out_of_memory():
            kept = [_changed(argument, copied, copy.deepcopy) for argument in update]
            for device in {tensor.device for tensor in tensors if tensor.is_cuda}:
                self._streams.add(sys.modules["torch"].cuda.current_stream(device))
            self._copies += copies
            self._bytes += size
            self.updates.append((number, kept))
            return True
        return False

    def bring_over(self) -> Iterator[tuple[int, Update]]:
        """Empty the queue into host memory, with one transfer for each dtype."""
        alike = defaultdict(list)
        for kept in self._copies:
            if not kept.tensor.is_cpu:
                alike[kept.tensor.device, kept.tensor.dtype].append(kept)
        for first, *_ in alike.values():
            refuse_graph_capture(first.tensor)
        # Transfers block until they are done, so no copy is freed while another stream reads it.
        for stream in self._streams:
            sys.modules["torch"].cuda.current_stream(stream.device).wait_stream(stream)
        for copies in alike.values():
            _transfer_together(copies)
        self._copies, self._streams, self._bytes = [], set(), 0
        while self.updates:
            number, arguments = self.updates.popleft()
            yield number, Update._make(map(_unpacked, arguments))


def _transfer_together(copies: list[_Copy]) -> None:
    with unless_out_of_memory():
        joined = sys.modules["torch"].cat([kept.tensor.reshape(-1) for kept in copies])
        joined = _through_pinned_memory(joined) if joined.is_cuda else joined.cpu()
        pieces = joined.split([kept.tensor.numel() for kept in copies])
        for kept, piece in zip(copies, pieces, strict=True):
            kept.tensor = piece.view(kept.tensor.shape)
        return
    for kept in copies:
        kept.tensor = _transferred(kept.tensor)


def _through_pinned_memory(tensor: Any) -> Any:
    """Torch keeps such memory for reuse, so this is for transfers of a bounded size."""
    crossing = tensor.to("cpu", non_blocking=True)
    sys.modules["torch"].cuda.current_stream(tensor.device).synchronize()
    return crossing


def _unpacked(argument: Any) -> Any:
    if type(argument) is _Copy:
        return argument.tensor
    if type(argument) is tuple:
        return tuple(map(_unpacked, argument))
    if type(argument) is dict:
        return {name: _unpacked(part) for name, part in argument.items()}
    return argument
