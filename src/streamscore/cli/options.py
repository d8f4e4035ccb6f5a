"""Options that several commands share."""

from __future__ import annotations

import contextlib
import csv
from collections.abc import Callable, Iterator
from typing import Any

import click

from ..charts.chart import USUAL_LEVEL

Decorator = Callable[[Any], Any]

_OPTION_FOR_ARGUMENT = {"threshold=": "--threshold or --pred", "top_k=": "--top-k"}


@contextlib.contextmanager
def blaming(option: str) -> Iterator[None]:
    """Say which option an error comes from, and advise options in place of Python's arguments."""
    try:
        yield
    except ValueError as error:
        reason, semicolon, remedy = str(error).partition("; ")
        for argument, advised in _OPTION_FOR_ARGUMENT.items():
            if argument in remedy:
                remedy = f"give eval {advised}"
        reason = reason.replace("y_pred", "--pred")
        raise ValueError(f"{option}: {reason}{semicolon}{remedy}") from None


def _names(context: Any, parameter: Any, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for row in csv.reader(given) for name in row]


def list_option(name: str, metavar: str, text: str, **more: Any) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, callback=_names, help=text, **more)


def _all_of(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


job_options = _all_of(
    list_option(
        "--label", "COL", "True labels. Several columns, as a,b,c, are multilabel.", required=True
    ),
    list_option("--score", "COL", "Scores. A column per class or label, or one of lists."),
    list_option("--pred", "COL", "Predicted labels, with or without scores."),
    click.option("--weight", metavar="COL", help="Row weights."),
    click.option(
        "--task",
        type=click.Choice(["binary", "multiclass", "multilabel"]),
        help="By default it follows from the columns. With binary, several scores are compared.",
    ),
    list_option("--classes", "A,B", "The labels. By default from the score columns' names."),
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
    list_option(
        "--threshold", "X", "Predict positive from this score up. Multilabel: one or one each."
    ),
    click.option(
        "--top-k", type=int, multiple=True, metavar="K", help="Multiclass top-k accuracy."
    ),
    click.option(
        "--max-bins", metavar="N", default="auto", help="Bins per class, or 'none' for exact."
    ),
    list_option("--by", "COL", "Also report each group."),
    click.option("--time", metavar="COL", help="When each prediction was made."),
    click.option(
        "--time-format", metavar="FORMAT", help="For ambiguous dates, as '%d/%m/%Y %H:%M'."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="For ambiguous numbers."),
)

output_options = _all_of(
    click.option("--json", "as_json", is_flag=True, help="Print JSON. Undefined values are null."),
    click.option("--html", metavar="FILE", help="Write a self-contained page."),
    list_option("--metric", "NAME", "The metrics to judge, with intervals and verdicts."),
    click.option(
        "--level",
        type=click.FloatRange(0.5, 1, max_open=True),
        default=USUAL_LEVEL,
        show_default=True,
        metavar="X",
        help="The confidence level of intervals and verdicts.",
    ),
    click.option(
        "--require",
        multiple=True,
        metavar="TEST",
        help="Exit with 1 unless, say, 'roc_auc>=0.9' or 'roc_auc(new) > roc_auc(old)'.",
    ),
)
