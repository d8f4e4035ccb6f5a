"""What an alert holds a signal to: a floor, a ceiling, or a reference."""

from __future__ import annotations

import math
from typing import Any

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..state.labels import is_real
from .calibration import Calibration
from .drift import Scores
from .signals import Signal


def check_limits(signal: Signal, floor: Any, ceiling: Any, reference: Any, tolerance: Any) -> None:
    """Refuse limits that do not suit the signal, or each other."""
    if signal.is_estimate:
        _check_estimate(signal, floor, ceiling, reference)
    elif isinstance(reference, Calibration):
        raise ValueError(
            f"a Calibration is for estimates, such as 'estimated_f1', not {signal.name}"
        )
    elif signal.is_drift:
        if floor is not None or ceiling is None or reference is None:
            raise ValueError(f"{signal.name} needs a ceiling, and a reference to drift from")
    elif sum(limit is not None for limit in (floor, ceiling, reference)) != 1:
        raise ValueError("give exactly one of floor, ceiling and reference")
    elif reference is not None:
        _check_reference(signal, reference)
    for argument, value in (("floor", floor), ("ceiling", ceiling), ("tolerance", tolerance)):
        if value is not None and not (is_real(value) and math.isfinite(value)):
            raise ValueError(f"{argument} must be a finite number, not {value!r}")
        if value is not None and signal.is_share and not 0 <= value <= 1:
            raise ValueError(f"{argument} must be from 0 to 1, not {value!r}")
    if tolerance < 0:
        raise ValueError(f"tolerance must be 0 or more, not {tolerance!r}")


def _check_estimate(signal: Signal, floor: Any, ceiling: Any, reference: Any) -> None:
    if signal.is_count:
        raise ValueError(
            f"{signal.name} moves with the traffic; watch a share, such as estimated_recall"
        )
    if reference is None:
        raise ValueError(f"{signal.name} needs a reference with labels to estimate from")
    if floor is not None and ceiling is not None:
        raise ValueError("give a floor or a ceiling, not both")
    if floor is None and ceiling is None and isinstance(reference, Calibration):
        raise ValueError("give a floor or a ceiling, or as the reference the accumulator itself")


def _check_reference(signal: Signal, reference: Any) -> None:
    if signal.is_two_sided:
        raise ValueError(f"{signal.name} can go wrong either way; give a floor or a ceiling")
    if isinstance(reference, Scores):
        raise ValueError("scores without labels are a reference only for psi and ks")
    needs_span = signal.is_count or not signal.is_metric
    if needs_span and isinstance(reference, Accumulator | Grouped):
        raise ValueError(f"the reference for {signal.name} must be a span, such as '1d'")
