"""How the rows of a chunk reach each model's state, or a comparison of them all."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from .. import Comparison, InputError

Arguments = dict[str, Any]
"""Those of an ``update``."""
Sink = Callable[[Mapping[str, Arguments]], None]
"""Takes the same rows of every model, by the models' names. It may raise ``ModelError``."""

BREAKDOWNS = ("group", "time")
_OUTPUTS = ("y_score", "y_pred")


class ModelError(Exception):
    """A value among this model's arguments could not be counted."""

    def __init__(self, model: str, cause: InputError) -> None:
        super().__init__(model, cause)
        self.model, self.cause = model, cause


def each_model(updates: Mapping[str, Callable[..., object]], without: Collection[str] = ()) -> Sink:
    """Hands each model's arguments, less those named, to its own ``update``."""

    def sink(rows: Mapping[str, Arguments]) -> None:
        for model, arguments in rows.items():
            try:
                updates[model](**_without(without, arguments))
            except InputError as error:
                raise ModelError(model, error) from None

    return sink


def all_models(comparison: Comparison[Any]) -> Sink:
    """Hands every model's outputs to a comparison at once."""

    def sink(rows: Mapping[str, Arguments]) -> None:
        first = next(iter(rows))
        arguments = _without(BREAKDOWNS, rows[first])
        for output in arguments.keys() & _OUTPUTS:
            arguments[output] = {model: own[output] for model, own in rows.items()}
        try:
            comparison.update(**arguments)
        except InputError as error:
            raise ModelError(error.model or first, error) from None

    return sink


def _without(names: Collection[str], arguments: Arguments) -> Arguments:
    return {name: value for name, value in arguments.items() if name not in names}
