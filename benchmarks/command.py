"""The command line beside pandas and scikit-learn. Times are for the whole process."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow
import shapes
from pyarrow import csv, parquet
from timing import table

import streamscore as ss

ROWS = 50 * 10**6
COMMAND = [sys.executable, "-m", "streamscore"]
PEER = """
import sys, pandas
from sklearn import metrics
rows = (pandas.read_csv if sys.argv[1].endswith("csv") else pandas.read_parquet)(sys.argv[1])
print(metrics.f1_score(rows.y, rows.p >= 0.5), metrics.roc_auc_score(rows.y, rows.p))
print(metrics.average_precision_score(rows.y, rows.p))
"""
# A child starts with its parent's peak memory, so a small parent stands in between.
PEAK = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measured(*command, runs=1):
    """The least seconds, and that run's peak MB."""
    outputs = (subprocess.check_output([sys.executable, "-c", PEAK, *command]) for _ in range(runs))
    return min(tuple(map(float, output.split())) for output in outputs)


def write(path, rows):
    y, p, _ = shapes.binary("balanced", ROWS // 5)
    part = pyarrow.table({"y": y, "p": p})
    with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(
        path, part.schema
    ) as writer:
        for index in range(rows // len(part)):
            writer.write_table(pyarrow.table({"y": y, "p": p * p.dtype.type(1 - index / 1000)}))


def run():
    row = table("Command line", "Work", "Seconds", "Peak MB", "pandas + scikit-learn", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("parquet", "csv"):
            path = Path(folder, f"rows.{suffix}")
            command = [*COMMAND, "eval", path, "--label=y", "--score=p"]
            write(path, ROWS)
            (seconds, peak), own = (
                measured(*command, runs=3),
                measured(sys.executable, "-c", PEER, path),
            )
            row(
                f"50M rows, {suffix}",
                seconds,
                peak,
                f"{own[0]:.1f} s, {own[1]:,.0f} MB",
                f"{own[0] / seconds:.1f}x",
            )
            write(path, 10 * ROWS)
            row(f"500M rows, {suffix}", *measured(*command), "", "")
            path.unlink()

        states = [Path(folder, name) for name in "abc"]
        for seed, path in enumerate(states):
            ss.BinaryMetrics().update(*shapes.binary("balanced", 5000, seed)[:2]).save(path)
        row("`--help`", *measured(*COMMAND, "--help", runs=5), "", "")
        merge = *COMMAND, "merge", *states, "-o", Path(folder, "out")
        row("`merge` of three states of 5,000 rows", *measured(*merge, runs=5), "", "")
