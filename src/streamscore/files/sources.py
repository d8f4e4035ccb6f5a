"""From file names to chunks. A file's first bytes say what it is, so names and pipes are alike."""

from __future__ import annotations

import bz2
import codecs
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
from typing import Any, BinaryIO

import numpy as np
import pyarrow

from .chunk import BLOCK, Chunk, Dialect, find_columns
from .delimited import read_delimited
from .json_lines import read_json_lines

Progress = Callable[[int], object]
"""Is told how many more bytes of the file have been read."""

_HEAD = 1 << 20  # Bytes in which to find the format and the header.
_PARQUET_VALUES = 1 << 21  # Values in a chunk, so that wide files take no more memory than others.
_FEWEST_PARQUET_ROWS = 1024  # Smaller chunks would spend their time in Python.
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

    def __init__(self, source: Any, advance: Progress = lambda size: None) -> None:
        self.head: bytes = source.read(_HEAD)
        self._unread, self._source, self._advance = io.BytesIO(self.head), source, advance

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data: bytes = self._unread.read(size)
        data += bytes(self._source.read(size - len(data) if size >= 0 else None))
        self._advance(len(data))
        return data


def read_file(path: str, wanted: list[str], dialect: Dialect, advance: Progress) -> Iterator[Chunk]:
    """The wanted columns of a file, or of standard input for ``-``."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        stream: Any = _Stream(file, advance)
        seekable = path != "-" and file.seekable()
        for magic, decompress in _DECOMPRESSORS.items():
            if stream.head.startswith(magic):
                stream, seekable = _Stream(decompress(stream)), False
        start = stream.head.removeprefix(codecs.BOM_UTF8).lstrip()
        for kind, mark in _OTHERS.items():
            if re.match(mark, start):
                raise ValueError(f"this is {kind}; give CSV, TSV, JSON Lines or Parquet")
        if stream.head.startswith(b"PAR1\x15"):
            if not seekable:
                file = stack.enter_context(tempfile.TemporaryFile())  # Its index is at its end.
                shutil.copyfileobj(stream, file)
            yield from _read_parquet(file, wanted, advance)
        elif start.startswith(b"{"):
            yield from read_json_lines(stream, wanted)
        else:
            yield from read_delimited(stream, stream.head, wanted, dialect)


def _read_parquet(file: BinaryIO, wanted: list[str], advance: Progress) -> Iterator[Chunk]:
    from pyarrow import parquet

    source = parquet.ParquetFile(file, pre_buffer=False, buffer_size=BLOCK)
    present, size = source.schema_arrow.names, os.fstat(file.fileno()).st_size
    names = {name: present[position] for name, position in find_columns(wanted, present).items()}
    start, step = 1, max(_FEWEST_PARQUET_ROWS, _PARQUET_VALUES // len(source.schema))
    for batch in source.iter_batches(step, columns=list(set(names.values())), use_threads=False):
        rows = np.arange(start, start + len(batch))
        yield Chunk({name: batch.column(actual) for name, actual in names.items()}, rows)
        start += len(batch)
        advance(size * len(batch) // source.metadata.num_rows)


READ_ERRORS = (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError, pyarrow.ArrowException)
