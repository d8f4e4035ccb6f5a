"""The times at which a metric moved beyond chance, in a group or in all rows."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ..accumulators.sentences import counted_rows, title_of, told_apart
from ..formulas.evidence import beyond_chance
from ..formulas.intervals import critical_value
from ..inputs.keys import Key, as_key, group_names, keys_at
from ..inputs.roster import UNGROUPED
from ..inputs.times import as_datetime
from ..inputs.vocabulary import Vocabulary
from ..kernels.types import Ints
from ..metrics.effects import Effects, RowEffects, tested_by
from ..metrics.names import NamedMetric
from ..state.counting import numbered
from ..state.settings import Settings
from ..state.stack import Stack
from .attribution import Attribution
from .calendar import DAY
from .cuts import Series
from .history import Lines
from .moves import Levels, Moves
from .panes import Panes
from .references import at_like_base_rates, at_the_total

_OVERALL_SHARE = 1 / 3
"""Of the false findings that ``level`` allows, all rows get this share, and the groups the rest."""


@dataclasses.dataclass(frozen=True)
class Change:
    """A metric's move to a new level. ``str`` gives it as a sentence.

    Attributes:
        group: The group that moved, or for all rows that were asked about, the ``group`` argument.
        time: The start of the first period at the new level, in UTC.
        end: The end of the last period at that level.
        before, after: The metric of all rows at the old level, and of all at the new one.
        p_value: It allows for the number of groups and times.
        rows: The rows at the new level.
    """

    group: Any
    metric: str
    time: np.datetime64
    end: np.datetime64
    before: float
    after: float
    p_value: float
    rows: int
    is_worse: bool
    sentence: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self.sentence


class _Cells(NamedTuple):
    """A state for each period and group that has rows."""

    stack: Stack
    periods: Ints
    groups: Ints


class ChangeSearch:
    """The rows of one moment. Make it under the monitor's lock; ``changes`` then needs none."""

    def __init__(
        self, settings: Settings, panes: Panes, vocabulary: Vocabulary, lines: Lines, group: Any
    ) -> None:
        self._settings, self._panes, self._lines = settings, panes.frozen(), lines
        self._keys: list[Any] = list(vocabulary.groups.keys)
        self._numbers = None if group is None else np.array(vocabulary.numbers_of(group), np.int64)
        # The key that stands for all the chosen rows.
        self._keys[UNGROUPED] = group if as_key(group) is None else as_key(group)
        if self._numbers is not None and len(self._numbers) == 1:
            self._keys[UNGROUPED] = self._keys[self._numbers.item()]

    def _cells(self) -> _Cells:
        stacks, groups = [], [np.empty(0, np.int64)]
        for span in self._lines.spans:
            run = self._panes.by_group(span)
            states = np.arange(len(run.slots)) if self._numbers is None else run.at(self._numbers)
            stacks.append(run.stack.reordered(states))
            groups.append(run.slots[states])
        periods = np.arange(len(stacks)).repeat([len(stack) for stack in stacks])
        return _Cells(Stack.joined(self._settings, stacks), periods, np.concatenate(groups))

    def changes(self, name: str, level: float) -> list[Change]:
        """Those for the worse first, and among them the one that matters most."""
        named = NamedMetric.parse(name, self._settings)
        critical_value(level)  # It refuses a wrong one, even where there are no rows.
        tested, cells = tested_by(named, self._settings), self._cells()
        if (rows := at_the_total(tested, cells.stack)) is None:
            return []
        moves = _moves(named, rows, cells, chance=1 - level)
        gains = named.merit(moves.after) - named.merit(moves.before)
        impacts = beyond_chance(gains, moves.deviations) * moves.weights
        return self._described(moves.only(np.lexsort((-impacts, gains > 0))), name, named)

    def _described(self, moves: Moves, name: str, named: NamedMetric) -> list[Change]:
        times = self._lines.columns()
        keys = keys_at(self._keys, moves.owners)
        names = group_names(key for key in keys if isinstance(key, int | str | tuple))
        is_worse, changes = named.merit(moves.after) < named.merit(moves.before), []
        for at, key in enumerate(keys):
            before, after, rows = float(moves.before[at]), float(moves.after[at]), moves.rows[at]
            before_text, after_text = told_apart(before, after)
            sentence = (
                f"{title_of(name, named)} {'fell' if after < before else 'rose'} from "
                f"{before_text} to {after_text} {_where(key, names)} "
                f"{self._when(moves.periods[at])} ({counted_rows(rows)})."
            )
            time, end = times["start"][moves.periods[at]], times["end"][moves.stops[at] - 1]
            figures = before, after, float(moves.p_values[at]), int(rows), bool(is_worse[at])
            changes.append(Change(key, name, time, end, *figures, sentence))
        return changes

    def _when(self, period: int) -> str:
        """In the monitor's zone, and as a date alone if periods are whole days."""
        grid, span = self._lines.grid, self._lines.spans[period]
        time = as_datetime(span.start * grid.step)
        if grid.calendar:
            time = grid.calendar.local_time(span.start)
        if self._lines.are_days or (not grid.zone and len(span) * grid.step % DAY == 0):
            return f"on {time.date().isoformat()}"
        digits = "auto" if time.second or time.microsecond else "minutes"
        return f"at {time.replace(tzinfo=None).isoformat(' ', digits)} {time.tzname()}"


def _where(key: Any, names: dict[Key, str]) -> str:
    if key is None:
        return "overall"
    if isinstance(key, int | str | tuple):
        return f"in group {names[key]}"
    return "where " + " and ".join(f"{part} is {value}" for part, value in key.items())


def _moves(named: NamedMetric, rows: RowEffects, cells: _Cells, chance: float) -> Moves:
    """Those of the groups, and those of all rows, whose owner is ``UNGROUPED``."""
    effects = rows.of(cells.stack, by_truth=not rows.depends_on_mix)
    mix = None if rows.depends_on_mix else effects.mix()
    period_count = int(cells.periods[-1]) + 1
    rises_with_effects = named.higher_is_better == rows.named.higher_is_better

    def levels_of(owners: Ints, effects: Effects) -> Levels:
        places, cell_of_state = numbered(owners * period_count + cells.periods)
        of_cells, _ = effects.regrouped(cell_of_state)
        series = Series(*np.divmod(places, period_count), of_cells, rows.overlap, mix)
        return Levels(named, rises_with_effects, cells.stack, cell_of_state, series)

    all_rows = levels_of(np.full(len(cells.stack), UNGROUPED), effects)
    if (cells.groups == cells.groups[0]).all():
        return all_rows.moves(1.0, chance)
    overall, groups = all_rows.moves(_OVERALL_SHARE, chance), levels_of(cells.groups, effects)
    attribution = Attribution(groups.series)  # It needs all groups' effects on one scale.
    if rows.depends_on_mix and named.task == "binary":
        groups = levels_of(cells.groups, at_like_base_rates(rows.named, cells.stack, cells.groups))
    of_groups = groups.moves(1 - _OVERALL_SHARE, chance)
    of_groups = attribution.own_moves(of_groups.only(of_groups.owners != UNGROUPED), overall)
    return of_groups.plus(attribution.unexplained(overall, of_groups))
