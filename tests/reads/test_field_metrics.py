"""The numbers that each field reports, beside scikit-learn's and torchmetrics'."""

import re
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics as sk
from support import TASKS, make, sample

import streamscore as ss
from streamscore.metrics.metric import Metric, Needs, Parameter
from streamscore.metrics.table import METRICS

approx = pytest.approx
NAMES = ["background", "cat", "dog", "salt_and_pepper"]
AT_A_POINT = ["recall_at_fpr_0.01", "precision_at_recall_0.9", "recall_at_precision_0.9"]
WITH_PARAMETERS = ["f2", "f0.5", "partial_auc_0.1", "gain_0.1", "lift_0.1", *AT_A_POINT]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def tm():
    return pytest.importorskip("torchmetrics.functional.classification")


@pytest.fixture
def four(rng):
    """An accumulator of four classes, and its rows."""
    (y, scores), weights = sample("multiclass", 600, classes=4), rng.random(600)
    m = ss.MulticlassMetrics(4, names=NAMES).update(y, scores, sample_weight=weights)
    return m, y, scores, weights


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@pytest.mark.parametrize("name", ["precision", "recall", "f1", "jaccard"])
def test_chosen_classes_are_scikit_learns_labels(four, name, average):
    m, y, scores, weights = four
    expected = getattr(sk, f"{name}_score")(
        y, scores.argmax(1), labels=[3, 1, 2], average=average, sample_weight=weights
    )
    assert getattr(m, name)(average, labels=[3, "cat", 2]) == approx(expected)
    for ending in ["without_background", "without_0", "over_salt_and_pepper_and_1_and_dog"]:
        assert average is None or m.read(f"{name}_{average}_{ending}") == approx(expected)


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_chosen_classes_reach_rankings_bounds_and_intervals(average):
    y, scores = sample("multilabel", 3000, classes=4)
    m = make("multilabel", 4, max_bins=256).update(y, scores)
    alone = make("multilabel", 2, max_bins=256).update(y[:, [0, 2]], scores[:, [0, 2]])
    name = f"auroc_{average}_over_0_and_2"
    assert m.read(name) == m.roc_auc(average, labels=[0, 2])
    lower, upper = m.bounds(name)
    assert lower < sk.roc_auc_score(y[:, [0, 2]], scores[:, [0, 2]], average=average) < upper
    if average != "micro":
        assert (lower, upper) == approx(alone.bounds("roc_auc", average))
        for metric in ("roc_auc", "recall"):
            expected = alone.confidence_interval(metric, average=average)
            found = m.confidence_interval(f"{metric}_{average}_without_1_and_3")
            # How far the labels go together is measured on all four.
            assert found == pytest.approx(expected, abs=0.03 * (expected[1] - expected[0]))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("f1_without_bird", "'bird' is not one of the 3 classes"),
        ("f1_over_1_and_1", "chosen twice"),
        ("f1_over_0", "is an ignore_label"),
        ("f1_without_1_and_2", "at least one class"),
        ("mcc_without_1", "write mcc_macro_without_1"),
        ("accuracy_without_1", "no metric is called"),
        ("quadratic_kappa_macro", "no metric is called"),
        ("cubic_kappa", "no metric is called"),
        ("miou/1", "no metric is called"),
        ("miou_micro", "no metric is called"),
        ("fbeta", "f2, f0.5"),
        ("partial_auc_5", "max_fpr must be above 0 and at most 1"),
        ("recall_at_precision_90", "min_precision must be from 0 to 1"),
        ("top_2_accuracy", "top_k="),
    ],
)
def test_a_name_that_means_nothing_is_refused_before_any_row(name, message):
    with pytest.raises(ValueError, match=message):
        ss.MulticlassMetrics(3, ignore_label=0).metric_names(name)


def test_labels_must_be_a_list_of_a_tasks_classes():
    with pytest.raises(ValueError, match="binary task has no classes"):
        ss.BinaryMetrics().f1(labels=[1])
    with pytest.raises(TypeError, match="must be a list"):
        ss.MulticlassMetrics(["a", "b"]).f1(labels="ab")


def test_dice_and_miou_are_those_of_torchmetrics_for_masks(rng, torch):
    segmentation = pytest.importorskip("torchmetrics.functional.segmentation")
    true, predicted = rng.integers(0, 4, (2, 1, 16, 16))
    m = ss.MulticlassMetrics(4).update(true, y_pred=predicted)
    masks = torch.tensor(predicted), torch.tensor(true)
    for ending, background in [("", True), ("_without_0", False)]:
        given = {"num_classes": 4, "include_background": background, "input_format": "index"}
        dice = segmentation.dice_score(*masks, average="macro", **given)
        assert m.read("dice" + ending) == approx(dice.item())
        assert m.read("miou" + ending) == approx(segmentation.mean_iou(*masks, **given).item())


def test_miou_of_a_binary_task_is_of_both_classes():
    y, scores = sample("binary", 200)
    m = ss.BinaryMetrics().update(y, scores)
    assert m.miou() == m.read("miou") == approx(sk.jaccard_score(y, scores >= 0.5, average="macro"))


def test_npv_is_the_precision_of_the_negative_class():
    y, scores = sample("binary", 200)
    expected = sk.precision_score(y, scores >= 0.5, pos_label=0)
    assert ss.BinaryMetrics().update(y, scores).npv() == approx(expected)


@pytest.mark.parametrize("kind", ["linear", "quadratic"])
def test_weighted_kappa_is_scikit_learns(four, kind):
    m, y, scores, weights = four
    expected = sk.cohen_kappa_score(y, scores.argmax(1), weights=kind, sample_weight=weights)
    assert m.cohen_kappa(weights=kind) == m.read(f"{kind}_kappa") == approx(expected)
    binary = m.for_class(1)
    assert binary.cohen_kappa(weights=kind) == binary.cohen_kappa()
    assert np.isnan(m.empty().update([2, 2], y_pred=[2, 2]).cohen_kappa(weights=kind))


@pytest.mark.parametrize(("kind", "power"), [("linear", 1), ("quadratic", 2)])
def test_weighted_kappa_of_many_classes_needs_no_matrix(rng, kind, power):
    true = rng.integers(0, 50_000, 1000)
    predicted = np.clip(true + rng.integers(-9000, 9000, 1000), 0, 49_999)
    m = ss.MulticlassMetrics(50_000, ranking=False).update(true, y_pred=predicted)
    m.accuracy()
    tracemalloc.start()
    kappa, peak = m.cohen_kappa(weights=kind), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    distances = abs(true[:, None] - predicted) ** power
    assert kappa == approx(1 - distances.diagonal().mean() / distances.mean())
    assert peak < 50e6


@pytest.mark.parametrize("normalize", ["true", "pred", "all"])
def test_a_normalised_matrix_is_scikit_learns(four, normalize):
    m, y, scores, weights = four
    given = {"normalize": normalize, "sample_weight": weights}
    expected = sk.confusion_matrix(y, scores.argmax(1), **given)
    assert m.confusion_matrix(normalize=normalize) == approx(expected)
    labels = make("multilabel", 4).update(np.eye(4)[y], scores, sample_weight=weights)
    expected = sk.confusion_matrix(y == 1, scores[:, 1] >= 0.5, **given)
    assert labels.confusion_matrix(normalize=normalize)[1] == approx(expected)
    for binary in (labels.for_class(1), labels.for_class(1).at_threshold(0.5)):
        assert binary.confusion_matrix(normalize=normalize) == approx(expected)
    assert np.isnan(m.empty().confusion_matrix(normalize=normalize)).all()
    with pytest.raises(ValueError, match="normalize must be"):
        m.confusion_matrix(normalize=True)


def test_each_labels_best_threshold_goes_into_the_constructor():
    y, scores = sample("multilabel", 400)
    scores = scores.astype(np.float32)
    m = ss.MultilabelMetrics(["a", "b", "c"]).update(y, scores)
    tuned = m.empty(threshold=m.best_thresholds()).update(y, scores)
    for column, f1 in enumerate(tuned.f1(None)):
        precision, recall, _ = sk.precision_recall_curve(y[:, column], scores[:, column])
        assert f1 == approx((2 * precision * recall / (precision + recall + 1e-300)).max())
    nothing = m.best_thresholds("cost", fp_cost=1, fn_cost=0)
    assert not m.empty(threshold=nothing).update(y, scores).fp().any()


def test_a_label_with_no_best_threshold_is_named_or_gets_the_default():
    m = ss.MultilabelMetrics(["a", "b"]).update([[1, 0], [0, 0]], [[0.3, 0.2], [0.1, 0.4]])
    with pytest.raises(ss.UnreachableError, match=r"the label 'b' has no threshold.*default="):
        m.best_thresholds()
    assert m.best_thresholds(default=0.5) == {"a": 0.3, "b": 0.5}


@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_normalised_entropy_and_the_calibration_ratio_are_torchevals(rng, torch, score_type):
    torcheval = pytest.importorskip("torcheval.metrics.functional")
    (y, p), weights = sample("binary", 500), rng.random(500)
    scores = p if score_type == "probability" else np.log(p / (1 - p))
    m = ss.BinaryMetrics(score_type=score_type).update(y, scores, sample_weight=weights)
    p, y, weights = map(torch.tensor, (p, y * 1.0, weights))
    entropy = torcheval.binary_normalized_entropy(p, y, weight=weights)
    assert m.normalized_entropy() == approx(entropy.item())
    assert m.calibration_ratio() == approx(torcheval.weighted_calibration(p, y, weights).item())


def test_multiclass_normalised_entropy_is_one_less_the_d2_score(four):
    m, y, scores, weights = four
    expected = 1 - sk.d2_log_loss_score(y, scores, sample_weight=weights)
    assert m.normalized_entropy() == approx(expected)
    assert np.isnan(ss.BinaryMetrics().update([0, 0], [0.1, 0.2]).normalized_entropy())
    assert np.isnan(ss.BinaryMetrics().update([0, 0], [0.1, 0.2]).calibration_ratio())


@pytest.mark.parametrize("weighted", [False, True])
def test_the_calibration_ratios_interval_covers_as_often_as_it_says(rng, weighted):
    p = rng.beta(1, 30, 2_000_000)
    weights = rng.exponential(size=len(p)) if weighted else None
    groups = ss.Grouped(ss.BinaryMetrics())
    y, keys = rng.random(len(p)) < p / 1.25, np.arange(len(p)) % 1000
    groups.update(y, p, sample_weight=weights, group=keys)
    _, _, _, lower, upper = groups.table("calibration_ratio", level=0.95).values()
    assert 0.93 < np.mean((lower < 1.25) & (upper > 1.25)) < 0.97


def test_the_calibration_ratio_can_be_wrong_either_way():
    monitor = ss.Monitor(ss.BinaryMetrics())
    for group, p in {"right": 0.25, "high": 0.4, "low": 0.1, "near": 0.26}.items():
        monitor.update([1, 0, 0, 0] * 500, np.full(2000, p), group=group)
    worst = monitor.by_group().worst("calibration_ratio")
    assert [group for group, _ in worst] == ["low", "high", "near", "right"]
    for limit, expected in [({"floor": 0.8}, ["low"]), ({"ceiling": 1.25}, ["high"])]:
        statuses = ss.Alert(monitor, "calibration_ratio", "1h", by_group=True, **limit).check()
        assert [status.group for status in statuses if status.state == "firing"] == expected
    with pytest.raises(ValueError, match="either way"):
        ss.Alert(monitor, "calibration_ratio", "1h", reference="1d")
    readout = ss.Readout(monitor.template, "calibration_ratio")
    assert readout.higher_is_better("calibration_ratio") is None


@pytest.mark.parametrize("decimals", [1, 2, 8])
def test_names_with_parameters_give_the_peers_values(torch, tm, decimals):
    y, scores = sample("binary", 1000, separation=2)
    scores = scores.round(decimals)
    m, tensors = ss.BinaryMetrics().update(y, scores), (torch.tensor(scores), torch.tensor(y))
    expected = {
        "f2": sk.fbeta_score(y, scores >= 0.5, beta=2),
        "f0.5_macro": sk.fbeta_score(y, scores >= 0.5, beta=0.5, average="macro"),
        "partial_auc_0.1": sk.roc_auc_score(y, scores, max_fpr=0.1),
        "partial_auc_1e-3": sk.roc_auc_score(y, scores, max_fpr=0.001),
        "recall_at_fpr_0.01": tm.binary_sensitivity_at_specificity(*tensors, 0.99)[0].item(),
        "precision_at_recall_0.9": tm.binary_precision_at_fixed_recall(*tensors, 0.9)[0].item(),
        "recall_at_precision_0.9": tm.binary_recall_at_fixed_precision(*tensors, 0.9)[0].item(),
        "gain_0.1": m.gain(0.1),
        "lift_0.1": m.gain(0.1) * 10,
    }
    assert {name: m.read(name) for name in expected} == approx(expected)


def test_a_precision_out_of_reach_finds_nothing_and_one_class_is_undefined():
    assert ss.BinaryMetrics().update([0, 1], [0.9, 0.1]).recall_at_precision(0.9) == 0
    negatives = ss.BinaryMetrics().update([0, 0], [0.9, 0.1])
    assert np.isnan([negatives.read(name) for name in AT_A_POINT]).all()
    assert np.isnan(ss.BinaryMetrics().update([1, 1], [0.9, 0.1]).recall_at_fpr(0.1))


def test_no_bound_or_interval_ignores_a_parameter():
    m = ss.BinaryMetrics(max_bins=16).update(*sample("binary", 500))
    for name in WITH_PARAMETERS:
        with pytest.raises(ValueError, match="no bounds for"):
            m.bounds(name)
    for names in (
        ("f2", "f0.5"),
        ("gain_0.1", "gain_0.5"),
        ("recall_at_precision_0.6", "recall_at_precision_0.8"),
    ):
        assert len(set(map(m.confidence_interval, names))) == 2
    point = m.at_threshold(0.3)
    assert point.bounds("f2") == point.bounds("fbeta", 2) != point.bounds("f1")
    with pytest.raises(ValueError, match="would ignore its beta"):
        Metric("g", min, Needs.SCORES, parameter=Parameter("beta", "g{}", (2,)), bounds=min)


def test_loggers_take_every_name():
    for metric in METRICS.values():
        assert all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in metric.example_names)


@pytest.mark.parametrize("task", TASKS)
def test_an_estimate_takes_the_same_names(task):
    y, scores = sample(task, 20_000, separation=2)
    reference = make(task).update(y, scores)
    estimate = ss.Monitor(make(task)).observe(scores).estimate("1h", reference)
    more = ["miou", "linear_kappa"] if task == "binary" else ["f2/1", "f2_micro_without_0"]
    for name in [*WITH_PARAMETERS, "npv", *more]:
        if name in AT_A_POINT:
            with pytest.raises(ValueError, match="cannot be estimated"):
                estimate.read(name)
            continue
        lower, upper = estimate.confidence_interval(name)
        assert lower < reference.read(name) < upper, name
    assert task == "binary" or estimate.f1(labels=[1, 2]) == estimate.read("f1_without_0")
    assert estimate.confusion_matrix(normalize="true").sum(axis=-1) == approx(1)


def test_such_names_reach_every_interface(tmp_path):
    y, scores = sample("multiclass", 900)
    names = ["f2/*", "dice_without_0", "quadratic_kappa", "recall_at_fpr_0.01_macro", "lift_0.1/2"]
    monitor = ss.Monitor(make("multiclass")).update(y, scores, group="fr")
    total = monitor.total()
    expected = ss.Readout(total, names).read(total)
    assert list(expected) == ["f2/0", "f2/1", "f2/2", *names[1:]]
    for table in (monitor.by_group().table(names), monitor.history(names)):
        assert {name: table[name][-1] for name in expected} == approx(expected)
    for name in expected:
        assert ss.Alert(monitor, name, "1h", floor=0).check()[0].value == approx(expected[name])
    estimates = monitor.observe(scores).history("estimated_f2/*", reference=total)
    assert estimates["estimated_f2/2"][-1] == approx(expected["f2/2"], abs=0.05)

    prometheus = pytest.importorskip("streamscore.integrations.prometheus")
    families = prometheus.MonitorCollector(monitor, metrics=names, by_group=False).collect()
    (samples,) = (family.samples for family in families if family.name == "streamscore_value")
    assert {entry.labels["metric"]: entry.value for entry in samples} == approx(expected)

    commands = pytest.importorskip("streamscore.cli.commands")
    from click.testing import CliRunner

    total.save(tmp_path / "state")
    words = ["report", str(tmp_path / "state"), *(f"--require={name}>99" for name in expected)]
    failures = CliRunner().invoke(commands.streamscore, words).stderr.splitlines()
    shown = [float(line.removesuffix(")").split()[-1]) for line in failures]
    assert shown == pytest.approx(list(expected.values()), abs=5e-5)
