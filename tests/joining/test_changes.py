"""A store's life goes on: labels are corrected or never come, and settings and clocks change."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TASKS, eventually, make, sample

import streamscore as ss
from streamscore.joining import index, records

HOUR, DAY = 3600, 86_400
T0 = 1_700_000_000 // DAY * DAY


class Clock:
    now = T0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def opened(store, clock, template=None, keep="2d", **options):
    monitor = ss.Monitor(template or ss.BinaryMetrics(), "1h", keep, clock=clock)
    return ss.LabelJoin(store, monitor, **options)


@settings(max_examples=20)
@given(st.sampled_from(TASKS), st.randoms(use_true_random=True))
def test_the_latest_correction_stands_for_every_model_in_any_order(new_store, task, random):
    store, clock = new_store(), Clock()
    versions = [sample(task, 10, seed) for seed in range(4)]
    times, groups, weights = T0 - 20_000 * np.arange(10), np.arange(10) % 3, np.arange(10) % 4 + 1
    join, predicted, labelled = opened(store, clock, make(task), "1d"), set(), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "_MOST_RECENT_IDS", 5)
        patch.setattr(index, "_IDS_PER_STEP", 2)
        for _ in range(25):
            ids = np.array(random.choices(range(10), k=random.randint(1, 4)))
            if (version := random.randrange(-2, 4)) < 0:
                places = {"time": times[ids], "group": groups[ids], "sample_weight": weights[ids]}
                join.log_predictions(ids, versions[version][1][ids], model=-version, **places)
                predicted |= {(row, version) for row in ids.tolist()}
            else:
                y = versions[version][0][ids]
                join.correct_labels(ids, y, time=T0 + version) if version else join.log_labels(
                    ids, y
                )
                labelled |= {row: max(version, labelled.get(row, 0)) for row in ids.tolist()}
            random.choice([join.checkpoint, join.counts, join.monitor.groups, list, list])()
        expected = join.empty_monitor()
        for row, version in predicted:
            rows, scores = [row], versions[version][1]
            places = {
                "time": times[rows],
                "group": (-version, row % 3),
                "sample_weight": weights[rows],
            }
            expected.observe(scores[rows], **places)
            if row in labelled:
                expected.update(versions[labelled[row]][0][rows], scores[rows], **places)
        assert join.monitor == opened(store, clock, make(task), "1d").monitor == expected
        assert join.counts().joined == join.monitor.rows == expected.rows


def test_a_correction_reaches_rows_wherever_they_have_gone(store, clock):
    (y, scores), ids = sample("binary", 300), np.arange(300)
    template = ss.BinaryMetrics(ignore_label=-1)
    monitor = ss.Monitor(template, "1h", "1d", keep_daily="5d", max_groups=3, clock=clock)
    join = ss.LabelJoin(store, monitor, wait="100d")
    for day in range(30):  # Groups overflow, go quiet and come back. Panes become days, and retire.
        clock.now, rows = T0 + day * DAY, ids[10 * day : 10 * day + 10]
        join.log_rows(rows, y[rows], scores[rows], group=(day // 8 + rows % 4) % 5)
        join.monitor.groups()
    corrected = np.where(ids % 7, 1 - y, -1)
    join.correct_labels(ids, corrected)
    for reader in (join.monitor, opened(store, clock, template, "1d").monitor):
        assert reader.total() == template.empty().update(corrected, scores)
        assert reader.rows == np.count_nonzero(ids % 7)
    days = join.monitor.window("3d", T0 + 28 * DAY)
    assert days.tp() == template.empty().update(corrected[250:280], scores[250:280]).tp()
    assert days.rows == np.count_nonzero(ids[250:280] % 7)
    assert ss.from_bytes(join.monitor.to_bytes()) == join.monitor


def test_chargebacks_count_with_the_rest_once_the_wait_is_over(store, clock):
    (y, scores), ids = sample("binary", 200), np.arange(200)
    template, labels = ss.BinaryMetrics(pos_label="fraud"), np.array(["ok", "fraud"])[y]
    early, late = ids[(y == 1) & (ids < 150)], ids[(y == 1) & (ids >= 150)]
    opened(store, clock, template, "90d", wait="80d", default_label="ok", default_after="30d")
    join = opened(store, clock, template, "90d")  # The store remembers.
    join.log_predictions(ids, scores)
    join.log_labels(early, labels[early])
    clock.now += 29 * DAY
    join.log_predictions("young", 0.5)
    join.checkpoint()
    assert (join.monitor.rows, join.counts()[:3]) == (0, (0, 201, 0))

    clock.now += 2 * DAY
    join.checkpoint()
    so_far = np.where(ids < 150, labels, "ok")
    assert join.monitor.window("1h", T0 + HOUR) == template.empty().update(so_far, scores)
    for _ in range(2):
        join.log_labels(late, labels[late])
    assert join.monitor.total() == template.empty().update(labels, scores)
    assert join.counts() == (200, 1, 0, 0, 0, len(late), 0)

    clock.now += 100 * DAY
    join.checkpoint()
    assert join.counts() == (201, 0, 0, 0, 0, len(late), 0)
    with pytest.raises(ss.InputError, match="third label"):
        join.log_labels("a", "OK")


@pytest.mark.parametrize(("task", "label"), [("multiclass", 2), ("multilabel", 0)])
def test_other_tasks_have_a_default_label_too(store, clock, task, label):
    join = opened(store, clock, make(task), default_label=label, default_after="1h")
    y, scores = sample(task, 10)
    join.log_predictions(range(10), scores)
    join.log_labels(range(5), y[:5])
    clock.now, y[5:] = T0 + 2 * HOUR, label
    join.checkpoint()
    assert join.monitor.total() == make(task).update(y, scores)


def test_a_new_threshold_counts_all_rows_again(store, clock):
    (y, scores), ids = sample("binary", 400), np.arange(400)
    old = opened(store, clock)
    old.log_rows(ids[:200], y[:200], scores[:200], time=T0 - 1500 * ids[:200])
    old.checkpoint()
    old.log_predictions(ids[200:300], scores[200:300])
    new = opened(store, clock, ss.BinaryMetrics(threshold=0.7))
    new.log_labels(ids[200:300], y[200:300])
    assert not old.has_other_settings()  # It takes a prediction to change them.
    new.log_rows(ids[300:], y[300:], scores[300:])
    new.checkpoint()
    y[::5] = 1 - y[::5]
    new.correct_labels(ids[::5], y[::5])
    assert old.has_other_settings()
    assert old.monitor.total() == ss.BinaryMetrics().update(y, scores)
    for join in (new, ss.LabelJoin(store)):
        assert join.monitor.total() == ss.BinaryMetrics(threshold=0.7).update(y, scores)


def test_a_threshold_that_earlier_rows_cannot_follow_is_refused(new_store, clock):
    for template, log, reason in [
        (ss.BinaryMetrics(ranking=False), {"y_score": 0.5}, "ranking=False"),
        (ss.BinaryMetrics(), {"y_pred": 1}, "y_pred"),
    ]:
        opened(store := new_store(), clock, template).log_rows("a", 1, **log)
        with pytest.raises(ValueError, match=f"threshold.*{reason}"):
            opened(store, clock, template.empty(threshold=0.7))


def test_keep_grows_when_asked_and_shrinks_only_on_purpose(store, clock):
    def log_days(join, days):
        for _ in range(days):
            clock.now += DAY
            join.log_rows(clock.now, 1, 0.9)
            join.checkpoint()

    log_days(opened(store, clock, keep="2d"), 25)
    log_days(opened(store, clock, keep="30d"), 28)
    log_days(short := opened(store, clock, keep="1d"), 2)
    assert (short.monitor.window("1d").rows, short.monitor.rows) == (1, 55)
    assert opened(store, clock, keep="30d").monitor.window("30d").rows == 30
    short.shrink()
    log_days(short, 1)
    longer = opened(store, clock, keep="30d").monitor
    assert longer.total().rows == 56
    with pytest.raises(ValueError, match="past keep"):
        longer.window("30d")


@pytest.mark.parametrize("days_off", [-400, 30, 4000])
def test_a_clock_that_is_wrong_for_a_while_expires_nothing(store, clock, days_off):
    join = opened(store, clock, checkpoint_every=0.01)
    join.log_predictions(range(10), [0.9] * 10)
    clock.now += days_off * DAY
    join.log_predictions("meanwhile", 0.5)
    notes = join._member.ledger().notes
    eventually(lambda: notes().checkpoint.position)  # A round has run by the wrong clock.
    join.close()
    clock.now = T0 + HOUR
    join = opened(store, clock)
    join.log_labels(range(10), [1] * 10)
    join.log_rows("after", 1, 0.9)
    assert (join.monitor.window("1d").rows, join.counts().stale_predictions) == (11, 0)


def test_a_store_stops_growing_once_entries_expire(store, clock, monkeypatch):
    monkeypatch.setattr(index, "_MOST_RECENT_IDS", 150)
    monkeypatch.setattr(index, "_IDS_PER_STEP", 100)
    monkeypatch.setattr(records, "_PIECE_ROWS", 64)
    join, rng = opened(store, clock, wait="3d"), np.random.default_rng(0)
    clock.now += 4000 * DAY
    join.log_predictions("from the future", 0.5, group="rare")
    for day in range(30):
        clock.now, ids = T0 + day * DAY, rng.integers(2**63, size=100)
        join.log_predictions(ids, rng.random(100), group=day)
        join.log_labels(ids[::2], [1] * 50)
        join.checkpoint()
    assert join.counts() == (1500, 201, 0, 1300, 0, 0, 0)
    run = join._member.ledger().database.run
    for table, most in {"entries": 25, "ids": 600, "inbox": 0, "journal": 4}.items():
        assert run(f"SELECT count(*) FROM streamscore_{table}")[0][0] <= most
    join.log_labels("from the future", 1)
    assert join.counts()[:3] == (1501, 200, 0)


def test_a_logged_monitor_cannot_cost_the_store_its_history(store, clock):
    times, ones = T0 - 9 * HOUR * np.arange(100), np.ones(100)
    service = opened(store, clock, keep="60d")
    service.log_rows(range(100), ones, ones, time=times)
    job = opened(store, clock, keep="2d")
    with pytest.raises(ValueError, match="keep is shorter"):
        job.log_monitor("short", job.monitor.empty().update(ones, ones, time=times))
    job.log_monitor("long", job.empty_monitor().update(ones, ones, time=times))

    clock.now += 365 * DAY
    ahead = job.empty_monitor().update(ones, ones, time=clock.now - np.arange(100))
    job.log_monitor("by a wrong clock", ahead)
    clock.now = T0
    with pytest.raises(ValueError, match="past the clock"):
        job.log_monitor("from the future", ahead)
    for _ in range(2):
        service.log_rows("later", 1, 0.5)
        service.checkpoint()
        for join in (service, opened(store, clock, keep="60d")):
            assert (join.monitor.window("50d").rows, join.monitor.rows) == (201, 301)


def test_the_options_of_several_processes_add_up_to_a_monitor(store):
    for options in [{"keep_daily": "30d", "daily_bins": 8192}, {"keep": "60d", "clock": "event"}]:
        join = ss.LabelJoin(store, ss.Monitor(ss.BinaryMetrics(), **options))
        join.log_predictions("a", 0.5)
    join.checkpoint()
    expected = ss.Monitor(ss.BinaryMetrics(), keep="60d", keep_daily="61d", daily_bins=8192)
    assert ss.LabelJoin(store).monitor.options() == expected.options()


def test_a_process_from_before_a_deployment_does_not_undo_it(store, clock):
    older = [opened(store, clock), ss.LabelJoin(store)]
    opened(store, clock, ss.BinaryMetrics(threshold=0.8)).log_predictions("a", 0.5)
    for join in older:
        join.log_rows("b", 1, 0.5)
    assert ss.LabelJoin(store).monitor.template.settings.threshold == (0.8,)


def test_corrections_of_tied_scores_leave_a_monitor_that_loads(tmp_path, clock, rng):
    options = {"keep_daily": "30d", "max_groups": 2, "clock": clock}
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "1d", **options)
    join, y = ss.LabelJoin(tmp_path / "db", monitor, wait="99d"), rng.integers(0, 2, 600)
    scores = rng.choice([0.2, 0.8], 600)
    for rows in np.arange(600).reshape(20, -1):
        clock.now += DAY
        groups = rng.choice(rng.integers(0, 4, 3), 30)
        join.log_rows(rows, y[rows], scores[rows], group=groups, time=clock.now - rows % 30)
        monitor.groups()
    for rows in rng.integers(0, 600, (10, 30)):
        y[rows] = 1 - y[rows]
        join.correct_labels(rows, y[rows])
        assert ss.from_bytes(monitor.to_bytes()).total() == ss.BinaryMetrics().update(y, scores)


def test_wait_follows_keep_and_no_reader_shortens_it(store, clock):
    opened(store, clock)
    service = opened(store, clock, keep="30d")
    service.log_predictions("a", 0.9)
    with ss.LabelJoin(store, wait="1d", default_label=0, default_after="1h") as notebook:
        assert notebook.monitor.rows == 0
    clock.now += 10 * DAY
    service.checkpoint()
    assert service.counts() == ss.JoinCounts(waiting_predictions=1)
    opened(store, clock, wait="1d").checkpoint()
    assert service.counts() == ss.JoinCounts(expired_predictions=1)


def test_a_backfill_is_stale_only_where_predictions_have_expired(store, clock, caplog):
    join = opened(store, clock)
    join.log_predictions(["a", "b"], [0.5, 0.5], time=[T0 - DAY, T0])
    clock.now += 3 * DAY
    join.checkpoint()
    join.log_rows(["c", "a", "d"], [1] * 3, [0.5] * 3, time=[T0 - 9 * DAY, T0 - DAY, T0 + 1])
    assert (join.monitor.rows, join.counts().stale_predictions) == (2, 1)
    assert "left out 1 predictions" in caplog.text


def test_a_backfill_ripens_by_its_own_times_and_takes_late_chargebacks(store, clock, monkeypatch):
    monkeypatch.setattr(records, "_PIECE_ROWS", 10)
    join = opened(store, clock, keep="120d", default_label=0, default_after="45d")
    join.log_predictions(range(-200, 0), [0.1] * 200)
    join.log_predictions(range(60), [0.9] * 60, time=T0 - DAY * np.arange(60) - 1)
    join.log_rows("settled", 0, 0.9, time=T0 - 70 * DAY)
    join.log_labels(["settled", 0, 59], 1)
    for days, rows, tp in [(0, 16, 2), (10, 26, 2), (46, 261, 3)]:
        clock.now = T0 + days * DAY
        join.checkpoint()
        assert (join.monitor.rows, join.monitor.total().tp()) == (rows, tp)


def test_the_entries_of_a_clock_that_is_behind_wait_like_their_neighbours(store, clock):
    join = opened(store, clock)
    join.log_predictions("before", 0.5)
    opened(store, lambda: T0 - 30 * DAY).log_predictions("behind", 0.5)
    join.checkpoint()
    join.log_labels("behind", 1)
    assert join.counts() == ss.JoinCounts(joined=1, waiting_predictions=1)
