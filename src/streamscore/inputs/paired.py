"""The way in for several models' outputs on the same rows, and for the rows' clusters."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.locks import new_lock
from ..state.batch import Batch
from ..state.settings import Settings
from .arrays import unwrapped
from .columns import Column, require_aligned
from .errors import InputError
from .groups import read_groups
from .intake import require_rows
from .layout import Arguments, Layout
from .reader import read_batches
from .shapes import line_up
from .small_batches import SmallBatches
from .vocabulary import Vocabulary

_MOST_WAITING_ENTRIES = 1 << 19
"""Beside this many labels or scores of all models, the sink's fixed cost no longer shows."""
_BATCH_OVERHEAD = 256
"""What keeping a batch costs in memory, in entries."""
_OF_A_MODEL = ("y_score", "y_pred")


class Outputs(NamedTuple):
    """What one model gave for some rows, as the user passed it."""

    name: str | None
    y_score: Any
    y_pred: Any


class PairedIntake:
    """Checks every model's outputs, and then hands the sink a batch for each, of the same rows.

    Every row in them counts, and their ``groups`` are the hashes of any clusters. Rows may wait
    here, so whoever reads what the sink has filled holds ``lock`` and calls ``flush`` first.
    """

    def __init__(
        self, settings: Settings, models: int, sink: Callable[[Sequence[Batch]], object]
    ) -> None:
        self.lock = new_lock()
        self.vocabulary = Vocabulary()
        self.is_clustered: bool | None = None
        """None until the first rows have come."""
        self.skipped_rows = 0
        """Those that were left out for a NaN among some model's scores."""
        self._settings, self._sink = settings, sink
        self._waiting: list[list[Batch]] = [[] for _ in range(models)]
        self._waiting_entries = 0
        self._ready: list[list[Batch]] = []
        """Rows that have waited, as a batch of each model."""
        self._is_out_of_step = False
        """Whether the short cut may have kept a batch for only some of the models."""
        self._small = [
            SmallBatches(settings, self.vocabulary, self._keeper(model)) for model in range(models)
        ]

    def add(self, y_true: Any, outputs: Sequence[Outputs], weight: Any, cluster: Any) -> None:
        """Count an update for all models, or for none."""
        with self.lock:
            self.require_same_clustering(cluster is not None, "add these rows")
            if self._is_out_of_step:  # After Ctrl-C.
                self._line_up_waiting()
            may_be_small = self.is_clustered is False and y_true is not None
            if not (may_be_small and self._keep_small(y_true, outputs, weight)):
                self._add_checked(y_true, outputs, weight, cluster)
            if self._waiting_entries >= _MOST_WAITING_ENTRIES:
                self.flush()

    def keep_plain(self, y_true: Any, scores: Sequence[Any]) -> bool:
        """The short cut for bare arrays of one shape, or False to leave them to ``add``."""
        for each in scores:
            if type(each) is not np.ndarray or each.shape != scores[0].shape:
                return False
        with self.lock:
            if type(y_true) is not np.ndarray or self.is_clustered is not False:
                return False
            if self._is_out_of_step or self._waiting_entries >= _MOST_WAITING_ENTRIES:
                self.flush()
            return self._keep_in_step([(y_true, each, None) for each in scores])

    def require_same_clustering(self, is_clustered: bool | None, action: str) -> None:
        """Refuse to mix rows that have a cluster with rows that have none."""
        if {self.is_clustered, is_clustered} == {True, False}:
            raise ValueError(
                f"cannot {action}: some rows came with cluster= and some without; "
                "pass it with every batch, or with none"
            )

    def _keeper(self, model: int) -> Callable[[Batch], None]:
        def keep(batch: Batch) -> None:
            self._waiting_entries += len(batch.truth) * self._settings.width + _BATCH_OVERHEAD
            self._waiting[model] += [Batch.join([batch])]

        return keep

    def _keep_small(self, y_true: Any, outputs: Sequence[Outputs], weight: Any) -> bool:
        """Take the short cut if every model's scores allow it."""
        arguments, shapes = [], set()
        for _, y_score, y_pred in outputs:
            if y_score is None or y_pred is not None:
                return False
            labels, scores, weights = unwrapped(y_true, y_score, weight)
            arguments.append((labels, scores, weights))
            shapes.add(scores.values.shape if type(scores) is Column else scores.shape)
        if len(shapes) > 1 or not _have_one_index([y_score for _, y_score, _ in outputs]):
            return False
        return self._keep_in_step(arguments)

    def _keep_in_step(self, arguments: Sequence[tuple[Any, Any, Any]]) -> bool:
        """Keep each model's labels, scores and weights, or those of none."""
        self._is_out_of_step = True
        for small, (labels, scores, weights) in zip(self._small, arguments, strict=True):
            if not small.keep(labels, scores, weights):
                if small is not self._small[0]:
                    self.flush()
                self._is_out_of_step = False
                return False
        self._is_out_of_step = False
        return True

    def _add_checked(
        self, y_true: Any, outputs: Sequence[Outputs], weight: Any, cluster: Any
    ) -> None:
        layouts: list[Layout] = []
        streams, negative = [], self.vocabulary.negative
        for name, y_score, y_pred in outputs:
            try:
                require_rows(y_true, y_score, y_pred)
                layouts.append(
                    line_up(self._settings, Arguments.of(y_true, y_score, y_pred, weight))
                )
                _require_same_rows(layouts[0], layouts[-1])
                batches, negative = read_batches(self._settings, layouts[-1], negative)
            except (ValueError, TypeError) as error:
                if name is not None:
                    _name_the_model(error, name)
                raise
            streams.append(batches)
        if len(outputs) > 1:
            layouts[0].indexed = _indexed_columns(outputs, layouts)
            require_aligned(layouts[0].indexed)
        if cluster is not None:
            hashes = read_groups(cluster, layouts[0], "cluster").fingerprints.lows
            streams[0] = _in_clusters(streams[0], hashes)
        rows = math.prod(layouts[0].rows)
        if not rows:
            return
        self.vocabulary.negative, self.is_clustered = negative, cluster is not None
        if (truth := layouts[0].arguments.truth) and truth.from_text:
            self.vocabulary.match_by_spelling()
        entries = rows * self._settings.width * len(outputs)
        if entries >= _MOST_WAITING_ENTRIES // 2:
            self.flush()
            streams[0] = self._counting_skipped(streams[0])
            for same_rows in _in_step(streams):
                self._pass_on(same_rows)
            return
        copies = [[Batch.join([batch]) for batch in stream] for stream in streams]
        for small in self._small:
            small.flush()
        waiting = [kept + new for kept, new in zip(self._waiting, copies, strict=True)]
        skipped_rows = self.skipped_rows + sum(batch.skipped_rows for batch in copies[0])
        self._waiting, self.skipped_rows = waiting, skipped_rows
        self._waiting_entries += entries + _BATCH_OVERHEAD

    def _counting_skipped(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.skipped_rows += batch.skipped_rows
            yield batch

    def flush(self) -> None:
        """Hand every row that waits to the sink."""
        self._line_up_waiting()
        while self._ready:
            self._pass_on(self._ready[0])
            del self._ready[0]

    def _line_up_waiting(self) -> None:
        """This drops any last rows that the short cut has kept for only some of the models."""
        for small in self._small:
            small.flush()
        ready = self._ready + list(_in_step(list(map(_joined_by_kind, self._waiting))))
        none_waiting: list[list[Batch]] = [[] for _ in self._waiting]
        self._ready, self._waiting, self._waiting_entries = ready, none_waiting, 0
        self._is_out_of_step = False

    def _pass_on(self, batches: Sequence[Batch]) -> None:
        counted, skipped_rows = batches[0].counted(), 0
        if self._settings.skip_nan:  # A row that one model could not score counts for none.
            for_all = np.logical_and.reduce([batch.counted() for batch in batches])
            skipped_rows = int(np.count_nonzero(counted & ~for_all))
            counted = for_all
        if not counted.all():
            batches = [batch.take(counted.nonzero()[0]) for batch in batches]
        if len(batches[0].truth):
            self._sink(batches)
        self.skipped_rows += skipped_rows


def by_model(names: Sequence[str], y_score: Any, y_pred: Any) -> list[Outputs]:
    """Each model's outputs, from dicts or frames that have them under its name."""
    scores, predicted = _by_name(names, "y_score", y_score), _by_name(names, "y_pred", y_pred)
    outputs = [Outputs(name, scores.get(name), predicted.get(name)) for name in names]
    for name, y_score, y_pred in outputs:
        if y_score is None and y_pred is None:
            raise ValueError(
                f"neither y_score nor y_pred has the model {name!r}; "
                "a comparison needs every model's outputs for every row"
            )
    return outputs


def _by_name(names: Sequence[str], argument: str, given: Any) -> Mapping[str, Any]:
    if given is None:
        return {}
    if isinstance(given, Mapping):
        for name in given:
            if name not in names:
                raise ValueError(f"{argument} has {name!r}, but the models are {list(names)}")
        return given
    columns = getattr(given, "column_names", getattr(given, "columns", None))
    if columns is None:
        raise TypeError(
            f"{argument} must say which model is which, as in {{{names[0]!r}: ..., "
            f"{names[-1]!r}: ...}}, or be a frame with a column for each; "
            f"it is a {type(given).__name__}"
        )
    return {name: given[name] for name in names if name in columns}


def _have_one_index(scores: Sequence[Any]) -> bool:
    """Whether the pandas objects among them plainly agree. The index of a list is a method."""
    found = (getattr(each, "index", None) for each in scores if type(each) is not np.ndarray)
    indexes = [index for index in found if index is not None and not callable(index)]
    return all(index.equals(indexes[0]) for index in indexes[1:])


def _indexed_columns(outputs: Sequence[Outputs], layouts: Sequence[Layout]) -> list[Column]:
    """All arguments that have a pandas index, each under the name by which the user knows it."""
    shared = [column for column in layouts[0].indexed if column.name not in _OF_A_MODEL]
    return shared + [
        dataclasses.replace(column, name=f"{column.name}[{model.name!r}]")
        for model, layout in zip(outputs, layouts, strict=True)
        for column in layout.indexed
        if column.name in _OF_A_MODEL
    ]


def _require_same_rows(first: Layout, other: Layout) -> None:
    if other.rows != first.rows:
        raise ValueError(
            f"y_score or y_pred has rows of shape {other.rows}, and the first model's {first.rows}"
        )


def _name_the_model(error: Exception, name: str) -> None:
    """Unless the error is about an argument that all models share."""
    if isinstance(error, InputError):
        error.model = name if error.argument in _OF_A_MODEL else None
    elif any(argument in str(error) for argument in _OF_A_MODEL):
        error.args = (f"for the model {name!r}, {error}",)


def _in_clusters(batches: Iterable[Batch], hashes: Any) -> Iterator[Batch]:
    start = 0
    for batch in batches:
        stop = start + len(batch.truth)
        yield batch._replace(groups=np.ascontiguousarray(hashes[start:stop]))
        start = stop


def _joined_by_kind(batches: list[Batch]) -> list[Batch]:
    runs = (list(run) for _, run in itertools.groupby(batches, Batch.kind))
    return [run[0] if len(run) == 1 else Batch.join(run) for run in runs]


def _in_step(streams: Sequence[Iterable[Batch]]) -> Iterator[list[Batch]]:
    """The same rows of each stream, wherever their own batches end, until one of them runs out."""
    remaining = [iter(stream) for stream in streams]
    batches = [next(stream, None) for stream in remaining]
    while len(heads := [batch for batch in batches if batch is not None]) == len(streams):
        rows = min(len(batch.truth) for batch in heads)
        yield [batch if len(batch.truth) == rows else _part(batch, slice(rows)) for batch in heads]
        batches = [
            _part(batch, slice(rows, None)) if len(batch.truth) > rows else next(stream, None)
            for batch, stream in zip(heads, remaining, strict=True)
        ]


def _part(batch: Batch, rows: slice) -> Batch:
    return Batch.join([batch.take(rows)])  # A slice of scores in Fortran order is not contiguous.
