"""The confusion matrix as a heat map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from .. import Accumulator, MulticlassMetrics
from ..accumulators.report import format_value
from ..formulas.confusion import ratio
from ..kernels.types import Array
from .canvas import axes, literal, name_ticks

_MOST_CLASSES = 200
_MOST_ANNOTATED = 12


def confusion_matrix(m: Accumulator, *, ax: Axes | None = None) -> Axes:
    """Counts, coloured by their share of the true class so that rare classes show.

    Of more than 200 classes, the 200 most frequent are drawn. A multilabel task gets a row per
    label.
    """
    ax = axes(ax, "Predicted", "True", grid=False)
    rows: Sequence[str]
    columns: Sequence[str]
    if isinstance(m, MulticlassMetrics):
        support = m.tp() + m.fn()
        shown = _most_frequent(support)
        place = np.full(len(support), -1)
        place[shown] = np.arange(len(shown))
        true, predicted, found = m.confusion_pairs()
        counts = np.zeros((len(shown) + 1,) * 2)  # The last row and column take what is not shown.
        counts[place[true], place[predicted]] = found
        counts = counts[:-1, :-1]
        shares = ratio(counts, support[shown, None])
        rows = columns = [m.names[i] for i in shown]
    else:
        counts = m.confusion_matrix()
        shares = ratio(counts, counts.sum(axis=-1, keepdims=True))
        rows = columns = _binary_names(m)
        if m.settings.task == "multilabel":
            shown = _most_frequent(m.tp() + m.fn())
            counts, shares = counts.reshape(-1, 4)[shown], shares.reshape(-1, 4)[shown]
            rows, columns = [cast(Any, m).names[i] for i in shown], ["TN", "FP", "FN", "TP"]
            ax.set(xlabel="", ylabel="Label")

    # A square root keeps scattered mistakes visible beside a strong diagonal.
    image = ax.imshow(shares, "Blues", PowerNorm(0.5, 0, 1), aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of the true class")
    for axis, names in ((ax.xaxis, columns), (ax.yaxis, rows)):
        name_ticks(axis, list(map(literal, names)))
    if sum(len(str(name)) for name in columns) > 40:
        ax.tick_params("x", rotation=90)
    if len(rows) <= _MOST_ANNOTATED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.4 else "black"
            size = "medium" if len(columns) < 7 else "x-small"
            text = format_value("rows", count)
            ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    return ax


def _binary_names(m: Accumulator) -> Sequence[str]:
    names = m.settings.names or ("negative", "positive")
    return names[::-1] if m.settings.names and m.settings.positive == 0 else names


def _most_frequent(support: Array) -> Array:
    return np.sort(np.argsort(-support, kind="stable")[:_MOST_CLASSES])
