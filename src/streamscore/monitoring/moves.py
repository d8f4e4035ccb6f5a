"""The cuts in some series at which the metric itself moved, and its values on either side."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..formulas.evidence import deviations, summed
from ..formulas.intervals import critical_value
from ..kernels.types import Array, Floats, Ints
from ..metrics.columns import Columns, read_columns
from ..metrics.metric import Needs
from ..metrics.names import NamedMetric
from ..state.snapshot import Snapshots
from ..state.stack import Stack
from ..state.store import Run
from .cuts import Series, find_cuts


class Moves(NamedTuple):
    """Each has a level before it and one after it, in one series."""

    owners: Ints
    starts: Ints
    periods: Ints
    stops: Ints
    """The first period of the old level, that of the new one, and the one after its last."""
    before: Floats
    after: Floats
    rows: Ints
    weights: Floats
    """The rows at the new level, and the weight by which the move is ranked."""
    deviations: Floats
    p_values: Floats
    wobble: Floats

    def only(self, chosen: Array) -> Moves:
        """Some of them."""
        return Moves._make(column[chosen] for column in self)

    def plus(self, other: Moves) -> Moves:
        """Those of both."""
        return Moves._make(map(np.concatenate, zip(self, other, strict=True)))


class Levels(NamedTuple):
    """The rows behind some series."""

    named: NamedMetric
    rises_with_effects: bool
    """False where the effects are those of another metric, which goes the other way."""
    stack: Stack
    cell_of_state: Ints
    series: Series

    def moves(self, share: float, chance: float) -> Moves:
        """The ``find_cuts`` that the metric bears out. The levels around any other are joined."""
        cuts, evidence = find_cuts(self.series, share, chance), self.series.whole_evidence
        z = critical_value(1 - share * chance / max(len(cuts.cells), 1))
        while True:
            parts = cuts.parts(self.series.owners)
            new = parts[cuts.cells]
            before, after = self._read(parts, new, z)
            if self.named.metric.needs is Needs.SCORES and self.named.has_interval:
                # Effects also move when all scores shift, which leaves the ranking as it was.
                holds = _lie_apart(before, after, cuts.wobble)
            else:
                levels = summed(parts, evidence, int(parts[-1]) + 1)
                rise = deviations(levels[new], levels[new - 1])
                rise = rise if self.rises_with_effects else -rise
                with np.errstate(invalid="ignore"):  # A loss may be infinite.
                    holds = (after["value"] - before["value"]) * rise > 0
            if holds.all():
                break
            cuts = cuts.only(holds)
        periods = self.series.periods
        return Moves(
            self.series.owners[cuts.cells],
            periods[parts.searchsorted(new - 1)],
            periods[cuts.cells],
            periods[parts.searchsorted(new, "right") - 1] + 1,
            before["value"],
            after["value"],
            after["rows"],
            after["weight"],
            cuts.deviations,
            cuts.p_values,
            cuts.wobble,
        )

    def _read(self, parts: Ints, new: Ints, z: float) -> tuple[Columns, Columns]:
        """The figures of the parts before these, and of these."""
        named, part_of_state = self.named, parts[self.cell_of_state]
        states = np.flatnonzero(np.isin(part_of_state, [new - 1, new]))
        slots, stack, _ = Run.of(part_of_state[states], self.stack, states)

        def read(levels: Snapshots) -> Columns:
            columns = {"value": named.read(levels), "rows": levels.rows, "weight": levels.weight}
            if named.metric.needs is Needs.SCORES and named.has_interval:
                columns["lower"], columns["upper"] = named.interval(levels, z)
            return columns

        columns, at = read_columns([stack], read), slots.searchsorted(new)
        return {n: c[at - 1] for n, c in columns.items()}, {n: c[at] for n, c in columns.items()}


def _lie_apart(before: Columns, after: Columns, wobble: Floats) -> Array:
    """Whether the interval of the difference leaves 0 out, by Newcombe's (1998) method."""
    gap = after["value"] - before["value"]
    room_to_rise = np.hypot(before["upper"] - before["value"], after["value"] - after["lower"])
    room_to_fall = np.hypot(before["value"] - before["lower"], after["upper"] - after["value"])
    return np.asarray(abs(gap) > np.where(gap > 0, room_to_rise, room_to_fall) * np.sqrt(wobble))
