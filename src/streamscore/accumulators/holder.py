"""The life of a state: update, merge, copy, compare and save, safely across threads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..inputs.columns import on_device, unwrapped
from ..inputs.loose import MOST_LOOSE_ROWS, LooseRows
from ..inputs.reader import Reader
from ..kernels.locks import new_lock
from ..state.batch import UNWEIGHTED
from ..state.settings import Settings
from ..state.snapshot import Snapshot
from ..state.state import State
from ..storage import container, states
from ..storage.errors import StateError
from ..storage.saveable import Saveable
from .device_queue import DeviceQueue
from .inbox import Inbox


class StateHolder(Saveable):
    """A state behind a lock."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = new_lock()
        self._hold(Snapshot.empty(settings))

    def _hold(self, start: Snapshot) -> None:
        """Take ``start`` as the whole of what has been seen."""
        state = State(start)
        self._state, self._inbox, self._loose = state, Inbox(state), LooseRows(state.settings)
        self._queue: DeviceQueue | None = None

    def _current(self) -> State:
        """The state, with every accepted row in it. Call with the lock held."""
        self._inbox.flush()
        if self._loose.scores:
            self._loose.hand_over(self._state.add)
        if self._queue is not None and self._queue.batches:
            self._bring_over(self._queue)
        return self._state

    def snapshot(self, *, scores: bool = True) -> Snapshot:
        """The counts, and unless ``scores`` is False the bins, at this moment."""
        with self._lock:
            return self._current().snapshot(scores=scores)

    @classmethod
    def holding(cls, state: Snapshot) -> Self:
        new = cls.__new__(cls)
        new._settings, new._lock = state.settings, new_lock()
        new._hold(state)
        return new

    @property
    def settings(self) -> Settings:
        """The task, the classes and the constructor's options, with defaults filled in."""
        return self._settings

    def update(
        self, y_true: Any, y_score: Any = None, *, y_pred: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add one row or a batch, and return this accumulator.

        Args:
            y_true: The true labels.
            y_score: The model's scores, of the ``score_type`` given to the constructor.
            y_pred: Predicted labels. They decide the confusion matrix, with or without scores.
            sample_weight: A weight for each row. Rows of weight 0 are left out.

        Raises:
            InputError: A value cannot be counted. The whole batch is then left out.
        """
        with self._lock:
            if y_pred is None and y_score is not None:
                if type(y_score) is not np.ndarray:
                    if (
                        isinstance(y_score, float)
                        and sample_weight is None
                        and self._keep(y_true, y_score)
                    ):
                        return self
                    y_score = unwrapped("y_score", y_score)
                if type(y_true) is not np.ndarray:
                    y_true = unwrapped("y_true", y_true)
                if sample_weight is not None:
                    sample_weight = unwrapped("sample_weight", sample_weight)
                weights = UNWEIGHTED if sample_weight is None else sample_weight
                if self._inbox.take(y_true, y_score, weights):
                    return self
            if on_device(y_true) or on_device(y_score) or on_device(y_pred):
                self._add_from_device((y_true, y_score, y_pred, sample_weight))
            else:
                self._add(y_true, y_score, y_pred, sample_weight)
        return self

    def _keep(self, label: Any, score: float) -> bool:
        if len(self._loose.scores) >= MOST_LOOSE_ROWS:
            self._loose.hand_over(self._state.add)
        return self._loose.keep(label, score)

    def _add(self, *arguments: Any) -> None:
        for batch in Reader(self._settings, *arguments).batches(self._state.facts.negative):
            self._state.add(batch)
        self._loose.allow(self._state.facts.negative)

    def _add_from_device(self, arguments: tuple[Any, ...]) -> None:
        from . import device_binning

        queue = self._queue = self._queue or DeviceQueue()
        queue.numbered += 1
        if piece := device_binning.reduced(self._settings, self._state.facts.negative, arguments):
            self._state.merge(piece)
        elif queue.is_too_large(arguments):
            self._add(*arguments)
        elif queue.put(arguments):
            self._bring_over(queue)

    def _bring_over(self, queue: DeviceQueue) -> None:
        refused = []
        for number, arguments in queue.bring_over():
            try:
                self._add(*arguments)
            except (ValueError, TypeError) as error:
                refused.append((number, error))
        if refused:
            (number, first), others = refused[0], [number for number, _ in refused[1:]]
            also = f" So were batches {others}." if others else ""
            raise ValueError(
                f"device batch {number} (counting from 1) was left out: {first}.{also} "
                "All other batches were counted."
            ) from first

    def merge(self, other: Self) -> Self:
        """Add the rows of ``other``, which is left unchanged, and return this accumulator."""
        if not isinstance(other, StateHolder):
            raise TypeError(f"cannot merge a {type(other).__name__} into {type(self).__name__}")
        self._settings.require_same(other.settings, "merge")
        theirs = other.snapshot()  # One lock at a time, so a.merge(b) cannot block b.merge(a).
        with self._lock:
            self._current().merge(theirs)
        return self

    def copy(self) -> Self:
        """An independent accumulator with the same rows."""
        return self.holding(self.snapshot())

    def empty(self, **changes: Any) -> Self:
        """A new accumulator with no rows and the same settings, but for any given here."""
        if not changes:
            return self.holding(Snapshot.empty(self._settings))
        return self.holding(Snapshot.empty(self._settings.changed(**changes)))

    def reset(self) -> Self:
        """Forget all rows, keep the settings, and return this accumulator."""
        with self._lock:
            self._hold(Snapshot.empty(self._settings))
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StateHolder):
            return NotImplemented
        return self.snapshot() == other.snapshot()

    def to_bytes(self) -> bytes:
        """The settings and state, for ``streamscore.from_bytes``."""
        header, arrays = states.encode(self._settings, [self.snapshot()])
        return container.pack({"kind": "accumulator", **header}, arrays)

    def state_dict(self) -> dict[str, bytes]:
        """A checkpoint that ``torch.load(weights_only=True)`` accepts."""
        return {"streamscore": self.to_bytes()}

    def load_state_dict(self, state_dict: Mapping[str, bytes]) -> None:
        """Replace the rows with those of a checkpoint that has the same settings."""
        state = _state_from(state_dict)
        self._settings.require_same(state.settings, "load this state")
        with self._lock:
            self._hold(state)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()


def _state_from(state_dict: Mapping[str, bytes]) -> Snapshot:
    if "streamscore" not in state_dict:
        raise StateError("this is not the state_dict() of an accumulator")
    with container.unpacked(state_dict["streamscore"], container.NO_LIMIT) as (header, arrays):
        if header["kind"] != "accumulator":
            raise StateError(f"this is the state of a {header['kind']}, not of an accumulator")
        (state,) = states.decode(header, arrays, container.NO_LIMIT)[1]
        return state
