"""Curves, and the numbers read from them."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import ks_2samp
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from support import SMALL_BINS, make, rows, sample

import streamscore as ss


@given(rows(["binary"], score_types=["probability"]), st.booleans(), st.floats(0.01, 1))
def test_curves_and_partial_auc_equal_scikit_learns(data, drop, max_fpr):
    m = data.accumulate()
    assume(not np.isnan(m.roc_auc()))
    arguments, options = (data.y, data.scores), {"sample_weight": data.weights}
    for name in ("roc_curve", "precision_recall_curve"):
        expected = getattr(sk, name)(*arguments, drop_intermediate=drop, **options)
        for ours, theirs in zip(getattr(m, name)(drop_intermediate=drop), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-12)
    expected = sk.roc_auc_score(*arguments, max_fpr=max_fpr, **options)
    assert m.roc_auc(max_fpr=max_fpr) == pytest.approx(expected, abs=1e-12)


@given(rows(["binary"]), SMALL_BINS, st.none() | st.integers(2, 6))
def test_every_threshold_of_a_coarse_curve_gives_its_point(data, max_bins, max_points):
    m = data.accumulate(max_bins=max_bins)
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    positive, negative = weights * data.y, weights * (1 - data.y)
    assume(positive.any() and negative.any())
    for fpr, tpr, threshold in zip(*m.roc_curve(max_points=max_points), strict=True):
        flagged = data.scores >= threshold
        if np.isnan(threshold) or m.at_threshold(threshold).exact:
            assert fpr == negative @ flagged / negative.sum()
            assert tpr == positive @ flagged / positive.sum()
        else:
            lower, upper = m.at_threshold(threshold).bounds("recall")
            assert lower <= min(tpr, positive @ flagged / positive.sum())
            assert upper >= max(tpr, positive @ flagged / positive.sum())
    precision, recall, thresholds = m.precision_recall_curve(max_points=max_points)
    assert (precision[-1], recall[-1], len(precision)) == (1, 0, len(thresholds) + 1)
    for value, threshold in zip(precision, thresholds, strict=False):
        if m.at_threshold(threshold).exact:
            flagged = data.scores >= threshold
            assert value == positive @ flagged / (weights @ flagged)


def test_a_thinned_curve_keeps_its_ends_and_its_area():
    m = ss.BinaryMetrics().update(*sample("binary", 50_000))
    fpr, tpr, _ = m.roc_curve(max_points=200)
    assert 150 < len(fpr) <= 200
    assert (fpr[0], tpr[0], fpr[-1], tpr[-1]) == (0, 0, 1, 1)
    assert sk.auc(fpr, tpr) == pytest.approx(m.roc_auc(), abs=1e-4)


def test_summaries_match_their_definitions():
    y, scores = sample("binary", 1000)
    m, ranked = ss.BinaryMetrics().update(y, scores), y[np.argsort(-scores)]
    assert m.gini() == pytest.approx(2 * sk.roc_auc_score(y, scores) - 1)
    assert m.ks_statistic() == pytest.approx(ks_2samp(scores[y == 1], scores[y == 0]).statistic)
    assert m.break_even_point() == pytest.approx(ranked[: y.sum()].mean())
    assert m.gain(0.1) == pytest.approx(ranked[:100].sum() / y.sum())
    assert m.lift(0.1) == pytest.approx(ranked[:100].mean() / y.mean())
    assert m.gain_curve().gain[1:] == pytest.approx(ranked.cumsum() / y.sum())
    fpr, fnr, _ = sk.det_curve(y, scores)
    assert m.equal_error_rate() == pytest.approx(fpr[abs(fpr - fnr).argmin()], abs=2e-3)


def test_a_tie_across_the_cut_counts_pro_rata():
    m = ss.BinaryMetrics().update([1, 0, 0, 0], [0.5] * 4)
    assert (m.lift(0.25), m.equal_error_rate(), m.break_even_point()) == (1, 0.5, 0.25)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_log_loss_and_brier_score(task, score_type, rng):
    (y, p), weights = sample(task, 2000), rng.random(2000)
    scores = p if score_type == "probability" else logit(p) if task == "binary" else np.log(p)
    m = make(task, score_type=score_type).update(y, scores, sample_weight=weights)
    assert m.log_loss() == pytest.approx(sk.log_loss(y, p, sample_weight=weights), abs=1e-11)
    each = ((np.eye(3)[y] - p) ** 2).sum(axis=1) if task == "multiclass" else (y - p) ** 2
    assert m.brier_score() == pytest.approx(np.average(each, weights=weights), abs=1e-11)


def test_log_loss_clips_probabilities_but_not_logits():
    assert ss.BinaryMetrics().update([1, 0], [0.0, 0.0]).log_loss() == sk.log_loss([1, 0], [0, 0])
    assert ss.BinaryMetrics(score_type="logit").update([1, 1], [-100, np.inf]).log_loss() == 50


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("decimals", [1, 9])
def test_reliability_and_calibration_error(strategy, decimals):
    y, scores = sample("binary", 1001)
    scores = scores.round(decimals)
    m = ss.BinaryMetrics().update(y, scores)
    observed, predicted = calibration_curve(y, scores, n_bins=7, strategy=strategy)
    curve = m.reliability_curve(7, strategy=strategy)
    assert curve.observed == pytest.approx(observed)
    assert curve.predicted == pytest.approx(predicted)
    expected = curve.weight @ abs(observed - predicted) / 1001
    assert m.calibration_error(n_bins=7, strategy=strategy) == pytest.approx(expected)


def test_top_k_accuracy_with_ties_and_weights(rng):
    (y, scores), weights = sample("multiclass", 500, classes=6), rng.random(500)
    scores = scores.round(1)
    m = ss.MulticlassMetrics(6, top_k=[2, 4], ranking=False).update(
        y, scores, sample_weight=weights
    )
    m = ss.from_bytes((m + m).to_bytes())
    for k in (2, 4):
        expected = sk.top_k_accuracy_score(y, scores, k=k, sample_weight=weights)
        assert m.top_k_accuracy(k) == m.report()[f"top_{k}_accuracy"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="top_k="):
        m.top_k_accuracy(3)


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_one_class_is_an_ordinary_binary_accumulator(task):
    y, scores = sample(task, 300)
    m = make(task, max_bins=64).update(y, scores)
    truth = y == 1 if task == "multiclass" else y[:, 1]
    predicted = scores.argmax(axis=1) == 1 if task == "multiclass" else None
    assert m.for_class(1) == ss.BinaryMetrics(max_bins=64).update(
        truth, scores[:, 1], y_pred=predicted
    )
    assert m.ks_statistic(None)[1] == ss.from_bytes(m.for_class(1).to_bytes()).ks_statistic()
    with pytest.raises(ValueError, match="not one of"):
        m.for_class("1")
