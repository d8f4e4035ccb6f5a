"""One wrong time does no lasting harm, and real gaps and real live traffic are still followed."""

import datetime as dt
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, sample, tiny_limits

import streamscore as ss

HOUR, DAY = 3600, 86_400
START = dt.datetime(2023, 3, 1, tzinfo=dt.UTC).timestamp()
Y, SCORES = sample("binary", 201)


def fed(monitor, times, how):
    """The monitor with a row at each time, which get there in one of several ways."""
    y, scores = Y[: len(times)], SCORES[: len(times)]
    if how == "batch":
        return monitor.update(y, scores, time=times)
    if how == "replicas":
        parts = np.split(np.arange(len(times)), [1, 100, 101, 200])
        replicas = [monitor.empty().update(y[at], scores[at], time=times[at]) for at in parts]
        return sum(ss.from_bytes(replica.to_bytes()) for replica in replicas)
    for row, (label, score, when) in enumerate(zip(y.tolist(), scores, times, strict=True)):
        monitor.update(label, score, time=when)
        if how == "rows and reads":
            monitor.window("1h")
        if how == "restarts" and row % 100 < 3:
            monitor = ss.from_bytes(monitor.to_bytes())
    return monitor


WAYS = ["batch", "rows", "rows and reads", "restarts", "replicas"]
STRAYS = {
    "a later year": lambda: START + 731 * DAY,
    "an earlier year": lambda: START - 365 * DAY,
    "1970": lambda: 0.0,
    "yesterday": lambda: time.time() - DAY,
    "a minute ago": lambda: time.time() - 60,
}


@pytest.mark.parametrize("clock", ["auto", "event"])
@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("position", [0, 100, 200])
@pytest.mark.parametrize("stray", STRAYS)
def test_a_stray_time_leaves_the_history_and_now_as_they_are(stray, position, how, clock):
    right = START + 1800 * np.arange(200.0)
    times = np.insert(right, position, STRAYS[stray]())
    monitor = fed(ss.Monitor(ss.BinaryMetrics(), "1h", "7d", clock=clock), times, how)
    others = np.delete(np.arange(201), position)
    assert monitor.end.timestamp() == START + 100 * HOUR
    assert monitor.window("7d") == ss.BinaryMetrics().update(Y[others], SCORES[others])
    assert monitor.history(["f1"])["rows"].tolist() == [2] * 100
    assert monitor.total() == ss.BinaryMetrics().update(Y, SCORES)
    assert monitor.late_rows <= (times[position] < START)
    assert monitor == monitor.empty().update(Y[::-1], SCORES[::-1], time=times[::-1])


@pytest.mark.parametrize("how", WAYS)
def test_a_stray_within_keep_costs_none_of_the_oldest_panes(how):
    times = np.insert(START + HOUR * np.arange(200.0), 190, START + 14 * DAY)
    monitor = fed(ss.Monitor(ss.BinaryMetrics(), "1h", "7d"), times, how)
    assert (monitor.end.timestamp(), monitor.window("7d").rows) == (START + 200 * HOUR, 168)
    assert monitor.late_rows == 0


@pytest.mark.parametrize("days", [1, 2, 5, 40])
def test_a_stray_among_dates_without_a_time_of_day(days):
    times = np.insert(START + DAY * (np.arange(200) * days // 200), 150, START + 731 * DAY)
    monitor = fed(ss.Monitor(ss.BinaryMetrics(), "1h", "60d"), times, "batch")
    assert monitor.history(["f1"], every="1d")["rows"].tolist() == [200 // days] * days


def test_a_whole_batch_with_one_wrong_time_and_several_strays_do_no_harm():
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "7d")
    for hour in range(100):
        when = START + hour * HOUR + (731 * DAY if hour % 25 == 24 else 0)
        monitor.observe(SCORES, time=when).update(Y, SCORES, time=when)
    assert (monitor.window("7d").rows, monitor.rows) == (96 * 201, 100 * 201)


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("rows_after", [3, 100])
def test_a_log_that_goes_on_after_a_long_gap_is_followed(rows_after, how):
    times = START + 600 * np.arange(201.0)
    times[-rows_after:] += 300 * DAY
    monitor = fed(ss.Monitor(ss.BinaryMetrics(), "1h", "7d"), times, how)
    assert monitor.end.timestamp() == times[-1] // HOUR * HOUR + HOUR
    assert monitor.window("7d") == ss.BinaryMetrics().update(Y[-rows_after:], SCORES[-rows_after:])
    assert monitor.history(["f1"])["rows"].sum() == rows_after
    assert (monitor.rows, monitor.late_rows) == (201, 0)
    with pytest.raises(ValueError, match="past keep"):
        monitor.window("1d", end=START + DAY)


@pytest.mark.parametrize("gap", [DAY, 30 * DAY])
def test_a_sparse_log_is_followed_row_by_row(gap):
    monitor = ss.Monitor(ss.BinaryMetrics())
    for row in range(30):
        assert monitor.update(1, 0.5, time=START + gap * row).window("5min").rows == 1
        assert monitor.end.timestamp() == START + gap * row + 300


@pytest.mark.parametrize("ages", [[None], [30, 20, 10], [3 * DAY, 2 * DAY, DAY]])
def test_a_replay_that_really_goes_live_follows_the_wall_clock(ages):
    now = [START + 400 * DAY]
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "7d", clock=lambda: now[0])
    fed(monitor, START + 600 * np.arange(200.0), "batch")
    for age in ages:
        monitor.update(1, 0.5, time=None if age is None else now[0] - age)
    assert monitor.window("7d").rows == len(ages)
    monitor.update(Y, SCORES, time=START + 300 * DAY + np.arange(201))  # A backfill.
    now[0] += 10 * DAY
    assert (monitor.window("7d").rows, monitor.late_rows) == (0, 201)


@pytest.mark.parametrize(("rows", "days_ahead"), [(1, 731), (30, -30)])
def test_a_monitor_of_format_1_keeps_its_now_through_strays_and_backfills(rows, days_ahead):
    monitor = ss.load(FIXTURES / "format-1" / "monitor.state")
    before = monitor.end, monitor.window("1d")
    times = monitor.end.timestamp() + DAY * days_ahead + np.arange(rows)
    monitor.update(["ok"] * rows, SCORES[:rows], time=times)
    assert (monitor.end, monitor.window("1d")) == before


def test_a_stray_far_ahead_does_not_slow_the_total_of_short_panes():
    times = np.append(START + np.arange(200) / 1000, START + 731 * DAY)
    with tiny_limits():
        monitor = fed(ss.Monitor(ss.BinaryMetrics(), 0.001, "1s"), times, "batch")
        assert monitor.total() == ss.BinaryMetrics().update(Y, SCORES)


@given(
    st.lists(st.sampled_from([0, 1, 600, 2 * HOUR, DAY, 20 * DAY]), min_size=1, max_size=40),
    st.randoms(),
)
def test_the_order_of_a_log_and_its_split_over_replicas_change_nothing(gaps, random):
    times, rows = START + np.cumsum(gaps), list(range(len(gaps)))
    expected = fed(ss.Monitor(ss.BinaryMetrics(), "1h", "2d"), times, "batch")
    replicas = [expected.empty() for _ in range(3)]
    random.shuffle(rows)
    for row in rows:
        random.choice(replicas).update(Y[row], SCORES[row], time=times[row]).window("1h")
    found = sum(replicas)
    assert (found, found.end) == (expected, expected.end)
    assert found.window("2d") == expected.window("2d")


@pytest.mark.parametrize("how", ["batch", "rows"])
def test_a_time_before_the_year_1_is_refused_so_that_the_state_still_loads(how):
    monitor = fed(ss.Monitor(ss.BinaryMetrics()), START + np.arange(5), "batch")
    with pytest.raises(ss.InputError, match="not a time"):
        fed(monitor, ["0001-01-01T00:00:00+01:00"], how)
    assert ss.from_bytes(fed(monitor, ["0001-01-01T00:00:00Z"], how).to_bytes()).rows == 6


def test_seven_scattered_strays_do_no_harm():
    times = START + 1800 * np.arange(201.0)
    times[10:185:25] += 731 * DAY  # Over 20 usual gaps apart.
    monitor = fed(ss.Monitor(ss.BinaryMetrics(), "1h", "7d"), times, "rows and reads")
    assert (monitor.history(["f1"])["rows"].sum(), monitor.late_rows) == (194, 0)
