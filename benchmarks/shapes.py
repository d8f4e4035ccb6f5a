"""Seeded scores in the shapes that real models give. The tests use them too."""

import numpy as np


def _sigmoid(z):
    return 1 / (1 + np.exp(-z))


# name: (score_type, share of positives, scores from a margin and a generator)
SHAPES = {
    "balanced": ("probability", 0.5, lambda z, rng: _sigmoid(z - 0.6)),
    "rare-event": ("probability", 0.002, lambda z, rng: _sigmoid(z - 7)),
    "saturated": ("probability", 0.5, lambda z, rng: _sigmoid(12 * (z - 0.6))),
    "near-one": ("probability", 0.9, lambda z, rng: _sigmoid(z + 8)),
    "narrow": ("probability", 0.5, lambda z, rng: 0.52 + 1e-3 * z),
    "logit": ("logit", 0.3, lambda z, rng: 2 * z - 2),
    "large-logit": ("logit", 0.5, lambda z, rng: 40 + 10 * z),
    "heavy-tailed": ("raw", 0.2, lambda z, rng: np.sinh(3 * z)),
    "rounded": ("probability", 0.5, lambda z, rng: _sigmoid(z - 0.6).round(2)),
    "spiked": (
        "probability",
        0.5,
        lambda z, rng: np.where(rng.random(len(z)) < 0.3, 0.3, _sigmoid(z - 0.6)),
    ),
}


def binary(shape, rows, seed=0, dtype=np.float32):
    """int64 labels, scores, and the score type."""
    score_type, share, transform = SHAPES[shape]
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(np.int64)
    return y, transform(rng.normal(size=rows) + 1.2 * y, rng).astype(dtype), score_type


def multiclass(classes, rows, seed=0, logits=False):
    """int64 labels and float32 probabilities, or logits, of a fairly good model."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, classes, rows)
    z = 2 * rng.standard_normal((rows, classes), np.float32)
    z[np.arange(rows), y] += 2 + np.log(classes) * 0.75
    if logits:
        return y, z
    np.exp(z, out=z)
    z /= z.sum(axis=1, keepdims=True)
    return y, z


def _mix(share, cluster, rest, rng):
    return np.where(rng.random(len(cluster)) < share, cluster, rest)


def _beside_even(share, cluster, rng, low=0, high=1):
    return _mix(share, cluster, rng.uniform(low, high, len(cluster)), rng)


def _cluster_in_a_cluster(z, rng):
    nested = _beside_even(0.5, 0.700005 + 1e-11 * z, rng, 0.7, 0.70001)
    return _beside_even(0.7, nested, rng)


def _every_scale(z, rng):
    """Thirty clusters, each a third as wide and as far from 1.1 as the last."""
    return _beside_even(0.9, 1.1 + 3.0 ** -rng.integers(0, 30, len(z)) * (1 + z / 100), rng, -5, 5)


# The ranking hides in tight clusters, beside scores that are widely spread.
# name: (score_type, share of positives, dtype, scores from a margin and a generator)
HARD_SHAPES = {
    "a cluster": (
        "probability",
        0.3,
        np.float32,
        lambda z, rng: _beside_even(0.8, 0.52 + 1e-5 * z, rng),
    ),
    "a float64 cluster": (
        "probability",
        0.3,
        np.float64,
        lambda z, rng: _beside_even(0.8, 0.52 + 1e-9 * z, rng),
    ),
    "a heavy tie": (
        "probability",
        0.3,
        np.float32,
        lambda z, rng: _mix(0.3, np.full(len(z), 0.3), _sigmoid(z), rng),
    ),
    "near duplicates": (
        "raw",
        0.3,
        np.float32,
        lambda z, rng: _beside_even(0.7, 1 - 1e-5 * np.exp(-z / 2), rng, low=-1),
    ),
    "untrained, then saturated": (
        "probability",
        0.3,
        np.float64,
        lambda z, rng: _mix(0.8, _sigmoid(z / 1000), _sigmoid(rng.normal(0, 60, len(z))), rng),
    ),
    "tiers with a tie-break": (
        "raw",
        0.3,
        np.float64,
        lambda z, rng: _beside_even(0.8, rng.integers(1, 6, len(z)) + 1e-6 * z, rng, high=6),
    ),
    "a cluster in a cluster": ("probability", 0.3, np.float64, _cluster_in_a_cluster),
    "rare events in a cluster": (
        "probability",
        1e-4,
        np.float64,
        lambda z, rng: _beside_even(0.9, 0.01 + 1e-8 * z, rng),
    ),
    "rare events in the top cluster": (
        "probability",
        1e-4,
        np.float64,
        lambda z, rng: _beside_even(0.5, 0.9 + 1e-10 * z**3, rng, high=0.8),
    ),
    "clusters at every scale": ("raw", 0.3, np.float64, _every_scale),
    "times among outliers": (
        "raw",
        0.5,
        np.float64,
        lambda z, rng: _mix(0.6, -1.7e9 + z, np.sinh(rng.normal(0, 100, len(z))), rng),
    ),
    "a thousand ties": (
        "logit",
        0.1,
        np.float32,
        lambda z, rng: _mix(0.8, (z * 150).round() / 149, z, rng),
    ),
}


def hard(shape, rows, seed=0):
    """int64 labels, scores, and the score type."""
    score_type, share, dtype, transform = HARD_SHAPES[shape]
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(np.int64)
    return y, transform(rng.normal(size=rows) + 1.2 * y, rng).astype(dtype), score_type
