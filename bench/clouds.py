"""Neighbours and clusters in point clouds. Every run builds its tree, unless the case says not."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from support import oracle
from support.clouds import CLOUDS

from .case import Action, Case, Job, on_gpu, uniform
from .search import Peers, Rows

CHECKED = 48  # queries of each answer


def cloud(shape: str, count: int) -> Rows:
    if shape == "offset":
        return uniform(count, 3) + np.float32(100)
    if shape == "tight":
        centres = uniform(200, 3, seed=1)[np.arange(count) % 200]
        return np.asarray(centres + uniform(count, 3) / np.float32(1000))
    return np.asarray(CLOUDS[shape](np.random.default_rng(count), count))


def some_rows(count: int) -> Any:
    return np.linspace(0, count - 1, CHECKED).astype(int)


def check_nearest(
    queries: Rows, points: Rows, period: float | None, output: Callable[[str], Any]
) -> None:
    """Against the points that are no farther along the first axis than the last neighbour is."""
    index, distance = (output(name).reshape(len(queries), -1) for name in ("index", "distance"))
    along = points[:, 0].astype(np.float64)
    for row in some_rows(len(queries)):
        apart = abs(along - queries[row, 0])
        apart = np.minimum(apart, period - apart) if period else apart
        near = np.union1d(np.flatnonzero(apart <= 1.001 * distance[row, -1]), index[row])
        found = {
            "index": near.searchsorted(index[row]),
            "distance": distance[row],
            "variant": "tree",
        }
        oracle.check_neighbours(found, queries[[row]], points[near], "euclidean", period)


def knn(
    kind: str, count: int, shape: str = "uniform", k: int = 16, period: float | None = None
) -> Job:
    points = cloud(shape, count)

    def in_pykdtree() -> Action:
        from pykdtree.kdtree import KDTree

        return lambda: KDTree(points).query(points, k)

    def in_scipy() -> Action:
        from scipy.spatial import cKDTree

        return lambda: cKDTree(points, boxsize=period).query(points, k, workers=-1)

    def in_jztree() -> Action:
        import jax
        import jztree

        there = jax.device_put(points.astype(np.float32))
        search = jax.jit(lambda x: jztree.knn.knn(x, k, boxsize=period or 0.0))
        return lambda: jax.block_until_ready(search(there))

    on_cpu: Peers = {"SciPy": in_scipy} if period else {"pykdtree": in_pykdtree}
    return Job(
        "knn",
        {"queries": points, "points": points, "k": k, "metric": "euclidean", "period": period},
        partial(check_nearest, points, points, period),
        on_cpu if kind == "cpu" else {"jz-tree": in_jztree},
        keep=("index", "distance") if kind == "gpu" else (),
        clock="wall",
        is_first=True,
    )


def other_points(kind: str, count: int) -> Job:
    job = knn(kind, count)
    points = job.args["points"]
    queries = job.args["queries"] = uniform(count, 3, seed=2)
    return dataclasses.replace(job, check=partial(check_nearest, queries, points, None), peers={})


def registration(kind: str, count: int) -> Job:
    points = cloud("surface", count)
    moved = points + np.array([0.002, -0.001, 0.003], np.float32)

    def in_pykdtree() -> Action:
        from pykdtree.kdtree import KDTree

        tree = KDTree(points)
        return lambda: tree.query(moved)

    return Job(
        "nearest",
        {"points": moved, "centroids": points, "metric": "euclidean"},
        partial(check_nearest, moved, points, None),
        {"pykdtree": in_pykdtree} if kind == "cpu" else {},
        clock="wall",
    )


def radius(kind: str, count: int, reach: float) -> Job:
    points = cloud("uniform", count)

    def check(output: Callable[[str], Any]) -> None:
        offsets, index = output("offsets"), output("index")
        for row in some_rows(count):
            within = np.flatnonzero(oracle.distances(points[[row]], points, "euclidean") <= reach)
            assert sorted(index[offsets[row] : offsets[row + 1]]) == within.tolist()

    def in_scipy() -> Action:
        from scipy.spatial import cKDTree

        return lambda: cKDTree(points).query_pairs(reach, output_type="ndarray")

    args = {"queries": points, "points": points, "radius": reach}
    peers: Peers = {"SciPy, each pair once and unsorted": in_scipy} if kind == "cpu" else {}
    return Job("radius", args, check, peers, clock="wall", is_first=True)


def dbscan(kind: str, count: int, eps: float, columns: int = 3) -> Job:
    points = uniform(count, columns)

    def in_sklearn() -> Action:
        from sklearn.cluster import DBSCAN

        return lambda: DBSCAN(eps, n_jobs=-1).fit(points.astype(np.float64)).labels_

    def in_flashlib() -> Action:
        from flashlib import flash_dbscan

        return on_gpu(lambda torch, x: flash_dbscan(x, eps, 5), points)

    def check(output: Callable[[str], Any]) -> None:
        assert np.array_equal(output("labels"), in_sklearn()())

    peers: Peers = {"scikit-learn": in_sklearn} if kind == "cpu" else {"FlashLib": in_flashlib}
    keep = ("labels", "core") if kind == "gpu" else ()
    return Job("dbscan", {"points": points, "eps": eps}, check, peers, keep, "wall", is_first=True)


def cases_of(kind: str, count: int, eps: float, flat_eps: float) -> list[Case]:
    search = partial(knn, kind, count)
    headlines = {
        "cloud": (f"16 neighbours of each of {count:,} 3D points", search),
        "dbscan": (f"dbscan of those, eps {eps}", partial(dbscan, kind, count, eps)),
    }
    others = {
        "dbscan-2d": (f"in 2D, eps {flat_eps}", partial(dbscan, kind, count, flat_eps, 2)),
        "cloud-large": ("ten times the points", partial(knn, kind, 10 * count)),
        "cloud-periodic": ("in a periodic box", partial(search, period=1.0)),
        "cloud-k-100": ("100 neighbours", partial(search, k=100)),
        "cloud-other": ("of as many other points", partial(other_points, kind, count)),
        "cloud-radius": (f"radius {2 * eps}", partial(radius, kind, count, 2 * eps)),
        "cloud-again": (
            "the nearest on a surface whose tree is built",
            partial(registration, kind, count),
        ),
    }
    for shape in ("offset", "tight", *list(CLOUDS)[1:]):
        others[f"cloud-{shape.replace('_', '-')}"] = shape.replace("_", " "), partial(search, shape)
    return [
        Case(name, kind, title, make, name in headlines)
        for name, (title, make) in (headlines | others).items()
    ]


CASES = [*cases_of("gpu", 2**20, 0.0105, 0.0014), *cases_of("cpu", 200_000, 0.016, 0.003)]
