"""Several models on the same rows, and whether one is better."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, Self

from ..accumulators.accumulator import A
from ..inputs.paired import by_model
from ..inputs.tracing import outside_torch_graphs
from ..state.settings import Settings
from ..state.snapshot import UnreadableError
from ..storage.saveable import Saveable
from ..storage.states import Saved
from . import saving
from .difference import Difference
from .models import Contents, Models, emptied
from .report import ComparisonReport
from .verdicts import difference, own_interval

MOST_MODELS = 32
"""They make 496 pairs, and each has an accumulator of its own."""


class Comparison(Saveable, Mapping[str, A], Generic[A]):
    """A paired test of two or more models, and a mapping from each name to its accumulator.

    Models that are scored on the same rows err on many of the same ones. So their difference is
    far surer than their own intervals suggest.

    Args:
        template: An accumulator whose settings all models share. Its rows are left out.
        models: A name for each model.
    """

    def __init__(self, template: A, models: Iterable[str]) -> None:
        self._template, self._names = emptied(template), _checked_names(models)
        self._models = Models(template.settings, len(self._names))

    @property
    def settings(self) -> Settings:
        """Those of the template."""
        return self._template.settings

    @outside_torch_graphs
    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        y_pred: Any = None,
        sample_weight: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Add rows for all models or, if a value cannot be counted, for none.

        Args:
            y_true, sample_weight: As for an accumulator.
            y_score, y_pred: A dict from each model's name to its scores or its predicted labels,
                or a frame with a column of that name. Every model needs one or the other.
            cluster: Each row's user, patient or image, if several rows may share one. Pass it with
                every batch, or with none.
        """
        intake, names = self._models.intake, self._names
        has_only_scores = y_pred is None and sample_weight is None and cluster is None
        is_plain = has_only_scores and type(y_score) is dict and len(y_score) == len(names)
        if not (is_plain and intake.keep_plain(y_true, list(map(y_score.get, names)))):
            intake.add(y_true, by_model(names, y_score, y_pred), sample_weight, cluster)
        return self

    def difference(
        self, metric: str, first: str | None = None, second: str | None = None, level: float = 0.95
    ) -> Difference:
        """The first model's metric less the second's, with an interval and a p-value.

        Args:
            metric: Named as for ``Accumulator.read``.
            first, second: Two models' names. They may be left out if there are only two.
            level: How often such an interval should hold the true difference.
        """
        if first is None and second is None and len(self) == 2:
            first, second = self._names
        if first is None or second is None or first == second:
            raise ValueError(f"name two different models from {list(self._names)}")
        models = {name: self._position(name) for name in (first, second)}
        return difference(self._models.contents(), metric, models, level)

    def differences(
        self, metrics: str | Iterable[str] | None = None, level: float = 0.95
    ) -> list[Difference]:
        """Those of every pair of models in each metric: by default, the usual ones.

        Intervals and p-values allow for their number, so that all hold together at this level.
        """
        contents = self._models.contents()
        return self._differences(contents, self._readable(contents, metrics), level)

    def _differences(self, contents: Contents, names: list[str], level: float) -> list[Difference]:
        positions = {name: position for position, name in enumerate(self._names)}
        pairs = list(itertools.combinations(positions.items(), 2))
        return [
            difference(contents, metric, dict(pair), level, looks=len(pairs) * len(names))
            for pair in pairs
            for metric in names
        ]

    def _readable(self, contents: Contents, metrics: str | Iterable[str] | None) -> list[str]:
        """The metrics that were asked for, or else the usual ones that all models can give."""

        def is_readable(name: str) -> bool:
            try:
                for snapshot in contents.snapshots:
                    self._template.describe(name).read(snapshot)
            except UnreadableError:
                return False
            return True

        names = self._template.metric_names(metrics)
        return list(filter(is_readable, names)) if metrics is None else names

    def report(
        self, metrics: str | Iterable[str] | None = None, level: float = 0.95
    ) -> ComparisonReport:
        """Each model's metrics and their ``differences``, as a flat dict that prints as tables."""
        contents = self._models.contents()
        names = self._readable(contents, metrics)
        counts = {"rows": float(contents.snapshots[0].rows)}
        if contents.skipped_rows:
            counts["skipped_rows"] = contents.skipped_rows
        models = list(zip(self._names, contents.snapshots, strict=True))
        values = {
            name: {model: self._template.describe(name).read(state) for model, state in models}
            for name in names
        }
        return ComparisonReport(counts, values, self._differences(contents, names, level))

    def confidence_interval(self, metric: str, model: str, level: float = 0.95) -> tuple[Any, Any]:
        """Where one model's metric may lie. Unlike its accumulator's, this allows for clusters."""
        named = self._template.describe(metric)
        return own_interval(self._models.contents(), named, self._position(model), level)

    @property
    def is_clustered(self) -> bool:
        """Whether the rows came with ``cluster=``."""
        return bool(self._models.intake.is_clustered)

    @property
    def rows(self) -> int:
        """The number of rows counted, whatever their weights."""
        return int(self._models.contents().snapshots[0].rows)

    @property
    def skipped_rows(self) -> int:
        """The number of rows that ``skip_nan`` has left out for all models, for any one's NaN."""
        return self._models.contents().skipped_rows

    def _position(self, model: str) -> int:
        if model not in self._names:
            raise ValueError(f"no model is called {model!r}; the models are {list(self._names)}")
        return self._names.index(model)

    def __getitem__(self, model: str) -> A:
        """A copy of one model's accumulator."""
        if model not in self._names:
            raise KeyError(model)
        snapshots, _, vocabulary, skipped_rows = self._models.contents()
        return self._template.holding(snapshots[self._position(model)], vocabulary, skipped_rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def merge(self, other: Comparison[A]) -> Self:
        """Add the rows of ``other``, which has the same models, and return this comparison."""
        if not isinstance(other, Comparison):
            raise TypeError(f"cannot merge a {type(other).__name__} into Comparison")
        self.settings.require_same(other.settings, "merge")
        if self._names != other._names:
            raise ValueError(
                f"cannot merge: the models differ ({list(self._names)} and {list(other._names)}); "
                "give both the same names in the same order"
            )
        self._models.merge(other._models.contents())
        return self

    def empty(self) -> Self:
        """A new comparison with the same settings and models, and no rows."""
        return type(self)(self._template, self._names)

    def reset(self) -> Self:
        """Forget all rows, and return this comparison."""
        self._models = Models(self.settings, len(self._names))
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Comparison):
            return NotImplemented
        mine, theirs = self._models.contents(), other._models.contents()
        return self._names == other._names and mine.has_same_rows(theirs)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(map(repr, self._names))}: {self.rows:,} rows>"

    def to_bytes(self) -> bytes:
        """The settings, the models and their evidence, for ``streamscore.from_bytes``."""
        return saving.to_bytes("comparison", self._models.contents(), {"models": self._names})

    @classmethod
    def from_saved(cls, template: A, saved: Saved) -> Comparison[A]:
        """The comparison that was saved."""
        comparison = cls(template, saved.header["models"])
        comparison._models.merge(saving.contents_of(saved, len(comparison)))
        return comparison


def _checked_names(models: Iterable[str]) -> tuple[str, ...]:
    is_list = isinstance(models, Iterable) and not isinstance(models, str | set | frozenset)
    names = tuple(models) if is_list else ()
    if not (is_list and all(isinstance(name, str) and name for name in names)):
        raise TypeError(f"models must be a list of names, such as ['new', 'old'], not {models!r}")
    if not 2 <= len(names) <= MOST_MODELS:
        raise ValueError(f"a comparison takes from 2 to {MOST_MODELS} models, not {len(names)}")
    if len(set(names)) < len(names):
        raise ValueError(f"each model needs a name of its own, but they are {list(names)}")
    return tuple(map(str, names))
