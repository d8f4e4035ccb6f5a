"""Independent jobs that each write a state file, and a last step that merges the files."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import streamscore as ss


def job(shard, folder):
    rng = np.random.default_rng(shard)
    metrics = ss.BinaryMetrics(score_type="logit")
    for _ in range(10):
        labels = rng.random(10_000) < 0.1
        metrics.update(labels, rng.normal(2.0 * labels - 2))
    # One name per shard: a job that is retried replaces its file and cannot count twice.
    metrics.save(folder / f"shard-{shard}.state")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        job(int(sys.argv[1]), Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            for shard in range(3):
                subprocess.run([sys.executable, __file__, str(shard), folder], check=True)
            print(ss.merge(map(ss.load, Path(folder).glob("*.state"))).report())
