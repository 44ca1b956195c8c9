"""A daemon as users meet it: a cold cache, the default settings, and work of every kind in fits
and starts. GCOMPUTE_TEST_SEED picks other work, and GCOMPUTE_TEST_LONG=1 more of it."""

import contextlib
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gcompute
from support import oracle
from support.daemon import Daemon, wait_until
from support.oracle import DTYPES, METRICS, REDUCE_OPS, random_array, to_bricks

SEED = int(os.environ.get("GCOMPUTE_TEST_SEED", "0"))
REQUESTS = 96 if os.environ.get("GCOMPUTE_TEST_LONG") else len(DTYPES)
DEFAULTS = {"cache_programs": True, "measure_ceilings": True, "cache_size": "1GiB"}
INTO = {"index": "index", "distance": "distance"}
STOPPED = (gcompute.CancelledError, gcompute.TimedOutError)


def pick(rng, options):
    return options[rng.integers(len(options))]


def rows(rng, dtype, count, columns):
    array = random_array(rng, (count, columns), dtype, pick(rng, "CCF"))
    return array if array.dtype.kind in "fb" else (array % 100).astype(dtype, order="K")


def two_sets(rng, dtype):
    columns = pick(rng, [1, 3, 17, 130])
    return [rows(rng, dtype, pick(rng, [1, 7, 257, 1031]), columns) for _ in range(2)]


def distance(rng, dtype):
    (a, b), metric = two_sets(rng, dtype), pick(rng, METRICS[:2] + METRICS[3:])
    args = {"points": a, "centroids": b, "metric": metric}
    return args, lambda result: oracle.check_distances(result.distance, a, b, metric)


def nearest(rng, dtype):
    (a, b), metric = two_sets(rng, dtype), pick(rng, ["sqeuclidean", "chebyshev"])
    args = {"points": a, "centroids": b, "metric": metric}
    return args, lambda result: oracle.check_neighbours(result, a, b, metric)


def knn(rng, dtype):
    (a, b), metric = two_sets(rng, dtype), pick(rng, ["euclidean", "manhattan", "dot"])
    args = {"queries": a, "points": b, "k": min(pick(rng, [2, 40, 9999]), len(b)), "metric": metric}
    return args, lambda result: oracle.check_neighbours(result, a, b, metric)


def radius(rng, dtype):
    a, b = two_sets(rng, dtype)
    reach = float(np.quantile(oracle.distances(a, b, "manhattan"), 0.1)) * 1.0001
    filters = {"metric": "manhattan", "mask": pick(rng, [None, rng.random(len(b)) < 0.5])}
    args = {"queries": a, "points": b, "radius": reach, **filters}
    return args, lambda result: oracle.check_within(result, a, b, reach, **filters)


def kmeans(rng, dtype):
    points = two_sets(rng, dtype)[0]

    def check(result):
        table = oracle.distances(points, result.centroids)
        costs = table[np.arange(len(points)), result.labels]
        assert np.all(costs <= table.min(1) * (1 + 1e-12))
        assert result.inertia == pytest.approx(costs.sum(), rel=1e-9)

    return {"points": points, "k": min(pick(rng, [1, 5, 70]), len(points)), "n_init": 2}, check


def cluster_sums(rng, dtype):
    points, centroids = two_sets(rng, dtype)

    def check(result):
        sums = np.zeros(centroids.shape)
        np.add.at(sums, oracle.distances(points, centroids).argmin(1), points.astype("f8"))
        np.testing.assert_allclose(result.sums, sums, 1e-9, 1e-9)

    return {"points": points, "centroids": centroids}, check


def grid(rng, dtype, lead=()):
    shape = (*lead, *(pick(rng, [1, 10, 13, 33]) for _ in range(3)))
    return random_array(rng, shape, dtype, pick(rng, "CCF"))


def reduce(rng, dtype):
    x, axis = grid(rng, dtype), pick(rng, [None, 0, 1, 2])
    ops = list(rng.choice(REDUCE_OPS, 3, replace=False))
    args = {"input": x, "ops": ops, "axis": axis}
    return args, lambda result: oracle.check_reduction(result, ops, x, axis=axis)


def reblock(rng, dtype):
    x, block = grid(rng, dtype), [pick(rng, [1, 3, 8]) for _ in range(3)]
    want = to_bricks(x, block)
    return {"input": x, "block": block}, lambda r: np.testing.assert_array_equal(
        r.output.data, want
    )


def stencil(rng, dtype):
    op = pick(rng, ["gradient", "divergence", "curl", "laplacian", "partials"])
    field = grid(rng, dtype, () if op == "gradient" else (3,))
    options = {"order": pick(rng, [2, 4, 8]), "boundary": pick(rng, ["one_sided", "periodic"])}
    args = {"input": field, "op": op, **options}
    return args, lambda result: oracle.check_stencil(result.output, field, op, **options)


def get(rng, dtype):
    x = grid(rng, dtype)
    return {"name": x}, lambda result: np.testing.assert_array_equal(result.array, x)


def make_requests(rng, client):
    methods = [distance, nearest, knn, radius, kmeans, cluster_sums, reduce, reblock, stencil, get]
    dtypes = itertools.cycle(rng.permutation(DTYPES))
    requests = []
    for number, method in zip(range(REQUESTS), itertools.cycle(methods)):
        args, check = method(rng, next(dtypes))
        first = next(iter(args))
        if method is get or rng.random() < 0.5:
            args[first] = client.put(f"x{number}", args[first])
        requests.append((method.__name__, args, check))
    return requests


class Mix:
    def __init__(self, daemon, cache):
        self.daemon, self.cache, self.timed = daemon, cache, 0

    def compiled(self):
        return sum(len(files) for _, _, files in os.walk(self.cache))

    @contextlib.contextmanager
    def within(self, seconds):
        """Compiling aside, which shows as new files."""
        before, started = self.compiled(), time.monotonic()
        yield
        took = time.monotonic() - started
        if self.compiled() == before:
            assert took < seconds
            self.timed += 1

    def ask(self, rng, requests):
        """Each request is sent until it is let run to its end."""
        with self.daemon.connect() as client:
            for method, args, check in (requests[i] for i in rng.permutation(len(requests))):
                for fate in (pick(rng, ["cancel", "timeout", "run"]), "run"):
                    time.sleep(pick(rng, [0, 0, 0.01, 0.35]))
                    options = {"timeout_ms": 1} if fate == "timeout" else {}
                    priority = pick(rng, ["normal", "high"])
                    with self.within(3), contextlib.suppress(*STOPPED * (fate != "run")):
                        job = client.submit(method, **args, **options, priority=priority)
                        if fate == "cancel":
                            job.cancel()
                        result = job.result()
                        break
                assert not any("variant" in warning for warning in result.warnings), result.warnings
                check(result)

    def hog(self, rng, done):
        with self.daemon.connect() as client:
            x = client.put("hog", np.ones((200_000, 130), "u1"))
            while not done.wait(rng.uniform(0.5, 1.5)):
                ms = pick(rng, [30, 300])
                with self.within(ms / 1000 + 1), pytest.raises(gcompute.TimedOutError):
                    client.call("knn", queries=x, points=x, k=40, into=INTO, timeout_ms=ms)


def test_work_of_every_kind_on_a_cold_daemon(tmp_path):
    rng, done = np.random.default_rng(SEED), threading.Event()
    with (
        Daemon(cache_dir=tmp_path, **DEFAULTS) as daemon,
        daemon.connect() as client,
        ThreadPoolExecutor(4) as pool,
    ):
        mix, requests = Mix(daemon, tmp_path), make_requests(rng, client)
        hog = pool.submit(mix.hog, np.random.default_rng([SEED, 9]), done)
        try:
            for turn in range(2):
                dice = [np.random.default_rng([SEED, turn, n]) for n in range(3)]
                for asker in [pool.submit(mix.ask, each, requests) for each in dice]:
                    asker.result()
        finally:
            done.set()
        hog.result()
        assert mix.timed > REQUESTS
        assert daemon.process.poll() is None and "warning" not in daemon.log, daemon.log


def test_light_traffic_stops_neither_measuring_nor_storing(tmp_path):
    """Each query has more rows than the last, which has PoCL load its kernels again."""
    rng = np.random.default_rng(SEED)
    base = random_array(rng, (3000, 3))
    sizes = itertools.count(4)

    def query(client):
        queries = base[: min(next(sizes), 200)]
        assert (client.knn(queries, base, 2).index[:, 0] == np.arange(len(queries))).all()

    def is_measured():
        query(client)
        time.sleep(0.2)
        return client.devices()[0]["ceilings"]

    with Daemon(cache_dir=tmp_path, **DEFAULTS) as daemon, daemon.connect() as client:
        wait_until(is_measured, 300)
        daemon.kill()
        daemon.start()
        before = sorted(tmp_path.rglob("*.so"))
        query(client)
        assert client.stats().devices[0]["programs_compiled"] == 0
        assert sorted(tmp_path.rglob("*.so")) == before


@pytest.mark.parametrize("granule", [1, 8])
def test_one_kernel_in_flight_on_several_queues(daemon, granule):
    """PoCL 3 aborted when the later launch had the larger grid. Equal grids run side by side."""

    def ask(first):
        with daemon.connect() as client:
            for count in range(first, 1500, 4):
                x = np.ones((count // granule * granule + 500 * (granule > 1), 64, 2), "u1")
                assert client.reblock(x, 2, variant="plain").output.data.sum() == x.size

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, range(1000, 1004)))
