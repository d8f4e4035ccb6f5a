"""The faults of a model in words, with all that was found about one group told together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..accumulators.sentences import told_apart
from ..monitoring.changes import Change
from ..studies import words
from ..studies.faults import Fault, Faults
from ..studies.model import Model

_MOST_STORIES = 5
_MOST_DETAILS = 3
_NEAR = 0.1
"""Changes count as one event if they begin within this share of the time that it lasts."""


class Story(NamedTuple):
    """All that was found about one group, or about all rows."""

    kind: str
    is_worse: bool
    sentence: str
    detail: str


def stories(faults: Faults) -> Iterator[Story]:
    """A group that got worse is an outlier for that reason, so its date tells the story."""
    changed, outlying = _by_group(faults.changes), _by_group(faults.outliers)
    for key, (first, *_) in changed.items():
        if first.is_worse:
            outlying.pop(key, None)
    for changes in list(changed.values())[:_MOST_STORIES]:
        surest = min(changes, key=lambda change: (not change.is_worse, change.p_value))
        others = [change for change in changes if change is not surest]
        yield Story("Change", surest.is_worse, str(surest), _beside(faults.model, surest, others))
    if (more := len(changed) - _MOST_STORIES) > 0:
        sentence = f"The table of changes has {words.counted(more, 'more group')}."
        yield Story("Change", False, sentence, "")
    for worst, *rest in list(outlying.values())[:_MOST_STORIES]:
        yield Story("Group", True, str(worst), _sentences(rest))
    if (more := len(outlying) - _MOST_STORIES) > 0:
        sentence = f"The table of groups marks {words.counted(more, 'more group')} as worse."
        yield Story("Group", False, sentence, "")


def _beside(model: Model, main: Change, others: list[Change]) -> str:
    """One event moves several metrics, and their dates for it may differ a little."""
    reach = (main.end - main.time) * _NEAR
    nearest: dict[str, Change] = {}
    for change in sorted(others, key=lambda c: abs(c.time - main.time)):
        if change.metric != main.metric and abs(change.time - main.time) <= reach:
            nearest.setdefault(change.metric, change)
    near = [change for change in others if change in nearest.values()]
    moves = [
        "{} {} from {} to {}".format(
            words.mid_sentence(model.title(c.metric)),
            "fell" if c.after < c.before else "rose",
            *told_apart(c.before, c.after),
        )
        for c in near
    ]
    same_event = f"Around then, {words.listed(moves)}. " if moves else ""
    return (same_event + _sentences([c for c in others if c not in near])).strip()


def _by_group(faults: list[Fault]) -> dict[Any, list[Fault]]:
    found: dict[Any, list[Fault]] = {}
    for fault in faults:
        found.setdefault(fault.group, []).append(fault)
    return found


def _sentences(faults: list[Fault]) -> str:
    return " ".join(map(str, faults[:_MOST_DETAILS]))
