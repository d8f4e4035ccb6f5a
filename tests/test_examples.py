"""Every example runs and prints what it promises."""

import importlib.util
import shutil
import subprocess
import sys

import pytest
from support import ROOT

EXAMPLES = {
    "batch_jobs": ("numpy", "300,000"),
    "dask_groups": ("distributed", "200,000"),
    "degrading_model": ("numpy", "fr  firing"),
    "keras_fit": ("keras", "val_roc_auc"),
    "lightning_fit": ("lightning", "macro over 3 of 3"),
    "phishing": ("river", "1,250"),
    "release_page": ("plotly", "in group Lyon on 2025-02-24"),
    "river_progressive": ("river", "roc_auc: 0.95"),
    "spark_ml": ("pyspark", "20,000"),
    "torch_distributed": ("torch", "1,001"),
    "transformers_trainer": ("transformers", "eval_roc_auc"),
}


def test_none_is_left_out():
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path):
    module, expected = EXAMPLES[name]
    if not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed")
    if module == "pyspark" and not shutil.which("java"):
        pytest.skip("Spark needs Java, which is not installed")
    command = [sys.executable, ROOT / "examples" / f"{name}.py"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=200)
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout
