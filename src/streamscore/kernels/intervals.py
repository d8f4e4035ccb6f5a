"""The search for the ends of ROC-AUC's score interval, which have no closed form."""

from __future__ import annotations

import math
from typing import Any

from .compiler import helper, tiered_kernel
from .types import Floats, OutFloats

_BISECTIONS = 44
"""Each halves the range, so this many settle the thirteenth decimal."""


@helper
def modelled_variance(auc: Any, negatives: Any, positives: Any) -> Any:
    """The variance of ROC-AUC in Newcombe's (2006) model, times the number of pairs."""
    overlap = ((negatives + positives) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return auc * (1 - auc) * (1 + overlap)


@helper
def _deviance(observed: float, expected: float) -> float:
    total = 0.0
    for p, q in ((observed, expected), (1 - observed, 1 - expected)):
        if p > 0 and q > 0:
            total += p * math.log(p / q)
    return 2 * total


@tiered_kernel
def last_plausible(
    aucs: Floats,
    negatives: Floats,
    positives: Floats,
    allowed: Floats,
    end: float,
    found: OutFloats,
) -> None:
    """From each AUC towards ``end``, the last value within ``allowed`` modelled variances of it."""
    for i in range(len(aucs)):
        auc = inside = aucs[i]
        outside = end
        for _ in range(0 if math.isnan(auc) or auc == end else _BISECTIONS):
            a = (inside + outside) / 2
            limit = allowed[i] * modelled_variance(a, negatives[i], positives[i])
            # Near 1 the AUC has a long lower tail, which the binomial deviance allows for.
            if (a - auc) ** 2 <= limit or a * (1 - a) * _deviance(auc, a) <= limit:
                inside = a
            else:
                outside = a
        found[i] = inside
