"""Predictions now and labels later, from any number of processes, joined by id into a monitor."""

from __future__ import annotations

from typing import Any, Generic, NoReturn, Self

import numpy as np

from ..accumulators.accumulator import A
from ..inputs.arrays import column
from ..inputs.intake import require_rows
from ..inputs.layout import Arguments
from ..inputs.times import SECOND, Duration, duration
from ..monitoring.monitor import Monitor
from ..storage.files import PathLike
from .member import Member
from .notes import JoinCounts
from .opening import database_at, prepare
from .terms import Waits, grown, monitor_for


class LabelJoin(Generic[A]):
    """Logs predictions and labels by id, in either order, and counts each pair once.

    Any number of threads and processes, forked or not, may log to one store and read it. A pair
    counts at the prediction's time. Whatever a ``log_...`` call has returned from survives a crash,
    and an id that is delivered again is ignored, as long as its entry has not expired.

    Args:
        path: A SQLite file for one host, or a ``postgresql://`` URL for many.
        monitor: An empty monitor, which from now on shows the rows of all processes. It is needed
            to create a store. Left out, one is made with the store's settings.
        wait: How long an entry is kept after it is logged, by the monitor's wall clock. By default
            that is the store's ``keep``. The store remembers this and the next two.
        default_label: Where only some predictions ever get a label, the label of all the others.
        default_after: How long to wait before giving it. No prediction counts until then.
        checkpoint_every: How often a thread saves the monitor and expires entries. Nothing is lost
            in between; a longer time only makes opening the store slower.
        timeout: How long a call keeps trying, while the database is locked or restarting.
    """

    def __init__(
        self,
        path: PathLike,
        monitor: Monitor[A] | None = None,
        *,
        wait: Duration | None = None,
        default_label: Any = None,
        default_after: Duration | None = None,
        checkpoint_every: Duration = "10min",
        timeout: Duration = "30s",
    ) -> None:
        if monitor is not None and (not isinstance(monitor, Monitor) or monitor != monitor.empty()):
            raise ValueError("LabelJoin needs an empty Monitor, which it fills from the store")
        every = duration("checkpoint_every", checkpoint_every)
        patience = duration("timeout", timeout)
        waits = Waits.checked(wait, default_label, default_after)
        database = database_at(path, patience / SECOND)
        try:
            self._notes_at_opening = notes = prepare(database, monitor, waits)
            self.monitor: Monitor[A] = monitor_for(notes) if monitor is None else monitor
            self._member = Member(database, self.monitor, notes, waits, every)
        finally:
            database.disconnect()
        self._name = database.name
        self.monitor.engine.follow(self._member)

    def log_predictions(
        self,
        ids: Any,
        y_score: Any,
        *,
        time: Any = None,
        group: Any = None,
        sample_weight: Any = None,
        model: Any = None,
    ) -> None:
        """Log one prediction or a batch. The first for an id and a model stands.

        Args:
            time, group, sample_weight: As for ``Monitor.update``.
            model: Where several models score the same ids, which one this is. It becomes the first
                part of the group's key, and one label serves all models.
        """
        writer = self._member.writer()
        if sample_weight is not None or not writer.write_plain(ids, y_score, time, group, model):
            arguments = Arguments.of(None, column("y_score", y_score), None, sample_weight)
            writer.write(ids, arguments, time=time, group=group, model=model)

    def log_labels(self, ids: Any, y_true: Any) -> None:
        """Log one label or a batch. The first for an id stands, until it is corrected."""
        self._member.writer().write(ids, self._labels(ids, y_true))

    def correct_labels(self, ids: Any, y_true: Any, *, time: Any = None) -> None:
        """Replace labels, also in rows that have counted. The latest correction of an id stands.

        Give its ``time`` if an old correction could be delivered again after a newer one.
        """
        self._member.writer().write(ids, self._labels(ids, y_true), time=time, is_correction=True)

    def _labels(self, ids: Any, y_true: Any) -> Arguments:
        """One label may stand for all ids, as for a list of chargebacks."""
        if np.isscalar(y_true) and not np.isscalar(ids) and hasattr(ids, "__len__"):
            y_true = [y_true] * len(ids)
        return Arguments.of(column("y_true", y_true), None, None, None)

    def log_rows(
        self,
        ids: Any,
        y_true: Any,
        y_score: Any = None,
        *,
        y_pred: Any = None,
        time: Any = None,
        group: Any = None,
        sample_weight: Any = None,
        model: Any = None,
    ) -> None:
        """Log predictions that come with their labels. ``monitor.update`` does so without ids."""
        require_rows(y_true, y_score, y_pred)
        arguments = Arguments.of(y_true, y_score, y_pred, sample_weight)
        self._member.writer().write(ids, arguments, time=time, group=group, model=model)

    def log_monitor(self, id: Any, monitor: Monitor[A]) -> None:
        """Add the rows of a monitor, such as a batch job's, once for each id within ``wait``."""
        self._member.writer().write_monitor(id, monitor)

    def empty_monitor(self) -> Monitor[A]:
        """A monitor with no rows that reaches as far back as the store, for ``log_monitor``."""
        options = grown(self._notes_at_opening.options, self.monitor.options())
        options["clock"] = self.monitor.timeline.clock
        return Monitor(self.monitor.template, **options)

    def counts(self) -> JoinCounts:
        """The entries that are joined, waiting, expired or repeats, over all processes."""
        return self._member.current_notes().counts

    def has_other_settings(self) -> bool:
        """Whether the store's threshold or spans have changed since this join was opened."""
        notes, before = self._member.ledger().notes(), self._notes_at_opening
        return (notes.settings, notes.options) != (before.settings, before.options)

    def checkpoint(self) -> None:
        """Now, and not when it is next due: expire old entries, and save the monitor."""
        self._member.run_round()

    def shrink(self) -> None:
        """Have the store keep no more panes and groups than this join's monitor does."""
        with self._member.ledger().locked() as notes:
            notes.options = self.monitor.options()

    def close(self) -> None:
        """Bring the monitor up to date for the last time, and let go of the store."""
        self._member.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt | ConnectionError | TimeoutError):
            self._member.leave()  # Closing would wait for the store again, and nothing is unsaved.
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a LabelJoin cannot be sent to another process; open its store there")

    def __repr__(self) -> str:
        return f"<LabelJoin: {self._name}>"
