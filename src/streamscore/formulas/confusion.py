"""Metrics of the confusion matrix. Each works on one class's counts or on arrays of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ..kernels.codes import NO, YES
from ..kernels.types import Array, Floats

Normalize: TypeAlias = Literal["true", "pred", "all"] | None

_SUMMED_AXES = {"true": (-1,), "pred": (-2,), "all": (-2, -1)}


class Counts(NamedTuple):
    """The four cells of one-vs-rest problems."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @classmethod
    def of(cls, cells: Floats) -> Counts:
        """From an array whose last axes are class, truth and prediction."""
        return cls(
            cells[..., YES, YES], cells[..., NO, YES], cells[..., YES, NO], cells[..., NO, NO]
        )

    def with_opposite(self) -> Counts:
        """A binary problem as two classes: the negative one, then the positive one."""
        return Counts(
            *(np.concatenate(pair, axis=-1) for pair in zip(self[::-1], self, strict=True))
        )

    def pooled(self, classes: Any = slice(None)) -> Counts:
        """The sums over some classes."""
        return Counts(*(over_classes(cell[..., classes]) for cell in self))

    def at(self, index: int) -> Counts:
        """One entry of each array."""
        return Counts(*(float(cell[index]) for cell in self))

    def occurring(self) -> Any:
        """Whether a class is true or predicted somewhere."""
        return self.tp + self.fp + self.fn > 0

    def matrix(self) -> Floats:
        """``[[TN, FP], [FN, TP]]``, on the last two axes."""
        cells = np.stack([self.tn, self.fp, self.fn, self.tp], axis=-1)
        return cells.reshape(*cells.shape[:-1], 2, 2)

    def shares(self) -> Counts:
        """The counts as fractions of their total, whose products cannot overflow."""
        total = self.tp + self.fp + self.fn + self.tn
        return Counts(*(ratio(cell, total) for cell in self))


_LARGEST_BETA = 1e6
"""Its square times any count is still finite."""


def ratio(part: Any, whole: Any) -> Any:
    """``part / whole``, or NaN where ``whole`` is 0."""
    if isinstance(whole, float):
        return part / (whole or np.nan)
    return part / np.where(whole == 0, np.nan, whole)


def over_classes(values: Array) -> Any:
    """The sum over the classes."""
    return values.sum(axis=-1)


def normalized(matrix: Array, normalize: Normalize) -> Array:
    """Shares of each true class, of each predicted class or of all. The last axes are those two."""
    if normalize is None:
        return matrix
    if normalize not in tuple(_SUMMED_AXES):
        raise ValueError(f"normalize must be 'true', 'pred', 'all' or None, not {normalize!r}")
    totals = matrix.sum(axis=_SUMMED_AXES[normalize], keepdims=True, dtype=float)
    return np.asarray(ratio(matrix, totals))


def precision(c: Counts) -> Any:
    return ratio(c.tp, c.tp + c.fp)


def recall(c: Counts) -> Any:
    return ratio(c.tp, c.tp + c.fn)


def specificity(c: Counts) -> Any:
    return ratio(c.tn, c.tn + c.fp)


def negative_predictive_value(c: Counts) -> Any:
    return ratio(c.tn, c.tn + c.fn)


def false_positive_rate(c: Counts) -> Any:
    return ratio(c.fp, c.fp + c.tn)


def false_negative_rate(c: Counts) -> Any:
    return ratio(c.fn, c.fn + c.tp)


def error_rate(c: Counts) -> Any:
    return ratio(c.fp + c.fn, sum(c))


def balanced_accuracy(c: Counts) -> Any:
    return (recall(c) + specificity(c)) / 2


def fbeta(c: Counts, beta: float = 1.0) -> Any:
    if not 0 <= beta <= _LARGEST_BETA:
        raise ValueError(f"beta must be from 0 to {_LARGEST_BETA:g}, not {beta!r}")
    return ratio((1 + beta**2) * c.tp, (1 + beta**2) * c.tp + beta**2 * c.fn + c.fp)


def jaccard(c: Counts) -> Any:
    return ratio(c.tp, c.tp + c.fp + c.fn)


def f1_from_jaccard(j: Any) -> Any:
    return 2 * j / (1 + j)


def mcc(c: Counts, pool: Callable[[Any], Any] = np.asarray) -> Any:
    """Matthews correlation. Pooling with ``over_classes`` gives the multiclass form."""
    tp, fp, fn, tn = c.shares()
    spread = np.sqrt(pool((tp + fp) * (tn + fn))) * np.sqrt(pool((tp + fn) * (tn + fp)))
    value = ratio(pool(tp * tn - fp * fn), spread)
    # Rounding may pass 1. A plain clip would also drop the complex step that gives the slope.
    return value + (np.clip(np.real(value), -1, 1) - np.real(value))


def cohen_kappa(c: Counts, pool: Callable[[Any], Any] = np.asarray) -> Any:
    """Cohen's kappa. Pooling with ``over_classes`` gives the multiclass form."""
    tp, fp, fn, tn = c.shares()
    return ratio(2 * pool(tp * tn - fp * fn), pool((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)))
