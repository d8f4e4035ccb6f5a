"""Which classes are taken for which."""

from __future__ import annotations

from typing import NamedTuple

from ..accumulators.multiclass import MulticlassMetrics
from ..charts.series import shortened
from .words import percent

_MOST_OTHERS = 2


class Confusion(NamedTuple):
    """A cell off the matrix's diagonal."""

    position: int
    """That of the true class."""
    true: str
    predicted: str
    weight: float
    share: float
    """Of the true class."""


def commonest_confusions(m: MulticlassMetrics, most: int | None = None) -> list[Confusion]:
    """The commonest first."""
    true, predicted, counts = m.confusion_pairs()
    wrong = (true != predicted).nonzero()[0]
    wrong = wrong[(-counts[wrong]).argsort(kind="stable")][:most]
    names, support = m.names, (m.tp() + m.fn()).tolist()
    cells = zip(*(column[wrong].tolist() for column in (true, predicted, counts)), strict=True)
    return [
        Confusion(row, names[row], names[column], count, count / support[row])
        for row, column, count in cells
    ]


def confused_with(m: MulticlassMetrics) -> list[str]:
    """For each class, those that it is most often taken for."""
    others: list[list[str]] = [[] for _ in m.classes]
    for confusion in commonest_confusions(m):
        if len(others[confusion.position]) < _MOST_OTHERS:
            others[confusion.position].append(
                f"{shortened(confusion.predicted)} ({percent(confusion.share)})"
            )
    return ["\n".join(names) for names in others]
