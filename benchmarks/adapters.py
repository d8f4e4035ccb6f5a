"""Each adapter beside its framework's own ROC-AUC and F1, and the engines."""

import functools
import logging
import os
import shutil
import sys
import tempfile
import types

import keras
import lightning
import numpy as np
import pyarrow
import shapes
import torch
import torchmetrics
from pyarrow import parquet
from river import metrics as river_metrics
from sklearn import metrics as sk
from timing import batches, best_time, table

import streamscore as ss
from streamscore.integrations import dask, river, spark
from streamscore.integrations.keras import Metrics
from streamscore.integrations.lightning import EpochMetrics
from streamscore.integrations.torch import all_reduce
from streamscore.integrations.torchmetrics import Metric as TorchMetric
from streamscore.integrations.torchmetrics import Metrics as TorchMetrics
from streamscore.integrations.transformers import ComputeMetrics

NAMES = ["roc_auc", "f1"]
Y, P, _ = shapes.binary("balanced", 256 * 2000, 5)
STEPS = batches(256, torch.from_numpy(Y), torch.from_numpy(P))


def own_torchmetrics(steps=STEPS):
    options = {"task": "binary", "validate_args": False}
    metrics = [torchmetrics.AUROC(thresholds=200, **options), torchmetrics.F1Score(**options)]
    metrics = [metric.to(steps[0][0].device) for metric in metrics]
    for y, p in steps:
        for metric in metrics:
            metric.update(p, y)
    return [float(metric.compute()) for metric in metrics]


def plain_torch(steps=STEPS):
    m = ss.BinaryMetrics()
    for y, p in steps:
        m.update(y, p)
    return m.roc_auc(), m.f1()


def lightning_hooks(trainer):
    callback = EpochMetrics(ss.BinaryMetrics(), NAMES)
    for index, (y, p) in enumerate(STEPS):
        callback.on_validation_batch_end(trainer, None, {"y_true": y, "y_score": p}, None, index)
    return ss.Readout(ss.BinaryMetrics(), NAMES).read(all_reduce(callback._rows("val", 0)))


def transformers_streaming():
    compute = ComputeMetrics(ss.BinaryMetrics(), NAMES)
    for index, (y, p) in enumerate(STEPS, 1):
        compute(types.SimpleNamespace(label_ids=y, predictions=p), index == len(STEPS))


def transformers_own():
    """The Trainer has no metrics: the usual way gathers all rows for scikit-learn."""
    y, p = (torch.cat(column).numpy() for column in zip(*STEPS, strict=True))
    return sk.roc_auc_score(y, p), sk.f1_score(y, p >= 0.5)


def keras_steps(metrics):
    for y, p in STEPS:
        for metric in metrics:
            metric.update_state(y[:, None], p[:, None])
            metric.result()


def river_steps(metric, rows):
    for y, p in rows:
        metric.update(y, p)
    return metric.get()


class Idle(river.Metric):
    """It shows what river's group of metrics costs by itself."""

    def update(self, y_true, y_pred, w=1.0):
        pass


def per_step():
    row = table(
        "Adapters: µs per step of 256 rows",
        "Framework",
        "streamscore",
        "Its own",
        "Ratio",
    )
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    trainer = lightning.Trainer(logger=False, enable_checkpointing=False)
    rows = [
        (bool(y), {False: 1 - p, True: p}) for y, p in zip(Y[:50_000], P.tolist(), strict=False)
    ]
    races = {
        "PyTorch, against torchmetrics": (plain_torch, own_torchmetrics, len(STEPS)),
        "Lightning, against torchmetrics": (
            lambda: lightning_hooks(trainer),
            own_torchmetrics,
            len(STEPS),
        ),
        "Transformers, against scikit-learn at the end": (
            transformers_streaming,
            transformers_own,
            len(STEPS),
        ),
        "Keras, which reads every step": (
            lambda: keras_steps([Metrics(ss.BinaryMetrics(), NAMES)]),
            lambda: keras_steps([keras.metrics.AUC(), keras.metrics.F1Score(threshold=0.5)]),
            len(STEPS),
        ),
        "river, per row": (
            lambda: river_steps(river.ROCAUC() + river.F1(), rows),
            lambda: river_steps(river_metrics.ROCAUC() + river_metrics.F1(), rows),
            len(rows),
        ),
    }
    races["river, per row, if our metrics did nothing"] = (
        lambda: river_steps(Idle() + Idle(), rows),
        *races["river, per row"][1:3],
    )
    if torch.cuda.is_available():
        masks = [
            tuple(torch.from_numpy(a).cuda() for a in shapes.binary("balanced", 2**24)[:2])
        ] * 4
        for name, steps in (
            ("batch 256", [(y.cuda(), p.cuda()) for y, p in STEPS]),
            ("16M-pixel masks", masks),
        ):
            races[f"CUDA, {name}"] = (
                lambda s=steps: plain_torch(s),
                lambda s=steps: own_torchmetrics(s),
                len(steps),
            )
    for name, (ours, theirs, steps) in races.items():
        mine, own = (best_time(job)[0] / steps * 1e6 for job in (ours, theirs))
        row(name, mine, own, f"{own / mine:.1f}x")


def epoch(metric, steps, call):
    """Every step, and then the epoch's value, so that work which was put off is timed too."""
    step = metric if call else metric.update
    for preds, target in steps:
        step(preds, target)
    metric.compute()
    metric.reset()


def drop_in():
    row = table(
        "In place of torchmetrics: µs per step of 256 rows, with the epoch's compute",
        *("Metrics", "update", "torchmetrics", "Ratio", "forward", "torchmetrics", "Ratio"),
    )
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, torchmetrics' threads slow it tenfold.
    torch.manual_seed(0)
    scored = [(p, y.long()) for y, p in STEPS[:500]]
    logits = [(torch.randn(256, 10), torch.randint(10, (256,))) for _ in scored]
    labels = [(z.argmax(dim=1), y) for z, y in logits]
    binary, ten = ss.BinaryMetrics(), ss.MulticlassMetrics(10, score_type="logit")
    own = {
        "accuracy": torchmetrics.Accuracy,
        "precision": torchmetrics.Precision,
        "recall": torchmetrics.Recall,
        "f1": torchmetrics.F1Score,
        "roc_auc": torchmetrics.AUROC,
        "average_precision": torchmetrics.AveragePrecision,
    }
    races = {
        "Binary F1": (binary.empty(ranking=False), ["f1"], scored),
        "Binary ROC-AUC": (binary, ["roc_auc"], scored),
        "Binary, the six usual": (binary, list(own), scored),
        "10 classes, F1 of logits": (ten.empty(ranking=False), ["f1"], logits),
        "10 classes, F1 of labels": (ten.empty(ranking=False), ["f1"], labels),
        "10 classes, ROC-AUC": (ten, ["roc_auc"], logits),
        "10 classes, the six usual": (ten, list(own), logits),
    }
    for title, (template, names, steps) in races.items():
        options = {"task": template.settings.task, "num_classes": 10, "average": "macro"}
        if len(names) == 1:
            both = TorchMetric(template, names[0]), own[names[0]](**options)
        else:
            members = {name: own[name](**options) for name in names}
            both = TorchMetrics(template, names), torchmetrics.MetricCollection(members)
        cells = []
        for call in (False, True):
            jobs = (functools.partial(epoch, metric, steps, call) for metric in both)
            mine, theirs = (best_time(job, budget=1)[0] / len(steps) * 1e6 for job in jobs)
            cells += [mine, theirs, f"{theirs / mine:.1f}x"]
        row(title, *cells)
    torch.set_num_threads(threads)


def engines(folder, rows=4 * 10**6):
    import dask.dataframe as frames

    row = table("Engines: 4M rows of Parquet in 4 files", "Way", "Seconds", "ROC-AUC error")
    y, p, _ = shapes.binary("balanced", rows, 5, np.float64)
    for index, (labels, scores) in enumerate(batches(rows // 4, y, p)):
        parquet.write_table(pyarrow.table({"y": labels, "p": scores}), f"{folder}/{index}.parquet")
    exact = ss.BinaryMetrics(max_bins=None).update(y, p).roc_auc()

    def race(name, job):
        seconds, auc = best_time(job, budget=20, most=3)
        row(name, seconds, f"{abs(auc - exact):.0e}")

    def ours(engine, frame):
        return lambda: engine.evaluate(frame, ss.BinaryMetrics(), label="y", score="p").roc_auc()

    race("`dask.evaluate`, threads", ours(dask, frames.read_parquet(folder)))
    if not shutil.which("java"):
        return
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    config = dict.fromkeys(("spark.driver.bindAddress", "spark.driver.host"), "127.0.0.1")
    config |= {
        "spark.ui.enabled": "false",
        "spark.driver.memory": "6g",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master("local[2]").config(map=config).getOrCreate() as session:
        frame, own = (
            session.read.parquet(folder),
            BinaryClassificationEvaluator(rawPredictionCol="p", labelCol="y"),
        )
        race("`spark.evaluate`, `local[2]`", ours(spark, frame))
        race("`BinaryClassificationEvaluator`", lambda: own.evaluate(frame))


def run():
    per_step()
    drop_in()
    with tempfile.TemporaryDirectory() as folder:
        engines(folder)
