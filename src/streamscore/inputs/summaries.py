"""Multiclass scores as four figures a row: worked out on their device, and checked on the host.

With ``ranking=False`` nothing else is counted of them. ``state/predictions.py`` has the same
rules for scores in host memory.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..kernels.losses import EPSILON
from ..state.batch import Batch
from ..state.settings import SCORE_RANGE, SUM_TOLERANCE, Settings
from .arrays import column
from .columns import BadEntry, Column
from .errors import InputError
from .layout import Layout
from .numbers import checked_scores
from .training_rows import without_nan_rows

TOP, EXTREME, RANK, LOSS = FIGURES = range(4)
"""A row's highest class and score, and its true class's rank and loss. If a score is out of range,
the first two are of that one, so that an error can name it."""

_SCORES_AT_ONCE = 1 << 23
"""The loss takes 12 bytes of scratch for each, and smaller windows would leave a large GPU idle."""


class ScoresLeftBehind(NamedTuple):
    """What the host has to know of the scores that a summary stands for."""

    shape: tuple[int, ...]
    number_format: str


def format_of(scores: Any) -> str:
    """The name of a tensor's dtype, as a batch has it."""
    return str(scores.dtype).removeprefix("torch.")


def windows(labels: Any, outputs: Any, most_rows: int) -> Iterator[tuple[Any, Any]]:
    """Views of at most so many rows, in order. ``outputs`` starts with the axes of ``labels``."""
    if labels.numel() <= most_rows:
        yield labels, outputs
    elif len(labels) == 1:
        yield from windows(labels[0], outputs[0], most_rows)
    else:
        step = max(most_rows // math.prod(labels.shape[1:]), 1)
        for part in zip(labels.split(step), outputs.split(step), strict=True):
            yield from windows(*part, most_rows)


def can_summarise(settings: Settings, labels: Any) -> bool:
    """A rank and a loss need the true class's column, which only plain numbers give here."""
    needs_true_class = settings.top_k or settings.sums_losses
    are_columns = settings.numbered and not labels.is_floating_point()
    return not settings.ranking and (are_columns or not needs_true_class)


def summarised(settings: Settings, labels: Any, scores: Any) -> Any:
    """``FIGURES`` by rows, for scores with their classes last. It never waits for the device."""
    torch = sys.modules["torch"]
    floats = torch.promote_types(scores.dtype, torch.float32)
    summary = scores.new_zeros((len(FIGURES), *labels.shape), dtype=floats)
    summary[EXTREME], summary[TOP] = scores.max(dim=-1)  # The first highest, or else a NaN.
    figures = summary.view(len(FIGURES), -1)

    if settings.top_k or settings.sums_losses:
        start = 0
        for true, part in windows(labels, scores, max(_SCORES_AT_ONCE // settings.width, 1)):
            own_figures = figures[:, start : start + true.numel()].view(len(FIGURES), *true.shape)
            start += true.numel()
            # Any other label is ignored or refused on the host, whatever its figures.
            true = true.long().clamp(0, settings.width - 1).unsqueeze(-1)
            own = part.gather(-1, true)
            if settings.top_k:
                own_figures[RANK] = _ranks(part, own, true)
            if settings.sums_losses:
                own_figures[LOSS] = _losses(settings, part, own.squeeze(-1), own_figures[EXTREME])

    if settings.score_type == "probability":
        lowest, place = scores.min(dim=-1)
        is_too_low = lowest.double() < SCORE_RANGE["probability"][0]
        summary[EXTREME] = torch.where(is_too_low, lowest, summary[EXTREME])
        summary[TOP] = torch.where(is_too_low, place, summary[TOP])
    return figures


def _ranks(scores: Any, own: Any, true: Any) -> Any:
    """How many classes are ahead of the true one. A tie goes to the later class."""
    torch = sys.modules["torch"]
    is_later = torch.arange(scores.shape[-1], device=scores.device) > true
    return torch.where(is_later, scores >= own, scores > own).sum(dim=-1, dtype=torch.int32)


def _losses(settings: Settings, scores: Any, own: Any, highest: Any) -> Any:
    """NaN where probabilities do not sum to 1."""
    torch, own = sys.modules["torch"], own.double()
    if settings.score_type == "probability":
        misses_one = (scores.sum(dim=-1, dtype=torch.float64) - 1).abs() > SUM_TOLERANCE
        return -own.clamp(EPSILON, 1 - EPSILON).log().masked_fill(misses_one, math.nan)
    odds = (scores - highest.unsqueeze(-1)).exp_().nan_to_num_(1.0)  # Equal infinities are level.
    gap = (highest - own).masked_fill(highest == own, 0.0)
    return odds.sum(dim=-1, dtype=torch.float64).log() + gap


def completed(
    settings: Settings, layout: Layout, labelled: Iterable[Batch], summary: Any, number_format: str
) -> Batch:
    """On the host: the rows of ``layout``, whose labels are checked, with their summary."""
    batch, figures = Batch.join(list(labelled)), column("y_score", summary).values
    top, extremes = figures[TOP].astype(np.int32), Column("y_score", figures[EXTREME, :, None])
    if settings.skip_nan:
        batch = without_nan_rows(batch, extremes)
    try:
        checked_scores(extremes, settings, lambda: ~batch.counted())
    except BadEntry as bad:
        index = (*layout.position(bad.index), int(top[bad.index]))
        raise InputError("y_score", index, bad.value, bad.fault) from None
    return batch._replace(
        predicted=top,
        ranks=figures[RANK].astype(np.int32) if settings.top_k else None,
        losses=figures[LOSS].astype(np.float64) if settings.sums_losses else None,
        number_format=number_format,
    )
