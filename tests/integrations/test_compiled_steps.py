"""``update`` inside torch.compile and jax.jit."""

import numpy as np
import pytest
from support import TASKS, make, sample

import streamscore as ss


def batches(task):
    y, scores = sample(task, 400)
    scores = scores.astype("float32")
    return y, scores, list(zip(np.split(y, 20), np.split(scores, 20), strict=True))


@pytest.mark.parametrize("task", TASKS)
def test_torch_compile(task):
    torch = pytest.importorskip("torch")
    torch.compiler.reset()
    (y, scores, parts), graphs = batches(task), []
    m, groups, recent = make(task), ss.Grouped(make(task)), ss.Rolling(make(task), 30)

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def step(labels, outputs):
        outputs = outputs * 1
        m.update(labels, outputs)
        groups.update(labels, outputs, group="all")
        recent.update(labels, outputs)
        return outputs.sum(), m.f1(), m.read("roc_auc")

    for part in parts:
        _, f1, roc_auc = step(*map(torch.tensor, part))
    expected = make(task).update(y, scores)
    assert m == groups["all"] == expected
    assert recent.window() == make(task).update(y[-30:], scores[-30:])
    assert (f1, roc_auc) == (expected.f1(), expected.roc_auc())
    calls = [node.name for graph in graphs for node in graph.graph.nodes if "call" in node.op]
    assert calls == ["outputs", "sum_1"]  # The step's own two, once, and none of ours.


@pytest.mark.parametrize("task", TASKS)
def test_jax_jit(task):
    jax = pytest.importorskip("jax")
    y, scores, parts = batches(task)
    m, monitor, recent = make(task), ss.Monitor(make(task)), ss.Rolling(make(task), 30)

    @jax.jit
    def step(labels, outputs):
        m.update(labels, outputs * 1)
        monitor.update(labels, outputs, group={"split": "train", "row": jax.numpy.arange(20) % 2})
        recent.update(labels, outputs)

    for epoch in range(2):
        m.reset()
        for part in parts:
            step(*part)
        assert m == make(task).update(y, scores)
        assert monitor.total({"row": 1}).rows == 200 * (epoch + 1)
    assert monitor.grouped_by == ("split", "row")
    assert recent.window() == make(task).update(y[-30:], scores[-30:])


def test_jax_scan_grad_and_vmap_count_each_row_once():
    jax = pytest.importorskip("jax")
    y, scores, _ = batches("binary")
    m = ss.BinaryMetrics()

    def loss(outputs, labels):
        m.update(labels, outputs)
        return outputs.sum()

    stacked = scores.reshape(4, -1), y.reshape(4, -1)
    for run in (
        lambda: jax.jit(jax.grad(loss))(scores, y),
        lambda: jax.jit(jax.vmap(loss))(*stacked),
        lambda: jax.lax.scan(lambda _, batch: (None, loss(*batch)), None, stacked),
    ):
        m.reset()
        run()
        assert m == ss.BinaryMetrics().update(y, scores)


def test_a_bad_batch_in_a_jax_step_is_reported_by_the_next_read():
    jax = pytest.importorskip("jax")
    m = ss.BinaryMetrics()
    step = jax.jit(lambda labels, scores: (m.update(labels, scores), scores)[1])
    for score in (0.9, np.nan, 0.8):
        step(np.array([0, 1]), np.array([0.1, score]))
    with pytest.raises(ValueError, match=r"1 of the batches.*y_score has NaN at row 1"):
        m.roc_auc()
    assert (m.rows, m.roc_auc()) == (4, 1)


def test_a_read_inside_a_jax_step_is_refused():
    jax = pytest.importorskip("jax")
    m = ss.BinaryMetrics()
    with pytest.raises(RuntimeError, match="read it outside"):
        jax.jit(lambda labels, scores: m.update(labels, scores).accuracy())(1, 0.9)
