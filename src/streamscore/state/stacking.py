"""Rows into a stack of states, with no Python step for each state."""

from __future__ import annotations

import numpy as np

from ..kernels import sets as kernels
from ..kernels.types import Array, Floats, Ints
from .batch import Batch
from .binning import sort_in_place
from .cells import cells_of_states
from .facts import flags_of_batch, flags_of_rows
from .routes import starts_of
from .sets import BinSets
from .settings import Settings
from .stack import Stack
from .state import prepared
from .table import Table
from .tables import Tables


def stacked(settings: Settings, batch: Batch, states: Ints, count: int) -> Stack:
    """``count`` states, given the state of each row. All rows count."""
    batch, inputs = prepared(settings, batch)
    flags = np.full(count, flags_of_batch(settings, batch), np.uint8)
    for flag, rows in flags_of_rows(settings, batch).items():
        flags[states[rows]] |= flag
    shape = count, len(settings.bin_limits)
    tables = Tables.empty(count * shape[1])
    if inputs:
        truth, scores = _side_by_side(inputs)
        mirrored = settings.score_type == "probability"
        tables = _exact_bins(states, truth, scores, batch.weights, mirrored, len(tables))
    bins = BinSets(settings.score_type, shape, tables, {}).within(settings.bin_limits)
    return Stack(settings, flags, cells_of_states(settings, batch, states, count), bins)


def _side_by_side(inputs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """A code and a score for each row and each set of bins."""
    (truth, scores), *others = inputs
    if truth.ndim == 1:
        truth = (truth[:, None] == np.arange(scores.shape[1])).view(np.uint8)
    for more_truth, more_scores in others:
        truth, scores = np.hstack([truth, more_truth]), np.hstack([scores, more_scores])
    return truth.ravel(), scores.ravel()


def _exact_bins(
    states: Ints, truth: Array, scores: Array, weights: Floats, mirrored: bool, sets: int
) -> Tables:
    sizes = np.zeros(2 * sets, np.int64)
    kernels.count_segments(states, truth, sizes)
    starts = starts_of(sizes)
    keys, their_weights = (
        np.empty(starts[-1], np.int64),
        np.empty(starts[-1] if len(weights) else 0),
    )
    kernels.fill_segments(
        states, truth, scores, weights, mirrored, starts.copy(), keys, their_weights
    )
    _sort_segments(starts, keys, their_weights)
    ends = np.zeros(sets + 1, np.int64)
    table = Table.written_by(
        kernels.bin_segments, starts, keys, their_weights, ends[1:], most=len(keys)
    )
    return Tables(ends, table.keys, table.sums)


def _sort_segments(starts: Ints, keys: Ints, weights: Floats) -> None:
    scratch = np.empty(2 * kernels.SHORT, np.int64), np.empty(kernels.SHORT)
    kernels.sort_short_segments(starts, *scratch, keys, weights)
    long = (starts[1:] - starts[:-1] > kernels.SHORT).nonzero()[0]
    for rows in map(slice, starts[long].tolist(), starts[long + 1].tolist()):
        sort_in_place(keys[rows], weights[rows])
