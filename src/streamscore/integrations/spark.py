"""Scores a Spark DataFrame on its executors, through Arrow."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import Accumulator, from_bytes
from ..extras import needs
from ._columns import Columns

with needs("spark"):
    import pyarrow
    from pyspark.ml.functions import vector_to_array
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql import DataFrame, functions

_SCHEMA = "state binary, error string"
_FAN_IN = 16


def evaluate(
    frame: DataFrame,
    template: Accumulator,
    *,
    label: str | list[str],
    score: str | list[str] | None = None,
    pred: str | list[str] | None = None,
    weight: str | None = None,
    by: str | list[str] | None = None,
) -> Any:
    """Score each partition on its executor and merge the states as a tree.

    Args:
        frame: The rows.
        template: An accumulator with the settings to use. It is not changed.
        label, score, pred, weight: Column names. Scores for several classes are a list of
            columns, an array column or a Spark ML vector.
        by: One or more columns to group by.

    Returns:
        An accumulator, or with ``by`` a ``Grouped`` mapping of them.
    """
    columns = Columns(label, score, pred, weight, by)
    names = columns.names(frame.columns)
    # mapInArrow cannot take names with dots, so the columns travel under their numbers.
    rows = frame.select([_column(frame, n, template).alias(f"c{i}") for i, n in enumerate(names)])
    empty = columns.start(template)
    states = rows.mapInArrow(functools.partial(_score, empty, columns, names), _SCHEMA)
    partitions = rows.rdd.getNumPartitions()
    while partitions > _FAN_IN:
        partitions = math.ceil(partitions / _FAN_IN)
        states = states.repartition(partitions).mapInArrow(
            functools.partial(_merge, empty), _SCHEMA
        )
    return _merged(empty, (row.asDict() for row in states.collect()))


def _column(frame: DataFrame, name: str, template: Accumulator) -> Any:
    column = functions.col("`" + name.replace("`", "``") + "`")
    if not isinstance(frame.schema[name].dataType, VectorUDT):
        return column
    column = functions.when(column.isNotNull(), vector_to_array(column))
    settings = template.settings
    if settings.task != "binary" or settings.score_type == "probability":
        return column
    # Spark ML's rawPrediction is each class's own margin, and not two logits for a softmax.
    unfit = functions.raise_error("a binary task needs a vector of two scores per row")
    return functions.when(functions.size(column) != 2, unfit).otherwise(
        column[settings.positive_column()]
    )


def _score(empty: Any, columns: Columns, names: list[str], batches: Iterable[Any]) -> Iterator[Any]:
    def work() -> Any:
        result = empty.empty()
        for batch in batches:
            columns.add(result, functools.partial(_select, batch.rename_columns(names)))
        return result

    return _as_row(work)


def _select(batch: Any, names: str | list[str]) -> Any:
    return batch.column(names) if isinstance(names, str) else batch.select(names)


def _merge(empty: Any, batches: Iterable[Any]) -> Iterator[Any]:
    return _as_row(lambda: _merged(empty, (row for batch in batches for row in batch.to_pylist())))


def _merged(empty: Any, rows: Iterable[dict[str, Any]]) -> Any:
    total = empty.empty()
    for row in rows:
        if row["error"] is not None:
            raise ValueError(row["error"])
        total.merge(from_bytes(bytes(row["state"]), max_bytes=2**62))
    return total


def _as_row(work: Callable[[], Any]) -> Iterator[Any]:
    """Bad input travels as data. Raised, it would be retried and then buried in a Java trace."""
    try:
        row = {"state": work().to_bytes(), "error": None}
    except (ValueError, TypeError) as error:
        row = {"state": None, "error": str(error)}
    schema = pyarrow.schema({"state": pyarrow.binary(), "error": pyarrow.string()})
    yield pyarrow.RecordBatch.from_pylist([row], schema)
