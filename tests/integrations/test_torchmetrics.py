"""Our torchmetrics.Metric beside torchmetrics' own. ranks.py has what takes two ranks."""

import copy
import io
import pickle

import numpy as np
import pytest
from support import make, sample

import streamscore as ss

pytest.importorskip("lightning")
import torch
import torchmetrics
from integrations import ported
from integrations.echo import Echo, loader, trainer
from torchmetrics import MetricCollection, classification, wrappers

from streamscore.integrations.torchmetrics import Metric, Metrics

pytestmark = pytest.mark.filterwarnings("ignore::Warning:lightning")

BINARY = ss.BinaryMetrics()
GENERATOR = torch.Generator().manual_seed(0)
BATCHES = [
    (torch.rand(40, generator=GENERATOR), torch.randint(2, (40,), generator=GENERATOR))
    for _ in range(4)
]


def of(batches, template=BINARY):
    return ss.merge(template.empty().update(target, preds) for preds, target in batches)


def random_batch(task, extra_axes, hard, ignored):
    with_classes, without = (30, 3, *extra_axes), (30, *extra_axes)
    logits = 3 * torch.randn(without if task == "binary" else with_classes) / 2
    if task == "multiclass":
        target, labels = torch.randint(3, without), logits.argmax(dim=1)
    else:
        target, labels = torch.randint(2, logits.shape), logits > 0
    if ignored is not None:
        target[torch.rand(target.shape) < 0.2] = ignored
    return labels if hard else logits, target


@pytest.mark.parametrize("ignored", [None, -1, 255])
@pytest.mark.parametrize("hard", [False, True], ids=["scores", "labels"])
@pytest.mark.parametrize("extra_axes", [(), (1,), (2,), (3,), (3, 3), (2, 5)], ids=str)
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_each_step_and_the_total_are_as_in_torchmetrics(task, extra_axes, hard, ignored):
    torch.manual_seed(0)
    options = {"task": task, "num_classes": 3, "num_labels": 3, "ignore_index": ignored}
    own = {
        "f1": torchmetrics.F1Score(average="macro", **options),
        "recall": torchmetrics.Recall(average="macro", **options),
        "matrix": torchmetrics.ConfusionMatrix(**options),
    }
    if not hard:
        own["roc_auc"] = torchmetrics.AUROC(**options)
        own["average_precision"] = torchmetrics.AveragePrecision(**options)
    template = make(task, score_type="logit", ignore_label=ignored)
    wanted = {name: name for name in own} | {"matrix": lambda m: m.confusion_matrix()}
    ours = MetricCollection({name: Metric(template, metric) for name, metric in wanted.items()})
    theirs = MetricCollection(own)
    for _ in range(2):
        batch = random_batch(task, extra_axes, hard, ignored)
        torch.testing.assert_close(ours(*batch), theirs(*batch))
        batch = random_batch(task, extra_axes, hard, ignored)
        ours.update(*batch)
        theirs.update(*batch)
    torch.testing.assert_close(ours.compute(), theirs.compute())


@pytest.mark.parametrize(
    ("own", "options", "metric"),
    [
        (torchmetrics.F1Score("multiclass", num_classes=3), {}, "f1_micro"),
        (classification.MulticlassF1Score(3), {}, "f1"),
        (classification.MulticlassF1Score(3, average=None), {}, lambda m: m.f1(None)),
        (classification.MulticlassAccuracy(3), {}, "recall_macro"),
        (classification.MulticlassJaccardIndex(3, ignore_index=0), {"ignore_label": 0}, "jaccard"),
        (
            torchmetrics.Accuracy("multiclass", num_classes=3, top_k=2),
            {"top_k": 2},
            "top_2_accuracy",
        ),
        (classification.MultilabelAccuracy(3), {}, lambda m: 1 - m.hamming_loss()),
        (classification.MultilabelExactMatch(3), {}, "accuracy"),
    ],
)
def test_constructors_translate_as_the_docs_say(own, options, metric):
    torch.manual_seed(0)
    task = "multilabel" if hasattr(own, "num_labels") else "multiclass"
    batch = random_batch(task, (), hard=False, ignored=None)
    ours = Metric(make(task, score_type="logit", **options), metric)
    torch.testing.assert_close(ours(*batch), own(*batch))


def test_types_and_shapes_alone_say_what_preds_are():
    pairs, eye = torch.tensor([[0.9, 0.1], [0.4, 0.6]]), torch.eye(3, dtype=torch.int64)
    one_hot = torch.tensor([[1, 0], [1, 0]])
    cases = [
        (BINARY, pairs, one_hot.T, 4),  # As in torchmetrics, every entry is a row.
        (BINARY.empty(class_axis=1), pairs, one_hot, 2),
        (BINARY, pairs, torch.tensor([0, 1]), 2),
        (make("multiclass"), 2 * eye, 2 * eye, 9),
        (make("multiclass"), eye.float(), eye, 3),
        (make("multiclass"), torch.tensor([0.0, 2.0, 1.0]), torch.tensor([0, 2, 1]), 3),
        (make("multiclass", class_axis=-1), eye[None].float(), torch.tensor([[0, 1, 2]]), 3),
    ]
    for template, preds, target, rows in cases:
        assert Metric(template, lambda m: m.rows)(preds, target) == rows
    with pytest.raises(ss.InputError, match="score_type='logit'"):
        Metric(BINARY, "f1")(torch.tensor([0.5, 3.0]), torch.tensor([0, 1]))


@pytest.mark.parametrize("shape", [(2,), (2, 3)])
def test_masks_take_a_weight_for_each_image_or_each_pixel(shape):
    masks = torch.tensor([[0, 1, 1], [1, 0, 0]])
    metrics = Metrics(BINARY, {"weight": lambda m: m.weight})
    assert metrics(masks, masks, sample_weight=torch.full(shape, 2.0)) == {"weight": 12}


def grouped_by_torchmetrics():
    return MetricCollection({name: Metric(BINARY, name) for name in ("f1", "recall", "roc_auc")})


def grouped_by_us():
    return Metrics(BINARY, ["roc_auc", "f1", "recall"])


@pytest.mark.parametrize("build", [grouped_by_torchmetrics, grouped_by_us])
def test_a_compute_group_counts_each_batch_once_however_it_is_used(build, rng):
    metrics, seen = build(), []

    def expected(batches):
        return {name: of(batches).read(name) for name in ("f1", "recall", "roc_auc")}

    metrics.update(*BATCHES[0])
    assert list(metrics.compute_groups.values()) == [["f1", "recall", "roc_auc"]]
    metrics.reset()
    uses = ["update", "call", "call", "look", "clone", "pickle", "move", "reset", "bad", "compute"]
    for use in rng.choice(uses, 300):
        batch = BATCHES[rng.integers(len(BATCHES))]
        if use == "update":
            metrics.update(*batch)
            seen.append(batch)
        elif use == "call":
            assert metrics(*batch) == pytest.approx(expected([batch]))
            seen.append(batch)
        elif use == "look" and seen:
            assert metrics["recall"].merged() == of(seen)
        elif use == "clone":
            metrics, old = metrics.clone(), metrics
            old.update(*batch)
        elif use == "pickle":
            metrics = pickle.loads(pickle.dumps(metrics))
        elif use == "move":
            metrics.to("cpu", torch.float16)
        elif use == "reset":  # One by one, as Lightning does it.
            for metric in list(metrics.values(copy_state=False)):
                metric.reset()
            seen = []
        elif use == "bad":
            with pytest.raises(ss.InputError):
                metrics(batch[0] + 5, batch[1])
        elif seen:
            assert metrics.compute() == pytest.approx(expected(seen))


@pytest.mark.parametrize("build", [grouped_by_torchmetrics, grouped_by_us])
def test_logging_part_of_a_group_never_gives_the_rows_of_earlier_epochs(build):
    class LogsOne(Echo):
        def training_step(self, batch):
            self.metrics.update(batch[1], batch[0])
            self.log("roc_auc", self.metrics["roc_auc"], on_step=False, on_epoch=True)
            return self.weight.sum()

    module = LogsOne()
    module.metrics = build()
    with pytest.raises(RuntimeError, match="reset the whole collection"):
        trainer().fit(module, loader(*sample("binary", 30)))
    module.metrics.reset()
    module.metrics.update(*BATCHES[0])
    assert module.metrics["roc_auc"].merged() == of(BATCHES[:1])


class Flipped(Metric):
    def update(self, preds, target):
        super().update(1 - preds, target)


def test_metrics_that_count_differently_are_not_grouped():
    metrics = MetricCollection(
        {
            "a": Metric(BINARY, "roc_auc"),
            "b": Metric(BINARY.empty(threshold=0.5001), "f1"),
            "c": Flipped(BINARY, "roc_auc"),
            "d": torchmetrics.F1Score("binary"),
            "e": Metrics(BINARY, ["f1", "recall"]),
        },
        prefix="val_",
    )
    metrics.update(*BATCHES[0])
    groups = [["a", "e_f1", "e_recall"], ["b"], ["c"], ["d"]]
    assert list(metrics.compute_groups.values()) == groups
    for values in (metrics(*BATCHES[1]), metrics.compute()):
        assert values["val_a"] + values["val_c"] == pytest.approx(1)
        assert values["val_d"] == pytest.approx(values["val_e_f1"])


def test_a_collection_takes_functions_classes_soft_labels_and_nan_scores():
    template = ss.MulticlassMetrics(["cat", "dog"], skip_nan=True, soft_labels=True)
    metrics = Metrics(template, {"recall": "recall/*", "at_0.5": lambda m: m.rows}, postfix="!")
    preds = torch.tensor([[0.8, 0.2], [0.6, 0.4], [np.nan, np.nan]])
    mixed = torch.tensor([[0.7, 0.3], [0.1, 0.9], [0.4, 0.6]])
    expected = {"recall/cat!": 1, "recall/dog!": 0, "at_0_5!": 2, "skipped_rows!": 1}
    assert metrics(preds, mixed) == metrics.compute() == expected


@pytest.mark.parametrize("metric", ["f1/*", ["f1", "recall"], None])
def test_one_metric_cannot_be_several(metric):
    with pytest.raises(ValueError, match="use Metrics"):
        Metric(make("multiclass"), metric)


def test_an_undefined_value_is_the_worst_unless_nan_is_asked_for():
    batch = torch.tensor([0.1, 0.2]), torch.tensor([0, 1])
    assert Metric(BINARY, "precision")(*batch) == 0
    assert Metric(BINARY, "precision", undefined="nan")(*batch).isnan()
    assert Metrics(BINARY, "precision", undefined="nan")(*batch)["precision"].isnan()


def test_rows_are_in_a_state_dict_only_if_persistent():
    metric = Metric(BINARY, "f1")
    metric.update(*BATCHES[0])
    metric.load_state_dict(torchmetrics.F1Score("binary").state_dict())
    assert metric.state_dict() == {}
    metric.persistent(True)
    torch.save(metric.state_dict(), file := io.BytesIO())
    saved = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    loaded = Metric(BINARY, "f1")
    assert loaded.compute() == 0
    loaded.load_state_dict(dict(saved))
    assert loaded.compute() == metric.compute()
    loaded.update(*BATCHES[1])
    assert loaded.merged() == of(BATCHES[:2])
    with pytest.raises(ValueError, match="threshold"):
        Metric(BINARY.empty(threshold=0.2), "f1").load_state_dict(saved)


@pytest.mark.parametrize("clone", [Metric.clone, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_has_the_rows_and_the_layout_and_goes_its_own_way(clone):
    batch = random_batch("multiclass", (3,), hard=False, ignored=None)
    metric = Metric(make("multiclass", score_type="logit"), "accuracy")
    value = metric(*batch)
    twin = clone(metric)
    assert twin(*batch) == twin.compute() == value
    assert (metric.merged().rows, twin.merged().rows) == (90, 180)


def test_values_follow_the_metric_to_its_device_and_keep_their_precision():
    metric = Metric(BINARY, "f1")
    metric.update(*BATCHES[0])
    value = metric.to("meta", torch.bfloat16).compute()
    assert (value.device.type, value.dtype) == ("meta", torch.float32)
    assert metric.merged() == of(BATCHES[:1])


def test_it_merges_composes_and_goes_in_torchmetrics_wrappers():
    first, second = Metric(BINARY, "f1"), Metric(BINARY, "f1")
    first.update(*BATCHES[0])
    second.update(*BATCHES[1])
    first.merge_state(second)
    assert first.merged() == of(BATCHES[:2])

    def wrapped(metric):
        tracker = wrappers.MetricTracker(copy.deepcopy(metric), maximize=None)
        tracker.increment()
        return [1 - metric.clone(), wrappers.Running(metric.clone(), window=2), tracker]

    own = torchmetrics.F1Score("binary")
    for ours, theirs in zip(wrapped(Metric(BINARY, "f1")), wrapped(own), strict=True):
        for batch in BATCHES:
            assert ours(*batch) == pytest.approx(theirs(*batch))
        assert ours.compute() == pytest.approx(theirs.compute())
    assert Metric(BINARY, "log_loss").higher_is_better is False


def test_a_ported_lightning_module_logs_what_it_did():
    ours, theirs = (ported.logged(ported.Tagger(b), trainer) for b in (ported.ours, ported.theirs))
    assert {("train_roc_auc_step", 7), ("val_f1", 1), "accuracy_epoch"} <= ours.keys()
    assert ours == pytest.approx(theirs, abs=1e-6)


def test_a_compiled_module_counts_every_batch_and_is_not_compiled_anew_for_each():
    class Scorer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.f1, self.metrics = Metric(BINARY, "f1"), Metrics(BINARY)

        def forward(self, preds, target):
            self.metrics.update(preds * 1, target)
            return self.f1(preds * 1, target), self.metrics(preds, target)["f1"]

    compiled = torch.compile(scorer := Scorer(), backend="eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for batch in BATCHES:
            assert compiled(*batch) == pytest.approx((of([batch]).f1(),) * 2)
    assert scorer.f1.merged() == of(BATCHES)
    assert scorer.metrics["recall"].merged() == of(BATCHES * 2)


def test_one_hot_masks_and_targets_are_never_taken_for_labels():
    target, preds = (
        torch.nn.functional.one_hot(torch.tensor([[[0, 0], row]]), 3).movedim(-1, 1)
        for row in ([1, 2], [2, 1])
    )
    logits = torch.tensor([[2.0, 0], [0, 2], [1, 3], [5, 4]])
    pairs = torch.nn.functional.one_hot(torch.tensor([0, 1, 1, 0]))
    for template, arguments, accuracy in [
        (ss.MulticlassMetrics(3), (preds, target), 0.5),
        (ss.BinaryMetrics(score_type="logit"), (logits, pairs), 1),
        (ss.BinaryMetrics(score_type="logit", soft_labels=True), (logits, pairs * 0.8 + 0.1), 1),
    ]:
        assert Metric(template.empty(class_axis=1), "accuracy")(*arguments) == accuracy
        with pytest.raises(ValueError, match="pass class_axis=1"):
            Metric(template, "accuracy")(*arguments)


def test_mistakes_in_a_metrics_arguments_are_named():
    with pytest.raises(TypeError, match=r"such as BinaryMetrics\(\)"):
        Metric(ss.BinaryMetrics, "f1")
    for kind, wanted in ((Metric, lambda m: m.f1), (Metrics, {"f1": lambda m: m.f1})):
        with pytest.raises(TypeError, match=r"a number.* not method"):
            kind(BINARY, wanted)(*BATCHES[0])
