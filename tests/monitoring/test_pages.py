"""Alerts that can be left on: few false pages, one page for an outage, and anything to watch."""

import concurrent.futures

import numpy as np
import pytest
from scipy import stats
from support import sample

import streamscore as ss
from streamscore.formulas import repeated_looks
from streamscore.metrics.table import METRICS

T0, PANE = 1_700_000_000 // 3600 * 3600, 300
HOUR, DAY = 12, 288  # In panes.


class Service:
    """720 rows an hour, and an alert that is checked after every pane."""

    def __init__(self, metric="roc_auc", window="1h", *, seed=0, burst=1, **alert):
        self.monitor = ss.Monitor(ss.BinaryMetrics(score_type="logit"), "5min", "3d")
        self.changes, self.pane = [], 0
        self._rng, self._burst = np.random.default_rng(seed), burst
        self.alert = ss.Alert(self.monitor, metric, window, on_change=self._note, **alert)

    def _note(self, status):
        self.changes.append((self.pane, status.state))

    def run(self, panes, auc=0.87, *, rows=60, shift=0.0, labelled=1.0):
        """Returns the last state. A burst's rows share their label and half of their noise."""
        rng, bursts = self._rng, rows // self._burst
        for _ in range(panes):
            y = np.repeat(rng.random(bursts) < 0.3, self._burst)
            noise = (
                np.repeat(rng.normal(size=bursts), self._burst) + rng.normal(size=rows)
            ) / 2**0.5
            scores, time = (
                noise + 2**0.5 * stats.norm.ppf(auc) * y + shift,
                T0 + PANE * self.pane + 299,
            )
            if labelled < 1:
                self.monitor.observe(scores, time=time)
            known = slice(round(labelled * rows))
            self.monitor.update(y[known], scores[known], time=time)
            self.pane += 1
            (status,) = self.alert.check(T0 + PANE * self.pane)
        return status.state

    @property
    def pages(self):
        return [pane for pane, state in self.changes if state == "firing"]


@pytest.mark.parametrize("burst", [1, 20])
def test_at_most_one_false_page_in_thirty_days_at_the_limit(burst):
    service = Service(floor=0.85, burst=burst)
    service.run(30 * DAY, auc=0.85)
    assert len(service.pages) <= 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limit", [{"floor": 0.85}, {"reference": "6h"}], ids=str)
def test_an_outage_pages_once_within_four_hours_and_ends_when_it_is_over(limit, seed):
    service = Service(seed=seed, **limit)
    assert service.run(8 * HOUR) == "ok"
    assert service.run(DAY, auc=0.75) == "firing"
    assert service.run(3 * HOUR, rows=0) == "firing"
    assert service.run(3 * HOUR) == "ok"
    (page,) = service.pages
    assert 8 * HOUR < page <= 12 * HOUR


def test_a_drop_that_hovers_near_the_limit_pages_once():
    service = Service(floor=0.85)
    service.run(4 * DAY, auc=0.815)
    assert len(service.pages) == 1


def test_a_second_outage_is_judged_against_the_time_before_the_first():
    service = Service(reference="6h")
    for auc, hours in ((0.87, 8), (0.7, 8), (0.87, 2), (0.7, 2)):
        service.run(hours * HOUR, auc)
    assert len(service.pages) == 2
    service.run(8 * HOUR, auc=0.7)
    service.alert.reset()
    assert service.run(1, auc=0.7) == "ok"


@pytest.mark.parametrize(
    ("metric", "limit", "fault"),
    [
        ("mcc", {"floor": 0.35}, {"auc": 0.55}),
        ("log_loss", {"reference": "3h"}, {"shift": 2}),
        ("fn", {"reference": "3h", "tolerance": 20}, {"shift": -2}),
        ("fn", {"ceiling": 40}, {"shift": -2}),
        ("precision", {"floor": 0.35}, {"shift": -50}),  # Nothing is flagged, so it is undefined.
        ("mcc", {"floor": 0.35}, {"shift": -50}),
        ("rows", {"floor": 300}, {"rows": 0}),
        ("served_rows", {"reference": "3h"}, {"rows": 20}),
        ("coverage", {"floor": 0.8}, {"labelled": 0.3}),
        ("flagged_share", {"ceiling": 0.7}, {"shift": 2, "labelled": 0}),
        ("psi", {"ceiling": 0.1, "reference": "3h"}, {"shift": 1.5, "labelled": 0}),
        ("ks", {"ceiling": 0.1, "reference": "3h"}, {"shift": 1.5, "labelled": 0}),
    ],
    ids=str,
)
def test_anything_can_be_watched(metric, limit, fault):
    service, usual = Service(metric, **limit), {"labelled": 0.9}
    assert (service.run(8 * HOUR, **usual), service.pages) == ("ok", [])
    assert service.run(6 * HOUR, **usual | fault) == "firing"
    assert service.run(3 * HOUR, **usual) == "ok"
    assert len(service.pages) == 1


def test_every_metric_of_the_table_is_ok_on_a_steady_model():
    monitor = ss.Monitor(ss.BinaryMetrics())
    monitor.update(*sample("binary", 30_000), time=T0 + np.arange(30_000))
    for name, metric in METRICS.items():
        if "binary" in metric.tasks and not metric.has_argument:
            limit = {"ceiling": 1.1} if metric.best_at_one else {"reference": "4h"}
            assert ss.Alert(monitor, name, "1h", **limit).check()[0].state == "ok", name


@pytest.mark.parametrize("second", [1, 280])
@pytest.mark.parametrize("window", ["5min", "1h"])
def test_row_counts_page_once_wherever_in_a_pane_they_are_checked(window, second):
    now, seen = [T0 + second], []
    monitor = ss.Monitor(ss.BinaryMetrics(), clock=lambda: now[0])
    floor = 30 if window == "5min" else 600
    alert = ss.Alert(monitor, "rows", window, floor=floor, by_group=True, on_change=seen.append)
    for minute in range(600):
        groups = ["old"] * (not 200 <= minute < 400) + ["new"] * (minute >= 100)
        monitor.update(*sample("binary", 12 * len(groups)), group=np.repeat(groups, 12))
        alert.check()
        now[0] += 60
    states = [(status.group, status.state) for status in seen]
    assert states == [("old", "ok"), ("new", "ok"), ("old", "firing"), ("old", "ok")]


def test_a_backfill_does_not_become_the_usual_row_count():
    service = Service("rows", reference="3h")
    for hours, rows in ((5, 60), (1, 600), (6, 60)):
        service.run(hours * HOUR, rows=rows)
    assert (service.pages, service.run(HOUR, rows=10)) == ([], "firing")


@pytest.mark.parametrize(("metric", "limit"), [("fn", {"ceiling": 40}), ("mcc", {"floor": 0.35})])
def test_an_outage_does_not_end_when_the_rows_do(metric, limit):
    service = Service(metric, **limit)
    service.run(5 * HOUR)
    for rows in (60, 0, 60):
        assert service.run(2 * HOUR, auc=0.55, shift=-1, rows=rows) == "firing"
    assert len(service.pages) == 1


def test_a_drop_after_a_long_gap_pages_and_a_look_back_does_not_end_it():
    service = Service(reference="3h")
    service.run(5 * HOUR)
    assert service.run(5 * HOUR, rows=0) == "not_enough_data"
    assert service.run(6 * HOUR, auc=0.6) == "firing"
    assert service.alert.check(T0 + 4 * 3600)[0].state == "ok"
    assert (service.run(HOUR, auc=0.6), len(service.pages)) == ("firing", 1)


def test_drift_from_a_span_with_no_rows_does_not_page():
    service = Service("psi", reference="3h", ceiling=0.1)
    states = [service.run(6 * HOUR, rows=rows) for rows in (60, 0, 60)]
    assert (states, service.pages) == (["ok", "not_enough_data", "ok"], [])


def test_labels_that_come_a_little_late_still_show_the_spread():
    monitor = ss.Monitor(ss.BinaryMetrics(), clock=lambda: T0 + PANE * pane)
    alert = ss.Alert(monitor, "mcc", "1h", floor=0.35)
    for pane in range(5 * HOUR):
        monitor.update(*sample("binary", 60, pane, separation=0), time=T0 + PANE * (pane - 3))
        (status,) = alert.check()
    assert status.state == "firing"


def test_each_group_has_its_own_reference(rng):
    group, y = rng.integers(0, 3, 12_000), rng.random(12_000) < 0.5
    scores, template = rng.normal(y * (1 + group)), ss.BinaryMetrics(score_type="logit")
    known = group < 2
    reference = ss.Grouped(template).update(y[known], scores[known], group=group[known])
    monitor = ss.Monitor(template).update(
        y, np.where(group == 1, rng.normal(y), scores), group=group
    )
    alert = ss.Alert(monitor, "roc_auc", "1h", reference=reference, by_group=True)
    assert [status.state for status in alert.check()] == ["ok", "firing", "not_enough_data"]


def test_labels_for_one_class_only_vouch_for_nothing(rng):
    scores = rng.random(5000)
    monitor = ss.Monitor(ss.BinaryMetrics()).observe(scores).update(np.ones(500, int), scores[:500])
    assert ss.Alert(monitor, "precision", "1h", floor=0.8).check()[0].state == "not_enough_data"
    assert ss.Alert(monitor, "recall", "1h", floor=0.8).check()[0].state == "firing"
    assert ss.Alert(monitor, "recall", "1h", floor=0.3).check()[0].state == "ok"


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        ("psi", {"ceiling": 0.2}, "needs a ceiling, and a reference"),
        ("flagged_share", {"reference": "1d"}, "either way"),
        ("rows", {"reference": ss.BinaryMetrics()}, "must be a span"),
        ("log_loss", {"ceiling": np.inf}, "finite"),
        ("auc!", {"floor": 0.5}, "no metric is called.*also has rows"),
    ],
)
def test_a_bad_alert_is_refused_at_once(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        ss.Alert(ss.Monitor(ss.BinaryMetrics()), metric, "1h", **arguments)


def test_history_has_traffic_and_drift_where_there_are_no_labels_yet(rng):
    scores, hours = rng.random(4000) ** np.repeat([1, 1, 1, 2], 1000), np.arange(4000) // 1000
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h").observe(scores, time=T0 + 3600 * hours)
    monitor.update(scores[:1500] > 0.5, scores[:1500], time=T0 + 3600 * hours[:1500])
    table = monitor.history(
        ["coverage", "flagged_share", "ks"], reference="1h", start=T0 + 3600, level=0.9
    )
    assert (table["rows"].tolist(), table["served_rows"].tolist()) == ([500, 0, 0], [1000] * 3)
    assert table["coverage"].tolist() == [0.5, 0, 0]
    each = scores.reshape(4, -1)
    assert table["flagged_share"] == pytest.approx((each[1:] >= 0.5).mean(axis=1))
    assert table["ks"] == pytest.approx(stats.ks_2samp(each[1:], each[:-1], axis=1).statistic)
    wilson = stats.binomtest(500, 1000).proportion_ci(0.9, "wilson")
    assert (table["coverage_ci_lower"][0], table["coverage_ci_upper"][0]) == pytest.approx(wilson)
    assert monitor.traffic("1h", T0 + 7200) == (500, 1000, 0.5, table["flagged_share"][0])


def test_concurrent_scrapes_lose_no_series():
    prometheus = pytest.importorskip("streamscore.integrations.prometheus")
    monitor = ss.Monitor(ss.BinaryMetrics()).update(
        *sample("binary", 900), group=np.arange(900) % 9
    )
    alert = ss.Alert(monitor, "f1", "1h", floor=0.1, by_group=True)
    collector = prometheus.MonitorCollector(monitor, metrics=["f1"], alerts=[alert])
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        scrapes = list(pool.map(lambda _: collector.collect(), range(50)))
    states = [family for families in scrapes for family in families if "alert" in family.name]
    assert [len(family.samples) for family in states] == [27] * 50


@pytest.mark.parametrize("looks", [1, 12])
def test_the_rate_of_crossings_is_that_of_a_simulated_moving_mean(looks, rng):
    means = np.convolve(rng.normal(size=3_000_000), np.ones(looks) / looks**0.5, "valid")
    over = np.flatnonzero(means > 3)
    excursions = np.count_nonzero(np.diff(over) > looks) * looks / len(means)
    assert repeated_looks.crossings_per_window(3, 1 / looks) == pytest.approx(excursions, rel=0.3)


@pytest.mark.parametrize(("z", "freedom"), [(1, 8), (2, 12), (4, 8), (4, 12)])
def test_students_quantile(z, freedom):
    exact = stats.t.isf(stats.norm.sf(z), freedom)
    assert repeated_looks.student(z, freedom) == pytest.approx(exact, rel=0.03)
