"""The counts at a threshold chosen after the fact, and the search for the best one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ..kernels.types import Array
from ..state.bins import Bins
from ..state.precision import rounded
from ..state.resolved import ResolvedBins
from . import confusion
from .confusion import Counts

Objective: TypeAlias = Literal["f1", "fbeta", "youden", "top_left", "cost", "precision", "recall"]

_MERITS: dict[Objective, Callable[..., Any]] = {
    "f1": confusion.fbeta,
    "fbeta": confusion.fbeta,
    "youden": lambda c: confusion.recall(c) - confusion.false_positive_rate(c),
    "top_left": lambda c: (
        -(confusion.false_positive_rate(c) ** 2 + confusion.false_negative_rate(c) ** 2)
    ),
    "cost": lambda c, fp_cost, fn_cost: -(fp_cost * c.fp + fn_cost * c.fn),
    "precision": confusion.precision,
    "recall": confusion.recall,
}
"""How good each step is for an objective. Higher is better."""
_OBJECTIVE_OF = {"beta": "fbeta", "fp_cost": "cost", "fn_cost": "cost"}
_REQUIREMENTS = {
    "min_recall": (confusion.recall, np.greater_equal, np.fmax),
    "min_precision": (confusion.precision, np.greater_equal, np.fmax),
    "max_fpr": (confusion.false_positive_rate, np.less_equal, np.fmin),
}
"""Each one's formula, its test, and the better of two values."""


class UnreachableError(ValueError):
    """No threshold meets the requirement."""


class Cut(NamedTuple):
    """The counts at a threshold, and those if it flags as few or as many rows as it may."""

    likely: Counts
    least: Counts
    most: Counts


def cut(bins: Bins, threshold: float, number_formats: Iterable[str]) -> Cut:
    """Find a threshold among the bins. It may have been rounded to any format of the scores."""
    values = [rounded((threshold,), name)[0] for name in number_formats] or [np.float64(threshold)]
    return Cut(*(Counts(*cells) for cells in bins.split(min(values), max(values))))


def best_step(
    bins: Bins,
    steps: Counts,
    objective: Objective,
    parameters: dict[str, float | None],
    requirements: dict[str, float | None],
) -> int:
    """The best step that meets the requirements: among equals, the one that flags the least."""
    given = _checked_parameters(objective, parameters)
    allowed = np.ones(len(steps.tp), bool)
    allowed[0] = objective == "cost"  # Flagging nothing is an answer only when it is cheapest.
    has_requirements = any(limit is not None for limit in requirements.values())
    worst = _worst_case(bins) if has_requirements and isinstance(bins, ResolvedBins) else steps
    allowed, asked = _meeting(requirements, worst, allowed)
    merits = _MERITS[objective](steps, **given)
    merits = np.where(allowed & ~np.isnan(merits), merits, -math.inf)
    positives, negatives = steps.tp[-1], steps.fp[-1]
    if merits.max() > -math.inf and (positives or (negatives and objective == "cost")):
        return int(merits.argmax())
    if asked and positives and negatives:
        raise UnreachableError(f"no threshold: none meets {' and '.join(asked)}")
    raise UnreachableError("no threshold: it takes rows of both classes")


def _worst_case(bins: ResolvedBins) -> Counts:
    """The counts at each step if all rows in doubt fall on the wrong side of it."""
    tp, fp = (np.append(0.0, flagged) for flagged in bins.worst_case())
    return Counts(tp, fp, tp[-1] - tp, fp[-1] - fp)


def _checked_parameters(
    objective: Objective, parameters: dict[str, float | None]
) -> dict[str, float]:
    if objective not in _MERITS:
        raise ValueError(f"objective must be one of {tuple(_MERITS)}, not {objective!r}")
    for name, value in parameters.items():
        if (value is None) == (objective == _OBJECTIVE_OF[name]):
            raise ValueError(f"{name}= and the objective {_OBJECTIVE_OF[name]!r} go together")
        if value is not None and not 0 <= value < math.inf:
            raise ValueError(f"{name} must be finite and not negative, not {value!r}")
    return {name: value for name, value in parameters.items() if value is not None}


def _meeting(
    requirements: dict[str, float | None], steps: Counts, allowed: Array
) -> tuple[Array, list[str]]:
    """The allowed steps that meet the requirements, and each of those in words."""
    asked = []
    for name, limit in requirements.items():
        if limit is None:
            continue
        if not 0 <= limit <= 1:
            raise ValueError(f"{name} must be from 0 to 1, not {limit!r}")
        formula, meets, better = _REQUIREMENTS[name]
        values = formula(steps)
        nearest = better.reduce(values[allowed], initial=np.nan)
        asked.append(f"{name}={limit} (the nearest is {nearest:.4g})")
        allowed = allowed & meets(values, limit)
    return allowed, asked
