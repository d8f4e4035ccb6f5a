"""Chunks of a file into states."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow

from ..files.chunk import SHOWN, Ambiguous, Chunk, Problem
from ..files.columns import Wanted
from ..files.dates import Dates
from ..files.labels import ClassLists, Converted, coded
from ..files.lists import PRINTED_LIST, is_label_list, is_list, joined, label_items
from ..files.numbers import Numbers, is_text, matches
from ..files.spelling import MISSING_WORDS, Classes, as_text, digits, fold, read_label
from ..files.vectors import Vectors
from ..inputs.columns import Column
from ..kernels.types import Array
from ..state.labels import is_missing
from ..state.settings import SUM_TOLERANCE
from . import advice
from .job import Job, Roles
from .keys import cluster_hashes, group_key, id_text
from .sinks import Arguments, ModelError, Sink

_REMEDIES = {  # By the code of an InputError, where the library's remedy names a Python argument.
    "not_a_probability": "for other scores pass --score-type logit or raw",
    "third_label": "leave such rows out with --ignore-label, or name all the --classes",
    "unknown_class": "name them with --classes, or compare models with --task binary",
    "unknown_positive": "for any others, pass --pos-label",
    "label_type": "check --pos-label",
    "ignored_prediction": "check --ignore-label",
    "not_a_pair": "for logits pass --score-type logit; otherwise name a column of single scores",
    "unknown_order": "name both labels in the scores' order with --classes",
    "future_time": "numbers must be seconds or milliseconds, and times without a zone must be UTC",
    "too_many_groups": "group by something coarser",
}
_SAMPLE = 1000  # Rows enough to tell one model's classes from several models.


def wanted_columns(job: Job) -> Wanted:
    """What to read from a file for this job."""
    beside = (name for names in job.class_name_columns().values() for name in names)
    return Wanted(
        job.columns(), [name for name in dict.fromkeys(beside) if name not in job.columns()]
    )


class Scorer:
    """Feeds states from chunks, and says which rows it could not count for any model.

    Args:
        job: What the columns hold.
        sinks: What takes the rows, in turn.
        only: The arguments to read, if not all of the job's. They are the same for every model.
    """

    def __init__(self, job: Job, sinks: Sequence[Sink], only: Roles | None = None) -> None:
        self._job, self._sinks, self._all_roles = job, sinks, only or job.roles()
        self._roles = {name: only or job.roles(columns) for name, columns in job.models.items()}
        positive = as_text(job.template().settings.positive)
        self._lists = ClassLists([positive] if job.task == "binary" else job.class_names())
        self._names_beside = job.class_name_columns()
        self._classes, self._order = Classes(job.declared_labels()), job.class_labels()
        self._digits: dict[object, str] = {}
        self._first_spellings: dict[object, Any] = {}
        guessed = job.task == "multiclass" and not job.task_given
        self._sums_to_one = guessed and job.score_type == "probability"
        self.start_file()

    def start_file(self) -> None:
        """Forget how the last file wrote its numbers and dates."""
        self._numbers = Numbers(self._job.decimal)
        self._dates = Dates(self._job.time_format, alone=self._job.is_stream)

    def _label(self, value: Any) -> Any:
        """The label that a single value stands for, or None."""
        label, declared = read_label(value), self._classes.find(value)
        if len(declared) == 1:
            return self._spelt_one_way(declared[0], value)
        only_declared = self._job.task == "binary" and bool(self._job.classes)
        if declared or only_declared or is_missing(label) or fold(label) in MISSING_WORDS:
            return None
        return self._spelt_one_way(self._first_spellings.setdefault(fold(label), label), value)

    def _spelt_one_way(self, label: Any, value: Any) -> Any:
        """The label, unless another code has been read as it and no --classes settle that."""
        code = digits(value)
        settled = self._job.classes or self._job.task == "multilabel"
        if code and not settled and self._digits.setdefault(label, code) != code:
            other = self._digits[label]
            raise Ambiguous(
                0,
                f"{code} and {other} may be one label or two; name the labels with --classes, "
                "with both codes if they differ and with one if they do not",
            )
        return label

    def _label_in_cell(self, cell: Any) -> Any:
        """The same for a cell, which may also hold a list of one label, or a one-hot list."""
        if not is_label_list(cell) or self._classes.find(cell):
            return self._label(cell)
        items = label_items(cell, _is_phrase)
        if len(items) == 1:
            return self._label(items[0])
        flags = self._lists.flags(items)
        if self._job.task == "multiclass" and flags and sum(flags) == 1:
            return self._order[flags.index(1)]
        return None

    def _scores(self, name: str, chunk: Chunk) -> Converted:
        """A score for each row, or from a column of vectors a row of them."""
        values, width = chunk.columns[name], self._job.vector_width()
        if width > 1:
            return self._in_class_order(Vectors(values, bare=True).matrix(width), name, chunk)
        numbers = self._numbers(values, chunk.semicolons)
        unread = np.isnan(numbers)
        if not unread.any():
            return Converted(numbers, unread)
        vectors = Vectors(values)
        singles, pairs = (vectors.sizes == 1) | ~unread, vectors.sizes == 2
        if self._job.task == "binary" and pairs.sum() > singles.sum():
            return self._in_class_order(vectors.matrix(2), name, chunk)
        if vectors.sizes.any():
            listed = self._in_class_order(vectors.matrix(1), name, chunk).values
            numbers = listed if unread.all() else np.where(unread, listed, numbers)
        return Converted(numbers, np.isnan(numbers))

    def _in_class_order(self, scores: Array, name: str, chunk: Chunk) -> Converted:
        """Scores whose classes are named beside them in our order, or if binary the positive's."""
        for other in self._names_beside.get(name, ()):
            if other in chunk.columns and _holds_class_names(other, chunk.columns[other]):
                readable = ~np.isnan(scores.max(axis=1)) & np.asarray(
                    chunk.columns[other].is_valid()
                )
                scores = self._lists.in_order(scores, chunk.columns[other])
                # Leaving out the rows whose top classes lack one would skew every metric.
                Ambiguous.refuse(
                    readable & np.isnan(scores.max(axis=1)),
                    f"{other} does not list each class for these scores; save the scores of all "
                    "classes, and spell --classes and --pos-label as it does",
                )
                break
        bad = np.isnan(scores.max(axis=1))
        return Converted(scores[:, 0] if scores.shape[1] == 1 else scores, bad)

    def _convert(self, role: str, name: str, chunk: Chunk) -> Converted:
        values = chunk.columns[name]
        if role in ("y_true", "y_pred"):
            if self._job.holds_label_lists(role):
                return self._lists.matrix(values)
            return coded(joined(values), self._label_in_cell)
        if role in ("group", "model"):
            return coded(values, group_key)
        if role == "cluster":
            return cluster_hashes(values)
        if role == "ids":
            return coded(values, id_text)
        if role == "time":
            times = self._dates(values)
            return Converted(times, np.isnat(times))
        if role == "y_score":
            return self._scores(name, chunk)
        numbers = self._numbers(values, chunk.semicolons)
        return Converted(numbers, np.isnan(numbers))

    def add(self, chunk: Chunk) -> tuple[int, Iterator[Problem]]:
        """Count the rows that can be read. Return how many could not, and a description of each.

        Raises ValueError, having counted nothing, for a value that is there but cannot be right.
        """
        if not len(chunk.rows):
            return len(chunk.broken), iter(chunk.broken)
        converted: dict[tuple[str, str], Converted] = {}
        for role, names in self._all_roles.items():
            for name in names:
                try:
                    converted[role, name] = self._convert(role, name, chunk)
                except Ambiguous as error:
                    raise ValueError(str(_problem(chunk, name, error.index, str(error)))) from None
        bad = np.any([column.bad for column in converted.values()], axis=0)
        kept = ~bad if bad.any() else slice(None)  # A slice copies nothing.

        rows = {
            name: self._arguments(roles, converted, kept) for name, roles in self._roles.items()
        }
        try:
            for sink in self._sinks:
                sink(rows)
        except ModelError as error:
            fault, (row, *column) = error.cause, error.cause.index
            names = self._roles[error.model][fault.argument]
            remedy = f"{fault.reason}; {_REMEDIES.get(fault.code, fault.remedy)}"
            name = names[column[0] if column and len(names) > 1 else 0]
            index = np.flatnonzero(~bad)[row]
            raise ValueError(str(_problem(chunk, name, index, remedy))) from None

        def problems() -> Iterator[Problem]:
            for index in bad.nonzero()[0].tolist():
                role, name = next(key for key, column in converted.items() if column.bad[index])
                reason = (
                    f"the value is missing, or unreadable as {advice.expected(self._job, role)}"
                )
                remedy = advice.remedy(self._job, role, name, chunk.columns[name].slice(index, 1))
                yield _problem(chunk, name, index, reason)._replace(remedy=remedy)

        return int(bad.sum()) + len(chunk.broken), heapq.merge(chunk.broken, problems())

    def _arguments(
        self, roles: Roles, converted: dict[tuple[str, str], Converted], kept: Array | slice
    ) -> Arguments:
        """One model's, for the rows that are kept."""
        arguments = {
            role: _argument(role, {name: converted[role, name] for name in names}, kept)
            for role, names in roles.items()
        }
        score = roles.get("y_score", [])
        if self._job.task == "binary" and np.ndim(arguments.get("y_score", ())) == 2:
            arguments["y_score"] = self._named_pairs(arguments["y_score"], score[0])
        if len(score) > 1 and self._sums_to_one:
            _require_one_model(arguments["y_score"], score)
        return arguments

    def _named_pairs(self, pairs: Array, name: str) -> Column:
        """Both classes' scores, under their labels if --classes has put those in order."""
        if len(self._order) == 2:
            return Column("y_score", pairs, headers=list(self._order))
        try:
            self._job.template().settings.positive_column()
        except ValueError:
            raise ValueError(
                f"column {name!r} has two scores in a row, and either could be that of "
                f"{self._job.pos_label!r}; {_REMEDIES['unknown_order']}"
            ) from None
        return Column("y_score", pairs)


def _is_phrase(text: str) -> bool:
    """Whether this is one label such as "not spam", and not a list or several numbers."""
    return not is_label_list(text) and any(map(str.isalpha, text))


def _holds_class_names(name: str, values: pyarrow.Array) -> bool:
    if is_list(values):
        if is_text(values.flatten()):
            return True
        values = joined(values)
    elif not (is_text(values) and matches(values, PRINTED_LIST).any()):
        return False
    may_be_one_hot = fold(name) in ("label", "labels")
    return is_text(values) and (not may_be_one_hot or bool(matches(values, r"[\pL2-9'\"]").any()))


def _require_one_model(scores: Array, names: list[str]) -> None:
    if len(scores) and np.median(abs(scores[:_SAMPLE].sum(axis=1) - 1)) > SUM_TOLERANCE:
        raise ValueError(
            f"the scores in {', '.join(names)} do not add up to 1; pass --task binary to compare "
            "them as models, --task multiclass if they are one model's classes, or --models if "
            "they are the classes of several"
        )


def _argument(role: str, columns: dict[str, Converted], kept: Array | slice) -> Any:
    """The columns that play one role, as ``update`` takes them."""
    parts = {
        name: Column(role, part.values[kept], list(part.vocabulary) or None, from_text=True)
        for name, part in columns.items()
    }
    first, *others = parts.values()
    if role in ("group", "cluster"):
        return parts
    if first.categories is None:
        return np.column_stack([part.values for part in parts.values()]) if others else first.values
    if not others:
        return first
    categories: list[Any] = []
    codes = []
    for part in parts.values():
        codes.append(part.values + len(categories))
        categories += part.categories or []
    return Column(role, np.column_stack(codes), categories)


def _problem(chunk: Chunk, name: str, index: int, reason: str) -> Problem:
    value = repr(chunk.columns[name][int(index)].as_py())
    return Problem(int(chunk.rows[index]), f"column {name!r}, value {value[:SHOWN]}: {reason}")
