"""Which step of a loader holds the sample that a ``DistributedSampler`` repeats, and where."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

from lightning.pytorch.utilities.seed import isolate_rng
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from .torch import padding_rows


class Padding(NamedTuple):
    """The place of this rank's repeated sample."""

    step: int
    position: int = 0
    batch_size: int | None = None
    """None if the loader does no batching, so that all of the step is a repeat."""

    def removed_from(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """That step's arguments for ``update`` less the repeat, or none if it was all they had.

        If the labels' first axis is not that of the samples, all stay as they are.
        """
        if self.batch_size is None:
            return {}
        labels = arguments["y_true"]
        samples = len(labels) if getattr(labels, "ndim", 1) else 1  # It may have been squeezed.
        if samples != self.batch_size:
            return arguments
        if samples == 1:
            return {}
        kept = [position for position in range(samples) if position != self.position]
        return {name: _taken(values, kept) for name, values in arguments.items()}


def find_padding(loader: Any) -> Padding | None:
    """None if this rank gets no repeat in this epoch, or if its place cannot be known."""
    if not isinstance(loader, DataLoader):
        return None
    if loader.num_workers and not getattr(loader, "in_order", True):
        return None
    batches: Any = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    if isinstance(batches, DistributedSampler):
        return Padding(len(batches) - 1) if padding_rows(batches) else None
    sampler = _distributed_sampler(batches)
    if sampler is None or not padding_rows(sampler):
        return None
    if type(batches) is not BatchSampler:
        return _by_replaying(batches, loader.dataset)
    step, position = divmod(len(sampler) - 1, batches.batch_size)
    return Padding(step, position, position + 1)  # With drop_last, that step may never come.


def _distributed_sampler(batch_sampler: Any) -> DistributedSampler[Any] | None:
    attributes = getattr(batch_sampler, "__dict__", {}).values()
    return next((value for value in attributes if isinstance(value, DistributedSampler)), None)


def _by_replaying(batch_sampler: Any, dataset: Any) -> Padding | None:
    """A custom batch sampler may put the sampler's last index anywhere, so look where it goes."""
    try:  # Iterating may change it, so use a copy. That need not have its own data.
        replica = copy.deepcopy(batch_sampler, {id(dataset): dataset})
    except TypeError:  # It holds something like a lock or an open file.
        return None
    with isolate_rng():
        batches, again = ([list(batch) for batch in replica] for _ in range(2))
        repeated = list(_distributed_sampler(replica) or ())[-1]
    if batches != again:  # It shuffles anew on each pass, so the loader's order is yet another.
        return None
    for step, batch in enumerate(batches):
        if repeated in batch:
            return Padding(step, batch.index(repeated), len(batch))
    return None


def _taken(values: Any, positions: list[int]) -> Any:
    if isinstance(values, list | tuple):
        return [values[position] for position in positions]
    return values[positions]
