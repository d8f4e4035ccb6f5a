"""Chunks of a file into states."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow

from .. import InputError
from ..files.chunk import SHOWN, Ambiguous, Chunk, Problem
from ..files.dates import Dates
from ..files.numbers import Numbers, vectors
from ..files.spelling import MISSING_WORDS, as_text, fold, read_label, tidy
from ..inputs.columns import Column
from ..inputs.errors import is_missing
from ..kernels.types import Array
from .job import Job

_REMEDIES = {  # The library's words for an option, and the command's.
    "score_type='logit' or 'raw'": "--score-type logit or raw",
    "use MulticlassMetrics": "name all the --classes",
    "add it to them": "name them with --classes, or compare models with --task binary",
    "pos_label": "--pos-label",
    "ignore_label": "--ignore-label",
    "max_ahead=": "",
}
_SAMPLE = 1000  # Rows enough to tell one model's classes from several models.
_ROUNDING = 0.05  # How far from 1 the sum of a row's rounded probabilities may lie.


class Converted(NamedTuple):
    """One column's values, and which of them are missing or unreadable."""

    values: Array
    bad: Array
    expected: str
    vocabulary: list[Any] | None = None


class Scorer:
    """Feeds each model's state from chunks, and says which rows it could not count."""

    def __init__(self, job: Job, states: dict[str, Any]) -> None:
        self._job, self._states = job, states
        self._settings = settings = job.template().settings
        declared: list[Any] = [settings.pos_label, settings.ignore_label]
        self._labels = {_key(label): label for label in declared if label is not None}
        if job.classes or job.task == "multiclass":
            labels = job.class_labels()
            if job.task == "multiclass" and len(job.score) == len(labels):
                self._labels |= dict(zip(map(_key, job.score), labels, strict=True))
            self._labels |= {_key(label): label for label in labels}
            if len(set(map(_key, labels))) < len(labels):
                raise ValueError(f"two of the classes {labels} differ only in spelling")
        guessed = job.task == "multiclass" and not job.task_given
        self._sums_to_one = guessed and job.score_type == "probability"
        self.start_file()

    def start_file(self) -> None:
        """Forget how the last file wrote its numbers and dates."""
        self._numbers = Numbers(self._job.decimal)
        self._dates = Dates(self._job.time_format)

    def _label(self, value: Any) -> Any:
        label = read_label(value)
        if fold(label) in self._labels:
            return self._labels[fold(label)]
        only_declared = self._job.task == "binary" and bool(self._job.classes)
        if only_declared or is_missing(label) or fold(label) in MISSING_WORDS:
            return None
        return fold(label)

    def _convert(self, role: str, name: str, chunk: Chunk) -> Converted:
        job, values = self._job, chunk.columns[name]
        if role in ("y_true", "y_pred"):
            expected = f"one of {', '.join(job.classes)}" if job.classes else "a label"
            return _coded(values, self._label, expected)
        if role == "group":
            return _coded(values, _group, "a group")
        if role == "time":
            times = self._dates(values)
            return Converted(times, np.isnat(times), "a time")
        if role == "y_score" and job.task == "multiclass" and len(job.score) == 1:
            rows = vectors(values, self._settings.width)
            return Converted(rows, np.isnan(rows.max(axis=1)), f"{rows.shape[1]} scores")
        numbers = self._numbers(values, chunk.semicolons)
        return Converted(numbers, np.isnan(numbers), "a number")

    def _roles(self, score: list[str]) -> dict[str, list[str]]:
        job = self._job
        roles = {"y_true": job.label, "y_score": score, "y_pred": job.pred, "group": job.by}
        for role, name in (("sample_weight", job.weight), ("time", job.time)):
            roles[role] = [name] if name else []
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
                    converted[role, name] = self._convert(role, name, chunk)
                except Ambiguous as error:
                    raise ValueError(str(_problem(chunk, name, error.index, str(error)))) from None
        bad = np.any([column.bad for column in converted.values()], axis=0)
        kept = ~bad if bad.any() else slice(None)  # A slice copies nothing.

        for model, score in self._job.models().items():
            roles = self._roles(score)
            arguments = {
                role: _argument(role, [converted[role, name] for name in names], kept)
                for role, names in roles.items()
            }
            if len(score) > 1 and self._sums_to_one:
                _require_one_model(arguments["y_score"], score)
            try:
                self._states[model].update(**arguments)
            except InputError as error:
                row, *column = error.index
                names, remedy = roles[error.argument], error.remedy
                for ours, theirs in _REMEDIES.items():
                    remedy = remedy.replace(ours, theirs)
                name = names[column[0] if column and len(names) > 1 else 0]
                index = np.flatnonzero(~bad)[row]
                raise ValueError(str(_problem(chunk, name, index, remedy))) from None

        def problems() -> Iterator[Problem]:
            for index in bad.nonzero()[0].tolist():
                (_, name), column = next(item for item in converted.items() if item[1].bad[index])
                reason = f"the value is missing, or unreadable as {column.expected}"
                yield _problem(chunk, name, index, reason)

        return int(bad.sum()) + len(chunk.broken), heapq.merge(chunk.broken, problems())


def _key(label: object) -> object:
    return fold(read_label(label))


def _require_one_model(scores: Array, names: list[str]) -> None:
    if len(scores) and np.median(abs(scores[:_SAMPLE].sum(axis=1) - 1)) > _ROUNDING:
        raise ValueError(
            f"the scores in {', '.join(names)} do not add up to 1; pass --task binary to compare "
            "them as models, or --task multiclass if they are one model's classes"
        )


def _group(value: Any) -> str | None:
    return None if is_missing(value) else tidy(as_text(value)) or None


def _coded(values: pyarrow.Array, read: Callable[[Any], Any], expected: str) -> Converted:
    """Read each distinct value once."""
    if pyarrow.types.is_nested(values.type) or pyarrow.types.is_null(values.type):
        return Converted(np.full(len(values), -1), np.ones(len(values), bool), expected, [None])
    coded = getattr(values, "storage", values).dictionary_encode()
    distinct = coded.dictionary
    if hasattr(values, "storage"):  # UUIDs, say.
        distinct = values.type.wrap_array(distinct)
    vocabulary = [*map(read, distinct.to_pylist()), None]
    codes = np.asarray(coded.indices.cast(pyarrow.int32()).fill_null(-1))
    bad = np.array([word is None for word in vocabulary]).take(codes)
    return Converted(codes, bad, expected, vocabulary)


def _argument(role: str, columns: list[Converted], kept: Array | slice) -> Any:
    """The columns that play one role, as ``update`` takes them."""
    parts = [Column(role, column.values[kept], column.vocabulary) for column in columns]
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
    return Problem(int(chunk.rows[index]), f"column {name!r}, value {value[:SHOWN]}: {reason}")
