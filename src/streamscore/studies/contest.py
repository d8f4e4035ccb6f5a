"""The models of one comparison, and which of them leads."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..comparing.comparison import Comparison
from ..comparing.difference import Difference
from .model import Model
from .question import Question

_MOST_MODELS_IN_ALL_METRICS = 5
"""Further pairs would take pages, and allowing for so many differences would hide real ones."""


@dataclasses.dataclass
class Contest:
    """The models of one comparison, and their paired differences."""

    models: list[Model]
    differences: list[Difference]

    @classmethod
    def of(cls, comparison: Comparison[Any], question: Question, prefix: str = "") -> Contest:
        """Each model's name gets the prefix."""
        comparison, models = comparison.copy(), []  # Updates may go on meanwhile.
        for name, total in comparison.items():
            models.append(Model(prefix + name, total, question))
            if comparison.is_clustered:
                models[-1].clustered_interval = partial(comparison.confidence_interval, model=name)
        differences = [
            dataclasses.replace(
                d,
                first=prefix + d.first,
                second=prefix + d.second,
                better=d.better and prefix + d.better,
            )
            for d in comparison.differences(_compared_metrics(models), question.level)
        ]
        return cls(models, differences)

    def model(self, name: str) -> Model:
        """The one that a difference names."""
        return next(model for model in self.models if model.name == name)

    @cached_property
    def most_telling_first(self) -> list[Difference]:
        """The differences, by metric."""
        return sorted(self.differences, key=lambda d: self.models[0].metrics.index(d.metric))

    @cached_property
    def _ranking(self) -> list[str]:
        """The models' names, with the best in the most telling metric first."""
        if not self.differences:
            return []
        metric = self.most_telling_first[0].metric
        values = np.array([model.report[metric] for model in self.models])
        merits = self.models[0].total.describe(metric).merit(values)
        return [self.models[place].name for place in (-merits).argsort(kind="stable")]

    @property
    def leader(self) -> str:
        """The name of the best model in that metric, be that by chance or not."""
        return self._ranking[0]

    @cached_property
    def of_leader(self) -> list[list[Difference]]:
        """The leader's differences from each other model, the nearest first."""
        return [
            [d for d in self.most_telling_first if {d.first, d.second} == {self.leader, rival}]
            for rival in self._ranking[1:]
        ]


def _compared_metrics(models: list[Model]) -> Sequence[str]:
    """Those that were asked for, or the usual ones that all have, or of many models just one."""
    first = models[0]
    if first.question.metrics:
        return first.question.metrics
    shared = [name for name in first.usual_metrics if all(name in m.metrics for m in models)]
    if len(models) > _MOST_MODELS_IN_ALL_METRICS:
        return sorted(shared, key=first.metrics.index)[:1]
    return shared
