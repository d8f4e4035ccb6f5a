"""The times at which a metric moved, beyond chance."""

import numpy as np
import pytest
from finding_cases import DAY, START, Rows, World
from support import TASKS, make, sample

import streamscore as ss
from streamscore.metrics.table import METRICS

FEW_STORES = World(groups=8, days=40, rows=40_000, base_rate=0.2)


def story(changes):
    """Each change's group, day and direction, in order of time."""
    lines = [(c.group, int((c.time - START) / DAY), c.is_worse) for c in changes]
    return sorted(lines, key=lambda line: line[1])


def daily(template=None, keep="400d", **options):
    return ss.Monitor(template or ss.BinaryMetrics(), "1d", keep, clock="event", **options)


@pytest.mark.parametrize("task", TASKS)
def test_one_broken_group_among_200_is_the_one_change_and_has_its_date(task):
    rows = Rows(World(task, rows=60_000, base_rate=0.1), seed=1)
    monitor = rows.monitor(skill=1.0 - (rows.group == 2) * (rows.day >= 60))
    for metric in ["roc_auc", "average_precision", "recall", "log_loss"]:
        (found,) = monitor.changes(metric, every="1d")
        assert found.group == 2
        assert abs(found.time - (START + 60 * DAY)) <= 2 * DAY
        assert found.is_worse


@pytest.mark.parametrize(
    "world",
    [
        World(rows=20_000),
        World(rows=20_000, weighted=True, undetectable=0.2),
        World(rows=40_000, burst=10, base_rate=0.1),
        World(groups=5, rows=30_000, base_rate=0.3, wobble=0.25),
    ],
    ids=["uneven", "weighted", "bursts", "wobble"],
)
def test_an_unchanged_model_seldom_gives_a_finding(world):
    monitors = [Rows(world, seed).monitor() for seed in range(5)]
    found = [m.changes(name) for m in monitors for name in ("roc_auc", "recall", "f1", "log_loss")]
    assert sum(map(bool, found)) <= len(found) // 10


def test_a_day_of_light_rows_is_no_change_where_weights_go_by_the_label():
    for seed in range(3):
        given = Rows(World(rows=20_000), seed).arguments()
        is_wrong = given["y_true"] != (given["y_score"] > 0.5)
        for weights in (np.where(given["y_true"], 1.0, 50.0), np.where(is_wrong, 10.0, 1.0)):
            monitor = daily().update(**given, sample_weight=weights)
            assert monitor.changes("log_loss") == monitor.changes("accuracy") == []


def test_a_change_gives_the_rows_on_either_side_and_a_sentence():
    rows = Rows(FEW_STORES, seed=0)
    monitor = rows.monitor(skill=1.0 - (rows.group == 1) * (rows.day >= 30))
    (change,) = monitor.changes("roc_auc", every="1d")
    history = monitor.history(every="1d")
    assert (change.time, change.end) == (history["start"][30], history["end"][-1])
    assert change.time.dtype == history["start"].dtype
    old, new = monitor.window("30d", change.time, 1), monitor.window("10d", change.end, 1)
    assert (change.before, change.after) == pytest.approx((old.roc_auc(), new.roc_auc()))
    assert str(change) == (
        f"ROC-AUC fell from {change.before:.3f} to {change.after:.3f} in group 1 on 2024-01-31 "
        f"({new.rows:,} rows)."
    )


@pytest.mark.parametrize("metric", ["roc_auc", "recall", "log_loss"])
@pytest.mark.parametrize(
    ("bad_days", "expected"),
    [
        (range(10, 25), [(0, 10, True), (0, 25, False)]),
        ([17], [(0, 17, True), (0, 18, False)]),
        ([39], [(0, 39, True)]),
        (range(12), [(0, 12, False)]),
        ([5, 20, 33], [(0, day + n, not n) for day in (5, 20, 33) for n in (0, 1)]),
    ],
    ids=["recovers", "one day", "last day", "improves", "three outages"],
)
def test_each_start_and_end_of_trouble_is_a_change(bad_days, expected, metric):
    rows = Rows(World(groups=4, days=40, rows=50_000, base_rate=0.3), seed=3)
    changes = rows.monitor(1.0 - (rows.group == 0) * np.isin(rows.day, bad_days)).changes(metric)
    assert story(changes) == expected
    assert [c.is_worse for c in changes] == sorted((c.is_worse for c in changes), reverse=True)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1", "log_loss"])
def test_a_change_that_all_groups_share_is_told_once(metric):
    rows = Rows(World(groups=50, days=30, rows=100_000, base_rate=0.2), seed=0)
    skill = np.where(rows.day >= 20, 0.5, 1.0)
    assert story(rows.monitor(skill).changes(metric)) == [(None, 20, True)]


def test_a_group_that_breaks_stands_out_from_a_change_that_all_share():
    rows = Rows(World(groups=20, days=30, rows=100_000, base_rate=0.2), seed=0)
    skill = np.where(rows.day >= 20, 0.8 * (rows.group != 3), 1.0)
    assert set(story(rows.monitor(skill).changes())) == {(3, 20, True), (None, 20, True)}


@pytest.mark.parametrize(("groups", "broken"), [(2, [1]), (8, [0, 1]), (100, list(range(8)))])
def test_several_groups_that_break_together_are_each_a_change(groups, broken):
    rows = Rows(World(groups=groups, days=30, rows=60_000, base_rate=0.2), seed=0)
    changes = rows.monitor(1.0 - np.isin(rows.group, broken) * (rows.day >= 20)).changes()
    groups, days, _ = zip(*sorted(story(changes)), strict=True)
    assert list(groups) == broken
    assert np.median(days) == 20


def test_a_huge_group_that_moves_the_overall_figure_is_the_one_change():
    rows = Rows(World(groups=20, days=30, rows=50_000, base_rate=0.2, giant=True), seed=0)
    skill = 1.0 - (rows.group == 0) * (rows.day >= 20)
    assert story(rows.monitor(skill).changes()) == [(0, 20, True)]


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1"])
@pytest.mark.parametrize(("own", "others"), [(0.2, 0.9), (0.5, 0.01), (0.03, 0.4)])
def test_a_group_whose_base_rate_is_unlike_the_others_is_found(own, others, metric, rng):
    group, day = rng.choice(3, 40_000, p=[0.1, 0.45, 0.45]), rng.integers(20, size=40_000)
    y = rng.random(len(day)) < np.where(group, others, own)
    scores = 1 / (1 + np.exp(1.5 - rng.normal(2.5 * y * ((group > 0) | (day < 10)))))
    changes = daily().update(y, scores, group=group, time=START + day * DAY).changes(metric)
    assert story(changes[:1]) == [(0, 10, True)]


def test_changes_are_ranked_by_the_gap_times_the_rows_and_not_by_p_value():
    rows = Rows(World(groups=8, days=40, rows=100_000, base_rate=0.3), seed=0)
    skill = np.where((rows.group == 0) & (rows.day >= 15), 0.85, 1.0)
    skill[(rows.group == 2) & (rows.day >= 38)] = -1
    wide, sharp = rows.monitor(skill).changes("recall")
    assert (wide.group, sharp.group) == (0, 2)
    assert sharp.p_value < wide.p_value


def test_slow_drift_comes_out_as_a_few_steps_down():
    rows = Rows(World(groups=1, rows=50_000, base_rate=0.3), seed=0)
    changes = rows.monitor(1 - rows.day / 180).changes()
    assert 1 <= len(changes) <= 4
    assert all(change.is_worse and change.group is None for change in changes)


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy"])
@pytest.mark.parametrize("count", [10_000, 300_000])
def test_a_steep_slide_is_not_taken_for_wobble_however_many_the_rows(metric, count):
    rows = Rows(World(groups=1, days=30, rows=count, base_rate=0.3), seed=0)
    changes = rows.monitor(1 - rows.day / 30).changes(metric)
    assert changes
    assert all(change.is_worse for change in changes)


def test_outages_of_several_days_do_not_hide_each_other():
    rows = Rows(World(groups=1, days=40, rows=100_000, base_rate=0.3), seed=0)
    is_out = (rows.day % 13 >= 5) & (rows.day % 13 < 9)
    expected = [(None, day + n, not n) for day in (5, 18, 31) for n in (0, 4)]
    assert story(rows.monitor(1.0 - is_out).changes()) == expected


def test_scores_that_shift_without_changing_their_order_move_no_ranking_metric():
    rows = Rows(FEW_STORES, seed=0)
    given = rows.arguments()
    given["y_score"] = np.where(rows.day >= 20, given["y_score"] ** 4, given["y_score"])
    monitor = daily().update(**given)
    assert monitor.changes("roc_auc") == []
    assert story(monitor.changes("recall")) == [(None, 20, True)]


def test_a_new_base_rate_moves_precision_but_not_recall():
    rows = Rows(FEW_STORES, seed=0)
    kept = ~rows.y | (rows.day < 20) | (rows.rng.random(len(rows.y)) < 0.3)
    monitor = daily().update(**{name: c[kept] for name, c in rows.arguments().items()})
    assert story(monitor.changes("precision")) == [(None, 20, True)]
    for metric in ("precision_at_recall_0.9", "break_even_point"):
        _, days, are_worse = zip(*story(monitor.changes(metric)), strict=True)
        assert all(are_worse)
        assert abs(np.median(days) - 20) <= 3
    assert monitor.changes("recall") == []


def test_empty_days_and_groups_that_come_and_go_are_no_changes():
    rows = Rows(FEW_STORES, seed=0)
    late, quiet = (rows.group == 0) & (rows.day < 12), (rows.group == 2) & (rows.day > 30)
    kept = ~(late | quiet | np.isin(rows.day, [18, 19, 20]))
    for skill, expected in [
        (1.0, []),
        (1.0 - (rows.group == 1) * (rows.day > 18), [(1, 21, True)]),
    ]:
        monitor = daily().update(**{name: c[kept] for name, c in rows.arguments(skill).items()})
        assert story(monitor.changes()) == expected


def test_group_start_and_end_choose_the_rows_as_for_a_history():
    rows = Rows(FEW_STORES, seed=0)
    given = rows.arguments(1.0 - (rows.group == 1) * (rows.day >= 20))
    given["group"] = {"region": np.where(rows.group < 3, "north", "south"), "store": rows.group}
    monitor, broken = daily().update(**given), [(("north", 1), 20, True)]
    for group in (None, "north", ("north", 1), {"store": 1}):
        assert story(monitor.changes(group=group)) == broken
    assert "in group north, 1 on" in str(monitor.changes()[0])
    assert monitor.changes(group="south") == monitor.changes(group="nowhere") == []
    assert monitor.changes(start="2024-01-21") == monitor.changes(end="2024-01-21") == []
    assert story(monitor.changes(every="2d", start="2024-01-11"))[0][1] in (19, 20, 21)


def test_a_change_in_all_chosen_groups_has_the_choice_as_its_group():
    rows = Rows(FEW_STORES, seed=0)
    given = rows.arguments(1.0 - (rows.group < 4) * (rows.day >= 20))
    given["group"] = {"region": np.where(rows.group < 4, "north", "south"), "store": rows.group}
    (change,) = daily().update(**given).changes(group={"region": "north"})
    assert change.group == {"region": "north"}
    assert "where region is north on 2024-01-21" in str(change)


def test_the_overflow_group_can_change_and_rows_without_a_group_count_overall():
    rows = Rows(FEW_STORES, seed=0)
    given = rows.arguments(1.0 - (rows.group >= 4) * (rows.day >= 20))
    parts = [{name: c[(rows.group >= 4) == late] for name, c in given.items()} for late in (0, 1)]
    capped = daily(max_groups=4).update(**parts[0]).update(**parts[1])
    assert story(capped.changes()) == [(ss.OVERFLOW, 20, True)]
    mixed = daily().update(**parts[0]).update(**parts[1] | {"group": None})
    assert story(mixed.changes()) == [(None, 20, True)]


def test_days_are_those_of_the_zone_and_reach_into_the_daily_panes():
    rows = Rows(FEW_STORES, seed=0)
    given = rows.arguments(1.0 - (rows.group == 1) * (rows.day >= 20))
    midnight = given["time"] - np.timedelta64(9, "h")
    given["time"] = midnight + rows.rng.integers(24, size=len(midnight)).astype("m8[h]")
    options = {"keep_daily": "60d", "daily_bins": 64, "zone": "Asia/Tokyo", "clock": "event"}
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "3d", **options).update(**given)
    for metric in ("roc_auc", "log_loss"):
        (change,) = monitor.changes(metric, every="1d")
        assert (change.group, change.time) == (1, np.datetime64("2024-01-20T15:00"))
        assert "on 2024-01-21" in str(change)


def test_periods_shorter_than_a_day_are_told_by_the_clock():
    rows = Rows(World(groups=1, days=40, rows=10_000, base_rate=0.3), seed=0)
    given = rows.arguments(1.0 - (rows.day >= 20))
    given["time"] = START + rows.day.astype("m8[h]")
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", zone="Europe/Paris", clock="event")
    (change,) = monitor.update(**given).changes()
    assert "overall at 2024-01-01 21:00 CET" in str(change)


def test_a_joins_monitor_has_changes(tmp_path):
    rows = Rows(World(groups=3, days=10, rows=4_000, base_rate=0.3), seed=0)
    given, ids = rows.arguments(1.0 - (rows.group == 0) * (rows.day >= 6)), np.arange(4_000)
    with ss.LabelJoin(tmp_path / "labels.db", daily()) as join:
        join.log_predictions(ids, given["y_score"], time=given["time"], group=given["group"])
        join.log_labels(ids, given["y_true"])
        assert story(join.monitor.changes()) == [(0, 6, True)]


@pytest.mark.parametrize("task", TASKS)
def test_every_rate_can_be_asked_about_however_few_the_rows(task):
    template = make(task, **({"top_k": [2]} if task == "multiclass" else {}))
    names = [n for m in METRICS.values() for n in m.example_names if task in m.tasks]
    for count in (0, 1, 2, 40):
        y, scores = sample(task, 40)
        rows = np.arange(count)
        monitor = daily(template).update(
            y[:count], scores[:count], time=START + rows % 5 * DAY, group=rows % 3
        )
        for name in set(names) - {"tp", "fp", "fn", "tn", "calibration_error"}:
            assert monitor.changes(name, level=0.999) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "tp"}, "tp is a count"),
        ({"metric": "auc_roc"}, "no metric is called"),
        ({"level": 95}, "level must lie between"),
        ({"every": "36h"}, "not a whole number of steps"),
    ],
)
def test_a_wrong_argument_is_refused_even_without_rows(arguments, message):
    with pytest.raises(ValueError, match=message):
        daily().changes(**arguments)


def test_tables_of_groups_and_of_days_count_their_positives_on_request():
    rows = Rows(World(groups=4, days=5, rows=500, base_rate=0.3, weighted=True), seed=0)
    monitor = rows.monitor()
    for table, keys in [
        (monitor.by_group().table(["f1", "positives"], level=0.9), rows.group),
        (monitor.history("positives"), rows.day),
    ]:
        assert table["positives"].tolist() == np.bincount(keys[rows.y]).tolist()
    with pytest.raises(ValueError, match="only a binary task has positives"):
        ss.Grouped(make("multiclass")).table("positives")
