"""watch with a store, and serve."""

import contextlib
import json
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from support import fetch, sample

import streamscore as ss

COMMAND = [sys.executable, "-m", "streamscore"]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they need POSIX pipes and signals")


def watch(options, records):
    lines = "".join(f"{json.dumps(record)}\n" for record in records)
    words = [*COMMAND, "watch", *options.split()]
    return subprocess.run(words, input=lines, capture_output=True, text=True)


@contextlib.contextmanager
def serving(*arguments):
    words = [*COMMAND, "serve", *map(str, arguments), "--port=0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_watch_joins_events_by_id_with_each_other_and_with_pythons(store):
    (y, scores), options = sample("binary", 300), f"--store={store} --id=id --label=y --score=p"
    options += " --by=country --model=model --corrected=fixed"
    events = [
        {"id": row, "p": p, "model": "v1", "country": "fr"} for row, p in enumerate(scores.tolist())
    ]
    events[0]["y"] = int(y[0])
    events += [{"id": str(row), "y": int(y[row])} for row in range(1, 100)]
    bad = [
        {"id": 1},
        {"y": 1},
        {"id": 2, "y": 7},
        {"id": [], "p": 2, "model": "v1", "country": "x"},
    ]
    first = watch(options, [*events[::-1], *bad])
    assert (first.returncode, "Malformed lines: 4." in first.stderr) == (0, True), first.stderr

    join = ss.LabelJoin(store)
    join.log_labels(range(100, 300), y[100:])
    y[5] = 1 - y[5]
    second = watch(options, [*events[:3], {"id": 5, "y": int(y[5]), "fixed": "2024-01-01"}])
    assert re.search(r"rows +300", second.stdout)
    assert join.monitor.total({"model": "v1"}) == ss.BinaryMetrics().update(y, scores)
    assert join.counts() == (300, 0, 0, 0, 0, 4, 0)
    assert "grouped by country" in watch(options.replace("country", "city"), []).stderr


def test_watch_stores_whole_rows_without_ids(tmp_path):
    for _ in range(2):
        watch(f"--store={tmp_path}/db --label=y --pred=z", [{"y": 1, "z": 1}, {"y": 0, "z": 1}])
    assert ss.LabelJoin(tmp_path / "db").monitor.total().confusion_matrix().tolist() == [
        [0, 2],
        [0, 2],
    ]


@pytest.mark.parametrize("odd", ["03/25/2024", "03.25.2024"])
def test_one_odd_date_does_not_decide_the_order_of_day_and_month(tmp_path, odd):
    times = [odd, "26/03/2024", "02.04.2024", "01/04/2024", "2024-03-30"]
    options = f"--label=y --score=p --time=t --step=1d --keep=30d --checkpoint={tmp_path}/state"
    done = watch(options, [{"y": 1, "p": 0.5, "t": text} for text in times])
    assert "'01/04/2024': the day or the month may come first" in done.stderr
    history = ss.load(tmp_path / "state").history(["tp"])
    days = history["start"][history["rows"] > 0].astype("M8[D]").astype(str)
    assert days.tolist() == ["2024-03-25", "2024-03-26", "2024-03-30", "2024-04-02"]


def test_serve_shows_every_acknowledged_row_and_checks_alerts(store, tmp_path):
    (y, scores), config = sample("binary", 400), tmp_path / "serve.toml"
    join = ss.LabelJoin(store, ss.Monitor(ss.BinaryMetrics()))
    ss.BinaryMetrics().update(y, scores).save(tmp_path / "validation.state")
    config.write_text(
        '\ufeffwindows = ["2h"]\nreference = "validation.state"\n'
        '[[alerts]]\nmetric = "roc_auc"\nwindow = "1h"\nfloor = 0.95\nby_group = true\n'
    )
    with serving(store, f"--config={config}", "--allow-host=metrics.test") as url:
        assert "streamscore_rows_total 0.0" in fetch(f"{url}/metrics")
        join.log_rows(range(400), y, scores, model="v2", group={"country": "fr"})
        text = fetch(f"{url}/metrics")
        assert "streamscore_join_joined_total 400.0" in text
        assert re.search(r'window_rows{country="fr",.*model="v2",.*window="2h"} 400', text)
        assert re.search(r'streamscore_drift{.*metric="psi".*} 0\.0', text)
        (alert,) = json.loads(fetch(f"{url}/alerts"))
        assert (alert["group"], alert["state"], alert["rows"]) == ("v2, fr", "firing", 400)

        stricter = ss.LabelJoin(store, ss.Monitor(ss.BinaryMetrics(threshold=0.7)))
        stricter.log_predictions("new", 0.5)
        recall = ss.BinaryMetrics(threshold=0.7).update(y, scores).recall()
        assert re.search(rf'"recall",.*scope="all".* {recall}\n', fetch(f"{url}/metrics"))

        assert "is firing for v2, fr" in fetch(url)
        allowed = urllib.request.Request(f"{url}/metrics", headers={"Host": "metrics.test:9464"})
        assert "streamscore_rows_total" in fetch(allowed)
        for request, status in [
            (urllib.request.Request(url, headers={"Host": "elsewhere.test"}), 400),
            (urllib.request.Request(f"{url}/metrics", b"{}"), 405),
            (urllib.request.Request(f"{url}/metrics", headers={"Host": "elsewhere.test"}), 400),
        ]:
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                fetch(request)


def test_serve_leaves_the_file_as_it_is(tmp_path):
    with ss.LabelJoin(tmp_path / "db", ss.Monitor(ss.BinaryMetrics())) as join:
        join.log_rows("a", 1, 0.9)
    before = (tmp_path / "db").read_bytes()
    with serving(tmp_path / "db") as url:
        assert "streamscore_rows_total 1.0" in fetch(f"{url}/metrics")
    assert (tmp_path / "db").read_bytes() == before
    assert not any(map(Path.read_bytes, tmp_path.glob("db-wal")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windows = 1h", r"serve.toml: .*line 1"),
        ('window = "1h"', "no setting 'window' here; choose from windows"),
        ('by_group = "false"', "true or false"),
        ('reference = "old.state"', "neither a span nor a saved state"),
        ('[alerts]\nmetric = "f1"', r"a line \[\[alerts\]\]"),
        ('[[alerts]]\nmetric = "f1"\nfloor = 0.5', "lacks its window"),
        ('[[alerts]]\nmetric = "f1"\nwindow = "1h"\nfloor = "high"', "alert 1: floor must be"),
        ('windows = ["30d"]', "longer than keep"),
    ],
)
def test_a_mistake_in_the_config_is_named_at_the_start(tmp_path, text, message):
    from streamscore.cli.config import Config

    (tmp_path / "serve.toml").write_text(text)
    join = ss.LabelJoin(tmp_path / "db", ss.Monitor(ss.BinaryMetrics()))
    with pytest.raises(ValueError, match=message):
        Config.read(str(tmp_path / "serve.toml")).build(join)


def test_watch_takes_what_it_is_not_given_from_the_store(tmp_path):
    monitor = ss.Monitor(ss.BinaryMetrics(threshold=0.8, max_bins=64), "1h", zone="Asia/Tokyo")
    join = ss.LabelJoin(tmp_path / "db", monitor)
    done = watch(f"--store={tmp_path}/db --label=y --score=p", [{"y": 1, "p": 0.6}])
    assert (done.returncode, join.has_other_settings(), monitor.total().fn()) == (0, False, 1)


def test_an_alert_on_an_estimate_goes_by_the_configs_estimate_from(tmp_path):
    from streamscore.cli.config import Config

    ss.BinaryMetrics().update([0, 1] * 200, [0.2, 0.9] * 200).save(tmp_path / "validation.state")
    (tmp_path / "serve.toml").write_text(
        'estimate_from = "validation.state"\n'
        '[[alerts]]\nmetric = "estimated_accuracy"\nwindow = "1h"\nfloor = 0.5\n'
    )
    with ss.LabelJoin(tmp_path / "db", ss.Monitor(ss.BinaryMetrics())) as join:
        join.log_predictions(range(200), [0.2, 0.9] * 100)
        _, (alert,) = Config.read(str(tmp_path / "serve.toml")).build(join)
        assert alert.check()[0].value > 0.9


def test_the_delay_of_a_config_holds_for_the_alerts_that_need_labels(tmp_path):
    from streamscore.cli.config import Config

    join = ss.LabelJoin(tmp_path / "db", ss.Monitor(ss.BinaryMetrics()))
    join.monitor.update([1, 0, 1], [0.9] * 3).update(1, 0.9, time=time.time() - 2.5 * 86_400)
    alerts = [{"metric": name, "window": "1d", "floor": 0.5} for name in ("f1", "flagged_share")]
    _, alerts = Config({"delay": "2d"}, alerts).build(join)
    assert [alert.check()[0].rows for alert in alerts] == [1, 3]
