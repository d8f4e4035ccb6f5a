"""The classes that an average is to run over, from their labels or from a metric's name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, cast

from ..state.labels import Label, as_label
from ..state.settings import Settings
from .reading import Chosen

_AND = "_and_"


def chosen_by_labels(labels: Iterable[Any] | None, settings: Settings) -> Chosen:
    """For a method's ``labels=``, which holds labels or names."""
    if labels is None:
        return None
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a list of classes, as in labels=[{labels!r}]")
    _require_classes(settings)
    positions = []
    for label in labels:
        position = settings.positions.get(cast(Label, as_label(label)))
        if position is None:
            raise ValueError(f"{label!r} is not one of the {settings.width} classes")
        positions.append(position)
    return _checked(positions, settings)


def chosen_by_text(text: str, settings: Settings, *, leave_out: bool) -> Chosen:
    """The classes of a text such as ``"cat_and_dog"``, or all others."""
    _require_classes(settings)
    positions = _positions_in(text, settings)
    if leave_out:
        kept = settings.averaged.copy()
        kept[positions] = False
        positions = kept.nonzero()[0].tolist()
    return _checked(positions, settings)


def _positions_in(text: str, settings: Settings) -> list[int]:
    """A label may itself be like ``salt_and_pepper``, so the longest one is taken each time."""
    words, positions = text.split(_AND), []
    while words:
        for count in range(len(words), 0, -1):
            if (position := settings.position_of_text(_AND.join(words[:count]))) is not None:
                break
        else:
            raise ValueError(f"{words[0]!r} is not one of the {settings.width} classes")
        positions.append(position)
        del words[:count]
    return positions


def _require_classes(settings: Settings) -> None:
    if settings.task == "binary":
        raise ValueError(
            "a binary task has no classes to choose from; its metrics are those of the positive "
            "class unless you ask for an average"
        )


def _checked(positions: list[int], settings: Settings) -> Chosen:
    if not positions:
        raise ValueError("an average needs at least one class")
    if len(set(positions)) < len(positions):
        raise ValueError("a class is chosen twice; name each once")
    for position in positions:
        if not settings.averaged[position]:
            raise ValueError(
                f"the class {settings.classes[position]!r} is an ignore_label, so its rows "
                "were never counted; leave it out"
            )
    return tuple(positions)
