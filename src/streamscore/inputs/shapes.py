"""What the shapes of the arguments mean. This is the one place that decides it.

The reading follows from types, shapes and settings. Values can get a batch refused, but never get
it read in another way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ..state.settings import SUM_TOLERANCE, Settings
from .column_names import class_order, column_named
from .columns import Column, require_aligned
from .layout import Arguments, Layout, Shape, alike
from .sequences import end_to_end, indicator_matrix, lists_labels
from .training_rows import may_be_soft

_TWO_LABELS = [
    (0, 1),
    (-1, 1),
    ("false", "true"),
    ("no", "yes"),
    ("neg", "pos"),
    ("negative", "positive"),
]
"""What the columns of the labels 0 and 1 may be called."""
_MOSTLY = 0.75
"""Labels of which this share would pass for one-hot rows are not taken for a mask. Two masks of
independent labels come to a half at most."""


def line_up(settings: Settings, given: Arguments) -> Layout:
    """Views of the arguments with the same row axes first, then the class axis if they have one."""
    indexed = [c for c in given if c and c.index is not None]
    listed, lengths, axis = given.truth, None, settings.class_axis
    if settings.task == "multilabel":
        given = _with_indicators(settings, given)
    columns = given.outcomes()
    if not any(c.values.size for c in columns):
        return Layout((0,), given)
    rearranged = given.truth is not listed or any(c.headers for c in columns)
    if any(c.item_shapes is not None for c in columns):
        _refuse_one_class_outputs(settings, given)
        given, lengths = end_to_end(given, _classes(settings), axis)
        rearranged, axis = True, None if axis is None else -1

    if settings.task == "multilabel":
        layout = _several_labels_a_row(_Axes(settings, given, axis), given)
    elif _are_vectors(settings, given):
        layout = Layout(given.first.values.shape, given, transposes={})
    else:
        layout = _one_label_a_row(_Axes(settings, given, axis), given.each(Column.dense))
    layout.lengths = lengths
    if indexed and layout.rows:
        require_aligned(indexed)
        layout.indexed = indexed
    if given.weights:
        weights = given.weights.dense()
        spread = weights.having(layout.spread(weights, weights.values))
        layout.arguments = layout.arguments._replace(weights=spread)
        rearranged |= spread.values.size != weights.values.size
    if rearranged:
        layout.transposes = None
    return layout


def _are_vectors(settings: Settings, given: Arguments) -> bool:
    """The usual case, in which nothing has a class axis and nothing has to move."""
    shapes = {c.values.shape for c in given.outcomes()}
    return len(shapes) == len(shapes.pop()) == 1 and not (
        given.scores and settings.task == "multiclass"
    )


def _classes(settings: Settings) -> int:
    """The length of a class axis."""
    return 2 if settings.task == "binary" else settings.width


class _Axes:
    """Finds the class axis of an argument, and the order of the classes along it."""

    def __init__(self, settings: Settings, given: Arguments, axis: int | None) -> None:
        self.settings, self.axis, self.width = settings, axis, _classes(settings)
        self.fits_negative: Callable[[int], bool] | None = None
        self.transposes: dict[str, Shape] = {}
        # Lists of sequences have their classes last, also when they are equally long.
        self._sequences = all(c.nested for c in given.outcomes())
        self._namings: list[Sequence[Any]] = [settings.names] if settings.names else []
        if settings.task != "binary":
            self._namings.append(settings.classes)
        if _classes(settings) == 2 and (settings.task == "binary" or settings.numbered):
            self._namings += _TWO_LABELS

    def has_class_axis(self, shape: Shape) -> bool:
        """Whether the axis that would hold the classes is as long as they are many."""
        axis = -1 if self.axis is None else self.axis
        return len(shape) > 1 and -len(shape) <= axis < len(shape) and shape[axis] == self.width

    def classes_last(self, given: Column) -> Column:
        """The column with its classes last and in order. A binary task's positive is second."""
        values, axis = given.values, self.axis
        if axis is None and values.ndim > (3 if self._sequences else 2):
            raise ValueError(
                f"{given.name} has shape {values.shape}; with more than two axes, say which holds "
                "the classes: class_axis=1 for (N, C, H, W), class_axis=-1 for (N, T, C)"
            )
        if values.ndim < 2 and self.width == 1:
            values = values[..., None]
        elif values.ndim > 1 and axis not in (None, -1, values.ndim - 1):
            if not -values.ndim <= axis < values.ndim:
                raise ValueError(f"class_axis={axis}, but {given.name} has shape {values.shape}")
            others = [other for other in range(values.ndim) if other != axis % values.ndim]
            self.transposes[given.name] = *others, axis
            values = values.transpose(*others, axis)
        if values.shape[-1:] != (self.width,):
            hard = self.settings.task == "multiclass" and values.ndim < 2
            raise ValueError(
                f"{given.name} has shape {given.values.shape}, but needs one entry for each of the "
                f"{self.width} classes" + ("; pass predicted labels as y_pred=" if hard else "")
            )
        order = self._order(given.name, given.headers if values is given.values else None)
        if order is not None:
            values = values[..., order]
        return given if values is given.values else given.having(values)

    def _order(self, argument: str, headers: list[Any] | None) -> list[int] | slice | None:
        settings = self.settings
        positive = settings.positive
        if (
            settings.task == "binary"
            and headers
            and settings.pos_label is not None
            and not settings.names
        ):
            place = column_named(positive, headers)
            if place is not None:  # Or are they just numbered, as R's V1 and V2?
                self.fits_negative = lambda negative: column_named(negative, headers) == 1 - place
                return [1 - place, place]
        order = class_order(argument, headers, *self._namings) if headers else None
        if headers:  # If they are not named after the classes, another frame may be named alike.
            self._namings.append(headers if order is None else [headers[i] for i in order])
        if settings.task != "binary":
            return order
        positive_is_last = settings.positive_column() == 1
        self.fits_negative = lambda negative: (cast(int, positive) > negative) == positive_is_last
        if positive_is_last:
            return order
        return slice(None, None, -1) if order is None else None


def _one_label_a_row(axes: _Axes, given: Arguments) -> Layout:
    """Binary and multiclass. Any argument may have a class axis, and multiclass scores must."""
    truth, scores, predicted, weights = given
    columns = given.outcomes()
    like, doubtful = min(columns, key=lambda c: c.values.size), False
    multiclass = axes.settings.task == "multiclass"
    if multiclass and scores:
        if (
            scores.values.ndim == 1
            and truth
            and truth.values.size > 1
            and scores.values.size == axes.width
        ):
            raise ValueError(
                f"{_mismatch(scores, truth)}; give each row a score for each of the "
                f"{axes.width} classes, or use BinaryMetrics for one score per row"
            )
        like, scores = scores, axes.classes_last(scores)
        rows = scores.values.shape[:-1]
    elif any(c.values.size != like.values.size for c in columns):
        rows = like.values.shape
    elif _all_have_a_class_axis(axes, given):
        like = given.first
        rows = np.delete(like.values.shape, -1 if axes.axis is None else axes.axis).tolist()
    else:
        rows, doubtful = like.values.shape, _refuse_if_one_hot(axes, given)
    rows = tuple(rows)

    def lined_up(column: Column) -> Column:
        one_pair = column is given.scores and not rows  # Its one axis holds the classes.
        if column.values.size == math.prod(rows) * axes.width and (
            column.values.ndim > 1 or one_pair
        ):
            return _shaped(axes.classes_last(column), (*rows, axes.width), like)
        return _shaped(column, rows, like)

    arguments = Arguments(truth, None if multiclass else scores, predicted, None).each(lined_up)
    one_hot = any(c.values.ndim > len(rows) for c in (arguments.truth, arguments.predicted) if c)
    paired = arguments.scores is not None and arguments.scores.values.ndim > len(rows)
    if multiclass:
        arguments = arguments._replace(scores=scores)
    to_check = doubtful or one_hot or (axes.fits_negative and axes.settings.pos_label is not None)
    transposes = None if to_check else axes.transposes
    return Layout(
        rows, arguments._replace(weights=weights), transposes, doubtful, paired, axes.fits_negative
    )


def _all_have_a_class_axis(axes: _Axes, given: Arguments) -> bool:
    """Whether arguments of one size are one-hot rows and pairs of scores, and not masks."""
    settings, labels, shape = axes.settings, given.truth, given.first.values.shape
    if not axes.has_class_axis(shape):
        return False
    if labels is None:  # Served scores, whose labels are yet to come.
        return axes.axis is not None or len(shape) == 2
    # These are the lines of the table in docs/inputs.md.
    if labels.is_text():
        return False
    if given.scores and axes.axis is not None:
        return True
    classes = settings.positions if settings.task == "multiclass" else ()
    if any(label not in classes for label in settings.ignore_labels):
        return False  # A one-hot row has no place for a padding label.
    if axes.axis is not None:
        return True
    # With two classes, only probabilities that add up to 1 can tell one-hot rows from a mask.
    probabilities = given.scores is not None and settings.score_type == "probability"
    return len(shape) == 2 and (axes.width > 2 or probabilities)


def _refuse_if_one_hot(axes: _Axes, given: Arguments) -> bool:
    """Refuse masks that would pass for one-hot labels. Return whether their shape allows that."""
    shape, labels = given.first.values.shape, [c for c in (given.truth, given.predicted) if c]
    suspects = [
        axis for axis in {1, len(shape) - 1} if 0 < axis < len(shape) and shape[axis] == axes.width
    ]
    for axis in suspects if labels else ():
        if all(
            c.values.shape == shape and _one_hot_share(axes, c, axis) >= _MOSTLY for c in labels
        ):
            padded = (
                ", with no ignore_label,"
                if axes.settings.ignore_labels and not given.scores
                else ""
            )
            raise ValueError(
                f"y_true has shape {shape}, and could be one-hot or the labels of masks or "
                f"sequences; for the first pass class_axis={axis}{padded} to the constructor, and "
                "for the second flatten the arguments"
            )
    return bool(suspects)


def _one_hot_share(axes: _Axes, labels: Column, axis: int) -> float:
    if labels.is_text():
        return 0.0
    values = np.where(labels.missing(), 0, labels.plain())
    if may_be_soft(axes.settings, labels):
        return float((abs(values.sum(axis) - 1) <= SUM_TOLERANCE).mean())
    return float((((values == 1).sum(axis) == 1) & ((values != 0).sum(axis) == 1)).mean())


def _with_indicators(settings: Settings, given: Arguments) -> Arguments:
    """Multilabel arguments with their lists of labels turned into matrices."""
    truth, predicted = (
        indicator_matrix(settings, c) if c and lists_labels(settings, c, given.scores) else c
        for c in (given.truth, given.predicted)
    )
    return given._replace(truth=truth, predicted=predicted)


def _several_labels_a_row(axes: _Axes, given: Arguments) -> Layout:
    """Multilabel. Every argument has a class axis."""
    scores, width = given.scores, axes.width
    paired = scores is not None and _is_pair_per_label(axes, scores, given.truth)
    shapes = {c.values.shape for c in given.outcomes() if not (paired and c is scores)}
    # Sparse matrices stay sparse only where no axis has to move.
    if not (
        len(shapes) == 1 and all(s[1:] == (width,) for s in shapes) and axes.axis in (None, 1, -1)
    ):
        given = given.each(Column.dense)
    arguments = Arguments(given.truth, None if paired else given.scores, given.predicted, None)
    arguments = arguments.each(axes.classes_last)
    like = arguments.truth or arguments.scores
    if like:
        arguments = arguments.each(lambda c: _shaped(c, like.values.shape, like))
    if scores and paired:
        pairs = scores.having(scores.values.transpose(1, 0, 2))
        arguments = arguments._replace(
            scores=_shaped(pairs, (*like.values.shape, 2), like) if like else pairs
        )
    rows = (like or arguments.first).values.shape[: -1 if like else -2]
    return Layout(
        rows,
        arguments._replace(weights=given.weights),
        None if paired else axes.transposes,
        paired=paired,
    )


def _is_pair_per_label(axes: _Axes, scores: Column, truth: Column | None) -> bool:
    """Whether this is a multi-output ``predict_proba``: a list with an (N, 2) for each label."""
    shape = scores.values.shape
    listed = scores.nested and len(shape) == 3 and (shape[0], shape[2]) == (axes.width, 2)
    return listed and (truth.values.ndim < 3 if truth else axes.axis is None)


def _refuse_one_class_outputs(settings: Settings, given: Arguments) -> None:
    """A multi-output model gives one column for a label that never varied in training."""
    shapes = given.scores.item_shapes if given.scores else None
    if settings.task != "multilabel" or shapes is None or shapes.shape != (settings.width, 2):
        return
    if set(shapes[:, 1].tolist()) == {1, 2}:
        raise ValueError(
            f"y_score has one column for label {int(shapes[:, 1].argmin())}, which may be that of "
            "either class; give it both columns, or pass a matrix of the positives' scores"
        )


def _shaped(column: Column, shape: Shape, like: Column) -> Column:
    if column.values.shape == shape:
        return column
    if not alike(column.values.shape, shape):
        raise ValueError(f"{_mismatch(column, like)}; {column.name} needs the shape {shape}")
    return column.having(column.values.reshape(shape))


def _mismatch(a: Column, b: Column) -> str:
    return f"{a.name} has shape {a.values.shape} but {b.name} has shape {b.values.shape}"
