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
