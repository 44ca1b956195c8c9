"""Jobs whose limit is arithmetic: distance tables, nearest neighbours and k-means."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support import oracle

from .case import Action, Case, Job, on_gpu, uniform

Rows = NDArray[np.float32]
Peers = dict[str, Callable[[], Action]]


def rows(count: int, columns: int, data: str = "uniform", seed: int = 0) -> Rows:
    x = uniform(count, columns, seed=seed)
    if data == "clustered":  # 100 tight clouds, the same ones for every seed
        x = uniform(100, columns, seed=9)[np.arange(count) % 100] + x / 10
    return x + 100 if data == "offset" else x


def true_neighbours(queries: Rows, base: Rows, k: int, metric: str = "sqeuclidean") -> Any:
    """By a float64 product about the mean, whose error is far below a float32 gap."""
    try:
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
    except ImportError:
        torch = None

    def widened(rows: Rows) -> Any:
        wide = torch.tensor(rows, device=device).double() if torch else rows.astype(np.float64)
        return wide / (wide * wide).sum(1)[:, None] ** 0.5 if metric == "cosine" else wide

    y = widened(base)
    y -= (centre := y.mean(0))
    halves, chunk = (y * y).sum(1) / 2, max(1, 2 ** (28 if torch else 23) // len(base))
    found = []
    for start in range(0, len(queries), chunk):
        scores = halves - (widened(queries[start : start + chunk]) - centre) @ y.T
        if torch:
            found.append(scores.topk(k, largest=False).indices.cpu().numpy())
        else:
            best = scores.argmin(1)[:, None] if k == 1 else scores.argpartition(k - 1)[:, :k]
            found.append(np.take_along_axis(best, np.take_along_axis(scores, best, 1).argsort(), 1))
    return np.concatenate(found)


def check_neighbours(index: Any, queries: Rows, base: Rows) -> None:
    index = index.reshape(len(queries), -1)
    assert np.array_equal(index, true_neighbours(queries, base, index.shape[1]))


def faiss_search(queries: Rows, base: Rows, k: int) -> Action:
    import faiss

    return lambda: faiss.knn(queries, base, k)


def table(
    kind: str, count: int = 2**20, k: int = 1024, columns: int = 128, data: str = "uniform"
) -> Job:
    points, centroids = rows(count, columns, data), rows(k, columns, data, seed=1)

    def check(output: Callable[[str], Any]) -> None:
        oracle.check_distances(output("distance")[::2003], points[::2003], centroids)

    def in_sklearn() -> Action:
        from sklearn.metrics.pairwise import euclidean_distances

        return lambda: euclidean_distances(points, centroids, squared=True)

    peers: Peers = {"scikit-learn": in_sklearn}
    if kind == "gpu":
        peers = {
            "torch.cdist": partial(on_gpu, lambda torch, x, c: torch.cdist(x, c), points, centroids)
        }
    args = {"points": points, "centroids": centroids}
    return Job("distance", args, check, peers, keep=("distance",))


def flash_assign(points: Rows, centroids: Rows) -> Action:
    from flash_kmeans.assign_euclid_triton import euclid_assign_triton

    def assign(torch: Any, x: Any, c: Any) -> Any:
        return euclid_assign_triton(x[None], c[None], squares[None])

    squares = on_gpu(lambda torch, x: (x * x).sum(1), points)()
    return on_gpu(assign, points, centroids)


def nearest(kind: str, count: int, columns: int = 128, data: str = "uniform", k: int = 1024) -> Job:
    points, centroids = rows(count, columns, data), rows(k, columns, data, seed=1)

    def in_sklearn() -> Action:
        from sklearn.metrics import pairwise_distances_argmin

        return lambda: pairwise_distances_argmin(points, centroids)

    def in_torch(torch: Any, x: Any, c: Any) -> Any:
        return torch.addmm((c * c).sum(1), x, c.T, alpha=-2).argmin(1)

    peers: Peers = {
        "scikit-learn": in_sklearn,
        "FAISS": partial(faiss_search, points, centroids, 1),
    }
    if kind == "gpu":
        peers = {"torch": partial(on_gpu, in_torch, points, centroids)}
        if columns == 128:
            peers["flash-kmeans"] = partial(flash_assign, points, centroids)
    return Job(
        "nearest",
        {"points": points, "centroids": centroids},
        lambda output: check_neighbours(output("index"), points, centroids),
        peers,
        keep=("index", "distance"),
    )


def knn(kind: str, queries: int, count: int, k: int = 10, data: str = "uniform") -> Job:
    points, asked = rows(count, 128, data), rows(queries, 128, data, seed=1)

    def in_torch(torch: Any, q: Any, x: Any) -> Any:
        squares = (x * x).sum(1)
        return [
            torch.addmm(squares, part, x.T, alpha=-2).topk(k, largest=False)
            for part in q.split(1024)
        ]

    peers: Peers = {"FAISS": partial(faiss_search, asked, points, k)}
    if kind == "gpu":
        peers = {"torch": partial(on_gpu, in_torch, asked, points)}
    args = {"queries": asked, "points": points, "k": k}
    return Job("knn", args, lambda output: check_neighbours(output("index"), asked, points), peers)


def kmeans(kind: str, count: int, iterations: int, columns: int = 128, k: int = 1024) -> Job:
    points = rows(count, columns)
    init = points[:k].copy()

    def check(output: Callable[[str], Any]) -> None:
        assert output("iterations") == iterations
        check_neighbours(output("labels"), points, output("centroids"))

    def in_sklearn() -> Action:
        from sklearn.cluster import KMeans

        return lambda: KMeans(k, init=init, n_init=1, max_iter=iterations, tol=0).fit(points)

    def in_flash() -> Action:
        from flash_kmeans import batch_kmeans_Euclid

        def fit(torch: Any, x: Any, c: Any) -> Any:
            return batch_kmeans_Euclid(x[None], k, iterations, 0.0, init_centroids=c[None].clone())

        return on_gpu(fit, points, init)

    def in_torch(torch: Any, x: Any, c: Any) -> Any:
        for _ in range(iterations):
            labels = torch.addmm((c * c).sum(1), x, c.T, alpha=-2).argmin(1, keepdim=True)
            members = (labels == torch.arange(k, device="cuda")).float()
            c = members.T @ x / members.sum(0)[:, None]
        return c

    args = {"points": points, "init": init, "max_iter": iterations, "tol": 0}
    peers: Peers = {"scikit-learn": in_sklearn}
    if kind == "gpu":
        peers = {"flash-kmeans": in_flash} if columns == 128 else {}
        peers |= {"torch": partial(on_gpu, in_torch, points, init)} if k <= 32 else {}
    per = iterations if kind == "gpu" else 1
    return Job("kmeans", args, check, peers, keep=("labels",), clock="wall", per=per)


def seeding(kind: str, count: int, k: int) -> Job:
    """Far-apart clouds, each of which must get a centre."""
    clouds = np.arange(count) % k
    points = uniform(k, 128, seed=9)[clouds] + uniform(count, 128) / 100

    def check(output: Callable[[str], Any]) -> None:
        labels = output("labels")
        assert len(set(labels[:k])) == k and np.array_equal(labels, labels[clouds])

    def in_sklearn() -> Action:
        from sklearn.cluster import KMeans

        return lambda: KMeans(k, n_init=1, max_iter=1).fit(points)

    args = {"points": points, "k": k, "n_init": 1, "max_iter": 1}
    peers: Peers = {"scikit-learn": in_sklearn} if kind == "cpu" else {}
    return Job("kmeans", args, check, peers, keep=("labels",), clock="wall")


CASES = [
    Case("table", "gpu", "distance, 2^20x128 to 1024", partial(table, "gpu")),
    Case(
        "table-clustered",
        "gpu",
        "distance, in 100 tight clouds",
        partial(table, "gpu", data="clustered"),
        headline=False,
    ),
    Case("nearest", "gpu", "nearest, 2^20x128 to 1024", partial(nearest, "gpu", 2**20)),
    Case(
        "offset",
        "gpu",
        "nearest, with 100 added to everything",
        partial(nearest, "gpu", 2**20, data="offset"),
    ),
    Case(
        "kmeans",
        "gpu",
        "a k-means iteration, 2^20x128 to 1024",
        partial(kmeans, "gpu", 2**20, 20),
    ),
    Case("knn", "gpu", "knn, 4096 queries in 2^20x128, k=10", partial(knn, "gpu", 4096, 2**20)),
    Case(
        "knn-128",
        "gpu",
        "knn, k=128",
        partial(knn, "gpu", 4096, 2**20, 128),
        headline=False,
    ),
    Case(
        "table", "cpu", "distance, 65536x128 to 1024", partial(table, "cpu", 65536), headline=False
    ),
    Case("nearest", "cpu", "nearest, 65536x128 to 1024", partial(nearest, "cpu", 65536)),
    Case("knn", "cpu", "knn, 1024 queries in 65536x128, k=10", partial(knn, "cpu", 1024, 65536)),
    Case(
        "kmeans", "cpu", "5 k-means iterations, 65536x128 to 1024", partial(kmeans, "cpu", 65536, 5)
    ),
]


def further_cases(kind: str, count: int) -> list[Case]:
    """Other shapes and data, beside the `count` rows of the headline cases."""
    many, centres = 4 * count, 64
    cases = {
        f"nearest-{d}": (f"nearest, d={d}", partial(nearest, kind, count, d))
        for d in (3, 32, 100, 768)
    }
    cases["clustered"] = (
        "nearest, in 100 tight clouds",
        partial(nearest, kind, count, data="clustered"),
    )
    for d, n in [(3, many), (128, count if kind == "gpu" else many)]:
        cases[f"few-nearest-{d}"] = f"nearest, {n}x{d} to 10", partial(nearest, kind, n, d, k=10)
        cases[f"few-clusters-{d}"] = (
            f"{'a k-means iteration' if kind == 'gpu' else '10 k-means iterations'}, {n}x{d} to 10",
            partial(kmeans, kind, n, 10, d, 10),
        )
    k, d = (10, 128) if kind == "gpu" else (4, 15)
    cases["few-centroids"] = f"distance, 2^20x{d} to {k}", partial(table, kind, 2**20, k, d)
    cases["seeding"] = (
        f"k-means++ and one iteration, {count}x128 to {centres}",
        partial(seeding, kind, count, centres),
    )
    return [Case(name, kind, title, make, headline=False) for name, (title, make) in cases.items()]


CASES += [*further_cases("gpu", 2**20), *further_cases("cpu", 65536)]
