"""The collector, before a real Prometheus."""

import datetime as dt
import json
import math
import shutil
import subprocess
import threading
import time
import urllib.parse

import pytest
from support import ROOT, eventually, fetch, free_port, sample

import streamscore as ss

client = pytest.importorskip("prometheus_client")
from streamscore.integrations.prometheus import MonitorCollector  # noqa: E402

AWKWARD = 'a "quote", a \\ and a\nstreamscore_forged 1'
needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="Prometheus is not installed",
)


@pytest.fixture
def served():
    monitor, registry = ss.Monitor(ss.BinaryMetrics()), client.CollectorRegistry()
    monitor.update(*sample("binary", 500), group=AWKWARD)
    monitor.update([0] * 3, [0.1] * 3, group=[1, "1", ""]).update(1, 0.5, time="2020-01-01")
    alert = ss.Alert(monitor, "roc_auc", "1h", floor=0.99, name="auc")
    registry.register(
        MonitorCollector(
            monitor,
            ["1h", "1d"],
            alerts=[alert],
            reference=monitor.total(),
            estimate_from=monitor.total(),
        )
    )
    return monitor, registry


def test_values_bounds_counts_and_alert_states(served):
    monitor, registry = served
    window, overall = monitor.window("1h"), {"window": "1h", "scope": "all", "group": ""}

    def value(name, **labels):
        return registry.get_sample_value(f"streamscore_{name}", labels)

    assert value("value", metric="f1", **overall) == window.f1()
    assert value("binning_bound", metric="roc_auc", side="lower", **overall) == window.roc_auc()
    assert (
        value("confidence_bound", metric="f1", side="upper", **overall)
        == window.confidence_interval("f1")[1]
    )
    assert (value("rows_total"), value("late_rows_total"), value("window_rows", **overall)) == (
        504,
        1,
        503,
    )
    assert value("alert_state", alert="auc", scope="all", group="", state="firing") == 1
    assert math.isnan(value("value", metric="roc_auc", window="1h", scope="group", group="1"))


def test_a_delay_shows_late_labels_and_a_broken_callback_spoils_no_scrape():
    monitor, registry = ss.Monitor(ss.BinaryMetrics()), client.CollectorRegistry()
    monitor.update(*sample("binary", 500, separation=0), time=time.time() - 2.5 * 86_400)
    monitor.update(1, y_pred=1)
    alert = ss.Alert(monitor, "f1", "1d", floor=0.9, delay="2d", on_change=lambda _: 1 / 0)
    options = {"delay": "2d", "alerts": [alert], "reference": "1d"}
    registry.register(MonitorCollector(monitor, [dt.timedelta(days=1)], **options))
    assert b'window_rows{group="",scope="all",window="1d"} 500.0' in client.generate_latest(
        registry
    )
    assert b'state="firing"} 1.0' in client.generate_latest(registry)
    with pytest.raises(ValueError, match="reference"):
        MonitorCollector(monitor, reference=[0.1, 0.2])


def test_a_group_drifts_only_against_its_own_past():
    template, rows = ss.BinaryMetrics(), {"y_true": [0, 1], "y_score": [0.1, 0.9], "group": [1, 2]}
    monitor, past = ss.Monitor(template).update(**rows), ss.Grouped(template).update(**rows)
    monitor.update(**rows, time=time.time() - 7200)
    for reference, series in (("1d", 6), (past, 6), (past.total(), 2)):
        families = MonitorCollector(monitor, reference=reference).collect()
        (drift,) = (family for family in families if family.name == "streamscore_drift")
        assert [entry.value for entry in drift.samples] == [0] * series


@needs_prometheus
def test_promtool_accepts_the_metrics_and_the_rules(served):
    for arguments, text in [
        (["metrics"], client.generate_latest(served[1])),
        (["rules", ROOT / "examples" / "alert_rules.yml"], b""),
    ]:
        done = subprocess.run(["promtool", "check", *arguments], input=text, capture_output=True)
        assert done.returncode == 0, done.stderr + done.stdout


@needs_prometheus
def test_prometheus_scrapes_while_threads_update(served, tmp_path):
    (monitor, registry), stop, port = served, threading.Event(), free_port()
    server, _ = client.start_http_server(0, "127.0.0.1", registry)
    job = {
        "job_name": "model",
        "static_configs": [{"targets": [f"127.0.0.1:{server.server_port}"]}],
    }
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (tmp_path / "config.yml").write_text(json.dumps(config))
    options = [
        "--config.file=config.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    prometheus = subprocess.Popen(["prometheus", *options], cwd=tmp_path, stderr=subprocess.DEVNULL)

    def traffic(group):
        while not stop.wait(0.01):
            monitor.update(*sample("binary", 50), group=group).update(1, 0.5, group=group)

    def query(expression):
        text = fetch(f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}")
        return json.loads(text)["data"]["result"]

    threads = [threading.Thread(target=traffic, args=(f"g{i}",)) for i in range(3)]
    try:
        for thread in threads:
            thread.start()
        eventually(lambda: query("changes(streamscore_rows_total[1m]) >= 2"))
        stop.set()
        eventually(lambda: query(f"streamscore_rows_total == {monitor.rows}"))
        series = query('streamscore_value{metric="roc_auc", window="1h"}')
        found = {entry["metric"].get("group"): float(entry["value"][1]) for entry in series}
        assert found[None] == monitor.window("1h").roc_auc()
        assert found[json.dumps(AWKWARD)] == monitor.window("1h", group=AWKWARD).roc_auc()
        assert math.isnan(found['"1"'])
        assert not query("streamscore_forged")
    finally:
        stop.set()
        prometheus.kill()
        prometheus.wait()
        server.shutdown()


def test_averages_and_single_classes_have_their_bounds_too():
    monitor = ss.Monitor(ss.MulticlassMetrics(3, max_bins=256)).update(*sample("multiclass", 900))
    names = ["roc_auc_macro", "pr_auc/1", "gini"]
    families = {f.name: f.samples for f in MonitorCollector(monitor, metrics=names).collect()}
    found = [entry.value for entry in families["streamscore_binning_bound"]]
    assert found == [end for name in names for end in monitor.total().bounds(name)]
    assert found[:2] == list(monitor.total().roc_auc_bounds())


def samples(collector, name):
    return [s for family in collector.collect() for s in family.samples if s.name == name]


def key_labels(monitor):
    """Each group's labels beside the usual ones, which its alerts must have too."""
    alert = ss.Alert(monitor, "f1", "1h", floor=0.5, by_group=True)
    collector, usual = MonitorCollector(monitor, alerts=[alert]), {"scope", "group"}
    rows, alerts = (
        {
            entry.labels["group"]: {k: v for k, v in entry.labels.items() if k not in usual | own}
            for entry in samples(collector, f"streamscore_{name}")
            if entry.labels["scope"] == "group"
        }
        for name, own in (("window_rows", {"window"}), ("alert_state", {"alert", "state"}))
    )
    assert rows == alerts
    return rows


@pytest.mark.parametrize(
    ("group", "labels"),
    [
        ({"model": "v2", "country": "fr"}, {"model": "v2", "country": "fr"}),
        ({"country": "fr"}, {"country": "fr"}),
        (("v2", 7), {"key_1": "v2", "key_2": "7"}),
        ("fr", {}),
        (
            {"job": 1, "state": 2, "key_job": 3},
            {"key_job": "1", "key_state": "2", "key_key_job": "3"},
        ),
        ({"a b": 1, "a-b": 2, "2nd": 3}, {"a_b": "1", "key_a_b": "2", "key_2nd": "3"}),
        ({"__name__": 1, "né": 2}, {"key___name__": "1", "n_": "2"}),
    ],
    ids=str,
)
def test_each_part_of_a_key_has_a_valid_label_of_its_own(group, labels):
    monitor = ss.Monitor(ss.BinaryMetrics()).update(1, 0.9, group=group)
    assert list(key_labels(monitor).values()) == [labels]


def test_a_short_key_leaves_the_later_labels_empty():
    monitor = ss.Monitor(ss.BinaryMetrics()).update(1, 0.9, group={"model": "v2", "country": "fr"})
    monitor.update(1, 0.9, group="others")
    assert key_labels(monitor)["others"] == {"model": "others", "country": ""}


def test_a_label_join_exports_its_counts_and_what_was_served(tmp_path):
    with ss.LabelJoin(tmp_path / "labels.db", ss.Monitor(ss.BinaryMetrics())) as join:
        registry = client.CollectorRegistry()
        registry.register(MonitorCollector(join))
        join.log_predictions(["a", "b", "c", "d"], [0.9, 0.2, 0.1, 0.3])
        join.log_labels(["a", "z"], [1, 0])
        join.log_labels("a", 1)
        lines = client.generate_latest(registry).decode().replace("streamscore_", "").splitlines()
    assert {
        "# TYPE join_joined_total counter",
        "# TYPE join_waiting_labels gauge",
        "join_joined_total 1.0",
        "join_duplicates_total 1.0",
        "join_expired_labels_total 0.0",
        "join_expired_predictions_total 0.0",
        "join_stale_predictions_total 0.0",
        "join_waiting_predictions 3.0",
        "join_waiting_labels 1.0",
        'window_served_rows{group="",scope="all",window="1h"} 4.0',
        'flagged_ratio{group="",scope="all",window="1h"} 0.25',
    } <= set(lines)


@pytest.mark.parametrize("reads_before_leaving", [0, 1])
def test_groups_that_leave_are_dropped_unless_their_alert_is_firing(
    reads_before_leaving, monkeypatch
):
    now = [1_700_000_000.0]
    monitor, seen = ss.Monitor(ss.BinaryMetrics(), clock=lambda: now[0]), []
    for country, separation in (("bad", 0), ("good", 4), ("stays", 4)):
        group = {"model": "v2", "country": country}
        monitor.update(*sample("binary", 900, separation=separation), group=group)
    alert = ss.Alert(monitor, "roc_auc", "1h", floor=0.8, by_group=True, on_change=seen.append)
    collector = MonitorCollector(monitor, alerts=[alert])
    collector.collect()

    now[0] += 7200
    answers = iter([monitor.groups()] * reads_before_leaving)
    monkeypatch.setattr(monitor, "groups", lambda: next(answers, [("v2", "stays")]))
    collector.collect()
    on = [entry.labels for entry in samples(collector, "streamscore_alert_state") if entry.value]
    assert {labels["group"]: (labels["country"], labels["state"]) for labels in on} == {
        "v2, bad": ("bad", "firing"),
        "v2, stays": ("stays", "not_enough_data"),
    }
    exported = samples(collector, "streamscore_window_rows")
    assert {entry.labels["country"] for entry in exported} == {"", "stays"}
    assert [status.state for status in seen if status.group == ("v2", "bad")] == ["firing"]
    assert (
        alert._announced.keys() == alert._memory.groups.keys() == {("v2", "bad"), ("v2", "stays")}
    )


def test_estimates_have_series_of_their_own_and_are_not_delayed():
    y, scores = sample("binary", 2000)
    reference = ss.Grouped(ss.BinaryMetrics()).update(y, scores, group="fr")
    monitor = ss.Monitor(ss.BinaryMetrics()).observe(scores[:600], group=["fr", "new"] * 300)
    options = {"metrics": ["f1", "log_loss"], "delay": "2d", "estimate_from": reference}
    collector, estimate = (
        MonitorCollector(monitor, **options),
        monitor.estimate("1h", reference, group="fr"),
    )
    found = {
        (entry.labels["metric"], entry.labels["group"], entry.labels.get("side")): entry.value
        for name in ("value", "bound")
        for entry in samples(collector, f"streamscore_estimated_{name}")
    }
    assert {metric for metric, _, _ in found} == {"f1"}
    assert found["f1", "fr", None] == estimate.f1()
    assert (found["f1", "fr", "lower"], found["f1", "fr", "upper"]) == estimate.confidence_interval(
        "f1"
    )
    assert math.isnan(found["f1", "new", None])
    assert all(math.isnan(entry.value) for entry in samples(collector, "streamscore_value"))


def test_rows_without_scores_spoil_no_scrape_and_a_bad_reference_is_refused_at_once():
    monitor = ss.Monitor(ss.BinaryMetrics()).update([0, 1], y_pred=[0, 1])
    found = samples(MonitorCollector(monitor, estimate_from="1d"), "streamscore_estimated_value")
    assert [math.isnan(entry.value) for entry in found] == [True] * 6
    with pytest.raises(ValueError, match="task differs"):
        MonitorCollector(monitor, estimate_from=ss.MulticlassMetrics(3))
    with pytest.raises(ValueError, match="estimate_from has no rows"):
        MonitorCollector(monitor, estimate_from=ss.BinaryMetrics())
    with pytest.raises(ValueError, match="can be estimated"):
        MonitorCollector(monitor, metrics=["log_loss"], estimate_from="1d")


def test_a_quiet_group_leaves_a_full_monitor_while_its_alert_goes_on_firing():
    now = [1_700_000_000.0]
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "3h", max_groups=1, clock=lambda: now[0])
    alert = ss.Alert(monitor, "roc_auc", "1h", floor=0.8, by_group=True)
    collector = MonitorCollector(monitor, alerts=[alert], estimate_from="2h")
    monitor.update(*sample("binary", 900, separation=0), group={"model": "v1", "country": "fr"})
    for _ in range(12):
        collector.collect()
        now[0] += 3600
        for country in ("fr", "jp"):
            group = {"model": "v2", "country": country}
            monitor.update(*sample("binary", 900, separation=4), group=group)
    on = [entry.labels for entry in samples(collector, "streamscore_alert_state") if entry.value]
    assert ("v1", "fr") not in monitor.groups()
    assert {(labels["model"], labels["country"], labels["state"]) for labels in on} == {
        ("v1", "fr", "firing"),
        ("v2", "fr", "ok"),
        (ss.OVERFLOW, "", "ok"),
    }
