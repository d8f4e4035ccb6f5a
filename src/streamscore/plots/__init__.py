"""Plots of an accumulator, or of several in a dict by name. Each takes ``ax=`` and returns it."""

from ..extras import needs

with needs("plots"):
    from .curves import precision_recall, reliability, roc
    from .matrix import confusion_matrix
    from .scores import score_distribution, threshold_metrics
    from .timeline import history

__all__ = [
    "confusion_matrix",
    "history",
    "precision_recall",
    "reliability",
    "roc",
    "score_distribution",
    "threshold_metrics",
]
