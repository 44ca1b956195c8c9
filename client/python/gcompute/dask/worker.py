"""What every task shares."""

import os
from typing import Any

import dask.array as da
import numpy as np

from ..arrays import Result
from ..client import client_of_thread
from ..errors import InvalidError, UnreachableError


def run(method: str, /, **args: Any) -> Result:
    """On this worker's daemon. Jobs can be repeated, so one that meets a restart is sent again."""
    args["device"] = os.environ.get("GCOMPUTE_DEVICE")
    try:
        return client_of_thread().call(method, **args)
    except UnreachableError:
        return client_of_thread().call(method, **args)


def as_array(value: Any, name: str) -> Any:
    array = da.asarray(value)
    if np.isnan(array.shape).any():
        raise InvalidError(f"{name} has chunks of unknown size; call compute_chunk_sizes() first")
    return (
        array.rechunk(
            tuple(tuple(size for size in sizes if size) or (0,) for sizes in array.chunks)
        )
        if array.size
        else array
    )


def as_rows(value: Any, name: str) -> Any:
    """In chunks of whole rows."""
    array = as_array(value, name)
    if array.ndim != 2:
        raise InvalidError(f"{name} must be [rows, columns], but its shape is {list(array.shape)}")
    return array.rechunk({1: -1})


def starts(sizes: tuple[int, ...]) -> list[int]:
    return [sum(sizes[:i]) for i in range(len(sizes))]


def real_type(*dtypes: Any) -> np.dtype[Any]:
    """What the daemon computes distances and stencils in."""
    return np.result_type(np.float32, *dtypes)
