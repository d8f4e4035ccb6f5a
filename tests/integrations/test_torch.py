"""torch.distributed, alone and under the Lightning and torchmetrics adapters."""

import os
import subprocess
import sys

import pytest
from support import ROOT

import streamscore as ss

pytest.importorskip("lightning")
from streamscore.integrations.torch import all_reduce


def test_two_gloo_ranks_alone_and_under_lightning(tmp_path):
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    env = {**os.environ, "PYTHONPATH": path, "MASTER_ADDR": "127.0.0.1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, "-m", "integrations.ranks"]
    ranks = [subprocess.Popen([*command, rank, tmp_path], env=env, **pipes) for rank in "01"]
    try:
        outputs = [rank.communicate(timeout=200)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert all(output.endswith("done\n") for output in outputs), "\n".join(outputs)


def test_all_reduce_without_a_process_group_copies():
    m = ss.BinaryMetrics().update(1, 0.5)
    assert all_reduce(m) == m
    assert all_reduce(m) is not m
