"""What the confusion matrix takes from multiclass scores: the highest, and the true one's rank."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from ..kernels.classes import BLOCK, rank_long_rows, rank_side_by_side
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Classes
from .precision import range_as_bits
from .settings import SCORE_RANGE, Settings

_LONG_ROW = 48
"""From this many classes on, it pays to vectorise along each row."""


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
    top, ranks = (
        np.empty(len(truth), np.int32),
        np.empty(len(truth) if settings.top_k else 0, np.int32),
    )

    def by_row(rows: slice) -> bool:
        given = bits[rows.start * width : rows.stop * width]
        if width >= _LONG_ROW:
            return rank_long_rows(given, truth[rows], limits, top[rows], ranks[rows])
        return side_by_side(given, width, 1, rows)

    def by_image(rows: slice) -> bool:
        seams = range((rows.start // pixels + 1) * pixels, rows.stop, pixels)
        in_range = True
        for start, stop in itertools.pairwise([rows.start, *seams, rows.stop]):
            image, pixel = divmod(start, pixels)
            in_range &= side_by_side(
                bits[image * width * pixels + pixel :], 1, pixels, slice(start, stop)
            )
        return in_range

    def side_by_side(given: Array, row_step: int, class_step: int, rows: slice) -> bool:
        layout, best = (width, row_step, class_step), np.empty(BLOCK, bits.dtype)
        return rank_side_by_side(given, *layout, truth[rows], limits, best, top[rows], ranks[rows])

    work = by_row if pixels == 1 else by_image
    in_range = all(share_out(work, len(truth), least=LIGHT_WORK // width + 1))
    return Predictions(top, ranks if settings.top_k else None, in_range)
