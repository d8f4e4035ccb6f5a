"""The confusion matrix."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..accumulators.accumulator import Accumulator
from ..accumulators.multiclass import MulticlassMetrics
from ..accumulators.multilabel import MultilabelMetrics
from ..formulas.confusion import ratio
from ..kernels.types import Array
from .chart import Axis, Matrix

MOST_CLASSES = 300
SHADING_POWER = 0.5
"""Shading by a share's square root keeps scattered mistakes visible beside a strong diagonal."""
MOST_ANNOTATED = 12


def confusion_matrix(m: Accumulator) -> Matrix:
    """Of very many classes, the most frequent. A multilabel task gets a row per label."""
    if isinstance(m, MulticlassMetrics):
        support, names = m.tp() + m.fn(), m.names
        shown = _most_frequent(support)
        place = np.full(len(support), -1)
        place[shown] = np.arange(len(shown))
        true, predicted, found = m.confusion_pairs()
        counts = np.zeros((len(shown) + 1,) * 2)  # The last row and column take what is not shown.
        counts[place[true], place[predicted]] = found
        counts = counts[:-1, :-1]
        return _square([names[i] for i in shown], counts, ratio(counts, support[shown, None]))
    counts = m.confusion_matrix()
    shares = ratio(counts, counts.sum(axis=-1, keepdims=True))
    if not isinstance(m, MultilabelMetrics):
        return _square(_binary_names(m), counts, shares)
    shown, names = _most_frequent(m.tp() + m.fn()), m.names
    return Matrix(
        Axis("", names=["TN", "FP", "FN", "TP"]),
        Axis("Label", names=[names[i] for i in shown]),
        counts.reshape(-1, 4)[shown],
        shares.reshape(-1, 4)[shown],
        is_annotated=len(shown) <= MOST_ANNOTATED,
    )


def _square(names: Sequence[str], counts: Array, shares: Array) -> Matrix:
    x, y = Axis("Predicted", names=names), Axis("True", names=names)
    return Matrix(x, y, counts, shares, is_annotated=len(names) <= MOST_ANNOTATED)


def _binary_names(m: Accumulator) -> Sequence[str]:
    names = m.settings.names or ("negative", "positive")
    return names[::-1] if m.settings.names and m.settings.positive == 0 else names


def _most_frequent(support: Array) -> Array:
    return np.sort(np.argsort(-support, kind="stable")[:MOST_CLASSES])
