"""What the confusion matrix takes from multiclass scores: the highest, and the true one's rank."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from ..kernels.classes import BLOCK, rank_long_rows, rank_side_by_side
from ..kernels.rows import transpose
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Classes
from .precision import range_as_bits
from .settings import SCORE_RANGE, Settings

_LONG_ROW = 48
"""From this many classes on, it pays to vectorise along each row."""
_SCORES_AT_ONCE = 1 << 18
"""Short rows are turned class by class, so many at a time that the copy stays in the cache."""


def by_class(scores: Array) -> Array:
    """A contiguous row for each column of ``scores``. It is a view if they lie that way already."""
    if scores.T.flags.c_contiguous:
        return scores.T
    columns = np.empty(scores.shape[::-1], scores.dtype)
    transpose(scores.ravel(), len(columns), columns.ravel(), len(scores), 0)
    return columns


class Predictions(NamedTuple):
    """For each row, its highest class and, if top-k accuracy is counted, its true class's rank."""

    top: Classes
    ranks: Classes | None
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

    def side_by_side(given: Array, stride: int, rows: slice) -> bool:
        best = np.empty(BLOCK, bits.dtype)
        return rank_side_by_side(
            given, width, stride, truth[rows], limits, best, top[rows], ranks[rows]
        )

    def by_row(rows: slice) -> bool:
        given = bits[rows.start * width : rows.stop * width]
        if width >= _LONG_ROW:
            return rank_long_rows(given, truth[rows], limits, top[rows], ranks[rows])
        return side_by_side(by_class(given.reshape(-1, width)).ravel(), len(given) // width, rows)

    def by_image(rows: slice) -> bool:
        image, pixel = divmod(rows.start, pixels)
        return side_by_side(bits[image * width * pixels + pixel :], pixels, rows)

    def work(rows: slice) -> bool:
        rank, step = (by_row, _SCORES_AT_ONCE // width + 1) if pixels == 1 else (by_image, pixels)
        seams = range((rows.start // step + 1) * step, rows.stop, step)
        pieces = itertools.starmap(slice, itertools.pairwise([rows.start, *seams, rows.stop]))
        in_range = list(map(rank, pieces))  # Each has to be ranked, whatever the others hold.
        return all(in_range)

    in_range = all(share_out(work, len(truth), least=LIGHT_WORK // width + 1))
    return Predictions(top, ranks if settings.top_k else None, in_range)
