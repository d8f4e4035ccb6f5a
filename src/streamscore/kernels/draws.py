"""Drawing labels that have not come yet, from noise that is given."""

from __future__ import annotations

import math

from .compiler import helper, kernel
from .types import Floats, OutFloats

_NEARLY_NORMAL = 4.0
"""From this variance on, a skewed normal is as good as the binomial, and far quicker."""
_ROUNDING_VARIANCE = 1 / 12
_LARGEST_SHIFT, _BISECTIONS = 64.0, 40
"""In log-odds. That makes any row certain either way, and is halved down to 1e-10."""


@helper
def _binomial_quantile(rows: float, chance: float, uniform: float) -> float:
    """By adding up the terms from 0, so for a small mean."""
    count, odds = 0.0, chance / (1 - chance)
    term = below = (1 - chance) ** int(rows)
    while below < uniform and count < rows and term > 0:
        count += 1
        term *= odds * (rows - count + 1) / count
        below += term
    return count


@kernel
def draw_shares(
    rows: Floats, chances: Floats, normals: Floats, uniforms: Floats, shares: OutFloats
) -> None:
    """The share of each stratum's rows that is positive, in each draw.

    All but ``rows`` hold the draws of one stratum after those of another. The two kinds of noise
    are the same quantiles.
    """
    draws = len(chances) // len(rows)
    for stratum in range(len(rows)):
        n = rows[stratum]
        for at in range(stratum * draws, (stratum + 1) * draws):
            p, z = chances[at], normals[at]
            variance = n * p * (1 - p)
            if variance >= _NEARLY_NORMAL:
                skew = (1 - 2 * p) * (z * z - 1) / 6  # Cornish and Fisher's first term.
                count = n * p + z * math.sqrt(variance - _ROUNDING_VARIANCE) + skew
                count = min(max(math.floor(count + 0.5), 0.0), n)
            elif p <= 0.5:
                count = _binomial_quantile(n, p, uniforms[at])
            else:
                count = n - _binomial_quantile(n, 1 - p, 1 - uniforms[at])
            shares[at] = count / n


@kernel
def shift_to_total(weights: Floats, odds: Floats, total: float) -> float:
    """What to add to all log-odds, for the weights times their chances to come to ``total``."""
    low, high = -_LARGEST_SHIFT, _LARGEST_SHIFT
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        against, found = math.exp(-middle), 0.0
        for i in range(len(weights)):
            found += weights[i] * odds[i] / (odds[i] + against)
        if found < total:
            low = middle
        else:
            high = middle
    return (low + high) / 2
