"""Saved states round-trip, and anything else is refused."""

import hashlib
import io
import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapes
from hypothesis import given
from hypothesis import strategies as st
from support import ANY_WEIGHTS, SMALL_BINS, TASKS, make, rows, sample

import streamscore as ss
from streamscore.storage import container

pytestmark = pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")


def saved(task="binary", **options):
    return make(task, max_bins=16, **options).update(*sample(task, 60)).to_bytes()


def rewritten(data, change):
    """The state with its header and arrays changed, under a valid checksum."""
    with container.unpacked(data, container.NO_LIMIT) as (header, arrays):
        arrays = {name: values.copy() for name, values in arrays.items()}
    change(header, arrays)
    return container.pack(header, arrays)


def resealed(data):
    return data[:-64] + hashlib.sha256(data[:-64]).hexdigest().encode()


@given(rows(weights=ANY_WEIGHTS), SMALL_BINS | st.none())
def test_bytes_round_trip(data, max_bins):
    m = data.accumulate(max_bins=max_bins)
    loaded = ss.from_bytes(m.to_bytes())
    assert type(loaded) is type(m)
    assert loaded == m
    assert data.feed(loaded) == data.feed(m)


@given(st.sampled_from(TASKS), st.integers(0, 10**6), st.integers(1, 255))
def test_truncated_or_altered_bytes_are_refused(task, where, flip):
    data = bytearray(saved(task))
    where %= len(data)
    with pytest.raises(ss.StateError):
        ss.from_bytes(data[:where])
    data[where] ^= flip
    with pytest.raises(ss.StateError):
        ss.from_bytes(data)


def put(name, index, value):
    def change(header, arrays):
        arrays[name] = arrays[name].astype(type(value))
        arrays[name][index] = value

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=container.VERSION + 1), "upgrade streamscore"),
        (lambda header, _: header["settings"].update(max_bins=4), "max_bins"),
        (lambda header, _: header["settings"].update(classes=10**9, task="multiclass"), "classes"),
        (lambda header, _: header.update(negative=1), "labels coincide"),
        (lambda _, arrays: arrays.pop("bins/keys"), "bins/keys"),
        (put("bins/keys", 0, 2**40), "order"),
        (put("bins/keys", -1, 2**60), "impossible"),
        (put("bins/positives", 3, -1), "negative"),
        (put("bins/positives", 3, np.nan), "finite"),
        (put("bins/positives", 3, 500), "disagree"),
        (put("bins/offsets", 3, 2**50), "outside"),
        (put("bins/shifts", 0, 64), "shift"),
        (put("bins/lengths", 0, 3), "add up"),
        (put("cells/keys", -1, 6), "does not exist"),
        (put("cells/rows", 0, 2**62), "too large"),
    ],
)
def test_inconsistent_states_are_refused_despite_a_valid_checksum(change, message):
    with pytest.raises(ss.StateError, match=message):
        ss.from_bytes(rewritten(saved(), change))


def clustered():
    return make("binary", max_bins=256).update(*shapes.hard("a cluster in a cluster", 3000)[:2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (put("nodes/lengths", 0, 1), "add up"),
        (put("nodes/lows", 3, 0), "order"),
        (put("nodes/lows", -1, 2**63 - 2**52), "impossible"),
        (put("nodes/shifts", 3, 62), "fit its bin"),
        (put("nodes/shifts", 3, -1), "out of range"),
        (put("nodes/weights", 3, 0), "not positive"),
        (put("nodes/weights", 3, 999), "disagree"),
    ],
)
def test_inconsistent_nodes_are_refused(change, message):
    with pytest.raises(ss.StateError, match=message):
        ss.from_bytes(rewritten(clustered().to_bytes(), change))


def test_a_monitor_of_many_classes_and_panes_loads_by_default():
    times, labels = 1.7e9 + np.arange(2016).repeat(3) * 300, np.arange(6048) % 1000
    monitor = ss.Monitor(ss.MulticlassMetrics(1000))
    monitor.update(labels, y_pred=labels, time=times, group=np.tile([1, 2, 3], 2016))
    assert ss.from_bytes(monitor.to_bytes()).total() == monitor.total()


def test_a_state_is_padded_to_earn_the_memory_that_it_needs(monkeypatch):
    grouped = ss.Grouped(ss.MultilabelMetrics(200, ranking=False))
    grouped.update(np.zeros((300, 200)), y_pred=np.ones((300, 200)), group=np.arange(300))
    unpadded = grouped.to_bytes()
    monkeypatch.setattr(container, "_LEAST_ALLOWANCE", 1000)  # So that a small state will do.
    with pytest.raises(ss.StateError, match="max_bytes"):
        ss.from_bytes(unpadded)
    assert ss.from_bytes(grouped.to_bytes()) == grouped


def test_a_small_file_that_asks_for_a_vast_state_is_refused():
    def inflate(header, arrays):
        header["settings"]["classes"] = 100_000
        arrays["facts"] = np.zeros(100_000, int)

    with pytest.raises(ss.StateError, match="max_bytes"):
        ss.from_bytes(rewritten(saved("multilabel", threshold=None, score_type="raw"), inflate))


def test_an_oversized_state_is_refused_before_it_is_unpacked():
    bomb = rewritten(saved(), lambda _, arrays: arrays.update(extra=np.zeros(2_000_000, int)))
    assert len(bomb) < 20_000
    with pytest.raises(ss.StateError, match="max_bytes"):
        ss.from_bytes(bomb, max_bytes=1_000_000)


def test_the_file_is_an_ordinary_zip_with_a_json_header():
    data = saved()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert archive.testzip() is None
        assert json.loads(archive.read("header.json"))["settings"]["max_bins"] == 16
    assert resealed(data) == data


def test_a_failed_save_leaves_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    path, small = tmp_path / "m.state", ss.BinaryMetrics().update(1, 0.5)
    small.save(path)
    large, limits = (
        make("binary").update(*sample("binary", 9000)),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    large.roc_auc()
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match=r"m\.state"):
            large.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ss.load(path) == small
    assert os.listdir(tmp_path) == ["m.state"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_a_state_loads_from_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as writer:
        writer.submit(pipe.write_bytes, saved())
        assert ss.load(pipe) == ss.from_bytes(saved())


def test_a_file_of_another_kind_is_named(tmp_path):
    (tmp_path / "rows.csv").write_text("y,p\n1,0.5\n")
    with pytest.raises(ss.StateError, match=r"rows\.csv: this is not a saved"):
        ss.load(tmp_path / "rows.csv")


@pytest.mark.parametrize("task", TASKS)
def test_state_dict_survives_a_weights_only_load(task, tmp_path):
    torch = pytest.importorskip("torch")
    m, fresh = make(task).update(*sample(task, 60)), make(task).update(*sample(task, 5, 1))
    torch.save({"metrics": m.state_dict()}, tmp_path / "checkpoint.pt")
    fresh.load_state_dict(torch.load(tmp_path / "checkpoint.pt", weights_only=True)["metrics"])
    assert fresh == m


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
def test_the_next_save_clears_what_a_killed_one_left(tmp_path):
    code = """
import os, streamscore as ss
os.fsync = lambda _: os.kill(os.getpid(), 9)
ss.BinaryMetrics().save("m.state")
"""
    for _ in range(2):
        assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert os.listdir(tmp_path)
    ss.BinaryMetrics().save(tmp_path / "m.state")
    assert os.listdir(tmp_path) == ["m.state"]


def test_saves_of_one_file_at_once_all_succeed_and_leave_one_whole(tmp_path):
    states = [make("binary").update(*sample("binary", 50, seed)) for seed in range(8)]
    path = tmp_path / ("é" * 120)

    def save_and_load(m):
        m.save(path)
        return ss.load(path)

    with ThreadPoolExecutor(8) as pool:
        assert all(loaded in states for loaded in pool.map(save_and_load, states * 10))
    assert os.listdir(tmp_path) == [path.name]
