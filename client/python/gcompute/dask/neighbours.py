"""Each chunk of queries searches each chunk of points, and only the k best of each travel."""

import operator
import uuid
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from ..arrays import Result
from ..errors import InvalidError
from .worker import as_rows, counting_rows, in_one_layer, real_type, run, starts

Found = tuple[NDArray[Any], NDArray[Any]]  # indices and distances


def knn(
    queries: Any, points: Any, k: int, *, metric: str | None = None, exclude_self: bool = False
) -> Result:
    """As Client.knn; `index` and `distance` are Dask arrays."""
    queries, points = as_rows(queries, "queries"), as_rows(points, "points")
    if not 1 <= k <= len(points) - exclude_self:
        raise InvalidError(f"k is {k}, but points has n = {len(points)} rows")
    dtype = real_type(queries.dtype, points.dtype)
    bases = list(zip(points.to_delayed().ravel(), starts(points.chunks[0]), strict=True))
    search, merges = dask.delayed(_search), []
    for chunk, first in zip(queries.to_delayed().ravel(), starts(queries.chunks[0]), strict=True):
        found = [search(chunk, first, *base, k + exclude_self, metric) for base in bases]
        # Not as a list, for each of which newer Dask optimises the whole graph.
        merges.append(
            dask.delayed(_merge)(k, metric, first if exclude_self else None, dtype, *found)
        )
    merges, chunks = in_one_layer(merges), (queries.chunks[0], (k,))
    return Result(
        {
            "index": _gather(merges, 0, chunks, np.int64),
            "distance": _gather(merges, 1, chunks, dtype),
        }
    )


def _gather(merges: list[Any], side: int, chunks: Any, dtype: Any) -> Any:
    """One side of each pair, as a Dask array. from_delayed would add a layer for each."""
    name = f"knn-{uuid.uuid4().hex}"
    layer = {(name, i, 0): (operator.getitem, task.key, side) for i, task in enumerate(merges)}
    graph = HighLevelGraph.from_collections(name, layer, merges[:1])  # they share their graph
    return da.Array(graph, name, chunks, dtype)


def _search(
    queries: Any, first_query: int, points: Any, first: int, k: int, metric: str | None
) -> Found:
    # float64 queries bring back the float64 distances by which the chunks must be merged.
    wide = queries.astype(np.float64) if real_type(queries.dtype) == np.float32 else queries
    with counting_rows(queries=first_query, points=first):
        result = run("knn", queries=wide, points=points, k=min(k, len(points)), metric=metric)
    return result.index + first, result.distance


def _merge(k: int, metric: str | None, first_query: int | None, dtype: Any, *found: Found) -> Found:
    index, distance = (np.hstack(side) for side in zip(*found, strict=True))
    keys = [index, -distance if metric == "dot" else distance]
    if first_query is not None:
        keys.append(index == first_query + np.arange(len(index))[:, None])
    order = np.lexsort(keys)[:, :k]
    return np.take_along_axis(index, order, 1), np.take_along_axis(distance, order, 1).astype(dtype)
