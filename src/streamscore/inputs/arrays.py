"""Each library's arrays as a Column, without a copy where none is needed.

No array library is imported here: a value's type says which one the user already has.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import struct
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..kernels.types import Array, Ints
from .columns import Column, require_aligned

_MAY_BE_A_SET = ("y_true", "y_pred")
"""A set has no order, so it can only be the labels of one multilabel row."""


def column(name: str, value: Any, *, dates: bool = False) -> Column:
    """Read the argument called ``name``, which may hold times only if ``dates``."""
    if isinstance(value, Column):
        return value
    result = _reader_for(type(value))(name, value)  # type: ignore[arg-type]
    if result.values.dtype.kind not in ("biufUOM" if dates else "biufUO"):
        raise TypeError(f"{name} must hold real numbers or labels, not {result.values.dtype}")
    return result


@functools.lru_cache(maxsize=256)
def _reader_for(kind: type) -> Callable[[str, Any], Column]:
    libraries = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_READERS[name] for name in libraries if name in _READERS), _from_numpy)


def is_tensor(value: object) -> bool:
    """Whether ``value`` is a torch tensor."""
    return _reader_for(type(value)) is _from_torch  # type: ignore[arg-type]


def on_device(value: Any) -> bool:
    """Whether ``value`` is a tensor that has yet to cross to the host."""
    return is_tensor(value) and not value.is_cpu


def unwrapped(y_true: Any, y_score: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """Each argument as a bare array if that says all about it, and otherwise as a Column.

    Tensors on a device stay as they are.
    """
    truth, scores = _unwrapped("y_true", y_true), _unwrapped("y_score", y_score)
    weights = None if sample_weight is None else _unwrapped("sample_weight", sample_weight)
    if type(scores) is not Column or scores.index is None:
        return truth, scores, weights
    indexed = [c for c in (truth, weights) if type(c) is Column and c.index is not None]
    if not all(c.index.equals(scores.index) for c in indexed):
        return truth, scores, weights
    for agreeing in (scores, *indexed):
        agreeing.index = None
    return _bare(truth), _bare(scores), _bare(weights)


def _unwrapped(name: str, value: Any) -> Any:
    if type(value) is np.ndarray:
        return value
    if is_tensor(value):
        if not value.is_cpu:
            return value
        if value.dtype.itemsize > 2:  # NumPy lacks some of the narrower floats.
            return (value.detach() if value.requires_grad else value).numpy()
    return _bare(column(name, value))


def _bare(value: Any) -> Any:
    return value.values if type(value) is Column and value.is_bare() else value


def _from_numpy(name: str, value: Any) -> Column:
    if type(value) is np.ndarray and value.dtype.kind in "biufU":
        return Column(name, value)
    if isinstance(value, set | frozenset) and name in _MAY_BE_A_SET:
        return _from_items(name, [value])
    if isinstance(value, Mapping) and value and all(map(_is_sequence, value.values())):
        return _side_by_side(name, value.keys(), [column(name, part) for part in value.values()])
    if isinstance(value, list | tuple) and value and _is_sequence(value[0]):
        return _from_items(name, value)
    if isinstance(value, list | tuple) and value and is_tensor(value[0]):
        return _from_torch(name, sys.modules["torch"].stack(value))
    if isinstance(value, np.ndarray) and getattr(value, "mask", np.False_).any():
        filler = np.asarray(np.nan, value.dtype) if value.dtype.kind == "f" else None
        value = np.where(value.mask, filler, value.data)  # type: ignore[attr-defined, arg-type]
    try:
        array = _from_list(value) if type(value) is list and value else np.asarray(value)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length, as only some are lists") from None
    if array.dtype.kind == "O" and array.ndim and array.size and _is_sequence(array.flat[0]):
        return _from_items(name, array.tolist())  # A column of lists.
    if array.dtype.kind == "U" and isinstance(value, list | tuple):
        array = np.array(value, dtype=object)  # Otherwise a NaN among strings would become "nan".
    elif array.dtype.kind == "S":
        array = np.char.decode(array)
    elif array.dtype.kind == "T":
        array = array.astype(object)
    elif array.dtype.name == "bfloat16":
        return Column(name, array.view(np.uint16), bfloat16=True)
    elif array.dtype.name.startswith("float8"):
        array = array.astype(np.float32)
    if array.ndim == 0 and isinstance(array.item(), Iterable) and not isinstance(array.item(), str):
        raise TypeError(f"{name} must be a single value or an array, not a {type(value).__name__}")
    return Column(name, array)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset) or getattr(value, "ndim", 0) > 0


def _from_items(name: str, items: Sequence[Any]) -> Column:
    """A list of lists, sets or arrays, which need not be equally long."""
    kinds = set(map(type, items))
    if kinds <= {list, tuple, set, frozenset}:
        lengths = np.fromiter(map(len, items), np.int64, len(items))
        inner = _from_numpy(name, list(itertools.chain.from_iterable(items)))
        if inner.item_shapes is None:
            return _cut_into(inner, lengths, ordered=kinds <= {list, tuple})
    stackable = kinds == {np.ndarray} or (len(kinds) == 1 and is_tensor(items[0]))
    if stackable and len({item.shape for item in items}) == 1:
        stack = sys.modules["torch"].stack if is_tensor(items[0]) else np.array
        return dataclasses.replace(column(name, stack(items)), nested=True)
    if odd := [row for row, item in enumerate(items) if not _is_sequence(item)]:
        raise ValueError(
            f"the rows of {name} differ in length: row {odd[0]} is {items[odd[0]]!r}, not a list"
        )
    parts = [
        column(name, list(item) if isinstance(item, set | frozenset) else item) for item in items
    ]
    if all(part.headers for part in parts) and parts[0].values.ndim == 1:  # The rows of a frame.
        return _pandas_values(name, sys.modules["pandas"].DataFrame(list(items)))
    filled = [part for part in parts if part.values.size] or parts
    if any(
        part.item_shapes is not None or part.values.ndim != filled[0].values.ndim for part in filled
    ):
        raise ValueError(f"the rows of {name} differ in length within themselves, or in their axes")
    bfloat16 = all(part.bfloat16 for part in filled)
    arrays = [part.values if bfloat16 else part.plain() for part in filled]
    flat = Column(
        name, np.concatenate([array.ravel() for array in arrays]), None, bfloat16, nested=True
    )
    shapes = [part.values.shape if part.values.size else (0,) * arrays[0].ndim for part in parts]
    if len(set(shapes)) == 1:
        flat.values = flat.values.reshape(len(parts), *arrays[0].shape)
    else:
        flat.item_shapes = np.array(shapes)
    return flat


def _cut_into(inner: Column, lengths: Ints, *, ordered: bool = True) -> Column:
    """Items that take so many entries each from the first axis of ``inner``."""
    rest = inner.values.shape[1:]
    if ordered and (lengths == lengths[0]).all():
        items = inner.having(inner.values.reshape(len(lengths), lengths[0], *rest))
    else:
        items = inner.having(inner.values.reshape(-1))
        items.item_shapes = np.column_stack([lengths, *(np.full(len(lengths), n) for n in rest)])
    items.nested = ordered
    return items


def _from_scipy(name: str, value: Any) -> Column:
    if not hasattr(value, "tocsr") or value.ndim != 2:
        return _from_numpy(name, value.toarray() if hasattr(value, "toarray") else value)
    matrix = value.tocsr()
    return Column.sparse(name, matrix.shape, lambda rows: matrix[rows].toarray())


def _from_list(values: list[Any]) -> Array:
    """NumPy inspects every item twice. The usual lists can be packed in a fraction of the time."""
    try:
        if type(values[0]) is int:
            return np.frombuffer(bytes(values), np.uint8)
        if type(values[0]) is float:
            return np.frombuffer(struct.pack(f"{len(values)}d", *values))
    except (TypeError, ValueError, OverflowError, struct.error):
        pass
    return np.asarray(values)


def _from_torch(name: str, tensor: Any) -> Column:
    torch = sys.modules["torch"]
    if tensor.dtype is torch.bfloat16:
        bits = tensor.view(torch.int16).cpu().numpy()  # As integers, they have no gradient.
        return Column(name, bits.view(np.uint16), bfloat16=True)
    if tensor.dtype.is_floating_point and tensor.dtype.itemsize == 1:
        tensor = tensor.float()
    return column(name, tensor.numpy(force=True))


def _from_pandas(name: str, value: Any) -> Column:
    found = _pandas_values(name, value)
    found.index = getattr(value, "index", None)
    return found


def _pandas_values(name: str, value: Any) -> Column:
    if getattr(value, "ndim", 0) == 2:
        values = value.to_numpy()
        if values.dtype.kind == "O" and values.size:  # Nullable columns, whose float32 should stay.
            values = np.column_stack(
                [_pandas_values(name, part).plain() for _, part in value.items()]
            )
        unnamed = [getattr(value.columns, end, None) for end in ("start", "step")] == [0, 1]
        return _with_headers(_from_numpy(name, values), () if unnamed else value.columns)
    dtype = getattr(value, "dtype", None)
    if dtype is None:
        return _from_numpy(name, value)
    if isinstance(dtype, np.dtype):
        index: Any = getattr(value, "index", None)
        named = getattr(index, "inferred_type", None) == "string"
        return _with_headers(_from_numpy(name, value.to_numpy()), index if named else ())
    if dtype.name == "category":
        categorical = getattr(value, "array", value)
        return Column(name, categorical.codes, [*categorical.categories, None])
    if getattr(dtype, "tz", None) is not None:
        return Column(name, value.to_numpy("datetime64[us]"))  # In UTC.
    if dtype.type is str:
        codes, labels = getattr(value, "array", value).factorize()
        return Column(name, codes, [*labels, None])
    return _from_numpy(name, value.to_numpy())


def _from_polars(name: str, value: Any) -> Column:
    polars = sys.modules["polars"]
    if isinstance(value, polars.DataFrame):
        unnamed = value.columns == [f"column_{i}" for i in range(value.width)]
        return _with_headers(_from_numpy(name, value.to_numpy()), () if unnamed else value.columns)
    if not isinstance(value, polars.Series):
        raise TypeError(f"{name} must be a polars Series or DataFrame, not {type(value).__name__}")
    if value.dtype == polars.Struct:
        return _from_polars(name, value.struct.unnest())
    if value.dtype.is_numeric():
        return _from_numpy(name, value.to_numpy())
    if value.dtype in (polars.String, polars.Categorical):
        value = value.cast(polars.Enum(value.drop_nulls().unique().cast(polars.String)))
    if value.dtype == polars.Enum:
        codes = value.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
        return Column(name, codes, [*value.dtype.categories, None])
    return _from_numpy(name, value.to_numpy())


def _from_arrow(name: str, value: Any) -> Column:
    arrow = sys.modules["pyarrow"]
    if isinstance(value, arrow.Scalar):
        return _from_numpy(name, value.as_py())
    if isinstance(value, arrow.Table | arrow.RecordBatch):
        return _side_by_side(
            name, value.column_names, [_from_arrow(name, c) for c in value.columns]
        )
    if isinstance(value, arrow.ChunkedArray):
        value = value.chunk(0) if value.num_chunks == 1 else value.combine_chunks()
    if isinstance(value, arrow.StructArray):
        fields = [_from_arrow(name, field) for field in value.flatten()]
        return _side_by_side(name, [field.name for field in value.type], fields)
    if isinstance(value, arrow.NumericArray):
        return _from_numpy(name, value.to_numpy(zero_copy_only=False))
    if "string" in str(value.type).partition("<")[0]:
        value = value.dictionary_encode()
    if arrow.types.is_dictionary(value.type):
        codes, wide = value.indices, value.type.bit_width > np.iinfo(np.int32).bits
        codes = codes.cast(arrow.int32()).fill_null(-1) if codes.null_count or wide else codes
        return Column(name, codes.to_numpy(), [*value.dictionary.to_pylist(), None])
    if hasattr(value, "value_lengths") and len(value):
        lengths = value.value_lengths().fill_null(-1).to_numpy()
        if value.null_count:
            raise ValueError(f"row {lengths.argmin()} of {name} is null, and not a list")
        inner = _from_arrow(name, value.flatten())
        if inner.item_shapes is None:
            return _cut_into(inner, lengths)
    return _from_numpy(name, value.to_numpy(zero_copy_only=False))


def _side_by_side(name: str, headers: Any, columns: list[Column]) -> Column:
    require_aligned(columns)
    index = next((c.index for c in columns if c.index is not None), None)
    frame = Column(name, np.column_stack([c.plain() for c in columns]), index=index)
    return _with_headers(frame, headers)


def _with_headers(frame: Column, headers: Any) -> Column:
    frame.headers = list(headers) or None
    return frame


_READERS = {
    "torch": _from_torch,
    "pandas": _from_pandas,
    "polars": _from_polars,
    "pyarrow": _from_arrow,
    "scipy": _from_scipy,
}
