"""Soft labels and NaN scores, which a loop has to ask for."""

import pickle

import numpy as np
import pytest
from support import TASKS, make, sample

import streamscore as ss


@pytest.mark.parametrize("ranking", [True, False])
@pytest.mark.parametrize("rows", [30, 40_000])
@pytest.mark.parametrize("task", TASKS)
def test_rows_with_a_nan_score_are_left_out_and_counted(task, rows, ranking):
    (y, scores), options = sample(task, rows), {"ignore_label": -100, "ranking": ranking}
    y[0], weights = -100, np.where(np.arange(rows) == 7, 0, 2)
    scores.reshape(rows, -1)[::7, -1] = np.nan
    kept, m = np.arange(rows) % 7 > 0, make(task, skip_nan=True, **options)
    assert m.update(y, scores) == make(task, **options).update(y[kept], scores[kept])
    skipped = len(y[::7]) - 1  # The first is padding, and would not have counted.
    assert m.skipped_rows == skipped
    assert m.empty().update(y, scores, sample_weight=weights).skipped_rows == skipped - 1
    restored = m.empty()
    restored.load_state_dict(m.state_dict())
    assert (restored + pickle.loads(pickle.dumps(m))).skipped_rows == 2 * skipped
    assert m.reset().skipped_rows == 0
    with pytest.raises(ss.InputError, match="NaN at row 7"):
        make(task, **options).update(y, scores)


def test_single_rows_and_pairs_of_scores_are_skipped_too():
    m = ss.BinaryMetrics(skip_nan=True).update(1, np.nan).update(1, 0.5)
    m.update([0, 1], [[np.nan, 0.5], [0.1, 0.9]])
    assert (m.rows, m.skipped_rows) == (2, 2)
    with pytest.raises(ss.InputError, match="probabilities lie"):
        m.update([0, 1], [np.nan, 7.0])
    assert m.skipped_rows == 2


def test_a_store_keeps_no_nan_score(tmp_path):
    with ss.LabelJoin(tmp_path / "db", ss.Monitor(ss.BinaryMetrics(skip_nan=True))) as join:
        join.log_predictions(["a", "b"], [np.nan, 0.9])
        join.log_labels(["a", "b"], 1)
    assert join.monitor.total() == ss.BinaryMetrics().update(1, 0.9)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("task", TASKS)
def test_mixup_and_smoothed_labels_count_as_their_largest(task, dtype, rng):
    y, scores = sample(task, 100)
    hard = np.eye(3)[y] if task == "multiclass" else y
    mixed = 0.7 * hard + 0.3 * rng.permutation(hard)
    smoothed = 0.9 * hard + 0.1 / (3 if task == "multiclass" else 2)
    for soft in (mixed.astype(dtype), smoothed.astype(dtype)):
        assert make(task, soft_labels=True).update(soft, scores) == make(task).update(y, scores)
        with pytest.raises(ss.InputError, match="soft_labels=True"):
            make(task).update(soft, scores)
    assert make(task, soft_labels=True).update(y, scores) == make(task).update(y, scores)


def test_soft_labels_that_no_mixing_gives_are_refused():
    binary = ss.BinaryMetrics(soft_labels=True, score_type="logit")
    for m, labels, scores, message in [
        (make("multiclass", soft_labels=True), [[0.9, 0.9, 0]], [[0.2, 0.3, 0.5]], "add up to 1"),
        (make("multiclass", soft_labels=True), [0.5], [[0.2, 0.3, 0.5]], "the classes are"),
        (binary, [1.5], [0.2], "hard classes"),
        (binary, [[0.1, 0.9]] * 3, [[0.0, 2.0]] * 3, "could be one-hot"),
    ]:
        with pytest.raises(ValueError, match=message):
            m.update(labels, scores)
    assert binary.empty(class_axis=1).update([[0.1, 0.9]] * 3, [[0.0, 2.0]] * 3).tp() == 3
