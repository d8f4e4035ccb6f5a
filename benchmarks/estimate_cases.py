"""Simulated services whose mix of rows changes while each score keeps its meaning.

A row has hidden log-odds. Its label follows from those, and the model's score is a distortion of
them, so every model here is miscalibrated. Served rows are harder than the reference's.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

import streamscore as ss

T0 = 1_700_000_000 // 86_400 * 86_400
METRICS = ["accuracy", "f1", "roc_auc", "average_precision"]


class Model(NamedTuple):
    template: ss.Accumulator
    rows: Callable
    """Labels, scores and weights, given a generator, a count and whether they are served."""


def overconfident(z):
    return expit(1.8 * z + 1 + 0.5 * np.sin(1.5 * z))


def binary(score=overconfident, truth=expit, mean=-1.0, move=(-0.4, 0.75), weigh=None, **options):
    def rows(rng, count, served):
        shift, scale = move if served else (0, 1)
        z = rng.normal(mean + shift, 1.6 * scale, count)
        y = rng.random(count) < truth(z)
        return y, score(z), weigh(rng, y, served) if weigh else None

    return Model(ss.BinaryMetrics(**options), rows)


def accurate(classes, gap, mislabelled=0.0):
    """The true class's signal stands ``gap`` deviations above the others', so few rows are wrong.

    Rows that are close calls are served more often.
    """

    def rows(rng, count, served):
        y = rng.integers(classes, size=2 * count + 100 if served else count)
        z = gap * (rng.normal(size=(len(y), classes)) + gap * np.eye(classes)[y])
        if served:
            lead = np.ptp(np.sort(z)[:, -2:], axis=1)
            kept = np.flatnonzero((lead < gap**2 / 2) | (rng.random(len(y)) < 0.6))[:count]
            y, z = y[kept], z[kept]
        y = np.where(rng.random(count) < mislabelled, rng.integers(classes, size=count), y)
        scores = softmax(1.3 * z + np.linspace(-0.4, 0.4, classes), axis=1)
        return y, scores[:, 1] if classes == 2 else scores, None

    return Model(ss.BinaryMetrics() if classes == 2 else ss.MulticlassMetrics(classes), rows)


def multiclass(classes, score_type="probability"):
    def rows(rng, count, served):
        scale, lean = (1.6, -0.1) if served else (2.0, 0.5)
        z = rng.normal(np.linspace(lean, -lean, classes), scale, (count, classes))
        y = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
        scores = 1.7 * z + np.linspace(-0.4, 0.4, classes)
        return y, softmax(scores, axis=1) if score_type == "probability" else scores, None

    return Model(ss.MulticlassMetrics(classes, score_type=score_type), rows)


def multilabel(labels):
    def rows(rng, count, served):
        z = rng.normal(-1.4 if served else -1, 1.2 if served else 1.6, (count, labels))
        own, shared = rng.logistic(size=z.shape), rng.logistic(size=(count, 1))
        y = z > np.where(rng.random(z.shape) < 0.7, shared, own)  # A row's labels go together.
        return y, overconfident(z), None

    return Model(ss.MultilabelMetrics(labels), rows)


def _lognormal(rng, y, served):
    return rng.lognormal(0, 1, len(y))


def _tenth_of_negatives(rng, y, served):
    return None if served else np.where(y, 1.0, 10.0 * (rng.random(len(y)) < 0.1))


def _rates_of_their_own(z):
    return expit(np.round(z) + 0.6 * np.sin(7 * np.round(z)))


RARE = binary(mean=-6, move=(0.3, 0.95), threshold=0.02)
CASES = {  # The model, the reference's rows and the window's.
    "Small reference": (binary(), 300, 10_000),
    "Large reference": (binary(), 30_000, 300),
    "Both large": (binary(), 30_000, 30_000),
    "Rare positives, small reference": (RARE, 4000, 20_000),
    "Rare positives, small window": (RARE, 30_000, 3000),
    "A dozen scores": (binary(lambda z: expit(np.round(z)), _rates_of_their_own), 1000, 5000),
    "Scores of 0 and 1": (
        binary(lambda z: 1.0 * (z > 0), lambda z: 0.1 + 0.7 * (z > 0)),
        500,
        5000,
    ),
    "Noisy labels": (binary(truth=lambda z: 0.05 + 0.8 * expit(2 * z)), 1000, 10_000),
    "Logits": (binary(lambda z: 3 * z - 1, score_type="logit"), 500, 5000),
    "Raw, long-tailed": (
        binary(lambda z: np.exp(1.5 * z), score_type="raw", threshold=0.8),
        500,
        5000,
    ),
    "Log-normal weights": (binary(weigh=_lognormal), 2000, 5000),
    "A tenth of the negatives, weighted": (
        binary(mean=-4, weigh=_tenth_of_negatives, threshold=0.1),
        5000,
        10_000,
    ),
    "`max_bins=64`": (binary(max_bins=64, threshold=0.3), 5000, 5000),
    "A third beyond the reference": (binary(move=(4, 1)), 500, 5000),
    "99% accurate": (accurate(2, 3.4), 500, 5000),
    "99.8% accurate": (accurate(2, 4.2), 1000, 10_000),
    "99% accurate, some mislabelled": (accurate(2, 3.8, 0.01), 1000, 5000),
    "3 classes, small reference": (multiclass(3), 500, 5000),
    "3 classes, large reference": (multiclass(3), 10_000, 500),
    "10 classes, logits": (multiclass(10, "logit"), 2000, 2000),
    "30 classes": (multiclass(30), 3000, 3000),
    "10 classes, 99% accurate": (accurate(10, 4.3), 500, 5000),
    "5 classes, raw": (multiclass(5, "raw"), 1000, 3000),
    "4 labels": (multilabel(4), 1000, 3000),
}


def simulate(case, runs):
    """By run and metric: the estimate less the realised value, and whether the interval held it."""
    model, reference_rows, window_rows = CASES[case]
    metrics = METRICS
    if model.template.settings.task == "multilabel":  # It has no estimate of accuracy.
        metrics = ["hamming_loss", *METRICS[1:]]
    errors, covered = np.empty((2, runs, len(metrics)))
    for run in range(runs):
        rng = np.random.default_rng([zlib.crc32(case.encode()), run])
        y, scores, weights = model.rows(rng, reference_rows, False)
        reference = model.template.empty().update(y, scores, sample_weight=weights)
        y, scores, weights = model.rows(rng, window_rows, True)
        monitor = ss.Monitor(model.template, "1d").observe(scores, sample_weight=weights, time=T0)
        estimate = monitor.estimate("1d", reference)
        realised = model.template.empty().update(y, scores, sample_weight=weights)
        for column, name in enumerate(metrics):
            value, (lower, upper) = realised.read(name), estimate.confidence_interval(name)
            errors[run, column] = estimate.read(name) - value
            covered[run, column] = lower - 1e-9 <= value <= upper + 1e-9
    return errors, covered
