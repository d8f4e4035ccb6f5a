"""The Lightning callback, inside a real trainer. ranks.py has what takes two ranks."""

import copy
import math
import pickle
import tempfile

import numpy as np
import pytest
from support import FIXTURES, TASKS, make, sample

import streamscore as ss

lightning = pytest.importorskip("lightning")
import torch  # noqa: E402
from integrations.echo import Echo, History, loader, trainer  # noqa: E402
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint  # noqa: E402
from lightning.pytorch.strategies import DDPStrategy  # noqa: E402
from lightning.pytorch.utilities import CombinedLoader  # noqa: E402

from streamscore.integrations.lightning import EpochMetrics  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::Warning:lightning")

BINARY = ss.BinaryMetrics()
ROWS, OTHER_ROWS = sample("binary", 45), sample("binary", 25, seed=1)
WHOLE, OTHER = BINARY.empty().update(*ROWS), BINARY.empty().update(*OTHER_ROWS)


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
        EpochMetrics(ss.BinaryMetrics(), ["roc_area"])


def test_step_values_are_those_of_each_batch_and_chosen_ones_reach_the_progress_bar():
    history = History()
    metrics = EpochMetrics(BINARY, ["f1", "roc_auc"], on_step=True, prog_bar="f1")
    run = trainer(metrics, epochs=1, logger=history, log_every_n_steps=1)
    run.fit(Echo(), loader(*ROWS), loader(*OTHER_ROWS))
    steps = [BINARY.empty().update(*batch).f1() for batch in loader(*ROWS)]
    assert history.values["train_f1_step"] == pytest.approx(steps)
    assert history.values["train_roc_auc"] == pytest.approx([WHOLE.roc_auc()])
    assert run.progress_bar_metrics.keys() == {"train_f1_step", "train_f1", "val_f1"}
    with pytest.raises(ValueError, match=r"prog_bar has \['recall'\]"):
        EpochMetrics(BINARY, ["f1"], prog_bar=["recall"])


def test_callbacks_on_one_head_each_log_and_resume_their_own_rows(tmp_path):
    def callbacks():
        strict = EpochMetrics(BINARY.empty(threshold=0.8), "f1", suffix="_strict")
        return [EpochMetrics(BINARY, "f1"), strict, EpochMetrics(BINARY, "roc_auc")]

    rows = [values[:10] for values in ROWS]
    data = loader(*(np.tile(values, 4) for values in rows))  # Four equal batches.
    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
    trainer(*callbacks(), saver, epochs=1).fit(Echo(), data)
    resumed = callbacks()[::-1]
    run = trainer(*resumed, epochs=1)
    run.fit(Echo(), data, ckpt_path=tmp_path / "step=2.ckpt", weights_only=True)
    assert [metrics.last["train"].rows for metrics in resumed] == [40, 40, 40]
    usual, strict = (BINARY.empty(threshold=t).update(*rows) for t in (0.5, 0.8))
    assert run.callback_metrics == pytest.approx(
        {"train_f1": usual.f1(), "train_f1_strict": strict.f1(), "train_roc_auc": usual.roc_auc()}
    )


def test_callbacks_that_would_log_one_name_are_refused():
    run = trainer(EpochMetrics(BINARY), EpochMetrics(BINARY.empty(threshold=0.8), "f1"))
    with pytest.raises(ValueError, match=r"both log \['f1'\].*suffix="):
        run.fit(Echo(), loader(*ROWS))


def test_a_checkpoint_of_the_first_release_resumes(tmp_path):
    class Released(lightning.Callback):
        state_key = "streamscore.EpochMetrics()"

        def state_dict(self):
            return {"epoch": 0, "rows": {"streamscore": saved.read_bytes()}}

    saved = FIXTURES / "format-1" / "binary.state"
    before = ss.load(saved)
    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
    data = [(["fraud", "ok"], torch.tensor([0.9, 0.2]))] * 4
    data = torch.utils.data.DataLoader(data, batch_size=None)
    trainer(Released(), saver, epochs=1).fit(Echo(), data)
    metrics = EpochMetrics(before)
    trainer(metrics, epochs=1).fit(Echo(), data, ckpt_path=tmp_path / "step=2.ckpt")
    assert metrics.last["train"].rows == before.rows + 2 * 2


@pytest.mark.parametrize("evaluate", ["validate", "test"])
def test_evaluating_a_checkpoint_leaves_no_rows_for_a_later_fit(evaluate, tmp_path):
    saver = ModelCheckpoint(tmp_path, every_n_train_steps=3)
    trainer(EpochMetrics(BINARY), saver, epochs=1).fit(Echo(), loader(*ROWS))
    metrics = EpochMetrics(BINARY)
    getattr(trainer(metrics), evaluate)(Echo(), loader(*ROWS), saver.best_model_path, False)
    trainer(metrics, epochs=1).fit(Echo(), loader(*OTHER_ROWS))
    assert metrics.last["train"] == OTHER


def test_an_interrupted_fit_leaves_no_rows_for_the_next():
    class Fails(Echo):
        def on_train_batch_end(self, *_):
            raise MemoryError

    metrics = EpochMetrics(BINARY)
    with pytest.raises(MemoryError):
        trainer(metrics).fit(Fails(), loader(*ROWS), loader(*ROWS))
    assert metrics.last == {}  # Nor does the sanity check count as an epoch.
    trainer(metrics, epochs=1).fit(Echo(), loader(*OTHER_ROWS))
    assert metrics.last == {"train": OTHER}


class Plain:
    """A loader that is nothing but iterable."""

    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(loader(*self.rows))


@pytest.mark.parametrize(
    "loaders",
    [
        {"a": [loader(*ROWS), loader(*OTHER_ROWS)], "b": {"c": loader(*ROWS)}},
        [Plain(ROWS), Plain(OTHER_ROWS), loader(*ROWS)],
        CombinedLoader([[loader(*ROWS)], (Plain(OTHER_ROWS), Plain(ROWS))], "sequential"),
    ],
    ids=["nested", "plain", "combined"],
)
def test_every_loader_is_scored_also_after_a_fit_with_others(loaders):
    metrics = EpochMetrics(BINARY)
    run = trainer(metrics, epochs=1)
    run.fit(Echo(), Plain(ROWS), Plain(OTHER_ROWS))
    assert metrics.last == {"train": WHOLE, "val": OTHER}
    run.validate(Echo(), loaders, verbose=False)
    assert metrics.last == {"train": WHOLE, "val_0": WHOLE, "val_1": OTHER, "val_2": WHOLE}
    assert run.callback_metrics["val_f1_1"] == pytest.approx(OTHER.f1())


class Misspelt(Echo):
    def training_step(self, batch, batch_idx):
        return {"loss": self.weight.sum(), "labels": batch[0], "scores": batch[1]}

    validation_step = training_step
    test_step = lightning.LightningModule.test_step


def test_steps_that_never_return_rows_end_the_run_once_each_has_had_its_turn():
    run = trainer(EpochMetrics(BINARY, prefix="a_"), epochs=9, check_val_every_n_epoch=2)
    with pytest.raises(ValueError, match="'a_y_true' and 'a_y_score'"):
        run.fit(Misspelt(), loader(*ROWS), loader(*ROWS))
    assert run.current_epoch == 1
    with pytest.raises(ValueError, match="y_true"):
        trainer(EpochMetrics(BINARY)).validate(Misspelt(), loader(*ROWS))


def test_one_step_that_returns_rows_is_enough():
    class Validates(Misspelt):
        validation_step = Echo.validation_step

    class Tests(Misspelt):
        test_step = Echo.test_step

    metrics = EpochMetrics(BINARY)
    trainer(metrics).fit(Validates(), loader(*ROWS), loader(*ROWS))
    assert metrics.last == {"val": WHOLE}

    run = trainer(metrics := EpochMetrics(BINARY))
    with pytest.warns(UserWarning, match="no step has returned rows"):
        run.fit(Tests(), loader(*ROWS), loader(*ROWS))
    run.test(Tests(), loader(*ROWS), verbose=False)
    assert metrics.last == {"test": WHOLE}


@pytest.mark.parametrize(
    ("name", "mode", "rows"),
    [
        ("precision", "max", ([0, 1], [0.1, 0.2])),
        ("roc_auc", "max", ([1, 1], [0.1, 0.9])),
        ("log_loss", "min", ([-100, -100], [0.1, 0.9])),
    ],
)
def test_an_undefined_value_does_not_end_training(name, mode, rows):
    template = BINARY.empty(ignore_label=-100)
    stop = EarlyStopping(f"val_{name}", mode=mode, patience=9)
    run = trainer(EpochMetrics(template, name), stop, epochs=3)
    run.fit(Echo(), loader(*ROWS), loader(*rows))
    assert run.current_epoch == 3
    run = trainer(EpochMetrics(template, name, undefined="nan"))
    assert math.isnan(run.validate(Echo(), loader(*rows), verbose=False)[0][f"val_{name}"])


def test_functions_classes_soft_labels_and_nan_scores_in_a_compiled_module():
    y, scores = sample("multiclass", 30)
    expected = make("multiclass").update(y[1:], scores[1:])
    scores[0] = np.nan
    wanted = {"f1": "f1/*", "first": lambda m: m.confusion_matrix()[0, 0]}
    run = trainer(EpochMetrics(make("multiclass", skip_nan=True, soft_labels=True), wanted))
    run.fit(torch.compile(Echo(), backend="eager"), loader(np.eye(3)[y] * 0.7 + 0.1, scores))
    assert run.callback_metrics == pytest.approx(
        {f"train_f1/{label}": expected.f1(None)[label] for label in range(3)}
        | {"train_first": expected.confusion_matrix()[0, 0], "train_skipped_rows": 1}
    )


class Forked(DDPStrategy):
    """Ranks that meet through a file, and so listen on no outside address."""

    def __init__(self, meeting):
        super().__init__(start_method="fork")
        self.meeting = meeting

    def setup_distributed(self):
        url = f"file://{self.meeting}-{self.lightning_module.trainer.state.fn.value}"
        torch.distributed.init_process_group("gloo", url, world_size=2, rank=self.local_rank)
        super().setup_distributed()


def test_the_parent_of_forked_ranks_gets_the_last_epochs_and_no_file_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("MASTER_PORT", "0")  # Lightning would look for a free one.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    metrics = pickle.loads(pickle.dumps(EpochMetrics(BINARY)))
    bystander = copy.deepcopy(metrics)
    run = trainer(metrics, epochs=1, devices=2, strategy=Forked(tmp_path / "meeting"))
    run.fit(Echo(), loader(*ROWS), loader(*OTHER_ROWS))
    run.test(Echo(), loader(*ROWS), verbose=False)
    assert bystander.last == {}
    assert metrics.last == {"train": WHOLE, "val": OTHER, "test": WHOLE}
    assert metrics.last["val"] == OTHER
    assert not list(tmp_path.glob("streamscore-*"))
