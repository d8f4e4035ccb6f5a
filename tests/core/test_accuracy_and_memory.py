"""Error and memory at default settings, on large inputs."""

import tracemalloc

import numpy as np
import pytest
import shapes
from scipy.special import expit
from sklearn import metrics as sk

import streamscore as ss


def traced(work):
    """The result, the bytes that stay allocated, and the peak."""
    tracemalloc.start()
    try:
        result = work()
        return result, *tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_a_million_rows_are_close_to_exact(shape):
    y, scores, score_type = shapes.binary(shape, 1_000_000)
    m = ss.BinaryMetrics(score_type=score_type).update(y, scores)
    assert m.roc_auc() == pytest.approx(sk.roc_auc_score(y, scores), abs=2e-6)
    assert m.pr_auc() == pytest.approx(sk.average_precision_score(y, scores), abs=3e-5)
    assert np.diff(m.roc_auc_bounds()) < 1e-4
    if score_type == "raw":
        return
    wide = scores.astype(float)
    p = expit(wide) if score_type == "logit" else wide
    loss = (
        np.logaddexp(0, wide * (1 - 2 * y)).mean() if score_type == "logit" else sk.log_loss(y, p)
    )
    assert m.log_loss() == pytest.approx(loss, abs=1e-6)
    assert m.brier_score() == pytest.approx(sk.brier_score_loss(y, p), abs=1e-6)


def test_a_thousand_classes_are_close_to_exact_in_bounded_memory():
    y, scores = shapes.multiclass(1000, 50_000)
    ss.MulticlassMetrics(3).update(y % 3, scores[:, :3]).roc_auc()

    def job():
        m = ss.MulticlassMetrics(1000)
        for start in range(0, len(y), 256):
            m.update(y[start : start + 256], scores[start : start + 256])
        m.roc_auc()
        return m

    m, _, peak = traced(job)
    assert peak < 300e6
    columns = [(y == c, column) for c, column in enumerate(np.ascontiguousarray(scores.T))]
    exact = [ss.BinaryMetrics(max_bins=None).update(*column) for column in columns]
    assert exact[0].pr_auc() == pytest.approx(sk.average_precision_score(*columns[0]), abs=1e-12)
    assert m.roc_auc() == pytest.approx(np.mean([e.roc_auc() for e in exact]), abs=1e-5)
    assert m.pr_auc() == pytest.approx(np.mean([e.pr_auc() for e in exact]), abs=5e-4)
    own = scores[np.arange(len(y)), y].astype(float)
    assert m.log_loss() == pytest.approx(-np.log(own).mean(), abs=1e-6)


def test_a_billion_rows_stay_small_in_memory_and_on_disk():
    y, scores, _ = shapes.binary("balanced", 8_000_000)
    ss.BinaryMetrics().update(y, scores).update(y[:9], scores[:9])

    def job():
        m = ss.BinaryMetrics()
        for repeat in range(125):
            m.update(y, scores * np.float32(1 - repeat / 1000))
        for start in range(0, 1_000_000, 1000):  # Leaves rows waiting in the backlog.
            m.update(y[start : start + 1000], scores[start : start + 1000])
        return m

    m, held, _ = traced(job)
    assert m.rows == 1_001_000_000
    assert held < 8e6
    assert len(m.to_bytes()) < 400e3


@pytest.mark.parametrize("shape", ["a cluster in a cluster", "tiers with a tie-break"])
def test_ten_million_clustered_rows_stay_small_in_memory_and_on_disk(shape, rng):
    y, scores, score_type = shapes.hard(shape, 10_000_000)
    weights = rng.exponential(size=len(y))
    ss.BinaryMetrics(score_type=score_type).update(y[:999_999], scores[:999_999]).report()

    def job():
        m = ss.BinaryMetrics(score_type=score_type)
        for start in range(0, len(y), 50_000):
            part = slice(start, start + 50_000)
            m.update(y[part], scores[part], sample_weight=weights[part])
        return m

    m, held, _ = traced(job)
    assert held < 16e6
    assert len(m.to_bytes()) < 2e6


@pytest.mark.parametrize(
    ("classes", "max_bins"), [(16, 65_536), (2048, 4096), (2049, 2048), (50_000, 128), (10**6, 8)]
)
def test_classes_share_a_budget_of_bins(classes, max_bins):
    assert ss.MulticlassMetrics(classes).settings.max_bins == max_bins


@pytest.mark.parametrize("dtype", ["float32", "float16", ">f8"])
def test_scratch_memory_is_a_small_part_of_a_large_batch(dtype):
    y, scores, _ = shapes.binary("balanced", 1_000_000, dtype=dtype)
    y, scores = np.tile(y, 24), np.tile(scores, 24).astype(dtype)
    m = ss.BinaryMetrics().update(y[:1_000_000], scores[:1_000_000])
    _, _, peak = traced(lambda: m.update(y, scores))
    assert peak < 0.15 * (y.nbytes + scores.nbytes)


def test_a_state_of_a_hundred_rows_costs_kilobytes():
    y, scores, _ = shapes.binary("balanced", 100)
    ss.BinaryMetrics().update(y, scores)
    kept, held, _ = traced(lambda: [ss.BinaryMetrics().update(y, scores) for _ in range(100)])
    assert held / len(kept) < 10_000


def test_fifty_thousand_classes_take_memory_for_the_pairs_seen(rng):
    y = rng.integers(0, 50_000, 200_000)
    predicted = np.where(rng.random(len(y)) < 0.7, y, rng.integers(0, 50_000, len(y)))
    m = ss.MulticlassMetrics(50_000, ranking=False).update(y[:9], y_pred=y[:9]).reset()
    _, held, _ = traced(lambda: m.update(y, y_pred=predicted))
    assert held < 20e6
    assert m.f1() == pytest.approx(sk.f1_score(y, predicted, average="macro"), abs=1e-12)
    assert m.confusion_pairs()[2].sum() == len(y)
    with pytest.raises(ValueError, match="confusion_pairs"):
        m.confusion_matrix()


def test_counts_stay_exact_up_to_two_to_the_53():
    m = ss.BinaryMetrics().update([1], [0.9], sample_weight=[2**53 - 3])
    for _ in range(3):
        m.update(1, 0.9)
    assert ss.from_bytes(m.to_bytes()).confusion_matrix()[1, 1] == 2**53
