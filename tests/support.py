"""Data and strategies that many tests share."""

import contextlib
import html
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import rankdata

import streamscore as ss

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
TASKS = ("binary", "multiclass", "multilabel")


def make(task, classes=3, **options):
    if task == "binary":
        return ss.BinaryMetrics(**options)
    return (ss.MulticlassMetrics if task == "multiclass" else ss.MultilabelMetrics)(
        classes, **options
    )


def sample(task, rows, seed=0, classes=3, separation=1.0):
    """Labels and probabilities from a model that is better than chance."""
    rng = np.random.default_rng(seed)
    if task == "multiclass":
        y = rng.integers(0, classes, rows)
        z = rng.normal(size=(rows, classes))
        z[np.arange(rows), y] += separation
        return y, softmax(z, axis=1)
    y = rng.integers(0, 2, rows if task == "binary" else (rows, classes))
    return y, expit(rng.normal(size=y.shape) + separation * (y - 0.5))


def python(code, *, env=None, cwd=None):
    """Run code in a fresh interpreter and return what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=env, cwd=cwd, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def ranks(scores):
    """Scores in the same order, which scikit-learn accepts even if some were infinite."""
    return rankdata(scores, method="dense")


class Rows(NamedTuple):
    task: str
    score_type: str
    y: np.ndarray
    scores: np.ndarray
    weights: np.ndarray | None

    def accumulate(self, part=slice(None), **options):
        if self.task != "multiclass" and self.score_type == "raw":
            options.setdefault("threshold", 0.0)
        return self.feed(make(self.task, score_type=self.score_type, **options), part)

    def feed(self, m, part=slice(None)):
        weights = None if self.weights is None else self.weights[part]
        return m.update(self.y[part], self.scores[part], sample_weight=weights)


_PROBABILITIES = st.one_of(
    st.floats(0, 1),
    st.floats(0, 1, width=32),
    st.sampled_from([0.0, -0.0, 5e-324, 0.5, 0.7, 1 - 2**-53, 1.0, 1.00001, -0.001]),
)
_REALS = st.one_of(
    st.floats(allow_nan=False),
    st.floats(-4, 4, width=32),
    st.sampled_from([-np.inf, np.inf, -5e-324, 5e-324, 0.0, -0.0, 1.0]),
)
WHOLE_WEIGHTS = st.integers(0, 5).map(float)
ANY_WEIGHTS = st.one_of(st.floats(1e-3, 1e3), WHOLE_WEIGHTS)
SMALL_BINS = st.sampled_from([2, 3, 5, 8, 16])


@st.composite
def rows(draw, tasks=TASKS, weights=WHOLE_WEIGHTS, score_types=("probability", "logit", "raw")):
    """Small awkward data sets: ties, infinities, subnormals and weights of zero."""
    task, score_type = draw(st.sampled_from(tasks)), draw(st.sampled_from(score_types))
    count = draw(st.integers(1, 40))
    pool = draw(
        st.lists(_PROBABILITIES if score_type == "probability" else _REALS, min_size=1, max_size=30)
    )
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = count if task == "binary" else (count, 3)
    smooth = rng.random(shape) if score_type == "probability" else rng.normal(size=shape)
    scores = np.where(
        rng.random(shape) < draw(st.sampled_from([0, 0.5])), smooth, rng.choice(pool, shape)
    )
    y = rng.integers(0, 3, count) if task == "multiclass" else rng.integers(0, 2, shape)
    given = draw(st.none() | st.lists(weights, min_size=count, max_size=count).map(np.array))
    return Rows(task, score_type, y, scores, given)


def load_case_batches(case):
    """The updates of one entry in cases.json."""
    for batch in case["batches"]:
        arguments = {k: batch[k] for k in ("y_true", "y_pred", "sample_weight") if k in batch}
        if "y_score" in batch:
            arguments["y_score"] = np.array(batch["y_score"], dtype=batch.get("dtype", "float64"))
        if "label_dtype" in batch:
            arguments["y_true"] = np.array(batch["y_true"], dtype=batch["label_dtype"])
        repeat = batch.get("repeat", 1)
        if batch.get("tile"):
            yield {name: np.tile(values, repeat) for name, values in arguments.items()}
        else:
            yield from [arguments] * repeat


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        url, timeout=30
    ) as reply:
        return reply.read().decode()


def eventually(condition, seconds=90):
    """Wait for a server that a test has started."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.2)
    raise AssertionError("it never happened")


@contextlib.contextmanager
def tiny_limits(active=True):
    """Sends a few rows down the routes that groups and panes otherwise take only with millions."""
    limits = {
        "accumulators.group_states._WANTED_ROWS": 4,
        "metrics.columns._WORTH_READING": 20,
        "monitoring.panes._LIGHT": 6,
        "monitoring.panes._WANTED_ROWS": 4,
        "state.sets.LONG": 6,
        "state.stack._BLOCK_SIZE": 30,
        "state.store._LARGE_RUN": 12,
        "state.tables._ROWS_PER_THREAD": 3,
        "state.waiting._MOST_BATCHES": 2,
        "state.waiting._ROWS_PER_THREAD": 3,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in limits.items() if active else ():
            patch.setattr(f"streamscore.{name}", value)
        yield


def page_text(page):
    """What a reader sees of a page's HTML, but for its charts, with single spaces."""
    body = re.sub(r"<script.*?</script>", "", page[page.index("<body>") :], flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
