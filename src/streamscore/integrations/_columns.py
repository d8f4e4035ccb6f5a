"""What the adapters for data frames share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import Accumulator, Grouped, InputError

Name: TypeAlias = str | int
"""A column's name. Those of a frame that was made from an array are numbers."""


class Columns(NamedTuple):
    """Which columns of a frame hold what. Several columns stand for a column per class or key."""

    label: Name | Sequence[Name]
    score: Name | Sequence[Name] | None
    pred: Name | Sequence[Name] | None
    weight: Name | None
    by: Name | Sequence[Name] | None

    def names(self, present: Iterable[Any]) -> list[Any]:
        """Each column that is needed, once."""
        if self.score is None and self.pred is None:
            raise ValueError("name the column of scores with score=, or of predictions with pred=")
        lists = (_listed(part) for part in self if part is not None)
        names, present = list(dict.fromkeys(name for part in lists for name in part)), list(present)
        if missing := [name for name in names if name not in present]:
            raise ValueError(f"there is no column {missing[0]!r}; the columns are {present}")
        return names

    def start(self, template: Accumulator) -> Any:
        """An empty result."""
        return template.empty() if self.by is None else Grouped(template)

    def add(self, result: Any, select: Callable[[Any], Any]) -> Any:
        """Add one partition, of which ``select`` gives a column or a list of columns."""
        arguments = ("y_true", "y_score", "y_pred", "sample_weight", "group")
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


def _listed(names: Any) -> list[Name]:
    return list(names) if _are_several(names) else [names]


def _are_several(names: Any) -> bool:
    return isinstance(names, Iterable) and not isinstance(names, str)
