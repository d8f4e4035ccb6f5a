"""Large batches, made smaller on their device so that less has to cross."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Floats
from ..state.batch import Batch
from ..state.settings import SCORE_RANGE, Settings
from .arrays import is_tensor
from .columns import Column
from .device import Update, is_dense
from .layout import Arguments
from .shapes import line_up
from .summaries import (
    EXTREME,
    FIGURES,
    LOSS,
    TOP,
    ScoresLeftBehind,
    can_summarise,
    format_of,
    summarised,
    windows,
)

_LEAST_ENTRIES = 1 << 17
"""Fewer scores cost the host less than it takes to launch the kernels that would shrink them."""
_LEAST_ROWS_TO_COUNT = 1 << 18
"""Counting equal rows means waiting for the device, which fewer would not repay."""
_ROWS_AT_ONCE = 1 << 21
"""Summarising and sorting them takes some 80 bytes of scratch for each."""
_LEAST_SHRINKAGE = 4
"""Counting equal rows is given up unless it leaves at most one in this many."""
_LEAST_CLASSES = 2 * len(FIGURES)
"""With fewer, a row's summary would be little smaller than its scores."""
_WORD = np.iinfo(np.int32)
"""A label and an output each take one of these, so that a row is one number to sort."""


class Rows(NamedTuple):
    """Views of an update's tensors with the same row axes. Multiclass scores have classes last."""

    labels: Any
    outputs: Any
    number_format: str | None
    """That of the scores, or None for hard predictions."""

    @classmethod
    def of(cls, settings: Settings, update: Update) -> Rows | None:
        """None unless the update is large, and plainly has one label and one output to a row."""
        labels, outputs, is_scored = update.y_true, update.output, update.y_score is not None
        if outputs.numel() < _LEAST_ENTRIES or settings.task == "multilabel":
            return None
        if not _are_plain_tensors(labels, outputs):
            return None
        if is_scored and (update.y_pred is not None or not outputs.is_floating_point()):
            return None
        true, given = _stand_in(labels.shape), _stand_in(outputs.shape)
        scores, predicted = (given, None) if is_scored else (None, given)
        layout = line_up(settings, Arguments.of(true, scores, predicted, None))
        if layout.paired or layout.doubtful or labels.numel() != math.prod(layout.rows):
            return None
        labels, outputs = labels.detach().reshape(layout.rows), outputs.detach()
        number_format = format_of(outputs) if is_scored else None
        if settings.task == "multiclass" and is_scored:
            if not layout.rows or not can_summarise(settings, labels):
                return None
            class_axis = -1 if settings.class_axis is None else settings.class_axis
            return cls(labels, outputs.movedim(class_axis, -1), number_format)
        if outputs.numel() != labels.numel():
            return None
        return cls(labels, outputs.reshape(layout.rows), number_format)

    @property
    def has_class_axis(self) -> bool:
        """Whether the outputs are multiclass scores."""
        return bool(self.outputs.ndim > self.labels.ndim)


def _are_plain_tensors(labels: Any, outputs: Any) -> bool:
    if not is_tensor(labels) or labels.device != outputs.device:
        return False
    torch = sys.modules["torch"]
    usual = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
    floats = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
    has_float64 = outputs.device.type != "mps"
    return has_float64 and all(is_dense(t) and t.dtype in usual + floats for t in (labels, outputs))


def _stand_in(shape: tuple[int, ...]) -> Floats:
    """Shapes alone say how arguments line up."""
    return np.broadcast_to(0.0, shape)


def with_summary(settings: Settings, update: Update, rows: Rows) -> Update:
    """The update with a summary in place of its scores, where that is smaller."""
    if not rows.has_class_axis or settings.width < _LEAST_CLASSES:
        return update
    assert rows.number_format is not None
    parts = windows(_ROWS_AT_ONCE, rows.labels, rows.outputs)
    if rows.labels.numel() <= _ROWS_AT_ONCE:
        summary = summarised(settings, *next(parts))
    else:  # Too large to wait, so each window makes room for the next.
        summary = sys.modules["torch"].cat([summarised(settings, *p).cpu() for p in parts], dim=1)
    left_behind = ScoresLeftBehind(tuple(update.y_score.shape), rows.number_format)
    return update._replace(y_score=left_behind, summary=summary)


def summarised_arguments(update: Update) -> Arguments:
    """On the host: arguments that line up as the update's would have."""
    return Arguments.of(update.y_true, _stand_in(update.y_score.shape), None, update.weight)


class DistinctRows(NamedTuple):
    """On the host: the rows of an update, with weights that say how often each occurred."""

    arguments: Arguments
    number_format: str | None
    mean_losses: Floats | None

    def completed(self, checked: Iterable[Batch]) -> Batch:
        """The batch of these arguments, as one that stands for all of the rows."""
        batches, repeats = list(checked), self.arguments.weights
        assert repeats is not None
        batch = Batch.join(batches)
        return batch._replace(
            repeats=True,
            number_format=self.number_format,
            losses=self.mean_losses,
            skipped_rows=int(repeats.values.sum() - batch.weights.sum()),
        )


def distinct_rows(settings: Settings, rows: Rows) -> DistinctRows | None:
    """The equal rows counted, with two waits for each window. None if that saves too little."""
    torch = sys.modules["torch"]
    label_type = rows.labels.dtype
    output_type = torch.int32 if rows.has_class_axis else rows.outputs.dtype
    if rows.labels.numel() < _LEAST_ROWS_TO_COUNT or torch.float64 in (label_type, output_type):
        return None
    if rows.has_class_axis and settings.top_k:
        return None
    tables, seen, found = [], 0, 0
    for labels, outputs in windows(_ROWS_AT_ONCE, rows.labels, rows.outputs):
        table = _counted(settings, labels, outputs)
        seen, found = seen + labels.numel(), found + len(table)
        if found * _LEAST_SHRINKAGE > seen:
            return None
        tables.append(table.cpu())
    labels, outputs, repeats, losses = torch.cat(tables).T
    labels, outputs = _from_words(labels, label_type), _from_words(outputs, output_type)
    if labels is None or outputs is None:
        return None
    if rows.has_class_axis:
        predicted = Column("y_pred", outputs.numpy(), [*settings.classes, None])
        means = (losses / repeats).numpy() if settings.sums_losses else None
        arguments = Arguments.of(labels, None, predicted, repeats)
        return DistinctRows(arguments, rows.number_format, means)
    if rows.number_format is None:
        return DistinctRows(Arguments.of(labels, None, outputs, repeats), None, None)
    return DistinctRows(Arguments.of(labels, outputs, None, repeats), rows.number_format, None)


def _counted(settings: Settings, labels: Any, outputs: Any) -> Any:
    """A line for each distinct row: its label's word, its output's, its count and its losses."""
    torch, losses = sys.modules["torch"], None
    if outputs.ndim > labels.ndim:
        summary, (low, high) = (
            summarised(settings, labels, outputs),
            SCORE_RANGE[settings.score_type],
        )
        extremes = summary[EXTREME].double()
        # A bad row predicts no class. If it counts, the host refuses that and looks closer.
        outputs = torch.where((extremes >= low) & (extremes <= high), summary[TOP], settings.width)
        outputs = outputs.int()
        losses = summary[LOSS].double() if settings.sums_losses else None
    words = torch.stack([_as_words(labels), _as_words(outputs)], dim=-1).view(torch.int64)[:, 0]
    distinct, *places, repeats = words.unique(return_inverse=losses is not None, return_counts=True)
    table = distinct.new_zeros((4, len(distinct)), dtype=torch.float64)
    table[:2], table[2] = distinct.view(torch.int32).view(-1, 2).T, repeats
    if losses is not None:
        table[3].index_add_(0, places[0], losses)
    return table.T


def _as_words(values: Any) -> Any:
    """A float's bits, or a whole number. One that is too large becomes a word's limit."""
    torch = sys.modules["torch"]
    if values.is_floating_point():
        values = values.float().view(torch.int32)
    elif values.dtype is torch.int64:
        values = values.clamp(_WORD.min, _WORD.max)
    return values.int().reshape(-1)


def _from_words(words: Any, dtype: Any) -> Any:
    """The reverse, or None if a number may have been too large."""
    torch, words = sys.modules["torch"], words.int()
    if dtype.is_floating_point:
        return words.view(torch.float32).to(dtype)
    return None if ((words == _WORD.min) | (words == _WORD.max)).any() else words.to(dtype)
