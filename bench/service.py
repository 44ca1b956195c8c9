"""The cost of being a service: small jobs from C, and whole jobs from a NumPy array."""

import contextlib
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import gcompute
from support.daemon import BUILD, GCCTL

from .case import Action, on_gpu, uniform
from .measure import Bench, median_us, show, wall_us
from .search import check_neighbours

SMALL = np.arange(16384, dtype=np.int32)


def from_c(bench: Bench, clients: int, in_flight: int, *job: object) -> list[float]:
    """Jobs a second, and the median and 99th percentile of their latency."""
    command = [BUILD / "small_jobs", clients, in_flight, 1.5, *job]
    env = os.environ | {"GCOMPUTE_SOCKET": str(bench.socket)}
    return [
        float(word) for word in subprocess.check_output(list(map(str, command)), env=env).split()
    ]


def small_jobs(bench: Bench, clients: int, in_flight: int) -> list[float]:
    bench.client.reduce(bench.client.put("small", SMALL, device=bench.device), ["sum"])
    return from_c(bench, clients, in_flight, "sum", "small", SMALL.sum())


def beside(ours: float, name: str, prepare: Callable[[], Action]) -> str:
    try:
        action = prepare()
    except ImportError as error:
        return f"{name} SKIPPED: {error}"
    theirs = median_us(lambda: wall_us(action))
    return f"{name} {show(theirs)} ({theirs / ours:.2f}x)"


def round_trip(bench: Bench) -> Iterator[list[str]]:
    median = small_jobs(bench, 1, 1)[1]
    in_torch = partial(on_gpu, lambda torch, x: x.sum().item(), SMALL)
    peer = (
        beside(median, "torch", in_torch)
        if bench.on_gpu
        else beside(median, "NumPy", lambda: SMALL.sum)
    )
    yield ["sum of 16384 int32, over the socket from C", show(median), peer]


def from_torch(bench: Bench) -> Iterator[list[str]]:
    if not bench.on_gpu:
        return
    import torch

    values = torch.rand(2**27, device="cuda")
    own = torch.from_dlpack(bench.client.empty(len(values), "f4", device="gpu")).copy_(values)
    for title, x in [("mean of a CUDA tensor of 512 MiB", values), ("one from client.empty", own)]:
        mean = partial(bench.client.reduce, x, ["mean"])
        assert abs(mean().mean - values.double().mean().item()) < 1e-9
        ours = median_us(partial(wall_us, mean))
        yield [title, show(ours), beside(ours, "torch", lambda: lambda: values.mean().item())]


def pipelined(bench: Bench) -> Iterator[list[str]]:
    yield ["the same, 16 clients with 8 in flight", f"{small_jobs(bench, 16, 8)[0]:,.0f} jobs/s"]


def beside_kmeans(bench: Bench) -> Iterator[list[str]]:
    points = bench.client.put(
        "points", uniform(2**20 if bench.on_gpu else 2**16, 128), device=bench.device
    )
    init = uniform(1024, 128, seed=1)
    bench.client.kmeans(points, init=init, max_iter=1, into={"labels": "labels"})
    small_jobs(bench, 1, 1)
    long_job = bench.client.submit("kmeans", points=points, k=1024, n_init=1000, tol=0)
    late = small_jobs(bench, 1, 1)[2]
    long_job.cancel()
    with contextlib.suppress(gcompute.CancelledError):
        long_job.result()
        raise AssertionError("the k-means ended first")
    yield ["its 99th percentile beside a long k-means", show(late)]


def from_numpy(bench: Bench) -> Iterator[list[str]]:
    """By the client's clock, with every copy and upload."""
    client = bench.client

    def in_torch(function: Callable[..., object], *arrays: object) -> Action:
        import torch

        return lambda: function(torch, *(torch.from_numpy(a).cuda() for a in arrays))

    def in_sklearn(points: object, centroids: object) -> Action:
        from sklearn.metrics import pairwise_distances_argmin

        return lambda: pairwise_distances_argmin(points, centroids)

    for power in (16, 20, 24, 26):
        x = uniform(2**power)
        job = partial(client.reduce, x, ["mean", "var"], device=bench.device)
        np.testing.assert_allclose(job().var, x.var(dtype=np.float64), 1e-9)
        ours = median_us(partial(wall_us, job))
        peers = [beside(ours, "NumPy", partial(partial, lambda x: (x.mean(), x.var()), x))]
        if bench.on_gpu:
            peers.append(
                beside(
                    ours,
                    "torch",
                    partial(in_torch, lambda torch, x: torch.var_mean(x)[0].item(), x),
                )
            )
        yield [f"mean and var of 2^{power}", show(ours), *peers]
    centroids = uniform(1024, 128, seed=1)
    for power in (6, 10, 14, 18):
        x = uniform(2**power, 128)
        job = partial(client.nearest, x, centroids, device=bench.device)
        check_neighbours(job().index, x, centroids)
        ours = median_us(partial(wall_us, job))
        peers = [beside(ours, "scikit-learn", partial(in_sklearn, x, centroids))]
        if bench.on_gpu:
            peers.append(
                beside(
                    ours,
                    "torch",
                    partial(
                        in_torch,
                        lambda torch, x, c: torch.cdist(x, c).argmin(1).cpu(),
                        x,
                        centroids,
                    ),
                )
            )
        yield [f"nearest, 2^{power}x128 to 1024", show(ours), *peers]


def from_text(bench: Bench) -> Iterator[list[str]]:
    """A whole run of gcctl, from the file to the answer."""
    x, path = np.random.default_rng(0).random((1_000_000, 8)), bench.socket.parent / "table.csv"
    command = [GCCTL, "--socket", bench.socket, "reduce", path, "--ops", "sum", "--json"]
    job = partial(subprocess.check_output, list(map(str, command)), stderr=subprocess.DEVNULL)
    for digits in (9, 17):
        np.savetxt(path, x, f"%.{digits}g", ",")
        np.testing.assert_allclose(json.loads(job())["sum"], x.sum(), 1e-9)
        ours = median_us(partial(wall_us, job))
        peer = beside(ours, "numpy.loadtxt", lambda: lambda: np.loadtxt(path, delimiter=",").sum())
        yield [f"sum of a CSV of 1,000,000x8, to {digits} digits", show(ours), peer]


def streamed(bench: Bench) -> Iterator[list[str]]:
    """An input past the device's largest allocation, made of one block over and over."""
    block, centroids = uniform(2**20, 128), uniform(1024, 128, seed=1)
    copies = 48 if bench.on_gpu else 18
    points = bench.client.empty((copies * len(block), 128), np.float32)
    points.reshape(copies, -1, 128)[...] = block
    title = f"{points.nbytes >> 30} GiB from shared memory"

    def row(what: str, result: gcompute.Result) -> list[str]:
        us = result.timing["total_us"] - result.timing["build_us"]
        return [
            f"{what} of {title}",
            show(us),
            f"{result.roofline['bytes'] / us / 1e3:.0f} GB/s",
            f"pieces {result.counters['pieces']}",
        ]

    for _ in range(2):  # the first use pins the region
        result = bench.client.reduce(points, ["sum", "argmax"], device=bench.device)
    assert result.argmax == block.argmax()
    np.testing.assert_allclose(result.sum, copies * block.sum(dtype=np.float64), 1e-10)
    yield row("sum", result)
    result = bench.client.knn(block[:64] + 0.01, points, copies, device=bench.device)
    assert (result.index == np.arange(64)[:, None] + len(block) * np.arange(copies)).all()
    yield row("knn for 64 queries", result)
    if not bench.on_gpu:
        return
    result = bench.client.nearest(points, centroids, device=bench.device)
    assert (result.index.reshape(copies, -1) == bench.client.nearest(block, centroids).index).all()
    yield row("nearest", result)
    result, small = (
        bench.client.kmeans(x, init=centroids, max_iter=2, tol=0) for x in (points, block)
    )
    assert (result.counts == copies * small.counts).all()
    yield row("2 k-means iterations", result)


# By name: whether it is a headline, and what yields its rows.
CASES = {
    "round-trip": (True, round_trip),
    "pipelined": (True, pipelined),
    "beside-kmeans": (True, beside_kmeans),
    "from-numpy": (False, from_numpy),
    "from-torch": (False, from_torch),
    "from-text": (False, from_text),
    "streamed": (False, streamed),
}
