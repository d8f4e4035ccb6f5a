"""Labels as people have them: decimals, missing ones, several to ignore, and names to show."""

import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support import TASKS, make, sample

import streamscore as ss

need = pytest.importorskip
ID2LABEL = {2: "owl", 0: "cat", 1: "dog"}

DECIMALS = {
    "list": lambda values: values,
    "fractions": lambda values: list(map(Fraction, values)),
    "pandas": lambda values: need("pandas").Series(values),
    "polars": lambda values: need("polars").Series(values),
    "arrow": lambda values: need("pyarrow").array(values),
}


@pytest.mark.parametrize("container", DECIMALS)
def test_decimals_are_labels_scores_weights_groups_and_times(container):
    def wrap(values):
        return DECIMALS[container]([Decimal(f"{value:.2f}") for value in values])

    y, scores, weights, groups, times = (
        [0, 1, 1],
        [0.3, 0.7, 0.2],
        [1, 2, 0.5],
        [7, 7, 8],
        [1e9] * 3,
    )
    template = ss.BinaryMetrics(threshold=Decimal("0.7"), ignore_label=Decimal(9))
    found = ss.Monitor(template).update(
        wrap(y), wrap(scores), sample_weight=wrap(weights), group=wrap(groups), time=wrap(times)
    )
    assert found == found.empty().update(y, scores, sample_weight=weights, group=groups, time=times)
    assert (found.total().tp(), found.groups()) == (2, [7, 8])
    assert ss.MulticlassMetrics(2).update(wrap(y), y_pred=wrap(y)).accuracy() == 1
    with pytest.raises(ss.InputError, match="soft"):
        template.update(wrap([0.5]), [0.5])


def test_decimal_ids_join_whole_numbers(tmp_path):
    with ss.LabelJoin(tmp_path / "db", ss.Monitor(ss.BinaryMetrics())) as join:
        join.log_predictions([10**25, 2], [0.9, 0.1])
        join.log_labels([Decimal(10**25), Decimal("2.0")], [Decimal(1), Decimal(0)])
        assert join.counts().joined == 2


HOLES = {
    "floats": lambda y, gone: np.where(gone, np.nan, y),
    "float16": lambda y, gone: np.where(gone, np.nan, y).astype("f2"),
    "list": lambda y, gone: np.where(gone, None, y).tolist(),
    "masked": lambda y, gone: np.ma.array(y, mask=gone),
    "pandas nullable": lambda y, gone: need("pandas").DataFrame(
        np.where(gone, None, y), dtype="Int64"
    ),
    "bfloat16": lambda y, gone: need("torch").tensor(np.where(gone, np.nan, y)).bfloat16(),
}


@pytest.mark.parametrize("rows", [60, 40_000])
@pytest.mark.parametrize("hole", HOLES)
@pytest.mark.parametrize("task", TASKS)
def test_nan_as_ignore_label_leaves_missing_labels_out(task, hole, rows, rng):
    y, scores = sample(task, rows, seed=1)
    gone, m = rng.random(y.shape) < 0.3, make(task, ignore_label=np.nan)
    expected = make(task, ignore_label=9)
    for _ in range(2):
        m.update(HOLES[hole](y, gone), scores)
        expected.update(np.where(gone, 9, y), scores)
    assert ss.from_bytes(m.to_bytes()).merge(make(task, ignore_label=float("nan"))) == m
    assert m.report() == expected.report()


@pytest.mark.parametrize("wrap", [list, lambda labels: need("pandas").Categorical(labels)])
def test_missing_text_labels_can_be_ignored_but_not_missing_predictions(wrap):
    m = ss.MulticlassMetrics(["a", "b"], ignore_label=["?", None])
    assert m.update(wrap(["a", None, "?"]), y_pred=wrap(["a", None, "b"])).rows == 1
    with pytest.raises(ss.InputError, match=r"y_pred .* missing"):
        m.update(wrap(["a", "b"]), y_pred=wrap(["a", None]))


@pytest.mark.parametrize("dtype", ["i8", "f4", "O"])
@pytest.mark.parametrize("task", TASKS)
def test_several_ignored_labels(task, dtype, rng):
    y, scores = sample(task, 200, seed=1)
    marks = rng.choice([0, 0, 255, -100], y.shape)
    m, expected = make(task, ignore_label={255, -100}), make(task, ignore_label=9)
    for _ in range(2):
        m.update(np.where(marks, marks, y).astype(dtype), scores)
        expected.update(np.where(marks, 9, y), scores)
    assert m.report() == expected.report()
    assert m.empty(max_bins=9).settings.ignore_label == (-100, 255)
    with pytest.raises(ValueError, match="ignore_label differs"):
        m.merge(make(task, ignore_label=255))


def test_several_ignored_classes_are_in_no_average():
    y, scores = sample("multiclass", 300, classes=4)
    for labels in (y, np.eye(4)[y]):
        m = ss.MulticlassMetrics(4, ignore_label=[0, 3]).update(labels, scores)
        assert (m.rows, m.report()["classes"]) == (np.isin(y, [1, 2]).sum(), 2)


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize(
    "names", [ID2LABEL, json.loads(json.dumps(ID2LABEL)), ["cat", "dog", "owl"]]
)
def test_names_show_wherever_a_class_does(task, names):
    rows = sample(task, 90)
    m, plain = make(task, names=names).update(*rows), make(task).update(*rows)
    m = ss.from_bytes(m.to_bytes())
    assert (m.classes, m.names) == ((0, 1, 2), ("cat", "dog", "owl"))
    assert m.report()["f1/owl"] == m.read("f1/owl") == m.read("f1/2") == plain.read("f1/2")
    assert m.for_class("dog") == m.for_class(1) == plain.for_class(1)
    with pytest.raises(ValueError, match="names differs"):
        m.merge(plain)


def test_a_name_stands_for_its_label_in_rows_and_settings():
    y, scores = sample("multiclass", 50)
    m = ss.MulticlassMetrics(3, names=ID2LABEL, ignore_label="cat")
    assert m.empty().update([ID2LABEL[label] for label in y], scores) == m.update(y, scores)
    assert m.rows == (y != 0).sum()
    thresholds = {"owl": 0.3, "cat": 0.1, "dog": 0.2}
    assert make("multilabel", names=ID2LABEL, threshold=thresholds).settings.threshold == (
        0.1,
        0.2,
        0.3,
    )

    binary = ss.BinaryMetrics(names=["fraud", "ok"], pos_label="fraud")
    assert binary.empty().update(["ok", "fraud"], [0.2, 0.9]) == binary.update([1, 0], [0.2, 0.9])
    assert binary.accuracy() == 1
    assert binary.empty(ignore_label="ok").update(["ok", 1, "fraud"], [0.5] * 3).rows == 1
    with pytest.raises(ss.InputError, match="'fraud' and 'ok'"):
        binary.empty().update(["fine"], [0.1])


def test_a_name_that_two_classes_share_gains_their_labels():
    assert make("multiclass", names=["crane", "owl", "crane"]).names == (
        "crane (0)",
        "owl",
        "crane (2)",
    )


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("multiclass", {"names": ["a", "b"]}, "each of the labels"),
        ("multiclass", {"names": {"cat": 0, "dog": 1, "owl": 2}}, "each of the labels"),
        ("multiclass", {"classes": ["a", "b"], "names": ["b", "a"]}, "label of another"),
        ("binary", {"names": ["no", "yes"], "pos_label": "maybe"}, "one of the names"),
        ("binary", {"ignore_label": [-1, 1]}, "positive label"),
    ],
)
def test_bad_names_and_ignored_labels(task, options, message):
    with pytest.raises(ValueError, match=message):
        make(task, **options)
