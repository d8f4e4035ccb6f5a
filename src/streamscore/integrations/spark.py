"""Scores a Spark DataFrame on its executors, through Arrow."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .. import Accumulator, Clustered, Comparison, Monitor, from_bytes
from ..extras import needs
from ._columns import Columns, Outputs, Template, maker_for_workers

with needs("spark"):
    import pyarrow
    from pyspark.ml.functions import vector_to_array
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql import DataFrame, Row, functions

if TYPE_CHECKING:
    from .. import LabelJoin

_SCHEMA = "state binary, error string"
_FAN_IN = 16
"""The most states that one task, or the driver, merges."""
_QUERY_ID = "sql.streaming.queryId"
"""Spark keeps this id in the checkpoint: a restart has the same one, and a new query another."""


def evaluate(
    frame: DataFrame,
    template: Template,
    *,
    label: str | list[str],
    score: Outputs = None,
    pred: Outputs = None,
    weight: str | None = None,
    by: str | list[str] | None = None,
    time: str | None = None,
    cluster: str | list[str] | None = None,
) -> Any:
    """Score each partition on its executor and merge the states as a tree.

    Args:
        frame: The rows.
        template: An accumulator with the settings to use, or with ``time`` a ``Monitor``. It is
            not changed, and its rows are left out.
        label, score, pred, weight: Column names. Scores for several classes are a list of
            columns, an array column or a Spark ML vector.
        by: One or more columns to group by.
        time: The column of times, in any form that ``Monitor.update`` takes.
        cluster: One or more columns that say whose each row is, if several rows may share one.

    Returns:
        An accumulator, or with ``by`` a ``Grouped`` mapping of them. With ``time``, a ``Monitor``.
        If ``score`` or ``pred`` is a dict from models' names to their columns, a ``Comparison``.
        Otherwise, with ``cluster``, a ``Clustered``.
    """
    columns = Columns(label, score, pred, weight, by, time, cluster)
    names = columns.names(frame.columns)
    result = columns.start(template)
    metrics = template.template if isinstance(template, Monitor) else template
    # mapInArrow cannot take names with dots, so the columns travel under their numbers.
    rows = frame.select([_column(frame, n, metrics).alias(f"c{i}") for i, n in enumerate(names)])
    score_part = functools.partial(_score, maker_for_workers(result), columns, names)
    # Making an RDD runs the shuffles of an adaptive plan. Only that very RDD reuses them.
    states = rows.mapInArrow(score_part, _SCHEMA).rdd
    depth = math.ceil(math.log(max(states.getNumPartitions(), _FAN_IN), _FAN_IN))
    total = states.map(_opened).treeAggregate(result.empty(), _merged, _merged, depth)
    if isinstance(total, str):
        raise ValueError(total)
    return result.merge(total)


def log_batches(
    join: LabelJoin[Any],
    *,
    label: str | list[str],
    score: str | list[str] | None = None,
    pred: str | list[str] | None = None,
    weight: str | None = None,
    by: str | list[str] | None = None,
    time: str,
    name: str = "spark",
) -> Callable[[DataFrame, int], None]:
    """A function for ``foreachBatch``, which counts each micro-batch in a label join once.

    A batch is known by its query's id and its own, so a retry or a restart from the same
    checkpoint adds nothing, provided that it comes within the join's ``wait``.

    Args:
        join: Where the rows are counted, with its settings. Only the driver uses it.
        label, score, pred, weight, by, time: Column names, as for ``evaluate``.
        name: Tells apart several of these functions that log to one join from one query.
    """

    def log(frame: DataFrame, batch_id: int) -> None:
        query_id = frame.sparkSession.sparkContext.getLocalProperty(_QUERY_ID)
        if query_id is None:
            raise ValueError(
                "this is not the thread of a streaming query; pass the function to foreachBatch, "
                "or for other frames pass the result of evaluate to join.log_monitor"
            )
        monitor = evaluate(
            frame,
            join.empty_monitor(),
            label=label,
            score=score,
            pred=pred,
            weight=weight,
            by=by,
            time=time,
        )
        if monitor.rows:
            join.log_monitor(f"{name}/{query_id}/{batch_id}", monitor)

    return log


def _column(
    frame: DataFrame, name: str, template: Accumulator | Comparison[Any] | Clustered[Any]
) -> Any:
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


def _score(
    make_empty: Callable[[], Any], columns: Columns, names: list[str], batches: Iterable[Any]
) -> Iterator[Any]:
    """Bad input travels as data. Raised, it would be retried and then buried in a Java trace."""
    result = make_empty()
    try:
        for batch in batches:
            columns.add(result, functools.partial(_select, batch.rename_columns(names)))
        row = {"state": result.to_bytes(), "error": None}
    except (ValueError, TypeError) as error:
        row = {"state": None, "error": str(error)}
    schema = pyarrow.schema({"state": pyarrow.binary(), "error": pyarrow.string()})
    yield pyarrow.RecordBatch.from_pylist([row], schema)


def _select(batch: Any, names: str | list[str]) -> Any:
    return batch.column(names) if isinstance(names, str) else batch.select(names)


def _opened(row: Row) -> Any:
    """A partition's state, or the text of its error."""
    return from_bytes(bytes(row.state), max_bytes=2**62) if row.error is None else row.error


def _merged(total: Any, part: Any) -> Any:
    """Both states as one, or the text of the first error."""
    if isinstance(total, str):
        return total
    try:
        return part if isinstance(part, str) else total.merge(part)
    except (ValueError, TypeError) as error:
        return str(error)
