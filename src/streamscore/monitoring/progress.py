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
        self.latest = self._latest_believed() if times else None
        """The latest time that does not look like a stray. Later rows may take it back."""
        self.confirmed = _runs(times, short_gap)[0][-1] if len(times) == _TIMES_KEPT else None
        """A time that the rows have surely reached. It never goes back."""
        self.is_live = live_from is not None and any(
            time is not None and time >= live_from
            for time in (self.latest, *times[-_WITNESSES : 1 - _WITNESSES])
        )
        """Whether the latest time is recent, or so many are that they cannot all be strays."""

    def _latest_believed(self) -> int:
        """The end of the last run of times that has enough witnesses, or as many as any has."""
        times = self._times
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        if not gaps or max(gaps[1 - _WITNESSES :]) <= self._short_gap:
            return times[-1]
        if len(gaps) == 1:  # It is the usual gap then, so only the rows can tell.
            earlier_rows, later_rows = self.rows_at.values()
            return times[0] if earlier_rows >= _LEAP * later_rows else times[1]
        runs = _runs(times, max(self._short_gap, _LEAP * statistics.median_low(gaps)))
        enough = min(_WITNESSES, max(map(len, runs)))
        return max(run[-1] for run in runs if len(run) >= enough)

    def after(self, times: Ints, live_from: int | None) -> Progress:
        """With rows at these times too."""
        # Rows mostly come in order, so the last few rule out nearly all others without a sort.
        known = sorted({*self._times, *times[-_TIMES_KEPT:].tolist()})
        if len(known) >= _TIMES_KEPT:
            times = times[times >= known[-_TIMES_KEPT]]
        newest, rows = (a[-_TIMES_KEPT:].tolist() for a in np.unique(times, return_counts=True))
        return self.merged(zip(newest, rows, strict=True), live_from)

    def merged(self, newest: Iterable[tuple[int, int]], live_from: int | None) -> Progress:
        """With so many more rows at each of these times."""
        rows_at = dict(self.rows_at)
        for time, rows in newest:
            rows_at[time] = rows_at.get(time, 0) + rows
        known = (time for time in (self.live_from, live_from) if time is not None)
        return Progress(self._short_gap, rows_at, min(known, default=None))


def _runs(times: list[int], longest_gap: int) -> list[list[int]]:
    """Ascending times, split wherever a gap is longer."""
    runs = [times[:1]]
    for earlier, later in itertools.pairwise(times):
        if later - earlier > longest_gap:
            runs.append([])
        runs[-1].append(later)
    return runs
