"""Options that several commands share, and the job that they describe."""

from __future__ import annotations

import csv
import dataclasses
import itertools
import re
from collections.abc import Callable
from typing import Any

import click

from .. import Accumulator, BinaryMetrics, MulticlassMetrics, MultilabelMetrics
from ..state.settings import Label
from .spelling import read_label

Decorator = Callable[[Any], Any]


def _names(context: Any, parameter: Any, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for row in csv.reader(given) for name in row]


def _list(name: str, metavar: str, text: str, **more: Any) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, callback=_names, help=text, **more)


def _all_of(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


job_options = _all_of(
    _list(
        "--label", "COL", "True labels. Several columns, as a,b,c, are multilabel.", required=True
    ),
    _list("--score", "COL", "Scores. Several columns are one per class or label."),
    _list("--pred", "COL", "Predicted labels, with or without scores."),
    click.option("--weight", metavar="COL", help="Row weights."),
    click.option(
        "--task",
        type=click.Choice(["binary", "multiclass", "multilabel"]),
        help="By default it follows from the columns. With binary, several scores are compared.",
    ),
    _list("--classes", "A,B", "The class of each score column. By default from their names."),
    click.option(
        "--pos-label", help="The positive label, unless labels are 0/1, -1/1 or true/false."
    ),
    click.option("--ignore-label", help="Leave out rows with this true label."),
    click.option(
        "--score-type",
        type=click.Choice(["probability", "logit", "raw"]),
        default="probability",
        show_default=True,
    ),
    _list("--threshold", "X", "Predict positive from this score up. Multilabel: one or one each."),
    click.option(
        "--top-k", type=int, multiple=True, metavar="K", help="Multiclass top-k accuracy."
    ),
    click.option(
        "--max-bins", metavar="N", default="auto", help="Bins per class, or 'none' for exact."
    ),
    _list("--by", "COL", "Also report each group."),
    click.option("--time", metavar="COL", help="When each prediction was made."),
    click.option(
        "--time-format", metavar="FORMAT", help="For ambiguous dates, as '%d/%m/%Y %H:%M'."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="For ambiguous numbers."),
)

output_options = _all_of(
    click.option("--json", "as_json", is_flag=True, help="Print JSON. Undefined values are null."),
    click.option("--html", metavar="FILE", help="Write a self-contained page."),
    click.option(
        "--require", multiple=True, metavar="TEST", help="Exit with 1 unless, say, 'roc_auc>=0.9'."
    ),
)


def _common_start(names: list[str]) -> str:
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)


@dataclasses.dataclass
class Job:
    """Which columns hold what, and how to score them."""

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
        several = len(self.score) > 1 or self.classes
        self.task = self.task or (
            "multilabel" if len(self.label) > 1 else "multiclass" if several else "binary"
        )
        only_for = {
            "--pos-label": (self.pos_label, self.task == "binary"),
            "--threshold": (self.threshold, self.task != "multiclass"),
            "--top-k": (self.top_k, self.task == "multiclass"),
            "More than one --label or --pred column": (
                self.label[1:] + self.pred[1:],
                self.task == "multilabel",
            ),
        }
        for option, (given, fits) in only_for.items():
            if given and not fits:
                raise click.UsageError(
                    f"{option} does not apply to a {self.task} task. See --task."
                )
        if self.task == "multiclass" and not self.classes and len(self.score) < 2:
            raise click.UsageError("Name the classes with --classes, or give a --score for each.")
        if (
            self.task == "multiclass"
            and len(self.score) > 1
            and len(self.classes) not in (0, len(self.score))
        ):
            raise click.UsageError("Give one --score column for each of the --classes.")
        if self.task == "multilabel" and {len(self.score), len(self.pred)} - {0, len(self.label)}:
            raise click.UsageError("Give one --score or --pred column for each --label column.")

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
        """The classes as given, or the score columns' names less a prefix such as ``p_``."""
        names = self.classes or self.score
        if not self.classes:
            shared = _common_start(names).rstrip("0123456789")
            numbered = all(name[len(shared) :].isdecimal() for name in names)
            prefix = shared if numbered else re.sub(r"[^\W_]*$", "", shared)
            names = [name[len(prefix) :] for name in names]
        labels: list[Any] = [read_label(name) for name in names]
        return labels if all(isinstance(label, int) for label in labels) else list(names)

    def template(self) -> Accumulator:
        """An empty accumulator for this job."""
        try:
            thresholds = [float(text) for text in self.threshold]
            max_bins = {"auto": "auto", "none": None}.get(self.max_bins.lower(), self.max_bins)
            max_bins = max_bins if max_bins in ("auto", None) else int(self.max_bins)  # type: ignore[assignment]
        except ValueError as error:
            raise click.UsageError(f"--threshold and --max-bins take numbers ({error}).") from None
        options: dict[str, Any] = {"score_type": self.score_type, "max_bins": max_bins}
        options["ignore_label"] = self.ignore_label and read_label(self.ignore_label)
        if self.task == "multiclass":
            return MulticlassMetrics(self.class_labels(), top_k=self.top_k, **options)
        options["threshold"] = thresholds[0] if len(thresholds) == 1 else thresholds or None
        if self.task == "multilabel":
            return MultilabelMetrics(self.label, **options)
        return BinaryMetrics(pos_label=self.pos_label and read_label(self.pos_label), **options)
