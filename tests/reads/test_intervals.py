"""Confidence intervals keep their promise in simulation."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from support import make, sample

import streamscore as ss

NAMES = ("roc_auc", "average_precision", "precision", "recall", "f1", "accuracy")


def true_values(share, gap, spread):
    """For negatives from N(0, 1), positives from N(gap, spread), and a threshold of gap / 2."""
    recall_grid = (np.arange(100_000) + 0.5) / 100_000
    found, false = share * recall_grid, (1 - share) * norm.sf(norm.isf(recall_grid, gap, spread))
    tp, fp = share * norm.sf(gap / 2, gap, spread), (1 - share) * norm.sf(gap / 2)
    return {
        "roc_auc": norm.cdf(gap / np.hypot(1, spread)),
        "average_precision": np.mean(found / (found + false)),
        "precision": tp / (tp + fp),
        "recall": tp / share,
        "f1": 2 * tp / (tp + fp + share),
        "accuracy": 1 - fp - (share - tp),
    }


def coverage(rows, share, gap, spread=1.0, *, fixed=False, weighted=False, trials=2000):
    rng, truth = np.random.default_rng(1), true_values(share, gap, spread)
    template, hits = ss.BinaryMetrics(score_type="raw", threshold=gap / 2), dict.fromkeys(NAMES, 0)
    for _ in range(trials):
        y = np.arange(rows) < rows * share - 0.5 if fixed else rng.random(rows) < share
        scores = rng.normal(gap * y, np.where(y, spread, 1))
        weights = rng.exponential(size=rows) if weighted else None
        m = template.empty().update(y, scores, sample_weight=weights)
        for name in NAMES:
            lower, upper = m.confidence_interval(name)
            hits[name] += lower <= truth[name] <= upper
    return {name: count / trials for name, count in hits.items()}


@pytest.mark.parametrize(
    "scenario",
    [
        {"share": 0.5, "gap": 1.0},
        {"share": 0.1, "gap": 1.8},
        {"share": 0.3, "gap": 2.0, "spread": 2.0},
        {"share": 0.3, "gap": 1.2, "weighted": True},
    ],
    ids=str,
)
def test_coverage_at_600_rows(scenario):
    found = coverage(600, **scenario)
    assert all(0.93 <= value <= 0.97 for value in found.values()), found


@pytest.mark.parametrize(("gap", "spread"), [(0.7, 1), (1.8, 1), (3.3, 1), (3.0, 2)])
def test_coverage_with_ten_positives(gap, spread):
    found = coverage(600, 10 / 600, gap, spread, fixed=True, trials=1000)
    assert min(found.values()) >= 0.90, found


def test_a_perfect_small_sample_is_not_certainty():
    m = ss.BinaryMetrics().update([0] * 50 + [1] * 5, np.linspace(0, 1, 55))
    assert m.confidence_interval("roc_auc", method="delong") == pytest.approx((1, 1))
    for name in ("roc_auc", "average_precision", "recall"):
        lower, upper = m.confidence_interval(name)
        assert lower < 0.9
        assert upper == 1


@pytest.mark.parametrize("name", NAMES)
def test_rescaling_the_weights_buys_no_certainty(name):
    y, scores = sample("binary", 300)
    expected = ss.BinaryMetrics().update(y, scores).confidence_interval(name)
    for scale in (1e-3, 1000):
        m = ss.BinaryMetrics().update(y, scores, sample_weight=np.full(300, scale))
        assert m.confidence_interval(name) == pytest.approx(expected)


def test_wilsons_interval_equals_scipys():
    m = ss.BinaryMetrics().update(*sample("binary", 80))
    expected = binomtest(int(m.tp()), int(m.tp() + m.fn())).proportion_ci(0.9, "wilson")
    assert m.confidence_interval("recall", 0.9, method="wilson") == pytest.approx(tuple(expected))


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("name", NAMES[:-1])
def test_each_class_has_its_own_interval(task, name):
    m = make(task).update(*sample(task, 300))
    lower, upper = m.confidence_interval(name, average=None)
    assert (lower[2], upper[2]) == m.for_class(2).confidence_interval(name)
    least, most = m.confidence_interval(name)
    assert lower.mean() < least < m.read(name) < most < upper.mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "mmc"}, "choose from"),
        ({"name": "f1", "level": 95}, "0.95"),
        ({"name": "f1", "method": "delong"}, "wilson"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(ValueError, match=message):
        ss.BinaryMetrics().confidence_interval(**arguments)
