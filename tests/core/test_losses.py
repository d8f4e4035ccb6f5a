"""Log loss and perplexity with ``ranking=False``, wherever a state goes."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from sklearn import metrics as sk
from support import ANY_WEIGHTS, FIXTURES, TASKS, make, rows, sample

import streamscore as ss
from streamscore.storage import container

LIKELIHOODS = ("probability", "logit")


def unranked(task="multiclass", classes=3, **options):
    return make(task, classes, ranking=False, **options)


def normalised(data):
    if data.task != "multiclass" or data.score_type != "probability":
        return data
    scores = data.scores.clip(1e-300, 1)
    return data._replace(scores=scores / scores.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_log_loss_equals_scikit_learns(task, rng):
    (y, scores), weights = sample(task, 3000), rng.random(3000)
    m = unranked(task).update(y, scores, sample_weight=weights)
    expected = sk.log_loss(y, scores, sample_weight=weights)
    assert m.log_loss() == pytest.approx(expected, abs=1e-12)
    assert m.perplexity() == pytest.approx(math.exp(expected), rel=1e-12)


@pytest.mark.parametrize("ranking", [False, True])
def test_perplexity_equals_that_of_torchmetrics(ranking, rng):
    torch, text = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.functional.text")
    y, logits = rng.integers(0, 300, (4, 50)), 3 * rng.normal(size=(4, 50, 300))
    y[:, 40:] = -100
    m = ss.MulticlassMetrics(
        300, score_type="logit", ignore_label=-100, class_axis=-1, ranking=ranking
    )
    expected = text.perplexity(torch.tensor(logits), torch.tensor(y), ignore_index=-100)
    assert m.update(y, logits).perplexity() == pytest.approx(float(expected), rel=1e-6)


@given(rows(weights=ANY_WEIGHTS, score_types=LIKELIHOODS).map(normalised))
def test_the_loss_is_that_of_the_bins(data):
    is_vast = np.isfinite(data.scores) & (abs(data.scores) > 1e38)  # Past the largest digit.
    data = data._replace(scores=np.where(is_vast, 1e38, data.scores))
    summed, binned = data.accumulate(ranking=False), data.accumulate()
    averages = ["auto", "micro", "weighted", None] if data.task == "multilabel" else ["auto"]
    for average in averages:
        np.testing.assert_allclose(
            summed.log_loss(average), binned.log_loss(average), rtol=1e-11, atol=2e-12
        )


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("score_type", LIKELIHOODS)
@pytest.mark.parametrize("classes", [5, 1100])
def test_every_layout_gives_the_same_state(dtype, score_type, classes, rng):
    torch = pytest.importorskip("torch")
    y, logits = rng.integers(0, classes, (2, 1300)), 4 * rng.normal(size=(2, 1300, classes))
    y[:, ::7], logits[:, :, 0] = -100, -np.inf
    y[y == 0] = 1
    scores = torch.tensor(logits if score_type == "logit" else softmax(logits, axis=-1))
    scores, weights = scores.to(getattr(torch, dtype)), rng.integers(0, 3, y.shape)
    m = unranked(classes=classes, score_type=score_type, ignore_label=-100, class_axis=-1)

    last = m.empty().update(y, scores, sample_weight=weights)
    images, small = m.empty(class_axis=1), m.empty()
    images.update(y, scores.transpose(1, 2).contiguous(), sample_weight=weights)
    for start in range(0, 1300, 13):
        part = slice(None), slice(start, start + 13)
        small.update(y[part], scores[part], sample_weight=weights[part])
    assert last == images == small

    exact = scores.double().numpy()
    logs = log_softmax(exact, -1) if score_type == "logit" else np.log(exact.clip(2.0**-52))
    own = np.take_along_axis(logs, y.clip(1)[..., None], -1)[..., 0]
    expected = -np.average(own, weights=weights * (y != -100))
    assert last.log_loss() == pytest.approx(expected, abs=1e-12 if dtype == "float64" else 2e-7)


@pytest.mark.parametrize("classes", [3, 60])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_infinite_logits(classes, dtype):
    def loss(*first):
        row = np.full((1, classes), -np.inf, dtype)
        row[0, : len(first)] = first
        return unranked(classes=classes, score_type="logit").update([0], row).log_loss()

    assert (loss(2), loss(np.inf, 5), loss(-np.inf, 0), loss(0, np.inf)) == (0, 0, np.inf, np.inf)
    assert (loss(np.inf, np.inf), loss()) == pytest.approx((math.log(2), math.log(classes)))


def test_a_masked_true_class_has_its_full_loss_and_an_infinite_perplexity():
    logits = np.array([[np.finfo("float32").min, 0, 0], [0, 0, 0]], "float32")
    m = unranked(score_type="logit").update([0, 0], logits)
    assert (m.log_loss(), m.perplexity()) == (-float(logits[0, 0]) / 2, np.inf)


@given(rows(score_types=LIKELIHOODS), st.integers(0, 40))
def test_shards_groups_panes_and_windows_hold_the_same_losses(data, cut):
    whole, count = data.accumulate(ranking=False), len(data.y)
    first, second = (data.accumulate(s, ranking=False) for s in (slice(cut), slice(cut, None)))
    assert ss.from_bytes((second + first).to_bytes()) == whole

    given = {"sample_weight": data.weights, "group": np.arange(count) < cut}
    grouped = ss.Grouped(whole).update(data.y, data.scores, **given)
    monitor = ss.Monitor(whole).update(data.y, data.scores, time=1e9 + np.arange(count), **given)
    rolling = pickle.loads(pickle.dumps(data.feed(ss.Rolling(whole, 40))))
    assert ss.from_bytes(grouped.to_bytes()).total() == whole
    assert ss.from_bytes(monitor.to_bytes()).total() == rolling.window() == whole
    assert not first.rows or grouped[True] == first


@pytest.mark.parametrize("task", TASKS)
def test_a_table_has_each_groups_loss(task):
    (y, scores), group = sample(task, 90), np.arange(90) % 3
    grouped = ss.Grouped(unranked(task)).update(y, scores, group=group)
    names = ["log_loss", "perplexity", *(["log_loss/1"] if task == "multilabel" else [])]
    table = grouped.table(names)
    for name in names:
        alone = [make(task).update(y[group == g], scores[group == g]).read(name) for g in range(3)]
        assert table[name] == pytest.approx(alone, abs=1e-11)


def test_ignored_entries_have_no_loss():
    m = unranked("multilabel", 2, ignore_label=-1)
    m.update([[1, -1], [0, 1]], [[0.5, np.nan], [0.5, 0.25]])
    assert m.log_loss(None) == pytest.approx(np.log([2, 4]))
    assert m.for_class(1) == unranked("binary").update([1], [0.25])


@pytest.mark.parametrize("task", TASKS)
def test_normalized_entropy_needs_no_bins(task):
    data = sample(task, 200)
    expected = make(task).update(*data).normalized_entropy()
    assert unranked(task).update(*data).normalized_entropy() == pytest.approx(expected, abs=1e-11)


def test_states_that_differ_in_their_loss_alone_are_unequal():
    assert unranked("binary").update([1], [0.9]) != unranked("binary").update([1], [0.8])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("weights", [None, [1e3, 1e-3, 0.3] * 20])
def test_a_corrected_label_takes_its_loss_along(task, weights, tmp_path):
    (y, scores), ids, time = sample(task, 60), np.arange(60), np.full(60, 1.7e9)
    scores, wrong = scores.astype("float32"), y.copy()
    wrong[::3] = (y[::3] + 1) % 2
    with ss.LabelJoin(tmp_path / "join.db", ss.Monitor(unranked(task)), wait="5000w") as join:
        join.log_predictions(ids, scores, time=time, sample_weight=weights)
        join.log_labels(ids, wrong)
        assert join.monitor.total().rows == 60
        join.correct_labels(ids[::3], y[::3])
        total = ss.from_bytes(join.monitor.to_bytes()).total()
    expected = unranked(task).update(y, scores, sample_weight=weights)
    assert total.log_loss() == pytest.approx(expected.log_loss(), rel=1e-12)
    assert weights or total == expected


def test_a_loss_that_is_unknown_is_refused_with_a_remedy():
    y, scores = sample("multiclass", 50)
    cases = {
        "without loss=False": unranked(loss=False).update(y, scores),
        "pass y_score with every batch": unranked().update(y, scores).update(y, y_pred=y),
        "divide them by their sum": unranked().update(y, scores / 2),
        "score_type is 'raw'": unranked(score_type="raw").update(y, scores),
        "without ranking=False": unranked().update(y, scores).for_class(0),
    }
    for remedy, m in cases.items():
        with pytest.raises(ValueError, match=remedy):
            ss.from_bytes(m.to_bytes()).perplexity()
    with pytest.raises(ValueError, match="the setting loss differs"):
        unranked().merge(unranked(loss=False))


def test_a_state_of_format_1_merges_but_has_no_loss():
    old = ss.load(FIXTURES / "format-1" / "unranked.state")
    new = unranked().update(*sample("multiclass", 50))
    for merged in (old + new, new + old):
        assert ss.from_bytes(merged.to_bytes()).report()["rows"] == 250
        with pytest.raises(ValueError, match=r"format 1.*count them again"):
            merged.log_loss()


def test_a_saved_loss_that_its_rows_could_not_give_is_refused():
    data = unranked().update([0], [[0.5, 0.25, 0.25]]).to_bytes()
    with container.unpacked(data, container.NO_LIMIT) as (header, arrays):
        arrays["cells/weights"][-1] *= 1e6
    with pytest.raises(ss.StateError, match="row sums"):
        ss.from_bytes(container.pack(header, arrays))
