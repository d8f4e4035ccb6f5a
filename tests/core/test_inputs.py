"""Every way to give the same rows leads to the same state."""

import enum

import numpy as np
import pytest
from support import TASKS, make, sample

import streamscore as ss

need = pytest.importorskip


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def frame_or(series, frame):
    return lambda a: series(a) if a.ndim == 1 else frame({f"c{i}": c for i, c in enumerate(a.T)})


def with_grad(array):
    tensor = need("torch").tensor(array)
    return tensor.requires_grad_() if tensor.is_floating_point() else tensor


CONTAINERS = {
    "list": lambda a: a.tolist(),
    "tuple of rows": tuple,
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "long double": lambda a: a.astype(np.longdouble),
    "float16": lambda a: a.astype(np.float16),
    "object": lambda a: a.astype(object),
    "masked": np.ma.masked_invalid,
    "pandas": lambda a: frame_or(need("pandas").Series, need("pandas").DataFrame)(a),
    "pandas nullable": lambda a: CONTAINERS["pandas"](a).convert_dtypes(),
    "pandas lists": lambda a: need("pandas").Series(a.tolist()),
    "polars": lambda a: frame_or(need("polars").Series, need("polars").DataFrame)(a),
    "polars lists": lambda a: need("polars").Series(a.tolist()),
    "arrow": lambda a: frame_or(need("pyarrow").array, need("pyarrow").table)(a),
    "arrow chunks": lambda a: need("pyarrow").chunked_array([a[:7].tolist(), a[7:].tolist()]),
    "arrow slice": lambda a: need("pyarrow").array(a[:3].tolist() + a.tolist())[3:],
    "torch": lambda a: need("torch").tensor(a),
    "torch grad": with_grad,
    "torch rows": lambda a: list(with_grad(a)),
    "torch bfloat16": lambda a: need("torch").tensor(a).bfloat16(),
    "torch strided": lambda a: need("torch").tensor(np.repeat(a, 2, axis=0))[::2],
    "jax": lambda a: need("jax.numpy").asarray(a),
    "jax bfloat16": lambda a: need("jax.numpy").asarray(a, dtype="bfloat16"),
}


@pytest.mark.filterwarnings("ignore:os.fork")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(task, container):
    y, scores = sample(task, 50)
    scores, weights = (scores * 64).round() / 64, np.arange(50.0) % 3  # Exact in bfloat16.
    wrap, m, expected = CONTAINERS[container], make(task), make(task)
    for _ in range(2):  # The second time round, short cuts apply.
        m.update(wrap(y), wrap(scores)).update(wrap(y), wrap(scores), sample_weight=wrap(weights))
        for given in (np.ones(50), weights):
            expected.update(y, scores, sample_weight=given)
    assert m == expected


TEXT = {
    "list": list,
    "numpy": np.array,
    "bytes": lambda labels: np.array(labels, "S"),
    "object": lambda labels: np.array(labels, object),
    "enum": lambda labels: [enum.StrEnum("Kind", "a bb c")[label] for label in labels],
    "pandas": lambda labels: need("pandas").Series(labels),
    "pandas category": lambda labels: need("pandas").Series(labels, dtype="category"),
    "polars": lambda labels: need("polars").Series(labels),
    "polars category": lambda labels: (
        need("polars").Series(labels).cast(need("polars").Categorical)
    ),
    "arrow": lambda labels: need("pyarrow").array(labels),
    "arrow dictionary": lambda labels: need("pyarrow").chunked_array(
        [need("pyarrow").array(part).dictionary_encode() for part in (labels[:5], labels[5:])]
    ),
}


@pytest.mark.parametrize("container", TEXT)
def test_text_labels(container):
    wrap, names = TEXT[container], np.array(["c", "a", "bb"])
    y, scores = sample("multiclass", 50)
    m = ss.MulticlassMetrics(names).update(wrap(names[y].tolist()), scores)
    assert (m.confusion_matrix() == make("multiclass").update(y, scores).confusion_matrix()).all()
    binary = ss.BinaryMetrics(pos_label="a", ignore_label="bb")
    binary.update(wrap(names[y].tolist()), scores[:, 1])
    assert binary.report() == ss.BinaryMetrics().update(y[y < 2], scores[y < 2, 1]).report()


@pytest.mark.parametrize("dtype", ["bool", "u1", "i1", "i2", "u4", "u8", "f4"])
def test_label_dtypes(dtype):
    y, scores = sample("binary", 50)
    m = ss.BinaryMetrics().update(y.astype(dtype), scores).update(y.astype(dtype), scores)
    assert m == ss.BinaryMetrics().update(np.tile(y, 2), np.tile(scores, 2))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("python", [False, True])
def test_one_row_at_a_time(task, python):
    y, scores = sample(task, 10_000 if task == "binary" else 300)
    m = make(task)
    for row in zip(*((y.tolist(), scores.tolist()) if python else (y, scores)), strict=True):
        m.update(*row)
    assert m == make(task).update(y, scores)


def test_mixed_dtypes_and_weights_in_one_stream():
    y, scores = sample("binary", 60)
    scores[:20] = scores[:20].astype("float32")
    m = ss.BinaryMetrics().update(y[:10], scores[:10].astype("float32"))
    m.update(y[20:30], scores[20:30]).update(y[10:20], scores[10:20].astype("float32"))
    m.update(y[30:40], scores[30:40], sample_weight=np.ones(10)).update(y[40:], scores[40:])
    assert m == ss.BinaryMetrics().update(y, scores)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "bfloat16"])
@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.7, 0.9])
def test_a_score_meets_the_threshold_that_it_was_written_as(dtype, threshold):
    torch = need("torch")
    scores = torch.tensor([threshold, threshold - 0.01], dtype=getattr(torch, dtype))
    m = ss.BinaryMetrics(threshold=threshold).update([1, 1], scores).update(torch.ones(2), scores)
    assert m.tp() == m.at_threshold(threshold).tp() == 2 * (scores >= threshold).sum() == 2


@pytest.mark.parametrize("shape", [(2, 5, 4), (3, 700, 600), (1, 1100, 1000)])
def test_masks_and_segmentation(shape, rng):
    y, scores = rng.integers(0, 2, shape), rng.random((shape[0], 2, *shape[1:]), "float32")
    y[:, 0] = 255
    kept, flat = y.ravel() != 255, np.moveaxis(scores, 1, -1).reshape(-1, 2)
    m = ss.MulticlassMetrics(2, class_axis=1, ignore_label=255)
    assert m.empty().update(y[:, None], scores) == m.update(y.ravel()[kept], flat[kept])
    binary = ss.BinaryMetrics(ignore_label=255)
    assert binary.empty().update(y, scores[:, 1:]) == binary.update(y.ravel()[kept], flat[kept, 1])
    hard = m.empty().update(y, y_pred=scores.argmax(axis=1))
    assert (hard.confusion_matrix() == m.confusion_matrix()).all()


@pytest.mark.parametrize("classes", [3, 2000])
@pytest.mark.parametrize("order", ["<", ">"])
def test_many_rows_of_text_labels(classes, order, rng):
    names, y = np.array([f"é{i}" for i in range(classes)]), rng.integers(0, classes, 9000)
    text = names.astype(f"{order}U6")
    m = ss.MulticlassMetrics(names).update(text[y], y_pred=text[y // 2])
    assert m.f1() == ss.MulticlassMetrics(classes).update(y, y_pred=y // 2).f1()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_small_batches_of_masks_and_names_equal_one_large_batch(task, axis, rng):
    (y, scores), weights = sample(task, 60_000), rng.integers(0, 3, 60_000)
    names = np.array(["a", "b", "c"])
    m = {
        "binary": ss.BinaryMetrics(pos_label="b", ignore_label="c"),
        "multiclass": ss.MulticlassMetrics(names, ignore_label="c", class_axis=axis),
        "multilabel": ss.MultilabelMetrics(names, class_axis=axis),
    }[task]
    y = y if task == "multilabel" else names[np.where(rng.random(len(y)) < 0.1, 2, y)]

    def masks(array):
        array = array.reshape(-1, 4, 5, *array.shape[1:])
        return np.moveaxis(array, -1, axis) if array.ndim > 3 else array

    whole = m.empty().update(masks(y), masks(scores), sample_weight=masks(weights))
    for parts in zip(*(np.split(array, 100) for array in (y, scores, weights)), strict=True):
        m.update(*map(masks, parts[:2]), sample_weight=masks(parts[2]))
    assert m == whole


def _unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)


@pytest.mark.parametrize("writeable", [True, False])
@pytest.mark.parametrize(
    "relaid",
    [lambda a: a.astype(a.dtype.newbyteorder()), lambda a: a.repeat(2)[::2], _unaligned],
    ids=["swapped", "strided", "unaligned"],
)
def test_a_run_of_like_batches_may_end_in_one_laid_out_otherwise(relaid, writeable):
    (y, scores), m = sample("binary", 20), ss.BinaryMetrics(score_type="raw")
    for pair in [(y, scores)] * 4 + [(y, relaid(scores)), (y, scores), (relaid(y), scores)]:
        for array in pair:
            array.flags.writeable &= writeable
        m.update(*pair)
    assert m == m.empty().update(np.tile(y, 7), np.tile(scores, 7))


def test_one_hot_rows():
    y, scores = sample("multiclass", 50)
    m, hot, predicted = make("multiclass"), np.eye(3), scores.argmax(axis=1)
    assert m.empty().update(hot[y], scores) == m.empty().update(y, scores)
    hard = m.empty().update(y, y_pred=predicted)
    assert m.empty().update(hot[y], y_pred=predicted) == hard
    assert m.empty().update(hot[y], y_pred=hot[predicted]) == hard


def test_frame_columns_are_matched_to_classes_by_name():
    y, scores = sample("multiclass", 50)
    frame = need("pandas").DataFrame(scores, columns=["a", "b", "c"])
    m, labels = ss.MulticlassMetrics(["a", "b", "c"]), np.array(["a", "b", "c"])[y]
    assert m.empty().update(labels, frame[["c", "a", "b"]]) == m.update(labels, scores)


def test_numbered_columns_rows_and_thresholds_are_matched_by_name_too():
    pandas, m = need("pandas"), ss.MulticlassMetrics([1, 2, 3])
    frame = pandas.DataFrame({3: [0, 1.0], 1: [1.0, 0], 2: [0, 0.0]})
    m.update([1, 3], frame).update([1, 3], frame.rename(columns=str))
    m.update(1, frame.rename(columns=str).iloc[0]).update([2], pandas.DataFrame([[0, 1.0, 0]]))
    m.update([3], pandas.DataFrame([[1.0, 0, 0]], columns=range(3, 0, -1)))
    assert (m.rows, m.accuracy()) == (7, 1)
    with pytest.raises(ValueError, match="name all of it"):
        m.update([1, 3], frame.rename(columns={2: "other"}))
    labels = ss.MultilabelMetrics(["a", "b"], threshold=pandas.Series({"b": 0.7, "a": 0.9}))
    labels.update([[0, 1]], pandas.DataFrame([[0.7, 0.7]], dtype="Float32"))
    assert labels.accuracy() == 1


def test_two_columns_of_hard_labels_are_not_guessed_to_be_one_hot():
    rows = np.eye(2)
    with pytest.raises(ValueError, match="class_axis"):
        ss.MulticlassMetrics(2).update(rows, y_pred=rows)
    assert ss.MulticlassMetrics(2, class_axis=1).update(rows, y_pred=rows).rows == 2


def test_numbered_classes_need_not_start_at_zero():
    y, scores = sample("multiclass", 80, classes=6)
    names = np.array([7, -2, 30, 4, 5, 1])
    m = ss.MulticlassMetrics(names).update(names[y], scores)
    assert (m.f1(None) == make("multiclass", 6).update(y, scores).f1(None)).all()


def test_y_pred_decides_the_matrix_and_scores_the_ranking():
    m = ss.BinaryMetrics().update([0, 1, 1], [0.1, 0.2, 0.3], y_pred=[1, 1, 0])
    assert m.confusion_matrix().tolist() == [[0, 1], [1, 1]]
    assert m.roc_auc() == 1


@pytest.mark.parametrize("task", TASKS)
def test_rows_that_do_not_count_change_nothing_whatever_they_hold(task):
    y, scores = sample(task, 4)
    m = make(task, ignore_label=-100).update([], [])
    m.update(np.full_like(y, -100), scores * np.nan, sample_weight=[0.5] * 4)
    m.update(np.full_like(y, -100), y_pred=y + 9)
    m.update(y + 7, scores + 7, sample_weight=np.zeros(4))
    assert m == m.empty()


def test_an_ignored_multilabel_entry_leaves_the_rest_of_its_row():
    m = ss.MultilabelMetrics(2, ignore_label=-1)
    m.update([[1, -1], [0, 1], [-1, -1]], [[0.9, 0.9], [0.9, 0.9], [0.9, 0.9]])
    assert (m.rows, m.subset_accuracy(), m.hamming_loss()) == (2, 0.5, 1 / 3)


@pytest.mark.parametrize("task", TASKS)
def test_the_callers_arrays_are_neither_kept_nor_changed(task):
    given = (*sample(task, 50), np.full(50, 2.0))
    y, scores, weights = (array.copy() for array in given)
    m = make(task).update(y, scores, sample_weight=weights).update(y, scores)
    np.testing.assert_equal((y, scores, weights), given)
    y[:], scores[:], weights[:] = 0, 0, 7
    assert m == make(task).update(*given[:2], sample_weight=given[2]).update(*given[:2])
