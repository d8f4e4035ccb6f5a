"""Whether a change belongs to a few groups or to all of them, so that it is told once."""

from __future__ import annotations

import numpy as np

from ..formulas.confusion import ratio
from ..formulas.evidence import deviations, levels, scaled, summed, variances
from ..kernels.contrasts import EVIDENCE_COLUMNS, EXPOSURE, SURPLUS
from ..kernels.types import Array, Ints, Sums
from .cuts import Series
from .moves import Moves

_CLEAR_DEVIATIONS = 3.0
"""These are asked of a few changes that are already found, so they need no further correction."""
_SHARED_DEVIATIONS = 2.0
"""The other groups' move explains a group's only if it is at least this sure."""
_MOST_OF_SHARED = 2.0
"""One cause hits some groups harder than others. Up to this many times as hard is no news."""


class Attribution:
    """The evidence of each group in each period, beside all of that group's own rows."""

    def __init__(self, series: Series) -> None:
        self._owners, self._periods = series.owners, series.periods
        self._evidence = series.whole_evidence
        self._period_count = int(series.periods.max()) + 1

    def own_moves(self, of_groups: Moves, overall: Moves) -> Moves:
        """The groups' moves, but for those that go along with the other groups'."""
        if not len(of_groups.owners):
            return of_groups
        sizes = np.bincount(self._owners, self._evidence[:, EXPOSURE])
        # No group counts for more than the median one, or a few large ones would pass for all.
        factors = np.nan_to_num(ratio(np.minimum(sizes, np.median(sizes[sizes > 0])), sizes))
        weighted = scaled(self._evidence, factors[self._owners])
        by_period = summed(self._periods, weighted, self._period_count)
        own = self._around_own(of_groups)
        others = [
            everyone - scaled(mine, factors[of_groups.owners])
            for everyone, mine in zip(_around(by_period, of_groups), own, strict=True)
        ]
        gap, shared = levels(own[1]) - levels(own[0]), levels(others[1]) - levels(others[0])
        error = np.sqrt((variances(own[0]) + variances(own[1])) * of_groups.wobble)
        goes_along = (
            (deviations(others[1], others[0]) * np.sign(gap) > _SHARED_DEVIATIONS)
            & (abs(gap) < _MOST_OF_SHARED * abs(shared) + _CLEAR_DEVIATIONS * error)
            & _spans(of_groups, overall.periods).any(axis=1)
        )
        return of_groups.only(~goes_along)

    def _around_own(self, moves: Moves) -> tuple[Sums, Sums]:
        """The evidence of each move's group, before it and after it."""
        places = self._owners * self._period_count + self._periods
        starts, cuts, stops = (
            places.searchsorted(moves.owners * self._period_count + periods)
            for periods in (moves.starts, moves.periods, moves.stops)
        )
        return _around(self._evidence, moves._replace(starts=starts, periods=cuts, stops=stops))

    def unexplained(self, overall: Moves, of_groups: Moves) -> Moves:
        """The overall moves that show without the groups that moved, weighted by what is left."""
        shares = np.ones(len(overall.periods))
        for at, is_near in enumerate(_spans(of_groups, overall.periods).T):
            if is_near.any():
                is_still = ~np.isin(self._owners, of_groups.owners[is_near])
                shares[at] = self._share_in(is_still, overall.only(np.array([at])))
        return overall._replace(weights=overall.weights * shares).only(shares > 0)

    def _share_in(self, cells: Array, move: Moves) -> float:
        """How much of one overall move lies in some cells, or 0 if chance could explain that."""

        def around(chosen: Array | slice) -> tuple[Sums, Sums]:
            by_period = summed(self._periods[chosen], self._evidence[chosen], self._period_count)
            return _around(by_period, move)

        (before, after), (all_before, all_after) = around(cells), around(slice(None))
        z = deviations(after, before) * np.sign(deviations(all_after, all_before))
        if z.item() <= _CLEAR_DEVIATIONS * np.sqrt(move.wobble.item()):
            return 0.0
        return float(np.fmin(abs(ratio(after - before, all_after - all_before)[0, SURPLUS]), 1.0))


def _around(by_period: Sums, moves: Moves) -> tuple[Sums, Sums]:
    """The evidence of the periods before each move, and of those after it."""
    running = np.vstack([np.zeros(EVIDENCE_COLUMNS), by_period.cumsum(axis=0)])
    starts, cuts, stops = running[moves.starts], running[moves.periods], running[moves.stops]
    return cuts - starts, stops - cuts


def _spans(moves: Moves, periods: Ints) -> Array:
    """For each move and each of these periods, whether the move's two levels reach over it."""
    return np.asarray((moves.starts[:, None] < periods) & (periods < moves.stops[:, None]))
