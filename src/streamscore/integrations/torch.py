"""torch.distributed. Tensors themselves need no adapter: pass them to ``update``."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from typing import Any, TypeVar, cast

from .. import Accumulator, Clustered, Comparison, Grouped, Monitor, from_bytes, merge
from ..extras import needs

with needs("torch"):
    import torch
    from torch import distributed
    from torch.utils.data import DistributedSampler, Sampler

S = TypeVar("S", bound=Accumulator | Grouped[Any] | Monitor[Any] | Comparison[Any] | Clustered[Any])

ANY_SIZE = 2**62
"""``max_bytes`` for a state that the job itself has written."""
_STATE, _FAILURE = b"S", b"F"


def all_reduce(m: S, group: Any = None) -> S:
    """The rows of all ranks, as a new accumulator that is the same on each. ``m`` is unchanged.

    Every rank of ``group`` must call it. An error on one, such as settings that differ, is raised
    on all. Under NCCL, call ``torch.cuda.set_device`` first. With no process group it is a copy.
    """
    if not _running() or distributed.get_rank(group) < 0:
        return cast(S, m.copy())
    try:
        mine = _STATE + m.to_bytes()
    except ValueError as error:  # A bad batch, found late. The other ranks are waiting for us.
        mine = _FAILURE + str(error).encode()
    gathered = _all_gather(mine, group)
    for rank, message in enumerate(gathered):
        if message[:1] == _FAILURE:
            raise ValueError(f"on rank {rank}, {message[1:].decode()}")
    return merge(from_bytes(message[1:], max_bytes=ANY_SIZE) for message in gathered)  # type: ignore[no-any-return]


# Gloo fills the tensors from its own thread, which is outside inference mode, and so in older
# versions of torch may not write to tensors that were made inside it.
@torch.inference_mode(False)
def _all_gather(data: bytes, group: Any) -> list[bytes]:
    """Every rank's bytes. Unlike ``all_gather_object``, this unpickles nothing."""
    backend, device = distributed.get_backend_config(group), torch.device("cpu")
    if "cpu" not in backend:  # It reads like "cpu:gloo,cuda:nccl". NCCL takes only GPU tensors.
        device = torch.device(backend.partition(":")[0])
    ranks = distributed.get_world_size(group)
    sizes = [torch.zeros(1, dtype=torch.int64, device=device) for _ in range(ranks)]
    distributed.all_gather(sizes, torch.tensor([len(data)], device=device), group)
    lengths = torch.cat(sizes).tolist()
    padded = torch.frombuffer(bytearray(data.ljust(max(lengths))), dtype=torch.uint8).to(device)
    parts = [torch.empty_like(padded) for _ in range(ranks)]
    distributed.all_gather(parts, padded, group)
    return [part[:n].cpu().numpy().tobytes() for part, n in zip(parts, lengths, strict=True)]


def _running() -> bool:
    return distributed.is_available() and distributed.is_initialized()


class UnpaddedSampler(Sampler[int]):
    """This rank's share of a data set, for evaluation: every row once, and none repeated.

    Ranks may get one row more or less, so run the model itself and not its DDP wrapper.
    """

    def __init__(self, dataset: Sized, group: Any = None) -> None:
        rank = distributed.get_rank(group) if _running() else 0
        self._rows = range(
            rank, len(dataset), distributed.get_world_size(group) if _running() else 1
        )

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


def padding_rows(sampler: Any) -> int:
    """How many of this rank's last rows are a ``DistributedSampler``'s repeats: 0 or 1."""
    if not isinstance(sampler, DistributedSampler):
        return 0
    real = range(sampler.rank, len(sampler.dataset), sampler.num_replicas)  # type: ignore[arg-type]
    return max(0, sampler.num_samples - len(real))
