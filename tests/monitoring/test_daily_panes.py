"""Old history in one pane a day, against plain lists of rows and scikit-learn."""

import datetime as dt
import json
import tracemalloc
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from fixtures import write_formats as known
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import FIXTURES, TASKS, make, sample, tiny_limits

import streamscore as ss
from streamscore.storage import container

HOUR, DAY = 3600, 86_400
PARIS = ZoneInfo("Europe/Paris")
FIRST = dt.date(2024, 9, 1)


def midnight(day):
    return dt.datetime.combine(FIRST + dt.timedelta(day), dt.time(), PARIS)


MIDNIGHTS = np.array([midnight(day).timestamp() for day in range(101)])
TIMES = np.arange(MIDNIGHTS[0], MIDNIGHTS[100] - 12 * HOUR, 240)
DAYS = MIDNIGHTS.searchsorted(TIMES, "right") - 1
GROUPS = np.array(["a", "b"])[np.arange(len(TIMES)) % 2]
Y, SCORES = sample("binary", len(TIMES))


def new(template=None, keep="3d", **options):
    options = {"keep_daily": "80d", "zone": "Europe/Paris", **options}
    return ss.Monitor(template or ss.BinaryMetrics(), "1h", keep, **options)


def fed(monitor, rows=slice(None)):
    return monitor.update(Y[rows], SCORES[rows], time=TIMES[rows], group=GROUPS[rows])


def of_rows(rows, **options):
    return ss.BinaryMetrics(**options).update(Y[rows], SCORES[rows])


def days(first, stop):
    return (first <= DAYS) & (stop > DAYS)


@pytest.mark.parametrize("tiny", [False, True])
@pytest.mark.parametrize(("first", "stop"), [(19, 20), (56, 57), (50, 80), (96, 97), (70, 100)])
def test_windows_of_whole_days_reach_past_keep(first, stop, tiny):
    with tiny_limits(tiny):
        monitor, chosen = fed(new(daily_bins=65_536)), days(first, stop)
        window = f"{stop - first}d", midnight(stop)
        assert monitor.window(*window) == of_rows(chosen)
        expected = {key: of_rows(chosen & (key == GROUPS)) for key in "ab"}
        assert dict(monitor.by_group(*window)) == expected
        assert monitor.window(*window, group="b") == expected["b"]
        assert monitor.traffic(*window).rows == monitor.scores(*window).rows == chosen.sum()


def test_a_long_window_takes_in_the_current_day_and_may_end_inside_keep():
    monitor = fed(new(daily_bins=65_536))
    assert monitor.window("30d") == of_rows(days(70, 100))
    assert monitor.traffic("30d").rows == days(70, 100).sum()
    noon = MIDNIGHTS[98] + 12 * HOUR
    assert monitor.window("8d12h", noon) == of_rows(days(90, 99) & (noon > TIMES))


def test_old_days_have_exact_counts_and_certified_bounds_and_the_total_stays_exact():
    monitor = fed(new(daily_bins=128))
    for first, stop in [(30, 31), (30, 60), (80, 100)]:
        m, chosen = monitor.window(f"{stop - first}d", midnight(stop)), days(first, stop)
        y, scores = Y[chosen], SCORES[chosen]
        assert m.f1() == pytest.approx(sk.f1_score(y, scores >= 0.5), abs=1e-12)
        lower, upper = m.roc_auc_bounds()
        assert upper - 0.1 < lower < sk.roc_auc_score(y, scores) < upper
        lower, upper = m.bounds("pr_auc")
        assert lower < sk.average_precision_score(y, scores) < upper
        assert ss.from_bytes(m.to_bytes()) == m
    assert monitor.total() == monitor.by_group().total() == of_rows(slice(None))
    assert monitor.window("2d", midnight(99)) == of_rows(days(97, 99))


def test_an_exact_template_has_exact_days():
    monitor = fed(new(ss.BinaryMetrics(max_bins=None), daily_bins=2))
    assert monitor.copy().window("30d") == of_rows(days(70, 100), max_bins=None)


@pytest.mark.parametrize("ranking", [True, False])
@pytest.mark.parametrize("task", TASKS)
def test_days_of_every_task(task, ranking):
    y, scores = sample(task, len(TIMES))
    monitor = new(make(task, ranking=ranking), daily_bins=256).update(y, scores, time=TIMES)
    loaded, chosen = ss.from_bytes(monitor.to_bytes()), days(40, 70)
    found = loaded.window("30d", midnight(70))
    expected = make(task, ranking=ranking).update(y[chosen], scores[chosen])
    assert (loaded, found.f1()) == (monitor, expected.f1())
    if ranking:
        assert found.roc_auc() == pytest.approx(expected.roc_auc(), abs=1e-3)
        assert found.log_loss() == pytest.approx(expected.log_loss(), abs=1e-2)


def test_history_in_days_and_weeks_goes_back_to_keep_daily():
    monitor = fed(new()).observe(SCORES, time=TIMES, group=GROUPS)
    table = monitor.history(["roc_auc", "coverage", "ks"], every="1d", reference="7d")
    assert table["date"].tolist() == [midnight(day).date() for day in range(19, 100)]
    expected = [sk.roc_auc_score(Y[day == DAYS], SCORES[day == DAYS]) for day in range(19, 100)]
    assert table["roc_auc"] == pytest.approx(expected, abs=1e-12)
    assert set(table["coverage"]) == {1}
    assert np.isnan(table["ks"]).tolist() == [True] * 7 + [False] * 74
    drift = monitor.drift("1d", "7d", end=midnight(41))
    assert drift.ks == table["ks"][21]
    assert drift == pytest.approx(ss.drift(of_rows(days(40, 41)), of_rows(days(33, 40))), abs=0.01)
    weeks = monitor.history(["f1"], every="1w", by_group=True)
    assert weeks["date"][0] == np.datetime64("2024-09-23")
    assert weeks["rows"].sum() == days(22, 100).sum()
    assert len(monitor.history(["f1"])["rows"]) == 3 * 24 + 2


def test_labels_that_come_sixty_days_late_land_in_their_day():
    now = [0.0]
    monitor = new(clock=lambda: now[0], max_ahead="2d", daily_bins=65_536)
    for day in range(100):
        today, labelled = day == DAYS, day - 60 == DAYS
        now[0] = TIMES[today][-1]
        monitor.observe(SCORES[today], time=TIMES[today], group=GROUPS[today])
        fed(monitor, labelled).window("1d")
    assert monitor.window("7d", midnight(40)) == of_rows(days(33, 40))
    assert monitor.history(["coverage"], every="1d")["coverage"].tolist() == [1] * 21 + [0] * 60
    assert monitor.late_rows == monitor.rows == days(0, 40).sum()


@pytest.mark.parametrize(
    ("window", "end", "message"),
    [
        ("6h", midnight(50), "starts at 2024-10-20T18:00:00\\+02:00.* only whole days"),
        ("1d", "2024-10-21T00:00", "ends at .* end='2024-10-22T00:00:00\\+02:00'"),
        ("100h", None, "only whole days"),
        ("1d", midnight(19), "past keep_daily; the oldest day is from 2024-09-20T00"),
        ("81d", None, "longer than keep_daily=80d"),
    ],
)
def test_windows_that_do_not_fit_the_days_are_refused(window, end, message):
    monitor = fed(new())
    for read in (monitor.window, monitor.by_group, monitor.scores, monitor.traffic):
        with pytest.raises(ValueError, match=message):
            read(window, end)


def test_what_would_fail_once_keep_has_passed_is_refused_at_once():
    with pytest.raises(ValueError, match="only whole days"):
        new().window("100h", midnight(50))
    with pytest.raises(ValueError, match="only whole days"):
        new().drift("1h", "3d", midnight(50))
    with pytest.raises(ValueError, match="longer than keep=3d"):
        ss.Alert(new(), "f1", "30d", floor=0.5)
    for lines in ({"every": "6h", "end": midnight(50)}, {"window": "30d"}):
        with pytest.raises(ValueError, match="only whole days"):
            fed(new()).history(**lines)


@pytest.mark.parametrize("keep_daily", ["3d", "100h", "2d"])
def test_keep_daily_is_whole_days_beyond_keep(keep_daily):
    with pytest.raises(ValueError, match="whole days and longer than keep"):
        new(keep_daily=keep_daily)


def test_without_a_zone_days_are_those_of_utc():
    monitor = fed(new(zone=None))
    chosen = TIMES.astype("M8[s]").astype("M8[D]") == np.datetime64("2024-10-27")
    assert monitor.window("1d", "2024-10-28") == of_rows(chosen)


@given(st.randoms(), st.booleans())
def test_order_replicas_and_restarts_change_nothing(random, tiny):
    rows = random.sample(range(len(TIMES)), 120)
    with tiny_limits(tiny):
        expected = fed(new(daily_bins=2, keep_daily="50d"), sorted(rows))
        replicas = [expected.empty() for _ in range(3)]
        for part in np.array_split(rows, 8):
            fed(random.choice(replicas), part).window("1d")
        found = sum(ss.from_bytes(replica.to_bytes()) for replica in replicas)
        assert found == expected
        assert found.window("45d") == expected.window("45d")
        assert dict(found.by_group("45d")) == dict(expected.by_group("45d"))
        assert found.total() == of_rows(rows)


def test_the_days_of_a_group_that_makes_room_go_to_the_overflow_group():
    monitor = fed(new(max_groups=2), days(30, 40))
    monitor.update(Y[-99:], SCORES[-99:], time=TIMES[-99:], group="c")
    assert monitor.groups() == ["c"]
    table = monitor.history(["f1"], every="1d", by_group=True, end=midnight(31))
    assert dict(zip(table["group"], table["rows"], strict=True)) == {
        ss.OVERFLOW: 180,
        "b": 180,
        "c": 0,
    }


@pytest.mark.parametrize(
    ("options", "first_day"),
    [
        ({"keep": "1d"}, 19),
        ({"keep": "30d"}, 19),
        ({"keep_daily": "10d"}, 89),
        ({"keep_daily": "400d"}, 19),
        ({"keep_daily": None}, 97),
        ({"daily_bins": 8}, 19),
        ({"max_groups": 1}, 19),
        ({"zone": "Europe/Berlin"}, 97),
    ],
)
@pytest.mark.parametrize("changed", ["saved", "opened"])
def test_contents_of_other_lengths_keep_the_total_and_the_days_that_both_had(
    changed, options, first_day
):
    saved, opened = (new(**options), new()) if changed == "saved" else (new(), new(**options))
    opened.engine.restore(fed(saved).engine.contents())
    assert opened.total() == of_rows(slice(None))
    assert ss.from_bytes(opened.to_bytes()) == opened
    table = opened.history(["f1"], every="1d")
    assert table["rows"].tolist() == np.bincount(DAYS)[first_day:].tolist()


def test_the_days_are_settings():
    monitor = new(daily_bins=64)
    assert ss.Monitor(ss.BinaryMetrics(), **json.loads(json.dumps(monitor.options()))) == monitor
    for name, other in [("daily_bins", new()), ("keep_daily", new(keep_daily="9d", daily_bins=64))]:
        assert monitor != other
        with pytest.raises(ValueError, match=f"the setting {name} differs"):
            monitor.merge(other)


def test_saved_days_open():
    assert ss.load(FIXTURES / "format-2" / "daily.state") == known.daily()


def test_days_with_rows_that_the_total_lacks_are_refused():
    with container.unpacked(known.daily().to_bytes(), container.NO_LIMIT) as (header, arrays):
        arrays["places/sides"][arrays["places/panes"] < 0] = 1
    with pytest.raises(ss.StateError, match="rows that its total lacks"):
        ss.from_bytes(container.pack(header, arrays))


def test_memory_is_flat_once_keep_daily_has_passed():
    monitor, held = new(ss.BinaryMetrics(max_bins=1024), "1d", keep_daily="30d", daily_bins=64), []
    fed(monitor.empty()).window("30d")  # Compiles.
    tracemalloc.start()
    try:
        for day in range(200):
            y, scores = sample("binary", 2400, day)
            monitor.update(y, scores, time=TIMES[0] + DAY * day + 36 * np.arange(2400)).window("1h")
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(held[120:]) < 1.2 * max(held[40:120]) < 30 * 2400 * 32 / 2
