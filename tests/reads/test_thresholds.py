"""Thresholds chosen after the fact."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import SMALL_BINS, rows, sample

import streamscore as ss

# Arguments, then the merit of (tp, fp, fn, tn), or None where a requirement is not met.
GOALS = [
    (("f1", {}), lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
    (("fbeta", {"beta": 2}), lambda tp, fp, fn, tn: 5 * tp / (5 * tp + fp + 4 * fn)),
    (("youden", {}), lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn)),
    (("top_left", {}), lambda tp, fp, fn, tn: -np.hypot(fn / (tp + fn), fp / (fp + tn))),
    (("cost", {"fp_cost": 1, "fn_cost": 3}), lambda tp, fp, fn, tn: -fp - 3 * fn),
    (
        ("precision", {"min_recall": 0.6}),
        lambda tp, fp, fn, tn: tp / (tp + fp) if tp / (tp + fn) >= 0.6 else None,
    ),
    (
        ("recall", {"min_precision": 0.6}),
        lambda tp, fp, fn, tn: tp if tp and tp / (tp + fp) >= 0.6 else None,
    ),
    (("recall", {"max_fpr": 0.3}), lambda tp, fp, fn, tn: tp if fp / (fp + tn) <= 0.3 else None),
]


def on_raw_rows(data, threshold):
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    flagged, y = data.scores >= threshold, data.y == 1
    return tuple(
        weights @ cell for cell in (flagged & y, flagged & ~y, ~flagged & y, ~flagged & ~y)
    )


def cells(point):
    return point.tp(), point.fp(), point.fn(), point.tn()


@given(rows(["binary"]), SMALL_BINS | st.none(), st.sampled_from(GOALS))
def test_the_best_threshold_gives_its_metrics_on_the_raw_rows(data, max_bins, goal):
    (objective, options), merit = goal
    m = data.accumulate(max_bins=max_bins)
    assume(m.tp() + m.fn() and m.fp() + m.tn())
    exact = [t for t in m.threshold_counts().thresholds[1:] if m.at_threshold(t).exact]
    merits = [merit(*on_raw_rows(data, t)) for t in exact]
    merits = [value for value in merits if value is not None]
    if not merits:
        assume(len(exact) == len(m.threshold_counts().thresholds) - 1)
        with pytest.raises(ss.UnreachableError, match=next(iter(options))):
            m.best_threshold(objective, **options)
        return
    best = m.best_threshold(objective, **options)
    assert merit(*on_raw_rows(data, best.threshold)) is not None
    assert best.exact or (max_bins and best.threshold not in exact)
    assert not best.exact or cells(best) == on_raw_rows(data, best.threshold)
    assert merit(*cells(best)) >= max(merits) - 1e-12


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("score_type", ["probability", "logit"])
def test_returned_thresholds_hold_when_compared_in_a_narrow_dtype(dtype, score_type, rng):
    z = 8 * rng.normal(size=5000)
    scores = (z if score_type == "logit" else 1 / (1 + np.exp(-z))).astype(dtype)
    m = ss.BinaryMetrics(score_type=score_type, max_bins=400).update(np.ones(5000), scores)
    counts = m.threshold_counts()
    assert [(scores >= t).sum() for t in counts.thresholds.tolist()] == counts.tp.tolist()


@given(rows(["binary"]), SMALL_BINS | st.none(), st.floats(allow_nan=False) | st.integers(0, 39))
def test_any_threshold_is_exact_or_inside_its_bounds(data, max_bins, threshold):
    if isinstance(threshold, int):
        threshold = data.scores[threshold % len(data.scores)]
    point = data.accumulate(max_bins=max_bins).at_threshold(threshold)
    truth = data.accumulate(max_bins=None).at_threshold(threshold)
    assert truth.exact
    assert cells(truth) == on_raw_rows(data, threshold)
    assert not point.exact or cells(point) == cells(truth)
    for name in ("tp", "fp", "precision", "recall", "f1", "accuracy", "mcc", "cohen_kappa"):
        (lower, upper), value = point.bounds(name), getattr(truth, name)()
        assert np.isnan(value) or lower - 1e-12 <= value <= upper + 1e-12, name


def test_a_best_threshold_that_underflows_in_the_scores_dtype_counts_what_it_flags():
    scores = np.append(np.zeros(100), 2.0 ** np.arange(-24, 16)).astype("float16")
    best = (
        ss.BinaryMetrics(score_type="raw", max_bins=32).update(scores > 0, scores).best_threshold()
    )
    assert best.fp() == np.count_nonzero((scores >= best.threshold) & (scores == 0))


@given(rows(["binary"]), SMALL_BINS)
def test_thresholds_fall_strictly_and_estimates_lie_inside_their_bounds(data, max_bins):
    m = data.accumulate(max_bins=max_bins)
    thresholds = m.threshold_counts().thresholds[1:]
    assert (thresholds[1:] < thresholds[:-1]).all()
    for point in map(m.at_threshold, thresholds):
        assert point.bounds("tp")[0] <= point.tp() <= point.bounds("tp")[1]


def test_a_later_threshold_equals_the_same_one_set_up_front():
    y, scores = sample("binary", 500)
    later, early = ss.BinaryMetrics().update(y, scores), ss.BinaryMetrics(threshold=0.3)
    assert (
        later.at_threshold(0.3).confusion_matrix() == early.update(y, scores).confusion_matrix()
    ).all()
    assert "threshold=0.3" in repr(later.at_threshold(0.3))


def test_impossible_requests_say_why():
    m = ss.BinaryMetrics().update([0, 1], [0.9, 0.1])
    with pytest.raises(ss.UnreachableError, match=r"min_precision=0.9 \(the nearest is 0.5\)"):
        m.best_threshold("recall", min_precision=0.9)
    with pytest.raises(ss.UnreachableError, match="both classes"):
        ss.BinaryMetrics().update([0], [0.5]).best_threshold()
    with pytest.raises(ValueError, match="fp_cost"):
        m.best_threshold("cost")
    assert m.best_threshold("cost", fp_cost=9, fn_cost=1).threshold == np.inf
