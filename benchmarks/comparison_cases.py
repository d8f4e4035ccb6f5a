"""Pairs of models that are equally good, clustered rows, and DeLong's test from ranks."""

from statistics import NormalDist

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import rankdata

import streamscore as ss


def template(task, classes=5, **options):
    if task == "binary":
        return ss.BinaryMetrics(**options)
    kind = ss.MulticlassMetrics if task == "multiclass" else ss.MultilabelMetrics
    return kind(classes, **options)


def equal_models(rng, task, sizes, classes=5, positives=0.3, separation=1.5, clustering=0.0):
    """Labels, two models' probabilities, and each row's cluster, given the clusters' sizes.

    The models share half of their noise. ``clustering`` is the share of the noise, and of what
    decides the labels, that the rows of a cluster have in common.
    """
    clusters = np.arange(len(sizes)).repeat(sizes)
    shape = () if task == "binary" else (classes,)

    def noise():
        common = rng.normal(size=(len(sizes), *shape))[clusters]
        return clustering**0.5 * common + (1 - clustering) ** 0.5 * rng.normal(size=common.shape)

    if task == "multiclass":
        y = (noise() + np.linspace(0.5, 0, classes)).argmax(axis=1)
        truth = y[:, None] == np.arange(classes)
    else:
        y = truth = noise() < NormalDist().inv_cdf(positives)
    shared = noise()
    logits = [separation * (truth - 0.5) + (shared + noise()) / 2**0.5 for _ in range(2)]
    a, b = (softmax(z, axis=1) if task == "multiclass" else expit(z) for z in logits)
    return y, {"a": a, "b": b}, clusters


def placements(y, scores):
    """For each positive the share of negatives below it, and for each negative the reverse."""
    among_all = rankdata(scores)
    below = [among_all[side] - rankdata(scores[side]) for side in (y, ~y)]
    return below[0] / len(below[1]), 1 - below[1] / len(below[0])


def delong(y, a, b):
    """The difference in ROC-AUC, and its standard error."""
    gaps = [one - other for one, other in zip(placements(y, a), placements(y, b), strict=True)]
    return gaps[0].mean(), sum(gap.var(ddof=1) / len(gap) for gap in gaps) ** 0.5


def _on_some_rows(share):
    return lambda rng, z: z + rng.normal(size=len(z)) * (rng.random(len(z)) < share)


SECOND_MODELS = {
    "Independent noise": lambda rng, z: z + rng.normal(size=len(z)),
    "Noise of 0.01 on every row": lambda rng, z: z + 0.01 * rng.normal(size=len(z)),
    "Noise of 0.001 on every row": lambda rng, z: z + 0.001 * rng.normal(size=len(z)),
    "Differs on one row in 1,000": _on_some_rows(1e-3),
    "Differs on one row in 100,000": _on_some_rows(1e-5),
    "Rescaled, and differs on one row in 1,000": lambda rng, z: _on_some_rows(1e-3)(rng, z) / 2,
}
"""From the first model's logits."""
