"""Threads, forks, cold starts and awkward installs."""

import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, TASKS, make, python, sample

import streamscore as ss
from streamscore.kernels import bins, tables
from streamscore.state.binning import Binner

BASIC_FEATURE = "neon" if platform.machine() in ("arm64", "aarch64") else "sse2"
JOB = """
import numpy as np, streamscore as ss
y, s = np.array([0, 0, 1, 1], "{}"), np.array([0.125, 0.5, 0.25, 0.75], "{}")
m = ss.BinaryMetrics().update(y, s).update(y, s)
print(m.roc_auc(), m.f1())
"""


def test_importing_loads_no_compiler_and_no_extra():
    heavy = "{'numba', 'torch', 'pandas', 'scipy', 'matplotlib', 'pyarrow', 'sqlite3'}"
    assert python(f"import sys, streamscore; print({heavy} & set(sys.modules))") == "set()"


def test_merging_small_states_needs_no_compiler(tmp_path):
    parts = [make("binary", max_bins=300).update(*sample("binary", 500, seed)) for seed in (0, 1)]
    for name, part in zip("ab", parts, strict=True):
        part.save(tmp_path / name)
    code = "import sys, streamscore as ss; (ss.load('a') + ss.load('b')).save('c')"
    assert python(f"{code}; print('numba' in sys.modules)", cwd=tmp_path) == "False"
    tables.add[()], bins.coarsen[()], bins.shift_to_fit[()]  # Here, use the compiled form.
    assert ss.load(tmp_path / "c") == sum(parts)


def test_eight_cold_processes_share_a_cache(tmp_path):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    jobs = [JOB.format(y, s) for y in ("i8", "i4", "bool", "f4") for s in ("f4", "f8")]
    for _ in ("cold", "cached"):
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(lambda job: python(job, env=env), jobs)) == {"0.75 0.5"}
    cached = list(tmp_path.rglob("*.nbc"))
    assert cached
    for file in cached:
        file.write_bytes(file.read_bytes()[:100])
    assert python(jobs[0], env=env) == "0.75 0.5"


def test_unlike_processors_share_a_disk_but_no_cache_file(tmp_path):
    job = """
from streamscore.kernels import bins
print(sum(bins.shift_to_fit[()].stats.cache_hits.values()))
"""
    own = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CPU")}
    # Whatever this machine is, even one that LLVM calls generic, these are three targets.
    generic = {"NUMBA_CPU_NAME": "generic"}
    processors = [{}, generic, {**generic, "NUMBA_CPU_FEATURES": f"+{BASIC_FEATURE}"}]
    envs = [{**own, "NUMBA_CACHE_DIR": str(tmp_path), **processor} for processor in processors]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda env: python(job, env=env), envs * 2))
        assert list(pool.map(lambda env: python(job, env=env), envs)) == ["1"] * 3
    # Under one index, two cold processes could both take number 1, and run each other's code.
    assert len(list(tmp_path.rglob("*.nbi"))) == 3
    assert [file.suffixes[-2] for file in tmp_path.rglob("*.nbc")] == [".1"] * 3


def test_an_install_with_nowhere_to_write_works(tmp_path):
    package = tmp_path / "streamscore"
    shutil.copytree(Path(ss.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()  # A file in the folder's place stops root too, unlike permissions.
    env = {**os.environ, "HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    env.pop("NUMBA_CACHE_DIR", None)
    output = python(JOB.format("i8", "f4") + "print(ss.__file__)", env=env, cwd=tmp_path)
    assert output.split("\n") == ["0.75 0.5", str(package / "__init__.py")]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_forking_after_threaded_use_and_saving_at_exit():
    code = """
import atexit, os, signal, numpy as np, streamscore as ss
ss.set_threads(2)
scores = np.random.default_rng(0).random(1_000_000)
m = ss.BinaryMetrics().update(scores > 0.3, scores)
again = lambda: m.copy().update(scores > 0.3, scores) == m + m
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if again() else 1)
print(os.wait()[1])
atexit.register(lambda: print(again()))
"""
    assert python(code).split() == ["0", "True"]


@pytest.mark.parametrize("task", TASKS)
def test_eight_threads_share_one_accumulator(task):
    y, scores = sample(task, 160_000)
    m = make(task, max_bins=512)

    def work(thread):
        mine = np.arange(thread, len(y), 8)
        for row in mine[:200]:
            m.update(y[row], scores[row])
        for index, rows in enumerate(np.array_split(mine[200:], 40)):
            if index % 5:
                m.update(y[rows], scores[rows])
            else:
                m.merge(m.empty().update(y[rows], scores[rows])).report()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert m == m.empty().update(y, scores)


def test_an_interrupted_read_loses_and_repeats_nothing(monkeypatch):
    y, scores = sample("multiclass", 100)
    m, fold, calls = make("multiclass").update(y[:50], scores[:50]), Binner.fold, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return fold(*arguments)

    monkeypatch.setattr(Binner, "fold", interrupted)
    with pytest.raises(KeyboardInterrupt):
        m.roc_auc()
    assert m.update(y[50:], scores[50:]) == m.empty().update(y, scores)


CTRL_C = """
import random, signal, time
import streamscore as ss
from support import make, sample

y, scores = sample("{task}", {rows})
row = (int(y[0]), float(scores[0])) if {rows} == 1 else (y, scores)
once = make("{task}", max_bins=256).update(*row)
signal.signal(signal.SIGALRM, signal.default_int_handler)

def feed():
    global done
    signal.setitimer(signal.ITIMER_REAL, random.uniform(0.001, 0.02))
    while signal.getitimer(signal.ITIMER_REAL)[0]:
        m.update(*row)
        done += 1
    time.sleep(1)  # In case the signal has yet to be handled.

interrupts = 0
for trial in range(60):
    m, done = once.empty(), 0
    try:
        feed()
    except KeyboardInterrupt:  # Python drops one that lands in a finaliser.
        interrupts += 1
    ss.from_bytes(m.to_bytes())  # It checks the sketch against the confusion matrix.
    assert m.rows in (done * once.rows, (done + 1) * once.rows), (done, m.rows)
assert interrupts > 50
print("whole")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs an interval timer")
@pytest.mark.parametrize(
    ("task", "rows"), [("binary", 1), ("binary", 256), ("binary", 50_000), ("multiclass", 5000)]
)
def test_ctrl_c_leaves_each_batch_counted_whole_or_not_at_all(task, rows):
    assert python(CTRL_C.format(task=task, rows=rows), cwd=ROOT / "tests") == "whole"


def test_the_thread_cap_follows_the_environment(monkeypatch):
    monkeypatch.delenv("STREAMSCORE_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert ss.get_threads() == 3
    monkeypatch.setenv("STREAMSCORE_THREADS", "1")
    assert ss.get_threads() == 1
    with pytest.raises(ValueError, match="positive"):
        ss.set_threads(0)


def test_the_library_prints_nothing():
    done = subprocess.run([sys.executable, "-c", JOB.format("i8", "f8")], capture_output=True)
    assert (done.stdout.split(), done.stderr) == ([b"0.75", b"0.5"], b"")


FORK_DURING_UPDATES = """
import os, signal, sys, threading, time
import numpy as np
import streamscore as ss
from support import sample

y, scores = sample("binary", 3000)
group, template = np.arange(3000) % 50, ss.BinaryMetrics(max_bins=64)
plain, grouped = template.empty(), ss.Grouped(template)
rolling, monitor = ss.Rolling(template, 6000), ss.Monitor(template)
alert = ss.Alert(monitor, "f1", "1h", floor=0.1, on_change=lambda _: time.sleep(600))
jobs = [
    lambda: plain.update(y, scores),
    lambda: grouped.update(y, scores, group=group),
    lambda: rolling.update(y, scores),
    lambda: monitor.update(y, scores, group=group),
    alert.check,
]

def repeat(job):
    while True:
        job()

for job in jobs:
    threading.Thread(target=repeat, args=(job,), daemon=True).start()
children = []
for _ in range(8):  # The first forks come while the threads are still compiling.
    time.sleep(0.05)
    if not (child := os.fork()):
        signal.alarm(120)
        states = plain, grouped.total(), rolling.window(), monitor.total()
        whole = all(m.update(y, scores).rows % 3000 == 0 and m.roc_auc() > 0.7 for m in states)
        alert._on_change = id
        os._exit(0 if whole and alert.check() else 1)
    children.append(os.waitpid(child, 0)[1])
print(children, flush=True)
os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_child_forked_while_threads_update_has_whole_batches_and_works():
    assert python(FORK_DURING_UPDATES, cwd=ROOT / "tests") == str([0] * 8)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads as Linux lists them")
def test_changing_the_thread_cap_leaks_no_threads():
    code = """
import os, time, numpy as np, streamscore as ss
scores = np.random.default_rng(0).random(1_000_000)
def threads_after_using(cap):
    ss.set_threads(cap)
    ss.BinaryMetrics().update(scores > 0.3, scores).roc_auc()
    time.sleep(0.2)
    return len(os.listdir("/proc/self/task"))
counts = [threads_after_using(cap) for cap in (2, 3, 4, 5, 6, 2)]
print(counts[-1] - counts[0], max(counts) - counts[0])
"""
    assert python(code).split() == ["0", "4"]


CTRL_C_IN_A_READ = """
import random, signal, time
import streamscore as ss

signal.signal(signal.SIGALRM, signal.default_int_handler)
template = ss.BinaryMetrics()
kinds = [
    (lambda: ss.Grouped(template), ss.Grouped.total, lambda i: {"group": i % 101}),
    (lambda: ss.Monitor(template), ss.Monitor.total, lambda i: {"group": i % 7}),
    (lambda: ss.Rolling(template, 5000), ss.Rolling.window, lambda i: {}),
]
for new, read, place in kinds:
    for trial in range(150):
        target = new()
        for i in range(400):
            target.update(i % 2, 0.3, **place(i))
        try:
            if trial:  # The first one compiles.
                signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-5, -2.5))
                read(target)
                time.sleep(1)  # Until the interrupt, unless it was dropped in a finaliser.
        except KeyboardInterrupt:
            pass
        assert read(target).rows == 400, (target, read(target).rows)
print("whole")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs an interval timer")
def test_ctrl_c_while_single_rows_are_handed_on_neither_loses_nor_repeats_them():
    assert python(CTRL_C_IN_A_READ) == "whole"
