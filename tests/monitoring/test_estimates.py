"""Performance before the labels come."""

import functools
import math
import pickle

import numpy as np
import pytest
from estimate_cases import METRICS as METRICS_SIMULATED
from estimate_cases import T0, accurate, binary, multiclass, simulate
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk
from support import TASKS, make, sample

import streamscore as ss
from streamscore.formulas.estimation import reference as fitting
from streamscore.kernels.draws import draw_shares
from streamscore.metrics.table import METRICS

RUNS = {
    "Small reference": 120,
    "Large reference": 80,
    "Rare positives, small reference": 80,
    "A dozen scores": 120,
    "Raw, long-tailed": 100,
    "Log-normal weights": 80,
    "`max_bins=64`": 80,
    "99% accurate": 60,
    "99% accurate, some mislabelled": 60,
    "3 classes, small reference": 100,
    "3 classes, large reference": 60,
    "10 classes, 99% accurate": 20,
}
simulated = functools.cache(lambda case: simulate(case, RUNS[case]))


@pytest.mark.xdist_group("estimates")
@pytest.mark.parametrize("case", RUNS)
def test_estimates_are_unbiased_and_covered_when_only_the_mix_changes(case):
    errors, covered = simulated(case)
    runs = RUNS[case]
    assert (abs(errors.mean(axis=0)) / errors.std(axis=0) < 0.25 + 3 / runs**0.5).all()
    assert (covered.sum(axis=0) >= stats.binom.ppf(0.001, runs, 0.95)).all()


@pytest.mark.xdist_group("estimates")
def test_over_all_cases_each_metrics_interval_covers_90_to_98_percent():
    coverage = np.concatenate([simulated(case)[1] for case in RUNS]).mean(axis=0)
    assert ((coverage >= 0.9) & (coverage <= 0.98)).all(), coverage


def estimate_of(scores, reference, template=None, **options):
    monitor = ss.Monitor(template or reference.empty(), "1d").observe(scores, time=T0, **options)
    return monitor.estimate("1d", reference)


def labelled(task, rows=5000, **options):
    return make(task, **options).update(*sample(task, rows))


def names_in(task):
    names = [
        name
        for name, metric in METRICS.items()
        if metric.can_be_estimated(task) and not metric.has_argument and not metric.is_count
    ]
    more = ["tp", "tn"] if task == "binary" else ["fn/1", "recall/2", "roc_auc/0"]
    return [*names, *more, "f1_micro", "f1_weighted", "roc_auc_micro", "pr_auc_weighted"]


@pytest.mark.parametrize("task", TASKS)
def test_a_references_own_scores_give_its_own_metrics(task):
    reference = labelled(task, 20_000)
    estimate = estimate_of(sample(task, 20_000)[1], reference)
    for name in names_in(task):
        lower, upper = estimate.confidence_interval(name, 0.8)
        assert lower < reference.read(name) < upper, name
        assert estimate.read(name) == pytest.approx(reference.read(name), rel=0.01, abs=0.005), name
    for method, arguments in [
        ("fbeta", (2,)),
        ("gain", (0.1,)),
        ("lift", (0.5,)),
        ("tp", ()),
        ("precision", (None,)),
        ("gini", ("micro",)),
    ]:
        mine, theirs = (getattr(m, method)(*arguments) for m in (estimate, reference))
        assert mine == pytest.approx(theirs, rel=0.02), method
    assert estimate.roc_auc(max_fpr=0.2) == pytest.approx(reference.roc_auc(max_fpr=0.2), abs=0.005)


def test_with_a_huge_reference_it_is_scikit_learn_on_rows_weighted_by_their_true_chance(rng):
    model = binary(lambda z: expit(2 * z))
    reference = model.template.empty().update(*model.rows(rng, 1_000_000, False)[:2])
    z = rng.normal(-0.5, 1, 20_000)
    estimate = estimate_of(expit(2 * z), reference)
    y, scores, weights = np.repeat([1, 0], len(z)), np.tile(z, 2), expit(np.append(z, -z))
    for name, score, given in [
        ("roc_auc", sk.roc_auc_score, scores),
        ("average_precision", sk.average_precision_score, scores),
        ("f1", sk.f1_score, scores >= 0),
        ("mcc", sk.matthews_corrcoef, scores >= 0),
    ]:
        assert estimate.read(name) == pytest.approx(
            score(y, given, sample_weight=weights), abs=3e-3
        )
    assert estimate.confusion_matrix().sum(axis=0) == pytest.approx([sum(z < 0), sum(z >= 0)])


def digits(real):
    """The labels and probabilities of a model that is right on 99.1% of 10,000 digits."""
    frame = real.read("mnist.parquet")
    return frame["label"].to_numpy(), frame[[f"p{digit}" for digit in range(10)]].to_numpy()


@pytest.mark.parametrize("task", ["multiclass", "binary"])
def test_a_very_accurate_real_model_is_not_underestimated_from_few_rows(real, task):
    y, scores = digits(real)
    template = ss.MulticlassMetrics(10)
    if task == "binary":
        y, scores, template = y == 3, scores[:, 3], ss.BinaryMetrics()
    errors, failures = [], 0
    for seed in range(10):
        before, now = np.split(np.random.default_rng(seed).permutation(len(y))[:6000], [1000])
        reference = template.empty().update(y[before], scores[before])
        monitor = ss.Monitor(template).update(y[now], scores[now])
        checks = monitor.check_estimates("1h", reference, metrics=METRICS_SIMULATED)
        errors.append([check.expected - check.realised for check in checks.values()])
        failures += any(check.verdict == "failed" for check in checks.values())
    assert (abs(np.mean(errors, axis=0)) < [0.002, 0.006, 0.0005, 0.002]).all()
    assert failures <= 2


def test_a_very_accurate_real_models_own_scores_give_its_own_metrics(real):
    y, scores = digits(real)
    reference = ss.MulticlassMetrics(10).update(y, scores)
    estimate = estimate_of(scores, reference)
    for name in [*METRICS_SIMULATED, "f1/3", "average_precision/3"]:
        lower, upper = estimate.confidence_interval(name, 0.8)
        assert lower < reference.read(name) < upper, name


def test_the_few_rows_between_two_classes_keep_their_order(rng):
    model = accurate(2, 4.4)
    y, scores, _ = model.rows(rng, 400_000, False)
    reference = model.template.empty().update(y, scores)
    estimate = estimate_of(scores, reference)
    for name in ("accuracy", "roc_auc"):
        assert 1 - estimate.read(name) == pytest.approx(1 - reference.read(name), rel=0.15), name


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("rows", [200, 100_000])
def test_a_reference_without_a_mistake_gives_an_estimate_of_hardly_any(classes, rows, rng):
    model = accurate(classes, 2.0)
    scores = model.rows(rng, rows, False)[1]
    y = scores >= 0.5 if classes == 2 else scores.argmax(axis=1)
    estimate = estimate_of(scores, model.template.empty().update(y, scores))
    assert estimate.accuracy() > 1 - max(5 / rows, 0.02)


def test_a_class_that_is_unlike_the_others_keeps_its_own_curve(rng):
    model = multiclass(8, "raw")
    y, scores, _ = model.rows(rng, 4000, False)
    scores[:, 0] = rng.permutation(scores[:, 0])
    scores[:, 1] *= -1000
    reference = model.template.empty().update(y, scores)
    assert estimate_of(scores, reference).roc_auc(None) == pytest.approx(
        reference.roc_auc(None), abs=0.01
    )


def test_a_multiclass_estimate_gives_each_row_one_label(rng):
    model = multiclass(4)
    reference = model.template.empty().update(*model.rows(rng, 800, False)[:2])
    scores = model.rows(rng, 300, True)[1]
    estimate = estimate_of(scores, reference)
    assert estimate.tp() + estimate.fp() == pytest.approx(np.bincount(scores.argmax(axis=1)))
    assert (estimate.tp() + estimate.fn()).sum() == pytest.approx(300)
    assert estimate.f1("micro") == pytest.approx(estimate.accuracy())


def test_scores_beyond_the_reference_widen_the_interval(rng):
    z = rng.normal(size=20_000)
    y, template = rng.random(len(z)) < expit(z - 2), ss.BinaryMetrics(score_type="logit")
    served = rng.uniform(1, 2, 5000)
    widths = [
        np.diff(
            estimate_of(served, template.empty().update(y[s], z[s])).confidence_interval(
                "precision"
            )
        )
        for s in (z < np.inf, z < 0.5, z < -0.5)
    ]
    assert 4 * widths[0] < widths[1] < widths[2]


def test_a_tight_cluster_in_one_bin_keeps_its_order(rng):
    model = binary(lambda z: np.where(abs(z + 1) < 1.5, 0.3 + 1e-9 * z, expit(z)), max_bins=1024)
    y, scores, _ = model.rows(rng, 20_000, False)
    reference = model.template.empty().update(y, scores)
    assert estimate_of(scores, reference).roc_auc() == pytest.approx(reference.roc_auc(), abs=0.003)


@pytest.mark.parametrize("task", TASKS)
def test_neither_the_order_of_rows_nor_the_scale_of_weights_matters(task, rng):
    (y, scores), weights = sample(task, 900), rng.integers(1, 5, 900)
    reports = []
    for order, scale in (
        (np.arange(900), 1),
        (rng.permutation(900), 1),
        (np.arange(900), 2.0**-40),
    ):
        fitting._kept.cache_clear()
        options = {"sample_weight": scale * weights[order]}
        reference = make(task).update(y[order], scores[order], **options)
        reports.append(estimate_of(scores[order], reference, **options).report())
    assert reports[0] == reports[1]
    assert reports[2]["estimated_f1_ci_lower"] == pytest.approx(reports[0]["estimated_f1_ci_lower"])


def test_the_interval_of_a_quadrillion_rows_still_holds_their_value():
    reference = labelled("binary", 3000)
    for _ in range(39):
        reference += reference
    monitor = ss.Monitor(reference.empty()).observe(sample("binary", 3000)[1])
    for _ in range(39):
        monitor += monitor
    lower, upper = monitor.estimate("1h", reference).confidence_interval("roc_auc")
    assert lower < reference.roc_auc() < upper < lower + 0.001


AWKWARD = {
    "one score": [0.3] * 6,
    "the ends": [0, 1, 0, 1, 1.005, -0.005],
    "tiny": [0, 5e-324, 1e-300, 1e-200, 1 - 2**-53, 1],
    "infinite": [-np.inf, np.inf, -1e308, 1e308, 0, 5e-324],
    "all infinite": [np.inf] * 6,
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(
    "weights", [None, [1e-9, 1, 1e12, 3, 1e-3, 1e9]], ids=["plain", "weighted"]
)
def test_awkward_scores_give_ordered_intervals_within_range(task, kind, weights):
    y, usual = sample(task, 6, seed=3)
    scores = np.array(AWKWARD[kind], float)
    if task != "binary":
        scores = np.column_stack([np.roll(scores, turn) for turn in range(3)])
    options = {"score_type": "raw"} if "infinite" in kind else {}
    if options and task != "multiclass":
        options["threshold"] = 0.5
    for before, now in ((scores, scores), (scores, usual), (usual, scores), (usual, scores[:1])):
        reference = make(task, **options).update(y, before, sample_weight=weights)
        estimate = estimate_of(now, reference, sample_weight=weights and weights[: len(now)])
        for name in ("f1", "roc_auc", "average_precision", "roc_auc_micro"):
            lower, upper = estimate.confidence_interval(name, 0.9999)
            assert (
                math.isnan(estimate.read(name)) or 0 <= lower <= estimate.read(name) <= upper <= 1
            )
        assert np.isfinite(estimate.tp()).all()


@pytest.mark.parametrize("task", TASKS)
def test_without_rows_or_without_both_classes_it_is_undefined(task):
    y, scores = sample(task, 50)
    for reference in (make(task), make(task).update(np.ones_like(y), scores)):
        estimate = estimate_of(scores, reference)
        assert np.isnan([estimate.f1(), estimate.roc_auc(), *np.ravel(estimate.tp())]).all()
        assert np.isnan(estimate.confidence_interval("f1")).all()
        assert "undefined" in repr(estimate.report())
    empty = estimate_of(scores[:0], labelled(task))
    assert (empty.rows, np.sum(empty.tp()), math.isnan(empty.roc_auc())) == (0, 0, True)


def test_an_ignored_class_gets_no_rows():
    estimate = estimate_of(sample("multiclass", 500)[1], labelled("multiclass", ignore_label=0))
    assert estimate.tp()[0] + estimate.fn()[0] == 0
    assert "estimated_f1/0" not in estimate.report()


def test_raw_scores_without_a_threshold_have_ranking_metrics_only():
    estimate = estimate_of(sample("binary", 500)[1], labelled("binary", score_type="raw"))
    assert "estimated_roc_auc" in estimate.report()
    assert "estimated_f1" not in estimate.report()
    with pytest.raises(ValueError, match="no default threshold"):
        estimate.f1()


def test_the_reference_may_have_another_threshold_and_other_bins():
    scores, template = sample("binary", 500, seed=1)[1], ss.BinaryMetrics(threshold=0.7)
    same, other = (
        estimate_of(scores, labelled("binary", **options), template).f1()
        for options in ({"threshold": 0.7}, {"max_bins": 512})
    )
    assert same == pytest.approx(other, abs=0.002)


def test_an_estimate_says_what_it_is_and_never_passes_for_counts():
    reference = labelled("multiclass")
    estimate = estimate_of(sample("multiclass", 200)[1], reference)
    report = estimate.report()
    assert repr(estimate).startswith("<Estimate: 200 served rows")
    unmarked = {key for key in report if not key.startswith("estimated_")}
    assert unmarked == {"served_rows", "reference_rows", "level"}
    assert report["estimated_f1/2"] == estimate.read("estimated_f1/2") == estimate.f1(None)[2]
    assert report["estimated_f1_ci_lower"] == estimate.confidence_interval("f1")[0]
    assert "estimated_roc_auc" in repr(report)
    assert "95% interval [" in report._repr_html_()
    for misuse in (
        lambda: reference.merge(estimate),
        lambda: reference + estimate,
        lambda: ss.merge([estimate, estimate]),
        lambda: estimate.save("never.state"),
        lambda: estimate.snapshot(),
        lambda: pickle.dumps(estimate),
        lambda: estimate_of(sample("multiclass", 5)[1], estimate, reference),
    ):
        with pytest.raises((TypeError, AttributeError, ValueError), match="Estimate"):
            misuse()


@pytest.mark.parametrize(
    ("task", "name"),
    [("binary", "log_loss"), ("multiclass", "top_2_accuracy"), ("multilabel", "accuracy")],
)
def test_what_cannot_be_estimated_is_refused(task, name):
    estimate = estimate_of(sample(task, 50)[1], labelled(task))
    with pytest.raises(ValueError, match=r"cannot be estimated.*Choose from"):
        estimate.read(name)


@pytest.mark.parametrize(
    ("template", "reference", "message"),
    [
        (make("binary"), make("binary", score_type="logit"), "score_type differs"),
        (make("binary"), make("multiclass"), "task differs"),
        (make("multiclass"), ss.Grouped(make("multiclass", 4)), "classes differs"),
        (make("binary"), make("binary").update([0, 1], y_pred=[0, 1]), "y_pred alone"),
        (make("binary", ranking=False), "1d", "ranking=False"),
        (make("multiclass", 300), "1d", "at most 256 classes"),
        (make("binary"), ss.Monitor(make("binary")).scores("1h"), "with labels"),
        (make("binary"), [0.1, 0.9], "reference must be"),
        (make("binary"), "30d", "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reference_that_cannot_serve_is_refused(template, reference, message):
    with pytest.raises(ValueError, match=message):
        ss.Monitor(template).estimate("1h", reference)


@pytest.mark.parametrize(
    ("reference", "remedy"),
    [
        ("validation.state", "streamscore.load"),
        (ss.Monitor(make("binary")), "its total()"),
        (([0, 1], [0.2, 0.9]), "count labels and scores first"),
        (-5, "not -5"),
    ],
    ids=["path", "monitor", "tuple", "number"],
)
def test_a_wrong_reference_is_told_what_a_right_one_is(reference, remedy):
    monitor = ss.Monitor(make("binary"))
    for use in (
        lambda: monitor.estimate("1h", reference),
        lambda: monitor.drift("1h", reference),
        lambda: monitor.history("estimated_f1", reference=reference),
        lambda: ss.Alert(monitor, "f1", "1h", reference=reference),
    ):
        with pytest.raises(ValueError, match=f"must be an accumulator, a Grouped.*{remedy}"):
            use()
    with pytest.raises(ValueError, match=r"must be an accumulator.*not None"):
        monitor.estimate("1h", None)


def test_a_calibration_serves_for_drift_too():
    reference = labelled("binary")
    monitor = ss.Monitor(make("binary")).observe(sample("binary", 500, seed=1)[1] ** 2, time=T0)
    plain, fitted = (
        monitor.history(["estimated_f1", "psi"], reference=given)
        for given in (reference, ss.Calibration(reference))
    )
    np.testing.assert_equal(fitted, plain)
    assert monitor.drift("1h", ss.Calibration(reference)).psi == plain["psi"][0]


def test_the_accuracy_of_too_many_classes_is_the_precision_of_their_highest_scores(rng):
    model, template = multiclass(300), ss.BinaryMetrics(threshold=0)
    (y, before, _), (truth, now, _) = model.rows(rng, 3000, False), model.rows(rng, 3000, True)
    reference = template.empty().update(before.argmax(axis=1) == y, before.max(axis=1))
    estimate = estimate_of(now.max(axis=1), reference)
    assert estimate.precision() == pytest.approx((now.argmax(axis=1) == truth).mean(), abs=0.04)


def test_a_misspelt_name_is_offered_only_metrics_that_can_be_estimated():
    with pytest.raises(ValueError, match=r"choose from .* roc_auc") as caught:
        estimate_of(sample("binary", 50)[1], labelled("binary")).read("rocauc")
    assert "log_loss" not in str(caught.value)


def two_countries(hours=4, rows=3000, drop_at=None, seed=0):
    """Scores mean more in "fr" than in "jp". From ``drop_at`` on, they mean little in either."""
    rng, count = np.random.default_rng(seed), hours * rows
    z, hour = rng.normal(size=count), np.arange(count) // rows
    country = rng.choice(["fr", "jp"], count)
    slope = np.where(country == "fr", 3, 1) * np.where(hour < (drop_at or hours), 1, 0.3)
    return rng.random(count) < expit(slope * z), expit(z), T0 + 3600 * hour, country


def test_each_kind_of_reference_gives_a_group_its_own_curve():
    y, scores, times, country = two_countries()
    past = times < T0 + 3 * 3600
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h").observe(scores, time=times, group=country)
    monitor.update(y[past], scores[past], time=times[past], group=country[past])
    groups = monitor.by_group()
    references = ["3h", groups, groups["fr"], ss.Calibration(groups), ss.Calibration(groups["fr"])]
    (value,) = {monitor.estimate("1h", reference, group="fr").roc_auc() for reference in references}
    assert value == pytest.approx(groups["fr"].roc_auc(), abs=0.02)
    monitor.observe(0.5, time=times[-1], group="new")
    assert math.isnan(monitor.estimate("1h", groups, group="new").accuracy())


@pytest.mark.parametrize("order", [("model", "country"), ("country", "model")], ids="-".join)
def test_a_reference_grouped_by_a_named_part_of_the_key_serves_each_group_that_has_it(order):
    y, scores, _, country = two_countries(hours=1)
    reference, monitor = ss.Grouped(ss.BinaryMetrics()), ss.Monitor(ss.BinaryMetrics(), "1h")
    for model, own in (("v1", scores), ("v2", scores**4)):
        parts = {"model": [model] * len(y), "country": country}
        reference.update(y, own, group={"Model": parts["model"]})
        monitor.update(y, own, time=T0, group={name: parts[name] for name in order})
    named = {"model": "v2", "country": "fr"}
    key = tuple(named[name] for name in order)
    expected = monitor.estimate("1h", reference["v2"], group=key).recall()
    for given in (reference, ss.Calibration(reference)):
        for group in (key, named):
            assert monitor.estimate("1h", given, group=group).recall() == expected
        assert monitor.estimate("1h", given, group={"country": "fr"}).reference_rows == 2 * len(y)
    table = monitor.history(["estimated_recall", "psi"], by_group=True, reference=reference)
    assert expected in table["estimated_recall"]
    assert (table["psi"] < 0.05).all()
    for metric in ("estimated_recall", "recall"):
        alert = ss.Alert(monitor, metric, "1h", reference=reference, by_group=True)
        assert np.isfinite([status.limit for status in alert.check()]).sum() == 4


def test_a_message_says_when_it_means_the_keys_of_the_reference():
    reference = ss.Grouped(ss.BinaryMetrics()).update([0, 1], [0.2, 0.9], group={"site": "a"})
    monitor = ss.Monitor(ss.BinaryMetrics()).observe(0.5, group={"country": "fr"})
    with pytest.raises(ValueError, match="in the reference, no part of the keys is called"):
        monitor.estimate("1h", reference, group={"country": "fr"})


def test_a_reference_is_fitted_again_only_once_it_has_changed():
    reference, scores = labelled("binary", 777), sample("binary", 100)[1]
    frozen, first = ss.Calibration(reference), estimate_of(scores, reference).f1()
    fits = fitting._kept(1).cache_info().misses
    assert estimate_of(scores, reference).f1() == first
    assert fitting._kept(1).cache_info().misses == fits
    reference.update([1] * 500, np.linspace(0.1, 0.4, 500))
    assert (
        estimate_of(scores, reference).f1() < first == estimate_of(scores, frozen, reference).f1()
    )


def verdicts(keep, drop_at=None, seed=0, rows=3000, **options):
    """Of the last hour, in which ``keep`` says which rows have their label."""
    y, scores, times, _ = two_countries(drop_at=drop_at, seed=seed, rows=rows)
    known = (times < times[-1]) | keep(y, scores)
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h").observe(scores, time=times)
    monitor.update(y[known], scores[known], time=times[known])
    checks = monitor.check_estimates("1h", "3h", **options)
    return checks, {check.verdict for check in checks.values()}


def test_estimates_fail_when_scores_change_their_meaning():
    checks, found = verdicts(lambda y, scores: True, drop_at=3)
    assert found == {"failed"}
    auc = checks["roc_auc"]
    assert auc.realised < auc.interval[0] < auc.expected == auc.estimate
    assert (auc.rows, auc.coverage) == (3000, 1)


def test_labelled_rows_are_no_share_of_fewer_served_ones():
    y, scores = sample("binary", 2000)
    monitor, reference = ss.Monitor(ss.BinaryMetrics()).update(y, scores), labelled("binary")
    assert monitor.estimate("1h", reference).rows == 2000
    assert monitor.observe(0.5).estimate("1h", reference).rows == 1
    check = monitor.check_estimates("1h", reference)["f1"]
    assert (check.rows, math.isnan(check.coverage)) == (2000, True)


def test_chance_seldom_fails_any_of_many_metrics():
    names = names_in("binary")
    runs = [
        verdicts(lambda y, s: True, seed=seed, rows=400, metrics=names)[1] for seed in range(60)
    ]
    assert sum("failed" in found for found in runs) <= 3


def test_labels_mostly_for_high_scores_are_compared_with_an_estimate_for_those_rows():
    checks, found = verdicts(lambda y, scores: (scores > 0.45) | (np.arange(len(y)) % 8 == 0))
    assert found == {"held"}
    auc = checks["roc_auc"]
    assert auc.interval[0] < auc.realised < auc.interval[1] < auc.estimate
    assert 0.55 < auc.coverage < 0.7


@pytest.mark.parametrize(
    ("keep", "tested"),
    [
        (lambda y, s: s >= 0.5, {"precision"}),
        (lambda y, s: (s >= 0.5) | (np.arange(len(y)) % 300 == 0), {"precision"}),
        (lambda y, s: s > 0.4, {"precision"}),
        (lambda y, s: s < 0.5, {"npv"}),
        (lambda y, s: s > 0.7, set()),
    ],
    ids=["flagged", "and a few more", "and the nearest", "unflagged", "the highest"],
)
def test_an_estimate_has_not_held_while_rows_that_it_depends_on_lack_labels(keep, tested):
    checks, found = verdicts(
        keep, metrics=["precision", "npv", "recall", "f2", "accuracy", "roc_auc"]
    )
    assert {name for name, check in checks.items() if check.verdict == "held"} == tested
    assert "failed" not in found


def test_labels_for_flagged_rows_alone_can_still_fail_an_estimate():
    assert verdicts(lambda y, s: s >= 0.5, drop_at=3, metrics="f1")[1] == {"failed"}


def test_labels_for_one_predicted_class_test_only_its_precision():
    y, scores = sample("multiclass", 5000)
    known = scores.argmax(axis=1) == 1
    monitor = ss.Monitor(make("multiclass")).observe(scores).update(y[known], scores[known])
    names = ["precision/1", "recall/1", "precision", "accuracy"]
    checks = monitor.check_estimates("1h", labelled("multiclass"), metrics=names)
    assert [name for name in names if checks[name].verdict == "held"] == ["precision/1"]


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("task", TASKS)
def test_labels_for_rows_picked_at_random_test_all_scores(task, decimals):
    y, scores = sample(task, 5000)
    scores = scores.round(decimals)
    monitor = ss.Monitor(make(task)).observe(scores).update(y[:400], scores[:400])
    checks = monitor.check_estimates("1h", make(task).update(y, scores))
    assert "not_enough_data" not in {check.verdict for check in checks.values()}


@pytest.mark.parametrize(
    "keep",
    [lambda y, s: False, lambda y, s: y, lambda y, s: np.arange(len(y)) % 600 == 0],
    ids=["none", "positives", "five"],
)
def test_too_few_labels_or_those_of_one_class_give_no_verdict(keep):
    assert verdicts(keep)[1] == {"not_enough_data"}


@pytest.mark.parametrize(
    ("rows", "chance"), [(1, 0.3), (12, 0.9), (40, 0.2), (10**7, 1e-7), (5, 1)]
)
def test_labels_are_drawn_as_from_a_binomial(rows, chance):
    uniforms, shares = (np.arange(20_000) + 0.5) / 20_000, np.empty(20_000)
    chances = np.full(20_000, float(chance))
    draw_shares(np.array([float(rows)]), chances, stats.norm.ppf(uniforms), uniforms, shares)
    assert np.mean(np.rint(shares * rows) == stats.binom.ppf(uniforms, rows, chance)) > 0.98


class Unlabelled:
    """A service with 720 rows an hour, whose labels stop after the first six hours."""

    def __init__(self, metric, burst=1, **alert):
        self._rng, self._burst, self._hour, self.changes = np.random.default_rng(0), burst, 0, []
        self.monitor = ss.Monitor(ss.BinaryMetrics(score_type="logit"), "1h", "3d")
        for hour in range(-6, 0):
            z = self._rng.normal(0, 2, 720)
            self.monitor.observe(2 * z, time=T0 + 3600 * hour)
            self.monitor.update(self._rng.random(720) < expit(z), 2 * z, time=T0 + 3600 * hour)
        alert.setdefault("reference", self.monitor.total())
        self.alert = ss.Alert(self.monitor, metric, "1h", on_change=self.changes.append, **alert)

    def run(self, hours, spread=2, rows=720):
        """Returns the last state. A smaller spread of scores is a harder mix of rows."""
        for _ in range(hours):
            z = self._rng.normal(0, spread, rows // self._burst).repeat(self._burst)
            self.monitor.observe(2 * z, time=T0 + 3600 * self._hour)
            self._hour += 1
            (status,) = self.alert.check(T0 + 3600 * self._hour)
        return status.state

    @property
    def pages(self):
        return sum(status.state == "firing" for status in self.changes)


@pytest.mark.parametrize(
    ("metric", "limit"),
    [
        ("estimated_roc_auc", {"floor": 0.8}),
        ("estimated_roc_auc", {}),
        ("estimated_error_rate", {"ceiling": 0.27, "reference": "6h"}),
        ("estimated_accuracy", {"reference": "6h"}),
        ("estimated_mcc", {"floor": 0.45}),
    ],
    ids=str,
)
def test_an_alert_on_an_estimate_pages_once_without_any_label(metric, limit):
    service = Unlabelled(metric, **limit)
    assert service.run(2) == "ok"
    assert service.run(12, spread=0.4) == "firing"  # By now a span has no labels left.
    assert service.run(2, rows=0) == "firing"
    assert (service.run(2), service.pages) == ("ok", 1)


@pytest.mark.parametrize("burst", [1, 20])
def test_an_estimate_right_at_its_limit_does_not_page(burst):
    z = np.random.default_rng(1).normal(0, 2, 1_000_000)
    service = Unlabelled("estimated_accuracy", burst, floor=float(expit(abs(z)).mean()))
    service.run(300)
    assert service.pages == 0


@pytest.mark.parametrize("metric", ["estimated_recall", "estimated_balanced_accuracy"])
def test_a_few_unflagged_rows_do_not_page(metric):
    service = Unlabelled(metric, floor=0.7)
    service.monitor.observe([-0.1, -0.2, -0.3], time=T0)
    assert service.run(1, rows=0) == "not_enough_data"


@pytest.mark.parametrize(("served_at", "counted_at"), [(0.8, 0.5), (0.5, 0.8)])
def test_an_alert_reads_its_limit_at_the_monitors_threshold(served_at, counted_at):
    monitor = ss.Monitor(make("binary", threshold=served_at)).observe(sample("binary", 5000)[1])
    same, other = (
        ss.Alert(monitor, "estimated_recall", "1h", reference=labelled("binary", threshold=at))
        for at in (served_at, counted_at)
    )
    (status,) = other.check()
    assert (status.state, status.limit) == ("ok", pytest.approx(same.check()[0].limit, abs=1e-3))


def test_a_reference_that_cannot_be_counted_at_the_monitors_thresholds_gives_no_limit():
    monitor, reference = ss.Monitor(make("multilabel", threshold=0.8)), labelled("multilabel")
    ss.Alert(monitor, "estimated_roc_auc", "1h", reference=reference)
    ss.Alert(monitor, "estimated_recall", "1h", reference=reference, floor=0.5)
    with pytest.raises(ValueError, match=r"other thresholds.*give a floor"):
        ss.Alert(monitor, "estimated_recall", "1h", reference=reference)


@pytest.mark.parametrize("reference", [make("binary"), ss.Grouped(make("binary"))], ids=repr)
@pytest.mark.parametrize(
    ("metric", "limit"), [("estimated_f1", {"floor": 0.5}), ("f1", {}), ("psi", {"ceiling": 0.2})]
)
def test_an_alert_refuses_a_reference_without_rows(metric, limit, reference):
    with pytest.raises(ValueError, match="reference has no rows"):
        ss.Alert(ss.Monitor(make("binary")), metric, "1h", reference=reference, **limit)


def test_an_alerts_name_says_that_it_is_an_estimate():
    assert Unlabelled("estimated_f1").alert.name == "estimated_f1_1h"
    assert Unlabelled("estimated_f1", name="quality").alert.name == "estimated_quality"


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        ("estimated_f1", {"floor": 0.5}, "needs a reference with labels"),
        ("estimated_f1", {"floor": 0.5, "ceiling": 0.9, "reference": "1d"}, "not both"),
        ("estimated_f1", {"floor": 50, "reference": "1d"}, "from 0 to 1"),
        (
            "estimated_f1",
            {"reference": ss.Calibration(make("binary"))},
            "give a floor or a ceiling",
        ),
        ("estimated_f1", {"reference": make("multiclass")}, "task differs"),
        ("estimated_fn", {"reference": "1d"}, "watch a share"),
        ("estimated_log_loss", {"reference": "1d"}, "cannot be estimated"),
        ("f1", {"reference": ss.Calibration(make("binary"))}, "is for estimates"),
    ],
)
def test_a_bad_alert_on_an_estimate_is_refused_at_once(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        ss.Alert(ss.Monitor(ss.BinaryMetrics()), metric, "1h", **arguments)


@pytest.mark.parametrize("kind", ["span", "accumulator", "groups", "calibration"])
def test_each_line_of_a_history_is_that_windows_estimate(kind):
    y, scores, times, country = two_countries(hours=5, rows=400)
    past = times < T0 + 3 * 3600
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h").observe(scores, time=times, group=country)
    monitor.update(y[past], scores[past], time=times[past], group=country[past])
    groups = monitor.by_group()
    reference = {"span": "2h", "accumulator": monitor.total(), "groups": groups}.get(
        kind, ss.Calibration(groups)
    )
    table = monitor.history(["f1", "estimated_f1"], by_group=True, level=0.9, reference=reference)
    assert (len(table["end"]), table["served_rows"].sum()) == (10, 2000)
    assert np.isnan(table["f1"][6:]).all()
    assert np.isnan(table["estimated_f1"]).sum() == (2 if kind == "span" else 0)
    for line, (end, group) in enumerate(zip(table["end"], table["group"], strict=True)):
        estimate = monitor.estimate("1h", reference, end, group)
        found = [table[f"estimated_f1{side}"][line] for side in ("", "_ci_lower", "_ci_upper")]
        np.testing.assert_equal(found, [estimate.f1(), *estimate.confidence_interval("f1", 0.9)])


def test_a_history_of_estimates_needs_a_reference_and_no_rows():
    monitor = ss.Monitor(ss.BinaryMetrics())
    assert monitor.history("estimated_f1", reference="1h")["estimated_f1"].shape == (0,)
    with pytest.raises(ValueError, match="needs a reference= with labels"):
        monitor.history("estimated_f1")
    with pytest.raises(ValueError, match="cannot be estimated"):
        monitor.history("estimated_brier_score", reference="1h")


def test_days_in_a_zone_are_estimated_from_daily_panes():
    y, scores, times, _ = two_countries(hours=24 * 12, rows=20)
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "2d", keep_daily="30d", zone="Europe/Paris")
    monitor.update(y, scores, time=times)
    table = monitor.history(["estimated_roc_auc"], every="1d", reference="5d")
    assert table["estimated_roc_auc"][6:-1] == pytest.approx(monitor.total().roc_auc(), abs=0.04)
    assert monitor.estimate("3d", "7d").reference_rows == 7 * 24 * 20
