"""From file names to chunks. A file's first bytes say what it is, so names and pipes are alike."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow

from .chunk import SHOWN, Chunk, Dialect, EmptyFile, Progress
from .columns import Wanted, fold_name
from .delimited import read_delimited
from .folders import partition_values
from .json_lines import read_json_lines

READ_ERRORS = (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError, pyarrow.ArrowException)

_HEAD = 1 << 20  # Bytes in which to find the format and the header.
# An object, perhaps below a comment. A row of CSV may start with {0.1,0.9}.
_JSON_LINES = re.compile(r"\s*(?:(?://|```|#(?!.*[,\t])).*\n\s*)*\{(?![\d.+-])")
_HADOOP_CODECS = (".snappy", ".deflate", ".lz4")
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
    "an ORC file": rb"(?s)ORC.{0,30}[\0\2-\10]",
    "an Avro file": rb"Obj\x01",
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


def read_file(path: str, wanted: Wanted, dialect: Dialect, advance: Progress) -> Iterator[Chunk]:
    """The wanted columns of a file, or of standard input for ``-``.

    One that the file lacks may be in its path, as in ``country=fr/part-0.csv``.
    """
    partitions = {fold_name(key): value for key, value in partition_values(path).items()}
    in_path = [name for name in wanted.required if fold_name(name) in partitions]
    required = [name for name in wanted.required if name not in in_path]
    in_file = wanted._replace(required=required, optional=[*in_path, *wanted.optional])
    for chunk in _read(path, in_file, dialect, advance):
        for name in in_path:
            value = pyarrow.scalar(partitions[fold_name(name)], pyarrow.string())
            chunk.columns.setdefault(name, pyarrow.repeat(value, len(chunk.rows)))
        yield chunk


def _read(path: str, wanted: Wanted, dialect: Dialect, advance: Progress) -> Iterator[Chunk]:
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        stream = _Stream(file, advance)
        seekable = path != "-" and file.seekable()
        for magic, decompress in _DECOMPRESSORS.items():
            if stream.head.startswith(magic):
                stream, seekable = _Stream(decompress(stream)), False
        for kind, mark in _OTHERS.items():
            if re.match(mark, stream.head):
                raise ValueError(f"this is {kind}; give CSV, TSV, JSON Lines or Parquet")
        if stream.head.startswith(b"PAR1\x15"):
            from .parquet import read_parquet

            if not seekable:
                file = stack.enter_context(tempfile.TemporaryFile())  # Its index is at its end.
                shutil.copyfileobj(stream, file)
            yield from read_parquet(file, wanted, advance)
        elif path.endswith(_HADOOP_CODECS):
            raise ValueError("this compression cannot be read; write gzip, bzip2, xz or zstd")
        else:
            yield from _read_text(stream, wanted, dialect)


def _read_text(stream: Any, wanted: Wanted, dialect: Dialect) -> Iterator[Chunk]:
    if codecs.lookup(dialect.encoding).name != "utf-8":
        source = pyarrow.PythonFile(stream, "r")
        stream = _Stream(pyarrow.transcoding_input_stream(source, dialect.encoding, "utf-8"))
    head = stream.head.decode("utf-8-sig", "replace")
    if not head.strip():
        raise EmptyFile("the file is empty")
    if "\0" in head[:SHOWN]:
        raise ValueError(
            f"this is not {dialect.encoding} text; if it is UTF-16, pass --encoding utf-16"
        )
    if re.match(r"\s*\[\s*\{", head):
        raise ValueError("this is a JSON array; write an object on each line, as jq -c '.[]' does")
    if _JSON_LINES.match(head):
        return read_json_lines(stream, wanted)
    return read_delimited(stream, head, wanted, dialect)
