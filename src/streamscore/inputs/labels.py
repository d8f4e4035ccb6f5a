"""Labels of any spelling, as codes or class positions."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..kernels.rows import encode_labels
from ..kernels.text import numbered
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import NO, NO_CLASS, SKIP, UNKNOWN, YES, Array, Codes, Ints
from ..state.settings import Label, Settings, as_label
from .columns import Column
from .errors import MISSING, BadEntry, is_missing

_NOT_A_CLASS = -2


def binary_codes(
    settings: Settings, column: Column, negative: Label | None, skip: Array | None, *, truth: bool
) -> tuple[Codes, Label | None]:
    """The code of each label, and the negative label as far as it is now known."""
    ignored = settings.ignore_label if truth else None
    codes, complete = _encode(column, settings.positive, negative, ignored)
    if skip is not None:
        codes = np.where(skip, np.uint8(SKIP), codes)
    if complete or codes.max() < UNKNOWN:
        return codes, negative
    index = int(codes.argmax())
    if remedy := _why_not_negative(settings, column.item(index), negative):
        raise BadEntry(column, index, remedy)
    return binary_codes(settings, column, as_label(column.item(index)), skip, truth=truth)


def coded(settings: Settings, truth: Column, negative: Label | None) -> Array:
    """True labels as codes or class positions, unchecked. An unknown label gets an invalid one."""
    if settings.task == "multiclass":
        return _look_up(truth, settings.true_positions, _NOT_A_CLASS, np.int64)
    return _encode(truth, settings.positive, negative, settings.ignore_label)[0]


def kernel_labels(
    positive: Label, negative: Label | None, ignored: Label | None
) -> tuple[int, int, int] | None:
    """The three labels as the kernels take them, or None if the labels are text."""
    if not isinstance(positive, int):
        return None
    return (
        positive,
        negative if isinstance(negative, int) else positive,
        ignored if isinstance(ignored, int) else positive,
    )


def _encode(
    column: Column, positive: Label, negative: Label | None, ignored: Label | None
) -> tuple[Codes, bool]:
    if _is_numeric(column) and (numbers := kernel_labels(positive, negative, ignored)):
        values = _for_kernel(column.values)
        codes = np.empty(values.shape, np.uint8)
        source, target = values.ravel(), codes.ravel()
        known = share_out(
            lambda s: encode_labels(source[s], *numbers, target[s]), len(source), least=LIGHT_WORK
        )
        return codes, all(known)
    meanings = {ignored: SKIP, negative: NO, positive: YES}
    table = {label: code for label, code in meanings.items() if label is not None}
    return _look_up(column, table, UNKNOWN, np.uint8), False


def _why_not_negative(settings: Settings, value: Any, negative: Label | None) -> str | None:
    label, positive = as_label(value), settings.positive
    if is_missing(value):
        return MISSING
    if label is None:
        return "labels must be hard classes, not scores or soft labels, and y_true comes first"
    if negative is not None:
        return (
            f"it is a third label, beside {positive!r} and {negative!r}; "
            "leave such rows out with ignore_label, or use MulticlassMetrics"
        )
    if label == settings.ignore_label:
        return "ignore_label marks true labels only, and this row's true label counts"
    if settings.pos_label is None and label not in (0, -1):
        remedy = "pass pos_label" if settings.task == "binary" else "give a 0 or 1 for each label"
        return f"labels must be 0/1, -1/+1 or booleans; for any others, {remedy}"
    if type(label) is not type(positive):
        return f"pos_label is {positive!r}, a different type; spell both the same way"
    return None


def class_positions(settings: Settings, column: Column, skip: Array | None, *, truth: bool) -> Ints:
    """The position of each row's class, or NO_CLASS for a row that does not count."""
    ignored = settings.ignore_label if truth else None
    if column.values.ndim == 2:
        positions = _from_one_hot(column, skip)
    elif _is_numeric(column) and column.values.dtype.kind != "f" and settings.numbered:
        positions = np.ascontiguousarray(column.values, np.int64)
        if positions.view(np.uint64).max() >= settings.width:  # Negatives wrap round to huge.
            inside = positions.view(np.uint64) < settings.width
            outside = np.where(positions == ignored, NO_CLASS, _NOT_A_CLASS)
            positions = np.where(inside, positions, outside)
        elif skip is None and ignored not in settings.positions:
            return positions
    else:
        known = settings.true_positions if truth else settings.positions
        positions = _look_up(column, known, _NOT_A_CLASS, np.int64)
    if ignored in settings.positions:
        positions = np.where(positions == settings.positions[ignored], NO_CLASS, positions)
    if skip is not None:
        positions = np.where(skip, NO_CLASS, positions)
    if positions.min() == _NOT_A_CLASS:
        index = int(positions.argmin())
        shown = ", ".join(map(repr, settings.classes[:12])) + ", ..." * (settings.width > 12)
        remedy = f"the classes are {shown}" + "; add it to them, or set ignore_label" * truth
        raise BadEntry(column, index, MISSING if is_missing(column.item(index)) else remedy)
    return positions


def _from_one_hot(column: Column, skip: Array | None) -> Ints:
    codes = _encode(column, 1, 0, None)[0]
    bad = (codes.sum(axis=1) != YES) & (True if skip is None else ~skip)
    if bad.any():
        row = int(bad.argmax())
        index = row * codes.shape[1] + int(codes[row].argmax())
        raise BadEntry(column, index, "a one-hot row must hold a single 1 among zeros")
    return np.asarray(codes.argmax(axis=1))


def _is_numeric(column: Column) -> bool:
    return column.vocabulary is None and not column.bfloat16 and column.values.dtype.kind in "biuf"


def _for_kernel(values: Array) -> Array:
    """Numeric labels in one of the few dtypes that are worth compiling for."""
    if values.dtype.kind == "b":
        return np.ascontiguousarray(values).view(np.uint8)
    if values.dtype in LABEL_DTYPES:
        return np.ascontiguousarray(values)
    return np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64)


LABEL_DTYPES = frozenset(map(np.dtype, ("u1", "i1", "i4", "i8", "f4", "f8")))


def _look_up(column: Column, known: Mapping[Any, int], default: int, dtype: type) -> Array:
    """Map labels through ``known``, by the quickest route that their storage allows."""
    vocabulary, values = column.vocabulary, column.values
    if values.dtype.kind == "U" and values.size > 256:
        vocabulary, values = numbered(values)
    if vocabulary is not None:
        table: Array = np.array([known.get(label, default) for label in vocabulary], dtype)
        return table.take(values)
    values = column.plain()
    if values.dtype.kind in "UO" or values.size < 4 * len(known):
        try:
            found = map(known.get, values.ravel().tolist(), itertools.repeat(default))
            return np.fromiter(found, dtype, values.size).reshape(values.shape)
        except TypeError as error:
            raise TypeError(f"{column.name} must hold labels, but has an {error}") from None
    labels = sorted(label for label in known if not isinstance(label, str))
    if not labels:
        return np.full(values.shape, default, dtype)
    ordered = np.array(labels)
    codes: Array = np.array([known[label] for label in labels], dtype)
    nearest = np.minimum(ordered.searchsorted(values), len(labels) - 1)
    return np.where(ordered[nearest] == values, codes[nearest], dtype(default))
