"""Every metric beside scikit-learn's and river's."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as sk
from support import ANY_WEIGHTS, TASKS, make, rows, sample

import streamscore as ss

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")

AVERAGED = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "jaccard": sk.jaccard_score,
}


def decisions(task, scores):
    return scores.argmax(axis=1) if task == "multiclass" else (scores >= 0.5).astype(int)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@pytest.mark.parametrize("weighted", [False, True])
def test_averaged_metrics(task, average, weighted, rng):
    y, scores = sample(task, 500)
    options = {"average": average, "sample_weight": rng.random(500) if weighted else None}
    m = make(task).update(y, scores, sample_weight=options["sample_weight"])
    predicted = decisions(task, scores)
    for name, peer in AVERAGED.items():
        assert getattr(m, name)(average) == pytest.approx(peer(y, predicted, **options), abs=1e-12)
    assert m.fbeta(2, average) == pytest.approx(sk.fbeta_score(y, predicted, beta=2, **options))
    indicator = np.eye(3)[y] if task == "multiclass" else y
    for name in ("roc_auc", "average_precision"):
        expected = getattr(sk, f"{name}_score")(indicator, scores, **options)
        assert getattr(m, name)(average) == pytest.approx(expected, abs=1e-12)


@given(rows(["binary", "multiclass"], ANY_WEIGHTS, ["probability"]))
def test_whole_matrix_metrics(data):
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    kept = weights > 0
    y, predicted = data.y[kept], decisions(data.task, data.scores)[kept]
    assume(len(set(y)) > 1 and len(set(predicted)) > 1)
    m, options = data.accumulate(), {"sample_weight": weights[kept]}
    labels = range(2 if data.task == "binary" else 3)
    assert m.confusion_matrix() == pytest.approx(
        sk.confusion_matrix(y, predicted, labels=labels, **options)
    )
    assert m.accuracy() == pytest.approx(sk.accuracy_score(y, predicted, **options))
    assert m.error_rate() == pytest.approx(1 - m.accuracy())
    assert m.mcc() == pytest.approx(sk.matthews_corrcoef(y, predicted, **options), abs=1e-7)
    assert m.cohen_kappa() == pytest.approx(sk.cohen_kappa_score(y, predicted, **options), abs=1e-9)
    assert m.balanced_accuracy() == pytest.approx(
        sk.balanced_accuracy_score(y, predicted, **options)
    )
    for name, peer in AVERAGED.items():
        expected = peer(y, predicted, average="macro", zero_division=0, **options)
        assert getattr(m, name)("macro") == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(1, 4)), min_size=1))
def test_single_rows_agree_with_river(stream):
    river = pytest.importorskip("river.metrics")
    m = ss.MulticlassMetrics(3)
    peers = {"macro": river.MacroF1(), "micro": river.MicroF1(), "weighted": river.WeightedF1()}
    accuracy = river.Accuracy()
    for y, predicted, weight in stream:
        m.update(y, y_pred=predicted, sample_weight=weight)
        for peer in (accuracy, *peers.values()):
            peer.update(y, predicted, weight)
    assert m.accuracy() == pytest.approx(accuracy.get())
    assert {a: m.f1(a) for a in peers} == pytest.approx({a: p.get() for a, p in peers.items()})


def test_multilabel_matrices_and_rates(rng):
    y, scores = sample("multilabel", 400)
    weights, thresholds = rng.random(400), [0.3, 0.5, 0.7]
    m = ss.MultilabelMetrics(3, threshold=thresholds).update(y, scores, sample_weight=weights)
    arguments, options = (y, scores >= thresholds), {"sample_weight": weights}
    matrices = sk.multilabel_confusion_matrix(*arguments, **options)
    tn, fp, fn, tp = matrices.reshape(3, 4).T
    assert m.confusion_matrix() == pytest.approx(matrices)
    assert np.array([m.tn(), m.fp(), m.fn(), m.tp()]) == pytest.approx(np.array([tn, fp, fn, tp]))
    assert m.hamming_loss() == pytest.approx(sk.hamming_loss(*arguments, **options))
    assert m.subset_accuracy() == pytest.approx(sk.accuracy_score(*arguments, **options))
    assert m.specificity(None) == pytest.approx(tn / (tn + fp))
    assert m.false_positive_rate() == pytest.approx(np.mean(fp / (tn + fp)))
    assert m.false_negative_rate("micro") == pytest.approx(fn.sum() / (fn + tp).sum())
    first = sk.matthews_corrcoef(y[:, 0], scores[:, 0] >= 0.3, **options)
    assert m.mcc(None)[0] == pytest.approx(first)


@pytest.mark.parametrize("rounded", [False, True])
def test_multiclass_logits_rank_as_their_softmax(rounded, rng):
    y, logits = rng.integers(0, 4, 600), rng.normal(size=(600, 4)) * 2
    logits = logits.round() if rounded else logits  # Rounding makes many ties on paper.
    m = ss.MulticlassMetrics(4, score_type="logit").update(y, logits)
    p = softmax(logits, axis=1)
    expected = sk.roc_auc_score(np.eye(4)[y], p.round(13), average=None)
    assert m.roc_auc(None) == pytest.approx(expected, abs=1e-12)
    assert m.log_loss() == pytest.approx(sk.log_loss(y, p), abs=1e-11)


def test_confident_and_infinite_multiclass_logits_stay_apart():
    logits = [[900, 0, -np.inf], [1000, 0, 0], [np.inf, 0, 0], [800, 0, 1], [np.inf, np.inf, 0]]
    m = ss.MulticlassMetrics(3, score_type="logit").update([1, 0, 0, 2, 1], logits)
    assert m.roc_auc(None)[0] == 1.0


@pytest.mark.parametrize("task", TASKS)
def test_everything_is_undefined_without_rows(task):
    m = make(task)
    names = "accuracy precision recall f1 mcc cohen_kappa balanced_accuracy jaccard roc_auc pr_auc"
    names += " gini ks_statistic equal_error_rate break_even_point log_loss brier_score"
    assert all(math.isnan(getattr(m, name)()) for name in names.split())
    assert np.isnan(
        [*m.roc_auc_bounds(), *m.confidence_interval("f1"), m.calibration_error()]
    ).all()
    assert not m.confusion_matrix().any()


def test_ranking_averages_cover_the_classes_where_they_are_defined():
    y, scores = sample("multiclass", 300)
    m = ss.MulticlassMetrics(4).update(y, np.c_[scores, np.zeros(300)])
    assert np.isnan(m.roc_auc(None)[3])
    assert m.roc_auc() == pytest.approx(sk.roc_auc_score(y, scores, multi_class="ovr"))
    assert "macro over 3 of 4 classes" in str(m.report())


def test_an_ignored_class_is_in_no_average():
    y, scores = sample("multiclass", 300)
    m, kept = ss.MulticlassMetrics(3, ignore_label=0).update(y, scores), y != 0
    y, scores = y[kept], scores[kept]
    for average in ("macro", "micro", "weighted"):
        expected = sk.precision_score(y, scores.argmax(axis=1), labels=[1, 2], average=average)
        assert m.precision(average) == pytest.approx(expected)
        expected = sk.roc_auc_score(np.eye(3)[y][:, 1:], scores[:, 1:], average=average)
        assert m.roc_auc(average) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1e99])
def test_the_scale_of_the_weights_changes_no_metric(scale, rng):
    y, scores = sample("binary", 200)
    weights = rng.random(200)
    plain, scaled = (
        ss.BinaryMetrics().update(y, scores, sample_weight=weights * s) for s in (1, scale)
    )
    for name in ("roc_auc", "pr_auc", "mcc", "cohen_kappa", "f1", "log_loss"):
        assert getattr(scaled, name)() == pytest.approx(getattr(plain, name)())
