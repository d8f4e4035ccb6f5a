"""The job that the options describe: which columns hold what, and how to score them."""

from __future__ import annotations

import dataclasses
import datetime as dt
import re
from typing import Any

import click

from .. import Accumulator, BinaryMetrics, MulticlassMetrics, MultilabelMetrics
from ..comparing.comparison import MOST_MODELS
from ..files.spelling import Classes, fold, read_label
from ..inputs.column_names import class_order, stems
from ..state.labels import Label
from .models import ModelColumns, implied_models, named_models

Roles = dict[str, list[str]]

_OR_MODELS = "If the columns are those of several models, name them with --models."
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
    model_names: list[str] = dataclasses.field(default_factory=list)
    cluster: list[str] = dataclasses.field(default_factory=list)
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
        if self.model_names:
            self.models = named_models(self.model_names, self.score, self.pred)
            """The columns of each model to evaluate, by its name."""
            self.task = self.task or self._implied_task(self._first_model.score)
        else:
            self.task = self.task or self._implied_task(self.score)
            self.models = implied_models(self.task, self.score, self.pred)
        score, pred = self._first_model
        one_label = self.task == "multilabel" and len(self.label) == 1
        self.label_lists = one_label and bool(self.classes or score[1:])
        """Whether the one label column holds a list of labels in each row."""
        if self.label_lists and self.ignore_label is not None:
            raise click.UsageError("--ignore-label needs a --label column for each label.")
        extra_columns = self.label[1:] + pred[1:]
        only_for = {
            "--pos-label": (self.pos_label, self.task == "binary"),
            "--threshold": (self.threshold, self.task != "multiclass"),
            "--top-k": (self.top_k, self.task == "multiclass"),
            "More than one --label or --pred column": (extra_columns, self.task == "multilabel"),
            "More than one --score column for a model": (score[1:], self.task != "binary"),
        }
        for option, (given, fits) in only_for.items():
            if given and not fits:
                raise click.UsageError(f"{option} does not fit a {self.task} task. See --task.")
        self.models = {name: self._matched(columns) for name, columns in self.models.items()}
        unnamed = self.task == "binary" and self.classes and self.pos_label is None
        if unnamed and 1 not in self.class_labels():
            raise click.UsageError(
                "Name the positive one of the --classes with --pos-label, or pass --task multiclass"
            )
        if self.cluster and len(self.models) > MOST_MODELS:
            raise click.UsageError(f"--cluster takes at most {MOST_MODELS} models.")
        if self.time_format is not None:
            _check_time_format(self.time_format)
        if self.is_stream:
            self._settle_spellings()

    @property
    def is_paired(self) -> bool:
        """Whether the models are compared row by row. Any more are only shown side by side."""
        return 1 < len(self.models) <= MOST_MODELS

    @property
    def _first_model(self) -> ModelColumns:
        """All models have as many columns as this one, whose names may stand for the classes."""
        return next(iter(self.models.values()))

    def _implied_task(self, one_models_scores: list[str]) -> str:
        if len(self.label) > 1:
            return "multilabel"
        two_labels = len(self.classes) == 2 and bool(self.score or self.pos_label)
        several = len(one_models_scores) > 1 or (bool(self.classes) and not two_labels)
        return "multiclass" if several else "binary"

    def _matched(self, columns: ModelColumns) -> ModelColumns:
        """Check that there is a column for each class or label, and put them in that order."""
        if self.task == "binary":
            return columns
        classes, (score, pred) = self.class_names(), columns
        if self.task == "multilabel":
            if {len(score), len(pred)} - {0, 1, len(classes)}:
                raise click.UsageError(
                    f"Give a --score or --pred column for each label, or one of lists. {_OR_MODELS}"
                )
            return ModelColumns(_in_order_of(classes, score), _in_order_of(classes, pred))
        if not self.classes and len(score) < 2:
            raise click.UsageError("Name the classes with --classes, or give a --score for each.")
        if len(score) not in (0, 1, len(classes)):
            raise click.UsageError(
                f"Give one --score column for each of the --classes. {_OR_MODELS}"
            )
        names_the_classes = not self.classes and columns is self._first_model
        return columns if names_the_classes else ModelColumns(_in_order_of(classes, score), pred)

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
        named += [*self.cluster, self.id, self.model, self.corrected]
        return list(dict.fromkeys(name for name in named if name is not None))

    def roles(self, model: ModelColumns | None = None) -> Roles:
        """The columns for each argument that takes a row: of one model, or of them all."""
        score, pred = model or (self.score, self.pred)
        roles = {"y_true": self.label, "y_score": score, "y_pred": pred}
        roles |= {"group": self.by, "cluster": self.cluster}
        singles = {"sample_weight": self.weight, "time": self.time}
        singles |= {"ids": self.id, "model": self.model}
        roles |= {role: [name] for role, name in singles.items() if name}
        return {role: names for role, names in roles.items() if names}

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
        if self.classes or self.task == "binary":
            return self.classes
        return stems(self._first_model.score)

    def class_labels(self) -> list[Label]:
        """The classes as numbers if they are all different ones, and otherwise as text."""
        names = self.class_names()
        labels: list[Any] = [read_label(name) for name in names]
        numbered = all(isinstance(label, int) for label in labels)
        return labels if numbered and len(set(labels)) == len(labels) else list(names)

    def vector_width(self) -> int:
        """How many classes or labels each score column is for."""
        is_one_for_all = self.task != "binary" and len(self._first_model.score) == 1
        return len(self.class_names()) if is_one_for_all else 1

    def holds_label_lists(self, role: str) -> bool:
        """Whether the column for ``y_true`` or ``y_pred`` lists all of a row's labels."""
        columns = self.label if role == "y_true" else self._first_model.pred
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
        if self.task == "multiclass" and len(self._first_model.score) == len(labels):
            for model in self.models.values():
                columns = zip(model.score, self.class_labels(), strict=True)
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
