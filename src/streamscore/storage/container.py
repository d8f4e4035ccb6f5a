"""The saved form: a ZIP archive of a JSON header and number arrays, sealed with SHA-256."""

from __future__ import annotations

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..kernels.types import Array
from .errors import StateError

VERSION = 2
_MAGIC = b"PK"
_LEAST_ALLOWANCE, _ALLOWANCE_PER_BYTE = 2 << 30, 256
"""By default, a state may unpack to this many bytes, and this many more for each that it has."""

NO_LIMIT = 1 << 62
"""For pickles and checkpoints, whose source the caller already trusts."""

_SEAL = 64
"""The hexadecimal digits of a SHA-256."""
_WORTH_DEFLATING = 128
_JSON_GROWTH = 64
"""Parsed JSON can take this many times the memory of its text."""
_HEADER = "header.json"


def allowance(data: bytes) -> int:
    """The default limit on what loading may allocate: a small file cannot ask for much."""
    return _LEAST_ALLOWANCE + _ALLOWANCE_PER_BYTE * len(data)


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array], overhead: int = 0) -> bytes:
    """Header and arrays as bytes. Equal input gives equal bytes.

    They are padded if need be, so that their allowance covers their size and that ``overhead``.
    """
    encoded = {name: _encode(values) for name, values in arrays.items()}
    layout = {name: description for name, (description, _) in encoded.items()}
    text = json.dumps({"format": "streamscore", "version": VERSION, **header, "arrays": layout})
    members = {_HEADER: text.encode()} | {name: data for name, (_, data) in encoded.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            method = zipfile.ZIP_DEFLATED if len(data) > _WORTH_DEFLATING else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=1)
        size = max(_JSON_GROWTH * len(members[_HEADER]), _array_bytes(layout), overhead)
        if (missing := (size - _LEAST_ALLOWANCE) // _ALLOWANCE_PER_BYTE - buffer.tell()) > 0:
            archive.writestr(zipfile.ZipInfo("padding"), bytes(missing))
        archive.comment = bytes(_SEAL)
    body = buffer.getbuffer()[:-_SEAL]
    return b"".join([body, _seal(body)])


@contextmanager
def unpacked(data: bytes, max_bytes: int) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """The header and arrays. Whatever goes wrong in reading them is raised as a StateError."""
    view = memoryview(data)
    check_start(view)
    if view[-_SEAL:] != _seal(view[:-_SEAL]):
        raise StateError("the checksum does not match: this is damaged, or is not a saved state")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            header_size = archive.getinfo(_HEADER).file_size
            check_size(_JSON_GROWTH * header_size, max_bytes)
            header = json.loads(_member(archive, _HEADER, header_size))
            if header["format"] != "streamscore" or header["version"] < 1:
                raise StateError("this is not a saved streamscore state")
            if header["version"] > VERSION:
                raise StateError(
                    f"this state has format version {header['version']}, and this streamscore "
                    f"reads up to {VERSION}; upgrade streamscore"
                )
            layout = header["arrays"]
            check_size(_array_bytes(layout), max_bytes)
            arrays = {name: _decode(archive, name, **entry) for name, entry in layout.items()}
        yield header, arrays
    except StateError:
        raise
    except _MALFORMED as error:
        raise StateError(f"the saved state is inconsistent: {error!r}") from error


_MALFORMED = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError),
    *(zipfile.BadZipFile, zlib.error),
)


def _array_bytes(layout: Mapping[str, Any]) -> int:
    return sum(8 * abs(int(entry["length"])) for entry in layout.values())


def _seal(body: memoryview) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def check_start(data: bytes | memoryview) -> None:
    """Refuse what does not even start like a state."""
    if bytes(data[: len(_MAGIC)]) != _MAGIC:
        raise StateError("this is not a saved streamscore state")


def check_size(size: int, max_bytes: int) -> None:
    """Refuse a state that is too large to load."""
    if size > max_bytes:
        raise StateError(
            f"the state would take {size:,} bytes, over the limit of {max_bytes:,}; "
            "if you trust it, pass a larger max_bytes"
        )


def _member(archive: zipfile.ZipFile, name: str, size: int) -> bytes:
    info = archive.getinfo(name)
    if info.file_size != size or info.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):
        raise ValueError(f"{name} is not stored as the header says")
    with archive.open(info) as member:
        return member.read(size)


def _encode(values: Array) -> tuple[dict[str, Any], bytes]:
    """Whole numbers as small differences, and every array byte by byte, which deflates well."""
    whole = values.dtype.kind == "i" or bool(
        ((abs(values) < 2**62) & (values == np.floor(values))).all()
    )
    if whole:
        steps: Array = np.diff(values.astype(np.int64), prepend=0)
        words = ((steps << 1) ^ (steps >> 63)).view(np.uint64)
    else:
        words = np.ascontiguousarray(values).view(np.uint64)
    width = (int(words.max(initial=1)).bit_length() + 7) // 8 or 1
    planes = words.astype("<u8", copy=False).view(np.uint8).reshape(-1, 8)[:, :width].T
    return {"length": len(values), "width": width, "whole": whole}, planes.tobytes()


def _decode(archive: zipfile.ZipFile, name: str, length: int, width: int, whole: bool) -> Array:
    if not 1 <= width <= 8 or length < 0:
        raise ValueError(f"{name} has an impossible size")
    planes = np.frombuffer(_member(archive, name, length * width), np.uint8).reshape(width, length)
    by_byte = np.zeros((length, 8), np.uint8)
    for position, plane in enumerate(planes):
        by_byte[:, position] = plane
    words = by_byte.view("<u8").ravel().astype(np.uint64, copy=False)
    if not whole:
        return words.view(np.float64)
    steps = (words >> np.uint64(1)).view(np.int64) ^ -(words.view(np.int64) & 1)
    return steps.cumsum()
