"""A monitor that follows a store: its last checkpoint, and then the pages of its journal."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ..inputs.groups import Groups
from ..inputs.keys import as_key
from ..inputs.labels import stand_in_truth
from ..kernels.types import Array
from ..monitoring.monitor import Monitor
from ..state.batch import UNWEIGHTED, Batch
from ..state.precision import FORMATS
from ..state.recounting import recounted
from ..storage.container import NO_LIMIT
from ..storage.errors import StateError
from ..storage.states import Saved, opened
from .events import with_model
from .ledger import MONITOR, Keys, Ledger, first_batch, keys_of
from .notes import Notes
from .records import NO_GROUP, NO_SCORES, RETRACTED, SERVED, unpacked

_MOST_PAGES, _MOST_BYTES = 10_000, 16 << 20
"""What is read from the journal at a time."""


class Replica:
    """Whoever calls it keeps other threads from the monitor meanwhile."""

    def __init__(self, ledger: Ledger, monitor: Monitor[Any]) -> None:
        self._ledger, self._engine, self._step = ledger, monitor.engine, monitor.timeline.step
        self._settings, self._no_rows = monitor.template.settings, monitor.empty().engine.contents()
        self._grouped_by: list[str] | None = None
        self.position: int | None = None
        """The last page that the monitor holds. None until it is loaded, or if it is torn."""

    def catch_up(self, notes: Notes) -> None:
        """Count all pages up to the last that these notes know of."""
        while self.position != notes.last_page or self._has_other_keys(notes):
            if self._has_other_keys(notes):
                self.position = None
            self._grouped_by = notes.grouped_by
            # A page that is gone, or a database that was set back, calls for a fresh start.
            is_adrift = (
                self.position is None or not notes.trimmed <= self.position < notes.last_page
            )
            if self._restore(notes) if is_adrift else self._read_on(notes):
                continue
            later = self._ledger.notes()
            if (later.checkpoint, later.trimmed) == (notes.checkpoint, notes.trimmed):
                raise StateError(f"{self._ledger.database.name}: part of this label join is gone")
            notes = later

    def _has_other_keys(self, notes: Notes) -> bool:
        """Whether the keys have gained a part for the model, since the monitor took its first."""
        return self._grouped_by not in (None, notes.grouped_by)

    def _restore(self, notes: Notes) -> bool:
        """Load the checkpoint, unless another has just replaced it."""
        data = self._ledger.checkpoint(notes.checkpoint)
        if data is None:
            return False
        self.position = None
        self._engine.restore(self._contents(data) if data else self._no_rows)
        self._engine.learn(notes.names())
        self.position = notes.checkpoint.position
        return True

    def _read_on(self, notes: Notes) -> bool:
        """Count the next pages, unless they have just been deleted."""
        assert self.position is not None
        first = self.position + 1
        listed = self._ledger.journal(self.position, min(_MOST_PAGES, notes.last_page - first + 1))
        if not listed or listed[0].number != first:
            return False
        numbers = first_batch(listed, _MOST_BYTES)
        pages = self._ledger.pages(first, numbers[-1])
        if len(pages) < len(numbers):
            return False
        self.position = None
        self._engine.learn(notes.names())
        if pages[0].kind == MONITOR:
            self._engine.count_monitor(self._contents(pages[0].data), pages[0].time_and_id()[0])
        else:
            changes = unpacked((page.data for page in pages), self._ledger.records.change)
            self._apply(changes, keys_of(pages))
        self.position = numbers[-1]
        return True

    def _contents(self, data: bytes) -> Saved:
        """A saved monitor under this one's threshold. The notes have the last word on names."""
        with opened(data, NO_LIMIT) as saved:
            if saved.settings.threshold != self._settings.threshold:
                saved = saved._replace(stack=recounted(saved.stack, self._settings))
            groups = [self._key(key) for key in saved.header["groups"]]
            names = {"negative": None, "grouped_by": None, "groups": groups}
            return saved._replace(header={**saved.header, **names})

    def _key(self, stored: Any) -> Any:
        return with_model(as_key(stored), self._grouped_by)

    def _apply(self, changes: Array, keys: Keys) -> None:
        """Rows are taken out last, as each was put in by an earlier change."""
        changes = changes.compress(changes["row"]["weight"] > 0)
        for alike in _split(changes, self._step):
            kind, rows = alike["kind"].item(0), alike["row"]
            batch, groups = self._batch(rows, labelled=kind != SERVED), self._groups(rows, keys)
            if kind == RETRACTED:
                self._engine.retract(batch, groups)
            else:
                self._engine.count(batch, groups, int(alike["arrival"].max()))

    def _groups(self, rows: Array, keys: Keys) -> Groups | None:
        if not rows["group"].any():
            return None
        digests, positions = np.unique(rows["group"], return_inverse=True)
        texts = (None if digest == NO_GROUP else keys[str(digest)] for digest in digests.tolist())
        return Groups.of([text and self._key(json.loads(text)) for text in texts], positions)

    def _batch(self, rows: Array, *, labelled: bool) -> Batch:
        """From rows of one form."""
        codes = np.int64 if self._settings.task == "multiclass" else np.uint8
        truth = (
            rows["label"].astype(codes) if labelled else stand_in_truth(self._settings, len(rows))
        )
        predicted = rows["predicted"].astype(codes) if rows["has_predicted"][0] else None
        weights = UNWEIGHTED if (rows["weight"] == 1).all() else rows["weight"].copy()
        batch = Batch(truth, predicted, None, weights, times=rows["time"].copy(), labelled=labelled)
        if rows["format"][0] == NO_SCORES:
            return batch
        number_format = FORMATS[rows["format"][0]]
        scores = rows["scores"].astype(np.float64 if number_format == "float64" else np.float32)
        return batch._replace(scores=scores, number_format=number_format)


def _split(changes: Array, step: int) -> list[Array]:
    """Changes of one kind and form that arrived in one pane, from the first pane on."""
    if not len(changes):
        return []
    rows, kinds = changes["row"], changes["kind"]
    traits = rows["format"], rows["has_predicted"], kinds, changes["arrival"] // step
    varying = [trait for trait in (*traits, kinds == RETRACTED) if (trait != trait[0]).any()]
    if not varying:
        return [changes]
    order = np.lexsort(varying)
    seams = np.flatnonzero(np.any([np.diff(trait[order]) for trait in varying], axis=0)) + 1
    return np.split(changes.take(order), seams)
