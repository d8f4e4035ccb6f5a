"""Rolling windows and monitors, against plain lists of rows."""

import copy
import datetime as dt
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from sklearn import metrics as sk
from support import TASKS, make, rows, sample, tiny_limits

import streamscore as ss

need = pytest.importorskip
NOON = dt.datetime(2024, 5, 1, 12, tzinfo=dt.UTC)
T0 = NOON.timestamp()


class Clock:
    def __init__(self, now=T0):
        self.now = now

    def __call__(self):
        return self.now


@given(rows(), st.integers(1, 30), st.randoms())
def test_rolling_holds_exactly_the_last_rows_that_count(data, size, random):
    rolling, counted, start = ss.Rolling(data.accumulate(), rows=size), [], 0
    for _ in range(random.randint(1, 100)):
        part = [(start + i) % len(data.y) for i in range(random.choice([1, 1, 2, 9]))]
        data.feed(rolling, part[0] if len(part) == 1 else part)
        counted += [row for row in part if data.weights is None or data.weights[row]]
        start += len(part)
    assert rolling.window() == data.accumulate(counted[-size:])
    assert pickle.loads(pickle.dumps(rolling)).window() == rolling.window()


EVENTS = st.tuples(
    st.integers(0, 1),
    st.floats(0, 1, width=16),
    st.integers(-450, 20) | st.just(0),
    st.sampled_from("abc"),
)


class MonitorAgainstAList(RuleBasedStateMachine):
    """Panes of 10 s, kept for 400 s: enough of them for remembered blocks to play a part."""

    def __init__(self):
        super().__init__()
        self.clock, self.rows, self.late = Clock(), [], 0
        self.monitor = ss.Monitor(ss.BinaryMetrics(max_bins=4), 10, 400, clock=self.clock)
        self.batch([(1, 0.5, 0, "a")], False)

    def note(self, events):
        found = [(y, score, self.clock.now + offset, group) for y, score, offset, group in events]
        self.rows += found
        self.late += sum(time // 10 < self.clock.now // 10 - 40 for _, _, time, _ in found)
        return found

    def expected(self, start=-np.inf, stop=np.inf, group=None):
        kept = [row for row in self.rows if start <= row[2] < stop and group in (None, row[3])]
        return self.monitor.template.update([row[0] for row in kept], [row[1] for row in kept])

    @rule(events=st.lists(EVENTS, min_size=1, max_size=12), on_replica=st.booleans())
    def batch(self, events, on_replica):
        y, scores, times, groups = map(
            list, zip(*self.note([*events, (0, 0.5, 0, "b")]), strict=True)
        )
        target = self.monitor.empty() if on_replica else self.monitor
        target.update(y, scores, time=times, group=groups)
        if on_replica:
            self.monitor.merge(target)

    @rule(events=st.lists(EVENTS, max_size=4))
    def single_rows(self, events):
        for y, score, time, group in self.note(events):
            self.monitor.update(y, score, time=time, group=group)

    @rule(seconds=st.sampled_from([1, 10, 130, 500]))
    def wait(self, seconds):
        self.clock.now += seconds

    @rule()
    def restart(self):
        loaded = ss.from_bytes(self.monitor.to_bytes())
        assert loaded == self.monitor
        self.monitor = self.monitor.empty().merge(loaded)

    @rule(time=st.sampled_from([1e3, 1.001]))
    def refuse_the_future(self, time):
        with pytest.raises(ss.InputError, match="milliseconds"):
            self.monitor.update(
                [1, 1], [0.5, 0.5], time=[self.clock.now, self.clock.now * time], group="z"
            )

    @rule(panes=st.integers(1, 40), group=st.sampled_from([None, "a", "c"]))
    def window(self, panes, group):
        stop = self.clock.now // 10 * 10 + 10
        assert self.monitor.window(10 * panes, group=group) == self.expected(
            stop - 10 * panes, stop, group
        )

    @rule(group=st.sampled_from([None, "a"]))
    def total(self, group):
        assert self.monitor.total(group) == self.expected(group=group)

    @rule(panes=st.none() | st.integers(1, 40))
    def by_group(self, panes):
        stop = self.clock.now // 10 * 10 + 10
        span = (stop - 10 * panes, stop) if panes else (-np.inf, np.inf)
        expected = {group: self.expected(*span, group) for group in "abc"}
        found = self.monitor.by_group(panes and 10 * panes)
        assert dict(found) == {group: m for group, m in expected.items() if m.rows}

    @rule(window=st.sampled_from([40, 80, 160]), by_group=st.booleans())
    def history(self, window, by_group):
        table = self.monitor.history(["f1"], every=80, window=window, by_group=by_group)
        for line, stop in enumerate(table["end"].astype("M8[s]").astype(int)):
            m = self.expected(stop - window, stop, table["group"][line] if by_group else None)
            np.testing.assert_equal([table["rows"][line], table["f1"][line]], [m.rows, m.f1()])

    @invariant()
    def counts(self):
        assert self.monitor.late_rows == self.late
        assert "z" not in self.monitor.groups()

    def teardown(self):
        self.window(40, None)
        self.total(None)
        assert self.monitor.rows == len(self.rows)


TestMonitorAgainstAList = MonitorAgainstAList.TestCase
TestMonitorAgainstAList.settings = settings(stateful_step_count=40)


def test_the_same_by_the_routes_of_a_large_monitor():
    with tiny_limits():
        run_state_machine_as_test(MonitorAgainstAList, settings=TestMonitorAgainstAList.settings)


@pytest.mark.parametrize("rows", [(1, 0.5), ([1], [0.5])])
def test_a_time_that_no_short_step_reaches_does_no_harm(rows):
    monitor = ss.Monitor(ss.BinaryMetrics(), 0.001, "1s", max_ahead="20000w", clock="event")
    monitor.update(*rows, time=dt.datetime(1, 1, 1)).update(*rows, time=T0)
    with pytest.raises(ss.InputError, match="past the clock"):
        monitor.update(*rows, time=dt.datetime(2200, 1, 1))
    loaded = ss.from_bytes(monitor.update(*rows, time=dt.datetime(1, 1, 1)).to_bytes())
    assert (loaded.total().rows, loaded.window("1s").rows) == (3, 1)


@pytest.mark.parametrize("readings", [1, 5])
@pytest.mark.parametrize("days_ahead", [1, 30, 3000])
@pytest.mark.parametrize("reloaded", [False, True])
def test_a_clock_that_is_briefly_ahead_loses_no_history(reloaded, days_ahead, readings):
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "2d", clock=(clock := Clock()))
    for _ in range(60):
        clock.now += 3600
        monitor.update(1, 0.5).window("1h")
    monitor, right = monitor.copy() if reloaded else monitor, clock.now
    for minute in range(readings):
        clock.now = right + 86_400 * days_ahead + 60 * minute
        monitor.update(0, 0.5).window("1h")
    clock.now = right + 3600
    assert monitor.update(1, 0.5).window("2d").tp() == 48
    assert monitor.total().rows == 61 + readings


@pytest.mark.parametrize("keep_daily", [None, "30d"])
@pytest.mark.parametrize("reloaded", [False, True])
def test_a_clock_that_was_ahead_for_hours_costs_only_the_rows_before(reloaded, keep_daily):
    monitor = ss.Monitor(
        ss.BinaryMetrics(), "1h", "2d", keep_daily=keep_daily, clock=(clock := Clock())
    )
    for hour in range(60):
        clock.now = T0 + 3600 * hour
        monitor.update(1, 0.5).window("1h")
    for minutes in range(0, 180, 5):
        clock.now = T0 + 400 * 86_400 + 60 * minutes
        monitor.update(0, 0.5).update(0, 0.5, time=T0).window("1h")
    monitor, late_rows = monitor.copy() if reloaded else monitor, monitor.late_rows
    for hour in range(63, 180):
        clock.now = T0 + 3600 * hour
        assert monitor.update(1, 0.5).window("1h").rows == 1
        if hour == 70:
            with pytest.raises(ValueError, match="past keep"):
                monitor.window("1d")
    assert (monitor.window("2d").rows, monitor.late_rows) == (48, late_rows)
    assert monitor.copy().total().rows == 60 + 72 + 117
    if keep_daily:
        assert monitor.history(["f1"], every="1d")["rows"].tolist() == [21, 24, 24, 24, 24]


def test_a_clock_that_starts_ahead_or_stays_ahead_is_followed():
    monitor = ss.Monitor(ss.BinaryMetrics(), clock=(clock := Clock(T0 + 30 * 86_400)))
    monitor.update(1, 0.5).window("1h")
    clock.now = T0
    assert monitor.update(1, 0.5).window("1h").rows == 1
    for minutes in (0, 30, 60):
        assert monitor.is_complete
        clock.now = T0 + 20 * 86_400 + 60 * minutes
        monitor.update(1, 0.5)
    assert not monitor.is_complete


def test_part_of_a_key_gives_the_rows_of_all_groups_that_have_it():
    (y, scores), row = sample("binary", 600), np.arange(600)
    keys = {
        "model": np.array(["v1", "v2"])[row % 2],
        "country": np.array(["br", "fr", "jp"])[row % 3],
    }
    monitor = ss.Monitor(ss.BinaryMetrics()).update(y, scores, group=keys)
    for group, chosen in [
        ("v2", row % 2 == 1),
        ({"Country": "fr"}, row % 3 == 1),
        ({"country": "br", "model": "v1"}, row % 6 == 0),
        (("v1", "br"), row % 6 == 0),
        ("v3", row < 0),
    ]:
        expected = ss.BinaryMetrics().update(y[chosen], scores[chosen])
        assert monitor.window("1h", group=group) == monitor.total(group) == expected
        assert monitor.by_group().total(group) == expected
        assert monitor.history(group=group)["rows"].sum() == chosen.sum()
    assert monitor.drift("1h", monitor.by_group(), group="v2") == (0, 0)
    for group, message in [
        ("fr", "a later one"),
        ({"city": "Oslo"}, "choose from"),
        (0.5, "a group is"),
    ]:
        with pytest.raises(ValueError, match=message):
            monitor.window("1h", group=group)


def test_a_week_of_many_groups_takes_little_memory():
    (y, scores), keys = sample("binary", 200), np.arange(200)
    ss.Monitor(ss.BinaryMetrics()).update(y, scores, group=keys).by_group("1d")  # Compiles.
    tracemalloc.start()
    monitor = ss.Monitor(ss.BinaryMetrics(), "5min", "7d")
    for pane in range(2016):
        monitor.update(np.roll(y, pane), scores, time=T0 + 300 * pane, group=keys)
    last_day = monitor.by_group("1d").table("tp")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100 * monitor.rows
    assert set(last_day["rows"]) == {288}
    assert last_day["tp"].sum() == sum(
        np.roll(y, pane) @ (scores >= 0.5) for pane in range(1728, 2016)
    )


def test_real_rows_shuffled_over_replicas_match_scikit_learn(real):
    frame = real.read("nab_twitter.parquet").sample(frac=1, random_state=0)
    replicas = [ss.Monitor(ss.BinaryMetrics(), step="6h", keep="70d") for _ in range(3)]
    for index, start in enumerate(range(0, len(frame), 5000)):
        part = frame[start : start + 5000]
        replicas[index % 3].update(
            part.label, part.anomaly_score, time=part.timestamp, group=part.series
        )
    monitor, times = (
        sum(pickle.loads(pickle.dumps(replicas))),
        need("pandas").to_datetime(frame.timestamp),
    )
    assert monitor.total() == ss.BinaryMetrics().update(frame.label, frame.anomaly_score)
    for days, end, group in [
        (7, "2015-03-10", None),
        (30, "2015-04-01T06:00", "AAPL"),
        (60, "2015-04-24", "KO"),
    ]:
        stop = np.datetime64(end)
        inside = (times >= stop - np.timedelta64(days, "D")) & (times < stop)
        part = frame[inside & ((frame.series == group) | (group is None))]
        m, y, p = monitor.window(f"{days}d", end, group), part.label, part.anomaly_score
        expected = (
            sk.roc_auc_score(y, p),
            sk.average_precision_score(y, p),
            sk.f1_score(y, p >= 0.5),
        )
        assert (m.roc_auc(), m.pr_auc(), m.f1()) == pytest.approx(expected, abs=1e-12)


TOKYO = dt.timezone(dt.timedelta(hours=9))
NAIVE = NOON.replace(tzinfo=None)
TIMES = {
    "aware": lambda: NOON.astimezone(TOKYO),
    "naive": lambda: [NAIVE] * 2,
    "datetime64": lambda: np.array([NAIVE] * 2, "M8[ns]"),
    "datetime64 scalar": lambda: np.datetime64("2024-05-01T12"),
    "iso": lambda: ["2024-05-01T21:00:00+09:00", "2024-05-01 12:00Z"],
    "iso scalar": lambda: "2024-05-01T12:00:30",
    "seconds": lambda: np.array([T0, T0 + 59.5]),
    "whole seconds": lambda: int(T0),
    "pandas": lambda: need("pandas").Series([NOON.astimezone(TOKYO)] * 2),
    "pandas index": lambda: need("pandas").DatetimeIndex([NOON] * 2).tz_convert(TOKYO),
    "pandas scalar": lambda: need("pandas").Timestamp(NOON).tz_convert(TOKYO),
    "pandas text": lambda: need("pandas").Series(["2024-05-01T12:00"] * 2),
    "polars": lambda: need("polars").Series([NOON] * 2).dt.convert_time_zone("Asia/Tokyo"),
    "arrow": lambda: need("pyarrow").array([NOON.astimezone(TOKYO)] * 2),
}


@pytest.mark.parametrize("spelling", TIMES)
def test_time_as_people_have_it(spelling):
    monitor = ss.Monitor(ss.BinaryMetrics(), step="1min")
    monitor.update([0, 1], [0.1, 0.9], time=TIMES[spelling]())
    assert monitor.window(dt.timedelta(minutes=1), end="2024-05-01T12:01Z").rows == 2


@pytest.mark.parametrize(
    "time",
    [[T0, None], [T0, np.nan], ["2024-05-01", "01/05/2024"], np.array([NAIVE, "NaT"], "M8[s]")],
)
def test_a_bad_time_names_its_row(time):
    with pytest.raises(ss.InputError, match=r"time has .* row 1"):
        ss.Monitor(ss.BinaryMetrics()).update([0, 1], [0.1, 0.9], time=time)


def test_a_live_monitor_goes_quiet_and_a_replay_follows_its_log():
    clock = Clock()
    live, replay = (ss.Monitor(ss.BinaryMetrics(), keep="1d", clock=clock) for _ in range(2))
    live.update(1, 0.5)
    replay.update([1, 1, 1], [0.5] * 3, time=["2023-01-01", "2023-01-09", "2023-01-02"])
    assert live.window("1h").rows == 1
    clock.now += 2 * 86_400
    assert (live.window("1d").rows, live.total().rows) == (0, 1)
    assert (replay.window("1d").rows, replay.late_rows, replay.total().rows) == (1, 1, 3)
    assert ss.Monitor(ss.BinaryMetrics()).update(1, 0.5).window("10min").rows == 1


@pytest.mark.parametrize("clone", [ss.Monitor.copy, copy.copy, copy.deepcopy])
def test_a_copy_keeps_its_clock(clone):
    monitor = ss.Monitor(ss.BinaryMetrics(), clock=Clock()).update([0, 1], [0.1, 0.9])
    assert clone(monitor).window("1h").rows == 2


def test_a_row_slightly_in_the_future_evicts_nothing():
    monitor = ss.Monitor(ss.BinaryMetrics(), "1min", "10min", clock=Clock())
    assert monitor.update([1, 1], [0.5, 0.5], time=[T0 - 500, T0 + 3000]).window("10min").rows == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("7min",), "whole number of steps"),
        (("2d",), "longer than keep"),
        (("1h", "2024-05-01T12:01"), "12:00:00"),
        (("1h", "2024-04-20"), "past keep"),
        (("1M",), "duration"),
        (("-1h",), "duration"),
    ],
)
def test_windows_that_cannot_be_exact_are_refused(arguments, message):
    monitor = ss.Monitor(ss.BinaryMetrics(), keep="1d").update(
        [1, 1], [0.5, 0.5], time=[T0, T0 - 1e6]
    )
    with pytest.raises(ValueError, match=message):
        monitor.window(*arguments)


@pytest.mark.parametrize("task", TASKS)
def test_groups_by_several_keys_worst_first_and_gauc(task, rng):
    y, scores = sample(task, 600, seed=1)
    country, device = rng.choice(["fr", "jp"], 600), rng.integers(0, 2, 600)
    monitor = ss.Monitor(make(task)).update(y, scores, time=T0, group=(country, device))
    pairs = list(zip(country.tolist(), device.tolist(), strict=True))
    assert monitor.empty().update(y, scores, time=T0, group=pairs) == monitor
    masks = {key: (country == key[0]) & (device == key[1]) for key in set(pairs)}
    expected = {key: make(task).update(y[mask], scores[mask]) for key, mask in masks.items()}
    groups = monitor.by_group("1h")
    assert dict(groups) == expected == dict(ss.from_bytes(groups.to_bytes()))
    assert monitor.window("1h", group=("fr", 1)) == expected["fr", 1]
    assert groups.worst("f1", 1)[0][1] == min(m.f1() for m in expected.values())
    assert groups.worst("log_loss", 1)[0][1] == max(m.log_loss() for m in expected.values())
    assert groups.gauc() == pytest.approx(
        sum(m.rows * m.roc_auc() for m in expected.values()) / 600
    )


def test_refused_batches_and_merges_change_nothing():
    monitor = ss.Monitor(ss.BinaryMetrics(), max_groups=2).update(0, 0.1, time=T0, group="a")
    before = monitor.copy()
    with pytest.raises(ValueError, match="y_score has 7"):
        monitor.update([1, 1], [0.5, 7], time=T0, group=["b", "c"])
    with pytest.raises(ValueError, match="group has None at row 1"):
        monitor.update([1, 1], [0.5, 0.5], time=T0, group=["b", None])
    with pytest.raises(ValueError, match="third label"):
        monitor.update(-1, 0.5, time=T0 + 9000, group="b")
    with pytest.raises(ValueError, match="negative label"):
        monitor.merge(monitor.empty().update(-1, 0.5, time=T0 + 9000, group="b"))
    with pytest.raises(ValueError, match="step"):
        monitor.merge(ss.Monitor(ss.BinaryMetrics(), step="1h"))
    assert monitor == before
    assert (monitor.groups(), monitor.end) == (["a"], before.end)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_history_is_a_table(library):
    y, scores = sample("binary", 400)
    times = T0 + np.arange(400) * 36
    times[200:] += 3600  # Leaves an hour empty.
    monitor = ss.Monitor(ss.BinaryMetrics()).update(y, scores, time=times, group=["a", "b"] * 200)
    table = need(library).DataFrame(monitor.history(every="1h", level=0.9))
    last = ss.BinaryMetrics().update(y[300:], scores[300:])
    assert list(table["rows"]) == [100, 100, 0, 100, 100]
    assert table["start"][0] == NAIVE
    assert (table["f1"][4], table["f1_ci_lower"][4]) == (
        last.f1(),
        last.confidence_interval("f1", 0.9)[0],
    )
    grouped = need(library).DataFrame(monitor.history(["f1"], every="1d", by_group=True))
    assert (list(grouped["group"]), list(grouped["rows"])) == (["a", "b"], [200, 200])


def test_memory_is_flat_over_thirty_days(rng):
    import tracemalloc

    monitor, held = ss.Monitor(ss.BinaryMetrics(max_bins=256), "1h", "2d"), []
    tracemalloc.start()
    try:
        for hour in range(30 * 24):
            y, scores = sample("binary", 600, hour)
            monitor.update(y, scores, time=T0 + 3600 * hour, group=rng.integers(0, 3, 600))
            if hour % 24 == 23:
                monitor.window("2d")
                held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(held[20:]) < 1.1 * max(held[5:15])


def test_a_job_that_loads_updates_and_saves_once_a_day_retires_old_panes():
    clock = Clock()
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "2d", clock=clock)
    for _ in range(40):
        clock.now += 86_400
        monitor = monitor.empty().merge(ss.from_bytes(monitor.to_bytes())).update(1, 0.5)
    assert (monitor.window("2d").rows, monitor.rows) == (2, 40)
    assert len(monitor.engine.contents().stack) < 20


def test_groups_go_quiet_also_when_no_rows_come_at_all():
    monitor = ss.Monitor(ss.BinaryMetrics(), keep="1d", clock=(clock := Clock()))
    assert monitor.update(1, 0.5, group="fr").groups() == ["fr"]
    clock.now += 2 * 86_400
    assert (monitor.groups(), monitor.total("fr").rows) == ([], 1)
