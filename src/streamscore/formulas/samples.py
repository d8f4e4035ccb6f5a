"""``average="samples"``: a metric of each multilabel row's own labels, averaged over the rows.

Once it is known how many labels a row has and is given, each of these metrics grows in step with
the row's true positives. So rows of like sizes can be taken together, and a row with no true
positive adds nothing: it counts as 0 also where its value is undefined, as in scikit-learn.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..state.row_sums import TruePositives
from ..state.snapshot import Readable
from . import confusion
from .confusion import Counts, ratio


def by_sizes(formula: Callable[..., Any], snapshot: Readable[Any], **options: Any) -> Any:
    """For precision, recall and the F-scores."""
    found = snapshot.true_positives(by_union=False)
    true, predicted = found.sizes
    return _mean(snapshot, found, formula(Counts(1, predicted - 1, true - 1, 0), **options))


def jaccard(snapshot: Readable[Any]) -> Any:
    found = snapshot.true_positives(by_union=True)
    (union,) = found.sizes
    return _mean(snapshot, found, confusion.jaccard(Counts(1, union - 1, 0, 0)))


def _mean(snapshot: Readable[Any], found: TruePositives, value_of_one: Any) -> Any:
    return np.minimum(ratio(found.total(value_of_one), snapshot.weight), 1.0)
