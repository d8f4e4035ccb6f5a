"""river."""

import pickle

import pytest
from sklearn import metrics as sk

import streamscore as ss

pytest.importorskip("river")
from river import (
    datasets,
    evaluate,
    linear_model,
    metrics,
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
