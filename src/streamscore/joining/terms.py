"""A store's own settings, and which of them a process that opens it may have otherwise."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ..inputs.errors import InputError
from ..inputs.layout import Arguments
from ..inputs.reader import read_batches
from ..inputs.shapes import line_up
from ..inputs.times import SECOND, Duration, duration, duration_text
from ..inputs.vote import DECISIVE_LEAD
from ..loading import template_for
from ..monitoring.monitor import Monitor
from ..monitoring.trust import Trust
from ..state.recounting import why_not_recountable
from ..storage.states import decode_settings, encode_settings
from .notes import Notes

_FIXED = ("step", "zone")
"""Panes cannot be cut again."""
_ONLY_GROWING = ("keep", "keep_daily", "max_groups")
"""One job that was given the defaults must not cost a store its history."""


def first_notes(monitor: Monitor[Any]) -> Notes:
    """Those of a new store for this monitor."""
    options = monitor.options()
    wait, now = round(options["keep"] * SECOND), monitor.timeline.wall()
    return Notes(encode_settings(monitor.template.settings), options, wait, clock=Trust(now))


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


def adopt(notes: Notes, monitor: Monitor[Any], *, shrinking: bool = False) -> None:
    """Make a monitor's settings the store's."""
    options = monitor.options()
    for name in () if shrinking else _ONLY_GROWING:
        options[name] = max(options[name] or 0, notes.options[name] or 0) or None
    notes.settings, notes.options = encode_settings(monitor.template.settings), options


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
            _require_reach(monitor or monitor_for(notes), self.default_after)
            notes.default_after = self.default_after
            notes.wait = max(notes.wait, self.default_after)
            _set_default_label(notes, self.default_label)
        notes.wait = self.wait or notes.wait
        if notes.default_after is not None and notes.wait < notes.default_after:
            raise ValueError(
                f"wait must be at least default_after={duration_text(notes.default_after)}"
            )


def _require_reach(monitor: Monitor[Any], default_after: int) -> None:
    options = monitor.options()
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
