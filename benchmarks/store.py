"""The shared store: single calls and batches, while it is empty and while many entries wait."""

import os
import tempfile
import threading
import time

import numpy as np
import postgres
from timing import batches, table

import streamscore as ss

WAITING = 10_000_000
PAIRS, CALLS = 1_000_000, 5000
rng = np.random.default_rng(0)


def random_ids(count):
    """As UUIDs are, so that no two neighbours share a page of any index."""
    digits = rng.bytes(16 * count).hex()
    return [digits[start : start + 32] for start in range(0, len(digits), 32)]


def single_calls(join):
    """This process's CPU time for each prediction, matching included, and the calls' wall times."""
    ids, waits, start = random_ids(CALLS), [], time.process_time()
    for name in ids:
        before = time.perf_counter()
        join.log_predictions(name, 0.3, group={"country": "fr"})
        waits.append(time.perf_counter() - before)
    join.counts()
    return (time.process_time() - start) / CALLS * 1e6, np.array(waits) * 1e6


def pairs_per_second(join, ids):
    """From the first call until the monitor has counted the last pair."""
    scores, before = rng.random(len(ids)), join.monitor.rows
    parts = batches(10_000, ids, rng.random(len(ids)) < scores, scores)
    start = time.perf_counter()
    for names, _, some_scores in parts:
        join.log_predictions(names, some_scores)
    for names, labels, _ in parts:
        join.log_labels(names, labels)
    assert join.monitor.rows == before + len(ids)
    return len(ids) / (time.perf_counter() - start)


def longest_call_in_a_round(join, store):
    """In milliseconds, while another thread expires every entry and saves a checkpoint."""
    other = ss.LabelJoin(store, wait="1s")
    upkeep, waits = threading.Thread(target=other.checkpoint), []
    upkeep.start()
    while upkeep.is_alive():
        start = time.perf_counter()
        join.log_predictions(random_ids(1)[0], 0.3)
        waits.append(time.perf_counter() - start)
        time.sleep(0.001)
    assert join.counts().expired_predictions >= WAITING
    return max(waits) * 1e3


def measure(row, name, store):
    with ss.LabelJoin(store, ss.Monitor(ss.BinaryMetrics()), checkpoint_every="1d") as join:
        pairs_per_second(join, random_ids(20_000))  # Compiles.
        time.sleep(2)  # For the first round of upkeep.
        for waiting in (0, WAITING):
            while join.counts().waiting_predictions < waiting:
                join.log_predictions(random_ids(PAIRS), rng.random(PAIRS))
            single_calls(join)  # SQLite's log is overwritten, once it has grown.
            cpu, waits = single_calls(join)
            rising = np.arange(PAIRS) + waiting
            rates = (pairs_per_second(join, ids) for ids in (random_ids(PAIRS), rising))
            row(name, f"{waiting:,}", cpu, *np.percentile(waits, [50, 99]), *rates)
        return longest_call_in_a_round(join, store)


def run():
    row = table(
        "The shared store",
        *("Database", "Entries waiting", "One prediction, µs of CPU", "Median wait, µs"),
        *("99th percentile, µs", "Pairs/s, random ids", "Pairs/s, rising ids"),
    )
    with tempfile.TemporaryDirectory() as folder:
        longest = {"SQLite": measure(row, "SQLite", os.path.join(folder, "labels.db"))}
    if postgres.programs() is None:
        print("\nThe PostgreSQL server is not installed.")
    else:
        with postgres.running() as server:
            longest["PostgreSQL"] = measure(row, "PostgreSQL", server.new_database())
    row = table("While 14 million entries expire", "Database", "The longest call, ms")
    for name, milliseconds in longest.items():
        row(name, milliseconds)
