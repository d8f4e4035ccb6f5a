"""Labels of any spelling, as codes or class positions."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..kernels.classes import check_classes
from ..kernels.codes import NO, NO_CLASS, SKIP, UNKNOWN, YES
from ..kernels.rows import encode_labels
from ..kernels.threads import LIGHT_WORK, share_out
from ..kernels.types import Array, Codes, Ints
from ..state.labels import Label, as_label
from ..state.settings import Settings
from .columns import BadEntry, Column
from .errors import Fault
from .fingerprints import Fingerprints

LABEL_DTYPES = frozenset(map(np.dtype, ("u1", "i1", "i4", "i8", "f4", "f8")))
"""The dtypes that are common enough to compile kernels for."""

NOT_A_CLASS = -2
_CLASSES_LISTED = 12
_MANY_TEXTS = 1024
"""For more than this, numbering NumPy's text in a kernel beats making Python strings of it."""
_LOOK_UPS_PER_LABEL = 4
"""Sorting the known labels for a search costs about this many look-ups for each."""

_SOFT_LABEL = Fault(
    "soft_label",
    "labels must be hard classes, not scores or soft labels",
    "y_true comes first; for mixup or smoothed labels, pass soft_labels=True",
)
_NOT_ONE_HOT = Fault(
    "not_one_hot",
    "a one-hot row must hold a single 1 among zeros",
    "give the row sample_weight 0, pass soft_labels=True for mixup or smoothed labels or, if these "
    "are the labels of masks or sequences, flatten them",
)


def binary_codes(
    settings: Settings, column: Column, negative: Label | None, skip: Array | None, *, true: bool
) -> tuple[Codes, Label | None]:
    """The code of each label, and the negative label as far as it is now known.

    ``skip`` has a row for each of the column's, and says which of its entries do not count.
    """
    if settings.task == "binary" and column.values.ndim == 2:
        codes = one_hot_positions(column, skip).astype(np.uint8)[:, None]  # The positive is second.
        return codes if skip is None else np.where(skip, np.uint8(SKIP), codes), negative
    codes, complete = _encode(settings, column, negative, true=true)
    codes = codes.reshape(len(codes), -1)
    if skip is not None:
        codes = np.where(skip, np.uint8(SKIP), codes)
    if complete or codes.max() < UNKNOWN:
        return codes, negative
    index = int(codes.argmax())
    if fault := _why_not_negative(settings, as_label(column.item(index)), negative):
        raise BadEntry(column, index, fault)
    return binary_codes(settings, column, as_label(column.item(index)), skip, true=true)


def unchecked_codes(settings: Settings, truth: Column, negative: Label | None) -> Array:
    """True labels as codes or class positions. An unknown label gets an invalid one."""
    if settings.task == "multiclass":
        positions = _look_up(truth, settings.true_positions, NOT_A_CLASS, np.int64)
        return (
            np.where(truth.missing(), NO_CLASS, positions) if settings.ignore_missing else positions
        )
    return _encode(settings, truth, negative, true=True)[0]


def stand_in_truth(settings: Settings, rows: int, skip: Array | None = None) -> Array:
    """For scores with no labels: every row is a positive, or of the first class that counts."""
    if settings.task == "multiclass":
        truth, skipped = np.full(rows, settings.averaged.argmax(), np.int64), NO_CLASS
    else:
        truth, skipped = np.full((rows, settings.width), YES, np.uint8), SKIP
    if skip is not None:
        truth[skip.ravel()] = skipped
    return truth


def kernel_labels(
    positive: int, negative: Label | None, ignored: Label | None
) -> tuple[int, int, int]:
    """The three labels as a kernel takes them: the positive one stands in for "none"."""
    return (
        positive,
        negative if isinstance(negative, int) else positive,
        ignored if isinstance(ignored, int) else positive,
    )


def _encode(
    settings: Settings, column: Column, negative: Label | None, *, true: bool
) -> tuple[Codes, bool]:
    """The codes, and whether it is certain that none is UNKNOWN."""
    positive, ignored = settings.positive, settings.ignore_labels if true else ()
    if column.is_numeric() and isinstance(positive, int):
        codes, complete = _encode_numbers(
            column.values, kernel_labels(positive, negative, next(iter(ignored), None))
        )
        for label in ignored[1:]:
            codes[column.values == label] = SKIP
    else:
        known: dict[Label | None, int] = dict.fromkeys(ignored, SKIP)
        names = settings.names if settings.task == "binary" and settings.names else ()
        for label, name in enumerate(names):
            known[name] = known.get(label, YES if label == positive else NO)
        known |= {positive: YES} if negative is None else {positive: YES, negative: NO}
        codes, complete = _look_up(column, known, UNKNOWN, np.uint8), False
    if true and settings.ignore_missing and not complete:
        codes = np.where(column.missing(), np.uint8(SKIP), codes)
    return codes, complete


def _encode_numbers(values: Array, meanings: tuple[int, int, int]) -> tuple[Codes, bool]:
    codes = np.empty(values.shape, np.uint8)
    source, target = _for_kernel(values).ravel(), codes.ravel()
    known = share_out(
        lambda s: encode_labels(source[s], *meanings, target[s]), len(source), least=LIGHT_WORK
    )
    return codes, all(known)


def _why_not_negative(
    settings: Settings, label: Label | None, negative: Label | None
) -> Fault | None:
    positive = settings.positive
    if label is None:
        return _SOFT_LABEL
    if settings.task == "multilabel" and (negative is not None or label not in (0, -1)):
        remedy = "give a 0 or 1 for each label, or a set of labels for each row"
        return Fault("not_an_indicator", "entries must be 0/1, -1/+1 or booleans", remedy)
    if negative is not None:
        reason = f"it is a third label, beside {positive!r} and {negative!r}"
        return Fault(
            "third_label", reason, "leave such rows out with ignore_label, or use MulticlassMetrics"
        )
    if label in settings.ignore_labels:
        return Fault(
            "ignored_prediction", "only a true label can be ignored", "give the row sample_weight 0"
        )
    if settings.task == "binary" and settings.names and label not in (0, 1):
        reason = f"the labels are 0 and 1, or {settings.names[0]!r} and {settings.names[1]!r}"
        return Fault("third_label", reason, "leave other rows out with ignore_label")
    if settings.pos_label is None and label not in (0, -1):
        reason = "labels must be 0/1, -1/+1 or booleans"
        return Fault("unknown_positive", reason, "for any others, pass pos_label")
    if type(label) is not type(positive):
        reason = f"it differs in type from the positive label, {positive!r}"
        return Fault("label_type", reason, f"pos_label is {positive!r}, so spell both the same way")
    return None


def class_positions(settings: Settings, column: Column, skip: Array | None, *, true: bool) -> Array:
    """The position of each row's class, or NO_CLASS for a true one that does not count."""
    if column.values.ndim == 2:
        positions = one_hot_positions(column, skip)
        if true and settings.ignore_labels:
            positions = np.where(settings.averaged[positions], positions, NO_CLASS)
    elif (own := _own_positions(settings, column, true=true)) is not None:
        return own if skip is None or not true else np.where(skip, np.int32(NO_CLASS), own)
    elif true:
        positions = unchecked_codes(settings, column, None)
    else:
        positions = _look_up(column, settings.positions, NOT_A_CLASS, np.int64)
    if skip is not None:
        positions = np.where(skip, NO_CLASS, positions)
    if positions.min() == NOT_A_CLASS:
        raise BadEntry(column, int(positions.argmin()), unknown_class(settings, true=true))
    return positions


def _own_positions(settings: Settings, column: Column, *, true: bool) -> Array | None:
    """Whole numbers that are their own positions, or None if it takes more than that."""
    ignored = settings.ignore_labels if true else ()
    whole = column.is_numeric() and column.values.dtype.kind != "f"
    if not (whole and settings.numbered and len(ignored) < 2 and str not in map(type, ignored)):
        return None
    labels, positions = _for_kernel(column.values), np.empty(len(column.values), np.int32)
    meanings = settings.width, bool(ignored), int(next(iter(ignored), 0))
    known = share_out(
        lambda rows: check_classes(labels[rows], *meanings, positions[rows]),
        len(labels),
        least=LIGHT_WORK,
    )
    return positions if all(known) else None


def listed_positions(settings: Settings, labels: Column) -> Ints:
    """The column of each label in a multilabel row's list. An ignored one, as padding, has none."""
    known = settings.positions | dict.fromkeys(settings.ignore_labels, NO_CLASS)
    return _look_up(labels, known, NOT_A_CLASS, np.int64)


def unknown_class(settings: Settings, *, true: bool) -> Fault:
    """The fault of a label that is none of the classes."""
    listed = ", ".join(map(repr, settings.classes[:_CLASSES_LISTED]))
    more = ", ..." if settings.width > _CLASSES_LISTED else ""
    remedy = "add it to them, or set ignore_label" if true else "add it to them"
    return Fault("unknown_class", f"the classes are {listed}{more}", remedy)


def one_hot_positions(column: Column, skip: Array | None) -> Ints:
    """Where each row has its 1."""
    if column.is_numeric():
        codes, _ = _encode_numbers(column.values, kernel_labels(1, 0, None))
    else:
        codes = _look_up(column, {0: NO, 1: YES}, UNKNOWN, np.uint8)
    bad = codes.sum(axis=1) != YES
    if skip is not None:
        bad &= ~skip.ravel()
    if bad.any():
        row = int(bad.argmax())
        raise BadEntry(column, row * codes.shape[1] + int(codes[row].argmax()), _NOT_ONE_HOT)
    return np.asarray(codes.argmax(axis=1))


def _for_kernel(values: Array) -> Array:
    """Numeric labels in one of the few dtypes that are worth compiling for."""
    if values.dtype.kind == "b":
        return np.ascontiguousarray(values).view(np.uint8)
    if values.dtype in LABEL_DTYPES:
        return np.ascontiguousarray(values)
    return np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64)


def _look_up(column: Column, known: Mapping[Any, int], default: int, dtype: type) -> Array:
    """Map labels through ``known``, by the quickest route that their storage allows."""
    categories, values = column.categories, column.values
    if values.dtype.kind == "U" and values.size > _MANY_TEXTS:
        examples, indices = Fingerprints.of_numpy_text(values).distinct()
        categories, values = values.flat[examples].tolist(), indices.reshape(values.shape)
    if categories is not None:
        table: Array = np.array([known.get(label, default) for label in categories], dtype)
        return table.take(values)
    values = column.plain()
    if values.dtype.kind in "UO" or values.size < _LOOK_UPS_PER_LABEL * len(known):
        try:
            found = map(known.get, values.ravel().tolist(), itertools.repeat(default))
            return np.fromiter(found, dtype, values.size).reshape(values.shape)
        except TypeError as error:
            raise TypeError(f"{column.name} must hold labels, but has an {error}") from None
    labels = sorted(label for label in known if isinstance(label, int))
    if not labels:
        return np.full(values.shape, default, dtype)
    ordered = np.array(labels)
    codes: Array = np.array([known[label] for label in labels], dtype)
    nearest = np.minimum(ordered.searchsorted(values), len(labels) - 1)
    return np.where(ordered[nearest] == values, codes[nearest], dtype(default))
