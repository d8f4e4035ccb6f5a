"""Late labels: each pair counts once, whatever the order, repeats and crashes."""

import os
import sqlite3
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TASKS, make, python, sample

import streamscore as ss

T0 = 1_700_000_000 // 3600 * 3600


def opened(path, template=None, **options):
    return ss.LabelJoin(path, ss.Monitor(template or ss.BinaryMetrics(), "1h", "2d"), **options)


@given(st.sampled_from(TASKS), st.randoms())
def test_any_order_with_repeats_and_restarts(tmp_path_factory, task, random):
    path = tmp_path_factory.mktemp("join") / "labels.db"
    y, scores = sample(task, 12)
    scores, weights = scores.astype("float32"), np.arange(12) % 3
    times, groups = T0 + 1000 * np.arange(12), np.array(["a", "b", "c"] * 4)
    join, predicted, labelled = opened(path, make(task)), set(), set()
    for _ in range(10):
        ids = np.array(random.choices(range(12), k=random.randint(1, 5)))
        if random.random() < 0.5:
            join.log_predictions(
                ids, scores[ids], time=times[ids], group=groups[ids], sample_weight=weights[ids]
            )
            predicted |= set(ids.tolist())
        else:
            join.log_labels(ids.astype(str), y[ids])
            labelled |= set(ids.tolist())
        if random.random() < 0.3:
            random.choice([join.close, join._ledger.close])()  # The second leaves no checkpoint.
            join = opened(path, make(task))
    both, served, expected = sorted(predicted & labelled), sorted(predicted), join.monitor.empty()
    expected.observe(
        scores[served], time=times[served], group=groups[served], sample_weight=weights[served]
    )
    expected.update(
        y[both], scores[both], time=times[both], group=groups[both], sample_weight=weights[both]
    )
    assert join.monitor == expected
    assert join.counts()[:3] == (len(both), len(predicted - labelled), len(labelled - predicted))
    join.close()


def test_coverage_expiry_and_a_repeat_after_expiry(tmp_path):
    now, template = T0, ss.BinaryMetrics(pos_label="fraud")

    def reopened(**options):
        monitor = ss.Monitor(template, "1h", "2d", clock=lambda: now)
        return ss.LabelJoin(tmp_path / "db", monitor, **options)

    with reopened(wait="5d") as join:
        join.log_predictions(["a", "b", "'); DROP TABLE entries; --", "d"], [0.9, 0.1, 0.2, 0.3])
        join.log_labels(["a", "stray", "early"], ["fraud", "ok", "ok"])
        join.log_labels("a", "ok")
        assert (join.monitor.coverage("1h"), join.monitor.total().tp()) == (0.25, 1)
    now += 4 * 86_400
    with reopened() as join:  # The file remembers its wait.
        join.log_predictions(["later", "early"], [0.5, 0.1])
        join.checkpoint()
        assert join.counts() == (2, 4, 1, 0, 0, 1, 0)
        now += 2 * 86_400
        join.checkpoint()
        assert join.counts() == (2, 1, 0, 3, 1, 1, 0)
        join.log_predictions(["a", "early"], [0.9, 0.1], time=[T0, now - 2 * 86_400])
        join.log_labels(["a", "early"], ["fraud", "ok"])
        assert (join.monitor.total().rows, join.counts()[-2:]) == (2, (3, 1))


def test_replaying_a_recent_log_loses_no_pair(tmp_path):
    start, monitor = time.time() - 30 * 86_400, ss.Monitor(ss.BinaryMetrics(), "1h", "14d")
    with ss.LabelJoin(tmp_path / "db", monitor, wait="7d") as join:
        for day in range(30):
            join.log_predictions(day, 0.5, time=start + day * 86_400)
            join.checkpoint()
        join.log_labels(np.arange(30), np.arange(30) % 2)
    assert monitor.rows == 30


def test_bad_input_is_refused_before_it_is_stored(tmp_path):
    with opened(tmp_path / "db") as join:
        join.log_labels([1], [0])
        for call, message in [
            (lambda: join.log_labels([2], [-1]), "third label"),
            (lambda: join.log_labels([2.0], [1]), "an id must be"),
            (lambda: join.log_labels(2, [1, 1]), "1 ids for 2 rows"),
            (lambda: join.log_predictions([2], [np.nan]), "NaN"),
            (lambda: join.log_predictions([2], [0.5], time=T0 * 1000), "milliseconds"),
        ]:
            with pytest.raises(ValueError, match=message):
                call()
        assert join.counts() == (0, 0, 1, 0, 0, 0, 0)
        with pytest.raises(RuntimeError, match="open elsewhere"):
            opened(tmp_path / "db")
    with pytest.raises(ValueError, match="threshold"):
        opened(tmp_path / "db", ss.BinaryMetrics(threshold=0.9))
    with pytest.raises(RuntimeError, match="closed"):
        join.log_labels([3], [1])


def test_other_files_are_left_alone(tmp_path):
    other = sqlite3.connect(tmp_path / "other.db")
    other.execute("CREATE TABLE mine (x)")
    other.close()
    (tmp_path / "text").write_text("not a database, " * 20)
    for path in (tmp_path / "other.db", tmp_path / "text"):
        before = path.read_bytes()
        with pytest.raises(ss.StateError, match=path.name):
            opened(path)
        assert path.read_bytes() == before


CRASHES = """
import os, random, signal, time, traceback
import numpy as np
import streamscore as ss

def rows(step):
    ids = np.arange(20 * step, 20 * step + 20)
    return ids, ids % 3 == 0, ids * 0.618 % 1, 1_700_000_000 + ids // 100

def opened():
    return ss.LabelJoin("db", ss.Monitor(ss.BinaryMetrics(), "1h", "2d"))

def log(step, acknowledge):
    join = opened()
    while True:
        ids, y, scores, times = rows(step // 2)
        if step % 4 in (0, 3):  # Labels come first every other time.
            join.log_predictions(ids, scores, time=times)
        else:
            join.log_labels(ids, y)
        step += 1
        os.write(acknowledge, b"%d " % step)
        if step % 3 == 0:
            join.checkpoint()
            join.monitor.save("state")

def expected(steps):
    _, y, scores, _ = map(np.concatenate, zip(rows(0), *map(rows, range(steps // 2))))
    return ss.BinaryMetrics().update(y[20:], scores[20:])

warm = ss.Monitor(ss.BinaryMetrics(), "1h", "2d")
for step in range(9000):  # Compile now, so that each child spends its short life on logging.
    _, y, scores, times = rows(step)
    warm.update(y, scores, time=times)
    step % 50 or warm.observe(scores, time=times).to_bytes()
warm.save("state")

random.seed(0)
done = 0
for crash in range(100):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            log(max(0, done - random.randint(0, 3)), writer)  # Some are delivered again.
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writer)
    time.sleep(random.uniform(0, 0.08))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    with os.fdopen(reader) as acknowledged:
        done = max([done, *map(int, acknowledged.read().split())])
    join = opened()
    assert join.monitor.total() in (expected(done), expected(done + 1)), (crash, done)
    assert join.counts().joined == join.monitor.rows
    join._ledger.close()
    ss.load("state")
print(done)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_hundred_kills_lose_nothing_acknowledged_and_count_nothing_twice(tmp_path):
    assert int(python(CRASHES, cwd=tmp_path)) > 30


FULL_DISK = """
import resource, sqlite3
import numpy as np
import streamscore as ss

opened = lambda: ss.LabelJoin("db", ss.Monitor(ss.BinaryMetrics()))
join, scores = opened(), np.random.default_rng(0).random(50_000)
join.log_predictions(np.arange(50_000), scores)
join.checkpoint()
join.log_labels(np.arange(40_000), scores[:40_000] > 0.5)
before, limits = join.monitor.copy(), resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
for write in (join.checkpoint, lambda: join.log_labels(np.arange(40_000, 50_000), [1] * 10_000)):
    try:
        write()
    except sqlite3.OperationalError:
        print("refused")
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
assert join.monitor == before
join.log_labels(49_999, 1)
join._ledger.close()
print(opened().monitor.rows)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="this system cannot cap a file's size")
def test_a_full_disk_gives_an_error_and_loses_nothing(tmp_path):
    assert python(FULL_DISK, cwd=tmp_path).split() == ["refused", "refused", "40001"]


FORKED = """
import os, streamscore as ss
with ss.LabelJoin("db", ss.Monitor(ss.BinaryMetrics())) as join:
    join.log_predictions("a", 0.9)
    if not os.fork():
        try:
            join.log_labels("a", 0)
        except RuntimeError as error:
            print("fork" in str(error), flush=True)
        join.close()
        os._exit(0)
    os.wait()
    join.log_labels("a", 1)
with ss.LabelJoin("db", ss.Monitor(ss.BinaryMetrics())) as join:
    print(join.monitor.total().tp())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_child_is_refused_and_loses_nothing(tmp_path):
    assert python(FORKED, cwd=tmp_path).split() == ["True", "1.0"]
