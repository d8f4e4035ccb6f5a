"""A short cut for the commonest update: a plain binary batch.

It takes only what it can see to be valid, and leaves the rest, with every error message, to the
general path. It also waits until that path has counted a row of the same kind, so that it never
has to record a new fact about the rows.
"""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from ..inputs.labels import LABEL_DTYPES, kernel_labels
from ..inputs.numbers import SCORE_RANGE
from ..kernels.compiler import Kernel
from ..kernels.rows import admit
from ..kernels.types import Array
from ..state.backlog import Backlog
from ..state.cells import LabelCells
from ..state.state import State

_LARGEST_BATCH = 1 << 17
_admit = cast(Kernel, admit)
_BOOL = np.dtype(bool)


class Express:
    """The short cut into one binary state. Make a new one whenever the state's facts change."""

    __slots__ = ("_lanes", "_scratch", "_state", "facts")

    def __init__(self, state: State) -> None:
        self._state = state
        self.facts = state.facts
        self._lanes: dict[tuple[Any, Any], Any] = {}
        self._scratch: Backlog | None = None

    def batch(self, labels: Array, scores: Array) -> bool:
        """Count a batch in a single kernel call, or return False."""
        shape = scores.shape
        if len(shape) != 1 or labels.shape != shape:
            if scores.ndim < 1 or shape not in (labels.shape, (*labels.shape, 1)):
                return False
            labels, scores = labels.ravel(), scores.ravel()
        rows = len(scores)
        try:
            lane = self._lanes[labels.dtype, scores.dtype]
        except KeyError:
            lane = self._lanes[labels.dtype, scores.dtype] = self._lane(labels.dtype, scores.dtype)
        if lane is None or rows > _LARGEST_BATCH:
            return False
        kernel, sketch, constants, cells = lane
        backlog = sketch.room_for(rows, scores.dtype, False) if sketch else self._spare(scores)
        if backlog.scores.dtype is not scores.dtype or len(backlog.weights):
            return False
        if labels.dtype is _BOOL:
            labels = labels.view(np.uint8)
        if not (labels.flags.c_contiguous and scores.flags.c_contiguous):
            labels, scores = labels.ravel(), scores.ravel()
        if not kernel(
            labels, scores, *constants, backlog.truth, backlog.scores, backlog.rows, cells
        ):
            return False
        if sketch:
            backlog.rows += rows
        return True

    def _lane(self, labels: np.dtype[Any], scores: np.dtype[Any]) -> Any:
        """The kernel and its constant arguments for these dtypes, or None."""
        state, settings = self._state, self._state.settings
        numbers = kernel_labels(settings.positive, state.facts.negative, settings.ignore_label)
        labels = np.dtype(np.uint8) if labels == _BOOL else labels
        usual = labels in LABEL_DTYPES and scores in (np.float32, np.float64)
        if not (usual and numbers and scores.name in state.facts.number_formats):
            return None
        cells = cast(LabelCells, state.cells)
        constants = (
            *numbers,
            *SCORE_RANGE[settings.score_type],
            float(cells.thresholds(scores.name)[0]),
        )
        sketch = state.sketches[0] if state.sketches else None
        return _admit[labels, scores, scores], sketch, constants, cells.flat

    def _spare(self, scores: Array) -> Backlog:
        """Somewhere for the kernel to write when there is no sketch."""
        if self._scratch is None or not self._scratch.takes(len(scores), scores.dtype, False):
            self._scratch = Backlog(1, len(scores), scores.dtype, False)
        return self._scratch
