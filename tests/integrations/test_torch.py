"""torch.distributed and Lightning."""

import os
import subprocess
import sys

import pytest
from support import ROOT, TASKS, make, sample

import streamscore as ss

lightning = pytest.importorskip("lightning")
from integrations.echo import Echo, loader  # noqa: E402
from lightning.pytorch.callbacks import ModelCheckpoint  # noqa: E402

from streamscore.integrations.lightning import EpochMetrics  # noqa: E402
from streamscore.integrations.torch import all_reduce  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::Warning:lightning")


def trainer(*callbacks, epochs=2):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(
        accelerator="cpu", max_epochs=epochs, callbacks=list(callbacks), **quiet
    )


def test_two_gloo_ranks_alone_and_under_lightning(tmp_path):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "MASTER_ADDR": "127.0.0.1"}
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


@pytest.mark.parametrize("task", TASKS)
def test_lightning_logs_each_epoch_afresh_for_the_checkpoint_callback(task, tmp_path):
    train, val, other = (sample(task, 45, seed) for seed in range(3))
    metrics = EpochMetrics(make(task))
    best = ModelCheckpoint(tmp_path, monitor="val_roc_auc", mode="max")
    run = trainer(metrics, best)
    run.fit(Echo(), loader(*train), loader(*val))
    assert metrics.last == {"train": make(task).update(*train), "val": make(task).update(*val)}
    assert run.callback_metrics["train_f1"] == pytest.approx(metrics.last["train"].f1())
    assert best.best_model_score == pytest.approx(metrics.last["val"].roc_auc())
    run.test(Echo(), [loader(*val), loader(*other)], ckpt_path=best.best_model_path, verbose=False)
    expected = make(task).update(*other).recall()
    assert run.callback_metrics["test_recall_1"] == pytest.approx(expected)


@pytest.mark.parametrize("step", [2, 4])
def test_lightning_resumes_in_the_middle_or_at_the_end_of_an_epoch(step, tmp_path):
    y, scores = sample("binary", 10)
    data = loader(y.repeat(4).reshape(10, 4).T.ravel(), list(scores) * 4)  # Four equal batches.

    def saver():
        return ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)

    trainer(EpochMetrics(ss.BinaryMetrics()), saver(), epochs=1).fit(Echo(), data)
    resumed = EpochMetrics(ss.BinaryMetrics())
    run = trainer(resumed, saver(), epochs=step // 2)
    run.fit(Echo(), data, ckpt_path=tmp_path / f"step={step}.ckpt", weights_only=True)
    assert resumed.last["train"] == sum([ss.BinaryMetrics().update(y, scores)] * 4)


def test_a_wrong_metric_name_fails_before_training():
    with pytest.raises(ValueError, match="roc_auc"):
        EpochMetrics(ss.BinaryMetrics(), ["auroc"])
