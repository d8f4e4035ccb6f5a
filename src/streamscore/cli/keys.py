"""The cells that name a row's group, its id or its cluster."""

from __future__ import annotations

import contextlib
import datetime as dt
import re
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..files.labels import Converted, coded
from ..files.numbers import is_text, matches
from ..files.spelling import as_text, tidy
from ..inputs.fingerprints import Fingerprints
from ..inputs.key_arrays import texts_of
from ..inputs.keys import FLOATS_SKIP_IDS, Key, as_key, spelling
from ..kernels.types import Array
from ..state.labels import is_missing

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,19}")  # As Python writes one, so 07 stays a code.
_LARGEST_UINT64 = str(2**64 - 1)
_FITS_INT64 = r"^(0|-?[1-9][0-9]{0,17}|-?[1-8][0-9]{18})(\.0+)?$"
_MAY_BE_RESPELT = r"(?i)^(-?[0-9]+(\.0+)?|true|false|\d{4}-\d\d-\d\d[ T].*)$"
_ASCII_SPACES = "".join(filter(str.isspace, map(chr, range(128))))


def group_key(value: Any) -> Key | None:
    """The key that Python would have for this value: a whole number, a time's ISO text, or text."""
    if not isinstance(value, str):  # Text comes first, as a file may have a million users.
        if type(value) is int or isinstance(value, dt.date):
            return as_key(value)
        if _names_nothing(value):
            return None
        value = as_text(value)
    text = tidy(value)
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else text or None


def id_text(value: Any) -> str | None:
    """An id as text, unless it is empty or a float that may have been rounded."""
    if _names_nothing(value):
        return None
    return as_text(value) or None


def _names_nothing(value: Any) -> bool:
    """A missing value, or a float so large that several ids round to it."""
    return is_missing(value) or (isinstance(value, float) and abs(value) >= FLOATS_SKIP_IDS)


def cluster_key(value: Any) -> Key | None:
    """Groups can be matched by their spellings later. Clusters are hashed, so they need one now."""
    key = group_key(value)
    return None if key is None else group_key(spelling(key))


def cluster_hashes(values: pyarrow.Array) -> Converted:
    """The hash that the library gives each ``cluster_key``, with no Python step for usual ids.

    A whole number is its own hash, so these stand for the keys in an update.
    """
    hashes, is_known = _usual_hashes(values)
    bad = np.zeros(len(values), bool)
    if not is_known.all():
        others = coded(values.filter(~is_known), cluster_key)
        hashes = hashes.copy()  # Arrow's memory is read-only.
        hashes[~is_known] = Fingerprints.of(others.vocabulary).lows[others.values]
        bad[~is_known] = others.bad
    return Converted(hashes, bad)


def _usual_hashes(values: pyarrow.Array) -> tuple[Array, Array]:
    """The hashes of whole numbers and plain text, and which rows have those."""
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if types.is_integer(kind):
        return np.asarray(values.fill_null(0)).astype(np.int64), np.asarray(values.is_valid())
    if types.is_floating(kind):
        numbers = np.asarray(values).astype(np.float64)
        is_whole = (numbers == np.floor(numbers)) & (abs(numbers) < FLOATS_SKIP_IDS)
        return np.where(is_whole, numbers, 0).astype(np.int64), is_whole
    if is_text(values) or types.is_decimal(kind) or types.is_binary(kind):
        with contextlib.suppress(pyarrow.ArrowInvalid):  # Bytes need not be text.
            return _text_hashes(values.cast(pyarrow.string()))
    return np.zeros(len(values), np.int64), np.zeros(len(values), bool)


def _text_hashes(text: pyarrow.Array) -> tuple[Array, Array]:
    """Patterns take most of the time, so each meets only the rows that it must."""
    text = compute.ascii_trim(text.fill_null(""), _ASCII_SPACES)
    lengths = np.asarray(compute.binary_length(text))
    is_digits = np.asarray(compute.ascii_is_decimal(text))
    is_padded = is_digits & (lengths > 1) & np.asarray(compute.starts_with(text, "0"))
    is_in_range = (lengths < len(_LARGEST_UINT64)) | (
        (lengths == len(_LARGEST_UINT64)) & np.asarray(compute.less_equal(text, _LARGEST_UINT64))
    )
    is_unsigned = is_digits & ~is_padded & is_in_range
    is_doubtful = _matches_among(~is_digits, text, _MAY_BE_RESPELT)
    is_signed = _matches_among(is_doubtful, text, _FITS_INT64)
    is_word = np.asarray(compute.string_is_ascii(text)) & (lengths > 0) & ~is_digits & ~is_doubtful

    hashes = np.zeros(len(text), np.int64)
    hashes[is_unsigned] = np.asarray(text.filter(is_unsigned).cast("uint64")).view(np.int64)
    whole_parts = compute.list_element(compute.split_pattern(text.filter(is_signed), "."), 0)
    hashes[is_signed] = whole_parts.cast("int64")
    if plain := texts_of(text.filter(is_word | is_padded)):
        hashes[is_word | is_padded] = plain.fingerprints.lows
    return hashes, is_unsigned | is_signed | is_word | is_padded


def _matches_among(rows: Array, text: pyarrow.Array, pattern: str) -> Array:
    found = np.zeros(len(text), bool)
    found[rows] = matches(text.filter(rows), pattern)
    return found
