"""Groups past a monitor's cap count under the overflow group, and quiet ones make room."""

import tracemalloc
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import sample, tiny_limits

import streamscore as ss
from streamscore.inputs.groups import Groups
from streamscore.monitoring.panes import Panes
from streamscore.state.batch import UNWEIGHTED, Batch

HOUR, DAY = 3600, 86_400
T0 = 19_000 * DAY
Y, SCORES = sample("binary", 600)


def new(max_groups=2, keep="1d"):
    return ss.Monitor(ss.BinaryMetrics(), "1h", keep, max_groups=max_groups)


def of_rows(rows):
    return ss.BinaryMetrics().update(Y[rows], SCORES[rows])


def rows_by_group(monitor, window=None):
    return {key: m.rows for key, m in monitor.by_group(window).items()}


def add(monitor, keys, time, how="batch"):
    """A row for each key, by one of the ways in."""
    y, scores, times = Y[: len(keys)], SCORES[: len(keys)], np.broadcast_to(time, len(keys))
    if how == "batch":
        monitor.update(y, scores, time=times, group=keys)
    elif how == "rows":
        for label, score, when, key in zip(y.tolist(), scores, times.tolist(), keys, strict=True):
            monitor.update(label, score, time=when, group=key)
    elif how == "merge":
        monitor.merge(add(new(max_groups=1000), keys, time))
    else:
        truth, ticks = y.astype(np.uint8)[:, None], times * 10**6
        batch = Batch(
            truth, None, scores[:, None], UNWEIGHTED, times=ticks, number_format="float64"
        )
        monitor.engine.count(batch, Groups.of(keys, np.arange(len(keys))), monitor.timeline.wall())
    return monitor


WAYS = ["batch", "rows", "merge", "feed"]


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("keys", ["abcd", [1, 2, 3, 4], [("m", 1), ("m", 2), ("n", 1), ("n", 2)]])
def test_rows_past_the_cap_count_under_the_overflow_group(keys, how):
    monitor, which = add(new(), list(keys) * 10, T0, how), np.arange(40) % 4
    expected = {
        keys[0]: of_rows((which == 0).nonzero()),
        keys[1]: of_rows((which == 1).nonzero()),
        ss.OVERFLOW: of_rows((which > 1).nonzero()),
    }
    assert set(monitor.groups()) == set(expected)
    assert dict(monitor.by_group("1h")) == dict(monitor.by_group()) == expected
    assert dict(ss.from_bytes(monitor.by_group().to_bytes())) == expected
    assert monitor.window("1h", group=ss.OVERFLOW) == expected[ss.OVERFLOW]
    assert monitor.total() == of_rows(slice(40))
    lines = monitor.history(["f1"], by_group=True)
    assert lines["rows"][lines["group"] == ss.OVERFLOW].tolist() == [20]
    assert ss.from_bytes(monitor.to_bytes()) == monitor.copy() == monitor


def test_a_table_keeps_a_column_for_each_part_of_the_keys():
    keys = {"model": ["v1", "v1", "v2"], "country": ["br", "fr", "br"]}
    monitor = new().update(Y[:3], SCORES[:3], group=keys)
    assert monitor.by_group().table("f1")["country"].tolist() == [ss.OVERFLOW, "br", "fr"]
    assert monitor.total("v1").rows == 2


def test_observed_rows_overflow_too_and_keep_a_group_from_going_quiet():
    monitor = new().observe(SCORES[:3], time=T0, group=["a", "b", "c"])
    assert monitor.scores("1h", group=ss.OVERFLOW).rows == 1
    monitor.observe(0.5, time=T0 + 2 * DAY, group="b")
    assert monitor.groups() == ["b"]


@pytest.mark.parametrize("how", WAYS)
def test_the_overflow_group_takes_no_room_when_rows_name_it(how):
    monitor = add(new(), [ss.OVERFLOW, "a", "b", "c"], T0, how)
    assert rows_by_group(monitor) == {ss.OVERFLOW: 2, "a": 1, "b": 1}


def test_rows_that_do_not_count_take_no_room():
    monitor = new().update(Y[:4], SCORES[:4], sample_weight=[0, 1, 0, 1], group=list("abcd"))
    assert monitor.groups() == ["b", "d"]


@pytest.mark.parametrize("how", WAYS)
def test_a_quiet_group_keeps_its_total_until_its_room_is_needed(how):
    monitor = add(add(new(3), ["b", "b"], T0, how), ["a"], T0 - 12 * HOUR, how)
    add(monitor, ["c"], T0 + 2 * DAY, how)
    assert monitor.groups() == list(monitor.history(by_group=True)["group"]) == ["c"]
    assert rows_by_group(monitor) == {"a": 1, "b": 2, "c": 1}
    add(monitor, ["d"], T0 + 2 * DAY, how)
    assert monitor.groups() == ["c", "d"]
    assert rows_by_group(monitor) == {ss.OVERFLOW: 1, "b": 2, "c": 1, "d": 1}
    add(monitor, ["b", "a"], T0 + 2 * DAY, how)
    assert rows_by_group(monitor, "1d") == {ss.OVERFLOW: 1, "b": 1, "c": 1, "d": 1}
    assert (monitor.total("b").rows, monitor.total("a").rows, monitor.rows) == (3, 0, 7)


def test_a_new_group_that_is_too_late_for_any_pane_displaces_none():
    monitor = add(add(new(), ["a"], T0), ["b"], T0 + 2 * DAY)
    assert rows_by_group(add(monitor, ["c"], T0)) == {ss.OVERFLOW: 1, "a": 1, "b": 1}


@pytest.mark.parametrize("how", WAYS)
def test_a_log_of_short_lived_groups_ends_with_the_latest_ones_apart(how):
    row = np.arange(600)
    monitor = add(new(5), (row // 24).tolist(), T0 + HOUR * row, how)
    assert monitor.groups() == [23, 24]
    assert monitor.total(24) == of_rows(row >= 576)
    assert monitor.total() == monitor.by_group().total() == of_rows(row)


def test_a_stray_time_makes_no_group_quiet():
    monitor = add(new(), ["a", "b"] * 10, T0 + 600 * np.arange(20))
    add(monitor, ["c"], T0 + 700 * DAY)
    assert rows_by_group(monitor) == {ss.OVERFLOW: 1, "a": 10, "b": 10}


@pytest.mark.parametrize("tiny", [False, True])
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 2), st.booleans()), max_size=60))
def test_single_rows_go_where_a_plain_list_puts_them(tiny, events):
    monitor, rows, hours = new(keep="3h"), defaultdict(list), [0]
    with tiny_limits(tiny):
        for row, (key, pause, is_read) in enumerate(events):
            hours.append(hours[-1] + pause)
            monitor.update(int(Y[row]), SCORES[row], time=T0 + HOUR * hours[-1], group=key)
            last = {k: hours[own[-1] + 1] for k, own in rows.items() if k != ss.OVERFLOW}
            if key not in last and len(last) == 2:
                if hours[-1] - min(last.values()) <= 3:
                    key = ss.OVERFLOW
                else:
                    (leaving,) = last.keys() - monitor.by_group().keys()
                    assert last[leaving] == min(last.values())
                    rows[ss.OVERFLOW] += rows.pop(leaving)
            rows[key].append(row)
            if is_read:
                recent = [r for r in rows[key] if hours[r + 1] > hours[-1] - 3]
                assert monitor.window("3h", group=key) == of_rows(recent)
        assert dict(monitor.by_group()) == {key: of_rows(own) for key, own in rows.items()}


def test_ctrl_c_while_a_group_leaves_gives_its_rows_to_no_other(monkeypatch):
    monitor = add(new(1), ["a"], T0).observe(0.5, time=T0, group="a")
    regroup, calls = Panes.regroup, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        regroup(*arguments)

    monkeypatch.setattr(Panes, "regroup", interrupted)
    with pytest.raises(KeyboardInterrupt):
        add(monitor, ["b"], T0 + 2 * DAY)
    assert ss.from_bytes(monitor.to_bytes()).rows == 1
    assert rows_by_group(add(monitor, ["b"], T0 + 2 * DAY)) == {ss.OVERFLOW: 1, "b": 1}


def test_a_history_is_not_confused_by_a_group_that_leaves_meanwhile(monkeypatch):
    monitor, by_group = add(new(1), ["a"] * 3, T0 + HOUR * np.arange(3)), Panes.by_group

    def meanwhile(*arguments):
        add(monitor, ["b"] * 3, T0 + 2 * DAY + np.arange(3))
        return by_group(*arguments)

    monkeypatch.setattr(Panes, "by_group", meanwhile)
    lines = monitor.history(["f1"], by_group=True)
    assert (lines["group"].tolist(), lines["rows"].tolist()) == (["a"] * 3, [1] * 3)


def test_a_million_distinct_keys_leave_little_behind():
    y, scores = np.arange(10**6) % 2, np.arange(10**6) % 100 / 100
    keys, monitor = np.arange(10**6).astype(str), new(1000)
    new(1000).update(y, scores, group=keys).total(ss.OVERFLOW)  # Compiles.
    tracemalloc.start()
    assert monitor.update(y, scores, group=keys).total(ss.OVERFLOW).rows == 999_000
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(monitor.groups()), held < 10**6) == (1001, True)


def test_contents_with_a_larger_cap_keep_their_active_groups_apart():
    row = np.arange(100)
    larger = add(new(100), (row // 10).tolist(), T0 + DAY * (row // 10) + row)
    monitor = new(3)
    monitor.engine.absorb(larger.engine.contents())
    assert (monitor.groups(), monitor.total()) == ([8, 9], of_rows(row))


def test_quiet_groups_leave_prometheus_and_alerts():
    prometheus = pytest.importorskip("streamscore.integrations.prometheus")
    monitor = add(new(), ["a", "b"], T0)
    alert = ss.Alert(monitor, "f1", "1h", floor=0.5, by_group=True)
    collector = prometheus.MonitorCollector(monitor, alerts=[alert])

    def exported():
        return {s.labels.get("group") for f in collector.collect() for s in f.samples} - {None, ""}

    assert exported() == {"a", "b"}
    add(monitor, ["b", "c", "d"], T0 + 2 * DAY)
    assert exported() == {"b", "c", ss.OVERFLOW}


@pytest.mark.parametrize("time", [None, T0])
@pytest.mark.parametrize("key_of", [str, int, np.int64, lambda n: ("v1", n)])
def test_single_rows_that_overflow_skip_the_general_path(key_of, time, monkeypatch):
    monitor = new().update(Y, SCORES, time=time)  # Settles the negative label.
    for row in range(200, 600):
        if row == 210:
            monkeypatch.setattr("streamscore.inputs.intake.read_groups", None)
        monitor.update(int(Y[row]), SCORES[row], time=time, group=key_of(row))
    assert monitor.total(ss.OVERFLOW) == of_rows(slice(202, 600))


@pytest.mark.parametrize("group", [float("nan"), 0.5, (), ("a", None), tuple(range(17)), object()])
def test_a_full_monitor_still_refuses_a_single_row_of_no_group(group):
    monitor = add(new(), ["a", "b", "c"], T0)
    with pytest.raises((ValueError, TypeError), match="group"):
        monitor.update(1, 0.5, time=T0, group=group)


@pytest.mark.parametrize("is_live", [False, True])
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 2), st.integers(0, 2))))
def test_reads_do_not_change_which_single_rows_overflow(is_live, events):
    now, clock = T0, (lambda: now) if is_live else "event"
    read, unread = (
        ss.Monitor(
            ss.BinaryMetrics(),
            "1h",
            "3h",
            max_groups=2,
            clock=clock,
        ).update([1] * 20, [0.5] * 20, time=T0 - np.arange(20), group=list("abcd") * 5)
        for _ in range(2)
    )
    for key, pause, age in events:
        now += HOUR * pause
        read.update([1], [0.5], time=now - HOUR * age, group=[key]).total()
        unread.update(1, 0.5, time=now - HOUR * age, group=key)
    assert read == unread
