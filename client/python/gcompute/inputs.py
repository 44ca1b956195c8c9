"""Turns what the caller gives into a NumPy array of numbers, or refuses it."""

import itertools
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cuda, dlpack
from .errors import InvalidError

MOST_AXES = 16


def as_numbers(value: Any, argument: str) -> NDArray[Any]:
    if hasattr(type(value), "toarray"):
        raise InvalidError(f"{argument} is a sparse matrix; make it dense with .toarray()")
    if hasattr(type(value), "column_names") and hasattr(value, "columns"):  # a table of Arrow's
        columns = zip(value.column_names, value.columns, strict=True)
        return _from_columns(columns, argument)
    if hasattr(type(value), "get_columns"):  # a frame of Polars'
        return _from_columns(((each.name, each) for each in value.get_columns()), argument)
    if hasattr(getattr(value, "type", None), "index_type"):  # NumPy would get no nulls from it
        value = value.cast(value.type.value_type)
    array: Any = _from_pandas(value, argument) if is_pandas(value) else value
    if not isinstance(array, np.ndarray):
        array = _from_dlpack(array, argument)
    if _holds_masked(array) or np.ma.is_masked(array := _as_array(array, argument)):
        raise InvalidError(f"{argument} has masked values; fill them first, as with .filled(nan)")
    if array.dtype == object and array.ndim == 1 and any(map(_is_row, array)):
        return _from_rows(array, argument)
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype == object:
        kinds = {type(each).__name__ for each in array.flat[:1000]} - {"bool", "int", "float"}
        held = f", with {', '.join(sorted(kinds))}" if kinds else ""
        raise InvalidError(
            f"{argument} has dtype object{held}; fill any gaps, and convert it to numbers"
        )
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise InvalidError(
            f"{argument} has dtype {array.dtype}; use bool, an integer, or float16, 32 or 64"
        )
    return np.asarray(array)


def _from_columns(columns: Iterable[tuple[Any, Any]], argument: str) -> NDArray[Any]:
    arrays = [as_numbers(column, f"{argument}[{name!r}]") for name, column in columns]
    if not arrays:
        raise InvalidError(f"{argument} has no columns")
    return np.column_stack(arrays)


def _as_array(value: Any, argument: str) -> NDArray[Any]:
    try:
        return np.asanyarray(value)
    except ValueError as error:
        raise InvalidError(f"{argument} is not a rectangular array: {error}") from None


def _from_dlpack(value: Any, argument: str) -> Any:
    """Anything else is left as it is. So is what has `__array__` for NumPy to use, unless that is a
    tensor of torch, which refuses there both bfloat16 and a gradient."""
    if dlpack.is_on_gpu(value):
        return cuda.to_host(dlpack.describe(value, argument))
    if hasattr(value, "__array__") and not hasattr(type(value), "requires_grad"):
        return value
    if (device := dlpack.device_type(value)) in (dlpack.CPU, dlpack.CUDA_HOST):
        try:
            return dlpack.describe(value, argument).on_host()
        except BufferError:  # it is read-only, which takes a later version of DLPack
            return np.from_dlpack(value)
    if device is not None:
        raise InvalidError(f"{argument} is on a device that is not NVIDIA's; copy it to the host")
    return value


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")  # not imported means that no value is of its types
    return pandas is not None and isinstance(
        value,
        pandas.DataFrame | pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray,
    )


def _is_row(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def _from_rows(column: NDArray[Any], argument: str) -> NDArray[Any]:
    """A column of vectors, as pandas and Arrow hold embeddings."""
    for number, row in enumerate(column):
        if not _is_row(row):
            raise InvalidError(f"{argument} has no vector in row {number}; drop or fill that row")
        if len(row) != len(column[0]):
            raise InvalidError(
                f"{argument} has {len(row)} values in row {number}, and {len(column[0])} in row 0"
            )
    return as_numbers(column.tolist(), argument)


def _holds_masked(value: object) -> bool:
    """Whether there is a masked value in nested lists, of which NumPy would drop the masks."""
    level = [value]
    for _ in range(MOST_AXES + 1):
        kinds = set(map(type, level))
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds) and any(
            map(np.ma.is_masked, level)
        ):
            return True
        nested = {kind for kind in kinds if issubclass(kind, Sequence)} - {str, bytes, memoryview}
        if not nested:
            break
        lists: list[Any] = [item for item in level if type(item) in nested]
        level = list(itertools.chain.from_iterable(lists))
    return False


def _from_pandas(value: Any, argument: str) -> NDArray[Any]:
    """pandas itself gives objects for its nullable types, and for bool beside other columns."""
    if value.ndim == 2:
        dtypes = set(value.dtypes)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            return np.asarray(value)
        return _from_columns(value.items(), argument)
    dtype = getattr(value.dtype, "numpy_dtype", None)
    if dtype is None or dtype.kind not in "biuf":
        return np.asarray(value)
    if value.isna().any():
        return np.asarray(value.to_numpy(dtype if dtype.kind == "f" else "f8", na_value=np.nan))
    return np.asarray(value.to_numpy(dtype))
