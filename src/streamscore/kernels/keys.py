"""Scores as 64-bit integer keys in the same order, and back."""

from __future__ import annotations

import numpy as np

from .compiler import helper
from .types import Floats, Ints

HALF_BITS = 0x3FE0_0000_0000_0000
ONE_BITS = 0x3FF0_0000_0000_0000
INFINITY_BITS = 0x7FF0_0000_0000_0000
MIRRORED_ONE = 2 * HALF_BITS
"""The key of the probability 1."""
_JUST_BELOW_ONE = MIRRORED_ONE - 0x3CA0_0000_0000_0000
"""The key of the probability before it, which is 2**-53 less."""

OFFSET_UNIT = 29
"""Offsets inside a bin are counted in steps of 2**29 keys: the spacing of float32."""
OCTAVE = 52
"""The shift at which a bin spans a factor of two."""


@helper
def key_of(score: float, mirrored: bool) -> int:
    """The key of a score. Mirrored keys are as dense just below 1 as just above 0."""
    wide = np.float64(score)
    bits = np.float64(abs(wide)).view(np.int64)
    key = -bits if wide < 0 else bits
    gap_to_one = np.float64(max(1.0 - wide, 0.0)).view(np.int64)
    mirror = MIRRORED_ONE - gap_to_one + max(bits - ONE_BITS, np.int64(0))
    use_mirror = -np.int64(mirrored & (wide > 0.5))  # All ones or none: a branch would mispredict.
    return key ^ ((key ^ mirror) & use_mirror)  # type: ignore[return-value]


@helper
def offset_mask(shift: int) -> int:
    """The key bits that ``shift`` drops. Past an octave their mean says nothing, so none."""
    return (1 << shift) - 1 if shift <= OCTAVE else 0


@helper
def offset_of(key: int, mask: int) -> int:
    """A key's distance from its bin's lower edge, rounded up, so that only the edge gives 0."""
    return ((key & mask) + (1 << OFFSET_UNIT) - 1) >> OFFSET_UNIT


def onto_scores(keys: Ints, mirrored: bool) -> Ints:
    """The keys, with any that lie below all scores or in the gap just below 1 moved up to one."""
    if mirrored:
        return np.where((keys > _JUST_BELOW_ONE) & (keys < MIRRORED_ONE), MIRRORED_ONE, keys)
    return np.maximum(keys, -INFINITY_BITS)


def scores_of(keys: Ints, mirrored: bool) -> Floats:
    """The score of each key."""
    magnitude = np.minimum(np.abs(np.maximum(keys, -INFINITY_BITS)), INFINITY_BITS)
    scores = np.copysign(magnitude.view(np.float64), keys)
    if mirrored:
        upper = keys > HALF_BITS
        gap = MIRRORED_ONE - keys[upper]
        below_one = 1.0 - np.maximum(gap, 0).view(np.float64)
        scores[upper] = np.where(gap >= 0, below_one, (ONE_BITS - gap).view(np.float64))
    return scores
