"""Each chunk of queries searches each chunk of points, and only what it finds there travels."""

import operator
import os
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from ..arrays import Result
from ..client import client_of_thread
from ..errors import InvalidError
from ..resident import search
from .worker import as_array, as_rows, counting_rows, in_one_layer, real_type, starts

Found = tuple[NDArray[Any], ...]


def knn(
    queries: Any,
    points: Any,
    k: int,
    *,
    metric: str | None = None,
    exclude_self: bool = False,
    self_offset: int = 0,
    mask: Any = None,
    exclude: Any = None,
    period: Any = None,
) -> Result:
    """As Client.knn; `index` and `distance` are Dask arrays."""
    sets = _Sets(queries, points, exclude_self, self_offset, mask, exclude)
    if k < 1 or (k > len(sets.points) - exclude_self and mask is None and exclude is None):
        raise InvalidError(f"k is {k}, but points has n = {len(sets.points)} rows")
    merges = sets.merged(_nearest_of, _merge_nearest, {"metric": metric, "period": period, "k": k})
    chunks = (sets.queries.chunks[0], (k,))
    return Result(
        {
            "index": _gather(merges, 0, chunks, np.int64),
            "distance": _gather(merges, 1, chunks, sets.dtype),
        }
    )


def radius(
    queries: Any,
    points: Any,
    radius: float,
    *,
    metric: str | None = None,
    count_only: bool = False,
    exclude_self: bool = False,
    self_offset: int = 0,
    mask: Any = None,
    exclude: Any = None,
    period: Any = None,
) -> Result:
    """As Client.radius. It runs at once, and `index` and `distance` are persisted Dask arrays."""
    sets = _Sets(queries, points, exclude_self, self_offset, mask, exclude)
    args = {"metric": metric, "period": period, "radius": radius, "count_only": count_only}
    merges = in_one_layer(dask.persist(*sets.merged(_within_of, _merge_within, args)))
    counts = _gather(merges, 0, sets.queries.chunks[:1], np.int64).compute()
    offsets = np.concatenate([[0], np.cumsum(counts)])
    if count_only:
        return Result({"offsets": offsets})
    chunks = (tuple(np.diff(offsets[[*starts(sets.queries.chunks[0]), -1]]).tolist()),)
    index, distance = dask.persist(
        _gather(merges, 1, chunks, np.int64), _gather(merges, 2, chunks, sets.dtype)
    )
    return Result({"offsets": offsets, "index": index, "distance": distance})


class _Sets:
    """The two sets of a search, and all that limits what it finds."""

    def __init__(
        self,
        queries: Any,
        points: Any,
        exclude_self: bool,
        self_offset: int,
        mask: Any,
        exclude: Any,
    ) -> None:
        self.queries, self.points = as_rows(queries, "queries"), as_rows(points, "points")
        self.dtype = real_type(self.queries.dtype, self.points.dtype)
        count = len(self.points)
        if self_offset and not exclude_self:
            raise InvalidError("self_offset means nothing without exclude_self")
        if self_offset and not 0 < self_offset <= count - len(self.queries):
            raise InvalidError(
                f"self_offset is {self_offset} and there are {len(self.queries)} queries, "
                f"but points has n = {count} rows"
            )
        self._self_offset = self_offset if exclude_self else None
        self._mask = None if mask is None else as_array(mask, "mask")
        if self._mask is not None and self._mask.shape != (count,):
            raise InvalidError(f"mask must be [{count}], not {list(self._mask.shape)}")
        rows = np.sort(np.asarray(() if exclude is None else exclude), axis=None)
        if rows.size and (rows.dtype.kind not in "iu" or rows[0] < 0 or rows[-1] >= count):
            raise InvalidError(f"exclude must hold row numbers from 0 to {count - 1}")
        self._exclude = rows.astype(np.int64)

    def merged(
        self, find: Callable[..., Found], merge: Callable[..., Found], args: dict[str, Any]
    ) -> list[Any]:
        """For each chunk of queries, a task that merges what `find` gives for each of points."""
        bases, search_task, merges = list(self._bases()), dask.delayed(_search), []
        chunks = self.queries.to_delayed().ravel()
        for chunk, first in zip(chunks, starts(self.queries.chunks[0]), strict=True):
            own = None if self._self_offset is None else self._self_offset + first
            found = [search_task(find, args, own, chunk, first, *base) for base in bases]
            # Not as a list, for each of which newer Dask optimises the whole graph.
            merges.append(dask.delayed(merge)(args, self.dtype, *found))
        return in_one_layer(merges)

    def _bases(self) -> Iterator[tuple[Any, ...]]:
        firsts = starts(self.points.chunks[0])
        masks = [None] * len(firsts)
        if self._mask is not None:
            masks = self._mask.rechunk(self.points.chunks[:1]).to_delayed()
        excluded = np.split(self._exclude, np.searchsorted(self._exclude, firsts[1:]))
        return zip(self.points.to_delayed().ravel(), firsts, masks, excluded, strict=True)


def _gather(merges: list[Any], side: int, chunks: Any, dtype: Any) -> Any:
    """One member of each tuple, as a Dask array. from_delayed would add a layer for each."""
    name, rest = f"neighbours-{uuid.uuid4().hex}", (0,) * (len(chunks) - 1)
    layer = {(name, i, *rest): (operator.getitem, task.key, side) for i, task in enumerate(merges)}
    graph = HighLevelGraph.from_collections(name, layer, merges[:1])  # they share their graph
    return da.Array(graph, name, chunks, dtype)


def _search(
    find: Callable[..., Found],
    args: dict[str, Any],
    own: int | None,
    queries: Any,
    first_query: int,
    points: Any,
    first: int,
    mask: Any,
    excluded: NDArray[np.int64],
) -> Found:
    """`own` is the row of all the points that the first query must not find."""
    # float64 queries bring back the float64 distances by which the chunks must be merged.
    wide = queries.astype(np.float64) if real_type(queries.dtype) == np.float32 else queries
    args = args | {"points": points, "mask": mask, "device": os.environ.get("GCOMPUTE_DEVICE")}
    args["exclude"] = excluded - first if len(excluded) else None
    # The queries from `low` to `high` are rows of this chunk.
    start = len(wide) if own is None else first - own
    low, high = np.clip([start, start + len(points)], 0, len(wide)).tolist()
    inside = {"exclude_self": True, "self_offset": low - start}
    spans = [(0, low, {}), (low, high, inside), (high, len(wide), {})]
    parts = []
    for begin, end, filters in [span for span in spans if span[0] < span[1]] or spans[:1]:
        with counting_rows(queries=first_query + begin, points=first, mask=first):
            parts.append(find(first, args | filters | {"queries": wide[begin:end]}))
    return tuple(np.concatenate(side) for side in zip(*parts, strict=True))


def _nearest_of(first: int, args: dict[str, Any]) -> Found:
    args["k"] = max(min(args["k"], len(args["points"])), 1)
    if args["exclude"] is None and args["k"] + args.get("exclude_self", 0) > len(args["points"]):
        args["exclude"] = np.empty(0, np.int64)  # which lets k pass the rows that are left
    result = search(client_of_thread(), "knn", **args)
    return np.where(result.index < 0, -1, result.index + first), result.distance


def _merge_nearest(args: dict[str, Any], dtype: Any, *found: Found) -> Found:
    sign = -1 if args["metric"] == "dot" else 1
    index, distance = (np.hstack(side) for side in zip(*found, strict=True))
    short = ((0, 0), (0, max(args["k"] - index.shape[1], 0)))
    index = np.pad(index, short, constant_values=-1)
    distance = np.pad(distance, short, constant_values=sign * np.inf)
    order = np.lexsort([index, sign * distance])[:, : args["k"]]
    return np.take_along_axis(index, order, 1), np.take_along_axis(distance, order, 1).astype(dtype)


def _within_of(first: int, args: dict[str, Any]) -> Found:
    result = search(client_of_thread(), "radius", **args)
    counts = np.diff(result.offsets)
    return (counts,) if args["count_only"] else (counts, result.index + first, result.distance)


def _merge_within(args: dict[str, Any], dtype: Any, *found: Found) -> Found:
    counts, *pairs = zip(*found, strict=True)
    if args["count_only"]:
        return (sum(counts),)
    owners = np.concatenate([np.repeat(np.arange(len(each)), each) for each in counts])
    index, distance = map(np.concatenate, pairs)
    order = np.lexsort([index, -distance if args["metric"] == "dot" else distance, owners])
    return sum(counts), index[order], distance[order].astype(dtype)
