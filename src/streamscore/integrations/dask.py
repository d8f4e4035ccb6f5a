"""Scores a Dask DataFrame, or Dask arrays, where the rows are."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from .. import merge
from ..extras import needs
from ._columns import Columns, Name, Names, Outputs, Template, maker_for_workers

with needs("dask"):
    import numpy as np
    from dask.delayed import delayed

_FAN_IN = 8


def evaluate(
    data: Any,
    template: Template,
    *,
    label: Names,
    score: Outputs = None,
    pred: Outputs = None,
    weight: Name | None = None,
    by: Names | None = None,
    time: Name | None = None,
    cluster: Names | None = None,
) -> Any:
    """Score each partition on its worker and merge the states as a tree.

    Args:
        data: A Dask DataFrame, or a dict of Dask arrays by name.
        template: An accumulator with the settings to use, or with ``time`` a ``Monitor``. It is
            not changed, and its rows are left out.
        label, score, pred, weight: Column names. A list names a column per class.
        by: One or more columns to group by.
        time: The column of times, in any form that ``Monitor.update`` takes.
        cluster: One or more columns that say whose each row is, if several rows may share one.

    Returns:
        An accumulator, or with ``by`` a ``Grouped`` mapping of them. With ``time``, a ``Monitor``.
        If ``score`` or ``pred`` is a dict from models' names to their columns, a ``Comparison``.
        Otherwise, with ``cluster``, a ``Clustered``.
    """
    columns = Columns(label, score, pred, weight, by, time, cluster)
    names = columns.names(data.keys() if isinstance(data, Mapping) else data.columns)
    parts = _blocks(data, names) if isinstance(data, Mapping) else data[names].to_delayed()
    result = columns.start(template)
    score_part = functools.partial(_score, maker_for_workers(result), columns)
    scorer = delayed(score_part, name="streamscore")
    states = [scorer(part) for part in parts]
    while len(states) > 1:
        # merge leaves its inputs as they are, so a task that is retried counts nothing twice.
        states = [delayed(merge)(states[i : i + _FAN_IN]) for i in range(0, len(states), _FAN_IN)]
    return result.merge(states[0].compute())


def _blocks(arrays: Mapping[Name, Any], names: list[Name]) -> list[dict[Name, Any]]:
    """The arrays, cut into the same runs of whole rows."""
    import dask.array

    chosen = [dask.array.asarray(arrays[name]) for name in names]  # type: ignore[no-untyped-call]
    rows = max(chosen, key=lambda array: array.numblocks[0]).chunks[0]
    first = {} if np.isnan(rows).any() else {0: rows}
    if first and len({array.shape[0] for array in chosen}) > 1:
        raise ValueError(f"the arrays differ in length: {[array.shape for array in chosen]}")
    cut = [array.rechunk(first | dict.fromkeys(range(1, array.ndim), -1)) for array in chosen]
    blocks = zip(*(array.to_delayed().ravel() for array in cut), strict=True)
    return [dict(zip(names, block, strict=True)) for block in blocks]


def _score(make_empty: Callable[[], Any], columns: Columns, part: Any) -> Any:
    def select(names: Any) -> Any:
        if isinstance(names, list) and isinstance(part, dict):
            return {name: part[name] for name in names}
        return part[names]

    return columns.add(make_empty(), select)
