"""The job that the options describe: which columns hold what, and how to score them."""

from __future__ import annotations

import dataclasses
import datetime as dt
import re
from typing import Any

import click

from .. import Accumulator, BinaryMetrics, MulticlassMetrics, MultilabelMetrics
from ..files.spelling import Classes, fold, read_label
from ..inputs.column_names import class_order, stems
from ..state.labels import Label

Roles = dict[str, list[str]]

_BIN_WORDS = {"auto": "auto", "none": None}
# Services that order each row's scores in their own way put the classes' names in a list beside.
_NAMES_BESIDE = {
    "confidences": ["displayNames"],  # Vertex AI
    "scores": ["classes", "labels"],  # Vertex AI, Hugging Face
    "probabilities": ["labels"],  # SageMaker
    "prob": ["label"],  # SageMaker, BigQuery ML
    "score": ["label"],  # Hugging Face
}


def _in_order_of(names: list[str], columns: list[str]) -> list[str]:
    """The columns in the order of ``names`` if they are named after them, otherwise as given."""
    try:
        order = class_order("", columns, names) if len(columns) == len(names) else None
    except ValueError:
        raise click.UsageError(
            f"Some of the columns {', '.join(columns)} are named after {', '.join(names)}, but "
            "not in their places. List both in the same order."
        ) from None
    return columns if order is None else [columns[position] for position in order]


def _check_time_format(form: str) -> None:
    if "%" not in form:
        raise click.UsageError("--time-format takes strptime codes, as in '%d/%m/%Y'.")
    try:
        dt.datetime.strptime(dt.datetime.now(dt.UTC).strftime(form), form)
    except (ValueError, re.error) as error:
        raise click.UsageError(f"--time-format: {error}.") from None


@dataclasses.dataclass
class Job:
    """The options of ``job_options``, checked against each other."""

    label: list[str]
    score: list[str]
    pred: list[str]
    weight: str | None
    task: str | None
    classes: list[str]
    pos_label: str | None
    ignore_label: str | None
    score_type: str
    threshold: list[str]
    top_k: tuple[int, ...]
    max_bins: str
    by: list[str]
    time: str | None
    time_format: str | None
    decimal: str | None
    id: str | None = None
    model: str | None = None
    corrected: str | None = None
    is_stream: bool = False
    """Whether the rows never end, so that nothing may be learnt from the first of them."""

    def __post_init__(self) -> None:
        if not (self.score or self.pred):
            raise click.UsageError("Give --score, --pred or both.")
        if self.id is not None and self.pred:
            raise click.UsageError("--id joins labels to a --score, and takes no --pred.")
        if self.id is None and (self.model or self.corrected):
            raise click.UsageError("--model and --corrected need --id.")
        self.task_given = self.task is not None
        self.task = self.task or self._implied_task()
        one_label = self.task == "multilabel" and len(self.label) == 1
        self.label_lists = one_label and bool(self.classes or self.score[1:])
        """Whether the one label column holds a list of labels in each row."""
        if self.label_lists and self.ignore_label is not None:
            raise click.UsageError("--ignore-label needs a --label column for each label.")
        extra_columns = self.label[1:] + self.pred[1:]
        only_for = {
            "--pos-label": (self.pos_label, self.task == "binary"),
            "--threshold": (self.threshold, self.task != "multiclass"),
            "--top-k": (self.top_k, self.task == "multiclass"),
            "More than one --label or --pred column": (extra_columns, self.task == "multilabel"),
        }
        for option, (given, fits) in only_for.items():
            if given and not fits:
                raise click.UsageError(f"{option} does not fit a {self.task} task. See --task.")
        self._match_columns()
        unnamed = self.task == "binary" and self.classes and self.pos_label is None
        if unnamed and 1 not in self.class_labels():
            raise click.UsageError(
                "Name the positive one of the --classes with --pos-label, or pass --task multiclass"
            )
        if self.time_format is not None:
            _check_time_format(self.time_format)
        if self.is_stream:
            self._settle_spellings()

    def _implied_task(self) -> str:
        if len(self.label) > 1:
            return "multilabel"
        two_labels = len(self.classes) == 2 and bool(self.score or self.pos_label)
        several = len(self.score) > 1 or (bool(self.classes) and not two_labels)
        return "multiclass" if several else "binary"

    def _match_columns(self) -> None:
        """Check that there is a column for each class or label, and put them in that order."""
        if self.task == "multilabel":
            labels = self.class_names() if self.label_lists else self.label
            if {len(self.score), len(self.pred)} - {0, 1, len(labels)}:
                raise click.UsageError(
                    "Give a --score or --pred column for each label, or one of lists."
                )
            self.score, self.pred = (_in_order_of(labels, c) for c in (self.score, self.pred))
        elif self.task == "multiclass" and self.classes:
            if len(self.score) not in (0, 1, len(self.classes)):
                raise click.UsageError("Give one --score column for each of the --classes.")
            self.score = _in_order_of(self.classes, self.score)
        elif self.task == "multiclass" and len(self.score) < 2:
            raise click.UsageError("Name the classes with --classes, or give a --score for each.")

    def _settle_spellings(self) -> None:
        """Settle what a file's first rows would, so that no bad line can spoil the later ones."""
        if self.task == "binary" and not self.classes:
            if self.pos_label and read_label(self.pos_label) not in (0, 1):
                raise click.UsageError("Name both labels, as in --classes ok,fraud.")
            self.classes = ["0", "1"]
        if self.task == "multiclass":
            self.classes = self.class_names()
        self.decimal = self.decimal or "."

    def columns(self) -> list[str]:
        """Every column that the job reads, once."""
        named = [*self.label, *self.score, *self.pred, self.weight, *self.by, self.time]
        named += [self.id, self.model, self.corrected]
        return list(dict.fromkeys(name for name in named if name is not None))

    def roles(self, score: list[str]) -> Roles:
        """The columns for each argument that takes a row, given one model's score columns."""
        roles = {"y_true": self.label, "y_score": score, "y_pred": self.pred, "group": self.by}
        singles = {"sample_weight": self.weight, "time": self.time}
        singles |= {"ids": self.id, "model": self.model}
        roles |= {role: [name] for role, name in singles.items() if name}
        return {role: names for role, names in roles.items() if names}

    def models(self) -> dict[str, list[str]]:
        """The score columns of each model to evaluate, by its name."""
        if self.task == "binary" and self.score:
            return {name: [name] for name in self.score}
        return {"predictions": self.score}

    def class_name_columns(self) -> dict[str, list[str]]:
        """For a score column, the columns that may say which class each score in a list is for."""
        found = {}
        for score in self.score:
            parent, dot, last = score.rpartition(".")
            beside = (parent + dot + name for name in _NAMES_BESIDE.get(fold(last), ()))
            found[score] = [name for name in beside if fold(name) not in map(fold, self.label)]
        return {score: names for score, names in found.items() if names}

    def class_names(self) -> list[str]:
        """The classes as given, or from the score columns' names if they are one for each."""
        if self.task == "multilabel" and not self.label_lists:
            return self.label
        return self.classes if self.classes or self.task == "binary" else stems(self.score)

    def class_labels(self) -> list[Label]:
        """The classes as numbers if they are all different ones, and otherwise as text."""
        names = self.class_names()
        labels: list[Any] = [read_label(name) for name in names]
        numbered = all(isinstance(label, int) for label in labels)
        return labels if numbered and len(set(labels)) == len(labels) else list(names)

    def vector_width(self) -> int:
        """How many classes or labels each score column is for."""
        return len(self.class_names()) if self.task != "binary" and len(self.score) == 1 else 1

    def holds_label_lists(self, role: str) -> bool:
        """Whether the column for ``y_true`` or ``y_pred`` lists all of a row's labels."""
        columns = self.label if role == "y_true" else self.pred
        return (
            self.task == "multilabel"
            and len(columns) == 1
            and (self.label_lists or len(self.label) > 1)
        )

    def declared_labels(self) -> dict[str, Label]:
        """The labels that the options name, by their spelling there."""
        labels: dict[str, Label] = {}
        if self.task != "multilabel":
            labels.update(zip(self.class_names(), self.class_labels(), strict=True))
        classes = Classes(labels)
        if self.task == "multiclass" and len(self.score) == len(labels):
            columns = zip(self.score, self.class_labels(), strict=True)
            labels |= {name: label for name, label in columns if not classes.find(name)}
        for text in filter(None, (self.pos_label, self.ignore_label)):
            found = classes.find(text)
            labels[text] = found[0] if len(found) == 1 else read_label(text)
        return labels

    def template(self) -> Accumulator:
        """An empty accumulator for this job."""
        try:
            thresholds = [float(text) for text in self.threshold]
            bins = self.max_bins.lower()
            max_bins = _BIN_WORDS[bins] if bins in _BIN_WORDS else int(bins)
        except ValueError as error:
            raise click.UsageError(f"--threshold and --max-bins take numbers ({error}).") from None
        options: dict[str, Any] = {"score_type": self.score_type, "max_bins": max_bins}
        declared = self.declared_labels()
        options["ignore_label"] = declared.get(self.ignore_label or "")
        if self.task == "multiclass":
            return MulticlassMetrics(self.class_labels(), top_k=self.top_k, **options)
        options["threshold"] = thresholds[0] if len(thresholds) == 1 else thresholds or None
        if self.task == "multilabel":
            return MultilabelMetrics(
                self.class_labels() if self.label_lists else self.label, **options
            )
        return BinaryMetrics(pos_label=declared.get(self.pos_label or ""), **options)
