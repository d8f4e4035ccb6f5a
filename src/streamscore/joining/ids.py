"""Ids and group keys as digests of a fixed width, the same in every process and every release."""

from __future__ import annotations

import decimal
import itertools
import json
import math
import re
import struct
import uuid
from hashlib import blake2b
from typing import Any

import numpy as np

from ..inputs.arrays import column
from ..inputs.columns import Column
from ..inputs.errors import Fault, InputError
from ..inputs.keys import Key
from ..inputs.layout import Layout
from ..kernels.types import Ints

_NOT_AN_ID = Fault("not_an_id", "an id must be text, an integer or a UUID", "convert it to one")
_is_whole_number = re.compile(r"0|-?[1-9][0-9]{0,18}").fullmatch
_WORD_ENDS = 2**63
_ENCODING = "utf-8", "surrogatepass"
_ID_WORDS = 2
"""At this width, the chance that any two of a trillion ids collide is under 1e-14."""


def read_ids(ids: Any, layout: Layout) -> Ints:
    """Two words for each row's id. 42 and "42" are the same."""
    rows = math.prod(layout.rows)
    if type(ids) is str and rows == 1:  # NumPy's text would drop a last NUL.
        return np.array([digest(ids)])
    source = _as_column(ids)
    if source.values.size != rows:
        raise ValueError(f"there are {source.values.size:,} ids for {rows:,} rows")
    values = layout.per_row(source, source.plain())
    if values.dtype.kind == "i":
        words = np.zeros((rows, 2), np.int64)
        words[:, 0] = values
        return words
    if values.dtype.kind == "f" and (is_missing := np.isnan(values)).any():
        raise InputError("ids", (int(is_missing.argmax()),), math.nan, _NOT_AN_ID)
    items = values.tolist()
    if set(map(type, items)) != {str}:
        items = [as_text(item, row) for row, item in enumerate(items)]
    return digests(items)


def _as_column(ids: Any) -> Column:
    if str(getattr(ids, "type", "")) == "extension<arrow.uuid>":
        ids = ids.to_pylist()
    if isinstance(ids, bytes) or (isinstance(ids, list) and ids and isinstance(ids[0], bytes)):
        raise InputError("ids", (0,), ids if isinstance(ids, bytes) else ids[0], _NOT_AN_ID)
    source = column("ids", ids)
    if isinstance(ids, list) and source.values.dtype == float:  # As for 1 beside 2**63.
        source.values = np.array(ids, object)
    return source


def as_text(item: Any, row: int = 0) -> str:
    """One id. A float is none, as it may have lost an id's last digits."""
    if isinstance(item, decimal.Decimal) and item.is_finite() and item == int(item):
        item = int(item)
    if not isinstance(item, str | int | np.integer | uuid.UUID):
        raise InputError("ids", (row,), item, _NOT_AN_ID)
    return str(item)


def digests(ids: list[str]) -> Ints:
    """As ``digest`` for each, with no Python step for those that are hashed."""
    encoded = map(str.encode, ids, *map(itertools.repeat, _ENCODING))
    hashes = b"".join(map(blake2b.digest, map(blake2b, encoded)))
    words = np.frombuffer(hashes, "<i8").reshape(len(ids), -1)[:, :_ID_WORDS].copy()
    if numbers := list(itertools.compress(itertools.count(), map(_is_whole_number, ids))):
        words[numbers] = [digest(ids[row]) for row in numbers]
    return words


def digest(text: str) -> tuple[int, ...]:
    """Whole numbers stand for themselves, so that rising ones stay together in the index."""
    if _is_whole_number(text) and -_WORD_ENDS <= int(text) < _WORD_ENDS:
        return int(text), 0
    return struct.unpack_from(f"<{_ID_WORDS}q", blake2b(text.encode(*_ENCODING)).digest())


def key_text(key: Key) -> str:
    """A group's key as the store holds it."""
    return json.dumps(key)


def key_digest(text: str) -> int:
    """One word for such a text. It is odd, which leaves 0 for no group."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True) | 1
