"""The groups that are worse than the rest, beyond chance."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..formulas.confusion import ratio
from ..formulas.evidence import (
    Chance,
    beyond_chance,
    deviations,
    scaled,
    summed,
    upper_tail,
    variances,
)
from ..formulas.intervals import critical_value
from ..formulas.wobble import Wobble, between_groups
from ..inputs.keys import Key, group_names
from ..kernels.codes import NO, WEIGHT
from ..kernels.contrasts import EXPOSURE, SURPLUS
from ..kernels.types import Array, Floats, Ints, Sums
from ..metrics.class_mix import at_class_mix, coarsened
from ..metrics.columns import Columns, read_columns
from ..metrics.effects import Effects, RowEffects, tested_by
from ..metrics.entries import SIDES
from ..metrics.metric import Needs
from ..metrics.names import NamedMetric
from ..metrics.own_scale import OwnScale
from ..metrics.reading import true_sums
from ..state.snapshot import Snapshot, Snapshots
from ..state.stack import Stack
from .sentences import counted_rows, title_of, told_apart

_SMALL_GROUP = 1000
"""Groups of up to so many rows differ mostly by chance, so their spread shows how large it is."""
_NEARLY_AS_FAR = 0.5
"""Groups with this share of the furthest one's deviations are set aside in the same round."""
_MOST_ASIDE, _MOST_BETTER = 0.5, 0.3
"""The share of the say that may be set aside. If more of it is better, the others are broken."""
_MOST_ROUNDS = 16
"""Each round halves the deviations on one side, so this many suffice for billions of rows."""


@dataclasses.dataclass(frozen=True)
class Outlier:
    """A group that is worse than the rest. ``str`` gives it as a sentence.

    Attributes:
        value: The group's metric, and ``interval`` its confidence interval, or NaN for none.
        rest: What the groups that do not stand out give, at this group's share of each class.
        p_value: It allows for the number of groups.
    """

    group: Key
    metric: str
    value: float
    rest: float
    interval: tuple[float, float]
    p_value: float
    rows: int
    sentence: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self.sentence


class _Suspects(NamedTuple):
    """The groups whose rows are worse than chance allows, and which of all are the standard."""

    states: Ints
    deviations: Floats
    p_values: Floats
    is_usual: Array


def find_outliers(
    stack: Stack, keys_of: Callable[[Ints], list[Key]], name: str, level: float
) -> list[Outlier]:
    """Among these states, the one that matters most first."""
    named, z = NamedMetric.parse(name, stack.settings), critical_value(level)
    test = _Test(named, stack)
    suspects = test.suspects(level)
    if not len(suspects.states):
        return []

    def read(groups: Snapshots) -> Columns:
        value = named.read(groups)
        lower, upper = named.interval(groups, z) if named.has_interval else (value * math.nan,) * 2
        figures = {"value": value, "lower": lower, "upper": upper, "rows": groups.rows}
        return figures | {"weight": groups.weight, "sides": true_sums(groups)[WEIGHT]}

    own = read_columns([stack.reordered(suspects.states)], read)
    rests = test.rests(suspects, own["sides"])
    with np.errstate(invalid="ignore"):  # A loss may be infinite.
        gaps = named.merit(rests) - named.merit(own["value"])
    impacts = beyond_chance(gaps, suspects.deviations) * own["weight"]
    order = np.argsort(-impacts, kind="stable")
    order = order[gaps[order] > 0]

    keys, outliers = keys_of(suspects.states[order]), []
    for at, (key, text) in zip(order.tolist(), group_names(keys).items(), strict=True):
        value, rest, rows = float(own["value"][at]), float(rests[at]), int(own["rows"][at])
        value_text, rest_text = told_apart(value, rest)
        sentence = (
            f"{title_of(name, named)} is {value_text} in group {text} ({counted_rows(rows)}), "
            f"against {rest_text} in the rest{' at its base rate' if test.is_adjusted else ''}."
        )
        interval = float(own["lower"][at]), float(own["upper"][at])
        p_value = float(suspects.p_values[at])
        outliers.append(Outlier(key, name, value, rest, interval, p_value, rows, sentence))
    return outliers


class _Test:
    """Whether each group's rows of each true class do worse than the others' rows of that class."""

    def __init__(self, named: NamedMetric, stack: Stack) -> None:
        self._named, self._stack = named, stack
        self._tested = tested_by(named, stack.settings)
        values, rows = read_columns(
            [stack], lambda groups: {"value": named.read(groups), "rows": groups.rows}
        ).values()
        self._is_small = rows <= _SMALL_GROUP
        self._has_value, self._is_finite = ~np.isnan(values), ~np.isinf(values)
        self._merits = named.merit(values)
        # The calibration ratio asks whether the scores fit the base rate, so that is no excuse.
        self._by_truth = not named.best_at_one
        is_ranking = named.metric.needs is Needs.SCORES
        self._scale = OwnScale(self._tested, stack) if is_ranking else None
        self.is_adjusted = False
        """Whether the rest's value depends on the base rate that it is read at."""

    def _together(self, chosen: Ints) -> Snapshot:
        groups = self._stack.reordered(chosen)
        return self._scale.typical(groups) if self._scale else groups.total()

    def suspects(self, level: float) -> _Suspects:
        """Those that pass Bonferroni's correction for all groups that have a value."""
        evidence = self._evidence()
        if evidence is None:
            none = np.empty(0, np.int64)
            return _Suspects(none, np.empty(0), np.empty(0), self._has_value)
        say = _say_of_each(evidence)
        is_usual = self._usual_groups(evidence, say, level)
        z = deviations(evidence, _the_others(evidence, say * is_usual))
        wobble = self._wobble(evidence, z)
        z = self._badness(z)
        # A ratio can be off either way, so all groups may stand out. The best is no outlier.
        z[np.nanargmax(self._merits)] = 0
        states = np.flatnonzero(self._has_value & (z > 0))
        z = wobble.allowed_for(z[states])
        p_values = self._p_values(z)
        found = p_values < 1 - level
        return _Suspects(states[found], z[found], p_values[found], is_usual)

    def _usual_groups(self, evidence: Sums, say: Floats, level: float) -> Array:
        """The majority that is left once groups that stand out either way are set aside.

        Otherwise a group that flags every row would make the recall of all others look poor.
        """
        is_usual = np.ones(len(evidence), bool)
        for _ in range(_MOST_ROUNDS):
            z = deviations(evidence, _the_others(evidence, say * is_usual))
            candidates = np.where(is_usual & self._has_value, z, 0.0)
            furthest = candidates[abs(candidates).argmax()]
            far = np.flatnonzero(candidates * furthest > _NEARLY_AS_FAR * furthest**2)
            p_values = self._p_values(self._wobble(evidence, z).allowed_for(abs(z[far])))
            strays = far[p_values < 1 - level]
            aside = np.append(np.flatnonzero(~is_usual), strays)
            better = aside[self._badness(z[aside]) < 0]
            is_too_many = say[aside].sum() >= _MOST_ASIDE or say[better].sum() >= _MOST_BETTER
            if is_too_many or not len(strays):
                break
            is_usual[strays] = False
        return is_usual

    def _badness(self, z: Floats) -> Floats:
        if self._tested.best_at_one:
            return abs(z)
        return -z if self._tested.higher_is_better else z

    def _wobble(self, evidence: Sums, z: Floats) -> Wobble:
        small = self._has_value & self._is_small
        return between_groups(z[small], evidence[small])

    def _p_values(self, z: Floats) -> Floats:
        sides = 2 if self._tested.best_at_one else 1
        return sides * int(np.count_nonzero(self._has_value)) * upper_tail(z)

    def _evidence(self) -> Sums | None:
        """Each group's, or None if there is nothing to compare."""
        if np.count_nonzero(self._has_value) < 2:
            return None
        reference = self._together(np.flatnonzero(self._is_finite))
        if not math.isfinite(self._tested.read(reference)):
            return None
        rows = RowEffects(self._tested, reference)
        self.is_adjusted = (
            self._by_truth and rows.depends_on_mix and self._named.average != "samples"
        )
        if self._scale is None:
            effects = rows.of(self._stack, by_truth=self._by_truth)
            pooled = summed(effects.kinds, effects.moments, rows.kind_count)
            lines = Chance.of(pooled).at(effects.kinds).evidence(effects.moments, rows.overlap)
        else:
            effects = rows.of(self._stack, by_truth=True, entries=self._scale.entries)
            lines = _of_rankings(effects, rows, reference)
        return summed(effects.states, lines, len(self._stack))

    def rests(self, suspects: _Suspects, sides: Floats) -> Floats:
        """What the usual groups give, at each suspect's weight of each class."""
        is_other = self._is_finite & suspects.is_usual
        is_other[suspects.states] = False
        rest = self._together(np.flatnonzero(is_other))
        if not self.is_adjusted:
            return np.full(len(sides), self._named.read(rest))
        rest = coarsened(rest)
        return np.array([self._named.read(at_class_mix(rest, own)) for own in sides])


def _of_rankings(effects: Effects, rows: RowEffects, typical: Snapshot) -> Sums:
    """The evidence of placements, with each class weighted as in all groups together.

    A group's negatives are its scale, so they show no effect, but they still add their noise.
    """
    reference = rows.of(Stack.of(typical.settings, [typical]), by_truth=True)
    pooled = summed(reference.kinds, reference.moments, rows.kind_count)
    lines = Chance.of(pooled).at(effects.kinds).evidence(effects.moments, rows.overlap)
    lines[effects.kinds % SIDES == NO, SURPLUS] = 0.0
    return scaled(lines, effects.factors_for(effects.mix()))


def _say_of_each(evidence: Sums) -> Floats:
    """Each group's share in the standard, by how much it can tell."""
    precisions = np.nan_to_num(ratio(1.0, variances(evidence)))
    # The largest counts no more than the next, or one huge group would be the standard for all.
    precisions = np.minimum(precisions, np.partition(precisions, -2)[-2])
    return np.asarray(np.nan_to_num(ratio(precisions, precisions.sum())))


def _the_others(evidence: Sums, say: Floats) -> Sums:
    """For each group the evidence of all others, each weighted by its say."""
    weighted = scaled(evidence, np.nan_to_num(ratio(say, evidence[:, EXPOSURE])))
    return np.asarray(weighted.sum(axis=0) - weighted)
