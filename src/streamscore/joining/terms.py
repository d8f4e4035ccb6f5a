"""A store's own settings, and which of them a process that opens it may have otherwise."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ..inputs.errors import InputError
from ..inputs.layout import Arguments
from ..inputs.reader import read_batches
from ..inputs.shapes import line_up
from ..inputs.times import SECOND, Duration, as_datetime, duration, duration_text
from ..inputs.vote import DECISIVE_LEAD
from ..loading import template_for
from ..monitoring.contents import Places
from ..monitoring.monitor import Monitor
from ..monitoring.trust import Trust
from ..state.recounting import why_not_recountable
from ..storage.states import Saved, decode_settings, encode_settings
from .notes import Notes

_DAY = 86_400
_FIXED = ("step", "zone")
"""Panes cannot be cut again."""
_ONLY_GROWING = ("keep", "keep_daily", "daily_bins", "max_groups", "max_ahead")
"""One job that was given the defaults must not cost a store its history."""


def first_notes(monitor: Monitor[Any]) -> Notes:
    """Those of a new store for this monitor."""
    settings = encode_settings(monitor.template.settings)
    return Notes(settings, monitor.options(), clock=Trust(monitor.timeline.wall()))


def monitor_for(notes: Notes) -> Monitor[Any]:
    """An empty monitor with the store's settings."""
    return Monitor(template_for(decode_settings(notes.settings)), **notes.options)


def require_fitting(notes: Notes, monitor: Monitor[Any], action: str) -> None:
    """Refuse a monitor that the store's rows cannot fill."""
    stored, own = decode_settings(notes.settings), monitor.template.settings
    dataclasses.replace(stored, threshold=own.threshold).require_same(own, action)
    if stored.threshold != own.threshold:
        reason = "some rows came with y_pred" if notes.has_hard_predictions else None
        if reason := reason or why_not_recountable(own):
            raise ValueError(
                f"cannot {action}: its threshold is {stored.threshold}, and its rows cannot be "
                f"counted again under another, as {reason}"
            )
    options = monitor.options()
    for name in _FIXED:
        if options[name] != notes.options[name]:
            raise ValueError(
                f"cannot {action}: the setting {name} differs "
                f"({options[name]!r} and {notes.options[name]!r})"
            )


def grown(stored: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A store's options, as they are once it serves a monitor with others too."""
    larger = {name: max(stored[name] or 0, own[name] or 0) or None for name in _ONLY_GROWING}
    options: dict[str, Any] = stored | larger
    if options["keep_daily"] and options["keep_daily"] <= options["keep"]:
        options["keep_daily"] = (options["keep"] // _DAY + 1) * _DAY  # Or the days would be lost.
    return options


def adopt(notes: Notes, monitor: Monitor[Any]) -> None:
    """Make a monitor's settings the store's."""
    require_fitting(notes, monitor, "log these rows")
    notes.settings = encode_settings(monitor.template.settings)
    notes.options = grown(notes.options, monitor.options())


def would_change(notes: Notes, monitor: Monitor[Any]) -> bool:
    """Whether ``adopt`` has anything to do."""
    is_same = decode_settings(notes.settings).threshold == monitor.template.settings.threshold
    return not is_same or grown(notes.options, monitor.options()) != notes.options


def require_harmless(notes: Notes, other: Saved, last_allowed: int) -> None:
    """Refuse to log a monitor that would cost the store's windows their reach."""
    newest = max((time for time, _ in other.header["newest"]), default=last_allowed)
    if newest > last_allowed:
        raise ValueError(
            f"cannot log this monitor: it has rows from {as_datetime(newest).isoformat()}, which "
            "is past the clock"
        )
    for name in ("keep", "keep_daily") if Places.of(other).are_retired().any() else ():
        if (other.header["options"][name] or 0) < (notes.options[name] or 0):
            raise ValueError(
                f"cannot log this monitor: its {name} is shorter than the store's, and it has "
                "given up the panes of older rows; fill one from empty_monitor() instead"
            )


class Waits(NamedTuple):
    """A join's arguments that the store remembers, with spans in microseconds. None: not given."""

    wait: int | None = None
    default_label: Any = None
    default_after: int | None = None

    @classmethod
    def checked(
        cls, wait: Duration | None, default_label: Any, default_after: Duration | None
    ) -> Waits:
        """From the constructor's arguments."""
        if (default_label is None) != (default_after is None):
            raise ValueError("default_label and default_after go together")
        return cls(
            None if wait is None else duration("wait", wait),
            np.asarray(default_label).tolist(),
            None if default_after is None else duration("default_after", default_after),
        )

    def apply(self, notes: Notes, monitor: Monitor[Any] | None) -> None:
        """Put those that were given in the notes."""
        if self.default_after is not None:
            _require_reach((monitor or monitor_for(notes)).options(), self.default_after)
            notes.default_after = self.default_after
            notes.wait = notes.wait and max(notes.wait, self.default_after)
            _set_default_label(notes, self.default_label)
        notes.wait = self.wait or notes.wait
        if notes.default_after is not None and notes.lifetime < notes.default_after:
            raise ValueError(
                f"wait must be at least default_after={duration_text(notes.default_after)}"
            )


def _require_reach(options: dict[str, Any], default_after: int) -> None:
    reach = round(max(options["keep"], options["keep_daily"] or 0) * SECOND)
    if reach <= default_after:
        raise ValueError(
            f"rows count only after default_after={duration_text(default_after)}, and this "
            f"monitor's windows reach back just {duration_text(reach)}; give it a longer keep"
        )


def _set_default_label(notes: Notes, label: Any) -> None:
    """If it is a negative label, that settles the vote."""
    settings = decode_settings(notes.settings)
    if settings.task == "multilabel" and label in (0, -1):
        label = [label] * settings.width
    known = notes.negative if notes.lead >= DECISIVE_LEAD else None
    try:
        layout = line_up(settings, Arguments.of([label], None, None, None))
        (batch,), negative = read_batches(settings, layout, known)
    except InputError as error:
        raise ValueError(f"default_label={label!r} cannot be counted: {error.reason}") from None
    (notes.default_label,) = batch.truth.tolist()
    if negative is not None:
        notes.negative, notes.lead = negative, DECISIVE_LEAD
