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
        MonitorCollector(monitor, ["1h", "1d"], alerts=[alert], reference=monitor.total())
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
