"""The labelled rows that estimates go by."""

from __future__ import annotations

from typing import Any, TypeAlias

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..formulas.estimation.reference import Fit
from ..inputs.times import Duration
from ..metrics.estimating import check_settings
from ..state.labels import brief
from ..state.settings import Settings
from .drift import Scores

LabelledReference: TypeAlias = "Accumulator | Grouped[Any] | Calibration | Duration"


class Calibration:
    """A labelled reference for ``Monitor.estimate`` that is fitted once, however often it is used.

    Args:
        reference: An accumulator, or a ``Grouped`` with one for each group. It is copied, so later
            rows change nothing. A group is fitted when it is first asked for.
    """

    def __init__(self, reference: Accumulator | Grouped[Any]) -> None:
        if not isinstance(reference, Accumulator | Grouped):
            raise TypeError(
                "a Calibration takes an accumulator or a Grouped, whose rows have labels, "
                f"not a {type(reference).__name__}"
            )
        self._reference = reference.copy()
        self._settings = _rows_of(reference.empty(), None).settings
        check_settings(self._settings)
        self._fits: dict[str, Fit] = {}

    def fit(self, settings: Settings, group: Any) -> Fit:
        """For one group of a monitor with these settings, or for all rows."""
        _require_comparable(settings, self._settings)
        name = repr(group) if isinstance(self._reference, Grouped) else ""  # A dict has no hash.
        fit = self._fits.get(name) or Fit.of(_rows_of(self._reference, group).snapshot())
        if fit.rows:  # There is no end to the groups that it lacks.
            self._fits[name] = fit
        return fit

    def __repr__(self) -> str:
        return f"<Calibration of {self._reference!r}>"


def fitted_once(reference: Any) -> Any:
    """A reference that is about to be used many times. A span stays as it is."""
    return Calibration(reference) if isinstance(reference, Accumulator | Grouped) else reference


def is_span(reference: Any) -> bool:
    """Whether a reference is a length of time, and not some rows."""
    return not isinstance(reference, Accumulator | Grouped | Calibration | Scores)


def fit_of(reference: Any, settings: Settings, group: Any) -> Fit:
    """Of any reference but a span."""
    check_settings(settings)
    if isinstance(reference, Scores):
        raise ValueError(
            "an estimate needs a reference with labels: an accumulator, a Grouped, or a span such "
            "as '7d', and not scores alone"
        )
    if isinstance(reference, Calibration):
        return reference.fit(settings, group)
    rows = _rows_of(reference, group)
    _require_comparable(settings, rows.settings)
    return Fit.of(rows.snapshot())


def _rows_of(reference: Accumulator | Grouped[Any], group: Any) -> Accumulator:
    return reference.total(group) if isinstance(reference, Grouped) else reference


def _require_comparable(served: Settings, reference: Settings) -> None:
    """Thresholds and bins may differ, and a binary task's labels may be spelt in another way."""
    for setting in (
        ("task", "score_type") if served.task == "binary" else ("task", "score_type", "classes")
    ):
        mine, theirs = getattr(served, setting), getattr(reference, setting)
        if mine != theirs:
            raise ValueError(
                f"cannot estimate from this reference: the setting {setting} differs "
                f"({brief(mine)} in the monitor and {brief(theirs)} in the reference)"
            )
