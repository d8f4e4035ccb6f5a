"""The rankings of many groups, each on its own scale. See ``formulas/placements.py``."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..formulas import areas
from ..formulas.confusion import ratio
from ..formulas.intervals import effective_rows
from ..formulas.placements import MIDDLES, STEPS, placements, steps_of, typical_bins
from ..kernels.codes import NO, WEIGHT, YES
from ..kernels.types import Array, Floats
from ..state.bins import Bins
from ..state.resolved import resolved
from ..state.sets import BinSets, for_each
from ..state.snapshot import Snapshot
from ..state.stack import Stack
from .columns import read_blocks
from .entries import SIDES, Entries, bin_entries
from .names import NamedMetric
from .reading import Averaging, true_sums


class OwnScale:
    """Each class's placements in some groups, or for a micro average those of all together."""

    def __init__(self, named: NamedMetric, groups: Stack) -> None:
        self._named = named
        ordered, positives = np.sum(list(read_blocks(groups, self._ordered_positives)), axis=0)
        self._usual = np.nan_to_num(ratio(ordered, positives))

    def _sets(self, groups: Stack) -> tuple[BinSets, Floats]:
        """The bins, and each kind of sum by group, set and truth."""
        states, named = groups.snapshots(), self._named
        over, sums = Averaging(states, named.average, named.chosen), true_sums(states)
        if named.average == "micro":
            sums = sums[..., over.included, :].sum(axis=-2, keepdims=True)
        sets = over.class_bins(named.metric)
        assert isinstance(sets, BinSets)
        return sets, sums

    def _ordered_positives(self, groups: Stack) -> Floats:
        """For each class, the groups' ROC-AUCs times their positives, and those positives."""
        sets, sums = self._sets(groups)
        aucs = for_each(sets, lambda bins: areas.roc_auc(resolved(bins)))
        positives = np.where(np.isnan(aucs), 0.0, sums[WEIGHT, ..., YES])
        return np.array([np.nansum(aucs * positives, axis=0), positives.sum(axis=0)])

    def entries(self, groups: Stack) -> Entries:
        """The rows of the sets that have both classes, with placements for scores."""
        sets, sums = self._sets(groups)
        negative_rows = np.nan_to_num(effective_rows(sums[..., NO])).ravel()

        def scores_in(indices: Any, bins: Bins) -> tuple[Bins, Floats]:
            bins, usual = resolved(bins), self._usual[indices % len(self._usual)]
            return bins, placements(bins, negative_rows[indices], usual)

        entries = bin_entries(sets, sums, scores_in)
        has_both = (sums[WEIGHT] > 0).all(axis=-1)
        entries = entries.only(has_both[entries.states, entries.kinds // SIDES])
        is_positive = entries.kinds % SIDES == YES
        entries.places[is_positive] = MIDDLES[steps_of(entries.places[is_positive])]
        if self._named.average != "micro":
            return entries
        # All classes' rows have the same effect on a micro average, so the first stands for them.
        over = Averaging(groups.snapshots(), "micro", self._named.chosen)
        return entries._replace(kinds=entries.kinds + SIDES * int(over.included.argmax()))

    def typical(self, groups: Stack) -> Snapshot:
        """All rows of these groups, ranked as they are within a group."""
        total = groups.total()
        width, score_type = total.settings.width, total.settings.score_type

        def count(block: Stack) -> Array:
            entries = self.entries(block)
            positives = entries.only(entries.kinds % SIDES == YES)
            steps = positives.kinds // SIDES * STEPS + steps_of(positives.places)
            return np.bincount(steps, positives.weights, width * STEPS).reshape(width, STEPS)

        placed = np.zeros((width, STEPS)) + sum(read_blocks(groups, count))
        if self._named.average == "micro":
            placed[:] = placed.sum(axis=0)
        sides = true_sums(total)[WEIGHT]
        bins = [typical_bins(score_type, *each) for each in zip(placed, sides, strict=True)]
        bins += total.bins[width:]
        return Snapshot(total.settings, total.facts, total.cells, tuple(bins), total.row_sums)
