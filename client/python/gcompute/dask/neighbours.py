"""Each chunk of queries searches each chunk of points, and only the k best of each travel."""

from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from ..arrays import Result
from ..errors import InvalidError
from .worker import as_rows, real_type, run, starts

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
    indices, distances = [], []
    sizes = queries.chunks[0]
    for chunk, first, size in zip(queries.to_delayed().ravel(), starts(sizes), sizes, strict=True):
        found = [dask.delayed(_search)(chunk, *base, k + exclude_self, metric) for base in bases]
        best = dask.delayed(_merge)(found, k, metric, first if exclude_self else None, dtype)
        indices.append(da.from_delayed(best[0], (size, k), np.int64))
        distances.append(da.from_delayed(best[1], (size, k), dtype))
    return Result({"index": da.concatenate(indices), "distance": da.concatenate(distances)})


def _search(queries: Any, points: Any, first: int, k: int, metric: str | None) -> Found:
    # float64 queries bring back the float64 distances by which the chunks must be merged.
    wide = queries.astype(np.float64) if real_type(queries.dtype) == np.float32 else queries
    result = run("knn", queries=wide, points=points, k=min(k, len(points)), metric=metric)
    return result.index + first, np.array(result.distance)


def _merge(
    found: list[Found], k: int, metric: str | None, first_query: int | None, dtype: Any
) -> Found:
    index, distance = (np.hstack(side) for side in zip(*found, strict=True))
    keys = [index, -distance if metric == "dot" else distance]
    if first_query is not None:
        keys.append(index == first_query + np.arange(len(index))[:, None])
    order = np.lexsort(keys)[:, :k]
    return np.take_along_axis(index, order, 1), np.take_along_axis(distance, order, 1).astype(dtype)
