"""Whether a model's predictions are those of its scores."""

from __future__ import annotations

import contextlib
from typing import Any

from ..accumulators.binary import BinaryMetrics
from ..accumulators.multiclass import MulticlassMetrics
from ..state.snapshot import UnreadableError
from .model import Model

_ROUNDING = 1e-9
"""Sums of the same weights in another order differ by less than this share."""


def has_own_predictions(model: Model) -> bool | None:
    """A state does not note that it had ``y_pred``, but its counts can show it. None if not."""
    total: Any = model.total
    settings = total.settings
    if not total.rows:
        return None
    if total.snapshot(scores=False).facts.unscored:
        return True
    if isinstance(total, MulticlassMetrics):
        with contextlib.suppress(UnreadableError):
            (of_top_scores,) = total.reliability_curve(1).observed
            return bool(abs(total.accuracy() - of_top_scores) > _ROUNDING)
        return None
    if settings.threshold is None:
        return True
    if not model.is_ranked:
        return None
    problems = [total] if model.is_binary else map(total.for_class, settings.classes)
    return not all(map(_follows_threshold, problems))


def _follows_threshold(m: BinaryMetrics) -> bool:
    assert m.settings.threshold is not None
    point, rounding = m.at_threshold(m.settings.threshold[0]), _ROUNDING * m.weight
    ranges = {name: point.bounds(name) for name in ("tp", "fp")}
    return all(
        least - rounding <= m.read(name) <= most + rounding
        for name, (least, most) in ranges.items()
    )
