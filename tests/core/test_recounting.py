"""States under a new threshold are those that it would have given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from stacks import accumulator, reloaded, stack_of, without
from support import ANY_WEIGHTS, SMALL_BINS, make, rows, sample, tiny_limits

import streamscore as ss
from streamscore.kernels.codes import ROWS
from streamscore.state.recounting import recounted, why_not_recountable
from streamscore.state.stack import Stack

THRESHOLDS = st.floats(0, 1) | st.sampled_from([0.0, 0.5, 0.7, 1.0])


def under(m, threshold):
    return accumulator(recounted(stack_of(m), m.settings.changed(threshold=threshold)))


@given(rows(tasks=["binary"]), THRESHOLDS, st.booleans(), st.booleans(), st.data())
def test_exact_unweighted_states_are_those_of_the_new_threshold(
    data, threshold, shared, tiny, draw
):
    data = data._replace(weights=None)
    threshold = draw.draw(st.sampled_from([threshold, *data.scores]))
    parts = slice(None), slice(0), slice(5), slice(5, None)
    before = stack_of(*(data.accumulate(part) for part in parts))
    after = stack_of(*(data.accumulate(part, threshold=threshold) for part in parts))
    with tiny_limits(tiny):
        found = recounted(reloaded(before) if shared else before, after.settings)
    assert found == reloaded(found) == after
    assert recounted(reloaded(found), before.settings) == before


@given(rows(tasks=["binary"], weights=ANY_WEIGHTS), THRESHOLDS, st.booleans())
def test_weights_are_exact_and_each_class_keeps_its_totals(data, threshold, shared):
    before = stack_of(data.accumulate(threshold=1.01))
    after = data.accumulate(threshold=threshold)
    found = accumulator(recounted(reloaded(before) if shared else before, after.settings))
    if after.rows:
        flagged = data.scores >= threshold
        expected = sk.confusion_matrix(data.y, flagged, labels=[0, 1], sample_weight=data.weights)
        np.testing.assert_allclose(found.confusion_matrix(), expected, rtol=1e-12)
    cells, exact = (m.snapshot().cells.one_vs_rest()[0] for m in (found, after))
    np.testing.assert_allclose(cells.sum(axis=1), exact.sum(axis=1), rtol=1e-12)
    for weights, _, counts in (side.T for side in cells if side[:, ROWS].any()):
        assert (abs(counts - counts.sum() * weights / weights.sum()) <= 1).all()


@given(rows(tasks=["binary"]), THRESHOLDS, THRESHOLDS, SMALL_BINS)
def test_coarse_states_get_the_counts_of_at_threshold(data, first, second, max_bins):
    m = data._replace(weights=None).accumulate(max_bins=max_bins)
    for threshold in (first, second):
        if threshold != m.settings.threshold[0]:
            expected, m = m.at_threshold(threshold).confusion_matrix(), under(m, threshold)
            assert np.array_equal(m.confusion_matrix(), expected)


def test_nodes_place_a_threshold_inside_a_cluster(rng):
    y = rng.integers(0, 2, 20_000)
    scores = np.where(rng.random(len(y)) < 0.8, 5 + 1e-9 * rng.normal(y), rng.normal(0, 9, len(y)))
    m, threshold = ss.BinaryMetrics(score_type="logit", max_bins=1024).update(y, scores), 5 + 3e-10
    found = under(m, threshold).confusion_matrix()
    assert np.array_equal(found, m.at_threshold(threshold).confusion_matrix())
    np.testing.assert_allclose(found, sk.confusion_matrix(y, scores >= threshold), atol=20)


def test_a_coarse_state_is_recounted_again_after_losing_rows():
    y, scores = sample("binary", 5000)
    m = under(make("binary", max_bins=256).update(y, scores), 0.613)
    near = abs(scores - 0.613) < 0.02
    m = accumulator(without(stack_of(m), m.empty().update(y[near], scores[near])))
    assert np.array_equal(
        under(m, 0.25).confusion_matrix(), m.at_threshold(0.25).confusion_matrix()
    )


@pytest.mark.parametrize("threshold", [0.1, 0.7])
def test_each_state_compares_in_its_own_number_format(threshold):
    def counted(**options):
        near = [np.float16(threshold), np.float32(threshold), threshold]
        kinds = np.float16, np.float32, np.float64
        each = (make("binary", **options).update([1] * 3, np.array(near, kind)) for kind in kinds)
        return reloaded(stack_of(*each))

    before, after = counted(), counted(threshold=threshold)
    assert recounted(before, after.settings) == after
    assert recounted(after, before.settings) == before


@pytest.mark.parametrize("max_bins", [16, None])
def test_from_and_to_no_threshold(max_bins):
    y, scores = sample("binary", 100)
    undecided, decided = (
        make("binary", score_type="raw", threshold=t, max_bins=max_bins).update(y, scores)
        for t in (None, 0.5)
    )
    assert under(undecided, 0.5) == decided
    assert under(decided, None) == undecided


def test_cells_that_the_threshold_did_not_decide_are_kept():
    y, scores = sample("binary", 1000)
    states = [
        make("binary", max_bins=256).update(y, scores).update(1, y_pred=1),
        make("binary", max_bins=256).update(y[:50], scores[:50], y_pred=scores[:50] > 0.8),
        make("binary", max_bins=256).update(y, scores, y_pred=scores > 0.8),
    ]
    before = reloaded(stack_of(*states))
    assert recounted(before, before.settings.changed(threshold=0.2)).cells == before.cells


def test_rows_that_stay_undecided_are_not_passed_over():
    m = make("binary", score_type="raw").update([0, 1], [3.0, 4.0]).update(1, y_pred=1)
    with pytest.raises(ValueError, match="threshold"):
        under(m, 3.5).recall()


def test_one_label_is_recounted_like_a_binary_task():
    y, scores = sample("multilabel", 50, classes=1)
    expected = make("multilabel", 1, threshold=0.3).update(y, scores)
    assert under(make("multilabel", 1).update(y, scores), 0.3) == expected


def test_settings_that_rule_it_out_give_a_reason():
    assert why_not_recountable(make("binary").settings) is None
    assert "no threshold" in why_not_recountable(make("multiclass").settings)
    for m, reason in [
        (make("binary", ranking=False), "ranking=False"),
        (make("multilabel"), "label"),
    ]:
        assert reason in why_not_recountable(m.settings)
        with pytest.raises(ValueError, match=reason):
            under(m, 0.3)
    with pytest.raises(ValueError, match="max_bins differs"):
        recounted(stack_of(make("binary")), make("binary", threshold=0.3, max_bins=8).settings)


def test_no_states():
    settings = make("binary", threshold=0.3).settings
    assert recounted(Stack.of(make("binary").settings), settings) == Stack.of(settings)
