"""Multiclass logits as one-vs-rest log-odds: ``logit(softmax(z))``, without forming the softmax.

A softmax rounds confident rows to 1 and 0, which ties them. Their log-odds stay apart.
"""

from __future__ import annotations

import numpy as np

from .compiler import helper, kernel
from .threads import share_out
from .types import Array, Floats, Ints, OutFloats

_SCORES_PER_THREAD = 25_000
_GRID = 6144.0
"""Adding and subtracting this rounds to steps of 1e-12, so that the order of a row's terms
cannot break what is a tie on paper."""


def log_odds(logits: Array, top: Ints) -> Floats:
    """The log-odds of every class in every row. ``top`` is the position of each row's maximum."""
    odds = np.empty(logits.shape)

    def work(rows: slice) -> None:
        flat, terms, tops = logits[rows].reshape(-1), odds[rows].reshape(-1), top[rows]
        _exponents(flat, tops, terms, lead := np.empty(len(tops)))
        with np.errstate(all="ignore"):  # NumPy's exp and log are vectorised; Numba's are not.
            np.exp(terms, out=terms)
            _rest(terms, tops, np.exp(-lead))
            np.log(terms, out=terms)
        _finish(flat, tops, lead, terms)

    share_out(work, len(top), least=_SCORES_PER_THREAD // logits.shape[1] + 1)
    return odds


@helper
def _gap(a: float, b: float) -> float:
    return 0.0 if a == b else np.float64(a) - np.float64(b)  # Equal infinities are level.


@kernel
def _exponents(logits: Array, top: Ints, terms: OutFloats, lead: OutFloats) -> None:
    """Each logit less the row's runner-up, and the winner's lead over the runner-up."""
    width = len(logits) // len(top)
    for row in range(len(top)):
        z, out = logits[row * width : (row + 1) * width], terms[row * width :]
        second = -np.inf
        for j in range(width):
            second = max(second, -np.inf if j == top[row] else z[j])
        for j in range(width):
            out[j] = _gap(z[j], second)
        lead[row], out[top[row]] = out[top[row]], 0.0


@kernel
def _rest(terms: OutFloats, top: Ints, runner_up: Floats) -> None:
    """For each class, the sum over the other classes, relative to the largest of them."""
    width = len(terms) // len(top)
    for row in range(len(top)):
        out = terms[row * width : (row + 1) * width]
        out[top[row]] = losers = 0.0
        for j in range(width):
            losers += out[j]
        for j in range(width):
            out[j] = 1.0 + runner_up[row] * (losers - out[j])
        out[top[row]] = losers


@kernel
def _finish(logits: Array, top: Ints, lead: Floats, terms: OutFloats) -> None:
    width = len(logits) // len(top)
    for row in range(len(top)):
        z, out = logits[row * width : (row + 1) * width], terms[row * width :]
        winner, best = lead[row] - out[top[row]], z[top[row]]
        for j in range(width):
            out[j] = (_gap(z[j], best) - out[j] + _GRID) - _GRID
        out[top[row]] = (winner + _GRID) - _GRID
