"""Metrics that have one value for a task, which no average of its classes would give."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..kernels.codes import ROWS, WEIGHT
from ..kernels.types import Floats
from ..state.label_cells import RIGHT, WRONG, LabelCells
from ..state.sets import for_each
from ..state.snapshot import Readable, UnreadableError
from . import calibration, confusion
from .averaging import mean_over
from .confusion import Counts, over_classes, ratio


def class_counts(snapshot: Readable[Any]) -> Counts:
    """The weight in each class's four cells."""
    return Counts.of(snapshot.decided_cells().one_vs_rest()[..., WEIGHT])


def all_rows(snapshot: Readable[Any]) -> Floats:
    """Each kind of sum, over all rows."""
    return np.asarray(snapshot.cells.whole_rows().sum(axis=-2).T)


def right_and_wrong(snapshot: Readable[Any]) -> tuple[Floats, Floats]:
    """The sums of the rows without a mistake, and of those with one."""
    sums = snapshot.decided_cells().whole_rows()
    return sums[..., RIGHT, :].T, sums[..., WRONG, :].T


def accuracy(snapshot: Readable[Any]) -> Any:
    right, wrong = right_and_wrong(snapshot)
    return ratio(right[WEIGHT], right[WEIGHT] + wrong[WEIGHT])


def error_rate(snapshot: Readable[Any]) -> Any:
    right, wrong = right_and_wrong(snapshot)
    return ratio(wrong[WEIGHT], right[WEIGHT] + wrong[WEIGHT])


def hamming_loss(snapshot: Readable[Any]) -> Any:
    return confusion.error_rate(class_counts(snapshot).pooled())


def top_k_accuracy(snapshot: Readable[Any], k: int | None) -> Any:
    """``k`` may be left out if only one was counted."""
    return np.minimum(ratio(_top_k_hits(snapshot, k)[WEIGHT], snapshot.weight), 1.0)


def top_k_hits_and_misses(snapshot: Readable[Any], k: int | None) -> tuple[Floats, Floats]:
    """The sums of the rows whose true class is among the ``k`` highest, and of the others."""
    hits, rows = _top_k_hits(snapshot, k), all_rows(snapshot)
    return hits, np.maximum(rows - hits, 0) * (rows[ROWS] > hits[ROWS])


def _top_k_hits(snapshot: Readable[Any], k: int | None) -> Floats:
    counted = snapshot.settings.top_k
    if k is None and len(counted) == 1:
        k = counted[0]
    if k is None or k not in counted:
        raise UnreadableError(
            f"top-k accuracy is counted as rows arrive, here for k in {list(counted)}; "
            "pass each k that you need to the constructor as top_k="
        )
    if snapshot.facts.unscored:
        raise UnreadableError("top-k accuracy needs scores, but some rows had y_pred alone")
    assert not isinstance(snapshot.cells, LabelCells)
    return snapshot.cells.top_k_hits(k).T


# The multiclass forms, as in scikit-learn or torchmetrics, of metrics that each class also has.


def balanced_accuracy(snapshot: Readable[Any]) -> Any:
    return mean_over(confusion.recall(class_counts(snapshot)), snapshot.settings.averaged)


def mcc(snapshot: Readable[Any]) -> Any:
    return confusion.mcc(class_counts(snapshot), pool=over_classes)


def cohen_kappa(snapshot: Readable[Any]) -> Any:
    return confusion.cohen_kappa(class_counts(snapshot), pool=over_classes)


def log_loss(snapshot: Readable[Any]) -> Any:
    if not snapshot.settings.ranking:
        return snapshot.mean_losses()[..., 0]
    return for_each(snapshot.true_class_bins(), calibration.log_loss)[..., 0]


def perplexity(snapshot: Readable[Any]) -> Any:
    return calibration.perplexity_of(log_loss(snapshot))


def calibration_error(snapshot: Readable[Any], **options: Any) -> Any:
    """Of the top label: each row's highest probability, against whether that class is right."""
    error = functools.partial(calibration.error, **options)
    return for_each(snapshot.top_label_bins(), error)[..., 0]


def brier_score(snapshot: Readable[Any]) -> Any:
    total = over_classes(for_each(snapshot.probability_bins(), calibration.brier_score))
    return total * brier_scale(snapshot)


def brier_scale(snapshot: Readable[Any]) -> float:
    """The classes' scores are summed, but halved for two, to agree with the binary task."""
    return 0.5 if snapshot.settings.width == 2 else 1.0
