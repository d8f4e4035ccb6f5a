"""The metrics that a loop logs."""

import math
import pickle

import pytest
from support import sample

import streamscore as ss

ANIMALS = ss.MulticlassMetrics(3, names=["cat", "dog/fox", "none"], ignore_label=2)


def worst_recall(m):
    return min(m.recall(None)[:2])


def test_names_functions_and_each_class_in_a_list_or_a_dict():
    m = ANIMALS.empty().update(*sample("multiclass", 50))
    cat, dog, _ = m.f1(None)
    for metrics, expected in [
        ("f1/*", {"f1/cat": cat, "f1/dog/fox": dog}),
        (["mcc", worst_recall, "mcc"], {"mcc": m.mcc(), "worst_recall": worst_recall(m)}),
        ({"F": "f1/*", "one": "f1/cat"}, {"F/cat": cat, "F/dog/fox": dog, "one": cat}),
        (None, {name: m.read(name) for name in m.metric_names()}),
    ]:
        readout = pickle.loads(pickle.dumps(ss.Readout(ANIMALS, metrics)))
        assert (readout.names, readout.read(m)) == (list(expected), expected)


def test_an_undefined_metric_is_nan_or_its_worst():
    m = ss.BinaryMetrics(skip_nan=True).update(1, math.nan)
    readout = ss.Readout(m, ["precision", "mcc", "error_rate", "log_loss"])
    assert [math.isnan(value) for value in readout.read(m).values()] == [True] * 4 + [False]
    *bounded, loss, skipped = readout.read(m, undefined="worst").values()
    assert (bounded, skipped) == ([0, 0, 1], 1)
    assert 1e30 < loss < math.inf
    assert list(map(readout.higher_is_better, readout.names)) == [True, True, False, False, None]


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ([lambda m: 0], "no name to log it by"),
        (["f9000x"], "no metric is called"),
        (["f1/owl"], "the classes are .*cat"),
        ({"each": lambda m: m.f1(None)}, "must give one number"),
        ({"f1/cat": "mcc", "f1": "f1/*"}, "two metrics are called 'f1/cat'"),
    ],
)
def test_mistakes_are_named(metrics, message):
    with pytest.raises(ValueError, match=message):
        ss.Readout(ANIMALS, metrics).read(ANIMALS)
