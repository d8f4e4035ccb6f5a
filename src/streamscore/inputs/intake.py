"""The one way in. Accumulators, groups, rolling windows, monitors and label joins all use it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..kernels.locks import new_lock
from ..kernels.types import Ints
from ..state.batch import Batch, Sink
from ..state.labels import Label
from ..state.settings import Settings
from .arrays import on_device, unwrapped
from .device import DeviceQueue, Update, on_host, refuse_graph_capture, unless_out_of_memory
from .errors import MISSING, InputError
from .groups import is_plain_key, read_groups
from .hard_labels import HardLabels
from .layout import Arguments, Layout
from .reader import read_batches
from .roster import UNGROUPED, Numbering
from .shapes import line_up
from .shrinking import Rows, distinct_rows, summarised_arguments, with_summary
from .single_rows import SingleRows
from .small_batches import SmallBatches
from .summaries import completed
from .tracing import JaxInbox, has_jax_tracer, is_in_torch_step, untraced
from .vocabulary import Vocabulary
from .vote import Vote


class Timekeeper(Protocol):
    """What the intake of a monitor asks of its timeline. Times are microseconds since the epoch."""

    def read_clock(self, flush: Callable[[], None]) -> None:
        """Note that the next rows arrive now."""

    def wall(self) -> int:
        """The wall clock."""

    def note_arrival(self, wall: int, flush: Callable[[], None]) -> None:
        """Note when the next rows arrived, after flushing if that changes which rows are late."""

    def plain_time(self, time: Any, flush: Callable[[], None]) -> int | None:
        """Read the clock, and give one row's time, or None to leave the row to the general path."""

    def checked_times(self, time: Any, layout: Layout) -> Ints:
        """Each row's time."""


class Checked(NamedTuple):
    """An update that has passed every check, and has changed nothing yet."""

    batches: Iterable[Batch]
    negative: Label | None
    groups: Numbering | None = None
    grouped_by: tuple[str, ...] | None = None
    times: Ints | None = None
    labels_from_text: bool = False


class Room(Protocol):
    """What the intake of a monitor asks about groups past the cap."""

    def make_room(self, update: Checked) -> Checked:
        """The update, with new groups that all fit under the cap."""

    def certain_overflow(self) -> int | None:
        """The overflow group's number, if the latest plain time surely leaves no group quiet."""


def require_rows(y_true: Any, y_score: Any, y_pred: Any) -> None:
    """Refuse an update that lacks its labels or its predictions."""
    if y_true is None:
        raise InputError("y_true", (0,), None, MISSING)
    if y_score is None and y_pred is None:
        raise ValueError("y_score is None or missing; give scores, or hard labels as y_pred=")


class Intake:
    """Turns the arguments of ``update`` into checked batches, and hands them to a sink in order.

    Rows may wait here, so whoever reads what the sink has filled holds ``lock`` and calls
    ``flush`` first. ``add`` takes the lock itself, and ``keep_row`` needs none.

    Args:
        settings: What the arguments should be.
        vocabulary: Learns the negative label and numbers the groups.
        sink: Counts a batch, and copies whatever it keeps of it.
        room: Deals with groups past the cap. Without one, their batch is refused.
        timekeeper: Gives rows their times. Without one, they have none.
        vote: Lets later rows overrule the first negative label. Without one, it stands.
        any_order: Lets rows that wait, here or on a GPU, be overtaken by later ones.
    """

    def __init__(
        self,
        settings: Settings,
        vocabulary: Vocabulary,
        sink: Sink,
        *,
        room: Room | None = None,
        timekeeper: Timekeeper | None = None,
        vote: Vote | None = None,
        any_order: bool = False,
    ) -> None:
        self.lock = new_lock()
        self._settings = settings
        self._timekeeper, self._vote, self._any_order = timekeeper, vote, any_order
        self._jax: JaxInbox | None = None
        self.restart(vocabulary, sink, room)

    def restart(self, vocabulary: Vocabulary, sink: Sink, room: Room | None = None) -> None:
        """Drop the rows that wait, and serve another sink."""
        if self._jax is not None:
            self._jax.clear()
        self.vocabulary, self._sink, self._room = vocabulary, sink, room
        self._single = SingleRows(self._settings, sink)
        self._small = SmallBatches(self._settings, vocabulary, sink)
        self._hard = HardLabels(self._settings, vocabulary, sink)
        self.keep_row = self._single.keep
        """For a sink to which order is nothing: keeps a plain binary row, or returns False."""
        self._queue, self._device_batches = DeviceQueue(), 0
        self._first_refusal: ValueError | TypeError | None = None
        self._refused: list[int] = []
        """The numbers of the batches that were found bad only after waiting on a device."""
        self.skipped_rows = 0
        """Those that were left out for a NaN score."""

    def add(
        self,
        y_true: Any,
        y_score: Any,
        y_pred: Any,
        weight: Any,
        group: Any = None,
        time: Any = None,
    ) -> None:
        """Count an update whole or not at all, by a short cut where one applies."""
        if is_in_torch_step():
            untraced(Intake._add)(self, y_true, y_score, y_pred, weight, group, time)
        else:
            self._add(y_true, y_score, y_pred, weight, group, time)

    def _add(
        self, y_true: Any, y_score: Any, y_pred: Any, weight: Any, group: Any, time: Any
    ) -> None:
        with self.lock:
            is_plain = type(y_score) is np.ndarray and type(y_true) is np.ndarray and weight is None
            if not is_plain and has_jax_tracer(y_true, y_score, y_pred, weight):
                self._jax = self._jax or JaxInbox(self._add, self.lock)
                arguments = y_true, y_score, y_pred, weight, group, time
                # Only the last rows need an order, which JAX cannot keep over several devices.
                is_rolling = not (self._any_order or self._timekeeper) and group is None
                self._jax.trace(arguments, in_order=is_rolling)
                return
            may_be_tensor = not is_plain and type(y_score) is not float
            if may_be_tensor and on_device(y_pred if y_score is None else y_score):
                require_rows(y_true, y_score, y_pred)
                self._add_from_device(Update(y_true, y_score, y_pred, weight, group, time))
                return
            if self._queue.updates:
                self._keep_order()
            scored = y_pred is None and y_score is not None and y_true is not None
            if scored and (group is not None or self._timekeeper is not None):
                if weight is None and self._keep_placed_row(y_true, y_score, group, time):
                    return
            elif scored and not isinstance(y_score, float):
                if not is_plain:
                    y_true, y_score, weight = unwrapped(y_true, y_score, weight)
                if self._small.keep(y_true, y_score, weight):
                    return
            require_rows(y_true, y_score, y_pred)
            is_other = self._any_order and (y_pred is not None or weight is not None)
            if is_other and self._single.keep_other(y_true, y_score, y_pred, weight):
                return
            is_hard = is_other and y_score is None and weight is None
            if is_hard and self._hard.keep(y_true, y_pred):
                return
            self.accept(self.check(self.line_up(y_true, y_score, y_pred, weight), group, time))

    def code_of_row(self, label: Any, score: Any) -> int | None:
        """For a sink that takes a plain binary row by itself: its code, once no other waits."""
        code = self._single.code_of(label, score)
        if code is not None:
            if self._queue.updates:
                self._keep_order()
            self._small.flush()
        return code

    def line_up(self, y_true: Any, y_score: Any, y_pred: Any, weight: Any) -> Layout:
        """The first step of the general path: what the arguments mean. Any may be left out."""
        return line_up(self._settings, Arguments.of(y_true, y_score, y_pred, weight))

    def check(self, layout: Layout, group: Any = None, time: Any = None) -> Checked:
        """The second: every check, with no row counted."""
        self._keep_order()
        return self._check(layout, group, time, None)

    def _check(self, layout: Layout, group: Any, time: Any, arrival: int | None) -> Checked:
        groups = grouped_by = times = None
        if self._timekeeper:
            if arrival is None:
                self._timekeeper.read_clock(self._pass_on)
            else:
                self._timekeeper.note_arrival(arrival, self._pass_on)
            times = self._timekeeper.checked_times(time, layout)
        if group is not None:
            arriving = read_groups(group, layout)
            look_up = self.vocabulary.numbering if self._room else self.vocabulary.require_room
            groups, grouped_by = look_up(arriving), arriving.grouped_by
        read = self._vote.read_batches if self._vote else read_batches
        batches, negative = read(self._settings, layout, self.vocabulary.negative)
        truth = layout.arguments.truth
        from_text = truth is not None and truth.from_text
        return Checked(batches, negative, groups, grouped_by, times, from_text)

    def accept(self, update: Checked) -> None:
        """The third: learn the update's names, and hand its rows to the sink."""
        self._pass_on()  # Rows that wait hold the numbers of groups that may have to leave.
        if self._room:
            update = self._room.make_room(update)
        self.learn_negative(update.negative)
        if update.labels_from_text:
            self.vocabulary.match_by_spelling()
        self.vocabulary.grouped_by = self.vocabulary.grouped_by or update.grouped_by
        start = 0
        for batch in update.batches:
            rows = slice(start, start + len(batch.truth))
            start = rows.stop
            if batch.skipped_rows:
                self.skipped_rows += batch.skipped_rows
                batch = batch._replace(skipped_rows=0)
            if update.times is not None:
                batch = batch._replace(times=update.times[rows])
            if update.groups is not None:
                numbers = self.vocabulary.groups.admit(update.groups, rows, batch.counted())
                batch = batch._replace(groups=numbers)
            self._sink(batch)

    def learn_negative(self, label: Label | None) -> None:
        """Note the negative label, if a row has shown it."""
        if label is not None:
            self.vocabulary.negative = label
            if self._vote is None or self._vote.is_decided:  # Short cuts count no votes.
                self._single.allow(label)

    def flush(self) -> None:
        """Hand every row that waits to the sink."""
        if self._jax is not None:
            self._jax.flush()
        if self._queue.updates:
            self._bring_over()
        self._pass_on()
        if self._refused:
            self._report_refusals()

    def _pass_on(self) -> None:
        self._single.flush()
        self._small.flush()
        self._hard.flush()

    def _keep_placed_row(self, label: Any, score: Any, group: Any, time: Any) -> bool:
        """Keep a row of a group seen before, or of one that has no room, or return False."""
        if (code := self._single.code_of(label, score)) is None:
            return False
        try:
            number = UNGROUPED if group is None else self.vocabulary.groups.number(group)
        except TypeError:  # A list or an array.
            return False
        tick = self._timekeeper.plain_time(time, self._pass_on) if self._timekeeper else 0
        if number is None and self._room and is_plain_key(group):
            number = self._room.certain_overflow()
        if tick is None or number is None:
            return False
        self._single.keep_placed(code, score, number, tick)
        return True

    def _add_from_device(self, update: Update) -> None:
        """Shrink the update if it is large. Then let it wait, or else bring it over now."""
        refuse_graph_capture(update.output)
        self._device_batches += 1
        if self._timekeeper:
            update = update._replace(arrival=self._timekeeper.wall())
        with unless_out_of_memory():
            if rows := Rows.of(self._settings, update):
                if self._any_order and update.weight is None and self._add_distinct(rows):
                    return
                update = with_summary(self._settings, update, rows)
        # The first groups cross at once, as what they are grouped by is read without a flush.
        names_groups = update.group is not None and not len(self.vocabulary.groups)
        if names_groups or not self._queue.put(self._device_batches, update):
            self._keep_order()
            self._add_crossed(on_host(update))
        elif self._queue.is_full:
            self.flush()

    def _add_distinct(self, rows: Rows) -> bool:
        """False leaves the rows to cross one by one, so that an error can name the right one."""
        if (distinct := distinct_rows(self._settings, rows)) is None:
            return False
        try:
            checked = self.check(line_up(self._settings, distinct.arguments))
        except InputError:
            return False
        self.accept(checked._replace(batches=[distinct.completed(checked.batches)]))
        return True

    def _add_crossed(self, update: Update) -> None:
        y_true, y_score, y_pred, weight, group, time, arrival, summary = update
        if summary is not None:
            layout = line_up(self._settings, summarised_arguments(update))
            labels = dataclasses.replace(layout, arguments=layout.arguments._replace(scores=None))
            checked = self._check(labels, group, time, arrival)
            batch = completed(
                self._settings, layout, checked.batches, summary, y_score.number_format
            )
            self.accept(checked._replace(batches=[batch]))
            return
        is_plain = self._any_order and y_pred is None
        if not (is_plain and self._small.keep(*unwrapped(y_true, y_score, weight))):
            layout = self.line_up(y_true, y_score, y_pred, weight)
            self.accept(self._check(layout, group, time, arrival))

    def _keep_order(self) -> None:
        """Before rows that do not wait on a device, count those that do."""
        if self._queue.updates and not self._any_order:
            self._bring_over()

    def _bring_over(self) -> None:
        """A refusal waits for a flush, so that it cannot cost the update that is under way."""
        for number, update in self._queue.bring_over():
            try:
                self._add_crossed(update)
            except (ValueError, TypeError) as error:
                self._first_refusal = self._first_refusal or error
                self._refused.append(number)

    def _report_refusals(self) -> None:
        error, (number, *others) = self._first_refusal, self._refused
        self._first_refusal, self._refused = None, []
        also = f" So were batches {others}." if others else ""
        raise ValueError(
            f"device batch {number} (counting from 1) was left out: {error}.{also} "
            "All other batches were counted."
        ) from error
