"""Run every benchmark, or those named, and print the tables of docs/benchmarks.md."""

import compileall
import gc
import importlib
import importlib.metadata
import os
import platform
import sys
import warnings

import streamscore

SUITES = [
    "peers",
    "everyday",
    "scale",
    "paths",
    "reads",
    "adapters",
    "monitors",
    "store",
    "estimates",
    "comparisons",
    "intervals",
    "findings",
    "pages",
    "command",
]
LIBRARIES = "numpy numba torch torchmetrics torcheval keras river scikit-learn scors duckdb pyspark"

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"No benchmark is called {unknown.pop()}. Choose from: {' '.join(SUITES)}")
    # As pip does on install, so that child processes start as they would for a user.
    compileall.compile_dir(streamscore.__path__[0], quiet=1)
    os.environ["KERAS_BACKEND"] = "torch"
    warnings.simplefilter("ignore")
    versions = (f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES.split())
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {', '.join(versions)}.")
    for suite in sys.argv[1:] or SUITES:
        module = importlib.import_module(suite)
        gc.freeze()  # Or each collection between timings would walk all of the peers' modules.
        module.run()
