"""Plots of an accumulator, or of several in a dict by name. Each takes ``ax=`` and returns it."""

from ..extras import needs

with needs("plots"):
    from .functions import (
        confusion_matrix,
        history,
        precision_recall,
        reliability,
        roc,
        score_distribution,
        threshold_metrics,
    )

__all__ = [
    "confusion_matrix",
    "history",
    "precision_recall",
    "reliability",
    "roc",
    "score_distribution",
    "threshold_metrics",
]
