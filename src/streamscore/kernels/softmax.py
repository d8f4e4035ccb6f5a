"""Multiclass logits as one-vs-rest log-odds: ``logit(softmax(z))``, without forming the softmax.

A softmax rounds confident rows to 1 and 0, which ties them. Their log-odds stay apart. Scores lie
class by class here, each class a ``stride`` after the last, so that loops vectorise over the rows.
"""

from __future__ import annotations

import numpy as np

from .compiler import helper, kernel
from .threads import share_out
from .types import Array, Classes, Floats, OutFloats

_SCORES_PER_THREAD = 50_000
_SCORES_AT_ONCE, _LEAST_ROWS_AT_ONCE = 1 << 16, 32
"""So many terms stay in the cache from one pass to the next, and so many rows fill its vectors."""
_GRID = 6144.0
"""Adding and subtracting this rounds to steps of 1e-12, so that the order of a row's terms
cannot break what is a tie on paper."""


def log_odds(logits: Array, top: Classes) -> Floats:
    """The log-odds, given a contiguous row of logits for each class, and each column's highest."""
    (width, stride), odds = logits.shape, np.empty(logits.shape)
    step = max(_SCORES_AT_ONCE // width // _LEAST_ROWS_AT_ONCE, 1) * _LEAST_ROWS_AT_ONCE

    def convert(start: int, tops: Classes, terms: Floats) -> None:
        given, (best, second, losers) = logits.ravel()[start:], np.empty((3, len(tops)))
        _exponents(given, stride, tops, best, second, terms)
        np.exp(terms, out=terms)  # NumPy's exp and log are vectorised; Numba's are not.
        _rest(tops, np.exp(np.where(best == second, 0.0, second - best)), losers, terms)
        np.log(terms, out=terms)
        _finish(given, stride, tops, best, second, terms, odds.ravel()[start:])

    def work(rows: slice) -> None:
        scratch = np.empty(width * min(step, stride))
        with np.errstate(all="ignore"):
            for start in range(rows.start, rows.stop, step):
                tops = top[start : min(start + step, rows.stop)]
                convert(start, tops, scratch[: width * len(tops)])

    share_out(work, stride, least=_SCORES_PER_THREAD // width + 1)
    return odds


@helper
def _gap(a: float, b: float) -> float:
    return 0.0 if a == b else np.float64(a) - np.float64(b)  # Equal infinities are level.


@kernel
def _exponents(
    logits: Array, stride: int, top: Classes, best: OutFloats, second: OutFloats, terms: OutFloats
) -> None:
    """Each row's highest logit and its runner-up, and each of the others less the runner-up."""
    rows = len(top)
    for i in range(rows):
        best[i], second[i] = logits[np.uint64(top[i] * stride + i)], -np.inf
    for column in range(len(terms) // rows):
        z = logits[column * stride :]
        for i in range(rows):
            second[i] = z[i] if (z[i] > second[i]) & (top[i] != column) else second[i]
    for column in range(len(terms) // rows):
        z, out = logits[column * stride :], terms[column * rows :]
        for i in range(rows):
            out[i] = min(_gap(z[i], second[i]), 0.0)


@kernel
def _rest(top: Classes, runner_up: Floats, losers: OutFloats, terms: OutFloats) -> None:
    """For each class, the sum over the other classes, relative to the largest of them."""
    rows = len(top)
    for i in range(rows):
        terms[np.uint64(top[i] * rows + i)] = losers[i] = 0.0
    for column in range(len(terms) // rows):
        own = terms[column * rows :]
        for i in range(rows):
            losers[i] += own[i]
    for column in range(len(terms) // rows):
        own = terms[column * rows :]
        for i in range(rows):
            own[i] = 1.0 + runner_up[i] * (losers[i] - own[i])
    for i in range(rows):
        terms[np.uint64(top[i] * rows + i)] = losers[i]


@kernel
def _finish(
    logits: Array,
    stride: int,
    top: Classes,
    best: Floats,
    second: Floats,
    logs: Floats,
    odds: OutFloats,
) -> None:
    rows = len(top)
    for column in range(len(logs) // rows):
        z, rest, out = logits[column * stride :], logs[column * rows :], odds[column * stride :]
        for i in range(rows):
            largest_other = second[i] if top[i] == column else best[i]
            out[i] = (_gap(z[i], largest_other) - rest[i] + _GRID) - _GRID
