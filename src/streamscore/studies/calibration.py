"""Whether a model's probabilities are off by more than chance, and by enough to matter."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..accumulators.multiclass import MulticlassMetrics
from ..accumulators.multilabel import MultilabelMetrics
from ..charts.reliability import Calibrated, balanced_groups, row_weight
from ..formulas.miscalibration import overall_p_value, p_values, pooled
from . import words
from .model import Model

_FALSE_FINDINGS = 0.01
"""The most often that true probabilities may be called off."""
_LEAST_ODDS_RATIO = 1.25
"""Among enough rows any gap is beyond chance. A smaller one than this is not worth a sentence."""
_LEAST_BINS = 64
"""With fewer, a range of scores is a piece of a bin, and shares that whole bin's outcomes."""


class _Gap(NamedTuple):
    """Rows whose outcomes differ from their probabilities."""

    observed: float
    predicted: float
    weight: float
    is_overall: bool

    @property
    def size(self) -> float:
        """How many outcomes the probabilities miss."""
        return abs(self.observed - self.predicted) * self.weight

    @property
    def matters(self) -> bool:
        """Whether the odds are far enough apart to be worth a sentence."""
        lower, higher = sorted((self.observed, self.predicted))
        return higher * (1 - lower) > _LEAST_ODDS_RATIO * lower * (1 - higher)


def can_be_tested(model: Model) -> bool:
    """Whether there are probabilities, and rows to hold them against."""
    return _has_probabilities(model) and not math.isnan(_design_effect(model))


def _has_probabilities(model: Model) -> bool:
    return not math.isnan(model.report.get("calibration_error", math.nan))


def miscalibration(model: Model) -> tuple[str, str] | None:
    """A sentence and its detail, or None if the probabilities may be right."""
    if not _has_probabilities(model) or math.isnan(inflation := _design_effect(model)):
        return None
    total: Any = model.total
    problems: dict[str, Calibrated] = {"": total}
    if isinstance(total, MultilabelMetrics):
        problems = dict(zip(total.names, map(total.for_class, total.classes), strict=True))
    allowed = _FALSE_FINDINGS / len(problems)
    gaps = {
        name: gap
        for name, m in problems.items()
        if m.rows and (gap := _widest_gap(m, allowed, inflation))
    }
    if not gaps:
        return None
    worst, *others = sorted(gaps, key=lambda name: -gaps[name].size)
    detail = "Recalibrate before reading the scores as chances."
    if others:
        detail += f" They are also off for {words.listed(others)}."
    return _in_words(gaps[worst], worst, model), detail


def _design_effect(model: Model) -> float:
    """How many rows of a cluster are worth one independent row."""
    if not model.is_clustered:
        return 1.0
    metric = "accuracy" if isinstance(model.total, MulticlassMetrics) else "calibration_ratio"
    clustered, plain = (
        model.interval(metric),
        model.total.confidence_interval(metric, model.question.level),
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.maximum(np.ptp(clustered) / np.ptp(plain), 1.0) ** 2)


def _widest_gap(m: Calibrated, allowed: float, inflation: float) -> _Gap | None:
    """That of all rows if it is beyond chance, or else that of the group that misses the most."""
    groups, of_one_row = balanced_groups(m), row_weight(m) * inflation
    for_each_test = allowed / 2  # One is of all rows, and one of the groups.
    if overall_p_value(groups, of_one_row) < for_each_test:
        (observed,), (predicted,), (weight,) = pooled(groups, [0])
        if (gap := _Gap(observed, predicted, weight, is_overall=True)).matters:
            return gap
    if (m.settings.max_bins or _LEAST_BINS) < _LEAST_BINS:
        return None
    is_beyond_chance = p_values(groups, of_one_row) < for_each_test / len(groups.weight)
    gaps = [
        _Gap(groups.observed[at], groups.predicted[at], groups.weight[at], is_overall=False)
        for at in is_beyond_chance.nonzero()[0].tolist()
    ]
    return max((gap for gap in gaps if gap.matters), key=lambda gap: gap.size, default=None)


def _in_words(gap: _Gap, label: str, model: Model) -> str:
    observed, predicted = words.percent(gap.observed), words.percent(gap.predicted)
    if observed == predicted:  # Both are near 99%, where a tenth of a point moves the odds.
        observed, predicted = f"{gap.observed:.2%}", f"{gap.predicted:.2%}"
    is_too_low = gap.predicted < gap.observed
    if isinstance(model.total, MulticlassMetrics):
        start = f"The model is {'under' if is_too_low else 'over'}confident:"
        if gap.is_overall:
            return f"{start} it expects to be right on {predicted} of rows, and is on {observed}."
        return f"{start} when it is about {predicted} sure, it is right on {observed} of rows."
    subject = f"The probabilities of the label {label}" if label else "The probabilities"
    start = f"{subject} are too {'low' if is_too_low else 'high'}"
    if not gap.is_overall:
        return (
            f"{start} in one range: rows that get about {predicted} are positive {observed} "
            "of the time."
        )
    if model.is_weighted:
        return f"{start}: by weight they average {predicted}, and {observed} are positive."
    seen, expected = (round(rate * gap.weight) for rate in (gap.observed, gap.predicted))
    return (
        f"{start}: they predict {words.counted(expected, 'positive')}, and the rows have {seen:,}."
    )
