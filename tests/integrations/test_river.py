"""river."""

import math
import pickle

import numpy as np
import pytest
from sklearn import metrics as sk
from support import make

import streamscore as ss

pytest.importorskip("river")
from river import (
    anomaly,
    datasets,
    ensemble,
    evaluate,
    imblearn,
    linear_model,
    metrics,
    multiclass,
    multioutput,
    naive_bayes,
    preprocessing,
    utils,
)

from streamscore.integrations import river as adapter


def model():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def test_progressive_validation_alone_in_a_group_and_rolling():
    learner, stream = model(), []
    for x, y in datasets.Phishing():
        stream.append((y, learner.predict_proba_one(x)[True]))
        learner.learn_one(x, y)
    y, p = zip(*stream, strict=True)

    group = metrics.Accuracy() + adapter.ROCAUC() + adapter.AveragePrecision() + adapter.F1()
    *_, last = evaluate.iter_progressive_val_score(datasets.Phishing(), model(), group, step=1250)
    assert last["ROCAUC"].get() == pytest.approx(sk.roc_auc_score(y, p))
    assert last["AveragePrecision"].get() == pytest.approx(sk.average_precision_score(y, p))
    assert last["F1"].get() == pytest.approx(sk.f1_score(y, [score >= 0.5 for score in p]))

    rolling = utils.Rolling(adapter.Metric, window_size=100, metric="log_loss")
    evaluate.progressive_val_score(datasets.Phishing(), model(), rolling)
    assert rolling.get() == pytest.approx(sk.log_loss(y[-100:], p[-100:]))
    assert not rolling.bigger_is_better
    assert pickle.loads(pickle.dumps(rolling)).get() == rolling.get()
    assert group[3].clone().accumulator.rows == 0


def test_multiclass_agrees_with_rivers_own():
    stream = list(datasets.ImageSegments().take(300))
    template = ss.MulticlassMetrics(sorted({y for _, y in stream}))
    learner = preprocessing.StandardScaler() | linear_model.SoftmaxRegression()
    group = adapter.F1(template) + metrics.MacroF1()
    ours, theirs = evaluate.progressive_val_score(stream, learner, group).get()
    assert ours == pytest.approx(theirs)


def test_multilabel(rng):
    stream = [({"x": x}, {"high": x > 0.5, "low": x < 0.2}) for x in rng.random(300).tolist()]
    learner = multioutput.ClassifierChain(naive_bayes.GaussianNB())
    metric = adapter.ROCAUC(ss.MultilabelMetrics(["high", "low"]))
    assert evaluate.progressive_val_score(stream, learner, metric).get() > 0.9
    assert metric.accumulator.classes == ("high", "low")


def test_hard_labels_are_not_read_as_scores():
    for template in (ss.BinaryMetrics(pos_label=0), ss.MulticlassMetrics(2)):
        metric = adapter.F1(template)
        metric.update(0, 0)
        metric.update(1, 1)
        assert metric.get() == 1
    with pytest.raises(ValueError, match="not among the classes"):
        metric.update(0, {"cat": 1.0})


def test_rows_are_not_kept_for_ever(monkeypatch):
    monkeypatch.setattr(adapter, "LARGEST_WINDOW", 10)
    metric = adapter.Recall()
    for _ in range(11):
        metric.update(True, 0.9)
    assert metric.get() == 1
    with pytest.raises(ValueError, match=r"streamscore\.Rolling"):
        metric.revert(True, 0.9)


def voting(**options):
    return ensemble.VotingClassifier([model(), naive_bayes.GaussianNB(), model()], **options)


LABELS_ONLY = {
    "voting": lambda: voting(use_probabilities=False),
    "pipeline": lambda: preprocessing.StandardScaler() | voting(use_probabilities=False),
    "wrapped": lambda: imblearn.RandomSampler(
        voting(use_probabilities=False), {False: 0.5, True: 0.5}, seed=0
    ),
    "one against one": lambda: multiclass.OneVsOneClassifier(model()),
    "output codes": lambda: multiclass.OutputCodeClassifier(model(), code_size=4, seed=0),
}


@pytest.mark.parametrize("learner", LABELS_ONLY.values(), ids=LABELS_ONLY)
def test_a_model_that_gives_only_labels(learner):
    def score(metric):
        stream = datasets.Phishing().take(150)
        return evaluate.progressive_val_score(stream, learner(), metric).get()

    theirs = score(metrics.F1())
    assert score(adapter.F1()) == pytest.approx(theirs)
    of_logits = adapter.F1(ss.BinaryMetrics(score_type="logit"))
    assert score(of_logits + metrics.F1()) == pytest.approx([theirs, theirs])
    in_a_window = score(utils.Rolling(metrics.F1, window_size=40))
    assert score(utils.Rolling(adapter.F1, window_size=40)) == pytest.approx(in_a_window)
    for needs_scores in (adapter.ROCAUC(), adapter.F1(ss.BinaryMetrics(threshold=0.2))):
        with pytest.raises(ValueError, match="not compatible"):
            score(needs_scores)


def test_labels_of_many_classes_agree_with_rivers_own():
    stream = list(datasets.ImageSegments().take(100))
    group = adapter.F1(ss.MulticlassMetrics(sorted({y for _, y in stream}))) + metrics.MacroF1()
    learner = multiclass.OneVsOneClassifier(model())
    ours, theirs = evaluate.progressive_val_score(stream, learner, group).get()
    assert ours == pytest.approx(theirs)


def test_a_model_with_probabilities_is_still_asked_for_them():
    metric = evaluate.progressive_val_score(datasets.Phishing().take(200), voting(), adapter.F1())
    assert not metric.requires_labels
    assert metric.accumulator.roc_auc() != metric.accumulator.balanced_accuracy()


@pytest.mark.parametrize("score_type", ["probability", "logit"])
@pytest.mark.parametrize(
    ("task", "options", "labels"),
    [
        ("binary", {}, [False, True]),
        ("binary", {"pos_label": 0}, [np.False_, np.True_]),
        ("binary", {"pos_label": "spam"}, ["ham", "spam"]),
        ("binary", {"names": ["ham", "spam"]}, ["ham", "spam"]),
        ("multiclass", {}, list(np.arange(3))),
        ("multiclass", {"names": ["a", "b", "c"]}, ["a", "b", "c"]),
        ("multilabel", {"classes": ["a", "b"]}, [{"a": True, "b": False}, {"a": False, "b": True}]),
    ],
)
def test_labels_of_every_type(task, options, labels, score_type):
    metric = adapter.Metric(make(task, score_type=score_type, **options), "accuracy")
    for label in labels:
        metric.update(label, None)
        metric.update(label, label)
    assert (metric.get(), metric.accumulator.rows) == (1, len(labels))


def test_probabilities_by_the_names_of_the_classes():
    metric = adapter.ROCAUC(ss.BinaryMetrics(names=["ham", "spam"]))
    metric.update("ham", {"ham": 0.7, "spam": 0.3})
    metric.update("spam", {"ham": 0.6, "spam": 0.4})
    assert metric.get() == 1


def test_an_anomaly_detectors_whole_numbers_are_scores():
    metric = adapter.ROCAUC(ss.BinaryMetrics(score_type="raw"))
    assert metric.works_with(anomaly.HalfSpaceTrees())
    for label, score in [(0, 1), (1, 2), (0, 0.5)]:
        metric.update(label, score)
    assert metric.get() == 1


def cost(m):
    return m.fp() + 5 * m.fn()


def test_a_function_as_the_metric():
    metric = adapter.Metric(metric=cost, higher_is_better=False)
    metric.update(True, 0.1)
    metric.update(False, 0.9)
    assert repr(pickle.loads(pickle.dumps(metric))) == "cost: 6.0000"
    assert metric.clone().is_better_than(metric)
    with pytest.raises(ValueError, match="higher_is_better"):
        adapter.Metric(metric=cost).is_better_than(metric)
    with pytest.raises(ValueError, match="one number"):
        adapter.Metric(ss.MulticlassMetrics(3), "f1/*")


def test_any_value_is_better_than_an_undefined_one():
    defined, undefined = adapter.Precision(), adapter.Precision()
    defined.update(False, 0.9)
    assert defined.is_better_than(undefined)
    assert not undefined.is_better_than(defined)


def test_skipped_rows_and_soft_labels_in_a_window():
    template = ss.BinaryMetrics(skip_nan=True, soft_labels=True)
    rolling = utils.Rolling(adapter.ROCAUC, window_size=3, template=template)
    for label, score in [(0.9, math.nan), (0.9, 0.1), (0.9, 0.8), (0.1, math.nan), (0.1, 0.3)]:
        rolling.update(label, {True: score})
    assert (rolling.get(), rolling.accumulator.skipped_rows) == (1, 1)


@pytest.mark.parametrize(
    "wanted", ["log_loss", "perplexity", "roc_auc", {"auc": lambda m: m.gini()}]
)
def test_labels_alone_never_pass_for_scores(wanted):
    metric = adapter.Metric(metric=wanted)
    assert not metric.works_with(voting(use_probabilities=False))
    assert (metric.works_with(model()), metric.requires_labels) == (True, False)
