"""Chunks of a file into states."""

from __future__ import annotations

import functools
import heapq
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow

from .. import InputError
from ..inputs.columns import Column
from ..inputs.errors import is_missing
from ..kernels.types import Array
from .files.chunk import Chunk, Problem
from .files.dates import Dates
from .files.numbers import Ambiguous, Numbers, vectors
from .options import Job
from .spelling import MISSING_WORDS, fold, read_label, tidy

_REMEDIES = {  # The library's words for an option, and the command's.
    "score_type='logit' or 'raw'": "--score-type logit or raw",
    "use MulticlassMetrics": "name all the --classes",
    "add it to them": "name them with --classes",
    "pos_label": "--pos-label",
    "ignore_label": "--ignore-label",
    "max_ahead=": "",
}


class Converted(NamedTuple):
    """One column's values, and which of them are missing or unreadable."""

    values: Array
    bad: Array
    vocabulary: list[Any] | None = None


class Scorer:
    """Feeds each model's state from chunks, and says which rows it could not count."""

    def __init__(self, job: Job, states: dict[str, Any]) -> None:
        self._job, self._states = job, states
        self._settings = settings = job.template().settings
        declared: list[Any] = [settings.pos_label, settings.ignore_label]
        self._labels = {fold(read_label(label)): label for label in declared if label is not None}
        if job.classes or job.task == "multiclass":
            labels = job.class_labels()
            for names in (
                job.score if len(job.score) == len(labels) and job.task == "multiclass" else labels,
                labels,
            ):
                self._labels |= {
                    fold(read_label(n)): label for n, label in zip(names, labels, strict=True)
                }
            if len({fold(read_label(label)) for label in labels}) < len(labels):
                raise ValueError(f"two of the classes {labels} differ only in spelling")
        self._open_ended = job.task == "binary" and not job.classes
        self.start_file()

    def start_file(self) -> None:
        """Forget how the last file wrote its numbers and dates."""
        self._numbers = {name: Numbers(self._job.decimal) for name in self._job.columns()}
        self._dates = Dates(self._job.time_format)

    def _label(self, value: Any) -> Any:
        label = read_label(value)
        if fold(label) in self._labels:
            return self._labels[fold(label)]
        if (
            is_missing(label)
            or fold(label) in MISSING_WORDS
            or (self._job.task == "binary" and self._job.classes)
        ):
            return None
        if self._open_ended and len(self._labels) < 100:  # Its other spellings follow this one.
            self._labels[fold(label)] = label
        return label

    def _convert(self, role: str, name: str, values: Any) -> Converted:
        if role in ("y_true", "y_pred"):
            return _coded(values, self._label)
        if role == "group":
            return _coded(
                values, lambda value: None if is_missing(value) else tidy(str(value)) or None
            )
        if role == "time":
            times = self._dates(values)
            return Converted(times, np.isnat(times))
        if role == "y_score" and self._job.task == "multiclass" and len(self._job.score) == 1:
            rows = vectors(values, self._settings.width)
            return Converted(rows, np.isnan(rows.max(axis=1)))
        numbers = self._numbers[name](values)
        return Converted(numbers, np.isnan(numbers))

    def _roles(self, score: list[str]) -> dict[str, list[str]]:
        job = self._job
        roles = {"y_true": job.label, "y_score": score, "y_pred": job.pred, "group": job.by}
        roles |= {
            role: [name]
            for role, name in (("sample_weight", job.weight), ("time", job.time))
            if name
        }
        return {role: names for role, names in roles.items() if names}

    def add(self, chunk: Chunk) -> tuple[int, Iterator[Problem]]:
        """Count the rows that can be read. Return how many could not, and a description of each.

        Raises ValueError, having counted nothing, for a value that is there but cannot be right.
        """
        if not len(chunk.rows):
            return len(chunk.broken), iter(chunk.broken)
        converted: dict[tuple[str, str], Converted] = {}
        for role, names in self._roles(self._job.score).items():
            for name in names:
                try:
                    converted[role, name] = self._convert(role, name, chunk.columns[name])
                except Ambiguous as error:
                    raise ValueError(str(_problem(chunk, name, error.index, str(error)))) from None
        bad = functools.reduce(np.logical_or, (column.bad for column in converted.values()))
        kept = (~bad).nonzero()[0] if bad.any() else None

        for model, score in self._job.models().items():
            roles = self._roles(score)
            arguments = {
                role: _argument(role, [converted[role, name] for name in names], kept)
                for role, names in roles.items()
            }
            try:
                self._states[model].update(**arguments)
            except InputError as error:
                row, *column = error.index
                names, remedy = roles[error.argument], error.remedy
                for ours, theirs in _REMEDIES.items():
                    remedy = remedy.replace(ours, theirs)
                name = names[column[0] if column and len(names) > 1 else 0]
                raise ValueError(
                    str(_problem(chunk, name, row if kept is None else kept[row], remedy))
                ) from None

        def problems() -> Iterator[Problem]:
            for index in bad.nonzero()[0].tolist():
                name = next(name for (_, name), column in converted.items() if column.bad[index])
                yield _problem(chunk, name, index, "the value is missing or unreadable")

        return int(bad.sum()) + len(chunk.broken), heapq.merge(chunk.broken, problems())


def _coded(values: Any, read: Callable[[Any], Any]) -> Converted:
    """Read each distinct value once."""
    if pyarrow.types.is_nested(values.type) or pyarrow.types.is_null(values.type):
        return Converted(np.full(len(values), -1), np.ones(len(values), bool), [None])
    coded = values.dictionary_encode()
    vocabulary = [*map(read, coded.dictionary.to_pylist()), None]
    codes = np.asarray(coded.indices.cast(pyarrow.int32()).fill_null(-1))
    unreadable = np.array([word is None for word in vocabulary])
    clean = not coded.null_count and not unreadable[:-1].any()
    return Converted(codes, np.zeros(len(codes), bool) if clean else unreadable[codes], vocabulary)


def _argument(role: str, columns: list[Converted], kept: Array | None) -> Any:
    """The columns that play one role, as ``update`` takes them."""
    parts = [
        Column(role, c.values if kept is None else c.values[kept], c.vocabulary) for c in columns
    ]
    if role == "group":
        return tuple(parts)
    if len(parts) == 1:
        return parts[0]
    if role == "y_score":
        return np.column_stack([part.values for part in parts])
    vocabulary: list[Any] = []
    codes = []
    for part in parts:
        codes.append(part.values + len(vocabulary))
        vocabulary += part.vocabulary or []
    return Column(role, np.column_stack(codes), vocabulary)


def _problem(chunk: Chunk, name: str, index: int, reason: str) -> Problem:
    value = repr(chunk.columns[name][int(index)].as_py())
    return Problem(int(chunk.rows[index]), f"column {name!r}, value {value[:80]}: {reason}")
