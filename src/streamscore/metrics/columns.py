"""Metrics of many states at once, as columns with a line for each state."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from ..formulas.intervals import critical_value
from ..kernels.threads import share_out
from ..kernels.types import Array
from ..state.settings import Settings
from ..state.snapshot import Snapshots
from ..state.stack import Stack
from .names import NamedMetric
from .summary import POSITIVES, positive_rows

T = TypeVar("T")
Columns = dict[str, Array]

_WORTH_READING = 1 << 16
"""The cells and bins beside which a formula's calls cost little."""


def read_columns(
    stacks: Iterable[Stack], read: Callable[[Snapshots], Mapping[str, Array]]
) -> Columns:
    """What ``read`` finds, for all states of one or more stacks. It sees a block at a time."""
    blocks = [
        columns
        for stack in stacks
        for columns in read_blocks(stack, lambda block: read(block.snapshots()))
    ]
    in_all = [name for name in blocks[0] if all(name in block for block in blocks)]
    return {name: np.concatenate([block[name] for block in blocks]) for name in in_all}


def read_blocks(stack: Stack, read: Callable[[Stack], T]) -> Iterator[T]:
    """What ``read`` finds in each block of states, in their order."""
    blocks = list(stack.blocks())

    def work(part: slice) -> list[T]:
        return [read(blocks[index]) for index in range(part.start, part.stop)]

    return itertools.chain.from_iterable(share_out(work, len(blocks), least=1))


def gathered(settings: Settings, stacks: Iterable[Stack]) -> Iterator[Stack]:
    """The same states in at least one stack, with small ones joined."""
    small, size = [], 0
    for stack in stacks:
        small.append(stack)
        size += stack.size()
        if size >= _WORTH_READING:
            yield Stack.joined(settings, small)
            small, size = [], 0
    yield Stack.joined(settings, small)


def metric_columns(
    settings: Settings, stacks: Iterable[Stack], names: Sequence[str], level: float | None
) -> Columns:
    """The rows and each metric, then with a ``level`` the intervals of those that have one."""
    metrics = {name: NamedMetric.parse(name, settings) for name in names if name != POSITIVES}

    def read(states: Snapshots) -> Columns:
        columns = {"rows": states.rows}
        if POSITIVES in names:
            columns[POSITIVES] = positive_rows(states).astype(np.int64)
        columns |= {name: metric.read(states) for name, metric in metrics.items()}
        for name, metric in metrics.items():
            if level is not None and metric.has_interval:
                lower, upper = metric.interval(states, critical_value(level))
                columns |= {f"{name}_ci_lower": lower, f"{name}_ci_upper": upper}
        return columns

    return read_columns(gathered(settings, stacks), read)
