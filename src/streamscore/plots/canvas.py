"""What the plots share: axes, names, and the series to overlay."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from .. import Accumulator, BinaryMetrics

Subject: TypeAlias = Accumulator | Mapping[Any, Accumulator]
A = TypeVar("A", bound=Accumulator)

GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
_MOST_NAMED = 10
_WORST_NAMED = 5
_MOST_TICKS = 25


def axes(ax: Axes | None, xlabel: str, ylabel: str, *, grid: bool = True) -> Axes:
    """The given axes or new ones, labelled."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if grid:
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: object) -> str:
    """A user's text, safe from matplotlib's $math$ and from its hiding of _names."""
    text = str(name) if len(str(name)) <= 40 else f"{str(name)[:39]}…"
    text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    """Name the positions 0, 1, 2 and so on, or evenly spaced ones if there are many."""
    ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
    axis.set_ticks(ticks, [names[i] for i in ticks], fontsize="small")


def models(subject: Subject) -> list[tuple[Any, Accumulator]]:
    """Each model with its name, which is empty for one by itself."""
    return list(subject.items()) if isinstance(subject, Mapping) else [("", subject)]


def problems(subject: Subject, classes: Iterable[Any] | None) -> list[tuple[str, BinaryMetrics]]:
    """Each model, or each class of each model, as a named binary problem."""
    chosen, found = None if classes is None else list(classes), []
    for name, m in models(subject):
        if isinstance(m, BinaryMetrics):
            found.append((literal(name), m))
            continue
        several: Any = m
        for label in chosen or itertools.compress(several.classes, m.settings.averaged):
            problem, shown = (
                several.for_class(label),
                literal(several.names[m.settings.positions[label]]),
            )
            found.append((shown if name == "" else f"{literal(name)}: {shown}", problem))
    return found


def overlay(
    series: Sequence[tuple[str, A]],
    metric: str,
    value: Callable[[A], float],
    *,
    higher_is_better: bool = True,
) -> Iterator[tuple[A, dict[str, Any]]]:
    """A line style for each series. Of many, the worst few get colours and the rest are grey."""
    scored = [(name, m, value(m)) for name, m in series]
    scored = [entry for entry in scored if not math.isnan(entry[2])]
    named = len(scored)
    if named > _MOST_NAMED:
        scored.sort(key=lambda entry: entry[2], reverse=not higher_is_better)
        named = _WORST_NAMED
    for index, (name, m, number) in enumerate(scored):
        if index < named:
            figure = f"{metric} {number:.{4 if number > 0.995 or number < 0.005 else 3}f}"
            yield m, {"label": f"{name} ({figure})" if name else figure, "linewidth": 1.6}
        else:
            label = f"{len(scored) - named} better ones" if index == named else None
            yield m, {"label": label, "color": "0.78", "linewidth": 0.6, "zorder": 1.5}


def legend(ax: Axes, where: Any) -> Axes:
    """Add the legend, or say that there was nothing to draw."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=where, fontsize="small", framealpha=0.85, edgecolor="none")
    else:
        ax.text(0.5, 0.5, "undefined for these rows", ha="center", transform=ax.transAxes)
    return ax


def prevalence(m: BinaryMetrics) -> float:
    """The positives' share of the weight."""
    counts = m.threshold_counts()
    return float(counts.tp[-1] / (counts.tp[-1] + counts.fp[-1] or math.nan))
