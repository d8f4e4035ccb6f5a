"""Rows that are lists themselves: sequences of different lengths, and lists of labels."""

from __future__ import annotations

import numpy as np

from ..kernels.codes import NO_CLASS
from ..kernels.types import Array, Ints
from ..state.labels import is_missing
from ..state.settings import Settings
from .columns import Column
from .errors import MISSING, InputError
from .labels import NOT_A_CLASS, listed_positions, unknown_class
from .layout import Arguments


def end_to_end(given: Arguments, width: int, class_axis: int | None) -> tuple[Arguments, Ints]:
    """Sequences or images of different sizes as one run of rows, and the rows in each."""
    ragged = next(c for c in given.outcomes() if c.item_shapes is not None)
    joined: list[Column | None] = []
    sizes: list[Ints] = []
    for sequences in (given.truth, given.scores, given.predicted):
        if sequences is None:
            joined.append(None)
            continue
        if sequences.item_shapes is not None and not sequences.nested:
            raise TypeError(
                f"{sequences.name} holds sets, which can only be a multilabel row's labels"
            )
        if sequences.item_shapes is None:
            raise ValueError(
                f"the rows of {ragged.name} differ in length, but those of {sequences.name} do "
                "not; give both the same lengths, or pad both and set ignore_label"
            )
        rows, item_rows = _flattened(sequences, sequences.item_shapes, width, class_axis)
        joined.append(rows)
        sizes.append(item_rows)
    for other in sizes[1:]:
        _require_same_sizes(sizes[0], other)
    truth, scores, predicted = joined
    return Arguments(truth, scores, predicted, given.weights), sizes[0].prod(axis=1)


def _flattened(
    sequences: Column, shapes: Ints, width: int, class_axis: int | None
) -> tuple[Column, Ints]:
    """The rows, with the classes across if they have any, and the shape of each item's rows."""
    axes = shapes.shape[1]
    axis = axes - 1 if class_axis is None else class_axis % (axes + 1) - 1  # Items lack the first.
    filled = shapes[shapes.all(axis=1)]
    if axes < 2 or axis < 0 or (filled[:, axis] != width).any():
        return sequences.having(sequences.values), shapes
    values = sequences.values
    if axis < axes - 1:
        items = np.split(values, filled.prod(axis=1).cumsum()[:-1])
        moved = (
            np.moveaxis(item.reshape(shape), axis, -1)
            for item, shape in zip(items, filled, strict=True)
        )
        values = np.concatenate([item.ravel() for item in moved])
    return sequences.having(values.reshape(-1, width)), np.delete(shapes, axis, axis=1)


def _require_same_sizes(a: Ints, b: Ints) -> None:
    if len(a) != len(b):
        raise ValueError(
            f"the arguments differ in their number of sequences: {len(a)} and {len(b)}"
        )
    differs = (a != b).any(axis=1) if a.shape == b.shape else a.prod(axis=1) != b.prod(axis=1)
    if differs.any():
        row = int(differs.argmax())
        shapes = " and ".join(str(tuple(side[row].tolist())) for side in (a, b))
        raise ValueError(f"the arguments differ in length in sequence {row}: {shapes}")


def lists_labels(settings: Settings, labels: Column, scores: Column | None) -> bool:
    """Whether a multilabel argument lists each row's labels, and is no matrix of 0s and 1s."""
    shape = labels.values.shape
    if labels.item_shapes is not None:
        return bool(labels.item_shapes.shape[1] == 1)
    named = labels.is_text() and labels.item(0) not in settings.ignore_labels
    if len(shape) == 1:  # One row, if the scores are one row's.
        return (
            (named or not shape[0])
            and scores is not None
            and scores.values.shape == (settings.width,)
        )
    return len(shape) == 2 and (named or (labels.nested and shape[1] != settings.width))


def indicator_matrix(settings: Settings, lists: Column) -> Column:
    """Each row's list of labels as a row of 0s and 1s."""
    if lists.item_shapes is not None:
        lengths = lists.item_shapes[:, 0]
    else:
        rows, length = np.atleast_2d(lists.values).shape
        lengths = np.full(rows, length)
    labels = lists.having(lists.values.reshape(-1))
    positions, row_of = listed_positions(settings, labels), np.arange(len(lengths)).repeat(lengths)
    starts = np.append(0, lengths.cumsum())
    if lists.nested and labels.is_numeric():
        _refuse_if_indicators(settings, labels, row_of, lengths)
    if (positions == NOT_A_CLASS).any():
        entry = int(positions.argmin())
        row, value = int(row_of[entry]), labels.item(entry)
        fault = MISSING if is_missing(value) else unknown_class(settings, true=False)
        raise InputError(lists.name, (row, entry - int(starts[row])), value, fault)

    def dense_rows(rows: slice) -> Array:
        first, stop, _ = rows.indices(len(lengths))
        matrix = np.zeros((stop - first, settings.width), np.uint8)
        entries = slice(starts[first], starts[stop])
        listed = positions[entries] != NO_CLASS
        matrix[row_of[entries][listed] - first, positions[entries][listed]] = 1
        return matrix

    return Column.sparse(lists.name, (len(lengths), settings.width), dense_rows)


def _refuse_if_indicators(settings: Settings, labels: Column, row_of: Ints, lengths: Ints) -> None:
    """Refuse lists of numbers that could be rows of 0s and 1s, if of the wrong length."""
    values = labels.values
    is_flag = (values == 0) | (values == 1)
    too_many_flags = np.bincount(row_of[is_flag], minlength=1).max() > 2
    all_flags = len(values) > 0 and is_flag.all()
    if too_many_flags or (all_flags and (lengths.min() > 1 or settings.width <= 2)):
        raise ValueError(
            f"{labels.name} needs a 0 or 1 for each of the {settings.width} labels; "
            "if its rows list their labels by number, pass them as sets"
        )
