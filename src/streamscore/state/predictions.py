"""What is counted of scores beside their bins: the highest class, the true one's rank, the loss."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.classes import BLOCK, rank_long_rows, rank_side_by_side
from ..kernels.codes import YES
from ..kernels.losses import EPSILON, losses_of_long_rows, losses_side_by_side, step_of_terms
from ..kernels.rows import transpose
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Classes, Floats
from .precision import range_as_bits
from .settings import SCORE_RANGE, SUM_TOLERANCE, Settings

_LONG_ROW = 48
"""From this many classes on, it pays to vectorise along each row."""
_SCORES_AT_ONCE = 1 << 18
"""So many stay in the cache from one pass to the next, also as a copy that lies class by class."""
_ENTRIES_AT_ONCE = 1 << 13
"""The same for the several float64 copies that NumPy makes."""


def by_class(scores: Array) -> Array:
    """A contiguous row for each column of ``scores``. It is a view if they lie that way already."""
    if scores.T.flags.c_contiguous:
        return scores.T
    columns = np.empty(scores.shape[::-1], scores.dtype)
    transpose(scores.ravel(), len(columns), columns.ravel(), len(scores), 0)
    return columns


class Predictions(NamedTuple):
    """For each row its highest class, and its true class's rank and loss if those are counted."""

    top: Classes
    ranks: Classes | None
    losses: Floats | None
    in_range: bool
    """Whether all scores were possible. Where one was not, that row's figures mean nothing."""


def predict(settings: Settings, truth: Array, scores: Array, number_format: str) -> Predictions:
    """From contiguous scores in this format, with the axes image, class and pixel."""
    _, width, pixels = scores.shape
    bits = scores.reshape(-1).view(f"i{scores.itemsize}")
    limits = range_as_bits(SCORE_RANGE[settings.score_type], number_format)
    truth = truth.astype(np.int32, copy=False)
    top = np.empty(len(truth), np.int32)
    ranks = np.empty(len(truth) if settings.top_k else 0, np.int32)
    losses = np.empty(len(truth) if settings.sums_losses else 0)
    floats = np.float64 if number_format == "float64" else np.float32
    are_logits = settings.score_type == "logit"
    loss_options = number_format == "float16", are_logits, step_of_terms(width), SUM_TOLERANCE

    def side_by_side(given: Array, stride: int, rows: slice) -> bool:
        best = np.empty(BLOCK, bits.dtype)
        in_range = rank_side_by_side(
            given, width, stride, truth[rows], limits, best, top[rows], ranks[rows]
        )
        if settings.sums_losses:
            scratch = np.empty(BLOCK, floats), np.empty(BLOCK, floats), np.empty(BLOCK, np.int64)
            losses_side_by_side(
                given, width, stride, truth[rows], top[rows], *loss_options, *scratch, losses[rows]
            )
        return in_range

    def long_rows(given: Array, rows: slice) -> bool:
        in_range = rank_long_rows(given, truth[rows], limits, top[rows], ranks[rows])
        if settings.sums_losses:
            terms = np.empty(BLOCK, floats)
            upcoming = bits[: rows.stop * width + len(given)][-len(given) :]
            losses_of_long_rows(
                given, upcoming, truth[rows], top[rows], *loss_options, terms, losses[rows]
            )
        return in_range

    def by_row(rows: slice) -> bool:
        given = bits[rows.start * width : rows.stop * width]
        if width >= _LONG_ROW:
            return long_rows(given, rows)
        return side_by_side(by_class(given.reshape(-1, width)).ravel(), len(given) // width, rows)

    def by_image(rows: slice) -> bool:
        image, pixel = divmod(rows.start, pixels)
        return side_by_side(bits[image * width * pixels + pixel :], pixels, rows)

    def work(rows: slice) -> bool:
        rank, step = by_row if pixels == 1 else by_image, _SCORES_AT_ONCE // width + 1
        seams = _multiples_within(rows, step if pixels == 1 else pixels)
        if pixels > 1 and settings.sums_losses:
            seams = sorted({*seams, *_multiples_within(rows, max(step, BLOCK))})
        # Each has to be ranked, whatever the others hold.
        in_range = list(map(rank, _pieces(rows, seams)))
        return all(in_range)

    in_range = all(share_out(work, len(truth), least=LIGHT_WORK // width + 1))
    return Predictions(
        top, ranks if settings.top_k else None, losses if settings.sums_losses else None, in_range
    )


def _multiples_within(rows: slice, step: int) -> Iterable[int]:
    return range((rows.start // step + 1) * step, rows.stop, step)


def binary_losses(settings: Settings, truth: Array, scores: Array) -> Floats:
    """The log loss of each entry of a binary or multilabel batch."""
    losses = np.empty(scores.shape)

    def work(rows: slice) -> None:
        with np.errstate(invalid="ignore", under="ignore"):  # A skipped entry may be NaN.
            seams = _multiples_within(rows, _ENTRIES_AT_ONCE // settings.width + 1)
            for part in _pieces(rows, seams):
                is_negative, given = truth[part] != YES, scores[part].astype(np.float64)
                if settings.score_type == "logit":
                    against = given * (2.0 * is_negative - 1)
                    losses[part] = np.log1p(np.exp(-abs(against))) + np.maximum(against, 0)
                else:
                    losses[part] = -np.log(abs(is_negative - given.clip(EPSILON, 1 - EPSILON)))

    share_out(work, len(scores), least=LIGHT_WORK // settings.width + 1)
    return losses


def _pieces(rows: slice, seams: Iterable[int]) -> Iterator[slice]:
    return itertools.starmap(slice, itertools.pairwise([rows.start, *seams, rows.stop]))
