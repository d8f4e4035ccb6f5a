"""Parquet, a bounded number of values at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from pyarrow import parquet

from .chunk import BLOCK, Chunk, Progress
from .columns import Wanted, find_columns, take_columns

_VALUES = 1 << 21  # In a chunk, so that wide rows and long lists take no more memory than others.
_FEWEST_ROWS = 256  # Smaller chunks would spend their time in Python.


def read_parquet(file: BinaryIO, wanted: Wanted, advance: Progress) -> Iterator[Chunk]:
    """Chunks of a file that can seek."""
    source = parquet.ParquetFile(file, pre_buffer=False, buffer_size=BLOCK)
    total, size = source.metadata.num_rows, os.fstat(file.fileno()).st_size
    if not total:
        return
    present = source.schema_arrow.names
    names = {present[place.position] for place in find_columns(wanted, present).values()}
    start, step = 1, _rows_per_chunk(source.metadata)
    for batch in source.iter_batches(step, columns=list(names), use_threads=False):
        yield Chunk(take_columns(wanted, batch), np.arange(start, start + len(batch)))
        start += len(batch)
        advance(size * len(batch) // total)


def _rows_per_chunk(metadata: parquet.FileMetaData) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    group = next(group for group in groups if group.num_rows)
    values = sum(group.column(i).num_values for i in range(group.num_columns))
    return int(max(_FEWEST_ROWS, _VALUES * group.num_rows // values))
