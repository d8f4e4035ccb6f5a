"""Published values, and scikit-learn's, on real predictions scored in shards and merged."""

import re

import numpy as np
import pytest

import streamscore as ss

FILES = [
    "asah.csv",
    "two_class_example.csv",
    "hpc_cv.parquet",
    "rocr_hiv.csv",
    "imdb_sentiment.parquet",
    "mnist.parquet",
    "ecg_multilabel.csv",
    "nab_twitter.parquet",
]


def score(real, name, frame=None, column=None, weighted=False, label=None, **options):
    entry, frame = real.manifest[name], real.read(name) if frame is None else frame
    options["score_type"] = "probability" if entry["scores_are_probabilities"] else "raw"
    if entry["task"] == "binary":
        m = ss.BinaryMetrics(pos_label=entry["pos_label"], **options)
        column = column or entry["score_columns"][0]
    else:
        kind = ss.MulticlassMetrics if entry["task"] == "multiclass" else ss.MultilabelMetrics
        m, column = kind(entry["class_order"], **options), entry["score_columns"]
    shards = [m.empty() for _ in range(3)]
    for index, start in enumerate(range(0, len(frame), 97)):
        part = frame[start : start + 97]
        weights = part["weight"] if weighted else None
        shards[index % 3].update(
            part[label or entry["label_column"]], part[column], sample_weight=weights
        )
    return sum(shards)


@pytest.mark.parametrize("name", FILES)
def test_scikit_learns_values(real, name):
    expected = real.manifest[name]["sklearn"]
    for column, values in expected.get("by_score_column", {None: expected}).items():
        m = score(real, name, column=column)
        for metric in {"roc_auc", "average_precision", "accuracy", "f1"} & values.keys():
            assert getattr(m, metric)() == pytest.approx(values[metric], abs=1e-12)


@pytest.mark.parametrize("name", ["two_class_example.csv", "hpc_cv.parquet"])
def test_yardsticks_values(real, name):
    states = {weighted: score(real, name, weighted=weighted) for weighted in (False, True)}
    published = {k: v for k, v in real.published(name).items() if "hand_till" not in k}
    assert len(published) > 15
    for key, expected in published.items():
        metric, average, weighted = re.fullmatch(
            r"(.+?)(?:_(macro|micro|weighted))?(\[sample_weight\])?", key
        ).groups()
        m, options = states[bool(weighted)], {"average": average} if average else {}
        if metric == "f0.5":
            metric, options = "fbeta", {"beta": 0.5, **options}
        value = getattr(m, {"kappa": "cohen_kappa"}.get(metric, metric))(**options)
        assert value == pytest.approx(expected, abs=1e-12), key


def test_procs_values(real):
    frame, published = real.read("asah.csv"), real.published("asah.csv")
    women = score(real, "asah.csv", frame[frame.gender == "Female"], "ndka")
    assert women.roc_auc() == pytest.approx(published.pop("roc_auc[ndka,gender=Female]"), abs=1e-9)
    for key, expected in published.items():
        metric, column = key.rstrip("]").split("[")
        m = score(real, "asah.csv", column=column)
        interval = m.confidence_interval("roc_auc", method="delong")
        value = {
            "roc_auc": m.roc_auc(),
            "delong_var": ((interval[1] - interval[0]) / 2 / 1.959963984540054) ** 2,
            "delong_ci95": interval,
            "partial_auc_fpr_0_0.1_raw": m.roc_auc(max_fpr=0.1, standardized=False),
            "partial_auc_fpr_0_0.1_mcclish": m.roc_auc(max_fpr=0.1),
        }[metric]
        assert value == pytest.approx(expected, abs=5e-5 if key == "delong_ci95[s100b]" else 1e-12)


def test_the_ecg_papers_table(real):
    published = real.published("ecg_multilabel.csv")
    thresholds = np.nextafter(list(published["thresholds (score > t)"].values()), 1)
    m = score(real, "ecg_multilabel.csv", threshold=thresholds)
    for metric in ("precision", "recall", "specificity", "f1"):
        expected = list(published[metric].values())
        assert getattr(m, metric)(None) == pytest.approx(expected, abs=5.01e-4)
    for label, cells in published["confusion"].items():
        assert {cell: getattr(m.for_class(label), cell)() for cell in cells} == cells


def test_nabs_counts_by_series(real):
    name = "nab_twitter.parquet"
    frame, (published,) = real.read(name), real.published(name).values()
    for series, rows in frame[~frame.probation.astype(bool)].groupby("series"):
        m = score(real, name, rows, label="label", threshold=0.5421876907348634)
        assert {cell: getattr(m, cell)() for cell in published[series]} == published[series]
    windows = score(real, name, label="label")
    for metric, expected in real.manifest[name]["sklearn"]["with_window_label"].items():
        assert getattr(windows, metric)() == pytest.approx(expected, abs=1e-12)
