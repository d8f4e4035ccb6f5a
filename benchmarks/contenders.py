"""Each library's way to do the job: F1, ROC-AUC and AP where it offers them.

Peers run with 200 thresholds where they bin, and with their validation off. A contender takes
batches and the number of classes, and returns ROC-AUC, AP (NaN if not offered) and what it holds.
"""

import math

import keras
import numpy as np
import scors
import torchmetrics
from river import metrics as river_metrics
from sklearn import metrics as sk
from timing import whole_job
from torcheval import metrics as torcheval

import streamscore as ss


def streamscore(parts, classes, read_each=False, **options):
    m = ss.MulticlassMetrics(classes, **options) if classes else ss.BinaryMetrics(**options)
    return *whole_job(m, parts, read_each)[1:], m


def streamscore_exact(parts, classes):
    return streamscore(parts, classes, max_bins=None)


def torchmetrics_binned(parts, classes, read_each=False, thresholds=200):
    task = {"task": "multiclass", "num_classes": classes} if classes else {"task": "binary"}
    task["validate_args"] = False
    m = torchmetrics.MetricCollection(
        {
            "f1": torchmetrics.F1Score(**task),
            "auc": torchmetrics.AUROC(thresholds=thresholds, **task),
            "ap": torchmetrics.AveragePrecision(thresholds=thresholds, **task),
        }
    )
    for y, scores in parts:
        m.update(scores, y)
        if read_each:
            m.compute()
    result = m.compute()
    return float(result["auc"]), float(result["ap"]), [m["auc"].metric_state, m["f1"].metric_state]


def torchmetrics_exact(parts, classes):
    return torchmetrics_binned(parts, classes, thresholds=None)


def _torcheval(parts, metrics):
    for y, scores in parts:
        for metric in metrics:
            metric.update(scores, y)
    results = [metric.compute() for metric in metrics]
    return results, [metric.state_dict() for metric in metrics[:2]]


def torcheval_binned(parts, classes):
    """F1 and binned AP. Its binned ROC-AUC keeps every row, and is slower than its exact one."""
    if classes:
        area = torcheval.MulticlassBinnedAUPRC(
            num_classes=classes, threshold=200, optimization="memory"
        )
        f1 = torcheval.MulticlassF1Score(num_classes=classes, average="macro")
    else:
        area, f1 = torcheval.BinaryBinnedAUPRC(threshold=200), torcheval.BinaryF1Score()
    (ap, _), held = _torcheval(parts, [area, f1])
    return math.nan, float(ap), held


def torcheval_exact(parts, classes):
    kind, options = ("Multiclass", {"num_classes": classes}) if classes else ("Binary", {})
    metrics = [getattr(torcheval, kind + name)(**options) for name in ("AUROC", "AUPRC", "F1Score")]
    (auc, ap, _), held = _torcheval(parts, metrics)
    return float(auc), float(ap), held


def keras_auc(parts, classes):
    """ROC-AUC alone, on the torch backend."""
    m = keras.metrics.AUC(num_thresholds=200)
    for y, scores in parts:
        m.update_state(y, scores)
    return float(m.result()), math.nan, [variable.value for variable in m.variables]


def river(parts, classes):
    """F1 and ROC-AUC, which keeps every distinct score."""
    auc, f1 = river_metrics.ROCAUC(), river_metrics.F1()
    for y, score in parts:
        auc.update(y, score)
        f1.update(y, score >= 0.5)
    f1.get()
    return auc.get(), math.nan, []


def _joined(parts):
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def scikit_learn(parts, classes):
    y, scores = _joined(parts)
    sk.f1_score(y, scores >= 0.5)
    return sk.roc_auc_score(y, scores), sk.average_precision_score(y, scores), [y, scores]


def scors_auc(parts, classes):
    """ROC-AUC alone."""
    y, scores = _joined(parts)
    return scors.roc_auc(y.astype(np.uint8), scores), math.nan, [y, scores]


def bare_bincount(parts, classes):
    """Not a library: 200 even bins per label, with no checks and no metrics."""
    counts = np.zeros(402, np.int64)
    for y, scores in parts:
        counts += np.bincount((scores * 200).astype(np.intp) * 2 + y, minlength=402)
    return math.nan, math.nan, [counts]
