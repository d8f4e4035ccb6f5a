"""Metrics that have one value for a task, which no average of its classes would give."""

from __future__ import annotations

import numpy as np

from ..kernels.codes import WEIGHT
from ..kernels.types import Floats
from ..state.cells import RIGHT, WRONG, PairCells
from ..state.snapshot import Snapshot, UnreadableError
from . import calibration, confusion
from .averaging import mean_over
from .confusion import Counts, ratio


def class_counts(snapshot: Snapshot) -> Counts:
    """The weight in each class's four cells."""
    return Counts.of(snapshot.decided_cells().one_vs_rest()[..., WEIGHT])


def right_and_wrong(snapshot: Snapshot) -> tuple[Floats, Floats]:
    """The sums of the rows without a mistake, and of those with one."""
    sums = snapshot.decided_cells().whole_rows()
    return sums[RIGHT], sums[WRONG]


def accuracy(snapshot: Snapshot) -> float:
    right, wrong = right_and_wrong(snapshot)
    return float(ratio(right[WEIGHT], right[WEIGHT] + wrong[WEIGHT]))


def error_rate(snapshot: Snapshot) -> float:
    right, wrong = right_and_wrong(snapshot)
    return float(ratio(wrong[WEIGHT], right[WEIGHT] + wrong[WEIGHT]))


def hamming_loss(snapshot: Snapshot) -> float:
    c = Counts(*map(np.sum, class_counts(snapshot)))
    return float(ratio(c.fp + c.fn, sum(c)))


def top_k_accuracy(snapshot: Snapshot, k: int | None) -> float:
    """``k`` may be left out if only one was counted."""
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
    assert isinstance(snapshot.cells, PairCells)
    return float(np.minimum(ratio(snapshot.cells.top_k_hits(k), snapshot.weight), 1.0))


# The multiclass forms, as in scikit-learn, of metrics that each class also has.


def balanced_accuracy(snapshot: Snapshot) -> float:
    return mean_over(confusion.recall(class_counts(snapshot)), snapshot.settings.averaged)


def mcc(snapshot: Snapshot) -> float:
    return float(confusion.mcc(class_counts(snapshot), pool=np.sum))


def cohen_kappa(snapshot: Snapshot) -> float:
    return float(confusion.cohen_kappa(class_counts(snapshot), pool=np.sum))


def log_loss(snapshot: Snapshot) -> float:
    return calibration.log_loss(snapshot.true_class_bins())


def brier_score(snapshot: Snapshot) -> float:
    """Summed over the classes, but halved for two, to agree with the binary task."""
    total = sum(map(calibration.brier_score, snapshot.probability_bins()))
    return total / 2 if snapshot.settings.width == 2 else total
