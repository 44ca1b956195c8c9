"""k-means from the call to the answer, with each one's inertia beside its time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .case import Action, Case, Job, on_gpu, uniform
from .corpus import vectors
from .search import Peers, Rows, true_neighbours

CHECKED = 2048  # points of each answer


def inertia_of(points: Any, centroids: Any) -> float:
    """Of a batch, by the float64 labels."""
    centroids = np.asarray(centroids.cpu() if hasattr(centroids, "cpu") else centroids, np.float64)
    total = 0.0
    for rows, own in zip(points, centroids.reshape(len(points), -1, points.shape[2]), strict=True):
        for part in np.array_split(rows, len(rows) // 65536 + 1):
            total += ((part - own[true_neighbours(part, own, 1)[:, 0]]) ** 2).sum()
    return total


def fit(kind: str, points: Rows, k: int, iterations: int = 0, per: int = 1, **args: Any) -> Job:
    """With `iterations`, it makes that many from the first k points."""
    batch: Any = points.reshape(-1, *points.shape[-2:])
    init = np.ascontiguousarray(points[..., :k, :])
    args |= {"init": init, "max_iter": iterations, "tol": 0} if iterations else {"k": k}

    def check(output: Callable[[str], Any]) -> None:
        labels, centroids = output("labels").reshape(len(batch), -1), output("centroids")
        for rows, found, own in zip(
            batch, labels, centroids.reshape(len(batch), k, -1), strict=True
        ):
            some = slice(None, None, batch.shape[1] * len(batch) // CHECKED + 1)
            assert np.array_equal(found[some], true_neighbours(rows[some], own, 1)[:, 0])

    def in_sklearn() -> Action:
        from sklearn.cluster import KMeans

        options = {"n_init": args.get("n_init", 10), "max_iter": args.get("max_iter", 300)}

        def one(rows: Rows) -> Any:
            given = {"init": rows[:k], "n_init": 1, "tol": 0} if iterations else {}
            return KMeans(k, random_state=0, **options | given).fit(rows).cluster_centers_

        return lambda: np.stack([one(rows) for rows in batch])

    def in_flashlib() -> Action:
        from flashlib import flash_kmeans

        def run(torch: Any, x: Any) -> Any:
            first = x[:, :k].clone()
            return flash_kmeans(x, k, max_iters=iterations, tol=0.0, init_centroids=first)[1]

        return on_gpu(run, batch.astype("f2"))

    on_gpus: Peers = {"FlashLib in float16": in_flashlib} if iterations else {}
    return Job(
        "kmeans",
        {"points": points} | args,
        check,
        {"scikit-learn": in_sklearn} if kind == "cpu" else on_gpus,
        keep=("labels",),
        clock="wall",
        per=per,
        grade=lambda centroids: f"inertia {inertia_of(batch, centroids):.6g}",
    )


def embeddings(kind: str, k: int, data: str = "real", **options: Any) -> Job:
    return fit(kind, vectors(kind, data)[1][: 2**20 if kind == "gpu" else 20_000], k, **options)


def made_up(kind: str, shape: tuple[int, ...], k: int, **options: Any) -> Job:
    return fit(kind, uniform(*shape), k, **options)


def case(
    name: str, kind: str, title: str, make: Callable[..., Job], *args: Any, **options: Any
) -> Case:
    return Case(name, kind, title, partial(make, kind, *args, **options), name == "fit")


TWENTY: dict[str, Any] = {"iterations": 20, "per": 20}
CASES = [
    case("fit", "gpu", "k-means of the corpus, k=1024, all defaults", embeddings, 1024),
    case("fit-iteration", "gpu", "one of the first 20 iterations", embeddings, 1024, **TWENTY),
    case("fit-tight", "gpu", "the same in tight clusters", embeddings, 1024, "tight", **TWENTY),
    case("fit-offset", "gpu", "with 100 added", embeddings, 1024, "offset", **TWENTY),
    case("fit-16384", "gpu", "the same with k=16384", embeddings, 16384, **TWENTY),
    case(
        "fit-seeding",
        "gpu",
        "seeding 1024, and one iteration",
        embeddings,
        1024,
        n_init=1,
        max_iter=1,
    ),
    case(
        "fit-batch",
        "gpu",
        "48 of 65536x8, k=256, 20 iterations",
        made_up,
        (48, 65536, 8),
        256,
        iterations=20,
    ),
    case("fit", "cpu", "k-means of 20,000x384, k=512, one start", embeddings, 512, n_init=1),
    case(
        "fit-long",
        "cpu",
        "100,000x3, k=1024, 100 iterations",
        made_up,
        (100_000, 3),
        1024,
        iterations=100,
    ),
    case(
        "fit-batch",
        "cpu",
        "48 of 4096x8, k=256, 20 iterations",
        made_up,
        (48, 4096, 8),
        256,
        iterations=20,
    ),
    case("fit-small", "cpu", "300x4, k=5, ten starts", made_up, (300, 4), 5),
]
