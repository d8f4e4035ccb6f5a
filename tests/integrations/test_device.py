"""The GPU path, run on CPU tensors that say they are elsewhere and count what crosses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL_BINS, TASKS, make, rows, sample

import streamscore as ss

torch = pytest.importorskip("torch")
from streamscore.inputs import device  # noqa: E402


class Remote(torch.Tensor):
    is_cpu = False
    crossed = []  # noqa: RUF012

    def cpu(self):
        Remote.crossed.append(self.numel())
        return self.as_subclass(torch.Tensor)

    def numpy(self, force=False):
        return self.cpu().numpy(force=force)


def remote(values):
    return None if values is None else torch.as_tensor(values).clone().as_subclass(Remote)


@pytest.fixture(autouse=True)
def _nothing_has_crossed():
    Remote.crossed.clear()


@pytest.mark.parametrize("task", TASKS)
def test_small_batches_wait_as_copies_and_cross_together(task):
    y, scores = sample(task, 1000)
    scores = torch.tensor(scores).bfloat16()
    m = make(task)
    for start in range(0, 1000, 50):
        labels, step = y[start : start + 50].copy(), remote(scores[start : start + 50])
        m.update(labels if start % 100 else remote(labels), step.requires_grad_())
        labels[:] = 0
        step.detach().zero_()
    assert Remote.crossed == []
    assert m == make(task).update(y, scores)
    assert len(Remote.crossed) == 2


def test_the_queue_is_bounded():
    m, y, scores = ss.BinaryMetrics(), remote(np.ones(100_000, int)), remote(np.ones(100_000))
    for _ in range(30):
        m.update(y, scores)
    assert 0 < sum(Remote.crossed) < 30 * 200_000
    assert m.rows == 3_000_000


def test_a_bad_batch_found_late_is_named_and_alone_is_lost():
    m = ss.BinaryMetrics()
    for number in range(1, 6):
        m.update(remote([0, 1]), remote([0.25, np.nan if number in (2, 4) else 0.75]))
    with pytest.raises(ValueError, match=r"batch 2 .*NaN at row 1.*batches \[4\]"):
        m.roc_auc()
    assert m == ss.BinaryMetrics().update([0, 1] * 3, [0.25, 0.75] * 3)


@given(rows(), SMALL_BINS, st.sampled_from(["float64", "bfloat16"]), st.booleans(), st.booleans())
def test_shrinking_on_the_device_gives_the_hosts_state(data, max_bins, dtype, hard, ranking):
    y, scores = (torch.tensor(np.concatenate([a] * 16)) for a in (data.y, data.scores))
    given = {"y_pred": y.flip(0)} if hard else {"y_score": scores.to(getattr(torch, dtype))}
    m = make(data.task, score_type=data.score_type, max_bins=max_bins, ranking=ranking)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "LARGE", 1)
        there = m.empty().update(remote(y), **{name: remote(a) for name, a in given.items()})
    assert there == m.update(y, **given)
    assert there.snapshot().facts == m.snapshot().facts


@pytest.mark.parametrize("kind", ["16-bit mask", "hard", "confusion only", "named classes"])
def test_only_distinct_rows_cross_for_a_large_batch(kind, rng):
    y, scores = rng.integers(0, 2, (2, 800, 800)), rng.random((2, 2, 800, 800), "float32")
    y[:, :9] = 255
    options = {"class_axis": 1, "ignore_label": 255, "score_type": "logit", "ranking": False}
    options["loss"] = False
    m, given = ss.MulticlassMetrics(2, **options), {"y_true": y, "y_score": scores}
    if kind == "16-bit mask":
        m, given["y_score"] = ss.BinaryMetrics(ignore_label=255), scores[:, :1].astype("float16")
    elif kind == "hard":
        given = {"y_true": y, "y_pred": scores.argmax(axis=1)}
    elif kind == "named classes":
        m = ss.MulticlassMetrics([1, 0], **options)
    there = m.empty().update(**{name: remote(values) for name, values in given.items()})
    assert there == m.update(**given)
    assert sum(Remote.crossed) < y.size / 10


@pytest.mark.parametrize(
    ("label", "score", "message"), [(2, 0.5, "third label"), (1, 7, r"\[0, 1\]")]
)
def test_a_bad_large_batch_gets_the_usual_error(label, score, message):
    y, scores = sample("binary", 1 << 21)
    scores = scores.round(2)
    y[-1], scores[-1] = label, score
    m = ss.BinaryMetrics()
    with pytest.raises(ValueError, match=f"row {len(y) - 1}.*{message}"):
        m.update(remote(y), remote(scores))
    assert m.rows == 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("count", [256, 2_000_000])
def test_a_real_gpu_gives_the_hosts_state(task, count):
    y, scores = map(torch.tensor, sample(task, count))
    assert make(task).update(y.cuda(), scores.cuda()) == make(task).update(y, scores)


def test_cpu_tensors_are_read_in_place():
    from streamscore.inputs.arrays import column

    for tensor in (torch.rand(8, 2, requires_grad=True)[:, 1], torch.rand(8).bfloat16()):
        assert column("y_score", tensor).values.ctypes.data == tensor.data_ptr()
