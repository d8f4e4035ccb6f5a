"""What a training loop may ask to have let through: soft labels, and rows with NaN scores."""

from __future__ import annotations

import numpy as np

from ..kernels.codes import NO_CLASS, SKIP
from ..kernels.types import Array
from ..state.batch import Batch
from ..state.settings import SUM_TOLERANCE, Settings
from .columns import BadEntry, Column
from .errors import Fault
from .numbers import as_floats

_NOT_A_DISTRIBUTION = Fault(
    "not_a_distribution",
    "a row of soft labels must be shares that add up to 1",
    "give the row sample_weight 0, or for independent labels use MultilabelMetrics",
)


def may_be_soft(settings: Settings, labels: Column) -> bool:
    """Whether these are floats, under settings that allow them to lie between 0 and 1."""
    is_float = labels.bfloat16 or (labels.is_numeric() and labels.values.dtype.kind == "f")
    return settings.soft_labels and is_float


def hardened(settings: Settings, labels: Column, weightless: Array | None) -> Column:
    """The labels that mixup or smoothing left the largest. Any others stay, to be checked."""
    values = as_floats(labels)
    if values.ndim == 2 and settings.task != "multilabel":
        is_bad = ~(abs(values.sum(axis=1) - 1) <= SUM_TOLERANCE) | (values < 0).any(axis=1)
        if weightless is not None:
            is_bad &= ~weightless.ravel()
        if is_bad.any():
            row = int(is_bad.argmax())
            raise BadEntry(
                labels, row * values.shape[1] + values[row].argmax(), _NOT_A_DISTRIBUTION
            )
        return Column(labels.name, values.argmax(axis=1)[:, None] == np.arange(values.shape[1]))
    if settings.task == "multiclass":
        return labels
    is_between = (values > 0) & (values < 1)
    return Column(labels.name, np.where(is_between, values >= 0.5, values))


def without_nan_rows(batch: Batch, scores: Column) -> Batch:
    """With weight 0 for each row that would count, and has a NaN among the scores that do."""
    is_nan = np.isnan(as_floats(scores))
    if batch.truth.ndim == 1:
        rows = is_nan.any(axis=1) & batch.counted()
    else:
        entries = is_nan.reshape(*batch.truth.shape, -1).any(axis=2)  # A score may be a pair.
        rows = (entries & (batch.truth != SKIP)).any(axis=1)
    if not rows.any():
        return batch
    truth = batch.truth.copy()
    truth[rows] = NO_CLASS if truth.ndim == 1 else SKIP
    weights = np.where(rows, 0.0, batch.weights if len(batch.weights) else 1.0)
    return batch._replace(truth=truth, weights=weights, skipped_rows=int(rows.sum()))
