"""How far in time a monitor's rows have come, judged so that a few wrong times mislead nobody."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterable, Mapping

import numpy as np

from ..kernels.types import Ints

_TIMES_KEPT = 16
"""Panes are retired for good, so it takes this many distinct times to vouch for it."""
_WITNESSES = 3
"""So many distinct times close together show that a log has really gone on after a long gap."""
_LEAP = 20
"""A gap of this many usual ones is a leap. Among random arrivals, one in a million is so long."""
_FEW_ROWS = 64
"""So few are counted sooner by Python than by NumPy."""


class Progress:
    """The newest distinct times, in microseconds, and what follows from them. Never changed.

    They do not depend on the order of the rows or on how those were shared between replicas.

    Args:
        short_gap: A gap up to this long is never in doubt.
        rows_at: The number of rows at each time.
        live_from: The time from which on rows were recent by the wall clock, once one has been.
    """

    def __init__(
        self, short_gap: int, rows_at: Mapping[int, int], live_from: int | None = None
    ) -> None:
        self._short_gap, self.live_from = short_gap, live_from
        self._times = times = sorted(rows_at)[-_TIMES_KEPT:]
        self.rows_at = {time: rows_at[time] for time in times}
        self.latest: int | None = None
        """The latest time that does not look like a stray. Later rows may take it back."""
        self.confirmed: int | None = None
        """A time that the rows have surely reached. It never goes back."""
        self.is_live = False
        """Whether the latest time is recent, or so many are that they cannot all be strays."""
        if not times:
            return
        is_one_run = times[-1] - times[0] <= short_gap
        self.latest = times[-1] if is_one_run else self._latest_believed()
        if len(times) == _TIMES_KEPT:
            self.confirmed = times[-1] if is_one_run else _runs(times, short_gap)[0][-1]
        if live_from is not None:
            witnessed = times[-_WITNESSES] if len(times) >= _WITNESSES else self.latest
            self.is_live = max(self.latest, witnessed) >= live_from

    def _latest_believed(self) -> int:
        """The end of the last run of times that has enough witnesses, or as many as any has."""
        times = self._times
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        if len(gaps) == 1:  # It is the usual gap then, so only the rows can tell.
            earlier_rows, later_rows = self.rows_at.values()
            return times[0] if earlier_rows >= _LEAP * later_rows else times[1]
        runs = _runs(times, max(self._short_gap, _LEAP * statistics.median_low(gaps)))
        enough = min(_WITNESSES, max(map(len, runs)))
        return max(run[-1] for run in runs if len(run) >= enough)

    def after(self, times: Ints, live_from: int | None) -> Progress:
        """With rows at these times too."""
        if len(times) > _FEW_ROWS:
            # Rows mostly come in order, so the last few rule out nearly all others without a sort.
            known = sorted({*self._times, *times[-_TIMES_KEPT:].tolist()})
            if len(known) >= _TIMES_KEPT:
                times = times[times >= known[-_TIMES_KEPT]]
        if len(times) <= _FEW_ROWS:
            return self.merged(zip(times.tolist(), itertools.repeat(1)), live_from)
        newest, rows = (a[-_TIMES_KEPT:].tolist() for a in np.unique(times, return_counts=True))
        return self.merged(zip(newest, rows, strict=True), live_from)

    def merged(self, newest: Iterable[tuple[int, int]], live_from: int | None) -> Progress:
        """With so many more rows at each of these times."""
        rows_at = self.rows_at.copy()
        for time, rows in newest:
            rows_at[time] = rows_at.get(time, 0) + rows
        if live_from is None or (self.live_from is not None and self.live_from < live_from):
            live_from = self.live_from
        return Progress(self._short_gap, rows_at, live_from)


def _runs(times: list[int], longest_gap: int) -> list[list[int]]:
    """Ascending times, split wherever a gap is longer."""
    runs = [times[:1]]
    for earlier, later in itertools.pairwise(times):
        if later - earlier > longest_gap:
            runs.append([])
        runs[-1].append(later)
    return runs
