"""The groups in which a model loses to another that does not beat it on all rows together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..accumulators.sentences import counted_rows, told_apart
from ..comparing.difference import Difference
from ..inputs.keys import Key, group_names
from ..metrics.columns import Columns
from .contest import Contest
from .model import Model
from .words import mid_sentence


class Setback(NamedTuple):
    """A group in which a model is worse than its rival, beyond chance. ``str`` gives a sentence."""

    model: Model
    rival: Model
    group: Key
    group_name: str
    metric: str
    value: float
    rivals_value: float
    rows: int

    def __str__(self) -> str:
        value, rivals_value = told_apart(self.value, self.rivals_value)
        return (
            f"{self.model.name} is worse than {self.rival.name} in group {self.group_name} "
            f"({counted_rows(self.rows)}): its {mid_sentence(self.model.title(self.metric))} is "
            f"{value}, against {rivals_value}."
        )


def tested_differences(contest: Contest) -> list[Difference]:
    """The leader's that are looked at by group: in the metrics asked for, or the most telling."""
    asked = contest.models[0].question.metrics
    return [
        d
        for of_rival in contest.of_leader
        for d in (of_rival if asked else _most_telling(of_rival))
        if _can_be_tested(contest.model(d.first), contest.model(d.second), d.metric)
    ]


def _most_telling(differences: list[Difference]) -> list[Difference]:
    """The first, and the one that the verdict rests on if that is another."""
    first, *others = differences
    clear = [d for d in others if d.better is not None]
    return [first] if first.better is not None else [first, *clear[:1]]


def _can_be_tested(one: Model, other: Model, metric: str) -> bool:
    named = one.total.describe(metric)
    if one.is_clustered or named.best_at_one or not named.has_interval:
        return False
    if one.groups is None or other.groups is None:
        return False
    return len(one.groups) > 1 and list(one.groups) == list(other.groups)


def setbacks(contest: Contest) -> list[Setback]:
    """The one that matters most first. It allows for the number of groups, pairs and metrics."""
    tested, found = tested_differences(contest), list[Setback]()
    for d in tested:
        one, other = contest.model(d.first), contest.model(d.second)
        assert one.groups is not None
        assert other.groups is not None
        level = 1 - (1 - d.level) / (len(tested) * len(one.groups))
        tables = {one: one.groups.table(d.metric, level=level)}
        tables[other] = other.groups.table(d.metric, level=level)
        for model, rival in ((one, other), (other, one)):
            if d.better != rival.name:  # Or its groups would only repeat the verdict.
                found += _lost_groups(model, rival, d.metric, tables)
    return sorted(found, key=lambda s: -abs(s.value - s.rivals_value) * s.rows)


def _lost_groups(
    model: Model, rival: Model, metric: str, tables: dict[Model, Columns]
) -> Iterator[Setback]:
    """A group's rows are not kept in pairs, so the models' margins add up as if independent.

    Models err on many of the same rows, which makes that a cautious test.
    """
    assert model.groups is not None
    own, theirs = tables[model], tables[rival]
    low, high = (own, theirs) if model.total.describe(metric).higher_is_better else (theirs, own)
    with np.errstate(invalid="ignore"):  # A loss may be infinite.
        margins = np.hypot(
            low[f"{metric}_ci_upper"] - low[metric], high[metric] - high[f"{metric}_ci_lower"]
        )
        is_lost = high[metric] - low[metric] > margins
    names = list(group_names(model.groups).items())
    for at in is_lost.nonzero()[0].tolist():
        key, name = names[at]
        values = float(own[metric][at]), float(theirs[metric][at])
        yield Setback(model, rival, key, name, metric, *values, int(own["rows"][at]))
