"""The settings of an accumulator, checked once and shared by everything that reads them."""

from __future__ import annotations

import dataclasses
import functools
import math
import numbers
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from ..kernels.types import Array

Label: TypeAlias = int | str
Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
ScoreType: TypeAlias = Literal["probability", "logit", "raw"]

TASKS: tuple[Task, ...] = get_args(Task)

MAX_CLASSES = 1_000_000
BINARY_BINS = 65_536
SCORE_RANGE: dict[ScoreType, tuple[float, float]] = {
    "probability": (-0.01, 1.01),  # Real files hold probabilities such as 1.00001.
    "logit": (-math.inf, math.inf),
    "raw": (-math.inf, math.inf),
}
_NOT_FOR = {
    "binary": ("class_axis", "top_k"),
    "multiclass": ("threshold", "pos_label"),
    "multilabel": ("pos_label", "top_k"),
}
_DEFAULT_THRESHOLD = {"probability": 0.5, "logit": 0.0, "raw": None}


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that two accumulators must share to be merged. Make one with ``checked``."""

    task: Task
    classes: tuple[Label, ...]
    score_type: ScoreType
    threshold: tuple[float, ...] | None
    pos_label: Label | None
    ignore_label: Label | None
    max_bins: int | None
    ranking: bool
    class_axis: int | None
    top_k: tuple[int, ...]

    @classmethod
    def checked(
        cls,
        task: Task,
        classes: int | Iterable[Any] = (),
        *,
        score_type: ScoreType,
        threshold: float | Iterable[float] | None = None,
        pos_label: object = None,
        ignore_label: object = None,
        max_bins: int | Literal["auto"] | None,
        ranking: bool,
        class_axis: int | None = None,
        top_k: int | Iterable[int] | None = None,
    ) -> Settings:
        """Settings from constructor arguments, with defaults filled in."""
        if score_type not in get_args(ScoreType):
            raise ValueError(f"score_type must be one of {get_args(ScoreType)}, not {score_type!r}")
        positive = None if pos_label is None else _label("pos_label", pos_label)
        ignored = None if ignore_label is None else _label("ignore_label", ignore_label)
        if task == "binary":
            names: tuple[Label, ...] = (1 if positive is None else positive,)
        else:
            names = _classes(classes, least=2 if task == "multiclass" else 1)
        if task != "multiclass" and ignored == (1 if positive is None else positive):
            raise ValueError(f"ignore_label={ignored!r} is the positive label; choose another")
        if max_bins == "auto":
            max_bins = min(BINARY_BINS, max(4096, 1 << ((1 << 20) // len(names)).bit_length() - 1))
        return cls(
            task,
            names,
            score_type,
            None if task == "multiclass" else _thresholds(threshold, score_type, names),
            positive,
            ignored,
            None if max_bins is None else whole_number("max_bins", max_bins, 2, 2**40),
            bool(ranking),
            None if class_axis is None else whole_number("class_axis", class_axis, -32, 31),
            _top_k(top_k, len(names)),
        )

    def arguments(self) -> dict[str, Any]:
        """What to pass to ``checked`` for these settings."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def changed(self, **changes: Any) -> Settings:
        """These settings with some of the constructor's options replaced."""
        entries = self.arguments()
        fixed = {"task", "classes", *_NOT_FOR[self.task]}
        if refused := changes.keys() - (entries.keys() - fixed):
            raise TypeError(f"{sorted(refused)} cannot be set for a {self.task} task")
        if changes.get("score_type", self.score_type) != self.score_type:
            entries["threshold"] = None  # It was on the other scale.
        return Settings.checked(**(entries | changes))

    @functools.cached_property
    def positions(self) -> dict[Label, int]:
        """The column of each class."""
        return {name: position for position, name in enumerate(self.classes)}

    @functools.cached_property
    def width(self) -> int:
        """The number of one-vs-rest problems."""
        return len(self.classes)

    @functools.cached_property
    def numbered(self) -> bool:
        """Whether the classes are 0, 1, 2 and so on, each its own position."""
        return self.classes == tuple(range(self.width))

    @functools.cached_property
    def plain_labels(self) -> bool:
        """Whether a kernel can read the labels as they are, with no look-up."""
        if self.task == "multiclass":
            return self.numbered and not isinstance(self.ignore_label, str)
        return isinstance(self.positive, int)

    @functools.cached_property
    def true_positions(self) -> dict[Label, int]:
        """The position of each class, and -1 for the ignored label."""
        ignored = {} if self.ignore_label is None else {self.ignore_label: -1}
        return self.positions | ignored

    @functools.cached_property
    def averaged(self) -> Array:
        """Which classes may enter an average: all but an ignored one."""
        ignored = self.ignore_label if self.task == "multiclass" else None
        return np.array([name != ignored for name in self.classes])

    @property
    def positive(self) -> Label:
        """The label that marks a positive in a binary or multilabel task."""
        return 1 if self.pos_label is None else self.pos_label

    def sketch_shapes(self) -> list[tuple[int, int | None]]:
        """The width and ``max_bins`` of each sketch that these settings call for.

        The first has a column per class. Multiclass log loss needs a second, of the score that each
        row gave to its true class.
        """
        if not self.ranking:
            return []
        limit = self.max_bins
        shapes = [(self.width, limit)]
        if self.task == "multiclass" and self.score_type != "raw":
            shapes.append(
                (1, None if limit is None else max(limit, min(BINARY_BINS, limit * self.width)))
            )
        return shapes

    def for_class(self, position: int) -> Settings:
        """The settings of one class against the rest."""
        return Settings.checked(
            "binary",
            score_type=self.score_type,
            threshold=None if self.threshold is None else self.threshold[position],
            max_bins=self.max_bins,
            ranking=self.ranking,
        )

    def position_of_text(self, text: str) -> int | None:
        """The column of the class that a report would write like this."""
        if self.task == "binary":
            return None
        is_number = isinstance(self.classes[0], int) and re.fullmatch(r"-?\d+", text)
        return self.positions.get(int(text) if is_number else text)

    def order_of(self, argument: str, names: Sequence[Any]) -> slice | list[int]:
        """Where each class is among these names. Names of anything else are taken in order."""
        found = {str(name).strip().casefold(): i for i, name in enumerate(names)}
        exact = {name: i for i, name in enumerate(names)}
        order = [exact.get(c, found.get(str(c).strip().casefold(), -1)) for c in self.classes]
        if all(place in (-1, i) for i, place in enumerate(order)):
            return slice(None)
        if sorted(order) != list(range(len(names))):
            if self.numbered:  # Such as 1, 2, 3 for the classes 0, 1, 2.
                return slice(None)
            raise ValueError(
                f"{argument} is named {_brief(list(names))} but the classes are "
                f"{_brief(list(self.classes))}; name all of it after them, or pass a bare array"
            )
        return order

    def require_same(self, other: Settings, action: str) -> None:
        """Raise an error that names the first setting in which ``other`` differs."""
        if other is self:
            return
        for field in dataclasses.fields(self):
            mine, theirs = getattr(self, field.name), getattr(other, field.name)
            if mine != theirs:
                raise ValueError(
                    f"cannot {action}: the setting {field.name} differs "
                    f"({_brief(mine)} and {_brief(theirs)})"
                )


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """``value`` as an int, or an error that names the argument and its range."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if whole and least <= value <= most:
        return int(value)
    raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")


def as_label(value: object) -> Label | None:
    """A label in its one spelling, so that True, 1.0 and 1 agree. None if it cannot be one."""
    if isinstance(value, str):
        return str.__str__(value)  # A plain str, also for NumPy's and for enum members.
    number: Any = value.item() if isinstance(value, np.generic) else value
    real = isinstance(number, int | float | np.floating)
    if real and abs(number) < 2**63 and int(number) == number:
        return int(number)
    return None


def _label(name: str, value: object) -> Label:
    label = as_label(value)
    if label is None:
        raise ValueError(f"{name} must be a string, a whole number or a boolean, not {value!r}")
    return label


def _classes(classes: int | Iterable[Any], least: int) -> tuple[Label, ...]:
    if isinstance(classes, str | set | frozenset):
        raise ValueError("give the classes as a count, or as a list in the order of the scores")
    if not isinstance(classes, Iterable):
        return tuple(range(whole_number("the number of classes", classes, least, MAX_CLASSES)))
    names = tuple(_label("each class", name) for name in classes)
    whole_number("the number of classes", len(names), least, MAX_CLASSES)
    if len({type(name) for name in names}) > 1:
        raise ValueError(f"classes must be all strings or all numbers, not {_brief(names)}")
    if len(set(names)) < len(names):
        raise ValueError(f"classes must be distinct, not {_brief(names)}")
    return names


def _thresholds(
    threshold: float | Iterable[float] | None, score_type: ScoreType, labels: tuple[Label, ...]
) -> tuple[float, ...] | None:
    width, by_name = len(labels), getattr(threshold, "items", None)  # A dict or a pandas Series.
    if by_name and (named := dict(by_name())).keys() == set(labels):
        threshold = [named[label] for label in labels]
    if threshold is None and (threshold := _DEFAULT_THRESHOLD[score_type]) is None:
        return None
    values = np.asarray(threshold)
    if values.dtype.kind not in "fiu" or values.shape not in ((), (width,)):
        each = f", or one for each of the {width} labels" if width > 1 else ""
        raise ValueError(f"threshold must be a number{each}, not {_brief(threshold)}")
    thresholds = tuple(np.broadcast_to(values, width).astype(float).tolist())
    if any(map(math.isnan, thresholds)):
        raise ValueError("threshold must be a number, not NaN")
    if score_type == "probability" and not -0.02 <= min(thresholds) <= max(thresholds) <= 1.02:
        raise ValueError(
            f"threshold={_brief(threshold)} is outside [0, 1]; "
            "for other scores pass score_type='logit' or 'raw'"
        )
    return thresholds


def _top_k(top_k: int | Iterable[int] | None, width: int) -> tuple[int, ...]:
    ks = () if top_k is None else top_k if isinstance(top_k, Iterable) else (top_k,)
    return tuple(sorted({whole_number("top_k", k, 1, width) for k in ks}))


def _brief(value: object) -> str:
    text = repr(value[0] if isinstance(value, tuple) and len(value) == 1 else value)
    return text if len(text) <= 200 else f"{text[:200]}..."
