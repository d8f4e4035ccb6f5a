"""Whether a model, or a class of it, does no better than guessing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .model import Model

_OF_GUESSING = {"roc_auc": 0.5, "mcc": 0.0}
"""Metrics in which guessing scores the same at any base rate. MCC is for rows without scores."""


class Shortfall(NamedTuple):
    """A value that is not above that of guessing, beyond chance."""

    metric: str
    value: float
    of_guessing: float
    is_backwards: bool
    """Whether it is below, beyond chance."""


def _metric(model: Model) -> str | None:
    return next((name for name in _OF_GUESSING if model.readable([name])), None)


def shortfall(model: Model) -> Shortfall | None:
    """That of all rows and classes. None if the model beats guessing, or the rows cannot say."""
    if (metric := _metric(model)) is None:
        return None
    (lower, upper), of_guessing = model.interval(metric), _OF_GUESSING[metric]
    if lower <= of_guessing:
        return Shortfall(metric, model.total.read(metric), of_guessing, upper < of_guessing)
    return None


def backward_classes(model: Model) -> dict[str, Shortfall]:
    """By name, the worst first. It allows for the number of classes."""
    if model.is_binary or (metric := _metric(model)) is None:
        return {}
    settings, values = model.total.settings, model.class_values(metric)
    level = 1 - (1 - model.question.level) / settings.width
    _, uppers = model.total.confidence_interval(metric, level, average=None)
    of_guessing, found = _OF_GUESSING[metric], {}
    suspects = np.flatnonzero((uppers < of_guessing) & settings.averaged)
    for position in suspects[values[suspects].argsort(kind="stable")].tolist():
        name = model.class_names[position]
        if model.is_clustered and not model.interval(f"{metric}/{name}", level)[1] < of_guessing:
            continue
        found[name] = Shortfall(metric, values[position], of_guessing, is_backwards=True)
    return found


def never_predicted(model: Model) -> list[str]:
    """The classes that have rows and no prediction, the most frequent first."""
    if model.is_binary or not model.is_decided:
        return []
    tp, fp, fn = (model.class_values(count) for count in ("tp", "fp", "fn"))
    missed = np.flatnonzero((tp + fp == 0) & (fn > 0) & model.total.settings.averaged)
    return [model.class_names[at] for at in missed[(-fn[missed]).argsort(kind="stable")].tolist()]
