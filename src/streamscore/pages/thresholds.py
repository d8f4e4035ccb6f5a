"""The stops of the threshold control: thresholds of few digits, each with its counts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..accumulators.binary import BinaryMetrics
from ..charts.series import score_name
from ..formulas.confusion import Counts, fbeta
from ..formulas.curves import ThresholdCounts
from ..kernels.types import Floats, Ints
from ..state.precision import rounded
from ..state.resolved import resolved
from ..studies.model import Model
from ..studies.study import Study
from .tables import worst_classes

MOST_CLASSES = 1000
"""Of each model. Of more, the control has the worst."""
_STOPS_IN_ALL, _LEAST_STOPS, _MOST_STOPS = 40_000, 80, 4000
_MOST_DIGITS = 15
"""Every decimal of this many survives the way through a float."""


def problems(study: Study) -> list[dict[str, Any]]:
    """What the control needs for each model, or each class of each model."""
    named = [
        (model, name, m)
        for model in study.models
        if model.is_ranked
        for name, m in _binary_problems(study, model)
        if m.rows
    ]
    stops = min(max(_STOPS_IN_ALL // max(len(named), 1), _LEAST_STOPS), _MOST_STOPS)
    return [_problem(model, name, m, stops) for model, name, m in named]


def _binary_problems(study: Study, model: Model) -> Iterator[tuple[str, BinaryMetrics]]:
    total: Any = model.total
    if isinstance(total, BinaryMetrics):
        yield model.name, total
        return
    owner, names = f"{model.name}: " if study.has_several else "", total.names
    for position in np.sort(worst_classes(model)[:MOST_CLASSES]):
        yield owner + names[position], total.for_class(total.classes[position])


def _problem(model: Model, name: str, m: BinaryMetrics, stops: int) -> dict[str, Any]:
    snapshot, counts, settings = m.snapshot(), m.threshold_counts(), model.total.settings
    number_format = min(snapshot.facts.number_formats)  # Their names sort from coarse to fine.
    best_f1 = 1 + np.nan_to_num(fbeta(Counts(*counts[1:])))[1:].argmax()
    steps = np.append(_telling_steps(counts, stops), best_f1)
    of_steps = _short_thresholds(counts.thresholds, steps, number_format)
    # The control opens at the model's own threshold, or if it has none at the best F1.
    opening = of_steps[-1]
    if settings.threshold and m.settings.threshold:
        opening = m.settings.threshold[0]
    thresholds = np.unique([*of_steps, *_round_thresholds(counts, stops // 4), opening])
    thresholds = thresholds[np.isfinite(thresholds)] if np.isfinite(opening) else np.zeros(1)

    edges = counts.thresholds[:0:-1]
    compared = rounded(tuple(thresholds.tolist()), number_format)
    steps = len(edges) - edges.searchsorted(compared)
    bins = resolved(snapshot.class_bins()[0])
    # A threshold that is not on an edge may cut the bin below, whose rows count as not flagged.
    next_weights = np.diff(counts.tp + counts.fp, append=m.weight)[steps].clip(0, bins.heaviest())
    start = int(thresholds.searchsorted(opening).clip(0, len(thresholds) - 1))
    is_exact = counts.thresholds[steps] == compared
    is_exact[start] = m.at_threshold(thresholds[start]).exact
    return {
        "name": name,
        "scale": score_name(settings),
        "isLogit": settings.score_type == "logit",
        "isOneOfMany": settings.task == "multiclass",
        "thresholds": thresholds.tolist(),
        "start": start,
        "tp": _compact(counts.tp[steps]),
        "fp": _compact(counts.fp[steps]),
        "positives": float(counts.tp[-1]),
        "negatives": float(counts.fp[-1]),
        "doubt": None if bins.exact else _compact(np.where(is_exact, 0, next_weights)),
    }


def _telling_steps(counts: ThresholdCounts, most: int) -> Ints:
    """All steps that flag something, or those at even shares of the positives and the negatives.

    Low false positive rates get a share of their own, as most targets lie among them.
    """
    if len(counts.tp) <= most:
        return np.arange(1, len(counts.tp))
    low_rates = np.geomspace(1 / len(counts.fp), 1, most // 8)
    of_negatives = np.append(np.linspace(0, 1, most // 8 + 1), low_rates) * counts.fp[-1]
    first_to_reach = counts.tp.searchsorted(np.linspace(0, counts.tp[-1], most // 2 + 1))
    last_within = counts.fp.searchsorted(of_negatives, "right") - 1
    return np.unique(np.append(first_to_reach, last_within).clip(1))


def _short_thresholds(edges: Floats, steps: Ints, number_format: str) -> Floats:
    """For each step, the decimal of fewest digits that flags its scores and not the next lower."""
    highest, too_low = edges[steps], np.append(edges, -np.inf)[steps + 1]
    found, is_open = highest.copy(), np.isfinite(highest) & (highest != 0)
    with np.errstate(all="ignore"):  # Scores near the ends of the floats keep their own digits.
        first_place = -np.floor(np.log10(abs(highest)))
        for digits in range(_MOST_DIGITS):
            for rounding in (np.round, np.floor):  # Up, too, as a float32 0.7 lies below 0.7.
                candidates = _to_places(highest, first_place + digits, rounding)
                compared = rounded(tuple(candidates.tolist()), number_format)
                fits = is_open & (too_low < compared) & (compared <= highest)
                found[fits], is_open = candidates[fits], is_open & ~fits
            if not is_open.any():
                break
    return found


def _to_places(values: Floats, places: Any, rounding: Any) -> Floats:
    """Powers of ten above 1 are exact, so these are the floats that the decimals would give."""
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.asarray(rounding(values * up / down) * down / up)


def _round_thresholds(counts: ThresholdCounts, most: int) -> Floats:
    """Those that a reader is likely to type: the multiples of a power of ten among the scores."""
    scores = counts.thresholds[np.isfinite(counts.thresholds)].tolist()
    if not (scores and 1e-15 < scores[0] - scores[-1] < 1e15):
        return np.zeros(0)
    places = np.floor(np.log10(most / (scores[0] - scores[-1])))
    return _to_places(np.linspace(scores[-1], scores[0], 2 * most), places, np.round) + 0.0


def _compact(weights: Floats) -> list[float]:
    return [int(w) if w.is_integer() else float(f"{w:.10g}") for w in weights.tolist()]
