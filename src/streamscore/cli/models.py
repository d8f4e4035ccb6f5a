"""Which of the score and prediction columns belong to which model."""

from __future__ import annotations

import re
from typing import NamedTuple

import click

from ..files.spelling import fold

_UNNAMED = "predictions"


class ModelColumns(NamedTuple):
    """The columns that hold one model's outputs."""

    score: list[str]
    pred: list[str]


def named_models(names: list[str], score: list[str], pred: list[str]) -> dict[str, ModelColumns]:
    """With ``--models``, each takes an equal share of the columns, in order."""
    if not all(names) or len(set(names)) < len(names):
        raise click.UsageError("Give each of the --models a name of its own, as in new,old.")
    shares = zip(_shares("--score", score, names), _shares("--pred", pred, names), strict=True)
    return {name: ModelColumns(*share) for name, share in zip(names, shares, strict=True)}


def implied_models(task: str, score: list[str], pred: list[str]) -> dict[str, ModelColumns]:
    """Without ``--models``, several columns are models wherever one model can have only one."""
    if task == "binary" and score:
        if len(pred) > 1:
            return named_models(score, score, pred)
        return {name: ModelColumns([name], pred) for name in score}
    if task != "multilabel" and len(pred) > 1 and not score:
        return {name: ModelColumns([], [name]) for name in pred}
    return {_UNNAMED: ModelColumns(score, pred)}


def _shares(option: str, columns: list[str], names: list[str]) -> list[list[str]]:
    width, spare = divmod(len(columns), len(names))
    if spare:
        raise click.UsageError(
            f"Each of the {len(names)} models needs as many {option} columns as the others, "
            f"but there are {len(columns)} in all."
        )
    shares = [columns[i * width : (i + 1) * width] for i in range(len(names))]
    for name, share in zip(names, shares, strict=True):
        for column in share:
            namesakes = [other for other in names if _is_named_after(column, other)]
            if namesakes and name not in namesakes:
                raise click.UsageError(
                    f"The column {column} is named after {namesakes[0]}, but stands in the place "
                    f"of {name}. List the {option} columns model by model, in the models' order, "
                    "or give --models other names."
                )
    return shares


def _is_named_after(column: str, model: str) -> bool:
    """Whether the model's name is a word of the column's, as in ``p_new`` and ``new.cat``."""
    return bool(re.search(rf"(?<![^\W_]){re.escape(fold(model))}(?![^\W_])", fold(column)))
