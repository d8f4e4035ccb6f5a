"""What each of two gloo ranks does in test_torch.py. A failed assertion fails that test."""

import datetime
import sys

import lightning
import numpy as np
import pytest
import torch
from integrations.echo import Echo, loader
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from support import TASKS, make, sample
from torch import distributed
from torch.utils.data import DistributedSampler

import streamscore as ss
from streamscore.integrations.lightning import EpochMetrics
from streamscore.integrations.torch import UnpaddedSampler, all_reduce, padding_rows

rank, folder = int(sys.argv[1]), sys.argv[2]
distributed.init_process_group(
    "gloo", f"file://{folder}/meeting", datetime.timedelta(seconds=90), world_size=2, rank=rank
)

for task in TASKS:
    y, scores = sample(task, 3001)
    whole = make(task, max_bins=256).update(y, scores)
    for split in (0, 10, 1500):  # An empty rank, then uneven ones.
        mine = slice(split) if rank else slice(split, None)
        local = whole.empty().update(y[mine], scores[mine])
        before = local.copy()
        assert all_reduce(local) == all_reduce(local) == whole
        assert local == before

    padded = DistributedSampler(y)
    for rows in (list(UnpaddedSampler(y)), list(padded)[: len(padded) - padding_rows(padded)]):
        assert all_reduce(whole.empty().update(y[rows], scores[rows])) == whole

alone = distributed.new_group([1])
assert all_reduce(ss.BinaryMetrics().update(1, 0.5), alone).rows == 1

with pytest.raises(ValueError, match="threshold"):
    all_reduce(ss.BinaryMetrics(threshold=0.4 + rank / 10))


class Elsewhere(torch.Tensor):
    is_cpu = False


late = torch.tensor([np.nan if rank else 0.5]).as_subclass(Elsewhere)
with pytest.raises(ValueError, match=r"on rank 1.*NaN"):
    all_reduce(ss.BinaryMetrics().update([1], late))


class AlreadyLaunched(LightningEnvironment):
    creates_processes_externally = True

    def local_rank(self):
        return rank


def fit(checkpoint=None):
    metrics = EpochMetrics(ss.BinaryMetrics())
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy=DDPStrategy(cluster_environment=AlreadyLaunched()),
        max_epochs=1,
        logger=False,
        enable_progress_bar=False,
        callbacks=[
            metrics,
            ModelCheckpoint(folder, "{step}", every_n_train_steps=2, save_top_k=-1),
        ],
    )
    trainer.fit(Echo(), loader(y, scores), loader(y, scores), ckpt_path=checkpoint)
    return metrics.last, trainer.callback_metrics


y, scores = sample("binary", 101)  # Odd, so that the sampler pads.
whole = ss.BinaryMetrics().update(y, scores)
last, logged = fit()
assert last["train"] == last["val"] == whole
assert logged["val_roc_auc"] == pytest.approx(whole.roc_auc())
# Each rank gets back its 20 rows. Lightning then runs the loader's first four batches again.
assert fit(f"{folder}/step=2.ckpt")[0]["train"].rows == 2 * (20 + 40)
distributed.destroy_process_group()
print("done")
