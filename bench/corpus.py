"""Search in a resident corpus of embeddings: those of --vectors, or else made-up ones."""

import functools
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from support import oracle

from .case import Action, Case, Job, on_gpu
from .measure import Bench, median_us, show, wall_us
from .search import Peers, Rows, true_neighbours
from .service import from_c

QUERIES = 4096  # the first rows of a set, which are not in the corpus
ROWS = {"gpu": 2**20, "cpu": 200_000}


def unit_rows(count: int, columns: int, centres: int, spread: float = 1) -> Rows:
    rng = np.random.default_rng([count, columns, centres])
    rows = rng.standard_normal((count, columns), np.float32) * np.float32(spread)
    if centres:
        rows += rng.standard_normal((centres, columns), np.float32)[np.arange(count) % centres]
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


@functools.lru_cache(maxsize=1)
def vectors(kind: str, data: str = "real", columns: int = 384) -> tuple[Rows, Rows]:
    """Queries and a corpus, of the same size in bytes whatever the columns are past 768."""
    count = QUERIES + min(ROWS[kind], ROWS[kind] * 768 // columns)
    if data in ("real", "offset") and (path := os.environ.get("GCOMPUTE_BENCH_VECTORS")):
        rows = np.load(path, mmap_mode="r")[:count].astype(np.float32)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    else:
        rows = unit_rows(count, columns, 200 * (data != "normal"), 0.1 if data == "tight" else 1)
    rows += 100 * (data == "offset")
    return rows[:QUERIES], rows[QUERIES:]


def peers_of(kind: str, queries: Rows, base: Rows, k: int) -> Peers:
    """Each gives its neighbours' row numbers."""

    def in_faiss() -> Action:
        import faiss

        index = faiss.IndexFlatIP(base.shape[1]) if is_unit else faiss.IndexFlatL2(base.shape[1])
        index.add(base)
        return lambda: index.search(queries, k)[1]

    def in_torch(dtype: str) -> Action:
        def search(torch: Any, q: Any, x: Any, halves: Any) -> Any:
            parts = (part @ x.T if is_unit else part @ x.T - halves for part in q.split(1024))
            return torch.cat([scores.topk(k).indices for scores in parts])

        return on_gpu(search, *(a.astype(dtype) for a in (queries, base, (base * base).sum(1) / 2)))

    def in_flashlib() -> Action:
        from flashlib import flash_knn

        halves = queries.astype("f2"), base.astype("f2")
        return on_gpu(lambda torch, q, x: flash_knn(q, x, k, return_distances=False), *halves)

    is_unit = np.allclose(np.linalg.norm(base[:9], axis=1), 1)
    if kind == "cpu":
        return {"FAISS": in_faiss}
    peers: Peers = {f"torch in {t}": partial(in_torch, t) for t in ("float32", "float16")}
    return peers | ({"FlashLib in float16": in_flashlib} if k <= 32 else {})


def grader(queries: Rows, base: Rows, k: int, metric: str) -> Callable[[Any], int]:
    """It counts the rows that have a neighbour farther than the true k-th. Order does not count."""
    truth = true_neighbours(queries, base, k, metric)

    def wrong_rows(index: Any) -> int:
        index = np.asarray(index.cpu() if hasattr(index, "cpu") else index).reshape(truth.shape)
        differ = np.flatnonzero((np.sort(index) != np.sort(truth)).any(1))
        farthest = [
            [oracle.distances(queries[[i]], base[rows[i]], metric).max() for rows in (index, truth)]
            for i in differ
        ]
        return sum(found > true for found, true in farthest)

    return wrong_rows


def knn(kind: str, count: int, k: int = 10, metric: str = "cosine", **data: Any) -> Job:
    queries, base = vectors(kind, **data)
    queries = queries[:count]
    wrong_rows = grader(queries, base, k, metric)

    def check(output: Callable[[str], Any]) -> None:
        assert wrong_rows(output("index")) == 0

    return Job(
        "knn",
        {"queries": queries, "points": base, "k": k, "metric": metric},
        check,
        peers_of(kind, queries, base, k),
        clock="bare" if count == 1 else "wall",
        grade=lambda index: f"{wrong_rows(index)} of {count} rows wrong",
    )


def duplicates(kind: str) -> Job:
    base = vectors(kind)[1][: 2**20 if kind == "gpu" else 20_000].copy()
    if "GCOMPUTE_BENCH_VECTORS" not in os.environ:  # real ones have their own
        base[1::2] = base[::2] + np.float32(0.002) * np.roll(base[::2], 1, 0)

    def check(output: Callable[[str], Any]) -> None:
        offsets, index = output("offsets"), output("index")
        rows = np.arange(0, len(base), len(base) // 64)
        for row, products in zip(rows, base[rows] @ base.T, strict=True):
            near = np.flatnonzero(products > 0.9)
            within = near[oracle.distances(base[[row]], base[near], "cosine")[0] <= 0.05]
            assert sorted(index[offsets[row] : offsets[row + 1]]) == within.tolist()

    def in_faiss() -> Action:
        import faiss

        index = faiss.IndexFlatIP(base.shape[1])
        index.add(base)
        return lambda: index.range_search(base, 0.95)

    args = {"queries": base, "points": base, "radius": 0.05, "metric": "cosine"}
    return Job("radius", args, check, {"FAISS": in_faiss} if kind == "cpu" else {}, clock="wall")


def serving(bench: Bench) -> Iterator[list[str]]:
    """Each request has another query."""
    queries, base = vectors(bench.kind)
    name = bench.client.put("corpus", base, device=bench.device).name
    files = [bench.socket.parent / name for name in ("queries", "answers")]
    queries[:256].tofile(files[0])
    answers = bench.client.knn(queries[:256], name, 10, metric="cosine").index
    assert grader(queries[:256], base, 10, "cosine")(answers) == 0
    answers.tofile(files[1])
    for in_flight in (1, 64):
        for _ in range(2):
            rate, median, _ = from_c(bench, 1, in_flight, "knn", name, *files, 256)
        yield [f"one query from C, {in_flight} in flight", show(median), f"{rate:,.0f} queries/s"]


def growing(bench: Bench) -> Iterator[list[str]]:
    queries, base = vectors(bench.kind)
    client, rows = bench.client, len(base) - 40_000
    corpus = client.put("corpus", base[:rows], device=bench.device)

    def search() -> Any:
        return client.knn(queries[:1], corpus, 10, metric="cosine").index

    def grow(count: int) -> None:
        nonlocal rows
        rows = client.append(corpus, base[rows : rows + count]).shape[0]

    def grow_and_search() -> None:
        grow(1000)
        search()

    def checked_time(action: Action) -> str:
        took_us = median_us(partial(wall_us, action))
        assert grader(queries[:1], base[:rows], 10, "cosine")(search()) == 0
        return show(took_us)

    yield ["append 1000 rows, then one query", checked_time(grow_and_search)]
    appends_us = sum(wall_us(partial(grow, 1)) for _ in range(10_000))
    yield ["append one row, 10,000 times", f"{show(appends_us / 10_000)} each"]
    yield ["one query after those", checked_time(search)]


def cases_of(kind: str, many: int) -> list[Case]:
    search = partial(knn, kind)
    euclid = partial(search, many, metric="sqeuclidean")
    headlines = {
        "query": ("one query in the corpus, k=10", partial(search, 1)),
        "queries": (f"{many} queries", partial(search, many)),
    }
    others = {
        "queries-euclidean": ("the same by sqeuclidean", euclid),
        "queries-tight": ("in 200 tight clusters", partial(euclid, data="tight")),
        "queries-offset": ("with 100 added to every value", partial(euclid, data="offset")),
        "k-1000": (f"{many // 4} queries, k=1000", partial(search, many // 4, 1000)),
        "duplicates": ("radius, a set in itself", partial(duplicates, kind)),
    }
    for columns in (768, 4096):
        wide = partial(search, data="normal", columns=columns)
        others[f"query-{columns}"] = f"one query, normal rows of {columns}", partial(wide, 1)
        others[f"queries-{columns}"] = f"{many} such queries", partial(wide, many)
    return [
        Case(name, kind, title, make, name in headlines)
        for name, (title, make) in (headlines | others).items()
    ]


CASES = [*cases_of("gpu", 4096), *cases_of("cpu", 256)]
SERVICE_CASES = {"serving": (True, serving), "growing": (False, growing)}
