"""At default settings, scores that hide their ranking in clusters are read right, in any order."""

import functools

import numpy as np
import pytest
import shapes
from scipy.stats import ks_2samp
from sklearn import metrics as sk

import streamscore as ss

pytestmark = pytest.mark.filterwarnings("error::streamscore.BinningWarning")

ROWS = 600_000
ORDERS = ["shuffled", "sorted", "cluster last", "one class first", "weighted", "unlike shards"]


def figures(m):
    return m.roc_auc(), m.average_precision(), m.ks_statistic(), m.best_threshold().f1()


def assert_close(m, exact):
    (auc, ap, ks, f1), (lower, upper) = figures(exact), m.roc_auc_bounds()
    assert figures(m) == (
        pytest.approx(auc, abs=5e-5),
        pytest.approx(ap, abs=1e-4),
        pytest.approx(ks, abs=2e-4),
        pytest.approx(f1, abs=2e-4),
    )
    assert m.roc_auc() - 2e-4 <= lower <= auc <= upper <= m.roc_auc() + 2e-4
    lower, upper = m.average_precision_bounds()
    assert lower - 1e-14 <= ap <= upper + 1e-14


def arrival(order, y, scores, rng):
    by_score = scores.argsort()
    if order == "cluster last":
        return by_score[np.argsort(-np.gradient(scores[by_score].astype(float)))]
    if order == "unlike shards":
        return by_score[np.argsort(np.arange(len(y)) + rng.normal(0, len(y) / 20, len(y)))]
    return {"sorted": by_score, "one class first": y.argsort()}.get(order, np.arange(len(y)))


@pytest.mark.parametrize("shape", shapes.HARD_SHAPES)
def test_hard_shapes_in_any_order(shape, rng):
    y, scores, score_type = shapes.hard(shape, ROWS)
    new = functools.partial(ss.BinaryMetrics, score_type=score_type)
    unweighted = new(max_bins=None).update(y, scores)
    for order in ORDERS:
        weights = rng.exponential(size=ROWS) if order == "weighted" else None
        parts = np.array_split(arrival(order, y, scores, rng), 1000 if "shards" in order else 6)
        batches = [(y[i], scores[i], None if weights is None else weights[i]) for i in parts]
        if "shards" in order:
            m = ss.merge(new().update(labels, s) for labels, s, _ in batches)
        else:
            m = new()
            for labels, s, w in batches:
                m = ss.from_bytes(m.update(labels, s, sample_weight=w).to_bytes())
        if weights is None:
            assert m == new().update(y, scores)
            assert_close(m, unweighted)
        else:
            assert_close(m, new(max_bins=None).update(y, scores, sample_weight=weights))


@pytest.mark.parametrize("shape", shapes.HARD_SHAPES)
def test_a_read_after_each_small_batch_loses_nothing(shape):
    y, scores, score_type = shapes.hard(shape, 300_000)
    start_at = 240_000 if shape in ("a cluster in a cluster", "near duplicates") else 290_000
    m = ss.BinaryMetrics(score_type=score_type).update(y[:start_at], scores[:start_at])
    for start in range(start_at, len(y), 256):
        m.update(y[start : start + 256], scores[start : start + 256]).roc_auc()
    assert m.roc_auc() == pytest.approx(sk.roc_auc_score(y, scores), abs=5e-5)
    assert_close(m, ss.BinaryMetrics(score_type=score_type, max_bins=None).update(y, scores))


@pytest.mark.parametrize("shape", [name for name in shapes.SHAPES if name != "spiked"])
def test_smooth_scores_read_the_same_in_any_order_with_exact_thresholds(shape):
    y, scores, score_type = shapes.binary(shape, ROWS)
    whole = ss.BinaryMetrics(score_type=score_type).update(y, scores)
    parts = np.array_split(scores.argsort(), 7)
    merged = ss.merge(whole.empty().update(y[i], scores[i]) for i in parts)
    np.testing.assert_equal(dict(merged.report()), dict(whole.report()))
    np.testing.assert_array_equal(merged.threshold_counts(), whole.threshold_counts())
    best = merged.best_threshold()
    assert best.exact
    assert best.tp() == y[scores >= best.threshold].sum()


@pytest.mark.parametrize(("classes", "rows"), [(10, 300_000), (1000, 20_000)])
def test_each_of_many_classes(classes, rows, rng):
    y = rng.integers(0, classes, rows)
    margins = rng.standard_normal((rows, classes))
    margins[np.arange(rows), y] += 2.5
    scores = np.where(rng.random(margins.shape) < 0.6, 3 + 1e-9 * margins, margins)
    m = ss.MulticlassMetrics(classes, score_type="raw")
    for start in range(0, rows, 256):
        m.update(y[start : start + 256], scores[start : start + 256])
    exact = ss.MulticlassMetrics(classes, score_type="raw", max_bins=None).update(y, scores)
    np.testing.assert_allclose(m.roc_auc(None), exact.roc_auc(None), atol=1e-3)
    np.testing.assert_allclose(m.pr_auc(None), exact.pr_auc(None), atol=1e-3)
    if classes == 10:
        assert m.roc_auc("micro") == pytest.approx(exact.roc_auc("micro"), abs=5e-5)


def test_groups_and_panes_keep_the_detail():
    y, scores, _ = shapes.hard("a float64 cluster", ROWS)
    group, time = np.arange(ROWS) % 2, 1.7e9 + np.arange(ROWS) / 200
    grouped = ss.Grouped(ss.BinaryMetrics()).update(y, scores, group=group)
    monitor = ss.Monitor(ss.BinaryMetrics()).update(y, scores, time=time, group=group)
    exact = ss.BinaryMetrics(max_bins=None).update(y, scores)
    assert_close(ss.from_bytes(grouped.to_bytes()).total(), exact)
    assert_close(ss.from_bytes(monitor.to_bytes()).window("2h"), exact)
    assert_close(grouped[1], exact.empty().update(y[1::2], scores[1::2]))


def test_every_read_uses_the_detail():
    y, scores, _ = shapes.hard("a cluster in a cluster", ROWS)
    m, exact = (ss.BinaryMetrics(max_bins=n).update(y, scores) for n in ("auto", None))
    for read in (
        lambda m: m.roc_auc(max_fpr=0.4),
        lambda m: m.equal_error_rate(),
        lambda m: m.break_even_point(),
        lambda m: m.lift(0.4),
        lambda m: m.confidence_interval("roc_auc"),
        lambda m: m.confidence_interval("average_precision"),
        lambda m: m.at_threshold(0.700005).f1(),
        lambda m: m.calibration_error(strategy="quantile"),
        lambda m: m.best_threshold("precision", min_recall=0.4).precision(),
    ):
        assert read(m) == pytest.approx(read(exact), abs=3e-4)
    fpr, tpr, _ = m.roc_curve(max_points=300)
    assert tpr == pytest.approx(np.interp(fpr, *exact.roc_curve()[:2]), abs=3e-4)


def test_drift_inside_a_cluster_is_seen():
    y, before, _ = shapes.hard("a float64 cluster", ROWS)
    _, again, _ = shapes.hard("a float64 cluster", ROWS, seed=1)
    reference = ss.BinaryMetrics().update(y, before)
    for after in (again, again + 5e-10):
        found = ss.drift(ss.BinaryMetrics().update(y, after), reference)
        assert found.ks == pytest.approx(ks_2samp(after, before).statistic, abs=4e-4)
        assert (found.psi > 0.05) == (after is not again)


@pytest.mark.parametrize("steps", [150, 500, 571, 900])
def test_thousands_of_light_ties_among_unrounded_scores(steps, rng):
    y = rng.random(ROWS) < 0.05
    z = rng.normal(2 * y)
    scores = np.where(rng.random(ROWS) < 0.8, np.round(z * steps) / steps, z)
    m = ss.BinaryMetrics(score_type="raw").update(y, scores)
    assert m.average_precision() == pytest.approx(sk.average_precision_score(y, scores), abs=1e-4)


@pytest.mark.parametrize("clusters", [3600, 4200, 6000, 9000])
def test_thousands_of_light_clusters_that_each_rank_their_rows(clusters, rng):
    y, even = rng.random(ROWS) < 0.4, rng.random(ROWS)
    z = np.where(y, even, even**8)
    clustered = (np.floor(z * clusters) + 0.37) / clusters + 1e-10 * (rng.random(ROWS) + y)
    scores = np.where(rng.random(ROWS) < 0.85, clustered, z)
    m = ss.BinaryMetrics().update(y, scores)
    assert m.average_precision() == pytest.approx(sk.average_precision_score(y, scores), abs=1e-4)


def test_many_classes_with_rounded_and_unrounded_scores(rng):
    y = rng.integers(0, 300, 30_000)
    z = rng.normal(size=(len(y), 300)) + 3 * (y[:, None] == np.arange(300))
    scores = np.where(rng.random((len(y), 1)) < 0.8, z.round(2), z)
    m, exact = (
        ss.MulticlassMetrics(300, score_type="raw", max_bins=n).update(y, scores)
        for n in ("auto", None)
    )
    np.testing.assert_allclose(m.pr_auc(None), exact.pr_auc(None), atol=1e-3)
