"""Multiclass scores as four figures a row: worked out on their device, and checked on the host.

With ``ranking=False`` nothing else is counted of them. ``state/predictions.py`` has the same
rules for scores in host memory.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator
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


def windows(most_rows: int, *tensors: Any) -> Iterator[tuple[Any, ...]]:
    """Views of at most so many rows, in order. The first tensor has one entry for each row."""
    rows = tensors[0].shape
    if math.prod(rows) <= most_rows:
        yield tensors
    elif rows[0] == 1:
        yield from windows(most_rows, *(tensor[0] for tensor in tensors))
    else:
        step = max(most_rows // math.prod(rows[1:]), 1)
        for parts in zip(*(tensor.split(step) for tensor in tensors), strict=True):
            yield from windows(most_rows, *parts)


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

    if settings.top_k or settings.sums_losses:
        # Any other label is ignored or refused on the host, whatever its figures.
        true = labels.long().clamp(0, settings.width - 1)
        own = scores.gather(-1, true.unsqueeze(-1)).squeeze(-1)
        if settings.top_k:
            summary[RANK] = _by_window(_ranks, scores, own, true)
        if settings.sums_losses:
            summary[LOSS] = _losses(settings, scores, own.double(), summary[EXTREME])

    if settings.score_type == "probability":
        lowest, place = scores.min(dim=-1)
        is_too_low = lowest.double() < SCORE_RANGE["probability"][0]
        summary[EXTREME] = torch.where(is_too_low, lowest, summary[EXTREME])
        summary[TOP] = torch.where(is_too_low, place, summary[TOP])
    return summary.view(len(FIGURES), -1)


def _by_window(figure: Callable[..., Any], scores: Any, *of_rows: Any) -> Any:
    """A figure for each row, from a function whose scratch is as large as its scores."""
    parts = windows(max(_SCORES_AT_ONCE // scores.shape[-1], 1), *of_rows, scores)
    found = [figure(part, *rows).reshape(-1) for *rows, part in parts]
    return sys.modules["torch"].cat(found).view(scores.shape[:-1])


def _ranks(scores: Any, own: Any, true: Any) -> Any:
    """How many classes are ahead of the true one. A tie goes to the later class."""
    torch, own = sys.modules["torch"], own.unsqueeze(-1)
    is_later = torch.arange(scores.shape[-1], device=scores.device) > true.unsqueeze(-1)
    return torch.where(is_later, scores >= own, scores > own).sum(dim=-1, dtype=torch.int32)


def _losses(settings: Settings, scores: Any, own: Any, highest: Any) -> Any:
    """NaN where probabilities do not sum to 1. Equal infinite logits are level."""
    float64 = sys.modules["torch"].float64

    def total(part: Any, highest: Any) -> Any:
        if settings.score_type == "logit":
            part = (part - highest.unsqueeze(-1)).exp_().nan_to_num_(1.0)
        return part.sum(dim=-1, dtype=float64)

    totals = _by_window(total, scores, highest)
    if settings.score_type == "logit":
        return totals.log() + (highest - own).masked_fill(highest == own, 0.0)
    misses_one = (totals - 1).abs() > SUM_TOLERANCE
    return -own.clamp(EPSILON, 1 - EPSILON).log().masked_fill(misses_one, math.nan)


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
