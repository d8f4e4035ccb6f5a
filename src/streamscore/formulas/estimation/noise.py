"""The one table of noise that all draws are made from, so the same rows give the same estimate."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from ...kernels.types import Floats
from .axis import MOST_KNOTS

DRAWS = 400
"""Ten of them lie beyond each end of a 95% interval."""
MOST_RUNS = 160
"""The most ranges of scores that labels are drawn for."""
MOST_CLASSES = 256
"""Each takes the draws in an order of its own, and an estimate of so many takes 400 MB."""
_RUNS_AT_THE_THRESHOLD = 2
_SEED = 0

_ADVANTAGE, _PREDICTIONS, _OWN_SHIFT, _SHARED_SHIFT, _STEEPNESS, _CURVE = range(6)
_LABELS = _CURVE + MOST_KNOTS
_LINES = _LABELS + MOST_RUNS + _RUNS_AT_THE_THRESHOLD


@functools.cache
def _normals() -> Floats:
    """Its lines have exactly the means and covariances of independent standard normal noise.

    Whatever is linear in the noise thus has its true mean and variance over the draws.
    """
    # Unlike a Generator's, this stream is the same in every version of NumPy.
    table = np.random.RandomState(_SEED).standard_normal((_LINES, DRAWS))
    table -= table.mean(axis=1, keepdims=True)
    return np.ascontiguousarray(np.linalg.solve(np.linalg.cholesky(table @ table.T / DRAWS), table))


@functools.cache
def _uniforms() -> Floats:
    return np.asarray(np.vectorize(math.erfc)(-_normals() / math.sqrt(2)) / 2)


class Noise(NamedTuple):
    """Standard normal noise for each use, with a last axis for the draws."""

    turn: int = 0
    """How far the draws are rotated. Different turns are as good as independent."""

    def _lines(self, table: Floats, first: int, count: int = 1) -> Floats:
        lines = table[first : first + count]
        return np.roll(lines, self.turn, axis=1) if self.turn else lines

    def curve(self) -> Floats:
        """By knot."""
        return self._lines(_normals(), _CURVE, MOST_KNOTS)

    def shared_curve(self) -> Floats:
        """The same in every turn: that of a turn which no class takes."""
        return Noise(MOST_CLASSES).curve()

    def steepness(self) -> Floats:
        """The same in every turn."""
        return np.asarray(_normals()[_STEEPNESS])

    def labels(self, runs: int) -> tuple[Floats, Floats]:
        """As normal noise, and the same quantiles as uniform noise."""
        return self._lines(_normals(), _LABELS, runs), self._lines(_uniforms(), _LABELS, runs)

    def advantage(self) -> Floats:
        return self._lines(_normals(), _ADVANTAGE).ravel()

    def predictions(self) -> Floats:
        return self._lines(_normals(), _PREDICTIONS).ravel()

    def shift(self) -> Floats:
        """Half of its variance is the same for every turn."""
        own = self._lines(_normals(), _OWN_SHIFT).ravel()
        return np.asarray((own + _normals()[_SHARED_SHIFT]) / math.sqrt(2))
