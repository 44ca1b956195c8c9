"""What every task shares."""

import contextlib
import itertools
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from ..arrays import Result
from ..client import Client, client_of_thread
from ..errors import InvalidError, UnreachableError
from ..inputs import as_numbers, is_pandas


def run(method: str, /, **args: Any) -> Result:
    """On this worker's daemon."""
    return run_on(client_of_thread, method, **args)


def run_on(client: Callable[[], Client], method: str, /, **args: Any) -> Result:
    """Jobs can be repeated, so one that meets a restart is sent again."""
    args["device"] = os.environ.get("GCOMPUTE_DEVICE")
    try:
        return client().call(method, **args)
    except UnreachableError:
        return client().call(method, **args)


@contextlib.contextmanager
def counting_rows(**origins: Any) -> Iterator[None]:
    """Makes a refusal count its row within the whole array. For each argument that is a part of
    one, give the row where it starts, or all the rows that it was drawn from."""
    try:
        yield
    except InvalidError as error:
        found = re.match(r"((\w+) .*?\brow )(\d+)(.*)", str(error), re.DOTALL)
        if not found or found[2] not in origins:
            raise
        origin, row = origins[found[2]], int(found[3])
        row = origin[row] if np.ndim(origin) else origin + row
        raise InvalidError(f"{found[1]}{row}{found[4]}") from None


def in_one_layer(tasks: Iterable[Any]) -> list[Any]:
    """The same delayed calls. Each comes as a layer of its own, and Dask's local schedulers search
    the layers for every key, in time that grows as the square of the chunks."""
    tasks, name = list(tasks), f"gcompute-{uuid.uuid4().hex}"
    merged = HighLevelGraph.merge(*(task.dask for task in tasks))
    graph = HighLevelGraph.from_collections(name, merged.to_dict())
    return [Delayed(task.key, graph, layer=name) for task in tasks]


def as_array(value: Any, name: str) -> Any:
    is_list = isinstance(value, list | tuple) and not any(map(dask.is_dask_collection, value))
    if is_list or isinstance(value, np.ndarray) or is_pandas(value):  # anything else may be lazy
        value = as_numbers(value, name)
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
    return list(itertools.accumulate(sizes[:-1], initial=0))


def real_type(*dtypes: Any) -> np.dtype[Any]:
    """What the daemon computes distances and stencils in."""
    return np.result_type(np.float32, *dtypes)
