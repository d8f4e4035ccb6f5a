"""What comparisons and clustered accumulators take, refuse, merge and save."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from comparison_cases import equal_models, template
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import ROOT, TASKS, make, python, rows

import streamscore as ss
from streamscore.comparing import buckets

AB = ["a", "b"]


def data(task, sizes=(1,) * 400, **options):
    return equal_models(np.random.default_rng(0), task, np.array(sizes), **options)


def cut(scores, part):
    return {name: each[part] for name, each in scores.items()}


@pytest.fixture
def few_whole_rows(monkeypatch):
    """Sends a few rows into buckets, which otherwise takes hundreds of thousands."""
    return lambda most: monkeypatch.setattr(buckets, "most_whole_rows", lambda _: most)


@pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")
@given(rows(), st.integers(1, 40), st.booleans(), st.booleans(), st.booleans())
def test_any_rows_give_the_accumulators_and_survive_saving(r, size, clustered, ranking, bucketed):
    with pytest.MonkeyPatch.context() as patch:
        if bucketed:
            patch.setattr(buckets, "most_whole_rows", lambda _: 3)
        first = r.accumulate(ranking=ranking)
        c, other = ss.Comparison(first, AB), r._replace(scores=r.scores[::-1])
        for start in range(0, len(r.y), size):
            part = slice(start, start + size)
            weights = None if r.weights is None else r.weights[part]
            cluster = np.arange(len(r.y))[part] % 5 if clustered else None
            scores = {"a": r.scores[part], "b": other.scores[part]}
            c.update(r.y[part], scores, sample_weight=weights, cluster=cluster)
        assert dict(c) == {"a": first, "b": other.accumulate(ranking=ranking)}
        loaded = pickle.loads(pickle.dumps(c))
        assert loaded == c
        assert loaded.report() == pytest.approx(c.report(), nan_ok=True, abs=1e-6)
        assert (c + loaded).rows == 2 * c.rows


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("clustered", [False, True])
def test_batches_and_shards_change_no_verdict(task, clustered):
    y, scores, users = data(task, [4] * 100, clustering=0.5)
    order = np.random.default_rng(0).permutation(len(y))
    whole = ss.Comparison(template(task), AB).update(
        y, scores, cluster=users if clustered else None
    )
    shards = [whole.empty() for _ in range(3)]
    for index, part in enumerate(np.array_split(order, 30)):
        cluster = users[part] if clustered else None
        shards[index % 3].update(y[part], cut(scores, part), cluster=cluster)
    merged = ss.merge([whole.empty(), *(ss.from_bytes(shard.to_bytes()) for shard in shards)])
    assert merged == whole
    assert merged.report() == pytest.approx(whole.report())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("digits", "sizes"), [(1, [300] * 40), (12, [300] * 40), (12, [4] * 3000)])
def test_buckets_give_the_error_of_the_clusters_themselves(task, digits, sizes, few_whole_rows):
    y, scores, users = data(task, sizes, classes=3, clustering=0.3)
    scores = {name: each.round(digits) for name, each in scores.items()}
    exact = ss.Comparison(template(task, 3), AB).update(y, scores, cluster=users)
    names = ["roc_auc", "average_precision", "f1", "brier_score"]
    expected = [exact.difference(name).standard_error for name in names]
    few_whole_rows(1000)
    shards = [exact.empty(), exact.empty()]
    by_score = scores["a"].reshape(len(y), -1)[:, 0].argsort()
    for index, part in enumerate(np.array_split(by_score, 14)):
        shards[index // 7].update(y[part], cut(scores, part), cluster=users[part]).to_bytes()
    c = shards[0] + ss.from_bytes(shards[1].to_bytes())
    assert [c.difference(name).standard_error for name in names] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_buckets_give_the_error_of_independent_rows_from_like_shards(task, few_whole_rows):
    y, scores, _ = data(task, [1] * 6000, classes=3)
    shard = ss.Comparison(template(task, 3), AB).update(y, scores)
    names = ["roc_auc", "f1", "log_loss"]
    expected = [shard.difference(name).standard_error / 2 for name in names]
    few_whole_rows(1000)
    c = ss.merge([shard.empty().update(y, scores) for _ in range(4)])
    assert [c.difference(name).standard_error for name in names] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("clustered", [False, True])
def test_memory_does_not_grow_with_the_rows(clustered):
    y, scores, users = data("binary", [5] * 20_000)
    c = ss.Comparison(ss.BinaryMetrics(), AB)
    c.empty().update(y, scores, cluster=users if clustered else None).report()
    tracemalloc.start()
    for batch in range(30):
        c.update(y, scores, cluster=users + batch * len(y) if clustered else None)
    c.report()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("size", [1, 50, 50_000])
@pytest.mark.parametrize("bad", AB)
def test_one_models_bad_score_leaves_the_batch_out_for_all(size, bad):
    y, scores, _ = data("binary", [1] * (size + 100))
    c, last = ss.Comparison(ss.BinaryMetrics(), AB), slice(100, None)
    for part in (slice(50), slice(50, 100)):
        c.update(y[part], cut(scores, part))
    with pytest.raises(ss.InputError, match=f"model '{bad}', y_score has NaN at row 0"):
        c.update(y[last], cut(scores, last) | {bad: np.full(size, np.nan)})
    c.update(y[last], cut(scores, last))
    assert c.report() == pytest.approx(c.empty().update(y, scores).report())


@pytest.mark.parametrize("task", TASKS)
def test_a_row_that_one_model_cannot_score_is_skipped_for_all(task):
    y, scores, _ = data(task)
    scores["a"][[0, 1]] = scores["b"][[1, 2]] = np.nan
    c = ss.Comparison(template(task, skip_nan=True), AB).update(y, scores)
    clean = c.empty().update(y[3:], cut(scores, slice(3, None)))
    assert c.report() == pytest.approx(clean.report() | {"skipped_rows": 3})
    assert ss.from_bytes(c.to_bytes()).skipped_rows == c["a"].skipped_rows == 3


def test_models_may_differ_in_how_their_rows_arrive():
    y, scores, _ = data("multiclass", [1] * 300_000)
    c = ss.Comparison(template("multiclass"), AB)
    c.update(
        y, {"a": np.asfortranarray(scores["a"], "float32")}, y_pred={"b": scores["b"].argmax(1)}
    )
    assert c["a"] == template("multiclass").update(y, scores["a"].astype("float32"))
    assert c.difference("f1") == c.empty().update(y, scores).difference("f1")


def test_the_callers_arrays_may_be_used_again():
    y, scores, users = data("binary", [4] * 10_000)
    for cluster in (None, users):
        for part in (slice(100), slice(None)):
            given = y[part].copy(), {name: s[part].copy() for name, s in scores.items()}
            own = None if cluster is None else cluster[part].copy()
            c = ss.Comparison(ss.BinaryMetrics(), AB).update(*given, cluster=own)
            expected = c.empty().update(*given, cluster=own).report()
            for array in (given[0], *given[1].values(), *([] if own is None else [own])):
                array[:] = 0
            assert c.report() == expected


def test_an_images_pixels_are_one_cluster():
    rng = np.random.default_rng(0)
    masks = rng.integers(0, 3, (40, 8, 8))
    predicted = np.where(rng.random((40, 1, 1)) < 0.7, masks, 0)
    m = ss.Clustered(make("multiclass")).update(masks, y_pred=predicted, cluster=np.arange(40))
    by_pixel = m.empty()
    by_pixel.update(masks.ravel(), y_pred=predicted.ravel(), cluster=np.arange(40).repeat(64))
    assert m.confidence_interval("miou") == by_pixel.confidence_interval("miou")
    by_image = (masks == predicted).mean(axis=(1, 2))
    expected = stats.ttest_1samp(by_image, 0).confidence_interval()
    assert m.confidence_interval("accuracy") == pytest.approx(expected, abs=0.025)


def test_repeating_each_row_within_its_cluster_narrows_nothing():
    y, scores, users = data("binary")
    once = ss.BinaryMetrics().update(y, scores["a"])
    m = ss.Clustered(once).update(y.repeat(25), scores["a"].repeat(25), cluster=users.repeat(25))
    assert (m.roc_auc(), m.read("f1"), m.rows) == pytest.approx((once.roc_auc(), once.f1(), 10_000))
    report = m.report()
    for name in once.metric_names():
        assert m.confidence_interval(name) == pytest.approx(
            once.confidence_interval(name), abs=0.01
        )
        assert m.confidence_interval(name) == (
            report[f"{name}_ci_lower"],
            report[f"{name}_ci_upper"],
        )
    assert "95% interval [" in repr(report)


def test_few_or_flawless_clusters_promise_little():
    y = np.arange(1000) % 2
    m = ss.Clustered(ss.BinaryMetrics())
    assert np.isnan(m.confidence_interval("accuracy")).all()
    assert np.isnan(m.empty().update(y, y * 0.9, cluster="one").confidence_interval("f1")).all()
    lower, upper = m.update(y, y * 0.9, cluster=np.arange(1000) // 100).confidence_interval(
        "accuracy"
    )
    assert (lower < 0.75, upper) == (True, 1)


def test_a_cluster_is_the_same_in_another_process_and_another_container(tmp_path):
    pandas = pytest.importorskip("pandas")
    code = """if True:
        import numpy as np, streamscore as ss
        rows = np.arange(300)
        users = [f"é{row % 30}" for row in rows]
        m = ss.Clustered(ss.BinaryMetrics()).update(rows % 2, rows % 30 / 30, cluster=(users, 7))
    """
    python(f"{code}    m.save({str(tmp_path / 'm')!r})")
    exec(code, here := {})
    rows, users = here["rows"], pandas.Series(here["users"], dtype="category")
    again = here["m"].empty().update(rows % 2, rows % 30 / 30, cluster=(users, 7))
    merged = here["m"] + ss.load(tmp_path / "m") + again
    expected = here["m"].confidence_interval("accuracy")
    assert merged.confidence_interval("accuracy") == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("batches_before", [0, 2])
def test_scores_whose_indexes_disagree_are_refused(batches_before):
    pandas = pytest.importorskip("pandas")
    y, scores, users = data("binary")
    c, a = ss.Comparison(ss.BinaryMetrics(), AB), pandas.Series(scores["a"])
    for _ in range(batches_before):
        c.update(y, {"a": a, "b": a})
    with pytest.raises(
        ValueError, match=r"y_score\['a'\] and y_score\['b'\] differ in their index"
    ):
        c.update(y, {"a": a, "b": a[::-1]})
    with pytest.raises(ValueError, match="and cluster differ in their index"):
        c.empty().update(y, {"a": scores["a"], "b": a}, cluster=pandas.Series(users)[::-1])
    assert c.rows == batches_before * len(y)


CTRL_C = """
import signal, numpy as np, streamscore as ss
from support import sample

y, scores = sample("binary", 50)
lacking = np.append(np.nan, scores[1:])

def work(c):
    for batch in range(60):
        c.update(y, {"a": scores, "b": lacking if batch % 2 else scores})

template = ss.Comparison(ss.BinaryMetrics(skip_nan=True), ["a", "b"])
work(template)
template.report()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for trial in range(200):
    c = template.empty()
    try:
        signal.setitimer(signal.ITIMER_REAL, 1e-4 + trial * 2e-5)
        while True:
            work(c)
    except KeyboardInterrupt:
        c.update(y[::-1], {"a": scores[::-1], "b": scores[::-1]})
    assert c["a"] == c["b"] and c.difference("log_loss").standard_error == 0
    assert (c.rows + c.skipped_rows) % len(y) == 0
print("whole")
"""


def test_ctrl_c_leaves_all_models_the_same_rows():
    assert python(CTRL_C, cwd=ROOT / "tests") == "whole"


def test_threads_may_share_a_comparison():
    y, scores, _ = data("binary", [1] * 20_000)
    c = ss.Comparison(ss.BinaryMetrics(), AB)

    def work(start):
        c.update(y[start : start + 100], cut(scores, slice(start, start + 100)))
        return c.rows if start % 3000 == 0 else None

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, len(y), 100)))
    assert c.report() == pytest.approx(c.empty().update(y, scores).report())


def compare(models=AB, **options):
    return ss.Comparison(ss.BinaryMetrics(**options), models)


SCORES = {"a": [0.1, 0.9], "b": [0.2, 0.8]}
MISTAKES = {
    "must be an accumulator": lambda: ss.Clustered(ss.Grouped(ss.BinaryMetrics())),
    "list of names": lambda: compare("ab"),
    "from 2 to 32": lambda: compare(["a"]),
    "name of its own": lambda: compare(["a", "a"]),
    "which model is which": lambda: compare().update([0, 1], [[0.1, 0.9], [0.2, 0.8]]),
    "has the model 'b'": lambda: compare().update([0, 1], {"a": [0.1, 0.9]}),
    "has 'c', but": lambda: compare().update([0, 1], SCORES | {"c": [0, 1]}),
    "for the model 'b'": lambda: compare().update([0, 1], SCORES | {"b": [0.1, 0.2, 0.3]}),
    "cluster has None at row 1": lambda: compare().update([0, 1], SCORES, cluster=["u", None]),
    "cluster has shape": lambda: compare().update([0, 1], SCORES, cluster=[1, 2, 3]),
    "add these rows: some": lambda: compare().update([0, 1], SCORES, cluster=1).update(1, SCORES),
    "merge: some": lambda: (
        compare().update([0, 1], SCORES, cluster=1) + compare().update([0, 1], SCORES)
    ),
    "models differ": lambda: compare() + compare(["b", "a"]),
    "threshold differs": lambda: compare() + compare(threshold=0.3),
    "BinaryMetrics into Comparison": lambda: compare() + ss.BinaryMetrics(),
    "no model is called 'c'": lambda: compare().difference("f1", "a", "c"),
    "two different models": lambda: compare([*AB, "c"]).difference("f1"),
    "level must lie": lambda: compare().difference("f1", level=95),
    "no metric is called": lambda: compare().difference("auk"),
    "one class's interval": lambda: ss.Clustered(make("multiclass")).confidence_interval(
        "f1", average=None
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(message):
    with pytest.raises((ValueError, TypeError), match=message):
        MISTAKES[message]()
