"""The series that a chart overlays: which there are, and what they are called."""

from __future__ import annotations

import collections
import itertools
import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias

import numpy as np

from ..accumulators.accumulator import A, Accumulator
from ..accumulators.binary import BinaryMetrics
from ..kernels.types import Array, Floats
from ..metrics.reading import class_support
from ..state.settings import Settings
from .chart import Axis, Colour, Line

Subject: TypeAlias = Accumulator | Mapping[Any, Accumulator]

RARE = 0.02
"""Under this share of positives, linear axes leave a curve too little room."""
_MOST_NAMED, _WORST_NAMED = 10, 5
_NAMED_POINTS, _MUTED_POINTS = 1000, 100
_WIDEST_NAME, _WIDEST_TICK = 32, 22


class Series(NamedTuple, Generic[A]):
    """The rows behind one line, and how that line looks."""

    rows: A
    label: str
    colour: Colour
    owner: str = ""

    @property
    def points(self) -> int:
        """How many are worth drawing."""
        return _MUTED_POINTS if self.colour == "muted" else _NAMED_POINTS

    def line(self, x: Array, y: Floats, **options: Any) -> Line:
        """Its line. One that is muted is thin, and has no ornaments."""
        if self.colour == "muted":
            return Line(x, y, self.label, "muted", width=0.6, steps=options.get("steps", False))
        return Line(x, y, self.label, self.colour, owner=self.owner, **options)


def guide(x: Any, y: Any, label: str = "") -> Line:
    """A dashed grey line to compare the others with."""
    return Line(np.asarray(x), np.asarray(y), label, "guide", width=0.8, dashed=True)


def shortened(name: object, widest: int = _WIDEST_NAME) -> str:
    """A name that leaves room for the chart. Long names often differ only at their ends."""
    text = " ".join(str(name).splitlines())
    has_wide_letters = any(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    most = widest // 2 if has_wide_letters else widest
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def all_shortened(names: Iterable[object], widest: int = _WIDEST_NAME) -> list[str]:
    """The same for each. Those that would then look alike are numbered."""
    texts = [shortened(name, widest) for name in names]
    uses = collections.Counter(texts)
    return [f"{text} ({at})" if uses[text] > 1 else text for at, text in enumerate(texts, 1)]


def tick_names(axis: Axis) -> list[str]:
    """An axis's names, short enough to leave room for the cells or bars."""
    return all_shortened(axis.names, _WIDEST_TICK)


def score_name(settings: Settings) -> str:
    """The scale on which a class's scores and thresholds lie."""
    if settings.score_type == "logit" and settings.task == "multiclass":
        return "Log-odds of the softmax probability"
    return {"probability": "Probability", "logit": "Logit", "raw": "Raw score"}[settings.score_type]


def models(subject: Subject) -> list[tuple[str, Accumulator]]:
    """Each model with a short name, which is empty for one by itself."""
    if not isinstance(subject, Mapping):
        return [("", subject)]
    return list(zip(all_shortened(subject), subject.values(), strict=True))


def problems(subject: Subject, classes: Iterable[Any] | None) -> list[tuple[str, BinaryMetrics]]:
    """Each model, or each class of each model, as a named binary problem."""
    chosen, found = None if classes is None else list(classes), []
    for name, m in models(subject):
        if isinstance(m, BinaryMetrics):
            found.append((name, m))
            continue
        several: Any = m
        names, owner = all_shortened(several.names), f"{name}: " if name else ""
        for label in chosen or itertools.compress(several.classes, m.settings.averaged):
            problem = several.for_class(label)
            found.append((owner + names[m.settings.positions[label]], problem))
    return found


def overlay(
    named: Sequence[tuple[str, A]],
    metric: str,
    value: Callable[[A], float],
    *,
    higher_is_better: bool = True,
) -> Iterator[Series[A]]:
    """A series for each that has a value. Of many, the worst few get colours and names."""
    scored = [(place, name, m, value(m)) for place, (name, m) in enumerate(named)]
    scored = [entry for entry in scored if not math.isnan(entry[-1])]
    are_many = len(named) > _MOST_NAMED
    if are_many:
        scored.sort(key=lambda entry: entry[-1], reverse=not higher_is_better)
    for rank, (place, name, m, number) in enumerate(scored):
        if are_many and rank >= _WORST_NAMED:
            label = f"{len(scored) - rank} better ones" if rank == _WORST_NAMED else ""
            yield Series(m, label, "muted")
        else:
            figure = f"{metric} {number:.{4 if number > 0.995 or number < 0.005 else 3}f}"
            label = f"{name} ({figure})" if name else figure
            yield Series(m, label, rank if are_many else place, owner=name)


def prevalence(m: BinaryMetrics) -> float:
    """The positives' share of the weight."""
    return float(class_support(m.snapshot(scores=False))[0] / (m.weight or math.nan))
