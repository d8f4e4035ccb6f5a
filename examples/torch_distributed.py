"""Evaluate a model on two ranks, with every row counted once."""

import os
import socket
import tempfile

import torch
from torch import distributed
from torch.utils.data import DataLoader, TensorDataset

import streamscore as ss
from streamscore.integrations.torch import UnpaddedSampler, all_reduce


def evaluate(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    torch.manual_seed(0)
    x, model = torch.randn(1001, 8), torch.nn.Linear(8, 1)
    data = TensorDataset(x, model(x)[:, 0] + torch.randn(1001) / 2 > 0)

    metrics = ss.BinaryMetrics(score_type="logit")
    for features, labels in DataLoader(data, batch_size=64, sampler=UnpaddedSampler(data)):
        metrics.update(labels, model(features))
    merged = all_reduce(metrics)
    if rank == 0:
        print(merged.report())
    distributed.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # Loopback.
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(evaluate, (folder,), nprocs=2)
