"""From file names to chunks. A file's first bytes say what it is, so names and pipes are alike."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow

from .chunk import Chunk, Dialect, find_columns
from .delimited import read_delimited
from .json_lines import read_json_lines

_HEAD = 1 << 20
_PARQUET_VALUES = 1 << 21
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pyarrow.CompressedInputStream(stream, "zstd"),
}
_OTHERS = {
    "a workbook, archive or saved state": rb"PK\x03\x04",
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
    "an Arrow or Feather file": rb"ARROW1\0",
    "a JSON array": rb"\[\s*\{",
}


class _Stream(io.RawIOBase):
    """A stream whose ``head`` can be looked at and is still read, and which reports progress."""

    def __init__(self, source: Any, advance: Callable[[int], object] = int) -> None:
        self.head: bytes = source.read(_HEAD)
        self._unread, self._source, self._advance = io.BytesIO(self.head), source, advance

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data: bytes = self._unread.read(size)
        data += bytes(self._source.read(size - len(data) if size >= 0 else None))
        self._advance(len(data))
        return data


def read_file(
    path: str, wanted: list[str], dialect: Dialect, advance: Callable[[int], object]
) -> Iterator[Chunk]:
    """The wanted columns of a file, or of standard input for ``-``."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        stream = _Stream(file, advance)
        for magic, decompress in _DECOMPRESSORS.items():
            if stream.head.startswith(magic):
                stream = _Stream(decompress(stream))
        start = stream.head.removeprefix(b"\xef\xbb\xbf").lstrip()
        if stream.head.startswith(b"PAR1\x15"):
            if not (stream._source is file and path != "-" and file.seekable()):
                file = stack.enter_context(tempfile.TemporaryFile())  # Its index is at its end.
                shutil.copyfileobj(stream, file)
            yield from _read_parquet(file, wanted, advance)
        elif start.startswith(b"{"):
            yield from read_json_lines(stream, wanted)
        elif other := next((kind for kind, mark in _OTHERS.items() if re.match(mark, start)), None):
            raise ValueError(f"this is {other}; give CSV, TSV, JSON Lines or Parquet")
        else:
            yield from read_delimited(stream, stream.head, wanted, dialect)


def _read_parquet(
    file: Any, wanted: list[str], advance: Callable[[int], object]
) -> Iterator[Chunk]:
    from pyarrow import parquet

    source = parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
    present, size = source.schema_arrow.names, os.fstat(file.fileno()).st_size
    names = {name: present[position] for name, position in find_columns(wanted, present).items()}
    start, step = 1, max(1024, _PARQUET_VALUES // len(source.schema))
    for batch in source.iter_batches(step, columns=list(set(names.values())), use_threads=False):
        rows = np.arange(start, start + len(batch))
        yield Chunk({name: batch.column(actual) for name, actual in names.items()}, rows)
        start += len(batch)
        advance(size * len(batch) // source.metadata.num_rows)


READ_ERRORS = (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError, pyarrow.ArrowException)
