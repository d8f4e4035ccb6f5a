"""The labelled rows that estimates go by."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

from ..accumulators.accumulator import Accumulator
from ..accumulators.grouped import Grouped
from ..formulas.estimation.reference import Fit
from ..inputs.times import Duration, duration
from ..metrics.estimating import check_settings
from ..state.labels import brief
from ..state.settings import Settings
from .drift import Scores
from .reference_groups import KeyNames, group_in, rows_for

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
        self._settings = rows_for(reference.empty(), None, None).settings
        check_settings(self._settings)
        self._fits: dict[str, Fit] = {}

    def fit(self, settings: Settings, group: Any, names: KeyNames = None) -> Fit:
        """For one group of a monitor with these settings, or for all rows."""
        _require_comparable(settings, self._settings)
        name = repr(group_in(self._reference, group, names))  # A dict has no hash.
        fit = self._fits.get(name) or Fit.of(self.rows_for(group, names).snapshot())
        if fit.rows:  # There is no end to the groups that it lacks.
            self._fits[name] = fit
        return fit

    def rows_for(self, group: Any = None, names: KeyNames = None) -> Accumulator:
        """A copy of the rows that such a fit is made from."""
        return rows_for(self._reference, group, names).copy()

    def __repr__(self) -> str:
        return f"<Calibration of {self._reference!r}>"


def fitted_once(reference: Any) -> Any:
    """A reference that is about to be used many times. A span stays as it is."""
    return Calibration(reference) if isinstance(reference, Accumulator | Grouped) else reference


def is_span(reference: Any) -> bool:
    """Whether a reference is a length of time, and not some rows. Refuses what is neither."""
    if isinstance(reference, Accumulator | Grouped | Calibration | Scores):
        return False
    try:
        duration("reference", reference)
    except ValueError:
        raise ValueError(
            "reference must be an accumulator, a Grouped, or a positive duration such as '1d', "
            f"not {brief(reference)}{_remedy(reference)}"
        ) from None
    return True


def _remedy(reference: Any) -> str:
    if isinstance(reference, str | os.PathLike):
        return "; a saved state is read with streamscore.load(path)"
    if hasattr(reference, "window"):
        return "; a monitor's rows are its total(), window() or by_group()"
    if isinstance(reference, tuple | list):
        return "; count labels and scores first, as in BinaryMetrics().update(y_true, y_score)"
    return ""


def fit_of(reference: Any, settings: Settings, group: Any, names: KeyNames) -> Fit:
    """Of any reference but a span."""
    check_settings(settings)
    if isinstance(reference, Scores):
        raise ValueError(
            "an estimate needs a reference with labels: an accumulator, a Grouped, or a span such "
            "as '7d', and not scores alone"
        )
    if isinstance(reference, Calibration):
        return reference.fit(settings, group, names)
    rows = rows_for(reference, group, names)
    _require_comparable(settings, rows.settings)
    return Fit.of(rows.snapshot())


def scores_of(reference: Any, group: Any, names: KeyNames) -> Accumulator | Scores:
    """What a group drifts from, given any reference but a span."""
    if isinstance(reference, Calibration):
        return reference.rows_for(group, names)
    return reference if isinstance(reference, Scores) else rows_for(reference, group, names)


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
