"""What is known about some rows beyond their counts."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ..kernels.types import Array
from .batch import Batch
from .precision import FORMATS
from .settings import SUM_TOLERANCE, Settings

_UNSCORED, _FRACTIONAL, _UNNORMALISED = 1, 2, 4
_FORMAT_FLAGS = {name: 8 << position for position, name in enumerate(FORMATS)}
_INCOMPLETE = 8 << len(FORMATS)


class Facts(NamedTuple):
    """Each is true of a state if it is of any row. So as flags in a byte, they join by ``|``."""

    unscored: bool = False
    """Whether some row came without scores."""
    fractional: bool = False
    """Whether some weight was not a whole number."""
    number_formats: frozenset[str] = frozenset()
    """The formats of the scores, in which a threshold chosen later must be compared."""
    unnormalised: bool = False
    """Whether the probabilities of some multiclass row did not add up to 1."""
    incomplete: bool = False
    """Whether some row is missing from the row sums or the top label's bins, as in format 1."""

    @staticmethod
    @functools.cache
    def of(flags: int) -> Facts:
        """From flags."""
        formats = frozenset(name for name, flag in _FORMAT_FLAGS.items() if flags & flag)
        return Facts(
            unscored=bool(flags & _UNSCORED),
            fractional=bool(flags & _FRACTIONAL),
            number_formats=formats,
            unnormalised=bool(flags & _UNNORMALISED),
            incomplete=bool(flags & _INCOMPLETE),
        )

    def flags(self) -> int:
        """As flags."""
        flags = (
            _UNSCORED * self.unscored
            + _FRACTIONAL * self.fractional
            + _UNNORMALISED * self.unnormalised
            + _INCOMPLETE * self.incomplete
        )
        return flags + sum(_FORMAT_FLAGS[name] for name in self.number_formats)


def flags_of_batch(settings: Settings, batch: Batch) -> int:
    """The flags that all rows of a batch have."""
    if batch.number_format is None:
        return _UNSCORED
    as_log_odds = settings.task == "multiclass" and settings.score_type == "logit"
    flags = _FORMAT_FLAGS["float64" if as_log_odds else batch.number_format]
    return flags | _INCOMPLETE if settings.sums_losses and batch.losses is None else flags


def flags_of_rows(settings: Settings, batch: Batch, known: int = 0) -> dict[int, Array]:
    """The other flags that some rows have, beside those ``known``, and which rows have them."""
    rows: dict[int, Array] = {}
    if len(batch.weights) and not known & _FRACTIONAL:
        rows[_FRACTIONAL] = (batch.weights != np.floor(batch.weights)) & batch.counted()
    sums_to_one = settings.task == "multiclass" and settings.score_type == "probability"
    if sums_to_one and settings.ranking and batch.scores is not None:
        rows[_UNNORMALISED] = abs(batch.scores.sum(axis=1) - 1) > SUM_TOLERANCE
    elif sums_to_one and batch.losses is not None:
        rows[_UNNORMALISED] = np.isnan(batch.losses) & batch.counted()
    return {flag: chosen for flag, chosen in rows.items() if chosen.any()}
