"""What each of two gloo ranks does in test_torch.py. A failed assertion fails that test."""

import datetime
import sys

import numpy as np
import pytest
import torch
from integrations import ported
from integrations.echo import Echo, loader, trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from support import TASKS, make, sample
from torch import distributed
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, SequentialSampler
from torchmetrics import MetricCollection
from torchmetrics.utilities.distributed import gather_all_tensors

import streamscore as ss
from streamscore.integrations.lightning import EpochMetrics
from streamscore.integrations.torch import UnpaddedSampler, all_reduce, padding_rows
from streamscore.integrations.torchmetrics import Metric, Metrics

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

y, scores = sample("binary", 600)
models, users = {"new": scores, "old": scores.round(1)}, np.arange(600) // 7
for cluster in (None, users):
    whole = ss.Comparison(ss.BinaryMetrics(), list(models)).update(y, models, cluster=cluster)
    mine = slice(rank, None, 2)
    own_scores = {name: torch.tensor(each[mine]) for name, each in models.items()}
    local = whole.empty().update(
        y[mine], own_scores, cluster=None if cluster is None else users[mine]
    )
    assert all_reduce(local).report() == pytest.approx(whole.report())

with torch.inference_mode():
    assert all_reduce(ss.BinaryMetrics().update(1, 0.5)).rows == 2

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


def on_two_ranks(*callbacks, epochs=1, **options):
    strategy = DDPStrategy(cluster_environment=AlreadyLaunched())
    return trainer(*callbacks, epochs=epochs, devices=2, strategy=strategy, **options)


def fit(checkpoint=None):
    metrics = EpochMetrics(ss.BinaryMetrics())
    saver = ModelCheckpoint(folder, "{step}", every_n_train_steps=2, save_top_k=-1)
    run = on_two_ranks(metrics, saver)
    run.fit(Echo(), loader(y, scores), loader(y, scores), ckpt_path=checkpoint)
    return metrics.last, run.callback_metrics


y, scores = sample("binary", 101)  # Odd, so that the sampler pads.
whole = ss.BinaryMetrics().update(y, scores)
last, logged = fit()
assert last["train"] == last["val"] == whole
assert logged["val_roc_auc"] == pytest.approx(whole.roc_auc())
# Each rank gets back its 20 rows. Lightning then runs the loader's first four batches again.
assert fit(f"{folder}/step=2.ckpt")[0]["train"].rows == 2 * (20 + 40)


class Reordering(BatchSampler):
    """Like one that sorts by length, it moves the sampler's last index to the middle of a batch."""

    def __iter__(self):
        indices = sorted(self.sampler, key=lambda index: (index + 9) % 16)
        return iter(BatchSampler(indices, self.batch_size, drop_last=False))


class Shuffling(BatchSampler):
    def __iter__(self):
        indices = np.random.default_rng().permutation(list(self.sampler)).tolist()
        return iter(BatchSampler(indices, self.batch_size, drop_last=False))


data = loader(y, scores).dataset
in_order = SequentialSampler(data)
loaders = {
    "nested": [loader(y, scores), DataLoader(data, batch_size=25)],  # The last batch is the repeat.
    "unbatched": DataLoader(data, batch_size=None),
    "custom": DataLoader(data, batch_sampler=Reordering(in_order, 7, drop_last=False)),
    "batches": DataLoader(list(loader(y, scores)), batch_size=None),
}
metrics = EpochMetrics(ss.BinaryMetrics(), on_step=True)
run = on_two_ranks(metrics, epochs=2)
run.fit(Echo(), loaders["custom"], loader(y[:10], scores[:10]))
run.validate(Echo(), loaders, verbose=False)
assert metrics.last == dict.fromkeys(["train", *(f"val_{i}" for i in range(5))], whole)
# Where the repeat cannot be found, no other row goes in its place.
run.test(Echo(), DataLoader(data, batch_sampler=Shuffling(in_order, 7, False)), verbose=False)
assert metrics.last["test"] == whole.copy().update(y[0], scores[0])

ours, theirs = (
    ported.logged(ported.Tagger(build), on_two_ranks) for build in (ported.ours, ported.theirs)
)
assert {"accuracy_step", "accuracy_epoch", "val_accuracy"} <= ours.keys()
assert rank or {("train_f1_step", 3), ("train_roc_auc_epoch", 1), ("val_f1", 1)} <= ours.keys()
assert ours == pytest.approx(theirs, abs=1e-6)

preds, target = torch.tensor(scores[rank::2]), torch.tensor(y[rank::2])
local = whole.empty().update(target, preds)
for options, step, total in [
    ({}, local, whole),
    ({"dist_sync_on_step": True}, whole, whole),
    ({"sync_on_compute": False}, local, local),
    ({"process_group": alone}, local, local),
]:
    metric = Metric(whole, "roc_auc", **options)
    assert metric(preds, target) == pytest.approx(step.roc_auc())
    assert metric.compute() == pytest.approx(total.roc_auc())

metric = Metric(whole, "roc_auc")
metric.update(preds, target)
with metric.sync_context():
    assert metric.merged() == whole
assert metric.merged() == whole

gathers = []


def counted_gather(tensor, group):
    gathers.append(tensor)
    return gather_all_tensors(tensor, group)


collection = Metrics(whole, dist_sync_fn=counted_gather)
if rank:  # The other rank has no rows.
    collection.update(torch.tensor(scores), torch.tensor(y))
assert collection.compute() == pytest.approx(ss.Readout(whole).read(whole))
assert len(gathers) == 1
if rank == 0:
    collection["f1"]  # This gives the members copies of their rows, on one rank alone.
collection.compute()
assert len(gathers) == 2

# A rank that gets no batch forms no compute group, and must gather as often as the others.
plain = MetricCollection({name: Metric(ss.BinaryMetrics(), name) for name in ("accuracy", "f1")})
for predicted, f1 in (([0, 1, 0, 0], 2 / 3), ([0, 1, 1, 0], 1)):
    if rank == 0:
        plain.update(torch.tensor(predicted), torch.tensor([0, 1, 1, 0]))
    assert abs(plain.compute()["f1"] - f1) < 1e-6
    plain.reset()

distributed.destroy_process_group()
print("done")
