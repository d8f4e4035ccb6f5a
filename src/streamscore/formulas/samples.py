"""``average="samples"``: a metric of each multilabel row's own labels, averaged over the rows.

Once it is known how many labels a row has and is given, each of these metrics grows in step with
the row's true positives. So rows of like sizes can be taken together, and a row with no true
positive adds nothing: it counts as 0 also where its value is undefined, as in scikit-learn.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels.codes import WEIGHT
from ..kernels.types import Ints
from ..state.snapshot import Readable
from .confusion import Counts, ratio


@dataclasses.dataclass(frozen=True)
class MeanOverRows:
    """Such a metric, from its formula of the counts."""

    formula: Callable[..., Any]
    by_union: bool = False
    """Whether it goes by the labels that are true or predicted, and not by each of the two."""

    def __call__(self, snapshot: Readable[Any], **options: Any) -> Any:
        found = snapshot.true_positives(by_union=self.by_union)
        total = found.total(found.sums[:, WEIGHT] * self.value_of_one(found.sizes, **options))
        return np.minimum(ratio(total, snapshot.weight), 1.0)

    def value_of_one(self, sizes: tuple[Ints, ...], **options: Any) -> Any:
        """What one true positive is worth in a row of each size."""
        missed = 0 if self.by_union else sizes[0] - 1
        return self.formula(Counts(1, sizes[-1] - 1, missed, 0), **options)
