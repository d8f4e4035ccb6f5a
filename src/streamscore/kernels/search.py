"""Looking scores up in a step function."""

from __future__ import annotations

import numpy as np

from .compiler import kernel
from .types import Floats, OutInts

_STRIP = 64
"""So many scores are searched side by side, so that none waits for another's trip to memory."""


@kernel
def count_at_or_below(cuts: Floats, scores: Floats, found: OutInts) -> None:
    """As ``cuts.searchsorted(scores, "right")``, but with no branch to mispredict."""
    for start in range(0, len(scores), _STRIP):
        stop = min(start + _STRIP, len(scores))
        for i in range(start, stop):
            found[i] = 0
        open_places = len(cuts) + 1
        while open_places > 1:
            half = open_places // 2
            for i in range(start, stop):
                row = np.uint64(i)
                found[row] += half * (cuts[np.uint64(found[row] + half - 1)] <= scores[row])
            open_places -= half
