"""Rows taken out of states leave the states of the other rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from stacks import accumulator, reloaded, stack_of, without
from support import ANY_WEIGHTS, SMALL_BINS, TASKS, make, ranks, rows, sample, tiny_limits

import streamscore as ss
from streamscore.kernels.codes import ROWS
from streamscore.state.detail import detail_of
from streamscore.state.recounting import recounted
from streamscore.state.routes import Routes
from streamscore.state.stack import Stack
from streamscore.state.subtraction import subtracted

pytestmark = pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")
SEEDS = st.integers(0, 2**32)


def shares(data, seed, count):
    """The rows, dealt out at random."""
    owners = np.random.default_rng(seed).integers(0, count, len(data.y))
    return [owners == part for part in range(count)]


def assert_close(found, expected):
    """The same cells and bins, with the same rows, and the same weights up to rounding."""
    pairs = (found.cells, expected.cells), (s.bins.in_one_piece()[0] for s in (found, expected))
    for mine, theirs in pairs:
        assert np.array_equal(mine.starts, theirs.starts)
        assert np.array_equal(mine.keys, theirs.keys)
        assert np.array_equal(mine.all_sums() > 0, theirs.all_sums() > 0)
        np.testing.assert_allclose(mine.all_sums(), theirs.all_sums(), rtol=1e-9, atol=1e-8)
    assert np.array_equal(found.cells.all_sums()[:, ROWS], expected.cells.all_sums()[:, ROWS])


def assert_bounds_hold(m, y, scores, weights, slack=0.0):
    for (lower, upper), metric in (
        (m.roc_auc_bounds(), sk.roc_auc_score),
        (m.average_precision_bounds(), sk.average_precision_score),
    ):
        exact = metric(y, ranks(scores), sample_weight=weights)
        assert lower - slack - 1e-12 <= exact <= upper + slack + 1e-12


@given(rows(), SEEDS, st.booleans(), st.booleans(), st.booleans())
def test_exact_states_equal_those_of_the_rows_left(data, seed, ranking, shared, tiny):
    options = {"ranking": ranking} | ({"top_k": [1, 2]} if data.task == "multiclass" else {})
    a, b, c = shares(data, seed, 3)
    held, leaving, left = (
        stack_of(*(data.accumulate(part, **options) for part in parts))
        for parts in (
            [a | b, c, a | b | c, a & b],
            [a, c, a & b, a & b],
            [b, a & b, a | b | c, a & b],
        )
    )
    with tiny_limits(tiny):
        found, possible = subtracted(reloaded(held) if shared else held, leaving)
    assert possible.all()
    assert found == reloaded(found) == left


@given(rows(weights=ANY_WEIGHTS), SEEDS, st.booleans())
def test_fractional_weights_leave_no_ghosts(data, seed, ranking):
    parts, stack = shares(data, seed, 4), stack_of(data.accumulate(ranking=ranking))
    rest = np.ones(len(data.y), bool)
    for part in parts:
        stack, rest = without(stack, data.accumulate(part, ranking=ranking)), rest & ~part
        assert_close(stack, stack_of(data.accumulate(rest, ranking=ranking)))
    assert stack == stack_of(data.accumulate(rest, ranking=ranking))


@given(rows(weights=ANY_WEIGHTS), SEEDS, SMALL_BINS)
def test_coarse_states_keep_exact_counts_and_certain_bounds(data, seed, max_bins):
    a, b, c = shares(data, seed, 3)
    first, second, third = (data.accumulate(part, max_bins=max_bins) for part in (a, b, c))
    stack = without(stack_of(ss.merge([first, second, third])), first)
    stack = without(stack_of(data.feed(accumulator(stack), a)), second)
    m, expected = accumulator(stack), data.accumulate(a | c, max_bins=None)
    assert m.rows == expected.rows
    np.testing.assert_allclose(m.confusion_matrix(), expected.confusion_matrix(), atol=1e-9)
    for coarse, exact in zip(m.snapshot().bins, expected.snapshot().bins, strict=True):
        table = exact.at_shift(coarse.shift).table
        assert np.array_equal(coarse.table.keys, table.keys)
        np.testing.assert_allclose(coarse.table.sums[:, :2], table.sums[:, :2], atol=1e-9)
        assert m.snapshot().facts.fractional or coarse.table == table
    weights = np.ones(len(a)) if data.weights is None else data.weights
    left = (a | c) & (weights > 0)
    if data.task == "binary" and len(set(data.y[left])) == 2:
        assert_bounds_hold(m, data.y[left], data.scores[left], weights[left], slack=1e-9)
    assert without(stack, first, third) == stack_of(m.empty())


@given(SEEDS, st.sampled_from([64, 256]), st.sampled_from([10, 60, 1500]), st.booleans())
def test_nodes_keep_the_bounds_certain(seed, max_bins, leaving, weighted):
    rng = np.random.default_rng(seed)
    y, weights = rng.integers(0, 2, 4000), rng.random(4000) + 0.01 if weighted else np.ones(4000)
    cluster = 5 + 1e-9 * rng.normal(y).round(2)
    scores = np.where(
        rng.random(len(y)) < np.linspace(0, 1, len(y)), cluster, rng.normal(0, 9, 4000)
    )

    def counted(chosen):
        m = ss.BinaryMetrics(score_type="logit", max_bins=max_bins)
        return m.update(y[chosen], scores[chosen], sample_weight=weights[chosen])

    whole = counted([])
    for part in np.array_split(np.arange(len(y)), 8):  # Loading settles each part's nodes.
        whole = ss.from_bytes(whole.merge(counted(part)).to_bytes())
    # The rows that do the ranking most harm or most good, so that stale nodes would show.
    order = np.argsort(np.where(scores == cluster, (cluster - 5) * (y - 0.5), np.inf))
    gone, rest = order[:leaving], order[leaving:]
    m = accumulator(without(stack_of(whole), counted(gone)))
    assert_bounds_hold(m, y[rest], scores[rest], weights[rest], slack=1e-12)
    assert all(len(nodes.lows) for nodes in detail_of(m.snapshot().bins[0]))
    if leaving <= max_bins:
        assert np.ptp(m.roc_auc_bounds()) < 1.1 * np.ptp(whole.roc_auc_bounds())
    assert_bounds_hold(m.merge(counted(gone)), y, scores, weights, slack=1e-12)


@given(rows(tasks=["binary"], weights=ANY_WEIGHTS), SEEDS, st.none() | SMALL_BINS, st.floats(0, 1))
def test_recounted_rows_can_be_taken_out(data, seed, max_bins, threshold):
    def counted(part):
        return data.accumulate(part, max_bins=max_bins, threshold=threshold)

    rest = np.ones(len(data.y), bool)
    stack = recounted(stack_of(data.accumulate(max_bins=max_bins)), counted(rest).settings)
    for row in np.random.default_rng(seed).permutation(len(rest)):
        rest[row] = False
        stack = without(stack, counted([row]))
        found, expected = (
            s.snapshot(0).cells.one_vs_rest() for s in (stack, stack_of(counted(rest)))
        )
        np.testing.assert_allclose(found.sum(axis=2), expected.sum(axis=2), rtol=1e-9, atol=1e-6)
        if max_bins is None:
            np.testing.assert_allclose(found[..., 0], expected[..., 0], atol=1e-9)
    assert stack == stack_of(counted(rest))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("scored", [True, False])
@pytest.mark.parametrize("max_bins", [8, None])
def test_hard_predictions(task, scored, max_bins):
    (y, scores), (predicted, _) = sample(task, 200), sample(task, 200, seed=1)

    def counted(part):
        m = make(task, max_bins=max_bins)
        return m.update(y[part], scores[part] if scored else None, y_pred=predicted[part])

    left = without(stack_of(counted(slice(None))), counted(slice(150)))
    assert left.cells == stack_of(counted(slice(150, None))).cells


def test_scores_are_readable_again_once_the_unscored_rows_are_out():
    scored, unscored = make("binary").update([0, 1], [0.2, 0.9]), make("binary").update(1, y_pred=0)
    both = stack_of(ss.merge([scored, unscored]))
    assert without(both, unscored) == stack_of(scored)
    assert without(both, scored) == stack_of(unscored)


@pytest.mark.parametrize(
    "absent",
    [
        {"y_true": [1], "y_score": [0.8]},
        {"y_true": [0], "y_score": [0.9]},
        {"y_true": [1, 1], "y_score": [0.9, 0.9]},
        {"y_true": [1], "y_score": [0.9], "sample_weight": [2]},
        {"y_true": [1], "y_score": [0.9], "sample_weight": [0.5]},
        {"y_true": [1], "y_pred": [1]},
        {"y_true": [0], "y_pred": [1]},
    ],
)
def test_a_state_that_lacks_the_rows_comes_back_unchanged(absent):
    held = make("binary").update([0, 1, 1], [0.2, 0.7, 0.9])
    present, left = held.empty().update(1, 0.9), held.empty().update([0, 1], [0.2, 0.7])
    wrong = held.empty().update(**absent)
    found, possible = subtracted(
        stack_of(held, held, held.empty()), stack_of(wrong, present, wrong)
    )
    assert possible.tolist() == [False, True, False]
    assert reloaded(found) == stack_of(held, left, held.empty())


def test_a_coarse_bin_of_one_score_gives_up_no_other():
    held = make("binary", max_bins=8).update([1] * 22, [*np.linspace(0.01, 0.02, 20), 0.25, 0.25])
    found, possible = subtracted(stack_of(held), stack_of(held.empty().update(1, 0.2501)))
    assert not possible.any()
    assert found == stack_of(held)


def test_rows_that_are_coarser_than_the_state():
    y, scores = sample("binary", 100)
    few, many = (
        make("binary", max_bins=8).update(y[p], scores[p]) for p in (slice(3), slice(3, 100))
    )
    coarse = without(stack_of(ss.merge([few, many])), many)
    left, possible = subtracted(stack_of(few.empty().update(y[:6], scores[:6])), coarse)
    assert possible.all()
    assert accumulator(left).rows == 3
    assert left.summed(Routes.to_one(np.array([0, 0]))).rows() == 6


@pytest.mark.parametrize("ranking", [True, False])
def test_a_row_that_swallowed_the_others_stays(ranking):
    held = make("binary", ranking=ranking).update([1, 1], [0.9, 0.9], sample_weight=[1e20, 0.3])
    found, possible = subtracted(
        stack_of(held), stack_of(held.empty().update(1, 0.9, sample_weight=1e20))
    )
    assert not possible.any()
    assert found == stack_of(held)


def test_residue_of_a_much_heavier_row_goes_with_the_last_row_of_its_bin():
    def counted(scores, weights):
        return make("binary").update([1] * len(scores), scores, sample_weight=weights)

    held = stack_of(counted([0.9, 0.9, 0.8], [1e8 + 0.1, 0.3, 0.7]))
    left = without(held, counted([0.9], [1e8 + 0.1]), counted([0.9], [0.3]))
    assert accumulator(left).roc_curve().thresholds[1:].tolist() == [0.8]


def test_a_cluster_stays_resolved_when_more_rows_leave_than_there_are_bins(rng):
    y = rng.integers(0, 2, 40_000)
    scores = np.where(rng.random(len(y)) < 0.8, 5 + 1e-9 * rng.normal(y), rng.normal(0, 9, len(y)))
    whole, half = (
        ss.BinaryMetrics(score_type="logit", max_bins=4096).update(y[:stop], scores[:stop])
        for stop in (None, 20_000)
    )
    m = accumulator(without(stack_of(whole), half))
    assert_bounds_hold(m, y[20_000:], scores[20_000:], None)
    assert np.ptp(m.roc_auc_bounds()) < 0.005


def test_no_states_and_unlike_stacks():
    none, one = Stack.of(make("binary").settings), stack_of(make("binary"))
    found, possible = subtracted(none, none)
    assert len(found) == len(possible) == 0
    with pytest.raises(ValueError, match="0 states from 1"):
        subtracted(one, none)
    with pytest.raises(ValueError, match="threshold differs"):
        subtracted(one, stack_of(make("binary", threshold=0.1)))
