"""Where small plain batches wait, so that each costs one kernel call and no more.

The kernel checks and copies. It takes only what it can see to be valid, and leaves the rest, with
every error message, to the general path.
"""

from __future__ import annotations

import functools
from typing import Any, cast

import numpy as np

from ..inputs.labels import kernel_labels
from ..inputs.plain import LARGEST_BATCH, Kind, flattened
from ..kernels.admit import admit_classes, admit_labels
from ..kernels.compiler import Kernel
from ..kernels.types import NO, NO_CLASS, SKIP, YES
from ..state.batch import UNWEIGHTED, Batch
from ..state.settings import SCORE_RANGE, Label, Settings
from ..state.state import State

_MOST_SCORES = 4 * LARGEST_BATCH


class Tray:
    """Room for rows of one kind, and the kernel that admits them."""

    __slots__ = ("admit", "batch", "capacity", "kind", "rows")

    def __init__(self, settings: Settings, negative: Label | None, kind: Kind, capacity: int):
        self.kind, self.capacity, self.rows = kind, capacity, 0
        scores = np.empty((capacity, settings.width), kind.scores)
        ignored, labels = settings.ignore_label, cast(Any, None)
        if settings.task == "multiclass":
            kernel, truth = admit_classes, np.empty(capacity, np.int64)
            ignored = NO_CLASS if kind.coded else ignored
            labels = ignored is not None, ignored or 0, NO_CLASS
        else:
            kernel, truth = cast(Any, admit_labels), np.empty(scores.shape, np.uint8)
            labels = kernel_labels(settings.positive, negative, ignored)
            labels = (YES, NO, SKIP) if kind.coded else labels
        weights = np.empty(capacity * kind.weighted)
        self.batch = Batch(
            truth, None, scores, weights, kind.number_format or kind.scores.name, negative
        )
        self.admit = functools.partial(
            cast(Kernel, kernel)[kind.scores, kind.labels, kind.scores],
            *(settings.width, *labels, *SCORE_RANGE[settings.score_type]),
            *(truth.ravel(), scores.ravel(), weights),
        )


class Inbox:
    """Checked rows on their way to a state."""

    __slots__ = ("_direct", "_state", "_tray")

    def __init__(self, state: State) -> None:
        self._state = state
        self._tray: Tray | None = None
        self._direct: Tray | None = None  # The tray, if the last batch went in just as it came.

    def take(self, labels: Any, scores: Any, weights: Any) -> bool:
        """Keep a batch, or return False."""
        tray = self._direct
        if (
            tray
            and weights is UNWEIGHTED
            and type(labels) is type(scores) is np.ndarray
            and labels.dtype is tray.kind.labels  # Numba would overlook another byte order.
            and scores.dtype is tray.kind.scores
        ):
            try:  # The kernel has one signature, so it refuses other axes and strides itself.
                if tray.admit(labels, scores, weights, tray.rows):
                    tray.rows += len(labels)
                    return True
            except TypeError:
                pass
        self._direct, settings, negative = None, self._state.settings, self._state.facts.negative
        if not (flat := flattened(settings, negative, labels, scores, weights)):
            return False
        kind, flat_labels, flat_scores, weights = flat
        tray, rows = self._tray, len(flat_scores) // settings.width
        if not (
            tray
            and tray.kind == kind
            and tray.batch.negative == negative
            and tray.rows + rows <= tray.capacity
        ):
            tray = self._empty_tray(Kind(*kind), rows)
        if not tray.admit(flat_labels, flat_scores, weights, tray.rows):
            return False
        tray.rows += rows
        if flat_labels is labels and flat_scores is scores and weights is UNWEIGHTED:
            self._direct = tray
        return True

    def _empty_tray(self, kind: Kind, rows: int) -> Tray:
        """Room grows only as it is used up, so that a small state stays small."""
        state, old = self._state, self._tray
        if old:
            rows = max(rows, old.capacity, min(8 * old.rows, _MOST_SCORES // state.settings.width))
        self.flush()
        negative = state.facts.negative
        if old and (old.kind, old.batch.negative, old.capacity) == (kind, negative, rows):
            return old
        self._tray = Tray(state.settings, negative, kind, rows)
        return self._tray

    def flush(self) -> None:
        """Hand the rows to the state."""
        if (tray := self._tray) and tray.rows:
            self._state.add(tray.batch.take(slice(tray.rows)))
            tray.rows = 0
