"""One store for many processes, through forks, kills, restarts and a full disk."""

import concurrent.futures
import os
import sys
import threading
import time

import numpy as np
import pytest
from support import eventually, python, sample

import streamscore as ss
from streamscore.monitoring.engine import Engine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests fork and kill")


def opened(store, **options):
    return ss.LabelJoin(store, ss.Monitor(ss.BinaryMetrics()), **options)


WORKERS = """
import os, threading, traceback
import numpy as np
import streamscore as ss

def opened():
    return ss.LabelJoin(os.environ["STORE"], ss.Monitor(ss.BinaryMetrics()), checkpoint_every=0.2)

ids = np.arange(600)
y, scores = ids % 3 == 0, ids * 0.618 % 1

def work(join, worker):
    for row in ids[ids % 4 == worker].tolist():
        join.log_predictions(row, scores[row], group=row % 2)
        other = (row + 301) % 600  # Another worker's, before or after its prediction.
        join.log_labels(other, y[other])
        row % 50 or join.monitor.rows

def keep_busy():
    while not done.is_set():
        join.log_labels("never predicted", 1)
        join.checkpoint()

join, done, children = opened() if os.environ["PRELOAD"] else None, threading.Event(), []
busy = threading.Thread(target=keep_busy if join else list)
busy.start()  # The forks come in the middle of its transactions.
for worker in range(4):
    if not (child := os.fork()):
        try:
            work(join or opened(), worker)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    children.append(child)
assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
done.set()
busy.join()
for reader in (join or opened(), opened()):
    assert reader.monitor.total(1) == ss.BinaryMetrics().update(y[1::2], scores[1::2])
    print(reader.monitor.rows, *reader.counts()[:2])
"""


@pytest.mark.parametrize("preload", ["", "yes"])
def test_workers_join_each_others_halves(store, preload):
    printed = python(WORKERS, env=os.environ | {"STORE": store, "PRELOAD": preload})
    assert printed.splitlines() == ["600 600 0"] * 2


def test_a_reader_that_fell_behind_the_journal_catches_up(store):
    (y, scores), writer, reader = sample("binary", 50), opened(store), ss.LabelJoin(store)
    for row in range(50):
        writer.log_rows(row, y[row], scores[row], group=row % 3)
        writer.checkpoint()
        if row in (0, 1, 20, 49):
            assert reader.monitor == writer.monitor
    assert reader.monitor.total() == ss.BinaryMetrics().update(y, scores)
    run = writer._member.ledger().database.run
    for table in ("journal", "checkpoints"):
        assert run(f"SELECT count(*) FROM streamscore_{table}") == [(1,)]


def test_upkeep_runs_on_its_own_thread_and_never_in_a_call(store, monkeypatch):
    threads, to_bytes = set(), ss.Monitor.to_bytes

    def noting(monitor):
        threads.add(threading.current_thread().name)
        return to_bytes(monitor)

    monkeypatch.setattr(ss.Monitor, "to_bytes", noting)
    join, rows = opened(store, wait=0.01, checkpoint_every=0.01), iter(range(10**6))

    def has_expired():
        join.log_predictions(next(rows), 0.5)
        return threads and join.counts().expired_predictions

    eventually(has_expired)
    assert threads == {"streamscore"}
    join.close()


def test_a_transaction_that_commits_late_counts_once(postgres_server):
    url = postgres_server.new_database()
    slow, quick = opened(url), opened(url)
    for join in (slow, quick):
        join.log_predictions("first", 0.5)
    with slow._member.writer()._ledger.database.transaction():
        slow.log_predictions("a", 0.9)  # It takes its number now.
        quick.log_labels("a", 1)
        quick.log_predictions("b", 0.1)
        quick.checkpoint()
        assert quick.counts()[:3] == (0, 2, 1)
    assert (quick.counts()[:3], quick.monitor.total().tp()) == ((1, 2, 0), 1)


def test_calls_wait_out_a_crash_of_the_server(postgres_server):
    (y, scores), join = sample("binary", 400), opened(postgres_server.new_database())
    join.log_rows(range(-300, 0), [0] * 300, [0.1] * 300, group="before")
    progress = [0] * 2

    def log(side):
        for row in range(400):
            if side:
                join.log_labels(row, y[row])
            else:
                join.log_predictions(row, scores[row], group="during")
            progress[side] = row
            time.sleep(0.005)

    threads = [threading.Thread(target=log, args=[side]) for side in (0, 1)]
    for thread in threads:
        thread.start()
    for row in (20, 150):
        eventually(lambda: min(progress) > row)  # noqa: B023
        postgres_server.crash()
        postgres_server.start()
    for thread in threads:
        thread.join()
    assert join.monitor.total("during") == ss.BinaryMetrics().update(y, scores)
    assert join.counts()[:3] == (700, 0, 0)


def test_a_server_that_stays_down_gives_an_error_and_loses_nothing(postgres_server):
    join = opened(postgres_server.new_database(), timeout=0.3)
    join.log_predictions("a", 0.9)
    postgres_server.crash()
    try:
        for call in (lambda: join.log_labels("a", 1), lambda: join.monitor.rows):
            with pytest.raises(ConnectionError, match=r"127\.0\.0\.1") as caught:
                call()
            assert postgres_server.password not in str(caught.value)
    finally:
        postgres_server.start()
    join.log_labels("a", 1)
    assert join.monitor.total().tp() == 1


def test_the_first_calls_of_many_threads_share_one_timeout(postgres_server):
    join = opened(postgres_server.new_database(), timeout=0.5)
    postgres_server.crash()
    try:
        with concurrent.futures.ThreadPoolExecutor(40) as threads:
            calls = [threads.submit(join.log_predictions, row, 0.5) for row in range(40)]
            assert not concurrent.futures.wait(calls, timeout=10).not_done
        with pytest.raises(KeyboardInterrupt), join:  # And not the error of a last try to save.
            raise KeyboardInterrupt
    finally:
        postgres_server.start()
    assert all(isinstance(call.exception(), ConnectionError | TimeoutError) for call in calls)


def test_a_call_that_has_to_wait_for_the_lock_gives_up_in_time(store):
    join, other = opened(store, timeout=0.5), opened(store)
    with other._member.ledger().locked(), pytest.raises(TimeoutError, match="locked"):
        join.log_labels("a", 0)
    assert other.counts() == ss.JoinCounts()


def test_closing_finishes_the_round_that_is_under_way(store, monkeypatch):
    monkeypatch.setattr("streamscore.joining.records._PIECE_ROWS", 20)
    join = opened(store, wait=0.001)
    join.log_predictions(range(3000), [0.5] * 3000)
    notes = join._member.ledger().notes
    while notes().last_round < 0:
        time.sleep(0.001)
    join.close()
    assert ss.LabelJoin(store).counts().expired_predictions == 3000


def test_ctrl_c_in_a_read_counts_nothing_twice(store, monkeypatch):
    join, count = opened(store), Engine.count
    join.log_rows(range(12), np.arange(12) % 2, np.arange(12) / 12)

    def interrupted(*arguments):
        count(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "count", interrupted)
        with pytest.raises(KeyboardInterrupt):
            join.monitor.total()
    assert join.monitor.traffic("1h")[:2] == (12, 12)


CRASHES = """
import os, random, signal, time, traceback
import numpy as np
import streamscore as ss
from streamscore.joining import index

index._MOST_RECENT_BLOBS, index._IDS_PER_STEP = 3, 25  # So that kills meet these steps too.

def rows(step):
    ids = np.arange(20 * step, 20 * step + 20)
    return ids, ids % 3 == 0, ids * 0.618 % 1, 1_700_000_000 + ids // 100

def opened():
    return ss.LabelJoin(os.environ["STORE"], ss.Monitor(ss.BinaryMetrics(), "1h", "2d"))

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
opened().close()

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
    ss.load("state")
print(done)
"""


def test_a_hundred_kills_lose_nothing_acknowledged_and_count_nothing_twice(store, tmp_path):
    assert int(python(CRASHES, cwd=tmp_path, env=os.environ | {"STORE": store})) > 30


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
print(opened().monitor.rows)
"""


def test_a_full_disk_gives_an_error_and_loses_nothing(tmp_path):
    assert python(FULL_DISK, cwd=tmp_path).split() == ["refused", "refused", "40001"]
