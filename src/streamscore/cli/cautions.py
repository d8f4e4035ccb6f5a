"""What a reader must know before drawing conclusions from the figures."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from ..comparing.comparison import MOST_MODELS
from ..studies.faults import NOT_TESTED, is_untested
from ..studies.mismatches import mismatches
from .results import Evaluation


def cautions(evaluations: Sequence[Evaluation]) -> Iterator[str]:
    """A sentence for each."""
    for evaluation in evaluations:
        owner = f" of {evaluation.name}" if len(evaluations) > 1 else ""
        if evaluation.first.model.is_clustered:
            columns = ", ".join(evaluation.cluster_columns)
            yield f"The intervals{owner} allow for clusters of rows{columns and f' by {columns}'}."
            if is_untested(evaluation.first.model):
                yield NOT_TESTED
        if len(evaluation.results) > 1 and evaluation.comparison is None:
            yield f"There is no verdict, as only up to {MOST_MODELS} models can be paired."
    if len(evaluations) == 1:
        return
    yield "Separate states cannot be paired. For a verdict, score the models in one eval."
    stand_ins = [
        dataclasses.replace(evaluation.first.model, name=evaluation.name)
        for evaluation in evaluations
    ]
    for mismatch in mismatches(stand_ins):
        yield f"Their {mismatch.what} differ: {mismatch.values}"
