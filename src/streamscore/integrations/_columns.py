"""What the adapters for data frames share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import Accumulator, Grouped, InputError, Monitor

Name: TypeAlias = str | int
"""A column's name. Those of a frame that was made from an array are numbers."""
Template: TypeAlias = Accumulator | Monitor[Any]


class Columns(NamedTuple):
    """Which columns of a frame hold what. Several columns stand for a column per class or key."""

    label: Name | Sequence[Name]
    score: Name | Sequence[Name] | None
    pred: Name | Sequence[Name] | None
    weight: Name | None
    by: Name | Sequence[Name] | None
    time: Name | None

    def names(self, present: Iterable[Any]) -> list[Any]:
        """Each column that is needed, once."""
        if self.score is None and self.pred is None:
            raise ValueError("name the column of scores with score=, or of predictions with pred=")
        lists = (_listed(part) for part in self if part is not None)
        names, present = list(dict.fromkeys(name for part in lists for name in part)), list(present)
        if missing := [name for name in names if name not in present]:
            raise ValueError(f"there is no column {missing[0]!r}; the columns are {present}")
        return names

    def start(self, template: Template) -> Any:
        """An empty result."""
        if self.time is not None:
            return template.empty() if isinstance(template, Monitor) else Monitor(template)
        if isinstance(template, Monitor):
            raise ValueError("a Monitor needs each row's time; name its column with time=")
        return template.empty() if self.by is None else Grouped(template)

    def add(self, result: Any, select: Callable[[Any], Any]) -> Any:
        """Add one partition, of which ``select`` gives a column or a list of columns."""
        arguments = ("y_true", "y_score", "y_pred", "sample_weight", "group", "time")
        given = {
            # Even one key goes as a frame, so that the result knows the column's name.
            argument: _listed(part) if argument == "group" or _are_several(part) else part
            for argument, part in zip(arguments, self, strict=True)
            if part is not None
        }
        try:
            return result.update(**{argument: select(part) for argument, part in given.items()})
        except InputError as error:
            error.source = f"a partition of column {given[error.argument]!r}"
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


def _listed(names: Any) -> list[Name]:
    return list(names) if _are_several(names) else [names]


def _are_several(names: Any) -> bool:
    return isinstance(names, Iterable) and not isinstance(names, str)
