"""What the adapters for data frames share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import Accumulator, Clustered, Comparison, Grouped, InputError, Monitor

Name: TypeAlias = str | int
"""A column's name. Those of a frame that was made from an array are numbers."""
Names: TypeAlias = Name | Sequence[Name]
Outputs: TypeAlias = Names | Mapping[str, Names] | None
"""The columns of one model, or those of each model by its name."""
Template: TypeAlias = Accumulator | Monitor[Any] | Comparison[Any] | Clustered[Any]

_ARGUMENTS = ("y_true", "y_score", "y_pred", "sample_weight", "group", "time", "cluster")


class Columns(NamedTuple):
    """Which columns of a frame hold what. Several columns stand for a column per class or key."""

    label: Names
    score: Outputs
    pred: Outputs
    weight: Name | None
    by: Names | None
    time: Name | None
    cluster: Names | None

    def names(self, present: Iterable[Any]) -> list[Any]:
        """Each column that is needed, once."""
        if self.score is None and self.pred is None:
            raise ValueError("name the column of scores with score=, or of predictions with pred=")
        names, present = list(dict.fromkeys(_all_names(self))), list(present)
        if missing := [name for name in names if name not in present]:
            raise ValueError(f"there is no column {missing[0]!r}; the columns are {present}")
        return names

    def start(self, template: Template) -> Any:
        """An empty result."""
        outputs = [part for part in (self.score, self.pred) if isinstance(part, Mapping)]
        if outputs or self.cluster is not None or isinstance(template, Comparison | Clustered):
            return self._start_paired(template, [name for part in outputs for name in part])
        if self.time is not None:
            return template.empty() if isinstance(template, Monitor) else Monitor(template)
        if isinstance(template, Monitor):
            raise ValueError("a Monitor needs each row's time; name its column with time=")
        return template.empty() if self.by is None else Grouped(template)

    def _start_paired(self, template: Template, models: list[str]) -> Any:
        if self.by is not None or self.time is not None or isinstance(template, Monitor):
            raise ValueError(
                "comparisons and clusters are of all rows together; leave out by=, time= and any "
                "Monitor, and filter the rows instead"
            )
        if isinstance(template, Comparison):
            return template.empty()
        metrics = template.total() if isinstance(template, Clustered) else template
        if isinstance(template, Clustered) and self.cluster is None:
            raise ValueError("Clustered needs each row's cluster; name its column with cluster=")
        return Comparison(metrics, list(dict.fromkeys(models))) if models else Clustered(metrics)

    def add(self, result: Any, select: Callable[[Any], Any]) -> Any:
        """Add one partition, of which ``select`` gives a column or a list of columns."""

        def selected(part: Any) -> Any:
            if isinstance(part, Mapping):
                return {model: selected(names) for model, names in part.items()}
            return select(list(part) if _are_several(part) else part)

        given: dict[str, Any] = {
            # Even one key goes as a frame, so that the result knows the column's name.
            argument: _listed(part) if argument == "group" else part
            for argument, part in zip(_ARGUMENTS, self, strict=True)
            if part is not None
        }
        try:
            return result.update(**{argument: selected(part) for argument, part in given.items()})
        except InputError as error:
            columns = given[error.argument]
            if isinstance(columns, Mapping):
                columns = columns[error.model]
            error.source = f"a partition of column {columns!r}"
            raise


def maker_for_workers(empty: Any) -> Callable[[], Any]:
    """A function that can be pickled, and makes more results like this empty one."""
    clock = empty.timeline.clock if isinstance(empty, Monitor) else None
    if not callable(clock):
        make: Callable[[], Any] = empty.empty
        return make
    # A pickled monitor loses the user's clock, so workers get what it reads here and now.
    options = empty.options() | {"clock": functools.partial(_stopped_clock, clock())}
    return functools.partial(Monitor, empty.template, **options)


def _stopped_clock(now: Any) -> Any:
    return now


def _all_names(parts: Iterable[Any]) -> Iterator[Name]:
    for part in parts:
        if isinstance(part, Mapping):
            yield from _all_names(part.values())
        elif part is not None:
            yield from _listed(part)


def _listed(names: Any) -> list[Name]:
    return list(names) if _are_several(names) else [names]


def _are_several(names: Any) -> bool:
    return isinstance(names, Iterable) and not isinstance(names, str)
