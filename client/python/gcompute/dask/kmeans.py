"""Lloyd's algorithm over chunks that stay on their devices. Only centroids and sums travel."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from ..arrays import Result
from ..errors import InvalidError
from ..inputs import as_numbers
from .chunks import Chunks, Store
from .reduction import reduce
from .worker import as_array, as_rows, counting_rows, real_type, run

SEEDING_ROWS = 1 << 17


def kmeans(
    points: Any,
    k: int | None = None,
    *,
    init: Any = None,
    weights: Any = None,
    n_init: int | None = None,
    max_iter: int = 300,
    tol: float = 1e-4,
    seed: int = 0,
    metric: str = "sqeuclidean",
    seeding: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Result:
    """As Client.kmeans; `labels` is a Dask array. Without `init`, the first centroids are one
    daemon's k-means of a sample."""
    rows = as_rows(points, "points").persist()
    if weights is not None:
        weights = as_array(weights, "weights")
        if weights.shape != rows.shape[:1]:
            raise InvalidError(f"weights must be [{len(rows)}], not {list(weights.shape)}")
        weights = weights.rechunk(rows.chunks[:1]).persist()
    options = {"n_init": n_init, "metric": metric, "seeding": seeding}
    first = _seed(rows, weights, k, seed, options) if init is None else as_numbers(init, "init")
    if first.ndim != 2 or k not in (None, len(first)) or not 1 <= len(first) <= len(rows):
        raise InvalidError(
            f"init is {list(first.shape)}, k is {k}, and points has n = {len(rows)} rows"
        )
    centroids = _as_compared(first, metric).astype(real_type(rows.dtype, first.dtype))
    compared = rows.map_blocks(_as_compared, metric, dtype="f8") if metric == "cosine" else rows
    tolerance = tol * reduce(compared, ["var"], axis=0).var.mean() if tol > 0 else 0
    chunks = Chunks(rows, weights)
    try:
        iterations, converged = 0, False
        while iterations < max_iter and not converged:
            old, centroids = centroids, _move(chunks, centroids, metric)
            converged = bool(((centroids.astype(np.float64) - old) ** 2).sum() <= tolerance)
            iterations += 1
            if progress:
                progress(iterations, max_iter)
        inertia = sum(part[2] for part in chunks.compute(_sums, centroids, metric))
    finally:
        chunks.close()
    labels = rows.map_blocks(
        _labels, centroids, metric, drop_axis=1, meta=np.empty(0, np.int64)
    ).persist()
    counts = da.bincount(labels, minlength=len(centroids)).compute()
    outputs = {"centroids": centroids, "labels": labels, "counts": counts, "inertia": inertia}
    return Result(outputs | {"iterations": iterations, "converged": converged})


def _as_compared(rows: NDArray[Any], metric: str) -> NDArray[Any]:
    """Under cosine, as unit vectors."""
    if metric != "cosine":
        return rows
    with np.errstate(invalid="ignore"):  # the daemon names what is not finite
        lengths = np.hypot.reduce(rows.astype(np.float64), axis=-1, keepdims=True, initial=0)
        return np.asarray(rows / np.where(lengths == 0, 1, lengths))


def _seed(
    rows: Any, weights: Any, k: int | None, seed: int, options: dict[str, Any]
) -> NDArray[Any]:
    count = min(len(rows), max(SEEDING_ROWS, 16 * (k or 0)))
    chosen = np.sort(np.random.default_rng(seed).choice(len(rows), count, replace=False))
    sample = {"points": rows[chosen], "weights": None if weights is None else weights[chosen]}
    task = dask.delayed(run)("kmeans", k=k, seed=seed, **options, **sample)
    with counting_rows(points=chosen, weights=chosen):
        return np.asarray(task["centroids"].compute())


def _move(chunks: Chunks, centroids: NDArray[Any], metric: str) -> NDArray[Any]:
    parts = chunks.compute(_sums, centroids, metric)
    sums, weights, _ = (sum(side) for side in zip(*parts, strict=True))
    if len(empty := np.flatnonzero(weights == 0)):
        far = [
            point
            for some in chunks.compute(_farthest, centroids, metric, len(empty))
            for point in some
        ]
        far.sort(key=lambda point: -point[0])
        for label, (_, old_label, weight, row) in zip(empty, far, strict=False):
            sums[old_label] -= weight * row
            weights[old_label] -= weight
            sums[label], weights[label] = weight * row, weight
    moved = centroids.copy()
    moved[weights > 0] = sums[weights > 0] / weights[weights > 0, None]
    has_direction = moved.any(1, keepdims=True) | (metric != "cosine")
    return np.where(has_direction, _as_compared(moved, metric).astype(moved.dtype), centroids)


def _sums(
    store: Store, first: int, chunk: Any, weights: Any, centroids: Any, metric: str
) -> tuple[Any, Any, float]:
    with counting_rows(points=first, weights=first):
        result = store.run(
            "cluster_sums", first, chunk, centroids=centroids, weights=weights, metric=metric
        )
    return result.sums, result.weights, result.inertia


def _farthest(
    store: Store, first: int, chunk: Any, weights: Any, centroids: Any, metric: str, count: int
) -> list[Any]:
    """(distance, label, weight, row) of the points that are farthest from their centroids."""
    with counting_rows(points=first):
        result = store.run(
            "nearest", first, chunk, centroids=centroids.astype(np.float64), metric=metric
        )
    weights = np.ones(len(chunk)) if weights is None else weights
    distance = np.where((weights > 0) & (chunk.any(1) | (metric != "cosine")), result.distance, 0)
    rows = [i for i in np.argsort(-distance, kind="stable")[:count] if distance[i] > 0]
    return [
        (
            distance[i],
            result.index[i],
            weights[i],
            _as_compared(chunk[i].astype(np.float64), metric),
        )
        for i in rows
    ]


def _labels(chunk: Any, centroids: Any, metric: str) -> Any:
    return run("nearest", points=chunk, centroids=centroids, metric=metric).index
