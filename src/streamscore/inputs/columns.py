"""One argument of ``update`` as a NumPy array, without a copy where none is needed.

No array library is imported here: a value's type says which one the user already has.
Missing entries come out as NaN or None, which the checks then refuse.
"""

from __future__ import annotations

import dataclasses
import functools
import struct
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..kernels.types import Array
from ..state.labels import is_missing
from .errors import MISSING, Fault


@dataclasses.dataclass(slots=True)
class Column:
    """An argument's values, and what it takes to read them."""

    name: str
    values: Array
    categories: list[Any] | None = None
    """For text and categories, ``values`` are indices into this list. Its last item is None."""
    bfloat16: bool = False
    """NumPy has no bfloat16, so ``values`` hold its bits."""
    headers: list[Any] | None = None
    """A data frame's column names, or the text index of one of its rows."""

    def is_numeric(self) -> bool:
        """Whether ``values`` are the numbers themselves."""
        return self.categories is None and not self.bfloat16 and self.values.dtype.kind in "biuf"

    def having(self, values: Array) -> Column:
        """The same column with its values cut or reshaped."""
        return Column(self.name, values, self.categories, self.bfloat16)

    def plain(self) -> Array:
        """The values themselves, in an ordinary dtype."""
        if self.bfloat16:
            return (self.values.astype(np.uint32) << np.uint32(16)).view(np.float32)
        if self.categories is not None:
            return np.fromiter(self.categories, object)[self.values]
        return self.values

    def missing(self) -> Array:
        """Which values are missing."""
        if self.categories is not None:
            return np.array(list(map(is_missing, self.categories)))[self.values]
        values = self.plain()
        if values.dtype.kind == "O":
            return np.asarray(np.vectorize(is_missing, [bool])(values))
        return np.asarray(values != values)

    def item(self, index: int) -> Any:
        """One value, by its flat index, for a message."""
        value = self.having(self.values.reshape(-1)[index : index + 1]).plain()[0]
        if isinstance(value, np.floating):
            # Through its text, so that 0.05 as a float32 reads 0.05.
            return float(value if value.is_integer() else str(value))
        return value.item() if isinstance(value, np.generic) else value


class BadEntry(Exception):
    """Raised by checks, which see only a window of the batch. The reader makes it an InputError."""

    def __init__(self, column: Column, index: int, fault: Fault) -> None:
        self.column, self.index, self.value = column, index, column.item(index)
        self.fault = MISSING if is_missing(self.value) and fault.code != "not_a_weight" else fault


def column(name: str, value: Any, *, dates: bool = False) -> Column:
    """Read the argument called ``name``, which may hold times only if ``dates``."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return Column(name, value)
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
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_device(value: Any) -> bool:
    """Whether ``value`` is a tensor that has yet to cross to the host."""
    return is_tensor(value) and not value.is_cpu


def unwrapped(name: str, value: Any) -> Any:
    """``value`` as a bare array if that says all about it, otherwise as a Column.

    A tensor on a device stays as it is.
    """
    if is_tensor(value):
        if not value.is_cpu:
            return value
        if value.dtype.itemsize > 2:  # NumPy lacks some of the narrower floats.
            return (value.detach() if value.requires_grad else value).numpy()
    found = column(name, value)
    return found.values if found.is_numeric() and found.headers is None else found


def _from_numpy(name: str, value: Any) -> Column:
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return Column(name, value)
    if isinstance(value, np.ndarray) and getattr(value, "mask", np.False_).any():
        filler = np.asarray(np.nan, value.dtype) if value.dtype.kind == "f" else None
        value = np.where(value.mask, filler, value.data)  # type: ignore[attr-defined, arg-type]
    elif isinstance(value, list | tuple) and value and is_tensor(value[0]):
        if len({getattr(row, "shape", None) for row in value}) > 1:
            raise ValueError(f"the tensors in {name} differ in shape; join them with torch.cat")
        return _from_torch(name, sys.modules["torch"].stack(value))
    try:
        array = _from_list(value) if type(value) is list and value else np.asarray(value)
        if array.dtype.kind == "O" and array.size and isinstance(array.flat[0], list | np.ndarray):
            array = np.asarray(array.tolist())  # A column of lists.
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length; make them all the same") from None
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
    if getattr(value, "ndim", 0) == 2:
        values = value.to_numpy()
        if values.dtype.kind == "O" and values.size:  # Nullable columns, whose float32 should stay.
            values = np.column_stack(
                [_from_pandas(name, part).plain() for _, part in value.items()]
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
        return _with_headers(_from_numpy(name, value.to_numpy()), value.columns)
    if not isinstance(value, polars.Series):
        raise TypeError(f"{name} must be a polars Series or DataFrame, not {type(value).__name__}")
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
        columns = [_from_arrow(name, part).plain() for part in value.columns]
        return _with_headers(Column(name, np.column_stack(columns)), value.column_names)
    if isinstance(value, arrow.ChunkedArray):
        value = value.chunk(0) if value.num_chunks == 1 else value.combine_chunks()
    if isinstance(value, arrow.NumericArray):
        return _from_numpy(name, value.to_numpy(zero_copy_only=False))
    if "string" in str(value.type).partition("<")[0]:
        value = value.dictionary_encode()
    if arrow.types.is_dictionary(value.type):
        codes, wide = value.indices, value.type.bit_width > 32
        codes = codes.cast(arrow.int32()).fill_null(-1) if codes.null_count or wide else codes
        return Column(name, codes.to_numpy(), [*value.dictionary.to_pylist(), None])
    if hasattr(value, "value_lengths") and len(value):
        lengths = value.value_lengths().fill_null(-1).to_numpy()
        if (odd := (lengths != lengths[0]) | (lengths < 0)).any():
            raise ValueError(
                f"row {odd.argmax()} of {name} is null or differs in length from row 0"
            )
        flat = _from_arrow(name, value.flatten())
        return flat.having(flat.values.reshape(len(value), lengths[0], *flat.values.shape[1:]))
    return _from_numpy(name, value.to_numpy(zero_copy_only=False))


def _with_headers(frame: Column, headers: Any) -> Column:
    frame.headers = list(headers) or None
    return frame


_READERS = {
    "torch": _from_torch,
    "pandas": _from_pandas,
    "polars": _from_polars,
    "pyarrow": _from_arrow,
}
