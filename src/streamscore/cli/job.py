"""The job that the options describe: which columns hold what, and how to score them."""

from __future__ import annotations

import dataclasses
import datetime as dt
import itertools
import re
from typing import Any

import click

from .. import Accumulator, BinaryMetrics, MulticlassMetrics, MultilabelMetrics
from ..files.spelling import fold, read_label
from ..state.settings import Label

_BIN_WORDS = {"auto": "auto", "none": None}


def _stems(names: list[str]) -> list[str]:
    """The names less a prefix that they share, such as ``p_``."""
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    start = "".join(letters[0] for letters in shared).rstrip("0123456789")
    numbered = all(name[len(start) :].isdecimal() for name in names)
    prefix = start if numbered else re.sub(r"[^\W_]*$", "", start)
    return [name[len(prefix) :] for name in names]


def _in_order_of(names: list[str], columns: list[str]) -> list[str]:
    """The columns in the order of ``names`` if they are named after them, otherwise as given."""
    by_stem = dict(zip(map(fold, _stems(columns)), columns, strict=True))
    stems = list(map(fold, _stems(names)))
    return [by_stem[stem] for stem in stems] if sorted(stems) == sorted(by_stem) else columns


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

    def __post_init__(self) -> None:
        if not (self.score or self.pred):
            raise click.UsageError("Give --score, --pred or both.")
        self.task_given = self.task is not None
        self.task = self.task or self._implied_task()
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
        if self.time_format is not None:
            _check_time_format(self.time_format)

    def _implied_task(self) -> str:
        if len(self.label) > 1:
            return "multilabel"
        two_labels = len(self.classes) == 2 and bool(self.score or self.pos_label)
        several = len(self.score) > 1 or (bool(self.classes) and not two_labels)
        return "multiclass" if several else "binary"

    def _match_columns(self) -> None:
        """Check that there is a column for each class or label, and put them in that order."""
        if self.task == "multilabel":
            if {len(self.score), len(self.pred)} - {0, len(self.label)}:
                raise click.UsageError("Give one --score or --pred column for each --label column.")
            self.score, self.pred = (_in_order_of(self.label, c) for c in (self.score, self.pred))
        elif self.task == "multiclass" and self.classes:
            if len(self.score) not in (0, 1, len(self.classes)):
                raise click.UsageError("Give one --score column for each of the --classes.")
            self.score = _in_order_of(self.classes, self.score)
        elif self.task == "multiclass" and len(self.score) < 2:
            raise click.UsageError("Name the classes with --classes, or give a --score for each.")

    def settle_spellings(self) -> None:
        """Settle what a file's first rows would, so that no bad line can spoil the later ones."""
        if self.task == "binary" and not self.classes:
            if self.pos_label and read_label(self.pos_label) not in (0, 1):
                raise click.UsageError("Name both labels, as in --classes ok,fraud.")
            self.classes = ["0", "1"]
        self.decimal = self.decimal or "."

    def columns(self) -> list[str]:
        """Every column that the job reads, once."""
        named = [*self.label, *self.score, *self.pred, self.weight, *self.by, self.time]
        return list(dict.fromkeys(name for name in named if name is not None))

    def models(self) -> dict[str, list[str]]:
        """The score columns of each model to evaluate, by its name."""
        if self.task == "binary" and self.score:
            return {name: [name] for name in self.score}
        return {"predictions": self.score}

    def class_labels(self) -> list[Label]:
        """The classes as given, or from the score columns' names."""
        names = self.classes or _stems(self.score)
        labels: list[Any] = [read_label(name) for name in names]
        return labels if all(isinstance(label, int) for label in labels) else list(names)

    def template(self) -> Accumulator:
        """An empty accumulator for this job."""
        try:
            thresholds = [float(text) for text in self.threshold]
            bins = self.max_bins.lower()
            max_bins = _BIN_WORDS[bins] if bins in _BIN_WORDS else int(bins)
        except ValueError as error:
            raise click.UsageError(f"--threshold and --max-bins take numbers ({error}).") from None
        options: dict[str, Any] = {"score_type": self.score_type, "max_bins": max_bins}
        options["ignore_label"] = read_label(self.ignore_label)
        if self.task == "multiclass":
            return MulticlassMetrics(self.class_labels(), top_k=self.top_k, **options)
        options["threshold"] = thresholds[0] if len(thresholds) == 1 else thresholds or None
        if self.task == "multilabel":
            return MultilabelMetrics(self.label, **options)
        return BinaryMetrics(pos_label=read_label(self.pos_label), **options)
