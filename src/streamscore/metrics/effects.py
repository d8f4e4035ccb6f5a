"""The effect of each row on a metric, summed for each of many states.

A state's own value is biased when it has few rows, and its own variance is no guide then. The sum
of its rows' effects at one common reference has neither fault, and adds up over states.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..formulas.confusion import ratio
from ..formulas.evidence import summed
from ..kernels.codes import YES
from ..kernels.contrasts import MOMENT_COLUMNS, WEIGHTS, add_moments
from ..kernels.losses import EPSILON
from ..kernels.types import Floats, Ints, Sums
from ..state.bins import Bins
from ..state.counting import numbered
from ..state.resolved import resolved
from ..state.settings import Settings
from ..state.snapshot import Snapshot, UnreadableError
from ..state.stack import Stack
from .columns import read_blocks
from .entries import SIDES, Entries, bin_entries, cell_entries, top_k_entries
from .intervals import NO_INFLUENCE
from .metric import Needs
from .names import NamedMetric
from .reading import true_sums
from .table import METRICS

_LEAST_OVERLAP = 2.0
"""A row has an effect in each class, and a hard row is hard in several. Which rows those are is
not kept, so the variance is multiplied by at least this, which is exact for two classes."""
_SUREST_LOGIT = -math.log(EPSILON)
"""Logits are clipped as probabilities are, or one wild row would hide all that the others show."""
_NO_SHARE = 1e-9
"""Less than this share of the effects' variance comes of rounding."""


def tested_by(named: NamedMetric, settings: Settings) -> NamedMetric:
    """The metric itself, or the nearest one of which each row's effect is known."""
    metric = named.metric
    if metric.is_count:
        raise ValueError(
            f"{metric.name} is a count, which grows with the rows; choose a rate such as recall"
        )
    if not named.has_influence and metric.needs is not Needs.SCORES:
        raise ValueError(f"no test of {metric.name!r}: {NO_INFLUENCE}")
    if metric.needs is Needs.PROBABILITIES and not settings.ranking:
        raise UnreadableError(
            f"this needs to know how {metric.name} varies from row to row, but this accumulator "
            "keeps no scores; create it without ranking=False, or choose a metric such as accuracy"
        )
    if named.average == "samples":
        return dataclasses.replace(named, average="micro")
    if named.has_influence:
        return named
    if "max_fpr" in named.options and named.options["max_fpr"] > 0:
        return dataclasses.replace(named, metric=METRICS["partial_auc"])
    return dataclasses.replace(named, metric=METRICS[metric.stand_in], options={})


def _overlap(named: NamedMetric, reference: Snapshot, independent: float) -> float:
    """The metric's variance over that with ``independent`` labels. NaN where it is not known."""
    if named.task != "multilabel" or not named.has_interval:
        return math.nan
    with np.errstate(invalid="ignore"):  # With a row or two, the interval may have no end.
        return float(ratio(named.standard_error(reference) ** 2, independent))


class Effects(NamedTuple):
    """The moments of the effects, for each kind of row that each state has."""

    states: Ints
    kinds: Ints
    moments: Sums

    @classmethod
    def joined(cls, parts: Iterable[Effects]) -> Effects:
        """The lines of all parts, of which there may be none."""
        none = np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, MOMENT_COLUMNS))
        return cls._make(map(np.concatenate, zip(none, *parts, strict=True)))

    def regrouped(self, targets: Ints) -> tuple[Effects, Ints]:
        """With each state added to its target, and where each line has gone."""
        if not len(self.kinds):
            return self, self.states
        width = int(self.kinds.max()) + 1
        distinct, places = numbered(targets[self.states] * width + self.kinds)
        states, kinds = np.divmod(distinct, width)
        return Effects(states, kinds, summed(places, self.moments, len(distinct))), places

    def mix(self) -> Floats:
        """Each kind's share of the weight in all states."""
        weights = np.bincount(self.kinds, self.moments[:, WEIGHTS])
        return np.asarray(weights / weights.sum())

    def factors_for(self, mix: Floats) -> Floats:
        """What each line's weight must be multiplied by, for every state to have this mix.

        In ROC-AUC the positives count as much as the negatives, however many a state has of each.
        """
        weights = self.moments[:, WEIGHTS]
        of_states = np.bincount(self.states, weights)[self.states]
        return np.asarray(mix[self.kinds] * of_states / weights)

    def only(self, lines: Any) -> Effects:
        """Some of the lines."""
        return Effects._make(column[lines] for column in self)


class RowEffects:
    """How rows move a metric at a reference, which has a finite value of it.

    Attributes:
        overlap: The factor on the variance for rows that have an effect in several classes.
        depends_on_mix: Whether the metric changes with the share of each true class alone.
    """

    def __init__(self, named: NamedMetric, reference: Snapshot) -> None:
        self.named, self._settings = named, reference.settings
        self._influence, self._weight = named.influence(reference), float(reference.weight)
        self._unit = self._weight / int(reference.rows)
        width, is_multiclass = self._settings.width, self._settings.task == "multiclass"
        self._is_of_true_class = self._influence.sets == (width,)
        has_one_entry = is_multiclass and (self._influence.uses_cells or self._is_of_true_class)
        self.kind_count = SIDES * (width + 1)
        self._kinds_per_class = self.kind_count if has_one_entry else SIDES

        entries, effects = self._with_effects(self.entries(Stack.of(self._settings, [reference])))
        self._means = self._means_by(entries.kinds, entries, effects)
        classes = entries.kinds // self._kinds_per_class
        self._class_means = self._means_by(classes, entries, effects)
        between = (self._means[entries.kinds] - self._class_means[classes]) ** 2
        self.depends_on_mix = bool(entries.weights @ (between - _NO_SHARE * effects**2) > 0)
        self.overlap = 1.0
        if (class_count := len(np.unique(classes[effects != 0]))) > 1:
            moves = entries.weights / self._weight * (effects - self._class_means[classes])
            factor = _overlap(named, reference, independent=float(moves**2 @ (1 / entries.rows)))
            self.overlap = float(np.fmin(np.fmax(factor, _LEAST_OVERLAP), class_count))

    def _means_by(self, kinds: Ints, entries: Entries, effects: Floats) -> Floats:
        weights = np.bincount(kinds, entries.weights, self.kind_count)
        totals = np.bincount(kinds, entries.weights * effects, self.kind_count)
        return np.asarray(np.nan_to_num(ratio(totals, weights)))

    def entries(self, stack: Stack) -> Entries:
        """The cells or the bins that the metric is read from."""
        if "k" in self.named.options:
            return top_k_entries(stack, self.named.options["k"])
        if self._influence.uses_cells:
            return cell_entries(stack)

        def scores_in(_: Any, bins: Bins) -> tuple[Bins, Floats]:
            if self.named.metric.needs is Needs.SCORES:
                bins = resolved(bins)
                return bins, bins.means()
            return bins, bins.means().clip(-_SUREST_LOGIT, _SUREST_LOGIT)

        states = stack.snapshots()
        entries = bin_entries(states.class_bins(), true_sums(states), scores_in)
        return entries.only(entries.kinds % SIDES == YES) if self._is_of_true_class else entries

    def _with_effects(self, entries: Entries) -> tuple[Entries, Floats]:
        """Those that bear on the metric, and the effect of each on the metric's own scale."""
        influence, width = self._influence, self._settings.width
        if "k" in self.named.options:
            return entries, entries.places.astype(np.float64)
        if influence.uses_cells:
            return entries, influence.of_cells(entries.places) * self._weight
        if self._is_of_true_class:
            are_positive = np.ones(len(entries.places), bool)
            return entries, influence.of_scores(width, entries.places, are_positive) * self._weight
        if width > 1:
            used = np.flatnonzero(np.isin(entries.kinds // SIDES, influence.sets))
            entries = entries.only(used[entries.kinds[used].argsort(kind="stable")])
        classes, sides = np.divmod(entries.kinds, SIDES)
        effects, starts = np.zeros(len(sides)), classes.searchsorted(np.arange(width + 1))
        for index, own in enumerate(itertools.starmap(slice, itertools.pairwise(starts))):
            effects[own] = influence.of_scores(index, entries.places[own], sides[own] == YES)
        return entries, effects * self._weight

    def of(
        self, stack: Stack, *, by_truth: bool, entries: Callable[[Stack], Entries] | None = None
    ) -> Effects:
        """Those of each state. Unless ``by_truth``, all rows of a class are of one kind."""

        def read(block: Stack) -> Effects:
            return self._summed((entries or self.entries)(block), by_truth)

        parts, first = [], 0
        for count, effects in read_blocks(stack, lambda block: (len(block), read(block))):
            parts.append(effects._replace(states=effects.states + first))
            first += count
        return Effects.joined(parts)

    def _summed(self, entries: Entries, by_truth: bool) -> Effects:
        entries, effects = self._with_effects(entries)
        if not len(effects):
            return Effects.joined([])
        kinds = entries.kinds if by_truth else entries.kinds // self._kinds_per_class
        effects -= (self._means if by_truth else self._class_means)[kinds]
        distinct, places = numbered(entries.states * self.kind_count + kinds)
        weights, moments = entries.weights / self._unit, np.zeros((len(distinct), MOMENT_COLUMNS))
        add_moments(places, entries.rows, weights, entries.heaviness, effects, moments)
        return Effects(*np.divmod(distinct, self.kind_count), moments)
