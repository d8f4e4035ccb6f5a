"""Lines the arguments up: the same row axes first, then the class axis where there is one."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..kernels.types import Array
from ..state.settings import Settings
from .column_names import class_order
from .columns import Column, column


class Arguments(NamedTuple):
    """The arguments of one update. Those not given are None."""

    truth: Column | None
    scores: Column | None
    predicted: Column | None
    weights: Column | None

    @classmethod
    def of(cls, y_true: Any, y_score: Any, y_pred: Any, sample_weight: Any) -> Arguments:
        """From whatever the user passed."""
        return cls(
            None if y_true is None else column("y_true", y_true),
            None if y_score is None else column("y_score", y_score),
            None if y_pred is None else column("y_pred", y_pred),
            None if sample_weight is None else column("sample_weight", sample_weight),
        )

    @property
    def first(self) -> Column:
        """The scores, or else the labels."""
        found = self.scores or self.truth
        assert found is not None
        return found

    def plain_shapes(self) -> list[tuple[int, ...] | None] | None:
        """The shapes, unless more than they bear on what the arguments mean."""
        shapes: list[tuple[int, ...] | None] = []
        for given in self:
            if given is not None and given.headers is not None:
                return None
            shapes.append(None if given is None else given.values.shape)
        return shapes


class Layout(NamedTuple):
    """What the arguments mean."""

    rows: tuple[int, ...]
    """The shape of the rows: that of a mask, say."""
    arguments: Arguments
    """Views that all start with that shape, and end with the class axis if they have one."""

    def position(self, row: int) -> tuple[int, ...]:
        """Where the user would look for this row."""
        return tuple(map(int, np.unravel_index(row, self.rows)))

    def per_row(self, source: Column) -> Array:
        """A further argument with a value for each row, flattened, or with one for them all."""
        if source.values.ndim and not _alike(source.values.shape, self.rows):
            raise ValueError(
                f"{source.name} has shape {source.values.shape} but the rows have shape "
                f"{self.rows}; give one for each row, or a single value"
            )
        return source.values.reshape(-1)

    def only_flattens(self, given: Arguments) -> bool:
        """Whether every value stayed in its place, so that flattening ``given`` would do."""
        return all(
            before is after
            or (before.values.flags.c_contiguous and after.values.flags.c_contiguous)
            for before, after in zip(given, self.arguments, strict=True)
            if before and after
        )


def line_up(settings: Settings, given: Arguments) -> Layout:
    """Decide what the arguments mean."""
    if not any(c.values.size for c in given if c):
        return Layout((0,), given)
    truth, scores, predicted, weights = given
    lead = given.first
    if settings.task == "binary":
        rows = (truth or lead).values.shape
        if (
            scores
            and scores.values.shape[-1:] == (2,)
            and scores.values.ndim == (len(rows) + 1 if truth else 2)
        ):
            raise ValueError(
                f"{_mismatch(scores, truth or lead)}; pass only the positive class's scores, "
                "as in y_score[:, 1]"
            )
        scores, predicted = (c and _shaped(c, rows, truth or lead) for c in (scores, predicted))
    elif settings.task == "multilabel":
        truth, scores, predicted = (c and _classes_last(settings, c) for c in given[:3])
        like = truth or scores or lead
        rows = like.values.shape[:-1]
        scores, predicted = (c and _shaped(c, like.values.shape, like) for c in (scores, predicted))
    else:
        scores = scores and _classes_last(settings, scores)
        if scores and truth and scores.values.ndim == 1 and truth.values.size > 1:
            raise ValueError(
                f"{_mismatch(scores, truth)}; give each row a score for each of the "
                f"{settings.width} classes, or use BinaryMetrics for one score per row"
            )
        rows = (
            scores.values.shape[:-1] if scores else _label_rows(settings, lead, predicted or lead)
        )
        truth = truth and _class_labels(settings, truth, rows, given.scores or predicted or lead)
        predicted = predicted and _class_labels(settings, predicted, rows, lead)
    weights = weights and _shaped(weights, rows, given.truth or lead)
    return Layout(rows, Arguments(truth, scores, predicted, weights))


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
        values = values[
            ..., class_order(column.name, column.headers, settings.classes) or slice(None)
        ]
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
    if column.categories is not None or values.dtype.kind not in "biuf" or values.ndim != 2:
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
