"""The GPU path: on CPU tensors that say they are elsewhere, and on CUDA where there is one."""

import itertools
import math
import threading
import warnings
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL_BINS, TASKS, make, rows, sample

import streamscore as ss

torch = pytest.importorskip("torch")
from streamscore.inputs import shrinking, summaries  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
T0 = 1_700_000_100
MB = 1 << 20
WAITING_CALLS = {"unique", "nonzero", "bincount", "item", "tolist", "__bool__", "__int__"}
"""Beside a transfer, those that make the host wait for a CUDA device."""


class Ledger:
    """What the pretended device has been asked to do."""

    def __init__(self):
        self.crossed, self.waits, self.held, self.peak = [], 0, 0, 0
        self.allocations, self.has_room = itertools.count(), lambda number, size: True

    def allocate(self, storage):
        size = storage.nbytes()
        if not self.has_room(next(self.allocations), size):
            raise torch.cuda.OutOfMemoryError
        self.held += size
        self.peak = max(self.peak, self.held)
        weakref.finalize(storage, lambda: setattr(self, "held", self.held - size))


class Remote(torch.Tensor):
    is_cpu = False
    ledger = Ledger()

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        cls.ledger.waits += function.__name__ in WAITING_CALLS
        with torch._C.DisableTorchFunctionSubclass():
            given = {a.untyped_storage().data_ptr() for a in args if torch.is_tensor(a)}
            for made in result if isinstance(result, tuple) else [result]:
                if torch.is_tensor(made) and made.untyped_storage().data_ptr() not in given:
                    cls.ledger.allocate(made.untyped_storage())
        return result

    def cpu(self):
        packed = self.contiguous()
        Remote.ledger.crossed.append(self.numel())
        Remote.ledger.waits += 1
        return packed.as_subclass(torch.Tensor).clone()

    def numpy(self, force=False):
        return self.cpu().numpy(force=force)


def remote(values):
    return torch.as_tensor(values).clone().as_subclass(Remote)


def on_cuda(values):
    return torch.as_tensor(values).cuda()


@pytest.fixture(scope="module", params=[remote, pytest.param(on_cuda, marks=needs_cuda)])
def there(request):
    """Puts an array on the device."""
    return request.param


@pytest.fixture(autouse=True)
def ledger():
    Remote.ledger = Ledger()
    return Remote.ledger


def shrink_everything(patch, counting=True):
    """Sends a few rows down the routes of large batches, in several windows."""
    patch.setattr(shrinking, "_LEAST_ENTRIES", 1)
    patch.setattr(shrinking, "_LEAST_CLASSES", 1)
    patch.setattr(shrinking, "_LEAST_SHRINKAGE", 1)
    patch.setattr(shrinking, "_LEAST_ROWS_TO_COUNT", 1 if counting else math.inf)
    patch.setattr(shrinking, "_ROWS_AT_ONCE", 100)
    patch.setattr(summaries, "_SCORES_AT_ONCE", 70)


@pytest.fixture(params=["counted", "row by row"])
def _shrinking(request, monkeypatch):
    shrink_everything(monkeypatch, request.param == "counted")


def assert_same(mine, hosts):
    """Equal, but for the last digits of a loss that torch has worked out."""
    ours, theirs = mine.snapshot(), hosts.snapshot()
    assert (ours.facts, ours.bins) == (theirs.facts, theirs.bins)
    assert ours.cells.table() == theirs.cells.table()
    assert mine.skipped_rows == hosts.skipped_rows
    if mine.settings.task != "multiclass" or not mine.settings.sums_losses:
        assert mine == hosts
    elif not (theirs.facts.unscored or theirs.facts.unnormalised):
        assert mine.log_loss() == pytest.approx(hosts.log_loss(), rel=1e-6, abs=1e-6, nan_ok=True)


def masks(rng, classes=9, shape=(3, 12, 11)):
    """Labels with some ignored, and logits with their classes second."""
    y = rng.integers(0, classes, shape)
    y[:, 0] = 255
    return y, rng.standard_normal((shape[0], classes, *shape[1:]), "float32")


def for_masks(classes=9, **options):
    usual = {"class_axis": 1, "ignore_label": 255, "score_type": "logit", "ranking": False}
    return ss.MulticlassMetrics(classes, **usual | options)


@pytest.mark.parametrize("task", TASKS)
def test_small_batches_wait_as_copies_and_cross_together(task, ledger):
    y, scores = sample(task, 1000)
    scores = torch.tensor(scores).bfloat16()
    m = make(task)
    for start in range(0, 1000, 50):
        labels, step = y[start : start + 50].copy(), remote(scores[start : start + 50])
        m.update(labels if start % 100 else remote(labels), step.requires_grad_())
        labels[:] = 0
        step.detach().zero_()
    assert ledger.waits == 0
    assert m == make(task).update(y, scores)
    assert ledger.waits == 2


def test_the_queue_is_bounded(ledger):
    m, y, scores = ss.BinaryMetrics(), remote(np.ones(100_000, int)), remote(np.ones(100_000))
    for _ in range(50):
        m.update(y, scores)
    assert 0 < sum(ledger.crossed) < 50 * 200_000
    assert m.rows == 5_000_000
    assert ledger.peak < 64 * MB
    assert ledger.held == 0


def test_a_bad_batch_found_late_is_named_and_alone_is_lost(there):
    m = ss.BinaryMetrics()
    for number in range(1, 6):
        m.update(there([0, 1]), there([0.25, np.nan if number in (2, 4) else 0.75]))
    with pytest.raises(ValueError, match=r"batch 2 .*NaN at row 1.*batches \[4\]"):
        m.roc_auc()
    assert m == ss.BinaryMetrics().update([0, 1] * 3, [0.25, 0.75] * 3)


@given(
    rows(),
    SMALL_BINS,
    st.sampled_from(["float64", "float32", "float16", "bfloat16"]),
    st.tuples(*[st.booleans()] * 5),
)
def test_shrinking_on_the_device_gives_the_hosts_state(there, data, max_bins, dtype, choices):
    hard, ranking, counting, top_k, weighted = choices
    y, scores = (torch.tensor(np.concatenate([a] * 4)) for a in (data.y, data.scores))
    given = {"y_pred": y.flip(0)} if hard else {"y_score": scores.to(getattr(torch, dtype))}
    if weighted:
        given["sample_weight"] = torch.arange(len(y)) % 3
    options = {"top_k": 2} if top_k and data.task == "multiclass" else {}
    m = make(data.task, score_type=data.score_type, max_bins=max_bins, ranking=ranking, **options)
    with pytest.MonkeyPatch.context() as patch:
        shrink_everything(patch, counting)
        mine = m.empty().update(there(y), **{name: there(a) for name, a in given.items()})
    assert_same(mine, m.update(y, **given))


@pytest.mark.usefixtures("_shrinking")
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("score_type", ["logit", "probability"])
@pytest.mark.parametrize("top_k", [None, 3])
def test_rows_that_shrink_keep_their_loss_and_rank(there, rng, dtype, score_type, top_k):
    y, scores = map(torch.tensor, masks(rng))
    scores = (scores if score_type == "logit" else scores.softmax(1)).to(dtype)
    m = for_masks(score_type=score_type, top_k=top_k)
    # A slice, as a language model's shift makes, and one of the modes that a loop may be in.
    with torch.inference_mode():
        mine = m.empty().update(there(y)[:, :-1], there(scores)[:, :, :-1])
    assert_same(mine, m.update(y[:, :-1], scores[:, :, :-1]))
    assert mine.perplexity() == pytest.approx(m.perplexity(), rel=1e-6)


@pytest.mark.usefixtures("_shrinking")
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_every_nan_row_is_skipped_and_counted(there, rng, task):
    y, scores = masks(rng)
    scores[:, 4, :3] = np.nan  # A third of them are ignored anyway.
    m = for_masks(skip_nan=True)
    if task == "binary":
        m = ss.BinaryMetrics(score_type="logit", ignore_label=255, skip_nan=True, ranking=False)
        y, scores = np.where(y == 255, y, y % 2), scores[:, 4].round()
    mine = m.empty().update(there(y), there(scores))
    assert_same(mine, m.update(y, scores))
    assert mine.skipped_rows == 66


@pytest.mark.usefixtures("_shrinking")
@pytest.mark.parametrize("task", TASKS)
def test_soft_labels_count_as_on_the_host(there, task):
    y, scores = sample(task, 300)
    soft = (np.eye(3)[y] * 0.7 + 0.1 if task == "multiclass" else y * 0.8 + 0.1).astype("float32")
    m, scores = make(task, soft_labels=True, ranking=False), scores.astype("float16")
    assert_same(m.empty().update(there(soft), there(scores)), m.update(y, scores))


@pytest.mark.usefixtures("_shrinking")
@pytest.mark.parametrize(
    ("label", "score"), [(1, np.nan), (1, 7.0), (1, -3.0), (9, 0.1), (2**32 + 1, 0.1), (-1, 0.1)]
)
def test_a_bad_row_that_has_shrunk_gets_the_hosts_error(there, rng, label, score):
    y, scores = masks(rng)
    scores = torch.tensor(scores).softmax(1).numpy()
    y[2, 5, 7], scores[2, 3, 5, 7] = label, score
    m = for_masks(score_type="probability")
    with pytest.raises(ss.InputError) as hosts:
        m.update(y, scores)
    with pytest.raises(ValueError, match="left out") as mine:
        m.update(there(y), there(scores)).accuracy()
    assert str(mine.value.__cause__) == str(hosts.value)
    assert m.rows == 0


@pytest.mark.parametrize(
    ("label", "score", "message"), [(2, 0.5, "third label"), (1, 7, r"\[0, 1\]")]
)
def test_a_bad_large_batch_gets_the_usual_error(there, label, score, message):
    y, scores = sample("binary", 3 << 20)
    scores = scores.round(2).astype("float32")
    y[-1], scores[-1] = label, score
    m = ss.BinaryMetrics()
    with pytest.raises(ss.InputError, match=f"row {len(y) - 1}.*{message}"):
        m.update(there(y), there(scores))
    assert m.rows == 0


LARGE = {"16-bit mask": 4, "hard": 4, "mask logits": 4, "named classes": 4, "tokens": 0}
"""The waits that an update of each kind may take: two for each window of rows that are counted."""


def large(kind, rng):
    if kind == "tokens":
        y, scores = rng.integers(0, 5000, (4, 1000)), rng.random((4, 1000, 5000), "float32")
        return for_masks(5000, class_axis=-1, top_k=5), {"y_true": y, "y_score": scores}
    y, scores = masks(rng, 2, (4, 1024, 1024))
    if kind == "16-bit mask":
        half = scores[:, :1].astype("float16")
        return ss.BinaryMetrics(ignore_label=255, score_type="logit"), {
            "y_true": y,
            "y_score": half,
        }
    if kind == "hard":
        return for_masks(2), {"y_true": y, "y_pred": scores.argmax(axis=1)}
    m = for_masks([1, 0], loss=False) if kind == "named classes" else for_masks(2)
    return m, {"y_true": y, "y_score": scores}


@pytest.mark.parametrize("kind", LARGE)
def test_a_large_batch_takes_little_scratch_few_waits_and_a_small_transfer(kind, rng, ledger):
    m, given = large(kind, rng)
    mine = m.empty().update(**{name: remote(values) for name, values in given.items()})
    assert ledger.waits == LARGE[kind]
    assert_same(mine, m.update(**given))
    assert sum(ledger.crossed) < sum(values.size for values in given.values()) / 10
    assert 0 < ledger.peak < 200 * MB


@needs_cuda
@pytest.mark.parametrize("kind", LARGE)
def test_cuda_agrees_on_the_scratch_and_the_waits(kind, rng):
    m, given = large(kind, rng)
    tensors = {name: on_cuda(values) for name, values in given.items()}
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            mine = m.empty().update(**tensors)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(w.message) for w in caught) <= LARGE[kind]
    assert torch.cuda.max_memory_allocated() - before < 200 * MB
    assert_same(mine, m.update(**given))


@pytest.mark.usefixtures("_shrinking")
@pytest.mark.parametrize("ranking", [False, True])
def test_memory_may_run_out_at_any_allocation(rng, ledger, ranking):
    y, scores = masks(rng, shape=(2, 3, 4))
    expected = for_masks(ranking=ranking).update(y, scores).update(y[:, 1:], scores[:, :, 1:])
    y, scores = remote(y), remote(scores)
    for failing in itertools.count():
        ledger.allocations, ledger.has_room = itertools.count(), lambda n, _, at=failing: n != at
        mine = expected.empty().update(y, scores).update(y[:, 1:], scores[:, :, 1:])
        assert_same(mine, expected)
        if next(ledger.allocations) <= failing:
            break
    assert failing > 3


def test_a_full_device_sends_a_tensor_with_gaps_in_pieces(rng, ledger):
    y, scores = masks(rng)
    given = remote(y)[:, 1:], remote(scores)[:, :, 1:]
    ledger.has_room = lambda _, size: False
    assert for_masks().update(*given) == for_masks().update(y[:, 1:], scores[:, :, 1:])


@needs_cuda
def test_a_really_full_gpu_loses_nothing(rng):
    m, given = large("tokens", rng)
    y, scores = on_cuda(given["y_true"])[:, 1:], on_cuda(given["y_score"])[:, :-1]
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(y.device).total_memory
    before = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + MB) / total)
    try:
        mine = m.empty().update(y, scores)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert mine == m.update(given["y_true"][:, 1:], given["y_score"][:, :-1])


class PretendedCuda:
    """Stands in for the streams of ``torch.cuda``."""

    class Stream:
        device = torch.device("cpu")

        def __init__(self):
            self.awaited = []

        def wait_stream(self, other):
            assert Remote.ledger.crossed == []
            self.awaited.append(other)

        def synchronize(self):
            Remote.ledger.crossed.append(None)

    def __init__(self, patch):
        self.stream, self.is_capturing = self.Stream(), False
        patch.setattr(Remote, "is_cuda", True)
        patch.setattr(torch.cuda, "current_stream", lambda device: self.stream)
        patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: self.is_capturing)


def test_a_read_waits_for_every_stream_that_made_a_copy(monkeypatch):
    cuda, m = PretendedCuda(monkeypatch), ss.BinaryMetrics()
    *writers, reader = (cuda.Stream() for _ in range(3))
    for cuda.stream in writers:
        m.update(remote([0, 1]), remote([0.25, 0.75]))
    cuda.stream = reader
    assert m.rows == 4
    assert set(reader.awaited) == set(writers)


@needs_cuda
def test_a_batch_from_a_busy_stream_is_read_only_once_it_is_there():
    y, scores = map(on_cuda, sample("binary", 1000))
    side = torch.cuda.Stream()
    for power in (1, 2, 3):  # The first time, loading kernels makes the host wait anyway.
        expected = ss.BinaryMetrics().update(y.cpu(), (scores**power).cpu())
        m, found = ss.BinaryMetrics(), []
        with torch.cuda.stream(side):
            torch.cuda._sleep(500_000_000)
            m.update(y, scores**power)
        assert power == 1 or not side.query()
        reader = threading.Thread(target=lambda m=m, found=found: found.append(m.copy()))
        reader.start()
        reader.join()
        assert found == [expected]


def test_graph_capture_is_refused_and_loses_no_earlier_batch(monkeypatch):
    cuda, given = PretendedCuda(monkeypatch), (remote([0, 1]), remote([0.25, 0.75]))
    m = ss.BinaryMetrics().update(*given)
    cuda.is_capturing = True
    for call in (lambda: m.update(*given), m.f1):
        with pytest.raises(RuntimeError, match=r"CUDA graph.*after each replay"):
            call()
    cuda.is_capturing = False
    assert m.rows == 2


@needs_cuda
def test_a_real_capture_is_refused_and_its_replays_can_be_counted():
    y, logits, graph = on_cuda([0, 1]), on_cuda([-1.0, 1.0]), torch.cuda.CUDAGraph()
    m = ss.BinaryMetrics()
    with torch.cuda.graph(graph):
        scores = logits.sigmoid()
        with pytest.raises(RuntimeError, match="CUDA graph"):
            m.update(y, scores)
    for _ in range(3):
        graph.replay()
        m.update(y, scores)
        logits.neg_()
    assert m.confusion_matrix().tolist() == [[2, 1], [1, 2]]


@pytest.mark.parametrize("task", TASKS)
def test_groups_wait_on_the_device_with_their_keys(there, task, ledger):
    (y, scores), mine, hosts = sample(task, 200), ss.Grouped(make(task)), ss.Grouped(make(task))
    for part in np.split(np.arange(200), 10):
        names = ["fr", "jp"] * 10
        hosts.update(y[part], scores[part], group={"user": part % 7, "country": names})
        keys = {"user": there(part % 7), "country": names}
        mine.update(there(y[part]), there(scores[part]), group=keys)
        keys["user"].zero_()
        names[0] = "changed"
    assert mine.grouped_by == ("user", "country")
    assert mine == hosts
    assert ledger.waits <= 5


@pytest.mark.usefixtures("_shrinking")
def test_groups_monitors_and_rolling_windows_take_rows_that_have_shrunk(there, rng):
    y, scores = masks(rng)
    for new, extra, total in [
        (lambda: ss.Grouped(for_masks()), {"group": ["a", "b", "a"]}, lambda g: g["a"]),
        (lambda: ss.Monitor(for_masks()), {"group": [1, 2, 1], "time": T0}, lambda m: m.total(1)),
        (lambda: ss.Rolling(for_masks(), 500), {}, ss.Rolling.window),
    ]:
        mine, hosts = new(), new()
        for _ in range(2):
            mine.update(there(y), there(scores), **extra)
            hosts.update(y, scores, **extra)
        assert_same(total(mine), total(hosts))


def test_a_monitors_waiting_batches_keep_the_time_at_which_they_came(there, ledger):
    now, (y, scores) = [T0], sample("binary", 20)
    mine, hosts = (ss.Monitor(ss.BinaryMetrics(), keep="1h", clock=lambda: now[0]) for _ in "ab")
    for step in range(40):
        time = None if step % 2 else now[0] - 3000  # By the end, such a row would be late.
        mine.update(there(y), there(scores), time=time)
        hosts.update(y, scores, time=time)
        for monitor in (mine, hosts) if step == 10 else ():
            monitor.observe(scores)
        for monitor in (mine, hosts) if step == 20 else ():
            monitor.update(1, 0.5)
        now[0] += 200
    assert ledger.waits <= 4
    assert mine == hosts
    assert mine.late_rows == hosts.late_rows == 0


def test_host_rows_do_not_overtake_a_rolling_windows_waiting_ones(there):
    recent = ss.Rolling(ss.BinaryMetrics(), 2).update([0, 1], [0.5, 0.5])
    for newest in [(1, 0.75), ([1], [0.75])]:
        recent.update(there([1, 1, 0]), there([0.125, 0.125, 0.25])).update(*newest)
        assert recent.window() == ss.BinaryMetrics().update([0, 1], [0.25, 0.75])


def test_a_bad_waiting_batch_costs_no_later_one(there):
    monitor = ss.Monitor(ss.BinaryMetrics())
    monitor.update(there([0, 1]), there([0.5, np.nan])).update([0, 1], [0.25, 0.75])
    with pytest.raises(ValueError, match="device batch 1"):
        monitor.total()
    assert monitor.rows == 2


def test_a_tensor_without_values_is_refused_at_once():
    m = ss.BinaryMetrics()
    with pytest.raises(NotImplementedError):
        m.update([0, 1], torch.empty(2, device="meta"))
    assert m.rows == 0


@needs_cuda
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("count", [256, 2_000_000])
def test_a_real_gpu_gives_the_hosts_state(task, count):
    y, scores = map(torch.tensor, sample(task, count))
    assert make(task).update(y.cuda(), scores.cuda()) == make(task).update(y, scores)


def test_cpu_tensors_are_read_in_place():
    from streamscore.inputs.arrays import column

    for tensor in (torch.rand(8, 2, requires_grad=True)[:, 1], torch.rand(8).bfloat16()):
        assert column("y_score", tensor).values.ctypes.data == tensor.data_ptr()
