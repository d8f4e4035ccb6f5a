"""Bad input gets a clear error and changes nothing."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TASKS, make, rows, sample

import streamscore as ss

need = pytest.importorskip
P3 = [[0.2, 0.3, 0.5]] * 2


@given(rows(), st.sampled_from(["y", "scores", "weights"]), st.integers(0, 1000))
def test_a_refused_batch_changes_nothing(data, field, where):
    m = data.accumulate(max_bins=4)
    before, row = m.copy(), where % len(data.y)
    data = data._replace(weights=np.ones(len(data.y)) if field == "weights" else None)
    spoiled = getattr(data, field).astype(float)
    spoiled[row] = np.nan
    with pytest.raises(ss.InputError, match=f"NaN at row {row}") as caught:
        data._replace(**{field: spoiled}).feed(m)
    assert m == before
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("task", TASKS)
def test_a_fault_at_the_end_of_a_huge_batch_refuses_all_of_it(task):
    y, scores = sample(task, 1_200_000)
    scores[-1] = 3.5
    m = make(task)
    with pytest.raises(ValueError, match=r"y_score has 3.5 at row 1199999.*\[0, 1\].*score_type"):
        m.update(y, scores)
    assert m == m.empty()


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        ("binary", {"y_true": [0, 1, 2], "y_score": [0.1] * 3}, "2 at row 2.*third label"),
        ("binary", {"y_true": [0, -1], "y_score": [0.1] * 2}, "-1 at row 1.*third label"),
        ("binary", {"y_true": [1, 2], "y_score": [0.1] * 2}, "2 at row 1.*pos_label"),
        ("binary", {"y_true": ["a", "b"], "y_score": [0.1] * 2}, "'a' at row 0.*pos_label"),
        ("binary", {"y_true": np.float32([0.05]), "y_score": [1]}, "0.05 at row 0.*soft"),
        ("binary", {"y_true": [1], "y_pred": [0.7]}, "y_pred has 0.7"),
        ("binary", {"y_true": [1], "y_score": ["0.7"]}, "'0.7'.*must be a number"),
        ("binary", {"y_true": [1], "y_score": [np.inf]}, r"inf.*\[0, 1\]"),
        ("binary", {"y_true": [1]}, "y_score"),
        ("binary", {"y_true": [1, 0], "y_score": 0.5}, "shape"),
        ("binary", {"y_true": [1, 0], "y_score": []}, "shape"),
        (
            "binary",
            {"y_true": [1, 0], "y_score": [[0.5, 0.9]] * 2},
            r"add up to 1.*y_score\[:, 1\]",
        ),
        ("binary", {"y_true": np.ones((2, 3)), "y_score": np.ones((3, 2))}, "shape"),
        ("binary", {"y_true": [1, 0], "y_score": [0.5] * 2, "sample_weight": 2}, "sample_weight"),
        ("binary", {"y_true": 1, "y_score": 0.5, "sample_weight": np.inf}, "sample_weight has inf"),
        ("binary", {"y_true": [[0, 1], [1, 7]], "y_score": np.ones((2, 2))}, "row 1, position 1"),
        ("multiclass", {"y_true": [0, 3], "y_score": P3}, "3 at row 1.*classes are 0, 1, 2"),
        ("multiclass", {"y_true": [0, -1], "y_score": P3}, "-1 at row 1"),
        ("multiclass", {"y_true": [0, 1.5], "y_score": P3}, "1.5 at row 1"),
        ("multiclass", {"y_true": [0, 1], "y_pred": [0, 5]}, "y_pred has 5"),
        ("multiclass", {"y_true": [0, 1], "y_score": [0, 1]}, "y_pred="),
        ("multiclass", {"y_true": [0, 1, 0], "y_score": [0.2, 0.3, 0.5]}, "shape"),
        ("multiclass", {"y_true": [[1, 1, 0], [1, 0, 0]], "y_score": P3}, "one-hot"),
        ("multiclass", {"y_true": [[0.9, 0.1, 0], [1, 0, 0]], "y_score": P3}, "0.9.*one-hot"),
        ("multiclass", {"y_true": np.ones((2, 3)), "y_score": np.ones((2, 3, 3))}, "class_axis"),
        ("multiclass", {"y_true": [0, 1], "y_score": [[0.5, 0.5], P3[0]]}, "differ in length"),
        ("multilabel", {"y_true": [[0, 1, 2]] * 2, "y_score": P3}, "2 at row 0, position 2"),
        ("multilabel", {"y_true": [[0, 1]] * 2, "y_score": P3}, "each of the 3"),
    ],
)
def test_messages_name_the_argument_the_row_and_the_remedy(task, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(task).update(**arguments)


HOLES = {
    "list": lambda a, b: [a, None, b],
    "list with NaN": lambda a, b: [a, float("nan"), b],
    "masked": lambda a, b: np.ma.array([a, a, b], mask=[0, 1, 0]),
    "pandas": lambda a, b: need("pandas").Series([a, None, b]),
    "pandas nullable": lambda a, b: need("pandas").array([a, None, b]),
    "pandas category": lambda a, b: need("pandas").Categorical([a, None, b]),
    "polars": lambda a, b: need("polars").Series([a, None, b]),
    "arrow": lambda a, b: need("pyarrow").array([a, None, b]),
}


@pytest.mark.parametrize("hole", HOLES)
def test_missing_entries_are_never_data(hole):
    for labels in [(1, 1), (True, True), ("yes", "yes")]:
        with pytest.raises(ss.InputError, match=r"y_true .* row 1: a missing value"):
            ss.BinaryMetrics(pos_label=labels[0]).update(HOLES[hole](*labels), [0.1, 0.2, 0.3])
    with pytest.raises(ss.InputError, match=r"y_score .* row 1: a missing value"):
        ss.BinaryMetrics().update([0, 1, 1], HOLES[hole](0.1, 0.2))


@pytest.mark.parametrize("scores", [{0.5}, (x for x in [0.5]), np.array([0.5j]), {1: 0.5}])
def test_what_is_not_an_array_of_real_numbers_is_a_type_error(scores):
    with pytest.raises(TypeError, match="y_score"):
        ss.BinaryMetrics().update([1], scores)


def test_a_third_label_is_caught_across_batches_merges_and_saves():
    a = ss.from_bytes(ss.BinaryMetrics(pos_label="fraud").update(["ok"], [0.1]).to_bytes())
    before = a.copy()
    with pytest.raises(ValueError, match="'OK'"):
        a.update("OK", 0.2)
    with pytest.raises(ValueError, match="'OK'"):
        a.merge(a.empty().update(["OK"], [0.2]))
    assert a == before
    assert a.reset().update("OK", 0.2).rows == 1


def test_a_text_pos_label_does_not_make_every_number_negative():
    with pytest.raises(ValueError, match="pos_label is '1'"):
        ss.BinaryMetrics(pos_label="1").update([1, 1], [0.1, 0.2])


def test_reads_that_the_state_cannot_give_say_why():
    hard = ss.BinaryMetrics().update([0, 1], [0.1, 0.9]).update([1], y_pred=[1])
    with pytest.raises(ValueError, match="y_pred alone"):
        (ss.BinaryMetrics() + hard).roc_curve()
    with pytest.raises(ValueError, match="ranking=False"):
        ss.BinaryMetrics(ranking=False).roc_auc()
    raw = ss.BinaryMetrics(score_type="raw").update([0, 1], [-5, 9])
    with pytest.raises(ValueError, match="threshold="):
        raw.f1()
    with pytest.raises(ValueError, match="'raw'"):
        raw.log_loss()
    with pytest.raises(ValueError, match="average"):
        raw.roc_auc("samples")
    assert (hard.f1(), raw.roc_auc(), raw.at_threshold(0).f1()) == (1, 1, 1)
    assert "roc_auc" not in hard.report()
    assert "f1" not in raw.report()


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("binary", {"score_type": "logits"}, "score_type"),
        ("binary", {"threshold": np.nan}, "NaN"),
        ("binary", {"threshold": 50}, r"\[0, 1\]"),
        ("binary", {"max_bins": 1}, "max_bins"),
        ("binary", {"pos_label": 0.5}, "pos_label"),
        ("binary", {"ignore_label": 1}, "positive label"),
        ("multiclass", {"classes": 1}, "number of classes"),
        ("multiclass", {"classes": 10**9}, "1,000,000"),
        ("multiclass", {"classes": ["a", "a"]}, "distinct"),
        ("multiclass", {"classes": {"a", "b"}}, "order"),
        ("multiclass", {"classes": ["a", 1]}, "all strings"),
        ("multiclass", {"top_k": 4}, "top_k"),
        ("multilabel", {"threshold": [0.5, 0.5]}, "each of the 3"),
    ],
)
def test_bad_settings(task, options, message):
    with pytest.raises(ValueError, match=message):
        make(task, **options)
