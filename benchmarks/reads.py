"""Reads, merges and saves of full sketches, and how long a new process takes to start."""

import os
import subprocess
import sys
import tempfile

import shapes
from timing import best_time, table

import streamscore as ss

READS = """f1() roc_auc() roc_auc_bounds() average_precision_bounds() roc_auc(max_fpr=0.1) report()
    roc_curve() precision_recall_curve(max_points=500) at_threshold(0.3).f1() best_threshold()
    best_threshold('recall',min_precision=0.8) ks_statistic() equal_error_rate() lift(0.1)
    log_loss() brier_score() calibration_error() confidence_interval('roc_auc')
    confidence_interval('average_precision') confidence_interval('f1') to_bytes()"""

FIRST_RESULT = """
import time, numpy
start = time.perf_counter()
import streamscore as ss
imported = time.perf_counter()
scores = numpy.random.default_rng(0).random({rows})
ss.BinaryMetrics().update(scores > 0.3, scores).report()
print(imported - start, time.perf_counter() - imported)
"""


def full(seed):
    return ss.BinaryMetrics().update(*shapes.binary("balanced", 10**6, seed)[:2])


def run():
    m, row = full(0), table("Reads of a full binary sketch", "Read", "ms")
    data = m.to_bytes()
    for read in READS.split():
        fresh = [ss.from_bytes(data) for _ in range(15)]  # So that nothing is remembered.
        call = eval(f"lambda m: m.{read}")
        row(f"`{read}`", best_time(lambda: call(fresh.pop()), most=15)[0] * 1e3)  # noqa: B023
    row(
        f"`from_bytes()` of {len(data) / 1e3:.0f} KB",
        best_time(lambda: ss.from_bytes(data))[0] * 1e3,
    )
    states = [full(seed) for seed in range(40)] * 25
    row("`merge()` of 1,000 such states", best_time(lambda: ss.merge(states))[0] * 1e3)

    row = table(
        "Starting a process",
        "First update",
        "Import after NumPy, ms",
        "First result, cached, s",
        "Nothing cached, s",
    )
    for rows in (100, 10**6):
        with tempfile.TemporaryDirectory() as cache:
            command, env = (
                [sys.executable, "-c", FIRST_RESULT.format(rows=rows)],
                {**os.environ, "NUMBA_CACHE_DIR": cache},
            )
            cold, *warm = (
                list(map(float, subprocess.check_output(command, env=env).split()))
                for _ in range(4)
            )
        row(f"{rows:,} rows", min(w[0] for w in warm) * 1e3, min(w[1] for w in warm), cold[1])
