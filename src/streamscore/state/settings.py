"""The settings of an accumulator, checked once and shared by everything that reads them."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from ..kernels.codes import NO_CLASS
from ..kernels.locks import cached_property
from ..kernels.types import Array
from .labels import (
    Label,
    brief,
    checked_classes,
    checked_ignored,
    checked_label,
    checked_names,
    is_real,
    whole_number,
)

Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
ScoreType: TypeAlias = Literal["probability", "logit", "raw"]
Names: TypeAlias = Iterable[str] | Mapping[Any, str] | None

TASKS: tuple[Task, ...] = get_args(Task)
SCORE_RANGE: dict[ScoreType, tuple[float, float]] = {
    "probability": (-0.01, 1.01),  # Real files hold probabilities such as 1.00001.
    "logit": (-math.inf, math.inf),
    "raw": (-math.inf, math.inf),
}
SUM_TOLERANCE = 0.05
"""How far from 1 a row's probabilities may add up, for having been rounded to a few places."""

_MOST_AUTO_BINS, _USUAL_AUTO_BINS, _AUTO_BINS_IN_ALL = 65_536, 4096, 1 << 20
"""By default the classes share 34 MB of bins, within these limits for each."""
_LEAST_AUTO_BINS, _MOST_AUTO_BINS_IN_ALL = 8, 1 << 23
"""So many classes that this would take over 268 MB get fewer bins than is usual."""
_PROBABILITY_THRESHOLDS = (-0.02, 1.02)
"""Wide enough to flag every probability, or none."""
_NOT_FOR = {
    "binary": ("top_k",),
    "multiclass": ("threshold", "pos_label"),
    "multilabel": ("pos_label", "top_k"),
}
_DEFAULT_THRESHOLD = {"probability": 0.5, "logit": 0.0, "raw": None}


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that two accumulators must share to be merged. Make one with ``checked``."""

    task: Task
    classes: tuple[Label, ...]
    """The label of each one-vs-rest problem. A binary task has one, its positive label."""
    names: tuple[str, ...] | None
    """What to call each class. In a binary task, the labels 0 and 1."""
    score_type: ScoreType
    threshold: tuple[float, ...] | None
    pos_label: Label | None
    ignore_labels: tuple[Label, ...]
    ignore_missing: bool
    max_bins: int | None
    ranking: bool
    loss: bool
    top_k: tuple[int, ...]
    class_axis: int | None = dataclasses.field(compare=False)
    """It says how arrays are laid out and not what is counted, so it need not be shared."""
    soft_labels: bool = dataclasses.field(compare=False)
    skip_nan: bool = dataclasses.field(compare=False)
    """Nor need these two, which say what becomes of rows that would otherwise be refused."""

    @classmethod
    def checked(
        cls,
        task: Task,
        classes: int | Iterable[Any] = (),
        *,
        names: Names = None,
        score_type: ScoreType,
        threshold: float | Iterable[float] | None = None,
        pos_label: object = None,
        ignore_label: object = None,
        max_bins: int | Literal["auto"] | None,
        ranking: bool,
        loss: bool = True,
        class_axis: int | None = None,
        top_k: int | Iterable[int] | None = None,
        soft_labels: bool = False,
        skip_nan: bool = False,
    ) -> Settings:
        """Settings from constructor arguments, with defaults filled in."""
        if score_type not in get_args(ScoreType):
            raise ValueError(f"score_type must be one of {get_args(ScoreType)}, not {score_type!r}")
        labels = (
            (0, 1)
            if task == "binary"
            else checked_classes(classes, 2 if task == "multiclass" else 1)
        )
        shown = checked_names(names, labels)
        by_name = dict(zip(shown or (), labels, strict=False))
        positive = None if pos_label is None else _positive(pos_label, by_name)
        ignored, ignore_missing = checked_ignored(
            ignore_label, {} if task == "multilabel" else by_name
        )
        if task != "multiclass" and (1 if positive is None else positive) in ignored:
            raise ValueError(f"ignore_label={ignore_label!r} is the positive label; choose another")
        if task == "binary":
            labels = (1 if positive is None else positive,)
        if max_bins == "auto":
            max_bins = _auto_max_bins(len(labels))
        return cls(
            task,
            labels,
            shown,
            score_type,
            None if task == "multiclass" else _thresholds(threshold, score_type, labels, shown),
            positive,
            ignored,
            ignore_missing,
            None if max_bins is None else whole_number("max_bins", max_bins, 2, 2**40),
            bool(ranking),
            bool(loss),
            _top_k(top_k, len(labels)),
            None if class_axis is None else whole_number("class_axis", class_axis, -32, 31),
            bool(soft_labels),
            bool(skip_nan),
        )

    @property
    def ignore_label(self) -> Any:
        """As the constructor takes it: None, a label, NaN, or a tuple of several."""
        ignored = (*self.ignore_labels, math.nan) if self.ignore_missing else self.ignore_labels
        return ignored if len(ignored) > 1 else next(iter(ignored), None)

    def arguments(self) -> dict[str, Any]:
        """What to pass to ``checked`` for these settings."""
        entries = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        del entries["ignore_labels"], entries["ignore_missing"]
        return entries | {"ignore_label": self.ignore_label}

    def changed(self, **changes: Any) -> Settings:
        """These settings with some of the constructor's options replaced."""
        entries = self.arguments()
        fixed = {"task", "classes", *_NOT_FOR[self.task]}
        if refused := changes.keys() - (entries.keys() - fixed):
            raise TypeError(f"{sorted(refused)} cannot be set for a {self.task} task")
        if changes.get("score_type", self.score_type) != self.score_type:
            entries["threshold"] = None  # It was on the other scale.
        return Settings.checked(**(entries | changes))

    def for_class(self, position: int) -> Settings:
        """The settings of one class against the rest."""
        return Settings.checked(
            "binary",
            score_type=self.score_type,
            threshold=None if self.threshold is None else self.threshold[position],
            max_bins=self.max_bins,
            ranking=self.ranking,
            loss=self.loss,
        )

    def require_same(self, other: Settings, action: str) -> None:
        """Raise an error that names the first setting in which ``other`` differs."""
        if other is self or other == self:
            return
        mine, theirs = self.arguments(), other.arguments()
        del mine["class_axis"], mine["soft_labels"], mine["skip_nan"]
        if self._mergeable_max_bins == other._mergeable_max_bins:
            del mine["max_bins"]
        for name in mine:
            if repr(mine[name]) != repr(theirs[name]):
                raise ValueError(
                    f"cannot {action}: the setting {name} differs "
                    f"({brief(mine[name])} and {brief(theirs[name])})"
                )

    @cached_property
    def _mergeable_max_bins(self) -> int | None:
        """``max_bins`` as merges compare it. In format 1 no default was below the usual one."""
        if self.max_bins == _auto_max_bins(self.width):
            return max(self.max_bins, _USUAL_AUTO_BINS)
        return self.max_bins

    @cached_property
    def width(self) -> int:
        """The number of one-vs-rest problems."""
        return len(self.classes)

    @cached_property
    def sums_losses(self) -> bool:
        """Whether log loss is summed as rows arrive, as there are no bins to read it from."""
        return self.loss and not self.ranking and self.score_type != "raw"

    @cached_property
    def sums_true_positives(self) -> bool:
        """Whether each row's are summed, for ``average="samples"``. Of one label they are TP."""
        return self.task == "multilabel" and self.width > 1

    @cached_property
    def bins_top_label(self) -> bool:
        """Whether the classes' bins are followed by the true class's, and last the top label's."""
        return self.ranking and self.task == "multiclass" and self.score_type != "raw"

    @cached_property
    def numbered(self) -> bool:
        """Whether the classes are 0, 1, 2 and so on, each its own position."""
        return self.classes == tuple(range(self.width))

    @cached_property
    def positions(self) -> dict[Label, int]:
        """The column of each class, by its label and by its name."""
        spellings = self.classes, () if self.task == "binary" else self.names or ()
        return {label: position for labels in spellings for position, label in enumerate(labels)}

    @cached_property
    def true_positions(self) -> dict[Label, int]:
        """The same for true labels, of which the ignored ones have no class."""
        counted = {
            label: at if self.averaged[at] else NO_CLASS for label, at in self.positions.items()
        }
        return counted | dict.fromkeys(self.ignore_labels, NO_CLASS)

    @cached_property
    def averaged(self) -> Array:
        """Which classes may enter an average: all but the ignored ones."""
        ignored = set(self.ignore_labels if self.task == "multiclass" else ())
        return np.array([label not in ignored for label in self.classes])

    @cached_property
    def plain_labels(self) -> bool:
        """Whether a kernel can read numeric labels as they are, with no look-up."""
        if self.ignore_label is not None and not isinstance(self.ignore_label, int):
            return False
        if self.task == "multiclass":
            return self.numbered
        return isinstance(self.positive, int) and not (self.task == "binary" and self.names)

    @property
    def positive(self) -> Label:
        """The label that marks a positive in a binary or multilabel task."""
        return 1 if self.pos_label is None else self.pos_label

    def positive_column(self) -> int:
        """Which of a binary task's two unnamed columns is the positive one: they are in order."""
        if self.positive not in (-1, 0, 1):
            raise ValueError(
                f"either of two columns could be that of pos_label={self.positive!r}; pass that "
                "column alone, or a frame whose columns are named after the labels. For text "
                "labels, names= gives the columns' order, as in names=model.classes_"
            )
        return 1 if self.positive == 1 else 0

    def position_of_text(self, text: str) -> int | None:
        """The column of the class that a report would write like this."""
        if self.task == "binary":
            return None
        is_number = text not in self.positions and re.fullmatch(r"-?\d+", text)
        return self.positions.get(int(text) if is_number else text)

    def sketch_shapes(self) -> list[tuple[int, int | None]]:
        """The width and ``max_bins`` of each sketch that these settings call for.

        The first has a column per class. A multiclass task has a second, with the score that each
        row gave to its true class, for log loss, and with its highest, for calibration.
        """
        if not self.ranking:
            return []
        shapes = [(self.width, self.max_bins)]
        if self.bins_top_label:
            shapes.append((2, self.pooled_max_bins()))
        return shapes

    @cached_property
    def bin_limits(self) -> tuple[int | None, ...]:
        """``max_bins`` for each set of bins in those sketches."""
        return tuple(max_bins for width, max_bins in self.sketch_shapes() for _ in range(width))

    def pooled_max_bins(self) -> int | None:
        """The limit for one set of bins that takes scores of all classes."""
        if self.max_bins is None:
            return None
        return max(self.max_bins, min(_MOST_AUTO_BINS, self.max_bins * self.width))


def _auto_max_bins(classes: int) -> int:
    def share(bins: int) -> int:
        return 1 << max(bins // classes, 1).bit_length() - 1  # A power of two.

    wanted = min(_MOST_AUTO_BINS, max(_USUAL_AUTO_BINS, share(_AUTO_BINS_IN_ALL)))
    return max(min(wanted, share(_MOST_AUTO_BINS_IN_ALL)), _LEAST_AUTO_BINS)


def _positive(pos_label: object, by_name: dict[str, Label]) -> Label | None:
    label = checked_label("pos_label", pos_label)
    if not by_name:
        return label
    if label not in (0, 1, *by_name):
        raise ValueError(
            f"pos_label must be 0, 1 or one of the names {list(by_name)}, not {label!r}"
        )
    return by_name[label] if isinstance(label, str) else label


def _thresholds(
    threshold: Any, score_type: ScoreType, labels: tuple[Label, ...], names: tuple[str, ...] | None
) -> tuple[float, ...] | None:
    if hasattr(threshold, "items"):  # A dict or a pandas Series.
        given = dict(threshold.items())
        for keys in (labels, names or ()):
            if given.keys() == set(keys):
                threshold = [given[key] for key in keys]
    if threshold is None:
        threshold = _DEFAULT_THRESHOLD[score_type]
    if threshold is None:
        return None
    values = np.asarray(threshold)
    if values.shape not in ((), (len(labels),)) or not all(map(is_real, values.ravel().tolist())):
        each = f", or one for each of the {len(labels)} labels" if len(labels) > 1 else ""
        raise ValueError(f"threshold must be a number{each}, not {brief(threshold)}")
    thresholds = tuple(np.broadcast_to(values, len(labels)).astype(float).tolist())
    if any(map(math.isnan, thresholds)):
        raise ValueError("threshold must be a number, not NaN")
    low, high = _PROBABILITY_THRESHOLDS
    if score_type == "probability" and not low <= min(thresholds) <= max(thresholds) <= high:
        raise ValueError(
            f"threshold={brief(threshold)} is outside [0, 1]; "
            "for other scores pass score_type='logit' or 'raw'"
        )
    return thresholds


def _top_k(top_k: int | Iterable[int] | None, width: int) -> tuple[int, ...]:
    if top_k is None:
        return ()
    ks = top_k if isinstance(top_k, Iterable) else (top_k,)
    return tuple(sorted({whole_number("top_k", k, 1, width) for k in ks}))
