"""The example service, as it is deployed: gunicorn, a store, `serve` and Prometheus."""

import contextlib
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
from http.client import HTTPException

import numpy as np
import pytest
from sklearn import metrics as sk
from support import ROOT, eventually, fetch, free_port

SERVICE = ROOT / "examples" / "service"
KILLS = 50
pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="Prometheus is not installed",
)


def test_the_example_rules_pass_their_tests():
    for arguments in (
        ["test", "rules", "../alert_rules_test.yml"],
        ["check", "config", "prometheus.yml"],
    ):
        done = subprocess.run(["promtool", *arguments], cwd=SERVICE, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def running(words, **options):
    process = subprocess.Popen(words, start_new_session=True, **options)
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def post(url, record):
    """The answer, or None if the worker died before it gave one."""
    request = urllib.request.Request(
        url, json.dumps(record).encode(), {"Content-Type": "application/json"}
    )
    try:
        return json.loads(fetch(request) or "{}")
    except urllib.error.HTTPError:
        raise
    except (OSError, HTTPException):
        return None


class Client(threading.Thread):
    """Sends each prediction and each label until it is acknowledged, and some of them twice."""

    def __init__(self, url, number, stop):
        super().__init__()
        self.url, self.random, self.stop = url, random.Random(number), stop
        self.number, self.pairs, self.unlabelled, self.retries = number, [], 0, 0

    def deliver(self, path, record):
        for _ in range(self.random.choice([1, 1, 1, 2])):
            while (answer := post(f"{self.url}/{path}", record)) is None:
                self.retries += 1
        return answer

    def run(self):
        for count in itertools.takewhile(lambda _: not self.stop.is_set(), itertools.count()):
            name, amount = f"{self.number}-{count}", self.random.uniform(0, 1000)
            country, is_fraud = (
                self.random.choice(["fr", "jp"]),
                self.random.random() < amount / 1000,
            )
            order = self.random.choice(["label first", "label last", "label last", "no label"])
            if order == "label first":
                self.deliver("labels", {"id": name, "is_fraud": is_fraud})
            answer = self.deliver("predictions", {"id": name, "amount": amount, "country": country})
            if order == "label last":
                self.deliver("labels", {"id": name, "is_fraud": is_fraud})
            if order == "no label":
                self.unlabelled += 1
            else:
                self.pairs.append((is_fraud, answer["score"], country))


def kill_workers(log):
    """Wait for each to be replaced, so that every kill meets a living worker."""
    killed, choose = set(), random.Random(0)

    def four_workers():
        living = set(re.findall(r"Booting worker with pid: (\d+)", log.read_text())) - killed
        return sorted(living) if len(living) == 4 else None

    for _ in range(KILLS):
        victim = choose.choice(eventually(four_workers))
        time.sleep(choose.uniform(0, 0.3))
        os.kill(int(victim), signal.SIGKILL)
        killed.add(victim)


def test_prometheus_reads_the_acknowledged_pairs_after_fifty_kills(store, tmp_path):
    for module in ("fastapi", "gunicorn", "uvicorn_worker"):
        pytest.importorskip(module)
    env = os.environ | {
        "STREAMSCORE_STORE": store,
        "PYTHONDONTWRITEBYTECODE": "1",
        "HOME": str(tmp_path),
    }
    web, serve, prometheus = (f"127.0.0.1:{free_port()}" for _ in range(3))
    log, stop = tmp_path / "gunicorn.log", threading.Event()
    gunicorn = [sys.executable, "-m", "gunicorn", "app:app", "--preload", "--workers=4"]
    gunicorn += [
        "--worker-class=uvicorn_worker.UvicornWorker",
        f"--bind={web}",
        f"--log-file={log}",
    ]
    config = (SERVICE / "prometheus.yml").read_text().replace("127.0.0.1:9464", serve)
    config = config.replace("15s", "1s").replace("../", f"{ROOT}/examples/")
    (tmp_path / "prometheus.yml").write_text(config)

    def query(expression):
        text = fetch(f"http://{prometheus}/api/v1/query?query={urllib.parse.quote(expression)}")
        series = json.loads(text)["data"]["result"]
        return {entry["metric"].get("country"): float(entry["value"][1]) for entry in series}

    with contextlib.ExitStack() as stack:
        stack.callback(stop.set)
        workers = stack.enter_context(running(gunicorn, cwd=SERVICE, env=env))
        eventually(lambda: fetch(f"http://{web}/openapi.json"))
        server = [sys.executable, "-m", "streamscore", "serve", "--config=serve.toml"]
        stack.enter_context(running([*server, f"--port={serve[10:]}"], cwd=SERVICE, env=env))
        scraper = ["prometheus", f"--web.listen-address={prometheus}", "--log.level=error"]
        scraper += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        stack.enter_context(running(scraper, cwd=tmp_path))

        clients = [Client(f"http://{web}", number, stop) for number in range(4)]
        for client in clients:
            client.start()
        kill_workers(log)
        stop.set()
        for client in clients:
            client.join()
        os.killpg(workers.pid, signal.SIGKILL)  # None is left to tidy up.

        y, scores, country = map(np.array, zip(*(p for c in clients for p in c.pairs), strict=True))
        assert len(y) > 200
        assert sum(client.retries for client in clients) > 0
        unlabelled = sum(client.unlabelled for client in clients)
        eventually(lambda: query("streamscore_join_joined_total") == {None: len(y)})
        eventually(lambda: query("streamscore_join_waiting_predictions") == {None: unlabelled})
        assert query("streamscore_rows_total") == {None: len(y)}
        assert query("streamscore_join_waiting_labels") == {None: 0}
        chosen = {None: slice(None), "fr": country == "fr", "jp": country == "jp"}
        for metric, function in {
            "roc_auc": sk.roc_auc_score,
            "average_precision": sk.average_precision_score,
            "precision": lambda y, scores: sk.precision_score(y, scores >= 0.5),
            "f1": lambda y, scores: sk.f1_score(y, scores >= 0.5),
        }.items():
            expected = {key: function(y[rows], scores[rows]) for key, rows in chosen.items()}
            found = query(f'streamscore_value{{metric="{metric}", window="1h"}}')
            assert found == pytest.approx(expected, abs=1e-14)
