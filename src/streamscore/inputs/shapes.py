"""Lines the arguments up: the same row axes first, then the class axis where there is one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Array
from ..state.settings import Settings
from .columns import Column


class Arguments(NamedTuple):
    """The arguments of one update. Those not given are None."""

    truth: Column
    scores: Column | None
    predicted: Column | None
    weights: Column | None


def line_up(settings: Settings, given: Arguments) -> tuple[tuple[int, ...], Arguments]:
    """The shape of the rows, and views of the arguments that all start with it."""
    truth, scores, predicted, weights = given
    lead = scores or predicted
    assert lead is not None
    if settings.task == "binary":
        rows = truth.values.shape
        if scores and scores.values.shape == (*rows, 2):
            hint = "; pass only the positive class's scores, as in y_score[:, 1]"
            raise ValueError(_mismatch(scores, truth) + hint)
        scores, predicted = (c and _shaped(c, rows, truth) for c in (scores, predicted))
    elif settings.task == "multilabel":
        truth, scores, predicted = (c and _classes_last(settings, c) for c in given[:3])  # type: ignore[assignment]
        rows = truth.values.shape[:-1]
        scores, predicted = (
            c and _shaped(c, truth.values.shape, truth) for c in (scores, predicted)
        )
    else:
        scores = scores and _classes_last(settings, scores)
        if scores and scores.values.ndim == 1 and truth.values.size > 1:
            raise ValueError(
                f"{_mismatch(scores, truth)}; give each row a score for each of the "
                f"{settings.width} classes, or use BinaryMetrics for one score per row"
            )
        rows = scores.values.shape[:-1] if scores else _label_rows(settings, truth, lead)
        truth = _class_labels(settings, truth, rows, lead)
        predicted = predicted and _class_labels(settings, predicted, rows, given.scores or truth)
    return rows, Arguments(truth, scores, predicted, weights and _shaped(weights, rows, truth))


def per_row(column: Column, rows: tuple[int, ...]) -> Array:
    """An argument with a value for each row, flattened, or with one for them all."""
    if column.values.ndim and not _alike(column.values.shape, rows):
        raise ValueError(
            f"{column.name} has shape {column.values.shape} but the rows have shape {rows}; "
            "give one for each row, or a single value"
        )
    return column.values.reshape(-1)


def windows(rows: tuple[int, ...], most: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into runs of at most ``most`` rows, in order."""
    inner = math.prod(rows[1:])
    if inner > most:
        for first in range(rows[0]):
            yield from ((first, *rest) for rest in windows(rows[1:], most))
    else:
        step = math.ceil(rows[0] / math.ceil(rows[0] / (most // inner)))
        yield from ((slice(start, start + step),) for start in range(0, rows[0], step))


def _alike(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Equal but for axes of length 1, which can come and go without moving any value."""
    return a == b or [n for n in a if n != 1] == [n for n in b if n != 1]


def _shaped(column: Column, shape: tuple[int, ...], like: Column) -> Column:
    if column.values.shape == shape:
        return column
    if not _alike(column.values.shape, shape):
        raise ValueError(f"{_mismatch(column, like)}; {column.name} needs the shape {shape}")
    return column.having(column.values.reshape(shape))


def _mismatch(a: Column, b: Column) -> str:
    return f"{a.name} has shape {a.values.shape} but {b.name} has shape {b.values.shape}"


def _classes_last(settings: Settings, column: Column) -> Column:
    values, axis = column.values, settings.class_axis
    if values.ndim > 2 and axis is None:
        raise ValueError(
            f"{column.name} has shape {values.shape}; with more than two axes, say which holds the "
            "classes: class_axis=1 for (N, C, H, W), class_axis=-1 for (N, T, C)"
        )
    if values.ndim < 2 and settings.width == 1:
        values = values[..., None]
    elif values.ndim >= 2 and axis is not None:
        if not -values.ndim <= axis < values.ndim:
            raise ValueError(f"class_axis={axis}, but {column.name} has shape {values.shape}")
        values = np.moveaxis(values, axis, -1)
    if values.shape[-1:] != (settings.width,):
        hard = settings.task == "multiclass" and values.ndim < 2
        raise ValueError(
            f"{column.name} has shape {column.values.shape}, but needs one entry for each of the "
            f"{settings.width} classes" + ("; pass predicted labels as y_pred=" if hard else "")
        )
    if column.headers:
        values = values[..., settings.order_of(column.name, column.headers)]
    return column if values is column.values else column.having(values)


def _label_rows(settings: Settings, truth: Column, predicted: Column) -> tuple[int, ...]:
    """The rows of hard labels, either side of which may be one-hot."""
    a, b = truth.values, predicted.values
    if a.size != b.size:
        return min(a, b, key=np.size).shape
    if a.shape[1:] == (settings.width,) and _is_one_hot(truth) and _is_one_hot(predicted):
        if settings.width == 2 and settings.class_axis is None:
            raise ValueError(
                f"labels of shape {a.shape} could be one-hot rows or masks; "
                "pass class_axis=1 to the constructor for the first, or flatten them for the second"
            )
        return a.shape[:1]
    return a.shape


def _is_one_hot(column: Column) -> bool:
    values = column.values
    if column.vocabulary is not None or values.dtype.kind not in "biuf" or values.ndim != 2:
        return False
    return bool(((values != 0).sum(axis=1) == 1).all() and (column.plain().sum(axis=1) == 1).all())


def _class_labels(
    settings: Settings, column: Column, rows: tuple[int, ...], like: Column
) -> Column:
    """A class for each row, or a one-hot vector for each."""
    values = column.values
    if values.ndim >= 2 and values.size == math.prod(rows) * settings.width:
        return _shaped(_classes_last(settings, column), (*rows, settings.width), like)
    return _shaped(column, rows, like)
