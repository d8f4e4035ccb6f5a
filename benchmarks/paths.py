"""Every way in, beside the plain one: float32 scores and int64 labels in NumPy."""

import numpy as np
import pandas
import polars
import pyarrow
import shapes
import torch
from timing import batches, best_time, table, whole_job

import streamscore as ss

SCORES = 4 * 2**20


def cases(scores_in_all):
    """Name, an empty accumulator, the arrays, and how to wrap each batch of an array."""
    y, p, _ = shapes.binary("rare-event", scores_in_all, 11)
    y = np.maximum(y, np.random.default_rng(1).random(len(y)) < 0.2)
    binary, logits = ss.BinaryMetrics(), np.log(p / (1 - p))
    text, named = np.array(["ok", "fraud"])[y], ss.BinaryMetrics(pos_label="fraud")
    classes, table_of = shapes.multiclass(16, len(y) // 16, 11)
    class_logits = np.log(table_of)
    image = np.ascontiguousarray(table_of.reshape(-1, 16, 16).transpose(0, 2, 1))

    def bfloat16(array):
        return (
            torch.from_numpy(array).bfloat16()
            if array.dtype.kind == "f"
            else torch.from_numpy(array)
        )

    yield "plain", binary, (y, p), None
    yield "float64", binary, (y, p.astype(float)), None
    yield "float16", binary, (y, p.astype("f2")), None
    yield "bfloat16 tensors", binary, (y, p), bfloat16
    yield "tensors", binary, (y, p), torch.from_numpy
    yield "weights", binary, (y, p, np.random.default_rng(2).random(len(y))), None
    yield "logits", ss.BinaryMetrics(score_type="logit"), (y, logits), None
    yield "sorted scores", binary, (y, np.sort(p)), None
    yield "constant scores", binary, (y, np.full_like(p, 0.3)), None
    yield "boolean labels", binary, (y == 1, p), None
    yield "strided", binary, (y, np.repeat(p, 2)[::2]), None
    yield "pandas", binary, (y, p), pandas.Series
    yield "polars", binary, (y, p), polars.Series
    yield "Arrow", binary, (y, p), pyarrow.array
    yield "lists", binary, (y, p), np.ndarray.tolist
    yield "text labels, NumPy", named, (text, p), None
    yield "text labels, Arrow", named, (text, p), pyarrow.array
    yield "`ranking=False`", ss.BinaryMetrics(ranking=False), (y, p), None
    yield "16 classes", ss.MulticlassMetrics(16), (classes, table_of), None
    names = [f"class {i}" for i in range(16)]
    yield (
        "16 named classes",
        ss.MulticlassMetrics(names),
        (np.array(names)[classes], table_of),
        None,
    )
    yield (
        "16 classes, logits",
        ss.MulticlassMetrics(16, score_type="logit"),
        (classes, class_logits),
        None,
    )
    yield (
        "16 classes, `ranking=False`",
        ss.MulticlassMetrics(16, ranking=False),
        (classes, table_of),
        None,
    )
    yield (
        "segmentation, 16 classes",
        ss.MulticlassMetrics(16, class_axis=1),
        (classes.reshape(-1, 16), image),
        None,
    )
    yield "16 labels", ss.MultilabelMetrics(16), (y.reshape(-1, 16), p.reshape(-1, 16)), None


def cost(template, arrays, wrap, scores_per_batch):
    size = max(1, scores_per_batch // arrays[1][0].size)
    parts = [tuple(map(wrap, part)) if wrap else part for part in batches(size, *arrays)]
    seconds, _ = best_time(lambda: whole_job(template.empty(), parts), budget=0.6)
    return seconds / arrays[1].size * 1e9


def run():
    header = "256 scores a batch", "65,536 a batch", "65,536 a batch, ten times the rows"
    row, plain = table("Inputs: ns per score (times the plain path)", "Input", *header), None
    for (name, *small), (_, *large) in zip(cases(SCORES), cases(10 * SCORES), strict=True):
        costs = [cost(*small, 256), cost(*small, 65_536), cost(*large, 65_536)]
        plain = plain or costs
        row(
            name,
            *(f"{mine:.1f} ({mine / base:.1f}x)" for mine, base in zip(costs, plain, strict=True)),
        )
