"""Cells that hold a list, as a type of the file's format or printed as text."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from collections.abc import Callable

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..kernels.types import Ints
from .chunk import Ambiguous
from .spelling import as_text

# What NumPy, PyTorch, TensorFlow, Python, R and Spark print around the items.
_CALL = (
    r"\b(?:\w+\.)?(?:[aA]rray|[tT]ensor|u?int\d+|float\d+|str_|bool_|list|set|frozenset|Decimal"
    r"|c|DenseVector|WrappedArray|ArraySeq)\("
)
_KEYWORD = r",\s*\w+=(?:\([^)]*\)|[^,)]*)"  # As in dtype=float32 and shape=(2,).
WRAPPING = f"{_CALL}|{_KEYWORD}"
# Bare round brackets need a comma, since accountants write (0.5) for a negative number.
PRINTED_LIST = rf"(?s)^\s*(?:[\[{{]|\(\)|\(.*,|{_CALL})"
CLOSED = r"[\])}]\s*$"
ABBREVIATED = (
    "the array was abbreviated with '...' when it was printed, so its values are lost; "
    "save lists (array.tolist()) or Parquet instead"
)

_EMPTY_IN_R = re.compile(r"(character|integer|numeric|logical)\(0\)")
_TOKEN = re.compile(
    rf"""{WRAPPING}|b?(?P<quoted>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<bare>[^\s,;|\[\]{}()](?:[^,;|\[\]{}()]|\([^()]*\))*)"
)
_JOINT = "\0"  # No label holds it.


def is_list(values: pyarrow.Array) -> bool:
    """Whether an Arrow array holds lists of any kind."""
    kind = values.type
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def lengths(lists: pyarrow.Array) -> Ints:
    """The length of each list, and 0 for a missing one."""
    return np.asarray(compute.list_value_length(lists).fill_null(0), np.int64)


def joined(values: pyarrow.Array) -> pyarrow.Array:
    """Lists of labels as text for ``label_items``, since Arrow finds distinct text quickly."""
    if not is_list(values) or types.is_nested(values.type.value_type):
        return values
    text = compute.binary_join(values.cast(pyarrow.list_(pyarrow.string())), _JOINT)
    return compute.utf8_replace_slice(text, 0, 0, _JOINT)


def is_label_list(cell: object) -> bool:
    """Whether a cell is a list by its form, and not just by the separators in it."""
    if not isinstance(cell, str):
        return False
    printed = re.match(PRINTED_LIST, cell) and re.search(CLOSED, cell)
    return cell.startswith(_JOINT) or bool(printed)


def label_items(cell: object, is_class: Callable[[str], object]) -> list[str]:
    """The labels in a cell. ``is_class`` tells a name with spaces in it from several names."""
    text = as_text(cell)
    if text.startswith(_JOINT):
        return [item for item in text.split(_JOINT) if item]
    if is_class(text):
        return [text]
    if _EMPTY_IN_R.fullmatch(text.strip()):
        return []
    with contextlib.suppress(ValueError, RecursionError):
        parsed = json.loads(text, parse_float=str)
        if isinstance(parsed, list):
            return list(map(as_text, parsed))
    if re.match(PRINTED_LIST, text) and not re.search(CLOSED, text):
        return [text]  # It was cut short, so some labels may be gone.
    items = []
    for token in _TOKEN.finditer(text):
        if token["quoted"]:
            items.append(_unquoted(token["quoted"]))
        elif token["bare"]:
            items += [token["bare"]] if is_class(token["bare"]) else token["bare"].split()
    if "..." in items and not is_class("..."):
        raise Ambiguous(0, ABBREVIATED)
    return items


def _unquoted(text: str) -> str:
    try:
        return str(ast.literal_eval(text))
    except (ValueError, SyntaxError):
        return text[1:-1]
