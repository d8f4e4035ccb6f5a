"""A comparison's verdicts, beside published tests, exact ones and simulation."""

import math

import comparisons
import numpy as np
import pytest
from comparison_cases import SECOND_MODELS, delong, equal_models, template
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk
from support import TASKS

import streamscore as ss
from streamscore.formulas.significance import critical_t, two_sided_p

AB = ["a", "b"]
PROC = [  # From the test suite of pROC, by Robin et al.
    ("wfns", "s100b", 2.20898359144091, 0.0271757822291882),
    ("wfns", "ndka", 2.79777591868904, 0.00514557970691098),
    ("ndka", "s100b", -1.39077002573558, 0.164295175223054),
]


def pair(task="binary", rows=600, seed=0, **options):
    return equal_models(np.random.default_rng(seed), task, np.ones(rows, int), **options)[:2]


@pytest.mark.parametrize(("first", "second", "z", "p"), PROC)
def test_the_paired_tests_of_proc_are_reproduced_also_from_merged_halves(real, first, second, z, p):
    frame = real.read("asah.csv")
    raw = ss.BinaryMetrics(score_type="raw", pos_label="Poor")
    whole, one, other = (
        ss.Comparison(raw, ["wfns", "s100b", "ndka"]).update(part["outcome"], part)
        for part in (frame, frame[:50], frame[50:])
    )
    for c in (whole, one + ss.from_bytes(other.to_bytes())):
        d = c.difference("roc_auc", first, second)
        assert (d.value / d.standard_error, d.p_value) == pytest.approx((z, p), abs=1e-9)


def test_a_paired_test_separates_models_whose_own_intervals_overlap(real):
    separated = 0
    for _, fold in real.read("rocr_hiv.csv").groupby("fold"):
        c = ss.Comparison(ss.BinaryMetrics(score_type="raw"), ["svm", "nn"])
        c.update(fold["label"], fold)
        assert c.confidence_interval("roc_auc", "svm")[0] < c["nn"].confidence_interval("auroc")[1]
        separated += c.difference("roc_auc").better == "svm"
    assert separated == 9


def test_roc_auc_is_delongs_test_with_ties():
    y, scores = pair()
    a, b = scores["a"].round(1), scores["b"].round(2)
    d = ss.Comparison(ss.BinaryMetrics(), AB).update(y, {"a": a, "b": b}).difference("roc_auc")
    value, error = delong(y, a, b)
    assert (d.value, d.standard_error) == pytest.approx((value, error), rel=1e-9)
    assert d.interval == pytest.approx(stats.norm.interval(0.95, value, error), rel=1e-9)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("ranking", [True, False])
def test_means_over_rows_get_the_paired_t_test(task, ranking):
    y, scores = pair(task, 3000)
    c = ss.Comparison(template(task, ranking=ranking), AB).update(y, scores)
    full = [s if s.ndim == 2 else np.stack([1 - s, s], axis=1) for s in scores.values()]
    of_truth = [s[np.arange(len(y)), y * 1] for s in full]
    by_row = {"log_loss": -np.log(of_truth), "accuracy": [1.0 * (s.argmax(1) == y) for s in full]}
    for name, (a, b) in by_row.items():
        d, expected = c.difference(name), stats.ttest_rel(a, b)
        assert d.value / d.standard_error == pytest.approx(expected.statistic, rel=1e-3)
        assert d.p_value == pytest.approx(expected.pvalue, abs=2e-3)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", ["f1_weighted", "f1_micro", "average_precision", "brier_score"])
def test_standard_errors_are_the_bootstraps_with_weights(task, name):
    y, scores = pair(task, 1500)
    rng = np.random.default_rng(1)
    weights = rng.exponential(size=len(y))
    c = ss.Comparison(template(task), AB).update(y, scores, sample_weight=weights)
    draws = rng.integers(0, len(y), (400, len(y))).ravel()
    each = {"group": np.arange(400).repeat(len(y)), "sample_weight": weights[draws]}
    a, b = (
        ss.Grouped(template(task)).update(y[draws], s[draws], **each).table(name)[name]
        for s in scores.values()
    )
    assert c.difference(name).standard_error == pytest.approx(np.std(a - b), rel=0.12)


@pytest.mark.parametrize("case", ["Binary, 200 rows", "Binary, 200 uneven clusters"])
def test_equal_models_differ_one_time_in_twenty(case):
    differ, covered = comparisons.simulate(case, 500, ["roc_auc", "f1", "log_loss"])
    assert ((differ >= 0.03) & (differ <= 0.07)).all()
    assert covered is None or ((covered >= 0.92) & (covered <= 0.98)).all()


@pytest.mark.parametrize("second", [*list(SECOND_MODELS)[::2], "Differs on one row in 1,000"])
def test_past_the_sample_the_error_is_still_delongs(second):
    rng = np.random.default_rng(0)
    y = np.sort(rng.random(800_000) < 0.1)
    logits = rng.normal(size=len(y)) + y
    a, b = expit(logits), expit(SECOND_MODELS[second](rng, logits))
    parts = [
        ss.Comparison(ss.BinaryMetrics(), AB).update(y[rows], {"a": a[rows], "b": b[rows]})
        for rows in (slice(500_000), slice(500_000, None))
    ]
    d = ss.from_bytes(ss.merge(parts).to_bytes()).difference("roc_auc")
    assert d.standard_error == pytest.approx(delong(y, a, b)[1], rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_sample_has_the_few_errors_of_nearly_perfect_models(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(600_000) < 0.3
    a, b = 6.5 * y + rng.normal(size=len(y)) + 0.3 * rng.normal(size=(2, len(y)))
    c = ss.Comparison(ss.BinaryMetrics(score_type="logit"), AB).update(y, {"a": a, "b": b})
    assert c.difference("roc_auc").standard_error == pytest.approx(delong(y, a, b)[1], rel=0.05)


def test_binning_does_not_tell_a_model_from_its_recalibration():
    for seed in range(5):
        y, scores = pair(rows=100_000, seed=seed)
        c = ss.Comparison(ss.BinaryMetrics(max_bins=256), AB)
        c.update(y, {"a": scores["a"], "b": scores["a"] ** 3})
        assert c.difference("roc_auc").p_value > 0.01
        assert c.difference("log_loss").better == "a"


TIES_AND_CLUSTERS = {
    "clipped": lambda scores, chosen: scores.clip(0.3, 0.7),
    "a fallback score": lambda scores, chosen: np.where(chosen, 0.5, scores),
    "a tight cluster": lambda scores, chosen: np.where(chosen, 0.3 + 1e-6 * scores, scores),
}


@pytest.mark.parametrize("shape", TIES_AND_CLUSTERS.values(), ids=TIES_AND_CLUSTERS)
def test_ties_and_clusters_among_binned_scores_hide_no_difference(shape, rng):
    y, scores = pair(rows=250_000)
    chosen = rng.random(len(y)) < 0.4
    a, b = shape(scores["a"], chosen), shape((scores["b"] + rng.random(len(y)) / 4) / 1.25, chosen)
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, {"a": a, "b": b})
    expected = stats.norm.interval(0.95, *delong(y, a, b))
    assert c.difference("roc_auc").interval == pytest.approx(expected, abs=1e-4)
    assert c.difference("average_precision").better == "a"


def test_a_model_does_not_differ_from_its_float32_copy():
    y, scores = pair(rows=150_000)
    a = scores["a"] ** 2
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, {"a": a, "b": a.astype("float32")})
    assert {d.better for d in c.differences(["roc_auc", "log_loss", "brier_score"])} == {None}


@pytest.mark.parametrize("units", [1, 2, 3, 5])
@pytest.mark.parametrize("size", [1, 10])
def test_positives_in_few_of_many_units_give_few_false_verdicts(units, size, rng):
    y, verdicts = np.arange(1000) < size * units, []
    users = np.arange(1000) // size if size > 1 else None
    for _ in range(60):
        shared = 3 * y + rng.normal(size=1000) - 2.5
        scores = {name: expit(shared + rng.normal(size=1000)) for name in AB}
        c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, scores, cluster=users)
        verdicts += [c.difference(name).better is not None for name in ("auroc", "auprc", "recall")]
    assert np.mean(verdicts) <= 0.07


def test_identical_models_do_not_differ():
    y, scores = pair()
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, dict.fromkeys(AB, scores["a"]))
    assert {(d.value, d.p_value, d.better) for d in c.differences()} == {(0, 1, None)}
    assert c.difference("roc_auc").interval == pytest.approx((0, 0))
    assert 0.001 < c.difference("accuracy").interval[1] <= 3 / len(y)


@pytest.mark.parametrize("positives", [1, 2, 3])
@pytest.mark.parametrize("name", ["recall", "f1"])
def test_many_negatives_do_not_make_up_for_few_positives(positives, name):
    y = np.arange(1000) < positives
    c = ss.Comparison(ss.BinaryMetrics(), AB)
    assert c.update(y, {"a": 0.9 * y, "b": 0.1 * ~y}).difference(name).better is None
    agreeing = c.empty().update(y, dict.fromkeys(AB, 0.9 * y)).difference(name)
    assert not agreeing.interval[0] > -0.1


@pytest.mark.parametrize("clusters", [1, 2, 3])
def test_recall_rests_on_the_clusters_that_have_positives(clusters):
    users, rows = np.arange(5000) // 50, np.arange(5000)
    y = users < clusters
    found = {"a": y, "b": y & (rows % 50 < 10 + 5 * users)}
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, y_pred=found, cluster=users)
    by_cluster = 1 - found["b"][y].reshape(clusters, -1).mean(axis=1)
    if clusters == 1:
        assert c.difference("recall").better is None
    else:
        d, expected = c.difference("recall"), stats.ttest_1samp(by_cluster, 0)
        assert d.p_value == pytest.approx(expected.pvalue, rel=0.1)


def test_many_small_shards_give_the_error_of_all_their_rows():
    y, scores = pair(rows=32)
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, scores)
    error = c.difference("accuracy").standard_error
    for _ in range(20):
        c += c
    assert ss.from_bytes(c.to_bytes()).rows == 32 * 2**20
    assert c.difference("accuracy").standard_error == pytest.approx(error / 2**10, rel=0.03)


@pytest.mark.parametrize(("rows", "better"), [(2, None), (100, "a")])
def test_rows_that_all_differ_alike_are_evidence_by_their_number(rows, better):
    y = np.arange(rows) % 2
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, y_pred={"a": y, "b": 1 - y})
    assert (c.difference("accuracy").value, c.difference("accuracy").better) == (1, better)


@pytest.mark.parametrize("y", [[], [1], [1, 1, 1], [0, 1]])
def test_too_few_rows_leave_the_test_undefined(y):
    scores = np.linspace(0.1, 0.9, len(y))
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, {"a": scores, "b": scores[::-1]})
    d = c.difference("roc_auc")
    assert np.isnan([d.p_value, *d.interval]).all()
    assert d.better is None
    assert "cannot be compared" in str(d)
    assert "undefined" in repr(c.report())


def test_the_better_model_has_the_lower_loss_whichever_comes_first():
    y, scores = pair()
    c = ss.Comparison(ss.BinaryMetrics(), AB).update(y, scores | {"b": scores["b"] ** 8})
    forth, back = c.difference("log_loss", "a", "b"), c.difference("log_loss", "b", "a")
    assert forth.value == pytest.approx(
        sk.log_loss(y, scores["a"]) - sk.log_loss(y, scores["b"] ** 8)
    )
    assert (forth.better, back.better, forth.p_value) == ("a", "a", back.p_value)
    assert forth.interval == (-back.interval[1], -back.interval[0])
    assert str(back).startswith("a is better than b in Log loss (b - a is +")


def test_a_ratio_is_better_nearer_to_one_unless_the_models_err_on_opposite_sides():
    scores = np.random.default_rng(0).uniform(0, 0.5, 5000)
    y = np.random.default_rng(1).random(5000) < scores
    models = {"high": 1.3 * scores, "higher": 2 * scores, "low": scores / 2}
    c = ss.Comparison(ss.BinaryMetrics(), list(models)).update(y, models)
    assert c.difference("calibration_ratio", "higher", "high").better == "high"
    assert "opposite sides" in str(c.difference("calibration_ratio", "low", "high"))


def test_many_differences_allow_for_their_number():
    y, scores = pair()
    c = ss.Comparison(ss.BinaryMetrics(), [*AB, "c"]).update(y, scores | {"c": scores["a"] ** 2})
    found = c.differences(["f1", "log_loss"])
    assert len(found) == 6
    for d in found:
        alone = c.difference(d.metric, d.first, d.second, level=1 - 0.05 / 6)
        assert d.interval == pytest.approx(alone.interval)
        assert d.p_value == pytest.approx(min(6 * alone.p_value, 1))
        assert (d.better is not None) == (d.p_value < 0.05)
    report = c.report(["f1", "log_loss"])
    assert report["f1/c"] == c["c"].f1()
    assert report["log_loss_p_value/b - c"] == found[-1].p_value


def test_a_report_leaves_out_what_some_model_cannot_give():
    y, scores = pair()
    c = ss.Comparison(ss.BinaryMetrics(), AB)
    c.update(y, {"a": scores["a"]}, y_pred={"b": scores["b"] > 0.5})
    assert [d.metric for d in c.report().differences] == ["accuracy", "precision", "recall", "f1"]
    scored = c.empty().update(y, scores).difference("f1")
    assert c.difference("f1") == scored
    with pytest.raises(ValueError, match="y_pred alone"):
        c.difference("roc_auc")


@pytest.mark.parametrize("freedom", [1, 2.5, 30, 1e4, 5e6, math.inf])
def test_students_distribution_is_scipys(freedom):
    for t in (0, 0.01, 1, 2.5, 8, 40):
        assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), rel=1e-6)
    assert critical_t(0.99, freedom) == pytest.approx(stats.t.isf(0.005, freedom), rel=1e-6)


@pytest.mark.parametrize("name", ["roc_auc", "roc_auc_micro", "roc_auc/0", "f1", "log_loss"])
@pytest.mark.parametrize("copies", [1, 4])
def test_clusters_of_copies_keep_the_room_that_a_nearly_perfect_model_needs(name, copies, rng):
    y = rng.random((1000, 5)) < 0.05
    logits, empty = rng.normal(4.0 * y - 2.5), ss.MultilabelMetrics(5, score_type="logit")
    rows = np.arange(1000).repeat(copies)
    clustered = ss.Clustered(empty).update(y[rows], logits[rows], cluster=rows)
    width = np.diff(clustered.confidence_interval(name))
    assert 0.85 < width / np.diff(empty.update(y, logits).confidence_interval(name)) < 1.5
