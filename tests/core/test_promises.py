"""The sketch's four promises, as properties."""

import itertools

import numpy as np
import pytest
import shapes
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import ANY_WEIGHTS, SMALL_BINS, TASKS, make, ranks, rows, sample

import streamscore as ss
from streamscore.kernels.keys import key_of, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")


def exact_areas(data):
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    assume(len(set(data.y[weights > 0])) == 2)
    arguments = data.y, ranks(data.scores)
    return (
        sk.roc_auc_score(*arguments, sample_weight=weights),
        sk.average_precision_score(*arguments, sample_weight=weights),
    )


@given(rows(["binary"], ANY_WEIGHTS), st.booleans())
def test_exact_while_the_distinct_scores_fit(data, unlimited):
    m = data.accumulate(max_bins=None if unlimited else max(2, len(np.unique(data.scores))))
    assert (m.roc_auc(), m.average_precision()) == pytest.approx(exact_areas(data), abs=1e-12)
    assert m.roc_auc_bounds() == (m.roc_auc(),) * 2
    assert m.average_precision_bounds() == (m.pr_auc(),) * 2


@given(rows(["binary"], ANY_WEIGHTS), SMALL_BINS)
def test_bounds_hold_the_exact_value_and_the_estimate(data, max_bins):
    m = data.accumulate(max_bins=max_bins)
    for name, exact in zip(("roc_auc", "average_precision"), exact_areas(data), strict=True):
        lower, upper = getattr(m, f"{name}_bounds")()
        assert lower - 1e-14 <= exact <= upper + 1e-14
        assert lower <= getattr(m, name)() <= upper


@given(
    rows(["multilabel"], ANY_WEIGHTS), SMALL_BINS, st.sampled_from(["macro", "micro", "weighted"])
)
def test_bounds_of_averages_hold_the_exact_average(data, max_bins, average):
    coarse, exact = data.accumulate(max_bins=max_bins), data.accumulate(max_bins=None)
    for name in ("roc_auc", "average_precision"):
        value, (lower, upper) = (
            getattr(exact, name)(average),
            getattr(coarse, f"{name}_bounds")(average),
        )
        assert np.isnan([lower, value, upper]).all() or lower - 1e-14 <= value <= upper + 1e-14


def test_bounds_are_the_worst_and_best_orders_inside_a_bin():
    y = [1, 0, 1, 0, 1]
    m = ss.BinaryMetrics(score_type="raw", max_bins=2).update([*y, 0], [1, 2, 3, 4, 5, -1])
    orders = [[*order, -1] for order in itertools.product([1, 2, 3, 4, 5], repeat=5)]
    exact = [ss.BinaryMetrics(score_type="raw").update([*y, 0], scores) for scores in orders]
    aucs, aps = [e.roc_auc() for e in exact], [e.average_precision() for e in exact]
    assert m.roc_auc_bounds() == pytest.approx((min(aucs), max(aucs)))
    assert m.average_precision_bounds() == pytest.approx((min(aps), max(aps)), abs=2e-3)


@given(rows(), SMALL_BINS | st.none(), st.randoms())
def test_any_split_order_and_merge_tree_gives_the_same_state(data, max_bins, random):
    order = list(range(len(data.y)))
    random.shuffle(order)
    parts = [data.accumulate(slice(0), max_bins=max_bins) for _ in range(random.randint(1, 6))]
    while order:
        size = random.randint(1, 9)
        part = data.feed(random.choice(parts), order[:size])
        order = order[size:]
        if random.random() < 0.3:
            part.roc_auc()
    while len(parts) > 1:
        random.shuffle(parts)
        parts.append(parts.pop().merge(parts.pop()))
    whole = data.accumulate(max_bins=max_bins)
    assert parts[0] == whole
    if all(bins.exact for bins in whole.snapshot().bins):  # Otherwise the detail may differ.
        assert parts[0].to_bytes() == whole.to_bytes()
        np.testing.assert_equal(dict(parts[0].report()), dict(whole.report()))
    for name in ("roc_auc", "average_precision"):
        (lower, upper), (other_lower, other_upper) = parts[0].bounds(name), whole.bounds(name)
        assert not max(lower, other_lower) > min(upper, other_upper)


def reference_bins(y, scores, weights, mirrored, max_bins):
    """The sketch by its definition, with none of the library's short cuts."""
    with np.errstate(over="ignore"):
        keys = np.array([key_of(score, mirrored) for score in scores[weights > 0]])
    y, weights = y[weights > 0], weights[weights > 0]
    shift = next(s for s in range(64) if len(np.unique(keys >> s)) <= max_bins)
    bins, slot = np.unique(keys >> shift, return_inverse=True)
    offsets = -(-(keys % 2**shift) // 2**29) if shift <= 52 else 0
    sums = [np.bincount(slot, weights * part) for part in (1 - y, y, offsets)]
    return shift, bins, np.transpose(sums)


@pytest.mark.parametrize("max_bins", [2, 64, 1024])
@pytest.mark.parametrize("shape", ["smooth", "sorted", "few", "tight", "logit", "drifting"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_table_and_sort_routes_build_the_sketch_as_defined(shape, max_bins, weighted, rng):
    y, scores = sample("binary", 30_000)
    scores = {
        "smooth": scores,
        "sorted": np.sort(scores),
        "few": scores.round(2),
        "tight": 0.3 + scores**9 * 1e-5,
        "logit": np.log(scores / (1 - scores)).astype("float32"),
        "drifting": scores ** np.linspace(1, 60, len(y)),
    }[shape]
    weights = rng.integers(0, 4, len(y)) if weighted else np.ones(len(y))
    m = ss.BinaryMetrics(
        score_type="logit" if shape == "logit" else "probability", max_bins=max_bins
    )
    m.update(y, scores, sample_weight=weights if weighted else None)
    shift, keys, sums = reference_bins(y, scores, weights, shape != "logit", max_bins)
    (bins,) = m.snapshot().bins
    assert bins.shift == shift
    np.testing.assert_array_equal(bins.table.keys, keys)
    np.testing.assert_array_equal(bins.table.sums, sums)


@given(
    st.sampled_from(list(shapes.SHAPES)), st.sampled_from([2, 50, 3000, 9000, None]), st.randoms()
)
def test_no_mix_of_batches_reads_and_reloads_leads_a_short_cut_astray(shape, max_bins, random):
    dtype = random.choice(["float16", "float32", "float64"])
    with np.errstate(over="ignore"):
        y, scores, score_type = shapes.binary(shape, 150_000, random.randint(0, 9), dtype)
    weights = np.arange(len(y)) % 3 if random.random() < 0.3 else None
    m, start = ss.BinaryMetrics(score_type=score_type, max_bins=max_bins), 0
    while start < len(y):
        part = slice(start, start := start + random.choice([9, 1500, 4000, 20_000, 90_000]))
        m.update(y[part], scores[part], sample_weight=None if weights is None else weights[part])
        m = random.choice(
            [lambda m: m, ss.Accumulator.copy, lambda m: ss.from_bytes(m.to_bytes())]
        )(m)
    exact = ss.BinaryMetrics(score_type=score_type, max_bins=None).update(
        y, scores, sample_weight=weights
    )
    assert m.snapshot().bins[0] == exact.snapshot().bins[0].within(max_bins)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("max_bins", ["auto", 300, None])
def test_batch_size_and_thread_count_do_not_change_a_large_state(task, max_bins):
    y, scores = sample(task, 1_300_000 if task == "binary" else 400_000)
    results = []
    try:
        for threads, size in [(1, len(y)), (4, len(y)), (3, 350_000), (2, 5000)]:
            ss.set_threads(threads)
            m = make(task, max_bins=max_bins)
            for start in range(0, len(y), size):
                m.update(y[start : start + size], scores[start : start + size])
            results.append(m)
    finally:
        ss.set_threads(None)
    assert results[0].rows == len(y)
    assert all(m == results[0] for m in results)


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2), st.booleans())
def test_keys_keep_the_order_and_give_the_score_back(pair, mirrored):
    a, b = (abs(x) % 1.01 if np.isfinite(x) else 1.0 for x in pair) if mirrored else pair
    with np.errstate(over="ignore"):
        keys = np.array([key_of(a, mirrored), key_of(b, mirrored)])
    assert (keys[0] < keys[1], keys[0] == keys[1]) == (a < b, a == b)
    assert scores_of(keys, mirrored).tolist() == [a, b]


def test_too_few_bins_warn_and_stay_inside_their_bounds(rng):
    y = rng.integers(0, 2, 200_000)
    cluster = 0.52 + 1e-9 * (rng.normal(size=len(y)) + y)
    scores = np.where(rng.random(len(y)) < 0.95, cluster, rng.random(len(y)))
    m = ss.BinaryMetrics(max_bins=4).update(y, scores)
    for name in ("roc_auc", "average_precision"):
        with pytest.warns(ss.BinningWarning, match="max_bins") as caught:
            getattr(m, name)()
        assert caught[0].filename == __file__
        lower, upper = getattr(m, f"{name}_bounds")()
        assert lower < getattr(sk, f"{name}_score")(y, scores) < upper


@pytest.mark.parametrize("tie", [0.0, 1.0])
def test_a_heavy_tie_at_zero_or_one_leaves_the_bounds_narrow(tie, rng):
    y, scores = sample("binary", 200_000)
    scores[rng.random(len(y)) < 0.3] = tie
    m = ss.BinaryMetrics().update(y, scores)
    assert 0 < np.diff(m.roc_auc_bounds()) < 1e-4
    assert 0 < np.diff(m.average_precision_bounds()) < 1e-4


def test_a_heavy_tie_that_shares_its_bin_leaves_the_bounds_narrow_too(rng):
    y, scores = sample("binary", 500_000)
    scores[rng.random(len(y)) < 0.3] = 0.3
    m = ss.BinaryMetrics().update(y, scores)
    assert m.roc_auc() == pytest.approx(sk.roc_auc_score(y, scores), abs=1e-5)
    assert np.diff(m.roc_auc_bounds()) < 1e-4
