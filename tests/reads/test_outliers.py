"""The groups that are worse than the rest, beyond chance."""

import math

import numpy as np
import pytest
from finding_cases import Rows, World
from support import TASKS, make, sample

import streamscore as ss
from streamscore.metrics.table import METRICS

USUAL = ["roc_auc", "average_precision", "f1", "precision", "recall", "log_loss"]
COUNTS = {"tp", "fp", "fn", "tn"}


def grouped(world, seed=0, broken=(), skill=0.0):
    rows = Rows(world, seed)
    return rows.grouped(np.where(np.isin(rows.group, broken), skill, 1.0))


def found(groups, metric="roc_auc"):
    return [outlier.group for outlier in groups.outliers(metric)]


@pytest.mark.parametrize("task", TASKS)
def test_the_one_broken_group_among_200_is_the_one_outlier(task):
    groups = grouped(World(task, rows=40_000, base_rate=0.1), seed=1, broken=[2])
    for metric in USUAL:
        (outlier,) = groups.outliers(metric)
        assert (outlier.group, outlier.rows) == (2, groups[2].rows)
        assert outlier.value == pytest.approx(groups[2].read(metric))
        assert outlier.p_value < 0.05


def test_groups_with_a_single_positive_do_not_hide_the_broken_one():
    groups = grouped(World(rows=30_000, undetectable=0.2), broken=[3], skill=0.2)
    assert 3 not in dict(groups.worst(n=10))
    (outlier,) = groups.outliers()
    assert outlier.group == 3
    assert outlier.interval == pytest.approx(groups[3].confidence_interval("roc_auc"))
    assert str(outlier) == (
        f"ROC-AUC is {outlier.value:.3f} in group 3 ({outlier.rows:,} rows), "
        f"against {outlier.rest:.3f} in the rest."
    )


@pytest.mark.parametrize(
    "world",
    [
        World(rows=20_000),
        World(rows=20_000, weighted=True, undetectable=0.2),
        World(rows=40_000, giant=True),
        World(rows=40_000, burst=5, base_rate=0.2),
        World(groups=10_000, rows=30_000),
        World("multiclass", rows=10_000),
    ],
    ids=["uneven", "weighted", "giant", "bursts", "tiny groups", "multiclass"],
)
def test_groups_that_differ_only_in_size_and_base_rate_seldom_give_a_finding(world):
    runs = [found(groups, m) for groups in map(grouped, [world] * 5, range(5)) for m in USUAL]
    assert sum(map(bool, runs)) <= len(runs) // 10


def test_labels_that_say_the_same_count_as_one():
    runs = []
    for seed in range(5):
        given = Rows(World(groups=5, rows=3_000, base_rate=0.2), seed).arguments()
        y, scores = (np.tile(given[name][:, None], 8) for name in ("y_true", "y_score"))
        groups = ss.Grouped(ss.MultilabelMetrics(8)).update(y, scores, group=given["group"])
        runs += [found(groups, metric) for metric in USUAL]
    assert sum(map(bool, runs)) <= len(runs) // 10


def test_rankings_are_compared_within_groups_whose_scores_are_offset():
    world = World(groups=30, rows=100_000, base_rate=0.2, offsets=3.0)
    groups = grouped(world)
    assert abs(groups.total().roc_auc() - groups.gauc()) > 0.03
    assert found(groups) == found(groups, "average_precision") == []
    (outlier,) = grouped(world, broken=[4], skill=0.75).outliers()
    assert outlier.group == 4
    assert outlier.rest == pytest.approx(groups.gauc("positives"), abs=0.003)


@pytest.mark.parametrize("metric", ["precision", "f1", "accuracy", "log_loss", "average_precision"])
def test_the_rest_is_read_at_the_outliers_base_rate(metric, rng):
    group = np.repeat([0, 1, 2], 20_000)
    y = rng.random(len(group)) < np.where(group == 0, 0.05, 0.4)
    scores = 1 / (1 + np.exp(1 - rng.normal(2.0 * y * (group > 0))))
    (outlier,) = ss.Grouped(ss.BinaryMetrics()).update(y, scores, group=group).outliers(metric)
    own, rest = y[group == 0].mean(), y[group > 0].mean()
    weights = np.where(y, own / rest, (1 - own) / (1 - rest)) * (group > 0)
    expected = ss.BinaryMetrics().update(y, scores, sample_weight=weights).read(metric)
    assert outlier.rest == pytest.approx(expected, abs=0.005)
    assert str(outlier).endswith("in the rest at its base rate.")


def test_scores_that_miss_a_groups_base_rate_are_miscalibrated_either_way(rng):
    group = np.arange(50_000) % 10
    scores = rng.beta(2, 8, len(group))
    y = rng.random(len(group)) < scores * np.select([group == 3, group == 7], [0.5, 1.6], 1.0)
    groups = ss.Grouped(ss.BinaryMetrics()).update(y, scores, group=group)
    assert found(groups, "calibration_ratio") == [3, 7]


def test_outliers_are_ranked_by_the_gap_times_the_rows_and_not_by_p_value(rng):
    group = np.repeat(np.arange(5), [50_000, 300, 50_000, 50_000, 50_000])
    is_right = rng.random(len(group)) < np.array([0.88, 0.2, 0.9, 0.9, 0.9])[group]
    groups = ss.Grouped(ss.BinaryMetrics()).update(group >= 0, y_pred=is_right, group=group)
    wide, sharp = groups.outliers("accuracy")
    assert (wide.group, sharp.group) == (0, 1)
    assert sharp.p_value < wide.p_value


def test_a_huge_group_can_be_an_outlier_but_neither_hides_others_nor_puts_them_all_to_shame():
    world = World(groups=30, rows=200_000, base_rate=0.2, giant=True)
    assert found(grouped(world, broken=[0, 2], skill=0.3)) == [0, 2]
    assert len(found(grouped(world, broken=[0], skill=1.15))) <= 2


@pytest.mark.parametrize("count", [4, 5, 50])
@pytest.mark.parametrize(
    ("shift", "worse", "better"),
    [(2, "false_positive_rate", "recall"), (-2, "recall", "false_positive_rate")],
)
def test_a_group_that_is_far_better_puts_no_other_to_shame(count, shift, worse, better, rng):
    group, y = rng.integers(count, size=100_000), rng.random(100_000) < 0.3
    logits = rng.normal(2.0 * y - 1) + shift * (group == 0)
    groups = ss.Grouped(ss.BinaryMetrics(score_type="logit")).update(y, logits, group=group)
    assert found(groups, better) == []
    assert found(groups, worse) == [0]


def test_an_outlier_is_set_against_the_usual_groups_alone(rng):
    group, y = rng.integers(6, size=60_000), rng.random(60_000) < 0.3
    logits = rng.normal(2.0 * y - 1) + 3 * (group == 0) - (group == 1)
    groups = ss.Grouped(ss.BinaryMetrics(score_type="logit")).update(y, logits, group=group)
    (outlier,) = groups.outliers("recall")
    assert outlier.group == 1
    assert outlier.rest == pytest.approx(np.mean(logits[y & (group > 1)] > 0))


@pytest.mark.parametrize(
    ("count", "broken", "rows"), [(3, 2, 2000), (4, 2, 2000), (10, 5, 2000), (100, 30, 500)]
)
def test_broken_groups_are_found_even_if_they_are_many(count, broken, rows, rng):
    group = np.arange(count).repeat(rows)
    for _ in range(5):
        y = rng.random(len(group)) < 0.3
        logits = rng.normal(2.5 * y * (group >= broken))
        groups = ss.Grouped(ss.BinaryMetrics(score_type="logit")).update(y, logits, group=group)
        assert set(found(groups)) >= set(range(broken))


def test_of_two_groups_the_miscalibrated_one_is_the_outlier(rng):
    group, chances = np.arange(2).repeat(5000), rng.random(10_000) / 4
    y, scores = rng.random(10_000) < chances, chances * np.where(group, 1, 3)
    groups = ss.Grouped(ss.BinaryMetrics()).update(y, scores, group=group)
    assert found(groups, "calibration_ratio") == [0]


def test_several_broken_groups_are_all_found():
    broken = list(range(0, 30, 3))
    assert sorted(found(grouped(World(rows=100_000, base_rate=0.2), broken=broken))) == broken


def test_the_p_value_grows_with_the_number_of_groups_and_is_near_the_exact_one():
    def p_value(count):
        is_right = np.tile(np.arange(2000) >= 20, count)
        is_right[:50] = False
        group = np.arange(count).repeat(2000)
        groups = ss.Grouped(ss.BinaryMetrics()).update(group >= 0, y_pred=is_right, group=group)
        return groups.outliers("recall")[0].p_value

    share = (20 * 100 + 30) / 200_000
    exact = sum(math.comb(2000, n) * share**n * (1 - share) ** (2000 - n) for n in range(50, 150))
    assert p_value(100) / 100 == pytest.approx(exact, rel=0.5)
    assert p_value(100) > 1.5 * p_value(50) / 2


def test_the_scale_of_the_weights_does_not_matter():
    given = Rows(World(groups=10, rows=5_000, base_rate=0.3, weighted=True), seed=0)
    given = given.arguments(1.0 * (given.group != 1))
    del given["time"]
    p_values = []
    for scale in (1e-30, 1.0, 1e30):
        weights = {"sample_weight": scale * given["sample_weight"]}
        p_values += [
            o.p_value for o in ss.Grouped(ss.BinaryMetrics()).update(**given | weights).outliers()
        ]
    assert p_values == pytest.approx([p_values[1]] * 3, rel=1e-6, abs=0)


@pytest.mark.parametrize("task", TASKS)
def test_every_rate_finds_a_group_whose_scores_are_upside_down(task):
    y, scores = sample(task, 18_000, separation=2.0)
    group = np.arange(len(y)) % 6
    scores[group == 4] = scores[group == 4][:, ::-1] if scores.ndim > 1 else 1 - scores[group == 4]
    template = make(task, **({"top_k": [2]} if task == "multiclass" else {}))
    groups = ss.Grouped(template).update(y, scores, group=group)
    names = {n for m in METRICS.values() for n in m.example_names if task in m.tasks}
    names -= {*COUNTS, "calibration_error", "calibration_ratio", "ks_statistic"}
    if task != "binary":
        names |= {"roc_auc_micro", "average_precision_weighted", "f1_micro", "roc_auc/0", "f1/0"}
        names |= {"log_loss/2", "roc_auc_without_1", "average_precision_micro"}
    if task == "multilabel":
        names.add("f1_samples")
    firsts = {name: [o.group for o in groups.outliers(name, level=0.999)] for name in names}
    assert {name: first for name, first in firsts.items() if first != [4]} == {}


@pytest.mark.parametrize("task", TASKS)
def test_too_few_rows_give_no_outliers(task):
    y, scores = sample(task, 6)
    for count in (0, 1, 2, 6):
        groups = ss.Grouped(make(task)).update(
            y[:count], scores[:count], group=np.arange(count) % 2
        )
        assert [found(groups, metric) for metric in USUAL] == [[]] * len(USUAL)


def test_an_infinite_loss_in_one_group_hides_no_other(rng):
    y, group = rng.random(9_000) < 0.5, np.arange(9_000) % 9
    logits = rng.normal((4 * y - 2) * (group != 5))
    logits[0] = -np.inf if y[0] else np.inf
    groups = ss.Grouped(ss.BinaryMetrics(score_type="logit")).update(y, logits, group=group)
    assert found(groups, "log_loss") == [5]


def test_what_cannot_be_tested_is_refused_with_a_remedy():
    groups = ss.Grouped(ss.BinaryMetrics(ranking=False))
    with pytest.raises(TypeError, match="the name of one metric"):
        groups.outliers(["f1", "recall"])
    with pytest.raises(ValueError, match="choose a rate"):
        groups.outliers("fp")
    with pytest.raises(ValueError, match="choose calibration_ratio"):
        groups.outliers("calibration_error")
    with pytest.raises(ValueError, match="without ranking=False"):
        groups.outliers("log_loss")
    with pytest.raises(ValueError, match="level must lie between"):
        groups.outliers("f1", level=95)
